"""The wrapper's scores against `cross_val_score`."""

import pickle
import tracemalloc

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tamiz import FeatureSelector
from tamiz.criteria import Wrapper
from tests.models.incremental.agreement import (
    MORE_CLASSES,
    NUMBERS,
    TWO_CLASSES,
    assert_agrees,
    bind,
    is_fast,
    numeric_problem,
    raw_problem,
)

LDA, QDA = LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
LOGISTIC = LogisticRegression(solver="newton-cholesky", tol=1e-13)
CLASSIFIERS = [LDA(), QDA(reg_param=0.01), LOGISTIC]
REGRESSORS = [LinearRegression(), Ridge()]
EVERY_MODEL = [*((model, 3) for model in CLASSIFIERS), *((model, 0) for model in REGRESSORS)]


def smooth(n_classes):
    """A scoring that notices any change in the predictions."""
    return "neg_log_loss" if n_classes else "neg_mean_squared_error"


def scaled(model):
    return make_pipeline(StandardScaler(), model)


def step_scores(objective, subset, n_columns):
    others = np.setdiff1d(np.arange(n_columns), subset)
    return [*objective.additions(subset, others), *objective.removals(subset, np.array(subset))]


@pytest.mark.parametrize("model", [LDA(), QDA(), LOGISTIC])
@pytest.mark.parametrize(("n_classes", "scorings"), [(2, TWO_CLASSES), (4, MORE_CLASSES)])
def test_classifiers(model, n_classes, scorings):
    X, y = numeric_problem(n_classes, n_classes, n_columns=4)
    assert_agrees(model, X, y, scorings, subset=(0, 2))


@pytest.mark.parametrize("model", REGRESSORS)
def test_regressors(model):
    assert_agrees(model, *numeric_problem(0, n_classes=0), NUMBERS)


def test_ridge_classifier():
    assert_agrees(RidgeClassifier(alpha=9), *numeric_problem(0), ["f1", "roc_auc"])
    assert_agrees(scaled(RidgeClassifier()), *raw_problem(0, n_classes=4), ["f1_macro"])


@pytest.mark.parametrize("scoring", ["neg_log_loss", "roc_auc_ovr"])
def test_a_ridge_classifier_has_no_probabilities(scoring):
    with pytest.raises(ValueError, match="proba"):
        bind(RidgeClassifier(), *numeric_problem(0), scoring=scoring).score((0,))


@pytest.mark.parametrize(("model", "n_classes"), EVERY_MODEL)
def test_first_step(model, n_classes):
    X, y = numeric_problem(1, n_classes, n_columns=3)
    assert_agrees(scaled(model), X, y, [smooth(n_classes)], subset=())


@pytest.mark.parametrize(("model", "n_classes"), EVERY_MODEL)
def test_raw_table(model, n_classes):
    X, y = raw_problem(2, n_classes)
    assert_agrees(scaled(model), X, y, [smooth(n_classes)], subset=(1, 2, 4))


@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (LDA(priors=[0.2, 0.5, 0.3], n_components=1), 3),
        (QDA(priors=[0.7, 0.3], reg_param=0.6), 2),
        (clone(LOGISTIC).set_params(C=0.05, class_weight="balanced"), 3),
        (Ridge(alpha=30, solver="svd", fit_intercept=False), 0),
    ],
)
def test_parameters(model, n_classes):
    X, y = numeric_problem(3, n_classes, n_columns=3)
    assert_agrees(model, X, y, [smooth(n_classes)], subset=(0, 2))


@pytest.mark.parametrize(("model", "n_classes"), EVERY_MODEL[2:])
def test_weights(model, n_classes):
    X, y = numeric_problem(4, n_classes, n_columns=3)
    weights = np.random.default_rng(0).uniform(0.2, 3, len(y))
    assert_agrees(scaled(model), X, y, [smooth(n_classes)], subset=(0, 2), sample_weight=weights)


@pytest.mark.parametrize("model", CLASSIFIERS)
def test_a_class_missing_from_a_fold(model):
    X, y = numeric_problem(5, n_classes=3, n_columns=3)
    y[:6] = -1
    assert_agrees(model, X, y, ["accuracy", "f1_macro"], subset=(0, 1), cv=KFold(3))


@pytest.mark.parametrize(("model", "n_classes"), [(LDA(), 2), (Ridge(), 0)])
def test_leave_one_out(model, n_classes):
    X, y = numeric_problem(6, n_classes, n_rows=24, n_columns=3)
    scoring = "accuracy" if n_classes else "neg_mean_absolute_error"
    assert_agrees(model, X, y, [scoring], subset=(0,), cv=LeaveOneOut())


def test_logistic_regression_with_its_default_tolerance():
    X, y = numeric_problem(7)
    assert_agrees(scaled(LogisticRegression()), X, y, ["neg_log_loss"], tolerance=1e-3)


@pytest.mark.parametrize(
    ("model", "n_classes"), [pair for pair in EVERY_MODEL if pair[0] is not LOGISTIC]
)
def test_a_large_offset_changes_nothing(model, n_classes):
    X, y = numeric_problem(8, n_classes)
    far = X + 1e9
    near, shifted = (bind(model, data, y, scoring=smooth(n_classes)) for data in (far - 1e9, far))
    expected = step_scores(near, (0, 2, 4), 5)
    np.testing.assert_allclose(step_scores(shifted, (0, 2, 4), 5), expected, rtol=1e-12)
    assert len(shifted.notes) == 1


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("search", ["sfs", "sbs", "exhaustive"])
@pytest.mark.parametrize(
    ("solver", "offset", "scale"),
    [("lbfgs", 1.7e9, 1e5), ("lbfgs", 0, 1e-4), ("saga", 2000, 1), ("lbfgs", 0, 1)],
    ids=["a date", "a tiny column", "a year", "well scaled"],
)
def test_logistic_regression_earns_the_scores_shown(search, solver, offset, scale):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 3))
    y = X[:, 0] + X[:, 1] / 3 + rng.normal(size=150) / 2 > 0
    X[:, 0] = offset + scale * X[:, 0]
    model = LogisticRegression(solver=solver, random_state=0)
    for size in (1, 2):
        selector = FeatureSelector(Wrapper(model, "roc_auc", 3), search, size).fit(X, y)
        assert any(note.startswith("The fast path") for note in selector.result_.notes)
        earned = cross_val_score(
            selector.estimator_, selector.transform(X), y, scoring="roc_auc", cv=3
        )
        assert selector.score_ == pytest.approx(earned.mean(), abs=1e-12)


@pytest.mark.parametrize(("model", "n_classes"), [(LDA(), 3), (LinearRegression(), 0)])
def test_a_tiny_scale_changes_nothing(model, n_classes):
    X, y = numeric_problem(9, n_classes)
    plain, tiny = (bind(model, data, y, scoring=smooth(n_classes)) for data in (X, X * 1e-9))
    np.testing.assert_allclose(step_scores(tiny, (0, 2), 5), step_scores(plain, (0, 2), 5), 1e-12)
    assert len(tiny.notes) == 1


@pytest.mark.parametrize(("model", "n_classes"), EVERY_MODEL)
def test_every_route_to_a_subset_ties(model, n_classes):
    X, y = make_classification(
        150, 12, n_informative=4, n_redundant=4, n_classes=3, shuffle=False, random_state=0
    )
    objective = bind(model, X, y if n_classes else y + X[:, 0], scoring=smooth(n_classes))
    subset = (0, 1, 2, 4, 5, 6, 9)
    routes = [
        *objective.additions(subset[1:], np.array([0])),
        *objective.removals((*subset, 11), np.array([11])),
        *objective.removals((0, 1, 2, 3, *subset[3:]), np.array([3])),
    ]
    np.testing.assert_allclose(routes, objective.score(subset), rtol=1e-12)
    assert pickle.loads(pickle.dumps(objective)).score(subset) == objective.score(subset)
    assert len(objective.notes) == 1


@pytest.mark.parametrize(("model", "n_classes"), EVERY_MODEL)
def test_threads_and_short_jobs_change_nothing(model, n_classes, monkeypatch):
    X, y = raw_problem(10, n_classes)
    expected = step_scores(bind(model, X, y, scoring=smooth(n_classes)), (0, 2, 3), 6)
    monkeypatch.setattr("tamiz.models.incremental.base.SECONDS_PER_JOB", 0)
    objective = bind(model, X, y, scoring=smooth(n_classes), n_jobs=2)
    with objective.context:
        np.testing.assert_allclose(step_scores(objective, (0, 2, 3), 6), expected, rtol=1e-13)


@pytest.mark.parametrize(("model", "n_classes"), [(LDA(), 2), (QDA(), 2), (Ridge(), 0)])
def test_wide_data_forms_no_square_matrix(model, n_classes):
    X, y = numeric_problem(11, n_classes, n_rows=40, n_columns=4000)
    objective = bind(model, X, y, cv=2)
    objective.score((0, 1))  # compiling is not measured
    tracemalloc.start()
    scores = list(objective.additions((0, 1), np.arange(2, 4000)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000**2
    assert scores[-1] == pytest.approx(bind(model, X, y, cv=2, fast=False).score((0, 1, 3999)))


def test_one_fit_on_far_more_columns_than_rows_is_left_to_scikit_learn():
    X, y = numeric_problem(0, n_classes=0, n_rows=20, n_columns=300)
    fast, plain = (bind(Ridge(), X, y, cv=2, fast=fast) for fast in (True, False))
    [removal, _] = fast.removals(tuple(range(300)), np.array([299, 0]))
    assert len(fast.notes) == 1
    assert fast.score(tuple(range(299))) == plain.score(tuple(range(299))) == pytest.approx(removal)
    assert len(fast.notes) == 2


def test_scikit_learn_decides_what_its_tolerances_drop():
    X, y = numeric_problem(12, n_classes=3, n_columns=3)
    X[:, 0] += 1e5 * y
    assert_agrees(LDA(), X, y, ["neg_log_loss"], subset=(0, 1), declines=True)
    assert_agrees(LinearRegression(), X * [1e3, 1, 1], y, ["r2"], subset=(0, 1), declines=True)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_scikit_learn_decides_a_row_on_the_boundary():
    y = np.arange(24) % 2
    X = np.column_stack([np.arange(24) // 2 % 2 * 0.3, y + np.arange(24) // 2 % 2])
    for model in (LDA(), QDA(), LogisticRegression()):
        assert_agrees(model, X, y, ["accuracy"], subset=(), declines=True)


@pytest.mark.parametrize("value", [0.1, 3.0])
def test_a_column_that_is_constant_in_each_class(value):
    X, y = numeric_problem(13, n_columns=3)
    X[:, 1] = value * (1 + y)
    assert_agrees(LDA(), X, y, ["accuracy"], subset=(0,), declines=True)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("case", ["collinear", "tiny", "few rows", "one row", "priors"])
def test_what_scikit_learn_may_refuse_is_left_to_it(case):
    X, y = numeric_problem(14)
    model = QDA(reg_param=0.1) if case == "few rows" else QDA()
    X[:, 4] = {"collinear": X[:, 0] - X[:, 1], "tiny": X[:, 4] / 1e4}.get(case, X[:, 4])
    y[: {"few rows": 4, "one row": 1, "priors": 6}.get(case, 0)] = 2
    model = LDA(priors=[0.2, 0.3, 0.5]) if case == "priors" else model
    fast, plain = (
        bind(model, X, y, cv=KFold(3), error_score=np.nan, fast=fast) for fast in (True, False)
    )
    np.testing.assert_equal(fast.fold_scores((0, 1, 2, 3, 4)), plain.fold_scores((0, 1, 2, 3, 4)))
    assert "took the plain path" in fast.notes[1]


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (LDA(solver="lsqr", shrinkage="auto"), "solver"),
        (LDA(tol=0.1), "tol"),
        (LDA(n_components=2), "n_components"),
        (LDA(priors=[0, 1]), "priors"),
        (QDA(reg_param=2), "reg_param"),
        (LinearRegression(positive=True), "positive"),
        (Ridge(solver="sag"), "solver"),
        (Ridge(alpha=[1.0]), "alpha"),
        (LogisticRegression(solver="liblinear"), "solver"),
        (LogisticRegression(solver="saga", l1_ratio=0.5), "l1_ratio"),
        (LogisticRegression(C=np.inf), "C=inf"),
        (LogisticRegression(max_iter=5), "max_iter"),
        (LogisticRegression(class_weight={0: 2}), "class_weight"),
        (LogisticRegression(fit_intercept=False), "fit_intercept"),
    ],
)
def test_other_parameters_take_the_plain_path(model, reason):
    objective = bind(model, *numeric_problem(0))
    assert not is_fast(objective)
    assert reason in objective.notes[0]


@pytest.mark.parametrize(("n_classes", "scoring"), [(2, "roc_auc"), (3, "roc_auc_ovr")])
def test_rows_that_a_removal_makes_equal_tie_in_roc_auc(n_classes, scoring):
    X, y = numeric_problem(15, n_classes, n_rows=150, n_columns=2)
    X[:, 1] = X[:, 1].round()
    assert_agrees(QDA(), X, y, [scoring], subset=(0, 1))


def test_scikit_learn_ranks_unequal_rows_that_tie_but_for_rounding():
    # The classes have one mean and unlike spreads, so opposite values are equally likely.
    values = np.array([-0.1, 0.1, -0.2, 0.2, -0.7, 0.7, -0.9, 0.9, -0.3, 0.3, 0.6, -0.6, 0.4, -0.4])
    y = np.array([0, 0, 0, 0, 1, 1, 1, 1, 0, 1, 0, 1, 0, 1])
    X, cv = 1.3 + values[:, None], [(np.arange(8), np.arange(8, 14))]
    fast, plain = (bind(QDA(), X, y, scoring="roc_auc", cv=cv, fast=fast) for fast in (True, False))
    assert fast.score((0,)) == plain.score((0,))
    assert "took the plain path" in fast.notes[1]


@pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")
def test_a_wide_ridge_of_unlike_scales_is_left_to_scikit_learn():
    X, y = numeric_problem(16, n_classes=0, n_rows=16, n_columns=12)
    X[:, 0] *= 1e7
    assert_agrees(Ridge(), X, y, ["r2"], subset=tuple(range(11)), cv=2, declines=True)


@pytest.mark.skipif("alpha" not in LOGISTIC.get_params(), reason="it came in scikit-learn 1.10")
def test_logistic_regression_takes_alpha_for_the_inverse_of_c():
    model = clone(LOGISTIC).set_params(alpha=20)
    assert_agrees(model, *numeric_problem(0), ["accuracy", "neg_log_loss"])
