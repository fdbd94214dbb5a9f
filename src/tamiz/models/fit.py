"""Train a user's model on some rows and columns, and score it on other rows."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone

from tamiz.data.folds import Fold
from tamiz.data.frames import has_single_precision, is_frame, take_rows
from tamiz.data.table import Columns, Table
from tamiz.models.preprocessor import Preparation
from tamiz.models.scoring import make_scoring
from tamiz.models.tags import (
    reads_only_numbers,
    shares_a_generator,
    steps_of,
    task_of,
    weight_parameters,
)
from tamiz.utils.arrays import Array, Floats, Ints
from tamiz.utils.cluster import is_in_worker
from tamiz.utils.errors import InputError, listing

# A Dask worker may have several threads, and two fits at once would draw each other's numbers.
_one_generator = threading.RLock()


class Trainer:
    """One checked, seeded estimator with its scoring, on one table. It is picklable.

    Its models take the columns as the user gave them: ``table.original(columns)``.
    """

    def __init__(self, estimator: Any, table: Table, scoring: Any = None, seed: int = 0) -> None:
        check_model(estimator, table)
        self.estimator = seeded(estimator, seed)
        self.table = table
        self.scoring = make_scoring(scoring, table.target)
        self.preparation = Preparation(self.estimator, table)

    def quickest(self, columns: Ints | tuple[int, ...]) -> "Trainer":
        """A trainer with the same scores on these columns, whose models may not take the frame."""
        return self if self.table.nominal[list(columns)].any() else self._on_array or self

    @cached_property
    def _on_array(self) -> "Trainer | None":
        """scikit-learn takes longer to check a frame than to train a simple model."""
        table, scoring = self.table, self.scoring.standard
        if not (is_frame(table.source) and scoring and reads_only_numbers(self.estimator)):
            return None
        if has_single_precision(table.source) and table.matrix.dtype != np.float32:
            return None
        numbers = replace(table, source=table.matrix, has_names=False)
        return Trainer(self.estimator, numbers, scoring)

    def fit(self, columns: Columns, rows: Ints | None = None) -> Any:
        """A new model, trained on some rows or on all."""
        return self.fit_to(columns, *self.sample(self.table.original(columns), rows))

    def fit_to(self, columns: Columns, X: Any, y: Array, weights: Floats | None) -> Any:
        """A new model, trained on a `sample` of these columns."""
        return fit_weighted(clone(self.preparation.model(columns)), X, y, weights)

    def score(self, model: Any, columns: Columns, rows: Ints) -> float:
        """The score of a trained model on some rows."""
        return self.scoring(model, *self.sample(self.table.original(columns), rows))

    def held_out(self, columns: Columns, folds: list[Fold]) -> list[float]:
        """For each fold, the score on its test rows of a model trained on its training rows."""
        X = self.table.original(columns)
        return [
            self.scoring(self.fit_to(columns, *self.sample(X, train)), *self.sample(X, test))
            for train, test in folds
        ]

    def sample(self, X: Any, rows: Ints | None) -> tuple[Any, Array, Floats | None]:
        """Some rows (or all) of `X`, of the target's labels and of the weights."""
        labels, weights = self.table.target.labels, self.table.weights
        if rows is None:
            return X, labels.copy(), None if weights is None else weights.copy()
        return take_rows(X, rows), labels[rows], None if weights is None else weights[rows]

    @contextmanager
    def naming_failures(self, columns: Ints | tuple[int, ...]) -> Iterator[None]:
        """Turn the error of the model or the scoring into one line that names the columns."""
        try:
            yield
        except InputError:
            raise
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise InputError(
                f"{model_name(self.estimator)} failed on the columns "
                f"{listing(self.table.names[list(columns)])}: {cause}. Change `model` "
                "or `scoring`."
            ) from error


def fit_weighted(model: Any, X: Any, y: Array, weights: Floats | None) -> Any:
    """Fit `model` itself. Weights are frequencies, so every step that takes them gets them."""
    with _one_generator if is_in_worker() and shares_a_generator(model) else nullcontext():
        if weights is None:
            model.fit(X, y)
            return model
        with config_context(enable_metadata_routing=False):
            model.fit(X, y, **dict.fromkeys(weight_parameters(model), weights))
        return model


def check_model(estimator: Any, table: Table) -> None:
    """Refuse what is no estimator, is for the other task, or cannot take the table's weights."""
    if isinstance(estimator, type):
        raise InputError(f"The model must be an instance: write {estimator.__name__}().")
    if not (hasattr(estimator, "fit") and hasattr(estimator, "get_params")):
        raise InputError(f"The model must be a scikit-learn estimator, not {estimator!r}.")
    name, task = model_name(estimator), task_of(estimator)
    if task not in (None, table.target.task):
        has = "classes" if table.target.is_classification else "numbers"
        raise InputError(
            f"{name} is for {task}, and the target is read as {has}. Use a model for "
            f"{table.target.task}; or, if that reading is wrong, `task={task!r}`."
        )
    if table.weights is not None and not weight_parameters(estimator):
        raise InputError(
            f"{name} takes no row weights (`sample_weight`). Leave them out, or use a model that "
            "takes them, such as logistic or ridge regression, naive Bayes or a forest."
        )


def seeded(estimator: Any, seed: int) -> Any:
    """An unfitted copy in which every `random_state` that was None is `seed`."""
    copy = clone(estimator)
    unseeded = [
        name
        for name, value in copy.get_params().items()
        if value is None and name.rpartition("__")[2] == "random_state"
    ]
    if unseeded:
        copy.set_params(**dict.fromkeys(unseeded, seed % 2**32))
    return copy


def is_fragile(estimator: Any) -> bool:
    """A discriminant fails on columns that are constant in the classes, or outnumber their rows."""
    return model_name(estimator).endswith("DiscriminantAnalysis")


def model_name(estimator: Any) -> str:
    """The class of the step that predicts, for a message."""
    return type(steps_of(estimator)[-1]).__name__
