from itertools import product

import numpy as np
import pytest
from scipy import sparse, stats

from tamiz.criteria import ChiSquared, InfoGain
from tamiz.data.validation import make_table
from tamiz.stats.exact_test import log_exact_p_values
from tests.naive import entropy


def p_values(X, y, criterion=None, **options):
    return (criterion or ChiSquared()).bind(make_table(X, y, **options)).p_values()


def exact(table):
    counts, answer = np.array(table, float), np.empty(1)
    n_bins, n_classes = counts.shape
    bounds = (np.array([value]) for value in (0, n_bins, (n_bins - 1) * (n_classes - 1)))
    log_exact_p_values(counts, *bounds, np.empty(n_classes), answer)
    return np.exp(answer[0])


def assert_conservative(found):
    for level in (1e-4, 1e-3, 0.01, 0.05, 0.2):
        assert (found <= level).sum() <= stats.binom.ppf(0.999, len(found), level), level


@pytest.mark.parametrize("scale", [3, 30, 3000])
def test_two_by_two_is_fishers_test(scale):
    for table in np.random.default_rng(0).poisson(scale * np.array([[1, 2], [1, 2.3]]), (60, 2, 2)):
        assert exact(table) == pytest.approx(stats.fisher_exact(table).pvalue, abs=0, rel=1e-8)
    assert exact([[7, 2], [2, 7]]) == pytest.approx(stats.fisher_exact([[7, 2], [2, 7]]).pvalue)


def test_the_exact_test_holds_every_level():
    sizes, classes = np.array([6, 9, 5]), np.array([8, 3, 9])
    tables = []
    for cells in product(range(7), range(4), range(9), range(4)):
        table = np.zeros((3, 3), int)
        table[:2, :2] = np.reshape(cells, (2, 2))
        table[:2, 2] = sizes[:2] - table[:2].sum(axis=1)
        table[2] = classes - table.sum(axis=0)
        tables += [table] * bool((table >= 0).all())
    chances = stats.random_table(sizes, classes).pmf(tables)
    found = np.array([exact(table) for table in tables])
    assert chances.sum() == pytest.approx(1)
    assert found.min() < 1e-3
    assert all(chances[found <= level].sum() <= level + 1e-12 for level in found)


def test_ample_nominal_columns_get_pearsons_test():
    random = np.random.default_rng(1)
    X, y = random.integers(4, size=(600, 20)), random.integers(3, size=600)
    expected = [stats.chi2_contingency(stats.contingency.crosstab(x, y).count).pvalue for x in X.T]
    np.testing.assert_allclose(p_values(X, y, nominal=range(20)), expected, rtol=1e-10)


def test_a_skewed_tail_does_not():
    table = np.array([[20, 230], [180, 9570]])
    found = p_values(
        [["a"], ["a"], ["b"], ["b"]],
        [0, 1, 0, 1],
        sample_weight=table.ravel(),
        weight_type="frequency",
    )
    assert found == pytest.approx([stats.fisher_exact(table).pvalue], abs=0, rel=1e-9)
    assert found > 1000 * stats.chi2_contingency(table, correction=False).pvalue


def test_one_cut_is_charged_for_every_place_it_could_take():
    found = p_values(np.arange(40.0)[:, None], np.repeat([0, 1], [15, 25]))
    assert found == pytest.approx(
        [39 / 0.8 * stats.fisher_exact([[15, 0], [0, 25]]).pvalue], abs=0, rel=1e-9
    )


@pytest.mark.parametrize("missing", ["distribute", "separate"])
@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.9, 0.1], [0.2] * 5])
def test_numeric_noise(shares, missing):
    random = np.random.default_rng(2)
    X, y = random.normal(size=(40, 10_000)), random.choice(len(shares), 40, p=shares)
    X[:, ::2] = X[:, ::2].round()
    X[:, ::3][random.random((40, 3334)) < 0.2] = np.nan
    found = p_values(X, y, InfoGain(missing=missing))
    assert found.min() < 1
    assert_conservative(found)


def test_rare_words_in_a_rare_class():
    random = np.random.default_rng(3)
    X = sparse.random_array((2000, 20_000), density=0.002, random_state=random) > 0
    assert_conservative(p_values(X, random.random(2000) < 0.03))


def test_noise_with_many_levels_is_about_uniform():
    random = np.random.default_rng(4)
    X, y = random.integers(25, size=(90, 300)), random.integers(3, size=90)
    X[:, 0] = 8 * y + random.integers(8, size=90)
    found = p_values(X, y, nominal=range(300), independent_rows=True)
    assert found[0] < 1e-5
    assert_conservative(found[1:])
    assert 0.45 < found[1:].mean() < 0.6


def test_a_word_of_one_class_in_twenty_is_significant():
    y = np.arange(20).repeat(50)
    word = (y == 7) & (np.arange(1000) % 4 == 0)
    assert p_values(word[:, None] * 1.0, y) < 1e-12


def test_grouped_noise_is_not_taken_for_evidence():
    random = np.random.default_rng(5)
    groups = np.arange(20).repeat(8)
    X = random.normal(size=(20, 200))[groups] + random.normal(scale=0.01, size=(160, 200))
    y = groups % 2
    assert (p_values(X, y, independent_rows=True) < 0.01).mean() > 0.5
    assert_conservative(p_values(X, y, groups=groups))


def test_weights_and_sparse_tables_give_the_same_p_values():
    X, y, nominal = entropy.awkward_table(6)
    weights = np.random.default_rng(6).integers(3, size=len(y))
    expected = p_values(
        X.repeat(weights, axis=0), y.repeat(weights), nominal=nominal, independent_rows=True
    )
    for given in (X, sparse.csr_array(X)):
        found = p_values(given, y, nominal=nominal, sample_weight=weights)
        np.testing.assert_allclose(found, expected, rtol=1e-9)
