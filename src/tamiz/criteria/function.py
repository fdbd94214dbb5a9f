"""A user's own criterion."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tamiz.criteria.base import Criterion
from tamiz.data.table import Table
from tamiz.engine.objective import Objective, Subset
from tamiz.engine.tags import ANY_TARGET, SUBSETS, Tags
from tamiz.utils.errors import InputError, check_choice
from tamiz.utils.parallel import Context


class Function(Criterion):
    """Your own function of a subset's columns and the target.

    Parameters
    ----------
    function : callable
        ``function(X, y) -> float``, higher being better. `X` holds the subset's columns, in the
        kind of table that `fit` got, and `y` is an array.
    monotone : bool
        Promise that adding a column never lowers the score, which allows branch and bound.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from tamiz import FeatureSelector, criteria
    >>> spread = criteria.Function(lambda X, y: X.var(axis=0).sum(), monotone=True)
    >>> selector = FeatureSelector(spread, "branch-and-bound", n_features=2)
    >>> selector.fit(*load_iris(return_X_y=True)).get_support(indices=True)
    array([0, 2])
    """

    name = "function"

    def __init__(self, function: Callable[[Any, Any], float], monotone: bool = False) -> None:
        self.function = function
        self.monotone = monotone

    @property
    def tags(self) -> Tags:
        return replace(
            SUBSETS,
            tasks=ANY_TARGET,
            takes_weights=False,
            trains_models=True,
            monotone=bool(self.monotone),
        )

    def _bind(self, table: Table, context: Context) -> Objective:
        if not callable(self.function):
            raise InputError(f"function must be callable as f(X, y), not {self.function!r}.")
        check_choice("monotone", self.monotone, (False, True))
        return _Calls(self.function, table)


class _Calls(Objective):
    def __init__(self, function: Callable[[Any, Any], float], table: Table) -> None:
        self.function, self.table = function, table

    def score(self, subset: Subset) -> float:
        target = self.table.target
        y = target.labels.astype(float) if target.has_fractions else target.labels.copy()
        answer = self.function(self.table.original(subset), y)
        try:
            return float(answer)
        except (TypeError, ValueError):
            raise InputError(
                f"The criterion function must return one number, and returned {answer!r:.80}."
            ) from None
