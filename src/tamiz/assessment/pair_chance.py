"""How much a pair of columns seems to tell about the target by chance alone."""

import numpy as np
from scipy import special

from tamiz.support.arrays import Floats, Ints
from tamiz.support.kernels import kernel

_LARGEST_PATTERN = 1 << 16
# From this expected count up, a series replaces the sum over a class's possible counts.
_AMPLE = 30
_COUNTS = np.arange(1, 4 * _AMPLE)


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
    """

    def __init__(self, by_chance: Floats, freedom: Floats, total: float, n_pairs: int) -> None:
        g_per_bit = 2 * np.log(2) * total
        self._scale = g_per_bit / np.maximum(g_per_bit * by_chance / freedom, 1)
        self._by_chance, self._freedom, self._n_pairs = by_chance, freedom + 1, n_pairs

    def p_values(self, gains: Floats) -> Floats:
        statistics = np.maximum(gains + self._by_chance, 0) * self._scale
        return np.asarray(np.minimum(special.chdtrc(self._freedom, statistics) * self._n_pairs, 1))

    def lines(self, alpha: float) -> Floats:
        """The gain at which each pair's p-value would be `alpha`."""
        statistics = special.chdtri(self._freedom, alpha / self._n_pairs)
        return np.asarray(statistics / self._scale - self._by_chance)
