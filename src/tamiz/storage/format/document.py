"""The file: one JSON object with a mark, a version, a kind and a checksum."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

from tamiz import __version__
from tamiz.storage.format.fields import DamageError, Fields, count
from tamiz.support.atomic import replacing
from tamiz.support.errors import InputError

VERSION = 1
_MARK = "tamiz"
_OPENING = 4096


def write_document(path: str | os.PathLike[str], kind: str, body: dict[str, Any]) -> None:
    content = {"format": _MARK, "version": VERSION, "kind": kind, "written_by": __version__, **body}
    text = _laid_out({**content, "sha256": _checksum(content)})
    with replacing(path) as draft:
        # A lone surrogate has no UTF-8, and Python's escape for it is also JSON's.
        draft.write_bytes(f"{text}\n".encode(errors="backslashreplace"))


def read_document(path: str | os.PathLike[str]) -> Fields:
    """The content of a file that is ours, of a known version and intact, less its checksum."""
    content = _parsed(path)
    if not isinstance(content, dict) or content.get("format") != _MARK:
        raise InputError(
            f"{path} is not a saved selection or extraction. Name a file that save (--save) wrote."
        )
    document = Fields(content)
    version = document.get("version", count)
    if version > VERSION:
        raise InputError(
            f"{path} has format version {version}, which is newer than the {VERSION} that tamiz "
            f"{__version__} reads. Install the tamiz that wrote it, or a later one."
        )
    if version == 0:
        raise DamageError("there is no version 0")
    if "sha256" in content and content.pop("sha256") != _checksum(content):
        raise DamageError("its content does not match its sha256")
    return document


@contextmanager
def reporting_damage(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except (DamageError, RecursionError) as error:
        cause = error if isinstance(error, DamageError) else "its values are nested too deeply"
        raise InputError(
            f"{path} is damaged: {cause}. Restore it from a copy, or fit and save again."
        ) from error


def _parsed(path: str | os.PathLike[str]) -> Any:
    """The JSON value; None for a file that shows no sign of being ours."""
    try:
        with Path(path).expanduser().open("rb") as file:
            opening = file.read(_OPENING)
            # A table given by mistake may be huge.
            if not opening.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{"):
                return None
            data = opening + file.read()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    try:
        return json.loads(data.decode("utf-8-sig"), parse_constant=_refuse)
    except ValueError as error:
        if f'"{_MARK}"'.encode() not in opening:
            return None
        raise DamageError(f"it is not valid JSON ({error})") from error


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON number")


def _checksum(content: dict[str, Any]) -> str:
    """Of the values, not the bytes: line ends, indentation and the order of keys may change."""
    return hashlib.sha256(
        json.dumps(content, sort_keys=True, separators=(",", ":")).encode()
    ).hexdigest()


def _laid_out(value: Any, indent: str = "") -> str:
    """A line for each field, so that people can read it; a list on one line, so it stays small."""
    if not isinstance(value, dict) or not value:
        return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    inner = f"{indent}  "
    lines = [f"{inner}{json.dumps(key)}: {_laid_out(item, inner)}" for key, item in value.items()]
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
