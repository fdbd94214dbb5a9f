"""Each test row's nearest training rows, for all the candidates of a step at once.

Distances (squared, if Euclidean) add up over columns. So the subset gives every training row a
*floor*, under which no candidate's distance falls. The rows are visited from the lowest floor up,
each against all candidates in vector instructions, until the floor passes every candidate's
k-th best. That is usually after a small share of them.

A distance and its row make one integer *key*: the distance's bits, rounded to about nine digits,
with the row in the low bits. So keys order as distances do, whatever the order of summation, and a
tie goes to the earliest training row.
"""

from typing import NamedTuple

import numpy as np

from tamiz.support.arrays import Floats, Ints
from tamiz.support.kernels import kernel

_WIDTH = 32
_LEAST_ROW_BITS = 20
_NO_KEY = np.iinfo(np.int64).max
# Floors are sorted only into buckets, four to a doubling, which their leading bits give.
_BUCKET_SHIFT, _N_BUCKETS = 50, 128


class Step(NamedTuple):
    """`train`, `test` and `starts` are a fold's; the rest is what `make_step` takes or makes."""

    train: Floats
    test: Floats
    starts: Ints
    subset: Ints
    candidates: Ints
    adding: bool
    squared: bool
    row_mask: int
    encoded: Ints
    owners: Ints
    lanes: Floats


def make_step(
    train: Floats, test: Floats, starts: Ints, subset: Ints, candidates: Ints, adding: bool,
    squared: bool,
) -> Step:  # fmt: skip
    """Lay the candidates side by side in `lanes`, with one row for each training row.

    The lanes are the `encoded` columns: first one for each candidate, then the further indicators
    of categories, whose candidates are `owners`.
    """
    padded = np.concatenate([candidates, np.full(-len(candidates) % _WIDTH, candidates[-1])])
    further = starts[padded + 1] - starts[padded] - 1
    owners = np.repeat(np.arange(len(padded)), further)
    places = np.arange(len(owners)) - (np.cumsum(further) - further)[owners]
    encoded = np.concatenate([starts[padded], starts[padded[owners]] + 1 + places])
    row_mask = (1 << max(train.shape[1].bit_length(), _LEAST_ROW_BITS)) - 1
    lanes = np.ascontiguousarray(train[encoded].T)
    return Step(
        train, test, starts, subset, candidates, adding, squared, row_mask, encoded, owners, lanes
    )


@kernel
def find_nearest(step: Step, first: int, rows: Ints, distances: Floats) -> None:
    """Fill arrays of shape (test rows from `first` on, k, candidates). `distances` may be empty."""
    n_train = len(step.lanes)
    floors, largest, spare = np.empty(n_train), np.zeros(n_train), np.empty(n_train)
    order, ends = np.empty(n_train, np.int64), np.empty(_N_BUCKETS, np.int64)
    for index in range(len(rows)):
        point = step.test[:, first + index]
        _find_floors(step, point, floors, largest, spare)
        lowest = _sort_roughly(floors.view(np.int64), order, ends)
        _scan(step, point, floors, largest, order, ends, lowest, rows[index])
        if len(distances):
            _measure(step, point, floors, largest, rows[index], distances[index])


@kernel(inline="always")
def _share(difference: float, squared: bool) -> float:
    return difference * difference if squared else abs(difference)


@kernel(inline="always")
def _distance(floor: float, largest: float, share: float, adding: bool) -> float:
    """The distance with a candidate's share added or removed, without cancellation."""
    if adding:
        return floor + share
    return floor if share == largest else floor - share + largest


@kernel(inline="always")
def _key(distance: float, row: int, row_mask: int) -> int:
    return ((np.float64(distance).view(np.int64) + (row_mask >> 1)) & ~row_mask) | row


@kernel
def _find_floors(step: Step, point: Floats, floors: Floats, largest: Floats, spare: Floats) -> None:
    """The floor is the subset's distance; for removals, less its `largest` column's share."""
    train, starts, squared = step.train, step.starts, step.squared
    floors[:] = 0
    if step.adding:
        for column in step.subset:
            _add_shares(train, point, starts[column], starts[column + 1], squared, floors)
        return
    largest[:] = 0
    for column in step.subset:
        spare[:] = 0
        _add_shares(train, point, starts[column], starts[column + 1], squared, spare)
        for row in range(len(floors)):
            share, most = spare[row], largest[row]
            floors[row] += share if share < most else most
            largest[row] = most if share < most else share


@kernel(inline="always")
def _add_shares(
    train: Floats, point: Floats, start: int, stop: int, squared: bool, sums: Floats
) -> None:
    for encoded in range(start, stop):
        value = point[encoded]
        for row in range(len(sums)):
            sums[row] += _share(train[encoded, row] - value, squared)


@kernel
def _sort_roughly(bits: Ints, order: Ints, ends: Ints) -> int:
    """A counting sort by leading bits. Returns those of bucket 0, which also holds all below."""
    highest = 0
    for row in range(len(bits)):
        highest = max(highest, bits[row])
    lowest = (highest >> _BUCKET_SHIFT) - (_N_BUCKETS - 1)
    ends[:] = 0
    for row in range(len(bits)):
        ends[np.uint64(max((bits[row] >> _BUCKET_SHIFT) - lowest, 0))] += 1
    start = 0
    for bucket in range(_N_BUCKETS):
        start, ends[bucket] = start + ends[bucket], start
    for row in range(len(bits)):
        place = np.uint64(max((bits[row] >> _BUCKET_SHIFT) - lowest, 0))
        order[np.uint64(ends[place])] = row
        ends[place] += 1
    return lowest


@kernel
def _scan(
    step: Step, point: Floats, floors: Floats, largest: Floats, order: Ints, ends: Ints,
    lowest: int, nearest: Ints,
) -> None:  # fmt: skip
    lanes, owners, row_mask = step.lanes, step.owners, step.row_mask
    adding, squared = step.adding, step.squared
    k, n_candidates = nearest.shape
    n_lanes = lanes.shape[1] - len(owners)
    values, shares = np.empty(lanes.shape[1]), np.empty(_WIDTH)
    keys, best = np.empty(_WIDTH, np.int64), np.empty((k, _WIDTH), np.int64)
    for lane in range(len(values)):
        values[lane] = point[step.encoded[lane]]
    stop = 0
    for first in range(0, n_lanes, _WIDTH):
        start = stop
        while stop < len(owners) and owners[stop] < first + _WIDTH:
            stop += 1
        best[:] = _NO_KEY
        limit, bucket = _NO_KEY, 0
        for place in range(len(order)):
            if place == ends[bucket]:
                while place == ends[bucket]:
                    bucket += 1
                limit = 0
                for slot in range(_WIDTH):
                    limit = max(limit, best[k - 1, slot])
                if (lowest + bucket) << _BUCKET_SHIFT > limit:
                    break
            row = order[place]
            floor, most = floors[row], largest[row]
            if _key(floor, row, row_mask) > limit:
                continue
            for slot in range(_WIDTH):
                lane = np.uint64(first + slot)
                shares[slot] = _share(lanes[row, lane] - values[lane], squared)
            for further in range(start, stop):
                difference = lanes[row, n_lanes + further] - values[n_lanes + further]
                shares[owners[further] - first] += _share(difference, squared)
            nearer = False
            for slot in range(_WIDTH):
                key = _key(_distance(floor, most, shares[slot], adding), row, row_mask)
                keys[slot] = key
                nearer |= key < best[k - 1, slot]
            if not nearer:
                continue
            # An insertion without branches: each rank keeps the lower key and passes on the other.
            for rank in range(k):
                for slot in range(_WIDTH):
                    held, key = best[rank, slot], keys[slot]
                    best[rank, slot], keys[slot] = min(held, key), max(held, key)
        for rank in range(k):
            for slot in range(min(_WIDTH, n_candidates - first)):
                nearest[rank, first + slot] = best[rank, slot] & row_mask


@kernel
def _measure(
    step: Step, point: Floats, floors: Floats, largest: Floats, rows: Ints, distances: Floats
) -> None:
    """The distances to the nearest rows, to all their digits."""
    train, starts = step.train, step.starts
    for slot, column in enumerate(step.candidates):
        for rank in range(len(rows)):
            row, share = rows[rank, slot], 0.0
            for encoded in range(starts[column], starts[column + 1]):
                share += _share(train[encoded, row] - point[encoded], step.squared)
            distance = _distance(floors[row], largest[row], share, step.adding)
            distances[rank, slot] = np.sqrt(distance) if step.squared else distance
