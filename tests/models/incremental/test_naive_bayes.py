import numpy as np
import pytest
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.models.incremental.agreement import (
    MORE_CLASSES,
    TWO_CLASSES,
    assert_agrees,
    bind,
    is_fast,
    numeric_problem,
    raw_problem,
)


@pytest.mark.parametrize(("seed", "subset"), [(0, ()), (1, (3,)), (2, (0, 1, 2, 3, 4))])
def test_two_classes(seed, subset):
    assert_agrees(GaussianNB(), *numeric_problem(seed), TWO_CLASSES, subset=subset)


def test_more_classes():
    scorings = (*MORE_CLASSES, "balanced_accuracy", "f1_micro", "roc_auc_ovr_weighted")
    assert_agrees(GaussianNB(), *numeric_problem(0, n_classes=4), scorings)


@pytest.mark.parametrize("seed", range(3))
def test_the_smoothing_follows_the_largest_variance(seed):
    model = GaussianNB(var_smoothing=0.3, priors=[0.2, 0.8])
    assert_agrees(model, *numeric_problem(seed), ["neg_log_loss"])


def test_probabilities_that_round_to_one_tie_as_in_scikit_learn():
    X, y = numeric_problem(1)
    X += 3 * (y ^ (np.arange(len(y)) % 10 == 0))[:, None] * X.std(axis=0) * [1, 9, 1, 9, 1]
    X[::7, 3] += 400
    assert_agrees(GaussianNB(), X, y, ["roc_auc", "roc_auc_ovr", "neg_log_loss"])


def test_removing_a_column_that_is_constant_in_a_class_loses_no_digits():
    X, y = numeric_problem(2)
    X[y == 0, 2] = 0
    assert_agrees(GaussianNB(), X, y, ["neg_log_loss"], tolerance=1e-11)


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_raw_table(scaled, weighted):
    X, y = raw_problem(0, n_classes=3)
    model = make_pipeline(StandardScaler(), GaussianNB()) if scaled else GaussianNB()
    weights = np.random.default_rng(0).integers(0, 4, len(y)) if weighted else None
    scorings = ["accuracy", "neg_log_loss"]
    assert_agrees(model, X, y, scorings, subset=(1, 2, 4), sample_weight=weights)


def test_weights_under_every_kind_of_scoring():
    X, y = numeric_problem(3, n_columns=3)
    weights = np.random.default_rng(0).uniform(0.2, 3, len(y))
    assert_agrees(GaussianNB(), X, y, TWO_CLASSES, subset=(1,), sample_weight=weights)


@pytest.mark.parametrize("with_mean", [False, True])
def test_partial_scalers(with_mean):
    scaler = StandardScaler(with_mean=with_mean, with_std=not with_mean)
    model = make_pipeline(scaler, GaussianNB(var_smoothing=0.1))
    assert_agrees(model, *numeric_problem(4), ["neg_log_loss"])


def test_a_class_missing_from_a_fold():
    X, y = numeric_problem(5, n_classes=4)
    order = np.argsort(y)
    scorings = ["accuracy", "balanced_accuracy", "f1_macro", "f1_weighted"]
    assert_agrees(GaussianNB(), X[order], y[order], scorings, cv=KFold(3))


def test_grouped_folds():
    X, y = numeric_problem(6)
    assert_agrees(GaussianNB(), X, y, ["f1"], cv=GroupKFold(3), groups=np.arange(len(y)) % 7)


def test_leave_one_out():
    X, y = numeric_problem(7, n_rows=15, n_columns=3)
    assert_agrees(GaussianNB(), X, y, ["accuracy", "f1"], subset=(0, 1), cv=LeaveOneOut())


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_constant_column_alone_is_left_to_scikit_learn():
    X, y = numeric_problem(8)
    X[:, 1] = 2
    assert_agrees(GaussianNB(), X, y, ["accuracy"], subset=(), declines=True)


@pytest.mark.parametrize(
    "options", [{"priors": [0.0, 1.0]}, {"priors": [0.5, 0.6]}, {"var_smoothing": -1.0}]
)
def test_odd_parameters_take_the_plain_path(options):
    assert not is_fast(bind(GaussianNB(**options), *numeric_problem(0)))
