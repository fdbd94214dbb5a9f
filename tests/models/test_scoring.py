import numpy as np
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from tamiz.data.folds import make_folds
from tamiz.data.targets.plain import make_target
from tamiz.data.validation import make_table
from tamiz.models.scoring import constant_score, default_scoring_in, make_scoring
from tamiz.utils.errors import InputError

RNG = np.random.default_rng(0)
X = RNG.normal(size=(45, 2))
NUMBERS = X[:, 0] + RNG.normal(size=45)
TWO, THREE = (NUMBERS > -0.3).astype(int), np.digitize(NUMBERS, [-0.5, 0.3])


@pytest.mark.parametrize(
    "name", ["f1", "recall", "average_precision", "neg_brier_score", "roc_auc"]
)
@pytest.mark.parametrize("labels", [["no", "yes"], [2, 4], [False, True], [-1, 1]])
def test_binary_scorings_take_any_labels(name, labels):
    y = np.array(labels)[TWO]
    found = make_scoring(name, make_target(y))(LogisticRegression().fit(X, y), X, y)
    expected = metrics.get_scorer(name)(LogisticRegression().fit(X, TWO), X, TWO)
    assert found == pytest.approx(expected)


def test_the_label_one_stays_positive_as_in_scikit_learn():
    y = TWO + 1
    model = LogisticRegression().fit(X, y)
    assert make_scoring("f1", make_target(y))(model, X, y) == metrics.get_scorer("f1")(model, X, y)


def test_scorings_have_names():
    def profit(model, X, y):
        return 0.0

    given = [None, profit, metrics.make_scorer(metrics.fbeta_score, beta=2)]
    names = [make_scoring(scoring, make_target(TWO)).name for scoring in given]
    assert names == ["accuracy", "profit", "fbeta_score"]
    assert make_scoring(None, make_target(NUMBERS)).name == "r2"
    with pytest.raises(InputError, match="'profit' takes no sample_weight"):
        make_scoring(profit, make_target(TWO))(None, X, TWO, np.ones(45))


@pytest.mark.parametrize(
    ("scoring", "y", "message"),
    [
        ("acuracy", TWO, "Did you mean 'accuracy'"),
        ("r2", TWO, "is for regression"),
        ("accuracy", NUMBERS, "is for classification"),
        ("f1", THREE, "f1_macro"),
        (metrics.f1_score, TWO, r"make_scorer\(f1_score\)"),
        (["f1", "recall"], TWO, "one name"),
    ],
)
def test_unfit_scorings_are_refused(scoring, y, message):
    with pytest.raises(InputError, match=message):
        make_scoring(scoring, make_target(y))


@pytest.mark.parametrize("weights", [None, np.arange(45) % 3 + 1.0])
@pytest.mark.parametrize(
    ("y", "names"),
    [
        (TWO, "accuracy f1 roc_auc neg_log_loss average_precision"),
        (1 - TWO, "balanced_accuracy f1"),
        (THREE, "accuracy balanced_accuracy f1_macro neg_log_loss roc_auc_ovr"),
        (NUMBERS, "r2 neg_mean_squared_error neg_root_mean_squared_error neg_mean_absolute_error"),
    ],
)
def test_the_constant_score_is_a_dummy_models(y, names, weights):
    table = make_table(X, y, sample_weight=weights)
    folds, w = make_folds(3, table), table.row_weights
    for name in names.split():
        expected = [
            metrics.get_scorer(name)(
                table.target.constant_model().fit(X[train], y[train], w[train]),
                X[test],
                y[test],
                sample_weight=w[test],
            )
            for train, test in folds
        ]
        found = constant_score(make_scoring(name, table.target), table, folds)
        assert found == pytest.approx(np.mean(expected), abs=1e-12), name


def test_a_scorer_that_needs_the_real_model_leaves_nothing_to_beat():
    table = make_table(X, TWO)
    scoring = make_scoring(lambda model, X, y: model.coef_.sum(), table.target)
    assert constant_score(scoring, table, make_folds(3, table)) == -np.inf


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.8, 0.2), (0.7, 0.2, 0.1)])
def test_the_default_scoring_in_folds_is_scikit_learns(shares):
    rng = np.random.default_rng(0)
    y, weights = rng.choice(len(shares), 400, p=np.array(shares)), rng.random(400)
    X = (rng.normal(size=(400, 1)) + y[:, None]).round()
    table, model = make_table(X, y), LogisticRegression().fit(X, y)
    rows = np.arange(400)
    scoring = default_scoring_in([(rows, rows)], table)
    expected = metrics.get_scorer(scoring.name)(model, X, y, sample_weight=weights)
    assert scoring(model, X, y, weights) == pytest.approx(expected)
    assert 0.5 < scoring(SVC().fit(X, y), X, y) < 1
    if shares == (0.8, 0.2):
        brier = default_scoring_in([(rows, rows[:1])], table)
        assert brier(model, X, y) == pytest.approx(metrics.get_scorer(brier.name)(model, X, y))
