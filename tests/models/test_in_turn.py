"""Of columns that replace each other, one stays when several columns go at once."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

from tamiz import FeatureSelector
from tamiz.criteria import Embedded
from tamiz.models.importances import wald
from tamiz.searches import Eliminate, Rank

TWINS = {"celsius", "kelvin"}


def weather(n_rows=300, n_noise=4):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, n_noise + 2))).add_prefix("noise")
    X = X.rename(columns={"noise0": "celsius", "noise1": "wind"})
    X["kelvin"] = X["celsius"] + 273.15
    return X, 3 * X["celsius"] + X["wind"] + rng.normal(size=n_rows) / 2


def kept(model, search, size, X, y, **options):
    selector = FeatureSelector(Embedded(model), search, size, **options).fit(X, y)
    return set(selector.get_feature_names_out())


@pytest.mark.parametrize("search", ["rank", Eliminate(5), Eliminate(0.5)])
@pytest.mark.parametrize("model", [LinearRegression(), Ridge(0.01), LogisticRegression(C=1e4)])
def test_wald_keeps_one_twin(model, search):
    X, y = weather()
    X["kelvin"] -= 273 + np.resize([0, 1e-3], len(y))
    found = kept(model, search, 2, X, y > 0 if isinstance(model, LogisticRegression) else y)
    assert len(found & TWINS) == 1
    assert found - TWINS == {"wind"}


@pytest.mark.parametrize("difference", [1e-3, 1e-5, 1e-7, 1e-12])
def test_near_copies_do_not_both_stay_for_their_huge_weights(difference):
    X, y = weather()
    X["kelvin"] += np.random.default_rng(1).normal(size=len(y)) * difference
    model = LinearRegression()
    model.set_params(**{"tol": 0} if "tol" in model.get_params() else {})
    assert "wind" in kept(model, "rank", 2, X, y)


def test_the_folds_keep_one_twin_too():
    selector = FeatureSelector(Embedded(LinearRegression()), Eliminate(5)).fit(*weather())
    assert min(selector.result_.cv_scores[2]) > 0.9


def test_a_threshold_keeps_one_twin_and_a_note_says_why():
    selector = FeatureSelector(Embedded(LinearRegression()), Rank(threshold=0.02)).fit(*weather())
    assert selector.get_feature_names_out().tolist() == ["celsius", "wind"]
    assert any("kept over one with a higher score" in note for note in selector.result_.notes)


@pytest.mark.parametrize("twin", sorted(TWINS))
def test_a_forced_twin_replaces_the_other(twin):
    assert kept(LinearRegression(), "rank", 2, *weather(), keep=[twin]) == {twin, "wind"}


@pytest.mark.parametrize("search", ["rank", "eliminate"])
def test_a_group_of_twins_is_worth_what_they_tell_together(search):
    assert kept(LinearRegression(), search, 2, *weather(), feature_groups=[list(TWINS)]) == TWINS


def test_a_category_and_its_recoding():
    X, y = weather()
    X["celsius"] = pd.cut(X["celsius"], 4, labels=list("abcd"))
    X["kelvin"] = X["celsius"].map(dict(zip("abcd", "zxwy", strict=True))).astype(str)
    found = kept(LinearRegression(), "rank", 2, X, y)
    assert found - TWINS == {"wind"}


@pytest.mark.parametrize("shape", [(60, 8), (14, 20)])
def test_for_ridge_one_training_ranks_as_a_whole_elimination(shape):
    X, y = weather(*shape)
    X["kelvin"] += X["noise2"]
    X["kind"], X["sort"] = np.resize(list("abc"), len(y)), np.resize(list("abcde"), len(y))
    ranked, eliminated = (
        FeatureSelector(Embedded(Ridge(2)), search, (1, X.shape[1])).fit(X, y).result_.best_by_size
        for search in ("rank", "eliminate")
    )
    for size, best in eliminated.items():
        assert ranked[size].features == best.features


def test_the_strongest_of_very_many_columns_make_up_for_the_rest(monkeypatch):
    monkeypatch.setattr(wald, "_MOST_IN_TURN", 1)
    X, y = weather(10, 40)
    strongest = FeatureSelector(Embedded(Ridge(2)), "rank", 20).fit(X, y).feature_scores_
    X_strong = X.iloc[:, np.sort(np.argsort(strongest)[-20:])]
    assert kept(Ridge(2), "rank", 4, X, y) == kept(Ridge(2), "eliminate", 4, X_strong, y)


class Vote(RegressorMixin, BaseEstimator):
    """The median of the copies, which no single one of them can move, and a fixed second effect."""

    def fit(self, X, y):
        self.copies_ = [name for name in X if name.startswith("copy")]
        return self

    def predict(self, X):
        return 3 * X[self.copies_].median(axis=1) + X["wind"] + X["noise2"] / 10


def test_permutation_keeps_some_of_the_copies_that_cover_for_each_other():
    X, y = weather()
    X = X.assign(**{f"copy{k}": X["celsius"] for k in range(3)}).drop(columns=list(TWINS))
    selector = FeatureSelector(Embedded(Vote()), "rank", 2)
    selector.fit(X, y + X["noise2"] / 10)
    assert not selector.feature_scores_[-3:].any()
    assert any(name.startswith("copy") for name in selector.get_feature_names_out())
