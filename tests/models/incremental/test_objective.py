"""However the fast path cuts up its work, the scores are the same."""

import tracemalloc

import numpy as np
import pytest
from sklearn.model_selection import LeaveOneOut
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tamiz.models.incremental import base, knn
from tamiz.models.incremental import objective as compiled
from tamiz.models.incremental import objective as trained_folds
from tests.models.incremental.agreement import assert_agrees, bind, numeric_problem, raw_problem

MODELS = [GaussianNB(), make_pipeline(StandardScaler(), KNeighborsClassifier(weights="distance"))]


def all_scores(model, n_jobs=1):
    objective = bind(model, *raw_problem(0, n_classes=3), scoring="neg_log_loss", n_jobs=n_jobs)
    with objective.context:
        return [
            *objective.additions((), np.arange(6)),
            *objective.additions((2, 4), np.array([5, 0, 3])),
            *objective.removals((1, 2, 4, 5), np.array([5, 1, 2])),
            *objective.score_each([(4,), (2, 5)]),
        ]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("memory", [0, 100_000, 10**9])
def test_small_pieces_threads_and_little_memory(model, n_jobs, memory, monkeypatch):
    expected = all_scores(model)
    monkeypatch.setattr(trained_folds, "memory", lambda: memory)
    monkeypatch.setattr(compiled, "_PREDICTIONS_AT_ONCE", 120)
    for module in (base, knn):
        monkeypatch.setattr(module, "SECONDS_PER_JOB", 0)
    np.testing.assert_allclose(all_scores(model, n_jobs), expected, rtol=1e-13)


def test_leave_one_out_keeps_no_copy_for_each_fold(monkeypatch):
    monkeypatch.setattr(trained_folds, "_LEAST_CACHE_BYTES", 0)
    X, y = numeric_problem(0, n_rows=150, n_columns=200)
    bind(KNeighborsClassifier(), X, y).score((0,))
    objective = bind(KNeighborsClassifier(), X, y, cv=LeaveOneOut())
    tracemalloc.start()
    try:
        objective.additions((0,), np.arange(1, 200))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 25 * X.nbytes


@pytest.mark.parametrize("model", MODELS)
def test_an_offset_and_a_scale_change_nothing(model):
    X, y = numeric_problem(0)
    X = (X * 1024).round() / 1024
    expected, *others = (bind(model, data, y).score((0, 1, 3)) for data in (X, X + 1e9, X * 1e-9))
    assert others == [expected, expected]


def test_classes_tied_to_rounding_are_left_to_scikit_learn():
    # Each class holds the same values, in an order that changes only how the sums round.
    rng = np.random.default_rng(0)
    values = rng.normal(size=(20, 3))
    X = np.vstack([values, rng.permuted(values, axis=0), rng.normal(size=(20, 3))])
    y = np.concatenate([np.repeat([0, 1], 20), rng.integers(0, 2, 20)])
    cv = [(np.arange(40), np.arange(40, 60))]
    assert_agrees(GaussianNB(), X, y, ["accuracy"], subset=(0, 1), cv=cv, declines=True)
    objective = bind(GaussianNB(), X, y, cv=cv)
    objective.score((0,))
    assert objective.notes[1].startswith("1 fit(s) took the plain path")
