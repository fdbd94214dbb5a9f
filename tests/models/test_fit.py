import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.base import is_classifier
from sklearn.datasets import make_classification
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from tamiz.data.folds import make_folds
from tamiz.data.validation import make_table
from tamiz.models.fit import Trainer, seeded
from tamiz.models.registry import MODEL_NAMES, named_model
from tamiz.utils.errors import InputError

X, Y = make_classification(60, 5, random_state=0)
WEIGHTS = np.arange(60) % 3 + 1


def test_held_out_scores_are_scikit_learns():
    table, model = make_table(X, Y), make_pipeline(StandardScaler(), KNeighborsClassifier())
    found = Trainer(model, table, "neg_log_loss").held_out([1, 3], make_folds(3, table))
    assert_allclose(found, cross_val_score(model, X[:, [1, 3]], Y, scoring="neg_log_loss", cv=3))


def test_the_quickest_trainer_reads_an_array_and_scores_alike():
    frame = pd.DataFrame(np.where(np.eye(60, 5), np.nan, X)).add_prefix("n")
    frame = frame.assign(day=pd.date_range("2020", periods=60), town=list("abc") * 20)
    table, model = make_table(frame, Y), make_pipeline(StandardScaler(), LogisticRegression())
    trainer, folds = Trainer(model, table, "neg_log_loss"), make_folds(2, table)
    quickest = trainer.quickest((1, 5))
    assert isinstance(quickest.table.source, np.ndarray)
    assert_allclose(quickest.held_out((1, 5), folds), trainer.held_out((1, 5), folds))
    assert trainer.quickest((1, 6)) is trainer


@pytest.mark.parametrize(
    ("model", "scoring"),
    [
        (type("Own", (LogisticRegression,), {})(), None),
        (make_pipeline(StandardScaler(), FunctionTransformer(np.abs), LogisticRegression()), None),
        (LogisticRegression(), lambda model, X, y: X["n0"].mean()),
    ],
)
def test_a_users_own_code_always_gets_the_frame(model, scoring):
    trainer = Trainer(model, make_table(pd.DataFrame(X).add_prefix("n"), Y), scoring)
    assert trainer.quickest((0, 1)) is trainer


@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_every_step_and_the_scorer(routing):
    values = np.where(np.eye(60, 5), np.nan, X)
    model = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-10))
    rows = np.repeat(np.arange(60), WEIGHTS)
    weighted = Trainer(model, make_table(values, Y, sample_weight=WEIGHTS), "neg_log_loss")
    repeated = Trainer(model, make_table(values[rows], Y[rows]), "neg_log_loss")
    with config_context(enable_metadata_routing=routing):
        found = weighted.held_out([0, 2], [(np.arange(30), np.arange(30, 60))])
    expected = repeated.held_out([0, 2], [(np.flatnonzero(rows < 30), np.flatnonzero(rows >= 30))])
    assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("model", "y", "weights", "message"),
    [
        (make_pipeline(StandardScaler(), KNeighborsClassifier()), Y, WEIGHTS, "no row weights"),
        (LogisticRegression(), X[:, 0], None, "LogisticRegression is for classification"),
        (Ridge(), Y, None, "task='regression'"),
        (Ridge, Y, None, r"write Ridge\(\)"),
        (3, Y, None, "must be a scikit-learn estimator"),
    ],
)
def test_an_unfit_model_is_refused(model, y, weights, message):
    with pytest.raises(InputError, match=message):
        Trainer(model, make_table(X, y, sample_weight=weights))


def test_only_unseeded_models_get_the_seed_and_only_in_a_copy():
    model = make_pipeline(DecisionTreeClassifier())
    assert seeded(model, 7)[0].random_state == 7
    assert model[0].random_state is None
    assert seeded(DecisionTreeClassifier(random_state=1), 7).random_state == 1


@pytest.mark.parametrize("kind", [VotingClassifier, StackingClassifier])
def test_a_committee_takes_weights_if_its_members_do(kind):
    table = make_table(X, Y, sample_weight=WEIGHTS)
    model = kind([("a", LogisticRegression()), ("b", DecisionTreeClassifier(max_depth=1))])
    found = Trainer(model, table).fit([0, 1]).estimators_[0]
    assert_allclose(found.coef_, LogisticRegression().fit(X[:, :2], Y, WEIGHTS).coef_)
    with pytest.raises(InputError, match="no row weights"):
        Trainer(model.set_params(b=KNeighborsClassifier()), table)


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_an_inner_search_keeps_groups_whole(cv):
    """Only the rows of its own group tell a row's class, so no neighbour can get it right."""
    groups = np.tile(np.arange(20), 3)
    table = make_table(groups[:, None] + X[:, :1] / 100, groups % 2, groups=groups)
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1]}, cv=cv)
    fitted = Trainer(search, table).fit([0], np.flatnonzero(groups < 18))
    assert fitted.best_score_ < 0.5
    assert type(fitted.cv) is type(cv)


def test_an_inner_splitter_gets_the_seed_in_a_copy():
    search = GridSearchCV(Ridge(), {}, cv=KFold(shuffle=True))
    assert seeded(make_pipeline(search), 7)[0].cv.random_state == 7
    assert search.cv.random_state is None
    assert seeded(GridSearchCV(Ridge(), {}, cv=KFold()), 7).cv.random_state is None


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_liblinear_gives_the_same_models_on_threads():
    wide, y = make_classification(400, 40, random_state=0)
    trainer = Trainer(LinearSVC(dual=True, max_iter=200), make_table(wide, y))
    with ThreadPoolExecutor(4) as pool:
        models = list(pool.map(trainer.fit, [np.arange(40)] * 12))
    assert all((model.coef_ == models[0].coef_).all() for model in models)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_named_model_suits_the_task_or_is_refused(task):
    absent = ["linear"] if task == "classification" else ["naive-bayes", "lda", "qda", "logistic"]
    for name in MODEL_NAMES:
        if name in ("lightgbm", "xgboost", "catboost"):
            continue
        if name in (*absent, "cox"):
            with pytest.raises(InputError, match=f"the task is {task}"):
                named_model(name, task)
        else:
            assert is_classifier(named_model(name, task)) == (task == "classification")
    with pytest.raises(InputError, match="Did you mean 'forest'"):
        named_model("forrest", task)


def test_the_model_names_load_without_scikit_learn():
    code = "import sys, tamiz.models.registry; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
