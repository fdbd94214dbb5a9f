"""A user's own boosted trees, from each library, as wrapper, embedded model and judge."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    VotingRegressor,
)
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, PolynomialFeatures, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import tamiz
from tamiz import FeatureSelector
from tamiz.criteria import Embedded, Wrapper
from tamiz.data.validation import make_table
from tamiz.models import registry
from tamiz.models.fit import Trainer
from tamiz.models.registry import named_model
from tamiz.models.tags import innermost, steps_of
from tamiz.utils.errors import InputError

LIBRARIES = ["sklearn", "lightgbm", "xgboost", "catboost"]
OUTSIDE = LIBRARIES[1:]
N = 300


def booster(library, task="Classifier", rounds=10, **options):
    if library == "sklearn":
        kind = {"Classifier": HistGradientBoostingClassifier}.get(
            task, HistGradientBoostingRegressor
        )
        return kind(max_iter=rounds, learning_rate=0.3, **options)
    stem = {"lightgbm": "LGBM", "xgboost": "XGB", "catboost": "CatBoost"}[library]
    options["thread_count" if library == "catboost" else "n_jobs"] = 1
    kind = getattr(pytest.importorskip(library), stem + task)
    return kind(n_estimators=rounds, learning_rate=0.3, **options)


def patients():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(N, 2)), columns=['noise "a"', "noise<b>"])
    X["smoker [y/n]"] = rng.random(N) < 0.5
    X["town: name"] = rng.choice(list("abcdef"), N)
    X["noise, kind"] = rng.choice(list("uvwxyz"), N)
    risk = 3 * X["smoker [y/n]"] + 2 * X["town: name"].isin(list("bdf")) + rng.normal(size=N) / 2
    X.loc[::25, ["town: name", "noise<b>"]] = None
    return X, risk


def numbers():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(N, 4)), columns=list("abcd"))
    return X, X["b"] * X["d"] + X["d"] + rng.normal(size=N) / 10


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_raw_table_with_text_labels(library, n_classes, capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, risk = patients()
    y = np.array(["well", "ill", "grave"])[np.digitize(risk, [1, 4][: n_classes - 1])]
    selector = FeatureSelector(Embedded(booster(library)), n_features=2).fit(X, y)
    assert selector.get_feature_names_out().tolist() == ["smoker [y/n]", "town: name"]
    assert np.mean(np.ravel(selector.estimator_.predict(selector.transform(X))) == y) > 0.7
    wrapper = Wrapper(booster(library), "neg_log_loss", cv=2)
    assert tamiz.score(wrapper, X, y, list(X)[2:4]) > tamiz.score(wrapper, X, y, list(X)[:2]) + 0.2
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("library", LIBRARIES)
def test_as_the_judge(library):
    X, risk = patients()
    y, selector = np.where(risk > 2.5, "ill", "well"), FeatureSelector("info-gain", n_features=2)
    assert tamiz.assess(selector, X, y, model=booster(library), cv=2).score > 0.75


@pytest.mark.parametrize("library", ["sklearn", "lightgbm", "xgboost"])
def test_categories_score_as_the_librarys_own(library):
    X, y = patients()
    X = X.set_axis(list("abcde"), axis=1)
    options = {"xgboost": {"enable_categorical": True}, "lightgbm": {"verbose": -1}}
    model = booster(library, "Regressor", **options.get(library, {}))
    expected = cross_val_score(model, X.astype({"d": "category", "e": "category"}), y, cv=2)
    folds = [(np.arange(150, N), np.arange(150)), (np.arange(150), np.arange(150, N))]
    found = Trainer(booster(library, "Regressor"), make_table(X, y)).held_out(np.arange(5), folds)
    assert_allclose(found, expected)


def test_only_the_commonest_levels_stay_categories():
    codes = np.concatenate([np.arange(400), np.tile(np.arange(100, 355), 3)])
    X = pd.DataFrame({"code": pd.Categorical(codes)})
    model = Trainer(booster("sklearn", "Regressor", 1), make_table(X, codes / 7)).fit([0])
    is_missing = model[0].transform(X)["code"].isna()
    assert is_missing.tolist() == ((codes < 100) | (codes >= 355)).tolist()


@pytest.mark.parametrize(
    ("library", "setting"),
    [
        ("sklearn", {"monotonic_cst": [0, 0, 0, -1]}),
        ("sklearn", {"monotonic_cst": {"d": -1, "a": 1}}),
        ("tree", {"monotonic_cst": [0, 0, 0, -1]}),
        ("lightgbm", {"monotone_constraints": [0, 0, 0, -1]}),
        ("lightgbm", {"mc": "0,0,0,-1"}),
        ("xgboost", {"monotone_constraints": {"d": -1, "a": 1}}),
        ("xgboost", {"monotone_constraints": "(0,0,0,-1)"}),
        ("catboost", {"monotone_constraints": [0, 0, 0, -1]}),
        ("catboost", {"monotone_constraints": "d:-1,0:1"}),
    ],
)
def test_a_monotone_constraint_follows_its_column(library, setting):
    X, y = numbers()
    is_tree = library == "tree"
    model = (
        DecisionTreeRegressor(**setting) if is_tree else booster(library, "Regressor", **setting)
    )
    fitted = Trainer(model, make_table(X, y).select([1, 2, 3])).fit([0, 2])
    grid = np.linspace(-2, 2, 20)
    assert (np.diff(fitted.predict(pd.DataFrame({"b": 1.0, "d": grid}))) <= 1e-9).all()
    assert np.ptp(fitted.predict(pd.DataFrame({"b": grid, "d": 1.0}))) > 0.05


@pytest.mark.parametrize(
    ("library", "setting"),
    [
        ("sklearn", {"interaction_cst": [{0, 1}, {2, 3}]}),
        ("lightgbm", {"interaction_constraints": [[0, 1], [2, 3]]}),
        ("lightgbm", {"interaction_constraints": "[0,1],[2,3]"}),
        ("xgboost", {"interaction_constraints": [["a", "b"], ["c", "d"]]}),
        ("xgboost", {"interaction_constraints": "[[0, 2]]"}),
    ],
)
def test_an_interaction_constraint_follows_its_columns(library, setting):
    X, y = numbers()
    fitted = Trainer(booster(library, "Regressor", **setting), make_table(X, y)).fit([1, 3])
    corners = fitted.predict(pd.DataFrame({"b": [1.0, 1, -1, -1], "d": [1.0, -1, 1, -1]}))
    assert corners @ [1, -1, -1, 1] == pytest.approx(0, abs=1e-5)


def test_columns_outside_lightgbms_interaction_constraints_stay_unusable():
    X, y = numbers()
    model = booster("lightgbm", "Regressor", interaction_constraints=[[0, 1]])
    trainer = Trainer(model, make_table(X, y))
    assert np.ptp(trainer.fit([2, 3]).predict(X[["c", "d"]])) == 0
    for criterion in Wrapper(model, cv=2), Embedded(model, cv=2):
        kept = FeatureSelector(criterion, n_features=2, keep=["b"]).fit(X, X["d"] + X["a"])
        assert kept.get_feature_names_out().tolist() == ["a", "b"]
    assert not scores(model.set_params(interaction_constraints=[[0]]), X.assign(a=1.0), y).any()


@pytest.mark.parametrize("library", ["sklearn", "lightgbm", "xgboost"])
@pytest.mark.parametrize("as_codes", [False, True])
def test_an_interaction_constraint_beside_a_category(library, as_codes):
    X, _ = numbers()
    y, kinds = X["b"] * X["d"], np.arange(N) % 3
    X["kind"], name = kinds if as_codes else pd.Categorical(kinds), "interaction_constraints"
    options = {"categorical_features": [4]} if as_codes and library == "sklearn" else {}
    for allowed, works in ([[1, 3], [4]], True), ([[1, 4], [3, 4]], False):
        options["interaction_cst" if library == "sklearn" else name] = allowed
        trainer = Trainer(booster(library, "Regressor", 30, **options), make_table(X, y))
        rows = pd.DataFrame({"b": [1.0, 1, -1, -1], "d": [1.0, -1, 1, -1], "kind": X["kind"][0]})
        corners = trainer.fit([1, 3, 4]).predict(rows) @ [1, -1, -1, 1]
        if works:
            assert corners > 2
        elif library != "xgboost":  # which lets sets that overlap join
            assert corners == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize("setting", [["3:border_count=1", "0:border_count=2"], "3:border_count=1"])
def test_catboosts_quantization_follows_its_column(setting):
    model = booster("catboost", "Regressor", per_float_feature_quantization=setting)
    trainer = Trainer(model, make_table(*numbers()))
    borders = trainer.fit([1, 3]).get_borders()
    assert len(borders[1]) == 1 < len(borders[0])
    assert min(map(len, trainer.fit([1, 2]).get_borders().values())) > 2


def test_catboost_holds_out_its_own_fraction():
    X, y = numbers()
    model = booster("catboost", "Regressor", 50, eval_fraction=0.3, early_stopping_rounds=2)
    trainer = Trainer(model, make_table(X, y))
    assert_allclose(trainer.fit(np.arange(4)).predict(X), trainer.estimator.fit(X, y).predict(X))


def test_catboosts_base_class_is_refused():
    X, y = numbers()
    model = pytest.importorskip("catboost").CatBoost({"iterations": 2})
    for target in y, y > 0:
        with pytest.raises(InputError, match="CatBoostClassifier or CatBoostRegressor"):
            FeatureSelector(Wrapper(model), n_features=1).fit(X, target)
        with pytest.raises(InputError, match="CatBoostClassifier or CatBoostRegressor"):
            tamiz.assess(FeatureSelector(model, n_features=1), X, target)


@pytest.mark.parametrize(
    ("library", "setting"),
    [("catboost", {"ignored_features": [1]}), ("lightgbm", {"forcedsplits_filename": "s.json"})],
)
def test_a_setting_that_cannot_follow_a_subset_is_refused(library, setting):
    with pytest.raises(InputError, match=f"`{next(iter(setting))}` cannot follow"):
        Trainer(booster(library, "Regressor", **setting), make_table(*numbers()))


def test_settings_by_position_are_refused_where_they_would_fall_on_other_columns():
    table, plain = make_table(*numbers()), booster("sklearn", "Regressor")
    model = booster("sklearn", "Regressor", interaction_cst=[[0, 1]])
    for around in (
        VotingRegressor([("a", model), ("b", plain)]),
        make_pipeline(PolynomialFeatures(), model),
        GridSearchCV(plain, {"interaction_cst": [None, [[0, 1]]]}),
    ):
        with pytest.raises(InputError, match="`interaction_cst` cannot follow"):
            Trainer(around, table)
    for around in (
        make_pipeline(PCA(2), model),
        GridSearchCV(model, {"max_depth": [2]}, cv=2),
        GridSearchCV(plain, {"interaction_cst": [None, "pairwise"]}, cv=2),
    ):
        assert Trainer(around, table).fit([1, 2, 3]).predict(table.original([1, 2, 3])).std() > 0


@pytest.mark.parametrize("labels", [(1, 2), ("ill", "well")])
@pytest.mark.parametrize("in_a_grid", [False, True])
def test_class_weights_keep_their_class_under_early_stopping(labels, in_a_grid):
    X, y = numbers()

    def chances(labels):
        weights = {labels[0]: 10}
        model = booster("lightgbm", early_stopping_rounds=5, class_weight=weights)
        if in_a_grid:
            model = GridSearchCV(model, {"class_weight": [weights]}, cv=2)
        table = make_table(X, np.where(y > 0, *labels))
        return Trainer(model, table).fit([0, 3]).predict_proba(X[["a", "d"]])

    assert_allclose(chances(labels), chances((0, 1)))
    assert chances(labels)[:, 0].mean() > 0.55


def test_a_class_weight_for_no_class_is_refused():
    X, y = numbers()
    model = booster("lightgbm", early_stopping_rounds=5, class_weight={0: 10})
    with pytest.raises(InputError, match="class in the model's `class_weight`"):
        Trainer(model, make_table(X, 1 + (y > 0))).fit([3])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("library", "setting"),
    [
        ("sklearn", {"categorical_features": ["code"]}),
        ("sklearn", {"categorical_features": [False, False, True]}),
        ("lightgbm", {"categorical_feature": [2]}),
        ("xgboost", {"feature_types": ["q", "q", "c"]}),
        ("catboost", {"cat_features": ["code"]}),
        ("catboost", {"cat_features": [2]}),
    ],
)
def test_declared_categories_follow_their_column(library, setting):
    X = numbers()[0][["a", "b"]].assign(code=np.arange(N) % 8 * 10)
    y = X["code"] % 20 + X["b"]
    criterion = clone(Embedded(booster(library, "Regressor", **setting)))
    selector = FeatureSelector(criterion, n_features=1).fit(X, y)
    assert selector.estimator_[0].transform(X)["code"].dtype == "category"
    assert selector.estimator_.score(X[["code"]], y) > 0.8
    assert Trainer(criterion.estimator, make_table(X, y)).fit([1]).predict(X[["b"]]).shape == (N,)


@pytest.mark.parametrize(
    ("setting", "message"),
    [([1, 0], "has 2 entries, and X has 4"), ({"e": 1}, "column in the model's `monotonic_cst`")],
)
def test_a_setting_for_other_columns_is_refused(setting, message):
    with pytest.raises(InputError, match=message):
        Trainer(booster("sklearn", "Regressor", monotonic_cst=setting), make_table(*numbers()))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("library", OUTSIDE)
@pytest.mark.parametrize("around", [None, "scaler", "search"])
def test_early_stopping_uses_whole_groups_of_the_training_rows(library, around, monkeypatch):
    X, risk = patients()
    X["row"], groups = np.arange(N) + 0.5, np.arange(N) // 5
    model = booster(library, rounds=500, early_stopping_rounds=2)
    if around == "scaler":
        model = make_pipeline(StandardScaler(), model)
    elif around == "search":
        model = GridSearchCV(model, {"learning_rate": [0.3]}, scoring="accuracy", cv=2)
    y, weights = np.where(risk > 2.5, "ill", "well"), np.arange(N) % 2 + 1
    trainer = Trainer(model, make_table(X, y, groups=groups, sample_weight=weights))
    asked, sample = [], trainer.sample
    monkeypatch.setattr(trainer, "sample", lambda X, rows: asked.append(rows) or sample(X, rows))
    fitted = trainer.fit(np.arange(6), np.arange(200))
    held, train = asked
    assert sorted([*held, *train]) == list(range(200))
    assert not set(groups[held]) & set(groups[train])
    assert trainer.score(fitted, np.arange(6), np.arange(200, N)) > 0.7
    last = steps_of(fitted)[-1]
    last = getattr(last, "estimator_", last)
    last = innermost(getattr(last, "best_estimator_", last))[1]
    assert getattr(last, "best_iteration" if library == "xgboost" else "best_iteration_") < 100


def scores(model, X, y):
    return Embedded(model, cv=2).bind(make_table(X, y)).feature_scores(tuple(range(X.shape[1])))


@pytest.mark.parametrize("library", ["sklearn", "lightgbm", "xgboost"])
def test_importances_are_shares_of_the_total_gain(library):
    """Independent effects of variance 9/4 and 1, beside noise that takes most of the splits."""
    X, y = patients()
    found = scores(booster(library, "Regressor"), X, y)
    assert_allclose(found[2:4], np.array([2.25, 1]) / 3.4, atol=0.08)
    assert found.sum() == pytest.approx(1)


@pytest.mark.parametrize("n_classes", [0, 3])
def test_a_linear_booster_scores_squared_standardised_weights(n_classes):
    X = numbers()[0] * [1, 100, 1, 1]
    y = X["a"] - X["b"] / 50
    y = pd.qcut(y, n_classes, labels=list("xyz")) if n_classes else y
    model = booster("xgboost", "Classifier" if n_classes else "Regressor", 50, booster="gblinear")
    found = scores(model, X, y)
    assert found[1] / found[0] == pytest.approx(4, rel=0.3)
    assert found[2:].max() < found[0] / 10


def test_a_linear_booster_is_not_lured_by_a_code_of_many_levels():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"dose": rng.normal(size=600), "code": pd.Categorical(rng.integers(0, 90, 600))}
    )
    y = np.where(X["dose"] + rng.logistic(size=600) > 0, "cured", "ill")
    found = scores(booster("xgboost", "Classifier", 50, booster="gblinear"), X, y)
    assert found[0] > 2 * found[1]


@pytest.mark.parametrize("library", LIBRARIES)
def test_other_kinds_of_frame_and_a_global_output_format(library):
    X, y = patients()
    model = booster(library, "Regressor", 3)
    expected = scores(model, X, y)
    assert_allclose(scores(model, pytest.importorskip("polars").from_pandas(X), y), expected)
    assert_allclose(scores(model, X.convert_dtypes(), y), expected)
    with config_context(transform_output="polars"), warnings.catch_warnings(action="error"):
        assert_allclose(scores(model, X, y), expected)
        assert scores(model, X.iloc[:, :3], y).argmax() == 2


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("library", OUTSIDE)
def test_sparse_counts_stay_sparse(library):
    counts = np.random.default_rng(0).poisson(0.5, (N, 4))
    X, y = sparse.csr_array(counts), 1.5 * counts[:, 2]
    fitted = Trainer(booster(library, "Regressor"), make_table(X, y)).fit([1, 2])
    assert sparse.issparse(fitted[0].transform(X[:, [1, 2]]))
    assert fitted.score(X[:, [1, 2]], y) > 0.8


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_column_may_be_missing_in_all_training_rows(library):
    X, y = numbers()
    X.loc[:199, "a"] = np.nan
    trainer = Trainer(booster(library, "Regressor"), make_table(X, y))
    assert trainer.held_out([0, 3], [(np.arange(200), np.arange(200, N))])[0] > 0.2


def test_declared_categories_follow_their_column_behind_an_encoder():
    X, y = patients()
    X = X.iloc[:, 2:]
    model = booster("sklearn", "Regressor", categorical_features=[1])
    fitted = Trainer(make_pipeline(OrdinalEncoder(), model), make_table(X, y)).fit([1, 2])
    assert fitted[-1].is_categorical_.tolist() == [True, False]


def test_a_library_that_is_not_installed_is_named(monkeypatch):
    monkeypatch.setattr(registry, "find_spec", lambda _: None)
    with pytest.raises(InputError, match="pip install lightgbm"):
        named_model("lightgbm", "regression")
