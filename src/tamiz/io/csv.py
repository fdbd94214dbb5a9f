"""Read CSV and TSV text, whole or in blocks: find its header and decimal mark, and parse it."""

import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

import pandas as pd
import pyarrow as pa

from tamiz.io.base import Contents, Place, ReadOptions, block_bytes, check_bytes, check_cells
from tamiz.io.header import SAMPLE_ROWS, are_row_names, find_header, note_empty_rows, trim
from tamiz.io.input import InputFile, as_utf8
from tamiz.io.numbers import evident_decimal, leading_zero
from tamiz.io.records import (
    Record,
    blanks_as_spaces,
    check_quotes,
    end_of_whole_records,
    find_separator,
    first_records,
    usual_width,
)
from tamiz.io.rows import BLOCK_BYTES, WIDE, Rows, has_empty_rows, parse, survey
from tamiz.utils.errors import InputError, warn

_SEP_LINE = re.compile(rb'"?sep=([ -!#-~\t])"?[,;\t]*\n', re.IGNORECASE)
# pandas parses on threads from about this size.
_LARGE_BYTES = 5 << 20


def without_skipped(text: bytes, options: ReadOptions, first_line: int = 1) -> bytes:
    """Skipped lines are emptied, not removed, so that messages give an editor's line numbers."""
    if not any(span and span.stop > first_line for span in options.skipped):
        return text
    lines = enumerate(text.split(b"\n"), first_line)
    return b"\n".join(b"" if options.skips(number) else line for number, line in lines)


@dataclass(frozen=True)
class Layout:
    """What the first records tell of a file. `sample` has the first rows of data."""

    sep: str
    header: Record | None
    sample: list[Record]
    width: int
    decimal: str
    notes: list[str]
    starts_with_quote: bool
    options: ReadOptions

    def first_rows(self, text: bytes) -> Rows:
        """The rows below the header, in the text that the layout was found in."""
        first = self.sample[0]
        body = text[first.start :].rstrip(b"\n")
        return Rows.of_lines(body, self.sep, self.width, first.line, self.options)

    def contents(self, rows: Rows, columns: Sequence[int] | None = None) -> Contents:
        """Some rows, with no names yet."""
        frame = rows.read(self.decimal, columns)
        notes = list(self.notes)
        note_empty_rows(rows.empty_lines, self.options, notes)
        return Contents(
            frame, {}, rows.spelled, rows.place, notes, decimal=self.decimal, sep=self.sep,
            unparsed=rows.unparsed,
        )  # fmt: skip

    def named(self, contents: Contents) -> Contents:
        if leading_zero(cell for record in self.sample for cell in record.cells):
            by_column = enumerate(zip(*(record.cells for record in self.sample), strict=False))
            contents.padded = {at: cell for at, cells in by_column if (cell := leading_zero(cells))}
        return trim(contents, self.header and self._aligned(self.header, contents.frame))

    def _aligned(self, header: Record, frame: pd.DataFrame) -> list[str]:
        """The names, each over its column. R's `write.table` gives the row names no header cell."""
        n_names = len(header.cells)
        if frame.iloc[:, n_names:].isna().to_numpy().all():
            return header.cells
        mismatch = (
            f"The header on line {header.line} has {n_names:,} name(s), but the rows from line "
            f"{self.sample[0].line} have {frame.shape[1]:,} cells"
        )
        has_names = self.options.transpose or (
            are_row_names(frame[0]) and frame[n_names].count() > 1
        )
        if self.width > n_names + 1 or not has_names:
            raise InputError(f"{mismatch}. Name every column, or check `sep` and `skip_rows`.")
        if not self.starts_with_quote and not self.options.transpose:  # R quotes them.
            warn(f"{mismatch}. The first cell is taken for a row name. If it is not, add a name.")
        return ["", *header.cells]


def _find_layout(text: bytes, options: ReadOptions) -> tuple[Layout, bytes]:
    """The layout, and the text as its offsets count it."""
    declared = _SEP_LINE.match(text)
    if declared:
        text = text[declared.end() - 1 :]
    sep = options.sep or (declared[1].decode() if declared else find_separator(text))
    if sep == " ":
        text = blanks_as_spaces(text)
    sample = first_records(text, sep)
    for record in sample:
        check_quotes(text, sep, record)
    if len(sample) <= options.header:
        raise InputError("The file has no rows of data. Check the file and `skip_rows`.")
    notes: list[str] = []
    header = None
    if options.header:
        header, *sample = sample[find_header([record.cells for record in sample], notes) :]
    cells = (cell for record in sample for cell in record.cells)
    decimal = options.stated_decimal or evident_decimal(cells, "," if sep == ";" else ".")
    if decimal == sep and not options.stated_decimal:
        notes.append("Commas in quoted numbers are read as decimal marks.")
    is_quoted = text.startswith(b'"', sample[0].start)
    width = _width(header, sample)
    return Layout(sep, header, sample, width, decimal, notes, is_quoted, options), text


def _width(header: Record | None, sample: list[Record]) -> int:
    """How many cells a row must have: the header's count, unless the rows agree on another."""
    width, count = usual_width(sample)
    if header is None:
        return width
    n_names = max(position for position, cell in enumerate(header.cells, 1) if cell.strip())
    agreed = 2 * count > len(sample) and width >= n_names
    return width if agreed else len(header.cells)


def _whole_text(file: InputFile, options: ReadOptions) -> bytes:
    return without_skipped(as_utf8(file.read(), options.encoding), options)


def read_delimited(file: InputFile, options: ReadOptions) -> Contents:
    if file.plain_path is not None and not options.encoding and not any(options.skipped):
        size = os.path.getsize(file.plain_path)
        check_bytes(size)
        # Whatever is wrong with the file, the reader of any text says so, with its line.
        with suppress(InputError):
            if size >= _LARGE_BYTES and (contents := _read_by_path(file, size, options)):
                return contents
    layout, text = _find_layout(_whole_text(file, options), options)
    rows = layout.first_rows(text)
    del text
    return layout.named(layout.contents(rows))


def _read_by_path(file: InputFile, size: int, options: ReadOptions) -> Contents | None:
    """A large, tidy file, which pandas parses while another thread checks its rows; else None."""
    assert file.plain_path is not None
    opening = next(file.text_blocks(None, BLOCK_BYTES, SAMPLE_ROWS))
    layout, _ = _find_layout(opening, options)
    sep, width, n_above = layout.sep, layout.width, layout.sample[0].line - 1
    if sep == " " or n_above != options.header or not 1 < width < WIDE:
        return None
    check_cells(size * opening.count(b"\n") // len(opening), width)
    skips_spaces = b" " in opening[layout.sample[0].start :]

    def count_regular_rows() -> int | None:
        n_rows, start = 0, layout.sample[0].start
        for block in file.text_blocks(None, BLOCK_BYTES):
            if block := block[start:].rstrip(b"\n") if start or block[-2:] == b"\n\n" else block:
                count, are_full = survey(block, sep, width)
                if not are_full or (not skips_spaces and b" " in block):
                    return None
                n_rows += count
            start = 0
        return n_rows

    with ThreadPoolExecutor(1) as beside:
        n_rows = beside.submit(count_regular_rows)
        frame = parse(
            file.plain_path, sep, width, skiprows=n_above, skip_blank_lines=True,
            skipinitialspace=skips_spaces, decimal=layout.decimal,
            na_values=list(options.missing_markers),
        )  # fmt: skip
    if n_rows.result() != len(frame) or has_empty_rows(frame):
        return None
    rows = cache(lambda: layout.first_rows(_whole_text(file, options)))

    def spelled(columns: Sequence[int]) -> pd.DataFrame:
        if len(rows()) != len(frame):
            raise InputError(f"{file.path} changed after it was read. Run this again.")
        return rows().spelled(columns)

    def place(row: int) -> Place:
        return Place("line", row + n_above + 1)

    notes = list(layout.notes)
    return layout.named(Contents(frame, {}, spelled, place, notes, decimal=layout.decimal, sep=sep))


class CsvStream:
    """CSV text that is read a block of rows at a time. The first block settles the columns."""

    def __init__(self, file: InputFile, options: ReadOptions) -> None:
        self._file, self._options = file, options
        self._layout, _ = _find_layout(next(self._texts(), b""), options)
        self.first = self._layout.named(next(self._blocks()))

    def _texts(self) -> Iterator[bytes]:
        line, n_lines = 1, 2 * SAMPLE_ROWS
        for text in self._file.text_blocks(self._options.encoding, block_bytes(), n_lines):
            yield without_skipped(text, self._options, line)
            line += text.count(b"\n")

    def _blocks(self, columns: Sequence[int] | None = None) -> Iterator[Contents]:
        layout, rest = self._layout, b""
        sep, line = layout.sep, layout.sample[0].line
        for number, text in enumerate(self._texts()):
            text = blanks_as_spaces(text) if sep == " " else text
            text = rest + text if number else text.split(b"\n", line - 1)[-1]
            end = end_of_whole_records(text, sep)
            text, rest = text[:end], text[end:]
            check_bytes(len(rest))
            rows = Rows.of_lines(text.rstrip(b"\n"), sep, layout.width, line, self._options)
            yield layout.contents(rows, columns)
            line += text.count(b"\n")
        yield layout.contents(Rows.of_lines(rest, sep, layout.width, line, self._options), columns)

    def blocks(self, columns: Sequence[int], whole_rows: bool = False) -> Iterator[Contents]:
        return (self._as_first(block) for block in self._blocks(columns) if len(block.frame))

    def parsed(self, unparsed: pa.Table) -> Contents:
        rows = Rows.of_unparsed(unparsed, self._layout.sep, self._layout.width, self._options)
        return self._as_first(self._layout.contents(rows))

    def _as_first(self, block: Contents) -> Contents:
        return replace(
            self.first, frame=block.frame, original=block.original, place=block.place,
            unparsed=block.unparsed, notes=list(self.first.notes), day_first={},
        )  # fmt: skip
