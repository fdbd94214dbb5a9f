"""`KNeighborsClassifier` and `KNeighborsRegressor`, for all the candidates of a step at once.

Distances (squared, if Euclidean) add up over columns. So the subset gives every training row a
*floor*, under which no candidate's distance falls. The rows are visited from the lowest floor up,
each against a group of candidates in vector instructions, until the floor passes every
candidate's k-th best. That is usually after a small share of them.

A distance and its row make one integer *key*: the distance's bits, rounded to about nine digits,
with the row in the low bits. So keys order as distances do, whatever the order of summation, and a
tie goes to the earliest training row.

Both searches fill `rows` and `distances`, of shape (candidates, test rows, k). They leave
`distances` alone if it is empty.
"""

from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from tamiz.data.table import Table
from tamiz.models.incremental.base import (
    SECONDS_PER_JOB,
    Declining,
    EncodedFold,
    FastModel,
    Job,
    Trained,
    Unsupported,
    require,
)
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.jit import kernel
from tamiz.utils.parallel import slices

_GROUP = 32
_NO_KEY = np.iinfo(np.int64).max
# Floors are sorted only into buckets, four to a doubling, which their leading bits give.
_BUCKET_SHIFT, _N_BUCKETS = 50, 128
_DOUBLING = 4 << _BUCKET_SHIFT

_POWERS = {"euclidean": 2, "l2": 2, "manhattan": 1, "cityblock": 1, "l1": 1}
# A step costs the kernel the rows squared, once; it costs a tree about the rows, for each column.
_MOST_ROWS_PER_COLUMN = 10_000


class Step(NamedTuple):
    """What all the test rows of a fold share in one step.

    `lanes` has a row for each training row, and the `encoded` columns side by side: the first of
    each candidate, padded to whole groups, then the further ones, whose candidates are `owners`.
    """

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
    fold: EncodedFold, subset: Ints, candidates: Ints, adding: bool, squared: bool
) -> Step:
    firsts = fold.starts[candidates]
    owners = np.repeat(np.arange(len(candidates)), fold.starts[candidates + 1] - firsts - 1)
    further = firsts[owners] + 1 + np.arange(len(owners)) - np.searchsorted(owners, owners)
    encoded = np.concatenate([firsts, np.full(-len(firsts) % _GROUP, firsts[0]), further])
    return Step(
        fold.train, fold.test, fold.starts, subset, candidates, adding, squared,
        _row_mask(fold), encoded, owners, _side_by_side(fold.train, encoded),
    )  # fmt: skip


def find_nearest_alone(
    fold: EncodedFold, candidates: Ints, squared: bool, rows: Ints, distances: Floats
) -> None:
    """For candidates of one encoded column, each by itself: there is no floor, but an order."""
    train, test = fold.train[fold.starts[candidates]], fold.test[fold.starts[candidates]]
    orders = train.argsort(axis=1), test.argsort(axis=1)
    _walk(train, test, *orders, squared, _row_mask(fold), rows)
    if len(distances):
        nearest = train[np.arange(len(train))[:, None, None], rows]
        np.abs(nearest - test[:, :, None], out=distances)


def _row_mask(fold: EncodedFold) -> int:
    return (1 << max(len(fold.y).bit_length(), 20)) - 1


@kernel
def find_nearest(step: Step, first: int, rows: Ints, distances: Floats) -> None:
    """For the test rows from `first` on."""
    n_train = len(step.lanes)
    floors, largest = np.empty(n_train), np.empty(n_train)
    near, order = np.empty(n_train, np.int64), np.empty(n_train, np.int64)
    ends, bits, reach = np.empty(_N_BUCKETS, np.int64), floors.view(np.int64), _NO_KEY
    for index in range(rows.shape[1]):
        point = step.test[:, first + index]
        _find_floors(step, point, floors, largest)
        # Only the floors within a guessed reach are sorted. A scan says what reach is enough.
        for _ in range(2):
            count = 0
            for row in range(n_train):
                near[np.uint64(count)] = row
                count += bits[row] - step.row_mask <= reach
            lowest = _sort_roughly(bits, near[:count], order, ends)
            enough = _scan(
                step, point, floors, largest, order[:count], ends, lowest, rows[:, index]
            )
            if enough <= reach or count == n_train:
                break
            reach = enough
        reach = min(enough, _NO_KEY - _DOUBLING) + _DOUBLING
        if len(distances):
            _measure(step, point, floors, largest, rows[:, index], distances[:, index])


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
    return ((int(np.float64(distance).view(np.int64)) + (row_mask >> 1)) & ~row_mask) | row


@kernel
def _side_by_side(train: Floats, encoded: Ints) -> Floats:
    lanes = np.empty((train.shape[1], len(encoded)))
    for row in range(len(lanes)):
        for lane in range(len(encoded)):
            lanes[row, lane] = train[np.uint64(encoded[lane]), row]
    return lanes


@kernel
def _find_floors(step: Step, point: Floats, floors: Floats, largest: Floats) -> None:
    """The floor is the subset's distance; for removals, less its `largest` column's share."""
    train, starts, squared = step.train, step.starts, step.squared
    shares = floors if step.adding else np.zeros(len(floors))
    floors[:] = 0
    largest[:] = 0
    for column in step.subset:
        for encoded in range(starts[column], starts[column + 1]):
            value = point[encoded]
            for row in range(len(floors)):
                shares[row] += _share(train[encoded, row] - value, squared)
        if not step.adding:
            for row in range(len(floors)):
                share, most = shares[row], largest[row]
                floors[row] += share if share < most else most
                largest[row], shares[row] = most if share < most else share, 0


@kernel
def _sort_roughly(bits: Ints, rows: Ints, order: Ints, ends: Ints) -> int:
    """A counting sort by leading bits. Returns those of bucket 0, which also holds all below."""
    highest = 0
    for row in rows:
        highest = max(highest, bits[np.uint64(row)])
    lowest = (highest >> _BUCKET_SHIFT) - (_N_BUCKETS - 1)
    ends[:] = 0
    for row in rows:
        ends[np.uint64(max((bits[np.uint64(row)] >> _BUCKET_SHIFT) - lowest, 0))] += 1
    start = 0
    for index in range(_N_BUCKETS):
        start, ends[index] = start + ends[index], start
    for row in rows:
        bucket = np.uint64(max((bits[np.uint64(row)] >> _BUCKET_SHIFT) - lowest, 0))
        order[np.uint64(ends[bucket])] = row
        ends[bucket] += 1
    return lowest


@kernel
def _scan(
    step: Step, point: Floats, floors: Floats, largest: Floats, order: Ints, ends: Ints,
    lowest: int, nearest: Ints,
) -> int:  # fmt: skip
    """Find the `nearest` among the rows in `order`, and return the highest of their keys."""
    lanes, owners, row_mask = step.lanes, step.owners, step.row_mask
    adding, squared = step.adding, step.squared
    (n_candidates, k), n_padded = nearest.shape, lanes.shape[1] - len(owners)
    values, shares = np.empty(lanes.shape[1]), np.empty(_GROUP)
    keys, best = np.empty(_GROUP, np.int64), np.empty((k, _GROUP), np.int64)
    for lane in range(len(values)):
        values[lane] = point[step.encoded[lane]]
    stop = highest = 0
    for first in range(0, n_candidates, _GROUP):
        n_real, start = min(_GROUP, n_candidates - first), stop
        while stop < len(owners) and owners[stop] < first + _GROUP:
            stop += 1
        best[:] = _NO_KEY
        limit, bucket = _NO_KEY, 0
        for place in range(len(order)):
            if place == ends[bucket]:
                while place == ends[bucket]:
                    bucket += 1
                limit = 0
                for slot in range(n_real):
                    limit = max(limit, best[k - 1, slot])
                if (lowest + bucket) << _BUCKET_SHIFT > limit:
                    break
            row = order[place]
            floor, most = floors[row], largest[row]
            if _key(floor, row, row_mask) > limit:
                continue
            for slot in range(_GROUP):
                at = np.uint64(first + slot)
                shares[slot] = _share(lanes[row, at] - values[at], squared)
            for further in range(start, stop):
                difference = lanes[row, n_padded + further] - values[n_padded + further]
                shares[owners[further] - first] += _share(difference, squared)
            is_nearer = False
            for slot in range(_GROUP):
                key = _key(_distance(floor, most, shares[slot], adding), row, row_mask)
                keys[slot] = key
                is_nearer |= key < best[k - 1, slot]
            # An insertion without branches: each rank keeps the lower key and passes on the other.
            for rank in range(k if is_nearer else 0):
                for slot in range(_GROUP):
                    held, key = best[rank, slot], keys[slot]
                    best[rank, slot], keys[slot] = min(held, key), max(held, key)
        for slot in range(n_real):
            highest = max(highest, best[k - 1, slot])
            for rank in range(k):
                nearest[first + slot, rank] = best[rank, slot] & row_mask
    return highest


@kernel
def _measure(
    step: Step, point: Floats, floors: Floats, largest: Floats, rows: Ints, distances: Floats
) -> None:
    """The distances to the nearest rows, to all their digits."""
    train, starts = step.train, step.starts
    for slot, column in enumerate(step.candidates):
        for rank in range(rows.shape[1]):
            row, share = rows[slot, rank], 0.0
            for encoded in range(starts[column], starts[column + 1]):
                share += _share(train[encoded, row] - point[encoded], step.squared)
            distance = _distance(floors[row], largest[row], share, step.adding)
            distances[slot, rank] = np.sqrt(distance) if step.squared else distance


@kernel
def _walk(
    train: Floats, test: Floats, train_orders: Ints, test_orders: Ints, squared: bool,
    row_mask: int, rows: Ints,
) -> None:  # fmt: skip
    """Walk outwards from each test value among the sorted training values."""
    n_train, k = train.shape[1], rows.shape[2]
    best, values = np.empty(k, np.int64), np.empty(n_train + 2)
    values[0], values[-1] = -np.inf, np.inf
    for slot in range(len(train)):
        for place in range(n_train):
            values[place + 1] = train[slot, train_orders[slot, place]]
        above, last = 1, np.nan
        for index in test_orders[slot]:
            value = test[slot, index]
            while values[above] < value:
                above += 1
            left, right = above - 1, above
            # A repeated value has the neighbours of the last, however many of them tie.
            for count in range(0 if value == last else n_train):
                goes_left = right > n_train or value - values[left] < values[right] - value
                place = left if goes_left else right
                left, right = left - goes_left, right + (not goes_left)
                row = train_orders[slot, place - 1]
                key = _key(_share(values[place] - value, squared), row, row_mask)
                if count >= k and key & ~row_mask > best[k - 1]:
                    break
                for rank in range(min(count, k)):
                    best[rank], key = min(best[rank], key), max(best[rank], key)
                if count < k:
                    best[count] = key
            for rank in range(k):
                rows[slot, index, rank] = best[rank] & row_mask
            last = value


class Neighbours(FastModel):
    def __init__(self, estimator: Any, table: Table) -> None:
        require(
            estimator,
            algorithm=("auto", "brute", "kd_tree", "ball_tree"),
            metric=("minkowski", *_POWERS),
            metric_params=(None,),
            weights=("uniform", "distance", None),
        )
        if estimator.metric == "minkowski":
            require(estimator, p=(1, 2))
        if not (isinstance(estimator.n_neighbors, Integral) and int(estimator.n_neighbors) >= 1):
            raise Unsupported(f"n_neighbors={estimator.n_neighbors!r} is not a count")
        if (
            table.n_rows > _MOST_ROWS_PER_COLUMN * table.n_columns
            and estimator.algorithm != "brute"
        ):
            raise Unsupported("scikit-learn's trees are quicker for so many rows and few columns")
        self.squared = bool(_POWERS.get(estimator.metric, estimator.p) == 2)
        self.by_distance = bool(estimator.weights == "distance")
        self.k = int(estimator.n_neighbors)
        self.output = "probability" if is_classifier(estimator) else "value"

    def train(self, fold: EncodedFold) -> Trained:
        return Declining() if self.k > len(fold.y) else TrainedNeighbours(self, fold)


class TrainedNeighbours(Trained):
    def __init__(self, model: Neighbours, fold: EncodedFold) -> None:
        self.model = model
        self.fold = fold
        # A class is a vote of one for its output; a number is a vote of its size for the only one.
        is_number = model.output == "value"
        self.outputs = np.zeros(len(fold.y), np.int64) if is_number else fold.y
        self.values = fold.y if is_number else np.ones(len(fold.y))

    def seconds(self, subset: Ints) -> float:
        return 5e-11 * (self.model.k + 4) * len(self.fold.y) * int(self.fold.test.shape[1])

    def jobs(self, subset: Ints, candidates: Ints, adding: bool, out: Floats) -> list[Job]:
        """The candidates share the subset's distances, so that work is cut by test rows."""
        fold, k, n_test = self.fold, self.model.k, out.shape[2]
        is_alone = (len(subset) == 0) & (fold.starts[candidates + 1] - fold.starts[candidates] == 1)
        alone, others = np.flatnonzero(is_alone), np.flatnonzero(~is_alone)
        pieces = slices(len(alone), int(SECONDS_PER_JOB / (2e-8 * (len(fold.y) + k * n_test))))
        jobs: list[Job] = [partial(self._alone, candidates, alone[piece], out) for piece in pieces]
        if len(others):
            step = make_step(fold, subset, candidates[others], adding, self.model.squared)
            n_columns = len(step.encoded) + len(fold.encoded(subset))
            n_rows = int(SECONDS_PER_JOB * n_test / (self.seconds(subset) * n_columns))
            jobs += [
                partial(self._together, step, others, rows, out) for rows in slices(n_test, n_rows)
            ]
        return jobs

    def _alone(self, candidates: Ints, slots: Ints, out: Floats) -> None:
        rows, distances = self._room(len(slots), out.shape[2])
        find_nearest_alone(self.fold, candidates[slots], self.model.squared, rows, distances)
        self._predict(rows, distances, slots, 0, out)

    def _together(self, step: Step, slots: Ints, test_rows: slice, out: Floats) -> None:
        rows, distances = self._room(len(slots), test_rows.stop - test_rows.start)
        find_nearest(step, test_rows.start, rows, distances)
        self._predict(rows, distances, slots, test_rows.start, out)

    def _room(self, n_candidates: int, n_test: int) -> tuple[Ints, Floats]:
        shape = (n_candidates, n_test, self.model.k)
        return np.empty(shape, np.int64), np.empty(shape if self.model.by_distance else (0, 0, 0))

    def _predict(self, rows: Ints, distances: Floats, slots: Ints, first: int, out: Floats) -> None:
        weights = _inverse(distances) if self.model.by_distance else distances
        _vote(self.outputs, self.values, rows, weights, slots, first, out)


def _inverse(distances: Floats) -> Floats:
    """Where the nearest neighbours are at no distance, they alone count."""
    with np.errstate(divide="ignore", over="ignore"):
        weights = 1 / distances
    infinite = np.isinf(weights)
    return np.where(infinite[:, :, :1], infinite, weights) if infinite.any() else weights


@kernel
def _vote(
    outputs: Ints, values: Floats, rows: Ints, weights: Floats, slots: Ints, first: int, out: Floats
) -> None:
    """Each neighbour adds its value to its output. Empty `weights` are uniform."""
    _, n_test, k = rows.shape
    votes, totals = np.empty((out.shape[1], n_test)), np.empty(n_test)
    for candidate, slot in enumerate(slots):
        votes[:] = 0
        totals[:] = 0
        for rank in range(k):
            for index in range(n_test):
                row = np.uint64(rows[candidate, index, rank])
                weight = weights[candidate, index, rank] if len(weights) else 1.0
                votes[np.uint64(outputs[row]), index] += weight * values[row]
                totals[index] += weight
        for output in range(len(votes)):
            for index in range(n_test):
                out[slot, output, np.uint64(first + index)] = votes[output, index] / totals[index]
