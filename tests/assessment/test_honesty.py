"""The known results on selection bias, peaking and the coverage of intervals."""

import json

import numpy as np
import pytest
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC

from tamiz import FeatureSelector, assess, criteria, datasets, explain, interactions, searches

pytestmark = pytest.mark.filterwarnings("ignore:There are only")


class Centroids(ClassifierMixin, BaseEstimator):
    """The nearer of two class means: quick, and its true accuracy has a formula."""

    def fit(self, X, y):
        self.classes_ = np.arange(2)
        first, second = (np.asarray(X)[y == label].mean(axis=0) for label in self.classes_)
        self.normal_, self.middle_ = second - first, (first + second) / 2
        return self

    def predict(self, X):
        return ((np.asarray(X) - self.middle_) @ self.normal_ > 0) * 1

    def true_accuracy(self, mean):
        """For standard normal columns around `mean` and minus `mean`."""
        margins = np.array([mean - self.middle_, mean + self.middle_]) @ self.normal_
        return special.ndtr(margins / np.linalg.norm(self.normal_)).mean()


def literature(reference, name):
    folder = reference / "literature"
    with np.load(folder / f"{name}.npz") as data:
        return data["X"].astype(float), data["y"], json.loads((folder / "facts.json").read_text())


@pytest.mark.parametrize(
    "selector",
    [FeatureSelector("anova-f", n_features=15), FeatureSelector(LDA(), n_features=8, shortlist=50)],
    ids=["filter", "filter then wrapper"],
)
def test_noise_is_at_chance_honestly_and_far_above_it_when_selecting_first(selector):
    y, found = np.arange(80) % 2, []
    for seed in range(3):
        X = np.random.default_rng(seed).normal(size=(80, 3000))
        found.append(assess(selector, X, y, model=LDA(), scoring="roc_auc"))
    assert np.mean([own.score for own in found]) == pytest.approx(0.5, abs=0.1)
    for own in found:
        assert own.optimistic_score > 0.85
        assert own.interval[0] < 0.5
        assert own.stability < 0.4


@pytest.mark.parametrize(("n_rows", "n_columns"), [(100, 20), (60, 300)])
def test_the_interval_covers_the_true_score(n_rows, n_columns):
    mean, y = np.where(np.arange(n_columns) < 4, 0.5, 0), np.arange(n_rows) % 2
    selector, errors, reaches, covered = FeatureSelector("anova-f", n_features=2), [], [], []
    for seed in range(80):
        X = np.random.default_rng(seed).normal(size=(n_rows, n_columns)) + np.outer(2 * y - 1, mean)
        found = assess(selector, X, y, model=Centroids())
        kept = found.selector.get_support()
        truth = Centroids().fit(X[:, kept], y).true_accuracy(mean[kept])
        covered.append(found.interval[0] <= truth <= found.interval[1])
        errors.append(found.score - truth)
        reaches.append(np.ptp(found.interval) / 2)
    # A true rate of 0.95 falls below 0.89 in 80 draws about once in 50 tries.
    assert np.mean(covered) >= 0.89
    assert np.mean(reaches) < 2 * np.quantile(np.abs(errors), 0.95)


def test_trunks_curve_peaks():
    selector, curves = FeatureSelector("anova-f", n_features=(1, 1000)), []
    for seed in range(3):
        X, y = datasets.make_trunk(200, 1000, random_state=seed)
        found = assess(selector, X.to_numpy(), y, model=KNeighborsClassifier(1), cv=4)
        curves.append(found.by_size["score"])
    curve = sum(curves) / len(curves)
    assert curve.loc[5:20].mean() > max(curve[1], curve[1000]) + 0.05


def test_xor_comes_first_in_the_scan_and_is_named_as_missed():
    X, y = datasets.make_xor(200, n_noise=1500)
    pairs = interactions(X, y)
    assert pairs.loc[pairs["significant"], ["first", "second"]].to_numpy().tolist() == [
        ["first", "second"]
    ]
    reasons = explain(FeatureSelector("anova-f", n_features=2), X, y)
    assert reasons.query("reason == 'left-out'")["partner"].to_dict() == {
        "first": "second",
        "second": "first",
    }


def test_the_selection_bias_on_colon(reference):
    """With ten genes a step, for speed, the errors lie among those of the known schedules."""
    X, y, facts = literature(reference, "colon")
    svm = make_pipeline(StandardScaler(), SVC(kernel="linear"))
    selector = FeatureSelector(criteria.Embedded(svm), searches.Eliminate(step=10), 8)
    cv = StratifiedKFold(10, shuffle=True, random_state=0)
    folds = assess(selector, scale(np.log(X), axis=1), y, cv=cv).folds
    sizes = [len(test) for _, test in cv.split(X, y)]
    honest, optimistic = (round((1 - folds[own]) @ sizes) for own in ("score", "optimistic_score"))
    variants = facts["colon_selection_bias"]["variants"].values()
    for errors, when in ((honest, "selected_inside_folds"), (optimistic, "selected_before_cv")):
        known = np.concatenate([own[when]["errors_of_62_per_seed"] for own in variants])
        assert known.min() <= errors <= known.max()
    assert honest > 2 * optimistic


def test_madelon_by_a_relief_shortlist_and_backward_search(reference):
    X, y, facts = literature(reference, "madelon")
    model = make_pipeline(StandardScaler(), KNeighborsClassifier())
    selector = FeatureSelector(model, "sbs", shortlist=20, shortlist_by="relieff", random_state=0)
    selector.fit(X[:2000], y[:2000])
    assert selector.estimator_.score(selector.transform(X[2000:]), y[2000:]) >= 0.9
    assert model.fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) < 0.52
    reasons = explain(selector, X[:2000], y[:2000])["reason"]
    assert np.flatnonzero(reasons != "irrelevant").tolist() == facts["madelon"]["relevant_columns"]
