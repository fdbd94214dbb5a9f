"""`read_table`, the way in from Python."""

import os
from collections.abc import Sequence

import pandas as pd

from tamiz.data.files.options import ReadOptions
from tamiz.data.files.reading import read_file
from tamiz.support.errors import InputError, warn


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

    Messages name these options as the command line does: ``--skip-rows`` is `skip_rows`, and
    ``--no-header`` is ``header=False``.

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
        What marks a gap, besides an empty cell, NA, N/A, NaN, #N/A and ``?``.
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
