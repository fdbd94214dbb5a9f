"""Ranks in which ties share their mean and a row counts as often as its weight."""

from typing import Any

import numpy as np

from tamiz.support.arrays import Floats, Ints
from tamiz.support.kernels import kernel


def midranks(block: Floats, weights: Floats) -> Floats:
    """The ranks within each row of `block`, up to a shift. A gap stays a gap."""
    order = np.argsort(block, axis=1)
    starts = np.arange(len(block) + 1) * block.shape[1]
    ranks = np.array(block, order="C")
    _rank(ranks.ravel(), (order + starts[:-1, None]).ravel(), weights[order].ravel(), starts, 0.0)
    return ranks


def sparse_midranks(columns: Any, weights: Floats) -> Any:
    """The ranks within each column of a CSC array, shifted so that the zeros stay zeros."""
    starts = columns.indptr.astype(np.int64)
    order = np.lexsort((columns.data, np.repeat(np.arange(columns.shape[1]), np.diff(starts))))
    ranks = columns.copy()
    _rank(ranks.data, order, weights[columns.indices[order]], starts, weights.sum())
    return ranks


@kernel
def _rank(values: Floats, order: Ints, weights: Floats, starts: Ints, total: float) -> None:
    """Rank in place. `weights` follow `order`; what a column lacks of `total` is its zeros."""
    for column in range(len(starts) - 1):
        first, end = starts[column], starts[column + 1]
        stored = negative = 0.0
        for place in range(first, end):
            stored += weights[place]
            if values[order[place]] < 0:
                negative += weights[place]
        half_of_zeros = max(total - stored, 0.0) / 2
        below = -negative
        while first < end and not np.isnan(values[order[first]]):
            value, last, tied = values[order[first]], first, 0.0
            while last < end and values[order[last]] == value:
                tied += weights[last]
                last += 1
            rank = below + tied / 2 + (half_of_zeros if value > 0 else -half_of_zeros)
            for place in range(first, last):
                values[order[place]] = rank
            below += tied
            first = last
