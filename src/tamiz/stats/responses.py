"""The target as the responses of a least-squares fit, for any kind of target.

A missing cell or a short follow-up tells less than other rows. A fit that ignored this would leave
the effect of what it allows for in proportion to that, and credit any column that goes with it.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from tamiz.data.standardise import standardise
from tamiz.data.table import Table
from tamiz.stats.association import midranks
from tamiz.stats.projection import Baseline, orthonormal, residuals, unit_length
from tamiz.utils.arrays import Floats, Ints

_LEVEL, _ROWS_PER_FITTED, _MOST_FITTED = 0.05, 20, 30


def responses_given(table: Table, terms: Floats, ranks: bool = False) -> Floats:
    """Responses, or their ranks, for a test that goes on to fit some terms with all rows alike."""
    weights = table.row_weights
    responses, precisions = table.target.working_responses(terms, weights)
    if ranks and not table.target.is_censored:
        responses = midranks(responses, weights)
    if precisions is None:
        return responses
    standardise(terms := np.array(terms), weights)
    return Baseline(weights, terms, np.arange(len(terms)), precisions).left_of(responses)


class Response(NamedTuple):
    """Its `values` are times the roots of the weights, and times any `factors`, by row."""

    values: Floats
    factors: Floats | None

    def take(self, rows: Ints) -> "Response":
        return Response(self.values[rows], None if self.factors is None else self.factors[rows])

    def weighed(self, terms: Floats, basis: Floats) -> tuple[Floats, Floats]:
        """Some terms and an orthonormal basis, with the rows weighed as for this response."""
        if self.factors is None:
            return terms, basis
        return terms * self.factors, orthonormal(basis * self.factors)

    def regression(self, predictors: Floats, basis: Floats) -> tuple[Floats, Floats]:
        """Predictors and a target of length 1, from `predictors` that the basis has left so."""
        if self.factors is not None:
            predictors, basis = self.weighed(predictors, basis)
            predictors = unit_length(residuals(predictors, basis))
        return predictors, unit_length(residuals(self.values[None], basis))[0]


def least_squares_responses(table: Table, terms: Floats, basis: Floats) -> list[Response]:
    """For a regression on `terms` of length 1 and a `basis`, both times the weights' roots.

    Least squares stands for Cox's model only near its fit, so that takes in the strongest terms.
    """
    weights, roots = table.row_weights, np.sqrt(table.row_weights)
    fitted = basis
    if table.target.is_censored:
        n_rows = table.rows.counts.sum()
        left = unit_length(responses_given(table, basis / roots) * roots)[0]
        z_scores = np.abs(terms @ left) * np.sqrt(n_rows)
        best = np.argsort(-z_scores)[: min(int(n_rows // _ROWS_PER_FITTED), _MOST_FITTED)]
        strong = best[z_scores[best] > -special.ndtri(_LEVEL / 2 / len(terms))]
        fitted = np.vstack([basis, terms[strong]])
    responses, precisions = table.target.working_responses(fitted / roots, weights)
    standardise(responses := responses.copy(), weights)
    if precisions is None:
        return [Response(values * roots, None) for values in responses]
    pairs = zip(responses, np.sqrt(precisions), strict=True)
    return [Response(values * factors * roots, factors) for values, factors in pairs]
