"""A linear SVM on more columns than rows, trained on the rows' inner products.

The machine is the same, but one matrix product replaces libsvm's loops over the columns, and the
columns are standardised once for all steps.
"""

from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from tamiz.criteria.embedded.margins import multipliers
from tamiz.criteria.embedded.trained import variances
from tamiz.criteria.models.abilities import steps_of
from tamiz.criteria.models.folds import Fold
from tamiz.criteria.models.training import Trainer
from tamiz.support.arrays import Floats, Ints

_ALL_ROWS = -1


class GramSVM:
    """Gives what `squared_weights` gives for ``SVC(kernel="linear")``, alone or behind a scaler."""

    def __init__(self, trainer: Trainer, least_columns: int) -> None:
        *self.scalers, machine = steps_of(trainer.estimator)
        self.parameters = machine.get_params() | {"kernel": "precomputed"}
        self.trainer = trainer
        self.least_columns = least_columns
        self.values = trainer.table.block()
        self._moments: dict[int, Floats] = {}

    @classmethod
    def of(cls, trainer: Trainer, many_columns: int) -> Self | None:
        """The shortcut for subsets of more than `many_columns`, where it gives the same answer."""
        table, steps = trainer.table, steps_of(trainer.estimator)
        least_columns = max(many_columns, table.n_rows) + 1
        applies = (
            [type(step) for step in steps] in ([SVC], [StandardScaler, SVC])
            and steps[-1].kernel == "linear"
            and steps[-1].probability is not True
            and trainer.scoring.standard is not None
            and table.n_columns >= least_columns
            and not (table.is_sparse or table.has_gaps.any() or (table.n_levels > 2).any())
        )
        return cls(trainer, least_columns) if applies else None

    def suits(self, columns: Ints) -> bool:
        return len(columns) >= self.least_columns

    def scores(self, columns: Ints) -> Floats:
        return self._train(columns, np.arange(self.values.shape[1]), _ALL_ROWS)[2]

    def in_fold(self, columns: Ints, fold: Fold, number: int) -> tuple[float, Floats]:
        """The held-out score and the columns' scores. `number` is the fold's, for a cache."""
        train, test = fold
        machine, products, scores = self._train(columns, train, number)
        return self.trainer.scoring(machine, *self.trainer.sample(products, test)), scores

    def _train(self, columns: Ints, rows: Ints, number: int) -> tuple[Any, Floats, Floats]:
        """The machine, all rows' inner products with the training rows, and the scores."""
        is_first = number not in self._moments
        if is_first:
            self._moments[number] = self._standardisation(rows)
        means, scales, spreads = self._moments[number][:, columns]
        inputs = self.values[columns]
        if self.scalers:
            inputs -= means[:, None]
            inputs /= scales[:, None]
        products = (inputs.T @ inputs)[:, rows]
        with config_context(skip_parameter_validation=not is_first):
            machine = SVC(**self.parameters).fit(*self.trainer.sample(products, rows))
        signed = multipliers(machine)
        per_row = np.zeros((inputs.shape[1], len(signed)))
        np.add.at(per_row, rows[machine.support_], signed.T)
        return machine, products, np.square(inputs @ per_row).sum(axis=1) * spreads

    def _standardisation(self, rows: Ints) -> Floats:
        """Per column: what the scaler subtracts and divides by, and the variance after that."""
        table = self.trainer.table
        X, weights = self.values[:, rows].T, table.row_weights[rows]
        means, scales = np.zeros(table.n_columns), np.ones(table.n_columns)
        for scaler in self.scalers:
            fitted = StandardScaler().fit(X, sample_weight=weights)
            means = fitted.mean_ if scaler.with_mean else means
            scales = fitted.scale_ if scaler.with_std else scales
        return np.array([means, scales, variances(X, weights) / scales**2 * ~table.constant])
