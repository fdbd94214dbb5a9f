"""Supervised discretisation by the minimum description length rule."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from tamiz.data.frequencies import check_frequencies
from tamiz.data.mdl_kernels import count_classes, mark_bins
from tamiz.data.sorting import pieces, sorted_columns
from tamiz.data.table import Table
from tamiz.support.arrays import Array, Bools, Floats, Ints
from tamiz.support.context import Context
from tamiz.support.errors import check_choice
from tamiz.support.memory import require_memory

CutCost = Literal["rows", "candidates"]


@dataclass(frozen=True)
class Bins:
    """The bins of all columns, end to end. Every column has a bin, and every bin has a row.

    A numeric column has its MDL intervals, and a nominal one a bin per level that occurs. A
    column's gaps are one more bin, its last.

    Attributes
    ----------
    sizes : ndarray
        Per column, the number of its bins.
    n_candidates : ndarray
        Per column, the number of places where it could have been cut; 0 if it is nominal.
    tops : ndarray
        Per bin, the cut above it: infinity for the highest, and NaN for the gaps.
    counts : ndarray
        Per bin, the weight of each class.
    """

    sizes: Ints
    n_candidates: Ints
    tops: Floats
    counts: Floats

    @cached_property
    def starts(self) -> Ints:
        """Column ``j`` has the bins ``starts[j]:starts[j + 1]``."""
        return np.concatenate([[0], self.sizes.cumsum()])

    @cached_property
    def is_gap(self) -> Bools:
        return np.isnan(self.tops)

    @cached_property
    def has_gaps(self) -> Bools:
        return self.is_gap[self.starts[1:] - 1]

    def cut_points(self, column: int) -> Floats:
        tops = self.tops[self.starts[column] : self.starts[column + 1]]
        return tops[np.isfinite(tops)]

    def total(self, per_bin: Array) -> Array:
        """Sum over each column's bins."""
        return np.add.reduceat(per_bin, self.starts[:-1])

    def repeat(self, per_column: Array) -> Array:
        """Give each bin its column's value."""
        return np.repeat(per_column, self.sizes, axis=0)


def mdl_bins(table: Table, cut_cost: CutCost, context: Context) -> Bins:
    """Discretise every column of a table whose target holds classes."""
    check_choice("cut_cost", cut_cost, get_args(CutCost))
    if not table.nominal.all():
        check_frequencies(table, "any cut")
    n_classes = table.target.n_classes
    require_memory(
        8 * n_classes * (table.n_columns + int(table.n_levels.sum())),
        f"Counting {n_classes:,} classes in every column",
        "Merge rare classes, or give task='regression' (--task regression) for a quantity.",
    )
    whole = np.arange(table.n_rows + 1 if table.weights is None else 0)
    n_log_n = whole * np.log2(whole.clip(1))

    def discretise(piece: slice) -> tuple[Ints, Ints, Floats, Floats]:
        entries, nominal = sorted_columns(table, piece), table.nominal[piece].copy()
        opens = np.zeros(len(entries.values) + 1, bool)
        opens[-1] = True
        n_candidates = np.zeros(len(nominal), np.int64)
        mark_bins(
            entries.starts, entries.values, entries.classes, entries.weights, nominal,
            cut_cost == "rows", n_log_n, np.empty((3, n_classes)), opens, n_candidates,
        )  # fmt: skip
        edges = np.flatnonzero(opens)
        counts = np.empty((len(edges) - 1, n_classes))
        count_classes(edges, entries.classes, entries.weights, counts)
        first_bins = np.searchsorted(edges, entries.starts)
        return np.diff(first_bins), n_candidates, _tops(entries.values, edges, first_bins), counts

    if not table.n_columns:
        none = np.empty(0, np.int64)
        return Bins(none, none, np.empty(0), np.empty((0, n_classes)))
    parts = context.map(discretise, pieces(table))
    return Bins(*(np.concatenate(field) for field in zip(*parts, strict=True)))


def _tops(values: Floats, edges: Ints, first_bins: Ints) -> Floats:
    """The midpoint between each bin's highest value and the next bin's lowest."""
    highest, following = values[edges[1:] - 1], values.take(edges[1:], mode="clip")
    following[first_bins[1:] - 1] = np.nan
    middle = highest / 2 + following / 2
    # Between neighbouring floats the midpoint may round up, which would move a value across.
    tops = np.where(middle < following, middle, highest)
    tops[np.isnan(following) & ~np.isnan(highest)] = np.inf
    return tops
