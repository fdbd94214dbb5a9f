"""One learner's backward elimination, repeated in each fold and then on all rows."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from tamiz.engine.context import FitContext
from tamiz.engine.evaluations import Evaluations
from tamiz.engine.space import SearchSpace, largest_affordable
from tamiz.methods.auto.ranking import Ranking
from tamiz.methods.auto.sample import Sample
from tamiz.methods.auto.trials import Point, Trials
from tamiz.models.learners.base import Split
from tamiz.utils.arrays import Ints
from tamiz.utils.cluster import cluster_for


@dataclass(frozen=True, eq=False)
class Shared:
    """What all the eliminations of one selection share."""

    sample: Sample
    trials: Trials
    space: SearchSpace
    evaluations: Evaluations
    context: FitContext

    @cached_property
    def all_rows(self) -> Split:
        return self.sample.split((np.arange(self.sample.count), np.arange(0)))


class Elimination:
    """`orders` are the units to start from, the best first: in each fold, and last on all rows.

    Attributes
    ----------
    name, label : str
        Its learner's name, and its own in the checkpoint.
    parent : Elimination or None
        The one that it repeats with fewer units.
    points : dict
        By size, the `Point` of the folds.
    subsets : dict
        By size, the columns that the elimination on all rows has passed.
    smallest, largest : int
        The sizes that the limits allow.
    """

    def __init__(self, name: str, shared: Shared, orders: list[Ints]) -> None:
        self.name = self.label = name
        self.parent: Elimination | None = None
        self.space, self._shared, self._trials = shared.space, shared, shared.trials
        self.smallest = max(self.space.min_size, 1)
        self.largest = max(largest_affordable(self.space), self.smallest)
        *self.in_folds, self.ranking = (Ranking(self.space, order) for order in orders)
        self.points: dict[int, Point] = {}
        self.subsets: dict[int, Ints] = {}
        # By column, the share of its worth that the folds confirm, pooled to be less noisy.
        self._trust = np.ones(self.space.n_columns)

    @property
    def sizes(self) -> list[int]:
        return sorted(self.points, reverse=True)

    @property
    def orders(self) -> list[Ints]:
        return [ranking.order for ranking in (*self.in_folds, self.ranking)]

    @property
    def first_size(self) -> int:
        """All its columns, or as many as the learner can take."""
        count = len(self.space.keep) + self.space.unit_sizes[self.ranking.order].sum()
        return int(min(count, max(self._trials.learners[self.name].most_columns, self.smallest)))

    def without(self, units: Ints) -> "Elimination | None":
        """Another that lacks some units, after its first step; None if the limits need them."""
        space, orders = self.space, [order[~np.isin(order, units)] for order in self.orders]
        can_meet = space.can_complete(len(space.keep), space.cost(space.keep), orders[0])
        if not (can_meet and len(orders[0])):
            return None
        run = Elimination(self.name, self._shared, orders)
        run.parent, run.label = self, f"{self.label} without {len(units)} from {units[0]}"
        run.step_down()
        return run

    def step_down(self) -> None:
        """To the next size: by long steps while the columns are many or idle."""
        if not self.points:
            self.step(self.first_size)
            return
        size = self.sizes[-1]
        share = 0.4 if size > 200 else 0.6 if size > 40 else 0.8
        following = min(round(share * size), size - 1, max(self.points[size].n_needed, size // 4))
        self.step(
            self.largest if following < self.largest < size else max(following, self.smallest)
        )

    def descend(self) -> None:
        while self.sizes[-1] > self.smallest:
            self.step_down()

    def step(self, size: int) -> None:
        """Train at one size in every fold."""
        subsets = [ranking.best(size) for ranking in self.in_folds]
        train = partial(self._train_folds, subsets)
        answers = self._shared.evaluations.remember(f"{self.label} at {size}", train, len(subsets))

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

    def _train_folds(self, subsets: list[Ints]) -> list[dict[str, Any]]:
        tasks, context = [(self.name, *task) for task in enumerate(subsets)], self._shared.context
        if (cluster := cluster_for(context.n_jobs)) is not None:
            calls = ((self._trials, *task) for task in tasks)
            return list(cluster.map(Trials.run, calls, context.poll))
        return context.map(lambda task: self._trials.run(*task, poll=context.poll), tasks)

    def on_all_rows(self, last: int) -> Ints:
        """Go through the folds' sizes down to `last`, with no row held out."""
        for size in [*(size for size in self.sizes if size > last), last]:
            if size not in self.subsets:
                subset, point = self.ranking.best(size), self.points.get(size)
                n_rounds = 0 if point is None else point.n_rounds
                poll = self._shared.context.poll
                train = partial(
                    self._trials.run, self.name, self._shared.all_rows, subset, n_rounds, poll
                )
                answer = self._shared.evaluations.remember(
                    f"{self.label} on all rows at {size}", train
                )
                self.ranking.update(subset, answer["worth"] * self._trust[subset])
                self.subsets[size] = subset
        return self.subsets[last]

    @property
    def furthest_ranking(self) -> Ranking:
        """That on all rows; of a run that was stopped before those, a fold's."""
        return self.ranking if self.subsets or not self.points else self.in_folds[0]

    def subset_at(self, size: int) -> Ints:
        return self.subsets[size] if size in self.subsets else self.furthest_ranking.best(size)

    def curve(self, chosen: int) -> dict[int, tuple[Point, Ints]]:
        """By number of columns, the point and the columns; above its own sizes, its parent's.

        Groups and costs can make a subset smaller than its step. The `chosen` step then counts.
        """
        above = {} if self.parent is None else self.parent.curve(chosen)
        curve = {count: entry for count, entry in above.items() if count > self.sizes[0]}
        for size in filter(self.points.__contains__, (*self.sizes, chosen)):
            subset = self.subset_at(size)
            curve[len(subset)] = self.points[size], subset
        return curve
