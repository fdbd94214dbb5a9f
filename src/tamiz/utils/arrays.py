"""Short names for array types, and small arithmetic on positions and ranks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

_CELLS_IN_CACHE = 1 << 15


def as_dense(matrix: Any) -> Array:
    """A sparse matrix as an array; an array as it is."""
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix)


def is_run(positions: Array) -> bool:
    """Whether several positions follow one another, so that a slice can stand for them."""
    if len(positions) < 2 or positions[0] < 0 or positions[-1] - positions[0] != len(positions) - 1:
        return False
    return bool((np.diff(positions) == 1).all())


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
    ranks, step = np.empty(block.shape), _CELLS_IN_CACHE // max(block.shape[1], 1) + 1
    for start in range(0, len(block), step):
        _write_ranks(np.ascontiguousarray(block[start : start + step]), ranks[start : start + step])
    return ranks


def _write_ranks(block: Floats, ranks: Floats) -> None:
    length = block.shape[1]
    row_starts = length * np.arange(len(block))[:, None]
    order = np.argsort(block, axis=1) + row_starts
    ordered, is_first = block.take(order), np.ones(block.shape, bool)
    is_first[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    firsts, is_known = np.flatnonzero(is_first), ~np.isnan(ordered)
    n_tied = np.diff(firsts, append=block.size)
    doubled = np.repeat(2 * firsts + n_tied, n_tied).reshape(block.shape)
    doubled -= 2 * row_starts + is_known.sum(axis=1, keepdims=True)
    ranks.ravel()[order] = is_known * doubled / (2 * length)


def means_by(block: Floats, codes: Ints) -> Floats:
    """For each row of `block`, the mean of its entries for each code; 0 for an absent code."""
    counts = np.bincount(codes)
    sums = np.array([np.bincount(codes, row) for row in block]).reshape(-1, len(counts))
    return np.asarray(sums / np.maximum(counts, 1))
