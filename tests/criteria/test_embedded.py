import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_score
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from tamiz.criteria import Embedded
from tamiz.criteria import embedded as module
from tamiz.data.validation import make_table
from tamiz.utils.parallel import Context


def data(n_rows, n_columns, n_classes=2):
    X, y = make_classification(
        n_rows, n_columns, n_informative=4, n_classes=n_classes, scale=None, random_state=0
    )
    return pd.DataFrame(X).add_prefix("n"), y


def assert_same_folds(found, expected):
    for (score, columns), (other_score, other_columns) in zip(found, expected, strict=True):
        assert score == pytest.approx(other_score)
        assert_allclose(columns, other_columns, rtol=1e-4, atol=1e-7 * other_columns.max())


def test_the_folds_scores_are_scikit_learns():
    X, y = data(80, 8)
    model = make_pipeline(StandardScaler(), LogisticRegression())
    objective = Embedded(model, "roc_auc", 4).bind(make_table(X, y))
    found = objective.train_folds([(0, 2, 5)] * objective.n_folds)
    expected = cross_val_score(model, X.iloc[:, [0, 2, 5]], y, scoring="roc_auc", cv=4)
    assert_allclose([score for score, _ in found], expected)


def test_training_many_columns_on_an_array_changes_nothing(monkeypatch):
    X, y = data(36, 110, 3)
    table, subset = make_table(X, y, sample_weight=np.arange(36) % 3 + 1.0), tuple(range(3, 110))
    model = make_pipeline(StandardScaler(), SVC(tol=1e-8))

    def answers():
        objective = Embedded(model, cv=2).bind(table)
        return [(0, objective.feature_scores(subset)), *objective.train_folds([subset] * 2)]

    quick = answers()
    monkeypatch.setattr(module, "_MANY_COLUMNS", 1000)
    assert_same_folds(quick, answers())


@pytest.mark.parametrize("model", [SVC(kernel="linear"), LogisticRegression(), GaussianNB()])
def test_the_final_model_saw_every_row_and_the_users_names(model):
    X, y = data(30, 102)
    X = (X - X.mean()) / X.std()
    objective = Embedded(model).bind(make_table(X, y))
    for subset in tuple(range(102)), (1, 4):
        objective.feature_scores(subset)
        fitted, kept = objective.fit_model(subset), X.iloc[:, list(subset)]
        assert list(fitted.feature_names_in_) == list(kept)
        assert (fitted.predict(kept) == clone(model).fit(kept, y).predict(kept)).all()


@pytest.mark.parametrize("model", [DecisionTreeClassifier(max_features=1), GaussianNB()])
def test_workers_and_pickling_change_nothing(model):
    table, subsets = make_table(*data(60, 6)), [(0, 1, 2), (2, 3, 5)]
    with Context(2, seed=4) as context:
        objective = Embedded(model, cv=2).bind(table, context)
        parallel = objective.train_folds(subsets)
    assert_same_folds(parallel, pickle.loads(pickle.dumps(objective)).train_folds(subsets))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_histogram_boosting_on_bins_scores_as_scikit_learns(n_classes):
    X, y = data(160, 6, n_classes)
    X["n1"] = pd.qcut(X["n1"], 4, labels=list("abcd"))
    X.loc[::9, "n2"] = np.nan

    def answers(kind):
        objective = Embedded(kind(max_iter=4), "neg_log_loss", 2).bind(make_table(X, y))
        subset = 0, 1, 2, 5
        assert bool(objective._binned) == (kind is HistGradientBoostingClassifier)
        return [(0, objective.feature_scores(subset)), *objective.train_folds([subset] * 2)]

    refitted = answers(type("Own", (HistGradientBoostingClassifier,), {}))
    assert_same_folds(answers(HistGradientBoostingClassifier), refitted)


def test_folds_are_made_only_when_needed():
    X, y = data(30, 6)
    objective = Embedded(SVC(), cv=50).bind(make_table(X, y))
    assert len(objective.feature_scores((0, 1))) == 2
    with pytest.raises(ValueError, match="50 folds"):
        objective.train_folds([(0, 1)] * 50)


def test_a_generator_of_folds_survives_cloning_and_a_second_use():
    X, y = data(30, 6)
    criterion = Embedded(SVC(), cv=KFold(3).split(X))
    for each in criterion, clone(criterion), criterion:
        assert each.bind(make_table(X, y)).n_folds == 3


@pytest.mark.parametrize("n_columns", [6, 102])
@pytest.mark.parametrize(
    ("scoring", "cv", "message"),
    [
        ("neg_log_loss", 2, "SVC failed on the columns .*predict_proba.*`scoring`"),
        ("roc_auc", LeaveOneOut(), "needs every class"),
        (lambda *_: np.nan, 2, "NaN in a fold"),
    ],
)
def test_a_scoring_that_cannot_choose_a_size_is_an_error(scoring, cv, message, n_columns):
    criterion = Embedded(SVC(kernel="linear"), scoring, cv)
    objective = criterion.bind(make_table(*data(30, n_columns)))
    with pytest.raises(ValueError, match=message):
        objective.train_folds([tuple(range(n_columns))] * objective.n_folds)


def test_a_failing_model_names_the_columns():
    objective = Embedded(MultinomialNB()).bind(make_table(*data(30, 6)))
    with pytest.raises(ValueError, match=r"MultinomialNB failed on the columns 'n0', 'n3': Neg"):
        objective.score((0, 3))
