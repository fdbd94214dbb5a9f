"""Columns, targets and covariates as rows of numbers, and what is left of them after a fit."""

import numpy as np
from scipy import special

from tamiz.data.table import Table
from tamiz.stats.arithmetic import quotient
from tamiz.utils.arrays import Array, Floats, Ints
from tamiz.utils.memory import require_memory

# A direction with less than this share of the variance is rounding noise.
_NEGLIGIBLE = 1e-10
_KNOTS, _BEND_LEVEL = (1 / 3, 2 / 3), 0.001


def indicators(codes: Array, most: int | None = None) -> tuple[Floats, Floats, Ints]:
    """One row for each category against the rest, NaN where the code is missing; the share of a
    degree of freedom that each stands for; and their codes.

    Two categories need one row. Only the `most` commonest get one.
    """
    is_known = ~np.isnan(codes)
    sizes = np.bincount(codes[is_known].astype(np.int64))
    present = np.flatnonzero(sizes)
    shares = 1 - sizes[present] / max(sizes.sum(), 1)
    if len(present) <= 2:
        present, shares = present[-1:], np.ones(len(present[-1:]))
    kept = np.sort(np.argsort(-sizes[present], kind="stable")[:most])
    require_memory(24 * len(kept) * len(codes), "One indicator for each level of a column")
    return np.where(is_known, codes == present[kept, None], np.nan), shares[kept], present[kept]


def target_design(table: Table) -> tuple[Floats, Floats, Ints]:
    """The target's responses, their shares of a degree of freedom, and their classes' codes."""
    target, responses = table.target, table.target.responses
    codes = np.arange(len(responses)) + max(target.n_classes - len(responses), 0)
    return responses, target.response_freedom, codes


def covariate_design(table: Table, curved: bool = False) -> Floats:
    """One row for each numeric covariate, each level of a nominal one, and where one is missing.

    If `curved`, a numeric one also gets a cubic spline where the target plainly bends with it.
    """
    rows = [np.empty((0, table.n_rows))]
    if (covariates := table.covariates) is None:
        return rows[0]
    curves = []
    for at in np.flatnonzero(~covariates.constant).tolist():
        values = covariates.block([at])
        if covariates.has_missing[at]:
            rows.append(np.isnan(values).astype(np.float64))
        if covariates.nominal[at]:
            values = indicators(values[0])[0]
        else:
            values = quotient(values - covariates.low[at], covariates.high[at] - covariates.low[at])
            curves += [_curves(values[0])] if curved else []
        rows.append(np.nan_to_num(values))
    straight = np.concatenate(rows)
    return np.concatenate([straight, *(own for own in curves if _bends(table, straight, own))])


def _curves(values: Floats) -> Floats:
    knots = np.nanquantile(values, _KNOTS)[:, None]
    curves = np.vstack([values**2, values**3, np.maximum(values - knots, 0) ** 3])
    return np.where(np.isnan(curves), 0, curves)


def _bends(table: Table, straight: Floats, curves: Floats) -> bool:
    """Whether the curves explain more of the target than the straight terms, by an F test."""
    targets, weights = target_design(table)[0], table.row_weights
    bases = [with_intercept(own, weights) for own in (straight, np.vstack([straight, curves]))]
    before, after = (residuals(targets, basis, weights) ** 2 @ weights for basis in bases)
    n_added, freedom = len(bases[1]) - len(bases[0]), table.rows.counts.sum() - len(bases[1])
    if n_added < 1 or freedom < 2 * n_added or not before.all():
        return False
    p_values = special.betainc(freedom / 2, n_added / 2, np.minimum(after / before, 1))
    return bool(p_values.min() * len(targets) < _BEND_LEVEL)


def orthonormal(design: Floats, weights: Floats) -> Floats:
    """Rows that span those of `design`, and are orthonormal under the weights."""
    root = np.sqrt(weights)
    lengths = np.sqrt(design**2 @ weights)
    is_real = lengths**2 > _NEGLIGIBLE**2 * weights.sum()
    scaled = design[is_real] * root / lengths[is_real, None]
    values, vectors = np.linalg.eigh(scaled @ scaled.T)
    kept = values > _NEGLIGIBLE * values.max(initial=0)
    return np.asarray((vectors[:, kept] / np.sqrt(values[kept])).T @ scaled / root)


def with_intercept(design: Floats, weights: Floats) -> Floats:
    """An `orthonormal` basis of the covariates and a constant."""
    centred = design - (design @ weights / weights.sum())[:, None]
    constant = np.full((1, len(weights)), weights.sum() ** -0.5)
    return np.concatenate([constant, orthonormal(centred, weights)])


def residuals(block: Floats, basis: Floats, weights: Floats) -> Floats:
    """Each row of `block` less its fit to an `orthonormal` basis, on the rows where it is known.

    A missing value becomes 0, and so does a whole row that the basis explains.
    """
    is_known = ~np.isnan(block)
    values = np.where(is_known, block, 0)
    coefficients = values @ (basis * weights).T
    if len(partial := np.flatnonzero(~is_known.all(axis=1))):
        inverses = np.linalg.pinv(_grams(is_known[partial], basis, weights), _NEGLIGIBLE, True)
        coefficients[partial] = np.einsum("cij,cj->ci", inverses, coefficients[partial])
    left = (values - coefficients @ basis) * is_known
    left[np.square(left) @ weights <= _NEGLIGIBLE**2 * (np.square(values) @ weights)] = 0
    return np.asarray(left)


def ranks_where_known(is_known: Array, basis: Floats, weights: Floats) -> Ints:
    """For each row of `is_known`, the number of coefficients that the basis has on those rows."""
    ranks = np.full(len(is_known), len(basis))
    if len(partial := np.flatnonzero(~is_known.all(axis=1))):
        grams = _grams(is_known[partial], basis, weights)
        ranks[partial] = np.linalg.matrix_rank(grams, _NEGLIGIBLE, hermitian=True)
    return ranks


def _grams(is_known: Array, basis: Floats, weights: Floats) -> Floats:
    """For each row of `is_known`, the basis's weighted products on those rows."""
    known = is_known * weights
    return np.stack([known @ (basis * own).T for own in basis], axis=1)
