"""What a fast elimination implements: one linear model on one set of rows, losing columns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from tamiz.models.importances.quadratic import least_penalties
from tamiz.utils.arrays import Array, Floats, Ints

_LEAST_SHARE = 0.9


class Declined(Exception):
    """The updates would not give the refitted model's answer, so scikit-learn must refit it."""


@dataclass(frozen=True, eq=False)
class Inputs:
    """Some rows as the model gets them, less the weighted means of the training rows.

    Attributes
    ----------
    train, test : ndarray
        One **row** per column.
    y, weights : ndarray
        Of the training rows. Classes are codes below `n_classes`, and each has a row.
    n_classes : int
        0 for a numeric target.
    """

    train: Floats
    test: Floats
    y: Array
    weights: Floats
    n_classes: int

    @property
    def squares(self) -> Floats:
        """Each column's weighted sum of squares."""
        return np.asarray(np.square(self.train) @ self.weights)

    def require_penalty(self, penalty: float) -> None:
        """Decline a penalty so small that Wald's estimate would put a larger one in its place."""
        if not penalty >= least_penalties(self.squares, len(self.y)).max():
            raise Declined


class ShrinkingModel(ABC):
    """It starts with all columns. Any method may raise `Declined`.

    Attributes
    ----------
    drops_several : bool
        Whether its scores hold when several columns go at once, as Wald's estimates do not.
    has_probabilities : bool
        Whether the softmax of its `outputs` is the estimator's `predict_proba`.
    """

    drops_several: ClassVar[bool] = False
    has_probabilities: ClassVar[bool] = False

    @abstractmethod
    def __init__(self, estimator: Any, inputs: Inputs) -> None:
        """Read the bare estimator's parameters."""

    @abstractmethod
    def shrink(self, gone: Ints, columns: Ints) -> Floats:
        """Drop the columns `gone`, train on the `columns` that are left, and give their scores."""

    @abstractmethod
    def outputs(self) -> Floats:
        """For the test rows: a row of predicted numbers, of decisions between two classes, or for
        each of more classes, where the first highest wins."""


class Gram:
    """The inner products of the training rows over the columns that are left.

    Attributes
    ----------
    block : ndarray
        A row for each of the `stored` columns, which include those that are left.
    """

    def __init__(self, train: Floats, columns: Ints) -> None:
        self._train = train
        self._store(columns)

    def shrink(self, gone: Ints, columns: Ints) -> None:
        rows = self._train[gone]
        self.matrix -= np.dot(rows.T, rows)
        # Starting afresh bounds the rounding error of the subtractions, and shortens `block`.
        is_stale = len(columns) < _LEAST_SHARE * len(self.stored)
        if is_stale or self.matrix.trace() < _LEAST_SHARE * self._trace:
            self._store(columns)

    def of(self, columns: Ints, per_stored: Floats) -> Floats:
        """Pick the values of some columns from those of the `stored` ones."""
        return per_stored[self._places[columns]]

    def _store(self, columns: Ints) -> None:
        self.stored, self.block = columns, self._train[columns]
        self.matrix: Floats = self.block.T @ self.block
        self._trace = self.matrix.trace()
        self._places = np.zeros(len(self._train), np.int64)
        self._places[columns] = np.arange(len(columns))
