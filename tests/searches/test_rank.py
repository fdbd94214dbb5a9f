"""The filters as a user meets them: through the selector, with tests and corrections."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse, stats
from sklearn.datasets import load_wine, make_friedman1

from tamiz import FeatureSelector, load
from tamiz.criteria import Correlation
from tamiz.searches import Rank
from tamiz.utils.errors import InputError, TamizWarning

FOR_CLASSES = ["info-gain", "gain-ratio", "symmetric-uncertainty", "chi-squared"]
BY_FORMULA = ["anova-f", "correlation", Correlation("spearman")]
RANKINGS = [*FOR_CLASSES, *BY_FORMULA, "relieff"]


def kept(selector):
    return selector.get_support(indices=True).tolist()


def shifted(shifts, n_rows=120):
    y = np.arange(n_rows) % 2
    return np.random.default_rng(0).normal(size=(n_rows, len(shifts))) + np.outer(y, shifts), y


def rare_words(n_rows=300, n_columns=3000):
    return sparse.csr_array(np.random.default_rng(0).random((n_rows, n_columns)) < 0.01)


def by_holm(p_values, alpha):
    passed = []
    for column in np.argsort(p_values):
        if p_values[column] > alpha / (len(p_values) - len(passed)):
            break
        passed.append(column)
    return sorted(passed)


def test_each_correction_keeps_what_its_definition_does():
    X, y = shifted(np.linspace(0, 1, 200))
    p_values = stats.f_oneway(X[y == 0], X[y == 1]).pvalue
    expected = {
        "holm": by_holm(p_values, 0.05),
        "bh": np.flatnonzero(stats.false_discovery_control(p_values) <= 0.05).tolist(),
        None: np.flatnonzero(p_values <= 0.05).tolist(),
    }
    assert 0 < len(expected["holm"]) < len(expected["bh"]) < len(expected[None])
    for correction, columns in expected.items():
        search = Rank(alpha=0.05, correction=correction)
        assert kept(FeatureSelector("anova-f", search).fit(X, y)) == columns
    assert kept(FeatureSelector("anova-f").fit(X, y)) == expected["bh"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("criterion", RANKINGS, ids=str)
def test_significance_and_a_threshold_find_the_signal(criterion):
    X, y = shifted([0, 2.5, 0, 0, 2.5, *[0] * 15])
    selector = FeatureSelector(criterion, Rank(alpha=0.01, correction="holm"), random_state=0)
    assert kept(selector.fit(X, y)) == [1, 4]
    threshold = selector.feature_scores_.max() / 2
    assert kept(FeatureSelector(criterion, Rank(threshold=threshold)).fit(X, y)) == [1, 4]


@pytest.mark.parametrize("criterion", RANKINGS, ids=str)
def test_nothing_in_noise_is_significant(criterion):
    selector = FeatureSelector(criterion, Rank(alpha=0.05), random_state=0)
    with pytest.warns(TamizWarning, match="none is kept"):
        selector.fit(*shifted(np.zeros(100)))
    assert kept(selector) == []


@pytest.mark.parametrize("criterion", BY_FORMULA[:2])
@pytest.mark.parametrize(
    "y",
    [np.random.default_rng(1).permutation(300) < 15, np.random.default_rng(1).lognormal(0, 2, 300)],
)
@pytest.mark.filterwarnings("ignore:An input array is constant")
def test_rare_words_beside_a_rare_class_or_a_skewed_target_are_not_significant(criterion, y):
    classical = stats.pearsonr(rare_words().toarray() * 1.0, y[:, None] * 1.0).pvalue
    assert (stats.false_discovery_control(np.nan_to_num(classical, nan=1)) <= 0.05).sum() > 10
    with pytest.warns(TamizWarning, match="none is kept"):
        assert kept(FeatureSelector(criterion).fit(rare_words(), y)) == []


@pytest.mark.parametrize("criterion", RANKINGS, ids=str)
def test_with_no_size_a_filter_keeps_the_significant_columns(criterion):
    X, y = shifted([2, 2, *[0] * 60])
    X = np.c_[X[:, :32], X[:, 32:].round() % 3]
    selector = FeatureSelector(criterion, nominal=range(32, 62), random_state=0).fit(X, y)
    significant = stats.false_discovery_control(selector.p_values_) <= 0.05
    assert kept(selector) == np.flatnonzero(significant).tolist()
    assert {0, 1} <= set(kept(selector))
    assert len(kept(selector)) < 5 < (selector.feature_scores_ > 0).sum()


@pytest.mark.filterwarnings("ignore:.*gives the target away")
@pytest.mark.parametrize("criterion", BY_FORMULA[::2], ids=str)
def test_repeated_measurements_are_not_evidence(criterion):
    X, y = shifted([4, *[0] * 19], n_rows=24)
    groups = np.arange(24).repeat(10)
    X, y = X[groups] + np.random.default_rng(1).normal(scale=0.1, size=(240, 20)), y[groups]
    selector = FeatureSelector(criterion, random_state=0, independent_rows=True)
    assert len(kept(selector.fit(X, y))) > 5
    by_formula = selector.p_values_
    assert_array_equal(selector.fit(X, y, groups=np.arange(240)).p_values_, by_formula)
    assert kept(selector.fit(X, y, groups=groups)) == [0]


@pytest.mark.parametrize("criterion", [*BY_FORMULA, "relieff", "cfs", "mrmr", "jmi"], ids=str)
def test_a_numeric_target(criterion):
    X, y = make_friedman1(600, 12, random_state=0)
    assert set(kept(FeatureSelector(criterion, n_features=4).fit(X, y))) < {0, 1, 2, 3, 4}


@pytest.mark.parametrize("criterion", [*FOR_CLASSES, "consistency"])
def test_a_criterion_for_classes_says_what_to_use_for_numbers(criterion):
    with pytest.raises(InputError, match="Use 'cfs', 'correlation'"):
        FeatureSelector(criterion).fit(*make_friedman1(50, random_state=0))


@pytest.mark.parametrize("criterion", ["anova-f", "correlation", "info-gain", "cfs"])
def test_weights_that_sum_to_one_are_sampling_weights_and_no_frequencies(criterion):
    X, y = load_wine(return_X_y=True)
    shares, selector = np.full(len(y), 1 / len(y)), FeatureSelector(criterion)
    assert kept(selector.fit(X, y, sample_weight=shares)) == kept(selector.fit(X, y))
    with pytest.raises(InputError, match="add up to only 1 rows"):
        FeatureSelector(criterion, weight_type="frequency").fit(X, y, sample_weight=shares)


@pytest.mark.parametrize("criterion", [*RANKINGS, "cfs", "consistency", "mrmr", "jmi"], ids=str)
def test_sparse_words_give_the_dense_selection(criterion):
    X = rare_words(n_columns=400).astype(float)
    y = X[:, :60].sum(axis=1) > 0
    size = 8 if criterion in ("mrmr", "jmi") else None
    selector = FeatureSelector(criterion, n_features=size, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", TamizWarning)
        assert kept(selector.fit(X, y)) == kept(selector.fit(X.toarray(), y))


def test_a_large_table_is_tested_on_demand_and_saved_with_its_p_values(tmp_path):
    X, y = shifted(np.linspace(0, 1, 2000))
    FeatureSelector("anova-f", n_features=5).fit(X, y).save(path := tmp_path / "selection.json")
    assert_array_equal(load(path).p_values_, FeatureSelector("anova-f").fit(X, y).p_values_)
