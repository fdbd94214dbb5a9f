"""The selector among scikit-learn's tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from tamiz import FeatureSelector, criteria
from tests.selection.methods import NAMES, criterion, numbers


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([FeatureSelector(), FeatureSelector("anova-f", n_features=1)])
def test_the_estimator_checks(estimator, check):
    check(estimator)


def test_a_grid_search_over_nested_parameters():
    selector = FeatureSelector(criteria.Wrapper(KNeighborsClassifier()), n_features=2)
    key = "featureselector__criterion__estimator__n_neighbors"
    grid = GridSearchCV(make_pipeline(selector, LogisticRegression()), {key: [1, 25]}, cv=2)
    best = grid.fit(*numbers()).best_estimator_[0]
    assert best.estimator_.n_neighbors == grid.best_params_[key]
    assert selector.criterion.estimator.n_neighbors == 5


@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_set_output_in_a_column_transformer(output):
    X, y = numbers()
    both = make_column_transformer(
        (FeatureSelector("r2", n_features=1), ["noise1", "strong"]),
        (FeatureSelector(), ["weak", "noise2"]),
        verbose_feature_names_out=False,
    )
    reduced = both.set_output(transform=output).fit_transform(X, y)
    assert type(reduced).__module__.startswith(output)
    assert list(reduced.columns) == list(both.get_feature_names_out()) == ["strong", "weak"]
    np.testing.assert_array_equal(reduced.to_numpy(), X[["strong", "weak"]])


def test_set_output_names_an_arrays_columns():
    X, y = numbers()
    reduced = FeatureSelector().set_output(transform="pandas").fit_transform(X.to_numpy(), y)
    pd.testing.assert_frame_equal(reduced, X[["weak", "strong"]].set_axis(["x1", "x3"], axis=1))


def test_metadata_is_routed():
    X, y = numbers()
    groups = np.arange(len(y)) // 10
    with sklearn.config_context(enable_metadata_routing=True):
        selector = FeatureSelector(criteria.Wrapper(GaussianNB(), cv=GroupKFold(3)), n_features=2)
        pipeline = make_pipeline(selector.set_fit_request(groups=True), GaussianNB())
        found = cross_validate(
            pipeline, X, y, cv=GroupKFold(2), params={"groups": groups}, return_estimator=True,
            return_indices=True,
        )  # fmt: skip
    rows = found["indices"]["train"][0]
    alone = clone(selector).fit(X.iloc[rows], y[rows], groups=groups[rows])
    assert found["estimator"][0][0].score_ == alone.score_


@pytest.mark.parametrize("name", NAMES)
def test_a_fitted_selector_pickles_and_clones(name):
    X, y = numbers()
    selector = FeatureSelector(criterion(name), n_features=2, random_state=0).fit(X, y)
    copy = pickle.loads(pickle.dumps(selector))
    pd.testing.assert_frame_equal(copy.transform(X), selector.transform(X))
    assert dict(copy.result_.best_by_size) == dict(selector.result_.best_by_size)
    assert not hasattr(clone(selector), "result_")


def test_a_model_settles_what_whole_numbers_are():
    X, y = numbers()
    grades = y + (X["strong"] > 1)
    assert FeatureSelector(Ridge(), n_features=1).fit(X, grades).result_.task == "regression"
    assert FeatureSelector(n_features=1).fit(X, grades).result_.task == "classification"
