"""MDL cuts, contingency scores and CFS, straight from their definitions."""

from collections import Counter
from math import log2, sqrt

import numpy as np


def entropy(counts):
    counts = [count for count in np.ravel(list(counts)) if count > 0]
    return -sum(count / sum(counts) * log2(count / sum(counts)) for count in counts)


def cut_points(x, y, cut_cost="candidates", weights=None):
    weights = np.ones(len(x)) if weights is None else weights
    known = ~np.isnan(x)
    x, y, weights = x[known], y[known], weights[known]

    def summary(rows):
        counts = np.bincount(y[rows], weights[rows])
        return counts.sum(), np.count_nonzero(counts), entropy(counts)

    values = np.unique(x)
    candidates = (values[1:] + values[:-1]) / 2
    if not len(candidates):
        return []
    n, k, h = summary(slice(None))
    sides = [(summary(x <= cut), summary(x > cut)) for cut in candidates]
    gains = np.array([h - (n1 * h1 + n2 * h2) / n for (n1, _, h1), (n2, _, h2) in sides])
    best = np.flatnonzero(gains > gains.max() - 1e-12)[0]
    (_, k1, h1), (_, k2, h2) = sides[best]
    naming = log2(max(n - 1, 1) if cut_cost == "rows" else len(candidates))
    cost = naming + log2(3 ** int(k) - 2) - k * h + k1 * h1 + k2 * h2
    if gains[best] < 1e-12 or n * gains[best] <= cost:
        return []
    low = x <= candidates[best]
    below, above = (cut_points(x[rows], y[rows], cut_cost, weights[rows]) for rows in (low, ~low))
    return [*below, candidates[best], *above]


def discretised(X, y, nominal=(), cut_cost="candidates", weights=None):
    """One row of bin numbers per column, with NaN for gaps."""
    columns = np.array(X, float).T
    for position, x in enumerate(columns):
        if position not in nominal:
            bins = np.searchsorted(cut_points(x, y, cut_cost, weights), x)
            x[:] = np.where(np.isnan(x), np.nan, bins)
    return columns


def crosstab(a, b, missing="distribute", weights=None):
    weights = np.ones(len(a)) if weights is None else weights
    codes = [np.where(np.isnan(x), -1, np.unique(x, return_inverse=True)[1]) for x in (a, b)]
    counts = np.zeros((codes[0].max() + 2, codes[1].max() + 2))
    np.add.at(counts, tuple(codes), weights)
    if missing == "separate":
        return counts
    complete = counts[:-1, :-1]
    if not complete.any():
        return np.ones((1, 1))
    a_known, b_known = counts[:-1].sum(axis=1), counts[:, :-1].sum(axis=0)
    return (
        complete
        + np.outer(a_known / a_known.sum(), counts[-1, :-1])
        + np.outer(counts[:-1, -1], b_known / b_known.sum())
        + counts[-1, -1] * complete / complete.sum()
    )


def information_gain(table):
    return entropy(table.sum(axis=1)) + entropy(table.sum(axis=0)) - entropy(table)


def gain_ratio(table):
    own = entropy(table.sum(axis=1))
    return information_gain(table) / own if own > 1e-12 else 0.0


def symmetric_uncertainty(table):
    both = entropy(table.sum(axis=1)) + entropy(table.sum(axis=0))
    return 2 * information_gain(table) / both if both > 1e-12 else 0.0


def chi_squared(table):
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return ((table - expected)[expected > 0] ** 2 / expected[expected > 0]).sum()


def uncertainties(X, y, nominal=(), missing="distribute", weights=None):
    """The symmetric uncertainty between all columns, with the class as the last."""
    columns = [*discretised(X, y, nominal, weights=weights), y.astype(float)]
    return np.array(
        [
            [symmetric_uncertainty(crosstab(a, b, missing, weights)) for b in columns]
            for a in columns
        ]
    )


def correlations(X, y, nominal=(), missing="distribute"):
    """Hall's absolute correlations between all columns, with the target as the last."""

    def parts(position, x):
        """Each part's values, and the rows that give it its weight."""
        gaps = np.isnan(x)
        if position not in nominal or gaps.all():
            return [(np.where(gaps, 0 if gaps.all() else np.nanmean(x), x), np.ones(len(x), bool))]
        commonest = Counter(sorted(x[~gaps])).most_common(1)[0][0]
        x = np.where(gaps, commonest if missing == "distribute" else 1e6, x)
        return [((x == level) * 1.0, x == level) for level in np.unique(x)]

    def correlation(a, b):
        return abs(np.corrcoef(a, b)[0, 1]) if np.ptp(a) > 1e-12 and np.ptp(b) > 1e-12 else 0.0

    def between(one, other):
        return sum(np.mean(r & s) * correlation(a, b) for a, r in one for b, s in other)

    columns = [parts(position, x) for position, x in enumerate([*X.T, y])]
    return np.array([[between(one, other) for other in columns] for one in columns])


def merit(associations, subset):
    pairs = sum(1 if i == j else associations[i, j] for i in subset for j in subset)
    return sum(associations[j, -1] for j in subset) / sqrt(pairs)


def awkward_table(seed, n_rows=80, n_classes=3):
    """`X`, classes and the nominal positions: ties, gaps, zeros, constants and many levels."""
    random = np.random.default_rng(seed)
    y = random.integers(n_classes, size=n_rows)
    X = (y[:, None] - 1) * random.uniform(0, 3, 12) + random.normal(size=(n_rows, 12))
    X[:, 1:4] = X[:, 1:4].round()
    X[:, 3:5] *= random.random((n_rows, 2)) < 0.6
    X[:, 5] = X[:, 5] > 0
    X[:, 6] = X[:, 6].round().clip(-1, 2)
    X[:, 7] = random.integers(n_rows // 2, size=n_rows)
    X[:, 8] = random.integers(30, size=n_rows) + 5 * y
    X[:, 9:12] = [0.1, np.nan, 3]
    for column in (0, 2, 4, 6, 8, 11):
        X[random.random(n_rows) < 0.2, column] = np.nan
    X = np.column_stack([X, X[:, 5]])
    X[:9, -1] = np.nan
    return X, y, [5, 6, 7, 8, 12]
