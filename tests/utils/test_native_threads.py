from concurrent.futures import ThreadPoolExecutor

import pytest
import sklearn.ensemble  # noqa: F401 (loads BLAS and OpenMP)
from threadpoolctl import ThreadpoolController

from tamiz.utils.native_threads import one_thread

pools = ThreadpoolController()


def threads(api):
    return {pool["num_threads"] for pool in pools.select(user_api=api).info()}


@pytest.mark.skipif(not threads("blas"), reason="this BLAS has no limit to set")
def test_tasks_that_overlap_keep_to_one_thread_until_the_last_one_ends():
    early, late = one_thread(pools), one_thread(pools)
    with pools.limit(limits=2), ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        openmp_before = one.submit(threads, "openmp").result()
        one.submit(early.__enter__).result()
        assert one.submit(threads, "blas").result() == {1}
        other.submit(late.__enter__).result()
        one.submit(early.__exit__, None, None, None).result()
        assert one.submit(threads, "openmp").result() == openmp_before
        assert other.submit(lambda: threads("blas") | threads("openmp")).result() == {1}
        other.submit(late.__exit__, None, None, None).result()
        assert threads("blas") == {2}
        with pools.limit(limits=1):  # the process has its say again
            assert threads("blas") == {1}
