"""Short names for array types, and small arithmetic on positions and ranks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def as_dense(matrix: Any) -> Array:
    """A sparse matrix as an array; an array as it is."""
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix)


def spans_of(starts: Ints, items: Ints) -> Ints:
    """The positions from ``starts[item]`` up to ``starts[item + 1]``, for each item in turn."""
    widths = starts[items + 1] - starts[items]
    shifts = starts[items] - (np.cumsum(widths) - widths)
    return np.asarray(np.repeat(shifts, widths) + np.arange(widths.sum()))


def spread_over(count: int, most: int, n_runs: int | None = None) -> Ints:
    """At most so many positions below `count`, evenly spread: singly, or in unbroken runs."""
    if count <= most:
        return np.arange(count)
    length = most // (n_runs or most)
    starts = np.linspace(0, count - length, n_runs or most).astype(np.int64)
    return np.asarray((starts[:, None] + np.arange(length)).ravel())


def centred_ranks(block: Floats) -> Floats:
    """Each row's mid-ranks as shares of its length, less their mean. A missing value gets 0."""
    order = np.argsort(block, axis=1)
    ordered, places = np.take_along_axis(block, order, 1), np.arange(block.shape[1])
    is_first = np.ones(block.shape, bool)
    is_first[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    firsts = np.maximum.accumulate(np.where(is_first, places, 0), axis=1)
    from_the_end = np.where(np.roll(is_first, -1, axis=1), places, len(places))[:, ::-1]
    lasts = np.minimum.accumulate(from_the_end, axis=1)[:, ::-1]
    is_known = ~np.isnan(ordered)
    centred = is_known * (firsts + lasts - (is_known.sum(axis=1, keepdims=True) - 1))
    ranks = np.empty(block.shape)
    np.put_along_axis(ranks, order, centred / (2 * len(places)), 1)
    return ranks


def means_by(block: Floats, codes: Ints) -> Floats:
    """For each row of `block`, the mean of its entries for each code; 0 for an absent code."""
    counts = np.bincount(codes)
    sums = np.array([np.bincount(codes, own) for own in block]).reshape(-1, len(counts))
    return np.asarray(sums / np.maximum(counts, 1))
