"""A checkpoint serves one run at a time, and its scores are used only where they still hold."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tamiz import FeatureSelector, criteria
from tamiz.criteria.covariance_bic import Penalised
from tests.selection.released_calls import FOLDER, calls, table

X, AMOUNT, Y = table()
STALE = "other scores than the criterion gives now"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "search.ckpt"


def spread(penalty=0.0, above=0, during=lambda: None):
    def score(X, y):
        during()
        return float(X.std(axis=0).sum()) - penalty * max(X.shape[1] - above, 0)

    return score


def once(action):
    waiting = [action]
    return lambda: waiting and waiting.pop()()


def test_a_checkpoint_in_use_is_refused(path):
    def second_run():
        with pytest.raises(ValueError, match="still running"):
            FeatureSelector(spread(), "sfs", 2, checkpoint=path).fit(X, Y)

    for _ in range(2):
        FeatureSelector(spread(during=once(second_run)), "sfs", 2, checkpoint=path).fit(X, Y)


@pytest.mark.skipif(os.name != "posix", reason="an open file cannot be deleted")
@pytest.mark.parametrize("search", ["sfs", "exhaustive"])
def test_a_search_never_writes_to_a_file_that_took_its_checkpoints_place(search, path, monkeypatch):
    written, score = [], Penalised.score

    def second_run():
        path.unlink()
        FeatureSelector(spread(), "sfs", 2, checkpoint=path).fit(X, Y)
        written.append(path.read_bytes())

    during = once(second_run)
    monkeypatch.setattr(Penalised, "score", lambda *given: during() or score(*given))
    with pytest.warns(UserWarning, match="deleted or replaced"):
        FeatureSelector("bic", search, 3, checkpoint=path).fit(X, AMOUNT)
    assert [path.read_bytes()] == written


@pytest.mark.parametrize("search", ["sfs", "sffs", "best-first", "exhaustive", "annealing"])
@pytest.mark.parametrize("most", [None, 12])
def test_a_closure_with_other_values_is_refused(search, most, path):
    settings = {"checkpoint": path, "max_evaluations": most, "random_state": 0}
    FeatureSelector(spread(0.1), search, 3, **settings).fit(X, Y)
    written = path.read_bytes()
    with pytest.raises(ValueError, match=STALE):
        FeatureSelector(spread(0.2), search, 3, **settings).fit(X, Y)
    assert path.read_bytes() == written


@pytest.mark.parametrize("most", [None, 25])
def test_scores_that_differ_only_late_in_the_search_are_noticed(most, path):
    FeatureSelector(spread(0.1, 4), "sfs", 6, checkpoint=path, max_evaluations=most).fit(X, Y)
    with pytest.raises(ValueError, match=STALE):
        FeatureSelector(spread(0.2, 4), "sfs", 6, checkpoint=path).fit(X, Y)


def test_a_random_criterion_resumes_unless_it_has_changed_by_more_than_its_noise(path):
    random = np.random.default_rng(0)

    def noisy(offset):
        return lambda X, y: X.shape[1] + offset + random.normal(0, 0.01)

    first, second = (
        FeatureSelector(noisy(0), "sfs", 3, checkpoint=path).fit(X, Y).result_ for _ in range(2)
    )
    assert second.best == first.best
    with pytest.raises(ValueError, match=STALE):
        FeatureSelector(noisy(5), "sfs", 3, checkpoint=path).fit(X, Y)


def test_an_elimination_with_another_captured_value_is_refused(path):
    def eliminate(factor):
        scoring = make_scorer(lambda y, predicted: factor * np.mean(y == predicted))
        criterion = criteria.Embedded(RidgeClassifier(), scoring)
        return FeatureSelector(criterion, None, (1, 5), checkpoint=path).fit(X, Y).result_

    assert eliminate(1).best == eliminate(1).best
    with pytest.raises(ValueError, match=STALE):
        eliminate(2)


def test_an_exact_searchs_tree_is_refused_if_the_criterion_has_changed(path, monkeypatch):
    selector = FeatureSelector("bic", "exhaustive", 3, checkpoint=path, max_evaluations=10)
    selector.fit(X, AMOUNT).fit(X, AMOUNT)
    score = Penalised.score
    monkeypatch.setattr(Penalised, "score", lambda *given: score(*given) - 1)
    with pytest.raises(ValueError, match=STALE):
        selector.fit(X, AMOUNT)


STILL_HOLD = ["wrapper", "sorted-filter", "narrow-bic"]


@pytest.mark.filterwarnings("ignore::tamiz.utils.errors.TamizWarning")
@pytest.mark.parametrize("name", calls())
def test_a_released_checkpoint_resumes_or_is_kept_aside(name, path):
    (settings, _, data), released = calls()[name], FOLDER / f"v1-{name}.jsonl"
    shutil.copy(released, path)
    whole = FeatureSelector(*settings, random_state=0).fit(*data).result_
    selector = FeatureSelector(*settings, random_state=0, checkpoint=path)
    found = selector.fit(*data).result_
    assert (found.best.features, found.n_evaluations) == (whole.best.features, whole.n_evaluations)
    assert found.best_by_size.scores == pytest.approx(whole.best_by_size.scores)
    if name in STILL_HOLD:
        assert "resumed" in found.notes[-1]
        assert list(path.parent.iterdir()) == [path]
    else:
        assert f"kept as {path}.1" in found.notes[-1]
        assert Path(f"{path}.1").read_bytes() == released.read_bytes()
    assert "resumed" in selector.fit(*data).result_.notes[-1]


def test_a_released_checkpoint_whose_named_model_has_changed_is_kept_aside(path):
    (model, *settings), _, data = calls()["wrapper"]
    shutil.copy(FOLDER / "v1-wrapper.jsonl", path)
    Path(f"{path}.1").write_text("taken")
    model = make_pipeline(StandardScaler(), model)
    selector = FeatureSelector(model, *settings, random_state=0, checkpoint=path)
    assert f"kept as {path}.2" in selector.fit(*data).result_.notes[-1]
    assert Path(f"{path}.1").read_text() == "taken"


@pytest.mark.parametrize("change", [{"n_features": 2}, {"criterion": "bic"}, {"search": "sbs"}])
def test_a_released_checkpoint_of_other_settings_is_still_refused(change, path):
    settings, _, data = calls()["sorted-filter"]
    shutil.copy(FOLDER / "v1-sorted-filter.jsonl", path)
    assert "release" not in json.loads(path.read_text().splitlines()[0])
    with pytest.raises(ValueError, match="other settings"):
        FeatureSelector(*settings, random_state=0, checkpoint=path).set_params(**change).fit(*data)


def test_a_released_elimination_that_differs_only_in_its_last_step_is_kept_aside(path):
    *lines, last, _ = (FOLDER / "v1-elimination.jsonl").read_text().splitlines(keepends=True)
    path.write_text("".join([*lines, last.replace('"dropped":[14]', '"dropped":[15]')]))
    criterion = criteria.Embedded(RidgeClassifier())
    selector = FeatureSelector(criterion, None, 10, random_state=0, checkpoint=path)
    assert "afresh" in selector.fit(*load_breast_cancer(return_X_y=True)).result_.notes[-1]


@pytest.mark.parametrize("room", [0, 1500])
@pytest.mark.parametrize("search", ["sffs", "exhaustive"])
def test_a_full_disk_costs_the_checkpoint_and_not_the_result(path, room, search):
    resource = pytest.importorskip("resource")
    selector = FeatureSelector(spread(), search, 3, checkpoint=path.with_name("roomy"))
    expected = selector.fit(X, Y).result_.best
    selector.set_params(checkpoint=path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.warns(UserWarning, match=r"Cannot write the checkpoint .*search\.ckpt"):
            selector.fit(X, Y)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert selector.result_.best == expected
    assert selector.fit(X, Y).result_.best == expected
