"""Read the files of Stata, SAS and SPSS. Codes that have value labels become those labels."""

import codecs
import io
import re
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tamiz.io.arrow import typed_contents
from tamiz.io.base import Contents, ReadOptions, check_cells
from tamiz.io.statistical_dates import as_dates
from tamiz.utils.errors import InputError, listing, warn

_MARKS = {
    "Stata": re.compile(rb"<stata_dta>|[\x68\x69\x6c\x6e-\x73][\x01\x02]\x01"),
    "SAS": re.compile(rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB"),
    "SPSS": re.compile(rb"\$FL[23]@\(#\)"),
}
_TRANSPORT, _TRANSPORT_MEMBER = b"HEADER RECORD", b"HEADER RECORD*******MEMB"
_TRANSPORT_RECORD_BYTES = 80
_TYPES = {
    "string": pa.large_string(),
    "int8": pa.int8(),
    "int16": pa.int16(),
    "int32": pa.int32(),
    "float": pa.float32(),
    "double": pa.float64(),
}


def statistical_format(opening: bytes) -> str | None:
    return next((name for name, mark in _MARKS.items() if mark.match(opening)), None)


def read_statistical(data: bytes, program: str, options: ReadOptions) -> Contents:
    cells, about = _parse(data, program, options.encoding)
    _check_extent(data)
    columns: dict[int, pa.ChunkedArray] = {}
    partly_labelled: dict[str, dict[Any, str]] = {}
    for at, name in enumerate(about.column_names):
        kind = _TYPES[about.readstat_variable_types[name]]
        column = pa.array(cells.pop(name), kind, from_pandas=True)
        known = about.variable_value_labels.get(name, {})
        codes = column.unique().drop_null().sort().to_pylist() if known else []
        labels = {code: known[code] for code in codes if code in known}
        # A quantity with a few labelled values, such as 99 for "refused", stays a quantity.
        if known and (
            len(labels) == len(codes) or len(codes) <= 2 or pa.types.is_large_string(kind)
        ):
            column = _as_labels(column, codes, labels, options.na)
        elif (dates := as_dates(column, program, about.original_variable_types[name])) is not None:
            column = dates
        elif labels:
            partly_labelled[name] = labels
        columns[at] = pa.chunked_array([column])
    return typed_contents(columns, dict(enumerate(about.column_names)), _notes(partly_labelled))


def _parse(data: bytes, program: str, encoding: str | None) -> tuple[dict[str, Any], Any]:
    """Each column's stored values, and what the file says about them."""
    import pyreadstat  # Here, so that other commands start sooner.

    library: Any = pyreadstat
    read = {
        "Stata": library.read_dta,
        "SAS": library.read_xport if data.startswith(_TRANSPORT) else library.read_sas7bdat,
        "SPSS": library.read_sav,
    }[program]
    try:
        settings = {"encoding": encoding and _iconv_name(encoding), "output_format": "dict"}
        about = read(io.BytesIO(data), metadataonly=True, **settings)[1]
        check_cells(about.number_rows or 0, about.number_columns)
        cells, about = read(io.BytesIO(data), disable_datetime_conversion=True, **settings)
    except (library.ReadstatError, library.PyreadstatError, LookupError, UnicodeError) as error:
        cause = " ".join(str(error).split())[:200]
        if isinstance(error, UnicodeError) or re.search("encoding|character set", cause):
            raise InputError(
                f"Cannot decode the text in this {program} file ({cause}). Name its encoding with "
                "`encoding`, such as cp1252."
            ) from error
        raise InputError(
            f"Cannot read the file as {program} data ({cause}). Save it again."
        ) from error
    return cells, about


def _check_extent(data: bytes) -> None:
    """pyreadstat reads a file that ends too soon, or holds more than a table, without a word."""
    if data.startswith(b"<stata_dta>") and data.rfind(b"</stata_dta>") < 0:
        raise InputError("Cannot read the file as Stata data (it is cut short). Save it again.")
    if data.startswith(_TRANSPORT) and data.count(_TRANSPORT_MEMBER) > 1:
        raise InputError("This SAS transport file holds several tables. Save one in each file.")
    if data.startswith(_TRANSPORT) and len(data) % _TRANSPORT_RECORD_BYTES:
        warn("This SAS transport file seems cut short, so rows may be lost. Save it again.")


def _iconv_name(encoding: str) -> str:
    """Python also takes spellings, such as ``latin-1`` and ``euc_kr``, that ReadStat does not."""
    return codecs.lookup(encoding).name.replace("_", "-")


def _as_labels(
    column: pa.Array, codes: list[Any], labels: Mapping[Any, str], markers: Collection[str]
) -> pa.Array:
    """Codes that share a label stay apart, unless that label marks a missing value."""
    words = [labels.get(code, _written(code)) for code in codes]
    uses = Counter(words)
    words = [
        word if uses[word] == 1 or word in markers else f"{word} ({_written(code)})"
        for word, code in zip(words, codes, strict=True)
    ]
    positions = pc.index_in(column, pa.array(codes, column.type))
    return pa.array(words, pa.string()).dictionary_encode().take(positions)


def _written(code: str | float) -> str:
    return code if isinstance(code, str) else f"{code:.15g}"


def _notes(partly_labelled: Mapping[str, Mapping[Any, str]]) -> list[str]:
    if not partly_labelled:
        return []
    name, labels = next(iter(partly_labelled.items()))
    examples = listing(f"{_written(code)}: {label}" for code, label in labels.items())
    return [
        f"Only some values have labels in {listing(partly_labelled)}, so the codes are read as "
        f"numbers ({name!r} has {examples}). Use `na` for a code that marks a missing value, or "
        "`nominal` for categories."
    ]
