"""The default method."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge as PlainRidge
from sklearn.metrics import r2_score, roc_auc_score

import tamiz
from tamiz import FeatureSelector, criteria
from tamiz.data.validation import make_table
from tamiz.methods.auto import method as auto
from tamiz.methods.auto import models as auto_models
from tamiz.methods.auto import rows as auto_rows
from tamiz.methods.auto.folds import Trials
from tamiz.methods.auto.signal import signal_p_value

TRUE = ["a", "b", "c"]


def planted(n_rows=900, n_noise=7, seed=0):
    """Three columns of falling use, and a numeric target."""
    random = np.random.default_rng(seed)
    names = [*TRUE, *(f"noise{at}" for at in range(n_noise))]
    X = pd.DataFrame(random.normal(size=(n_rows, len(names))), columns=names)
    return X, (X[TRUE] @ [2, 1.4, 0.8]).to_numpy() + random.normal(size=n_rows)


def kept(X, y, *arguments, **settings):
    return list(FeatureSelector(*arguments, **settings).fit(X, y).get_feature_names_out())


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_it_keeps_the_true_columns_by_importance(n_classes):
    X, y = planted()
    y = pd.qcut(y, n_classes, labels=False) if n_classes else y
    selector = FeatureSelector().fit(X, y)
    result = selector.result_
    assert (result.criterion, result.entry_order) == ("auto", (0, 1, 2))
    assert result.scoring == {0: "r2", 2: "roc_auc", 4: "roc_auc_ovr"}[n_classes]
    assert result.chance_score < result.best_by_size[1].score < selector.score_
    assert selector.score_ >= result.all_features_score - 0.005
    assert selector.feature_scores_[:3].sum() == pytest.approx(1)


def test_a_named_search_still_means_cfs():
    X, y = planted()
    assert FeatureSelector(search="sfs").fit(X, y).result_.criterion == "cfs"
    with pytest.raises(ValueError, match="its own way"):
        FeatureSelector("auto", "sfs").fit(X, y)


@pytest.mark.filterwarnings("ignore:No model does better")
@pytest.mark.parametrize("shape", [(500, 20), (80, 300)])
def test_noise_gives_nothing(shape):
    tables = [
        np.random.default_rng(seed).normal(size=(shape[0], shape[1] + 1)) for seed in range(10)
    ]
    targets = [own[:, 0] > 0 if at % 2 else own[:, 0] for at, own in enumerate(tables)]
    assert sum(not kept(own[:, 1:], y) for own, y in zip(tables, targets, strict=True)) >= 9


def test_an_empty_answer_says_why():
    X, _ = planted()
    with pytest.warns(UserWarning, match="better than a constant"):
        assert kept(X, np.arange(len(X)) % 2) == []


def test_it_sees_an_interaction_and_a_telling_gap():
    X, _ = planted()
    assert kept(X, X["a"] * X["c"] > 0) == ["a", "c"]
    y = X.pop("a") > 0
    X.loc[~y & (X["c"] < 1.3), "b"] = np.nan
    assert kept(X.drop(columns="c"), y) == ["b"]


@pytest.mark.parametrize("seed", range(4))
def test_xor_among_many_columns(seed):
    X = np.random.default_rng(seed).normal(size=(600, 60))
    X = X > 0 if seed % 2 else X
    assert kept(X, (X[:, 3] > 0) ^ (X[:, 7] > 0)) == ["x3", "x7"]


def test_four_subjects_of_two_classes_are_scored():
    random, mouse = np.random.default_rng(0), np.arange(120) % 4
    X = random.normal(size=(4, 5))[mouse] + 0.3 * random.normal(size=(120, 5))
    assert FeatureSelector().fit(X, mouse % 2, groups=mouse).result_.scoring == "roc_auc"


def test_a_few_extreme_targets_do_not_decide():
    X, y = planted()
    assert kept(X, np.exp(y)) == kept(X, np.append(1e6, y[1:])) == TRUE


@pytest.mark.parametrize("seed", range(4))
def test_a_random_code_of_many_levels_is_no_lure(seed):
    X, y = planted(seed=seed)
    X["ticket"] = np.random.default_rng(seed).choice([f"T{at}" for at in range(120)], len(X))
    y = np.where(X["a"].abs() > 0.7, y, -y)  # so that the trees choose
    assert kept(X, y > 0) == TRUE


def test_of_two_columns_that_replace_each_other_one_stays():
    X, y = planted()
    X["twin"] = X["a"] + np.random.default_rng(1).normal(0, 0.01, len(X))
    assert kept(X, y) in (TRUE, ["b", "c", "twin"])


def test_neither_a_seed_nor_threads_nor_the_rows_order_matter():
    X, y = planted(300)
    order = np.argsort(y)
    fits = [
        FeatureSelector().fit(X, y),
        FeatureSelector(random_state=5, n_jobs=2).fit(X, y),
        FeatureSelector().fit(X.iloc[order], y[order]),
    ]
    for other in fits[1:]:
        assert dict(other.result_.best_by_size) == dict(fits[0].result_.best_by_size)


def test_a_weight_is_a_repeated_row():
    X, y = planted(200)
    weights = np.random.default_rng(1).integers(0, 4, len(y))
    weighted = FeatureSelector().fit(X, y, sample_weight=weights)
    repeated = FeatureSelector().fit(X.loc[X.index.repeat(weights)], y.repeat(weights))
    assert weighted.result_.best == repeated.result_.best


def test_a_table_of_counts():
    X = pd.DataFrame(np.indices((2, 2, 2)).reshape(3, -1).T, columns=["y", "a", "noise"])
    y = X.pop("y")
    counts = np.where(y == X["a"], 9, 1) * np.where(y, 1, 20)
    assert FeatureSelector().fit(X, y, sample_weight=counts).result_.best.names == ("a",)
    counts = np.array([1, 90, 10, 10, 10, 10, 90, 90])  # where a is 0, the other column decides
    assert FeatureSelector().fit(X, y, sample_weight=counts).get_support().all()


@pytest.mark.filterwarnings("ignore:No model does better")
def test_walks_and_subjects_are_not_mistaken_for_signal():
    n_empty = 0
    for seed in range(5):
        random = np.random.default_rng(seed)
        walks = random.normal(size=(300, 6)).cumsum(axis=0)
        n_empty += not kept(walks[:, 1:], walks[:, 0])
        who = np.arange(300) % 40
        X = random.normal(size=(40, 6))[who] + random.normal(0, 0.3, (300, 6))
        n_empty += not FeatureSelector().fit(X, who % 2, groups=who).get_support().any()
    assert n_empty >= 9


def test_a_true_link_between_series_is_found():
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 6)).cumsum(axis=0)
    assert kept(X, X[:, 2] + random.normal(0, 0.5, 400)) == ["x2"]


def test_the_tolerance_buys_fewer_columns():
    X, y = planted()
    for tolerance, names in (0.01, TRUE), (0.15, TRUE[:2]), (0.5, TRUE[:1]):
        selector = FeatureSelector(criteria.Auto(tolerance)).fit(X, y)
        assert list(selector.result_.best.names) == names
        assert selector.score_ >= selector.result_.all_features_score - tolerance
    with pytest.raises(ValueError, match="tolerance"):
        FeatureSelector(criteria.Auto(-1)).fit(X, y)


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ({"n_features": 2}, ["a", "b"]),
        ({"n_features": (1, 2)}, ["a", "b"]),
        ({"n_features": (2, 8)}, TRUE),
        ({"keep": ["noise0"]}, [*TRUE, "noise0"]),
        ({"feature_groups": [["c", "noise1"]]}, [*TRUE, "noise1"]),
        ({"costs": {"a": 9, "b": 2, "c": 2}, "max_cost": 5}, ["b", "c"]),
        ({"adjust_for": ["a"]}, ["b", "c"]),
        ({"shortlist": 2}, ["a", "b"]),
    ],
)
def test_limits(settings, names):
    assert kept(*planted(), **settings) == names


def test_a_stopped_run_gives_its_best_so_far_and_resumes(tmp_path):
    X, y = planted()
    path = tmp_path / "work.jsonl"
    stopped = FeatureSelector(n_features=3, max_evaluations=12, checkpoint=path).fit(X, y).result_
    assert (stopped.stop_reason, list(stopped.best.names)) == ("max_evaluations", TRUE)
    resumed = FeatureSelector(n_features=3, checkpoint=path).fit(X, y).result_
    assert resumed.best == FeatureSelector(n_features=3).fit(X, y).result_.best


def test_a_wide_sparse_table_is_screened_in_each_fold(monkeypatch):
    monkeypatch.setattr(auto, "MOST_CELLS", 1)
    monkeypatch.setattr(auto, "_FEWEST_SCREENED", 30)
    random = np.random.default_rng(0)
    X = sparse.csr_array(random.poisson(0.3, (900, 400)))
    selector = FeatureSelector().fit(X, X[:, [5, 77]].sum(axis=1) + random.normal(0, 0.5, 900))
    assert selector.result_.best.features == (5, 77)
    assert sparse.issparse(selector.transform(X))
    # Screened on all rows, the best 30 of 400 would seem to explain noise.
    assert FeatureSelector(n_features=30).fit(X, random.normal(size=900)).score_ < 0


def test_a_sample_of_a_tall_table_keeps_the_rare_class(monkeypatch):
    monkeypatch.setattr(auto_rows, "_FEWEST_SAMPLED_ROWS", 300)
    monkeypatch.setattr(auto_rows, "_MOST_ROWS", 300)
    X, y = planted(5000)
    sample, [note] = auto_rows.training_rows(make_table(X, y > 5.5))
    assert (sample.n_rows, sample.target.values.sum()) == (300, (y > 5.5).sum())
    assert "300 of the rows" in note


def test_it_is_saved_whole(tmp_path):
    selector = FeatureSelector(criteria.Auto(0.01)).fit(*planted())
    selector.save(tmp_path / "saved.json")
    loaded = tamiz.load(tmp_path / "saved.json")
    assert (repr(loaded.result_), loaded.criterion.tolerance) == (repr(selector.result_), 0.01)


@pytest.mark.parametrize("n_columns", [8, 200])
def test_ridge_is_scikit_learns(n_columns):
    X, y = planted(60, n_columns)
    model = auto_models.Ridge(make_table(X, y), lambda: None)
    model.penalties = np.array([0.3])
    train, test = np.arange(45), np.arange(45, 60)
    Z = ((X - X.mean()) / X.std(ddof=0)).to_numpy()
    plain = PlainRidge(0.3 * len(train)).fit(Z[train], y[train])
    found = model.train(np.arange(X.shape[1]), (train, test), 0, lambda: None)
    np.testing.assert_allclose(found.predictions[0], plain.predict(Z[test]), atol=1e-9)


def test_the_backward_rises_are_those_of_refits():
    X, y = planted(50, 3)
    X = X.to_numpy()

    def cost(columns):
        own = X[:, columns]
        return y @ y - y @ own @ np.linalg.solve(own.T @ own + np.eye(len(columns)), own.T @ y)

    inverse = np.linalg.inv(X.T @ X + np.eye(6))
    rises, order = auto_models._backward_rises(inverse, (inverse @ X.T @ y)[:, None])
    left = list(range(6))
    for gone in order:
        plain = {own: cost([at for at in left if at != own]) - cost(left) for own in left}
        assert (gone, rises[gone]) == (min(plain, key=plain.get), pytest.approx(plain[gone]))
        left.remove(gone)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_the_scores_are_scikit_learns(n_classes):
    random = np.random.default_rng(0)
    X, y = planted(90)
    y = random.integers(n_classes, size=90) if n_classes else y
    table = make_table(X, y, sample_weight=random.uniform(1, 2, 90))
    predictions = random.integers(6, size=(3 if n_classes > 2 else 1, 90)).astype(float)
    found = Trials({}, None, [], table.target, table.rows).score(predictions, np.arange(90))
    truths = [y == code for code in range(n_classes)][-len(predictions) :] or [y]
    score = roc_auc_score if n_classes else r2_score
    pairs = zip(truths, predictions, strict=True)
    assert found == pytest.approx(
        np.mean([score(*own, sample_weight=table.weights) for own in pairs])
    )


def test_few_rows_with_many_weak_columns_keep_most_of_their_worth():
    shares = []
    for seed in range(6):
        random = np.random.default_rng(seed)
        X = random.normal(size=(120, 30))
        y = X[:, :15].sum(axis=1) + 4 * random.normal(size=120)
        shares.append(FeatureSelector().fit(X, y).get_support()[:15].mean())
    assert np.mean(shares) > 0.7


def weakly_told(seed, n_rows=60):
    """Twelve columns that each tell a little, too little for a test of its own."""
    random = np.random.default_rng(seed)
    y = np.arange(n_rows) % 2
    return random.normal(size=(n_rows, 12)) + 0.4 * y[:, None], y


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_few_rows_keep_the_many_columns_that_tell_only_together():
    sizes = [FeatureSelector().fit(*weakly_told(seed)).get_support().sum() for seed in range(20)]
    assert np.count_nonzero(sizes) >= 17
    assert np.median(sizes) >= 8


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("is_grouped", [False, True])
def test_the_joint_test_keeps_its_level_on_skewed_noise(is_grouped):
    random, p_values = np.random.default_rng(0), []
    for _ in range(150):
        units = np.arange(40) // (4 if is_grouped else 1)
        X = random.lognormal(size=(40, 6))[units] + 0.1 * random.normal(size=(40, 6))
        y = random.lognormal(size=40)[units]
        table = make_table(X, y, groups=units if is_grouped else None, task="regression")
        p_values.append(signal_p_value(auto_models.Ridge(table, lambda: None), table))
    assert np.mean(np.less_equal(p_values, 0.05)) < 0.05 + 2 * np.sqrt(0.05 * 0.95 / 150)
    assert 0.42 < np.mean(p_values) < 0.58


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_few_rows_keep_only_the_column_that_plainly_decides():
    random = np.random.default_rng(0)
    cause = random.normal(size=150)
    X = np.c_[cause, 0.17 * cause[:, None] + random.normal(size=(150, 19))]
    assert kept(X, cause + 0.1 * random.normal(size=150)) == ["x0"]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("n_groups", [4, 12])
def test_a_few_large_groups_show_an_interaction_and_no_noise(n_groups):
    random, groups = np.random.default_rng(0), np.arange(800) % n_groups
    X, levels = random.normal(size=(800, 6)), random.normal(size=(n_groups, 7))[groups]
    noise = (levels[:, 6] + random.normal(size=800)) / 2
    found = FeatureSelector().fit(X, noise + 2 * np.sign(X[:, 0] * X[:, 1]), groups=groups)
    assert found.get_support(indices=True).tolist() == [0, 1]
    assert not FeatureSelector().fit(X + levels[:, :6], noise, groups=groups).get_support().any()
