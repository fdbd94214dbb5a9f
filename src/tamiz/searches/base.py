"""What every search is."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

from sklearn.base import BaseEstimator

from tamiz.engine.evaluator import Evaluator
from tamiz.engine.space import SearchSpace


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
