import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

import tamiz
from tamiz import FeatureSelector
from tamiz.utils.errors import InputError

RANDOM, N = np.random.default_rng(0), 1000
X = pd.DataFrame(
    {
        "income": RANDOM.normal(size=N),
        "home": RANDOM.choice(["owns", "rents", None], N),
        "loans": RANDOM.poisson(0.4, N).clip(0, 2),
    }
)
Y = (X["income"] / 2 + X["home"].isna() + RANDOM.logistic(size=N) > 0.5).astype(int)


def scores(X, y, **options):
    return FeatureSelector("information-value", n_features=1).fit(X, y, **options).feature_scores_


def test_the_values_are_the_plain_ones():
    listed, expected = tamiz.weight_of_evidence(X, Y), []
    binned = X.assign(income=pd.qcut(X["income"], 10), home=X["home"].fillna("zz"))
    for name, bins in binned.items():
        counts = pd.crosstab(bins, Y)
        good, bad = (counts / counts.sum()).to_numpy().T
        rows = listed[listed["column"] == name]
        assert_allclose(rows["woe"], np.log(good / bad))
        assert_allclose(rows[["rows", "events"]].T, [counts.sum(axis=1), counts[1]])
        expected.append((good - bad) @ np.log(good / bad))
    assert_allclose(scores(X, Y), expected)
    assert listed["bin"].tolist()[10:] == ["owns", "rents", "missing", "0", "1", "2"]


def test_a_bin_that_lacks_a_class_counts_half_a_row():
    found = tamiz.weight_of_evidence([["u"]] * 10 + [["v"]] * 10, [0] * 15 + [1] * 5)
    assert found["woe"][0] == pytest.approx(np.log((10 / 15) / (0.5 / 5)))


def test_a_weight_repeats_a_row_and_sparse_equals_dense():
    weights = np.arange(N) % 3 + 1
    rows = np.arange(N).repeat(weights)
    assert_allclose(scores(X, Y, sample_weight=weights), scores(X.iloc[rows], Y.iloc[rows]))
    numbers = X[["income", "loans"]].to_numpy()
    assert_allclose(scores(sparse.csr_array(numbers), Y), scores(numbers, Y))


def test_with_no_size_noise_is_seldom_kept():
    assert list(FeatureSelector("information-value").fit(X, Y).transform(X)) == ["income", "home"]
    random = np.random.default_rng(0)
    noise = pd.DataFrame(random.lognormal(size=(200, 300))).mask(random.random((200, 300)) < 0.1)
    noise = noise.join(
        pd.DataFrame(random.integers(0, 30, (200, 50))).astype("category").add_prefix("c")
    )
    selector = FeatureSelector("information-value", n_features=1).fit(
        noise, random.random(200) < 0.2
    )
    assert (selector.p_values_ <= 0.05).sum() <= stats.binom.ppf(0.99, 350, 0.05)


@pytest.mark.parametrize("y", [np.arange(N) % 3, np.arange(N) / 7])
def test_other_targets_are_refused(y):
    for call in scores, tamiz.weight_of_evidence:
        with pytest.raises(InputError, match=r"two classes|is for classification"):
            call(X, y)
