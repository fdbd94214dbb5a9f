"""`Auto`, and one run of it."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from tamiz.criteria.base import Method
from tamiz.data.table import Table
from tamiz.engine.context import FitContext
from tamiz.engine.evaluations import Evaluations
from tamiz.engine.outcome import Outcome
from tamiz.engine.space import SearchSpace
from tamiz.engine.tags import ANY_TARGET, Tags
from tamiz.methods.auto.elimination import Elimination, Shared
from tamiz.methods.auto.sample import Sample
from tamiz.methods.auto.second_try import Choice, cheapest, without_noise
from tamiz.methods.auto.signal import LEVEL, p_of_noise
from tamiz.methods.auto.size import TOLERANCE, SizeRule
from tamiz.methods.auto.strays import without_strays
from tamiz.methods.auto.trials import Point, Trials
from tamiz.models.scoring import for_learners, require_defined
from tamiz.utils.errors import check_number, counted

_UNSCORED = "A limit, or too few rows, left no held-out score: do not trust these columns."


class Auto(Method):
    """The fewest columns that predict about as well as all of them.

    Boosted trees and a penalised linear model each drop their least useful columns, step by step,
    inside each fold. The smallest size within the `tolerance` of the best wins, with a margin where
    the rows are too few to be sure. That model then eliminates on all rows. Nothing is kept if a
    test at 5% cannot tell the columns from noise. The answer depends neither on a seed nor on the
    order of the columns or of independent rows.

    Parameters
    ----------
    tolerance : float, optional
        How much of the score to give up for fewer columns. By default the held-out errors decide,
        with a tolerance of 0.006 of a constant's error, and less for a weak signal. With `scoring`,
        it is 0.6% of the score's lead over a constant. A given one gets no margin.
    scoring : str or scorer, optional
        A scikit-learn scoring to choose the size by. By default ROC AUC for classes, R2 for
        numbers, and the share of Tweedie's deviance that is explained for counts or money.

    See Also
    --------
    AllRelevant : Every column that tells about the target, needed or not.
    Embedded : Elimination around a model of your own.

    References
    ----------
    Guyon, Weston, Barnhill and Vapnik (2002). Gene selection for cancer classification using
    support vector machines. Machine Learning 46.

    Examples
    --------
    >>> from tamiz import FeatureSelector, datasets
    >>> X, y = datasets.make_xor(500, n_noise=8)
    >>> FeatureSelector().fit(X, y).get_feature_names_out().tolist()
    ['first', 'second']
    """

    name = "auto"
    tags = Tags(ANY_TARGET, covariates="forces", cross_validated=True, uses_learners=True)

    def __init__(self, tolerance: float | None = None, scoring: Any = None) -> None:
        self.tolerance = tolerance
        self.scoring = scoring

    def run(self, table: Table, space: SearchSpace, context: FitContext) -> Outcome:
        if self.tolerance is not None:
            check_number("tolerance", self.tolerance, finite=True)
        selection = _Selection(self, table, space, context)
        context.show(selection.status)
        with context.until_stopped():
            selection.cross_validate()
            selection.eliminate()
        return selection.outcome()


class _Selection:
    """The state of one run, from which an answer can be given at any time."""

    def __init__(self, auto: Auto, table: Table, space: SearchSpace, context: FitContext) -> None:
        self.space, self.context = space, context
        self.evaluations = Evaluations(context.budget, context.checkpoint)
        table, self.warnings = without_strays(table, context)
        table, scoring = for_learners(table, auto.scoring)
        self.sample = Sample.of(table)
        self.trials = Trials.on(self.sample, scoring, context.poll)
        while not self.sample.is_whole and self._needs_more_rows():
            self.sample = self.sample.doubled()
            self.trials = Trials.on(self.sample, scoring, context.poll)
        if not scoring.is_targets:
            folds = [(split.train, split.test) for split in self.trials.splits]
            require_defined(scoring, self.trials.table.target, folds)
        by_one_error = context.size_rule == "one-se"
        self.rule = SizeRule(self.trials, self.trials.chance(), auto.tolerance, by_one_error)
        self._shared = Shared(self.sample, self.trials, space, self.evaluations, context)
        orders = [space.units[np.argsort(self.trials.places[space.units])]] * (
            len(self.trials.splits) + 1
        )
        self.linear = Elimination(next(iter(self.trials.learners)), self._shared, orders)
        self.eliminations = [self.linear]
        self._final: Choice | None = None

    def _needs_more_rows(self) -> bool:
        """Whether half of the sample loses more than the tolerance. If not, twice as many rows
        would gain less still, since a learning curve flattens."""
        if not self.trials.splits:
            return True
        whole = self.trials.splits[-1]
        half = self.sample.split((whole.train[::2], whole.test))
        more, fewer = (self.trials.best_skill(split, self.context) for split in (whole, half))
        return more - fewer > TOLERANCE

    @property
    def points(self) -> list[Point]:
        return [point for run in self.eliminations for point in run.points.values()]

    def cross_validate(self) -> None:
        """Take the learners down through the sizes, and then look closer near the choice."""
        if not self.trials.splits:
            return
        self.linear.step_down()
        # The trees leave most columns of a wide table unused, and the linear model orders those.
        for name in list(self.trials.learners)[1:]:
            self.eliminations.append(Elimination(name, self._shared, self.linear.orders))
            self.eliminations[-1].step_down()
        self.rule = replace(self.rule, whole=self.rule.best(self.points, self.space.n_columns))
        going = list(self.eliminations)
        while going := [run for run in going if self._goes_on(run)]:
            max(going, key=lambda run: run.sizes[-1]).step_down()
        if not self.keeps_nothing:
            self.rule.refine(self.choice()[0])

    def _goes_on(self, run: Elimination) -> bool:
        """Not if it trails the other learner by far, at a size where noise cannot be the cause.

        Under a limit on the size or the cost, it may yet be the better one.
        """
        size = run.sizes[-1]
        is_clear = 10 * size < self.sample.count and run.largest == self.space.n_columns
        trails = self.rule.is_far_behind(run.points.values(), self.points)
        return size > run.smallest and not (is_clear and trails)

    def choice(self) -> Choice:
        """The elimination and the size. Until an allowed size is scored, that is the largest."""
        largest = self.linear.largest
        if self._final is not None or not self.points:
            return self._final or (self.linear, largest)
        best = self.rule.best(self.points, largest)
        run = next(run for run in self.eliminations if run.points.get(best.size) is best)
        return run, self.rule.choose(run) or largest

    def eliminate(self) -> None:
        """Take the chosen learner through its sizes on all rows, down to the one chosen."""
        if self.keeps_nothing:
            return
        run, size = self._final = self.choice()
        if not run.points or run.first_size < self.space.n_columns:
            self.linear.on_all_rows(self.space.n_columns)
            run.ranking.order = self.linear.ranking.order
        run.on_all_rows(size)
        if size not in run.points:
            return
        if self.rule.tolerance is None:
            self._final = without_noise(self._final, self.rule, self.context)
        if self.space.costs is not None:
            chosen = self._final[0]
            self._final = cheapest(
                self._final,
                self.rule,
                self.points if chosen is run else list(chosen.points.values()),
            )

    @cached_property
    def _p_of_noise(self) -> float:
        return p_of_noise(self.trials, self.eliminations, self.context)

    @property
    def keeps_nothing(self) -> bool:
        return not self.space.min_size and bool(self.points) and self._p_of_noise > LEVEL

    def status(self) -> tuple[None, str]:
        if not (points := self.points):
            return None, "training on all columns"
        size, score = min(point.size for point in points), max(point.score for point in points)
        return None, f"{counted(size, 'column')} left, best score {score:.3f}"

    def outcome(self) -> Outcome:
        found = Outcome(
            (), n_evaluations=self.evaluations.n_evaluations, stop_reason=self.context.stop_reason,
            notes=self.sample.notes, warnings=self.warnings + [_UNSCORED] * (not self.points),
        )  # fmt: skip
        run, size = self.choice()
        if self.points:
            found = self._with_scores(found, run, None if self.keeps_nothing else size)
        if self.keeps_nothing:
            why = (
                "No columns predict better than a constant by more than luck could "
                f"(p = {self._p_of_noise:.2g}), so none is kept."
            )
            return replace(found, why_empty=why if found.stop_reason == "completed" else None)
        subset, ranking = run.subset_at(size), run.furthest_ranking
        worth = np.zeros(self.space.n_columns)
        worth[subset] = ranking.worth[subset].clip(0)
        curve = run.curve(size)
        return replace(
            found,
            subset=tuple(subset.tolist()),
            size_scores={count: point.score for count, (point, _) in curve.items()},
            size_columns={count: columns for count, (_, columns) in curve.items()},
            cv_scores={count: point.fold_scores for count, (point, _) in curve.items()},
            feature_scores=worth / (worth.sum() or 1),
            order=subset[np.lexsort((self.trials.places[subset], -worth[subset]))].tolist(),
        )

    def _with_scores(self, found: Outcome, run: Elimination, size: int | None) -> Outcome:
        """The scores of a size, or of no column; and the better learner's with all columns."""
        whole = max(self.points, key=lambda point: (point.size, point.score))
        kept = self.rule.chance if size is None else run.points.get(size)
        beside = {} if kept is None else kept.beside
        return replace(
            found,
            score=math.nan if kept is None else kept.score,
            model=run.name,
            scoring=self.trials.scoring.name,
            all_features_score=whole.score,
            chance_score=self.rule.chance.score,
            scores_beside={name: (score, whole.beside[name]) for name, score in beside.items()},
        )
