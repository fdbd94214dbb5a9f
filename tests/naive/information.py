"""mRMR, JMI, consistency and equal-frequency bins, straight from their definitions.

A column is a sequence of labels, with None for a gap.
"""

import math
from collections import Counter, defaultdict
from fractions import Fraction
from itertools import combinations

import numpy as np
from scipy import stats


def binned(values, bins, few=None):
    known = sorted(value for value in values if not math.isnan(value))
    tops = sorted(set(known))
    if len(tops) > (few or bins):
        below = {top: sum(value <= top for value in known) for top in tops[:-1]}
        quantiles = [Fraction(len(known) * k, bins) for k in range(1, bins)]
        tops = {min(below, key=lambda top: abs(below[top] - quantile)) for quantile in quantiles}
    return [None if math.isnan(value) else sum(value > top for top in tops) for value in values]


def entropy(counts):
    total = sum(counts.values())
    return -sum(count / total * math.log2(count / total) for count in counts.values() if count)


def mutual_information(cells):
    """Between the two parts of each cell's key."""
    left, right = Counter(), Counter()
    for (a, b), count in cells.items():
        left[a] += count
        right[b] += count
    return entropy(left) + entropy(right) - entropy(cells)


def frequencies(values):
    return {value: count / len(values) for value, count in Counter(values).items()}


def shares(first, second, spread):
    """For each row, the pairs of values that it counts towards, and by how much."""
    rows = list(zip(first, second, strict=True))
    if not spread:
        return [{row: 1} for row in rows]
    of_first = frequencies([a for a in first if a is not None] or [0])
    of_second = frequencies([b for b in second if b is not None] or [0])
    of_both = frequencies([row for row in rows if None not in row])

    def share(a, b):
        if a is None and b is None and of_both:
            return of_both
        left, right = of_first if a is None else {a: 1}, of_second if b is None else {b: 1}
        return {(i, j): left[i] * right[j] for i in left for j in right}

    return [share(*row) for row in rows]


def redundancy(first, second, spread=False):
    cells = Counter()
    for row in shares(first, second, spread):
        cells.update(row)
    return mutual_information(cells)


def joint_relevance(first, second, target, spread=False):
    cells = Counter()
    for row, label in zip(shares(first, second, spread), target, strict=True):
        cells.update({(pair, label): share for pair, share in row.items()})
    return mutual_information(cells)


def mrmr(columns, target, spread=False):
    relevance = sum(redundancy(column, target, spread) for column in columns)
    pairs = sum(redundancy(*pair, spread) for pair in combinations(columns, 2))
    return (relevance - pairs / max(len(columns) - 1, 1)) / len(columns)


def jmi(columns, target, spread=False):
    if len(columns) == 1:
        return redundancy(columns[0], target, spread)
    return np.mean([joint_relevance(*pair, target, spread) for pair in combinations(columns, 2)])


def consistency(columns, target):
    groups = defaultdict(Counter)
    for *pattern, label in zip(*columns, target, strict=True):
        groups[tuple(pattern)][label] += 1
    return sum(max(group.values()) for group in groups.values()) / len(target)


def chance_information(patterns, target):
    """The mean information about classes drawn at random, measured against their true shares."""
    bits = 0
    for size in Counter(patterns).values():
        counts = np.arange(1, size + 1)
        for share in frequencies(target).values():
            bits += stats.binom.pmf(counts, size, share) @ (counts * np.log2(counts / size / share))
    return bits / len(target)


def gain(first, second, target):
    """Interaction information, less its mean by chance."""

    def beyond_chance(patterns):
        return redundancy(patterns, target) - chance_information(patterns, target)

    together = beyond_chance(list(zip(first, second, strict=True)))
    return (
        together - beyond_chance(first) - beyond_chance(second) + beyond_chance([0] * len(target))
    )
