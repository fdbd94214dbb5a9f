"""The trace and the cache stay bounded, however long a search runs."""

import numpy as np
import pytest

from tamiz import searches
from tamiz.engine import cache, evaluator
from tamiz.engine.archive import KEPT_AT_EACH_END, Trace
from tamiz.engine.cache import ScoreCache, StepCache
from tests.problems import ScoreTable


def test_a_long_trace_keeps_its_two_ends():
    trace, n_steps = Trace(), 5 * KEPT_AT_EACH_END
    for step in range(n_steps):
        trace.go_to((step % 3,), step, step)
    frame = trace.frame(np.array(["a", "b", "c"], object))
    assert len(frame) == 2 * KEPT_AT_EACH_END
    assert frame["step"].iloc[[0, -1]].tolist() == [1, n_steps]
    assert frame.loc[1, ["move", "added", "removed"]].tolist() == ["swap", ("b",), ("a",)]


def test_a_full_cache_forgets_old_scores_and_confuses_none():
    keys = np.random.default_rng(0).integers(1, 2**63, (20_000, 2)).astype(np.uint64)
    table, stored = ScoreCache(most_slots=1 << 12), np.arange(20_000.0)
    for some in np.split(np.arange(20_000), 200):
        table.store(keys[some], stored[some])
    scores, known = np.zeros(20_000), np.zeros(20_000, bool)
    table.look_up(keys, scores, known)
    assert known[-2000:].all()
    assert known.sum() <= 1 << 12
    np.testing.assert_array_equal(scores[known], stored[known])


@pytest.mark.parametrize("wide", [2, 6])
@pytest.mark.parametrize(
    "search",
    ["sffs", "sbfs", "plus-l-minus-r", "branch-and-bound", searches.BestFirst("both", 40)],
    ids=str,
)
def test_steps_kept_whole_spare_the_same_evaluations(search, wide, monkeypatch):
    for seed in range(3):
        table = ScoreTable.random(9, seed, monotone=search == "branch-and-bound")
        hashed, asked = table.fit(search, 5), table.asked.copy()
        table.asked.clear()
        with monkeypatch.context() as patch:
            patch.setattr(evaluator, "WIDE_STEP", wide)
            assert table.fit(search, 5).trace.equals(hashed.trace)
        assert table.asked == asked


def test_the_oldest_whole_step_is_forgotten(monkeypatch):
    monkeypatch.setattr(cache, "_MOST_STEPS", 2)
    steps, scores, known = StepCache(), np.zeros(4), np.zeros(4, bool)
    for first in range(3):
        steps.store((first,), np.array([5]), np.array([first + 0.5]), 7)
    steps.look_up_each([(0, 5), (1, 5), (2, 5), (2, 6)], scores, known)
    assert (known.tolist(), scores[1:3].tolist()) == ([False, True, True, False], [1.5, 2.5])
