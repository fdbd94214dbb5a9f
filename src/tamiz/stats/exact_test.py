"""An exact test of independence for contingency tables of any shape, in logarithms.

Given its margins, a table of `r` bins and `k` classes is drawn by ``(r - 1)(k - 1)`` hypergeometric
steps, each conditional on those before it (Lancaster 1949). So each step has a valid Fisher's exact
test whatever the others gave, and their p-values can be combined as if they were independent.
"""

from math import exp, lgamma, log

import numpy as np

from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.jit import kernel

_NEGLIGIBLE = 1e-12
# Chances that differ by less than this, in their logarithms, are equal but for rounding.
_TIE = 1e-5


@kernel
def _log_ways(hits: float, draws: float, marked: float, pool: float) -> float:
    """The logarithm of a hypergeometric chance, less a term that depends on the margins alone."""
    rest = pool - marked - draws + hits
    return -(
        lgamma(hits + 1) + lgamma(draws - hits + 1) + lgamma(marked - hits + 1) + lgamma(rest + 1)
    )


@kernel
def _upper_tail(hits: float, draws: float, marked: float, pool: float) -> float:
    """The chance of `hits` or more, in units of the chance of `hits`."""
    total, term = 0.0, 1.0
    while term > _NEGLIGIBLE * total:
        total += term
        term *= (draws - hits) * (marked - hits)
        hits += 1
        term /= hits * (pool - marked - draws + hits)
    return total


@kernel
def _log_fisher(hits: float, draws: float, marked: float, pool: float) -> float:
    """Fisher's two-sided test: the chance of an outcome that is no likelier than `hits`."""
    if hits * pool < draws * marked:
        hits, marked = draws - hits, pool - marked
    mode = np.floor((draws + 1) * (marked + 1) / (pool + 2))
    if hits <= mode:
        return 0.0
    ways = _log_ways(hits, draws, marked, pool)
    tails = _upper_tail(hits, draws, marked, pool)
    # Bisect for where the lower tail begins.
    lowest = max(0.0, draws + marked - pool)
    inside, outside = lowest - 1, mode + 1
    while outside - inside > 1:
        middle = np.floor((inside + outside) / 2)
        if _log_ways(middle, draws, marked, pool) <= ways + _TIE:
            inside = middle
        else:
            outside = middle
    if inside >= lowest:
        scale = exp(_log_ways(inside, draws, marked, pool) - ways)
        tails += scale * _upper_tail(draws - inside, draws, pool - marked, pool)
    margins = lgamma(draws + 1) + lgamma(pool - draws + 1) - lgamma(pool + 1)
    margins += lgamma(marked + 1) + lgamma(pool - marked + 1)
    return min(ways + margins + log(tails), 0.0)


@kernel
def _log_combined(total: float, least: float, n_steps: int) -> float:
    """One p-value from the sum and the least of the steps' log p-values.

    Fisher's method finds a dependence that is spread over the table, and Bonferroni's one that
    sits in a few cells. Taking the better of the two doubles it.
    """
    if n_steps <= 1 or total == 0:
        return total
    term, fisher = total, total
    for power in range(1, n_steps):
        term += log(-total / power)
        fisher = max(fisher, term) + log(1 + exp(-abs(fisher - term)))
    return min(min(fisher, least + log(n_steps)) + log(2.0), 0.0)


@kernel
def log_exact_p_values(
    counts: Floats, starts: Ints, stops: Ints, n_steps: Ints, left: Floats, answers: Floats
) -> None:
    """Test each table ``counts[start:stop]`` of whole numbers. `left` has room for one row."""
    for table in range(len(starts)):
        n_left = 0.0
        for label in range(len(left)):
            left[label] = 0.0
            for row in range(starts[table], stops[table]):
                left[label] += counts[row, label]
            n_left += left[label]
        total, least = 0.0, 0.0
        for row in range(starts[table], stops[table] - 1):
            draws, pool = 0.0, n_left
            for label in range(len(left)):
                draws += counts[row, label]
            n_left -= draws
            for label in range(len(left)):
                hits = counts[row, label]
                step = _log_fisher(hits, draws, left[label], pool)
                total, least = total + step, min(least, step)
                draws, pool = draws - hits, pool - left[label]
                left[label] -= hits
        answers[table] = _log_combined(total, least, n_steps[table])
