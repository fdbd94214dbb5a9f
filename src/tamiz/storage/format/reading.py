"""The flags that gave a file's cells their meaning, kept with what a command saved from it."""

import os
from typing import Any

from tamiz.data.files.options import ReadOptions
from tamiz.storage.format.document import read_document, reporting_damage, write_document
from tamiz.storage.format.fields import Reader, flag, list_of, text

_READERS: dict[str, Reader[Any]] = {
    "na": list_of(text),
    "decimal": text,
    "thousands": text,
    "date_format": text,
    "ignore_case": flag,
}


def remember_reading(path: str | os.PathLike[str], options: ReadOptions) -> None:
    """Add those that were given to a file that has just been saved."""
    if given := {name: value for name in _READERS if (value := getattr(options, name))}:
        content = read_document(path).content
        write_document(path, content["kind"], content | {"reading": given})


def recalled_reading(path: str | os.PathLike[str]) -> dict[str, Any]:
    with reporting_damage(path):
        document = read_document(path)
        if "reading" not in document.content:
            return {}
        given = document.part("reading")
        return {name: given.get(name, _READERS[name]) for name in _READERS if name in given.content}
