"""One fold's predictions against scikit-learn's, with categories and singular cases."""

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

from tamiz.data.validation import make_table
from tamiz.models.incremental.base import EncodedFold
from tamiz.models.incremental.registry import MODELS

EXACT_LOGISTIC = LogisticRegression(C=0.7, solver="newton-cholesky", tol=1e-13)
CASES = [
    (LinearRegression(), 0),
    (LinearRegression(fit_intercept=False), 0),
    (Ridge(alpha=2.0), 0),
    (LinearDiscriminantAnalysis(), 2),
    (LinearDiscriminantAnalysis(), 3),
    (QuadraticDiscriminantAnalysis(reg_param=0.05), 3),
    (EXACT_LOGISTIC, 2),
    (EXACT_LOGISTIC, 3),
]


def fold_of(columns, y, n_train):
    """`columns` has an array of encoded columns for each column."""
    values = np.vstack(columns).astype(float)
    starts = np.cumsum([0, *(len(np.atleast_2d(column)) for column in columns)])
    n_outputs = y.max() + 1 if y.dtype.kind == "i" else 1
    train, test = values[:, :n_train].copy(), values[:, n_train:].copy()
    return EncodedFold(train, test, starts, y[:n_train].copy(), np.ones(n_train), int(n_outputs))


def target(rng, signal, n_classes):
    noisy = signal + rng.normal(size=len(signal))
    return noisy.argsort().argsort() * n_classes // len(noisy) if n_classes else noisy


def tangled_fold(seed, n_classes, n_train=70, n_test=9):
    """Collinear in many ways on the training rows, all of which the test rows break."""
    rng = np.random.default_rng(seed)
    n_rows = n_train + n_test
    a, b, c, d = rng.normal(size=(4, n_rows)) * [[1], [30], [0.1], [2]]
    levels = rng.permutation(n_rows) % 4
    indicators = levels == np.arange(4)[:, None]
    columns = [
        a,
        indicators,
        b,
        np.array([c, 2 * a - b / 7, d]),
        np.array([indicators[0] | indicators[2], np.zeros(n_rows)]),
        c + d,
        np.ones(n_rows),
        rng.normal(size=(2, n_rows)),
    ]
    fold = fold_of(columns, target(rng, a + d / 2 + (levels == 1), n_classes), n_train)
    fold.test[:] += rng.normal(size=fold.test.shape) / 10
    return fold


def predictions(estimator, fold, subset, candidates, adding):
    task = "classification" if is_classifier(estimator) else "regression"
    table = make_table(fold.train.T, fold.y, task=task)
    trained = MODELS[type(estimator).__name__](estimator, table).train(fold)
    out = np.empty((len(candidates), fold.n_outputs, fold.test.shape[1]))
    for job in trained.jobs(subset, candidates, adding, out):
        job()
    return out


def assert_predicts(estimator, fold, subset, tolerance=1e-8, most=None):
    subset = np.array(subset, np.int64)
    others = np.setdiff1d(np.arange(len(fold.starts) - 1), subset)
    for candidates, adding in ((others[:most], True), (subset[:most], False)):
        if len(candidates) < (1 if adding else 2):
            continue
        outs = predictions(estimator, fold, subset, candidates, adding)
        for candidate, out in zip(candidates, outs, strict=True):
            encoded = fold.encoded(np.setxor1d(subset, candidate))
            model = clone(estimator).fit(fold.train[encoded].T, fold.y)
            method = model.decision_function if is_classifier(model) else model.predict
            expected = np.atleast_2d(method(fold.test[encoded].T).T)
            actual = out[1:] - out[0] if len(out) > 1 else out
            expected = expected[1:] - expected[0] if len(expected) > 1 else expected
            message = f"{subset} and {candidate}"
            np.testing.assert_allclose(actual, expected, tolerance, tolerance, err_msg=message)


@pytest.mark.parametrize(("estimator", "n_classes"), CASES)
def test_collinear_columns(estimator, n_classes):
    subsets = [(0, 1, 2), (1, 3, 4, 6), (0, 2, 3, 5), tuple(range(8))]
    for seed, subset in enumerate(subsets):
        assert_predicts(estimator, tangled_fold(seed, n_classes), subset)


@pytest.mark.parametrize(("estimator", "n_classes"), [*CASES[:5], CASES[6]])
@pytest.mark.parametrize("size", [9, 11, 30])
def test_as_many_columns_as_rows_or_more(estimator, n_classes, size):
    rng = np.random.default_rng(size)
    values = rng.normal(size=(35, 20))
    fold = fold_of(values, target(rng, values[0], n_classes), n_train=12)
    assert_predicts(estimator, fold, range(size), most=3)


@pytest.mark.parametrize(("estimator", "n_classes"), CASES)
def test_equal_rows_get_equal_predictions(estimator, n_classes):
    fold = tangled_fold(0, n_classes, n_test=37)
    fold.test[:] = fold.test[:, :1]
    for candidates, adding in (([2, 7], True), ([0, 1, 3], False)):
        out = predictions(estimator, fold, np.array([0, 1, 3]), np.array(candidates), adding)
        assert (out == out[..., :1]).all()


@pytest.mark.parametrize(("estimator", "n_classes"), [CASES[0], CASES[3]])
@pytest.mark.parametrize("power", range(1, 17))
def test_nearly_collinear_columns_are_right_or_declined(estimator, n_classes, power):
    rng = np.random.default_rng(power)
    a, b, c, noise = rng.normal(size=(4, 60))
    fold = fold_of([a, b, a - b + noise / 10**power, c], target(rng, a + c, n_classes), 50)
    out = predictions(estimator, fold, np.array([0, 1]), np.array([2]), adding=True)
    if np.isnan(out).all():
        assert 4 <= power < 16
    else:
        assert_predicts(estimator, fold, (0, 1), tolerance=1e-6)


def test_derived_columns_printed_with_five_decimals_beside_a_constant():
    rng = np.random.default_rng(0)
    a, b, c, d = rng.normal(size=(4, 60))
    columns = np.round([np.full(60, 9), a, b, c, (a + b + c) / 3, a - b / 3, d], 5)
    fold = fold_of(columns, target(rng, a + d, n_classes=3), n_train=50)
    for subset in [range(5), range(7)]:
        assert_predicts(LinearDiscriminantAnalysis(), fold, subset)
    fold.test[4, 0] += 1
    straying = predictions(LinearDiscriminantAnalysis(), fold, np.arange(5), np.array([6]), True)
    assert np.isnan(straying).all()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_logistic_regression_on_separable_classes():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(4, 90))
    fold = fold_of(values * 50, np.digitize(values[1], [-0.5, 0.5]), n_train=80)
    for subset in [(0,), (1, 2)]:
        assert_predicts(clone(EXACT_LOGISTIC).set_params(C=100), fold, subset, tolerance=1e-6)
