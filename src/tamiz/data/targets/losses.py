"""The losses that the learners minimise. Raw predictions are outputs by rows."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy.special import logit

from tamiz.data.targets import loss_kernels as kernels
from tamiz.utils.arrays import Array, Floats, Ints

_EPSILON = float(np.finfo(np.float64).eps)
# No prediction of an amount is further than this from its mean, in natural logarithms.
_WIDEST_LOG = 15.0


@dataclass(frozen=True, eq=False)
class Loss(ABC):
    """A loss on some rows: half the deviance, so that a perfect prediction loses nothing.

    Attributes
    ----------
    y : ndarray
        The truth, with the rows along the first axis.
    weights : ndarray
    regression : str
        What a linear model with this loss is called.
    has_dispersion : bool
        Whether the noise has a scale of its own, which the mean does not set.
    is_quadratic : bool
        Whether the curvature is the same for every prediction.
    """

    y: Array
    weights: Floats

    regression: ClassVar[str]
    has_dispersion: ClassVar[bool] = False
    is_quadratic: ClassVar[bool] = False

    @abstractmethod
    def constant(self) -> Floats:
        """For each output, the best raw prediction that is the same for all rows."""

    @abstractmethod
    def by_row(self, raw: Floats) -> Floats:
        """Each row's loss, without its weight."""

    @abstractmethod
    def differentiate(self, raw: Floats, gradients: Array, hessians: Array) -> None:
        """Write the weighted gradient and curvature of each output and row, in any precision."""

    @abstractmethod
    def predictions(self, raw: Floats) -> Floats:
        """Rows by outputs, on the target's own scale: numbers, or each class's probability."""

    @abstractmethod
    def raw_of(self, predictions: Floats) -> Floats:
        """The inverse of `predictions`."""

    def errors(self, raw: Floats) -> Floats:
        """By row, what two models are compared by: the loss, unless a few rows would rule that."""
        return self.by_row(raw)

    def errors_by_target(self, raw: Floats) -> Floats:
        """Of several targets, each one's `errors`: targets by rows. Of one, none."""
        return np.empty((0, raw.shape[1]))

    def completed(self, predictions: Floats) -> Floats:
        """All `predictions`, from as many of the last as there are outputs."""
        return predictions

    def take(self, rows: Ints) -> Self:
        """The same loss, with the same outputs, on some of the rows."""
        return replace(self, y=self.y[rows], weights=self.weights[rows])

    def rescaled(self) -> tuple[Self, float]:
        """A loss whose gradients fit single precision, and the unit of its raw predictions."""
        return self, 1.0

    def mean(self, raw: Floats) -> float:
        return float(self.by_row(raw) @ self.weights / self.weights.sum())

    def repeated(self, constant: Floats) -> Floats:
        """The raw predictions that give every row the same outputs."""
        return np.repeat(constant[:, None], len(self.weights), axis=1)

    def derivatives(self, raw: Floats) -> tuple[Floats, Floats]:
        """What `differentiate` writes."""
        gradients, hessians = np.empty((2, *raw.shape))
        self.differentiate(np.ascontiguousarray(raw), gradients, hessians)
        return gradients, hessians


@dataclass(frozen=True, eq=False)
class SquaredError(Loss):
    """Of one number for each row, which stands for ``origin + unit * y``."""

    origin: float = 0.0
    unit: float = 1.0

    regression = "ridge regression"
    has_dispersion = is_quadratic = True

    def constant(self) -> Floats:
        return np.array([np.average(self.y, weights=self.weights)])

    def by_row(self, raw: Floats) -> Floats:
        return np.asarray(np.square(raw[0] - self.y) / 2)

    def differentiate(self, raw: Floats, gradients: Array, hessians: Array) -> None:
        gradients[0], hessians[0] = (raw[0] - self.y) * self.weights, self.weights

    def predictions(self, raw: Floats) -> Floats:
        return np.asarray(self.origin + self.unit * raw.T)

    def raw_of(self, predictions: Floats) -> Floats:
        return np.asarray((predictions.T - self.origin) / self.unit)

    def rescaled(self) -> tuple[Self, float]:
        unit = 2.0 ** math.frexp(np.ptp(self.y))[1]  # a power of two changes no digit
        return replace(self, y=self.y / unit), unit


@dataclass(frozen=True, eq=False)
class Tweedie(Loss):
    """Of an amount ``unit * y`` whose variance is its mean to the power 1.5, with a log link.

    That lies between Poisson's and the gamma's, and allows zeros. No prediction is below `least`,
    since the deviance of one positive amount among predicted zeros has no bound.
    """

    unit: float = 1.0
    least: float = 0.0

    regression, has_dispersion = "Tweedie regression", True

    def constant(self) -> Floats:
        return np.log([max(np.average(self.y, weights=self.weights), _EPSILON)])

    def by_row(self, raw: Floats) -> Floats:
        root = _root_of_mean(raw)
        return np.asarray(2 * np.square(np.sqrt(self.y) - root) / root)

    def differentiate(self, raw: Floats, gradients: Array, hessians: Array) -> None:
        root = _root_of_mean(raw)
        gradients[0] = (root - self.y / root) * self.weights
        hessians[0] = (root + self.y / root) * self.weights / 2

    def predictions(self, raw: Floats) -> Floats:
        return np.asarray(self.unit * np.square(_root_of_mean(raw)).clip(self.least)[:, None])

    def errors(self, raw: Floats) -> Floats:
        return self.by_row(self.raw_of(self.predictions(raw)))

    def raw_of(self, predictions: Floats) -> Floats:
        return np.asarray(np.log(np.maximum(predictions.T / self.unit, _EPSILON)))


def _root_of_mean(raw: Floats) -> Floats:
    return np.asarray(np.exp(raw[0].clip(-_WIDEST_LOG, _WIDEST_LOG) / 2))


class _LogLoss(Loss):
    regression = "logistic regression"

    def raw_of(self, predictions: Floats) -> Floats:
        logits = np.log(np.maximum(predictions.T, _EPSILON))
        return np.asarray(logits if len(logits) > 2 else logits[1:] - logits[0])

    def errors(self, raw: Floats) -> Floats:
        """Brier's score. One confident mistake can outweigh all other rows' log loss."""
        misses = self.predictions(raw)
        misses[np.arange(len(self.y)), self.y] -= 1
        return np.asarray(np.square(misses).sum(axis=1))


class Binomial(_LogLoss):
    """The log loss of the classes 0 and 1. The one output is the log odds."""

    def constant(self) -> Floats:
        share = np.average(self.y, weights=self.weights)
        return np.asarray(logit(np.clip([share], 10 * _EPSILON, 1 - 10 * _EPSILON)))

    def by_row(self, raw: Floats) -> Floats:
        against = raw[0] * (1 - 2 * self.y)
        return np.asarray(np.log1p(np.exp(-np.abs(against))) + np.maximum(against, 0))

    def differentiate(self, raw: Floats, gradients: Array, hessians: Array) -> None:
        kernels.differentiate_binomial(self.y, self.weights, raw[0], gradients[0], hessians[0])

    def predictions(self, raw: Floats) -> Floats:
        odds = np.exp(raw.T.clip(-700, 700))
        return np.asarray(np.hstack([np.ones_like(odds), odds]) / (1 + odds))

    def completed(self, predictions: Floats) -> Floats:
        return np.hstack([1 - predictions, predictions])


@dataclass(frozen=True, eq=False)
class Multinomial(_LogLoss):
    """The log loss of class codes. Each class has an output, its logit."""

    n_classes: int

    def constant(self) -> Floats:
        shares = np.bincount(self.y, self.weights, self.n_classes) / self.weights.sum()
        logits = np.log(shares.clip(_EPSILON, 1 - _EPSILON))
        return np.asarray(logits - logits.mean())

    def by_row(self, raw: Floats) -> Floats:
        against = raw - raw[self.y, np.arange(len(self.y))]
        return np.asarray(np.log(np.exp(np.minimum(against, 700, out=against)).sum(axis=0)))

    def differentiate(self, raw: Floats, gradients: Array, hessians: Array) -> None:
        work = np.empty((len(raw) + 2, len(self.y)))
        kernels.differentiate_multinomial(self.y, self.weights, raw, gradients, hessians, work)

    def predictions(self, raw: Floats) -> Floats:
        odds = np.exp(raw - raw.max(axis=0))
        return np.asarray((odds / odds.sum(axis=0)).T)


def usual_loss(y: Array, weights: Floats, n_classes: int) -> Loss:
    """The log loss of class codes; with no classes, the squared error."""
    weights = np.ascontiguousarray(weights, np.float64)
    if not n_classes:
        return SquaredError(np.asarray(y, np.float64), weights)
    codes = np.ascontiguousarray(y, np.int64)
    return Multinomial(codes, weights, n_classes) if n_classes > 2 else Binomial(codes, weights)
