"""Every search with every criterion. A new one joins by its entry in the table of names."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone

import tamiz
from tamiz import FeatureSelector, criteria, searches
from tamiz.data.validation import make_table
from tamiz.engine.objective import minus, plus
from tamiz.selection.registry import CRITERIA, SEARCHES, as_search
from tests.selection.methods import NAMES, SUBSET_NAMES, criterion, mixed

SHORTER = {"annealing": {"n_steps": 200}, "genetic": {"population_size": 20}}


def can_work(chosen, search):
    tags = chosen.tags
    if search in ("rank", "eliminate"):
        return tags.scores_columns if search == "rank" else tags.retrains
    if search == "branch-and-bound":
        return tags.monotone or tags.quadratic
    return tags.scores_subsets


def test_every_public_method_has_a_name():
    assert {*CRITERIA.values(), "Function"} == set(criteria.__all__)
    assert {kind for kind, _ in SEARCHES.values()} | {"Search"} == set(searches.__all__)


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("name", NAMES)
def test_a_pair_works_or_is_refused_with_an_alternative(name, search):
    X, y = mixed()
    chosen, searcher = criterion(name), as_search(search).set_params(**SHORTER.get(search, {}))
    selector = FeatureSelector(chosen, searcher, 3, keep=["noise1"], random_state=0)
    if not can_work(chosen, search):
        with pytest.raises(ValueError, match=r"[Uu]se (the |a |`criteria)"):
            selector.fit(X, y)
        return
    before = pickle.dumps(selector.get_params())
    result = selector.fit(X, y).result_
    assert result.best.names == ("noise1", "strong", "colour") or name == "consistency"
    assert (result.criterion, result.search, result.stop_reason) == (name, search, "completed")
    assert result.best_by_size[3] == result.best
    assert list(selector.transform(X)) == list(result.best.names)
    assert result.proven_optimal == (search in ("exhaustive", "branch-and-bound"))
    if not chosen.tags.retrains:
        again = tamiz.score(chosen, X, y, selector.get_support(), random_state=0)
        assert selector.score_ == pytest.approx(again, rel=1e-9)
    assert pickle.dumps(selector.get_params()) == before
    threaded = clone(selector).set_params(n_jobs=2).fit(X, y).result_
    assert dict(threaded.best_by_size) == dict(result.best_by_size)


@pytest.mark.parametrize("name", SUBSET_NAMES)
def test_a_step_equals_the_scores_of_its_subsets_also_after_pickling(name):
    objective = criterion(name).bind(make_table(*mixed()))
    subset, others = (0, 1, 3), np.array([2, 4, 5])
    for one in (objective, pickle.loads(pickle.dumps(objective))):
        grown = [objective.score(plus(subset, [column])) for column in others]
        shrunk = [objective.score(minus(subset, [column])) for column in subset]
        assert list(one.additions(subset, others)) == pytest.approx(grown, rel=1e-10)
        assert list(one.removals(subset, np.array(subset))) == pytest.approx(shrunk, rel=1e-10)
