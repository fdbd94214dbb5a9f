"""`KNeighborsClassifier` and `KNeighborsRegressor`: votes and means over the nearest rows."""

from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from tamiz.criteria.wrappers.fast import (
    SECONDS_PER_JOB,
    FastModel,
    Fold,
    Job,
    Trained,
    Unsupported,
    require,
)
from tamiz.criteria.wrappers.nearest import Step, find_nearest, make_step
from tamiz.data.table import Table
from tamiz.support.arrays import Floats, Ints
from tamiz.support.context import slices
from tamiz.support.kernels import kernel

_POWERS = {"euclidean": 2, "l2": 2, "manhattan": 1, "cityblock": 1, "l1": 1}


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
        if not (isinstance(estimator.n_neighbors, Integral) and estimator.n_neighbors >= 1):
            raise Unsupported(f"n_neighbors={estimator.n_neighbors!r} is not a count")
        self.squared = bool(_POWERS.get(estimator.metric, estimator.p) == 2)
        self.by_distance = bool(estimator.weights == "distance")
        self.k = int(estimator.n_neighbors)

    def train(self, fold: Fold) -> Trained:
        return TrainedNeighbours(self, fold)


class NeighboursClassifier(Neighbours):
    output = "probability"


class NeighboursRegressor(Neighbours):
    output = "value"


class TrainedNeighbours(Trained):
    def __init__(self, model: Neighbours, fold: Fold) -> None:
        self.model = model
        self.fold = fold

    def additions(self, subset: Ints, candidates: Ints, out: Floats) -> None:
        for job in self.jobs(subset, candidates, True, out):
            job()

    def removals(self, subset: Ints, candidates: Ints, out: Floats) -> None:
        for job in self.jobs(subset, candidates, False, out):
            job()

    def seconds(self, subset: Ints) -> float:
        return 5e-11 * (self.model.k + 4) * self.fold.train.shape[1] * self.fold.test.shape[1]

    def jobs(self, subset: Ints, candidates: Ints, adding: bool, out: Floats) -> list[Job]:
        """The candidates share the subset's distances, so the work is cut by test rows."""
        fold, n_test = self.fold, out.shape[2]
        if self.model.k > len(fold.y):  # scikit-learn refuses this fold
            return [partial(out.fill, np.nan)]
        step = make_step(
            fold.train, fold.test, fold.starts, subset, candidates, adding, self.model.squared
        )
        n_columns = len(step.encoded) + len(fold.encoded(subset)) + 10
        n_rows = int(SECONDS_PER_JOB * n_test / (self.seconds(subset) * n_columns))
        return [partial(self._predict, step, rows, out) for rows in slices(n_test, n_rows)]

    def _predict(self, step: Step, test_rows: slice, out: Floats) -> None:
        shape = (test_rows.stop - test_rows.start, self.model.k, len(out))
        rows = np.empty(shape, np.int64)
        distances = np.empty(shape if self.model.by_distance else (0, 0, 0))
        find_nearest(step, test_rows.start, rows, distances)
        weights = _inverse(distances) if self.model.by_distance else np.ones(shape)
        if self.model.output == "value":
            means = (self.fold.y[rows] * weights).sum(axis=1) / weights.sum(axis=1)
            out[:, 0, test_rows] = means.T
        else:
            _vote(self.fold.y, rows, weights, test_rows.start, out)


def _inverse(distances: Floats) -> Floats:
    """Where some neighbours are at no distance, they alone count."""
    with np.errstate(divide="ignore", over="ignore"):
        weights = 1 / distances
    infinite = np.isinf(weights)
    return np.where(infinite.any(axis=1, keepdims=True), infinite, weights)


@kernel
def _vote(y: Ints, rows: Ints, weights: Floats, first: int, out: Floats) -> None:
    n_test, k, n_candidates = rows.shape
    votes = np.empty(out.shape[1])
    for slot in range(n_candidates):
        for index in range(n_test):
            for code in range(len(votes)):
                votes[code] = 0
            for rank in range(k):
                votes[y[rows[index, rank, slot]]] += weights[index, rank, slot]
            total = 0.0
            for code in range(len(votes)):
                total += votes[code]
            for code in range(len(votes)):
                out[slot, code, first + index] = votes[code] / total
