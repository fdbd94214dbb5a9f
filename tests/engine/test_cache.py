"""The trace and the cache stay bounded, however long a search runs."""

import numpy as np

from tamiz.engine.archive import KEPT_AT_EACH_END, Trace
from tamiz.engine.cache import ScoreCache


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
    cache, stored = ScoreCache(most_slots=1 << 12), np.arange(20_000.0)
    for some in np.split(np.arange(20_000), 200):
        cache.store(keys[some], stored[some])
    scores, known = np.zeros(20_000), np.zeros(20_000, bool)
    cache.look_up(keys, scores, known)
    assert known[-2000:].all()
    assert known.sum() <= 1 << 12
    np.testing.assert_array_equal(scores[known], stored[known])
