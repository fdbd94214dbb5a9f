"""`assess` against nested cross-validation written out by hand."""

import math
import os
import pickle
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from sklearn.dummy import DummyClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    StratifiedGroupKFold,
    StratifiedKFold,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from tamiz import FeatureExtractor, FeatureSelector, assess, criteria, datasets, load
from tamiz.data.validation import make_table
from tamiz.stats import intervals
from tamiz.utils.errors import InputError, TamizWarning


def shifted(n_rows=90, n_columns=12, seed=0, shift=0.9):
    """The first three columns differ by class."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(n_rows, n_columns)), rng.permutation(n_rows) % 2
    X[:, :3] += shift * y[:, None]
    return X, y


def best(size, **settings):
    return FeatureSelector("anova-f", n_features=size, **settings)


def patients():
    """Four like rows of each of 30 patients, whose columns tell nothing about their class."""
    rng, groups = np.random.default_rng(0), np.arange(120) % 30
    return rng.normal(size=(30, 8))[groups] + rng.normal(0, 0.02, (120, 8)), groups % 2, groups


@pytest.fixture(scope="module")
def found():
    return assess(best(4), *shifted(), model=LDA())


def test_every_score_is_that_of_scikit_learn(found):
    X, y = shifted()
    by_hand = {
        "score": cross_val_score(make_pipeline(SelectKBest(k=4), LDA()), X, y),
        "all_features_score": cross_val_score(LDA(), X, y),
        "optimistic_score": cross_val_score(LDA(), SelectKBest(k=4).fit_transform(X, y), y),
        "chance_score": cross_val_score(DummyClassifier(), X, y),
    }
    for name, scores in by_hand.items():
        assert found.folds[name].tolist() == pytest.approx(scores)
        assert getattr(found, name) == pytest.approx(scores.mean())
    assert found.score != found.optimistic_score
    for size in (1, 2, 3, 4):
        scores = cross_val_score(make_pipeline(SelectKBest(k=size), LDA()), X, y)
        assert found.by_size.loc[size, "score"] == pytest.approx(scores.mean())


def test_a_size_that_a_fold_stepped_over_gets_its_next_smaller_subset():
    X, y = load_breast_cancer(return_X_y=True)
    selector = FeatureSelector()
    by_size = assess(selector, X, y, model=LDA(), scoring="accuracy").by_size["score"]
    curves = []
    for train, test in StratifiedKFold().split(X, y):
        passed = selector.fit(X[train], y[train]).result_.best_by_size
        columns = {size: list(passed[size].features) for size in sorted(passed)}
        models = {size: LDA().fit(X[train][:, own], y[train]) for size, own in columns.items()}
        scores = {k: models[k].score(X[test][:, own], y[test]) for k, own in columns.items()}
        curves.append(pd.Series(scores))
    assert not all(set(by_size.index) <= set(curve.index) for curve in curves)
    assert by_size.index[-1] >= 15
    expected = np.mean([curve.reindex(by_size.index, method="ffill") for curve in curves], axis=0)
    assert by_size.to_numpy() == pytest.approx(expected)


def test_frequencies_and_stability_follow_the_folds_selections(found):
    X, y = shifted()
    folds = StratifiedKFold().split(X, y)
    shares = np.mean([SelectKBest(k=4).fit(X[own], y[own]).get_support() for own, _ in folds], 0)
    assert found.frequencies.tolist() == pytest.approx(shares)
    assert found.stability == pytest.approx(1 - 5 / 4 * np.mean(shares * (1 - shares)) / (2 / 9))
    assert 0 < found.stability < 1
    assert found.selected == tuple(SelectKBest(k=4).fit(X, y).get_feature_names_out())
    assert found.p_value is None


def test_the_intervals_are_corrected_for_overlapping_folds(found):
    def corrected(values):
        spread = np.sqrt((1 / 5 + 1 / 4) * values.var(ddof=1))
        return stats.t.interval(0.95, 4, values.mean(), spread)

    folds = found.folds
    assert found.interval == pytest.approx(corrected(folds["score"]))
    differences = folds["score"] - folds["all_features_score"]
    assert found.difference_interval == pytest.approx(corrected(differences))


@pytest.mark.filterwarnings("ignore:.*gives the target away")
def test_folds_that_all_score_one_prove_no_certainty():
    found = assess(best(1), *shifted(40, shift=20), model=LDA())
    wilson = stats.binomtest(40, 40).proportion_ci(method="wilson")
    assert found.score == 1
    assert found.interval == pytest.approx(wilson)
    assert found.difference_interval == pytest.approx((-1.96 / 40, 1.96 / 40), abs=1e-5)


@pytest.mark.parametrize("scoring", ["positive_likelihood_ratio", "mutual_info_score"])
def test_a_score_that_can_pass_one_lies_in_its_interval(scoring):
    folds = list(KFold(3).split(np.arange(30)))
    reach = stats.t.ppf(0.975, 2) * math.sqrt(1 / 3 + 1 / 2)
    interval = intervals.score_interval(np.array([4.0, 5.0, 6.0]), folds, scoring, np.array([30]))
    assert interval == pytest.approx((5 - reach, 5 + reach))


def test_it_reads_well_and_pickles(found):
    text = str(pickle.loads(pickle.dumps(found)))
    assert f"accuracy {found.score:.3f} (95% interval {found.interval[0]:.3f} to" in text
    assert "selecting makes no clear change" in text
    assert "4 of 12 columns: 'x0', 'x1', 'x2'" in text


def test_the_selector_is_left_alone_and_no_checkpoint_is_shared(tmp_path):
    selector = FeatureSelector(LDA(), n_features=2, checkpoint=tmp_path / "search.jsonl")
    found = assess(selector, *shifted(), cv=3)
    assert not hasattr(selector, "result_")
    assert not list(tmp_path.iterdir())
    assert found.selector.get_support().sum() == 2


@pytest.mark.parametrize(
    "selector",
    [
        FeatureSelector("cfs"),
        FeatureSelector(LDA(), n_features=2, shortlist=5),
        FeatureSelector(criteria.Embedded(LogisticRegression()), n_features=3),
        FeatureExtractor("pca", 2),
        SelectKBest(k=2),
    ],
    ids=["discretising", "shortlist", "embedded", "extractor", "scikit-learn"],
)
def test_all_that_sees_the_target_is_repeated_in_each_fold(selector):
    X, y = shifted(shift=1.2)
    found = assess(selector, X, y, model=GaussianNB(), cv=3)
    by_hand = cross_val_score(make_pipeline(selector, GaussianNB()), X, y, cv=3)
    assert found.folds["score"].tolist() == pytest.approx(by_hand)


def test_a_wrapper_lends_its_model_its_scoring_and_its_task():
    X, _ = shifted()
    y = (X[:, 0] + X[:, 5]).round().clip(-1, 1).astype(int)
    scoring = "neg_mean_absolute_error"
    selector = FeatureSelector(criteria.Wrapper(LinearRegression(), scoring), n_features=2)
    found = assess(selector, X, y)
    by_hand = cross_val_score(make_pipeline(selector, LinearRegression()), X, y, scoring=scoring)
    assert (found.model, found.scoring) == ("LinearRegression", scoring)
    assert found.folds["score"].tolist() == pytest.approx(by_hand)
    assert found.interval[0] < found.score < found.interval[1] <= 0


@pytest.mark.parametrize("seed", range(4))
def test_the_default_model_follows_a_shape_that_is_not_linear(seed):
    X, y = datasets.make_xor(450, n_noise=6, random_state=seed)
    found = assess(FeatureSelector("bhattacharyya", n_features=2), X, y, cv=3)
    assert found.score > 0.95
    assert set(found.folds["model"]) <= {"boosted trees"}


def test_groups_hold_outside():
    X, y, groups = patients()
    model = KNeighborsClassifier(1)
    assert assess(best(3), X, y, model=model).score > 0.9
    found = assess(best(3), X, y, model=model, groups=groups)
    pipeline = make_pipeline(SelectKBest(k=3), model)
    by_hand = cross_val_score(pipeline, X, y, groups=groups, cv=StratifiedGroupKFold())
    assert found.folds["score"].tolist() == pytest.approx(by_hand)
    assert found.interval[0] < 0.5


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_groups_hold_inside(cv):
    X, y, groups = patients()
    X, overlaps = X[:, :2], []

    class Spy(LDA):
        def fit(self, X, y):
            self.seen_ = set(X.ravel())
            return super().fit(X, y)

        def predict(self, X):
            overlaps.append(bool(self.seen_ & set(X.ravel())))
            return super().predict(X)

    alike = X[groups]
    selector = FeatureSelector(criteria.Wrapper(Spy(), cv=cv), n_features=1)
    assess(selector, alike, y, model=LDA(), cv=cv, groups=[f"patient {own}" for own in groups])
    assert overlaps == [False] * (3 + 1) * 3 * 2


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_a_splitter_that_ignores_groups_gets_a_warning():
    X, y, groups = patients()
    with pytest.warns(TamizWarning, match="one group, or copies of one row, on both sides"):
        assess(best(1), X, y, model=LDA(), groups=groups, cv=KFold(2))


def test_listed_folds_work_outside_and_are_cut_down_inside():
    X, y = shifted()
    inner = list(KFold(3, shuffle=True, random_state=0).split(X))
    selector = FeatureSelector(criteria.Wrapper(LDA(), cv=inner), n_features=2)
    found = assess(selector, X, y, cv=KFold(3).split(X))
    for (train, _), names in zip(KFold(3).split(X), found.folds["selected"], strict=True):
        cut = [[np.flatnonzero(np.isin(train, side)) for side in fold] for fold in inner]
        by_hand = clone(selector).set_params(criterion__cv=cut).fit(X[train], y[train])
        assert names == tuple(by_hand.get_feature_names_out())


def test_leave_one_out():
    X, y = shifted(16, 4, shift=2)
    found = assess(best(1), X, y, model=LDA(), cv=LeaveOneOut())
    pipeline = make_pipeline(SelectKBest(k=1), LDA())
    assert found.score == pytest.approx(cross_val_score(pipeline, X, y, cv=LeaveOneOut()).mean())
    assert 0 < found.interval[0] < found.score


def test_permutations_tell_signal_from_noise():
    signal, noise = (
        assess(best(2), *shifted(60, 40, shift=shift), model=LDA(), cv=2, permutations=19)
        for shift in (2, 0)
    )
    assert signal.p_value == 1 / 20
    assert np.mean(signal.permutation_scores) == pytest.approx(0.5, abs=0.06)
    assert len(set(signal.permutation_scores)) > 5
    reached = np.array(noise.permutation_scores) >= noise.score - 1e-12
    assert noise.p_value == (1 + reached.sum()) / 20 > 0.1
    assert "against 19 shuffled targets" in str(signal)


def test_groups_with_one_label_swap_it_and_others_shuffle_within():
    X, y, groups = patients()
    rng = np.random.default_rng(0)
    swapped = next(make_table(X, y, groups=groups).shuffles(rng)).target.values
    assert (swapped == swapped[:30][groups]).all()
    assert (swapped.sum(), (swapped != y).any()) == (y.sum(), True)
    mixed = rng.integers(0, 2, len(y))
    within = next(make_table(X, mixed, groups=groups).shuffles(rng)).target.values
    assert (np.bincount(groups, within) == np.bincount(groups, mixed)).all()
    assert (within != mixed).any()


def test_grouped_permutations_move_the_score():
    X, y, groups = patients()
    X[:, 0] += 3 * y
    found = assess(best(1), X, y, model=LDA(), groups=groups, cv=2, permutations=9)
    assert found.p_value == 0.1


def test_a_seed_and_not_the_workers_decides():
    def run(**settings):
        selector = FeatureSelector("cfs", "annealing", 2, max_evaluations=10)
        with warnings.catch_warnings(action="ignore"):
            found = assess(selector, *shifted(), model=LDA(), cv=2, permutations=3, **settings)
        return found.folds.to_dict(), found.permutation_scores, found.notes

    with joblib.parallel_config("threading"):
        on_two = run(random_state=1, n_jobs=2)
    assert on_two == run(random_state=1) != run(random_state=2)
    assert "In 2 of 2 folds: The search was stopped by its limit." in on_two[2]


def test_a_brief_assessment_starts_no_workers_for_all_cores(monkeypatch):
    monkeypatch.setattr("tamiz.assessment.nested_cv._BRIEF_SECONDS", math.inf)
    found = assess(best(1), *shifted(), model=LDA(), scoring=lambda *_: os.getpid(), n_jobs=-1)
    assert found.score == os.getpid()


def test_a_mixed_table_with_gaps_and_an_identifier():
    X, y = shifted(120, 3, shift=0)
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(
        id=[f"row {row}" for row in range(120)],
        colour=np.where(y ^ (np.arange(120) % 10 == 0), "red", "blue"),
        day=pd.date_range("2024-01-01", periods=120)[np.random.default_rng(0).permutation(120)],
    )
    frame.loc[::7, ["a", "colour"]] = None
    found = assess(FeatureSelector("cfs"), frame, np.where(y, "yes", "no"), cv=3)
    assert found.selected == ("colour",)
    assert list(found.frequencies.index) == list(frame)
    assert min(found.score, found.all_features_score) > 0.75


def test_regression():
    X, _ = shifted(shift=0)
    y = X[:, 0] - X[:, 4] + np.random.default_rng(1).normal(0, 0.5, len(X))
    found = assess(FeatureSelector("bic"), X, y, cv=3)
    assert found.scoring == "r2"
    assert found.chance_score < 0 < 0.8 < found.score < found.interval[1] <= 1
    assert found.frequencies[["x0", "x4"]].tolist() == [1, 1]


def test_a_sorted_numeric_target_scores_as_in_any_order():
    X, _ = shifted(shift=0)
    y, selector = X[:, 0] + X[:, 1] / 9, FeatureSelector("r2", n_features=1)
    found = assess(selector, X[y.argsort()], np.sort(y), model="linear")
    assert found.score == pytest.approx(assess(selector, X, y, model="linear").score, abs=0.01)
    assert not any("sorted" in note for note in found.notes)


@pytest.mark.parametrize("model", [MultinomialNB(), None])
def test_sparse_counts_give_the_dense_selections(model):
    rng, y = np.random.default_rng(0), np.arange(90) % 2
    counts = rng.poisson(0.3 + 2 * (np.arange(12) == y[:, None]))
    thin, dense = (
        assess(best(2), kind(counts), y, model=model, cv=2) for kind in (sparse.csr_array, np.array)
    )
    assert thin.folds["selected"].tolist() == dense.folds["selected"].tolist()
    assert thin.score == pytest.approx(dense.score, abs=0.02)
    assert thin.all_features_score > thin.chance_score + 0.1


def test_weights_are_repeated_rows():
    X, y = shifted()
    times, fold_of = np.random.default_rng(0).integers(0, 4, len(y)), np.arange(len(y)) % 3
    rows = np.repeat(np.arange(len(y)), times)

    def run(rows, **weights):
        cv = [(fold_of[rows] != own, fold_of[rows] == own) for own in range(3)]
        selector = best(3, independent_rows=True)
        return assess(selector, X[rows], y[rows], model=GaussianNB(), cv=cv, **weights).folds

    pd.testing.assert_frame_equal(run(np.arange(len(y)), sample_weight=times), run(rows))


def test_an_empty_selection_scores_a_constant_and_warns_once():
    X, y = shifted(shift=0)
    with pytest.warns(TamizWarning, match="none is kept") as heard:
        found = assess(FeatureSelector("anova-f"), X, y, model=LDA(), cv=3)
    assert len(heard) == 1
    assert found.score == found.optimistic_score == found.chance_score
    assert math.isnan(found.stability)
    assert "0 of 12 columns" in str(found)


def test_ten_rows_per_column_get_a_warning_and_more_do_not():
    with pytest.warns(TamizWarning, match="only 10 rows per chosen column"):
        assert len(assess(best(3), *shifted(30), model=LDA(), cv=2).notes) == 1
    assert assess(best(3), *shifted(31), model=LDA(), cv=2).notes == []


def test_a_model_that_cannot_take_all_columns_still_judges_the_selection():
    class Narrow(LDA):
        def fit(self, X, y):
            if X.shape[1] > 2:
                raise ValueError("too wide")
            return super().fit(X, y)

    with pytest.warns(TamizWarning, match="In 5 of 5 folds: All columns have no score.*too wide"):
        found = assess(best(2), *shifted(), model=Narrow())
    assert math.isnan(found.all_features_score)
    assert found.score > 0.6
    assert "the model cannot take them" in str(found)
    with pytest.raises(InputError, match=r"Narrow failed on 3 column.*`model`"):
        assess(best(3), *shifted(), model=Narrow())


def test_a_loaded_selector_without_its_function_is_told_how_to_get_it_back(tmp_path):
    X, y = shifted(30, 3)
    FeatureSelector(lambda X, y: 1.0, n_features=1).fit(X, y).save(tmp_path / "saved.json")
    with pytest.raises(InputError, match=r"set_params\(criterion=\.\.\.\)"):
        assess(load(tmp_path / "saved.json"), X, y)


def test_ctrl_c_in_a_fold_stops_the_assessment():
    def interrupted_in_a_fold(X, y):
        if len(y) < 90:
            raise KeyboardInterrupt
        return float(X.sum())

    with pytest.raises(KeyboardInterrupt):
        assess(FeatureSelector(interrupted_in_a_fold, n_features=1), *shifted(), model=LDA())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"selector": "cfs"}, "must be a FeatureSelector"),
        ({"selector": FeatureSelector}, "must be a FeatureSelector"),
        ({"selector": best(13)}, "13"),
        ({"cv": 1}, "cv"),
        ({"permutations": -1}, "permutations"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"model": "ldaa"}, "lda"),
        ({"model": LinearRegression()}, "is for regression"),
        ({"scoring": "roc_auc", "cv": LeaveOneOut()}, "more than one held-out row"),
        ({"groups": np.arange(90) % 3}, "5 folds need at least 5 groups"),
    ],
)
def test_bad_settings_are_named(settings, message):
    X, y = shifted()
    with pytest.raises(InputError, match=message):
        assess(**{"selector": best(2), "X": X, "y": y} | settings)


def test_keeping_every_column_changes_no_score():
    X, y = datasets.make_xor(90, n_noise=1)
    folds = assess(FeatureSelector(keep=list(X)), X, y, cv=3).folds
    assert folds["score"].equals(folds["all_features_score"])
