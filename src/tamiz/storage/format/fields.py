"""Read JSON values that nobody vouches for. A reader returns its value, or raises `ValueError`."""

import math
from collections.abc import Callable, Collection
from typing import Any, TypeVar

Value = TypeVar("Value")
Reader = Callable[[Any], Value]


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

    def part(self, key: str) -> "Fields":
        return self.get(key, lambda content: Fields(content, f"{self._place}{key}."))

    def rows(self, key: str, **readers: Reader[Any]) -> list[tuple[Any, ...]]:
        """A table that is stored as one list per attribute, as `as_table` makes it."""
        table, lists = self.part(key), list[list[Any]]()
        for name, read in readers.items():
            lists.append(table.get(name, list_of(read, len(lists[0]) if lists else None)))
        return list(zip(*lists, strict=True))


def as_table(rows: Collection[tuple[Any, ...]], *attributes: str) -> dict[str, list[Any]]:
    return {name: [row[at] for row in rows] for at, name in enumerate(attributes)}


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
