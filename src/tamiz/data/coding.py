"""Decide what each column is (a number, a date, a category, an identifier) and code it."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tamiz.data.frames import is_frame, to_pandas
from tamiz.data.target import as_seconds
from tamiz.support.arrays import Array, Bools
from tamiz.support.errors import InputError, warn
from tamiz.support.memory import require_memory

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_DATES = {"date", "datetime", "datetime64"}
# Names and references repeat now and then, and are identifiers all the same.
_NEARLY_ALL, _ENOUGH_ROWS = 0.9, 20
_WORDS_IN_FREE_TEXT = 4


@dataclass
class Coded:
    """The fields of `Table` that have the same names."""

    matrix: Any
    nominal: Bools
    levels: Array
    identifier: Bools


def code_columns(source: Any, names: Array, declared: Collection[int]) -> Coded:
    """`declared` are the positions that the user calls nominal, whatever they hold."""
    count = len(names)
    coded = Coded(source, np.zeros(count, bool), np.full(count, None), np.zeros(count, bool))
    if not is_frame(source) and source.dtype.kind == "c":
        raise InputError("Complex data not supported: X must be real.")
    if sparse.issparse(source):
        _code_sparse(coded, declared)
        return coded
    if not is_frame(source) and source.dtype.kind in "iuf" and not declared:
        if source.dtype not in (np.float32, np.float64) and source.dtype.kind == "f":
            coded.matrix = source.astype(np.float64)
        return coded
    frame = to_pandas(source)
    plain = np.array([isinstance(kind, np.dtype) and kind.kind in "iuf" for kind in frame.dtypes])
    plain[list(declared)] = False
    require_memory(8 * frame.size, "The table", "Use a sample of its rows, or a sparse matrix.")
    if plain.all():
        coded.matrix = frame.to_numpy(np.float64)
        return coded
    coded.matrix = np.empty(frame.shape, order="F")
    coded.matrix[:, plain] = frame.iloc[:, plain].to_numpy(np.float64)
    for position in np.flatnonzero(~plain):
        column = frame.iloc[:, position].rename(names[position])
        numbers = None if position in declared else as_numbers(column)
        if numbers is None:
            _code_labels(coded, int(position), column, position in declared)
        else:
            coded.matrix[:, position] = numbers
    return coded


def as_numbers(column: pd.Series) -> Array | None:
    """A column of numbers or dates as float64 with NaN for gaps; None if it holds labels."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return None
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind == "c":
        raise InputError(f"Complex data not supported: column {column.name!r} must be real.")
    if column.dtype.kind in "OMm" or isinstance(column.dtype, pd.ArrowDtype):
        kind = pd.api.types.infer_dtype(column, skipna=True)
        if kind in _DATES:
            column = as_seconds(pd.to_datetime(column, utc=True))
        elif kind in ("timedelta", "timedelta64"):
            column = as_seconds(pd.to_timedelta(column))
        elif kind == "time":
            column = as_seconds(pd.to_timedelta(column.map(str, na_action="ignore")))
        elif kind not in _NUMBERS and column.notna().any():
            return None
    elif column.dtype.kind not in "iuf":
        return None
    return np.asarray(column.to_numpy(np.float64, na_value=np.nan))


def _code_labels(coded: Coded, position: int, column: pd.Series, declared: bool) -> None:
    is_text = column.dtype.kind in "OSU" and not isinstance(column.dtype, pd.CategoricalDtype)
    if is_text and pd.api.types.infer_dtype(column, skipna=True).startswith(("mixed", "unknown")):
        column = column.map(str, na_action="ignore")
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, levels = column.cat.codes.to_numpy(), column.cat.categories
    else:
        codes, levels = pd.factorize(column, sort=True)
    if not declared:
        if is_text:
            _doubt_numbers_as_text(column.name, levels)
        if _is_identifier(codes[codes >= 0], levels):
            coded.matrix[:, position] = 0
            coded.identifier[position] = True
            return
    coded.matrix[:, position] = np.where(codes < 0, np.nan, codes)
    coded.nominal[position] = True
    coded.levels[position] = tuple(levels.tolist())


def _is_identifier(codes: Array, levels: pd.Index) -> bool:
    n_distinct = np.count_nonzero(np.bincount(codes))
    if n_distinct <= 2:
        return False
    share = n_distinct / len(codes)
    if share == 1 or (share >= _NEARLY_ALL and len(codes) >= _ENOUGH_ROWS):
        return True
    words = [len(str(level).split()) for level in levels[:1000]]
    return bool(share > 0.5 and np.mean(words) >= _WORDS_IN_FREE_TEXT)


def _doubt_numbers_as_text(name: object, levels: pd.Index) -> None:
    sample = levels[:: len(levels) // 1000 + 1].append(levels[-3:]).unique().astype(str)
    is_number = pd.to_numeric(sample, errors="coerce").notna()
    if is_number.sum() > max(len(sample) / 2, 10):
        other = "" if is_number.all() else f", beside values such as {sample[~is_number][0]!r}"
        warn(
            f"Column {name!r} holds numbers as text{other}, so it is not read as numeric. "
            "Convert it with pandas.to_numeric, or name it in nominal= if these are labels."
        )


def _code_sparse(coded: Coded, declared: Collection[int]) -> None:
    is_boolean = coded.matrix.dtype.kind == "b"
    matrix = coded.matrix = sparse.csc_array(coded.matrix, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if is_boolean:
        coded.nominal[:] = True
        coded.levels.fill((False, True))
        return
    for position in declared:
        values = matrix.data[matrix.indptr[position] : matrix.indptr[position + 1]]
        known = ~np.isnan(values)
        levels, codes = np.unique(values[known], return_inverse=True)
        # The zeros that are not stored keep the code 0, as a level of their own if there are any.
        zero = [0.0] if len(values) < matrix.shape[0] else []
        values[known] = codes + len(zero)
        coded.nominal[position] = True
        coded.levels[position] = (*zero, *levels.tolist())
    matrix.eliminate_zeros()
