"""The column to predict, and whether it holds classes or a quantity."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

from tamiz.utils.arrays import Array, Floats, Ints
from tamiz.utils.errors import InputError, check_choice

Task = Literal["classification", "regression"]

# Whole numbers are classes when there are few of them, or when they run like codes.
_FEW_VALUES = 20
_MOST_CODES = 100
_ROWS_PER_CODE = 5
# A class with more of the rows than this makes the others rare.
DOMINANT_SHARE = 2 / 3


@dataclass(frozen=True, eq=False)
class Target(ABC):
    """What is to be predicted. Each kind of target owns the defaults of its task.

    Attributes
    ----------
    values : ndarray
        Class codes (int64, into the sorted `classes`), or numbers (float64).
    classes : ndarray
        Every one has a row. Empty for a quantity.
    labels : ndarray
        What a scikit-learn model is trained on: the classes as they were given, or the numbers.
    has_fractions : bool
        Whether the classes were fractions, which `labels` has as text.
    may_be_quantity : bool
        Whether the classes are whole numbers that nobody declared to be labels.
    holds : str
        What the target holds, for a message.
    default_ranking, quick_ranking : str
        The filter that suits any columns, and a quicker one for numeric columns only.
    linear_model : str
        The name of the penalised linear model for the task.
    """

    values: Array
    classes: Array
    labels: Array
    name: str | None = None
    has_fractions: bool = False
    may_be_quantity: bool = False

    task: ClassVar[Task]
    holds: ClassVar[str]
    default_ranking: ClassVar[str]
    quick_ranking: ClassVar[str]
    linear_model: ClassVar[str]

    @property
    def is_classification(self) -> bool:
        return self.task == "classification"

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    @abstractmethod
    def strata(self) -> Ints:
        """By row, the stratum whose share a fold or a sample should keep."""

    @abstractmethod
    def default_scoring(self, weights: Floats | None = None) -> str:
        """The scikit-learn scoring for a user who names none."""

    @abstractmethod
    def constant_model(self) -> Any:
        """The model that reads no column, whose score is the level of chance."""

    def take(self, rows: Array) -> Self:
        """The target of some rows, or of all rows in another order."""
        return replace(self, values=self.values[rows], labels=self.labels[rows])

    def as_quantity(self) -> "Quantity":
        """The same target, with its labels as numbers."""
        numbers = self.labels.astype(np.float64)
        return Quantity(numbers, np.empty(0), numbers, self.name)

    def check_varies(self) -> None:
        if self.values.min() < self.values.max():
            return
        what = "one class" if self.is_classification else "one value"
        raise InputError(
            f"The target has only {what}, {str(self.labels[0])!r}, in its {len(self.values):,} "
            "sample(s), so no column can tell anything about it. Check which column is the target."
        )


class Classes(Target):
    task, holds = "classification", "classes"
    default_ranking, quick_ranking, linear_model = "info-gain", "anova-f", "logistic"

    @property
    def strata(self) -> Ints:
        return self.values

    def default_scoring(self, weights: Floats | None = None) -> str:
        """Accuracy barely moves from a constant's where one class has most of the rows."""
        shares = np.bincount(self.values, weights)
        if shares.max() <= DOMINANT_SHARE * shares.sum():
            return "accuracy"
        return "roc_auc" if self.n_classes == 2 else "roc_auc_ovr"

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


class Quantity(Target):
    task, holds = "regression", "numbers"
    default_ranking, quick_ranking, linear_model = "correlation", "correlation", "ridge"

    @property
    def strata(self) -> Ints:
        return np.zeros(len(self.values), np.int64)

    def default_scoring(self, weights: Floats | None = None) -> str:
        return "r2"

    def constant_model(self) -> Any:
        from sklearn.dummy import DummyRegressor

        return DummyRegressor()


def make_target(y: Any, task: Task | None = None, leaning: Task | None = None) -> Target:
    """`leaning` is the task of the user's model. It settles what numbers are, where it can."""
    check_choice("task", task, (None, "classification", "regression"))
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
        numbers = _as_numbers(labels)
        return Quantity(numbers, np.empty(0), numbers, name)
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
        f"y should be a 1d array: tamiz takes one target, and `y` has {count} for each row. Select "
        "for one at a time. A survival time with its censoring is not supported."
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
    distinct = np.unique(values)
    if len(distinct) <= 2:
        return False
    if (distinct % 1 != 0).any():
        return True
    are_codes = distinct[0] in (0, 1) and distinct[-1] - distinct[0] == len(distinct) - 1
    if len(distinct) <= _FEW_VALUES:
        return len(distinct) > len(values) / 2 and not (are_codes and len(distinct) < len(values))
    rows_in_rarest = np.unique(values, return_counts=True)[1].min()
    return not (are_codes and len(distinct) <= _MOST_CODES and rows_in_rarest >= _ROWS_PER_CODE)
