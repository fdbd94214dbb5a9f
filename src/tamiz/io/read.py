"""Open a file of any supported format as a table."""

import os
import re
from collections import Counter
from collections.abc import Collection, Sequence

import pandas as pd

from tamiz.io.arff import read_arff
from tamiz.io.base import Contents, ReadOptions, as_utf8, load, match_each
from tamiz.io.csv import read_delimited
from tamiz.io.excel import read_excel
from tamiz.io.header import warn_of_odd_rows
from tamiz.io.infer import interpret
from tamiz.io.parquet import read_parquet
from tamiz.io.source import Source
from tamiz.utils.errors import InputError, listing, warn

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
        raise InputError(f"`sheet` is for Excel workbooks, and {path} is not one.")
    if data.startswith(b"PAR1\x15"):
        if any(options.skipped) or not options.header:
            raise InputError("`skip_rows` and `header=False` do not apply to Parquet files.")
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
        raise InputError("No column is left to read. Check `ignore`.")
    uses = Counter(contents.names[column] for column in wanted)
    if repeated := [name for name, count in uses.items() if count > 1]:
        raise InputError(
            f"More than one column is named {listing(repeated)}. Rename them, leave them out with "
            "`ignore`, or use `header=False` if the first row is data."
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
    skip_rows: int | str = 0,
    header: bool = True,
    nominal: Sequence[str] = (),
    ignore: Sequence[str] = (),
    ignore_case: bool = False,
    date_format: str | None = None,
    weight_column: str | None = None,
) -> tuple[pd.DataFrame, pd.Series]:
    """Read a CSV, TSV, ARFF, Parquet or Excel file as features and a target.

    Parameters
    ----------
    path : str or path
        The file, which may be gzipped, or ``"-"`` for standard input.
    target : str, optional
        The column to predict. The last one, unless named.
    sheet : str or int, optional
        A workbook's sheet, by name or counted from 1. The first with data, unless given.
    encoding : str, optional
        The encoding of a text file that is not UTF-8.
    sep : str, optional
        The separator, ``"tab"`` or ``"space"``. Commas, semicolons, tabs and bars need none.
    decimal, thousands : str, optional
        The marks in numbers. Either settles what ``1,234`` means.
    na : list of str
        What marks a missing value, besides an empty cell, NA, N/A, NaN, #N/A and ``?``.
    skip_rows : int or str
        How many lines, or rows of a sheet, to skip at the top. Or which to skip, counted from 1,
        as ranges: ``"2-2,40-42"``.
    header : bool
        If false, the first row is data, and the columns are ``column1``, ``column2`` and so on.
    nominal : list of str
        Columns to read as labels, whatever they look like.
    ignore : list of str
        Columns to leave out, unchecked.
    ignore_case : bool
        Merge labels that differ only in letter case.
    date_format : str, optional
        How dates are written, such as ``"%d/%m/%Y"``.
    weight_column : str, optional
        Put an ARFF file's row weights in `X` under this name. Take them out again with
        ``sample_weight=X.pop(name)``. A file without weights gives ones.

    Returns
    -------
    X : DataFrame
        ``X.attrs["notes"]`` says what was skipped or converted, if anything was.
    y : Series
        Gaps in the target are kept.

    Examples
    --------
    >>> import pathlib, tempfile, tamiz
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "wine.csv")
    ...     _ = path.write_text("acid;colour;good\\n3,25;red;yes\\n2,9;white;no\\n")
    ...     X, y = tamiz.read_table(path)
    >>> X["acid"].tolist(), y.name
    ([3.25, 2.9], 'good')
    """
    options = ReadOptions(
        sheet=sheet,
        encoding=encoding,
        sep=sep,
        decimal=decimal,
        thousands=thousands,
        na=na,
        skip_rows=skip_rows,
        header=header,
        nominal=nominal,
        ignore=ignore,
        ignore_case=ignore_case,
        date_format=date_format,
    )
    source = read_file(path, options)
    name = source.target(target)
    X, y = source.frame.drop(columns=name), source.frame[name]
    if weight_column is not None:
        if weight_column in source.frame:
            raise InputError(f"weight_column={weight_column!r} is taken. Choose a new name.")
        weights = 1.0 if source.weights is None else source.weights
        X = pd.concat([X, pd.Series(weights, index=X.index, name=weight_column)], axis=1)
    elif source.weights is not None:
        warn(
            "The file has row weights, which X and y do not hold. Read it with "
            "weight_column='weight', and fit with sample_weight=X.pop('weight')."
        )
    if source.notes:
        X.attrs["notes"] = source.notes
    return X, y
