"""Run tasks on a Dask cluster, with the table broadcast to each worker once.

It travels as a worker plugin, which the scheduler also hands to workers that join or restart
later. As Dask's own data it would be dropped from idle workers, and sent again.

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
from distributed import Client, KilledWorker, SchedulerPlugin, WorkerPlugin, get_worker, rpc
from distributed.security import Security
from threadpoolctl import ThreadpoolController

from tamiz.utils.errors import ClusterError
from tamiz.utils.native_threads import one_thread

# A plugin is one message, and a message holds 2 GiB at most.
_BYTES_PER_PIECE = 1 << 28
_opening = threading.Lock()

Answer = TypeVar("Answer")

# One task runs while the next is on its way.
_TASKS_PER_WORKER = 2
_SECONDS_BETWEEN_POLLS = 0.05
_SECONDS_BETWEEN_COUNTS = 1.0
_SECONDS_FOR_A_RESTART = 60.0
_clients_with_tasks: WeakSet[Any] = WeakSet()


class Broadcast:
    """A large object that every worker holds, from `send` until `recall`."""

    def __init__(self, client: Any, content: Any) -> None:
        self.name = f"{_prefix(client.id)}{uuid4().hex}"
        self._client, self._content = client, content
        self._data = cloudpickle.dumps(content)
        self._starts = range(0, len(self._data), _BYTES_PER_PIECE)

    def send(self) -> None:
        data, self._data = self._data, b""
        self._client.register_plugin(_Cleanup(), name="tamiz")
        for number, start in enumerate(self._starts):
            piece = _Piece(data[start : start + _BYTES_PER_PIECE], len(self._starts))
            # The workers that are left have it, if one of them dies just now.
            with suppress(OSError):
                self._client.register_plugin(piece, name=f"{self.name}-{number}")

    def recall(self) -> None:
        for number in range(len(self._starts)):
            self._client.unregister_worker_plugin(f"{self.name}-{number}")


@contextmanager
def received(name: str) -> Iterator[Any]:
    """In a task: a broadcast's content, with its BLAS and OpenMP kept to one thread."""
    plugins = get_worker().plugins
    first = plugins[f"{name}-0"]
    with _opening:
        if first.pools is None:
            pieces = [plugins[f"{name}-{number}"] for number in range(first.n_pieces)]
            first.content = pickle.loads(b"".join(piece.data for piece in pieces))
            for piece in pieces:
                piece.data = b""
            first.pools = ThreadpoolController()  # now that the model's libraries are loaded
    with one_thread(first.pools):
        yield first.content


class _Piece(WorkerPlugin):  # type: ignore[misc]
    """Part of a pickled broadcast. A task unpickles it, so the worker's event loop need not."""

    def __init__(self, data: bytes, n_pieces: int) -> None:
        self.data, self.n_pieces = data, n_pieces
        self.content: Any = None
        self.pools: Any = None


class _Cleanup(SchedulerPlugin):  # type: ignore[misc]
    """Recalls the broadcasts of a client that was killed before it could."""

    idempotent = True

    def remove_client(self, scheduler: Any, client: str) -> None:
        for name in scheduler.worker_plugins:
            if name.startswith(_prefix(client)):
                scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, name)


def _prefix(client_id: str) -> str:
    return f"tamiz-{client_id}-"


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
            f"Cannot reach a Dask scheduler at {address!r} ({cause}). Give the "
            "address that 'dask scheduler' prints, such as tcp://HOST:8786."
        ) from error


def got_tasks(client: Any) -> bool:
    """Whether any work was sent through this client."""
    return client in _clients_with_tasks


class Cluster:
    """One fit's use of a cluster. It makes no contact until asked; close it."""

    def __init__(self, backend: Any) -> None:
        self.backend = backend
        self._client = backend.client
        self._broadcasts: dict[int, Broadcast] = {}
        self._n_workers = 0
        self._counted_at = self._seen_at = -math.inf

    def n_workers(self) -> int:
        """The threads of all workers, which may come and go."""
        if time.monotonic() - self._counted_at > _SECONDS_BETWEEN_COUNTS:
            with self._as_cluster_error():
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
                room = _TASKS_PER_WORKER * self.n_workers() - sum(
                    not future.done() for future in sent
                )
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
        while self._broadcasts:
            _, broadcast = self._broadcasts.popitem()
            # A worker or a scheduler that has gone holds nothing.
            with suppress(ClusterError), self._as_cluster_error():
                broadcast.recall()

    def _submit(self, work: Callable[..., Any], task: tuple[Any, ...]) -> Any:
        from sklearn import get_config  # Here, so that a scheduler need not import it.

        shared, *arguments = task
        call = cloudpickle.dumps((work, arguments, get_config()))
        is_new = id(shared) not in self._broadcasts
        if is_new:
            self._broadcasts[id(shared)] = Broadcast(self._client, shared)
        broadcast = self._broadcasts[id(shared)]
        with self._as_cluster_error():
            if is_new:
                broadcast.send()
                _clients_with_tasks.add(self._client)
            options = self.backend.submit_kwargs | {"key": f"tamiz-{uuid4().hex}"}
            return self._client.submit(_run, broadcast.name, call, **options)

    def _answer(self, future: Any) -> Any:
        with self._as_cluster_error():
            answer, error = future.result()
        if error is not None:
            raise error
        return answer

    @contextmanager
    def _as_cluster_error(self) -> Iterator[None]:
        """Turn a failure of the cluster itself, not of a task's work, into a `ClusterError`."""
        lost = ClusterError(
            "The connection to the Dask cluster was lost. With `checkpoint`, a "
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


def _run(broadcast: str, call: bytes) -> tuple[Any, Exception | None]:
    """One task, on one thread whatever its model asks for. Its own error is part of the answer."""
    from sklearn import config_context

    work, arguments, config = pickle.loads(call)
    with (
        received(broadcast) as shared,
        joblib.parallel_config(backend="sequential"),
        config_context(**config),
    ):
        try:
            return work(shared, *arguments), None
        except Exception as error:  # it is raised again where the task came from
            return None, error
