"""Open a file of any supported format as a table."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Literal, overload

import numpy as np
import pandas as pd

from tamiz.data.files.arff import read_arff
from tamiz.data.files.columns import interpret
from tamiz.data.files.contents import Contents
from tamiz.data.files.delimited import read_delimited
from tamiz.data.files.excel import read_excel
from tamiz.data.files.loading import decode, load
from tamiz.data.files.names import match
from tamiz.data.files.options import ReadOptions
from tamiz.data.files.parquet import read_parquet
from tamiz.data.files.source import Source
from tamiz.support.errors import InputError, listing, warn

_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ARFF_START = re.compile(r"(?:\s|%.*\n)*+@(?:relation|attribute)\s", re.IGNORECASE)


def read_file(
    path: str | os.PathLike[str],
    options: ReadOptions | None = None,
    columns: Collection[str] | None = None,
) -> Source:
    """Read a file, or standard input for ``-``.

    With `columns`, only those are read, by their exact names, and the others are not checked.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a file, not a {type(path).__name__}.")
    path, options = os.fspath(path), options or ReadOptions()
    contents = _contents(path, options)
    wanted = _wanted(contents, options, columns)
    known = set(contents.names.values())
    marked = {match(name, known) for name in options.nominal}
    nominal = {column for column in wanted if contents.names[column] in marked}
    frame = interpret(contents, wanted, nominal, options)
    return Source(path, frame, contents)


def _contents(path: str, options: ReadOptions) -> Contents:
    """The format is known by what the file holds, since standard input has no suffix."""
    data = load(path)
    if data.startswith(_WORKBOOK_MARKS):
        return read_excel(data, options)
    if options.sheet is not None:
        raise InputError(f"--sheet is for Excel workbooks, and {path} is not one.")
    if data.startswith(b"PAR1\x15"):
        return read_parquet(data)
    text = decode(data, options.encoding)
    del data
    is_arff = path.lower().endswith((".arff", ".arff.gz")) or _ARFF_START.match(text)
    return read_arff(text, options) if is_arff else read_delimited(text, options)


def _wanted(contents: Contents, options: ReadOptions, columns: Collection[str] | None) -> list[int]:
    known = dict.fromkeys(contents.names.values())
    if missing := [name for name in columns or () if name not in known]:
        raise InputError(f"The file has no column {listing(missing)}. It has {listing(known)}.")
    asked = set(known if columns is None else columns)
    asked -= {match(name, known) for name in options.ignore}
    wanted = [column for column, name in contents.names.items() if name in asked]
    if not wanted:
        raise InputError("No column is left to read. Check --ignore.")
    uses = Counter(contents.names[column] for column in wanted)
    if repeated := [name for name, count in uses.items() if count > 1]:
        raise InputError(
            f"More than one column is named {listing(repeated)}. Rename them, leave them out with "
            "--ignore, or use --no-header if the first row is data."
        )
    for column in wanted:
        if column in contents.faults:
            raise InputError(contents.faults[column])
    return wanted


def read_table(
    path: str | os.PathLike[str],
    target: str | None = None,
    *,
    sheet: str | int | None = None,
    encoding: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    na: Sequence[str] = (),
    skip_rows: int = 0,
    header: bool = True,
    nominal: Sequence[str] = (),
    ignore: Sequence[str] = (),
    ignore_case: bool = False,
    date_format: str | None = None,
) -> tuple[pd.DataFrame, pd.Series]:
    """Read a file."""
    options = ReadOptions(
        sheet, encoding, sep, decimal, thousands, na, skip_rows, header, nominal, ignore,
        ignore_case, date_format,
    )  # fmt: skip
    source = read_file(path, options)
    name = source.target(target)
    return source.frame.drop(columns=name), source.frame[name]
