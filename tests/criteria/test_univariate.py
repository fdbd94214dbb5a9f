"""F and correlation, against SciPy."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.base import clone

from tamiz.criteria import AnovaF, Correlation
from tamiz.data.validation import make_table
from tamiz.utils.errors import InputError
from tamiz.utils.parallel import Context

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

every_criterion = pytest.mark.parametrize(
    "criterion", [AnovaF(), Correlation(), Correlation("spearman")], ids=repr
)
every_target = pytest.mark.parametrize("n_classes", [0, 2, 5, 20])


def measure(criterion, X, y, **options):
    bound = criterion.bind(make_table(X, y, **options))
    return bound.scores, bound.p_values()


def make_target(rng, n_rows, n_classes):
    if n_classes:
        return rng.permutation(n_rows) % n_classes
    return rng.normal(size=n_rows).round(1)


def mixed(n_classes, n_rows=120):
    """Six numeric columns with ties and zeros, then four nominal; the odd ones have gaps."""
    rng = np.random.default_rng(n_classes)
    y = make_target(rng, n_rows, n_classes)
    X = (rng.normal(size=(n_rows, 10)) + 0.4 * y[:, None] / y.std()).round(1)
    X[:, 2:6] *= rng.random((n_rows, 4)) < 0.3
    X[:, 6:8] = X[:, 6:8] > 0.5
    X[:, 8:] = X[:, 8:].round() % 4
    X[:, 1::2] = np.where(rng.random((n_rows, 5)) < 0.2, np.nan, X[:, 1::2])
    return X, y, {"nominal": [6, 7, 8, 9], "task": "classification" if n_classes else "regression"}


def by_scipy(x, y, x_nominal, y_nominal, ranks):
    """F, the correlation and the p-value."""
    x, y = x[~np.isnan(x)], y[~np.isnan(x)]
    if x_nominal and y_nominal:
        counts = stats.contingency.crosstab(x, y).count
        v = stats.contingency.association(counts, "cramer")
        more = max(counts.shape) - 1
        f = v**2 / (1 - v**2) * (len(x) - 1 - more) / more
        return f, v, stats.chi2_contingency(counts, correction=False).pvalue
    if x_nominal or y_nominal:
        groups, numbers = (x, y) if x_nominal else (y, x)
        numbers = stats.rankdata(numbers) if ranks else numbers
        f, p = stats.f_oneway(*(numbers[groups == group] for group in np.unique(groups)))
        means = pd.Series(numbers).groupby(groups).transform("mean")
        return f, stats.pearsonr(numbers, means).statistic, p
    r, p = (stats.spearmanr if ranks else stats.pearsonr)(x, y)
    line = stats.linregress(x, y)
    return (line.slope / line.stderr) ** 2, abs(r), p


@every_criterion
@every_target
@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_scores_are_scipys_and_no_p_value_is_bolder(criterion, n_classes, kind):
    X, y, options = mixed(n_classes)
    ranks = getattr(criterion, "method", None) == "spearman"
    f, r, p = np.array([by_scipy(X[:, j], y, j >= 6, n_classes > 0, ranks) for j in range(10)]).T
    scores, p_values = measure(criterion, kind(X), y, **options)
    assert_allclose(scores, f if isinstance(criterion, AnovaF) else r, rtol=1e-10)
    assert (p_values >= p * (1 - 1e-9)).all()
    assert_allclose(p_values, measure(criterion, X, y, **options)[1], rtol=1e-7)


@pytest.mark.parametrize("criterion", [AnovaF(), Correlation()], ids=repr)
@pytest.mark.parametrize("n_classes", [0, 2, 5])
def test_on_normal_data_most_p_values_are_the_classical_ones_and_the_rest_near(
    criterion, n_classes
):
    rng = np.random.default_rng(n_classes)
    y = make_target(rng, 200, n_classes)
    X = rng.normal(size=(200, 200)) + np.outer(y / y.std(), np.linspace(0, 0.4, 200))
    expected = np.array([by_scipy(x, y, False, n_classes > 0, False)[2] for x in X.T])
    _, found = measure(criterion, X, y, task="classification" if n_classes else "regression")
    assert np.isclose(found, expected, rtol=1e-9, atol=0).mean() > 0.75
    assert_allclose(stats.norm.isf(found / 2), stats.norm.isf(expected / 2), rtol=0.2, atol=0.1)


@pytest.mark.parametrize("test", [stats.pearsonr, stats.spearmanr])
def test_two_classes_correlate_as_their_indicator(test):
    X, y, _ = mixed(2)
    scores, p_values = measure(Correlation(test.__name__[:-1]), X[:, :1], y)
    r, p = test(X[:, 0], y)
    assert scores[0] == pytest.approx(abs(r), rel=1e-10)
    assert stats.norm.isf(p_values[0]) == pytest.approx(stats.norm.isf(p), rel=0.05)


@every_criterion
@every_target
@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_a_weight_is_a_repeated_row(criterion, n_classes, kind):
    X, y, options = mixed(n_classes)
    weights = np.random.default_rng(1).integers(0, 4, len(y))
    assert_allclose(
        measure(criterion, kind(X), y, sample_weight=weights, **options),
        measure(
            criterion,
            X.repeat(weights, axis=0),
            y.repeat(weights),
            independent_rows=True,
            **options,
        ),
        rtol=1e-9,
    )


@every_criterion
@pytest.mark.parametrize("n_classes", [0, 5])
@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("scale", "offset"), [(1, 1e9), (1e-9, 0), (1e200, 0), (1e-200, 0)])
def test_offsets_and_scales_change_nothing(criterion, n_classes, kind, scale, offset):
    X, y, options = mixed(n_classes)
    X, y = (10 * X).round(), (10 * y).round()
    moved = y if n_classes else y * scale + offset
    assert_allclose(
        measure(criterion, kind(X * scale + offset), moved, **options),
        measure(criterion, X, y, **options),
        rtol=1e-10,
    )


@every_criterion
@pytest.mark.parametrize("y", [[0, 0, 0, 0, 1, 1, 2, 2], [0.1, 0.1, 0.1, 0.1, 1.5, 2, 3, 4]])
def test_a_column_that_cannot_tell_scores_zero(criterion, y):
    gap = np.nan
    X = pd.DataFrame(
        {
            "constant": [0.1] * 8,
            "empty": [gap] * 8,
            "one value": [0.1, gap] * 4,
            "one target": [1.0, 2, 4, *[gap] * 5],
            "two rows": [1.0, *[gap] * 6, 2],
            "levels of one target": pd.Categorical(["a", "b", "c", "a", *[None] * 4]),
        }
    )
    scores, p_values = measure(criterion, X, y)
    assert_array_equal(scores, 0)
    assert_array_equal(p_values, 1)


@every_criterion
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_perfect_columns_come_first_with_one_finite_score(criterion, task):
    y = np.arange(300) % 3
    nearly = y + np.random.default_rng(0).normal(scale=1e-4, size=300)
    scores, p_values = measure(criterion, np.c_[y, 1e9 - 0.25 * y, 0.1 * y, nearly], y, task=task)
    json.dumps([*scores, *p_values, scores.sum()], allow_nan=False)
    assert_allclose(scores[:3], scores[0], rtol=1e-12)
    assert scores[0] > scores[3]
    # No shuffle test can go below the chance that the 200 rows at the two ends match by luck.
    assert p_values[:3].max() < 1e15 * 3.0**-200


@every_criterion
@pytest.mark.parametrize("n_classes", [0, 3])
@pytest.mark.parametrize("nominal", [False, True])
def test_p_values_of_noise_are_uniform(criterion, n_classes, nominal):
    rng = np.random.default_rng(5)
    X = rng.integers(0, 4, (200, 1000))
    y = make_target(rng, 200, n_classes)
    _, p_values = measure(criterion, X, y, nominal=range(1000) if nominal else None)
    assert stats.kstest(p_values, "uniform").pvalue > 0.001


@every_criterion
def test_sparse_words_are_never_made_dense(criterion, monkeypatch):
    rng = np.random.default_rng(0)
    X, y = rng.random((200, 30)) < 0.1, make_target(rng, 200, 3)
    expected = measure(criterion, pd.DataFrame(X), y)
    monkeypatch.delattr("tamiz.data.table.Table.block")
    assert_allclose(measure(criterion, sparse.csr_array(X), y), expected, rtol=1e-10)


@every_criterion
def test_threads_views_and_pickling_change_nothing(criterion):
    rng = np.random.default_rng(0)
    X = sparse.csc_array(rng.normal(size=(40, 9000)) * (rng.random((40, 9000)) < 0.3))
    before = X.data.copy()
    table = make_table(X, make_target(rng, 40, 0))
    serial = criterion.bind(table)
    with Context(2) as context:
        threaded = pickle.loads(pickle.dumps(clone(criterion).bind(table, context)))
    assert_array_equal(threaded.scores, serial.scores)
    assert_array_equal(threaded.p_values(), serial.p_values())
    assert_allclose(criterion.bind(table.select([70, 3])).scores, serial.scores[[70, 3]])
    assert_array_equal(X.data, before)
    assert threaded.exact_p_values


def test_refusals_name_the_cause():
    X, y, _ = mixed(2)
    with pytest.raises(InputError, match=r"`method` must be one of .*'kendall'"):
        measure(Correlation("kendall"), X, y)
