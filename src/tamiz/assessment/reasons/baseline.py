"""What some columns account for, by least squares, so that another can be tested beside them."""

import copy
from typing import Any

import numpy as np

from tamiz.assessment.reasons.terms import Terms
from tamiz.support.arrays import Floats

ROUNDING = 1e-10
"""A share of a sum of squares that is no more than rounding noise."""


class Baseline:
    """A constant and some centred terms. What is tested comes as rows, dense or sparse."""

    def __init__(self, weights: Floats, terms: Terms | None = None) -> None:
        self.weights = weights
        constant = np.ones((1, len(weights)))
        self._rows = constant if terms is None else np.vstack([constant, terms.values])
        self._owners = np.concatenate([[-1], [] if terms is None else terms.owners])
        self._weighted = np.ascontiguousarray((self._rows * weights).T)
        self._gram = self._rows @ self._weighted
        self._basis = self._orthonormal(np.ones(len(self._owners), bool))

    @property
    def rank(self) -> int:
        return int(self._basis.shape[1])

    def without(self, column: int) -> "Baseline":
        rest = copy.copy(self)
        rest._basis = self._orthonormal(self._owners != column)
        return rest

    def coordinates(self, rows: Any) -> Floats:
        """The fit to each row, in an orthonormal basis."""
        return np.asarray(rows @ self._weighted @ self._basis)

    def residuals(self, rows: Floats) -> Floats:
        return np.asarray(rows - self.coordinates(rows) @ self._basis.T @ self._rows)

    def _orthonormal(self, used: Any) -> Floats:
        sizes, directions = np.linalg.eigh(self._gram * np.outer(used, used))
        real = sizes > ROUNDING * sizes[-1]
        return np.asarray(directions[:, real] / np.sqrt(sizes[real]))
