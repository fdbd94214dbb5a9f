"""Time limits, Ctrl-C and checkpoints."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression, RidgeClassifier

from tamiz import FeatureSelector, criteria, searches
from tamiz.engine import budget
from tamiz.engine.space import SearchSpace
from tests.problems import ScoreTable, correlated

SEARCHES = [
    "sfs", "sbs", "sffs", "sbfs", "plus-l-minus-r", "best-first", "exhaustive", "branch-and-bound",
    searches.Annealing(200), searches.Genetic(10, 5),
]  # fmt: skip
MOST_VERIFIED = 6  # the stored scores that a short search computes again on resuming
every_search = pytest.mark.parametrize("search", SEARCHES, ids=str)


class Interrupted(ScoreTable):
    def __call__(self, subset):
        if len(self.asked) == 25:
            raise KeyboardInterrupt
        return super().__call__(subset)


@every_search
def test_a_time_limit_keeps_the_best_so_far(search, monkeypatch):
    table = ScoreTable.random(9, 0, monotone=True)
    # A clock on which each evaluation takes a second.
    monkeypatch.setattr(budget, "time", SimpleNamespace(monotonic=lambda: len(table.asked)))
    result = table.fit(search, 4, time_limit=12, random_state=0)
    assert (result.stop_reason, result.proven_optimal) == ("time_limit", False)
    assert len(table.asked) <= 13
    assert result.best.features == max((one for one in table.asked if len(one) == 4), key=table)


@every_search
def test_ctrl_c_keeps_the_best_so_far_and_is_raised_again(search):
    table = Interrupted.random(9, 0, monotone=True)
    selector = table.selector(search, 4, random_state=0)
    with pytest.raises(KeyboardInterrupt):
        selector.fit(*table.data)
    assert selector.result_.stop_reason == "interrupted"
    assert selector.score_ == table.scores[selector.result_.best.features]
    assert selector.transform(table.data[0]).shape == (4, 4)


@every_search
def test_a_resumed_search_ends_as_an_unbroken_one(search, tmp_path):
    table, path = ScoreTable.random(9, 1, monotone=True), tmp_path / "search.ckpt"
    whole = table.fit(search, 4, random_state=0)
    table.asked.clear()
    for _ in range(2):
        part = table.fit(search, 4, random_state=0, checkpoint=path, max_evaluations=9)
        assert part.stop_reason == "max_evaluations"
    path.write_bytes(path.read_bytes()[:-7])  # a torn last write
    resumed = table.fit(search, 4, random_state=0, checkpoint=path, n_jobs=2)
    assert dict(resumed.best_by_size) == dict(whole.best_by_size)
    # An enumeration notes its count when a batch ends, and a stop cuts a batch short.
    steps = whole.trace.columns.drop(["n_evaluations"] if search == "exhaustive" else [])
    assert resumed.trace[steps].equals(whole.trace[steps])
    assert resumed.n_evaluations == whole.n_evaluations
    assert len(table.asked) <= whole.n_evaluations + 3 + 2 * MOST_VERIFIED


def test_an_unseeded_search_resumes_with_its_first_seed(tmp_path):
    table, path = ScoreTable.random(9, 1), tmp_path / "search.ckpt"
    first = table.fit(searches.Annealing(200), 4, checkpoint=path)
    table.asked.clear()
    written = path.read_bytes()
    assert table.fit(searches.Annealing(200), 4, checkpoint=path).trace.equals(first.trace)
    assert path.read_bytes() == written
    assert len(table.asked) <= MOST_VERIFIED


@pytest.mark.parametrize(
    ("criterion", "search", "p", "budget"),
    [
        ("mahalanobis", "branch-and-bound", 38, 15_000),
        ("r2", "exhaustive", 20, 50_000),
        ("cfs", "sffs", 30, 100),
        (criteria.Embedded(LogisticRegression()), "eliminate", 20, 4),
    ],
)
def test_a_compiled_search_resumes(criterion, search, p, budget, tmp_path):
    X, y = correlated(120, p, 0)
    whole = FeatureSelector(criterion, search, 10).fit(X, y).result_
    selector = FeatureSelector(
        criterion, search, 10, checkpoint=tmp_path / "search.ckpt", max_evaluations=budget
    )
    n_runs = 1
    while selector.fit(X, y).result_.stop_reason != "completed":
        n_runs += 1
        assert n_runs < 3 * whole.n_evaluations / budget
    assert n_runs > 1
    assert selector.result_.best.features == whole.best.features
    assert selector.result_.proven_optimal == whole.proven_optimal


KILLED = """
import os, sys
from tamiz import FeatureSelector
from sklearn.datasets import load_wine
calls = []
def spread(X, y):
    calls.append(1)
    if len(calls) == int(sys.argv[2]):
        os._exit(9)
    return float(X[y == 0].std(axis=0).prod() ** -0.1)
found = FeatureSelector(spread, "sffs", 5, checkpoint=sys.argv[1]).fit(*load_wine(return_X_y=True))
print(found.result_.n_evaluations - len(calls))
"""


def test_a_killed_process_loses_no_score(tmp_path):
    command = [sys.executable, "-c", KILLED, tmp_path / "search.ckpt"]
    assert subprocess.run([*command, "30"]).returncode == 9
    assert len(command[-1].read_text().splitlines()) == 1 + 29
    spared = int(subprocess.run([*command, "0"], capture_output=True, text=True).stdout)
    assert 29 - MOST_VERIFIED <= spared < 29


def with_header(**changes):
    def change(text):
        header, rest = text.split("\n", 1)
        return f"{json.dumps(json.loads(header) | changes)}\n{rest}"

    return change


@pytest.mark.parametrize(
    ("settings", "change", "message"),
    [
        ({"n_features": 4}, str, r"other settings \(n_features\)"),
        ({"criterion": criteria.CFS(missing="separate")}, str, r"other settings \(criterion\)"),
        ({}, with_header(data="0"), "other data"),
        ({}, with_header(version=2), "format version 2.*Upgrade"),
        ({}, lambda text: "age,weight\n3,4\n", "not a tamiz checkpoint"),
        ({}, lambda text: "notes without a line end", "not a tamiz checkpoint"),
        ({}, lambda text: "[" * 100_000 + "\n", "not a tamiz checkpoint"),
        ({}, lambda text: text.replace("\n", "\n" + "[" * 100_000 + "\n", 1), "damaged at line 2"),
        ({}, lambda text: text.replace('"keys"', "keys", 1), "damaged at line 2"),
    ],
)
def test_a_foreign_checkpoint_is_refused_and_left_whole(settings, change, message, tmp_path):
    X, y, path = *correlated(120, 8, 0), tmp_path / "search.ckpt"
    selector = FeatureSelector("cfs", "sfs", 3, checkpoint=path).fit(X, y)
    path.write_text(text := change(path.read_text()))
    with pytest.raises(ValueError, match=message):
        selector.set_params(**settings).fit(X, y)
    assert path.read_text() == text


def test_a_checkpoint_notices_one_changed_cell(tmp_path):
    X, y = correlated(120, 8, 0)
    selector = FeatureSelector("cfs", "sfs", 3, checkpoint=tmp_path / "search.ckpt").fit(X, y)
    X.iloc[77, 5] += 1e-9
    with pytest.raises(ValueError, match="other data"):
        selector.fit(X, y)


STORED = {
    "scores": (("cfs", "sffs", 5), 60),
    "tree": (("mahalanobis", "branch-and-bound", 10), 5000),
    "elimination": ((criteria.Embedded(RidgeClassifier()), None, 10), 8),
}


@pytest.mark.parametrize("kind", STORED)
def test_a_checkpoint_of_version_1_resumes(kind, tmp_path):
    """Each file holds a search that was stopped after the evaluations in `STORED`."""
    (settings, n_done), data = STORED[kind], load_breast_cancer(return_X_y=True)
    path = shutil.copy(Path(__file__).parent / "checkpoints" / f"v1-{kind}.jsonl", tmp_path)
    whole = FeatureSelector(*settings, random_state=0).fit(*data).result_
    selector = FeatureSelector(*settings, random_state=0, checkpoint=path, max_evaluations=2)
    assert selector.fit(*data).result_.n_evaluations >= 0.9 * n_done
    resumed = selector.set_params(max_evaluations=None).fit(*data).result_
    assert resumed.best.features == whole.best.features


@every_search
@pytest.mark.parametrize("most", [1, 3, 10])
def test_a_resumed_search_breaks_ties_as_an_unbroken_one(search, most, tmp_path):
    table, path = ScoreTable.random(6, 0, monotone=True), tmp_path / "search.ckpt"
    table.scores.update({subset: float(len(subset)) for subset in table.scores})
    table.fit(search, 3, random_state=0, checkpoint=path, max_evaluations=most)
    resumed = table.fit(search, 3, random_state=0, checkpoint=path)
    assert resumed.best == table.fit(search, 3, random_state=0).best


def test_a_backward_search_stopped_above_its_cost_limit_keeps_its_budget():
    table = ScoreTable.random(7, 0, monotone=True)
    result = table.fit("sbs", costs=[1] * 7, max_cost=2, max_evaluations=5)
    assert (len(result.best.features), len(table.asked)) == (2, 5)


@pytest.mark.parametrize(
    "search",
    [searches.Genetic(10**9), searches.Sequential(step=6), "exhaustive"],
    ids=["breeding", "sifting long steps", "opening branches"],
)
def test_the_clock_is_read_between_scores_too(search, monkeypatch):
    """The clock ticks with each test of the limits."""
    ticks, can_complete = [], SearchSpace.can_complete
    monkeypatch.setattr(budget, "time", SimpleNamespace(monotonic=lambda: len(ticks)))
    monkeypatch.setattr(SearchSpace, "can_complete", lambda *a: ticks.append(1) or can_complete(*a))
    X, y = np.random.default_rng(0).normal(size=(10, 400)), np.arange(10) % 2
    limits = {"costs": np.arange(400) % 2 + 1, "max_cost": 7, "time_limit": 50}
    selector = FeatureSelector(lambda X, y: X.sum(), search, 6, **limits).fit(X, y)
    assert selector.result_.stop_reason == "time_limit"
    assert len(ticks) < 200


def test_a_stop_with_nothing_found_is_a_warning():
    def interrupted(X, y):
        raise KeyboardInterrupt

    selector = FeatureSelector(interrupted, "sbs")
    with pytest.warns(UserWarning, match="none is kept"), pytest.raises(KeyboardInterrupt):
        selector.fit(*load_breast_cancer(return_X_y=True))
    assert not selector.get_support().any()


@pytest.mark.parametrize(("size", "said"), [(None, "none is kept"), (2, "are arbitrary")])
def test_a_stop_before_any_score_says_one_thing_of_what_is_kept(size, said):
    class Interrupted(criteria.CFS):
        def _bind(self, *_):
            raise KeyboardInterrupt

    with pytest.warns(UserWarning, match=said) as caught, pytest.raises(KeyboardInterrupt):
        FeatureSelector(Interrupted(), "sfs", size).fit(*load_breast_cancer(return_X_y=True))
    assert len(caught) == 1


def test_a_budget_of_a_small_integer_type():
    selector = FeatureSelector("mahalanobis", "exhaustive", 3, max_evaluations=np.uint8(250))
    assert 200 < selector.fit(*load_breast_cancer(return_X_y=True)).result_.n_evaluations <= 250


@pytest.mark.parametrize(("most", "note"), [(1, "are arbitrary"), (9, "scores of its last step")])
def test_a_completed_subset_says_how_it_was_made(most, note):
    assert note in ScoreTable.random(6, 0).fit("sfs", 3, max_evaluations=most).notes[-1]


@pytest.mark.parametrize("search", ["sfs", "sffs", "best-first"])
def test_a_search_stopped_in_its_first_step_keeps_the_best_columns_that_it_scored(search):
    X, y = load_breast_cancer(return_X_y=True)
    result = FeatureSelector("r2", search, 3, max_evaluations=25).fit(X, y).result_
    alone = np.abs(np.corrcoef(X[:, :24].T, y)[-1, :-1])  # the last evaluation scores the result
    assert set(result.best.features) == set(np.argsort(alone)[-3:])
    assert "scores of its last step" in result.notes[-1]


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("most", [15, 30])
def test_a_generalised_search_stopped_in_its_first_step_uses_its_scores(direction, most):
    table, worth = ScoreTable.random(9, 0), [1, 2, 3, 9, 4, 8, 5, 7, 6]
    table.scores.update({own: float(sum(worth[at] for at in own)) for own in table.scores if own})
    size = 3 if direction == "forward" else 6
    result = table.fit(searches.Sequential(direction, step=2), size, max_evaluations=most)
    in_step = max((own for own in table.asked if len(own) in (2, 7)), key=table)
    smaller, larger = sorted((in_step, result.best.features), key=len)
    assert set(smaller) < set(larger)
    assert "scores of its last step" in result.notes[-1]
    if most == 30:
        assert set(result.best.features) == set(np.argsort(worth)[-size:])


def test_the_progress_line_counts_each_score_of_a_slow_step():
    lines = []

    class Watched(searches.Search):
        def run(self, evaluator, space):
            evaluator.objective.score = lambda _: lines.append(evaluator.status()[1]) or 1.0
            evaluator.additions((), range(3))

    ScoreTable.random(3, 0).fit(Watched(), 1)
    assert lines == ["0 subsets", "1 subset", "2 subsets"]
