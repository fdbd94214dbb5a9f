"""What a user can give as `criterion`: a criterion to be maximised, or a method of its own."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, Literal, get_args

import numpy as np
from sklearn.base import BaseEstimator

from tamiz.data.table import Table
from tamiz.data.targets.none import NoTarget, missing_target
from tamiz.engine.context import FitContext
from tamiz.engine.objective import Decision, Dropping, Objective, Ranking, Subset
from tamiz.engine.outcome import Outcome
from tamiz.engine.space import SearchSpace
from tamiz.engine.tags import RANKING, SUBSETS, Tags
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.errors import InputError, check_choice
from tamiz.utils.parallel import Context

_ONE_LABEL = (
    "Some columns have one label and missing values. If missing means no, use `missing='separate'`."
)

Missing = Literal["distribute", "separate"]


class BaseCriterion(BaseEstimator, ABC):  # type: ignore[misc]
    """An object of parameters with a name and `Tags`.

    A subclass stores its parameters unchanged in ``__init__``, checks them when it is used, and
    starts its docstring with the line that ``tamiz methods`` shows.
    """

    name: ClassVar[str]

    @property
    def tags(self) -> Tags:
        return Tags()

    def check(self, table: Table) -> None:
        """Refuse a task, weights or covariates for which this has no meaning."""
        target, tags = table.target, self.tags
        if tags.needs_target and target.task == NoTarget.task:
            raise missing_target(f"The criterion {self.name!r}")
        if tags.tasks is not None and not tags.takes(target.task):
            misread = f"; or, if that reading is wrong, `task={tags.tasks[0]!r}`"
            misread *= len(tags.tasks) == 1 and target.is_plain
            raise InputError(
                f"The criterion {self.name!r} is for {' or '.join(tags.tasks)}, and the target is "
                f"read as {target.holds}. Use {target.criteria}{misread}."
            )
        if table.weights is not None and not tags.takes_weights:
            raise InputError(
                f"Row weights (`sample_weight`) have no meaning for the criterion {self.name!r}. "
                f"Leave them out, or use {target.criteria}."
            )


class Method(BaseCriterion):
    """A way to choose columns that takes no search. It needs only `name` and `run`."""

    @abstractmethod
    def run(self, table: Table, space: SearchSpace, context: FitContext) -> Outcome:
        """Choose among the table's columns, within the limits of `space`.

        Long work calls ``context.poll()``, which raises when time is up. A method that has a best
        answer so far does that work under ``context.until_stopped()``.
        """


class Criterion(BaseCriterion):
    """What a subset of columns is worth, for a search to maximise. It needs only `_bind`."""

    @property
    def tags(self) -> Tags:
        return SUBSETS

    def bind(self, table: Table, context: Context | None = None) -> Objective:
        """The criterion on this table, with its statistics computed and its folds fixed."""
        self.check(table)
        return self._bind(table, context or Context())

    def search_for(self, table: Table, space: SearchSpace) -> tuple[str, float]:
        """The search that suits this table, and the evaluations after which it should give up."""
        return str(self.tags.default_search), math.inf

    def choose(self, table: Table, space: SearchSpace, context: FitContext) -> Outcome | None:
        """The columns by a rule of the criterion's own, if it has one and no search is named."""
        return None

    def annotated(
        self, found: Outcome, table: Table, objective: Objective, context: FitContext
    ) -> Outcome:
        """What a search found, with anything more that the criterion can say of it."""
        return found

    def hint_if_empty(self, table: Table) -> list[str]:
        """What to try when no column was kept."""
        one_label = (table.n_levels == 1) & table.has_missing
        hides_them = getattr(self, "missing", None) == "distribute" and one_label.any()
        return [_ONE_LABEL] if hides_them else []

    @abstractmethod
    def _bind(self, table: Table, context: Context) -> Objective: ...


class RankingCriterion(Criterion):
    tags = RANKING


class ColumnScores(Ranking):
    """Fixed scores. `test` is picklable, and computes the p-values when they are first wanted."""

    def __init__(
        self,
        scores: Floats,
        test: Callable[[Decision | None], Floats],
        *,
        exact_p_values: bool = False,
        defers_test: bool = False,
    ) -> None:
        self.scores = scores
        self.exact_p_values = exact_p_values
        self.defers_test = defers_test
        self._test = test
        self._p_values: Floats | None = None

    def feature_scores(self, subset: Subset) -> Floats:
        return self.scores[np.array(subset, np.int64)]

    def scores_and_merits(self, columns: Ints, dropping: Dropping) -> tuple[Floats, Floats]:
        scores = self.scores[columns]
        return scores, scores

    def p_values(self, decide: Decision | None = None) -> Floats:
        if self._p_values is None:
            self._p_values = self._test(decide)
        return self._p_values


def distributes(missing: Missing) -> bool:
    """Whether missing values are shared among the known values, instead of being one more value."""
    check_choice("missing", missing, get_args(Missing))
    return missing == "distribute"
