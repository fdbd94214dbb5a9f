import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import lasso_path

from tamiz.models.lasso_path import Lasso, logistic_lasso


def problem(n_rows, n_columns):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, n_columns))
    X[:, 1:] += 0.7 * X[:, :-1]
    return X, X[:, :5] @ [2, -2, 1, 1, -1] + random.normal(size=n_rows)


@pytest.mark.parametrize("shape", [(200, 30), (60, 400)])
def test_the_path_is_scikit_learns(shape):
    X, y = problem(*shape)
    lasso = Lasso(np.ascontiguousarray(X.T), y, tolerance=1e-14)
    penalties = lasso.penalty * np.geomspace(1, 0.02, 8)
    expected = lasso_path(X, y, alphas=penalties / len(y), tol=1e-12, max_iter=100_000)[1].T
    assert not expected[0].round(12).any()
    for penalty, coefficients in zip(penalties, expected, strict=True):
        lasso.solve(penalty)
        np.testing.assert_allclose(lasso.coefficients, coefficients, atol=1e-5)
        np.testing.assert_allclose(lasso.residuals, y - X @ lasso.coefficients, atol=1e-9)


def test_factors_scale_the_columns_and_without_drops_them():
    X, y = problem(80, 120)
    factors = np.linspace(0.5, 2, 120)
    lasso = Lasso(np.ascontiguousarray(X.T), y, factors, tolerance=1e-14)
    lasso.solve(20)
    before = lasso.coefficients.copy()
    expected = lasso_path((X / factors)[:, 2:], y, alphas=[20 / 80], tol=1e-12)[1][:, 0]
    found = lasso.without(slice(0, 2)).coefficients
    np.testing.assert_allclose(found * factors, np.r_[0, 0, expected], atol=1e-5)
    assert before[0] != 0
    assert (lasso.coefficients == before).all()


def test_the_scaled_penalty_follows_the_residuals():
    X, y = problem(100, 200)
    lasso = Lasso(np.ascontiguousarray((X / np.linalg.norm(X, axis=0)).T), y)
    lasso.solve_scaled(0.25)
    assert lasso.penalty == pytest.approx(0.25 * np.linalg.norm(lasso.residuals), rel=0.04)


def test_the_logistic_lasso_meets_its_optimality_conditions():
    X, y = problem(300, 40)
    predictors, is_positive = np.vstack([np.ones(300), X.T]), 1.0 * (y > 1)
    weights, offsets = np.arange(300) % 3 + 1.0, np.sin(np.arange(300))
    penalties = np.r_[0, np.full(40, 15.0)]
    found = logistic_lasso(predictors, is_positive, weights, penalties, offsets=offsets)
    slopes = predictors @ (weights * (is_positive - expit(found @ predictors + offsets)))
    active = found != 0
    assert 5 < active.sum() < 30
    np.testing.assert_allclose(slopes[active], (penalties * np.sign(found))[active], atol=0.15)
    assert (np.abs(slopes[~active]) <= penalties[~active] + 0.15).all()
