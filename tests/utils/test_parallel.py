import threading

import joblib
import pytest

from tamiz.utils.parallel import Context


@pytest.mark.parametrize(("n_cores", "n_at_once"), [(2, 3), (8, 2)])
def test_an_odd_item_starts_at_once_only_if_all_cores_may_be_used(n_cores, n_at_once, monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: n_cores)
    together = threading.Barrier(n_at_once, timeout=10)

    def work(item):
        if item < n_at_once:
            together.wait()
        return item, threading.get_ident()

    with Context(2) as context:
        items, threads = zip(*context.map(work, range(3)), strict=True)
    assert items == (0, 1, 2)
    assert len(set(threads)) == n_at_once
