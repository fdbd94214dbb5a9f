"""What a learner takes and gives."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tamiz.data.table import Table
from tamiz.data.targets.losses import Loss
from tamiz.utils.arrays import Floats, Ints

Poll = Callable[[], None]


def never_stop() -> None:
    """The `Poll` of work that has no limit."""


@dataclass(frozen=True, eq=False)
class Split:
    """The rows to train on, and those to predict.

    `statistics` has, for each category of many levels, its `level_statistics` on those `rows`.
    """

    train: Ints
    test: Ints
    statistics: Mapping[int, Floats] = field(default_factory=dict)

    @property
    def rows(self) -> Ints:
        return np.concatenate([self.train, self.test])

    def statistics_of(self, columns: Ints) -> tuple[Floats, Ints]:
        """One row for each statistic of some columns, and the place of its column among those."""
        places = np.flatnonzero(np.isin(columns, list(self.statistics)))
        parts = [self.statistics[int(columns[place])] for place in places]
        nothing = np.empty((0, len(self.train) + len(self.test)))
        return np.vstack([nothing, *parts]), places.repeat([len(part) for part in parts])


class Fit(NamedTuple):
    """A trained model's raw predictions for the test rows, and what each column is worth to it.

    `confirmed` is the part of each worth that holds on the test rows, where that was checked.
    """

    raw: Floats
    worth: Floats
    confirmed: Floats
    n_rounds: int = 0


class Learner(ABC):
    """A model on one table, whose columns it prepares once without looking at the target.

    It can train on `most_columns` at a time. Rows of weight 0 in the loss are only predicted.
    """

    name: str
    most_columns: float = math.inf

    def __init__(self, table: Table, loss: Loss, poll: Poll = never_stop) -> None:
        self.table, self.loss = table, loss

    @abstractmethod
    def train(
        self, columns: Ints, split: Split, n_rounds: int | None = None, poll: Poll = never_stop
    ) -> Fit:
        """With no `n_rounds`, boosting stops when the loss on the test rows stalls."""
