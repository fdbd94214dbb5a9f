"""Read the files of Stata, SAS and SPSS. Codes that have value labels become those labels."""

import io
import re
import struct
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from tamiz.io.arrow import typed_contents
from tamiz.io.base import Contents, check_cells
from tamiz.utils.errors import InputError, listing

_MARKS = {
    "Stata": re.compile(rb"<stata_dta>|[\x68\x69\x6c\x6e-\x73][\x01\x02]\x01"),
    "SAS": re.compile(rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB"),
    "SPSS": re.compile(rb"\$FL[23]@\(#\)"),
}
# The readers trust a file, so a damaged one fails in many ways.
_DAMAGE = (ValueError, LookupError, ArithmeticError, EOFError, OSError, TypeError, struct.error)
# pandas reads the zero of a SAS transport file as the least positive IBM float.
_IBM_ZERO = 16.0**-65


def statistical_format(opening: bytes) -> str | None:
    return next((name for name, mark in _MARKS.items() if mark.match(opening)), None)


def read_statistical(data: bytes, program: str, encoding: str | None) -> Contents:
    notes: list[str] = []
    try:
        if program == "SAS":
            frame = _read_sas(data, encoding)
        else:
            frame, labelled = (
                _read_stata(data) if program == "Stata" else _read_spss(data, encoding)
            )
            frame = _with_labels(frame, labelled, notes)
        check_cells(*frame.shape)
        table = pa.Table.from_pandas(frame, preserve_index=False)
    except InputError:
        raise
    except UnicodeError as error:
        raise InputError(
            f"The text in this {program} file is not {encoding or 'UTF-8'}. Name its encoding "
            "with `encoding`, such as cp1252."
        ) from error
    except _DAMAGE as error:
        raise _damaged(program, error) from error
    return typed_contents(
        dict(enumerate(table.columns)), dict(enumerate(table.column_names)), notes
    )


def _damaged(program: str, error: Exception) -> InputError:
    cause = " ".join(str(error).split())[:200]
    return InputError(f"Cannot read the file as {program} data ({cause}). Save it again.")


def _read_sas(data: bytes, encoding: str | None) -> pd.DataFrame:
    if data.startswith(b"HEADER RECORD*******LIBV8"):
        raise InputError(
            "This SAS transport file is of version 8. Save it as version 5, .sas7bdat or CSV."
        )
    if data.startswith(b"HEADER"):
        frame = pd.read_sas(io.BytesIO(data), format="xport", encoding=encoding or "utf-8")
        return frame.mask(frame == _IBM_ZERO, 0.0)
    return pd.read_sas(io.BytesIO(data), format="sas7bdat", encoding=encoding or "infer")


def _read_stata(data: bytes) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table with codes, and with labels in their place."""
    codes = pd.read_stata(io.BytesIO(data), convert_categoricals=False)
    try:
        return codes, pd.read_stata(io.BytesIO(data))
    except ValueError:  # pandas refuses a column in which two codes share a label.
        labelled = codes.copy()
    for name in codes.select_dtypes("number"):
        try:
            labelled[name] = pd.read_stata(io.BytesIO(data), columns=[name])[name]
        except ValueError:
            labelled[name] = codes[name].astype("category").cat.rename_categories("{:g}".format)
    return codes, labelled


def _read_spss(data: bytes, encoding: str | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    try:
        import pyreadstat
    except ImportError as error:
        raise InputError(
            "SPSS files need pyreadstat. Install it with: pip install pyreadstat (or, in a clone "
            "of tamiz: pip install '.[spss]')."
        ) from error
    reader: Any = pyreadstat
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.sav")
        path.write_bytes(data)
        try:
            codes, about = reader.read_sav(path, encoding=encoding)
        except reader.ReadstatError as error:
            raise _damaged("SPSS", error) from error
    return codes, reader.set_value_labels(codes, about)


def _with_labels(codes: pd.DataFrame, labelled: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """A quantity with a few labelled values, such as 99 for "refused", stays a quantity."""
    columns, partly = dict(codes.items()), []
    for name in labelled.select_dtypes("category"):
        values = labelled[name].cat.remove_unused_categories()
        is_label = [isinstance(own, str) for own in values.cat.categories]
        if all(is_label) or len(is_label) <= 2:
            words = [own if isinstance(own, str) else f"{own:g}" for own in values.cat.categories]
            columns[name] = values.cat.rename_categories(words).cat.as_unordered()
        elif any(is_label):
            partly.append(name)
    if partly:
        notes.append(
            f"Only some values have labels in {listing(partly)}, so the codes are read as numbers. "
            "Use `na` for a code that marks a missing value, or `nominal` for categories."
        )
    return pd.DataFrame(columns)
