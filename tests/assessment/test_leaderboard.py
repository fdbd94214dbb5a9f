import json
import shlex
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from typer.testing import CliRunner

from tamiz import FeatureExtractor, FeatureSelector, criteria, searches
from tamiz.assessment.codegen import python_line
from tamiz.assessment.command_line import command_line
from tamiz.assessment.holdout import Plan, try_method
from tamiz.assessment.judge import Judge
from tamiz.assessment.presets import Lineup
from tamiz.assessment.resampling import sample_of
from tamiz.cli.app import app
from tamiz.data.folds import make_folds
from tamiz.data.validation import make_table
from tamiz.models.registry import named_model
from tamiz.selection.fingerprint import describe
from tamiz.utils.errors import TamizWarning

X, y = load_wine(return_X_y=True, as_frame=True)
TABLE, TASK = make_table(X, y), "classification"
KNN = named_model("knn", TASK).set_params(kneighborsclassifier__n_neighbors=1)


def defaults(table, n_rows=None):
    whole = SimpleNamespace(n_rows=n_rows, weights=None) if n_rows else table
    return Lineup(table, make_folds(5, table), {}, None, whole).defaults()


SPELLED = {
    **defaults(TABLE),
    "tuned model": FeatureSelector(criteria.Wrapper(KNN, "f1_macro", 3), "sffs", 3),
    "gain": FeatureSelector("mahalanobis", searches.Sequential(min_gain=15)),
    "sampled": FeatureSelector(criteria.ReliefF(3, sample_size=5), n_features=4),
    "shortlist": FeatureSelector("mrmr", n_features=3, shortlist=4, shortlist_by="chi-squared"),
    "genetic": FeatureSelector("cfs", "genetic", 5, max_evaluations=30),
    "tolerance": FeatureSelector(criteria.Auto(tolerance=0.05)),
    "search alone": FeatureSelector(search="sffs", n_features=3),
    "independent": FeatureSelector("cfs", independent_rows=True),
    "kernel": FeatureExtractor("kernel-pca", 3, gamma=0.01),
}
UNSPELLED = {
    "theirs": SelectKBest(chi2, k=3),
    "unscaled model": FeatureSelector(GaussianNB(), n_features=2),
    "splitter": FeatureSelector(criteria.Wrapper(KNN, cv=KFold(3)), n_features=1),
    "forced": FeatureSelector(keep=["hue"], costs={"ash": 1.5}, max_cost=1),
    "numpy costs": FeatureSelector(costs={"ash": np.float64(1.5)}, max_cost=1),
    "series of costs": FeatureSelector(costs=pd.Series({"ash": 1.5}), max_cost=1),
    "series of names": FeatureSelector(keep=pd.Series(["hue"])),
    "labelled mask": FeatureSelector(keep=X.mean() > 100),
}


def fitted(method):
    if "random_state" in method.get_params():
        method.set_params(random_state=7)
    return method.fit(X, y)


@pytest.mark.parametrize("name", SPELLED)
def test_the_command_repeats_the_fit(name, tmp_path):
    method, path = fitted(SPELLED[name]), tmp_path / "wine.csv"
    X.assign(target=y).to_csv(path, index=False)
    words = [
        str(path) if word == "FILE" else word for word in shlex.split(command_line(method, TABLE))
    ]
    ran = CliRunner().invoke(app, [*words[1:], "--json", "-q", "-j", "1"], catch_exceptions=False)
    answer = json.loads(ran.stdout)
    assert answer["score"] == pytest.approx(method.score_)
    assert answer.get("selected", answer.get("components")) == list(method.get_feature_names_out())


@pytest.mark.parametrize("name", [*SPELLED, *UNSPELLED])
def test_the_python_line_makes_the_same_method(name):
    method, scope = (SPELLED | UNSPELLED)[name], {}
    exec(python_line(method, TABLE).removesuffix(".fit(X, y)"), scope)
    assert describe(scope["selector"]) == describe(method)


def test_the_python_line_spells_a_path_as_text():
    assert "(checkpoint='work')" in python_line(FeatureSelector(checkpoint=Path("work")), TABLE)


@pytest.mark.parametrize("name", UNSPELLED)
def test_what_has_no_flags_has_no_command(name):
    assert command_line(UNSPELLED[name], TABLE) is None


def test_a_large_table_gets_no_method_that_would_take_too_long():
    tall = defaults(TABLE, 100_000)
    assert tall["relieff top 4"].criterion.sample_size == 2000
    with pytest.warns(TamizWarning, match="No extraction"):
        assert not any("pca" in name for name in defaults(TABLE, 10**7))


def test_a_sample_keeps_every_class_in_proportion_and_in_order():
    labels = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [30_000, 9_999, 1]))
    table = make_table(np.arange(40_000.0)[:, None], labels)
    rows = sample_of(table, np.arange(40_000), 10_000, 0)
    assert np.bincount(labels[rows]).tolist() == [7500, 2500, 1]
    assert (np.diff(rows) > 0).all()
    assert rows.max() > 39_900
    rare = make_table(table.matrix, np.arange(40_000) % 40 == 0)
    rows = sample_of(rare, np.arange(40_000), 10_000, 0)
    assert np.bincount(rare.target.values[rows]).tolist() == [19_500, 500]


def p_value(X, y, groups=None):
    table = make_table(X, y, groups=groups)
    judge = Judge({"lda": LinearDiscriminantAnalysis()}, table, None, 0)
    plan = Plan(judge, make_folds(3, table))
    trials = [try_method(None, judge, fold, predict=True) for fold in plan.folds]
    return plan.p_of_chance([trial.verdict for trial in trials])


@pytest.mark.parametrize("rows_per_group", [1, 10])
def test_chance_is_rejected_no_more_often_than_stated(rows_per_group):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(36), rows_per_group)
    p_values = [
        p_value(rng.normal(size=(36, 5))[groups], (rng.permutation(36) % 2)[groups], groups)
        for _ in range(100)
    ]
    assert np.mean(np.array(p_values) < 0.05) <= 0.07
    assert min(p_values) > 1e-3


def test_a_signal_is_found_in_three_groups_of_unequal_size():
    rng = np.random.default_rng(0)
    labels, groups = rng.integers(2, size=200), np.repeat([0, 1, 2], [20, 40, 140])
    assert p_value(rng.normal(size=(200, 2)) + labels[:, None], labels, groups) < 1e-6
