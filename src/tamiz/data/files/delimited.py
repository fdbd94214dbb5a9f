"""Read CSV and TSV text. pandas parses it; the checks that pandas lacks are made here."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tamiz.data.files.contents import Contents
from tamiz.data.files.layout import are_row_names, find_header, note_empty_rows, trim
from tamiz.data.files.limits import check_cells
from tamiz.data.files.numbers import evident_decimal
from tamiz.data.files.options import ReadOptions
from tamiz.data.files.records import (
    Record,
    check_quotes,
    find_separator,
    first_records,
    records,
    usual_width,
)
from tamiz.support.errors import InputError

_SEP_LINE = re.compile(r'"?sep=([ -!#-~\t])"?[,;\t]*\n', re.IGNORECASE)


def read_delimited(text: str, options: ReadOptions) -> Contents:
    declared = _SEP_LINE.match(text)
    start = _after_lines(text, options.skip_rows) or (declared.end() if declared else 0)
    sep = options.sep or (declared[1] if declared else find_separator(text, start))
    if sep == " ":
        text = "\n".join(line.strip(" ") for line in text.split("\n"))
        start = _after_lines(text, options.skip_rows) or (declared.end() if declared else 0)
    sample = first_records(text, sep, start)
    if len(sample) <= options.header:
        raise InputError("The file has no rows of data. Check the file and --skip-rows.")
    for record in sample:
        check_quotes(text, sep, record)

    notes: list[str] = []
    header = None
    if options.header:
        header, *sample = sample[find_header([record.cells for record in sample], notes) :]
    body = _Body(text, sep, sample[0].start, _width(header, sample))
    cells = (cell for record in sample for cell in record.cells)
    decimal = "." if sep == "," else options.stated_decimal or evident_decimal(cells, sep)
    frame = body.read(decimal, options.gap_markers)
    if not body.is_evidently_regular(frame):
        frame = body.check_and_drop_empty_rows(frame, notes)

    def original(columns: Sequence[int]) -> pd.DataFrame:
        spelled = body.parse(usecols=list(columns), dtype=object, na_filter=False)
        return spelled.loc[frame.index, list(columns)].fillna("")

    contents = Contents(frame, {}, original, body.place, notes, decimal=decimal, sep=sep)
    return trim(contents, None if header is None else _aligned(header, frame, sample[0]))


def _after_lines(text: str, count: int) -> int:
    offset = 0
    for _ in range(min(count, len(text))):
        offset = text.find("\n", offset) + 1 or len(text)
    return offset


def _width(header: Record | None, sample: list[Record]) -> int:
    """How many cells a row must have: the header's count, unless the rows agree on another."""
    width, count = usual_width(sample)
    if header is None:
        return width
    n_names = max(position for position, cell in enumerate(header.cells, 1) if cell.strip())
    agreed = 2 * count > len(sample) and width >= n_names
    return width if agreed else len(header.cells)


def _aligned(header: Record, frame: pd.DataFrame, first: Record) -> list[str]:
    """The names, each over its column. R's `write.table` gives the row names no header cell."""
    n_names = len(header.cells)
    if frame.iloc[:, n_names:].isna().to_numpy().all():
        return header.cells
    if frame.shape[1] == n_names + 1 and are_row_names(frame[0]) and frame[n_names].count() > 1:
        return ["", *header.cells]
    raise InputError(
        f"The header on line {header.line} has {n_names:,} names, but line {first.line} has "
        f"{frame.shape[1]:,} cells. Name every column, or check --sep and --skip-rows."
    )


@dataclass
class _Body:
    """The rows below the header. Row `i` of what is parsed is record `i`, even if it is blank."""

    text: str
    sep: str
    start: int
    width: int

    @cached_property
    def data(self) -> bytes:
        return self.text[self.start :].rstrip("\n").encode(errors="replace")

    @cached_property
    def n_lines(self) -> int:
        return self.data.count(b"\n") + 1

    def parse(self, **settings: Any) -> pd.DataFrame:
        # With `usecols`, pandas cuts a long row short instead of shifting it or stopping.
        settings.setdefault("usecols", range(self.width))
        return pd.read_csv(
            io.BytesIO(self.data),
            sep=self.sep,
            header=None,
            names=range(self.width),
            index_col=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            keep_default_na=False,
            low_memory=False,
            **settings,
        )

    def read(self, decimal: str, gap_markers: frozenset[str]) -> pd.DataFrame:
        check_cells(self.n_lines, self.width)
        try:
            return self.parse(decimal=decimal, na_values=list(gap_markers))
        except (ValueError, OverflowError) as error:
            self.check_rows()
            cause = " ".join(str(error).split())
            raise InputError(f"Cannot read the file as a table ({cause}). Check --sep.") from error

    def is_evidently_regular(self, frame: pd.DataFrame) -> bool:
        """Whether each line is a full row, as far as counting shows. Walking is much slower."""
        if len(frame) != self.n_lines:
            return False
        sep = self.sep.encode()
        counts = np.array([line.count(sep) for line in self.data.split(b"\n")])
        if b'"' in self.data:
            for _, column in frame.select_dtypes(exclude=["number", "bool"]).items():
                codes, cells = pd.factorize(column)
                counts -= np.array([*(str(cell).count(self.sep) for cell in cells), 0])[codes]
        may_be_empty = frame[frame[0].isna()].isna().to_numpy().all(axis=1)
        return bool((counts == self.width - 1).all() and not may_be_empty.any())

    def check_and_drop_empty_rows(self, frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        empty = self.check_rows()
        note_empty_rows(len(empty), notes)
        return frame.drop(index=empty, errors="ignore")

    def check_rows(self) -> list[int]:
        """Refuse a ragged row, and return the empty ones."""
        empty = []
        for row, record in enumerate(records(self.text, self.sep, self.start)):
            check_quotes(self.text, self.sep, record)
            if record.is_empty:
                empty.append(row)
            elif len(record.cells) < self.width or any(map(str.strip, record.cells[self.width :])):
                raise InputError(
                    f"Line {record.line} has {len(record.cells):,} cell(s) where the table has "
                    f"{self.width:,}, split at {self.sep!r}. Mend or remove that line, quote "
                    "values that hold the separator, or check --sep and --skip-rows."
                )
        return empty

    def place(self, row: int) -> str:
        if '"' not in self.text:
            return f"line {self.text.count(chr(10), 0, self.start) + 1 + row}"
        walk = enumerate(records(self.text, self.sep, self.start))
        return f"line {next(record.line for number, record in walk if number == row)}"
