"""What each pair of a table's columns tells together, beyond what they tell apart."""

import numpy as np

from tamiz.assessment.pair_chance import Chance, GainTest
from tamiz.criteria.filters.information.measures import JointInformation, Measure
from tamiz.data.cuts import BinRule
from tamiz.data.table import Table
from tamiz.support.arrays import Floats, Ints
from tamiz.support.context import Context, slices

_FIRSTS_PER_ROUND = 64
_DECIMALS = 12  # gains that agree this far are tied


class PairGains:
    """``I(x, z; C) - I(x; C) - I(z; C)`` in bits, less its mean by chance.

    Without that allowance, noise with many levels would outrank a true pair with few. A gap is a
    value of its own, because the test needs the counts as they were observed.
    """

    def __init__(self, table: Table, rule: BinRule, context: Context) -> None:
        self._context, self._serial = context, Context()
        self._information = JointInformation(table, rule, context, spread=False)
        self._chance = Chance(self._information.class_totals)
        self._columns = np.arange(table.n_columns)
        self._alone = self._singly(self._beyond_chance)
        no_column = self._information.class_totals.reshape(1, 1, -1)
        self._of_nothing = self._chance.information(no_column, np.arange(2))[0]

    def steps(self) -> float:
        """About how many nanoseconds of one core `best` takes."""
        widths, repeats = np.unique(self._information.binned.n_levels, return_counts=True)
        per_first = [self._information.steps(self._columns, width) for width in widths]
        return float(np.dot(per_first, repeats) / 2)

    def of(self, first: int, seconds: Ints) -> Floats:
        """The gain of one column with each of some others, on the caller's thread."""
        together = self._information.over_tables(self._beyond_chance, first, seconds, self._serial)
        gains = together - self._alone[first] - self._alone[seconds] - self._of_nothing
        return np.asarray(gains.round(_DECIMALS))

    def best(self, top: int) -> tuple[Ints, Floats]:
        """The `top` pairs (one to a row) and their gains, best first, and earliest on a tie."""
        pairs, gains = np.empty((0, 2), np.int64), np.empty(0)

        def rivals(first: int) -> tuple[Ints, Floats]:
            own = self.of(first, self._columns[first + 1 :])
            better = np.flatnonzero(own > (gains[-1] if len(gains) == top else -np.inf))
            better = better[_best_first(own[better], top)]
            return np.column_stack([np.full_like(better, first), first + 1 + better]), own[better]

        for part in slices(len(self._columns) - 1, _FIRSTS_PER_ROUND):
            found = [(pairs, gains), *self._context.map(rivals, self._columns[part])]
            pairs, gains = (np.concatenate(arrays) for arrays in zip(*found, strict=True))
            order = _best_first(gains, top)
            pairs, gains = pairs[order], gains[order]
        return pairs, gains

    def test(self, pairs: Ints, n_pairs: int) -> GainTest:
        by_chance = self._jointly(self._chance.information, pairs) + self._of_nothing
        by_chance -= self._singly(self._chance.information)[pairs].sum(axis=1)
        levels = self._singly(_n_patterns)[pairs]
        # Patterns that never occur add no freedom.
        within = self._jointly(_n_patterns, pairs) - levels.max(axis=1)
        freedom = np.minimum((levels - 1).prod(axis=1), within)
        freedom *= np.count_nonzero(self._information.class_totals) - 1
        return GainTest(by_chance, np.maximum(freedom, 1), self._information.total, n_pairs)

    def _beyond_chance(self, counts: Floats, starts: Ints) -> Floats:
        told = self._information.about_target(counts, starts)
        return told - self._chance.information(counts, starts)

    def _singly(self, measure: Measure) -> Floats:
        return self._information.over_tables(measure, None, self._columns, self._context)

    def _jointly(self, measure: Measure, pairs: Ints) -> Floats:
        values = np.empty(len(pairs))
        by_first = np.argsort(pairs[:, 0], kind="stable")
        for own in np.split(by_first, np.flatnonzero(np.diff(pairs[by_first, 0])) + 1):
            first, seconds = pairs[own[0], 0], pairs[own, 1]
            values[own] = self._information.over_tables(measure, first, seconds, self._context)
        return values


def _best_first(gains: Floats, top: int) -> Ints:
    return np.argsort(-gains, kind="stable")[:top]


def _n_patterns(counts: Floats, starts: Ints) -> Floats:
    occur = counts.sum(axis=2) > 1e-9
    return np.asarray(np.add.reduceat(occur.sum(axis=1), starts[:-1]), np.float64)
