"""The numbers that stand for a column in a test: its values, their curves, and indicators."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from tamiz.data.standardise import standardise
from tamiz.data.table import Table
from tamiz.utils.arrays import Bools, Floats, Ints, as_dense
from tamiz.utils.parallel import slices

VALUE, CORE, BEND, PRESENCE, LEVEL = range(5)
"""The kinds of term: a number; the same cut off at its outer deciles (where they meet, whether it
differs from them); that one's distance from the median; whether a cell is missing, or is stored in
a sparse table; whether it has some level."""

_DECILES, _QUARTILES = np.array([0.1, 0.5, 0.9]), np.array([0.25, 0.5, 0.75])
_CELLS_PER_BLOCK, _LEAST_COLUMNS, _MOST_SPARSE_COLUMNS = 1 << 17, 8, 4096
_MOST_CELLS = 1 << 20


@dataclass(frozen=True, eq=False)
class Terms:
    """`values` has one row per term, and is dense or CSR. `owners` are the terms' columns."""

    values: Any
    owners: Ints
    kinds: Ints

    def __len__(self) -> int:
        return len(self.owners)

    def take(self, which: Ints | Bools | slice) -> "Terms":
        return Terms(self.values[which], self.owners[which], self.kinds[which])

    def dense(self) -> Floats:
        return as_dense(self.values)


def terms_of(table: Table, columns: Ints, most_levels: int | None = None) -> Iterator[Terms]:
    """The terms of some columns that vary, in blocks. A column's terms are in one block."""
    nominal = table.nominal[columns]
    thin = ~nominal & _mostly_zero(table)[columns]
    step = max(_CELLS_PER_BLOCK // table.n_rows, _LEAST_COLUMNS)
    step = min(step, _MOST_CELLS // table.n_rows)
    for part in slices(len(own := columns[~nominal & ~thin]), step):
        yield _of_numbers(table, own[part])
    for part in slices(len(own := columns[thin]), _MOST_SPARSE_COLUMNS):
        yield _of_stored(table, own[part])
    for part in slices(len(own := columns[nominal]), step):
        yield _of_levels(table, own[part], most_levels)


def standard_terms(
    table: Table, columns: Ints, kinds: tuple[int, ...], most: int, most_levels: int
) -> Terms:
    """The first `most` terms of some kinds that vary, dense, with mean 0 and variance 1.

    They come in the order of `columns`, but for the curved ones, which come after all others.
    """
    columns = columns[:most]
    blocks = list(terms_of(table, columns, most_levels))
    if not blocks:
        return Terms(np.empty((0, table.n_rows)), columns, columns)
    owners, own_kinds = (
        np.concatenate([getattr(b, f) for b in blocks]) for f in ("owners", "kinds")
    )
    place = np.zeros(table.n_columns, np.int64)
    place[columns] = np.arange(len(columns))
    order = np.lexsort((place[owners], np.isin(own_kinds, (CORE, BEND))))
    order = order[np.isin(own_kinds[order], kinds)][:most]
    wanted = np.split(np.isin(np.arange(len(owners)), order), np.cumsum([*map(len, blocks)])[:-1])
    values = np.vstack([block.take(own).dense() for block, own in zip(blocks, wanted, strict=True)])
    values = values[order.argsort().argsort()]
    return _standardised(Terms(values, owners[order], own_kinds[order]), table)


def quarter_terms(table: Table, columns: Ints) -> Terms:
    """Whether a number lies in each quarter of its column, likewise standardised."""
    columns = columns[~table.nominal[columns]]
    block = table.block(columns)
    quarters = (block > _quantiles(block, _QUARTILES, table.weights, True)).sum(axis=0)
    values = (quarters[:, None] == np.arange(4)[:, None]).reshape(-1, table.n_rows) * 1.0
    return _standardised(Terms(values, columns.repeat(4), np.full(len(values), LEVEL)), table)


def _standardised(terms: Terms, table: Table) -> Terms:
    """A copy of the dense terms that vary."""
    terms = terms.take(np.ptp(terms.values, axis=1) > 0)
    standardise(terms.values, table.row_weights)
    return terms


def _mostly_zero(table: Table) -> Bools:
    if not table.is_sparse:
        return np.zeros(table.n_columns, bool)
    stored = table.n_stored
    return np.asarray((2 * stored <= table.n_rows) & ~table.has_missing)


def _of_numbers(table: Table, columns: Ints) -> Terms:
    block, has_missing = table.block(columns), table.has_missing[columns]
    missing = np.isnan(block[has_missing])
    low, median, high = _quantiles(block, _DECILES, table.weights, bool(has_missing.any()))
    span = (table.high - table.low)[columns, None]
    span[span == 0] = 1
    values = np.empty((3 * len(columns) + len(missing), table.n_rows))
    value, core, bend = values[: 3 * len(columns)].reshape(3, *block.shape)
    np.subtract(block, median, out=value)
    value /= span
    if len(missing):
        np.nan_to_num(value, copy=False)
    np.minimum(np.maximum(value, (low - median) / span, out=core), (high - median) / span, out=core)
    flat = (low == high).ravel()
    core[flat] = value[flat] != 0
    np.abs(core, out=bend)
    values[3 * len(columns) :] = missing
    kinds = np.repeat([VALUE, CORE, BEND, PRESENCE], [len(columns)] * 3 + [len(missing)])
    return Terms(values, np.concatenate([columns, columns, columns, columns[has_missing]]), kinds)


def _quantiles(block: Floats, shares: Floats, weights: Floats | None, has_missing: bool) -> Floats:
    """Each row's first value at which the weight reaches each of the shares."""
    if weights is None:
        ordered = np.sort(block)
        known = (
            (~np.isnan(block)).sum(axis=1) if has_missing else np.full(len(block), block.shape[1])
        )
        places = np.ceil(shares[:, None] * known).astype(np.int64) - 1
    else:
        order = np.argsort(block)
        ordered = np.take_along_axis(block, order, axis=1)
        below = (weights[order] * ~np.isnan(ordered)).cumsum(axis=1)
        places = np.array([(below < share * below[:, -1:]).sum(axis=1) for share in shares])
    return np.asarray(ordered[np.arange(len(block)), places][:, :, None])


def _of_stored(table: Table, columns: Ints) -> Terms:
    values = sparse.csr_array(table.sparse_block(columns).T)
    spans = (table.high - table.low)[columns]
    values.data = values.data / np.repeat(spans, np.diff(values.indptr))
    both = sparse.vstack([values, (values != 0).astype(np.float64)], format="csr")
    return Terms(both, np.tile(columns, 2), np.repeat([VALUE, PRESENCE], len(columns)))


def _of_levels(table: Table, columns: Ints, most: int | None) -> Terms:
    """The commonest levels first. Missing values count as one."""
    widths = table.n_levels[columns] + 1
    codes = np.nan_to_num(table.block(columns) + 1).astype(np.int64)
    codes += (widths.cumsum() - widths)[:, None]
    rows = np.tile(np.arange(table.n_rows), len(columns))
    shape = int(widths.sum()), table.n_rows
    values = sparse.csr_array((np.ones(codes.size), (codes.ravel(), rows)), shape)
    sizes, places = values @ table.row_weights, np.repeat(np.arange(len(columns)), widths)
    order = np.lexsort((-sizes, places))
    ranks = np.arange(len(order)) - (widths.cumsum() - widths)[places]
    order = order[(sizes[order] > 0) & (ranks < (most or len(order)))]
    is_missing = order == (widths.cumsum() - widths)[places[order]]
    return Terms(values[order], columns[places[order]], np.where(is_missing, PRESENCE, LEVEL))
