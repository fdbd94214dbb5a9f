"""mRMR and JMI: criteria made of the mutual information in single columns and in pairs."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from tamiz.criteria.base import Criterion, Missing, distributes
from tamiz.criteria.information_kernels import (
    STEPS_PER_CELL,
    JointCounts,
    Pivot,
    remaining_bits,
    spread_missing,
    tabulate_xlogx,
)
from tamiz.criteria.pair_sums import PairSums, Terms
from tamiz.data.binning import BinRule, bin_columns, bin_rule, bin_target
from tamiz.data.table import Table
from tamiz.engine.objective import Objective, Subset
from tamiz.engine.tags import SUBSETS
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.memory import require_memory
from tamiz.utils.parallel import Context, slices_by_cost

Measure = Callable[[Floats, Ints], Floats]
"""One number for each of some stacked tables, from their counts and where each starts."""

_STEPS_PER_SLICE = 1 << 22
_CELLS_PER_ROW, _SMALL_TABLE = 8, 1 << 16
_ROUNDING = 1e-13
_ONE_TABLE = np.array([0, 1])


class JointInformation:
    """The measures, in bits. `spread` shares missing values out; else they are one more value."""

    def __init__(self, table: Table, rule: BinRule, context: Context, *, spread: bool) -> None:
        self.binned = bin_columns(table, rule, context)
        self.weights = table.row_weights
        self.total = float(self.weights.sum())
        self.target = bin_target(table, rule)
        self.class_totals = self._sizes(self.target)
        self.counts = JointCounts(self.binned, self.weights, table.weights is not None, context)
        self._spread = self.binned.has_missing & spread
        self._most_cells = _CELLS_PER_ROW * table.n_rows + _SMALL_TABLE
        self._xlogx = tabulate_xlogx(self.total)
        self._target_entropy = self._entropy(self.class_totals)

    def relevance(self, columns: Ints, context: Context) -> Floats:
        """``I(x; C)`` for each column."""
        return _cleaned(self.over_tables(self.about_target, None, columns, context))

    def joint_relevance(self, other: int, columns: Ints, context: Context) -> Floats:
        """``I(x, other; C)`` for each column."""
        return _cleaned(self.over_tables(self.about_target, other, columns, context))

    def redundancy(self, other: int, columns: Ints, context: Context) -> Floats:
        """``I(x; other)`` for each column."""
        codes, width = self.binned.column(other), self.binned.n_levels[other]
        pivot = self.counts.pivot(codes, width)
        entropy = self._entropy(pivot.totals)
        spreads = self._spread[other] or self._spread[columns].any()

        def measure(counts: Floats, starts: Ints) -> Floats:
            given = self._remaining(counts.reshape(-1, 1, width), starts)
            if not spreads:
                return entropy - given
            margins = np.add.reduceat(counts, starts[:-1]).reshape(-1, 1, width)
            return self._remaining(margins, np.arange(len(starts))) - given

        def by_patterns(column: int) -> float:
            alone, both = self.binned.column(column), self._patterns(column, other)
            return entropy + self._entropy(self._sizes(alone)) - self._entropy(self._sizes(both))

        return _cleaned(self._each(measure, by_patterns, other, pivot, columns, context))

    def about_target(self, counts: Floats, starts: Ints) -> Floats:
        """The `Measure` of what a table's first two axes tell about its last, the target."""
        return self._target_entropy - self._remaining(counts, starts)

    def over_tables(
        self, measure: Measure, other: int | None, columns: Ints, context: Context
    ) -> Floats:
        """Measure each column's table against `other`, if any, and the target.

        The measure must not mind how the patterns of the two columns are laid out.
        """
        codes, n_classes, width = self.target, len(self.class_totals), 1
        if other is not None:
            codes, width = (
                self.binned.column(other) * n_classes + codes,
                self.binned.n_levels[other],
            )

        def by_patterns(column: int) -> float:
            patterns = self._patterns(column, other)
            height = patterns.max() + 1
            _require_table(height * n_classes)
            cells = self._sizes(patterns * n_classes + self.target, height * n_classes)
            return float(measure(cells.reshape(-1, 1, n_classes), _ONE_TABLE * height)[0])

        _require_table(width * n_classes)
        pivot = self.counts.pivot(codes, width * n_classes)
        return self._each(measure, by_patterns, other, pivot, columns, context)

    def steps(self, columns: Ints, width: int) -> int:
        """About how many nanoseconds `over_tables` takes beside a column of `width` levels."""
        in_full = self.counts.steps(columns, width * len(self.class_totals))
        return int(np.minimum(in_full, STEPS_PER_CELL * self._most_cells).sum())

    def _each(
        self,
        measure: Measure,
        by_patterns: Callable[[int], float],
        other: int | None,
        pivot: Pivot,
        columns: Ints,
        context: Context,
    ) -> Floats:
        """Measure the full tables in slices; but of a vast one, only the patterns that occur."""
        width = 1 if other is None else self.binned.n_levels[other]
        other_has_missing = other is not None and bool(self._spread[other])
        cells = self.binned.n_levels[columns] * len(pivot.totals)
        vast = cells > self._most_cells
        vast &= ~(self._spread[columns] | other_has_missing)

        def in_full(part: Ints) -> Floats:
            counts, starts = self.counts.tables(part, pivot)
            counts = counts.reshape(len(counts), width, -1)
            if other_has_missing or self._spread[part].any():
                spread_missing(counts, starts, self._spread[part], other_has_missing)
            return measure(counts, starts)

        values = np.empty(len(columns))
        if vast.any():
            values[vast] = context.map(by_patterns, columns[vast])
        if len(usual := columns[~vast]):
            _require_table(cells[~vast].max())
            parts = _by_cost(usual, self.counts.steps(usual, len(pivot.totals)))
            values[~vast] = np.concatenate(context.map(in_full, parts))
        return values

    def _patterns(self, column: int, other: int | None) -> Ints:
        codes = self.binned.column(column)
        if other is not None:
            codes = codes * self.binned.n_levels[other] + self.binned.column(other)
        return np.unique(codes, return_inverse=True)[1]

    def _sizes(self, codes: Ints, n_levels: int = 0) -> Floats:
        return np.asarray(np.bincount(codes, self.weights, n_levels), np.float64)

    def _remaining(self, counts: Floats, starts: Ints) -> Floats:
        bits = np.empty(len(starts) - 1)
        remaining_bits(counts, starts, self._xlogx, bits)
        return bits / self.total

    def _entropy(self, totals: Floats) -> float:
        return float(self._remaining(totals.reshape(1, 1, -1), _ONE_TABLE)[0])


def _by_cost(columns: Ints, steps: Ints) -> list[Ints]:
    if steps.sum() <= _STEPS_PER_SLICE:
        return [columns]
    return [columns[some] for some in slices_by_cost(steps, _STEPS_PER_SLICE)]


def _require_table(cells: int) -> None:
    require_memory(
        32 * cells,
        "The table of two columns with this many levels",
        "Merge their rare levels, lower bins=, or use missing='separate'.",
    )


def _cleaned(information: Floats) -> Floats:
    return np.where(information < _ROUNDING, 0.0, information)


class _Pairwise(Objective):
    """A score that depends on a subset's size, summed relevance and summed pair terms."""

    empty_score = 0.0

    def __init__(self, information: JointInformation, terms: Terms, context: Context) -> None:
        columns = np.arange(len(information.binned.n_levels))
        self._relevance = information.relevance(columns, context)
        self._pairs = PairSums(terms, len(columns))

    @staticmethod
    @abstractmethod
    def formula(size: int, relevance: Any, pairs: Any) -> Any:
        """The score of two or more columns, from numbers or from arrays of them."""

    def score(self, subset: Subset) -> float:
        members = np.array(subset, np.int64)
        relevance = sum(self._relevance[members].tolist())
        return float(self._score(len(subset), relevance, self._pairs.within(members)))

    def additions(self, subset: Subset, candidates: Ints) -> Floats:
        return self._moves(subset, candidates, +1)

    def removals(self, subset: Subset, candidates: Ints) -> Floats:
        return self._moves(subset, candidates, -1)

    def _moves(self, subset: Subset, candidates: Ints, sign: int) -> Floats:
        members, towards = np.array(subset, np.int64), self._pairs.towards(subset)
        relevance = self._relevance[members].sum() + sign * self._relevance[candidates]
        pairs = towards[members].sum() / 2 + sign * towards[candidates]
        return np.asarray(self._score(len(subset) + sign, relevance, pairs))

    def _score(self, size: int, relevance: Any, pairs: Any) -> Any:
        return relevance if size == 1 else self.formula(size, relevance, pairs)


class _RelevanceLessRedundancy(_Pairwise):
    @staticmethod
    def formula(size: int, relevance: Any, pairs: Any) -> Any:
        return (relevance - pairs / (size - 1)) / size


class _MeanJointRelevance(_Pairwise):
    @staticmethod
    def formula(size: int, relevance: Any, pairs: Any) -> Any:
        return pairs / (size * (size - 1) / 2)


class _OnPairs(Criterion):
    tags = replace(SUBSETS, sizing="fixed")

    def __init__(self, *, bins: int | None = None, missing: Missing = "distribute") -> None:
        self.bins = bins
        self.missing = missing

    def _information(self, table: Table, context: Context) -> JointInformation:
        rule = bin_rule(self.bins, table)
        return JointInformation(table, rule, context, spread=distributes(self.missing))


class MRMR(_OnPairs):
    """Minimum redundancy, maximum relevance: columns that tell of the target, not of each other.

    For `d` columns the score is ``(sum_j I(x_j; C) - sum_{i<j} I(x_i; x_j) / (d - 1)) / d``, in
    bits, and ``I(x; C)`` for one. Forward search on it gives the greedy order of Peng, Long and
    Ding (2005). Scores of different sizes do not compare, so `n_features` must be an int.

    Parameters
    ----------
    bins : int, optional
        The number of equal-frequency bins for a numeric column or target; one with no more
        distinct values than that keeps them. By default up to 10 values are kept, and more are
        put in 4 bins (6 from 1,080 rows, 8 from 2,560).
    missing : {"distribute", "separate"}, default="distribute"
        Share a missing value among the known values by their frequencies, or treat it as a value.

    See Also
    --------
    JMI : Also finds columns that tell only in pairs.
    CFS : Chooses the size too.

    References
    ----------
    Peng, H., Long, F. and Ding, C. (2005). Feature selection based on mutual information. IEEE
    Transactions on Pattern Analysis and Machine Intelligence 27, 1226-1238.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from tamiz import FeatureSelector, criteria
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> FeatureSelector(criteria.MRMR(), n_features=3).fit(X, y).get_feature_names_out().tolist()
    ['alcohol', 'flavanoids', 'hue']
    """

    name: ClassVar[str] = "mrmr"

    def _bind(self, table: Table, context: Context) -> Objective:
        information = self._information(table, context)
        terms = partial(information.redundancy, context=context)
        return _RelevanceLessRedundancy(information, terms, context)


class JMI(_OnPairs):
    """Joint mutual information: columns whose pairs tell most about the target.

    The score is the mean of ``I(x_i, x_j; C)`` over the pairs, in bits, and ``I(x; C)`` for one
    column. It rewards a column that is useful only beside another. Scores of different sizes do
    not compare, so `n_features` must be an int.

    Parameters
    ----------
    bins : int, optional
        As for `MRMR`.
    missing : {"distribute", "separate"}, default="distribute"
        As for `MRMR`.

    See Also
    --------
    MRMR : Needs fewer rows, since it counts no triples.

    References
    ----------
    Brown, G., Pocock, A., Zhao, M.-J. and Lujan, M. (2012). Conditional likelihood maximisation.
    Journal of Machine Learning Research 13, 27-66.

    Examples
    --------
    >>> import tamiz
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    >>> tamiz.score("jmi", X, y, [0]), tamiz.score("jmi", X, y, [0, 1])
    (0.0, 1.0)
    """

    name: ClassVar[str] = "jmi"

    def _bind(self, table: Table, context: Context) -> Objective:
        information = self._information(table, context)
        terms = partial(information.joint_relevance, context=context)
        return _MeanJointRelevance(information, terms, context)
