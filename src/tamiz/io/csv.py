"""Read CSV and TSV text: find its separator, header and decimal mark, and parse its rows."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tamiz.io.base import Contents, Place, ReadOptions, check_cells
from tamiz.io.header import SAMPLE_ROWS, are_row_names, find_header, note_empty_rows, trim
from tamiz.io.numbers import evident_decimal, leading_zero
from tamiz.utils.errors import InputError, warn
from tamiz.utils.parallel import Context, slices

# On a tie the comma loses, because it also occurs inside numbers and sentences.
_SEPARATORS = "\t;|,"
_SAMPLE_BYTES = 1 << 18

_BLOCK_BYTES = 1 << 18
_CHUNK_CELLS = 1 << 20
_FEWEST_CHUNK_ROWS = 1000
_MOST_THREADS = 4

_SEP_LINE = re.compile(rb'"?sep=([ -!#-~\t])"?[,;\t]*\n', re.IGNORECASE)


class Record(NamedTuple):
    cells: list[str]
    line: int
    start: int
    end: int

    @property
    def is_empty(self) -> bool:
        return not any(map(str.strip, self.cells))


def records(text: bytes, sep: str, start: int = 0) -> Iterator[Record]:
    """The records from an offset on. One spans several lines where a quoted cell does."""
    end = start

    def lines() -> Iterator[str]:
        nonlocal end
        while end < len(text):
            begin, end = end, text.find(b"\n", end) + 1 or len(text)
            yield text[begin:end].decode()

    csv.field_size_limit(2**31 - 1)
    reader = csv.reader(lines(), delimiter=sep, skipinitialspace=True)
    line = first_line = text.count(b"\n", 0, start) + 1
    for cells in reader:
        yield Record(cells, line, start, end)
        line, start = first_line + reader.line_num, end


def first_records(text: bytes, sep: str) -> list[Record]:
    """Enough non-empty records to judge the file by: fewer where they are very long."""
    sample: list[Record] = []
    for record in islice((r for r in records(text, sep) if not r.is_empty), SAMPLE_ROWS):
        sample.append(record)
        if len(sample) > 4 and record.end - sample[-4].start > _SAMPLE_BYTES:
            break
    return sample


def usual_width(sample: list[Record]) -> tuple[int, int]:
    """The commonest number of cells, and how many records have it. Titles are outvoted."""
    widths = Counter(len(record.cells) for record in sample if len(record.cells) > 1)
    return widths.most_common(1)[0] if widths else (1, 0)


def find_separator(text: bytes) -> str:
    """The separator that cuts the largest share of the first records into equally many cells."""

    def agreement(sep: str) -> float:
        sample = first_records(text, sep)
        return usual_width(sample)[1] / max(len(sample), 1)

    present = [sep for sep in _SEPARATORS if sep.encode() in text[:_SAMPLE_BYTES]]
    return present[0] if len(present) == 1 else max(present, key=agreement, default=",")


def check_quotes(text: bytes, sep: str, record: Record) -> None:
    """Refuse a stray quote, which swallows the lines up to the next quote or the file's end."""
    span = text[record.start : record.end].decode()
    if span.count("\n") <= 1 and (record.end < len(text) or span.count('"') % 2 == 0):
        return
    try:
        list(csv.reader([span], delimiter=sep, skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise InputError(
            f"Line {record.line} opens a quote that is not closed where its cell ends. "
            'Close it, and write a quote inside a quoted cell as "".'
        ) from error


class Body:
    """The text from an offset on, in which each row must have `width` cells."""

    def __init__(self, text: bytes, sep: str, start: int, width: int) -> None:
        self._text, self._sep, self._start, self._width = text, sep, start, width
        self._chunk_rows = max(_CHUNK_CELLS // width, _FEWEST_CHUNK_ROWS)
        self._chunks: list[bytes | memoryview] = []
        self.empty_lines: list[int] = []

    def read(self, decimal: str, missing_markers: frozenset[str]) -> pd.DataFrame:
        settings = {"decimal": decimal, "na_values": list(missing_markers)}
        self._chunks = self._regular_chunks()
        if self._chunks:
            frame = self._parse(**settings)
            may_be_empty = frame[0].isna()
            if not (may_be_empty.any() and frame[may_be_empty].isna().all(axis=1).any()):
                return frame
        self._chunks = self._chunks_of_full_rows()
        # With `usecols`, pandas drops the empty cells that trail some rows.
        return self._parse(usecols=range(self._width), **settings)

    def spelled(self, columns: Sequence[int]) -> pd.DataFrame:
        return self._parse(usecols=list(columns), dtype=object, na_filter=False)[list(columns)]

    def place(self, row: int) -> Place:
        filled = (r for r in records(self._text, self._sep, self._start) if not r.is_empty)
        return Place("line", next(islice(filled, row, None)).line)

    def _regular_chunks(self) -> list[bytes | memoryview]:
        """The text in chunks if each line is a full row by its marks alone; else none.

        Walking the rows is much slower. Either way, too many lines are refused.
        """
        text, cuts, start = self._text, [self._start], self._start
        n_lines, is_regular = 0, self._width > 1
        while start < len(text):
            end = text.find(b"\n", start + _BLOCK_BYTES) + 1 or len(text)
            count, are_full = _survey(text[start:end], self._sep, self._width)
            n_lines, is_regular, start = n_lines + count, is_regular and are_full, end
            check_cells(n_lines, self._width)
            if n_lines >= len(cuts) * self._chunk_rows or end == len(text):
                cuts.append(end)
        view = memoryview(text)
        return [view[first:last] for first, last in pairwise(cuts)] if is_regular else []

    def _chunks_of_full_rows(self) -> list[bytes | memoryview]:
        """Drop the empty rows, and refuse a ragged one, which pandas would pad or shift."""
        full = []
        for record in records(self._text, self._sep, self._start):
            check_quotes(self._text, self._sep, record)
            cells, place = record.cells, Place("line", record.line)
            if record.is_empty:
                self.empty_lines.append(record.line)
            elif len(cells) < self._width or any(map(str.strip, cells[self._width :])):
                raise InputError(
                    f"Line {record.line} has {len(cells):,} cell(s) where the table has "
                    f"{self._width:,}, split at {self._sep!r}. Mend it (quote a value that holds "
                    f"the separator), leave it out with {place.skip}, or check `sep`."
                )
            else:
                full.append(self._text[record.start : record.end])
        return [b"".join(full[some]) for some in slices(len(full), self._chunk_rows)]

    def _parse(self, **settings: Any) -> pd.DataFrame:
        """Parse in chunks of rows, which keeps the parser's memory small and the cores busy."""
        has_spaces = self._text.find(b" ", self._start) >= 0  # skipping them slows the parser

        def parse(chunk: bytes | memoryview) -> pd.DataFrame:
            frame = pd.read_csv(
                io.BytesIO(chunk),
                sep=self._sep,
                header=None,
                names=range(self._width),
                index_col=False,
                skipinitialspace=has_spaces,
                skip_blank_lines=False,
                keep_default_na=False,
                low_memory=False,
                **settings,
            )
            # A copy joins the columns of each type, so that no later step goes column by column.
            return frame.copy()

        try:
            # pandas sets warning filters for a moment, and threads could leave them set.
            with warnings.catch_warnings(), Context(_MOST_THREADS) as context:
                chunks = context.map(parse, self._chunks)
        except (ValueError, OverflowError) as error:
            cause = " ".join(str(error).split())
            raise InputError(f"Cannot read the file as a table ({cause}). Check `sep`.") from error
        if len(chunks) == 1:
            return chunks[0]
        # Where chunks disagree on a column's type, some have lost its spelling: 007 became 7.
        kinds = np.array([[dtype.kind for dtype in chunk.dtypes] for chunk in chunks])
        kinds[kinds == "i"] = "f"
        mixed = chunks[0].columns[(kinds != kinds[0]).any(axis=0)]
        if mixed.empty:
            return pd.concat(chunks, ignore_index=True)
        agreed = pd.concat([chunk.drop(columns=mixed) for chunk in chunks], ignore_index=True)
        as_text = self._parse(**settings | {"usecols": list(mixed), "dtype": object})
        return pd.concat([agreed, as_text], axis=1).sort_index(axis=1)


def _survey(block: bytes, sep: str, width: int) -> tuple[int, bool]:
    """The number of lines, and whether each has `width` cells and leaves no quote open."""
    chars = np.frombuffer(block, np.uint8)
    starts = np.append(0, np.flatnonzero(chars[:-1] == ord("\n")) + 1)
    is_separator = chars == ord(sep)
    if b'"' in block:
        stretches = np.diff(np.flatnonzero(chars == ord('"')), prepend=0, append=len(chars))
        is_quoted = np.repeat(np.arange(len(stretches)) % 2 == 1, stretches)
        if is_quoted[starts - 1].any():
            return len(starts), False
        is_separator &= ~is_quoted
    # Narrow sums are quicker. One that wraps around to the right count shows in the total.
    counts = np.add.reduceat(is_separator.view(np.uint8), starts, dtype=np.min_scalar_type(width))
    is_all_counted = np.count_nonzero(is_separator) == len(starts) * (width - 1)
    return len(starts), bool(is_all_counted and (counts == width - 1).all())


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
        raise InputError("The file has no rows of data. Check the file and `skip_rows`.")

    notes: list[str] = []
    header = None
    if options.header:
        header, *sample = sample[find_header([record.cells for record in sample], notes) :]
    cells = (cell for record in sample for cell in record.cells)
    decimal = options.stated_decimal or evident_decimal(cells, "," if sep == ";" else ".")
    if decimal == sep and not options.stated_decimal:
        notes.append("Commas in quoted numbers are read as decimal marks.")
    body = Body(text, sep, sample[0].start, _width(header, sample))
    frame = body.read(decimal, options.missing_markers)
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
        raise InputError(f"{mismatch}. Name every column, or check `sep` and `skip_rows`.")
    if not text.startswith(b'"', first.start):  # R quotes them.
        warn(f"{mismatch}. The first cell is taken for a row name. If it is not, add a name.")
    return ["", *header.cells]
