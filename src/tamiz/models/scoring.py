"""How a model's predictions are scored, and what a constant prediction scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.base import clone

from tamiz.data.rows import Fold
from tamiz.data.table import Table
from tamiz.data.targets.base import Target
from tamiz.data.targets.plain import area_under_roc
from tamiz.models.objectives import trained_loss
from tamiz.utils.arrays import Array, Floats
from tamiz.utils.errors import InputError, unknown

# The scorings that single out a positive class: their metric, and how a scorer calls it.
_BINARY: dict[str, tuple[Any, dict[str, Any]]] = {
    "f1": (metrics.f1_score, {}),
    "precision": (metrics.precision_score, {}),
    "recall": (metrics.recall_score, {}),
    "jaccard": (metrics.jaccard_score, {}),
    "average_precision": (
        metrics.average_precision_score,
        {"response_method": ("decision_function", "predict_proba")},
    ),
    "neg_brier_score": (
        metrics.brier_score_loss,
        {"response_method": "predict_proba", "greater_is_better": False},
    ),
}
_FOR_MORE_CLASSES = {
    "roc_auc": "roc_auc_ovr",
    **{name: f"{name}_macro" for name in ("f1", "precision", "recall", "jaccard")},
}


@dataclass(frozen=True)
class Scoring:
    """A checked scoring, called like a scorer. Higher is better.

    Attributes
    ----------
    name : str
        For display.
    standard : str or None
        scikit-learn's name for it; None for a scorer of the user's own.
    constant_model : estimator or None
        The best constant by this score, where that is not the target's usual one.
    is_targets : bool
        Whether it is `Target.score`, which takes the learners' predictions and has no scorer.
    """

    name: str
    standard: str | None
    scorer: Any
    constant_model: Any = None
    is_targets: bool = False

    def __call__(self, model: Any, X: Any, y: Array, weights: Floats | None = None) -> float:
        if weights is None:
            return float(self.scorer(model, X, y))
        try:
            return float(self.scorer(model, X, y, sample_weight=weights))
        except TypeError as error:
            if "sample_weight" not in str(error):
                raise
            raise InputError(
                f"The scoring {self.name!r} takes no sample_weight. Choose one that does with "
                "`scoring`, or leave the weights out."
            ) from error


def make_scoring(scoring: Any, target: Target, weights: Floats | None = None) -> Scoring:
    """Check a scikit-learn scoring name, a scorer, or None for the target's default."""
    if isinstance(scoring, Scoring):
        return scoring
    if scoring is None:
        scoring = target.default_scoring(weights)
    if isinstance(scoring, str):
        return Scoring(scoring, scoring, _named_scorer(scoring, target))
    if not callable(scoring):
        raise InputError(f"scoring must be one name or one scorer, not {scoring!r}.")
    name = getattr(scoring, "__name__", None)
    if name and str(getattr(scoring, "__module__", "")).startswith("sklearn.metrics"):
        raise InputError(f"{name} is a metric, not a scorer. Pass scoring=make_scorer({name}).")
    shown = repr(scoring)
    if name is None and shown.startswith("make_scorer("):
        name = shown.removeprefix("make_scorer(").split(",")[0].rstrip(")")
    return Scoring(name or type(scoring).__name__, None, scoring)


def given_or_trained_loss(given: Any, estimator: Any) -> Any:
    """The user's scoring; for none, the quantile loss or deviance that their model minimises."""
    loss = trained_loss(estimator) if given is None else None
    return given if loss is None else Scoring(loss.name, None, loss, loss.constant_model())


def for_learners(table: Table, scoring: Any) -> tuple[Table, Scoring]:
    """The user's scoring or the target's own score, and the table with the loss that suits it."""
    target = table.target
    if scoring is None or scoring == target.scoring:
        return table, Scoring(target.scoring, target.scoring, None, is_targets=True)
    checked = make_scoring(scoring, target)
    return replace(table, target=target.for_scoring(checked.name)), checked


def scorable_folds(given: Any, table: Table, folds: list[Fold]) -> list[Fold]:
    """With the default ROC AUC and a class too rare for every fold, those that test two classes."""
    if given is not None or not table.target.default_scoring(table.weights).startswith("roc_auc"):
        return folds
    return [fold for fold in folds if np.ptp(table.target.values[fold[1]])] or folds


def scoring_for(given: Any, estimator: Any, table: Table, folds: Sequence[Fold]) -> Any:
    """The scoring to use: the user's, the model's own loss, or a default that suits these folds.

    None stands for the target's usual default.
    """
    if (given := given_or_trained_loss(given, estimator)) is not None:
        return given
    name = table.target.default_scoring(table.weights)
    needs_chances = name == "roc_auc_ovr" and not hasattr(estimator, "predict_proba")
    if name.startswith("roc_auc") and (needs_chances or why_undefined(name, table.target, folds)):
        return replace(default_scoring_in(folds, table), standard=None)
    return None


def default_scoring_in(folds: Sequence[Fold], table: Table, name: str | None = None) -> Scoring:
    """The target's default scoring, or its `name`d score, as any fold and model can give it.

    ROC AUC is the mean over the classes that a fold holds out. Where a fold holds out only one
    class, as leave-one-out does, the Brier score takes its place.
    """
    name = name or table.target.default_scoring(table.weights)
    if name == "accuracy":
        return Scoring(name, name, _accuracy)
    if not name.startswith("roc_auc"):
        return make_scoring(name, table.target)
    if all(np.ptp(table.target.values[test]) for _, test in folds):
        return Scoring(name, name, _roc_auc)
    return Scoring("neg_brier_score", "neg_brier_score", _negative_brier_score)


def _accuracy(model: Any, X: Any, y: Array, sample_weight: Floats | None = None) -> float:
    """scikit-learn's, without its checks, which take longer than a small model's fit."""
    return float(np.average(np.ravel(model.predict(X)) == y, weights=sample_weight))


def _roc_auc(model: Any, X: Any, y: Array, sample_weight: Floats | None = None) -> float:
    """scikit-learn's one-against-the-rest ROC AUC, over the classes that `y` has."""
    present = np.unique(y)
    if hasattr(model, "predict_proba") or not hasattr(model, "decision_function"):
        values = class_shares(model, X, present)
    else:
        values = np.asarray(model.decision_function(X))
        values = np.column_stack([-values, values]) if values.ndim == 1 else values
        values = values @ (np.asarray(model.classes_)[:, None] == present)
    weights = np.ones(len(y)) if sample_weight is None else sample_weight
    # The two areas of two classes are equal, but a share near 1 has lost digits.
    first = int(len(present) == len(getattr(model, "classes_", present)) == 2)
    areas = [
        area_under_roc(values[:, at], y == present[at], weights)
        for at in range(first, len(present))
    ]
    return float(np.mean(areas))


def _negative_brier_score(
    model: Any, X: Any, y: Array, sample_weight: Floats | None = None
) -> float:
    """Half the squared error of the classes' shares, which for two classes is scikit-learn's."""
    classes = np.union1d(y, model.classes_)
    errors = np.square(class_shares(model, X, classes) - (y[:, None] == classes)).sum(axis=1)
    return -float(np.average(errors, weights=sample_weight)) / 2


def predictions_of(model: Any, X: Any, target: Target) -> Floats:
    """A user's model's, as `Loss.predictions` gives the learners'."""
    if len(target.classes):
        return class_shares(model, X, target.classes)
    return target.predictions_of(model, X)


def class_shares(model: Any, X: Any, classes: Array) -> Floats:
    """Rows by `classes`: a classifier's probabilities, or 1 for the class that it predicts."""
    if not (hasattr(model, "predict_proba") and hasattr(model, "classes_")):
        return np.asarray(np.asarray(model.predict(X))[:, None] == classes, np.float64)
    places = pd.Index(model.classes_).get_indexer(classes)
    return np.asarray(np.where(places < 0, 0.0, np.asarray(model.predict_proba(X))[:, places]))


def positive_class(target: Target) -> int:
    """The code of the class that F1 and its like call positive: the label 1, or else the last."""
    labels = target.classes.tolist()
    return int(labels.index(1)) if 1 in labels else len(labels) - 1


def _named_scorer(name: str, target: Target) -> Any:
    if name == target.scoring and not target.is_plain:
        return target.score_model
    if name not in (names := metrics.get_scorer_names()):
        raise unknown("scoring", name, names)
    target.check_scoring(name)
    if target.n_classes > 2 and name in _FOR_MORE_CLASSES:
        instead = _FOR_MORE_CLASSES[name]
        raise InputError(
            f"The scoring {name!r} is for two classes, and the target has {target.n_classes}. "
            f"Use `scoring={instead!r}`."
        )
    if target.n_classes == 2 and name in _BINARY:
        metric, options = _BINARY[name]
        positive = target.classes.tolist()[positive_class(target)]
        return metrics.make_scorer(metric, pos_label=positive, **options)
    return metrics.get_scorer(name)


def why_undefined(name: str | None, target: Target, folds: Sequence[Fold]) -> str | None:
    """Why scikit-learn has no score in some fold, whatever the subset; None if it has."""
    if name == "r2" and any(len(test) < 2 for _, test in folds):
        return "'r2' needs two test rows in every fold, unlike 'neg_mean_squared_error'"
    if name == target.scoring and not target.is_plain:
        is_scored = all(target.can_score(test) for _, test in folds)
        return None if is_scored else f"{name!r} needs rows that differ, and one fold has none"
    if name and name.startswith(("roc_auc", "neg_log_loss")) and target.is_classification:
        for rows in (rows for fold in folds for rows in fold):
            counts = np.bincount(target.values[rows], minlength=target.n_classes)
            if not counts.all():
                return (
                    f"{name!r} needs every class on both sides of every fold, and one lacks "
                    f"{str(target.classes[counts.argmin()])!r}"
                )
    return None


def require_defined(scoring: Scoring, target: Target, folds: Sequence[Fold]) -> None:
    if cause := why_undefined(scoring.standard, target, folds):
        raise InputError(
            f"No subset can be scored: {cause}. Choose another `scoring`, or larger "
            "folds with `cv`."
        )


def constant_score(scoring: Scoring, table: Table, folds: Sequence[Fold]) -> float:
    """The mean held-out score of the target's constant model; minus infinity where it has none."""
    by_formula = _class_formula if table.target.is_classification else _number_formula
    scores = []
    for fold in folds:
        score = by_formula(scoring.standard, table, fold) if table.target.is_plain else None
        scores.append(_by_scorer(scoring, table, fold) if score is None else score)
    mean = float(np.mean(scores))
    return -np.inf if np.isnan(mean) else mean


def _class_formula(name: str | None, table: Table, fold: Fold) -> float | None:
    target, weights = table.target, table.row_weights
    totals = [np.bincount(target.values[rows], weights[rows], target.n_classes) for rows in fold]
    prior, tested = (total / total.sum() for total in totals)
    guess = int(prior.argmax())
    if name == "accuracy":
        return float(tested[guess])
    if name == "balanced_accuracy":
        return float((tested[guess] > 0) / np.count_nonzero(tested))
    f1_of_guess = float(2 * tested[guess] / (1 + tested[guess]))
    if name == "f1":
        return f1_of_guess if guess == positive_class(target) else 0.0
    if not (prior.all() and tested.all()):
        return None
    if name == "f1_macro":
        return f1_of_guess / target.n_classes
    if name == "neg_log_loss":
        return float(tested @ np.log(prior))
    return 0.5 if name and name.startswith("roc_auc") else None


def _number_formula(name: str | None, table: Table, fold: Fold) -> float | None:
    (train, test), y, weights = fold, table.target.values, table.row_weights
    errors = y[test] - np.average(y[train], weights=weights[train])
    shares = weights[test] / weights[test].sum()
    squared = float(shares @ errors**2)
    if name == "neg_mean_absolute_error":
        return -float(shares @ np.abs(errors))
    if name == "neg_mean_squared_error":
        return -squared
    if name == "neg_root_mean_squared_error":
        return -float(np.sqrt(squared))
    if name == "r2" and np.ptp(errors) > 0:
        return 1 - squared / float(shares @ (errors - shares @ errors) ** 2)
    return None


def _by_scorer(scoring: Scoring, table: Table, fold: Fold) -> float:
    (train, test), y, weights = fold, table.target.labels, table.weights
    blank = np.zeros((table.n_rows, 1))
    model = clone(scoring.constant_model or table.target.constant_model())
    model.fit(blank[train], y[train], table.row_weights[train])
    try:
        return scoring(model, blank[test], y[test], None if weights is None else weights[test])
    except (AttributeError, LookupError, TypeError, ValueError):
        # A user's scorer may read the real model's attributes, or the columns.
        return np.nan
