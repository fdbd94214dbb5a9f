"""What every search is, and the limits past which one refuses to start."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable

from sklearn.base import BaseEstimator

from tamiz.engine.evaluator import Evaluator
from tamiz.engine.space import SearchSpace, log10_subsets, say_count
from tamiz.utils.errors import InputError

MOST_BACKWARD_COLUMNS = 5000
MOST_SUBSETS_PER_STEP = 10**8
OR_A_BUDGET = "`shortlist`, or a budget such as `time_limit`."


class Search(BaseEstimator, ABC):  # type: ignore[misc]
    """The base of every search. Subclass it and write `run`; nothing needs registering.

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

    @abstractmethod
    def run(self, evaluator: Evaluator, space: SearchSpace) -> Iterable[int] | None:
        """Score subsets with ``evaluator.score``, ``.additions`` and ``.removals``.

        The result is the best subset scored that keeps the limits, unless `run` returns another.
        The evaluator ends `run` by an exception when the budget is spent.
        """

    @property
    def _name(self) -> str:
        return type(self).__name__

    def _check(self, space: SearchSpace, has_budget: bool) -> None:
        """Refuse bad parameters, or work that cannot end, before the criterion is bound."""

    def _sizes_shown(self, space: SearchSpace) -> range:
        """The sizes for `best_by_size`: those allowed, and those searched on the way to them."""
        return range(space.min_size, space.max_size + 1)


def check_countable(
    space: SearchSpace, most: int, what: str, instead: str = "'sffs'", limit: str = ""
) -> None:
    """`limit` words the limit, where `most` is not all there is to say."""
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
