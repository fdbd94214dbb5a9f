"""The default method."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.metrics import make_scorer, mean_absolute_error

import tamiz
from tamiz import FeatureSelector, criteria
from tamiz.data.validation import make_table
from tamiz.methods.auto import sample as sampling
from tamiz.models.learners import linear, trees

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
    found = kept(X, y > 0)
    assert found[:3] == TRUE
    assert len(found) <= 4
    assert "ticket" not in found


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


def test_a_large_sparse_table_is_scored_with_all_its_columns(monkeypatch):
    monkeypatch.setattr(linear, "_MOST_DENSE_CELLS", 50_000)
    monkeypatch.setattr(trees, "_MOST_SPARSE_CELLS", 1)
    monkeypatch.setattr(trees, "_MOST_PAIRED", 30)
    random = np.random.default_rng(0)
    X = sparse.csr_array(random.poisson(0.3, (900, 400)))
    selector = FeatureSelector().fit(X, X[:, [5, 77]].sum(axis=1) + random.normal(0, 0.5, 900))
    assert selector.result_.best.features == (5, 77)
    assert sparse.issparse(selector.transform(X))
    # Chosen on all rows, the best 30 of 400 would seem to explain noise.
    assert FeatureSelector(n_features=30).fit(X, random.normal(size=900)).score_ < 0
    # Every column tells a little, so the 30 that the trees can take are far from all.
    diffuse = FeatureSelector().fit(X, X.sum(axis=1) + random.normal(0, 0.5, 900))
    assert (diffuse.result_.all_features_score > 0.9, diffuse.get_support().mean()) == (True, 1)


@pytest.fixture
def small_samples(monkeypatch):
    monkeypatch.setattr(sampling, "_FEWEST_ROWS", 1500)
    monkeypatch.setattr(sampling, "_MOST_ROWS", 1500)


@pytest.mark.usefixtures("small_samples")
def test_a_sample_keeps_the_rare_class_and_weighs_it_as_rare():
    X, y = planted(9000)
    sample = sampling.Sample.of(make_table(X, y > 5.5))
    part = sample.table
    assert (part.n_rows, part.target.values.sum()) == (1500, (y > 5.5).sum())
    assert np.average(part.target.values, weights=part.weights) == pytest.approx((y > 5.5).mean())
    assert "1,500 of the rows" in sample.notes[0]


@pytest.mark.usefixtures("small_samples")
def test_a_sample_grows_while_more_rows_help():
    random = np.random.default_rng(0)
    X = random.normal(size=(6000, 200))
    found = FeatureSelector().fit(X, X.sum(axis=1) + 14 * random.normal(size=6000)).result_
    assert (found.notes, len(found.best.features) > 190) == ([], True)


@pytest.mark.usefixtures("small_samples")
def test_a_category_of_many_levels_is_judged_from_all_rows():
    random = np.random.default_rng(0)
    X, y = planted(20_000, 1)
    shop = random.integers(2000, size=len(y))
    X["shop"], X["ticket"] = pd.Categorical(shop), pd.Categorical(random.permutation(shop))
    found = FeatureSelector().fit(X, y + 3 * random.normal(size=2000)[shop]).result_
    assert list(found.best.names) == [*TRUE, "shop"]
    assert found.all_features_score > 0.8  # the others explain 0.4


def test_money_keeps_the_columns_that_set_its_amount():
    random = np.random.default_rng(0)
    X, _ = planted(20_000, 3)
    happens = random.random(len(X)) < expit(X["a"] - 2)
    y = happens * random.gamma(2, 100 * np.exp(0.8 * X["b"] + 0.5 * X["c"]))
    found = FeatureSelector().fit(X, y).result_
    assert (list(found.best.names), found.scoring) == (TRUE, "d2_tweedie")
    assert tamiz.assess(FeatureSelector(), X[:4000], y[:4000], cv=2).scoring == "d2_tweedie"


def test_stray_labels_change_nothing_and_are_named():
    X, y = planted()
    labels = np.where(y > 0, "yes", "no").astype(object)
    clean = FeatureSelector().fit(X[4:], labels[4:]).result_
    labels[:4] = "unknown"
    with pytest.warns(UserWarning, match="4 rows whose target is 'unknown'"):
        found = FeatureSelector().fit(X, labels).result_
    assert (found.best, found.scoring) == (clean.best, "roc_auc")


def test_a_tiny_class_that_a_column_marks_is_no_stray():
    X, y = planted(1000)
    labels = np.where(y > 0, "yes", "no").astype(object)
    labels[::56], X.loc[::56, "noise0"] = "rare", X["noise0"][::56] + 8
    assert "noise0" in kept(X, labels)


def test_a_subjects_number_in_a_sparse_table_makes_the_groups():
    random = np.random.default_rng(0)
    donors = np.repeat(np.arange(20), 30)
    counts = random.poisson(random.gamma(0.3, 1, (20, 60))[donors])
    X, y = sparse.csr_array(np.c_[donors, counts]), random.permutation(20)[donors] % 2
    with pytest.warns(UserWarning, match="none is kept"):
        assert not FeatureSelector().fit(X, y).get_support().any()


def test_a_rare_class_keeps_its_column():
    X, y = planted(8000)
    labels = np.where(X["a"] + y > 0, "yes", "no").astype(object)
    labels[np.random.default_rng(1).random(len(y)) < expit(1.5 * X["noise0"] - 6)] = "rare"
    assert "noise0" in kept(X, labels)


@pytest.mark.parametrize("make", [np.array, pd.DataFrame, sparse.csr_array])
def test_the_order_of_the_columns_changes_nothing(make):
    random = np.random.default_rng(0)
    X = (random.normal(size=(200, 4)) @ random.normal(size=(4, 30)) > 1) * 1.0
    X[:, ::2] *= random.normal(2, 1, (200, 15))
    y, order = X[:, :6].sum(axis=1) + random.normal(size=200) > 2, random.permutation(30)
    one, other = (FeatureSelector().fit(make(table), y) for table in (X, X[:, order]))
    assert one.get_support()[order].tolist() == other.get_support().tolist()
    assert one.score_ == pytest.approx(other.score_)


def test_with_costs_the_cheapest_set_wins():
    X, y = planted()
    X["cheap"] = X["a"] + np.random.default_rng(1).normal(0, 0.05, len(X))
    costs = dict.fromkeys(X, 1) | {"a": 500, "b": 900}
    assert kept(X, y) == TRUE
    assert kept(X, y, costs=costs) == ["b", "c", "cheap"]


@pytest.mark.parametrize(
    ("is_number", "scoring"),
    [
        (False, "neg_log_loss"),
        (False, "average_precision"),
        (True, "neg_mean_poisson_deviance"),
        (True, make_scorer(mean_absolute_error, greater_is_better=False)),
    ],
)
def test_the_users_scoring_holds_through_assess(is_number, scoring):
    X, y = planted()
    y = np.exp(y / 8) if is_number else y > 1
    found = tamiz.assess(FeatureSelector(criteria.Auto(scoring=scoring)), X, y, cv=3)
    result = found.selector.result_
    assert list(result.best.names) == TRUE
    assert (found.scoring, found.model) == (result.scoring, result.model)
    assert found.score == pytest.approx(result.best.score, rel=0.1)
    assert found.chance_score == pytest.approx(result.chance_score, rel=0.02)


def test_select_assess_and_compare_give_one_score_with_accuracy_beside_it():
    X, y = planted()
    found = tamiz.assess(FeatureSelector(), X, y > 0, cv=3)
    result = found.selector.result_
    compared = tamiz.compare(X, y > 0, methods=["auto"], cv=3)
    assert result.scoring == found.scoring == compared.scoring == "roc_auc"
    assert result.model == found.model == "logistic regression"
    assert found.scores_beside["accuracy"] == pytest.approx(result.scores_beside["accuracy"], 0.03)
    assert "Accuracy" in dict(result.facts())


def test_a_notebook_shows_the_importances_and_the_curve():
    X, y = planted()
    page = FeatureSelector().fit(X.rename(columns={"a": "<a>"}), y).result_._repr_html_()
    assert all(text in page for text in ("Importance", "&lt;a&gt;", "3 (kept)"))


def test_a_few_rows_of_spectra_keep_some_bands():
    """The largest axes of the columns tell nothing, and a small one tells."""
    random = np.random.default_rng(0)
    y, bands = random.normal(size=30), np.linspace(0, 1, 100)
    baselines = random.normal(0, 30, (30, 3)) @ np.vander(bands, 3).T
    X = (
        baselines
        + np.outer(y, np.exp(-200 * (bands - 0.4) ** 2))
        + random.normal(0, 0.1, (30, 100))
    )
    selector = FeatureSelector().fit(X, y)
    assert (selector.get_support().any(), selector.score_ > 0.8) == (True, True)


def test_it_is_saved_whole(tmp_path):
    selector = FeatureSelector(criteria.Auto(0.01)).fit(*planted())
    selector.save(tmp_path / "saved.json")
    loaded = tamiz.load(tmp_path / "saved.json")
    assert (repr(loaded.result_), loaded.criterion.tolerance) == (repr(selector.result_), 0.01)


def test_few_rows_with_many_weak_columns_keep_most_of_their_worth():
    shares = []
    for seed in range(6):
        random = np.random.default_rng(seed)
        X = random.normal(size=(120, 30))
        y = X[:, :15].sum(axis=1) + 4 * random.normal(size=120)
        shares.append(FeatureSelector().fit(X, y).get_support()[:15].mean())
    assert np.mean(shares) > 0.7


def test_one_column_among_many_is_found_in_few_rows():
    tables = [np.random.default_rng(seed).normal(size=(100, 101)) for seed in range(8)]
    assert sum("x0" in kept(X[:, :-1], 0.6 * X[:, 0] + X[:, -1]) for X in tables) >= 7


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
def test_skewed_noise_keeps_something_at_the_level_of_the_test(is_grouped):
    random, is_kept = np.random.default_rng(0), []
    for _ in range(60):
        units = np.arange(40) // (4 if is_grouped else 1)
        X = random.lognormal(size=(40, 3))[units] + 0.1 * random.normal(size=(40, 3))
        y = random.lognormal(size=40)[units] - 1
        selector = FeatureSelector(task="regression").fit(X, y, units if is_grouped else None)
        is_kept.append(selector.get_support().any())
    assert np.mean(is_kept) < 0.05 + 2 * np.sqrt(0.05 * 0.95 / 60)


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


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_panel_keeps_its_true_column_and_more_often_than_not_no_walk():
    months, n_exact = np.tile(np.arange(60), 20), 0
    for random in map(np.random.default_rng, range(8)):
        X = pd.DataFrame(random.normal(size=(60, 4)).cumsum(axis=0)[months]).add_prefix("walk")
        X = X.assign(x=random.normal(size=1200), store=np.repeat(list("abcdefghijklmnopqrst"), 60))
        y = X["x"] + 0.3 * X.pop("walk0") + random.normal(size=1200)
        names = FeatureSelector().fit(X, y, time=months).result_.best.names
        assert "x" in names
        n_exact += names == ("x",)
    assert n_exact > 8 / 2


def test_one_amount_among_predicted_zeros_does_not_ruin_the_score():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(500, 3)), columns=TRUE)
    y = np.where(X["a"] > 0.4, 1 + random.poisson(np.exp(1 + X["b"])), 0)
    y[X["a"].argmin()] = 12
    found = tamiz.assess(FeatureSelector(), X, y, random_state=0)
    assert found.scoring == "d2_tweedie"
    assert found.score > 0.5


def test_a_file_sorted_by_a_count_is_shuffled():
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 4))
    y = random.poisson(np.exp(0.6 * X[:, 0])).clip(0, 7)
    table = make_table(X[np.argsort(y, kind="stable")], np.sort(y), takes_quantity=True)
    assert table.rows.is_sorted
    assert not table.target.is_classification


@pytest.mark.parametrize("gap", [None, 1])
def test_a_short_panel_is_assessed_and_its_units_tell(gap):
    random = np.random.default_rng(0)
    shops, years = np.divmod(np.arange(40 * 7), 7)
    X = pd.DataFrame({"shop": [f"S{at}" for at in shops], "year": 2000 + years})
    X["region"], X["price"] = [f"R{at % 4}" for at in shops], random.normal(size=len(X))
    y = 3 * random.normal(size=40)[shops] + X["price"] + random.normal(size=len(X))
    found = tamiz.assess(FeatureSelector(gap=gap), X, y, time="year", random_state=0)
    assert found.score > 0.5
    assert tamiz.explain(found.selector, X, y, time="year").loc["shop", "reason"] == "relevant"


def test_a_telling_category_of_very_many_levels_needs_no_indicators():
    random = np.random.default_rng(0)
    X, y = planted(n_rows=50_000, n_noise=2)
    shops = random.integers(20_000, size=len(X))
    X["shop"] = pd.Categorical(shops)
    y += 2 * random.normal(size=20_000)[shops]
    assert kept(X, y, independent_rows=True) == [*TRUE, "shop"]


def spreads(random):
    """One column tells by its mean, and four by their spread, which F does not see."""
    y = np.arange(120) % 2
    X = random.normal(size=(120, 8))
    X[:, 0] += y
    X[:, 1:5] *= 1 + 0.7 * y[:, None]
    return X, y, None


def shifting_slopes(random):
    """A series in which the slopes wander, so that the curve over the sizes is bumpy."""
    X = random.normal(size=(300, 30))
    slopes = np.eye(30)[0] + 0.03 * random.normal(size=X.shape).cumsum(axis=0)
    return X, (X * slopes).sum(axis=1) + random.normal(size=300), np.arange(300)


@pytest.mark.parametrize("make", [spreads, shifting_slopes], ids=["second try", "margin"])
def test_no_step_after_the_choice_of_size_gives_up_the_score(make):
    for seed in range(8):
        X, y, time = make(np.random.default_rng(seed))
        result = FeatureSelector().fit(X, y, time=time).result_
        assert not result.best.features or result.best.score >= result.all_features_score - 0.012
