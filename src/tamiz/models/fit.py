"""Train a user's model on some rows and columns, and score it on other rows."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.dummy import DummyRegressor

from tamiz.data.frames import has_single_precision, is_frame, take_rows
from tamiz.data.rows import Fold
from tamiz.data.table import Columns, Table
from tamiz.models.inner_folds import early_stopping_split, inner_folds
from tamiz.models.labels import CodedLabels, recode_class_weights
from tamiz.models.libraries import Validation, library_of
from tamiz.models.preparation import Preparation, behind, needs_class_codes
from tamiz.models.scoring import make_scoring
from tamiz.models.tags import (
    innermost,
    is_a,
    parts_of,
    reads_only_numbers,
    refuse_bare_catboost,
    shares_a_generator,
    steps_of,
    task_of,
    unfitted,
    weight_parameters,
)
from tamiz.utils.arrays import Array, Floats, Ints
from tamiz.utils.errors import InputError, listing

Sample = tuple[Any, Array, Floats | None]
"""Some rows of `X`, of the target's labels and of the weights."""

# Two fits on threads of one process would draw each other's random numbers.
_one_generator = threading.RLock()


class Trainer:
    """One checked, seeded estimator with its scoring, on one table. It is picklable.

    Its models take the columns as the user gave them: ``table.original(columns)``.
    """

    def __init__(self, estimator: Any, table: Table, scoring: Any = None, seed: int = 0) -> None:
        check_model(estimator, table)
        self.estimator = seeded(estimator, seed)
        self.table = table
        self.scoring = make_scoring(scoring, table.target, table.weights)
        self.seed = seed
        self.preparation = Preparation(self.estimator, table)
        library, model = self.preparation.library, innermost(self.estimator)[1]
        self._stops_early = bool(library and library.stops_early(model.get_params()))
        self._needs_codes = needs_class_codes(self.estimator)

    def quickest(self, columns: Ints | tuple[int, ...]) -> "Trainer":
        """A trainer with the same scores on these columns, whose models may not take the frame."""
        return self if self.table.nominal[list(columns)].any() else self._on_array or self

    @cached_property
    def _on_array(self) -> "Trainer | None":
        """The same trainer on an array, if safe. Checking a frame can take longer than a fit."""
        table, scoring = self.table, self.scoring.standard
        if not (is_frame(table.source) and scoring and reads_only_numbers(self.estimator)):
            return None
        if has_single_precision(table.source) and table.matrix.dtype != np.float32:
            return None
        numbers = replace(table, source=table.matrix, has_names=False)
        return Trainer(self.estimator, numbers, scoring, self.seed)

    def fit(self, columns: Columns, rows: Ints | None = None) -> Any:
        """A new model, trained on some rows or on all."""
        return self._fit(columns, self.table.original(columns), rows)

    def _fit(self, columns: Columns, X: Any, rows: Ints | None) -> Any:
        table, every = self.table, np.arange(self.table.n_rows) if rows is None else rows
        if not self._stops_early:
            return self._fit_sample(columns, self.sample(X, rows), every, None)
        train, held = early_stopping_split(table.rows, every, table.target.strata, self.seed)
        validation = Validation(*self.sample(X, held))
        return self._fit_sample(columns, self.sample(X, train), train, validation)

    def _fit_sample(
        self, columns: Columns, sample: Sample, rows: Ints | None, held: Validation | None
    ) -> Any:
        X, y, weights = sample
        index = columns if isinstance(columns, slice) else np.asarray(columns)
        owners, classes = np.arange(self.table.n_columns)[index], None
        if (preparer := self.preparation.preparer(columns, X)) is not None:
            X = preparer.fit_transform(X, sample_weight=weights)
            owners = owners[preparer.encoding_.owners]
            held = held and replace(held, X=preparer.transform(held.X))
        model = self.preparation.for_inputs(owners)
        if self._needs_codes and not _are_codes(np.unique(y)):
            classes, y = np.unique(y, return_inverse=True)
            held = held and replace(held, y=np.searchsorted(classes, held.y))
            recode_class_weights(model, classes, self.table.target.classes)
        keywords = {} if held is None else _validation_keywords(model, (X, y, weights), held)
        with inner_folds(model, self.table, rows):
            fit_weighted(model, X, y, weights, **keywords)
        return behind(preparer, model if classes is None else CodedLabels.around(model, classes))

    def score(self, model: Any, columns: Columns, rows: Ints) -> float:
        """The score of a trained model on some rows."""
        return self.scoring(model, *self.sample(self.table.original(columns), rows))

    def held_out(self, columns: Columns, folds: list[Fold]) -> list[float]:
        """For each fold, the score on its test rows of a model trained on its training rows."""
        X = self.table.original(columns)
        return [
            self.scoring(self._fit(columns, X, train), *self.sample(X, test))
            for train, test in folds
        ]

    def sample(self, X: Any, rows: Ints | None) -> Sample:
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
        except Exception as error:  # each library has errors of its own
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise InputError(
                f"{model_name(self.estimator)} failed on the columns "
                f"{listing(self.table.names[list(columns)])}: {cause}. Change `model` "
                "or `scoring`."
            ) from error


def fit_weighted(model: Any, X: Any, y: Array, weights: Floats | None, **keywords: Any) -> Any:
    """Fit `model` itself. Weights are frequencies, so every step that takes them gets them."""
    if weights is not None:
        keywords |= dict.fromkeys(weight_parameters(model), weights)
    with (
        _one_generator if shares_a_generator(model) else nullcontext(),
        config_context(enable_metadata_routing=False) if keywords else nullcontext(),
    ):
        model.fit(X, y, **keywords)
    return model


def _are_codes(classes: Array) -> bool:
    return classes.dtype.kind in "iu" and np.array_equal(classes, np.arange(len(classes)))


def _validation_keywords(estimator: Any, sample: Sample, held: Validation) -> dict[str, Any]:
    """The keywords of `fit` that hand the held-out rows to a model that stops early."""
    front, model, prefix = innermost(estimator)
    if front:  # a pipeline does not transform them, so a copy of its transformers does
        X, y, weights = sample
        for step in map(unfitted, front):
            keywords = {} if weights is None else dict.fromkeys(weight_parameters(step), weights)
            X = step.fit_transform(X, y, **keywords)
            held = replace(held, X=step.transform(held.X))
    for part in parts_of(estimator):
        if is_a(part, "TransformedTargetRegressor"):
            scaled = unfitted(part).set_params(regressor=DummyRegressor()).fit(*sample[:2])
            held = replace(held, y=np.ravel(scaled.transformer_.transform(held.y[:, None])))
    library = library_of(model)
    assert library is not None
    keywords = library.validation_keywords(model, held)
    return {prefix + name: value for name, value in keywords.items()}


def check_model(estimator: Any, table: Table) -> None:
    """Refuse what is no estimator, is for the other task, or cannot take the table's weights."""
    if isinstance(estimator, type):
        raise InputError(f"The model must be an instance: write {estimator.__name__}().")
    if not (hasattr(estimator, "fit") and hasattr(estimator, "get_params")):
        raise InputError(f"The model must be a scikit-learn estimator, not {estimator!r}.")
    refuse_bare_catboost(innermost(estimator)[1])
    name = model_name(estimator)
    if why := table.target.why_unsuited(estimator, task_of(estimator)):
        raise InputError(f"{name} {why}.")
    if table.weights is not None and not weight_parameters(estimator):
        raise InputError(
            f"{name} takes no row weights (`sample_weight`). Leave them out, or use a model that "
            "takes them, such as logistic or ridge regression, naive Bayes or a forest."
        )


def seeded(estimator: Any, seed: int) -> Any:
    """An unfitted, quiet copy in which every `random_state` that was None is `seed`.

    That includes the `random_state` of a splitter which a part has as a parameter.
    """
    copy = unfitted(estimator)
    changes = {}
    for name, value in copy.get_params().items():
        if value is None and name.rpartition("__")[2] == "random_state":
            changes[name] = seed % 2**32
        elif _is_unseeded_splitter(value):
            value.random_state = seed % 2**32  # in the copy's own splitter
    if changes:
        copy.set_params(**changes)
    for part in parts_of(copy):
        if (library := library_of(part)) and (quiet := library.quiet(part.get_params())):
            part.set_params(**quiet)
    return copy


def _is_unseeded_splitter(value: Any) -> bool:
    shuffles = hasattr(value, "get_n_splits") and getattr(value, "shuffle", True)
    return bool(shuffles) and getattr(value, "random_state", 0) is None


def is_fragile(estimator: Any) -> bool:
    """Whether a model fails on some ordinary subsets, as LDA and QDA do on singular ones."""
    return is_a(
        steps_of(estimator)[-1], "LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis"
    )


def model_name(estimator: Any) -> str:
    """The class of the step that predicts, for a message."""
    return type(steps_of(estimator)[-1]).__name__
