"""The covariates as the terms that a test allows for."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy import special

from tamiz.data.table import Table
from tamiz.stats.projection import orthonormal, residuals, squares, with_intercept
from tamiz.stats.shapes import on_both_scales
from tamiz.stats.terms import Terms, regressors
from tamiz.utils.arrays import Floats
from tamiz.utils.errors import InputError
from tamiz.utils.parallel import Context

_FEW_CURVES, _BEND_LEVEL = 4, 0.001
_MOST_CURVES, _ROWS_PER_TERM, _MOST_TERMS = 9, 15, 200


def covariate_terms(table: Table, curved: bool = False) -> Floats:
    """Their `regressors`, with every level.

    If `curved`, a numeric one also gets a cubic spline where the target plainly bends with it.
    """
    if (covariates := table.covariates) is None:
        return np.empty((0, table.n_rows))
    terms = regressors(covariates, Context(), most_levels=table.n_rows)
    splines = [_spline(values, _FEW_CURVES) for values in _numbers(terms, covariates) if curved]
    needed = (spline for spline in splines if _bends(table, terms.values, spline))
    return np.concatenate([terms.values, *needed])


def covariate_basis(table: Table, context: Context, forced: Sequence[int] = ()) -> Floats:
    """Orthonormal terms for a constant, the covariates and some `forced` columns, times the roots
    of the weights.

    It is for a guarantee. So as far as the rows allow, every numeric covariate is a cubic spline,
    and each pair of covariate terms has a product: what these miss could be credited to a column.
    """
    parts, n_rows = [np.ones((1, table.n_rows))], table.rows.counts.sum()
    if (covariates := table.covariates) is not None:
        terms = regressors(covariates, context, most_levels=table.n_rows)
        room = min(int(n_rows // _ROWS_PER_TERM), _MOST_TERMS) - len(terms)
        parts += [terms.values, *_curves_and_products(terms, covariates, room)]
    if len(forced):
        parts.append(regressors(table.select(list(forced)), context, on_both_scales).values)
    weights = table.row_weights
    basis = orthonormal(np.vstack(parts) * np.sqrt(weights / weights.mean()))
    if len(basis) > 1 and len(basis) + 2 > n_rows:
        raise InputError(
            f"The columns in `adjust_for` and `keep` need {len(basis):,} coefficients, which "
            f"leaves too few of the {table.n_rows:,} rows to test anything. Give fewer."
        )
    return basis


def _curves_and_products(terms: Terms, covariates: Table, room: int) -> list[Floats]:
    numbers = _numbers(terms, covariates)
    n_curves = min(max(room, 0) // max(len(numbers), 1), _MOST_CURVES)
    found = [curve for values in numbers for curve in _spline(values, n_curves)]
    n_products = (len(terms) ** 2 - int(terms.widths @ terms.widths)) // 2
    if n_products <= room - len(found):
        by_column = np.split(terms.values, terms.starts[1:-1])
        found += [a * b for one, other in combinations(by_column, 2) for a in one for b in other]
    return found


def _numbers(terms: Terms, covariates: Table) -> Floats:
    return np.asarray(terms.values[terms.starts[:-1][~covariates.nominal]])


def _spline(values: Floats, n_curves: int) -> Floats:
    """The terms of a cubic spline beyond the straight one, with knots at even quantiles."""
    knots = np.quantile(values, np.linspace(0, 1, max(n_curves, 2))[1:-1])
    return np.vstack([values**2, values**3, np.maximum(values - knots[:, None], 0) ** 3])[:n_curves]


def _bends(table: Table, straight: Floats, curves: Floats) -> bool:
    """Whether the curves explain more of the target than the straight terms, by an F test."""
    targets, weights = table.target.responses, table.row_weights
    bases = [with_intercept(terms, weights) for terms in (straight, np.vstack([straight, curves]))]
    before, after = (squares(residuals(targets, basis, weights), weights) for basis in bases)
    n_added, freedom = len(bases[1]) - len(bases[0]), table.rows.counts.sum() - len(bases[1])
    if n_added < 1 or freedom < 2 * n_added or not before.all():
        return False
    p_values = special.betainc(freedom / 2, n_added / 2, np.minimum(after / before, 1))
    return bool(p_values.min() * len(targets) < _BEND_LEVEL)
