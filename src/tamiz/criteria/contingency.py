"""Information gain, gain ratio, symmetric uncertainty and chi-squared, on MDL bins."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import chdtrc, gammaln, xlogy

from tamiz.criteria.base import ColumnScores, Missing, RankingCriterion, distributes
from tamiz.data.mdl import Bins, CutCost, mdl_bins
from tamiz.data.table import Table
from tamiz.engine.objective import Decision
from tamiz.engine.tags import RANKING
from tamiz.stats.column_tests import dependence_p_values, is_quick_to_test
from tamiz.stats.exact_test import log_exact_p_values
from tamiz.stats.permutation import (
    Scorer,
    affordable_shuffles,
    permutation_p_values,
)
from tamiz.utils.arrays import Bools, Floats, Ints
from tamiz.utils.parallel import Context, slices

# Information below this many bits is rounding: the counts are independent.
NO_INFORMATION = 1e-14

_LEAST_EXPECTED = 5
# Beyond this many rows, logarithms of factorials lose the digits that the exact test needs.
_MOST_ROWS = 1e8
_CELLS_PER_SLICE = 1 << 14
_BEYOND_DOUBT = 1e-6


class Crosstabs:
    """Each column's contingency table with the class. `cells` count missing values too."""

    def __init__(self, table: Table, missing: Missing, cut_cost: CutCost, context: Context) -> None:
        self.distributes = distributes(missing)
        self.bins = mdl_bins(table, cut_cost, context)
        self.cells = _distributed(self.bins) if self.distributes else self.bins.counts
        self.class_counts = np.bincount(table.target.values, table.weights, table.target.n_classes)
        self.n_rows = float(self.class_counts.sum())

    def observed(self) -> Bins:
        """The bins with only the rows that count as evidence: shared-out missing values do not."""
        if not self.distributes:
            return self.bins
        return replace(self.bins, counts=self.bins.counts * ~self.bins.is_missing[:, None])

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
    """Share each column's missing values among its other bins, in proportion to their sizes."""
    if not bins.is_missing.any():
        return bins.counts
    known = bins.counts * ~bins.is_missing[:, None]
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


class IndependenceTest:
    """Tests each column's independence of the class, on independent rows. Call it for the
    p-values."""

    def __init__(self, table: Table, bins: Bins, score: Scorer, context: Context) -> None:
        self._table, self._bins, self._score, self._context = table, bins, score, context

    @property
    def may_shuffle(self) -> bool:
        return bool(self._table.nominal.any() and self._thin(_Margins(self._bins)).any())

    def __call__(self, _: Decision | None) -> Floats:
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
        table = table.written_out()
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
    ways to place them. No cut at all gets a share only where missing values are a bin to test.
    """
    places = bins.n_candidates
    n_cuts = np.where(places > 0, bins.total(np.isfinite(bins.tops).astype(np.int64)), 0)
    fewest = np.where(
        (places == 0) | (bins.has_missing & margins.filled[bins.starts[1:] - 1]), 0, 1
    )
    all_shares = (1 - 0.2 ** (places - fewest + 1)) / (1 - 0.2)
    share = (n_cuts - fewest) * np.log(0.2) - np.log(all_shares)
    ways = gammaln(places + 1) - gammaln(n_cuts + 1) - gammaln(places - n_cuts + 1)
    return np.asarray(ways - share)


def _on_related_rows(
    table: Table, has_score: Bools, missing_tells: bool, context: Context, _: Decision | None
) -> Floats:
    """P-values for related rows. They do not use the bins, which were cut to fit the class."""
    p_values = dependence_p_values(table, context, missing_tells=missing_tells)
    return np.where(has_score, p_values, 1.0)


class _Contingency(RankingCriterion):
    tags = replace(RANKING, tasks=("classification",))

    def __init__(self, *, missing: Missing = "distribute", cut_cost: CutCost = "candidates"):
        self.missing = missing
        self.cut_cost = cut_cost

    @staticmethod
    @abstractmethod
    def _statistic(crosstabs: Crosstabs, /) -> Floats: ...

    def _bind(self, table: Table, context: Context) -> ColumnScores:
        crosstabs = Crosstabs(table, self.missing, self.cut_cost, context)
        scores = self._statistic(crosstabs)
        if (tested := table.for_tests()).rows.are_simple:
            if tested is not table:
                crosstabs = Crosstabs(tested, self.missing, self.cut_cost, context)
            rescore = partial(self._rescore, self.missing, self.cut_cost, context)
            test = IndependenceTest(tested, crosstabs.observed(), rescore, context)
            return ColumnScores(scores, test, exact_p_values=not test.may_shuffle)
        related = partial(_on_related_rows, tested, scores > 0, not crosstabs.distributes, context)
        return ColumnScores(
            scores, related, exact_p_values=True, defers_test=not is_quick_to_test(table)
        )

    @classmethod
    def _rescore(
        cls, missing: Missing, cut_cost: CutCost, context: Context, table: Table, columns: Ints
    ) -> Floats:
        return cls._statistic(Crosstabs(table.select(columns), missing, cut_cost, context))


class InfoGain(_Contingency):
    """Information gain: the bits that a column tells about the class.

    ``G = H(C) - H(C|x)``, with a numeric column first cut into bins by the MDL rule.

    Parameters
    ----------
    missing : {"distribute", "separate"}, default="distribute"
        Share missing values among the known ones in proportion, or count them as one more value.
    cut_cost : {"candidates", "rows"}, default="candidates"
        What naming a cut costs in the MDL rule; see `tamiz.MDLDiscretizer`.

    See Also
    --------
    GainRatio, SymmetricUncertainty : The same, without the bias to columns of many values.
    CFS : Also avoids redundant columns.

    References
    ----------
    Fayyad, U. and Irani, K. (1993). Multi-interval discretization of continuous-valued attributes
    for classification learning. International Joint Conference on AI, 1022-1027.

    Examples
    --------
    >>> import tamiz
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> round(tamiz.score(tamiz.criteria.InfoGain(), X, y, ["flavanoids"]), 4)
    1.0151
    """

    name = "info-gain"
    _statistic = staticmethod(Crosstabs.information_gain)


class GainRatio(_Contingency):
    """Gain ratio: information gain over the column's own entropy.

    ``G / H(x)``, which does not favour a column for having many values.

    Parameters
    ----------
    missing : {"distribute", "separate"}, default="distribute"
        As for `InfoGain`.
    cut_cost : {"candidates", "rows"}, default="candidates"
        As for `InfoGain`.

    See Also
    --------
    InfoGain, SymmetricUncertainty : Other scales of the same information.

    References
    ----------
    Quinlan, J. R. (1986). Induction of decision trees. Machine Learning 1, 81-106.

    Examples
    --------
    >>> import tamiz
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> round(tamiz.score(tamiz.criteria.GainRatio(), X, y, ["flavanoids"]), 4)
    0.5445
    """

    name = "gain-ratio"
    _statistic = staticmethod(Crosstabs.gain_ratio)


class SymmetricUncertainty(_Contingency):
    """Symmetric uncertainty: information gain on a scale from 0 to 1.

    ``2 G / (H(x) + H(C))``, which is 1 where the column and the class determine each other.

    Parameters
    ----------
    missing : {"distribute", "separate"}, default="distribute"
        As for `InfoGain`.
    cut_cost : {"candidates", "rows"}, default="candidates"
        As for `InfoGain`.

    See Also
    --------
    InfoGain, GainRatio : Other scales of the same information.
    CFS : Scores subsets by this measure.

    References
    ----------
    Hall, M. A. (1999). Correlation-based feature selection for machine learning. PhD thesis,
    University of Waikato.

    Examples
    --------
    >>> import tamiz
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> round(tamiz.score(tamiz.criteria.SymmetricUncertainty(), X, y, ["flavanoids"]), 4)
    0.5917
    """

    name = "symmetric-uncertainty"
    _statistic = staticmethod(Crosstabs.symmetric_uncertainty)


class ChiSquared(_Contingency):
    """Chi-squared: how far a column's bins are from independence of the class.

    Pearson's statistic with no continuity correction. Unlike scikit-learn's ``chi2``, which reads
    the values themselves as counts, it takes any numeric or nominal column.

    Parameters
    ----------
    missing : {"distribute", "separate"}, default="distribute"
        As for `InfoGain`.
    cut_cost : {"candidates", "rows"}, default="candidates"
        As for `InfoGain`.

    See Also
    --------
    InfoGain : The same bins and the same test, with a score in bits.
    AnovaF : More power where a column's mean differs between the classes.

    References
    ----------
    Liu, H. and Setiono, R. (1995). Chi2: feature selection and discretization of numeric
    attributes. International Conference on Tools with AI, 388-391.

    Examples
    --------
    >>> import tamiz
    >>> X, y = [["a"]] * 10 + [["b"]] * 10, [0] * 10 + [1] * 10
    >>> tamiz.score(tamiz.criteria.ChiSquared(), X, y, [0])
    20.0
    """

    name = "chi-squared"
    _statistic = staticmethod(Crosstabs.chi_squared)
