import numpy as np
import pytest
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tamiz.criteria.wrappers.nearest import find_nearest, make_step
from tamiz.support.errors import InputError
from tests.criteria.wrappers.agreement import (
    MORE_CLASSES,
    NUMBERS,
    TWO_CLASSES,
    assert_agrees,
    bind,
    is_fast,
    numeric_problem,
    raw_problem,
)

SETTINGS = [
    {},
    {"n_neighbors": 4, "metric": "manhattan"},
    {"n_neighbors": 1, "p": 1, "weights": "distance"},
    {"n_neighbors": 11, "metric": "euclidean", "p": 1, "weights": "distance"},
]


@pytest.mark.parametrize(("seed", "options"), list(enumerate(SETTINGS)))
def test_two_classes(seed, options):
    assert_agrees(KNeighborsClassifier(**options), *numeric_problem(seed), TWO_CLASSES)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_more_classes(weights):
    model = KNeighborsClassifier(6, weights=weights)
    assert_agrees(model, *numeric_problem(0, n_classes=4), MORE_CLASSES, subset=())


@pytest.mark.parametrize(("seed", "options"), list(enumerate(SETTINGS)))
def test_regression(seed, options):
    assert_agrees(KNeighborsRegressor(**options), *numeric_problem(seed, n_classes=0), NUMBERS)


@pytest.mark.parametrize("p", [1, 2])
def test_raw_table(p):
    model = make_pipeline(StandardScaler(), KNeighborsRegressor(p=p, weights="distance"))
    assert_agrees(model, *raw_problem(p, n_classes=0), ["r2"], subset=(0, 2, 4))


def test_a_copy_of_a_row_outweighs_all_others():
    X, y = numeric_problem(1, n_classes=0)
    X[40:50], y[40:50] = X[:10], y[:10]
    assert_agrees(KNeighborsRegressor(weights="distance"), X, y, ["r2"])


def test_removing_a_huge_column_loses_no_digits():
    X, y = numeric_problem(2, n_classes=0)
    X[:, 2] *= 1e9
    assert_agrees(KNeighborsRegressor(weights="distance"), X, y, ["r2"])


def test_a_class_missing_from_a_fold():
    X, y = numeric_problem(5, n_classes=4)
    order = np.argsort(y)
    scorings = ["accuracy", "balanced_accuracy", "f1_macro"]
    assert_agrees(KNeighborsClassifier(), X[order], y[order], scorings, cv=KFold(3))


def test_grouped_folds():
    X, y = numeric_problem(6)
    groups = np.arange(len(y)) % 7
    assert_agrees(KNeighborsClassifier(), X, y, ["roc_auc"], cv=GroupKFold(3), groups=groups)


def test_leave_one_out():
    X, y = numeric_problem(7, n_classes=0, n_rows=12, n_columns=3)
    model = make_pipeline(StandardScaler(), KNeighborsRegressor(3))
    assert_agrees(model, X, y, ["neg_mean_squared_error"], subset=(0, 1), cv=LeaveOneOut())


@pytest.mark.parametrize("seed", range(24))
def test_the_nearest_rows_are_brute_force_s_and_ties_go_to_the_earliest(seed):
    rng = np.random.default_rng(seed)
    n_columns, n_train, n_test = rng.integers(3, 90), rng.integers(8, 300), 6
    starts = np.concatenate([[0], np.cumsum(rng.choice([1, 1, 1, 3], n_columns))])
    # Whole numbers tie exactly, and a few wide columns spread the floors over many buckets.
    scales = rng.choice([1, 1, 1, 30], (starts[-1], 1))
    train, test = (1.0 * scales * rng.integers(0, 4, (starts[-1], n)) for n in (n_train, n_test))
    adding, squared, k = seed % 2 == 0, seed % 4 < 2, rng.integers(1, 9)
    size = rng.integers(0, 3) if adding else rng.integers(2, n_columns + 1)
    subset = np.sort(rng.permutation(n_columns)[:size])
    candidates = rng.permutation(np.setdiff1d(np.arange(n_columns), subset) if adding else subset)

    rows = np.empty((n_test, k, len(candidates)), np.int64)
    distances = np.empty(rows.shape)
    step = make_step(train, test, starts, subset, candidates, adding, squared)
    find_nearest(step, 0, rows, distances)

    shares = np.abs(test[:, :, None] - train[:, None, :]) ** (2 if squared else 1)
    shares = np.add.reduceat(shares, starts[:-1])
    for slot, column in enumerate(candidates):
        totals = shares[np.setxor1d(subset, [column])].sum(axis=0)
        expected = totals.argsort(axis=1, kind="stable")[:, :k]
        np.testing.assert_array_equal(rows[:, :, slot], expected)
        nearest = np.take_along_axis(totals, expected, axis=1)
        np.testing.assert_allclose(distances[:, :, slot], np.sqrt(nearest) if squared else nearest)


def test_a_subset_scores_the_same_by_any_route_despite_ties():
    X, y = numeric_problem(0, n_classes=3, n_rows=150)
    objective = bind(KNeighborsClassifier(), X.round() / 10, y, scoring="neg_log_loss")
    score = objective.score((0, 1, 3))
    assert objective.additions((1, 3), np.array([0, 2]))[0] == pytest.approx(score, abs=1e-13)
    assert objective.removals((0, 1, 2, 3), np.array([2]))[0] == pytest.approx(score, abs=1e-13)


def test_more_neighbours_than_rows_is_scikit_learn_s_error():
    with pytest.raises(InputError, match="n_neighbors"):
        bind(KNeighborsClassifier(55), *numeric_problem(0)).score((0, 1))


@pytest.mark.parametrize(
    "options",
    [
        {"p": 3},
        {"metric": "cosine"},
        {"weights": np.exp},
        {"metric_params": {"w": [1]}},
        {"n_neighbors": 0},
        {"n_neighbors": 2.5},
        {"algorithm": "fastest"},
    ],
)
def test_other_parameters_take_the_plain_path(options):
    objective = bind(KNeighborsClassifier(**options), *numeric_problem(0))
    assert not is_fast(objective)
    assert f"{next(iter(options))}=" in objective.notes[0]
