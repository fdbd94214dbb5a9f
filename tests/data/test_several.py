"""Several targets at once, and ordered classes."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score

import tamiz
from tamiz import FeatureSelector, criteria
from tamiz.data.targets.kinds import read_target
from tamiz.data.validation import make_table
from tamiz.models.learners.base import Split
from tamiz.models.learners.linear import Linear
from tests.problems import several_targets


def test_the_loss_counts_each_target_alike_and_no_missing_cell():
    _, Y = several_targets(30)
    loss = read_target(Y).loss(np.linspace(1, 2, 30))
    constant = loss.repeated(loss.constant())
    assert loss.mean(constant) == pytest.approx(3 / 2)
    raw = constant + np.random.default_rng(0).normal(size=constant.shape)
    slopes = optimize.approx_fprime(raw.ravel(), lambda at: loss.mean(at.reshape(raw.shape)))
    gradients = loss.derivatives(raw)[0]
    assert gradients.ravel() / loss.weights.sum() == pytest.approx(slopes, abs=1e-6)
    assert not gradients[0, Y["price"].isna()].any()
    assert loss.by_row(loss.raw_of(loss.predictions(raw))) == pytest.approx(loss.by_row(raw))


@pytest.mark.parametrize("criterion", [None, "correlation", "all-relevant"])
def test_one_set_of_columns_serves_all_whatever_the_units(criterion):
    X, Y = several_targets(300)
    first, second = (
        FeatureSelector(criterion).fit(X, y) for y in (Y, Y.assign(price=1e6 * Y["price"] + 5e7))
    )
    assert first.result_.task == "multi-output"
    assert first.get_support()[:3].all()
    assert second.feature_scores_ == pytest.approx(first.feature_scores_, rel=1e-3)


def test_a_column_that_one_of_many_targets_needs_stays():
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 6))
    Y = X[:, :1] + random.normal(size=(400, 100))
    Y[:, 0] = 0.7 * X[:, 1] + random.normal(size=400)
    assert FeatureSelector().fit(X, Y).get_support(indices=True).tolist() == [0, 1]


def test_each_target_has_its_score_also_on_test_rows():
    X, Y = several_targets(300)
    found = tamiz.assess(FeatureSelector(), X[:200], Y[:200], cv=2, test=(X[200:], Y[200:]))
    for part in (found, found.cross_validation):
        assert list(part.scores_beside) == ["R2 of price", "ROC AUC of sold", "ROC AUC of grade"]
        assert part.score == pytest.approx(
            np.mean([kept for kept, _ in part.scores_beside.values()])
        )
        assert part.score > 0.7


def test_rare_and_empty_labels():
    X, _ = several_targets(200)
    Y = pd.DataFrame({"usual": X["a"] > 0, "rare": X.index == 7, "never": False})
    with pytest.warns(UserWarning, match="'never' has only one value"):
        assert tamiz.assess(FeatureSelector(), X, Y, cv=2).frequencies["a"] == 1


def test_many_rare_labels_are_not_overfitted():
    random = np.random.default_rng(0)
    X = random.normal(size=(600, 20))
    merits = X[:, :3] @ random.normal(size=(3, 20)) + random.normal(size=(600, 20))
    table = make_table(X, merits > np.quantile(merits, 0.98, axis=0))
    loss, split = table.target.loss(table.row_weights), Split(np.arange(450), np.arange(450, 600))
    raw, held_out = Linear(table, loss).train(np.arange(20), split).raw, loss.take(split.test)
    assert held_out.errors(raw).mean() < held_out.errors(held_out.repeated(loss.constant())).mean()


def test_whole_numbers_with_gaps_are_no_codes():
    Y = pd.DataFrame({"codes": [0, 1, 2, 3] * 5, "counts": [0, 1, 3, 5] * 5})
    assert [part.task for part, _ in read_target(Y).parts()] == ["classification", "regression"]


def test_r2_is_the_mean_over_the_targets_on_their_known_rows():
    X, Y = several_targets(100)
    Y = Y.assign(sold=Y["sold"].map({"yes": 1, "no": 0}), grade=X["c"] + X["d"])
    shares = []
    for _, y in Y.items():
        inputs = X.loc[y.notna(), ["a", "b", "c"]]
        shares.append(LinearRegression().fit(inputs, y.dropna()).score(inputs, y.dropna()))
    result = FeatureSelector("r2", n_features=3).fit(X[["a", "b", "c", "e", "f"]], Y).result_
    assert (result.best.names, result.proven_optimal) == (("a", "b", "c"), True)
    assert result.best.score == pytest.approx(np.mean(shares))


@pytest.mark.parametrize(
    ("model", "scoring"), [(Ridge(), "r2"), (RandomForestClassifier(5, random_state=0), "roc_auc")]
)
def test_a_wrapper_scores_as_scikit_learn_does(model, scoring):
    X, _ = several_targets(100)
    Y = X[["a", "b"]].to_numpy() + X[["c", "d"]].to_numpy()
    Y = Y if scoring == "r2" else (Y > 0) * 1
    theirs = cross_val_score(model, X[["a", "b"]], Y, cv=2, scoring=scoring).mean()
    for given in (None, scoring):
        assert tamiz.score(criteria.Wrapper(model, given, 2), X, Y, ["a", "b"]) == pytest.approx(
            theirs
        )


def test_what_cannot_take_them_says_so():
    X, Y = several_targets(100)
    for criterion, y, message in (
        ("cfs", Y, "several targets. Use 'auto'"),
        (Ridge(), Y, "missing cells"),
        (LogisticRegression(), X[["a", "b"]] > 0, "MultiOutputClassifier"),
    ):
        with pytest.raises(ValueError, match=message):
            FeatureSelector(criterion).fit(X, y)


def test_the_joint_test_keeps_its_level_for_correlated_targets():
    random = np.random.default_rng(0)
    Y = random.normal(size=(200, 1)) + random.normal(0, 0.5, (200, 8))
    Y[:, 4:] = Y[:, 4:] > 1
    Y[random.random(Y.shape) < 0.1] = np.nan
    p_values = FeatureSelector("anova-f").fit(random.normal(size=(200, 1000)), Y).p_values_
    for level in (0.05, 0.005):
        assert np.sum(p_values < level) <= stats.binom.isf(0.001, 1000, level)


def test_ordered_classes_are_tested_for_a_trend_first():
    random = np.random.default_rng(0)
    codes = random.integers(0, 5, 200)
    X = random.normal(size=(200, 3)) + np.column_stack([0.2 * codes, codes == 2, 0 * codes]) * [
        1,
        2,
        1,
    ]
    y = pd.Series(pd.Categorical.from_codes(codes, ["none", "mild", "bad", "worse", "awful"], True))
    ordered = FeatureSelector("anova-f").fit(X, y)
    as_number = FeatureSelector("anova-f", task="regression").fit(X, codes)
    assert ordered.result_.task == "classification"
    assert ordered.feature_scores_ == pytest.approx(as_number.feature_scores_)
    assert ordered.p_values_[0] < FeatureSelector("anova-f").fit(X, y.astype(str)).p_values_[0]
    assert ordered.p_values_[1] < 1e-6 < as_number.p_values_[1]
    without_one = read_target(y).take(np.flatnonzero(codes != 1))
    assert without_one.trend.values.tolist() == codes[codes != 1].tolist()
