"""A log of scores on disk, against which a search replays after a kill.

The file is JSON lines. The first line says what was searched; each later one holds a batch of
subset keys and scores, or a named value. See docs/reference/formats.md.
"""

import base64
import json
import math
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

import tamiz
from tamiz.engine.cache import ScoreCache
from tamiz.utils.arrays import Array, Floats
from tamiz.utils.errors import InputError, warn
from tamiz.utils.files import replacing

FORMAT = "tamiz-checkpoint"
VERSION = 1
_WAY_OUT = "Name another file, or delete this one to start afresh."
_MALFORMED = (ValueError, KeyError, TypeError, OverflowError, RecursionError)

# Loose enough for another machine's rounding, or for a solver that started from elsewhere.
_RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE = 1e-6, 1e-12
# A model's importances move this much when a release changes its solver or its guard ridge.
TRAINING_TOLERANCE = 1e-4
# A random criterion may differ from its stored scores by this many times its repeats' range.
_REPEATS, _RANGES = 4, 20


class Outdated(BaseException):
    """Another release's checkpoint proved stale, and was emptied: run the search again.

    Like `Stop`, it passes through a search's ``except Exception``.
    """


class Checkpoint:
    """A checkpoint file, open and locked against other runs until `close`.

    A file made from other data or settings is refused. But the same call may mean something else
    in another release, so a file of another release that does not fit is copied to a backup and
    emptied, unless the user has plainly changed a setting.

    Parameters
    ----------
    path : path
    data : str
        A digest of the table.
    settings : dict
        As text, all else that decides the result.
    seed : int
        For a new file. A resumed run takes the seed of the first, which may have been drawn.
    by_release : set of str
        The settings that another release may describe differently for the same call.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        data: str,
        settings: dict[str, str],
        seed: int,
        by_release: frozenset[str] = frozenset(),
    ) -> None:
        self.path = Path(path).expanduser()
        self._place = self.path.absolute()
        self._header = {"format": FORMAT, "version": VERSION, "data": data, "settings": settings}
        self._fresh_seed, self._by_release = seed, by_release
        self._backup: Path | None = None
        self._is_writable = True
        self._forget()
        if os.path.exists(self._place) and not os.path.isfile(self._place):
            raise self._refusal("is not an ordinary file")
        self._open()
        try:
            with self._reporting("use"):
                self._read()
        except BaseException:
            self._close_file()
            raise

    @property
    def notes(self) -> tuple[str, ...]:
        if self._backup is not None:
            return (
                f"The checkpoint {self.path} is from another release of tamiz, and its scores do "
                "not hold for this call in this one. The search started afresh, and the old file "
                f"is kept as {self._backup}.",
            )
        return ("The search resumed from its checkpoint.",) if self.resumed else ()

    def log_scores(self, keys: Array, scores: Floats) -> None:
        self._append({"keys": pack(keys, "<u8"), "scores": pack(scores, "<f8")})

    def log_value(self, name: str, value: Any) -> None:
        self._append({"name": name, "value": value})

    def replace_with(self, values: dict[str, Any]) -> None:
        """Rewrite the file, whole or not at all, to hold just these values and the references."""
        if not (self._is_writable and self._is_in_place()):
            return
        values = self._references | values
        records = [self._first_record(), *({"name": n, "value": values[n]} for n in values)]
        try:
            with replacing(self._place) as draft:
                draft.write_bytes(b"".join(map(_line, records)))
                self._file.close()  # Windows replaces no open file
        except InputError as error:
            self._stop_writing(error.__cause__ or error)
        finally:
            if self._file.closed:
                self._open()

    def reference(self, name: str, compute: Callable[[], Any]) -> None:
        """Store a value that stands for the criterion, or `verify` the one that is stored."""
        if name in self.values:
            self.verify(self.values[name], compute)
            self._references[name] = self.values[name]
        else:
            self._references[name] = compute()

    def verify(
        self, stored: Any, compute: Callable[[], Any], tolerance: float = _RELATIVE_TOLERANCE
    ) -> None:
        """Compute a stored JSON value again, and `reject` the file if it comes out otherwise.

        The settings cannot show everything, such as the values that a function has captured.
        """
        old, new = _numbers(stored), _numbers(compute())
        if _agree(old, new, tolerance):
            return
        repeats = [new, *(_numbers(compute()) for _ in range(_REPEATS))]
        if any(repeat.shape != new.shape for repeat in repeats):
            return
        noise = np.ptp(np.nan_to_num(repeats, posinf=0, neginf=0), axis=0).max(initial=0)
        if not any(_agree(old, repeat, tolerance, _RANGES * noise) for repeat in repeats):
            self.reject()

    def reject(self) -> None:
        """Raise, because the stored scores are not those of this run's criterion."""
        if not self.is_from_other_release:
            raise self._refusal(
                "holds other scores than the criterion gives now, as when a value that your "
                "function reads has changed"
            )
        with self._reporting("keep a copy of"):
            self._back_up()
        raise Outdated

    def close(self) -> None:
        is_lost = not self._file.closed and not self._is_in_place()
        self._close_file()
        if is_lost:
            warn(
                f"The checkpoint {self.path} was deleted or replaced during the search, so it "
                "does not hold this run's work."
            )

    def _close_file(self) -> None:
        with suppress(OSError):  # a failed write has been reported
            self._file.close()

    def _open(self) -> None:
        import portalocker  # Here, since most fits have no checkpoint.

        with self._reporting("use"):
            self._file = self._place.open("a+b")
        try:
            portalocker.lock(self._file, portalocker.LOCK_EX | portalocker.LOCK_NB)
        except portalocker.AlreadyLocked as error:
            self._file.close()
            raise InputError(
                f"The checkpoint {self.path} is in use by a search that is still running. Name "
                "another file, or wait for that search to end."
            ) from error
        except portalocker.LockException:
            pass  # Some network file systems have no locks.

    def _is_in_place(self) -> bool:
        """Whether the path still names the open file."""
        try:
            return os.path.samestat(os.fstat(self._file.fileno()), self._place.stat())
        except OSError:
            return False

    def _append(self, record: dict[str, Any]) -> None:
        if self._is_writable:
            try:
                self._file.write(_line(record))
                self._file.flush()
            except OSError as error:
                self._stop_writing(error)

    def _stop_writing(self, error: BaseException) -> None:
        """A full disk must not cost the result. The lines that are whole can still be resumed."""
        self._is_writable = False
        warn(
            f"Cannot write the checkpoint {self.path}: {getattr(error, 'strerror', error)}. The "
            "search goes on, but its further work is not kept there."
        )

    def _first_record(self) -> dict[str, Any]:
        return self._header | {"seed": self.seed, "release": tamiz.__version__}

    def _forget(self) -> None:
        self.resumed = self.is_from_other_release = False
        self.seed = self._fresh_seed
        self.scores = ScoreCache(most_slots=math.inf)
        self.values: dict[str, Any] = {}
        self._references: dict[str, Any] = {}

    def _start_afresh(self) -> None:
        self._forget()
        self._file.seek(0)
        self._file.truncate()
        self._append(self._first_record())

    def _back_up(self) -> None:
        """Copy the file to the first free name of ``NAME.1``, ``NAME.2``, ..., and empty it."""
        names = (self._place.with_name(f"{self._place.name}.{number}") for number in count(1))
        self._backup = next(name for name in names if not os.path.lexists(name))
        self._file.seek(0)
        with replacing(self._backup) as draft, draft.open("wb") as copy:
            shutil.copyfileobj(self._file, copy)
        self._start_afresh()

    def _read(self) -> None:
        file = self._file
        file.seek(0)
        first = file.readline(1 << 26)
        known = _line(self._header)[:-2]
        if not first.endswith(b"\n") and known.startswith(first[: len(known)]):
            self._start_afresh()
            return
        if not self._header_fits(first):
            self._back_up()
            return
        whole = file.tell()
        for number, line in enumerate(iter(file.readline, b""), start=2):
            try:
                self._load(line)
                whole = file.tell()
            except _MALFORMED as error:
                # Only the last write can be torn.
                if file.read(1):
                    raise self._refusal(f"is damaged at line {number}") from error
        file.seek(whole)
        file.truncate()
        self.resumed = True

    def _load(self, line: bytes) -> None:
        if not line.endswith(b"\n"):
            raise ValueError("the line has no end")
        record = json.loads(line)
        if "keys" in record:
            scores = unpack(record["scores"], "<f8")
            self.scores.store(unpack(record["keys"], "<u8").reshape(len(scores), 2), scores)
        else:
            self.values[record["name"]] = record["value"]

    def _header_fits(self, line: bytes) -> bool:
        """True if the first line is of this search, False if a release may explain why it is not.

        Any other file is refused.
        """
        try:
            found = json.loads(line)
            is_ours, is_newer = found["format"] == FORMAT, found["version"] > VERSION
            if is_ours and not is_newer:
                data, theirs, self.seed = found["data"], dict(found["settings"]), int(found["seed"])
        except _MALFORMED:
            is_ours = False
        if not is_ours:
            raise self._refusal("is not a tamiz checkpoint")
        if is_newer:
            raise InputError(
                f"The checkpoint {self.path} has format version {found['version']}, and this tamiz "
                f"reads up to version {VERSION}. Upgrade tamiz."
            )
        self.is_from_other_release = found.get("release") != tamiz.__version__
        ours: Any = self._header["settings"]
        changed = {str(key) for key in {*ours, *theirs} if ours.get(key) != theirs.get(key)}
        has_same_data = data == self._header["data"]
        if has_same_data and not changed:
            return True
        # The same file may be read into other columns, and the limits count columns.
        if self.is_from_other_release and (not has_same_data or changed <= self._by_release):
            return False
        if changed:
            raise self._refusal(f"was made with other settings ({', '.join(sorted(changed))})")
        raise self._refusal("was made from other data")

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"The checkpoint {self.path} {cause}. {_WAY_OUT}")

    @contextmanager
    def _reporting(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(
                f"Cannot {verb} the checkpoint {self.path}: {error.strerror}."
            ) from error


def _numbers(value: Any) -> Floats:
    """The numbers in a JSON value, in an order that only its shape decides."""
    numbers, waiting = [], [value]
    while waiting:
        if isinstance(item := waiting.pop(), dict):
            waiting += [item[key] for key in sorted(item, key=str)]
        elif isinstance(item, list | tuple):
            waiting += item
        elif isinstance(item, int | float):
            numbers.append(item)
    return np.array(numbers, np.float64)


def _agree(old: Floats, new: Floats, tolerance: float, noise: float = 0.0) -> bool:
    """Whole numbers may be columns, so the relative `tolerance` is not for them."""
    if old.shape != new.shape:
        return False
    relative = np.where((old == old.round()) & (new == new.round()), 0, tolerance)
    with np.errstate(invalid="ignore"):
        allowed = relative * np.abs(np.nan_to_num(new, posinf=0, neginf=0)) + _ABSOLUTE_TOLERANCE
        is_close = np.abs(old - new) <= allowed + noise
    return bool((is_close | (old == new) | (np.isnan(old) & np.isnan(new))).all())


def _line(record: dict[str, Any]) -> bytes:
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"


def pack(array: Array, dtype: str) -> str:
    return base64.b64encode(array.astype(dtype).tobytes()).decode()


def unpack(text: str, dtype: str) -> Array:
    stored = np.frombuffer(base64.b64decode(text, validate=True), dtype)
    return stored.astype(stored.dtype.newbyteorder("="))
