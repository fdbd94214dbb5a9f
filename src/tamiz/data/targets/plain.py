"""Targets of one column: classes and numbers, and telling them apart."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

from tamiz.data.distribution import label_text
from tamiz.data.targets.base import Target, Task
from tamiz.data.targets.losses import Loss, SquaredError, Tweedie, usual_loss
from tamiz.utils.arrays import Array, Bools, Floats, Ints
from tamiz.utils.errors import InputError, check_choice

# Whole numbers are classes when there are few of them, or when they run like codes.
_FEW_VALUES = 20
_MOST_CODES = 100
_ROWS_PER_CODE = 5
# A class with more of the rows than this makes the others rare.
DOMINANT_SHARE = 2 / 3
# The ROC AUC of a class with fewer rows than this has a standard error of over 0.06.
_ROWS_TO_SCORE = 20
_LONG_TAIL = 2  # the skewness of an exponential distribution
_MOST_STRAY_LABELS = 0.02
_ROWS_PER_WILD_VALUE, _WILD_GAP = 200, 10


class Classes(Target):
    """Labels, with the log loss and ROC AUC."""

    task, holds, is_plain = "classification", "classes", True
    criteria = "'cfs', 'info-gain', 'anova-f' or 'mahalanobis'"
    default_ranking, quick_ranking, linear_model = "info-gain", "anova-f", "logistic"

    def take_responses(self, rows: Ints | slice) -> Floats:
        """An indicator of each class. Two classes need only the second's."""
        codes = np.arange(self.n_classes == 2, self.n_classes)
        return np.asarray(self.values[rows] == codes[:, None], np.float64)

    @property
    def response_freedom(self) -> Floats:
        return np.ones(1) if self.n_classes <= 2 else 1 - self._sizes / len(self.values)

    def loss(self, weights: Floats) -> Loss:
        return usual_loss(self.values, weights, self.n_classes)

    @property
    def scoring(self) -> str:
        return "roc_auc" if self.n_classes == 2 else "roc_auc_ovr"

    def score(self, predictions: Floats, test: Ints, weights: Floats, among: Ints | slice) -> float:
        """The mean ROC AUC of each class against the rest. A `tiny` one counts by its rows."""
        codes = np.arange(self.n_classes == 2, self.n_classes)
        y, weights = self.values[test], weights[test]
        areas = np.array([area_under_roc(predictions[:, at], y == at, weights) for at in codes])
        says = np.where(self.tiny, self._sizes, self._sizes[~self.tiny].mean())[codes]
        is_scored = ~np.isnan(areas)
        return (
            float(np.average(areas[is_scored], weights=says[is_scored]))
            if is_scored.any()
            else np.nan
        )

    def scores_beside(
        self, predictions: Floats, test: Ints, weights: Floats, among: Ints | slice
    ) -> dict[str, float]:
        is_right = predictions.argmax(axis=1) == self.values[test]
        return {"accuracy": float(np.average(is_right, weights=weights[test]))}

    def stray_rows(self) -> Ints:
        """Those of tiny classes beside two others, if they are a tiny share of the rows too."""
        is_stray = self.tiny[self.values]
        are_few = is_stray.mean() <= _MOST_STRAY_LABELS
        return np.flatnonzero(is_stray & are_few & (np.count_nonzero(~self.tiny) > 1))

    @property
    def tiny(self) -> Bools:
        """By class, whether it has too few rows to be scored, where another has enough."""
        return np.asarray(self._sizes < min(_ROWS_TO_SCORE, self._sizes.max()))

    @cached_property
    def _sizes(self) -> Ints:
        return np.bincount(self.values, minlength=self.n_classes)

    @property
    def strata(self) -> Ints:
        return self.values

    def default_scoring(self, weights: Floats | None = None) -> str:
        """Accuracy barely moves from a constant's where one class has most of the rows."""
        shares = np.bincount(self.values, weights)
        return "accuracy" if shares.max() <= DOMINANT_SHARE * shares.sum() else self.scoring

    def constant_model(self) -> Any:
        from sklearn.dummy import DummyClassifier

        return DummyClassifier(strategy="prior")

    def take(self, rows: Array) -> Self:
        taken = super().take(rows)
        is_present = np.bincount(taken.values, minlength=self.n_classes) > 0
        if is_present.all():
            return taken
        codes = (np.cumsum(is_present) - 1)[taken.values]
        return replace(taken, values=codes, classes=self.classes[is_present])

    def followed_by(self, y: Any) -> tuple[Target, Bools]:
        more = make_target(y, "classification")
        known = {label_text(label): code for code, label in enumerate(self.classes.tolist())}
        codes = np.array([known.get(label_text(label), -1) for label in more.classes.tolist()])
        codes = codes[more.values]
        values = np.append(self.values, codes[codes >= 0])
        return replace(self, values=values, labels=self.classes[values]), codes >= 0


class Quantity(Target):
    """Numbers, with the squared error and R2."""

    task, holds, is_plain = "regression", "numbers", True
    criteria = "'cfs', 'correlation', 'r2' or 'bic'"

    def take_responses(self, rows: Ints | slice) -> Floats:
        """The numbers from 0 to 1, so that no square overflows or vanishes."""
        return np.asarray((self.values[None, rows] - self.values.min()) / self._span)

    @cached_property
    def _span(self) -> float:
        return float(np.ptp(self.values)) or 1.0

    def loss(self, weights: Floats) -> Loss:
        return SquaredError(self.responses[0], weights, float(self.values.min()), self._span)

    @property
    def scoring(self) -> str:
        return "r2"

    def score(self, predictions: Floats, test: Ints, weights: Floats, among: Ints | slice) -> float:
        """The share of the deviance that is explained."""
        loss = self.loss(weights)
        whole = loss.take(np.arange(len(weights))[among])
        if not np.ptp(whole.y):
            return np.nan
        return 1 - loss.take(test).mean(loss.raw_of(predictions)) / whole.mean(
            whole.repeated(whole.constant())
        )

    def default_scoring(self, weights: Floats | None = None) -> str:
        return "r2"

    def for_scoring(self, scoring: str) -> Target:
        if not scoring.endswith(("deviance", "log_error", "squared_error", "r2")):
            return self
        is_relative = scoring.endswith(("deviance", "log_error")) and self.values.min() >= 0
        return (Amount if is_relative else Quantity)(
            self.values, self.classes, self.labels, self.name
        )

    def stray_rows(self) -> Ints:
        return np.flatnonzero(_are_wild(self.values))

    def followed_by(self, y: Any) -> tuple[Target, Bools]:
        return super().followed_by(make_target(y, "regression").labels)


class Amount(Quantity):
    """Counts or money, whose spread grows with their mean. The loss is Tweedie's deviance."""

    def loss(self, weights: Floats) -> Loss:
        amounts = self.values / self._mean
        positive = amounts[(amounts > 0) & (weights > 0)]
        # By Laplace's rule of succession, the zeros may hide one more usual amount.
        n_zeros = np.count_nonzero(weights) - len(positive)
        least = min(positive.mean() / (n_zeros + 1), positive.min()) if len(positive) else 0
        return Tweedie(amounts, weights, self._mean, least)

    @cached_property
    def _mean(self) -> float:
        return float((self.values / self._span).mean() * self._span) or 1.0

    @property
    def scoring(self) -> str:
        return "d2_tweedie"

    def followed_by(self, y: Any) -> tuple[Target, Bools]:
        target, is_taken = super().followed_by(y)
        if (least := target.values.min()) < 0:
            raise InputError(
                f"The target was read as counts or money, and here it holds {least:g}. Correct "
                "that, or set `scoring='r2'`."
            )
        return target, is_taken


def area_under_roc(values: Floats, is_positive: Bools, weights: Floats) -> float:
    """The chance that a positive row has a higher value than a negative one. A tie counts half."""
    ranks = np.unique(values, return_inverse=True)[1]
    positive, negative = (
        np.bincount(ranks, weights * side) for side in (is_positive, ~is_positive)
    )
    n_pairs = positive.sum() * negative.sum()
    return float(positive @ (negative.cumsum() - negative / 2) / n_pairs) if n_pairs else np.nan


def as_quantity(labels: Array, name: str | None) -> Quantity:
    """An `Amount` if none is negative, and they are mostly zeros or have a long tail."""
    kind, numbers = Quantity, np.asarray(labels, np.float64)
    if len(numbers) and numbers.min() >= 0 and numbers.max() > 0:
        usual = numbers[~_are_wild(numbers)]
        deviations = (usual - usual.min()) / (np.ptp(usual) or 1)
        deviations -= deviations.mean()
        squares = np.square(deviations)
        has_tail = (squares * deviations).mean() > _LONG_TAIL * squares.mean() ** 1.5
        if has_tail or 2 * np.count_nonzero(usual) < len(usual):
            kind = Amount
    return kind(numbers, np.empty(0), numbers, name)


def _are_wild(numbers: Floats) -> Bools:
    """Dixon's rule: a few values beyond a gap that is many times the range of all the others."""
    count = len(numbers) // _ROWS_PER_WILD_VALUE + 1
    ordered = np.sort(numbers)
    low, high = ordered[0], ordered[-1]
    if len(numbers) >= _ROWS_TO_SCORE * count and ordered[count] < ordered[-1 - count]:
        tops, bottoms = ordered[-1 - count :], ordered[count::-1]
        above = np.diff(tops) / _WILD_GAP > tops[:-1] - ordered[count]
        below = -np.diff(bottoms) / _WILD_GAP > ordered[-1 - count] - bottoms[:-1]
        high = tops[above.argmax()] if above.any() else high
        low = bottoms[below.argmax()] if below.any() else low
    return np.asarray((numbers < low) | (numbers > high))


def make_target(y: Any, task: Task | None = None, leaning: Task | None = None) -> Target:
    """Of one column. `leaning` is the task of the user's model, which may settle numbers."""
    check_choice("task", task, (None, "classification", "regression"))
    if isinstance(y, Target):
        return y
    name = getattr(y, "name", None)
    name = None if name in (None, "") else str(name)
    column = _as_series(y)
    if n_missing := int(column.isna().sum()):
        raise InputError(
            f"The target y has {n_missing:,} missing value(s) (NaN). Drop those rows, or fill "
            "them in."
        )
    if (
        column.dtype == object
        and len(column)
        and isinstance(column.iloc[0], tuple | list | np.ndarray)
    ):
        raise _several_targets(len(column.iloc[0]))
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    labels = column if isinstance(column.dtype, pd.StringDtype) else _plain(column)
    numeric = labels.dtype.kind in "biuf"
    if numeric and np.isinf(labels).any():
        raise InputError("The target y holds infinity. Drop those rows, or replace the values.")
    has_fractions = numeric and bool((labels.astype(float) % 1).any())
    if task is None and numeric and not declared and (leaning == "regression" or not has_fractions):
        task = leaning
    is_open = task is None and numeric and not declared and not has_fractions
    if task is None:
        continuous = numeric and not declared and _looks_continuous(labels.to_numpy(np.float64))
        task = "regression" if continuous else "classification"
    if task == "regression":
        return as_quantity(_as_numbers(labels), name)
    # scikit-learn's classifiers take only whole numbers or text as labels.
    if not numeric or has_fractions:
        labels = labels.astype(str)
    codes, classes = pd.factorize(labels, sort=True)
    classes = classes.to_numpy()
    return Classes(codes.astype(np.int64), classes, classes[codes], name, has_fractions, is_open)


def _plain(column: pd.Series) -> pd.Series:
    """With the simplest type that holds the values. Dates become numbers."""
    given = column.to_numpy()
    labels = pd.Series(given.astype(given.dtype.newbyteorder("="))).infer_objects()
    return as_seconds(labels) if labels.dtype.kind in "Mm" else labels


def as_seconds(dates: pd.Series) -> pd.Series:
    """Dates as seconds since 1970, and durations as seconds."""
    if dates.dtype.kind == "M":
        dates = dates - pd.Timestamp(0, tz=dates.dt.tz).as_unit("s")
    return dates.dt.total_seconds()


def _several_targets(count: int) -> InputError:
    return InputError(
        f"y should be a 1d array here, and `y` has {count} values for each row. A selector takes "
        "several targets as a data frame, and a survival time as a structured array."
    )


def _as_series(y: Any) -> pd.Series:
    if isinstance(y, pd.Series):
        return y
    # A list goes through objects, or a NaN among its strings would become the class "nan".
    array = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    if array.dtype.names or (array.ndim == 2 and array.shape[1] > 1):
        raise _several_targets(len(array.dtype.names or array.T))
    if array.ndim == 0 or (array.ndim > 1 and array.shape[1:] != (1,)):
        raise InputError(f"y should be a 1d array, one target per row; its shape is {array.shape}.")
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported: the target must be real.")
    return pd.Series(column_or_1d(array, warn=True))


def _as_numbers(labels: pd.Series) -> Array:
    numbers = pd.to_numeric(labels, errors="coerce")
    if numbers.isna().any():
        raise InputError(
            f"Regression needs a numeric target, and this one holds "
            f"{labels[numbers.isna()].iloc[0]!r}. Leave out `task`."
        )
    return np.array(numbers, dtype=np.float64)


def _looks_continuous(values: Array) -> bool:
    distinct, sizes = np.unique(values, return_counts=True)
    if len(distinct) <= 2:
        return False
    if (distinct % 1 != 0).any():
        return True
    has_gaps = distinct[-1] - distinct[0] >= len(distinct)
    are_codes = distinct[0] in (0, 1) and not has_gaps
    if len(distinct) <= _FEW_VALUES:
        return len(distinct) > len(values) / 2 and not (are_codes and len(distinct) < len(values))
    return not (are_codes and len(distinct) <= _MOST_CODES and sizes.min() >= _ROWS_PER_CODE)
