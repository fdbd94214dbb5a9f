"""What every criterion is: an object of parameters that binds to a table."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, Literal, get_args

import numpy as np
from sklearn.base import BaseEstimator

from tamiz.data.table import Table
from tamiz.data.target import Task
from tamiz.engine.objective import Objective, Ranking, Subset
from tamiz.stats.corrections import Decision
from tamiz.utils.arrays import Floats
from tamiz.utils.errors import InputError, check_choice
from tamiz.utils.parallel import Context

Kind = Literal["ranking", "subset", "embedded"]

_INSTEAD = {
    "classification": "'cfs', 'info-gain', 'anova-f' or 'mahalanobis'",
    "regression": "'cfs', 'correlation', 'r2' or 'bic'",
}

Missing = Literal["distribute", "separate"]


class Criterion(BaseEstimator, ABC):  # type: ignore[misc]
    """What a subset of columns is worth. Higher is better.

    A subclass stores its parameters unchanged in ``__init__``, checks them in `_bind`, and starts
    its docstring with the line that ``tamiz methods`` shows.
    """

    name: ClassVar[str]
    kind: ClassVar[Kind] = "subset"
    default_search: ClassVar[str] = "sfs"
    tasks: ClassVar[tuple[Task, ...]] = ("classification", "regression")
    takes_weights: ClassVar[bool] = True

    def bind(self, table: Table, context: Context | None = None) -> Objective:
        """The criterion on this table, with its statistics computed and its folds fixed."""
        self.check(table)
        return self._bind(table, context or Context())

    def check(self, table: Table) -> None:
        """Refuse a task or weights for which the criterion has no meaning."""
        task = table.target.task
        if task not in self.tasks:
            has = "classes" if task == "classification" else "numbers"
            raise InputError(
                f"The criterion {self.name!r} is for {self.tasks[0]}, and the target is read as "
                f"{has}. Use {_INSTEAD[task]}; or, if that reading is wrong, "
                f"`task={self.tasks[0]!r}`."
            )
        if table.weights is not None and not self.takes_weights:
            raise InputError(
                f"Row weights (`sample_weight`) have no meaning for the criterion {self.name!r}. "
                f"Leave them out, or use {_INSTEAD[task]}."
            )

    @abstractmethod
    def _bind(self, table: Table, context: Context) -> Objective: ...


class RankingCriterion(Criterion):
    kind: ClassVar[Kind] = "ranking"
    default_search: ClassVar[str] = "rank"


class ColumnScores(Ranking):
    """Fixed scores. `test` is picklable, and computes the p-values when they are first wanted."""

    def __init__(
        self,
        scores: Floats,
        test: Callable[[Decision | None], Floats],
        *,
        exact_p_values: bool = False,
        by_significance: bool = False,
    ) -> None:
        self.scores = scores
        self.exact_p_values = exact_p_values
        self.by_significance = by_significance
        self._test = test
        self._p_values: Floats | None = None

    def feature_scores(self, subset: Subset) -> Floats:
        return self.scores[np.array(subset, np.int64)]

    def p_values(self, decide: Decision | None = None) -> Floats:
        if self._p_values is None:
            self._p_values = self._test(decide)
        return self._p_values


def distributes(missing: Missing) -> bool:
    """Whether gaps are shared among the known values, instead of being one more value."""
    check_choice("missing", missing, get_args(Missing))
    return missing == "distribute"
