"""Look inside an .xlsx archive before calamine does, since it aborts when memory runs out.

calamine holds a sheet as a full grid from the first value to the last, and a copy of a shared
string for every cell that uses it.
"""

import io
import re
import zipfile
from dataclasses import dataclass, field
from posixpath import basename
from xml.etree import ElementTree

import numpy as np

from tamiz.io.base import Place, ReadOptions, check_bytes, check_cells
from tamiz.utils.errors import InputError

_VALUELESS = (b' t="e"', b"</f></c>", b"</f><v/>", b"</f><v />", b"</f><v></v>")
_EXTENT = re.compile(rb'<(?:\w+:)?dimension ref="(?:\w+:)?([A-Z]{1,3})([0-9]{1,7})"')
_ROW = re.compile(rb'<row r="([0-9]{1,9})"')
_CELL = re.compile(rb"<((?:\w+:)?c)(\s[^<>]*?)(?:/>|>(.*?)</\1>)", re.DOTALL)
_REFERENCE = re.compile(rb'\sr="([A-Z]{1,3})([0-9]{1,9})"')
_SHARED = re.compile(rb"<(?:\w+:)?si(?:\s*/>|>(.*?)</(?:\w+:)?si>)", re.DOTALL)
_USE = re.compile(rb' t="s"[^<>]*><(?:\w+:)?v>([0-9]{1,9})<')
_TAG = re.compile(rb"<[^<>]*>")
_SMALL_GRID = 1 << 20
_SHORT_TEXT = 64


@dataclass
class Inspection:
    data: bytes
    """The workbook, without the blank cells that would stretch a sheet's grid."""
    notes: list[str] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)
    """By name, why a sheet must not be loaded."""


def inspect(data: bytes, options: ReadOptions) -> Inspection:
    found = Inspection(data)
    if not data.startswith(b"PK"):
        return found
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_bytes(sum(part.file_size for part in archive.infolist()))
        parts = {name: archive.read(name) for name in archive.namelist()}  # checks for damage
    shared = _SHARED.findall(parts.get("xl/sharedStrings.xml", b""))
    texts = [_TAG.sub(b"", text) for text in shared]
    trimmed, n_valueless = {}, 0
    for name, part in parts.items():
        if name.startswith("xl/worksheets/") and name.endswith(".xml"):
            n_valueless += sum(map(part.count, _VALUELESS))
            try:
                _check_repeats(part, texts)
                if not _is_compact(part):
                    trimmed[name] = _without_blanks(part, texts, options)
            except InputError as error:
                sheet = _sheet_names(parts).get(basename(name), name)
                found.faults[sheet] = f"In sheet {sheet!r}: {error}"
    if n_valueless:
        found.notes.append(
            f"The workbook has {n_valueless:,} error(s) or formula(s) never computed, read as "
            "missing."
        )
    if trimmed:
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for name, part in (parts | trimmed).items():
                archive.writestr(name, part)
        found.data = buffer.getvalue()
    return found


def _sheet_names(parts: dict[str, bytes]) -> dict[str, str]:
    """Each sheet's name, by the name of its file in the archive."""
    links = ElementTree.fromstring(parts.get("xl/_rels/workbook.xml.rels", b""))
    files = {link.get("Id"): basename(link.get("Target", "")) for link in links}
    return {
        files.get(link, ""): sheet.get("name", "")
        for sheet in ElementTree.fromstring(parts.get("xl/workbook.xml", b"")).iterfind(
            ".//{*}sheet"
        )
        for key, link in sheet.items()
        if key.endswith("}id")
    }


def _check_repeats(part: bytes, texts: list[bytes]) -> None:
    if max(map(len, texts), default=0) > _SHORT_TEXT:
        uses = map(int, _USE.findall(part))
        check_bytes(sum(len(texts[use]) for use in uses if use < len(texts)))


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**at for at, letter in enumerate(reversed(letters)))


def _is_compact(part: bytes) -> bool:
    """Whether the size that a sheet states is small, or filled with values, and is believable."""
    extent = _EXTENT.search(part, 0, 4096)
    last_row = _ROW.match(part, max(part.rfind(b"<row "), 0))
    if not extent or not last_row or int(last_row[1]) > int(extent[2]):
        return False
    n_rows, n_columns = int(extent[2]), _column_number(extent[1])
    if n_rows * n_columns > max(_SMALL_GRID, 2 * (part.count(b"<v>") + part.count(b"<is>"))):
        return False
    check_cells(n_rows, n_columns)
    return True


def _without_blanks(part: bytes, texts: list[bytes], options: ReadOptions) -> bytes:
    """A sheet with only its values, which must fit in memory as a grid."""
    references = []

    def unless_blank(cell: re.Match[bytes]) -> bytes:
        reference = _REFERENCE.search(cell[2])
        if not reference:
            return cell[0]
        value = _TAG.sub(b"", cell[3] or b"")
        if b' t="s"' in cell[2] and value.isdigit() and int(value) < len(texts):
            value = texts[int(value)]
        if not value.decode(errors="replace").strip() or options.skips(int(reference[2])):
            return b""
        references.append(reference.groups())
        return cell[0]

    part = _CELL.sub(unless_blank, part)
    if references:
        places = np.array([(int(row), _column_number(letters)) for letters, row in references])
        extent, most = places.max(axis=0), np.quantile(places, 0.9, axis=0, method="lower")
        if extent.prod() > max(_SMALL_GRID, 20 * most.prod()):
            letters, row = map(bytes.decode, references[(places / most).max(axis=1).argmax()])
            raise InputError(
                f"Cell {letters}{row} lies far from the others, and stretches the sheet to "
                f"{extent[0]:,} rows by {extent[1]:,} columns. Clear it, or leave its row out "
                f"with {options.also_skipping([Place('row', int(row))])}."
            )
        check_cells(*extent.tolist())
    return part
