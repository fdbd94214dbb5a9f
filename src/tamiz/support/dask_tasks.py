"""Run tasks on the client of joblib's Dask backend.

The tasks go to the client itself, not through `joblib.Parallel`, which scatters the table anew
for every call, and loses it with the worker that holds it.
"""

import asyncio
import math
import pickle
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, TypeVar
from uuid import uuid4
from weakref import WeakSet

import cloudpickle
import joblib
from distributed import Client, KilledWorker, rpc
from distributed.security import Security

from tamiz.support.dask_parcels import Parcel, opened
from tamiz.support.errors import ClusterError

Answer = TypeVar("Answer")

# One task runs while the next is on its way.
_TASKS_PER_WORKER = 2
_SECONDS_BETWEEN_POLLS = 0.05
_SECONDS_BETWEEN_COUNTS = 1.0
_SECONDS_FOR_A_RESTART = 60.0
_clients_with_tasks: WeakSet[Any] = WeakSet()


def connect(address: str, seconds: float) -> Any:
    """A client of the scheduler, which must answer within `seconds`."""

    async def greet() -> None:
        # A client would wait for ever at a port that is open and says nothing.
        settings = Security().get_connection_args("client")
        async with rpc(address, timeout=seconds, connection_args=settings) as scheduler:
            await asyncio.wait_for(scheduler.identity(), seconds)

    try:
        asyncio.run(greet())
        return Client(address, timeout=seconds, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        cause = f"no answer in {seconds:g} s" if isinstance(error, OSError) else error
        raise ClusterError(
            f"Cannot reach a Dask scheduler at {address!r} ({cause}). Give --scheduler the "
            "address that 'dask scheduler' prints, such as tcp://HOST:8786."
        ) from error


def got_tasks(client: Any) -> bool:
    return client in _clients_with_tasks


class Cluster:
    """One fit's use of a cluster. It makes no contact until asked; close it."""

    def __init__(self, backend: Any) -> None:
        self.backend = backend
        self._client = backend.client
        self._parcels: dict[int, Parcel] = {}
        self._n_workers = 0
        self._counted_at = self._seen_at = -math.inf

    def n_workers(self) -> int:
        """The threads of all workers, which may come and go."""
        if time.monotonic() - self._counted_at > _SECONDS_BETWEEN_COUNTS:
            with self._explaining():
                count = sum(self._client.nthreads().values())
                if not count and time.monotonic() - self._seen_at > _SECONDS_FOR_A_RESTART:
                    count = self.backend.effective_n_jobs(-1)  # waits a while for one, or raises
            self._counted_at = time.monotonic()
            if count:
                self._n_workers, self._seen_at = count, self._counted_at
        return max(self._n_workers, 1)

    def map(
        self,
        work: Callable[..., Answer],
        tasks: Iterable[tuple[Any, ...]],
        poll: Callable[[], None] = lambda: None,
    ) -> Generator[Answer]:
        """``work(*task)`` for each task, in order. Closing the stream cancels those that are left.

        A task's first argument is the large one, which each worker gets only once.
        """
        waiting, some_ended = iter(tasks), threading.Event()
        sent: deque[Any] = deque()
        try:
            while True:
                some_ended.clear()
                room = _TASKS_PER_WORKER * self.n_workers() - sum(not own.done() for own in sent)
                for task in islice(waiting, max(room, 0)):
                    sent.append(self._submit(work, task))
                    sent[-1].add_done_callback(lambda _: some_ended.set())
                if not sent:
                    return
                if sent[0].done():
                    yield self._answer(sent.popleft())
                else:
                    poll()
                    some_ended.wait(_SECONDS_BETWEEN_POLLS)
        finally:
            for future in sent:
                future.release()

    def close(self) -> None:
        while self._parcels:
            _, parcel = self._parcels.popitem()
            # A worker or a scheduler that has gone holds nothing.
            with suppress(ClusterError), self._explaining():
                parcel.recall()

    def _submit(self, work: Callable[..., Any], task: tuple[Any, ...]) -> Any:
        from sklearn import get_config  # Here, so that a scheduler need not import it.

        shared, *own = task
        call = cloudpickle.dumps((work, own, get_config()))
        is_new = id(shared) not in self._parcels
        if is_new:
            self._parcels[id(shared)] = Parcel(self._client, shared)
        parcel = self._parcels[id(shared)]
        with self._explaining():
            if is_new:
                parcel.send()
                _clients_with_tasks.add(self._client)
            options = self.backend.submit_kwargs | {"key": f"tamiz-{uuid4().hex}"}
            return self._client.submit(_run, parcel.name, call, **options)

    def _answer(self, future: Any) -> Any:
        with self._explaining():
            answer, error = future.result()
        if error is not None:
            raise error
        return answer

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        """Say what a failure of the cluster means. The errors of the work never pass here."""
        lost = ClusterError(
            "The connection to the Dask cluster was lost. With checkpoint= (--checkpoint), a "
            "search can resume where it ended."
        )
        if self._client.status != "running":
            raise lost
        try:
            yield
        except TimeoutError as error:
            raise ClusterError(
                "The Dask scheduler has no workers. Start some with: dask worker "
                f"{self._client.scheduler.address} --nworkers -1 --nthreads 1"
            ) from error
        except KilledWorker as error:
            raise ClusterError(
                "One task ended every Dask worker that tried it, as a lack of memory does. See "
                "the workers' logs, and give each more with 'dask worker --memory-limit'."
            ) from error
        except (OSError, CancelledError) as error:
            raise lost from error
        except Exception as error:  # Dask raises a bare one once its scheduler has gone
            if self._client.status != "running":
                raise lost from error
            raise ClusterError(
                f"The Dask cluster cannot take the work ({type(error).__name__}: {error}). The "
                "scheduler and the workers need the same tamiz, and the model's packages."
            ) from error


def _run(parcel: str, call: bytes) -> tuple[Any, Exception | None]:
    """One task, on one thread whatever its model asks for. Its own error is part of the answer."""
    from sklearn import config_context

    work, own, config = pickle.loads(call)
    with (
        opened(parcel) as shared,
        joblib.parallel_config(backend="sequential"),
        config_context(**config),
    ):
        try:
            return work(shared, *own), None
        except Exception as error:  # it is raised again where the task came from
            return None, error
