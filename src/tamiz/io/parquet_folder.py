"""Find the Parquet files in a folder, and the keys of subfolders such as ``year=2024``."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from tamiz.utils.errors import InputError

Keys = dict[str, pa.Scalar]

_MISSING_KEY = "__HIVE_DEFAULT_PARTITION__"
_PLAIN_INTEGER = re.compile("0|-?[1-9][0-9]{0,17}")
# These keep old versions of their rows, and only their logs tell which files are current.
_LOGS = {
    "a Delta Lake": "_delta_log",
    "an Iceberg": "metadata/*.metadata.json*",
    "a Hudi": ".hoodie",
}


def folder_files(folder: str) -> dict[str, Keys]:
    """The files in the order of their numbers, each with its keys."""
    root = Path(folder)
    files = sorted((path for path in root.rglob("*") if _is_part(path, root)), key=_numbered)
    if not files:
        raise InputError(f"Cannot read {folder}: it is a folder with no Parquet files.")
    _refuse_versioned_table(root, files)
    spelled = [_spelled_keys(file.relative_to(root)) for file in files]
    names = dict.fromkeys(name for keys in spelled for name in keys)
    columns = {name: _typed([keys.get(name) for keys in spelled]) for name in names}
    return {
        str(file): {name: columns[name][at] for name in spelled[at]}
        for at, file in enumerate(files)
    }


def _is_part(path: Path, root: Path) -> bool:
    if not path.is_file() or any(name[0] in "._" for name in path.relative_to(root).parts):
        return False
    with path.open("rb") as file:
        return path.suffix == ".parquet" or file.read(4) == b"PAR1"


def _numbered(path: Path) -> list[Any]:
    pieces = re.split(r"(\d+)", str(path))
    return [(int(piece), piece) if at % 2 else piece for at, piece in enumerate(pieces)]


def _refuse_versioned_table(root: Path, files: list[Path]) -> None:
    """The folder may be such a table, hold one, or be one of its partitions."""
    while "=" in root.name or root.name == "data":
        root = root.parent
    folders = {folder for file in files for folder in file.parents if folder.is_relative_to(root)}
    for folder in sorted(folders):
        for program, log in _LOGS.items():
            if any(folder.glob(log)):
                raise InputError(
                    f"{folder} is {program} table, whose files also hold deleted and outdated "
                    "rows. Export its current rows as plain Parquet, or pass them to tamiz in "
                    "Python as a frame."
                )


def _spelled_keys(file: Path) -> dict[str, str | None]:
    pairs = (name.split("=", 1) for name in file.parent.parts if "=" in name)
    return {unquote(key): None if value == _MISSING_KEY else unquote(value) for key, value in pairs}


def _typed(values: list[str | None]) -> pa.Array:
    """Whole numbers, if that keeps every key's spelling; else text."""
    text = pa.array(values, pa.string())
    is_plain = all(value is None or _PLAIN_INTEGER.fullmatch(value) for value in values)
    return text.cast(pa.int64()) if is_plain else text
