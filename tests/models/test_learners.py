"""The losses, the scores and the learners, against scikit-learn and their definitions."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV, TweedieRegressor

from tamiz.data.targets.losses import Tweedie, usual_loss
from tamiz.data.targets.plain import make_target
from tamiz.data.validation import make_table
from tamiz.models.learners.base import Split
from tamiz.models.learners.levels import level_statistics
from tamiz.models.learners.linear import Linear, backward_rises
from tamiz.models.learners.penalised import PenalisedModel

KINDS = ["numbers", "amounts", 2, 4]


def problem(kind, n_columns=6):
    random = np.random.default_rng(0)
    X = random.normal(size=(80, n_columns))
    X, y = X + X[:, :1] + 1, X[:, 0] - X[:, 1] + random.normal(size=80)
    weights = random.uniform(0.5, 2, 80)
    if kind == "amounts":
        y = np.exp(y / 2) * (random.random(80) < 0.4)
        return X, y, Tweedie(y, weights)
    y = y if kind == "numbers" else pd.qcut(y, kind, labels=False)
    return X, y, usual_loss(y, weights, 0 if kind == "numbers" else kind)


@pytest.mark.parametrize("kind", KINDS)
def test_a_loss_has_the_derivatives_and_the_constant_that_it_says(kind):
    loss = problem(kind)[2]
    raw = np.random.default_rng(1).normal(size=(len(loss.constant()), 80))
    gradients, hessians = loss.derivatives(raw)
    for output, step in enumerate(1e-4 * np.eye(len(raw))[:, :, None]):
        below, at, above = (loss.by_row(raw + side * step) * loss.weights for side in (-1, 0, 1))
        assert gradients[output] == pytest.approx((above - below) / 2e-4, abs=1e-6)
        assert hessians[output] == pytest.approx((above - 2 * at + below) / 1e-8, abs=1e-5)
    at_constant = loss.derivatives(loss.repeated(loss.constant()))[0]
    assert at_constant.sum(axis=1) == pytest.approx(0, abs=1e-9)
    assert loss.by_row(loss.raw_of(loss.predictions(raw))) == pytest.approx(loss.by_row(raw))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("container", "n_columns"), [(np.array, 6), (np.array, 90), (sparse.csr_array, 20)]
)
def test_the_linear_model_is_scikit_learns(kind, container, n_columns):
    X, y, loss = problem(kind, n_columns)
    training = loss.take(np.arange(60))
    model = PenalisedModel(container(X[:60].T), training)
    for penalty in (30, 3):
        plain = LogisticRegression(C=1 / penalty, tol=1e-10, max_iter=5000)
        if kind == "numbers":
            plain = Ridge(penalty)
        elif kind == "amounts":
            alpha = penalty / training.weights.sum()
            plain = TweedieRegressor(power=1.5, alpha=alpha, tol=1e-10, max_iter=5000)
        plain.fit(X[:60], y[:60], training.weights)
        expected = getattr(plain, "predict_proba", plain.predict)(X[60:]).reshape(20, -1)
        model.fit(penalty, tolerance=1e-12)
        found = loss.predictions(model.raw(container(X[60:].T)))
        assert found == pytest.approx(expected, abs=5e-3)


@pytest.mark.parametrize("n_columns", [20, 200])
def test_the_penalty_predicts_as_well_as_that_of_leaving_one_out(n_columns):
    random = np.random.default_rng(0)
    X = random.normal(size=(2100, n_columns))
    y = X.sum(axis=1) / np.sqrt(n_columns) + random.normal(0, 0.7, 2100)
    model = PenalisedModel(X[:100].T, usual_loss(y[:100], np.ones(100), 0))
    model.tune()
    plain = RidgeCV(np.logspace(-2, 4, 30)).fit(X[:100], y[:100]).score(X[100:], y[100:])
    assert metrics.r2_score(y[100:], model.raw(X[100:].T)[0]) == pytest.approx(plain, abs=0.03)


def test_the_backward_rises_are_those_of_refits():
    X, y, _ = problem("numbers")

    def cost(columns):
        part = X[:, columns]
        return y @ y - y @ part @ np.linalg.solve(part.T @ part + np.eye(len(columns)), part.T @ y)

    inverse = np.linalg.inv(X.T @ X + np.eye(6))
    rises, order = backward_rises(inverse, (inverse @ X.T @ y)[:, None])
    left = list(range(6))
    for gone in order:
        plain = {column: cost([at for at in left if at != column]) - cost(left) for column in left}
        assert (gone, rises[gone]) == (min(plain, key=plain.get), pytest.approx(plain[gone]))
        left.remove(gone)


@pytest.mark.parametrize("kind", KINDS)
def test_the_scores_are_scikit_learns(kind):
    _, y, loss = problem(kind)
    raw = np.random.default_rng(1).integers(4, size=(len(loss.constant()), 80)) / 2
    predictions, weights = loss.predictions(raw), {"sample_weight": loss.weights}
    if kind == "numbers":
        expected = metrics.r2_score(y, predictions, **weights)
    elif kind == "amounts":
        expected = metrics.d2_tweedie_score(y, predictions, power=1.5, **weights)
    else:
        shares = predictions[:, 1] if kind == 2 else predictions
        expected = metrics.roc_auc_score(y, shares, multi_class="ovr", **weights)
    found = make_target(y).score(predictions, np.arange(80), loss.weights, slice(None))
    assert found == pytest.approx(expected)


def test_a_class_too_small_to_score_counts_by_its_rows():
    y = np.repeat([0, 1, 2], [100, 100, 2])
    predictions = np.eye(3)[y] * [1, 1, 0]
    found = make_target(y).score(predictions, np.arange(202), np.ones(202), slice(None))
    assert found == pytest.approx((200 + 2 * 0.5) / 202)


def test_a_wild_value_is_a_stray_and_makes_no_amount():
    y = np.random.default_rng(0).normal(50, 5, 500)
    assert not len(make_target(y).stray_rows())
    y[7] = 99_999
    assert (make_target(y).stray_rows().tolist(), make_target(y).scoring) == ([7], "r2")


@pytest.mark.parametrize("is_grouped", [False, True])
def test_level_statistics_know_no_rows_own_target(is_grouped):
    random = np.random.default_rng(0)
    units = np.arange(4000) // (8 if is_grouped else 1)
    levels = random.integers(300, size=4000)[units]
    y = random.normal(size=4000)[units]
    X = pd.DataFrame({"code": pd.Categorical(levels), "x": random.normal(size=4000)})
    train, test = np.arange(3200), np.arange(3200, 4000)

    def statistic(y):
        table = make_table(X, y, groups=units if is_grouped else None)
        return level_statistics(table, train, train, test)[0][0]

    effects = random.normal(size=300)[levels]
    found = statistic(y + effects)
    assert np.corrcoef(found, effects)[0, 1] > 0.4
    assert abs(np.corrcoef(found[train], y[train])[0, 1]) < 3 / np.sqrt(units[3200])
    assert np.array_equal(found, statistic(np.append((y + effects)[train], y[test])))


@pytest.mark.filterwarnings("error")
def test_columns_that_are_all_but_copies_are_worth_no_more_than_the_target_holds():
    for seed in range(10):
        random = np.random.default_rng(seed)
        X, y = random.normal(size=(19, 3)) @ random.normal(size=(3, 40)), random.normal(size=19)
        X += 1e-4 * np.outer(y, random.normal(size=40)) + 1e-5 * random.normal(size=X.shape)
        table = make_table(X, y)
        learner = Linear(table, table.target.loss(table.row_weights))
        worth = learner.train(np.arange(40), Split(np.arange(19), np.arange(0))).worth
        assert 0 < worth.max() < 19  # the sum of squares of any target from 0 to 1
