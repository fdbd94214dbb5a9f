import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tamiz.models.incremental.base import EncodedFold
from tamiz.models.incremental.knn import find_nearest, find_nearest_alone, make_step
from tamiz.utils.errors import InputError
from tests.models.incremental.agreement import (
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


def whole_number_fold(rng, widths):
    """Whole numbers tie exactly, and a few wide columns spread the floors over many buckets."""
    starts, n_train = np.concatenate([[0], np.cumsum(widths)]), rng.integers(8, 300)
    highest = rng.choice([2, 4, 4, 100], (starts[-1], 1))
    train, test = (1.0 * rng.integers(0, highest, (starts[-1], n)) for n in (n_train, 6))
    return EncodedFold(train, test, starts, np.zeros(n_train), np.ones(n_train), 1)


def assert_nearest(fold, subsets, squared, rows, distances):
    for slot, subset in enumerate(subsets):
        encoded = fold.encoded(np.array(subset))
        metric = "euclidean" if squared else "cityblock"
        totals = cdist(fold.test[encoded].T, fold.train[encoded].T, metric)
        expected = totals.argsort(axis=1, kind="stable")[:, : rows.shape[2]]
        np.testing.assert_array_equal(rows[slot], expected)
        np.testing.assert_allclose(distances[slot], np.take_along_axis(totals, expected, axis=1))


@pytest.mark.parametrize("seed", range(24))
def test_the_nearest_rows_are_brute_force_s_and_ties_go_to_the_earliest(seed):
    rng = np.random.default_rng(seed)
    n_columns, adding, squared = rng.integers(3, 90), seed % 2 == 0, seed % 4 < 2
    fold = whole_number_fold(rng, rng.choice([1, 1, 1, 3], n_columns))
    size = rng.integers(0, 3) if adding else rng.integers(2, n_columns + 1)
    subset = np.sort(rng.permutation(n_columns)[:size])
    candidates = rng.permutation(np.setdiff1d(np.arange(n_columns), subset) if adding else subset)
    rows = np.empty((len(candidates), 6, rng.integers(1, 9)), np.int64)
    distances = np.empty(rows.shape)
    find_nearest(make_step(fold, subset, candidates, adding, squared), 0, rows, distances)
    subsets = [np.setxor1d(subset, [column]) for column in candidates]
    assert_nearest(fold, subsets, squared, rows, distances)


@pytest.mark.parametrize("seed", range(8))
def test_so_are_those_of_a_column_alone(seed):
    rng = np.random.default_rng(seed)
    fold, candidates = whole_number_fold(rng, [1] * 20), rng.permutation(20)
    fold.test[:, :2] = [-5, 500]
    rows = np.empty((20, 6, seed or len(fold.y)), np.int64)
    distances = np.empty(rows.shape)
    find_nearest_alone(fold, candidates, seed % 2 == 0, rows, distances)
    assert_nearest(fold, candidates[:, None], seed % 2 == 0, rows, distances)


def test_a_subset_scores_the_same_by_any_route_despite_ties():
    X, y = numeric_problem(0, n_classes=3, n_rows=150)
    objective = bind(KNeighborsClassifier(), X.round() / 10, y, scoring="neg_log_loss")
    score = objective.score((0, 1, 3))
    assert objective.additions((1, 3), np.array([0, 2]))[0] == pytest.approx(score, abs=1e-13)
    assert objective.removals((0, 1, 2, 3), np.array([2]))[0] == pytest.approx(score, abs=1e-13)


def test_a_very_tall_table_is_left_to_the_trees():
    X, y = numeric_problem(0, n_rows=20_001, n_columns=2)
    assert not is_fast(bind(KNeighborsClassifier(), X, y))
    assert is_fast(bind(KNeighborsClassifier(algorithm="brute"), X, y))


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
