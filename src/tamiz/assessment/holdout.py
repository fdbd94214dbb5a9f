"""Hold-out scoring: fit a method on a fold's training rows, and score a model on the rest."""

import time
from bisect import bisect_right
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from tamiz.assessment.arguments import TamizMethod
from tamiz.assessment.judge import Judge, Verdict
from tamiz.assessment.resampling import inner_folds
from tamiz.data.frames import as_source, to_pandas
from tamiz.data.rows import Fold
from tamiz.data.table import Table
from tamiz.data.validation import make_table
from tamiz.engine.budget import Budget
from tamiz.engine.result import Result
from tamiz.models.fit import fit_weighted, seeded
from tamiz.selection.selector import FeatureSelector
from tamiz.stats.chance import agreements, p_of_chance
from tamiz.stats.design_effect import independent_counts
from tamiz.stats.intervals import difference_interval, score_interval
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.capture import Captured, capture_warnings
from tamiz.utils.errors import InputError

_EVERY_SIZE_UP_TO, _EVERY_PASSED_SIZE_UP_TO = 10, 30
_ROUND_SIZES = {step * 10**power for step in (15, 20, 30, 50, 70, 100) for power in range(6)}


@dataclass(frozen=True, eq=False)
class Plan:
    """The judge and the outer folds, which all trials share. A cluster is sent it once."""

    judge: Judge
    folds: list[Fold]

    def interval(self, scores: Floats) -> tuple[float, float]:
        return score_interval(scores, self.folds, self.judge.scoring.standard, self._counts)

    def difference_interval(self, differences: Floats) -> tuple[float, float]:
        scoring = self.judge.scoring.standard
        return difference_interval(differences, self.folds, scoring, self._counts)

    def chance_scores(self) -> list[float]:
        return [verdict.score for verdict in self.baselines]

    def p_of_chance(self, verdicts: list[Verdict]) -> float:
        """Whether the folds' predictions follow the target; with covariates, better than theirs."""
        table = self.judge.table
        if not len(self.judge.covariates):
            parts = [
                (test, verdict.predictions)
                for (_, test), verdict in zip(self.folds, verdicts, strict=True)
                if verdict.predictions is not None
            ]
            if not all(table.target.can_score(test) for test, _ in parts):
                parts = [
                    (
                        np.concatenate([test for test, _ in parts]),
                        np.vstack([guess for _, guess in parts]),
                    )
                ]
            by_fold = [agreements(table, test, predictions) for test, predictions in parts]
            tests = [test for test, _ in parts]
        else:
            tests = [test for _, test in self.folds]
            by_fold = [
                self._errors(baseline, test) - self._errors(verdict, test)
                for test, verdict, baseline in zip(tests, verdicts, self.baselines, strict=True)
            ]
        return p_of_chance(table, tests, np.concatenate(by_fold)) if tests else 1.0

    def _errors(self, verdict: Verdict, test: Ints) -> Floats:
        table = self.judge.table
        loss = table.target.loss(table.row_weights).take(test)
        return loss.errors(loss.raw_of(np.asarray(verdict.predictions)))

    @cached_property
    def baselines(self) -> list[Verdict]:
        """By fold, the verdict on no column: on a constant prediction, or the covariates alone."""
        return [
            self.judge.verdict(np.zeros(0, np.int64), fold, predict=True) for fold in self.folds
        ]

    @cached_property
    def _counts(self) -> Floats:
        table, tested = (
            self.judge.table,
            np.unique(np.concatenate([test for _, test in self.folds])),
        )
        return independent_counts(table.rows.take(tested), table.target.take(tested))


@dataclass(frozen=True, eq=False)
class Trial:
    """One method's result in one fold.

    `columns` is None for an extraction, whose `size` counts its components. `by_size` maps a size
    to the size of the subset that was scored in its place, and that score.
    """

    verdict: Verdict
    columns: Ints | None
    size: int
    result: Result | None
    seconds: float
    captured: Captured
    by_size: dict[int, tuple[int, float]] = field(default_factory=dict)


def fit_method(method: Any, table: Table, rows: Ints | None, seed: int, **settings: Any) -> Any:
    """A copy fitted on some rows, or on all. It takes those `settings` that are not None."""
    if not isinstance(method, TamizMethod):
        part = table if rows is None else table.take_rows(rows)
        copy = seeded(method, seed)
        return fit_weighted(copy, part.original(), part.target.labels.copy(), part.weights)
    copy = clone(method)
    parameters = copy.get_params(deep=False)
    changes: dict[str, Any] = {"checkpoint": None, "verbose": False}
    changes |= {name: value for name, value in settings.items() if value is not None}
    if parameters.get("random_state") is None:
        changes["random_state"] = seed
    copy.set_params(**{name: value for name, value in changes.items() if name in parameters})
    # An extractor has no limit of its own and no best so far: this budget raises `Stop`.
    budget = None if "time_limit" in parameters else Budget(settings.get("time_limit"))
    if rows is None:
        return copy.fit_table(table, budget)
    copy.set_params(**inner_folds(copy, table, rows))
    return copy.fit_table(table.take_rows(rows), budget)


def reduced(fitted: Any, judge: Judge) -> tuple[Judge, Ints]:
    """The judge and the columns to score: the selected ones, or an extraction's in a new table."""
    if hasattr(fitted, "get_support"):
        return judge, fitted.get_support(indices=True)
    table = judge.table
    features = fitted.transform(table.original())
    reading: dict[str, Any] = {}
    count = features.shape[1]
    if len(covariates := judge.covariates):
        parts = [_as_frame(part) for part in (features, table.original(covariates))]
        features = pd.concat(parts, axis=1, ignore_index=True)
        places = count + np.arange(len(covariates))
        reading = {"adjust_for": places, "nominal": places[table.nominal[covariates]]}
    made = make_table(features, table.target, independent_rows=True, **reading)
    return judge.on(replace(made, target=table.target, rows=table.rows)), np.arange(count)


def _as_frame(X: Any) -> pd.DataFrame:
    dense = X.toarray() if hasattr(X, "toarray") else X
    return to_pandas(as_source(dense)).reset_index(drop=True)


def try_method(
    method: Any, judge: Judge, fold: Fold, *, predict: bool = False, **settings: Any
) -> Trial:
    """Fit a method in one fold, and score it on the held-out rows. None keeps all columns."""
    started = time.monotonic()
    with capture_warnings() as captured:
        if method is None:
            fitted, of_method, columns = None, judge, np.flatnonzero(judge.table.role == "")
        else:
            fitted = fit_method(method, judge.table, fold[0], judge.seed, **settings)
            of_method, columns = reduced(fitted, judge)
        result = fitted.result_ if isinstance(fitted, FeatureSelector) else None
        tuned = of_method.choose(columns, fold[0], None if result is None else result.model)
        verdict = of_method.verdict(columns, fold, tuned, predict=predict)
    seconds = time.monotonic() - started
    return Trial(
        verdict, columns if of_method is judge else None, len(columns), result, seconds, captured
    )


def with_sizes(trial: Trial, judge: Judge, fold: Fold) -> Trial:
    """The trial with a held-out score for the sizes in its search's range; fewer of the large.

    A size that the search stepped over gets the next smaller subset, since each fold may take
    steps of its own.
    """
    passed = {} if trial.result is None else trial.result.best_by_size
    stand_ins, scores = _stand_ins(sorted(passed), trial.size), {trial.size: trial.verdict.score}
    for size in sorted(set(stand_ins.values()) - {trial.size}):
        # A model may be unable to take many columns, and then the curve ends sooner.
        with capture_warnings(), suppress(InputError):
            columns = np.array(passed[size].features)
            scores[size] = judge.verdict(columns, fold, trial.verdict.tuned).score
    by_size = {
        size: (stand_in, scores[stand_in])
        for size, stand_in in stand_ins.items()
        if stand_in in scores
    }
    return replace(trial, by_size=by_size)


def _stand_ins(passed: list[int], chosen: int) -> dict[int, int]:
    """For each size on the curve, the largest of the ascending `passed` that is no larger."""
    dense = max(min(chosen, _EVERY_PASSED_SIZE_UP_TO), _EVERY_SIZE_UP_TO)
    wanted = {*range(1, dense + 1), *_ROUND_SIZES}
    spanned = [size for size in wanted if passed and passed[0] <= size <= passed[-1]]
    nearest = {size: passed[bisect_right(passed, size) - 1] for size in spanned}
    return nearest | {chosen: chosen} if chosen else nearest
