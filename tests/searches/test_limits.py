"""Sizes, forced columns, groups, costs and budgets, in every subset search."""

import pytest

from tamiz import searches
from tests.naive import searches as naive
from tests.problems import ScoreTable, random_limits

P = 8
EXACT = {
    "exhaustive": "exhaustive",
    "branch-and-bound": "branch-and-bound",
    "whole best-first": searches.BestFirst(patience=None),
}
SEARCHES = EXACT | {
    **{name: name for name in ("sfs", "sbs", "sffs", "sbfs", "plus-l-minus-r", "best-first")},
    "generalised sfs": searches.Sequential(step=2),
    "generalised sbs": searches.Sequential("backward", step=2),
    "minus-plus": searches.PlusMinus(1, 2),
    "backward best-first": searches.BestFirst("backward"),
    "two-way best-first": searches.BestFirst("both"),
    "annealing": searches.Annealing(100),
    "genetic": searches.Genetic(10, 4),
}
every_search = pytest.mark.parametrize("name", SEARCHES)


@every_search
def test_no_result_breaks_a_limit(name):
    for seed in range(25):
        table, (sizes, limits, allowed) = ScoreTable.random(P, seed, True), random_limits(P, seed)
        result = table.fit(SEARCHES[name], sizes, random_state=seed, **limits)
        assert result.best.features in allowed
        assert result.best.score == table(result.best.features)
        assert len(table.asked) == len(set(table.asked))
        if name in EXACT:
            for size in {len(subset) for subset in allowed}:
                best = max((subset for subset in allowed if len(subset) == size), key=table)
                assert result.best_by_size[size].features == best


@pytest.mark.parametrize("name", ["sfs", "generalised sfs", "best-first", "exhaustive", "genetic"])
def test_a_forward_search_scores_only_what_can_grow_into_a_result(name):
    for seed in range(25):
        table, (sizes, limits, allowed) = ScoreTable.random(P, seed), random_limits(P, seed)
        table.fit(SEARCHES[name], sizes, random_state=seed, **limits)
        assert all(any({*asked} <= {*one} for one in allowed) for asked in table.asked)


@pytest.mark.parametrize("name", ["sbs", "generalised sbs", "backward best-first"])
def test_a_backward_search_scores_only_what_can_shrink_into_a_result(name):
    for seed in range(25):
        table, (sizes, limits, allowed) = ScoreTable.random(P, seed), random_limits(P, seed)
        table.fit(SEARCHES[name], sizes, **limits)
        assert all(any({*asked} >= {*one} for one in allowed) for asked in table.asked)


@every_search
def test_a_stopped_search_keeps_the_limits_and_its_budget(name):
    n_stopped = 0
    for seed in range(12):
        table, (sizes, limits, allowed) = ScoreTable.random(P, seed, True), random_limits(P, seed)
        budget = 1 + seed
        result = table.fit(SEARCHES[name], sizes, max_evaluations=budget, random_state=0, **limits)
        assert result.best.features in allowed
        assert result.best.score == max(table(one) for one in table.asked if one in allowed)
        assert len(table.asked) == result.n_evaluations <= budget
        if result.stop_reason == "max_evaluations":
            n_stopped += 1
            assert not result.proven_optimal
            assert result.upper_bound is None or result.upper_bound >= max(map(table, allowed))
    assert n_stopped


@every_search
def test_a_cost_limit_alone_decides_the_size(name):
    table, costs = ScoreTable.random(P, 1, monotone=True), dict(enumerate([3, 1, 4, 1, 5, 2, 6, 2]))
    result = table.fit(SEARCHES[name], costs=costs, max_cost=8, random_state=0)
    allowed = naive.allowed(P, range(1, P + 1), costs=costs, max_cost=8)
    assert result.best.features in ([max(allowed, key=table)] if name in EXACT else allowed)
    assert result.cost == sum(costs[column] for column in result.best.features)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_features": 9}, "asks for 9 columns, but the table has only 8"),
        ({"n_features": 0}, "at least 1"),
        ({"n_features": (5, 2)}, "from 5 down to 2"),
        ({"n_features": 0.5}, "whole number"),
        ({"n_features": 1, "keep": [0, 1]}, "forces 2 columns"),
        ({"n_features": 1, "keep": [0], "feature_groups": [[0, 1]]}, "forces 2 columns"),
        ({"n_features": 3, "feature_groups": [[0, 1, 2, 3], [4, 5, 6, 7]]}, "whole feature groups"),
        ({"feature_groups": [[0, 1], [1, 2]]}, "in two feature groups"),
        ({"n_features": 3, "costs": [2] * 8, "max_cost": 5}, "costs 6, more than `max_cost` 5"),
        ({"keep": [0], "costs": {0: 9}, "max_cost": 5}, "cost 9, more than `max_cost`"),
        ({"costs": {0: -1}, "max_cost": 5}, "The cost of 'x0'"),
        ({"max_cost": 5}, "needs `costs`"),
        ({"keep": [8]}, "positions from 0 to 7"),
        ({"n_features": 4, "shortlist": 3}, "too short"),
        ({"size_rule": "one-se"}, "needs scores in folds"),
        ({"time_limit": -1}, "time_limit"),
    ],
)
def test_limits_that_nothing_can_meet_are_refused_before_any_work(settings, message):
    table = ScoreTable.random(P, 0)
    with pytest.raises(ValueError, match=message):
        table.fit("sfs", **settings)
    assert table.asked == []


def test_costs_that_round_above_the_limit_still_fit():
    result = ScoreTable.random(3, 0, True).fit("sfs", 2, costs=[0.1, 0.2, 0.25], max_cost=0.3)
    assert result.best.features == (0, 1)
