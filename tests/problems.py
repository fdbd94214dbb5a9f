"""Seeded problems that the tests of several packages share."""

import numpy as np
import pandas as pd

from tamiz import FeatureSelector, criteria
from tests.naive import searches as naive


class ScoreTable:
    """A criterion that looks its scores up, and notes what it was asked."""

    def __init__(self, p, scores, monotone=False):
        self.p, self.scores, self.monotone, self.asked = p, {(): -np.inf, **scores}, monotone, []

    @classmethod
    def random(cls, p, seed, monotone=False):
        """Larger subsets tend to score higher. A monotone table's always do."""
        random, scores = np.random.default_rng(seed), {}
        for subset in naive.subsets(range(p), range(1, p + 1)):
            below = [scores.get(subset[:at] + subset[at + 1 :], 0) for at in range(len(subset))]
            scores[subset] = (max(below) if monotone else len(subset) / 20) + random.random() ** 3
        return cls(p, scores, monotone)

    def __call__(self, subset):
        return self.scores[subset]

    def selector(self, search, n_features=None, **settings):
        def look_up(X, y):
            self.asked.append(subset := tuple(int(column) for column in X[0]))
            return self(subset)

        criterion = criteria.Function(look_up, self.monotone)
        return FeatureSelector(criterion, search, n_features, **settings)

    @property
    def data(self):
        """The first row holds each column's number."""
        return np.arange(self.p) + np.array([[0], [50], [50], [0]]), [0, 1, 0, 1]

    def fit(self, search, n_features=None, **settings):
        return self.selector(search, n_features, **settings).fit(*self.data).result_


def path_of(result):
    """The subsets that a trace went through."""
    subset, path = set(), []
    for added, removed in zip(result.trace["added"], result.trace["removed"], strict=True):
        subset = (subset | {*added}) - {*removed}
        path.append(tuple(sorted(int(name[1:]) for name in subset)))
    return path


def random_limits(p, seed):
    """A range of sizes, the other limits by position, and the subsets that keep them all."""
    random = np.random.default_rng(seed)
    while True:
        order, least = random.permutation(p).tolist(), int(random.integers(1, p - 1))
        sizes = least, int(random.choice([least, random.integers(least, p + 1)]))
        limits = {
            "keep": order[: random.integers(3)],
            "feature_groups": [order[1:3], order[3:6]][: random.integers(3)],
        }
        if random.random() < 0.7:
            costs = dict(enumerate(random.integers(0, 6, p).tolist()))
            limits |= {"costs": costs, "max_cost": int(random.integers(3, 3 * p))}
        if allowed := naive.allowed(p, range(sizes[0], sizes[1] + 1), **limits):
            return sizes, limits, allowed


def correlated(n, p, seed, n_classes=2, n_categories=0):
    """A frame with integer names, and classes; or, with no class, a numeric target."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(n, p)) @ (np.eye(p) + random.normal(size=(p, p)) / 3)
    signal = values @ random.normal(size=p) + random.normal(size=n) * 3
    frame = pd.DataFrame(values * random.lognormal(size=p) + random.normal(size=p))
    for column in random.choice(p, n_categories, replace=False):
        noisy = frame[column] / frame[column].std() + random.normal(size=n)
        frame[column] = pd.qcut(noisy, 3 + column % 2, labels=list("abcd")[: 3 + column % 2])
    return frame, pd.qcut(signal, n_classes, labels=False) if n_classes else signal


def survival_array(events, times):
    y = np.empty(len(times), [("event", bool), ("time", float)])
    y["event"], y["time"] = events, times
    return y


def cohort(n_rows, seed=0, effect=1.0, ties=False):
    """`age` and `stage` set the hazard, and `site` sets only the censoring, which is heavy."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n_rows, 4)), columns=["age", "site", "a", "b"])
    X["stage"] = random.choice(["early", "late", "middle"], n_rows)
    times = random.exponential(np.exp(-effect * (0.8 * X["age"] + 1.2 * (X["stage"] == "late"))))
    ends = random.exponential(0.5 * np.exp(-1.2 * X["site"]))
    if ties:
        times, ends = np.ceil(8 * times), np.ceil(8 * ends)
    return X, survival_array(times <= ends, np.minimum(times, ends))


def several_targets(n_rows, seed=0):
    """A number, a label and three classes, which `a`, `b` and `c` set. Some cells are missing."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n_rows, 6)), columns=list("abcdef"))
    a, b, c = X[["a", "b", "c"]].to_numpy().T + random.normal(0, 0.6, (3, n_rows))
    grade = np.array(["low", "mid", "top"])[np.digitize(c, [-0.5, 0.5])]
    Y = pd.DataFrame({"price": a, "sold": np.where(b > 0, "yes", "no"), "grade": grade})
    return X, Y.mask(random.random(Y.shape) < [0.2, 0.1, 0])
