"""`MixedNB`: the log-likelihood of a subset is the sum of its columns'."""

from functools import partial
from typing import Any

import numpy as np

from tamiz.data.table import Table
from tamiz.models.incremental.base import EncodedFold, FastModel, Job, Trained, native_categories
from tamiz.models.incremental.linear import number
from tamiz.models.naive_bayes import Likelihoods
from tamiz.utils.arrays import Floats, Ints


class MixedBayes(FastModel):
    output = "likelihood"

    def __init__(self, estimator: Any, table: Table) -> None:
        self.alpha = number(estimator, "alpha", low=1e-300)
        self.var_smoothing = number(estimator, "var_smoothing", low=1e-300)
        self.categories = native_categories(estimator, table)

    def train(self, fold: EncodedFold) -> Trained:
        likelihoods = Likelihoods.learn(
            fold.train, fold.categories, fold.y, fold.weights, self.alpha, self.var_smoothing
        )
        terms = np.empty((len(fold.test), fold.n_outputs, fold.test.shape[1]))
        for column, values in enumerate(fold.test):
            terms[column] = likelihoods.of(column, values)
        return _Terms(likelihoods.log_priors, terms)

    def n_bytes(self, n_encoded: int, n_train: int, n_test: int, n_outputs: int) -> int:
        return 8 * n_encoded * n_outputs * n_test


class _Terms(Trained):
    """The test rows' log-likelihoods, by column, class and row."""

    def __init__(self, log_priors: Floats, terms: Floats) -> None:
        self.log_priors = log_priors
        self.terms = terms

    def jobs(self, subset: Ints, candidates: Ints, adding: bool, out: Floats) -> list[Job]:
        return [partial(self._add if adding else self._remove, subset, candidates, out)]

    def seconds(self, subset: Ints) -> float:
        return 1e-9 * float(self.terms[0].size)

    def _sum(self, columns: Ints) -> Floats:
        return np.asarray(self.log_priors[:, None] + self.terms[columns].sum(axis=0))

    def _add(self, subset: Ints, candidates: Ints, out: Floats) -> None:
        np.add(self.terms[candidates], self._sum(subset), out=out)

    def _remove(self, subset: Ints, candidates: Ints, out: Floats) -> None:
        # A column that is constant in a class has terms near 1e9, so none is ever subtracted: each
        # candidate gets the sum of the candidates before it, and then of those after it.
        terms = self.terms[candidates]
        out[:] = self._sum(np.setdiff1d(subset, candidates))
        out[1:] += terms[:-1].cumsum(axis=0)
        out[:-1] += terms[:0:-1].cumsum(axis=0)[::-1]
