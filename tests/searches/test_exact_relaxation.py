"""The perspective relaxation's bounds and proofs, against every subset."""

import json
import math

import numpy as np
import pytest
from scipy.signal import lfilter

from tamiz import FeatureSelector
from tamiz.data.validation import make_table
from tamiz.engine.space import SearchSpace
from tamiz.searches import rounds
from tamiz.searches.relaxation import Relaxation
from tamiz.searches.tree import FREE, IN, OUT, make_tree
from tamiz.selection.registry import as_criterion
from tamiz.utils.parallel import Context
from tests.naive import searches as naive
from tests.problems import correlated


@pytest.mark.parametrize("name", ["r2", "mahalanobis"])
@pytest.mark.parametrize("seed", range(6))
def test_no_subset_is_lost_or_above_the_bound_of_its_node(name, seed):
    X, y = correlated(60, 11, seed, 2 * (name != "r2"), n_categories=seed % 3)
    objective, size = as_criterion(name).bind(make_table(X, y)), 4 + seed % 2
    keep, groups = [(), (2,)][seed % 2], [(0, 5), (3, 4, 9)][: seed // 2]
    limits = {"costs": np.arange(11.0) % 4, "max_cost": 7} if seed > 3 else {}
    space = SearchSpace(11, 1, size, keep=keep, groups=groups, **limits)
    form = objective.quadratic_form()
    tree, n_free = make_tree(form, space, bounded=True, one_winner=True), len(space.units)
    allowed = [own for own in naive.subsets(range(11), range(1, size + 1)) if space.allows(own)]
    values = np.array([objective.score(own) for own in allowed])
    has = np.array([np.isin(space.units, own) for own in allowed])
    needed, found = np.sort(values)[-5] * (1 - 1e-9), set()
    root = np.array([FREE] * n_free + [IN] * len(keep), np.int8)
    relaxation = Relaxation(tree, root, size, form.least_eigenvalue)
    while relaxation.can_go_on:
        step = relaxation.step(needed, Context())
        found |= {space.subset(space.units[own[:n_free] == IN]) for own in step.candidates}
        is_covered = np.array([own in found for own in allowed])
        for negated, packed, _ in relaxation._open:
            status = np.frombuffer(packed, np.int8)[:n_free]
            inside = (has | (status != IN)).all(axis=1) & (~has | (status != OUT)).all(axis=1)
            assert values[inside].max(initial=0) <= -negated
            is_covered |= inside
        assert is_covered[values >= needed].all()


def hard(name, seed, p):
    random = np.random.default_rng(seed)
    X = lfilter([1], [1, -0.9], random.normal(size=(5 * p, p)), axis=1)
    signal = X[:, :: p // 8].sum(axis=1)
    y = signal + signal.std() * random.normal(size=5 * p)
    return X, y > 0 if name == "mahalanobis" else y


@pytest.fixture
def early(monkeypatch):
    """The relaxation joins at once, on any table, and does most of the work."""
    for name, value in {
        "_MOST_UNITS_WITHOUT_RELAXATION": 0,
        "_MOST_LOG10_SUBSETS_WITHOUT": 0,
        "_FIRST_WORK": 1000,
        "_MOST_WORK": 1000,
        "_SHARE_IF_TIGHTER": 1000,
        "_SHARE_IF_LOOSER": 1000,
    }.items():
        monkeypatch.setattr(rounds, name, value)
    return monkeypatch


@pytest.mark.parametrize("name", ["r2", "mahalanobis", "bic"])
@pytest.mark.parametrize("size", [6, (4, 6)])
def test_its_proof_is_that_of_exhaustive_search(name, size, early):
    # Without the floating search's start, the relaxation has to find the best subset too.
    early.setattr("tamiz.searches.exact._start_from_floating_search", lambda *_, **__: None)
    X, y = hard(name, 0, 32)
    whole, pruned = (
        FeatureSelector(name, search, size).fit(X, y).result_
        for search in ("exhaustive", "branch-and-bound")
    )
    assert pruned.proven_optimal
    assert dict(pruned.best_by_size) == dict(whole.best_by_size)


@pytest.mark.parametrize("name", ["r2", "mahalanobis"])
def test_it_narrows_the_gap_whatever_the_threads_and_survives_a_checkpoint(name, early, tmp_path):
    X, y = hard(name, 1, 80)

    def fit(most, **settings):
        selector = FeatureSelector(name, "branch-and-bound", 12, max_evaluations=most, **settings)
        return selector.fit(X, y).result_

    one, two = fit(14_000, checkpoint=tmp_path / "log"), fit(14_000, n_jobs=2)
    assert (one.best, one.upper_bound) == (two.best, two.upper_bound)
    assert fit(100, checkpoint=tmp_path / "log").upper_bound <= one.upper_bound
    early.setattr(rounds, "_MOST_UNITS_WITHOUT_RELAXATION", math.inf)
    assert one.gap < fit(14_000).gap / 2


@pytest.mark.parametrize(("p", "resumes"), [(10, True), (44, False)])
def test_a_tree_that_was_pruned_by_plain_bic_resumes_only_under_plain_bic(p, resumes, tmp_path):
    X, y = correlated(80, p, 0, 0)
    selector = FeatureSelector("bic", "branch-and-bound", 4, checkpoint=tmp_path / "log")
    best = selector.fit(X, y).result_.best
    *others, record = map(json.loads, (tmp_path / "log").read_text().splitlines())
    del record["value"]["relaxed_bound"]
    record["value"]["n_evaluations"] = 10**9
    (tmp_path / "log").write_text("".join(f"{json.dumps(own)}\n" for own in [*others, record]))
    result = selector.fit(X, y).result_
    assert (result.best, result.n_evaluations >= 10**9) == (best, resumes)
