import pickle

import numpy as np
import pytest
from scipy import sparse

from tamiz.criteria import ChiSquared, GainRatio, InfoGain, SymmetricUncertainty
from tamiz.data.validation import make_table
from tests.naive import entropy

DEFINITIONS = {
    InfoGain: entropy.information_gain,
    GainRatio: entropy.gain_ratio,
    SymmetricUncertainty: entropy.symmetric_uncertainty,
    ChiSquared: entropy.chi_squared,
}


def scores(criterion, X, y, **options):
    table = make_table(X, y, **options)
    return criterion.bind(table).feature_scores(tuple(range(table.n_columns)))


@pytest.mark.parametrize("missing", ["distribute", "separate"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("cut_cost", ["rows", "candidates"])
def test_scores_follow_the_definitions(cut_cost, weighted, missing):
    X, y, nominal = entropy.awkward_table(1)
    weights = np.random.default_rng(1).uniform(0.1, 4, len(y)) if weighted else None
    columns = entropy.discretised(X, y, nominal, cut_cost, weights)
    tables = [entropy.crosstab(x, y, missing, weights) for x in columns]
    for kind, definition in DEFINITIONS.items():
        criterion = kind(missing=missing, cut_cost=cut_cost)
        for given in (X, sparse.csr_array(X)):
            found = scores(
                criterion, given, y, nominal=nominal, sample_weight=weights, weight_type="frequency"
            )
            np.testing.assert_allclose(found, [*map(definition, tables)], rtol=1e-12, atol=1e-12)


def test_a_worked_table():
    X = np.array(list("AAABBCCDDDEEEFFF"))[:, None]
    y = list("1111211222332333")
    for kind, known in [(InfoGain, 1.2823), (GainRatio, 0.5006), (SymmetricUncertainty, 0.6193)]:
        assert scores(kind(), X, y) == pytest.approx([known], abs=5e-5)


@pytest.mark.parametrize("kind", DEFINITIONS)
def test_columns_that_tell_nothing_score_exactly_zero(kind):
    y = np.tile([0, 1, 2], 21)
    independent = np.repeat([0, 1, 2], [9, 21, 33])
    X = np.column_stack([np.full(63, 0.1), np.full(63, np.nan), independent, np.arange(63)])
    ranking = kind().bind(make_table(X, y, nominal=[2], sample_weight=np.full(63, 1.1)))
    assert ranking.feature_scores((0, 1, 2, 3)).tolist() == [0, 0, 0, 0]
    assert ranking.p_values() == pytest.approx(1)


def test_offset_and_scale_change_nothing():
    X, y, _ = entropy.awkward_table(2)
    plain = scores(InfoGain(), X, y).tolist()
    assert scores(InfoGain(), X + 1e9, y).tolist() == plain
    assert scores(InfoGain(), X * 1e-9, y).tolist() == plain


def test_a_pickled_ranking_still_tests():
    X, y, nominal = entropy.awkward_table(3)
    ranking = ChiSquared().bind(make_table(X, y, nominal=nominal))
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(ranking)).p_values(), ranking.p_values()
    )


def test_refusals():
    X, y, _ = entropy.awkward_table(4)
    with pytest.raises(ValueError, match=r"is for classification.*'correlation'"):
        scores(InfoGain(), X, y + np.linspace(0, 1, len(y)))
    with pytest.raises(ValueError, match="`missing` must be one of"):
        scores(InfoGain(missing="drop"), X, y)
    with pytest.raises(ValueError, match="`cut_cost` must be one of"):
        scores(InfoGain(cut_cost="free"), X, y)
