"""The `Table`: typed, named columns and a target, as every criterion sees them."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from scipy import sparse

from tamiz.data.frames import Schema, holds_dates, take_columns, take_rows
from tamiz.data.rows import Rows
from tamiz.data.targets.base import Target
from tamiz.utils.arrays import Array, Bools, Floats, Ints, is_run
from tamiz.utils.errors import InputError, unknown
from tamiz.utils.memory import require_memory
from tamiz.utils.parallel import slices

Columns = Sequence[int] | Array | slice
ALL = slice(None)

_CELLS_PER_BLOCK = 1 << 17
_COLUMNS_PER_CACHE_LINE = 8
_LEAST_VECTOR = 2048
_ROWS_PER_TRANSPOSE = 2048
_MOST_REPEATED_CELLS = 1 << 25


@dataclass(frozen=True, eq=False)
class Table:
    """A read-only view of the user's data. `tamiz.data.validation.make_table` makes one.

    The columns are numbered from 0 within the view. Numbers and dates are finite or NaN (missing).
    A nominal column holds the codes 0, 1, ... of its `levels`, or NaN. An identifier holds zeros,
    so that it is constant to every criterion.

    Attributes
    ----------
    matrix : ndarray or sparse CSC array
        All of the user's columns, rows by columns, in their own real dtype and order: often the
        user's own array. Read it through `block` or `sparse_block`.
    positions : ndarray
        Where each column of the view stands in `matrix` and in `source`.
    names : ndarray of objects
        As in the user's frame; ``x0, x1, ...`` where `has_names` is false.
    levels : ndarray of objects
        Per column, its labels (declared ones may have no row); None for a numeric column.
    low, high : ndarray
        Per column, the range of its known values; NaN if it has none.
    source : object
        The table in the kind that the user gave, with the same rows as `matrix`.
    role : ndarray of objects
        Per column, why it is no candidate although it may vary: ``"identifier"``, ``"subject"``,
        ``"time"`` or ``"covariate"``. Empty for any other column.
    rows : Rows
    covariates : Table or None
        The columns in `adjust_for`. Every view of the table has them all.
    """

    matrix: Any
    positions: Ints
    names: Array
    has_names: bool
    nominal: Bools
    levels: Array
    identifier: Bools
    low: Floats
    high: Floats
    has_missing: Bools
    source: Any
    target: Target
    rows: Rows
    role: Array
    covariates: "Table | None" = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "target", self.target.weighted(self.rows.weights))

    @property
    def weights(self) -> Floats | None:
        return self.rows.weights

    @property
    def groups(self) -> Array | None:
        return self.rows.groups

    @property
    def schema(self) -> Schema:
        dates = holds_dates(self.source)[self.positions]
        return Schema(
            self.names, self.has_names, self.nominal, self.identifier, self.target.name, dates
        )

    @property
    def default_screen(self) -> str:
        """The name of the quickest ranking filter that suits these columns."""
        return self.target.default_ranking if self.nominal.any() else self.target.quick_ranking

    @property
    def n_rows(self) -> int:
        return int(self.matrix.shape[0])

    @property
    def n_columns(self) -> int:
        return len(self.positions)

    @property
    def is_sparse(self) -> bool:
        return bool(sparse.issparse(self.matrix))

    @cached_property
    def row_weights(self) -> Floats:
        """`weights`, or ones."""
        return self.rows.row_weights

    @property
    def is_covariate(self) -> Bools:
        return np.asarray(self.role == "covariate")

    @property
    def n_stored(self) -> Ints:
        """Per column of a sparse table, the number of its cells that are not zero."""
        return np.asarray(np.diff(self.matrix.indptr)[self.positions])

    @cached_property
    def n_levels(self) -> Ints:
        """Per column, the number of its levels; 0 for a numeric column."""
        counts = np.zeros(self.n_columns, np.int64)
        counts[self.nominal] = [len(levels) for levels in self.levels[self.nominal]]
        return counts

    @cached_property
    def constant(self) -> Bools:
        """The columns that are the same on every row: one value, no value, or an identifier."""
        same: Bools = np.isnan(self.low) | ((self.low == self.high) & ~self.has_missing)
        return same

    @cached_property
    def is_candidate(self) -> Bools:
        """The columns that vary, and have no other `role`."""
        return np.asarray(~self.constant & (self.role == ""))

    def block(self, columns: Columns = ALL) -> Floats:
        """A fresh, dense, contiguous float64 array with one **row** per column asked for."""
        positions = self.positions[_index(columns)]
        require_memory(8 * len(positions) * self.n_rows, f"A copy of {len(positions):,} columns")
        if self.is_sparse:
            values = self.matrix[:, positions].toarray(order="F").T
        elif is_run(positions):
            return _transposed(self.matrix[:, positions[0] : positions[-1] + 1])
        else:
            values = self.matrix.T[positions]
        return np.ascontiguousarray(values, dtype=np.float64)

    def sample(self, rows: Ints, columns: Columns = ALL) -> Floats:
        """Like `block`, for a few rows."""
        positions = self.positions[_index(columns)]
        if len(positions) * 4 < self.matrix.shape[1]:
            if self.is_sparse:
                return np.asarray(self.matrix[:, positions][rows].toarray().T)
            return np.asarray(_cells(self.matrix, rows, positions).T, np.float64)
        taken = self.matrix[rows]
        if not np.array_equal(positions, np.arange(taken.shape[1])):
            taken = taken[:, positions] if self.is_sparse else taken.take(positions, axis=1)
        return np.asarray((taken.toarray() if self.is_sparse else taken).T, np.float64)

    def sparse_block(self, columns: Columns = ALL) -> Any:
        """Some columns of a sparse table: float64 CSC with sorted rows and no stored zero."""
        return self.matrix[:, self.positions[_index(columns)]]

    @property
    def block_width(self) -> int:
        """How many columns make a `block` that is small enough for the processor's cache."""
        return max(_CELLS_PER_BLOCK // self.n_rows, _COLUMNS_PER_CACHE_LINE)

    def block_slices(self) -> list[slice]:
        """All columns, in pieces of `block_width`."""
        return slices(self.n_columns, self.block_width)

    def original(self, columns: Columns = ALL) -> Any:
        """Some columns in the kind of table that the user gave, with their names and types."""
        return take_columns(self.source, self.positions[_index(columns)])

    def select(self, columns: Columns) -> Self:
        """A view of some columns, which copies no data."""
        index = _index(columns)
        if isinstance(index, np.ndarray) and index.dtype.kind == "i" and is_run(index):
            index = slice(index[0], index[-1] + 1)
        return replace(self, **{field: getattr(self, field)[index] for field in _PER_COLUMN})

    def take_rows(self, rows: Ints) -> Self:
        """A copy of some rows, such as a training fold, with the same task and column types."""
        if self.is_sparse:
            matrix = self.matrix[rows]
            matrix.sort_indices()
        elif self.matrix.flags.f_contiguous:  # as a frame's is, whose blocks then stay plain copies
            matrix = self.matrix.T.take(rows, axis=1).T
        else:
            matrix = self.matrix[rows]
        low, high, has_missing = survey(matrix)
        shared = {
            "matrix": matrix,
            "source": matrix if self.source is self.matrix else take_rows(self.source, rows),
            "target": self.target.take(rows),
            "rows": self.rows.take(rows),
        }

        def taken(view: Self, **more: Any) -> Self:
            at = view.positions
            return replace(
                view, low=low[at], high=high[at], has_missing=has_missing[at], **shared, **more
            )

        return taken(self, covariates=self.covariates and taken(cast(Self, self.covariates)))

    def shuffles(self, random: np.random.Generator) -> Iterator[Self]:
        """Endless copies of the table in which no column tells anything about the target."""
        for donors, rows in self.rows.shuffles(self.target, random):
            yield replace(self, target=self.target.take(donors), rows=rows)

    def for_tests(self) -> Self:
        """The table with as much evidence as the rows hold, for a test that counts weights as rows.

        Copies are gone, and sampling weights add up to the effective sample size.
        """
        rows = self.rows
        table = self if rows.copies is None else self.take_rows(rows.originals)
        weights = table.weights
        if weights is not None and rows.are_sampled:
            weights = weights * (rows.effective_size / weights.sum())
        if table is self and weights is self.weights:
            return self
        return replace(table, rows=replace(table.rows, weights=weights, copies=None))

    def for_trend(self) -> Self:
        """With ordered classes as the numbers that stand for them."""
        return self if (trend := self.target.trend) is None else replace(self, target=trend)

    def written_out(self) -> Self:
        """The table with frequency weights written out as rows, unless that is too large."""
        weights = self.weights
        if weights is None or self.rows.are_sampled or (weights % 1).any():
            return self
        cells_per_row = self.matrix.size / self.n_rows + 1
        if (weights.sum() - self.n_rows) * cells_per_row > _MOST_REPEATED_CELLS:
            return self
        table = self.take_rows(np.repeat(np.arange(self.n_rows), weights.astype(np.int64)))
        return replace(table, rows=replace(table.rows, weights=None, copies=None))

    def find(self, columns: Any, option: str) -> list[int]:
        """The columns that a user means by one or several names or positions, or by a mask."""
        return find_columns(columns, self.names, self.has_names, option)


_PER_COLUMN = (
    "positions",
    "names",
    "nominal",
    "levels",
    "identifier",
    "low",
    "high",
    "has_missing",
    "role",
)


def _index(columns: Columns) -> Array | slice:
    return columns if isinstance(columns, slice | np.ndarray) else np.array(columns, np.int64)


def _cells(matrix: Array, rows: Ints, columns: Ints) -> Array:
    """``matrix[np.ix_(rows, columns)]``, which one flat index gives three times as quickly."""
    if not matrix.flags.forc:
        return matrix[np.ix_(rows, columns)]
    n_rows, n_columns = matrix.shape
    row_step, column_step = (n_columns, 1) if matrix.flags.c_contiguous else (1, n_rows)
    starts = np.asarray(rows, np.int64) * row_step
    return matrix.ravel("K").take(starts[:, None] + columns * column_step)


def _transposed(matrix: Array) -> Floats:
    """Copied some rows at a time, so that each row leaves memory once for all its columns."""
    values = np.empty(matrix.shape[::-1])
    for some in slices(len(matrix), _ROWS_PER_TRANSPOSE):
        values[:, some] = matrix[some].T
    return values


def survey(matrix: Any) -> tuple[Floats, Floats, Bools]:
    """Each column's lowest and highest known value, and whether one is missing."""
    if sparse.issparse(matrix):
        return _survey_sparse(matrix)
    low, high = _ranges(matrix)
    has_missing = np.isnan(low)
    if has_missing.any():
        low, high = np.fmin.reduce(matrix, axis=0), np.fmax.reduce(matrix, axis=0)
    return low.astype(np.float64), high.astype(np.float64), has_missing


def _ranges(matrix: Array) -> tuple[Array, Array]:
    """Each column's least and greatest value, where rows read twice come from the cache."""
    n_rows, n_columns = matrix.shape
    if abs(matrix.strides[0]) <= abs(matrix.strides[1]):
        return matrix.min(axis=0), matrix.max(axis=0)
    if matrix.flags.c_contiguous and n_rows >= 2 * (fold := _LEAST_VECTOR // n_columns) > 2:
        # NumPy is quick along long rows, so several short ones are read as one.
        end = n_rows - n_rows % fold
        lows, highs = (
            ends.reshape(fold, -1) for ends in _ranges(matrix[:end].reshape(end // fold, -1))
        )
        return np.r_[lows, matrix[end:]].min(axis=0), np.r_[highs, matrix[end:]].max(axis=0)
    low, high = matrix[0].copy(), matrix[0].copy()
    for columns in slices(n_columns, 2 * _LEAST_VECTOR):
        strip, least, most = matrix[:, columns], low[columns], high[columns]
        for rows in slices(n_rows, _CELLS_PER_BLOCK // strip.shape[1]):
            np.minimum(least, strip[rows].min(axis=0), out=least)
            np.maximum(most, strip[rows].max(axis=0), out=most)
    return low, high


def _survey_sparse(matrix: Any) -> tuple[Floats, Floats, Bools]:
    counts = np.diff(matrix.indptr)
    filled = counts > 0
    starts = matrix.indptr[:-1][filled]
    low = np.where(counts < matrix.shape[0], 0.0, np.nan)
    high, has_missing = low.copy(), np.zeros(len(counts), bool)
    # Counts are never negative, so the least value of a column with a zero is known.
    if len(starts) and not (counts.max() < matrix.shape[0] and matrix.data.min() >= 0):
        low[filled] = np.fmin(low[filled], np.fmin.reduceat(matrix.data, starts))
    high[filled] = np.fmax(high[filled], np.fmax.reduceat(matrix.data, starts))
    missing = np.flatnonzero(np.isnan(matrix.data))
    has_missing[np.searchsorted(matrix.indptr, missing, side="right") - 1] = True
    return low, high, has_missing


def _is_labelled(mask: pd.Series, names: Array) -> bool:
    """Whether a mask goes by column names, in any order, and not by its own row numbers."""
    return not isinstance(mask.index, pd.RangeIndex) or set(mask.index) == set(names)


def find_columns(columns: Any, names: Array, has_names: bool, option: str) -> list[int]:
    """Names for a frame, even where they are integers; positions for an array; or a mask."""
    if columns is None:
        return []
    if isinstance(columns, np.ndarray):
        columns = columns.tolist() if columns.dtype.kind not in "Mm" else list(columns)
    several = isinstance(columns, Iterable) and not isinstance(columns, str)
    wanted = list(columns) if several else [columns]
    if wanted and all(isinstance(item, bool | np.bool_) for item in wanted):
        if len(wanted) != len(names):
            raise InputError(
                f"The mask in {option} has {len(wanted):,} entries for {len(names):,} columns."
            )
        if has_names and isinstance(columns, pd.Series) and _is_labelled(columns, names):
            return sorted(find_columns(columns.index[wanted], names, has_names, option))
        return [int(position) for position in np.flatnonzero(wanted)]
    is_flags = all(isinstance(item, Integral) and item in (0, 1) for item in wanted)
    if is_flags and len(wanted) == len(names) > 2:
        raise InputError(
            f"{option} has a 0 or 1 for each column. For a mask, give booleans: astype(bool)."
        )
    if has_names:
        known = {name: position for position, name in enumerate(names)}
        for name in wanted:
            if not isinstance(name, Hashable) or name not in known:
                raise unknown(f"column in {option}:", name, known)
        return [known[name] for name in wanted]
    for position in wanted:
        if not isinstance(position, Integral) or not 0 <= int(position) < len(names):
            raise InputError(
                f"X has no column names, so {option} takes positions from 0 to "
                f"{len(names) - 1}, not {position!r}."
            )
    return [int(position) for position in wanted]
