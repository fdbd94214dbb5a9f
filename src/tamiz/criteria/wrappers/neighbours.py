"""`KNeighborsClassifier` and `KNeighborsRegressor`: votes and means over the nearest rows."""

from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from tamiz.criteria.wrappers.fast import (
    SECONDS_PER_JOB,
    Declining,
    EncodedFold,
    FastModel,
    Job,
    Trained,
    Unsupported,
    require,
)
from tamiz.criteria.wrappers.nearest import Step, find_nearest, find_nearest_alone, make_step
from tamiz.data.table import Table
from tamiz.support.arrays import Floats, Ints
from tamiz.support.context import slices
from tamiz.support.kernels import kernel

_POWERS = {"euclidean": 2, "l2": 2, "manhattan": 1, "cityblock": 1, "l1": 1}
# A step costs the kernel the rows squared, once; it costs a tree about the rows, for each column.
_MOST_ROWS_PER_COLUMN = 10_000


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

    def train(self, fold: EncodedFold) -> Trained:
        return Declining() if self.k > len(fold.y) else TrainedNeighbours(self, fold)


class NeighboursClassifier(Neighbours):
    output = "probability"


class NeighboursRegressor(Neighbours):
    output = "value"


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
