"""What every criterion is: a parameter object that binds to a table."""

from abc import ABC, abstractmethod
from typing import ClassVar, Literal

from sklearn.base import BaseEstimator

from tamiz.data.table import Table
from tamiz.data.target import Task
from tamiz.engine.objective import Objective
from tamiz.support.context import Context
from tamiz.support.errors import InputError

Kind = Literal["ranking", "subset", "embedded"]

_INSTEAD = {
    "classification": "'cfs', 'info-gain', 'anova-f' or 'mahalanobis'",
    "regression": "'cfs', 'correlation', 'r2' or 'bic'",
}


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
                f"task={self.tasks[0]!r} (--task {self.tasks[0]})."
            )
        if table.weights is not None and not self.takes_weights:
            raise InputError(
                f"Row weights (sample_weight) have no meaning for the criterion {self.name!r}. "
                f"Leave them out, or use {_INSTEAD[task]}."
            )

    @abstractmethod
    def _bind(self, table: Table, context: Context) -> Objective: ...
