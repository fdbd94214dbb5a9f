import dataclasses
import datetime
import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal, assert_equal
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB

import tamiz
from tamiz import FeatureSelector, criteria, searches
from tamiz.utils.errors import InputError


def assert_same_selection(loaded, saved, X):
    assert type(loaded) is FeatureSelector
    assert_frame_equal(pd.DataFrame(loaded.transform(X)), pd.DataFrame(saved.transform(X)))
    assert_array_equal(loaded.get_support(), saved.get_support())
    assert_array_equal(loaded.get_feature_names_out(), saved.get_feature_names_out())
    for name in ("score_", "feature_scores_", "n_features_in_", "feature_names_in_"):
        assert_equal(getattr(loaded, name, None), getattr(saved, name, None))
    for field in dataclasses.fields(saved.result_):
        ours, theirs = getattr(loaded.result_, field.name), getattr(saved.result_, field.name)
        if field.name == "_make_trace":
            assert_frame_equal(ours(), theirs(), check_exact=True)
        else:
            assert ours == theirs, field.name
    assert repr(loaded.result_) == repr(saved.result_)


@pytest.mark.parametrize(
    "selector",
    [
        FeatureSelector(),
        FeatureSelector("anova-f", searches.Rank(alpha=0.05), nominal=["code"]),
        FeatureSelector("correlation", n_features=2, shortlist=4, task="regression"),
        FeatureSelector("mahalanobis", n_features=(1, 5)),
        FeatureSelector("jmi", "sfs", 3, keep=["noise"], feature_groups=[("flag", "code")]),
        FeatureSelector("cfs", "sbfs", costs={"size": 2, "año": 1.5}, max_cost=3),
        FeatureSelector("cfs", "genetic", max_evaluations=20, time_limit=np.inf, random_state=1),
    ],
    ids=repr,
)
def test_a_loaded_selection_is_as_saved_and_fits_again(selector, mixed, reloaded):
    X, y = mixed
    selector = clone(selector).fit(X, y)
    loaded = reloaded(selector)
    assert_same_selection(loaded, selector, X)
    assert_same_selection(pickle.loads(pickle.dumps(loaded)), selector, X)
    assert repr(loaded) == repr(selector)
    assert loaded.fit(X, y).result_.best == selector.result_.best


def test_it_is_applied_by_name_and_needs_only_the_kept_columns(mixed, reloaded):
    X, y = mixed
    loaded = reloaded(FeatureSelector("anova-f", n_features=2).fit(X[["noise", "size", "año"]], y))
    assert loaded.needed_names() == ["size", "año"]
    assert_frame_equal(loaded.transform(X[["año", "id", "size"]]), X[["size", "año"]])
    assert loaded.transform(pl.DataFrame({"año": [1], "size": [2]})).row(0) == (2, 1)
    with pytest.raises(InputError, match="lacks the column 'año'"):
        loaded.transform(X[["size"]])


def test_a_mask_labelled_in_another_order_keeps_its_columns(mixed, reloaded):
    X, y = mixed[0][["noise", "size", "año"]], mixed[1]
    mask = pd.Series({"año": False, "size": False, "noise": True})
    loaded = reloaded(FeatureSelector("anova-f", n_features=1, keep=mask).fit(X, y))
    assert loaded.fit(X, y).result_.best.names == ("noise",)


def test_the_columns_types_are_saved(mixed, reloaded):
    selector = FeatureSelector(n_features=3, keep=["size", "colour", "code"], nominal=["code"])
    assert reloaded(selector.fit(*mixed)).nominal_names() == ["colour", "code"]


def test_a_selection_from_an_array_needs_the_full_width(mixed, reloaded):
    X, y = mixed[0][["noise", "size", "same"]].to_numpy(), mixed[1]
    selector = FeatureSelector("anova-f", n_features=1).fit(X, y)
    loaded = reloaded(selector)
    assert_same_selection(loaded, selector, X)
    assert loaded.needed_names() is None
    with pytest.raises(InputError, match="expecting 3 features"):
        loaded.transform(X[:, :2])


@pytest.mark.parametrize(
    "names",
    [
        [2, 0, 1],
        pd.Index([1, "1", None], dtype=object),
        [0.5, 1.0, 400.25],
        pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)]),
        pd.date_range("2024-01-01", periods=3, tz="Europe/Madrid"),
        [datetime.date(2024, 1, day) for day in (1, 2, 3)],
        pd.Index(["NaN", 'é "\\\n', "\udcff"], dtype=object),
    ],
    ids=["integers", "mixed", "floats", "tuples", "timestamps", "dates", "awkward text"],
)
def test_names_keep_their_types(names, mixed, reloaded):
    X, y = mixed[0][["noise", "size", "año"]].set_axis(names, axis=1), mixed[1]
    selector = FeatureSelector("cfs", "sfs", 2, keep=[X.columns[0]]).fit(X, y)
    loaded = reloaded(selector)
    assert_same_selection(loaded, selector, X.iloc[:, ::-1])
    assert loaded.keep == selector.keep
    assert list(map(type, loaded.result_.best.names)) == list(map(type, selector.needed_names()))


def test_a_name_that_json_cannot_hold_is_refused(mixed, path):
    X = mixed[0][["size", "noise"]].set_axis(pd.interval_range(0, 2), axis=1)
    with pytest.raises(InputError, match=r"cannot be saved.*rename"):
        FeatureSelector().fit(X, mixed[1]).save(path)
    assert not path.exists()


@pytest.mark.filterwarnings("ignore:none is kept")
def test_an_empty_selection(reloaded):
    X, y = pd.DataFrame({"a": [0, 0, 1, 1] * 5}), [0, 1] * 10
    selector = FeatureSelector().fit(X, y)
    assert not selector.get_support().any()
    assert_same_selection(reloaded(selector), selector, X)


def test_p_values_are_saved_once_they_are_known(mixed, reloaded):
    X, y = mixed[0][["size", "noise"]], mixed[1]
    exact, shuffled = (FeatureSelector(name).fit(X, y) for name in ("anova-f", "relieff"))
    assert_array_equal(reloaded(exact).p_values_, exact.p_values_)
    with pytest.raises(AttributeError, match="read before saving"):
        _ = reloaded(shuffled).p_values_
    assert_array_equal(shuffled.p_values_, reloaded(shuffled).p_values_)


def test_arrays_and_series_among_the_settings_keep_their_meaning(mixed, reloaded, tmp_path):
    X, y = mixed[0][["noise", "size", "año"]].set_axis([5, 6, 7], axis=1), mixed[1]
    selector = FeatureSelector(
        n_features=np.int64(2),
        keep=pd.Series([5]),
        costs=pd.Series({6: 1.0, 7: 2.0}),
        feature_groups={"alone": np.array([6])},
        checkpoint=tmp_path / "work",
    )
    loaded = reloaded(selector.fit(X, y))
    assert (loaded.n_features, loaded.keep, loaded.costs) == (2, [5], {6: 1.0, 7: 2.0})
    assert (loaded.feature_groups, loaded.checkpoint) == ({"alone": [6]}, tmp_path / "work")


def spread(X, y):
    return X.var().sum()


class Sequential(searches.Sequential):
    """A user's class, which only shares a name with ours."""


@pytest.mark.parametrize(
    ("settings", "name", "description"),
    [
        ({"criterion": spread}, "criterion", "<function spread>"),
        ({"criterion": criteria.Function(spread)}, "criterion__function", "<function spread>"),
        ({"criterion": GaussianNB(var_smoothing=0.5)}, "criterion", "GaussianNB(var_smoothing=0.5"),
        ({"criterion": criteria.Wrapper(GaussianNB(), cv=3)}, "criterion__estimator", "GaussianNB"),
        ({"search": Sequential()}, "search", "Sequential()"),
        ({"random_state": np.random.RandomState(0)}, "random_state", "RandomState"),
    ],
)
def test_code_is_kept_as_its_description(settings, name, description, mixed, reloaded):
    X, y = mixed[0][["noise", "size"]], mixed[1]
    selector = FeatureSelector(n_features=1, **settings).fit(X, y)
    loaded = reloaded(selector)
    assert description in repr(loaded.get_params()[name])
    assert not hasattr(loaded, "estimator_")
    for unfit in (loaded, clone(loaded)):
        with pytest.raises(InputError, match=rf"only a description.*set_params\({name}=\.\.\.\)"):
            unfit.fit(X, y)
    assert_same_selection(loaded, selector, X)
    loaded.set_params(**{name: selector.get_params()[name]})
    assert loaded.fit(X, y).result_.best == selector.result_.best


def test_an_elimination_keeps_its_folds_scores_but_not_its_rows(reloaded, path):
    X = np.random.default_rng(0).normal(size=(400, 6))
    embedded = criteria.Embedded(Ridge(), cv=list(KFold(2).split(X)))
    selector = FeatureSelector(embedded).fit(X, X[:, 1] - X[:, 4])
    assert selector.result_.cv_scores
    assert_same_selection(reloaded(selector), selector, X)
    folds = json.loads(path.read_text())["settings"]["criterion"]["parameters"]["cv"]
    assert len(folds["description"]) < 200


def test_room_grows_with_the_columns_and_not_with_their_square(path):
    X = np.random.default_rng(0).normal(size=(12, 20_000))
    selector = FeatureSelector("correlation", n_features=19_000).fit(X, X[:, 0] + X[:, 1])
    selector.save(path)
    saved, loaded = selector.result_.best_by_size, tamiz.load(path).result_.best_by_size
    assert len(saved) > 10_000
    assert path.stat().st_size < 150 * 20_000
    assert all(loaded[size] == saved[size] for size in list(saved)[::3001])


def test_an_unfitted_selector_is_not_saved(path):
    with pytest.raises(NotFittedError):
        FeatureSelector().save(path)
