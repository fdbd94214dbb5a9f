"""The sums of squares behind an `Association`, for each kind of target.

Dense values come with one row per column. Every column has at least two values.
"""

from typing import Any

import numpy as np
from scipy import sparse

from tamiz.criteria.filters.association.midranks import midranks
from tamiz.support.arrays import Array, Floats, Ints
from tamiz.support.memory import require_memory

Measures = tuple[Any, Any, Any, Any]
"""The first four fields of an `Association`, for one column or several."""

_MOST_DENSE_CLASSES = 16


class AgainstClasses:
    def __init__(self, classes: Ints, weights: Floats) -> None:
        self.classes, self.weights = classes, weights
        self.sizes = np.bincount(classes, weights)
        members = sparse.csr_array((weights, (np.arange(len(classes)), classes)))
        self.members = members.toarray() if len(self.sizes) <= _MOST_DENSE_CLASSES else members

    def complete(self, values: Any, squares: Floats) -> Measures:
        """`values` may be sparse and off centre; `squares` are summed about their means."""
        sums = values @ self.members
        between = _between(sums.toarray() if sparse.issparse(sums) else sums, self.sizes)
        return between / squares, self.sizes.sum(), 1, len(self.sizes) - 1

    def with_gaps(self, values: Floats) -> Measures:
        sizes = ~np.isnan(values) @ self.members
        values, squares = centred(values, self.weights)
        between = _between(values @ self.members, sizes)
        return between / squares, sizes.sum(axis=1), 1, np.count_nonzero(sizes, axis=1) - 1

    def nominal(self, codes: Floats) -> Measures:
        known = ~np.isnan(codes)
        levels, n_classes = codes[known].astype(np.int64), len(self.sizes)
        n_cells = (levels.max() + 1) * n_classes
        require_memory(32 * n_cells, "A table of levels by classes", "Leave out that column.")
        counts = np.bincount(levels * n_classes + self.classes[known], self.weights[known], n_cells)
        observed = counts.reshape(-1, n_classes)
        observed = observed[observed.any(axis=1)][:, observed.any(axis=0)]
        total, column_df, target_df = observed.sum(), observed.shape[0] - 1, observed.shape[1] - 1
        expected = np.outer(observed.sum(axis=1), observed.sum(axis=0) / total)
        chi_squared = ((observed - expected) ** 2 / expected).sum()
        return chi_squared / total / max(min(column_df, target_df), 1), total, column_df, target_df


class AgainstNumbers:
    def __init__(self, target: Floats, weights: Floats, ranks: bool) -> None:
        self.target, self.weights, self.ranks = target, weights, ranks
        values, squares = self._where_known(np.zeros((1, len(target))))
        self.direction = weights * values[0] / np.sqrt(squares[0])

    def complete(self, values: Any, squares: Floats) -> Measures:
        """`values` may be sparse and off centre; `squares` are summed about their means."""
        return (values @ self.direction) ** 2 / squares, self.weights.sum(), 1, 1

    def with_gaps(self, values: Floats) -> Measures:
        n_rows = ~np.isnan(values) @ self.weights
        target, target_squares = self._where_known(values)
        values, squares = centred(values, self.weights)
        products = (values * target) @ self.weights
        return _ratio(products**2 / squares, target_squares), n_rows, 1, target_squares > 0

    def nominal(self, codes: Floats) -> Measures:
        known = ~np.isnan(codes)
        target, squares = self._where_known(codes[None])
        levels, weights = codes[known].astype(np.int64), self.weights[known]
        sizes, sums = np.bincount(levels, weights), np.bincount(levels, weights * target[0, known])
        explained = _ratio(_between(sums[None], sizes), squares)[0]
        return explained, weights.sum(), np.count_nonzero(sizes) - 1, squares[0] > 0

    def _where_known(self, values: Floats) -> tuple[Floats, Floats]:
        """For each column, the `centred` target on the rows where that column is known."""
        target = np.where(np.isnan(values), np.nan, self.target)
        if self.ranks:
            target = midranks(target, self.weights)
        # From 0 to 1: a target that is constant on those rows is then exactly zero.
        target -= np.nanmin(target, axis=1, keepdims=True)
        spans = np.nanmax(target, axis=1, keepdims=True)
        return centred(target / np.where(spans > 0, spans, 1), self.weights)


def centred(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each row less its mean, with zeros for gaps, and its sum of squares."""
    known = ~np.isnan(values)
    means = np.where(known, values, 0) @ weights / (known @ weights)
    values = np.where(known, values - means[:, None], 0)
    return values, np.square(values) @ weights


def _between(sums: Array, sizes: Array) -> Floats:
    """The sum of squares between groups, from each group's sum and size."""
    mean = sums.sum(axis=1, keepdims=True) / sizes.sum(axis=-1, keepdims=True)
    between: Floats = _ratio((sums - mean * sizes) ** 2, sizes).sum(axis=1)
    return between


def _ratio(top: Floats, bottom: Floats) -> Floats:
    """For a `top` that is zero wherever `bottom` is."""
    return top / np.where(bottom > 0, bottom, 1)
