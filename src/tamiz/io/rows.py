"""Parse the rows of CSV text with pandas, and refuse the ragged ones that it would pad or shift."""

import io
import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tamiz.io.base import Place, ReadOptions, check_cells
from tamiz.io.records import check_quotes, records
from tamiz.utils.errors import InputError

BLOCK_BYTES = 1 << 18
# Past this width, pandas' chunks of rows and its arrays of one column cost more than they save.
WIDE = 2000
_JOINED, _FEW = 200, 20


class Rows:
    """Text in which each record must have `width` cells. `lines` numbers the records that do."""

    def __init__(
        self, text: bytes, sep: str, width: int, lines: Sequence[int], options: ReadOptions
    ) -> None:
        self._options = options
        self._text, self._sep, self._width, self._lines = text, sep, width, lines
        self._ends: Any = None
        self.empty_lines: list[int] = []

    @classmethod
    def of_lines(
        cls, text: bytes, sep: str, width: int, first_line: int, options: ReadOptions
    ) -> "Rows":
        """Check the rows by counting separators if that suffices, since walking them is slow."""
        n_lines, is_regular, start = 0, width > 1, 0
        while start < len(text):
            end = text.find(b"\n", start + BLOCK_BYTES) + 1 or len(text)
            count, are_full = survey(text[start:end], sep, width)
            n_lines, is_regular, start = n_lines + count, is_regular and are_full, end
            check_cells(n_lines, width)
        rows = cls(text, sep, width, range(first_line, first_line + n_lines), options)
        if not is_regular:
            rows._keep_full_rows()
        return rows

    def __len__(self) -> int:
        return len(self._lines)

    def read(self, decimal: str, columns: Sequence[int] | None = None) -> pd.DataFrame:
        some = {} if columns is None else {"usecols": list(columns)}
        frame = self._parse(decimal=decimal, na_values=list(self._options.missing_markers), **some)
        if self._ends is None and has_empty_rows(frame):
            empty_line = rb'\n[ \t"%b]*\n' % re.escape(self._sep.encode())
            if re.search(empty_line, b"\n%b\n" % self._text):
                self._keep_full_rows()
                return self.read(decimal, columns)
        return frame

    def spelled(self, columns: Sequence[int]) -> pd.DataFrame:
        return self._parse(usecols=list(columns), dtype=object, na_filter=False)[list(columns)]

    def place(self, row: int) -> Place:
        if self._ends is None:
            return Place("line", int(self._lines[row]))
        return self._place(
            int(self._lines[row]), self._ends[row - 1] if row else 0, self._ends[row]
        )

    def _place(self, line: int, start: int, end: int) -> Place:
        return Place("line", line, self._text.count(b"\n", start, end - 1) + 1)

    def unparsed(self) -> pa.Table:
        """Each row's line and text, from which the constructor can make some of the rows again."""
        text, ends = self._text.removesuffix(b"\n") + b"\n", self._ends
        if ends is None:
            ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")) + 1
        offsets = np.append(0, ends).astype(np.int64)
        offsets[-1] = len(text) if len(self) else 0
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(text)]
        texts = pa.Array.from_buffers(pa.large_binary(), len(self), buffers)
        return pa.table({"line": np.asarray(self._lines, np.int64), "text": texts})

    @classmethod
    def of_unparsed(cls, unparsed: pa.Table, sep: str, width: int, options: ReadOptions) -> "Rows":
        texts = unparsed["text"].to_pylist()
        rows = cls(b"".join(texts), sep, width, unparsed["line"].to_numpy(), options)
        rows._ends = np.cumsum(list(map(len, texts)))
        return rows

    def _keep_full_rows(self) -> None:
        """Drop the empty rows, and refuse a ragged one."""
        full, lines = [], []
        for record in records(self._text, self._sep, 0, self._lines[0] if self._lines else 1):
            check_quotes(self._text, self._sep, record)
            cells = record.cells
            if record.is_empty:
                self.empty_lines.append(record.line)
            elif len(cells) < self._width or any(map(str.strip, cells[self._width :])):
                place = self._place(record.line, record.start, record.end)
                raise InputError(
                    f"Line {record.line} has {len(cells):,} cell(s) where the table has "
                    f"{self._width:,}, split at {self._sep!r}. Mend it (quote a value that holds "
                    f"the separator), leave it out with {self._options.also_skipping([place])}, or "
                    "check `sep`."
                )
            else:
                full.append(self._text[record.start : record.end])
                lines.append(record.line)
        self._text, self._lines = b"".join(full), lines
        self._ends = np.cumsum(list(map(len, full)))

    def _parse(self, **settings: Any) -> pd.DataFrame:
        if not len(self):
            return pd.DataFrame(columns=range(self._width), dtype=object)
        if self._ends is not None:  # With `usecols`, pandas drops the empty cells that trail.
            settings.setdefault("usecols", range(self._width))
        has_spaces = b" " in self._text  # skipping them slows the parser
        return parse(self._text, self._sep, self._width, skipinitialspace=has_spaces, **settings)


def parse(source: bytes | str, sep: str, width: int, **settings: Any) -> pd.DataFrame:
    """The rows of some text, or of the file at a path, which pandas can parse on threads."""
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                io.BytesIO(source) if isinstance(source, bytes) else source,
                sep=sep,
                header=None,
                names=range(width),
                index_col=False,
                keep_default_na=False,
                compression=None,
                low_memory=width < WIDE,
                **{"skip_blank_lines": False} | settings,
            )
    except (ValueError, OverflowError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"Cannot read the file as a table ({cause}). Check `sep`.") from error
    # Where pandas' chunks disagree on a column's type, some have lost its spelling: 007 became 7.
    mixed = [
        column
        for column, dtype in frame.dtypes.items()
        if "dtype" not in settings
        and dtype == np.dtype(object)
        and pd.api.types.infer_dtype(frame[column]) not in ("string", "boolean")
    ]
    if mixed:
        as_text = parse(source, sep, width, **settings | {"usecols": mixed, "dtype": object})
        frame = pd.concat([frame.drop(columns=mixed), as_text], axis=1).sort_index(axis=1)
    return _joined(frame) if frame.shape[1] >= _JOINED else frame


def _joined(frame: pd.DataFrame) -> pd.DataFrame:
    """With the columns of each type in one array, so that no later step goes column by column.

    A copy does that, but `to_numpy` is several times as quick, if few columns must be set aside.
    """
    dtypes = frame.dtypes
    usual = dtypes.iloc[len(dtypes) // 2]
    others = {int(at): frame.iloc[:, at] for at in np.flatnonzero(dtypes != usual)[: _FEW + 1]}
    if usual not in (np.float64, np.int64) or len(others) > _FEW:
        return frame.copy()
    for at in others:
        frame.isetitem(at, np.zeros(len(frame), usual))
    joined = pd.DataFrame(frame.to_numpy(), frame.index, frame.columns, copy=False)
    for at, column in others.items():
        joined.isetitem(at, column)
    return joined


def has_empty_rows(frame: pd.DataFrame) -> bool:
    may_be_empty = frame.iloc[:, 0].isna()
    return bool(may_be_empty.any() and frame[may_be_empty].isna().all(axis=1).any())


def survey(block: bytes, sep: str, width: int) -> tuple[int, bool]:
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
    if sep == " ":
        is_separator[1:] &= chars[:-1] != ord(" ")
    # Narrow sums are quicker. One that wraps around to the right count shows in the total.
    counts = np.add.reduceat(is_separator.view(np.uint8), starts, dtype=np.min_scalar_type(width))
    is_all_counted = np.count_nonzero(is_separator) == len(starts) * (width - 1)
    return len(starts), bool(is_all_counted and (counts == width - 1).all())
