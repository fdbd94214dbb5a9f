"""Sums over stacked three-way tables. Table `k` is ``counts[starts[k]:starts[k + 1]]``."""

import numpy as np

from tamiz.support.arrays import Bools, Floats, Ints
from tamiz.support.kernels import kernel

_MOST_TABULATED = 1 << 16
# A share of the total that may be no more than what rounding left of a subtraction.
_RESIDUE = 1e-11


def tabulate_xlogx(total: float) -> Floats:
    """``x log2 x`` for the whole counts, which saves `remaining_bits` most of its logarithms."""
    counts = np.arange(int(min(total, _MOST_TABULATED)) + 1, dtype=np.float64)
    return np.asarray(counts * np.log2(np.maximum(counts, 1)))


@kernel
def _xlogx(count: float, known: Floats) -> float:
    whole = np.int64(min(count, len(known) - 1.0))
    return known[np.uint64(whole)] if whole == count else count * np.log2(count)  # type: ignore[no-any-return]


@kernel
def remaining_bits(counts: Floats, starts: Ints, xlogx: Floats, bits: Floats) -> None:
    """Per table, its total times the entropy of the last axis given the first two."""
    for k in range(len(bits)):
        of_patterns = of_cells = 0.0
        for level in range(np.uint64(starts[k]), np.uint64(starts[k + 1])):
            for other in range(counts.shape[1]):
                size = 0.0
                for label in range(counts.shape[2]):
                    size += counts[level, other, label]
                    of_cells += _xlogx(counts[level, other, label], xlogx)
                of_patterns += _xlogx(size, xlogx)
        bits[k] = of_patterns - of_cells


def spread_gaps(counts: Floats, starts: Ints, has_gaps: Bools, other_has_gaps: bool) -> None:
    """Share out the last level of the first axis and of the second, where those hold gaps.

    A row that lacks one of the two values is shared by the frequencies of that column's known
    values. A row that lacks both is shared by the joint frequencies of the complete rows; or, if
    there is none, as if the columns were independent.
    """
    shares = np.empty((np.diff(starts).max(), counts.shape[1]))
    room = np.empty(len(shares)), np.empty(counts.shape[1])
    _spread(counts, starts, has_gaps, other_has_gaps, shares, *room)


@kernel
def _spread(
    counts: Floats,
    starts: Ints,
    has_gaps: Bools,
    other_has_gaps: bool,
    joint: Floats,
    own: Floats,
    others: Floats,
) -> None:
    width = counts.shape[1] - other_has_gaps
    for k in range(len(has_gaps)):
        if not (has_gaps[k] or other_has_gaps):
            continue
        table = counts[starts[k] : starts[k + 1]]
        height = len(table) - has_gaps[k]
        _known_shares(table, height, width, joint, own, others)
        for level in range(height):
            for other in range(width):
                for label in range(counts.shape[2]):
                    if has_gaps[k]:
                        table[level, other, label] += own[level] * table[-1, other, label]
                    if other_has_gaps:
                        table[level, other, label] += others[other] * table[level, -1, label]
                    if has_gaps[k] and other_has_gaps:
                        table[level, other, label] += joint[level, other] * table[-1, -1, label]
        table[height:] = 0.0
        table[:, width:] = 0.0


@kernel
def _known_shares(
    table: Floats, height: int, width: int, joint: Floats, own: Floats, others: Floats
) -> None:
    own[: len(table)] = 0.0
    others[:] = 0.0
    own_known = others_known = both_known = 0.0
    for level in range(len(table)):
        for other in range(table.shape[1]):
            size = 0.0
            for label in range(table.shape[2]):
                size += table[level, other, label]
            joint[level, other] = size
            own[level] += size
            others[other] += size
            own_known += size * (level < height)
            others_known += size * (other < width)
            both_known += size * (level < height and other < width)
    for other in range(width):
        others[other] /= others_known
    overlap = both_known > _RESIDUE * own_known
    for level in range(height):
        own[level] /= own_known
        for other in range(width):
            independent = own[level] * others[other]
            joint[level, other] = joint[level, other] / both_known if overlap else independent
