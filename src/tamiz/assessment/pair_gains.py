"""What two columns tell about the target together beyond what they tell apart, and its test."""

import numpy as np
from scipy import special

from tamiz.criteria.information import JointInformation, Measure
from tamiz.data.binning import BinRule
from tamiz.data.table import Table
from tamiz.stats.design_effect import design_effects
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.jit import kernel
from tamiz.utils.parallel import Context, slices

_LARGEST_PATTERN = 1 << 16
# From this expected count up, a series replaces the sum over a class's possible counts.
_AMPLE = 30
_COUNTS = np.arange(1, 4 * _AMPLE)

_FIRSTS_PER_ROUND = 64
_DECIMALS = 12  # gains that agree this far are tied


class Chance:
    """The mean information of a table whose rows draw their classes at random.

    Each pattern adds an amount that depends on its size alone. That holds for patterns of one or
    two rows too, where the textbook's ``(classes - 1) / 2`` nats is far off.
    """

    def __init__(self, class_totals: Floats) -> None:
        self._total = float(class_totals.sum())
        largest = int(min(self._total, _LARGEST_PATTERN)) + 2
        sizes = np.union1d(np.arange(1, 65), np.geomspace(1, largest, 200).round())
        shares, repeats = np.unique(class_totals / self._total, return_counts=True)
        nats = sum(k * _nats(sizes, p) for p, k in zip(shares, repeats, strict=True) if 0 < p < 1)
        self._bits = np.interp(np.arange(largest), sizes, nats + 0 * sizes, left=0) / np.log(2)

    def information(self, counts: Floats, starts: Ints) -> Floats:
        """In bits, for each of some stacked tables whose last axis is the target."""
        bits = np.empty(len(starts) - 1)
        _sum_over_patterns(counts, starts, self._bits, bits)
        return bits / self._total


def _nats(sizes: Floats, share: float) -> Floats:
    """The mean of ``k ln(k / (m p))``, for `k` binomial with `m` in `sizes` and `p` the share."""
    size, count = sizes[:, None], np.minimum(_COUNTS, sizes[:, None])
    ways = (
        special.gammaln(size + 1) - special.gammaln(count + 1) - special.gammaln(size - count + 1)
    )
    chances = np.exp(ways + count * np.log(share) + (size - count) * np.log1p(-share))
    summed = (chances * count * np.log(count / size / share)).sum(axis=1, where=size >= _COUNTS)
    series = (1 - share) / 2 + (1 - share**2) / (12 * sizes * share)
    return np.where(sizes * share < _AMPLE, summed, series)


@kernel
def _sum_over_patterns(counts: Floats, starts: Ints, by_size: Floats, sums: Floats) -> None:
    for k in range(len(sums)):
        total = 0.0
        for level in range(np.uint64(starts[k]), np.uint64(starts[k + 1])):
            for other in range(counts.shape[1]):
                size = 0.0
                for label in range(counts.shape[2]):
                    size += counts[level, other, label]
                # Weights can make a size fractional.
                size = min(size, len(by_size) - 2.0)
                whole = np.int64(size)
                total += by_size[whole] + (size - whole) * (by_size[whole + 1] - by_size[whole])
        sums[k] = total


class GainTest:
    """The G test of some pairs' gains, with Bonferroni's correction for the `n_pairs` scanned.

    `by_chance` is what was taken off each gain. Where sparse cells make it more than a chi-squared
    variable's mean, the statistic is scaled down to match (Bartlett's correction). One more degree
    of freedom covers what remains in the far tail: discrete counts, and correlated columns.
    For related rows the statistic is divided by the `design_effects` (Rao and Scott 1981).
    """

    def __init__(
        self, by_chance: Floats, freedom: Floats, total: float, design_effects: Floats, n_pairs: int
    ) -> None:
        g_per_bit = 2 * np.log(2) * total
        self._scale = g_per_bit / np.maximum(g_per_bit * by_chance / freedom, 1) / design_effects
        self._by_chance, self._freedom, self._n_pairs = by_chance, freedom + 1, n_pairs

    def p_values(self, gains: Floats) -> Floats:
        statistics = np.maximum(gains + self._by_chance, 0) * self._scale
        return np.asarray(np.minimum(special.chdtrc(self._freedom, statistics) * self._n_pairs, 1))

    def lines(self, alpha: float) -> Floats:
        """The gain at which each pair's p-value would be `alpha`."""
        statistics = special.chdtri(self._freedom, alpha / self._n_pairs)
        return np.asarray(statistics / self._scale - self._by_chance)


class PairGains:
    """``I(x, z; C) - I(x; C) - I(z; C)`` in bits, less its mean by chance.

    Without that allowance, noise with many levels would outrank a true pair with few. A missing
    value is a value of its own, because the test needs the counts as they were observed.
    """

    def __init__(self, table: Table, rule: BinRule, context: Context) -> None:
        self._context, self._serial, self._rows = context, Context(), table.rows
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
            found = self.of(first, self._columns[first + 1 :])
            better = np.flatnonzero(found > (gains[-1] if len(gains) == top else -np.inf))
            better = better[_best_first(found[better], top)]
            return np.column_stack([np.full_like(better, first), first + 1 + better]), found[better]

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
        effects, total = self._design_effects(pairs), self._information.total
        return GainTest(by_chance, np.maximum(freedom, 1), total, effects, n_pairs)

    def _design_effects(self, pairs: Ints) -> Floats:
        """By pair, that of the product of its bins' numbers, the most persistent of its terms."""
        if self._rows.are_independent:
            return np.ones(len(pairs))
        binned, codes = self._information.binned, self._information.target
        is_commonest = codes == self._information.class_totals.argmax()
        targets = np.array([codes, is_commonest], np.float64)
        effects = np.empty(len(pairs))
        for at, pair in enumerate(pairs.tolist()):
            first, second = (bins - bins.mean() for bins in map(binned.column, pair))
            effects[at] = design_effects(targets, first * second, self._rows).max()
        return effects

    def _beyond_chance(self, counts: Floats, starts: Ints) -> Floats:
        told = self._information.about_target(counts, starts)
        return told - self._chance.information(counts, starts)

    def _singly(self, measure: Measure) -> Floats:
        return self._information.over_tables(measure, None, self._columns, self._context)

    def _jointly(self, measure: Measure, pairs: Ints) -> Floats:
        values = np.empty(len(pairs))
        by_first = np.argsort(pairs[:, 0], kind="stable")
        for some in np.split(by_first, np.flatnonzero(np.diff(pairs[by_first, 0])) + 1):
            first, seconds = pairs[some[0], 0], pairs[some, 1]
            values[some] = self._information.over_tables(measure, first, seconds, self._context)
        return values


def _best_first(gains: Floats, top: int) -> Ints:
    return np.argsort(-gains, kind="stable")[:top]


def _n_patterns(counts: Floats, starts: Ints) -> Floats:
    occur = counts.sum(axis=2) > 1e-9
    return np.asarray(np.add.reduceat(occur.sum(axis=1), starts[:-1]), np.float64)
