from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
import sklearn.ensemble  # noqa: F401 (loads BLAS and OpenMP)
from threadpoolctl import ThreadpoolController

from tamiz import FeatureSelector, assess, datasets
from tamiz.models.learners.trees import Trees
from tamiz.utils.native_threads import one_thread
from tamiz.utils.parallel import Context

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


@pytest.mark.skipif(not threads("blas"), reason="this BLAS has no limit to set")
def test_the_threads_of_a_fit_have_one_of_blas_each(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)
    with pools.limit(limits=2), Context(2) as context:
        assert context.map(threads, ["blas"] * 3) == [{1}] * 3
        assert threads("blas") == {2}


@pytest.mark.skipif(not threads("blas"), reason="this BLAS has no limit to set")
def test_the_default_method_and_the_judge_train_on_one_thread_of_blas(monkeypatch):
    seen, train = set(), Trees.train

    def watched(*arguments, **keywords):
        seen.update(threads("blas"))
        return train(*arguments, **keywords)

    monkeypatch.setattr(Trees, "train", watched)
    with pools.limit(limits=2):
        assess(FeatureSelector(), *datasets.make_xor(200, n_noise=1), cv=2)
        assert (seen, threads("blas")) == ({1}, {2})
