"""How many subsets there are, and how to say such a number."""

import math
from collections import Counter

import numpy as np
from scipy.special import gammaln, logsumexp

from tamiz.engine.space import SearchSpace


def largest_affordable(space: SearchSpace) -> int:
    """A size that no subset within the cost limit exceeds."""
    if space.costs is None:
        return space.max_size
    free = np.delete(space.costs, list(space.keep))
    left = space.cost_limit - space.cost(space.keep)
    return min(space.max_size, len(space.keep) + int((np.cumsum(np.sort(free)) <= left).sum()))


def log10_subsets(space: SearchSpace) -> float:
    """The common logarithm of the number of non-empty subsets that keep the limits.

    Under a cost limit it is an upper bound: it counts every subset of an affordable size.
    """
    most = largest_affordable(space) - len(space.keep)
    ways = np.concatenate([[0.0], np.full(most, -np.inf)])  # natural logarithms, by size
    for rank, (width, count) in enumerate(
        Counter(space.unit_sizes[space.units].tolist()).most_common()
    ):
        taken = np.arange(min(count, most // width) + 1)
        choices = gammaln(count + 1) - gammaln(taken + 1) - gammaln(count - taken + 1)
        if rank == 0:
            ways[taken * width] = choices
            continue
        before = ways.copy()
        for shift, choice in zip(taken[1:] * width, choices[1:], strict=True):
            ways[shift:] = np.logaddexp(ways[shift:], before[:-shift] + choice)
    allowed = ways[max(space.min_size, 1) - len(space.keep) :]
    return float(logsumexp(allowed)) / math.log(10) if np.isfinite(allowed).any() else 0.0


def say_count(log10: float) -> str:
    """A count from its logarithm: ``3,268,760`` or ``1.2e17``."""
    if log10 < 10:
        return f"{round(10**log10):,}"
    digits, _, carry = f"{10 ** (log10 % 1):.1e}".partition("e")
    return f"{digits}e{int(log10) + int(carry)}"
