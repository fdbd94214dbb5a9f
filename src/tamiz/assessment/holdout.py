"""Hold-out scoring: fit a method on a fold's training rows, and score a model on the rest."""

import math
import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit

from tamiz.data.folds import make_folds
from tamiz.data.rows import Fold
from tamiz.data.table import Table
from tamiz.data.validation import make_table
from tamiz.engine.budget import Budget
from tamiz.engine.result import Result
from tamiz.extraction.extractor import FeatureExtractor
from tamiz.models.fit import Trainer, fit_weighted, model_name, seeded
from tamiz.models.registry import named_model
from tamiz.models.scoring import Scoring, constant_score, make_scoring, why_undefined
from tamiz.persistence.settings import check_complete
from tamiz.selection.registry import task_hints
from tamiz.selection.selector import TABLE_SETTINGS, FeatureSelector
from tamiz.stats.intervals import difference_interval, score_interval
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.capture import Captured, capture_warnings, one_line
from tamiz.utils.errors import InputError, listing, warn

# These are means over rows, so they mean the same in a fold of any size and make-up.
_ROW_MEANS = ("accuracy", "f1_micro", "neg_brier_score", "neg_mean_")

_CHOICE_FOLDS, _MOST_CHOICE_ROWS = 3, 1500
CONSTANT = "constant"

OwnMethod = FeatureSelector | FeatureExtractor

_EVERY_SIZE_UP_TO, _EVERY_PASSED_SIZE_UP_TO = 10, 30
_ROUND_SIZES = {step * 10**power for step in (15, 20, 30, 50, 70, 100) for power in range(6)}


def outer_folds(cv: Any, table: Table, scoring: Scoring, seed: int) -> list[Fold]:
    """Folds in each of which the scoring has its meaning."""
    folds = make_folds(cv, table, seed=seed)
    if cause := _why_unscorable(scoring.standard, table, folds):
        instead = "accuracy" if table.target.is_classification else "neg_mean_squared_error"
        raise InputError(
            f"These folds cannot be scored: {cause}. Use fewer folds with `cv`, or "
            f"`scoring={instead!r}`."
        )
    units = table.rows.units
    if not isinstance(cv, Integral) and any(
        np.isin(units[test], units[train]).any()
        for train, test in folds
        if table.rows.n_units < table.n_rows
    ):
        warn(
            "`cv` puts rows of one group, or copies of one row, on both sides of a fold, so the "
            "score may be optimistic. Give it a number of folds, or a splitter such as GroupKFold."
        )
    return folds


def _why_unscorable(name: str | None, table: Table, folds: list[Fold]) -> str | None:
    if name is None or name.startswith(_ROW_MEANS):
        return None
    if any(len(test) < 2 for _, test in folds):
        return f"{name!r} needs more than one held-out row at a time"
    if name.startswith("neg_") and not table.target.is_classification:
        return None
    if any(np.ptp(table.target.values[test]) == 0 for _, test in folds):
        return f"{name!r} needs a target that varies, and one fold's held-out rows all agree"
    return why_undefined(name, table.target, folds)


def lists_rows(cv: Any) -> bool:
    """Whether the folds name rows of one table. A count or a splitter suits any rows."""
    suits_any = cv is None or isinstance(cv, Integral) or hasattr(cv, "split")
    return not suits_any or isinstance(cv, PredefinedSplit)


def inner_folds(selector: Any, table: Table, train: Ints) -> dict[str, list[Fold]]:
    """As parameters: the selector's folds that list rows, cut down to the training rows."""
    place = np.full(table.n_rows, -1)
    place[train] = np.arange(len(train))
    parameters = {}
    for part in ("criterion", "shortlist_by"):
        cv = getattr(getattr(selector, part, None), "cv", None)
        if not lists_rows(cv):
            continue
        moved = ((place[first], place[second]) for first, second in make_folds(cv, table))
        inside = ((first[first >= 0], second[second >= 0]) for first, second in moved)
        parameters[f"{part}__cv"] = folds = [fold for fold in inside if all(map(len, fold))]
        if not folds:
            raise InputError(
                "None of the folds listed in the criterion's cv lies within an outer fold's "
                "training rows. Give the criterion a number of folds, or a splitter."
            )
    return parameters


@dataclass(frozen=True, eq=False)
class Verdict:
    """A held-out score, the name of the model that got it, and its predictions if asked for."""

    score: float
    model: str
    predictions: Floats | None = None


def candidate_models(model: Any, table: Table, seed: int) -> dict[str, Any]:
    """By name, the model given; or a linear model and one that can follow any shape."""
    if model is not None and not isinstance(model, str):
        return {model_name(model): model}
    linear = table.target.linear_model
    names = [linear, "knn" if table.weights is None else "forest"] if model is None else [model]
    models = {name: named_model(name, table.target.task, seed) for name in names}
    if table.is_sparse and model is None:
        for own in models.values():
            own.set_params(standardscaler__with_mean=False)
    return models


class Judge:
    """Trains and scores on one table. Among several models, the training rows alone choose."""

    def __init__(self, models: dict[str, Any], table: Table, scoring: Any, seed: int) -> None:
        self.table, self.seed = table, seed
        self.scoring = make_scoring(scoring, table.target, table.weights)
        self._models, self._given_scoring = models, scoring
        self._trainers = {name: Trainer(own, table, scoring, seed) for name, own in models.items()}

    @property
    def description(self) -> str:
        names = " or ".join(self._models)
        return names if len(self._models) == 1 else f"{names}, as each fold's training rows chose"

    def on(self, table: Table) -> "Judge":
        return Judge(self._models, table, self._given_scoring, self.seed)

    def verdict(
        self, columns: Ints, fold: Fold, model: str | None = None, *, predict: bool = False
    ) -> Verdict:
        """With no column, the prediction is constant. A model that fails is an `InputError`."""
        if not len(columns):
            return Verdict(constant_score(self.scoring, self.table, [fold]), CONSTANT)
        train, test = fold
        name = model if model in self._trainers else self.choose(columns, train)
        trainer, X = self._trainers[name], self.table.original(columns)
        try:
            fitted = trainer.fit_to(columns, *trainer.sample(X, train))
            held_out = trainer.sample(X, test)
            score = trainer.scoring(fitted, *held_out)
            predictions = self._predict(fitted, held_out[0]) if predict else None
        except InputError:
            raise
        except Exception as error:  # a model may fail with any kind of error
            raise InputError(
                f"The model {name} failed on {len(columns):,} column(s) ({one_line(error)}). "
                "Choose another with `model`."
            ) from error
        if not math.isfinite(score):
            raise InputError(
                f"The scoring {self.scoring.name!r} gave {score} in a fold. Use fewer folds with "
                "`cv`, or another `scoring`."
            )
        return Verdict(score, name, predictions)

    def choose(self, columns: Ints, train: Ints) -> str:
        """The model that cross-validates best in the training rows; the first, if in doubt."""
        best, best_score = next(iter(self._trainers)), -math.inf
        if len(self._trainers) == 1:
            return best
        rows = np.random.default_rng(self.seed).permutation(train)[:_MOST_CHOICE_ROWS]
        # The rows may be too few to split again, or for one of the models.
        with capture_warnings(), suppress(ValueError):
            inner = make_folds(_CHOICE_FOLDS, self.table.select(columns[:1]).take_rows(rows))
            folds = [(rows[first], rows[second]) for first, second in inner]
            for name, trainer in self._trainers.items():
                if (score := float(np.mean(trainer.held_out(columns, folds)))) > best_score:
                    best, best_score = name, score
        return best

    def _predict(self, model: Any, X: Any) -> Floats:
        """One row for each row of `X`: a number, or each class's share."""
        target = self.table.target
        if not target.is_classification:
            return np.asarray(model.predict(X), np.float64).reshape(-1, 1)
        if hasattr(model, "predict_proba") and hasattr(model, "classes_"):
            return np.asarray(model.predict_proba(X) @ (model.classes_[:, None] == target.classes))
        return np.asarray(np.asarray(model.predict(X))[:, None] == target.classes, np.float64)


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
    captured: Captured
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
    methods: Collection[Any], X: Any, y: Any, rows: Mapping[str, Any], **reading: Any
) -> Table:
    """One table for all methods, whose settings for reading it must agree where they give them.

    `rows` has the `groups`, `sample_weight` and `time`.
    """
    for name in TABLE_SETTINGS:
        given = [reading.pop(name, None), *(getattr(method, name, None) for method in methods)]
        distinct = {repr(own): own for own in given if own is not None and own is not False}
        if len(distinct) > 1:
            raise InputError(f"All methods read one table, so they need the same `{name}`.")
        if distinct:
            reading[name] = distinct.popitem()[1]
    hints = task_hints(own.criterion for own in methods if isinstance(own, FeatureSelector))
    if any(isinstance(own, FeatureExtractor) and own.needs_classes for own in methods):
        hints["takes_quantity"] = False
    return make_table(X, y, **rows, **reading, **hints)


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
        return copy.fit_table(table, budget)
    copy.set_params(**inner_folds(copy, table, rows))
    return copy.fit_table(table.take_rows(rows), budget)


def reduced(fitted: Any, judge: Judge) -> tuple[Judge, Ints]:
    """What a fitted method leaves: some of the judge's columns, or a judge of new ones."""
    if hasattr(fitted, "get_support"):
        return judge, fitted.get_support(indices=True)
    table = judge.table
    made = make_table(
        fitted.transform(table.original()), table.target.values, independent_rows=True
    )
    made = replace(made, target=table.target, rows=table.rows)
    return judge.on(made), np.arange(made.n_columns)


def try_method(
    method: Any, judge: Judge, fold: Fold, *, predict: bool = False, **settings: Any
) -> Trial:
    """The method None keeps all columns."""
    started = time.monotonic()
    with capture_warnings() as captured:
        if method is None:
            fitted, own, columns = None, judge, np.flatnonzero(judge.table.role == "")
        else:
            fitted = fit_method(method, judge.table, fold[0], judge.seed, **settings)
            own, columns = reduced(fitted, judge)
        verdict = own.verdict(columns, fold, predict=predict)
    result = fitted.result_ if isinstance(fitted, FeatureSelector) else None
    seconds = time.monotonic() - started
    return Trial(
        verdict, columns if own is judge else None, len(columns), result, seconds, captured
    )


def with_sizes(trial: Trial, judge: Judge, fold: Fold) -> Trial:
    """The trial with a held-out score for the sizes that its search passed; fewer of the large."""
    by_size = {trial.size: trial.verdict.score} if trial.size else {}
    passed = {} if trial.result is None else trial.result.best_by_size
    dense = max(min(trial.size, _EVERY_PASSED_SIZE_UP_TO), _EVERY_SIZE_UP_TO)
    for size in passed:
        if size not in by_size and (size <= dense or size in _ROUND_SIZES):
            # A model may be unable to take many columns, and then the curve ends sooner.
            with capture_warnings(), suppress(InputError):
                columns = np.array(passed[size].features)
                by_size[size] = judge.verdict(columns, fold, trial.verdict.model).score
    return replace(trial, by_size=by_size)


def check_width(table: Table, n_columns: int, owner: str) -> None:
    if n_columns != table.n_columns:
        raise InputError(
            f"The {owner} is of a table of {n_columns:,} columns, and X has "
            f"{table.n_columns:,}. Pass the same table."
        )


def locate(names: Iterable[object], table: Table) -> Ints:
    positions = {name: position for position, name in enumerate(table.names)}
    wanted = list(names)
    if missing := listing(name for name in wanted if name not in positions):
        raise InputError(f"X has no column {missing}. Pass the table that fit got.")
    return np.array([positions[name] for name in wanted], np.int64)
