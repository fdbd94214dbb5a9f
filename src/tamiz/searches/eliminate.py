"""The embedded backward search: train, drop the least useful columns, and train again."""

import math
from functools import partial
from numbers import Integral, Real
from typing import Any, cast

import numpy as np

from tamiz.engine.archive import Archive, Trace
from tamiz.engine.context import FitContext
from tamiz.engine.evaluations import Evaluations
from tamiz.engine.evaluator import ARBITRARY, COMPLETED
from tamiz.engine.objective import Dropping, Objective, Retraining, minus
from tamiz.engine.one_se import smallest_within_one_error
from tamiz.engine.outcome import Outcome
from tamiz.engine.space import SearchSpace
from tamiz.engine.tags import Tags
from tamiz.engine.ties import descending, slack
from tamiz.searches.base import BaseSearch
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.errors import InputError, check_count, counted


class Eliminate(BaseSearch):
    """Train a model, drop the columns that it needs least, and repeat.

    Unless one size is given, the same elimination runs in each fold, and the held-out scores
    choose the size. Of columns that replace each other, a step that drops several keeps one.

    Parameters
    ----------
    step : int or float
        The columns to drop at a time: a count, or a fraction of the columns at the start.

    See Also
    --------
    Rank : Selects from a single training.
    tamiz.criteria.Embedded : The criterion that it needs.

    References
    ----------
    Guyon, Weston, Barnhill and Vapnik (2002). Gene selection for cancer classification using
    support vector machines. Machine Learning 46.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> from tamiz import FeatureSelector, criteria, searches
    >>> selector = FeatureSelector(criteria.Embedded(SVC(kernel="linear")), searches.Eliminate(), 2)
    >>> selector.fit(*load_iris(return_X_y=True)).get_support(indices=True)
    array([2, 3])
    """

    name = "eliminate"

    def __init__(self, step: float = 1) -> None:
        self.step = step

    def check_criterion(self, criterion: str, tags: Tags) -> None:
        if not tags.retrains:
            raise InputError(
                f"The search 'eliminate' needs a model's own scores, and {criterion!r} has none. "
                "Use `criteria.Embedded`, or the search "
                f"{'rank' if tags.scores_columns else 'sbs'!r}."
            )

    def has_folds(self, tags: Tags) -> bool:
        return True

    def select(
        self, objective: Objective, tags: Tags, space: SearchSpace, context: FitContext
    ) -> Outcome:
        n_dropped = self.step if self.step >= 1 else max(self.step * space.n_columns, 1)
        elimination = _Elimination(cast(Retraining, objective), space, int(n_dropped), context)
        context.show(elimination.status)
        with context.until_stopped():
            elimination.run()
        return elimination.outcome()

    def check(self, space: SearchSpace, has_budget: bool) -> None:
        if isinstance(self.step, Integral):
            check_count("step", self.step)
        elif not (isinstance(self.step, Real) and 0 < float(self.step) < 1):
            raise InputError(f"step must be a count, or a fraction below 1, not {self.step!r}.")


class _Elimination:
    """One elimination on all rows, and one in each fold if a size must be chosen."""

    def __init__(
        self, objective: Retraining, space: SearchSpace, n_dropped: int, context: FitContext
    ) -> None:
        self.objective, self.space, self.context = objective, space, context
        self.n_dropped = n_dropped
        self.columns = np.arange(space.n_columns)
        # Until a subset is within the limits, one training is held back to score a made-up one.
        self.evaluations = Evaluations(
            context.budget, context.checkpoint, lambda: self.archive.best_size is None
        )
        self.archive, self.held_out, self.trace = Archive(space), Archive(space), Trace(space.keep)
        self.cv_scores: dict[int, Floats] = {}
        self.first_scores: Floats | None = None
        self._latest: tuple[Ints, Floats] = np.arange(0), np.empty(0)  # columns, and their merits

    def run(self) -> None:
        space = self.space
        n_folds = self.objective.n_folds if space.min_size < space.max_size else 0
        in_folds = [self.columns] * n_folds
        # The subset is always the start of this array, so the archive can keep views of it.
        survivors = np.arange(space.n_columns)
        dropped: list[int] = []
        while True:
            columns, size = self.columns, len(self.columns)
            train = partial(self._train, columns, in_folds)
            step = self.evaluations.remember(f"size {size}", train, 1 + n_folds)
            added = () if dropped else space.everything
            self.trace.change(added, dropped, step["score"], self.evaluations.n_evaluations)
            if space.costs is None or space.costs[columns].sum() <= space.cost_limit:
                self.archive.put(survivors[:size], step["score"])
                if n_folds:
                    self.cv_scores[size] = np.array(step["held_out"])
                    self.held_out.put(survivors[:size], float(self.cv_scores[size].mean()))
            if not (dropped := step["dropped"]):
                return
            self.columns = _without(columns, dropped)
            survivors[: len(self.columns)] = self.columns
            survivors[len(self.columns) : size] = dropped
            in_folds = list(map(_without, in_folds, step["dropped_in_folds"]))

    def _train(self, columns: Ints, in_folds: list[Ints]) -> dict[str, Any]:
        """One step, as plain values for the checkpoint."""
        space = self.space
        size = len(columns) - self.n_dropped
        if size < space.max_size < len(columns):
            size = space.max_size
        count = len(columns) - max(size, space.min_size, 1)
        dropping = Dropping(max(count, 0), space.keep, space.unit_of if space.groups else None)
        scores, merits = self.objective.scores_and_merits(columns, dropping)
        self._latest = columns, merits
        if len(columns) == space.n_columns:
            self.first_scores = scores
        dropped = _weakest(space, columns, merits, size)
        folds = self.objective.train_folds(in_folds, dropping) if in_folds else []
        return {
            "score": float(scores.sum()),
            "dropped": dropped,
            "held_out": [float(score) for score, _ in folds],
            "dropped_in_folds": [
                _weakest(space, in_fold, fold_merits, len(columns) - len(dropped))
                for in_fold, (_, fold_merits) in zip(in_folds, folds, strict=True)
            ],
        }

    def status(self) -> tuple[float, str]:
        n_columns, size = self.space.n_columns, len(self.columns)
        done = (n_columns - size) / max(n_columns - self.space.min_size, 1)
        return done, f"{counted(size, 'column')} left"

    def outcome(self) -> Outcome:
        """The size that did best in the folds, also after a stop; else the last subset."""
        space, archive, notes = self.space, self.archive, list[str]()
        size, n_evaluations = self.held_out.best_size, self.evaluations.n_evaluations
        if size is None:
            size = archive.best_size
        elif self.context.size_rule == "one-se":
            means = {
                count: mean
                for count, mean in self.held_out.scores.items()
                if count >= space.min_size
            }
            size, notes = smallest_within_one_error(means, size, self.cv_scores[size])
        if size is None:
            merits = _unit_merits(space, *self._latest)
            notes.append(ARBITRARY if np.isnan(merits).all() else COMPLETED)
            subset = space.nearest_allowed(tuple(self.columns.tolist()), merits)
            archive.put(subset, self.objective.score(subset) if subset else 0.0)
            size, n_evaluations = len(subset), n_evaluations + 1
        return Outcome(
            *archive[size],
            size_scores=archive.scores,
            size_columns=archive.columns,
            cv_scores=self.cv_scores,
            feature_scores=self.first_scores,
            n_evaluations=n_evaluations,
            stop_reason=self.context.stop_reason,
            trace=self.trace,
            notes=notes,
        )


def _without(columns: Ints, dropped: list[int]) -> Ints:
    return columns[columns != dropped[0] if len(dropped) == 1 else ~np.isin(columns, dropped)]


def _unit_merits(space: SearchSpace, columns: Ints, merits: Floats) -> Floats:
    by_column = np.full(space.n_columns, np.nan)
    by_column[columns] = merits
    return space.unit_means(by_column)


def _weakest(space: SearchSpace, columns: Ints, merits: Floats, size: int) -> list[int]:
    """The columns to drop to come down to `size`, as far as the limits allow."""
    count = max(len(columns) - max(size, space.min_size, 1), 0)
    # The usual step needs no sorting, which would take longer than updating a linear model.
    if count == 1 and space.is_plain and not space.keep and math.isfinite(least := merits.min()):
        return [int(columns[(merits <= least + slack(least)).argmax()])]
    units = columns[space.unit_sizes[columns] > 0]
    merits = _unit_merits(space, columns, merits)[units]
    order = units[descending(-np.nan_to_num(merits, nan=-np.inf))]
    if space.is_plain:
        return list(order[:count].tolist())
    subset = tuple(columns.tolist())
    dropped: list[int] = []
    while len(subset) - len(dropped) > size:
        order = order[np.isin(order, space.removable(minus(subset, dropped)))]
        if not len(order) or len(dropped) + space.unit_sizes[order[0]] == len(subset):
            break
        dropped += space.columns(order[:1])
    return dropped
