"""What is to be predicted: the `Target` protocol."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

from tamiz.data.targets.losses import Loss
from tamiz.utils.arrays import Array, Bools, Floats, Ints
from tamiz.utils.errors import InputError, listing

Task = Literal["classification", "regression"]
Part = tuple["Target", Ints | None]
"""One column of a target, on the rows where it is known, which are listed unless they are all."""

NAME_SEPARATOR = ", "
"""In the `name` of a target of several columns."""

_REGRESSION_ENDINGS = ("r2", "variance", "error", "deviance", "absolute_error_score")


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
        return self.with_labels(np.concatenate([self.labels, y])), np.ones(len(y), bool)

    def check_varies(self) -> None:
        if self.values.min() < self.values.max():
            return
        what = "one class" if self.is_classification else "one value"
        raise InputError(
            f"The target has only {what}, {str(self.labels[0])!r}, in its {len(self.values):,} "
            "sample(s), so no column can tell anything about it. Check which column is the target."
        )
