"""The moves that a search space offers, and its count, against a list of all allowed subsets."""

import numpy as np
import pytest

from tamiz.data.validation import make_table
from tamiz.engine.space import log10_subsets, say_count
from tamiz.selection.constraints import make_space
from tests.problems import ScoreTable, random_limits


@pytest.mark.parametrize("seed", range(30))
def test_a_move_is_offered_if_and_only_if_it_can_lead_to_a_result(seed):
    sizes, limits, allowed = random_limits(8, seed)
    given = [limits.get(name) for name in ("keep", "feature_groups", "costs", "max_cost")]
    space = make_space(make_table(*ScoreTable(8, {}).data), sizes, *given, [])
    for subset in (space.keep, *allowed[::5], space.everything):
        above = {j for one in allowed if {*one} >= {*subset} for j in one} - {*subset}
        below = {j for one in allowed if {*one} <= {*subset} for j in {*subset} - {*one}}
        assert set(space.columns(space.addable(subset))) == above
        assert set(space.columns(space.removable(subset))) == below
    count = round(10 ** log10_subsets(space))
    assert count >= len(allowed) if "max_cost" in limits else count == len(allowed)


@pytest.mark.parametrize(("log10", "text"), [(3, "1,000"), (17.073, "1.2e17"), (11.9999, "1.0e12")])
def test_a_count_in_words(log10, text):
    assert say_count(log10) == text


@pytest.mark.parametrize("seed", range(30))
def test_filling_takes_each_unit_in_turn_that_can_still_lead_to_a_result(seed):
    sizes, limits, allowed = random_limits(8, seed)
    given = [limits.get(name) for name in ("keep", "feature_groups", "costs", "max_cost")]
    space = make_space(make_table(*ScoreTable(8, {}).data), sizes, *given, [])
    order = np.random.default_rng(seed).permutation(space.units)
    for size in range(max(space.min_size, 1), space.max_size + 1):
        taken = []
        for unit in order.tolist():
            grown = {*space.subset([*taken, unit])}
            if len(space.subset(taken)) < size and any(grown <= {*one} for one in allowed):
                taken.append(unit)
        assert space.fill(order, size).tolist() == taken
