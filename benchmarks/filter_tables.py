"""The generated tables of the filters' benchmarks. Each function gives `X` and two classes."""

from functools import partial

import numpy as np
from scipy import sparse
from sklearn.datasets import make_classification


def shifted(n_rows, n_columns, n_informative=50):
    """Normal noise, in whose first columns the classes lie 0.2 to 1.2 apart."""
    random = np.random.default_rng(0)
    X, y = random.normal(size=(n_rows, n_columns)), random.integers(2, size=n_rows)
    for column, shift in enumerate(np.linspace(0.2, 1.2, n_informative)):
        X[:, column] += shift * y
    return X, y


def words(n_rows, n_columns):
    """Counts in 0.1% of the cells, with 200 columns that occur in one class only."""
    random = np.random.default_rng(0)
    y, count = np.arange(n_rows) % 2, n_rows * n_columns // 1000
    rows, columns = (random.integers(size, size=count, dtype="i4") for size in (n_rows, n_columns))
    rows[columns < 200] |= 1
    values = random.geometric(0.6, count).astype(float)
    return sparse.csr_array((values, (rows, columns)), (n_rows, n_columns)), y


def madelon_like(n_rows, n_columns):
    return make_classification(
        n_rows, n_columns, n_informative=5, n_redundant=15, n_clusters_per_class=16, random_state=0
    )


def xor(n_rows, n_columns):
    """Noise, but for the first two columns, whose XOR is the class."""
    X = np.random.default_rng(0).normal(size=(n_rows, n_columns))
    return X, X[:, 0] * X[:, 1] > 0


# Two published data sets, and what stands in for each where the reference folder is absent.
WIDE_TABLES = {
    "arcene": partial(shifted, 200, 10_000, 2000),
    "madelon": partial(madelon_like, 2600, 500),
}
