import numpy as np
import pytest
from sklearn.datasets import make_classification, make_regression
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import RFE
from sklearn.linear_model import Lasso
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC, LinearSVC

from tamiz import FeatureSelector, datasets
from tamiz.criteria import Embedded
from tamiz.searches import Eliminate


@pytest.mark.parametrize(
    ("model", "shape", "n_classes", "step"),
    [
        (SVC(kernel="linear"), (80, 20), 2, 1),
        (SVC(kernel="linear"), (40, 150), 3, 7),
        (LinearSVC(dual=False), (80, 20), 3, 0.15),
    ],
)
def test_linear_svm_elimination_is_scikit_learns_rfe(model, shape, n_classes, step):
    X, y = make_classification(*shape, n_informative=5, n_classes=n_classes, random_state=0)
    X = scale(X)
    selector = FeatureSelector(Embedded(model), Eliminate(step), n_features=4).fit(X, y)
    peer = RFE(model, n_features_to_select=4, step=step).fit(X, y)
    assert selector.get_support().tolist() == peer.support_.tolist()
    np.testing.assert_allclose(selector.estimator_.coef_, peer.estimator_.coef_)


def test_elimination_finds_the_genes_of_a_tightly_solved_rfe(reference):
    with np.load(reference / "literature" / "colon.npz") as colon:
        X, y = scale(np.log(colon["X"].astype(float)), axis=1), colon["y"]
    model = make_pipeline(StandardScaler(), SVC(kernel="linear"))
    found = FeatureSelector(Embedded(model), n_features=8).fit(X, y).get_support(indices=True)
    # From RFE(SVC(kernel="linear", tol=1e-8), n_features_to_select=8) on scale(X), which is slow.
    assert found.tolist() == [174, 352, 575, 787, 1399, 1422, 1581, 1923]


@pytest.mark.parametrize(("seed", "size"), [(0, 2), (1, 2), (2, None)])
def test_an_rbf_svm_keeps_an_xor_pair_among_noise(seed, size):
    X, y = datasets.make_xor(200, n_noise=10, random_state=seed)
    selector = FeatureSelector(Embedded(SVC(), cv=3), n_features=size).fit(X.iloc[:, ::-1], y)
    assert selector.get_feature_names_out().tolist() == ["second", "first"]


@pytest.mark.parametrize(("size", "most"), [(3, 8), (1, 10), (None, 10 + 3 * 10)])
def test_a_step_trains_once(size, most):
    widths = []

    class Counted(SVC):
        def fit(self, X, y):
            widths.append(X.shape[1])
            return super().fit(X, y)

    X, y = datasets.make_redundant(60, n_noise=8)
    selector = FeatureSelector(Embedded(Counted(kernel="linear"), cv=3), n_features=size).fit(X, y)
    assert selector.estimator_.score(selector.transform(X), y) > 0.7
    assert widths[0] == 10
    assert len(widths) <= most


def test_rank_keeps_a_lassos_non_zero_weights():
    X, y = make_regression(40, 60, n_informative=5, noise=5, random_state=0)
    selector = FeatureSelector(Embedded(Lasso(2)), "rank").fit(X, y)
    assert selector.get_support().tolist() == (Lasso(2).fit(X, y).coef_ != 0).tolist()


def test_the_trained_model_takes_the_raw_columns():
    X, y = datasets.make_copy(80, n_noise=3)
    X["copy"] = np.where(y, "high", np.resize(["low", "none", None, "high"], 80))
    forest = RandomForestClassifier(10)
    selector = FeatureSelector(Embedded(forest), n_features=2, random_state=0).fit(X, y)
    assert selector.get_feature_names_out().tolist() == ["signal", "copy"]
    assert selector.estimator_.score(selector.transform(X), y) > 0.9
