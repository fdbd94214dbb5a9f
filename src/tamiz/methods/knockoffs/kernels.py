"""The compiled loops that regress each term on its neighbours, and draw its knockoff.

A term is a row. Unit ``u`` has the terms from ``starts[u]`` up to ``starts[u + 1]``, and
``neighbours[u]`` lists terms of other units, with -1 for an empty slot.
"""

import numpy as np

from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.jit import kernel

_FREE_ORDER = {"reassoc", "contract"}
_NEGLIGIBLE = 1e-14


@kernel(fastmath=_FREE_ORDER)
def _sweep(term: Floats, basis: Floats, first: int, end: int) -> float:
    """Take some orthonormal rows out of a term, in place, and give its squared length."""
    for at in range(first, end):
        row, slope = basis[at], 0.0
        for i in range(len(term)):
            slope += row[i] * term[i]
        for i in range(len(term)):
            term[i] -= slope * row[i]
    square = 0.0
    for i in range(len(term)):
        square += term[i] * term[i]
    return square


@kernel(fastmath=_FREE_ORDER)
def _extend(basis: Floats, first: int, end: int, term: Floats) -> int:
    """Add a term to the orthonormal rows from `first` up to `end`, and give their new end."""
    row = basis[end]
    for i in range(len(term)):
        row[i] = term[i]
    square = _sweep(row, basis, first, end)
    if square <= _NEGLIGIBLE:
        return end
    scale = 1 / np.sqrt(square)
    for i in range(len(row)):
        row[i] *= scale
    return end + 1


@kernel
def regress_on_neighbours(
    terms: Floats, starts: Ints, neighbours: Ints, basis: Floats, left: Floats
) -> None:
    """Take its neighbours out of each term in `left`, a copy of `terms`. `basis` is scratch."""
    for unit in range(len(neighbours)):
        end = 0
        for other in neighbours[unit]:
            if other >= 0:
                end = _extend(basis, 0, end, terms[other])
        for at in range(starts[unit], starts[unit + 1]):
            _sweep(left[at], basis, 0, end)


@kernel
def draw_knockoffs(
    terms: Floats,
    starts: Ints,
    neighbours: Ints,
    orders: Ints,
    roots: Floats,
    basis: Floats,
    n_shared: int,
    knockoffs: Floats,
) -> None:
    """Fill in the knockoffs of some units in turn, after those of all earlier units.

    A knockoff is the term's regression on its neighbours and their earlier knockoffs, plus its
    residuals in the unit's row of `orders`. These are made orthogonal to the regressors again, and
    as long as they were, so that a term and its knockoff have the same products with those.

    The first `n_shared` rows of `basis` are orthogonal to all terms, and the rest is scratch.
    """
    n_rows = terms.shape[1]
    left = np.empty(n_rows)
    for unit in range(len(neighbours)):
        end = n_shared
        for other in neighbours[unit]:
            if other >= 0:
                end = _extend(basis, n_shared, end, terms[other])
                if other < starts[unit]:
                    end = _extend(basis, n_shared, end, knockoffs[other])
        for at in range(starts[unit], starts[unit + 1]):
            term, knockoff, order = terms[at], knockoffs[at], orders[unit]
            for i in range(n_rows):
                left[i] = term[i]
            before = _sweep(left, basis, n_shared, end)
            for i in range(n_rows):
                knockoff[i] = left[order[i]] / roots[order[i]] * roots[i]
            after = _sweep(knockoff, basis, 0, end)
            scale = np.sqrt(before / after) if after > _NEGLIGIBLE * before else 0.0
            for i in range(n_rows):
                knockoff[i] = term[i] - left[i] + scale * knockoff[i]
