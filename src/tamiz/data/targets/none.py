"""The target of a table that has none."""

from typing import Self

import numpy as np

from tamiz.data.targets.base import Target
from tamiz.data.targets.losses import Loss
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.errors import InputError


def missing_target(subject: str = "This method") -> InputError:
    """The error for a forgotten `y`. scikit-learn's checks look for these words."""
    return InputError(
        f"{subject} requires y to be passed, but the target y is None. Give `y`; or, to drop the "
        "columns that repeat others, use `criterion='redundancy'`, which needs no target."
    )


class NoTarget(Target):
    """Nothing to predict. Its one response is constant, so no column tells about it."""

    task, holds = "unsupervised", "nothing"
    criteria = "'redundancy'"

    @classmethod
    def of(cls, n_rows: int) -> Self:
        return cls(np.zeros(n_rows), np.empty(0), np.zeros(n_rows))

    def take_responses(self, rows: Ints | slice) -> Floats:
        return self.values[None, rows].copy()

    def loss(self, weights: Floats) -> Loss:
        raise missing_target()

    @property
    def scoring(self) -> str:
        raise missing_target()

    def score(self, predictions: Floats, test: Ints, weights: Floats, among: Ints | slice) -> float:
        raise missing_target()

    def check_varies(self) -> None:
        if len(self.values) == 1:
            raise InputError("X has 1 sample, and columns can only be compared over several rows.")
