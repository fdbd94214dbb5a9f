"""Equal-frequency cuts, for many columns laid end to end."""

from dataclasses import dataclass

import numpy as np

from tamiz.support.arrays import Array, Floats, Ints
from tamiz.support.kernels import kernel

# A share of the total weight below which two cuts are equally near to a quantile.
_TIE = 1e-11


@dataclass(frozen=True)
class BinRule:
    """A column with at most `few` distinct values keeps them; any other gets up to `bins` bins.

    Each quantile ``k / bins`` is moved to the nearest place between two distinct values (the
    lower on a tie), so equal values share a bin, and a column that varies has at least two.
    """

    bins: int
    few: int

    def apply(
        self, values: Floats, ordered: Floats, weights: Floats, starts: Ints
    ) -> tuple[Array, Ints]:
        """The level of each value, and each column's number of levels apart from that of its gaps.

        Column `j` is ``values[starts[j]:starts[j + 1]]``. `ordered` holds the same values sorted
        within each column, gaps last; `weights` go with `ordered`, and are empty if all are 1.
        """
        codes, n_known = np.empty(len(values), np.int32), np.empty(len(starts) - 1, np.int64)
        room = np.empty((2, int(np.diff(starts).max())))
        _bin(values, ordered, weights, starts, self.bins, self.few, room, codes, n_known)
        return codes, n_known


@kernel
def _bin(
    values: Floats,
    ordered: Floats,
    weights: Floats,
    starts: Ints,
    bins: int,
    few: int,
    room: Floats,
    codes: Array,
    n_known: Ints,
) -> None:
    tops, below = room[0], room[1]
    for column in range(len(n_known)):
        start, stop = starts[column], starts[column + 1]
        count = _distinct(ordered[start:stop], weights[start:stop], tops, below)
        if count > few:
            count = _keep_quantiles(tops, below[:count], bins)
        n_known[column] = count
        own_values, own_codes = values[start:stop], codes[start:stop]
        for row in range(stop - start):
            own_codes[row] = count if np.isnan(own_values[row]) else 0
        for level in range(count - 1):
            top = tops[level]
            for row in range(stop - start):
                own_codes[row] += own_values[row] > top


@kernel
def _distinct(ordered: Floats, weights: Floats, tops: Floats, below: Floats) -> int:
    """Count the distinct values; list them in `tops`, and the weight up to each in `below`."""
    count, total, previous = 0, 0.0, np.nan
    for row in range(len(ordered)):
        value = ordered[row]
        weight = weights[row] if len(weights) else 1.0
        if weight > 0 and not np.isnan(value):
            count += value != previous
            total += weight
            tops[count - 1], below[count - 1], previous = value, total, value
    return count


@kernel
def _keep_quantiles(tops: Floats, below: Floats, bins: int) -> int:
    """Move the values that end a bin to the front of `tops`, and count the bins."""
    total = below[-1]
    n_cuts, place, last_cut = 0, 0, -1
    for k in range(1, bins):
        quantile = total * k / bins
        while place < len(below) - 2 and (below[place] + below[place + 1]) / 2 < (
            quantile - _TIE * total
        ):
            place += 1
        if place > last_cut:
            tops[n_cuts], last_cut = tops[place], place
            n_cuts += 1
    return n_cuts + 1
