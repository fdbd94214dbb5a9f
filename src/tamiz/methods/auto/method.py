"""The default method: the fewest columns that predict about as well as all of them."""

import math
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
from scipy.special import bdtrc

from tamiz.criteria.base import ColumnScores, Method
from tamiz.criteria.univariate import AnovaF
from tamiz.data.table import Table
from tamiz.engine.context import FitContext
from tamiz.engine.evaluations import Evaluations
from tamiz.engine.outcome import Outcome
from tamiz.engine.space import SearchSpace, largest_affordable
from tamiz.engine.tags import Tags
from tamiz.methods.auto.folds import Ranking, Trials
from tamiz.methods.auto.models import Ridge, Trees
from tamiz.methods.auto.rows import MOST_CELLS, repeated_folds, training_rows
from tamiz.methods.auto.signal import signal_p_value
from tamiz.methods.auto.size import Curves, Point, Step
from tamiz.utils.arrays import Bools, Floats, Ints
from tamiz.utils.cluster import cluster_for
from tamiz.utils.errors import check_number, counted

_FEWEST_SCREENED = 1000
_MOST_BOOSTED_CLASSES = 50  # since each round grows a tree for each class
# How far from luck the best of all sizes must be: more with more columns, as some are then lucky
# in every fold. benchmarks/bench_default.py counts the tables of noise that pass.
_LEAST_Z, _Z_PER_LOG_COLUMN = 3.4, 0.15
_COLUMN_RISK, _SUPPORT_RISK = 0.01, 0.05
# The level of the test of all columns together. The smaller a table, the more it can hide.
_SIGNAL_RISKS, _SIGNAL_RISK_BY_SIDES = (0.005, 0.05), 6
_FEW_ROWS, _LEANING = 300, 0.1
_MOST_BISECTIONS, _FINEST_STEP = 4, 0.15
_UNSCORED = "A limit, or too few rows, left no held-out score: do not trust these columns."
_NOTHING = "No columns predict better than a constant by more than luck could, so none is kept."


class Auto(Method):
    """The fewest columns that predict about as well as all of them.

    Boosted trees and ridge regression each drop their least useful columns, step by step, inside
    each fold. The held-out scores (ROC AUC for classes, R2 for numbers) choose the model and the
    smallest size that loses no more than `tolerance`. That model then eliminates on all rows. The
    answer depends neither on a seed nor on the order of independent rows.

    Parameters
    ----------
    tolerance : float, optional
        How much of ROC AUC or R2 to give up for fewer columns. By default 0.004, or 15% of what the
        score lacks of 1 if that is less, down to 0.002.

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
    tags = Tags(covariates="forces", cross_validated=True)

    def __init__(self, tolerance: float | None = None) -> None:
        self.tolerance = tolerance

    def run(self, table: Table, space: SearchSpace, context: FitContext) -> Outcome:
        if self.tolerance is not None:
            check_number("tolerance", self.tolerance, finite=True)
        sample, notes = training_rows(table)
        selection = _Selection(sample, space, context, self.tolerance)
        context.show(selection.status)
        with context.until_stopped():
            selection.cross_validate()
            selection.eliminate()
        outcome = selection.outcome()
        return replace(outcome, notes=(*notes, *outcome.notes))


class _Selection:
    """The state of one run, from which an answer can be given at any time."""

    def __init__(
        self, table: Table, space: SearchSpace, context: FitContext, tolerance: float | None
    ) -> None:
        self.table, self.space, self.context = table, space, context
        self.evaluations = Evaluations(context.budget, context.checkpoint)
        self.smallest = max(space.min_size, 1)
        self.largest = max(largest_affordable(space), self.smallest)
        most = max(_FEWEST_SCREENED, MOST_CELLS // table.n_rows, space.max_size * space.sized)
        self.first_size = min(space.n_columns, most)
        folds, n_repeats = repeated_folds(table)
        self.screens = [self._screen(train) for train, _ in folds]
        self.ranking = Ranking(space, self._screen(None))
        starts = [Ranking(space, screen) for screen in self.screens]
        screened = [own.best(self.first_size) for own in (*starts, self.ranking)]
        used = np.unique(np.concatenate(screened))
        place = np.full(space.n_columns, -1)
        place[used] = np.arange(len(used))
        kinds = (Ridge, Trees) if table.target.n_classes <= _MOST_BOOSTED_CLASSES else (Ridge,)
        models = {kind.name: kind(table.select(used), context.poll) for kind in kinds}
        self.trials = Trials(models, place, folds, table.target, table.rows)
        self.chance = self.trials.chance_score()
        self.curves = Curves(table.n_rows, table.target.n_classes, n_repeats, tolerance)
        self.in_folds = {name: [Ranking(space, own) for own in self.screens] for name in models}
        # By size, the columns that the elimination on all rows has passed.
        self.subsets: dict[int, Ints] = {}
        self._trust = {name: np.ones(space.n_columns) for name in models}
        self._by_error = context.size_rule == "one-se"
        self._final: Step | None = None

    def _screen(self, rows: Ints | None) -> Floats:
        """For a table too wide to train on, each column's F statistic in some rows, or in all."""
        if self.first_size == self.space.n_columns:
            return np.zeros(self.space.n_columns)
        table = self.table if rows is None else self.table.take_rows(rows)
        scores = self._f_test(table).feature_scores(self.space.everything)
        return np.asarray(np.nan_to_num(np.log1p(scores), posinf=1e3))

    def _f_test(self, table: Table) -> ColumnScores:
        return cast(ColumnScores, AnovaF().bind(table, self.context))

    def cross_validate(self) -> None:
        """Take the models down through the sizes, and then bisect the step below the choice."""
        sizes = dict.fromkeys(self.in_folds, self.first_size) if self.trials.folds else {}
        while sizes:
            name = max(sizes, key=sizes.__getitem__)
            size = sizes.pop(name)
            n_needed = self._step(name, size)
            if size > self.smallest and not self._is_hopeless(name, size):
                sizes[name] = self._next_size(name, size, n_needed)
        for _ in range(_MOST_BISECTIONS if self.curves.points and not self.keeps_nothing else 0):
            name, size = self.choice()
            size = min([size, *self.curves.not_clearly_worse((name, size))])
            below = max((own for own in self.curves.of(name) if own < size), default=size)
            if size - below <= max(1, _FINEST_STEP * size):
                break
            self._step(name, math.ceil(math.sqrt(size * below)), is_between=True)

    def _step(self, name: str, size: int, is_between: bool = False) -> int:
        """Train at one size in every fold, and tell how many of the columns seem to be needed."""
        rankings = self.in_folds[name]
        subsets = [ranking.best(size) for ranking in rankings]
        train = partial(self._train_folds, name, subsets)
        answers = self.evaluations.remember(f"{name} at {size}", train, len(subsets))
        # A size between two others must not undo the ranking that the smaller one has refined.
        if not is_between:
            self._update_trust(name, subsets, answers)
            for ranking, subset, answer in zip(rankings, subsets, answers, strict=True):
                ranking.update(subset, answer["worth"] * self._trust[name][subset])
        tested = np.concatenate([test for _, test in self.trials.folds])
        losses = np.bincount(tested, np.concatenate([answer["losses"] for answer in answers]))
        covariances, variances = np.sum([answer["evidence"] for answer in answers], axis=0).T
        errors = np.sqrt(variances * self.curves.n_repeats)
        self.curves.points[name, size] = Point(
            np.array([answer["score"] for answer in answers]),
            losses[np.unique(tested)],
            float((covariances / np.where(errors > 0, errors, np.inf)).max()),
            math.ceil(np.mean([answer["n_rounds"] for answer in answers])),
        )
        return max(map(Ranking.n_needed, rankings, subsets))

    def _update_trust(self, name: str, subsets: list[Ints], answers: list[dict[str, Any]]) -> None:
        """Each column's share of its worth that the folds confirm, pooled to be less noisy."""
        columns, count = np.concatenate(subsets), self.space.n_columns
        worth, confirmed = (
            np.bincount(columns, np.concatenate([own[key] for own in answers]), count)
            for key in ("worth", "confirmed")
        )
        self._trust[name][worth > 0] = (confirmed[worth > 0] / worth[worth > 0]).clip(0, 1)

    def _train_folds(self, name: str, subsets: list[Ints]) -> list[dict[str, Any]]:
        tasks, context = [(name, *own) for own in enumerate(subsets)], self.context
        if (cluster := cluster_for(context.n_jobs)) is not None:
            calls = ((self.trials, *task) for task in tasks)
            return list(cluster.map(Trials.run, calls, context.poll))
        return context.map(lambda task: self.trials.run(*task, poll=context.poll), tasks)

    def _next_size(self, name: str, size: int, n_needed: int) -> int:
        """Long steps while the columns are many or idle, or once the score has fallen away."""
        curves = self.curves
        is_falling = curves.points[name, size].score < curves.best_score - 4 * curves.tolerance
        share = 0.4 if size > 200 else 0.6 if size > 40 or is_falling else 0.8
        following = min(round(share * size), size - 1, max(n_needed, size // 4))
        return self.largest if following < self.largest < size else max(following, self.smallest)

    def _is_hopeless(self, name: str, size: int) -> bool:
        """Whether a model trails the other by far, at a size where noise cannot be the cause.

        Under a limit on the size or the cost, it may yet be the better one.
        """
        own = max(point.score for point in self.curves.of(name).values())
        best = self.curves.best_score
        is_clear = 10 * size < self.table.n_rows and self.largest == self.space.n_columns
        return is_clear and own < best - max(0.1 * (best - self.chance), 0.03)

    def choice(self) -> Step:
        """The model and size. Until an allowed size is scored, that is the largest such size."""
        if self._final is not None:
            return self._final
        points = self.curves.points
        best, _ = max(points, key=lambda step: points[step].score, default=(Ridge.name, 0))
        return self.curves.choose(self.largest, self._by_error) or (best, self.largest)

    def eliminate(self) -> None:
        """Take the chosen model through its sizes on all rows, down to the one chosen.

        Then go on past the columns that neither the folds nor a test of their own speaks for.
        """
        if self.keeps_nothing:
            return
        name, chosen = self.choice()
        if not (sizes := list(self.curves.of(name))):
            for size in dict.fromkeys([self.first_size, chosen]):
                self._train_on_all(name, size)
            return
        is_default = self.curves.given_tolerance is None and not self._by_error
        if is_default and self.table.n_rows < _FEW_ROWS:
            allowed = [size for size in sizes if chosen <= size <= self.largest]
            floor = max(self._n_diffuse, chosen)
            chosen = min(allowed, key=lambda size: abs(math.log(size / floor)))
            chosen = self.curves.surely_enough((name, chosen))
            self._final = name, chosen
        for size in sizes[: sizes.index(chosen) + 1]:
            self._train_on_all(name, size)
        for size in [] if self._n_diffuse else self.curves.not_clearly_worse((name, chosen)):
            dropped = np.setdiff1d(self.subsets[chosen], self.ranking.best(size))
            is_spoken_for = (self._seem_to_tell & (self.ranking.worth > 0))[dropped].any()
            if self._beats_luck(self.curves.points[name, size]) and not is_spoken_for:
                self._train_on_all(name, size)
                self._final = name, size
                return

    def _train_on_all(self, name: str, size: int) -> None:
        subset, point = self.ranking.best(size), self.curves.points.get((name, size))
        n_rounds = 0 if point is None else point.n_rounds
        train = partial(self.trials.run, name, None, subset, n_rounds, self.context.poll)
        answer = self.evaluations.remember(f"all rows at {size}", train)
        self.ranking.update(subset, answer["worth"] * self._trust[name][subset])
        self.subsets[size] = subset

    @cached_property
    def _own_p_values(self) -> Floats:
        """By column. Taking the rows as independent errs on the side of keeping one."""
        rows = replace(self.table.rows, groups=None, time=None)
        return self._f_test(replace(self.table, rows=rows)).p_values()

    @property
    def _seem_to_tell(self) -> Bools:
        return self._own_p_values * self.space.n_columns < _SUPPORT_RISK

    @cached_property
    def _n_diffuse(self) -> float:
        """About how many columns tell, where many do so weakly and few rows cannot show which.

        That is where the columns that fail their tests lean more than noise. Elsewhere it is 0.
        """
        if self.table.n_rows >= _FEW_ROWS:
            return 0
        leans = self._own_p_values[~self._seem_to_tell] < _LEANING
        if bdtrc(leans.sum() - 1, len(leans), _LEANING) >= _COLUMN_RISK or not len(leans):
            return 0
        count = self._seem_to_tell.sum() + leans.sum() - _LEANING * len(leans)
        # Columns that repeat each other, as in a spectrum, count once.
        return float(min(count, self.table.n_rows / 2, self._ridge.n_directions()))

    @property
    def _ridge(self) -> Ridge:
        return cast(Ridge, self.trials.models[Ridge.name])

    def _beats_luck(self, point: Point) -> bool:
        return point.z > _LEAST_Z + _Z_PER_LOG_COLUMN * math.log(self.space.n_columns)

    @cached_property
    def keeps_nothing(self) -> bool:
        """Whether no model beats a constant by more than luck, and the limits allow no column."""
        if self.space.min_size or not self.curves.points:
            return False
        better = [point for point in self.curves.points.values() if point.score > self.chance]
        if not better or any(map(self._beats_luck, better)):
            return not better
        # With few rows, tests on all of them have more power than the folds.
        p_values, count = self._f_test(self.table).p_values(), self.space.n_columns
        if (p_values * count < _COLUMN_RISK).any():
            return False
        risk = np.clip(_SIGNAL_RISK_BY_SIDES / (self.table.n_rows + count), *_SIGNAL_RISKS)
        is_screened = self.first_size < count
        return bool(is_screened or signal_p_value(self._ridge, self.table) > risk)

    def status(self) -> tuple[None, str]:
        if not self.curves.points:
            return None, "training on all columns"
        size = min(size for _, size in self.curves.points)
        return None, f"{counted(size, 'column')} left, best score {self.curves.best_score:.3f}"

    def outcome(self) -> Outcome:
        (name, size), stop_reason = self.choice(), self.context.stop_reason
        curve = self.curves.of(name)
        found = Outcome((), n_evaluations=self.evaluations.n_evaluations, stop_reason=stop_reason)
        if curve:
            found = replace(
                found,
                model=name,
                scoring=self.trials.scoring,
                all_features_score=self.curves.points[self.curves.all_columns].score,
                chance_score=self.chance,
            )
        if self.keeps_nothing:
            return replace(
                found, score=self.chance, why_empty=_NOTHING if stop_reason == "completed" else None
            )
        # A run that was stopped takes a fold's ranking, which has been further.
        ranking = self.ranking if size in self.subsets or not curve else self.in_folds[name][0]
        subsets = {own: self.subsets.get(own, ranking.best(own)) for own in {*curve, size}}
        subset, worth = subsets[size], np.zeros(self.space.n_columns)
        worth[subset] = ranking.worth[subset].clip(0)
        # Groups and costs can make a subset smaller than its step.
        steps = {len(subsets[own]): own for own in (*curve, size) if own in curve}
        screen = f"The models started from the best {self.first_size:,} columns by F, in each fold."
        return replace(
            found,
            subset=tuple(subset.tolist()),
            score=curve[size].score if size in curve else math.nan,
            size_scores={count: curve[own].score for count, own in steps.items()},
            size_columns={count: subsets[own] for count, own in steps.items()},
            cv_scores={count: curve[own].fold_scores for count, own in steps.items()},
            feature_scores=worth / (worth.sum() or 1),
            order=subset[np.argsort(-worth[subset], kind="stable")].tolist(),
            notes=[screen] * (self.first_size < self.space.n_columns),
            warnings=[] if curve else [_UNSCORED],
        )
