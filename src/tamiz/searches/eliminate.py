"""The embedded backward search: train, drop the least useful columns, and train again."""

from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np

from tamiz.engine.archive import Archive
from tamiz.engine.evaluator import Evaluator
from tamiz.engine.objective import Retraining, Subset, minus
from tamiz.engine.space import SearchSpace
from tamiz.engine.ties import descending
from tamiz.searches.base import Search
from tamiz.searches.rank import unit_means
from tamiz.utils.arrays import Floats
from tamiz.utils.errors import InputError, check_count


class Eliminate(Search):
    """Train a model, drop the columns that it needs least, and repeat.

    Unless one size is given, the same elimination runs in each fold, and the held-out scores
    choose the size.

    Parameters
    ----------
    step : int or float
        The columns to drop at a time: a count, or a fraction of the columns at the start.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> from tamiz import FeatureSelector, criteria, searches
    >>> selector = FeatureSelector(criteria.Embedded(SVC(kernel="linear")), searches.Eliminate(), 2)
    >>> selector.fit(*load_iris(return_X_y=True)).get_support(indices=True)
    array([2, 3])
    """

    _name = "eliminate"

    def __init__(self, step: float = 1) -> None:
        self.step = step

    def run(self, evaluator: Evaluator, space: SearchSpace) -> Subset:
        objective = evaluator.objective
        assert isinstance(objective, Retraining)
        n_folds = objective.n_folds if space.min_size < space.max_size else 0
        subset, in_folds = space.everything, [space.everything] * n_folds
        held_out = Archive(space)
        # The subset is always the start of this array, so the archive can keep views of it.
        survivors = np.arange(space.n_columns)
        dropped: list[int] = []
        while True:
            evaluator.position = subset
            train = partial(self._train, evaluator, objective, subset, in_folds)
            step = evaluator.ledger.remember(f"size {len(subset)}", train, 1 + n_folds)
            evaluator.moves.change(
                () if dropped else subset, dropped, step["score"], evaluator.ledger.n_evaluations
            )
            if space.cost(subset) <= space.cost_limit:
                evaluator.archive.put(survivors[: len(subset)], step["score"])
                if n_folds:
                    evaluator.cv_scores[len(subset)] = np.array(step["held_out"])
                    held_out.put(survivors[: len(subset)], float(np.mean(step["held_out"])))
                    # A stopped search, too, returns the size that did best in the folds.
                    evaluator.archive.best_size = held_out.best_size
            if not (dropped := step["dropped"]):
                return (held_out.best or evaluator.archive[len(subset)]).subset
            smaller = minus(subset, dropped)
            survivors[: len(subset)] = [*smaller, *dropped]
            subset = smaller
            in_folds = list(map(minus, in_folds, step["dropped_in_folds"]))
            evaluator.progress = (space.n_columns - len(subset)) / (
                space.n_columns - space.min_size
            )

    def _train(
        self, evaluator: Evaluator, objective: Retraining, subset: Subset, in_folds: list[Subset]
    ) -> dict[str, Any]:
        """One step, as plain values for the checkpoint."""
        space = evaluator.space
        scores = objective.feature_scores(subset)
        evaluator.promise[:] = _merits(space, subset, scores)
        if len(subset) == space.n_columns:
            evaluator.feature_scores = scores
        count = self.step if self.step >= 1 else max(self.step * space.n_columns, 1)
        size = len(subset) - int(count)
        if size < space.max_size < len(subset):
            size = space.max_size
        dropped = _weakest(space, subset, scores, size)
        folds = objective.train_folds(in_folds) if in_folds else []
        return {
            "score": float(scores.sum()),
            "dropped": dropped,
            "held_out": [float(score) for score, _ in folds],
            "dropped_in_folds": [
                _weakest(space, own, own_scores, len(subset) - len(dropped))
                for own, (_, own_scores) in zip(in_folds, folds, strict=True)
            ],
        }

    def _check(self, space: SearchSpace, has_budget: bool) -> None:
        if isinstance(self.step, Integral):
            check_count("step", self.step)
        elif not (isinstance(self.step, Real) and 0 < float(self.step) < 1):
            raise InputError(f"step must be a count, or a fraction below 1, not {self.step!r}.")

    def _sizes_shown(self, space: SearchSpace) -> range:
        return range(space.min_size, space.n_columns + 1)


def _merits(space: SearchSpace, subset: Subset, scores: Floats) -> Floats:
    by_column = np.full(space.n_columns, np.nan)
    by_column[list(subset)] = scores
    return unit_means(space, by_column)


def _weakest(space: SearchSpace, subset: Subset, scores: Floats, size: int) -> list[int]:
    """The columns to drop to come down to `size`, as far as the limits allow."""
    units = space.inside(subset)
    merits = _merits(space, subset, scores)[units]
    order = units[descending(-np.nan_to_num(merits, nan=-np.inf))]
    if space.is_plain:
        return list(order[: max(len(subset) - max(size, space.min_size, 1), 0)].tolist())
    dropped: list[int] = []
    while len(subset) - len(dropped) > size:
        order = order[np.isin(order, space.removable(minus(subset, dropped)))]
        if not len(order) or len(dropped) + space.unit_sizes[order[0]] == len(subset):
            break
        dropped += space.columns(order[:1])
    return dropped
