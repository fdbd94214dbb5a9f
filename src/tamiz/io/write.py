"""Write a table, a block of rows at a time, in the format that a path's suffix names."""

import gzip
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from tamiz.io import libsvm
from tamiz.io.arff import arff_text
from tamiz.io.base import Output, TooLargeError, check_cells
from tamiz.io.dates import as_clock
from tamiz.io.excel import excel_bytes
from tamiz.io.parquet import write_parquet
from tamiz.utils.errors import InputError, warn
from tamiz.utils.files import replacing

_DELIMITED = (".csv", ".tsv")
_TEXT_SUFFIXES = (*_DELIMITED, ".arff", *libsvm.SUFFIXES)
_SUFFIXES = (*_TEXT_SUFFIXES, *(f"{s}.gz" for s in _TEXT_SUFFIXES), ".parquet", ".xlsx")


def check_output(
    path: str | os.PathLike[str], *inputs: str | os.PathLike[str], table: bool = True
) -> None:
    """Refuse, before any work, a path that cannot be written or is one of the inputs.

    With ``table=False`` the file is not a table, and any suffix will do.
    """
    file = Path(path).expanduser()
    if table and not file.name.lower().endswith(_SUFFIXES):
        raise InputError(
            f"Cannot tell a format from {path}. End it in .csv, .tsv, .arff or .libsvm, with or "
            "without .gz, or in .parquet or .xlsx."
        )
    folder = os.path.dirname(os.path.realpath(file))
    if not os.path.isdir(folder):
        raise InputError(f"Cannot write {path}: there is no folder {folder}. Create it first.")
    if os.path.isdir(file) or not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write {path}: it is a folder, or in a read-only one.")
    try:
        os.stat(file)
    except FileNotFoundError:
        pass
    except OSError as error:  # such as a name that is too long
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    for given in [os.fspath(source) for source in inputs]:
        if _is_input(file, given):
            name = "the file on standard input" if given == "-" else given
            raise InputError(f"Writing {path} would overwrite {name}. Choose another path.")
        if _is_part_of(file, os.path.realpath(os.path.expanduser(given))):
            raise InputError(f"Writing {path} would change the table {given}. Write outside it.")


def _is_input(file: Path, given: str) -> bool:
    other = os.path.expanduser(given)
    with suppress(OSError, ValueError):  # One is absent, or standard input is no file.
        found = os.fstat(sys.stdin.fileno()) if given == "-" else os.stat(other)
        return os.path.samestat(os.stat(file), found)
    return os.path.realpath(file) == os.path.realpath(other)


def _is_part_of(file: Path, folder: str) -> bool:
    is_table = os.path.exists(file) or file.suffix.lower() == ".parquet"
    return is_table and Path(folder) in Path(os.path.realpath(file)).parents


def _suffix(path: str | os.PathLike[str]) -> str:
    return "." + Path(path).name.lower().removesuffix(".gz").rpartition(".")[2]


def is_delimited(path: str | os.PathLike[str]) -> bool:
    return _suffix(path) in _DELIMITED


def write(outputs: Callable[[], Iterable[Output]], path: str | os.PathLike[str]) -> None:
    """`outputs` gives the blocks of rows in order, and may be called twice."""
    name, suffix = Path(path).name.lower(), _suffix(path)

    def checked() -> Iterator[Output]:
        for output in outputs():
            if output.weights is not None and suffix != ".arff":
                warn(f"{path} has no place for the row weights. Write an .arff file to keep them.")
            yield output

    with replacing(path) as draft:
        if suffix == ".parquet":
            write_parquet(checked, draft)
            return
        with draft.open("wb") as file:
            for data in _as_bytes(checked(), suffix, name.removesuffix(".gz").removesuffix(suffix)):
                file.write(gzip.compress(data, 6, mtime=0) if name.endswith(".gz") else data)


def _as_bytes(outputs: Iterator[Output], suffix: str, relation: str) -> Iterator[bytes]:
    if suffix == ".xlsx":
        yield excel_bytes(_joined(outputs))
    elif suffix == ".arff":
        yield arff_text(_joined(outputs), relation).encode()
    elif suffix in libsvm.SUFFIXES:
        yield from map(libsvm.libsvm_bytes, outputs)
    else:
        for number, output in enumerate(outputs):
            # Decimal commas stay as they were, so they keep their semicolons.
            sep = "\t" if suffix == ".tsv" else ";" if output.sep == ";" else ","
            columns = dict(output.values.items()) | output.spelled
            cells = {name: _for_text(column) for name, column in columns.items()}
            settings = {"sep": sep, "index": False, "header": not number, "lineterminator": "\n"}
            yield pd.DataFrame(cells).to_csv(**settings).encode()


def _for_text(column: pd.Series) -> pd.Series:
    if column.dtype.kind == "m":
        return as_clock(column)
    # Arrow's single precision would be written as a double: 0.10000000149 for 0.1.
    return column.astype(np.float32) if column.dtype == "float[pyarrow]" else column


def _joined(outputs: Iterator[Output]) -> Output:
    """All blocks as one, for the formats that are written whole."""
    blocks, n_rows = [next(outputs)], 0
    for output in outputs:
        blocks.append(output)
        n_rows += len(output.values)
        try:
            check_cells(n_rows, 4 * output.values.shape[1])
        except TooLargeError as error:
            raise InputError(
                "ARFF and Excel files are made in memory, and this table is too large for that. "
                "Write a .csv or .parquet file instead."
            ) from error
    if len(blocks) == 1:
        return blocks[0]
    spelled = {
        name: pd.concat([block.spelled[name] for block in blocks], ignore_index=True)
        for name in blocks[0].spelled
    }
    values = pd.concat([block.values for block in blocks], ignore_index=True)
    for name in spelled:  # One block may have found a code, such as 007, among numbers.
        if values[name].dtype == np.dtype(object):
            values[name] = spelled[name].str.strip().where(values[name].notna())
    return replace(blocks[0], values=values, spelled=spelled)
