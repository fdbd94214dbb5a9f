"""The shapes in which a number can enter a test: as it is, on the scale of its ranks, or curved."""

from collections.abc import Callable

import numpy as np
from scipy import special

from tamiz.data.rows import Rows
from tamiz.data.standardise import standardise
from tamiz.stats.association import midranks
from tamiz.stats.projection import squares, unit_length
from tamiz.utils.arrays import Floats, Ints

VALUE, TWIN, CORE, BEND, TWIST, PRESENCE, LEVEL = range(7)
"""The kinds of term: a number; the same on another scale; one whose tails are tamed; one that turns
once, and twice; whether a cell is missing, or is stored in a sparse table; whether it has a level.
"""

Shaped = tuple[Floats, Ints, Ints]
"""Terms with no missing value, the place of each one's column in the block, and their kinds."""

Shape = Callable[[Floats, Rows], Shaped]
"""Of a block of numbers, which it may overwrite."""

# The share of a number's variance that its normal scores miss: the least that matters, and, over
# the rows, the most that normal values give.
_LEAST_BEND, _BEND_BY_CHANCE = 0.01, 4


def _each(kinds: list[int], values: Floats) -> Shaped:
    """`values` are by kind, column and row."""
    count = values.shape[1]
    places = np.tile(np.arange(count), len(kinds))
    return values.reshape(len(places), -1), places, np.repeat(kinds, count)


def as_given(block: Floats, rows: Rows) -> Shaped:
    standardise(block, rows.row_weights)
    return _each([VALUE], block[None])


def on_both_scales(block: Floats, rows: Rows) -> Shaped:
    """A number far from normal gives the normal quantiles of its ranks, and itself as their twin.

    Those are the same on any monotone scale, and no wild value stands out of them. The measure is
    Shapiro and Francia's: their squared correlation with the values.
    """
    weights = rows.row_weights
    counts = np.maximum(~np.isnan(block) @ weights, 1e-300)
    ranks = midranks(block, weights)
    ranks -= (np.nan_to_num(ranks) @ weights / counts)[:, None]
    scores = special.ndtri(ranks / counts[:, None] + 0.5)
    for values in (block, scores):
        standardise(values, weights)
    unexplained = 1 - np.square((block * scores) @ weights / weights.sum())
    is_far = (unexplained > _LEAST_BEND + _BEND_BY_CHANCE / weights.sum()) & block.any(axis=1)
    twins, block[is_far] = block[is_far], scores[is_far]
    places = np.append(np.arange(len(block)), np.flatnonzero(is_far))
    return (
        np.concatenate([block, twins]),
        places,
        np.repeat([VALUE, TWIN], [len(block), len(twins)]),
    )


def with_curves(block: Floats, rows: Rows) -> Shaped:
    """Each number less its median; the same cut off at its outer deciles, or where those meet,
    whether it differs from them; and the size of that. They are quicker to make than ranks."""
    least, low, median, high, most = quantiles(block, np.array([0, 0.1, 0.5, 0.9, 1]), rows.weights)
    span = np.where(least < most, most - least, 1)
    value, core, bend = values = np.empty((3, *block.shape))
    np.subtract(block, median, out=value)
    value /= span
    np.copyto(value, 0, where=np.isnan(value))
    np.minimum(np.maximum(value, (low - median) / span, out=core), (high - median) / span, out=core)
    is_flat = (low == high).ravel()
    core[is_flat] = value[is_flat] != 0
    np.abs(core, out=bend)
    return _each([VALUE, CORE, BEND], values)


def in_quarters(block: Floats, rows: Rows) -> Shaped:
    """Whether each number lies in each quarter of its column."""
    quarters = (block > quantiles(block, np.array([0.25, 0.5, 0.75]), rows.weights)).sum(axis=0)
    return _each([LEVEL] * 4, (quarters == np.arange(4)[:, None, None]) * 1.0)


def rank_polynomials(block: Floats, rows: Rows) -> Shaped:
    """Uncorrelated polynomials of each number's ranks, of the degrees 1 to 3: zeros for a degree
    that it cannot have."""
    weights = rows.row_weights
    ranks, roots = midranks(block, weights), np.sqrt(weights / weights.sum())
    standardise(ranks, weights)
    found = [unit_length(~np.isnan(block) * roots)]
    for _ in range(3):
        raised = found[-1] * ranks
        before = squares(raised)
        for lower in found[-2:]:
            raised -= np.einsum("ij,ij->i", raised, lower)[:, None] * lower
        raised[squares(raised) <= 1e-12 * before] = 0
        found.append(unit_length(raised))
    return _each([CORE, BEND, TWIST], np.array(found[1:]) / roots)


def quantiles(block: Floats, shares: Floats, weights: Floats | None) -> Floats:
    """By share, a column of each row's first value at which the weight reaches that share."""
    if weights is None:
        ordered, n_known = np.sort(block), np.full(len(block), block.shape[1])
        incomplete = np.isnan(ordered[:, -1])
        n_known[incomplete] -= np.isnan(ordered[incomplete]).sum(axis=1)
        places = (np.ceil(shares[:, None] * n_known).astype(np.int64) - 1).clip(0)
    else:
        order = np.argsort(block)
        ordered = np.take_along_axis(block, order, axis=1)
        below = (weights[order] * ~np.isnan(ordered)).cumsum(axis=1)
        places = np.array([(below < share * below[:, -1:]).sum(axis=1) for share in shares])
    return np.asarray(ordered[np.arange(len(block)), places][:, :, None])
