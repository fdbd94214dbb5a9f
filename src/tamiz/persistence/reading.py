"""The optional part of a saved file that says how a command read its table, for `tamiz apply`."""

import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, get_args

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
    tuple_of,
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
    "labels": optional(tuple_of(text)),
}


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


def recalled_reading(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, Kind]]:
    """The options that were given, and what each column held."""
    with reporting_damage(path):
        document = read_document(path)
        if "reading" not in document.content:
            return {}, {}
        reading = document.part("reading")
        kinds = {name: Kind(*kind) for name, *kind in reading.any_rows("columns", **_COLUMN)}
        return reading.those_given(_OPTIONS), kinds
