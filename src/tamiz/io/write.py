"""Write a table in the format that a path's suffix names."""

import gzip
import os
from pathlib import Path

import pandas as pd

from tamiz.io.arff import arff_text
from tamiz.io.base import Output
from tamiz.io.excel import excel_bytes
from tamiz.io.parquet import parquet_bytes
from tamiz.utils.errors import InputError, warn
from tamiz.utils.files import replacing

_TEXT_SUFFIXES = (".csv", ".tsv", ".arff")
_SUFFIXES = (*_TEXT_SUFFIXES, *(f"{s}.gz" for s in _TEXT_SUFFIXES), ".parquet", ".xlsx")


def check_output(
    path: str | os.PathLike[str], *inputs: str | os.PathLike[str], table: bool = True
) -> None:
    """Refuse, before any work, a path that cannot be written or is one of the inputs.

    With ``table=False`` the file is not a table, and any suffix will do.
    """
    file = Path(path).expanduser()
    if table and not file.name.lower().endswith(_SUFFIXES):
        raise InputError(f"Cannot tell a format from {path}. End it in {', '.join(_SUFFIXES)}.")
    folder = os.path.dirname(os.path.realpath(file))
    if not os.path.isdir(folder):
        raise InputError(f"Cannot write {path}: there is no folder {folder}. Create it first.")
    if os.path.isdir(file) or not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write {path}: it is a folder, or in a read-only one.")
    for given in inputs:
        if _are_one_file(file, Path(given).expanduser()):
            raise InputError(f"Writing {path} would overwrite {given}. Choose another path.")


def _are_one_file(first: Path, second: Path) -> bool:
    if os.path.exists(first) and os.path.exists(second):
        return first.samefile(second)
    return os.path.realpath(first) == os.path.realpath(second)


def write_frame(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a computed table, without its index."""
    check_output(path)
    write(Output(frame.rename(columns=str)), path)


def write(output: Output, path: str | os.PathLike[str]) -> None:
    name = Path(path).name.lower()
    relation, _, suffix = name.removesuffix(".gz").rpartition(".")
    if output.weights is not None and suffix != "arff":
        warn(f"{path} has no place for the row weights. Write an .arff file to keep them.")
    if suffix == "parquet":
        data = parquet_bytes(output.values)
    elif suffix == "xlsx":
        data = excel_bytes(output)
    elif suffix == "arff":
        data = arff_text(output, relation).encode()
    else:
        # Decimal commas stay as they were, so they keep their semicolons.
        sep = "\t" if suffix == "tsv" else ";" if output.sep == ";" else ","
        cells = output.values if output.spelled is None else output.spelled
        data = cells.to_csv(sep=sep, index=False, lineterminator="\n").encode()
    with replacing(path) as draft:
        draft.write_bytes(gzip.compress(data, 6, mtime=0) if name.endswith(".gz") else data)
