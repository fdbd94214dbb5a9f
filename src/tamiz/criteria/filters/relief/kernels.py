"""Every loop of ReliefF that needs the exact difference between two values."""

import numpy as np

from tamiz.criteria.filters.relief.rows import NUMERIC, Rows
from tamiz.support.arrays import Array, Floats, Ints
from tamiz.support.kernels import kernel

# For loops that allocate nothing. Counting references to `Rows` would cost more than a short pair.
uncounted = kernel(_nrt=False)
_FAR = 1 << 31
_ROUNDING = 1e-10  # of a sum over the columns, relative


@kernel
def difference(a: float, b: float, nominal_gap: float) -> float:
    """From 0 to 1. A missing number is taken to be as far away as it can be."""
    known = b if np.isnan(a) else a
    farthest = 1.0 if np.isnan(known) else max(known, 1 - known)
    if_missing = farthest if nominal_gap == NUMERIC else nominal_gap
    apart = abs(a - b)
    # Two different codes are at least 1 apart.
    return if_missing if np.isnan(apart) else min(apart, 1.0)


@uncounted
def _sparse_differences(rows: Rows, row: int, other: int, share: float, sums: Floats) -> float:
    """The distance of two sparse rows. Unless `share` is 0, add that much of it to `sums`."""
    i, j, total = rows.starts[row], rows.starts[other], 0.0
    i_end, j_end, past = rows.starts[row + 1], rows.starts[other + 1], len(rows.zeros)
    while i < i_end or j < j_end:
        left = rows.columns[i] if i < i_end else past
        right = rows.columns[j] if j < j_end else past
        column = min(left, right)
        a = rows.values[i] if left == column else rows.zeros[column]
        b = rows.values[j] if right == column else rows.zeros[column]
        i += left == column
        j += right == column
        apart = difference(a, b, rows.nominal_gaps[column])
        total += apart
        if share != 0:
            sums[column] += share * apart
    return total


@uncounted
def _distance(rows: Rows, row: int, other: int) -> float:
    """Summed in column order, so that ties fall alike for dense and sparse rows, and for Weka."""
    if rows.is_sparse:
        return _sparse_differences(rows, row, other, 0.0, rows.zeros)
    a, b, total = rows.values[rows.starts[row] :], rows.values[rows.starts[other] :], 0.0
    for column in range(len(rows.zeros)):
        apart = abs(a[column] - b[column])
        if not apart <= 1:
            apart = difference(a[column], b[column], rows.nominal_gaps[column])
        total += apart
    return total


@kernel(_nrt=False, fastmath={"reassoc", "nnan"})
def _unordered_distance(rows: Rows, row: int, other: int) -> float:
    """Of complete rows. Quicker than `_distance`, and equal to it but for rounding."""
    a, b, total = rows.values[rows.starts[row] :], rows.values[rows.starts[other] :], 0.0
    for column in range(len(rows.zeros)):
        total += min(abs(a[column] - b[column]), 1.0)
    return total


@kernel
def find_neighbours(
    rows: Rows, queries: Ints, rough: Array, unit: float, slack: float,
    members: Ints, bounds: Ints, neighbours: Array,
) -> None:  # fmt: skip
    """Fill ``neighbours[query, c]``, which holds -1, from ``members[bounds[c]:bounds[c + 1]]``.

    ``rough[query, row]`` is less than `slack` away from `unit` times the distance.
    """
    held, close = np.empty(neighbours.shape[2]), np.empty_like(members)
    for query in range(len(queries)):
        row, near = queries[query], rough[query]
        for group in range(len(bounds) - 1):
            others, slots = members[bounds[group] : bounds[group + 1]], neighbours[query, group]
            # Only a tie for the last slot needs the rows that are surely in, or surely out.
            last, count = _last_of_nearest(near, others, row, 2 * slack, held, close)
            doubt = (last - 2 * slack, last + 2 * slack)
            if _fill_slots(rows, row, close[:count], near, unit, slack, doubt, slots, held):
                _fill_slots(rows, row, others, near, unit, slack, (-np.inf, np.inf), slots, held)


@uncounted
def _last_of_nearest(
    rough: Array, others: Ints, row: int, margin: float, nearest: Floats, close: Ints
) -> tuple[float, int]:
    """The greatest of the ``len(nearest)`` least rough distances; infinite if there are fewer.

    Also the length of `close`, a list in order that has every row up to `margin` beyond that.
    """
    nearest[:] = np.inf
    limit, count = _FAR, 0
    for other in others:
        if rough[np.uint64(other)] <= limit and other != row:
            close[count], count = other, count + 1
            # An insertion into the sorted list, without branches.
            moving = float(rough[other])
            for place in range(len(nearest)):
                nearest[place], moving = min(nearest[place], moving), max(nearest[place], moving)
            limit = int(min(nearest[-1] + margin, _FAR))
    return nearest[-1], count


@uncounted
def _fill_slots(
    rows: Rows, row: int, others: Ints, rough: Array, unit: float, slack: float,
    doubt: tuple[float, float], slots: Array, held: Floats,
) -> bool:  # fmt: skip
    """A row takes the first of the farthest slots if it is strictly nearer.

    Only rows whose rough distance is within `doubt` are measured: nearer ones stay, and farther
    ones are skipped. Tells whether a row left out may be as near as one held.
    """
    held[:] = nearest_left_out = np.inf
    (sure, limit), farthest = doubt, 0
    for other in others:
        if rough[np.uint64(other)] > limit or other == row:
            continue
        if rough[other] < sure:
            distance = -1.0
        elif rows.is_complete and sure > -np.inf:
            distance = _unordered_distance(rows, row, other)
        else:
            distance = _distance(rows, row, other)
        nearest_left_out = min(nearest_left_out, max(distance, held[farthest]))
        if distance < held[farthest]:
            slots[farthest], held[farthest] = other, distance
            farthest = 0
            for slot in range(len(held)):
                if held[slot] > held[farthest]:
                    farthest = slot
            if held[farthest] == 0:
                return True
            limit = min(limit, held[farthest] * unit + slack)
    return bool(nearest_left_out <= held[farthest] * (1 + _ROUNDING) < np.inf)


@uncounted
def add_differences(
    rows: Rows, queries: Ints, neighbours: Array, shares: Floats, sums: Floats
) -> None:
    """Add ``shares[query, c]`` of the mean difference to the rows ``neighbours[query, c]``."""
    values, starts, nominal_gaps = rows.values, rows.starts, rows.nominal_gaps
    for query in range(len(queries)):
        row = queries[query]
        for group in range(neighbours.shape[1]):
            count = 0
            while count < neighbours.shape[2] and neighbours[query, group, count] >= 0:
                count += 1
            share = shares[query, group] / count
            for slot in range(count):
                other = int(np.int64(neighbours[query, group, slot]))
                if rows.is_sparse:
                    _sparse_differences(rows, row, other, share, sums)
                    continue
                a, b = values[starts[row] :], values[starts[other] :]
                if rows.is_complete:
                    for column in range(len(sums)):
                        sums[column] += share * min(abs(a[column] - b[column]), 1.0)
                    continue
                for column in range(len(sums)):
                    sums[column] += share * difference(a[column], b[column], nominal_gaps[column])


@kernel
def distances_from_zero(rows: Rows, lengths: Floats) -> None:
    """The distance of each sparse row from one that stores nothing."""
    for row in range(len(lengths)):
        lengths[row] = 0
        for place in range(rows.starts[row], rows.starts[row + 1]):
            column = rows.columns[place]
            zero, gap = rows.zeros[column], rows.nominal_gaps[column]
            lengths[row] += difference(rows.values[place], zero, gap)


@kernel
def correct_for_overlap(
    rows: Rows, row: int, starts: Ints, others: Ints, values: Floats, distances: Floats
) -> None:
    """Turn distances by way of zero into direct ones. The three arrays are `rows` as CSC."""
    for place in range(rows.starts[row], rows.starts[row + 1]):
        a, column = rows.values[place], rows.columns[place]
        zero, gap = rows.zeros[column], rows.nominal_gaps[column]
        to_zero = difference(a, zero, gap)
        for entry in range(starts[column], starts[column + 1]):
            b = values[entry]
            distances[others[entry]] += difference(a, b, gap) - to_zero - difference(b, zero, gap)
