"""Each deterministic search against its plain definition, on tables of random scores."""

import math
from itertools import pairwise

import pytest

from tamiz import searches
from tamiz.engine.space import SearchSpace
from tamiz.searches.sequential import overshoot
from tests.naive import searches as naive
from tests.problems import ScoreTable, path_of

P = 9
SEEDS = range(8)
directions = pytest.mark.parametrize("direction", ["forward", "backward"])


def moves(path):
    return [subset for subset in path if subset]


def assert_none_twice(table, result):
    assert len(table.asked) == len(set(table.asked)) == result.n_evaluations


@directions
@pytest.mark.parametrize("step", [1, 2, 3])
def test_sequential_search(direction, step):
    for seed in SEEDS:
        table, size = ScoreTable.random(P, seed), 1 + seed
        result = table.fit(searches.Sequential(direction, step=step), size)
        expected = naive.sequential(table, P, size, direction == "forward", step)
        assert path_of(result) == moves(expected)
        assert result.best.features == expected[-1]
        assert_none_twice(table, result)


@pytest.mark.parametrize("search", ["sfs", "sbs"])
def test_a_full_run_costs_what_theory_says(search):
    result = ScoreTable.random(P, 0).fit(search, (1, P))
    assert result.n_evaluations == P * (P + 1) // 2
    assert list(result.best_by_size) == list(range(1, P + 1))


@directions
@pytest.mark.parametrize("min_gain", [None, 0.15])
def test_without_a_size_it_stops_when_no_move_pays(direction, min_gain):
    for seed in SEEDS:
        table, forward = ScoreTable.random(P, seed), direction == "forward"
        path = naive.sequential(table, P, P if forward else 1, forward)
        worth = [table(subset) - (min_gain or 0) * len(subset) for subset in path]
        end = next((at for at, (a, b) in enumerate(pairwise(worth)) if b <= a), -1)
        result = table.fit(searches.Sequential(direction, min_gain=min_gain))
        assert result.best.features == path[end]


@pytest.mark.parametrize(("add", "remove", "size"), [(2, 1, 5), (3, 1, 4), (1, 2, 4), (2, 3, 5)])
def test_plus_l_take_away_r(add, remove, size):
    for seed in SEEDS:
        table = ScoreTable.random(P, seed)
        result = table.fit(searches.PlusMinus(add, remove), size)
        assert path_of(result) == moves(naive.plus_minus(table, P, size, add, remove))
        assert result.best.features == max((s for s in table.asked if len(s) == size), key=table)
        assert_none_twice(table, result)


@directions
def test_floating_search(direction):
    forward, longest_retreat = direction == "forward", 0
    for seed in range(30):
        table, size = ScoreTable.random(P, seed), 2 + seed % 6
        result = table.fit(searches.Sequential(direction, floating=True), size)
        extra = overshoot(SearchSpace(P, size, size), forward)
        last = min(size + extra, P) if forward else max(size - extra, 1)
        path = naive.floating(table, P, last, forward)
        assert path_of(result) == moves(path)
        assert result.best.features == max((s for s in table.asked if len(s) == size), key=table)
        assert_none_twice(table, result)
        retreats = "".join("-+"[(len(b) > len(a)) == forward] for a, b in pairwise(path))
        longest_retreat = max(longest_retreat, *map(len, retreats.split("+")))
    assert longest_retreat >= 2


@pytest.mark.parametrize("search", ["sffs", "sbfs", "plus-l-minus-r", "best-first"])
def test_a_search_ends_when_all_scores_tie(search):
    table = ScoreTable(P, dict.fromkeys(naive.subsets(range(P), range(1, P + 1)), 1.0))
    assert len(table.fit(search, (2, 6)).best.features) == 2


@pytest.mark.parametrize("direction", ["forward", "backward", "both"])
@pytest.mark.parametrize("patience", [1, 5])
def test_best_first(direction, patience):
    for seed in SEEDS:
        table = ScoreTable.random(P, seed)
        result = table.fit(searches.BestFirst(direction, patience))
        expanded, best = naive.best_first(table, P, direction, patience)
        assert path_of(result) == moves(expanded)
        assert result.best.features == best
        assert_none_twice(table, result)


@pytest.mark.parametrize("direction", ["forward", "backward", "both"])
def test_best_first_without_patience_covers_the_space(direction):
    table = ScoreTable.random(7, 0)
    result = table.fit(searches.BestFirst(direction, None))
    assert (result.n_evaluations, result.proven_optimal) == (2**7 - 1, True)
    assert result.best.features == max(table.scores, key=table)


@pytest.mark.parametrize("direction", ["forward", "backward", "both"])
def test_best_first_takes_the_same_path_however_few_children_it_holds(direction, monkeypatch):
    for seed in SEEDS[:3]:
        scores = ScoreTable.random(7, seed).scores
        tied = {subset: round(score, 1) for subset, score in scores.items()}
        search, results = searches.BestFirst(direction, None), []
        for held in (7, 1):
            monkeypatch.setattr("tamiz.searches.best_first._HELD", held)
            results.append(ScoreTable(7, tied).fit(search))
        assert results[0].trace.equals(results[1].trace)


def test_best_first_leaves_a_local_maximum_where_sfs_stays():
    singles = {(0,): 5, (1,): 4, (2,): 3}
    table = ScoreTable(3, singles | {(0, 1): 3, (0, 2): 2, (1, 2): 9, (0, 1, 2): 1})
    assert table.fit("sfs").best.features == (0,)
    assert table.fit("best-first").best.features == (1, 2)


def test_exhaustive_search_scores_each_subset_once():
    for seed in SEEDS:
        table, size = ScoreTable.random(P, seed), 1 + seed
        result = table.fit("exhaustive", size)
        assert result.best.features == max(naive.subsets(range(P), [size]), key=table)
        assert result.n_evaluations == math.comb(P, size)
        assert_none_twice(table, result)


def test_branch_and_bound_on_a_monotone_function():
    n_evaluations = 0
    for seed in SEEDS:
        table, size = ScoreTable.random(P, seed, monotone=True), 1 + seed
        result = table.fit("branch-and-bound", size)
        assert result.best.features == max(naive.subsets(range(P), [size]), key=table)
        assert result.proven_optimal
        assert_none_twice(table, result)
        n_evaluations += result.n_evaluations
    assert n_evaluations < len(SEEDS) * 2**P / 2


def test_branch_and_bound_refuses_a_function_that_is_not_monotone():
    with pytest.raises(ValueError, match=r"needs a monotone criterion.*'sffs'"):
        ScoreTable.random(4, 0).fit("branch-and-bound", 2)


@pytest.mark.parametrize("search", ["sfs", "best-first", "exhaustive", "branch-and-bound"])
def test_rounding_noise_breaks_no_tie(search):
    every = naive.subsets(range(6), range(1, 7))
    scores = {subset: min(len(subset), 2) + 1e-14 * sum(subset) for subset in every}
    assert ScoreTable(6, scores, monotone=True).fit(search, (1, 4)).best.features == (0, 1)


@pytest.mark.parametrize("search", ["sfs", "sbfs", "best-first", "exhaustive", "genetic"])
def test_nan_never_wins_and_is_reported(search):
    table = ScoreTable.random(5, 0)
    table.scores |= {subset: math.nan for subset in table.scores if 0 in subset}
    with pytest.warns(UserWarning, match="scored NaN"):
        result = table.fit(search, 2, random_state=0)
    assert 0 not in result.best.features
    assert not math.isnan(result.best.score)


def test_the_trace_and_the_order_of_entry():
    table = ScoreTable.random(P, 3)
    result, path = table.fit("sfs", 4), naive.sequential(table, P, 4, True)
    assert result.trace["step"].tolist() == [1, 2, 3, 4]
    assert set(result.trace["move"]) == {"add"}
    assert result.trace["score"].tolist() == [table(subset) for subset in path[1:]]
    assert result.entry_order == tuple(({*b} - {*a}).pop() for a, b in pairwise(path))


def test_a_users_own_search():
    class LastTwo(searches.Search):
        def run(self, evaluator, space):
            scores = evaluator.additions([space.n_columns - 1], range(space.n_columns - 1))
            assert evaluator.removals([0, 1, 2], [2])[0] == evaluator.score([1, 0])
            return [int(scores.argmax()), space.n_columns - 1]

    table = ScoreTable.random(5, 0)
    result = table.fit(LastTwo(), 2)
    assert result.best.features == max(((j, 4) for j in range(4)), key=table)
    assert result.search == "LastTwo"
    with pytest.raises(ValueError, match="breaks a limit"):
        table.fit(LastTwo(), 3)
