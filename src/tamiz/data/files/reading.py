"""Open a file of any supported format as a table."""

import os
import re
from collections import Counter
from collections.abc import Collection

from tamiz.data.files.arff import read_arff
from tamiz.data.files.columns import interpret
from tamiz.data.files.contents import Contents
from tamiz.data.files.delimited import read_delimited
from tamiz.data.files.doubts import warn_of_odd_rows
from tamiz.data.files.excel import read_excel
from tamiz.data.files.loading import as_utf8, load
from tamiz.data.files.names import match_each
from tamiz.data.files.options import ReadOptions
from tamiz.data.files.parquet import read_parquet
from tamiz.data.files.source import Source
from tamiz.support.errors import InputError, listing

_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ARFF_START = re.compile(rb"(?:\s|%.*\n)*+@(?:relation|attribute)\s", re.IGNORECASE)
_OTHER_FORMATS = {
    "JSON": re.compile(rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:'),
    "HTML or XML": re.compile(rb"\s*<(\?xml|!doctype|html|table)[\s>]", re.IGNORECASE),
}


def read_file(
    path: str | os.PathLike[str],
    options: ReadOptions | None = None,
    columns: Collection[str] | None = None,
    if_present: Collection[str] = (),
) -> Source:
    """Read a file, or standard input for ``-``.

    With `columns`, only those and `if_present` are read, by their exact names, and the others are
    not checked.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a file, not a {type(path).__name__}.")
    path, options = os.fspath(path), options or ReadOptions()
    contents = _contents(path, options)
    known = set(contents.names.values())
    asked = None if columns is None else [*columns, *known.intersection(if_present)]
    wanted = _wanted(contents, options, asked)
    marked = set(match_each(options.nominal, known))
    nominal = {column for column in wanted if contents.names[column] in marked}
    source = Source(path, interpret(contents, wanted, nominal, options), contents, options)
    if columns is None and not (contents.typed or contents.literal):
        warn_of_odd_rows(source.frame, options.header, contents.place)
    return source


def _contents(path: str, options: ReadOptions) -> Contents:
    """The format is known by what the file holds, since standard input has no suffix."""
    data = load(path)
    if data.startswith(_WORKBOOK_MARKS):
        return read_excel(data, options)
    if options.sheet is not None:
        raise InputError(f"--sheet is for Excel workbooks, and {path} is not one.")
    if data.startswith(b"PAR1\x15"):
        if any(options.skipped) or not options.header:
            raise InputError("--skip-rows and --no-header do not apply to Parquet files.")
        return read_parquet(data)
    text = as_utf8(data, options.encoding)
    del data
    for name, start in _OTHER_FORMATS.items():
        if start.match(text):
            raise InputError(f"{path} holds {name}. Save it as CSV, ARFF, Parquet or .xlsx.")
    if any(options.skipped):
        # Emptied, not removed, so that messages give the numbers that an editor shows.
        lines = enumerate(text.split(b"\n"), 1)
        text = b"\n".join(b"" if options.skips(number) else line for number, line in lines)
    is_arff = path.lower().endswith((".arff", ".arff.gz")) or _ARFF_START.match(text)
    return read_arff(text.decode(), options) if is_arff else read_delimited(text, options)


def _wanted(contents: Contents, options: ReadOptions, columns: Collection[str] | None) -> list[int]:
    known = dict.fromkeys(contents.names.values())
    if missing := [name for name in columns or () if name not in known]:
        raise InputError(f"The file has no column {listing(missing)}. It has {listing(known)}.")
    asked = set(known if columns is None else columns)
    asked -= set(match_each(options.ignore, known))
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
