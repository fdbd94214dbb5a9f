"""What is to be predicted: the `Target` protocol, classes and numbers, and telling them apart."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

from tamiz.data.distribution import label_text
from tamiz.data.losses import Loss, SquaredError, Tweedie, usual_loss
from tamiz.utils.arrays import Array, Bools, Floats, Ints
from tamiz.utils.errors import InputError, check_choice, listing

Task = Literal["classification", "regression"]
Part = tuple["Target", Ints | None]
"""One column of a target, on the rows where it is known, which are listed unless they are all."""

NAME_SEPARATOR = ", "
"""In the `name` of a target of several columns."""

# Whole numbers are classes when there are few of them, or when they run like codes.
_FEW_VALUES = 20
_MOST_CODES = 100
_ROWS_PER_CODE = 5
# A class with more of the rows than this makes the others rare.
DOMINANT_SHARE = 2 / 3
# The ROC AUC of a class with fewer rows than this has a standard error of over 0.06.
_ROWS_TO_SCORE = 20
_REGRESSION_ENDINGS = ("r2", "variance", "error", "deviance", "absolute_error_score")
_LONG_TAIL = 2  # the skewness of an exponential distribution
_MOST_STRAY_LABELS = 0.02
_ROWS_PER_WILD_VALUE, _WILD_GAP = 200, 10


@dataclass(frozen=True, eq=False)
class Target(ABC):
    """What is to be predicted. Other code asks a target, and never asks which kind it is.

    A new kind needs the class attributes, `take_responses`, `loss` and `score`.

    Attributes
    ----------
    values : ndarray
        One number for each row: a class code (int64, into the sorted `classes`), or a float64.
        A target of several columns has the first of its `cells` here.
    classes : ndarray
        Every one has a row. Empty where there are none.
    labels : ndarray
        What a scikit-learn model is trained on: the classes as they were given, or the numbers.
    has_fractions : bool
        Whether the classes were fractions, which `labels` has as text.
    may_be_quantity : bool
        Whether the classes are whole numbers that nobody declared to be labels.
    task : str
        The kind's name, as `Tags.tasks` has it.
    holds : str
        What the target holds, for a message.
    is_plain : bool
        Whether the responses are just the `values`, or indicators of them. Quicker code then
        applies.
    is_censored : bool
        Whether the responses' spread follows how long each row was watched. Only their mean then
        tells: not their ranks, nor their products with a column whose effect they still hold.
    criteria : str
        Some that take it, for a message.
    default_ranking, quick_ranking : str
        The filter that suits any columns, and a quicker one for numeric columns only.
    linear_model : str
        Among the named models, the penalised linear one.
    scoring : str
        The name of `score`; scikit-learn's, where that has one.
    """

    values: Array
    classes: Array
    labels: Array
    name: str | None = None
    has_fractions: bool = False
    may_be_quantity: bool = False

    task: ClassVar[str]
    holds: ClassVar[str]
    is_plain: ClassVar[bool] = False
    is_censored: ClassVar[bool] = False
    criteria: ClassVar[str] = "'auto', 'correlation' or 'all-relevant'"
    default_ranking: ClassVar[str] = "correlation"
    quick_ranking: ClassVar[str] = "correlation"
    linear_model: ClassVar[str] = "ridge"

    @abstractmethod
    def take_responses(self, rows: Ints | slice) -> Floats:
        """Outputs by some rows: the numbers with which a column that tells is correlated."""

    @abstractmethod
    def loss(self, weights: Floats) -> Loss:
        """What the learners minimise, on all rows."""

    @property
    @abstractmethod
    def scoring(self) -> str: ...

    @abstractmethod
    def score(self, predictions: Floats, test: Ints, weights: Floats, among: Ints | slice) -> float:
        """How good `Loss.predictions` for the `test` rows are. Higher is better; NaN if undefined.

        `weights` are of all rows. A share that is explained is of the variation `among` some rows.
        """

    def scores_beside(
        self, predictions: Floats, test: Ints, weights: Floats, among: Ints | slice
    ) -> dict[str, float]:
        """By name, what to show beside the `score`."""
        return {}

    def can_score(self, rows: Ints) -> bool:
        """Whether some rows differ enough for a `score` among them."""
        return bool(len(rows) and np.ptp(self.values[rows]) > 0)

    @property
    def cells(self) -> Floats:
        """Columns by rows: all that was given, as numbers. Rows with one target agree in all."""
        return np.asarray(self.values[None], np.float64)

    def parts(self) -> list[Part]:
        """Each column as a target of its own, for the checks that look at one column."""
        return [(self, None)]

    def say_class(self, part: "Target", code: int) -> str:
        """For a message: one class of one of the `parts`, or one of the target's own `strata`."""
        if not part.n_classes:
            return "one kind of target"
        return f"class {listing([part.classes[code]])}" + f" of {part.name!r}" * (part is not self)

    @property
    def trend(self) -> "Target | None":
        """The numbers that a test should try first, if the classes have an order."""
        return None

    @property
    def summary(self) -> str:
        """The kind in a few words, for a reader."""
        return f"{self.task}, {self.n_classes:,} classes" if self.n_classes else self.task

    @property
    def responses(self) -> Floats:
        return self.take_responses(slice(None))

    def working_responses(self, terms: Floats, weights: Floats) -> tuple[Floats, Floats | None]:
        """Responses for least squares on some terms; and the precision of each in each row, unless
        that is the same in all."""
        return self.responses, None

    @property
    def response_labels(self) -> list[Any]:
        """The classes; or, of several targets, what each response stands for."""
        return list(self.classes.tolist())

    @property
    def response_freedom(self) -> Floats:
        """By output, the share of a degree of freedom that its response stands for."""
        return np.ones(len(self.take_responses(slice(1))))

    @property
    def strata(self) -> Ints:
        """By row, the stratum whose share a fold or a sample should keep."""
        return np.zeros(len(self.values), np.int64)

    @property
    def is_classification(self) -> bool:
        """For code that only classes reach, such as entropies and scikit-learn's classifiers."""
        return self.task == "classification"

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    def default_scoring(self, weights: Floats | None = None) -> str:
        """The scikit-learn scoring of a user's model, if they name none."""
        return self.scoring

    def constant_model(self) -> Any:
        """The scikit-learn model that reads no column."""
        from sklearn.dummy import DummyRegressor

        return DummyRegressor()

    @property
    def model_task(self) -> str:
        """The task of the named models that take it."""
        return self.task

    def why_unsuited(self, model: Any, task: str | None) -> str | None:
        """What follows the name of a user's model for a `task`, if it cannot learn this."""
        if task in (None, self.task):
            return None
        return (
            f"is for {task}, and the target is read as {self.holds}. Use a model for "
            f"{self.task}; or, if that reading is wrong, `task={task!r}`"
        )

    def predictions_of(self, model: Any, X: Any) -> Floats:
        """A user's model's, as `Loss.predictions` gives the learners'. Not for classes."""
        predictions = np.asarray(model.predict(X), np.float64)
        return predictions.reshape(len(predictions), -1)

    def with_labels(self, labels: Array) -> Self:
        """The same kind for other rows, of which a scorer has the `labels`. Not for classes."""
        return replace(self, values=labels, labels=labels)

    def score_model(
        self, model: Any, X: Any, y: Array, sample_weight: Floats | None = None
    ) -> float:
        """`score` as a scikit-learn scorer, for a target that scikit-learn has none for."""
        rows, weights = (
            np.arange(len(y)),
            np.ones(len(y)) if sample_weight is None else sample_weight,
        )
        return self.with_labels(y).score(self.predictions_of(model, X), rows, weights, rows)

    def check_scoring(self, name: str) -> None:
        """Refuse a scikit-learn scoring that is for another task."""
        if name.endswith(_REGRESSION_ENDINGS) == self.is_classification:
            other = "regression" if self.is_classification else "classification"
            raise InputError(
                f"The scoring {name!r} is for {other}, and the task is {self.task}. Change "
                f"`scoring`; or, if the target is misread, set `task={other!r}`."
            )

    def weighted(self, weights: Floats | None) -> Self:
        """The same target with its table's weights, if its responses depend on them."""
        return self

    def with_quantities(self, is_quantity: Callable[["Target"], bool]) -> Self:
        """Of several targets, those classes read as numbers that pass a test."""
        return self

    def for_scoring(self, scoring: str) -> "Target":
        """The same target, with the loss that suits a scikit-learn scoring best."""
        return self

    def stray_rows(self) -> Ints:
        """The few rows whose target looks like a slip or a code for "unknown"."""
        return np.empty(0, np.int64)

    def take(self, rows: Array) -> Self:
        """The target of some rows, or of all rows in another order."""
        return replace(self, values=self.values[rows], labels=self.labels[rows])

    def followed_by(self, y: Any) -> tuple["Target", Bools]:
        """The same kind of target, of its own rows and then of more; and which of those it has.

        It leaves out a row that no model of its own rows could predict, such as a new class's.
        """
        more = make_target(y, self.task)  # type: ignore[arg-type]
        values = np.concatenate([self.values, more.values])
        labels = np.concatenate([self.labels, more.labels])
        return replace(self, values=values, labels=labels), np.ones(len(more.values), bool)

    def as_quantity(self) -> "Quantity":
        """The same target, with its labels as numbers."""
        return _as_quantity(self.labels.astype(np.float64), self.name)

    def check_varies(self) -> None:
        if self.values.min() < self.values.max():
            return
        what = "one class" if self.is_classification else "one value"
        raise InputError(
            f"The target has only {what}, {str(self.labels[0])!r}, in its {len(self.values):,} "
            "sample(s), so no column can tell anything about it. Check which column is the target."
        )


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


def _as_quantity(numbers: Floats, name: str | None) -> Quantity:
    """An `Amount` if none is negative, and they are mostly zeros or have a long tail."""
    kind = Quantity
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
        return _as_quantity(_as_numbers(labels), name)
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
