"""Read CSV and TSV text: find its separator, its header and its decimal mark."""

import re

import pandas as pd

from tamiz.data.files.contents import Contents
from tamiz.data.files.delimited_body import Body
from tamiz.data.files.layout import are_row_names, find_header, note_empty_rows, trim
from tamiz.data.files.numbers import evident_decimal, leading_zero
from tamiz.data.files.options import ReadOptions
from tamiz.data.files.records import (
    Record,
    check_quotes,
    find_separator,
    first_records,
    usual_width,
)
from tamiz.support.errors import InputError, warn

_SEP_LINE = re.compile(rb'"?sep=([ -!#-~\t])"?[,;\t]*\n', re.IGNORECASE)


def read_delimited(text: bytes, options: ReadOptions) -> Contents:
    declared = _SEP_LINE.match(text)
    if declared:
        text = text[declared.end() - 1 :]
    sep = options.sep or (declared[1].decode() if declared else find_separator(text))
    if sep == " ":
        text = b"\n".join(line.strip(b" ") for line in text.split(b"\n"))
    if text.endswith(b"\n\n"):
        text = text.rstrip(b"\n")
    sample = first_records(text, sep)
    for record in sample:
        check_quotes(text, sep, record)
    if len(sample) <= options.header:
        raise InputError("The file has no rows of data. Check the file and --skip-rows.")

    notes: list[str] = []
    header = None
    if options.header:
        header, *sample = sample[find_header([record.cells for record in sample], notes) :]
    cells = (cell for record in sample for cell in record.cells)
    decimal = options.stated_decimal or evident_decimal(cells, "," if sep == ";" else ".")
    if decimal == sep and not options.stated_decimal:
        notes.append("Commas in quoted numbers are read as decimal marks.")
    body = Body(text, sep, sample[0].start, _width(header, sample))
    frame = body.read(decimal, options.gap_markers)
    note_empty_rows(body.empty_lines, options, notes)
    contents = Contents(frame, {}, body.spelled, body.place, notes, decimal=decimal, sep=sep)
    if leading_zero(cell for record in sample for cell in record.cells):
        by_column = enumerate(zip(*(record.cells for record in sample), strict=False))
        contents.padded = {at: cell for at, own in by_column if (cell := leading_zero(own))}
    return trim(contents, None if header is None else _aligned(header, frame, sample[0], text))


def _width(header: Record | None, sample: list[Record]) -> int:
    """How many cells a row must have: the header's count, unless the rows agree on another."""
    width, count = usual_width(sample)
    if header is None:
        return width
    n_names = max(position for position, cell in enumerate(header.cells, 1) if cell.strip())
    agreed = 2 * count > len(sample) and width >= n_names
    return width if agreed else len(header.cells)


def _aligned(header: Record, frame: pd.DataFrame, first: Record, text: bytes) -> list[str]:
    """The names, each over its column. R's `write.table` gives the row names no header cell."""
    n_names = len(header.cells)
    if frame.iloc[:, n_names:].isna().to_numpy().all():
        return header.cells
    mismatch = (
        f"The header on line {header.line} has {n_names:,} name(s), but the rows from line "
        f"{first.line} have {frame.shape[1]:,} cells"
    )
    if frame.shape[1] > n_names + 1 or not are_row_names(frame[0]) or frame[n_names].count() < 2:
        raise InputError(f"{mismatch}. Name every column, or check --sep and --skip-rows.")
    if not text.startswith(b'"', first.start):  # R quotes them.
        warn(f"{mismatch}. The first cell is taken for a row name. If it is not, add a name.")
    return ["", *header.cells]
