"""What is left of some terms after a least-squares fit to others.

A term is a row of its matrix. Without `weights`, the sums of products are plain ones.
"""

import copy
from typing import Any, Self

import numpy as np
from scipy import linalg

from tamiz.utils.arrays import Array, Bools, Floats, Ints

ROUNDING = 1e-10
"""A share of a length, or of a Gram matrix's eigenvalue, that is no more than rounding noise."""

_DEPENDENT = 1e-7  # the share of a term that earlier ones leave, below which it adds no direction


def squares(terms: Array, weights: Floats | None = None) -> Array:
    """Each term's squared length."""
    if weights is None:
        return np.asarray(np.einsum("ij,ij->i", terms, terms))
    return np.asarray(np.square(terms) @ weights)


def unit_length(terms: Array) -> Array:
    """Each term at length 1, unless it is all zeros."""
    lengths = np.sqrt(squares(terms))[:, None]
    return np.asarray(terms / np.where(lengths > 0, lengths, 1))


def orthonormal(terms: Array, weights: Floats | None = None) -> Floats:
    """Orthonormal terms that span the same space."""
    roots = np.ones(terms.shape[1]) if weights is None else np.sqrt(weights)
    terms = terms * roots
    terms = terms[squares(terms) > ROUNDING**2 * (roots @ roots)]
    if not len(terms := unit_length(terms)):
        return terms
    terms *= np.linspace(1, 1 - _DEPENDENT, len(terms))[:, None]  # lest rounding pick the pivot
    basis, triangle, _ = linalg.qr(
        terms.T, overwrite_a=True, mode="economic", pivoting=True, check_finite=False
    )
    basis /= roots[:, None]
    return np.ascontiguousarray(basis.T[np.abs(np.diag(triangle)) > _DEPENDENT])


def with_intercept(terms: Floats, weights: Floats) -> Floats:
    """An `orthonormal` basis of a constant and some terms."""
    centred = terms - (terms @ weights / weights.sum())[:, None]
    constant = np.full((1, len(weights)), weights.sum() ** -0.5)
    return np.concatenate([constant, orthonormal(centred, weights)])


def residuals(terms: Array, basis: Floats, weights: Floats | None = None) -> Array:
    """Each term less its fit to an `orthonormal` basis, on the rows where it is known.

    A missing value becomes 0, and so does a whole term of which only rounding noise is left.
    """
    weighted = basis if weights is None else basis * weights
    precision = np.result_type(terms, np.float32)
    coefficients = terms @ weighted.astype(precision, copy=False).T
    is_known = ~np.isnan(terms[incomplete := np.isnan(coefficients).any(axis=1)])
    if len(is_known):
        terms = np.where(np.isnan(terms), 0, terms)
        inverses = np.linalg.pinv(_grams(is_known, basis, weighted), ROUNDING, True)
        coefficients[incomplete] = np.einsum("cij,cj->ci", inverses, terms[incomplete] @ weighted.T)
    left = terms - coefficients @ basis.astype(precision, copy=False)
    left[incomplete] *= is_known
    rounding = max(ROUNDING, 1000 * float(np.finfo(precision).eps))
    left[squares(left, weights) <= rounding**2 * squares(terms, weights)] = 0
    return np.asarray(left)


def ranks_where_known(is_known: Bools, basis: Floats, weights: Floats) -> Ints:
    """For each row of `is_known`, the number of coefficients that the basis has on those rows."""
    ranks = np.full(len(is_known), len(basis))
    if len(incomplete := np.flatnonzero(~is_known.all(axis=1))):
        grams = _grams(is_known[incomplete], basis, basis * weights)
        ranks[incomplete] = np.linalg.matrix_rank(grams, ROUNDING, hermitian=True)
    return ranks


def _grams(is_known: Bools, basis: Floats, weighted: Floats) -> Floats:
    """For each row of `is_known`, the basis's products on those rows."""
    known = is_known.astype(np.float64)
    return np.stack([known @ (basis * term).T for term in weighted], axis=1)


class Baseline:
    """A constant and some centred terms, from which those of any one owner are quickly left out.

    What is fitted to it may be dense or sparse. `precisions` are by response and row.
    """

    def __init__(
        self, weights: Floats, terms: Floats, owners: Ints, precisions: Floats | None = None
    ) -> None:
        self.weights, self._precisions = weights, () if precisions is None else precisions
        self._terms, self._owners = np.vstack([np.ones(len(weights)), terms]), np.append(-1, owners)
        self._weighted = np.ascontiguousarray((self._terms * weights).T)
        self._gram = self._terms @ self._weighted
        self._grams = [self._terms * by_row @ self._weighted for by_row in self._precisions]
        self._use(np.ones(len(self._owners), bool))

    def _use(self, is_used: Bools) -> None:
        sizes, directions = np.linalg.eigh(self._gram * np.outer(is_used, is_used))
        is_real = sizes > ROUNDING * sizes[-1]
        self._is_used, self._to_basis = is_used, directions[:, is_real] / np.sqrt(sizes[is_real])
        self.rank = int(is_real.sum())

    def without(self, owner: int) -> Self:
        rest = copy.copy(self)
        rest._use(self._owners != owner)
        return rest

    @property
    def terms(self) -> Floats:
        """Without the constant."""
        return self._terms[self._is_used][1:]

    def coordinates(self, terms: Any) -> Floats:
        """The fit to each, in an orthonormal basis."""
        return np.asarray(terms @ self._weighted @ self._to_basis)

    def residuals(self, terms: Floats) -> Floats:
        return np.asarray(terms - self.coordinates(terms) @ self._to_basis.T @ self._terms)

    def left_of(self, responses: Floats) -> Floats:
        """Their `residuals`. With precisions, those of a fit weighted by them, and times them."""
        if not self._grams:
            return self.residuals(responses)
        left, is_used = [], self._is_used
        for response, by_row, gram in zip(responses, self._precisions, self._grams, strict=True):
            inverse = np.linalg.pinv(gram * np.outer(is_used, is_used), ROUNDING, hermitian=True)
            left.append(
                by_row * (response - response * by_row @ self._weighted @ inverse @ self._terms)
            )
        return np.array(left)
