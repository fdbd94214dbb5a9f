import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import config_context
from sklearn import linear_model as lm
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import AdaBoostRegressor, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC
from sklearn.utils.fixes import parse_version

from tamiz.criteria import Embedded, Wrapper
from tamiz.data.validation import make_table
from tamiz.models.importances import wald
from tamiz.models.registry import MODEL_NAMES, named_model
from tamiz.utils.parallel import Context
from tests.naive import embedded as naive

OPTIONAL = ("lightgbm", "xgboost", "catboost")


def scores(model, X, y, n_jobs=1, **options):
    with Context(n_jobs) as context:
        objective = Embedded(model).bind(make_table(X, y, **options), context)
        return objective.feature_scores(tuple(range(X.shape[1])))


def mixed(n_rows=90, n_numbers=3):
    """A frame whose second column is a category, its encoding, and a quantity to predict."""
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(n_rows, n_numbers))
    numbers[:, 1] += numbers[:, 0]
    X = pd.DataFrame(numbers).add_prefix("n")
    X.insert(1, "kind", np.resize(list("abcd"), n_rows))
    indicators = pd.get_dummies(X["kind"], drop_first=True).to_numpy(float)
    Z = np.column_stack([numbers[:, 0], indicators, numbers[:, 1:]])
    owners = np.array([0, 1, 1, 1, *range(2, n_numbers + 1)])
    return X, Z, owners, Z[:, :4] @ [1, 2, -2, 1] + rng.normal(size=n_rows)


def classes_of(quantity, count):
    return np.array(list("xyz"))[pd.qcut(quantity, count, labels=False)]


@pytest.mark.parametrize(
    ("model", "penalty", "shape"),
    [
        (lm.LinearRegression(), 0, (90, 3)),
        (lm.LinearRegression(fit_intercept=False), 0, (90, 3)),
        (lm.Ridge(20), 20, (90, 3)),
        (lm.Ridge(3), 3, (12, 20)),
    ],
)
def test_least_squares_estimates_are_the_rise_after_refitting(model, penalty, shape):
    X, Z, owners, y = mixed(*shape)
    expected = naive.refitting_rises(model, Z, y, owners, penalty)
    assert_allclose(scores(model, X, y), expected, rtol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("shape", [(90, 3), (12, 20)])
def test_logistic_estimates_are_wald_statistics(n_classes, shape):
    X, Z, owners, quantity = mixed(*shape)
    model, y = lm.LogisticRegression(C=0.5), classes_of(quantity, n_classes)
    expected = naive.wald_statistics(clone(model).fit(Z, y), Z, owners, penalty=2)
    assert_allclose(scores(model, X, y), expected, rtol=1e-6)


@pytest.mark.skipif(
    parse_version(sklearn.__version__) < parse_version("1.7"), reason="it balanced the rows"
)
def test_a_weight_is_a_repeated_row_to_balanced_logistic_regression():
    _, Z, _, quantity = mixed()
    y = classes_of(quantity, 2)
    weights = np.where(y == "x", 5, 1)
    rows = np.repeat(np.arange(len(y)), weights)
    model = lm.LogisticRegression(class_weight="balanced", tol=1e-10)
    expected = scores(model, Z[rows], y[rows])
    assert_allclose(scores(model, Z, y, sample_weight=weights), expected, rtol=1e-5)


@pytest.mark.parametrize("model", [lm.Lasso(0.2), lm.ElasticNet(0.4), lm.LassoLarsIC("bic")])
def test_only_a_sparse_models_zero_weights_score_zero(model):
    _, Z, _, y = mixed(90, 12)
    used = clone(model).fit(Z, y).coef_ != 0
    found = scores(model, Z, y)
    assert 0 < used.sum() < len(used)
    assert (found[~used] == 0).all()
    assert (found[used] > 1e-9).all()


def test_a_column_that_others_replace_is_worth_nothing_to_least_squares():
    _, Z, _, y = mixed()
    found = scores(lm.LinearRegression(), np.column_stack([Z, Z[:, 0] - Z[:, 1]]), y)
    assert found[[0, 1, -1]].max() < 1e-6
    assert found[2] > 0.01


def test_wide_least_squares_ranks_a_strong_column_first():
    Z = np.random.default_rng(0).normal(size=(40, 80))
    found = scores(lm.LinearRegression(), Z, 3 * Z[:, 7] + Z[:, 9])
    assert found.argmax() == 7
    assert np.median(found) > 1e-9


def test_a_huge_fit_takes_the_curvature_as_diagonal(monkeypatch):
    monkeypatch.setattr(wald, "_LARGEST_INVERSE", 2)
    _, Z, _, y = mixed()
    expected = lm.Ridge(2).fit(Z, y).coef_ ** 2 * (len(y) * Z.var(axis=0) + 2) / (len(y) * y.var())
    assert_allclose(scores(lm.Ridge(2), Z, y), expected)


@pytest.mark.parametrize("model", [SVC(kernel="linear"), LinearSVC(dual=False)])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_linear_svm_scores_squared_standardised_weights(model, n_classes):
    X, Z, owners, quantity = mixed()
    y = classes_of(quantity, n_classes)
    per_input = np.square(clone(model).fit(Z, y).coef_ * Z.std(axis=0)).sum(axis=0)
    assert_allclose(scores(model, X, y), np.bincount(owners, per_input), rtol=1e-6)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "sigmoid"])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_a_kernel_svm_scores_the_change_in_its_objective(kernel, n_classes):
    X, Z, owners, y = mixed(60)
    y = classes_of(y, n_classes) if n_classes else y
    machine = (SVC if n_classes else SVR)(kernel=kernel, gamma=0.05, coef0=0.1, tol=1e-9)
    expected = naive.kernel_changes(machine, Z, y, owners, np.unique(y) if n_classes else None)
    assert_allclose(scores(machine, X, y, n_jobs=2), expected, rtol=1e-6)


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_gamma_by_name_is_the_one_used_in_training(kind):
    _, Z, _, quantity = mixed()
    y = classes_of(quantity, 2)
    for name, gamma in ("scale", 1 / (Z.shape[1] * Z.var())), ("auto", 1 / Z.shape[1]):
        assert_allclose(scores(SVC(gamma=name), kind(Z), y), scores(SVC(gamma=gamma), Z, y), 1e-6)


def test_trees_score_their_importances():
    X, Z, owners, quantity = mixed()
    forest, y = RandomForestClassifier(5, random_state=3), classes_of(quantity, 2)
    expected = np.bincount(owners, clone(forest).fit(Z, y).feature_importances_)
    assert_allclose(scores(forest, X, y), expected)


@pytest.mark.parametrize(
    "model", [lm.Ridge(tol=1e-12), lm.Lasso(0.1, tol=1e-12), SVR(kernel="linear", tol=1e-9)]
)
def test_sparse_and_dense_tables_score_alike(model):
    _, Z, _, y = mixed()
    assert_allclose(scores(model, sparse.csr_array(Z), y), scores(model, Z, y), rtol=1e-5)


@pytest.mark.parametrize("model", [lm.LogisticRegression(tol=1e-10), SVC(gamma=0.2, tol=1e-9)])
def test_a_weight_is_a_repeated_row(model):
    X, _, _, quantity = mixed()
    X.loc[::7, "n0"] = np.nan
    model, y = make_pipeline(StandardScaler(), model), classes_of(quantity, 2)
    weights = np.arange(len(y)) % 3
    rows = np.repeat(np.arange(len(y)), weights)
    repeated = scores(model, X.iloc[rows], y[rows])
    assert_allclose(scores(model, X, y, sample_weight=weights), repeated, rtol=1e-4)


def test_columns_are_traced_through_a_users_own_encoding():
    X, _, _, y = mixed()
    encoder = make_column_transformer(
        (OneHotEncoder(drop="first"), make_column_selector(dtype_exclude="number")),
        (make_pipeline(SimpleImputer(), StandardScaler()), ["n2", "n0"]),
        remainder="passthrough",
    )
    own = scores(make_pipeline(encoder, lm.LinearRegression()), X, y)
    assert_allclose(own, scores(lm.LinearRegression(), X, y), rtol=1e-6)


@pytest.mark.parametrize("kind", ["pandas", "polars", "arrow", "array", "sparse"])
def test_permutation_finds_the_useful_columns_in_any_kind_of_table(kind):
    Z, y = make_classification(200, 5, n_redundant=0, class_sep=2, shuffle=False, random_state=1)
    frame = pd.DataFrame(Z, index=np.zeros(200, int)).add_prefix("n")
    make = {
        "pandas": lambda: frame,
        "polars": lambda: pytest.importorskip("polars").from_pandas(frame),
        "arrow": lambda: pytest.importorskip("pyarrow").table(frame.to_dict("list")),
        "array": lambda: Z,
        "sparse": lambda: sparse.coo_array(Z),
    }
    found = scores(KNeighborsClassifier(), make[kind](), y)
    assert found[:2].max() > 0.3
    assert np.abs(found[2:]).max() < 0.05
    assert_allclose(found, scores(KNeighborsClassifier(), Z, y))


def test_a_pipeline_that_mixes_columns_is_scored_by_permutation():
    _, Z, _, y = mixed()
    objective = Embedded(make_pipeline(PCA(), lm.Ridge())).bind(make_table(Z, y))
    assert "shuffled" in objective.notes[0]
    assert objective.feature_scores(tuple(range(6)))[-1] < 0.05


@pytest.mark.parametrize("step", [Normalizer(), TfidfTransformer()])
def test_a_column_counts_through_the_length_of_its_row(step):
    Z = np.random.default_rng(0).random((300, 3))
    objective = Embedded(make_pipeline(step, lm.Ridge())).bind(make_table(Z, Z[:, 0] / Z.sum(1)))
    assert "shuffled" in objective.notes[0]


def test_boosting_a_linear_model_is_scored_by_permutation():
    _, Z, _, y = mixed()
    found = scores(AdaBoostRegressor(lm.Ridge(), n_estimators=3), Z, y)
    assert found[0] > 0.1 > found[-1]


def test_pandas_sparse_columns_and_a_global_output_format_change_nothing():
    _, Z, _, y = mixed()
    model = make_pipeline(StandardScaler(with_mean=False), lm.Ridge(tol=1e-12))
    frame, expected = pd.DataFrame(Z).add_prefix("n"), scores(model, Z, y)
    thin = pd.SparseDtype(float, 0)
    with config_context(transform_output="pandas"):
        for X in frame, frame.astype(thin), frame.astype({"n1": thin}), sparse.csr_array(Z):
            assert_allclose(scores(model, X, y), expected, rtol=1e-5)
            for fast in True, False:
                score = Wrapper(model, fast=fast).bind(make_table(X, y)).score((0, 1))
                assert score == pytest.approx(cross_val_score(model, Z[:, :2], y).mean())


@pytest.mark.parametrize("name", [name for name in MODEL_NAMES if name not in (*OPTIONAL, "cox")])
def test_every_named_model_scores_a_raw_table_whatever_its_scale(name):
    X, _, _, y = mixed(300)
    X = X.assign(flat=1.0, empty=np.nan, row=[f"r{row}" for row in range(300)])
    X.loc[::9, ["n1", "kind"]] = None
    task = "regression" if name in ("linear", "svm") else "classification"
    y = y if task == "regression" else classes_of(y, 2)
    model = named_model(name, task)
    if name == "forest":
        model[-1].set_params(n_estimators=5)
    if name == "boosting":
        model.set_params(max_iter=5)
    found = scores(model, X, y)
    assert (found[-3:] == 0).all()
    assert found[:2].min() > max(found[3], 0)
    moved = X.assign(n0=X["n0"] * 1e-9, n2=X["n2"] + 1e9)
    assert_allclose(scores(model, moved, y), found, atol=0.01 * found.max())
