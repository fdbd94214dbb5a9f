"""The threads, the seed and the stop check that all the code of one fit shares."""

import copy
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, Self, TypeVar

import joblib
import numpy as np

from tamiz.utils.arrays import Ints
from tamiz.utils.errors import check_count
from tamiz.utils.native_threads import one_blas_thread

Item = TypeVar("Item")
Answer = TypeVar("Answer")


class Context:
    """The resources of one fit. ``Context()`` is serial and never stops; close any other.

    `n_jobs` is as the user gave it, to be passed on to joblib. `poll` raises when the work must
    end, so long work calls it every few tens of milliseconds; `map` does so between items.
    """

    def __init__(
        self, n_jobs: int | None = 1, seed: int = 0, poll: Callable[[], None] = lambda: None
    ) -> None:
        self.n_jobs = n_jobs
        self.seed = seed
        self.poll = poll
        # Threads are local even when joblib's workers are a cluster's.
        cores = joblib.cpu_count()
        wanted = n_jobs or 1
        self.n_threads: int = min(wanted, cores) if wanted > 0 else max(cores + 1 + wanted, 1)
        self._pool = ThreadPoolExecutor(self.n_threads) if self.n_threads > 1 else None
        # Items that would leave cores idle in a last round start at once, and share the cores: of
        # two, three folds then take the time of one and a half. That needs all cores to be ours.
        has_all_cores = self._pool is not None and self.n_threads >= cores
        self._overflow = ThreadPoolExecutor(self.n_threads) if has_all_cores else self._pool

    def map(self, work: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
        """Apply `work` to each item on the threads, in order. `work` must not call `map`."""
        items = list(items)
        answers = []
        if self._pool is None or self._overflow is None or len(items) < 2:
            for item in items:
                self.poll()
                answers.append(work(item))
            return answers
        n_in_rounds = len(items) - len(items) % self.n_threads
        with one_blas_thread():  # the cores are taken
            futures = [self._pool.submit(work, item) for item in items[:n_in_rounds]]
            futures += [self._overflow.submit(work, item) for item in items[n_in_rounds:]]
            try:
                for future in futures:
                    self.poll()
                    answers.append(future.result())
            finally:
                for future in futures:
                    future.cancel()
        return answers

    def close(self) -> None:
        """End the threads. The context stays usable: serial, and never stopping."""
        for pool in (self._pool, self._overflow):
            if pool is not None:
                pool.shutdown(cancel_futures=True)
        self._pool = self._overflow = None
        self.n_threads, self.poll = 1, lambda: None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy in a worker process is one of many, so it is serial.
        return Context, (1, self.seed)


def slices(count: int, step: int) -> list[slice]:
    """Cut ``range(count)`` into pieces of `step` items, for `Context.map`."""
    step = max(step, 1)
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def slices_by_cost(costs: Ints, step: int) -> list[slice]:
    """Like `slices`, for items of uneven cost: each piece costs about `step`."""
    starts = np.flatnonzero(np.diff(np.cumsum(costs) // step, prepend=-1)).tolist()
    return [slice(*ends) for ends in pairwise([*starts, len(costs)])]


def seed_from(random_state: Any) -> int:
    """A seed from a user's int, generator or None. A generator is left as it was.

    None draws from NumPy's global generator, as in scikit-learn, so `np.random.seed` repeats a run.
    """
    if random_state is None:
        return int(np.random.randint(2**31 - 1))
    if isinstance(random_state, np.random.RandomState):
        return int(copy.deepcopy(random_state).randint(2**31 - 1))
    if isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(copy.deepcopy(random_state)).integers(2**31 - 1))
    check_count("random_state", random_state, least=0)
    return int(random_state) % 2**32
