"""scikit-learn's scorings, for the predictions of many candidates at once.

Each takes what a fast model wrote, of shape (candidates, outputs, test rows), and gives a score
for each candidate. A score of NaN leaves that candidate to scikit-learn.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy.special import expit

from tamiz.data.rows import Fold
from tamiz.data.table import Table
from tamiz.models.incremental.base import Output
from tamiz.models.scoring import positive_class
from tamiz.utils.arrays import Array, Floats, Ints
from tamiz.utils.jit import kernel

_TIED, _SURE = 1e-12, 1e-6

_EPS = float(np.finfo(np.float64).eps)
# Two classes this close may come out in either order in scikit-learn's arithmetic.
_ROUNDING = 1e-13
_MOST_DOUBTFUL_AREA = 1e-9


@kernel(fastmath={"reassoc"})  # so that the sums of weights use vector instructions
def tally(
    out: Floats, classes: Ints, y: Ints, weights: Floats, margin: float, hits: Floats,
    guesses: Floats,
) -> None:  # fmt: skip
    """By candidate and class, sum the weights of the rows put in it, and of those rightly so.

    A candidate gets NaN if, in some row, the two best outputs are within the relative `margin`.
    """
    n_candidates, n_outputs, n_rows = out.shape
    best, second, choice = np.empty(n_rows), np.empty(n_rows), np.empty(n_rows, np.int64)
    for slot in range(n_candidates):
        for row in range(n_rows):
            best[row], second[row], choice[row] = out[slot, 0, row], -np.inf, classes[0]
        for output in range(1, n_outputs):
            code = classes[output]
            for row in range(n_rows):
                value, held = out[slot, output, row], best[row]
                lesser, best[row] = (held, value) if value > held else (value, held)
                second[row] = lesser if lesser > second[row] else second[row]
                choice[row] = code if value > held else choice[row]
        n_doubts = 0
        for row in range(n_rows):
            n_doubts += best[row] - second[row] < margin * (1 + abs(best[row]))
        for code in classes:
            right = guessed = 0.0
            for row in range(n_rows):
                weight = weights[row] * (choice[row] == code)
                guessed += weight
                right += weight * (y[row] == code)
            hits[slot, code], guesses[slot, code] = right, guessed
        if n_doubts:
            hits[slot] = np.nan


@kernel
def ranked_pairs(
    values: Floats, orders: Ints, inside: Floats, outside: Floats, patterns: Array,
    are_chances: bool,
) -> tuple[Floats, Floats]:  # fmt: skip
    """Per candidate, the weight of the pairs where the row inside a class ranks above the other.

    `inside` and `outside` are the rows' weights in and out of the class. A tie counts half. If
    there are `patterns`, rows of one pattern tie whatever rounding did to their values. The second
    answer is the weight of the pairs in doubt: of unequal rows, and tied but for rounding.
    """
    pairs, doubts = np.zeros(len(values)), np.zeros(len(values))
    for slot in range(len(values)):
        total = below = tied_inside = tied_outside = 0.0
        in_doubt, last = False, orders[slot, 0]
        for row in orders[slot]:
            value, rise = values[slot, row], values[slot, row] - values[slot, last]
            is_tied = rise == 0
            if len(patterns):
                # A chance next to 1 has so few digits left that any arithmetic rounds it alike.
                scale = value * (value < 1 - _SURE) if are_chances else 1 + abs(value)
                if patterns[slot, row] == patterns[slot, last]:
                    is_tied = True
                elif rise < _TIED * scale:
                    is_tied = in_doubt = True
            if not is_tied:
                total += tied_inside * (below + tied_outside / 2)
                doubts[slot] += in_doubt * tied_inside * tied_outside
                below += tied_outside
                in_doubt, tied_inside, tied_outside = False, 0.0, 0.0
            tied_inside += inside[row]
            tied_outside += outside[row]
            last = row
        pairs[slot] = total + tied_inside * (below + tied_outside / 2)
        doubts[slot] += in_doubt * tied_inside * tied_outside
    return pairs, doubts


@kernel(fastmath={"reassoc"})
def summed_errors(out: Floats, y: Floats, weights: Floats, squared: bool) -> Floats:
    """Per candidate, the weighted sum of the squared or absolute errors."""
    sums = np.empty(len(out))
    for slot in range(len(out)):
        total = 0.0
        for row in range(len(y)):
            error = abs(out[slot, 0, row] - y[row])
            total += weights[row] * (error * error if squared else error)
        sums[slot] = total
    return sums


@dataclass(frozen=True, eq=False)
class Truth:
    """A fold's test rows. `classes` gives each output's code, and `positive` F1's class.

    `patterns`, which ROC AUC may get, are by candidate and row: equal for rows that are equal in
    the candidate's columns.
    """

    y: Array
    weights: Floats
    output: Output
    classes: Ints
    n_classes: int
    positive: int
    patterns: Array = field(default_factory=lambda: np.empty((0, 0), np.uint64))

    @classmethod
    def of(cls, table: Table, fold: Fold, output: Output) -> Self:
        (train, test), target = fold, table.target
        classes, positive = np.zeros(1, np.int64), 0
        if target.is_classification:
            classes = np.flatnonzero(np.bincount(target.values[train]))
            positive = positive_class(target)
        weights = table.row_weights[test]
        return cls(target.values[test], weights, output, classes, target.n_classes, positive)

    @cached_property
    def total(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def variance(self) -> float:
        """NaN for a constant, whose R2 turns on whether rounding leaves exactly zero."""
        if self.y.min() == self.y.max():
            return np.nan
        return float(self.mean((self.y - self.mean(self.y)) ** 2))

    def mean(self, values: Floats) -> Floats:
        means: Floats = np.einsum("...i,i", values, self.weights) / self.total
        return means

    def support(self) -> Floats:
        return np.bincount(self.y, self.weights, self.n_classes).astype(np.float64)


def _tally(out: Floats, truth: Truth) -> tuple[Floats, Floats]:
    """By candidate and class, the weight of the rows rightly put in it, and of all put in it."""
    hits, guesses = np.zeros((2, len(out), truth.n_classes))
    margin = -1.0 if truth.output == "probability" else _ROUNDING
    tally(out, truth.classes, truth.y, truth.weights, margin, hits, guesses)
    return hits, guesses


def _accuracy(out: Floats, truth: Truth) -> Array:
    hits: Array = _tally(out, truth)[0].sum(axis=1)
    return hits / truth.total


def _balanced_accuracy(out: Floats, truth: Truth) -> Array:
    hits, support = _tally(out, truth)[0], truth.support()
    return np.asarray((hits[:, support > 0] / support[support > 0]).mean(axis=1))


def _f1(average: str, out: Floats, truth: Truth) -> Array:
    (hits, guesses), support = _tally(out, truth), truth.support()
    seen = guesses + support
    f1: Array = 2 * hits / np.where(seen > 0, seen, 1)
    if average == "binary":
        return f1[:, truth.positive]
    shares = seen > 0 if average == "macro" else support
    return np.asarray((f1 * shares).sum(axis=1) / shares.sum(axis=-1))


def _probabilities(out: Floats, output: Output) -> Array:
    """By scikit-learn's own formulas, so that the same ones round to 0 and 1."""
    if output == "probability":
        return out
    if output == "decision" and out.shape[1] == 2:
        second = expit(out[:, 1] - out[:, 0])
        return np.stack([1 - second, second], axis=1)
    highest = out.max(axis=1, keepdims=True)
    odds = np.exp(out - highest)
    if output == "decision":
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))
    is_highest = out == highest
    others = np.where(is_highest, 0, odds).sum(axis=1, keepdims=True)
    others += is_highest.sum(axis=1, keepdims=True) - 1
    return np.asarray(np.exp(out - (np.log1p(others) + highest)))


def _log_loss(out: Floats, truth: Truth) -> Array:
    probabilities = _probabilities(out, truth.output)
    if truth.n_classes == 2:  # a scorer reads the second class only
        right = np.where(truth.y == 1, probabilities[:, 1], 1 - probabilities[:, 1])
    else:
        right = probabilities[:, truth.y, np.arange(len(truth.y))]
    return truth.mean(np.log(right.clip(_EPS, 1 - _EPS)))


def _area(values: Floats, truth: Truth, code: int, are_chances: bool = True) -> Array:
    """The area under the ROC curve of one class against the rest."""
    values = np.ascontiguousarray(values)
    inside = np.where(truth.y == code, truth.weights, 0)
    outside = truth.weights - inside
    orders, n_pairs = values.argsort(axis=1), float(inside.sum() * outside.sum())
    pairs, doubts = ranked_pairs(values, orders, inside, outside, truth.patterns, are_chances)
    return np.where(doubts > _MOST_DOUBTFUL_AREA * n_pairs, np.nan, pairs / n_pairs)


def _roc_auc(out: Floats, truth: Truth) -> Array:
    if truth.output == "decision":
        return _area(out[:, 1] - out[:, 0], truth, 1, are_chances=False)
    return _roc_auc_ovr(False, out, truth)


def _roc_auc_ovr(weighted: bool, out: Floats, truth: Truth) -> Array:
    probabilities = _probabilities(out, truth.output)
    if truth.n_classes == 2:
        return _area(probabilities[:, 1], truth, 1)
    areas = [_area(probabilities[:, code], truth, code) for code in range(truth.n_classes)]
    return np.asarray(np.average(areas, axis=0, weights=truth.support() if weighted else None))


def _squared_error(out: Floats, truth: Truth) -> Array:
    return summed_errors(out, truth.y, truth.weights, True) / -truth.total


def _root_squared_error(out: Floats, truth: Truth) -> Array:
    return np.asarray(-np.sqrt(-_squared_error(out, truth)))


def _absolute_error(out: Floats, truth: Truth) -> Array:
    return summed_errors(out, truth.y, truth.weights, False) / -truth.total


def _r2(out: Floats, truth: Truth) -> Array:
    return 1 + _squared_error(out, truth) / truth.variance


Scorer = Callable[[Floats, Truth], Floats]
BY_CLASS: dict[str, Scorer] = {
    "accuracy": _accuracy,
    "balanced_accuracy": _balanced_accuracy,
    "f1": partial(_f1, "binary"),
    "f1_macro": partial(_f1, "macro"),
    "f1_micro": _accuracy,
    "f1_weighted": partial(_f1, "weighted"),
}
BY_PROBABILITY: dict[str, Scorer] = {
    "neg_log_loss": _log_loss,
    "roc_auc": _roc_auc,
    "roc_auc_ovr": partial(_roc_auc_ovr, False),
    "roc_auc_ovr_weighted": partial(_roc_auc_ovr, True),
}
BY_VALUE: dict[str, Scorer] = {
    "neg_mean_absolute_error": _absolute_error,
    "neg_mean_squared_error": _squared_error,
    "neg_root_mean_squared_error": _root_squared_error,
    "r2": _r2,
}
SCORINGS = BY_CLASS | BY_PROBABILITY | BY_VALUE
NEED_PROBABILITIES = BY_PROBABILITY.keys() - {"roc_auc"}
