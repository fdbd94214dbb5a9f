"""Forward search on mRMR and JMI takes the columns in the order of R's praznik."""

import numpy as np
import pytest

from benchmarks import praznik
from tamiz import criteria
from tamiz.data.validation import make_table
from tamiz.engine.objective import plus

COUNT = 15
# From praznik 11.0.0, on `discrete(seed)`.
RECORDED = {
    ("MRMR", 0): [3, 4, 7, 5, 1, 6, 0, 18, 2, 58, 28, 21, 56, 15, 9],
    ("MRMR", 1): [0, 7, 6, 4, 2, 5, 3, 1, 37, 76, 9, 58, 10, 38, 77],
    ("MRMR", 2): [0, 4, 3, 5, 1, 2, 6, 28, 32, 47, 29, 27, 19, 41, 18],
    ("JMI", 0): [3, 4, 65, 63, 7, 64, 61, 67, 58, 5, 1, 60, 69, 71, 68],
    ("JMI", 1): [0, 7, 4, 60, 6, 67, 58, 77, 79, 75, 42, 64, 32, 61, 17],
    ("JMI", 2): [0, 9, 4, 60, 3, 65, 5, 64, 2, 41, 63, 62, 8, 68, 1],
}


def discrete(seed):
    """Two to seven levels; a class that depends on sums and on a parity; noisy copies."""
    rng = np.random.RandomState(seed)
    X = rng.randint(0, 420, (700, 80)) % rng.randint(2, 8, 80)
    X[:, 60:] = np.where(rng.rand(700, 20) < 0.7, X[:, :20], X[:, 60:])
    signal = X[:, :8].sum(axis=1) + 4 * ((X[:, 0] + X[:, 9]) % 2)
    return X, np.digitize(signal, np.quantile(signal, [0.3, 0.7][: 1 + seed % 2]))


def greedy_order(method, X, y):
    objective, order = getattr(criteria, method)().bind(make_table(X, y)), []
    for _ in range(COUNT):
        candidates = np.delete(np.arange(X.shape[1]), order)
        scores = objective.additions(plus((), order), candidates)
        order.append(int(candidates[np.argmax(scores >= scores.max() - 1e-12)]))
    return order


@pytest.mark.parametrize(("method", "seed"), RECORDED)
def test_the_recorded_order(method, seed):
    assert greedy_order(method, *discrete(seed)) == RECORDED[method, seed]


@pytest.fixture(scope="module")
def select():
    if not praznik.installed():
        pytest.skip("Rscript with praznik is not on the PATH")
    return lambda *arguments: praznik.select(*arguments, COUNT)[1]


@pytest.mark.parametrize("method", ["MRMR", "JMI"])
def test_the_order_of_a_live_run(select, method):
    assert greedy_order(method, *discrete(7)) == select(method, *discrete(7))


@pytest.mark.parametrize("method", ["MRMR", "JMI"])
def test_the_order_on_discretised_genes(select, reference, method):
    with np.load(reference / "literature" / "colon_discrete.npz") as data:
        X, y = data["X"], data["y"]
    assert greedy_order(method, X, y) == select(method, X, y)
