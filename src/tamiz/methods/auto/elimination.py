"""One learner's backward elimination, repeated in each fold and then on all rows."""

import math
from functools import partial
from typing import Any

import numpy as np

from tamiz.engine.context import FitContext
from tamiz.engine.evaluations import Evaluations
from tamiz.engine.space import SearchSpace
from tamiz.methods.auto.ranking import Ranking
from tamiz.methods.auto.trials import Point, Trials
from tamiz.models.learners.base import Split
from tamiz.utils.arrays import Ints
from tamiz.utils.cluster import cluster_for


class Elimination:
    """`orders` are the units to start from, the best first: in each fold, and last on all rows.

    Attributes
    ----------
    label : str
        Its name in the checkpoint.
    points : dict
        By size, the `Point` of the folds.
    subsets : dict
        By size, the columns that the elimination on all rows has passed.
    """

    def __init__(
        self, name: str, label: str, trials: Trials, space: SearchSpace, orders: list[Ints],
        evaluations: Evaluations, context: FitContext,
    ) -> None:  # fmt: skip
        self.name, self.label, self._trials = name, label, trials
        self._evaluations, self._context = evaluations, context
        *self.in_folds, self.ranking = (Ranking(space, order) for order in orders)
        self.points: dict[int, Point] = {}
        self.subsets: dict[int, Ints] = {}
        # By column, the share of its worth that the folds confirm, pooled to be less noisy.
        self._trust = np.ones(space.n_columns)

    @property
    def sizes(self) -> list[int]:
        return sorted(self.points, reverse=True)

    @property
    def orders(self) -> list[Ints]:
        return [ranking.order for ranking in (*self.in_folds, self.ranking)]

    def step(self, size: int) -> Point:
        """Train at one size in every fold."""
        subsets = [ranking.best(size) for ranking in self.in_folds]
        train = partial(self._train_folds, subsets)
        answers = self._evaluations.remember(f"{self.label} at {size}", train, len(subsets))

        # A size between two others must not undo the ranking that the smaller one has refined.
        if size < min(self.points, default=math.inf):
            worth, confirmed = (
                np.bincount(
                    np.concatenate(subsets),
                    np.concatenate([answer[key] for answer in answers]),
                    len(self._trust),
                )
                for key in ("worth", "confirmed")
            )
            self._trust[worth > 0] = (confirmed[worth > 0] / worth[worth > 0]).clip(0, 1)
            for ranking, subset, answer in zip(self.in_folds, subsets, answers, strict=True):
                ranking.update(subset, answer["worth"] * self._trust[subset])
        n_needed = max(map(Ranking.n_needed, self.in_folds, subsets))
        self.points[size] = Point.of(size, answers, n_needed)
        return self.points[size]

    def _train_folds(self, subsets: list[Ints]) -> list[dict[str, Any]]:
        tasks, context = [(self.name, *task) for task in enumerate(subsets)], self._context
        if (cluster := cluster_for(context.n_jobs)) is not None:
            calls = ((self._trials, *task) for task in tasks)
            return list(cluster.map(Trials.run, calls, context.poll))
        return context.map(lambda task: self._trials.run(*task, poll=context.poll), tasks)

    def on_all_rows(self, split: Split, last: int) -> Ints:
        """Go through the folds' sizes down to `last`, on a split that holds nothing out."""
        for size in [*(size for size in self.sizes if size > last), last]:
            if size not in self.subsets:
                subset, point = self.ranking.best(size), self.points.get(size)
                n_rounds = 0 if point is None else point.n_rounds
                poll = self._context.poll
                train = partial(self._trials.run, self.name, split, subset, n_rounds, poll)
                answer = self._evaluations.remember(f"{self.label} on all rows at {size}", train)
                self.ranking.update(subset, answer["worth"] * self._trust[subset])
                self.subsets[size] = subset
        return self.subsets[last]
