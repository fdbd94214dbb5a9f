"""What the readers and writers of all formats share: options, bytes, limits and column names."""

import difflib
import gzip
import io
import re
import sys
import unicodedata
import zlib
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tamiz.utils.errors import InputError, check_choice, unknown, warn
from tamiz.utils.memory import memory

# At its peak a reader holds the text about four times, and per cell a value, a copy and the
# parser's two pointers. Each of the two gets half of the memory.
_MEMORY_PER_BYTE = 8
_MEMORY_PER_CELL = 64
_WAY_OUT = "Save a sample of its rows, or fewer columns, as a file of their own."

MISSING_MARKERS = ("", "NA", "N/A", "NaN", "#N/A", "?")
_ROWS = r"[0-9]{1,12}|[0-9]{1,12}-[0-9]{1,12}(,[0-9]{1,12}-[0-9]{1,12})*"
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}

_PLAIN_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")

_GZIP_MARK = b"\x1f\x8b"
_BLOCK = 1 << 24


class Place(NamedTuple):
    """Where a user finds a row, such as line 7."""

    unit: str
    number: int

    def __str__(self) -> str:
        return f"{self.unit} {self.number}"

    @property
    def skip(self) -> str:
        return f"`skip_rows='{self.number}-{self.number}'`"


@dataclass
class Contents:
    """A file's table before its text is interpreted.

    Columns are labelled by their position in the file, since names may repeat.
    """

    frame: pd.DataFrame
    """Numbers, dates and categories where the format made them plain; else text."""
    names: dict[int, str]
    original: Callable[[Sequence[int]], pd.DataFrame]
    """Some columns as the file has them: text, unless the format is `typed`."""
    place: Callable[[int], Place]
    notes: list[str] = field(default_factory=list)
    faults: dict[int, str] = field(default_factory=dict)
    """Why a column cannot be read. It is an error only if the column is wanted."""
    padded: dict[int, str] = field(default_factory=dict)
    """For the columns in which one was seen, a cell with a leading zero."""
    weights: NDArray[np.float64] | None = None
    typed: bool = False
    literal: bool = False
    """The file declares its types and gaps, so that text is only ever text."""
    decimal: str = "."
    sep: str = ","


def check_bytes(n_bytes: int) -> None:
    most = memory() // _MEMORY_PER_BYTE
    if n_bytes > most:
        raise InputError(
            f"The file holds more than {most / 1e6:,.0f} MB, the limit for this machine's memory. "
            + _WAY_OUT
        )


def check_cells(n_rows: int, n_columns: int) -> None:
    most = memory() // _MEMORY_PER_CELL
    if n_rows * n_columns > most:
        raise InputError(
            f"The file has at least {n_rows:,} rows by {n_columns:,} columns, and the limit for "
            f"this machine's memory is {most:,} cells. {_WAY_OUT} From Python, a SciPy sparse "
            "matrix can be fitted as it is."
        )


def tidy(text: str) -> str:
    """Drop what the eye cannot see: spaces around a text, and how its accents are composed."""
    if text.isascii():
        return text.strip()
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip().strip("\ufeff\u200b")


def match(name: object, known: Collection[str], what: str = "column") -> str:
    """The name itself or else, with a warning, the only one that it can be a slip for."""
    typed = tidy(str(name))
    for exact in (str(name), typed):
        if exact in known:
            return exact
    folded = typed.casefold()
    fits = [other for other in known if other.casefold() == folded]
    fits = fits or [other for other in known if _is_slip(folded, other.casefold())]
    if len(fits) != 1:
        raise unknown(what, name, known)
    warn(f"There is no {what} {typed!r}, so {fits[0]!r} is used.")
    return fits[0]


def match_each(names: Iterable[str], known: Collection[str]) -> list[str]:
    """Several names, of which each may be a list with commas, unless a column is named so."""
    lists = ([name] if tidy(name) in known else name.split(",") for name in names)
    return [match(name, known) for own in lists for name in own if name.strip()]


def _is_slip(typed: str, name: str) -> bool:
    # 'gene12' is another column than 'gene13', and 'inactive' than 'active', however alike.
    return (
        abs(len(typed) - len(name)) <= 1
        and re.findall(r"\d+", typed) == re.findall(r"\d+", name)
        and difflib.SequenceMatcher(None, typed, name).ratio() >= 0.8
    )


@dataclass(frozen=True)
class ReadOptions:
    """The keywords of `read_table`, which describes them. Each is also a command-line flag."""

    sheet: str | int | None = None
    encoding: str | None = None
    sep: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    na: Sequence[str] = ()
    skip_rows: int | str = 0
    header: bool = True
    nominal: Sequence[str] = ()
    ignore: Sequence[str] = ()
    ignore_case: bool = False
    date_format: str | None = None

    def __post_init__(self) -> None:
        for name in ("na", "nominal", "ignore"):
            object.__setattr__(self, name, _strings(getattr(self, name)))
        if self.sep is not None:
            sep = _SEPARATOR_NAMES.get(self.sep, str(self.sep))
            if len(sep) != 1 or not sep.isascii() or sep in '"\r\n\0':
                raise InputError(f"`sep` must be one character, 'tab' or 'space', not {sep!r}.")
            object.__setattr__(self, "sep", sep)
        if self.decimal is not None:
            check_choice("decimal", self.decimal, ".,")
        if self.thousands is not None:
            check_choice("thousands", self.thousands, ".,' ")
            if self.thousands == self.decimal:
                raise InputError(f"`decimal` and `thousands` cannot both be {self.decimal!r}.")
        if not re.fullmatch(_ROWS, str(self.skip_rows)) or (
            "-" in str(self.skip_rows) and not all(self.skipped)
        ):
            raise InputError(
                "`skip_rows` must be a count of rows at the top, or ranges such as 2-2,40-42, "
                f"not {self.skip_rows!r}."
            )
        if not isinstance(self.header, bool):
            raise InputError(f"header must be True or False, not {self.header!r}. See skip_rows.")

    @cached_property
    def skipped(self) -> list[range]:
        """The lines, or rows of a sheet, to leave out. They count from 1, as in an editor."""
        given = str(self.skip_rows)
        spans = [span.split("-") for span in given.split(",")] if "-" in given else [["1", given]]
        return [range(int(first), int(last) + 1) for first, last in spans]

    def skips(self, number: int) -> bool:
        return any(number in span for span in self.skipped)

    @cached_property
    def missing_markers(self) -> frozenset[str]:
        return frozenset((*MISSING_MARKERS, *self.na))

    @property
    def stated_decimal(self) -> str | None:
        """The decimal mark that the user gave, or implied by giving the thousands mark."""
        return self.decimal or {".": ",", ",": "."}.get(self.thousands or "")


def _strings(given: object) -> tuple[str, ...]:
    if given is None:
        return ()
    several = hasattr(given, "__iter__") and not isinstance(given, str)
    return tuple(map(str, given)) if several else (str(given),)  # type: ignore[call-overload]


@dataclass(frozen=True)
class Output:
    values: pd.DataFrame
    spelled: pd.DataFrame | None = None
    """The same cells as the input file wrote them, if it wrote them as text."""
    weights: NDArray[np.float64] | None = None
    sep: str = ","
    """The input file's separator."""


def in_utc(moments: pd.Series) -> pd.Series:
    """For the formats that know no time zones."""
    return pd.to_datetime(moments, utc=True).dt.tz_localize(None).astype("datetime64[us]")


def spells(word: str, value: float) -> bool:
    """Whether a word is this number in the plain notation that every program reads."""
    return bool(_PLAIN_NUMBER.fullmatch(word)) and float(word) == value


def load(path: str) -> bytes:
    """The bytes of a file or, for ``-``, of standard input, with any gzip undone."""
    try:
        if path == "-":
            data = _drain(sys.stdin.buffer)  # type: ignore[arg-type]
        else:
            file = Path(path).expanduser()
            check_bytes(file.stat().st_size)
            data = file.read_bytes()
        return _drain(gzip.GzipFile(fileobj=io.BytesIO(data))) if data[:2] == _GZIP_MARK else data
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: its gzip data is damaged or cut short.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


def _drain(stream: io.BufferedIOBase) -> bytes:
    """Read a stream of unknown length, and stop as soon as it passes the limit."""
    gathered = io.BytesIO()
    while block := stream.read(_BLOCK):
        gathered.write(block)
        check_bytes(gathered.tell())
    return gathered.getvalue()


def as_utf8(data: bytes, encoding: str | None) -> bytes:
    """The text in UTF-8, without a byte-order mark and with every line end as a line feed."""
    problem = (
        f"The file is not {encoding or 'UTF-8'} text{{}}. Name its encoding with `encoding` "
        "(cp1252 for Western Windows, utf-16 for Excel's Unicode Text), or save it as UTF-8."
    )
    try:
        if encoding or not data.isascii():
            data = data.decode(encoding or "utf-8").removeprefix("\ufeff").encode()
    except LookupError as error:
        raise InputError(f"Unknown `encoding` {encoding!r}. Try cp1252 or utf-16.") from error
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(problem.format(f" (line {line})")) from error
    if b"\0" in data:
        raise InputError(problem.format(": it holds NUL characters"))
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data
