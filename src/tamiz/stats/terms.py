"""Raw columns as the numeric terms that the error-controlled methods regress on and test.

A term is a row of its matrix. Each entry is multiplied by the root of its row's weight, so that
plain sums of products are weighted ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Literal

import numpy as np
from scipy import linalg, special

from tamiz.data.preprocessing import MOST_LEVELS, commonest_levels
from tamiz.data.standardise import standardise
from tamiz.data.table import Table
from tamiz.engine.space import SearchSpace
from tamiz.stats.association import midranks
from tamiz.utils.arrays import Array, Bools, Floats, Ints
from tamiz.utils.errors import InputError
from tamiz.utils.memory import require_memory
from tamiz.utils.parallel import Context

Scale = Literal["given", "normal", "both"]

_NEGLIGIBLE = 1e-7
# The share of a number's variance that its normal scores miss: the least that matters, and, over
# the rows, the most that normal values give.
_LEAST_BEND, _BEND_BY_CHANCE = 0.01, 4
_ROWS_PER_COVARIATE_TERM = 15
_MOST_KNOTS, _MOST_COVARIATE_TERMS = 7, 200
_FEWER_COLUMNS = "Leave out the rarest columns, or use a sample of the rows."


@dataclass(frozen=True, eq=False)
class Terms:
    """`values` has a row for each term. `owners` ascends from 0, and every owner has a term.

    Each term that `is_twin` is the one before it, on another scale.
    """

    values: Array
    owners: Ints
    is_twin: Bools | None = None

    @cached_property
    def widths(self) -> Ints:
        return np.bincount(self.owners)

    @cached_property
    def starts(self) -> Ints:
        """Owner ``j`` has the terms from ``starts[j]`` up to ``starts[j + 1]``."""
        return np.concatenate([[0], np.cumsum(self.widths)])

    def of(self, owner: int) -> slice:
        return slice(int(self.starts[owner]), int(self.starts[owner + 1]))

    def highest(self, by_term: Array) -> Array:
        """By owner, the highest value among its terms, which are the first axis."""
        return np.asarray(np.maximum.reduceat(by_term, self.starts[:-1]))

    def total(self, by_term: Array) -> Array:
        """By owner, the sum over its terms, which are the first axis."""
        return np.asarray(np.add.reduceat(by_term, self.starts[:-1]))


def require_terms(table: Table, n_terms: int, bytes_each: int) -> None:
    """Refuse a table whose terms, which are dense, would not fit in memory."""
    what = f"Testing {table.n_columns:,} columns on {table.n_rows:,} rows"
    require_memory(bytes_each * n_terms * table.n_rows, what, _FEWER_COLUMNS)


def linear_terms(
    table: Table, context: Context, most_levels: int = MOST_LEVELS, scale: Scale = "given"
) -> Terms:
    """By column, terms of mean 0 and length 1, or of zeros if the column does not vary.

    A number gives itself, with its mean for a missing value, and an indicator of missing values.
    A category gives an indicator for each level but the commonest; missing is one more level.

    The `scale` is for numbers that are far from normal: as given, as normal scores, or both.
    """
    weights = table.row_weights
    least = _LEAST_BEND + _BEND_BY_CHANCE / weights.sum()
    most = np.clip(table.n_levels - 1, 1, most_levels) + table.has_missing
    require_terms(table, int(most.sum()), 32)

    def expand(columns: slice) -> tuple[Floats, list[int], list[int]]:
        block, widths = table.block(columns), [1] * (columns.stop - columns.start)
        scores = (
            {}
            if scale == "given"
            else _normal_scores(block, table.nominal[columns], weights, least)
        )
        if scores or (table.nominal[columns] | table.has_missing[columns]).any():
            parts = [
                _column_terms(values, nominal, weights, most_levels)
                for values, nominal in zip(block, table.nominal[columns], strict=True)
            ]
            for column, values in scores.items():
                parts[column] = np.vstack([values, parts[column][int(scale != "both") :]])
            block, widths = np.concatenate(parts), [len(part) for part in parts]
        standardise(block, weights)
        block *= np.sqrt(weights / weights.sum())
        return block, widths, [columns.start + column for column in scores if scale == "both"]

    blocks, widths, doubled = zip(*context.map(expand, table.block_slices()), strict=True)
    owners = np.repeat(np.arange(table.n_columns), np.concatenate(widths))
    is_twin = np.zeros(len(owners), bool)
    is_twin[np.searchsorted(owners, np.concatenate(doubled)) + 1] = True
    return Terms(np.concatenate(blocks), owners, is_twin)


def _normal_scores(
    block: Floats, nominal: Bools, weights: Floats, least: float
) -> dict[int, Floats]:
    """By number that is far from normal, the normal quantiles of its ranks.

    Those are the same on any monotone scale, and no wild value stands out of them. The measure is
    Shapiro and Francia's: their squared correlation with the values.
    """
    numbers = np.flatnonzero(~nominal)
    values = block[numbers]
    counts = np.maximum(~np.isnan(values) @ weights, 1e-300)
    ranks = midranks(values, weights)
    ranks -= (np.nan_to_num(ranks) @ weights / counts)[:, None]
    scores = special.ndtri(ranks / counts[:, None] + 0.5)
    standard = scores.copy()
    for rows in (values, standard):
        standardise(rows, weights)
    unexplained = 1 - np.square((values * standard) @ weights / weights.sum())
    is_far = (unexplained > least) & values.any(axis=1)
    return dict(zip(numbers[is_far].tolist(), scores[is_far], strict=True))


def _column_terms(values: Floats, nominal: bool, weights: Floats, most_levels: int) -> Floats:
    if not nominal:
        is_missing = np.isnan(values)
        if not is_missing.any():
            return values[None]
        varies = np.fmin.reduce(values) < np.fmax.reduce(values)
        return np.array([values, is_missing] if varies else [is_missing], np.float64)
    indicators = level_indicators(values, weights, most_levels)
    return (
        np.delete(indicators, np.argmax(indicators @ weights), 0)
        if indicators[1:].size
        else indicators
    )


def level_indicators(
    codes: Floats, weights: Floats, most_levels: int = MOST_LEVELS, dtype: type = np.float64
) -> Array:
    """One row for each level, with missing as a level. Beyond `most_levels`, the rest share one."""
    codes = np.nan_to_num(codes + 1)
    indicators = codes == commonest_levels(codes, weights, most_levels)[:, None]
    rest = ~indicators.any(axis=0)
    return np.array([*indicators, rest] if rest.any() else indicators, dtype)


def unit_terms(table: Table, space: SearchSpace, context: Context, scale: Scale = "given") -> Terms:
    """`linear_terms` of the columns that are not forced, owned by their place in `space.units`."""
    columns = np.array(space.columns(space.units), np.int64)
    terms = linear_terms(table.select(columns), context, scale=scale)
    return Terms(
        terms.values,
        np.searchsorted(space.units, space.unit_of[columns])[terms.owners],
        terms.is_twin,
    )


def target_terms(table: Table) -> Floats:
    """The target's responses: indicators of classes as they are, and numbers standardised."""
    responses = table.target.responses.copy()
    if not table.target.is_classification:
        standardise(responses, table.row_weights)
    return responses


def covariate_basis(table: Table, context: Context, forced: Sequence[int] = ()) -> Floats:
    """Orthonormal terms for a constant, the covariates and some `forced` columns.

    As far as the rows allow, a numeric covariate is also a cubic spline, and each pair of
    covariate terms has a product: what these miss could be credited to a column.
    """
    roots = np.sqrt(table.row_weights)
    parts, n_rows = [roots[None]], table.rows.counts.sum()
    if (covariates := table.covariates) is not None:
        terms = linear_terms(covariates, context, most_levels=table.n_rows)
        room = min(int(n_rows // _ROWS_PER_COVARIATE_TERM), _MOST_COVARIATE_TERMS)
        parts += [terms.values, *_curved_terms(terms, covariates, roots, room - len(terms.values))]
    if len(forced):
        parts.append(linear_terms(table.select(list(forced)), context, scale="both").values)
    basis = orthonormal(np.concatenate(parts))
    if len(basis) > 1 and len(basis) + 2 > n_rows:
        raise InputError(
            f"The columns in `adjust_for` and `keep` need {len(basis):,} coefficients, which "
            f"leaves too few of the {table.n_rows:,} rows to test anything. Give fewer."
        )
    return basis


def _curved_terms(terms: Terms, covariates: Table, roots: Floats, room: int) -> list[Floats]:
    plain = terms.values / roots
    numbers = plain[terms.starts[:-1][~covariates.nominal]]
    n_curves = min(max(room, 0) // max(len(numbers), 1), _MOST_KNOTS + 2) if len(numbers) else 0
    curves = []
    for values in numbers:
        knots = np.quantile(values, np.linspace(0, 1, max(n_curves, 2))[1:-1])
        curves += [values**2, values**3, *np.maximum(values - knots[:, None], 0) ** 3][:n_curves]
    n_products = (len(plain) ** 2 - int(terms.widths @ terms.widths)) // 2
    if n_products <= room - len(curves):
        for one, other in combinations(range(covariates.n_columns), 2):
            curves += [a * b for a in plain[terms.of(one)] for b in plain[terms.of(other)]]
    return [np.array(curves) * roots] if curves else []


def orthonormal(terms: Array) -> Floats:
    """Orthonormal terms that span the same space."""
    terms = np.array(terms, np.float64)
    lengths = np.linalg.norm(terms, axis=1, keepdims=True)
    terms /= np.where(lengths > 0, lengths, 1)
    basis, triangle, _ = linalg.qr(terms.T, mode="economic", pivoting=True, check_finite=False)
    return np.ascontiguousarray(basis.T[np.abs(np.diag(triangle)) > _NEGLIGIBLE])


def residuals(terms: Array, basis: Array) -> Array:
    """What an orthonormal `basis` leaves of each term: exactly 0 if that is only rounding."""
    basis = basis.astype(terms.dtype, copy=False)
    left = terms - (terms @ basis.T) @ basis
    rounding = max(_NEGLIGIBLE, 1000 * float(np.finfo(terms.dtype).eps))
    left[squares(left) <= rounding**2 * squares(terms)] = 0
    return np.asarray(left)


def squares(terms: Array) -> Array:
    """Each term's squared length."""
    return np.asarray(np.einsum("ij,ij->i", terms, terms))


def unit_length(terms: Array) -> Array:
    """Each term at length 1, unless it is all zeros."""
    lengths = np.sqrt(squares(terms))[:, None]
    return np.asarray(terms / np.where(lengths > 0, lengths, 1))
