import pickle
import threading
from multiprocessing.dummy import DummyProcess

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.linear_model import LinearRegression
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from tamiz.criteria import Wrapper
from tamiz.data.validation import make_table
from tamiz.models.registry import named_model
from tamiz.utils.errors import InputError, TamizWarning
from tamiz.utils.parallel import Context
from tests.models.incremental.agreement import bind, is_fast, numeric_problem, raw_problem

X, y = numeric_problem(0)
ALL = np.arange(5)


class Fussy(GaussianNB):
    def fit(self, X, y):
        if "b" in X:
            raise RuntimeError("no b,\nplease")
        return super().fit(X, y)


class OwnPipeline(Pipeline):
    pass


class Stop(Exception):
    pass


@pytest.fixture(autouse=True)
def _wait_for_cancelled_fits():
    """A thread that outlived its test would put that test's warning filters back."""
    before = set(threading.enumerate())
    yield
    for thread in set(threading.enumerate()) - before:
        if isinstance(thread, DummyProcess):
            thread.join()


def test_the_plain_path_equals_cross_val_score():
    tree = DecisionTreeClassifier(random_state=0)
    objective = bind(tree, X, y, scoring="f1")
    expected = [cross_val_score(tree, X[:, [j, 4]], y, scoring="f1") for j in range(4)]
    assert Wrapper(tree).tags.cross_validated
    assert list(objective.additions((4,), ALL[:4])) == [scores.mean() for scores in expected]
    for column, scores in enumerate(expected):
        np.testing.assert_array_equal(objective.fold_scores((column, 4)), scores)


@pytest.mark.parametrize("fast", [True, False])
def test_a_weight_is_a_repeated_row(fast):
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    given = np.repeat(np.arange(len(y)), weights)
    folds = list(KFold(3).split(X))
    repeated = [[np.flatnonzero(np.isin(given, rows)) for rows in fold] for fold in folds]
    model = make_pipeline(StandardScaler(), GaussianNB(var_smoothing=0))
    options = {"scoring": "neg_log_loss", "fast": fast}
    score = bind(model, X, y, cv=folds, sample_weight=weights, **options).score((0, 3))
    assert score == pytest.approx(
        bind(model, X[given], y[given], cv=repeated, **options).score((0, 3))
    )


def test_a_pipeline_gets_the_frame_with_its_names_and_types():
    frame, labels = raw_problem(0)
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["town"]))
    model = make_pipeline(encoder, DecisionTreeClassifier(random_state=0))
    expected = cross_val_score(model, frame[["size", "town"]], labels).mean()
    objective = bind(model, frame[["size", "town"]], labels)
    assert objective.score((0, 1)) == expected


@pytest.mark.parametrize("fast", [True, False])
def test_the_final_model_predicts_from_the_raw_columns(fast):
    frame, labels = raw_problem(0)
    model = bind(GaussianNB(), frame, labels, fast=fast).fit_model((0, 1, 2, 4))
    assert model.score(frame.iloc[:, [0, 1, 2, 4]], labels) > 0.6


def test_the_empty_subset_scores_as_a_constant_guess():
    assert bind(GaussianNB(), X, y).empty_score == pytest.approx(np.bincount(y).max() / len(y))


def test_a_generator_of_folds_survives_cloning_and_a_second_fit():
    wrapper, table = Wrapper(GaussianNB(), cv=KFold(4).split(X)), make_table(X, y)
    scores = [each.bind(table).score((1, 2)) for each in (wrapper, clone(wrapper), wrapper)]
    assert scores == pytest.approx(
        [cross_val_score(GaussianNB(), X[:, 1:3], y, cv=KFold(4)).mean()] * 3
    )


@pytest.mark.parametrize("fast", [True, False])
def test_an_objective_pickles(fast):
    objective = bind(GaussianNB(), X, y, fast=fast)
    score = objective.score((0, 1))
    assert pickle.loads(pickle.dumps(objective)).score((0, 1)) == score


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_workers_do_not_change_an_unseeded_model_s_scores(backend):
    model = ExtraTreeClassifier()
    expected = list(bind(model, X, y).additions((), ALL))
    with joblib.parallel_config(backend=backend):
        assert list(bind(model, X, y, n_jobs=2).additions((), ALL)) == expected
    assert model.random_state is None


def test_a_backend_that_cannot_stream():
    class AllAtOnce(joblib.parallel.ThreadingBackend):
        supports_return_generator = False

    expected = list(bind(GaussianNB(), X, y, fast=False).removals((0, 1, 2), ALL[:3]))
    with joblib.parallel_config(backend=AllAtOnce()):
        objective = bind(GaussianNB(), X, y, fast=False, n_jobs=2)
        assert list(objective.removals((0, 1, 2), ALL[:3])) == expected


@pytest.mark.filterwarnings("error")
def test_a_stream_can_be_left_early_without_a_word():
    with joblib.parallel_config(backend="threading"):
        objective = bind(GaussianNB(), X, y, fast=False, n_jobs=2)
        stream = objective.score_each([(0,)] * 200)
        first = next(stream)
        stream.close()
        assert next(objective.additions((), ALL)) == first


@pytest.mark.parametrize("fast", [True, False])
def test_long_work_polls(fast):
    def poll():
        raise Stop

    objective = Wrapper(GaussianNB(), fast=fast).bind(make_table(X, y), Context(poll=poll))
    with pytest.raises(Stop):
        list(objective.additions((), ALL))


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_failing_model_is_one_line_that_names_the_subset(n_jobs):
    objective = bind(Fussy(), pd.DataFrame(X, columns=list("abcde")), y, n_jobs=n_jobs)
    message = r"Fussy failed on the columns 'a', 'b' \(RuntimeError: no b, please\).*error_score"
    with joblib.parallel_config(backend="threading"), pytest.raises(InputError, match=message) as e:
        list(objective.additions((0,), ALL[1:]))
    assert "Traceback" in str(e.value.__cause__)


def test_a_failing_final_fit_is_one_line_too():
    objective = bind(LinearRegression(copy_X="no"), X, X[:, 0])
    with pytest.raises(InputError, match=r"LinearRegression failed on the columns 'x1': .*copy_X"):
        objective.fit_model((1,))


def test_a_failing_model_can_score_nan_with_one_warning():
    objective = bind(Fussy(), pd.DataFrame(X, columns=list("abcde")), y, error_score=np.nan)
    with pytest.warns(TamizWarning, match="'a', 'b'") as caught:
        scores = list(objective.score_each([(0, 1), (0, 2), (1, 2)]))
    assert np.isnan(scores).tolist() == [True, False, True]
    assert len(caught) == 1


@pytest.mark.parametrize("options", [{"error_score": 0}, {"error_score": "nan"}, {"fast": "no"}])
def test_bad_parameters(options):
    with pytest.raises(InputError, match=next(iter(options))):
        bind(GaussianNB(), X, y, **options)


@pytest.mark.filterwarnings("ignore:Only one class")
def test_a_scoring_that_no_subset_has_is_refused_at_once():
    with pytest.raises(InputError, match="two test rows"):
        bind(LinearRegression(), X, X[:, 0], cv=LeaveOneOut())
    with pytest.raises(InputError, match="every class"):
        bind(GaussianNB(), X, y, scoring="roc_auc", cv=LeaveOneOut(), error_score=np.nan)


def test_a_worker_s_warnings_reach_the_user():
    objective = bind(
        DummyClassifier(constant=0, strategy="constant"), X, y, n_jobs=2, scoring="precision"
    )
    with pytest.warns(UndefinedMetricWarning, match="Precision is ill-defined"):
        assert list(objective.additions((), ALL[:2])) == [0, 0]


@pytest.mark.parametrize(
    ("model", "data", "options", "reason"),
    [
        (GaussianNB(), X, {"fast": False}, "fast=False"),
        (DecisionTreeClassifier(), X, {}, "DecisionTreeClassifier"),
        (type("GaussianNB", (GaussianNB,), {"__module__": "own"})(), X, {}, "GaussianNB"),
        (OwnPipeline([("model", GaussianNB())]), X, {}, "OwnPipeline"),
        (make_pipeline(MinMaxScaler(), GaussianNB()), X, {}, "StandardScaler"),
        (GaussianNB(), X, {"scoring": "matthews_corrcoef"}, "matthews_corrcoef"),
        (GaussianNB(), X, {"scoring": make_scorer(accuracy_score)}, "accuracy_score"),
        (KNeighborsClassifier(), sparse.csr_array(X), {}, "dense"),
        (GaussianNB(), X.astype("f4"), {"scoring": "neg_log_loss"}, "float32"),
        (GaussianNB(), pd.DataFrame(X, dtype="Float32"), {"scoring": "roc_auc"}, "float32"),
        (GaussianNB(), pl.DataFrame(X.astype("f4")), {"scoring": "roc_auc"}, "float32"),
    ],
)
def test_the_first_note_says_why_the_plain_path_ran(model, data, options, reason):
    objective = bind(model, data, y, **options)
    assert objective.notes[0].startswith("The plain path")
    assert reason in objective.notes[0]
    assert np.isfinite(objective.score((0, 1)))


def test_pipelines_that_amount_to_a_scaler_and_a_model_are_fast():
    inner = Pipeline([("skip", "passthrough"), ("scale", StandardScaler())])
    assert is_fast(bind(make_pipeline(inner, KNeighborsRegressor()), X, X[:, 0]))


@pytest.mark.parametrize(
    ("name", "n_classes"),
    [("knn", 2), ("knn", 0), ("naive-bayes", 2), ("lda", 2), ("qda", 2), ("logistic", 2),
     ("linear", 0), ("ridge", 0), ("ridge", 2)],
)  # fmt: skip
def test_the_command_line_s_models_are_fast_on_raw_tables(name, n_classes):
    model = named_model(name, "classification" if n_classes else "regression")
    assert is_fast(bind(model, *raw_problem(0, n_classes)))
