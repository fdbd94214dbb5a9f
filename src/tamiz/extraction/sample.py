"""What an extraction learns from, and what it learns."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel

from tamiz.criteria.covariance.criteria import Bhattacharyya
from tamiz.data.building import make_table
from tamiz.data.table import Table
from tamiz.support.arrays import Floats, Ints
from tamiz.support.context import slices

_CELLS_PER_BLOCK = 1 << 22


@dataclass(frozen=True, eq=False)
class Sample:
    """Standardised `values`, rows by inputs, with the rows' frequencies and class codes.

    Without classes, every code is 0. A method adds to `notes` what the user should know.
    """

    values: Floats
    weights: Floats
    classes: Ints
    names: list[object]
    seed: int = 0
    poll: Callable[[], None] = lambda: None
    notes: list[str] = field(default_factory=list)

    @property
    def is_weighted(self) -> bool:
        return bool((self.weights != 1).any())

    @property
    def class_weights(self) -> Floats:
        return np.bincount(self.classes, self.weights).astype(np.float64)

    def table(self, values: Floats) -> Table:
        """Other columns for the same rows, as a criterion takes them."""
        weights = self.weights if self.is_weighted else None
        return make_table(values, self.classes, sample_weight=weights, task="classification")

    def distance(self, components: Floats) -> float:
        """J: the Bhattacharyya criterion, on all of some new columns."""
        objective = Bhattacharyya().bind(self.table(components))
        return objective.score(tuple(range(components.shape[1])))


@dataclass(frozen=True, eq=False)
class Projection:
    """Components are ``inputs @ directions``."""

    directions: Floats

    def __call__(self, values: Floats) -> Floats:
        return values @ self.directions


@dataclass(frozen=True, eq=False)
class KernelProjection:
    """Components are ``(k(inputs, landmarks) - means) @ directions``, for a Gaussian kernel."""

    directions: Floats
    means: Floats
    landmarks: Floats
    gamma: float

    def __call__(self, values: Floats) -> Floats:
        components = np.empty((len(values), self.directions.shape[1]))
        for rows in row_blocks(len(values), len(self.landmarks)):
            similarities = rbf_kernel(values[rows], self.landmarks, gamma=self.gamma)
            components[rows] = (similarities - self.means) @ self.directions
        return components


def row_blocks(n_rows: int, width: int) -> list[slice]:
    """All rows, in pieces of some 30 MB."""
    return slices(n_rows, _CELLS_PER_BLOCK // width)
