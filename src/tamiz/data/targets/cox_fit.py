"""Cox regression with no penalty: its score, its information and its fit."""

import numpy as np
from scipy import sparse

from tamiz.data.targets.risk_sets import CoxLoss
from tamiz.utils.arrays import Floats

_NEGLIGIBLE = 1e-9
_MOST_STEPS, _MOST_HALVINGS, _TOLERANCE = 25, 20, 1e-12


class CoxScores:
    """The score and the information of any terms, under a model with these raw predictions.

    If it `corrects_ties`, tied events are drawn without replacement, as in the log-rank test.
    """

    def __init__(self, loss: CoxLoss, raw: Floats, corrects_ties: bool = False) -> None:
        self.loss, self._hazards = loss, loss.hazards(raw[None])
        self._totals = loss.at_risk(self._hazards)
        self._members = sparse.csr_array(
            (loss.weights * self._hazards, (loss.steps, np.arange(len(raw))))
        )
        self._expected = loss.expected_events(raw[None])
        self._shares = counts = loss.n_events
        if corrects_ties:
            sizes = loss.at_risk(np.ones(len(raw)))
            left = (sizes - counts) / np.maximum(sizes - 1, _NEGLIGIBLE)
            self._shares = counts * np.where(counts > 1, left, 1)
        self._exposures = self._hazards * np.cumsum(self._shares / self._totals)[loss.steps]

    def means(self, terms: Floats) -> Floats:
        """Terms by steps: the mean among the rows at risk, weighted by their hazards."""
        sums = (self._members @ terms.T).T
        return np.asarray(sums[:, ::-1].cumsum(axis=1)[:, ::-1] / self._totals)

    def score(self, terms: Floats) -> Floats:
        return np.asarray(terms @ (self.loss.weights * (self.loss.events - self._expected)))

    def information(self, first: Floats, second: Floats) -> Floats:
        products = first @ (second * self.loss.weights * self._exposures).T
        return np.asarray(products - self.means(first) @ (self.means(second) * self._shares).T)

    def variances(self, terms: Floats) -> Floats:
        """The diagonal of their `information`."""
        squares = np.square(terms) @ (self.loss.weights * self._exposures)
        return np.asarray(squares - np.square(self.means(terms)) @ self._shares)

    def influences(self, terms: Floats) -> Floats:
        """Terms by rows: Lin's and Wei's score residuals, without the rows' weights."""
        loss, means = self.loss, self.means(terms)
        passed = np.cumsum(means * loss.n_events / self._totals, axis=1)[:, loss.steps]
        at_event = loss.events * (terms - means[:, loss.steps])
        return np.asarray(at_event - terms * self._expected + passed * self._hazards)


def fit_cox(terms: Floats, loss: CoxLoss) -> tuple[Floats, bool]:
    """The coefficients, by Newton's method, and whether they settled. They may be infinite."""
    coefficients = np.zeros(len(terms))
    for _ in range(_MOST_STEPS if len(terms) else 0):
        raw = coefficients @ terms
        sets = CoxScores(loss, raw)
        step = inverse_of(sets.information(terms, terms)) @ sets.score(terms)
        if step @ step < _TOLERANCE:
            return coefficients + step, True
        for _ in range(_MOST_HALVINGS):
            if loss.mean((raw + step @ terms)[None]) <= loss.mean(raw[None]) + _TOLERANCE:
                break
            step /= 2
        coefficients = coefficients + step
    return coefficients, not len(terms)


def inverse_of(information: Floats) -> Floats:
    if not information.size:
        return information
    return np.asarray(np.linalg.pinv(information, _NEGLIGIBLE, hermitian=True))
