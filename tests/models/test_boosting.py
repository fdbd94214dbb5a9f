"""The boosting kernel against scikit-learn, and its own options against what they promise."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from tamiz.data.targets.losses import usual_loss
from tamiz.data.validation import make_table
from tamiz.models.boosting import Settings, bin_table, boost

FEW = Settings(max_iter=8, min_samples_leaf=5)


def problem(n_classes, n_rows=600, n_numbers=6):
    """Few distinct values, so that any version of scikit-learn gives each its own bin."""
    rng = np.random.default_rng(n_classes)
    X = pd.DataFrame(rng.integers(0, 90, (n_rows, n_numbers)).astype(float)).add_prefix("x")
    kinds = rng.integers(0, 9, n_rows)
    signal = X.x0 / 30 + np.sin(X.x1 / 9) + kinds % 3 + rng.normal(size=n_rows)
    X["copy"], X["constant"] = X.x0, 1.0
    X["kind"] = pd.Categorical(np.where(rng.random(n_rows) < 0.1, np.nan, kinds))
    X["late level"] = pd.Categorical(np.append(rng.integers(0, 3, n_rows - 5), [3] * 5))
    X.loc[rng.random(n_rows) < 0.2, "x1"] = np.nan
    X.loc[n_rows - 9 :, "x0"] = np.nan
    y = signal.to_numpy()
    if n_classes:
        y = y.argsort().argsort() * n_classes // n_rows
    return X, y, np.arange(n_rows * 2 // 3), np.arange(n_rows * 2 // 3, n_rows)


def fit(X, y, train, test, settings, n_classes, weights=None, **options):
    binned = bin_table(make_table(X, y), train)
    columns = range(X.shape[1])
    loss = usual_loss(y, np.ones(len(y)) if weights is None else weights, n_classes)
    return boost(binned, columns, loss, train, test, settings, **options)


@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize(
    ("n_rows", "is_weighted", "parameters"),
    [
        (1500, False, {}),
        (1500, True, {"l2_regularization": 2.0, "max_depth": 3, "learning_rate": 0.3}),
        (150, False, {"min_samples_leaf": 4, "max_leaf_nodes": None}),
        (45, False, {}),
    ],
    ids=["histograms subtracted", "weights", "histograms rebuilt", "too few rows to split"],
)
def test_predictions_and_gains_are_scikit_learns(n_classes, n_rows, is_weighted, parameters):
    X, y, train, test = problem(n_classes, n_rows)
    weights = np.random.default_rng(0).uniform(0.5, 2, n_rows) if is_weighted else None
    kind = HistGradientBoostingClassifier if n_classes else HistGradientBoostingRegressor
    model = kind(max_iter=6, **parameters)
    model.fit(X.iloc[train], y[train], sample_weight=weights[train] if is_weighted else None)
    boosted = fit(X, y, train, test, Settings.of(model), n_classes, weights)
    expected = (model.decision_function if n_classes else model.predict)(X.iloc[test])
    np.testing.assert_allclose(boosted.raw, np.atleast_2d(expected.T), atol=1e-10)
    nodes = np.concatenate([tree.nodes for trees in model._predictors for tree in trees])
    splits = nodes[nodes["is_leaf"] == 0]
    gains = np.bincount(splits["feature_idx"], splits["gain"], X.shape[1])
    np.testing.assert_allclose(boosted.gains, np.roll(gains, -2), atol=1e-8)  # categories are first


def test_trees_with_more_leaves_than_a_byte_counts_predict_as_scikit_learns():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"number": random.integers(255, size=4000).astype(float)})
    X["kind"] = pd.Categorical(random.integers(255, size=len(X)))
    X.iloc[::7, 0], y, rows = np.nan, random.normal(size=len(X)), np.arange(len(X))
    model = HistGradientBoostingRegressor(max_iter=2, max_leaf_nodes=300, min_samples_leaf=2)
    boosted = fit(X, y, rows, rows, Settings.of(model), 0)
    assert (boosted.trees["gain"][:, -1] > 0).all()
    np.testing.assert_allclose(boosted.raw[0], model.fit(X, y).predict(X), atol=1e-10)


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_early_stopping_ends_once_the_loss_has_not_fallen_for_some_iterations(n_classes):
    X, y, train, test = problem(n_classes)
    settings = Settings(learning_rate=0.4, n_iter_no_change=3)
    stopped = fit(X, y, train, test, settings, n_classes, stop_rows=test)
    losses = []
    for n_iter in range(stopped.n_iter + 1):
        plain = fit(X, y, train, test, replace(settings, max_iter=n_iter), n_classes)
        if n_classes:
            odds = np.exp(np.vstack([0 * plain.raw, plain.raw]) if n_classes == 2 else plain.raw)
            losses.append(-np.log(odds[y[test], np.arange(len(test))] / odds.sum(axis=0)).mean())
        else:
            losses.append(np.square(plain.raw[0] - y[test]).mean() / 2)
    assert 0 < np.argmin(losses) == stopped.n_iter - 3
    np.testing.assert_array_equal(stopped.raw, plain.raw)
    np.testing.assert_array_equal(stopped.gains, plain.gains)


def test_a_column_from_other_rows_predicts_as_the_shuffled_table_does():
    X, y, train, test = problem(0)
    boosted = pickle.loads(pickle.dumps(fit(X, y, train, test, FEW, 0)))
    shuffled = X.copy()
    shuffled.iloc[test, 1] = X.iloc[test[::-1], 1].to_numpy()
    expected = fit(shuffled, y, train, test, FEW, 0).raw
    np.testing.assert_array_equal(boosted.raw_for(test), boosted.raw)
    np.testing.assert_array_equal(boosted.raw_for(test, 1, test[::-1]), expected)
    assert (expected != boosted.raw).any()


def test_a_tree_uses_only_the_columns_drawn_for_it():
    X, y, train, test = problem(0)
    first, again = (fit(X, y, train, test, replace(FEW, max_features=0.2), 0) for _ in range(2))
    assert (first.gains == again.gains).all()
    used = [set(tree["column"][tree["gain"] > 0]) for tree in first.trees]
    assert max(map(len, used)) == 2 < len(set.union(*used))


@pytest.mark.parametrize(
    ("taming", "gain"),
    [({}, 2 * 20**2 / 20), ({"cat_l2": 30.0}, 2 * 20**2 / 50), ({"min_category_rows": 21.0}, 0)],
)
def test_taming_lowers_the_gain_of_a_category(taming, gain):
    X, y, rows = pd.DataFrame({"kind": ["a", "b"] * 20}), np.tile([0.5, 2.5], 20), np.arange(40)
    boosted = fit(X, y, rows, rows, Settings(max_iter=1, **taming), 0)
    assert boosted.gains == pytest.approx([gain])


@pytest.mark.parametrize("unit", [1e-60, 1e60])
def test_the_targets_unit_does_not_matter(unit):
    X, y, train, _ = problem(0)
    plain, scaled = (fit(X, target, train, train, FEW, 0) for target in (y, y * unit))
    np.testing.assert_allclose(scaled.raw / unit, plain.raw, rtol=1e-5)


def test_no_columns_give_the_constant():
    X, y, train, test = problem(0)
    boosted = boost(
        bin_table(make_table(X, y)), [], usual_loss(y, np.ones(len(y)), 0), train, test, FEW
    )
    np.testing.assert_allclose(boosted.raw, y[train].mean())


def test_polling_can_end_a_fit():
    def poll():
        raise TimeoutError

    with pytest.raises(TimeoutError):
        fit(*problem(0), FEW, 0, poll=poll)


def test_bins_are_ordered_and_even_and_a_common_value_wastes_none():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 3))
    X[:900, 1], X[::10, 2] = 0, np.nan
    X[:, 1] = np.abs(X[:, 1])
    binned = bin_table(make_table(X, X[:, 0]), max_bins=10)
    counts = [np.bincount(codes).tolist() for codes in binned.codes]
    assert counts == [[0] + [100] * 10, [0, 900, 12] + [11] * 8, [100] + [90] * 10]
    assert (np.diff(binned.codes[0, X[:, 0].argsort()].astype(int)) >= 0).all()
    from_sparse = bin_table(make_table(sparse.csr_array(X), X[:, 0]), max_bins=10)
    np.testing.assert_array_equal(from_sparse.codes, binned.codes)


@pytest.mark.parametrize("max_bins", [2, 7, 48, 255])
@pytest.mark.parametrize("n_known", [1, 30, 400])
def test_a_small_table_is_binned_as_a_large_one_is(max_bins, n_known, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 6))
    X[:, 1], X[:, 2], X[:, 3] = X[:, 1].round(1), X[:, 2].clip(-0.2, 1), X[:, 3] > 0
    X[:, 4] = 1 + rng.integers(0, 9, 400) * np.finfo(float).eps
    X[::3, 5] = np.nan
    table, rows = make_table(X, X[:, 0]), np.arange(n_known)
    small = bin_table(table, rows, max_bins)
    monkeypatch.setattr("tamiz.models.boosting._FEW_CELLS", 0)
    large = bin_table(table, rows, max_bins)
    np.testing.assert_array_equal(small.codes, large.codes)
    np.testing.assert_array_equal(small.n_codes, large.n_codes)


def test_rare_levels_share_a_bin_and_new_ones_are_missing():
    known = [0, 1, *range(2, 256), *range(2, 256)]
    X = pd.DataFrame({"kind": pd.Categorical([*known, 256])})
    binned = bin_table(make_table(X, np.arange(len(X)) / 3), np.arange(len(known)))
    assert binned.codes[0].tolist() == [255, 255, *range(1, 255), *range(1, 255), 0]
    assert binned.n_codes.tolist() == [256]
