"""The scikit-learn transformer that makes new columns."""

import math
import os
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from tamiz.data.alerts.diagnostics import diagnose
from tamiz.data.frames import ColumnsInMixin, as_source, is_frame, take_rows
from tamiz.data.readings.units import named_subjects
from tamiz.data.table import Table
from tamiz.data.targets.base import Task
from tamiz.data.validation import make_table
from tamiz.engine.budget import Budget
from tamiz.extraction.base import (
    Extraction,
    Inputs,
    Projection,
    Sample,
    row_blocks,
)
from tamiz.extraction.registry import as_method, lone_classes
from tamiz.persistence.extraction import as_extraction, read_extraction
from tamiz.persistence.format import Fields, write_document
from tamiz.persistence.settings import as_settings, check_complete
from tamiz.utils.arrays import Array, Floats
from tamiz.utils.errors import InputError, listing
from tamiz.utils.parallel import seed_from


class FeatureExtractor(ColumnsInMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Make a few new columns from all of the old ones.

    Categories become indicators, missing values take the column's mean, and all are standardised.

    Parameters
    ----------
    method : {"pca", "fisher", "bhattacharyya", "kernel-pca", "kernel-fisher"}
        The two of principal components need no target; the others need classes.
    n_components : int, optional
        The number of new columns. Fisher's methods give at most one fewer than the classes. By
        default two, or one where there cannot be two.
    gamma : float, optional
        For the kernel ``exp(-gamma * distance ** 2)``. By default, 1 over the number of inputs.
    nominal : list of columns, optional
        Columns to treat as categories, whatever they hold.
    task : str, optional
        ``"classification"`` or ``"regression"``. By default it follows from the target.
    random_state : int, optional
        The seed that draws the rows from which a large table's kernel is approximated.
    weight_type : {"frequency", "sampling"}, optional
        As for `FeatureSelector`.

    Attributes
    ----------
    score_ : float
        J of the new space, for every method the Bhattacharyya criterion on the rows of `fit`. NaN
        without classes, or with a class of one row.
    loadings_ : DataFrame
        For linear methods, the weight of each standardised column (or ``column=level``) in each
        component.
    n_components_ : int
    notes_ : list of str
    n_features_in_, feature_names_in_
        As in scikit-learn.

    See Also
    --------
    FeatureSelector : Keeps some of the old columns, which stay interpretable.

    References
    ----------
    Fukunaga (1990). Introduction to Statistical Pattern Recognition, 2nd edition.

    Williams and Seeger (2001). Using the Nystroem method to speed up kernel machines.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from tamiz import FeatureExtractor
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> extractor = FeatureExtractor("fisher", n_components=2).fit(X, y)
    >>> extractor.transform(X).shape, extractor.loadings_["fisher1"].idxmax()
    ((178, 2), 'flavanoids')
    """

    _extraction: Extraction

    def __init__(
        self,
        method: str = "pca",
        n_components: int | None = None,
        *,
        gamma: float | None = None,
        nominal: Any = None,
        task: Task | None = None,
        random_state: Any = 0,
        weight_type: str | None = None,
    ) -> None:
        self.method = method
        self.n_components = n_components
        self.gamma = gamma
        self.nominal = nominal
        self.task = task
        self.random_state = random_state
        self.weight_type = weight_type

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the components.

        Parameters
        ----------
        X : array, sparse matrix or frame
        y : array, optional
            The classes. The methods of principal components use them only for `score_`.
        sample_weight : array, optional
            Each row's weight: a frequency or a sampling weight, by `weight_type`.

        Returns
        -------
        FeatureExtractor
            Itself.
        """
        return self.fit_table(self._diagnosed_table(X, y, sample_weight))

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Floats:
        """Learn the components, and give those of the same rows.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.

        Returns
        -------
        ndarray
            Rows by components, unless `set_output` asks for a frame.
        """
        table = self._diagnosed_table(X, y, sample_weight)
        components = self._learn(table, Budget())
        # The table lacks any rows of weight 0.
        return components if table.rows.given is None else self.transform(X)

    def _diagnosed_table(self, X: Any, y: Any, sample_weight: Any) -> Table:
        table = self.table_of(X, y, sample_weight)
        if self.needs_classes:
            diagnose(table)
        return table

    @property
    def needs_classes(self) -> bool:
        return as_method(self.method).supervised

    def table_of(self, X: Any, y: Any, sample_weight: Any = None) -> Table:
        check_complete(self)
        task = self.task
        if not as_method(self.method).supervised and (y is None or _is_several(y)):
            # A table has a target. This one has no classes, so nothing reads it.
            X = as_source(X)
            if X.shape[0] == 1:
                raise InputError("X has 1 sample, and components need at least two rows.")
            y, task = np.arange(X.shape[0]), "regression"
        table = make_table(
            X,
            y,
            sample_weight=sample_weight,
            nominal=self.nominal,
            task=task,
            weight_type=self.weight_type,
            independent_rows=True,
            takes_quantity=not self.needs_classes,
        )
        labels = named_subjects(table) | (table.role == "identifier")
        labels[table.find(self.nominal, "nominal")] = False
        return replace(table, identifier=table.identifier | labels)

    def fit_table(self, table: Table, budget: Budget | None = None) -> Self:
        """Fit on a table whose task and column types are settled, such as a training fold.

        There is no best so far, so a budget that runs out raises its `Stop`.
        """
        self._learn(table, budget or Budget())
        return self

    def _learn(self, table: Table, budget: Budget) -> Floats:
        """Fit, and return the components of the table's rows."""
        self.__dict__.pop("_extraction", None)
        method, target = as_method(self.method), table.target
        method.check(table, self.n_components, self.gamma)
        seed = seed_from(self.random_state)
        inputs, values = Inputs.learn(table)
        classes = target.values if target.is_classification else np.zeros(table.n_rows, np.int64)
        names, poll = inputs.names(table.names), budget.poll
        sample = Sample(values, table.row_weights, classes, names, seed, poll, _notes(table))
        projection, components = method.learn(sample, self.n_components, self.gamma)
        score = _score(table, sample, components)
        self._remember(
            Extraction(method.name, table.schema, inputs, projection, score, sample.notes)
        )
        return components

    def _remember(self, extraction: Extraction) -> None:
        self._remember_columns(extraction.columns)
        self._extraction = extraction
        self.score_, self.notes_ = extraction.score, extraction.notes

    @property
    def n_components_(self) -> int:
        return int(self._extraction.projection.directions.shape[1])

    @property
    def loadings_(self) -> pd.DataFrame:
        if not (self.__sklearn_is_fitted__() and self._is_linear):
            raise AttributeError("Only an extractor fitted with a linear method has loadings_.")
        inputs, directions = self._extraction.inputs, self._extraction.projection.directions
        unused = np.setdiff1d(np.arange(self.n_features_in_), inputs.columns)
        weights = np.pad(directions, ((0, len(unused)), (0, 0)))
        names = pd.Index(
            [*inputs.names(self.schema.names), *self.schema.names[unused]], tupleize_cols=False
        )
        order = np.argsort(np.concatenate([inputs.owners, unused]), kind="stable")
        return pd.DataFrame(weights, names, self.get_feature_names_out()).iloc[order]

    @property
    def _is_linear(self) -> bool:
        return isinstance(self._extraction.projection, Projection)

    def transform(self, X: Any) -> Floats:
        """Compute the components of some rows.

        Parameters
        ----------
        X : array, sparse matrix or frame
            A frame's columns are found by name, and those that did not vary in `fit` may be absent.

        Returns
        -------
        ndarray
            Rows by components, unless `set_output` asks for a frame.
        """
        check_is_fitted(self)
        inputs, projection = self._extraction.inputs, self._extraction.projection
        raw = self._take(X, inputs.columns)
        if sparse.issparse(raw):
            raw = raw.tocsr()
        elif not is_frame(raw) and raw.dtype.kind == "c":
            raise InputError("Complex data not supported: X must be real.")
        self._check_dates(raw, inputs.columns)
        inputs.warn_of_new_labels(raw, self.schema.names)
        components = np.empty((raw.shape[0], self.n_components_))
        for rows in row_blocks(raw.shape[0], len(inputs.scales)):
            block = take_rows(raw, np.arange(rows.start, rows.stop)) if is_frame(raw) else raw[rows]
            components[rows] = projection(inputs.values(block))
        return components

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the components.

        Parameters
        ----------
        input_features : array of str, optional
            Only checked against the names that `fit` saw.

        Returns
        -------
        ndarray of str
            The method's name and a number: ``pca1``, ``pca2``.
        """
        check_is_fitted(self)
        self._names_in(input_features)
        stem = self._extraction.method.replace("-", "_")
        return np.array([f"{stem}{at + 1}" for at in range(self.n_components_)], object)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a linear extraction as JSON, with its settings and score, for `tamiz.load`.

        Parameters
        ----------
        path : str or path
        """
        check_is_fitted(self)
        if not self._is_linear:
            raise InputError(
                f"An extraction by {self._extraction.method!r} cannot be saved, because "
                "it holds rows of the table. Use a linear method: 'pca', 'fisher' or "
                "'bhattacharyya'."
            )
        write_document(path, "extraction", as_extraction(self._extraction, as_settings(self)))

    def restore(self, document: Fields) -> None:
        """Take on what `fit` gave the extractor that was saved as `document`."""
        self._remember(read_extraction(document))

    def needed_names(self) -> list[Any] | None:
        """The columns that `transform` needs. None after a fit on an array: all, by position."""
        return (
            list(self.schema.names[self._extraction.inputs.columns])
            if self.schema.has_names
            else None
        )

    def nominal_names(self) -> list[Any]:
        """The needed columns that hold labels, which a file's reader must leave as text."""
        columns, nominal = self._extraction.inputs.columns, self._extraction.columns.nominal
        return list(self.schema.names[columns[nominal[columns]]])

    def known_labels(self) -> dict[Any, Any]:
        """By name, the labels that `fit` saw in each of those columns."""
        inputs = self._extraction.inputs
        pairs = zip(self.schema.names[inputs.columns], inputs.preparer.levels, strict=True)
        return {name: labels for name, labels in pairs if labels}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_extraction")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        with suppress(InputError):
            tags.target_tags.required = as_method(self.method).supervised
        return tags


def _is_several(y: Any) -> bool:
    """Whether `y` has several columns, as when a pipeline ends in a model with several outputs."""
    return sum(getattr(y, "shape", ())[1:]) > 1


def _notes(table: Table) -> list[str]:
    varies = table.low < table.high
    columns = {
        "Identifiers were left out: {}.": table.identifier,
        "Constant or empty columns were left out: {}.": ~varies & ~table.identifier,
        "Missing values were filled with the column's mean in {}.": varies & table.has_missing,
    }
    return [
        note.format(listing(table.names[applies]))
        for note, applies in columns.items()
        if applies.any()
    ]


def _score(table: Table, sample: Sample, components: Floats) -> float:
    if not table.target.is_classification:
        return math.nan
    if lone := lone_classes(table):
        sample.notes.append(f"J is not defined, since class {lone} has a single row.")
        return math.nan
    return sample.distance(components)
