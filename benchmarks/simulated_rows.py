"""Generated tables, one for each kind of rows that can fool a test or a score.

Each function takes a seed and a signal strength, and returns a `Simulated`. At strength 0 no column
tells anything about the target's mean. At 1 the first `N_TRUE` do, clearly enough for a valid test
to find most of them. `n_columns` sets the width.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import signal

N_TRUE, N_COLUMNS = 5, 50


class Simulated(NamedTuple):
    """`keywords` are for `fit`, and `true` are the names of the columns that tell."""

    X: pd.DataFrame
    y: np.ndarray
    keywords: dict
    true: list


def _table(values, y, strength, extra=None, **keywords):
    X = pd.DataFrame(values, columns=[f"x{at}" for at in range(values.shape[1])])
    true = list(X.columns[:N_TRUE]) if strength else []
    return Simulated(X.assign(**(extra or {})), y, keywords, true)


def _effects(y, size, n_columns):
    """`size` times the target in the true columns, and 0 in the others."""
    return np.outer(y, size * (np.arange(n_columns) < N_TRUE))


def _classes(random, n_rows, share):
    return (random.permutation(n_rows) < share * n_rows).astype(int)


def independent(seed, strength, n_columns=N_COLUMNS, n_rows=200):
    """Normal columns, and two classes of one size."""
    random = np.random.default_rng(seed)
    y = _classes(random, n_rows, 0.5)
    values = random.normal(size=(n_rows, n_columns)) + _effects(y, 0.7 * strength, n_columns)
    return _table(values, y, strength)


def skewed(seed, strength, n_columns=N_COLUMNS, n_rows=300):
    """Log-normal columns, and a class with a tenth of the rows."""
    random = np.random.default_rng(seed)
    y = _classes(random, n_rows, 0.1)
    logs = random.normal(size=(n_rows, n_columns)) + _effects(y, 1.2 * strength, n_columns)
    return _table(np.exp(1.5 * logs), y, strength)


def sparse_counts(seed, strength, n_columns=N_COLUMNS, n_rows=600):
    """Counts that are nearly all 0, and a class with a twentieth of the rows."""
    random = np.random.default_rng(seed)
    y = _classes(random, n_rows, 0.05)
    rates = random.uniform(0.005, 0.05, n_columns) + _effects(y, 0.4 * strength, n_columns)
    return _table(random.poisson(rates), y, strength)


def unequal_variances(seed, strength, n_columns=N_COLUMNS, n_rows=200):
    """Every column is three times as spread in the class that has 15% of the rows."""
    random = np.random.default_rng(seed)
    y = _classes(random, n_rows, 0.15)
    noise = random.normal(size=(n_rows, n_columns)) * (1 + 2 * y[:, None])
    return _table(noise + _effects(y, 2.8 * strength, n_columns), y, strength)


def sorted_rows(seed, strength, n_columns=N_COLUMNS, n_rows=200):
    """Independent rows, sorted by a numeric target."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(n_rows, n_columns))
    y = 0.6 * strength * values[:, :N_TRUE].sum(axis=1) + random.normal(size=n_rows)
    order = np.argsort(y)
    return _table(values[order], y[order], strength)


def copies(seed, strength, n_columns=N_COLUMNS, n_rows=400):
    """`independent`, with every row present twice, in random order."""
    X, y, _, _ = independent(seed, strength, n_columns, n_rows // 2)
    rows = np.random.default_rng([seed, 1]).permutation(2 * len(y)) // 2
    return _table(X.to_numpy()[rows], y[rows], strength)


def subjects(seed, strength, n_columns=N_COLUMNS, n_rows=360, n_subjects=60):
    """Patients with one class each and several visits, named in the column `patient`."""
    random = np.random.default_rng(seed)
    patients = random.permutation(n_rows) % n_subjects
    y = _classes(random, n_subjects, 0.5)[patients]
    values = random.normal(size=(n_subjects, n_columns))[patients]
    values += 0.4 * random.normal(size=values.shape) + _effects(y, 1.4 * strength, n_columns)
    return _table(values, y, strength, {"patient": [f"P{at:03}" for at in patients]})


def visits(seed, strength, n_columns=N_COLUMNS, n_rows=360, n_subjects=30):
    """Like `subjects`, with a numeric target that differs from visit to visit too."""
    random = np.random.default_rng(seed)
    patients = random.permutation(n_rows) % n_subjects
    values = random.normal(size=(n_subjects, n_columns + 1))[patients]
    values += 0.6 * random.normal(size=values.shape)
    y = values[:, -1] + 0.35 * strength * values[:, :N_TRUE].sum(axis=1)
    return _table(values[:, :-1], y, strength, {"patient": [f"P{at:03}" for at in patients]})


def series(seed, strength, n_columns=N_COLUMNS, n_rows=300, memory=1.0):
    """Random walks, with their dates in the column `day`. Less `memory` gives AR(1) series."""
    random = np.random.default_rng(seed)
    steps = random.normal(size=(n_rows, n_columns + 1))
    values = signal.lfilter([1], [1, -memory], steps, axis=0)
    y = values[:, -1] + 0.4 * strength * values[:, :N_TRUE].sum(axis=1)
    return _table(values[:, :-1], y, strength, {"day": pd.date_range("2020-01-01", periods=n_rows)})


def panel(seed, strength, n_columns=N_COLUMNS, n_shops=20, n_months=40):
    """Shops by month. Each column has a level for each shop, and a walk that all shops share."""
    random = np.random.default_rng(seed)
    shops, months = np.divmod(np.arange(n_shops * n_months), n_months)
    values = random.normal(size=(n_shops, n_columns + 1))[shops]
    values += 0.3 * random.normal(size=(n_months, n_columns + 1)).cumsum(axis=0)[months]
    values += random.normal(size=values.shape) * (np.arange(n_columns + 1) % 7 != 5)
    y = values[:, -1] + 0.3 * strength * values[:, :N_TRUE].sum(axis=1)
    extra = {"shop": [f"S{at:02}" for at in shops], "month": months}
    X, y, keywords, true = _table(values[:, :-1], y, strength, extra, time="month")
    return Simulated(X, y, keywords, [*true, "shop"])


def matched_sets(seed, strength, n_columns=N_COLUMNS, n_sets=40):
    """Pairs that differ much from each other, with one row of each class."""
    random = np.random.default_rng(seed)
    pairs, y = np.divmod(np.arange(2 * n_sets), 2)
    values = 2 * random.normal(size=(n_sets, n_columns))[pairs]
    values += random.normal(size=values.shape) + _effects(y, 1.2 * strength, n_columns)
    return _table(values, y, strength, {"pair": [f"P{at:03}" for at in pairs]})


def skewed_target(seed, strength, n_columns=N_COLUMNS, n_rows=200):
    """A log-normal target, with which every column's spread grows."""
    random = np.random.default_rng(seed)
    y = random.lognormal(size=n_rows)
    values = random.normal(size=(n_rows, n_columns)) * np.sqrt(y)[:, None]
    return _table(values + _effects(np.log(y), strength, n_columns), y, strength)


def sampling_weights(seed, strength, n_columns=N_COLUMNS, n_rows=500):
    """A survey in which each row stands for hundreds or thousands of people."""
    X, y, _, _ = independent(seed, strength, n_columns, n_rows)
    weights = np.random.default_rng([seed, 1]).lognormal(7, 0.8, n_rows).round()
    return _table(X.to_numpy(), y, strength, sample_weight=weights)


KINDS = {
    "Independent": independent,
    "Skewed columns": skewed,
    "Sparse counts": sparse_counts,
    "Unequal variances": unequal_variances,
    "Sorted": sorted_rows,
    "Copies": copies,
    "Subjects with one class": subjects,
    "Subjects with a changing target": visits,
    "Series": series,
    "Panel": panel,
    "Matched sets": matched_sets,
    "A skewed target sets the spread": skewed_target,
    "Sampling weights": sampling_weights,
}
