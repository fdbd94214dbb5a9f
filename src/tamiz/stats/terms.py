"""The terms that stand for a column in a test: its values, curves and indicators."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from tamiz.data.preprocessing import MOST_LEVELS, commonest_levels
from tamiz.data.standardise import standardise
from tamiz.data.table import Table
from tamiz.stats.shapes import LEVEL, PRESENCE, VALUE, Shape, as_given, with_curves
from tamiz.utils.arrays import Array, Bools, Floats, Ints, as_dense
from tamiz.utils.memory import require_memory
from tamiz.utils.parallel import Context, slices

_CELLS_PER_BLOCK, _LEAST_COLUMNS, _MOST_SPARSE_COLUMNS = 1 << 17, 8, 4096
_MOST_CELLS = 1 << 20


@dataclass(frozen=True, eq=False)
class Terms:
    """`values` has a row for each term, and is dense or CSR. `owners` are the terms' columns, and
    `kinds` are those of `shapes`.

    What is by owner needs owners that ascend from 0, each with a term.
    """

    values: Any
    owners: Ints
    kinds: Ints

    def __len__(self) -> int:
        return len(self.owners)

    def take(self, which: Ints | Bools | slice) -> Self:
        return type(self)(self.values[which], self.owners[which], self.kinds[which])

    def dense(self) -> Floats:
        return as_dense(self.values)

    @cached_property
    def widths(self) -> Ints:
        return np.bincount(self.owners)

    @cached_property
    def starts(self) -> Ints:
        """Owner ``j`` has the terms from ``starts[j]`` up to ``starts[j + 1]``."""
        return np.concatenate([[0], np.cumsum(self.widths)])

    def of(self, owner: int) -> slice:
        return slice(int(self.starts[owner]), int(self.starts[owner + 1]))

    def highest(self, by_term: Array) -> Array:
        """By owner, the highest value among its terms, which are the first axis."""
        return np.asarray(np.maximum.reduceat(by_term, self.starts[:-1]))

    def total(self, by_term: Array) -> Array:
        """By owner, the sum over its terms, which are the first axis."""
        return np.asarray(np.add.reduceat(by_term, self.starts[:-1]))


def term_blocks(
    table: Table, columns: Ints, shape: Shape, most_levels: int | None = None
) -> list[Callable[[], Terms]]:
    """The terms of some columns, in blocks that are made on demand. No column is in two.

    A number gives its `shape`, and an indicator of missing values. A category gives sparse
    indicators of its commonest levels, in that order; missing is one more level.
    """
    nominal, is_thin = table.nominal[columns], np.zeros(len(columns), bool)
    if table.is_sparse and shape is with_curves:  # which an indicator then stands in for
        is_thin = ((2 * table.n_stored <= table.n_rows) & ~table.has_missing)[columns] & ~nominal
    step = min(max(_CELLS_PER_BLOCK // table.n_rows, _LEAST_COLUMNS), _MOST_CELLS // table.n_rows)
    routes: list[tuple[Callable[[Ints], Terms], Ints, int]] = [
        (partial(_of_numbers, table, shape), columns[~nominal & ~is_thin], step),
        (partial(_of_stored, table), columns[is_thin], _MOST_SPARSE_COLUMNS),
        (partial(_of_levels, table, most_levels), columns[nominal], step),
    ]
    return [
        partial(make, some[part]) for make, some, most in routes for part in slices(len(some), most)
    ]


def _of_numbers(table: Table, shape: Shape, columns: Ints) -> Terms:
    block, incomplete = table.block(columns), np.flatnonzero(table.has_missing[columns])
    is_missing = np.isnan(block[incomplete])
    values, places, kinds = shape(block, table.rows)
    return Terms(
        np.concatenate([values, is_missing]) if len(incomplete) else values,
        columns[np.append(places, incomplete)],
        np.append(kinds, np.full(len(incomplete), PRESENCE)),
    )


def _of_stored(table: Table, columns: Ints) -> Terms:
    values = sparse.csr_array(table.sparse_block(columns).T)
    spans = (table.high - table.low)[columns]
    values.data = values.data / np.repeat(spans, np.diff(values.indptr))
    both = sparse.vstack([values, (values != 0).astype(np.float64)], format="csr")
    return Terms(both, np.tile(columns, 2), np.repeat([VALUE, PRESENCE], len(columns)))


def _of_levels(table: Table, most: int | None, columns: Ints) -> Terms:
    widths = table.n_levels[columns] + 1
    starts = widths.cumsum() - widths
    codes = np.nan_to_num(table.block(columns) + 1).astype(np.int64) + starts[:, None]
    rows = np.tile(np.arange(table.n_rows), len(columns))
    shape = int(widths.sum()), table.n_rows
    values = sparse.csr_array((np.ones(codes.size), (codes.ravel(), rows)), shape)
    sizes, places = values @ table.row_weights, np.repeat(np.arange(len(columns)), widths)
    order = np.lexsort((-sizes, places))
    ranks = np.arange(len(order)) - starts[places]
    order = order[(sizes[order] > 0) & (ranks < (most or len(order)))]
    is_missing = order == starts[places[order]]
    return Terms(values[order], columns[places[order]], np.where(is_missing, PRESENCE, LEVEL))


def gathered(blocks: Sequence[Terms], choose: Callable[[Ints, Ints], Ints] | None = None) -> Terms:
    """As one dense block. From all the owners and kinds, `choose` gives the terms to take, in
    order. By default that is every term, by owner."""
    owners = np.concatenate([block.owners for block in blocks])
    kinds = np.concatenate([block.kinds for block in blocks])
    chosen = np.argsort(owners, kind="stable") if choose is None else choose(owners, kinds)
    values = np.empty((len(chosen), blocks[0].values.shape[1]), blocks[0].values.dtype)
    start = 0
    for block in blocks:
        places = np.flatnonzero((start <= chosen) & (chosen < start + len(block)))
        for some in slices(len(places), _MOST_CELLS // values.shape[1]):
            values[places[some]] = block.take(chosen[places[some]] - start).dense()
        start += len(block)
    return Terms(values, owners[chosen], kinds[chosen])


def require_terms(table: Table, n_terms: int, bytes_each: int) -> None:
    """Refuse a table whose terms, if dense, would not fit in memory."""
    what = f"Testing {table.n_columns:,} columns on {table.n_rows:,} rows"
    advice = "Leave out the rarest columns, or use a sample of the rows."
    require_memory(bytes_each * n_terms * table.n_rows, what, advice)


def regressors(
    table: Table, context: Context, shape: Shape = as_given, most_levels: int = MOST_LEVELS
) -> Terms:
    """By column, dense terms of mean 0 and variance 1, or zeros. The commonest level has none.

    A missing number takes the mean.
    """
    most = np.clip(table.n_levels - 1, 1, most_levels) + table.has_missing
    require_terms(table, int(most.sum()), 32)

    def but_commonest(owners: Ints, kinds: Ints) -> Ints:
        is_first = np.diff(owners, prepend=-1) != 0
        kept = np.flatnonzero(
            ~(is_first & table.nominal[owners]) | (np.bincount(owners) < 2)[owners]
        )
        return kept[np.argsort(owners[kept], kind="stable")]

    blocks = term_blocks(table, np.arange(table.n_columns), shape, most_levels + 1)
    terms = gathered(context.map(lambda make: make(), blocks), but_commonest)
    standardise(terms.values, table.row_weights)
    return terms


def indicators(codes: Array, most: int) -> tuple[Floats, Floats, Ints]:
    """For a test on the rows where a category is known: one row for each of its commonest levels
    against the rest, NaN elsewhere; the share of a degree of freedom that each stands for; and
    their codes. Two levels need one row.
    """
    is_known = ~np.isnan(codes)
    levels = commonest_levels(codes, np.ones(len(codes)), max(most, 3))
    require_memory(24 * len(levels) * len(codes), "One indicator for each level of a column")
    values = np.where(is_known, codes == levels[:, None], np.nan)
    if len(levels) <= 2:
        return values[-1:], np.ones(len(levels[-1:])), levels[-1:]
    return values, 1 - np.nanmean(values, axis=1), levels
