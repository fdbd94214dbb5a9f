"""The saved file: a JSON object with a version and a checksum, and readers that check it."""

import dataclasses
import datetime
import hashlib
import json
import math
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn, Self, TypeVar

import numpy as np
import pandas as pd

from tamiz import __version__
from tamiz.data.frames import Schema
from tamiz.utils.errors import InputError
from tamiz.utils.files import replacing

Value = TypeVar("Value")
Reader = Callable[[Any], Value]

VERSION = 1
_MARK = "tamiz"
_OPENING = 4096


class DamageError(Exception):
    """What is wrong with a file, as a clause. `reporting_damage` makes the user's error."""


class Fields:
    """A JSON object, which names the field at fault. A field that nobody asks for is ignored."""

    def __init__(self, content: Any, place: str = "") -> None:
        self.content: dict[str, Any] = exactly(dict, content)
        self._place = place

    def get(self, key: str, read: Reader[Value]) -> Value:
        if key not in self.content:
            raise DamageError(f"the field {self._place}{key} is missing")
        try:
            return read(self.content[key])
        except (ValueError, OverflowError) as error:
            raise DamageError(f"in the field {self._place}{key}, {error}") from error

    def those_given(self, readers: Mapping[str, Reader[Any]]) -> dict[str, Any]:
        """By name, those of some optional fields that the file has."""
        return {key: self.get(key, read) for key, read in readers.items() if key in self.content}

    def part(self, key: str) -> "Fields":
        return self.get(key, lambda content: Fields(content, f"{self._place}{key}."))

    def rows(self, key: str, **readers: Reader[Any]) -> list[tuple[Any, ...]]:
        """A table that is stored as one list per attribute, as `as_table` makes it."""
        table, lists = self.part(key), list[list[Any]]()
        for name, read in readers.items():
            lists.append(table.get(name, list_of(read, len(lists[0]) if lists else None)))
        return list(zip(*lists, strict=True))

    def any_rows(self, key: str, **readers: Reader[Any]) -> list[tuple[Any, ...]]:
        """The `rows` of a table that a file need not have."""
        return self.rows(key, **readers) if key in self.content else []


def as_table(rows: Collection[tuple[Any, ...]], *attributes: str) -> dict[str, list[Any]]:
    return {name: [as_plain(row[at]) for row in rows] for at, name in enumerate(attributes)}


def as_plain(value: Any) -> Any:
    """Text, numbers and sequences of them, also NumPy's, in JSON's types."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, list | tuple):
        return list(map(as_plain, value))
    return as_number(value) if isinstance(value, float) else value


def require(holds: bool, value: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"{value!r:.40} is not {what}")


_KINDS = {dict: "an object", list: "a list", str: "text", bool: "true or false"}


def exactly(kind: type[Value], value: Any) -> Value:
    require(type(value) is kind, value, _KINDS[kind])
    checked: Value = value
    return checked


def text(value: Any) -> str:
    return exactly(str, value)


def flag(value: Any) -> bool:
    return exactly(bool, value)


def count(value: Any) -> int:
    require(type(value) is int and 0 <= value < 2**63, value, "a count")
    return int(value)


def finite(value: Any) -> float:
    require(type(value) in (int, float) and math.isfinite(value), value, "a finite number")
    return float(value)


def number(value: Any) -> float:
    return float(value) if value in ("NaN", "Infinity", "-Infinity") else finite(value)


def as_number(value: float) -> float | str:
    """JSON has only finite numbers, so the others are text."""
    if math.isfinite(value):
        return float(value)
    return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"


def one_of(*choices: str) -> Reader[str]:
    def read(value: Any) -> str:
        require(value in choices, value, f"one of {', '.join(choices)}")
        return str(value)

    return read


def optional(read: Reader[Value]) -> Reader[Value | None]:
    return lambda value: None if value is None else read(value)


def list_of(read: Reader[Value], length: int | None = None) -> Reader[list[Value]]:
    def read_all(value: Any) -> list[Value]:
        items = exactly(list, value)
        if length not in (None, len(items)):
            raise ValueError(f"a list has {len(items):,} entries instead of {length:,}")
        return [read(item) for item in items]

    return read_all


def tuple_of(read: Reader[Value]) -> Reader[tuple[Value, ...]]:
    return lambda value: tuple(list_of(read)(value))


def as_name(name: Any) -> Any:
    if isinstance(name, np.number | np.bool_ | np.str_):
        name = name.item()
    if name is None or isinstance(name, str | int):
        return name
    if isinstance(name, float) and math.isfinite(name):
        return name
    if isinstance(name, tuple):
        return {"tuple": [as_name(part) for part in name]}
    if isinstance(name, datetime.date) and name is not pd.NaT:
        return {"timestamp" if isinstance(name, datetime.datetime) else "date": name.isoformat()}
    raise InputError(
        f"The column name {name!r} cannot be saved: a name must be text, a number, a date or a "
        "tuple of those. Fit on X.rename(columns=str)."
    )


def read_name(value: Any) -> Any:
    match value:
        case {"tuple": parts}:
            return tuple_of(read_name)(parts)
        case {"timestamp": moment}:
            return pd.Timestamp(text(moment))
        case {"date": day}:
            return datetime.date.fromisoformat(text(day))
    require(not isinstance(value, dict | list), value, "a name")
    return value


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
            f"{path} is not a saved selection or extraction. Name a file that `save` wrote."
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
    """JSON with a line for each field, to be readable, and each list on one line, to stay small."""
    if not isinstance(value, dict) or not value:
        return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    inner = f"{indent}  "
    lines = [f"{inner}{json.dumps(key)}: {_laid_out(item, inner)}" for key, item in value.items()]
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


@dataclass(frozen=True, eq=False)
class Columns(Schema):
    """A `Schema` as it is saved, with readers of references to its columns."""

    @classmethod
    def of(cls, schema: Schema) -> Self:
        return cls(
            **{field.name: getattr(schema, field.name) for field in dataclasses.fields(Schema)}
        )

    def as_json(self) -> dict[str, Any]:
        types = np.select([self.identifier, self.nominal], ["identifier", "nominal"], "numeric")
        return {
            "named": bool(self.has_names),
            "names": [as_name(name) for name in self.names],
            "types": types.tolist(),
        } | ({} if self.dates is None else {"dates": np.flatnonzero(self.dates).tolist()})

    @classmethod
    def read(cls, document: Fields) -> Self:
        fields, target = document.part("columns"), document.get("target", optional(text))
        names = fields.get("names", list_of(read_name))
        if not names or len(set(names)) < len(names):
            raise DamageError("the columns have no names, or repeat one")
        a_type = one_of("numeric", "nominal", "identifier")
        types = np.array(fields.get("types", list_of(a_type, len(names))))
        array, has_names = np.fromiter(names, object, len(names)), fields.get("named", flag)
        dates = None
        if "dates" in fields.content:
            dates = np.isin(np.arange(len(names)), fields.get("dates", list_of(count)))
        return cls(array, has_names, types == "nominal", types == "identifier", target, dates)

    @cached_property
    def position_of(self) -> dict[Any, int]:
        return {name: position for position, name in enumerate(self.names)}

    def read_position(self, value: Any) -> int:
        require(type(value) is int and 0 <= value < len(self.names), value, "a column's position")
        return int(value)

    def read_named(self, value: Any) -> int:
        """The position of a column that is given by its name."""
        name = read_name(value)
        require(name in self.position_of, value, "a column's name")
        return self.position_of[name]
