"""Classes that have an order, such as the stages of a disease."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from tamiz.data.targets.base import Target
from tamiz.data.targets.plain import Classes, Quantity
from tamiz.utils.arrays import Array, Floats


@dataclass(frozen=True, eq=False)
class Ordered(Classes):
    """Models learn and score them as classes, and tests look first for a `trend`.

    `places` are by class: where it stands in the order.
    """

    places: Floats = field(kw_only=True)

    default_ranking = "anova-f"

    @classmethod
    def of(cls, classes: Target, column: pd.Series) -> Self:
        """`column` is the ordered `Categorical` that the `classes` were read from."""
        places = np.empty(classes.n_classes)
        places[classes.values] = column.cat.codes
        return cls(
            classes.values, classes.classes, classes.labels, classes.name, classes.has_fractions,
            places=places,
        )  # fmt: skip

    @property
    def trend(self) -> Target | None:
        """Equally spaced scores, as in Cochran's and Armitage's test."""
        scores = self.places[self.values]
        return Quantity(scores, np.empty(0), scores, self.name) if self.n_classes > 2 else None

    @property
    def summary(self) -> str:
        return f"classification, {self.n_classes:,} ordered classes"

    def take(self, rows: Array) -> Self:
        return replace(super().take(rows), places=self.places[np.unique(self.values[rows])])
