"""Find one column that predicts almost perfectly, and far better than any other."""

import numpy as np

from tamiz.data.probe import level_codes, random_rows, responses
from tamiz.data.readings.row_tests import intraclass_correlation
from tamiz.data.table import Table
from tamiz.utils.arrays import Floats, Ints, centred_ranks, means_by
from tamiz.utils.parallel import slices

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 50, 2000, 1 << 20
_FEWEST_COLUMNS, _FEWEST_OF_A_CLASS = 3, 10
_FIRST_PAIRS, _ALL_PAIRS = 8, 32
_NEARLY_PERFECT = 0.98  # a ROC AUC of 0.99
_FAR_WORSE = 0.8  # ten times as far from perfect


def ordering_columns(table: Table) -> Ints:
    """The numeric candidates that put nearly all of a few pairs of rows in the target's order.

    The pairs are of the two largest classes, or of the target's extremes.
    """
    strata = table.target.strata
    if strata.any():
        sides = [np.flatnonzero(strata == at) for at in np.argsort(-np.bincount(strata))[:2]]
    else:
        values, count = table.target.values, min(_ALL_PAIRS, max(table.n_rows // 4, 1))
        order = np.argpartition(values, [count - 1, table.n_rows - count])
        highs = order[-count:]
        sides = [order[:count], highs[values[highs] > values[order[count - 1]]]]
    n_pairs = min(_ALL_PAIRS, *map(len, sides))
    columns = np.flatnonzero(table.is_candidate & ~table.nominal)
    if table.is_sparse:  # Of two rows in order, one is not zero.
        columns = columns[2 * table.n_stored[columns] >= min(map(len, sides))]
    for count in (min(_FIRST_PAIRS, n_pairs), n_pairs):
        rows = np.concatenate([random_rows(side, count) for side in sides])
        low, high = np.split(table.sample(rows, columns).T, 2)
        rises, falls, ties = (
            is_so.sum(axis=0, dtype=np.uint8) for is_so in (low < high, low > high, low == high)
        )
        is_in_order = np.minimum(rises, falls) <= np.maximum(rises, falls) // (_FIRST_PAIRS - 1)
        columns = columns[is_in_order & (ties <= count // 2)]
    return columns


def standout(table: Table, ordering: Ints) -> tuple[int, float, float] | None:
    """The column, its rank correlation with the target, and the next best of any column.

    `ordering` are the `ordering_columns`: no other numeric column can be nearly perfect.
    """
    candidates = np.flatnonzero(table.is_candidate)
    suspects = np.union1d(ordering, np.flatnonzero(table.nominal & table.is_candidate))
    if not len(suspects) or table.n_rows < _FEWEST_ROWS or len(candidates) < _FEWEST_COLUMNS:
        return None
    strata = table.target.strata
    sizes = np.bincount(strata)
    largest = np.argsort(-sizes)[: min(np.count_nonzero(sizes >= _FEWEST_OF_A_CLASS), 20)]
    if len(largest) < min(len(sizes), 2):
        return None
    each = _MOST_ROWS // len(largest)
    rows = np.concatenate([random_rows(np.flatnonzero(strata == at), each) for at in largest])
    correlations = _correlations(table, rows, suspects)
    best, column = correlations.max(), suspects[correlations.argmax()]
    if best < _NEARLY_PERFECT or np.count_nonzero(correlations >= _NEARLY_PERFECT) > 1:
        return None
    second = _correlations(table, rows, candidates[candidates != column]).max()
    if second > _FAR_WORSE:
        return None
    return int(column), float(best), float(second)


def _correlations(table: Table, rows: Ints, columns: Ints) -> Floats:
    """By column: Spearman's correlation, or Somers' D for classes, taken in the order that suits
    the column best. For a nominal column, the root of the intraclass correlation."""
    target, strata = centred_ranks(responses(table, rows)), table.target.strata[rows]
    found = np.empty(len(columns))
    for some in slices(len(columns), _MOST_CELLS // len(rows)):
        values = table.sample(rows, columns[some])
        ranks = centred_ranks(values)
        order = centred_ranks(means_by(ranks, strata)[:, strata]) if strata.any() else target[:1]
        found[some] = np.abs(np.vecdot(ranks, order)) / np.vecdot(order, order).clip(1e-12)
        for at in np.flatnonzero(table.nominal[columns[some]]):
            alike = intraclass_correlation(target, level_codes(values[at]))
            found[some][at] = np.sqrt((alike.size * alike.exceeds(0)).mean())
    return found
