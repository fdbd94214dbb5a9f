"""What every search is, and the limits past which one refuses to start."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable

from sklearn.base import BaseEstimator

from tamiz.engine.context import FitContext
from tamiz.engine.evaluator import Evaluator
from tamiz.engine.objective import Objective
from tamiz.engine.outcome import Outcome
from tamiz.engine.space import SearchSpace, log10_subsets, say_count
from tamiz.engine.tags import Tags
from tamiz.searches.steps import saturate
from tamiz.utils.errors import InputError

MOST_BACKWARD_COLUMNS = 5000
MOST_SUBSETS_PER_STEP = 10**8
OR_A_BUDGET = "`shortlist`, or a budget such as `time_limit`."


class BaseSearch(BaseEstimator, ABC):  # type: ignore[misc]
    """A way to choose columns from an objective: a subset search, ranking or elimination."""

    @property
    def name(self) -> str:
        return type(self).__name__

    @abstractmethod
    def check_criterion(self, criterion: str, tags: Tags) -> None:
        """Refuse the criterion of this name, if the search cannot work with it."""

    def check(self, space: SearchSpace, has_budget: bool) -> None:
        """Refuse bad parameters, or work that cannot end, before the criterion is bound."""

    @abstractmethod
    def select(
        self, objective: Objective, tags: Tags, space: SearchSpace, context: FitContext
    ) -> Outcome:
        """Choose columns, or the best so far if the `context` stops the work."""

    def has_folds(self, tags: Tags) -> bool:
        """Whether sizes get a score in each fold, as the one-standard-error rule needs."""
        return tags.cross_validated

    def giving_up_after(self, n_evaluations: float) -> "BaseSearch":
        """A copy that stops after so many evaluations, for when this search is only the default."""
        return self


class Search(BaseSearch):
    """The base of every subset search. Subclass it and write `run`; nothing needs registering.

    See Also
    --------
    Sequential, BestFirst, BranchAndBound : Built-in subset searches.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from tamiz import FeatureSelector, searches
    >>> class Windows(searches.Search):
    ...     def run(self, evaluator, space):
    ...         for start in range(space.n_columns - space.max_size + 1):
    ...             evaluator.score(range(start, start + space.max_size))
    >>> X, y = load_wine(return_X_y=True)
    >>> FeatureSelector("mahalanobis", Windows(), n_features=3).fit(X, y).result_.n_evaluations
    11
    """

    # Whether a tie goes to the subset that sorts first, instead of the one scored first.
    _sorts_ties = False

    @abstractmethod
    def run(self, evaluator: Evaluator, space: SearchSpace) -> Iterable[int] | None:
        """Score subsets. The evaluator ends this by an exception when the budget is spent.

        Parameters
        ----------
        evaluator : Evaluator
            Has ``score``, ``additions`` and ``removals``.
        space : SearchSpace
            The limits on the result.

        Returns
        -------
        iterable of int or None
            The columns to keep. None means the best subset scored that keeps the limits.
        """

    def check_criterion(self, criterion: str, tags: Tags) -> None:
        if not tags.scores_subsets:
            raise InputError(
                f"The criterion {criterion!r} only adds up the columns' own scores, so the search "
                f"{self.name!r} would find nothing that {tags.default_search!r} does not. To judge "
                "subsets, use the criterion 'cfs' or a wrapper."
            )

    def select(
        self, objective: Objective, tags: Tags, space: SearchSpace, context: FitContext
    ) -> Outcome:
        min_gain, returned = getattr(self, "min_gain", None) or 0.0, None
        evaluator = Evaluator(
            objective, space, tags, context, min_gain=min_gain, sorts_ties=self._sorts_ties
        )
        context.show(evaluator.status)
        with context.until_stopped():
            found = self.run(evaluator, space)
            if tags.sizing == "saturates" and not (space.sized or min_gain or evaluator.is_proven):
                saturate(evaluator, space)
            returned = found
        return evaluator.outcome(returned, self._sizes_shown(space))

    def _sizes_shown(self, space: SearchSpace) -> range:
        """The sizes for `best_by_size`: those allowed, and those searched on the way to them."""
        return range(space.min_size, space.max_size + 1)


def check_countable(
    space: SearchSpace, most: int, what: str, instead: str = "'sffs'", limit: str = ""
) -> None:
    """Refuse a space of more than `most` subsets. `limit` replaces that number in the message."""
    count = log10_subsets(space)
    if count > math.log10(most):
        raise InputError(
            f"{what} would go through {'up to ' if space.costs is not None else ''}"
            f"{say_count(count)} subsets, and its limit is {limit or say_count(math.log10(most))}. "
            f"Use the search {instead}, {OR_A_BUDGET}"
        )


def check_backward(space: SearchSpace, has_budget: bool) -> None:
    if len(space.units) > MOST_BACKWARD_COLUMNS and not has_budget:
        raise InputError(
            f"A backward search from {space.n_columns:,} columns is past the limit of "
            f"{MOST_BACKWARD_COLUMNS:,}. Use a forward search, {OR_A_BUDGET}"
        )


def check_step(n_subsets: int, step: int) -> None:
    if n_subsets > MOST_SUBSETS_PER_STEP:
        raise InputError(
            f"With step={step}, one step would score {say_count(math.log10(n_subsets))} subsets, "
            f"and the limit is {MOST_SUBSETS_PER_STEP:,}. Use a smaller step, {OR_A_BUDGET}"
        )
