"""`GaussianNB`: the log-likelihood of a subset is the sum of its columns'.

The columns are tied only by the smoothing, a share of the subset's largest variance that is added
to every variance. So a candidate that changes the largest variance is summed afresh.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tamiz.data.table import Table
from tamiz.models.incremental.base import (
    Declining,
    EncodedFold,
    FastModel,
    Job,
    Trained,
    Unsupported,
)
from tamiz.models.incremental.linear import fold_priors, given_priors, number
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.jit import kernel


class Gaussians(NamedTuple):
    """`means` and `variances` are by class and encoded column, `smoothing` is by column."""

    test: Floats
    starts: Ints
    log_priors: Floats
    means: Floats
    variances: Floats
    smoothing: Floats


class NaiveBayes(FastModel):
    output = "likelihood"

    def __init__(self, estimator: Any, table: Table) -> None:
        self.var_smoothing = number(estimator, "var_smoothing")
        self.priors = given_priors(estimator, table)
        if self.priors is not None and not np.isclose(np.sum(estimator.priors), 1):
            raise Unsupported("GaussianNB's priors do not add up to 1")

    def train(self, fold: EncodedFold) -> Trained:
        if (priors := fold_priors(self.priors, fold)) is None:
            return Declining()
        rows, bounds = fold.by_class()
        means, variances, spreads = _moments(fold.train, rows, bounds, fold.weights[rows])
        largest = np.maximum.reduceat(spreads, fold.starts[:-1])
        smoothing = self.var_smoothing * largest
        return TrainedBayes(
            Gaussians(fold.test, fold.starts, np.log(priors), means, variances, smoothing)
        )

    def n_bytes(self, n_encoded: int, n_train: int, n_test: int, n_outputs: int) -> int:
        return 8 * n_encoded * (2 * n_outputs + 1)


class TrainedBayes(Trained):
    def __init__(self, gaussians: Gaussians) -> None:
        self.gaussians = gaussians

    def jobs(self, subset: Ints, candidates: Ints, adding: bool, out: Floats) -> list[Job]:
        predict = _additions if adding else _removals
        return [
            partial(predict, self.gaussians, subset, candidates[piece], out[piece])
            for piece in self.pieces(subset, candidates)
        ]

    def seconds(self, subset: Ints) -> float:
        n_outputs, n_test = len(self.gaussians.means), int(self.gaussians.test.shape[1])
        return 1e-9 * n_outputs * (n_test + 20) * (1 + len(subset) / 8)


@kernel
def _moments(
    train: Floats, rows: Ints, bounds: Ints, weights: Floats
) -> tuple[Floats, Floats, Floats]:
    """Each class's means and variances; and the variances that scikit-learn smooths by.

    Those are over all rows, and ignore the weights. `weights` are in the order of `rows`.
    """
    shape = (len(bounds) - 1, len(train))
    means, variances, spreads = np.empty(shape), np.empty(shape), np.empty(len(train))
    values, ones = np.empty(len(rows)), np.ones(len(rows))
    for column in range(len(train)):
        for place in range(len(rows)):
            values[place] = train[column, np.uint64(rows[place])]
        spreads[column] = _mean_and_variance(values, ones)[1]
        for code in range(len(means)):
            start, stop = bounds[code], bounds[code + 1]
            mean, variance = _mean_and_variance(values[start:stop], weights[start:stop])
            means[code, column], variances[code, column] = mean, variance
    return means, variances, spreads


@kernel(fastmath={"reassoc"})
def _mean_and_variance(values: Floats, weights: Floats) -> tuple[float, float]:
    total = weight = squares = 0.0
    for place in range(len(values)):
        total += weights[place] * values[place]
        weight += weights[place]
    mean = total / weight
    for place in range(len(values)):
        squares += weights[place] * (values[place] - mean) ** 2
    return mean, squares / weight


@kernel
def _additions(model: Gaussians, subset: Ints, candidates: Ints, out: Floats) -> None:
    smoothing = _largest(model.smoothing, subset)
    shared = np.empty(out.shape[1:])
    _sum(model, subset, smoothing, shared)
    for slot, column in enumerate(candidates):
        if model.smoothing[column] > smoothing:
            _sum(model, subset, model.smoothing[column], out[slot])
        else:
            _copy(out[slot], shared)
        _add(model, column, max(smoothing, model.smoothing[column]), out[slot])


@kernel
def _removals(model: Gaussians, subset: Ints, candidates: Ints, out: Floats) -> None:
    # A column that is constant in a class has terms near 1e9, so none is ever subtracted: each
    # candidate gets the sum of the columns before it, and then of those after it.
    smoothing = _largest(model.smoothing, subset)
    running = np.empty(out.shape[1:])
    _sum(model, _without(subset, candidates), smoothing, running)
    for slot, column in enumerate(candidates):
        _copy(out[slot], running)
        _add(model, column, smoothing, running)
    running[:] = 0
    for slot in range(len(candidates) - 1, -1, -1):
        column = candidates[slot]
        if model.smoothing[column] == smoothing:
            others = _without(subset, candidates[slot : slot + 1])
            _sum(model, others, _largest(model.smoothing, others), out[slot])
        else:
            for code in range(len(running)):
                for row in range(out.shape[2]):
                    out[slot, code, row] += running[code, row]
        _add(model, column, smoothing, running)


@kernel
def _sum(model: Gaussians, columns: Ints, smoothing: float, total: Floats) -> None:
    for code in range(len(total)):
        total[code] = model.log_priors[code]
    for column in columns:
        _add(model, column, smoothing, total)


@kernel
def _add(model: Gaussians, column: int, smoothing: float, total: Floats) -> None:
    """A variance of zero gives NaN, which declines the candidate."""
    for encoded in range(model.starts[column], model.starts[column + 1]):
        values = model.test[encoded]
        for code in range(len(total)):
            mean, variance = model.means[code, encoded], model.variances[code, encoded] + smoothing
            height, steepness = -0.5 * np.log(2 * np.pi * variance), 0.5 / variance
            sums = total[code]
            for row in range(len(values)):
                sums[row] += height - steepness * (values[row] - mean) ** 2


@kernel
def _copy(target: Floats, source: Floats) -> None:
    """Assigning one array to another takes Numba seconds to compile."""
    for code in range(len(source)):
        for row in range(source.shape[1]):
            target[code, row] = source[code, row]


@kernel
def _largest(values: Floats, columns: Ints) -> float:
    largest = 0.0
    for column in columns:
        largest = max(largest, values[column])
    return largest


@kernel
def _without(subset: Ints, gone: Ints) -> Ints:
    kept, count = np.empty(len(subset), np.int64), 0
    for column in subset:
        if column not in gone:
            kept[count] = column
            count += 1
    return kept[:count]
