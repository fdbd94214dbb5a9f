"""One trial: fit a method on a fold's training rows, and judge it on the rows held out."""

import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from tamiz.assessment.judging import Judge, Verdict
from tamiz.assessment.outer_folds import inner_folds
from tamiz.assessment.uncertainty import difference_interval, score_interval
from tamiz.criteria.models.folds import Fold
from tamiz.criteria.models.training import fit_weighted, seeded
from tamiz.data.building import make_table
from tamiz.data.table import Table
from tamiz.engine.budget import Budget
from tamiz.engine.result import Result
from tamiz.extraction.extractor import FeatureExtractor
from tamiz.selection.methods import model_task
from tamiz.selection.selector import FeatureSelector
from tamiz.storage.format.settings import check_complete
from tamiz.support.arrays import Floats, Ints
from tamiz.support.errors import InputError
from tamiz.support.listening import Heard, listening

OwnMethod = FeatureSelector | FeatureExtractor

_EVERY_SIZE_UP_TO, _EVERY_PASSED_SIZE_UP_TO = 10, 30
_ROUND_SIZES = {step * 10**power for step in (15, 20, 30, 50, 70, 100) for power in range(6)}


@dataclass(frozen=True, eq=False)
class Plan:
    """All that the trials share. It is one argument, which a cluster gets once."""

    judge: Judge
    folds: list[Fold]

    def interval(self, scores: Floats) -> tuple[float, float]:
        return score_interval(scores, self.folds, self.judge.scoring.standard)

    def difference_interval(self, differences: Floats) -> tuple[float, float]:
        return difference_interval(differences, self.folds, self.judge.scoring.standard)

    def chance_scores(self) -> list[float]:
        """By fold, the score of a constant prediction."""
        return [self.judge.verdict(np.zeros(0, np.int64), fold).score for fold in self.folds]


@dataclass(frozen=True, eq=False)
class Trial:
    """`columns` is None for an extraction, whose `size` counts the features that it makes."""

    verdict: Verdict
    columns: Ints | None
    size: int
    result: Result | None
    seconds: float
    heard: Heard
    by_size: dict[int, float] = field(default_factory=dict)


def check_method(method: Any, name: str) -> None:
    if isinstance(method, type) or not all(hasattr(method, own) for own in ("fit", "transform")):
        raise InputError(
            f"{name} must be a FeatureSelector(...), a FeatureExtractor(...) or a scikit-learn "
            f"transformer, not {method!r}."
        )
    if isinstance(method, OwnMethod):
        check_complete(method)


def table_for(
    methods: Collection[Any], X: Any, y: Any, groups: Any, sample_weight: Any, **reading: Any
) -> Table:
    """One table for all methods. Their `task` and `nominal` must agree, where they give them."""
    for name in ("task", "nominal"):
        given = [reading.get(name), *(getattr(method, name, None) for method in methods)]
        distinct = {repr(value): value for value in given if value is not None}
        if len(distinct) > 1:
            raise InputError(f"All methods read one table, so they need the same {name}=.")
        reading[name] = next(iter(distinct.values()), None)
    leanings = {model_task(getattr(method, "criterion", None)) for method in methods} - {None}
    if len(leanings) == 1:
        reading.setdefault("leaning", leanings.pop())
    return make_table(X, y, sample_weight=sample_weight, groups=groups, **reading)


def fit_method(method: Any, table: Table, rows: Ints | None, seed: int, **settings: Any) -> Any:
    """A copy fitted on some rows, or on all. It takes those `settings` that are not None."""
    if not isinstance(method, OwnMethod):
        part = table if rows is None else table.take_rows(rows)
        copy = seeded(method, seed)
        return fit_weighted(copy, part.original(), part.target.labels.copy(), part.weights)
    copy = clone(method)
    own = copy.get_params(deep=False)
    changes: dict[str, Any] = {"checkpoint": None, "verbose": False}
    changes |= {name: value for name, value in settings.items() if value is not None}
    if own.get("random_state") is None:
        changes["random_state"] = seed
    copy.set_params(**{name: value for name, value in changes.items() if name in own})
    # An extractor has no limit of its own and no best so far: this budget raises `Stop`.
    budget = None if "time_limit" in own else Budget(settings.get("time_limit"))
    if rows is None:
        return copy._fit_table(table, budget)
    copy.set_params(**inner_folds(copy, table, rows))
    return copy._fit_table(table.take_rows(rows), budget)


def reduced(fitted: Any, judge: Judge) -> tuple[Judge, Ints]:
    """What a fitted method leaves: some of the judge's columns, or a judge of new ones."""
    if hasattr(fitted, "get_support"):
        return judge, fitted.get_support(indices=True)
    table = judge.table
    made = make_table(fitted.transform(table.original()), table.target.values)
    made = replace(made, target=table.target, weights=table.weights, groups=table.groups)
    return judge.on(made), np.arange(made.n_columns)


def try_method(
    method: Any, judge: Judge, fold: Fold, *, predict: bool = False, **settings: Any
) -> Trial:
    """The method None keeps all columns."""
    started = time.monotonic()
    with listening() as heard:
        if method is None:
            fitted, own, columns = None, judge, np.flatnonzero(~judge.table.identifier)
        else:
            fitted = fit_method(method, judge.table, fold[0], judge.seed, **settings)
            own, columns = reduced(fitted, judge)
        verdict = own.verdict(columns, fold, predict=predict)
    result = fitted.result_ if isinstance(fitted, FeatureSelector) else None
    seconds = time.monotonic() - started
    return Trial(verdict, columns if own is judge else None, len(columns), result, seconds, heard)


def with_sizes(trial: Trial, judge: Judge, fold: Fold) -> Trial:
    """The trial with a held-out score for the sizes that its search passed; fewer of the large."""
    by_size = {trial.size: trial.verdict.score} if trial.size else {}
    passed = {} if trial.result is None else trial.result.best_by_size
    dense = max(min(trial.size, _EVERY_PASSED_SIZE_UP_TO), _EVERY_SIZE_UP_TO)
    for size in passed:
        if size not in by_size and (size <= dense or size in _ROUND_SIZES):
            # A model may be unable to take many columns, and then the curve ends sooner.
            with listening(), suppress(InputError):
                columns = np.array(passed[size].features)
                by_size[size] = judge.verdict(columns, fold, trial.verdict.model).score
    return replace(trial, by_size=by_size)
