"""The rows of delimited text. pandas parses them; the checks that it lacks are made here."""

import io
import warnings
from collections.abc import Sequence
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pandas as pd

from tamiz.data.files.contents import Place
from tamiz.data.files.limits import check_cells
from tamiz.data.files.records import check_quotes, records
from tamiz.support.context import Context, slices
from tamiz.support.errors import InputError

_BLOCK_BYTES = 1 << 18
_CHUNK_CELLS = 1 << 20
_FEWEST_CHUNK_ROWS = 1000
_MOST_THREADS = 4


class Body:
    """The text from an offset on, in which each row must have `width` cells."""

    def __init__(self, text: bytes, sep: str, start: int, width: int) -> None:
        self._text, self._sep, self._start, self._width = text, sep, start, width
        self._chunk_rows = max(_CHUNK_CELLS // width, _FEWEST_CHUNK_ROWS)
        self._chunks: list[bytes | memoryview] = []
        self.empty_lines: list[int] = []

    def read(self, decimal: str, gap_markers: frozenset[str]) -> pd.DataFrame:
        settings = {"decimal": decimal, "na_values": list(gap_markers)}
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
                    f"the separator), leave it out with {place.skip}, or check --sep."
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
            raise InputError(f"Cannot read the file as a table ({cause}). Check --sep.") from error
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
