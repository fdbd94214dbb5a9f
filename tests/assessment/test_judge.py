"""The default models, against scikit-learn and on shapes that only one of them can follow."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from sklearn.linear_model import LinearRegression
from sklearn.metrics import balanced_accuracy_score, make_scorer
from sklearn.model_selection import LeaveOneOut, cross_val_score

from tamiz import FeatureExtractor, FeatureSelector, assess, compare, explain
from tamiz.assessment.judge import Judge
from tamiz.data.validation import make_table
from tamiz.utils.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:There are only")


def best(size, **settings):
    return FeatureSelector("anova-f", n_features=size, **settings)


def normal(n_rows, n_columns):
    rng = np.random.default_rng(0)
    return rng, rng.normal(size=(n_rows, n_columns))


def verdict(X, y):
    table, half = make_table(X, y), len(y) // 2
    fold = np.arange(half), np.arange(half, len(y))
    return Judge({}, table, None, 0).verdict(np.arange(table.n_columns), fold)


def test_each_model_wins_where_it_should():
    rng, X = normal(1600, 20)
    noise = rng.normal(size=1600)
    line = verdict(X, 1e9 + 1e-3 * (X.sum(axis=1) + noise))
    assert (line.model, line.score > 0.93) == ("ridge regression", True)
    steps = verdict(X, 3 * (X[:, 0] > 0) * (X[:, 1] > 0) + 0.3 * noise)
    assert (steps.model, steps.score > 0.85) == ("boosted trees", True)


def test_hundreds_of_classes_and_a_large_sparse_table():
    rng, X = normal(2000, 10)
    y = np.arange(2000) % 100
    many = verdict(X + 3 * rng.normal(size=(100, 10))[y], y.astype(str))
    assert (many.model, many.score > 0.95) == ("logistic regression", True)
    words = sparse.random_array((2000, 3000), density=0.03, rng=0, format="csr")
    assert verdict(words, words[:, :20].sum(axis=1) > 0).score > 0.75  # a guess gets 0.55


def test_the_headline_names_the_model_and_a_users_scorer_works():
    rng, X = normal(600, 4)
    y = np.where((np.abs(X[:, 0]) > 0.7) ^ (rng.random(600) < 0.05), "far", "near")
    selector = best(4)
    named, own = (
        assess(selector, X, y, cv=2, scoring=scoring, random_state=0)
        for scoring in ("balanced_accuracy", make_scorer(balanced_accuracy_score))
    )
    assert named.score == own.score > 0.9
    assert dict(named.facts())["Honest score"].endswith("with boosted trees")
    with pytest.raises(InputError, match="Give a `model`"):
        assess(selector, X, y, cv=2, scoring=lambda model, X, y: model.score(X[:5], y[:5]))


def test_a_rare_class_is_scored_by_roc_auc_and_gets_no_gain_at_the_constants_score():
    rng, X = normal(600, 30)
    y = rng.random(600) < np.where(X[:, 0] > 0, 0.1, 0.01)
    found = assess(best(1), X, y, cv=3)
    assert (found.scoring, found.chance_score, found.score > 0.65) == ("roc_auc", 0.5, True)
    by_accuracy = assess(best(1), X, y, model="naive-bayes", scoring="accuracy")
    lucky = type(by_accuracy)(**vars(by_accuracy) | {"difference_interval": (0.01, 0.05)})
    assert "a gain" not in str(lucky)


@pytest.mark.filterwarnings("ignore:Class")
@pytest.mark.parametrize(
    ("counts", "cv", "scoring"),
    [
        ((50, 8, 2), 5, "roc_auc_ovr"),
        ((57, 3), 5, "neg_brier_score"),
        ((16, 4), LeaveOneOut(), "neg_brier_score"),
    ],
)
def test_the_default_score_exists_in_folds_that_lack_a_class(counts, cv, scoring):
    rng, X = normal(sum(counts), 3)
    y = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    X[:, 0] += 2.5 * y
    found = assess(best(1), X, y, cv=cv, model="logistic")
    assert found.scoring == scoring
    assert found.score > found.chance_score


@pytest.mark.parametrize("model", ["lda", LDA()])
def test_a_classifier_as_judge_keeps_whole_numbers_as_classes(model):
    rng, X = normal(400, 3)
    y = (3 + 1.3 * X[:, 0] + rng.normal(0, 0.5, 400)).round().clip(0, 6).astype(int)
    assert assess(best(1), X, y, model="ridge", cv=2).scoring == "r2"
    found = assess(best(1), X, y, model=model, cv=2)
    assert (found.scoring, found.selector.task) == ("accuracy", "classification")
    compared = compare(X, y, methods=[best(1)], model=model, cv=2)
    assert "task='classification'" in compared.python
    assert "--task classification" in compared.command


def confounded(effect):
    """Every gene follows the batch, and so does the target. Only g0 has an `effect` of its own."""
    rng, genes = normal(300, 6)
    batch = rng.integers(3, size=300)
    y = 2 * batch + effect * genes[:, 0] + rng.normal(size=300)
    X = pd.DataFrame(genes + batch[:, None]).add_prefix("g")
    return X.assign(batch=np.array(["a", "b", "c"])[batch]), y


def test_every_judge_gets_the_covariates():
    X, y = confounded(1)
    model, coded = LinearRegression(), pd.get_dummies(X)
    batches = ["batch_a", "batch_b", "batch_c"]
    found = assess(best(1, adjust_for=["batch"]), X, y, model=model, permutations=9, cv=3)
    for name, columns in {
        "chance_score": batches,
        "score": ["g0", *batches],
        "all_features_score": list(coded),
    }.items():
        expected = cross_val_score(model, coded[columns] * 1.0, y, cv=3).mean()
        assert getattr(found, name) == pytest.approx(expected)
    assert (found.selected, found.p_value) == (("g0",), 0.1)
    assert "by the covariates alone ('batch')" in str(found)
    assert np.mean(found.permutation_scores) == pytest.approx(found.chance_score, abs=0.03)


def test_what_only_the_covariates_tell_is_no_finding():
    X, y = confounded(0)
    methods = [best(1), FeatureExtractor("pca", 1)]
    found = compare(X, y, methods=methods, adjust_for=["batch"], cv=3, random_state=0)
    assert found.table["score"].tolist() == pytest.approx([found.chance_score] * 3, abs=0.03)
    assert found.reason.startswith("No method beats chance: the columns tell nothing")
    reasons = explain(best(1, adjust_for=["batch"]), *confounded(1))["reason"]
    assert reasons.tolist() == ["relevant", *["irrelevant"] * 5, "covariate"]


def test_the_default_comparison_runs_only_what_can_adjust():
    X, y = confounded(1)
    found = compare(X, y, adjust_for=["batch"], cv=2, random_state=0)
    assert found.table["error"].isna().all()
    assert "auto" in found.table.index
    assert found.selector.get_feature_names_out().tolist() == ["g0"]
    assert "--adjust-for batch" in found.command
    assert "adjust_for=['batch']" in found.python
