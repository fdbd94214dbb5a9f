"""How much each dropped column resembles each kept one, alone or given the other kept ones.

The measure is Pillai's trace over its largest value, on ranks and on indicators of levels. So it
is Spearman's correlation squared for two numbers, and Cramér's V squared for two categories.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from tamiz.data.preprocessing import MOST_LEVELS, commonest_levels
from tamiz.data.table import Table
from tamiz.utils.arrays import Floats, Ints, centred_ranks
from tamiz.utils.parallel import slices

# So many rows show a squared correlation of a quarter, among any number of columns.
_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 300, 2000, 5_000_000
_CELLS_AT_ONCE = 1 << 19
_LEVEL, _RIDGE = 0.05, 1e-6


@dataclass(frozen=True, eq=False)
class _Axes:
    """Centred vectors for some columns. Those of a column project onto its `freedom` dimensions."""

    vectors: Floats
    starts: Ints
    freedom: Floats

    def sums(self, by_vector: Floats) -> Floats:
        """By column, along the first axis."""
        return np.asarray(np.add.reduceat(by_vector, self.starts))


def resemblances(table: Table, kept: Ints, dropped: Ints) -> tuple[Floats, Floats]:
    """Kept by dropped columns: the plain and the partial resemblance.

    Each is 0 unless it is beyond chance for independent rows, at 5% over all the pairs.
    """
    rows = table.rows.originals
    most = int(np.clip(_MOST_CELLS // len(dropped), _FEWEST_ROWS, _MOST_ROWS))
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:most])
    table = table if len(rows) == table.n_rows else table.take_rows(rows)
    level = _LEVEL / (2 * len(kept) * len(dropped))
    of_kept = _axes(table, kept)
    n_left = len(rows) - 1 - of_kept.freedom.sum()
    has_room = len(kept) > 1 and n_left > len(rows) / 2
    if has_room:
        gram = of_kept.vectors @ of_kept.vectors.T
        inverse = np.linalg.inv(gram + _RIDGE * np.eye(len(gram))).astype(np.float64)
        unique = _unique_parts(inverse, of_kept.starts)
    plain, partial = np.zeros((2, len(kept), len(dropped)))
    varying = np.flatnonzero(~table.constant[dropped])
    for some in slices(len(varying), _CELLS_AT_ONCE // len(rows)):
        places = varying[some]
        axes = _axes(table, dropped[places])
        products = of_kept.vectors @ axes.vectors.T
        freedoms = np.outer(of_kept.freedom, axes.freedom)
        traces = of_kept.sums(axes.sums(np.square(products).T).T)
        shares = traces / np.minimum.outer(of_kept.freedom, axes.freedom)
        plain[:, places] = _if_beyond_chance(shares, traces, freedoms, len(rows) - 1, level)
        if has_room:
            explained = axes.sums((products * (inverse @ products)).sum(axis=0))
            traces = of_kept.sums(axes.sums(np.square(unique @ products).T).T)
            shares = traces / (traces + (axes.freedom - explained).clip(np.sqrt(_RIDGE)))
            traces = shares * axes.freedom
            partial[:, places] = _if_beyond_chance(shares, traces, freedoms, n_left, level)
    return plain, partial


def _if_beyond_chance(
    shares: Floats, traces: Floats, freedoms: Floats, count: float, level: float
) -> Floats:
    """Of unrelated columns, the trace times the `count` of rows is about chi-squared."""
    distinct, places = np.unique(freedoms, return_inverse=True)
    least = special.chdtri(distinct, level)[places].reshape(freedoms.shape)
    return np.where(count * traces > least, shares, 0.0)


def _unique_parts(inverse: Floats, starts: Ints) -> Floats:
    """What turns products with the kept columns' vectors into those with the part of each column
    that the others leave unexplained, scaled to length 1."""
    parts = []
    for start, end in zip(starts, [*starts[1:], len(inverse)], strict=True):
        root = np.linalg.cholesky(inverse[start:end, start:end])
        parts.append(np.linalg.solve(root, inverse[start:end]))
    return np.vstack(parts)


def _axes(table: Table, columns: Ints) -> _Axes:
    block, is_category = table.block(columns), table.n_levels[columns] > 2
    ranks = centred_ranks(block)
    ranks /= np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), np.finfo(float).tiny)
    if not is_category.any():
        return _Axes(ranks, np.arange(len(columns)), np.ones(len(columns)))
    parts = [
        _indicators(block[at]) if is_category[at] else ranks[at, None] for at in range(len(columns))
    ]
    widths = np.array([len(part) for part in parts])
    return _Axes(np.vstack(parts), np.cumsum(widths) - widths, np.maximum(widths - 1.0, 1))


def _indicators(codes: Floats) -> Floats:
    """Of the commonest levels, and of the rest with the missing values."""
    inside = codes == commonest_levels(codes, np.ones(len(codes)), MOST_LEVELS)[:, None]
    if not (is_named := inside.any(axis=0)).all():
        inside = np.vstack([inside, ~is_named])
    counts = inside.sum(axis=1, keepdims=True)
    return np.asarray((inside - counts / len(codes)) / np.sqrt(counts))
