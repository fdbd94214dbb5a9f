"""Every column's table of bins against classes, and the statistics of those tables."""

from dataclasses import replace

import numpy as np

from tamiz.criteria.filters.gaps import Missing, distributes
from tamiz.data.mdl import Bins, CutCost, mdl_bins
from tamiz.data.table import Table
from tamiz.support.arrays import Floats
from tamiz.support.context import Context

# Information below this many bits is rounding: the counts are independent.
NO_INFORMATION = 1e-14


class Crosstabs:
    """`bins` as they were found, and `cells`: their class counts once the gaps are dealt with."""

    def __init__(self, table: Table, missing: Missing, cut_cost: CutCost, context: Context) -> None:
        self.distributes = distributes(missing)
        self.bins = mdl_bins(table, cut_cost, context)
        self.cells = _distributed(self.bins) if self.distributes else self.bins.counts
        self.class_counts = np.bincount(table.target.values, table.weights, table.target.n_classes)
        self.n_rows = float(self.class_counts.sum())

    def observed(self) -> Bins:
        """The bins with only the rows that count as evidence: shared-out gaps do not."""
        if not self.distributes:
            return self.bins
        return replace(self.bins, counts=self.bins.counts * ~self.bins.is_gap[:, None])

    def information_gain(self) -> Floats:
        """``H(C) - H(C|x)``, in bits."""
        ratios = _ratio(self.cells, self._expected())
        gain = self.bins.total((self.cells * _log2(ratios)).sum(axis=1)) / self.n_rows
        return np.where(gain > NO_INFORMATION, gain, 0.0)

    def gain_ratio(self) -> Floats:
        return _ratio(self.information_gain(), self.column_entropy())

    def symmetric_uncertainty(self) -> Floats:
        shares = self.class_counts / self.n_rows
        class_entropy = -(shares * _log2(shares)).sum()
        return _ratio(2 * self.information_gain(), self.column_entropy() + class_entropy)

    def chi_squared(self) -> Floats:
        statistic = pearson(self.bins, self.cells, self._expected())
        return np.where(statistic > NO_INFORMATION * self.n_rows, statistic, 0.0)

    def _expected(self) -> Floats:
        return np.outer(self.cells.sum(axis=1), self.class_counts / self.n_rows)

    def column_entropy(self) -> Floats:
        shares = self.cells.sum(axis=1) / self.n_rows
        return self.bins.total(-shares * _log2(shares))


def pearson(bins: Bins, cells: Floats, expected: Floats) -> Floats:
    """Pearson's statistic for each column, leaving out empty bins and classes."""
    return bins.total(((cells - expected) * _ratio(cells - expected, expected)).sum(axis=1))


def _distributed(bins: Bins) -> Floats:
    """Share each column's gaps among its other bins, in proportion to their sizes."""
    if not bins.is_gap.any():
        return bins.counts
    known = bins.counts * ~bins.is_gap[:, None]
    sizes = known.sum(axis=1)
    shares = _ratio(sizes, bins.repeat(bins.total(sizes)))
    cells: Floats = known + shares[:, None] * bins.repeat(bins.total(bins.counts - known))
    return cells


def _ratio(above: Floats, below: Floats) -> Floats:
    """A quotient in which nothing over nothing is zero."""
    return np.divide(above, below, out=np.zeros(above.shape), where=below > 0)


def _log2(values: Floats) -> Floats:
    """A logarithm that is zero at zero, as entropies need."""
    return np.log2(values, out=np.zeros(values.shape), where=values > 0)
