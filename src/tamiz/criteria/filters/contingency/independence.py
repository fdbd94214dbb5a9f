"""P-values for the contingency criteria, which allow for the cuts having seen the class."""

import numpy as np
from scipy.special import chdtrc, gammaln, xlogy

from tamiz.criteria.filters.contingency.crosstabs import pearson
from tamiz.criteria.filters.contingency.exact_tables import log_exact_p_values
from tamiz.criteria.filters.permutation import (
    Scorer,
    affordable_shuffles,
    grouped_p_values,
    permutation_p_values,
)
from tamiz.criteria.filters.shuffling import as_repeated_rows, has_related_rows
from tamiz.data.mdl import Bins
from tamiz.data.table import Table
from tamiz.engine.significance import Decision
from tamiz.support.arrays import Bools, Floats, Ints
from tamiz.support.context import Context, slices

_LEAST_EXPECTED = 5
# Beyond this many rows, logarithms of factorials lose the digits that the exact test needs.
_MOST_ROWS = 1e8
_CELLS_PER_SLICE = 1 << 14
_BEYOND_DOUBT = 1e-6


class IndependenceTest:
    """Call it for each column's p-value. `bins` count only the rows that are evidence."""

    def __init__(self, table: Table, bins: Bins, score: Scorer, context: Context) -> None:
        self._table, self._bins, self._score, self._context = table, bins, score, context

    @property
    def may_shuffle(self) -> bool:
        table = self._table
        if has_related_rows(table):
            return True
        return bool(table.nominal.any() and self._thin(_Margins(self._bins)).any())

    def __call__(self, decide: Decision | None) -> Floats:
        if has_related_rows(self._table):
            return grouped_p_values(self._table, self._score, self._context, decide)
        margins = _Margins(self._bins)
        p_values, approximated = _pearson_test(self._bins, margins)
        exact = np.flatnonzero((margins.freedom > 0) & ~approximated)
        log_p = self._log_exact(exact, margins.freedom) + _log_cuttings(self._bins, margins)[exact]
        p_values[exact] = np.exp(log_p.clip(max=0))
        self._sharpen(p_values, self._thin(margins) & (p_values > _BEYOND_DOUBT))
        return p_values

    def _log_exact(self, columns: Ints, freedom: Ints) -> Floats:
        bins = self._bins
        # Fewer rows in the same proportions are weaker evidence, so this errs on the safe side.
        counts = np.rint(bins.counts * min(_MOST_ROWS / self._table.row_weights.sum(), 1))
        answers = np.empty(len(columns))

        def test(piece: slice) -> None:
            some = columns[piece]
            log_exact_p_values(
                counts, bins.starts[some], bins.starts[some + 1], freedom[some],
                np.empty(counts.shape[1]), answers[piece],
            )  # fmt: skip

        step = _CELLS_PER_SLICE * len(bins.sizes) // max(counts.size, 1)
        self._context.map(test, slices(len(columns), step))
        return answers

    def _thin(self, margins: "_Margins") -> Bools:
        """Nominal columns whose many small counts leave the exact test too cautious."""
        return self._table.nominal & (margins.freedom > 1) & ~margins.ample

    def _sharpen(self, p_values: Floats, chosen: Bools) -> None:
        """Use a permutation test as far down as it reaches, and the exact test below that."""
        table = self._table.select(np.flatnonzero(chosen))
        if not chosen.any() or (n_shuffles := min(affordable_shuffles(table), 999)) < 99:
            return
        table = as_repeated_rows(table)
        if table.weights is None:
            shuffled = permutation_p_values(table, self._score, self._context, most=n_shuffles)
            unbeaten = shuffled <= 1 / (n_shuffles + 1)
            p_values[chosen] = np.where(unbeaten, np.minimum(shuffled, p_values[chosen]), shuffled)


class _Margins:
    """What follows from each table's row and column totals alone."""

    def __init__(self, bins: Bins) -> None:
        sizes, classes = bins.counts.sum(axis=1), bins.total(bins.counts)
        n_rows = classes.sum(axis=1).clip(np.finfo(float).tiny)
        self.filled: Bools = sizes > 0
        self.expected: Floats = sizes[:, None] * bins.repeat(classes / n_rows[:, None])
        n_bins, n_classes = bins.total(self.filled.astype(np.int64)), (classes > 0).sum(axis=1)
        self.freedom: Ints = (n_bins - 1).clip(0) * (n_classes - 1).clip(0)
        small = (self.expected > 0) & (self.expected < _LEAST_EXPECTED)
        self.ample: Bools = bins.total(small.sum(axis=1)) == 0


def _pearson_test(bins: Bins, margins: _Margins) -> tuple[Floats, Bools]:
    """The textbook test, and the columns for which it can be trusted; the others get 1."""
    p_values = np.ones(len(bins.sizes))
    trusted = (bins.n_candidates == 0) & margins.ample & (margins.freedom > 0)
    if trusted.any():
        expected, freedom = margins.expected, margins.freedom[trusted]
        p_values[trusted] = chdtrc(freedom, pearson(bins, bins.counts, expected)[trusted])
        # Far out in the tail, skewed counts make Pearson's p-value much too small. The
        # likelihood-ratio test does not share that fault, so a disagreement gives it away.
        ratios = bins.counts / np.where(expected > 0, expected, 1)
        deviance = 2 * bins.total(xlogy(bins.counts, ratios).sum(axis=1))
        trusted[trusted] = chdtrc(freedom, deviance[trusted].clip(0)) <= 2 * p_values[trusted]
    return p_values, trusted


def _log_cuttings(bins: Bins, margins: _Margins) -> Floats:
    """Bonferroni's factor for all the ways in which the class could have had a column cut.

    Each number of cuts gets a fifth of the share of the one before, and splits it evenly among the
    ways to place them. No cut at all gets a share only where the gaps are a bin to be tested.
    """
    places = bins.n_candidates
    n_cuts = np.where(places > 0, bins.total(np.isfinite(bins.tops).astype(np.int64)), 0)
    fewest = np.where((places == 0) | (bins.has_gaps & margins.filled[bins.starts[1:] - 1]), 0, 1)
    all_shares = (1 - 0.2 ** (places - fewest + 1)) / (1 - 0.2)
    share = (n_cuts - fewest) * np.log(0.2) - np.log(all_shares)
    ways = gammaln(places + 1) - gammaln(n_cuts + 1) - gammaln(places - n_cuts + 1)
    return np.asarray(ways - share)
