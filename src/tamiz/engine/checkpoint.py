"""A log of scores on disk, against which a search replays after a kill.

The file is JSON lines. The first line says what was searched; each later one holds a batch of
subset keys and scores, or a named value. See docs/searches.md.
"""

import base64
import json
import math
import os
from pathlib import Path
from typing import Any

import numpy as np

from tamiz.engine.cache import ScoreCache
from tamiz.utils.arrays import Array, Floats
from tamiz.utils.errors import InputError
from tamiz.utils.files import replacing

FORMAT = "tamiz-checkpoint"
VERSION = 1
_WAY_OUT = "Name another file, or delete this one to start afresh."


class Checkpoint:
    """`data` is a digest of the table, and `settings` holds all else that decides the result.

    A resumed run takes the `seed` of the first, which may have drawn it at random.
    """

    def __init__(
        self, path: str | os.PathLike[str], data: str, settings: dict[str, str], seed: int
    ) -> None:
        self.seed = seed
        self.path = Path(path).expanduser()
        self.scores = ScoreCache(most_slots=math.inf)
        self.values: dict[str, Any] = {}
        self._header = {"format": FORMAT, "version": VERSION, "data": data, "settings": settings}
        try:
            self.resumed = self.path.exists() and self._read()
        except OSError as error:
            raise InputError(f"Cannot use the checkpoint {path}: {error.strerror}.") from error
        if not self.resumed:
            self.replace_with({})

    def log_scores(self, keys: Array, scores: Floats) -> None:
        self._append({"keys": pack(keys, "<u8"), "scores": pack(scores, "<f8")})

    def log_value(self, name: str, value: Any) -> None:
        self._append({"name": name, "value": value})

    def replace_with(self, values: dict[str, Any]) -> None:
        """Rewrite the file, whole or not at all, to hold just these values."""
        header = self._header | {"seed": self.seed}
        records = [header, *({"name": name, "value": values[name]} for name in values)]
        with replacing(self.path) as draft:
            draft.write_bytes(b"".join(map(_line, records)))

    def _append(self, record: dict[str, Any]) -> None:
        try:
            with self.path.open("ab") as file:
                file.write(_line(record))
        except OSError as error:
            raise InputError(f"Cannot write {self.path}: {error.strerror}.") from error

    def _read(self) -> bool:
        with self.path.open("r+b") as file:
            first = file.readline(1 << 26)
            known = _line(self._header)[:-2]
            if not first.endswith(b"\n") and known.startswith(first[: len(known)]):
                return False
            self._check_header(first)
            whole = file.tell()
            for number, line in enumerate(iter(file.readline, b""), start=2):
                try:
                    self._take(line)
                    whole = file.tell()
                except (ValueError, KeyError, TypeError) as error:
                    # Only the last write can be torn.
                    if file.read(1):
                        raise self._refusal(f"is damaged at line {number}") from error
            file.truncate(whole)
        return True

    def _take(self, line: bytes) -> None:
        if not line.endswith(b"\n"):
            raise ValueError("the line has no end")
        record = json.loads(line)
        if "keys" in record:
            scores = unpack(record["scores"], "<f8")
            self.scores.store(unpack(record["keys"], "<u8").reshape(len(scores), 2), scores)
        else:
            self.values[record["name"]] = record["value"]

    def _check_header(self, line: bytes) -> None:
        try:
            found = json.loads(line)
            is_ours, is_newer = found["format"] == FORMAT, found["version"] > VERSION
            if is_ours and not is_newer:
                data, theirs, self.seed = found["data"], dict(found["settings"]), int(found["seed"])
        except (ValueError, KeyError, TypeError):
            is_ours = False
        if not is_ours:
            raise self._refusal("is not a tamiz checkpoint")
        if is_newer:
            raise InputError(
                f"The checkpoint {self.path} has format version {found['version']}, and this tamiz "
                f"reads up to version {VERSION}. Upgrade tamiz."
            )
        ours: Any = self._header["settings"]
        if changed := sorted(key for key in {*ours, *theirs} if ours.get(key) != theirs.get(key)):
            raise self._refusal(f"was made with other settings ({', '.join(changed)})")
        if data != self._header["data"]:
            raise self._refusal("was made from other data")

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"The checkpoint {self.path} {cause}. {_WAY_OUT}")


def _line(record: dict[str, Any]) -> bytes:
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"


def pack(array: Array, dtype: str) -> str:
    return base64.b64encode(array.astype(dtype).tobytes()).decode()


def unpack(text: str, dtype: str) -> Array:
    stored = np.frombuffer(base64.b64decode(text, validate=True), dtype)
    return stored.astype(stored.dtype.newbyteorder("="))
