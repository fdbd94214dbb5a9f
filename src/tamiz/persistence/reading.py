"""The optional part of a saved file that says how a command read its table, for `tamiz apply`."""

import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, get_args

from tamiz.io.base import ReadOptions
from tamiz.io.kinds import Held, Kind
from tamiz.persistence.format import (
    Reader,
    as_table,
    flag,
    list_of,
    one_of,
    optional,
    read_document,
    reporting_damage,
    text,
    write_document,
)
from tamiz.persistence.summary import without_labels

# The options that say what a cell means. Those for the layout may differ from file to file.
_OPTIONS: dict[str, Reader[Any]] = {
    "na": list_of(text),
    "not_na": list_of(text),
    "decimal": text,
    "thousands": text,
    "date_format": text,
    "ignore_case": flag,
    "text_as_na": flag,
}
_COLUMN: dict[str, Reader[Any]] = {
    "name": text,
    "holds": one_of(*get_args(Held)),
    "day_first": optional(flag),
    "labels": optional(lambda labels: tuple(list_of(text)(labels))),
}


class SavedReading(NamedTuple):
    options: dict[str, Any]
    kinds: dict[str, Kind]


def remember_reading(
    path: str | os.PathLike[str],
    options: ReadOptions,
    kinds: Mapping[str, Kind],
    private: Collection[str],
) -> None:
    """Add the options that were given, and what columns held, to a file that was just saved.

    The file then lists no label of the `private` columns.
    """
    kinds = {**kinds, **{name: replace(kinds[name], labels=None) for name in private}}
    reading = {name: value for name in _OPTIONS if (value := getattr(options, name))}
    columns = [(name, kind.held, kind.day_first, kind.labels) for name, kind in kinds.items()]
    reading["columns"] = as_table(columns, *_COLUMN)
    content = without_labels(read_document(path), private)
    write_document(path, content["kind"], content | {"reading": reading})


def recalled_reading(path: str | os.PathLike[str]) -> SavedReading:
    with reporting_damage(path):
        document = read_document(path)
        if "reading" not in document.content:
            return SavedReading({}, {})
        reading = document.part("reading")
        given = [name for name in _OPTIONS if name in reading.content]
        options = {name: reading.get(name, _OPTIONS[name]) for name in given}
        columns = reading.rows("columns", **_COLUMN) if "columns" in reading.content else []
        return SavedReading(options, {name: Kind(*kind) for name, *kind in columns})
