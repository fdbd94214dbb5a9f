"""Mutual information between binned columns, and between pairs of them and the target."""

from collections.abc import Callable

import numpy as np

from tamiz.criteria.filters.information.counts import STEPS_PER_CELL, JointCounts, Pivot
from tamiz.criteria.filters.information.tables import remaining_bits, spread_gaps, tabulate_xlogx
from tamiz.data.binning import bin_columns, bin_target
from tamiz.data.cuts import BinRule
from tamiz.data.table import Table
from tamiz.support.arrays import Floats, Ints
from tamiz.support.context import Context, slices_by_cost
from tamiz.support.memory import require_memory

Measure = Callable[[Floats, Ints], Floats]
"""One number for each of some stacked tables, from their counts and where each starts."""

_STEPS_PER_SLICE = 1 << 22
_CELLS_PER_ROW, _SMALL_TABLE = 8, 1 << 16
_ROUNDING = 1e-13
_ONE_TABLE = np.array([0, 1])


class JointInformation:
    """The measures, in bits. `spread` shares gaps out; otherwise a gap is a value of its own."""

    def __init__(self, table: Table, rule: BinRule, context: Context, *, spread: bool) -> None:
        self.binned = bin_columns(table, rule, context)
        self.weights = table.row_weights
        self.total = float(self.weights.sum())
        self.target = bin_target(table, rule)
        self.class_totals = self._sizes(self.target)
        self.counts = JointCounts(self.binned, self.weights, table.weights is not None, context)
        self._spread = self.binned.has_gaps & spread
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
        gaps = self._spread[other] or self._spread[columns].any()

        def measure(counts: Floats, starts: Ints) -> Floats:
            given = self._remaining(counts.reshape(-1, 1, width), starts)
            if not gaps:
                return entropy - given
            margins = np.add.reduceat(counts, starts[:-1]).reshape(-1, 1, width)
            return self._remaining(margins, np.arange(len(starts))) - given

        def by_patterns(column: int) -> float:
            own, both = self.binned.column(column), self._patterns(column, other)
            return entropy + self._entropy(self._sizes(own)) - self._entropy(self._sizes(both))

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
        other_has_gaps = other is not None and bool(self._spread[other])
        cells = self.binned.n_levels[columns] * len(pivot.totals)
        vast = cells > self._most_cells
        vast &= ~(self._spread[columns] | other_has_gaps)

        def in_full(part: Ints) -> Floats:
            counts, starts = self.counts.tables(part, pivot)
            counts = counts.reshape(len(counts), width, -1)
            if other_has_gaps or self._spread[part].any():
                spread_gaps(counts, starts, self._spread[part], other_has_gaps)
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
