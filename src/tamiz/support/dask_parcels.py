"""Put one large object on every worker of a Dask cluster, once.

It travels as a worker plugin, which the scheduler also hands to workers that join or restart
later. As Dask's own data it would be dropped from idle workers, and sent again.
"""

import pickle
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from uuid import uuid4

import cloudpickle
from distributed import SchedulerPlugin, WorkerPlugin, get_worker
from threadpoolctl import ThreadpoolController

from tamiz.support.native_threads import one_thread

# A plugin is one message, and a message holds 2 GiB at most.
_BYTES_PER_PIECE = 1 << 28
_opening = threading.Lock()


class Parcel:
    def __init__(self, client: Any, content: Any) -> None:
        self.name = f"{_prefix(client.id)}{uuid4().hex}"
        self._client, self._content = client, content
        self._data = cloudpickle.dumps(content)
        self._starts = range(0, len(self._data), _BYTES_PER_PIECE)

    def send(self) -> None:
        data, self._data = self._data, b""
        self._client.register_plugin(_Sweeper(), name="tamiz")
        for number, start in enumerate(self._starts):
            piece = _Piece(data[start : start + _BYTES_PER_PIECE], len(self._starts))
            # The workers that are left have it, if one of them dies just now.
            with suppress(OSError):
                self._client.register_plugin(piece, name=f"{self.name}-{number}")

    def recall(self) -> None:
        for number in range(len(self._starts)):
            self._client.unregister_worker_plugin(f"{self.name}-{number}")


@contextmanager
def opened(name: str) -> Iterator[Any]:
    """In a task: a parcel's content, with the BLAS and OpenMP that it loads kept to one thread."""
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
    """Bytes, since a plugin is unpickled on the worker's event loop, which must not wait."""

    def __init__(self, data: bytes, n_pieces: int) -> None:
        self.data, self.n_pieces = data, n_pieces
        self.content: Any = None
        self.pools: Any = None


class _Sweeper(SchedulerPlugin):  # type: ignore[misc]
    """Recalls the parcels of a client that was killed before it could."""

    idempotent = True

    def remove_client(self, scheduler: Any, client: str) -> None:
        for name in scheduler.worker_plugins:
            if name.startswith(_prefix(client)):
                scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, name)


def _prefix(client_id: str) -> str:
    return f"tamiz-{client_id}-"
