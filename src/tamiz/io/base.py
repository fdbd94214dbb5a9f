"""What the readers and writers of all formats share: options, bytes, limits and column names."""

import difflib
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from tamiz.utils.errors import (
    InputError,
    check_choice,
    check_count,
    listing,
    unknown,
    warn,
)
from tamiz.utils.memory import memory

# At its peak a reader holds the text about four times, and per cell a value, a copy and the
# parser's two pointers. Each of the two gets half of the memory.
_MEMORY_PER_BYTE = 8
_MEMORY_PER_CELL = 64
# What Python and the libraries take before any file is read.
_PROGRAM_BYTES = 400_000_000
_LARGEST_BLOCK = 1 << 23
_WAY_OUT = "CSV and Parquet files of any size can be read as a sample of their rows, with `sample`."

MISSING_MARKERS = ("", "NA", "N/A", "NaN", "#N/A", "?")
_ROWS = r"[0-9]{1,12}|[0-9]{1,12}-[0-9]{1,12}(,[0-9]{1,12}-[0-9]{1,12})*"
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}

_PLAIN_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")

_TOLD_APART = "_column"


class Place(NamedTuple):
    """Where a user finds a row, such as line 7."""

    unit: str
    number: int
    n_lines: int = 1
    """More than one where a quoted cell holds line breaks."""

    def __str__(self) -> str:
        return f"{self.unit} {self.number}"


def row_place(row: int) -> Place:
    return Place("row", row + 1)


def columns_of(frame: pd.DataFrame) -> Callable[[Sequence[int]], pd.DataFrame]:
    """`Contents.original` for a frame that holds the file's own values."""
    return lambda columns: frame[list(columns)]


@dataclass
class Contents:
    """A file's table before its text is interpreted.

    Columns are labelled by their position in the file, since names may repeat.
    """

    frame: pd.DataFrame
    """Numbers, dates and categories where the format made them plain; else text."""
    names: dict[int, str]
    original: Callable[[Sequence[int]], pd.DataFrame]
    """Some columns as the file has them. Those of the type `object` are text as it was spelled."""
    place: Callable[[int], Place]
    notes: list[str] = field(default_factory=list)
    faults: dict[int, str] = field(default_factory=dict)
    """Why a column cannot be read. It is an error only if the column is wanted."""
    padded: dict[int, str] = field(default_factory=dict)
    """For the columns in which one was seen, a cell with a leading zero."""
    codes: set[int] = field(default_factory=set)
    """The columns whose digits are labels, unless another reading found numbers there."""
    weights: NDArray[np.float64] | None = None
    typed: bool = False
    literal: bool = False
    """The file declares its types and missing values, so that text is only ever text."""
    decimal: str = "."
    sep: str = ","
    hidden: set[int] = field(default_factory=set)
    """The columns with the rows' names. They can be written out, but are not read."""
    annotations: set[int] = field(default_factory=set)
    """The columns that describe the rows, as AnnData's `obs` does. They are no features."""
    places: dict[int, Callable[[int], Place]] = field(default_factory=dict)
    """In place of `place`, for the columns that came from another file."""
    day_first: dict[int, bool] = field(default_factory=dict)
    """For the columns of dates that showed it, whether the day comes before the month."""
    matrix: Any = None
    """The features of a sparse file, which are not in `frame`."""
    unparsed: Callable[[], Any] | None = None
    """For a block of a `Stream`, its rows as an Arrow table that `Stream.parsed` takes."""


class Stream(Protocol):
    """A file that is read a block of rows at a time. All blocks have the same `names`."""

    @property
    def first(self) -> Contents: ...

    def blocks(self, columns: Sequence[int], whole_rows: bool = False) -> Iterator[Contents]:
        """Every row, with at least these columns. `whole_rows` asks for `Contents.unparsed`."""

    def parsed(self, unparsed: Any) -> Contents:
        """The contents of some rows of the blocks' `Contents.unparsed`."""


class TooLargeError(InputError):
    """The whole table would not fit in memory."""


def _room() -> int:
    return max(memory() - _PROGRAM_BYTES, memory() // 4)


def block_bytes() -> int:
    """The size of a block of rows, where a table is read in blocks."""
    return min(_room() // (8 * _MEMORY_PER_BYTE), _LARGEST_BLOCK)


def check_bytes(n_bytes: int) -> None:
    most = _room() // _MEMORY_PER_BYTE
    if n_bytes > most:
        raise TooLargeError(
            f"The file holds more than {most / 1e6:,.0f} MB, the limit for the memory here. "
            + _WAY_OUT
        )


def check_cells(n_rows: int, n_columns: int) -> None:
    most = _room() // _MEMORY_PER_CELL
    if n_rows * n_columns > most:
        raise TooLargeError(
            f"The file has at least {n_rows:,} rows by {n_columns:,} columns, and the limit for "
            f"the memory here is {most:,} cells. {_WAY_OUT} A LIBSVM file stays sparse."
        )


def tidy(text: str) -> str:
    """Drop what the eye cannot see: spaces around a text, and how its accents are composed."""
    if text.isascii():
        return text.strip()
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip().strip("\ufeff\u200b")


def told_apart(name: str, column: int) -> str:
    """The name of one of several columns that share a name."""
    return f"{name}{_TOLD_APART}{column + 1}"


def as_in_file(name: str) -> str:
    """Undo `told_apart`."""
    shared, _, number = name.rpartition(_TOLD_APART)
    return shared if shared and number.isdecimal() else name


def namesakes(name: str, known: Iterable[str]) -> list[str]:
    """The columns that share a name in the file, if several do."""
    found = [
        other
        for other in known
        if other.startswith(name + _TOLD_APART) and as_in_file(other) == name
    ]
    return found if len(found) > 1 else []


def check_unique(name: str, known: Iterable[str]) -> None:
    if several := namesakes(name, known):
        raise InputError(
            f"More than one column is named {name!r}. They are told apart as {listing(several)}."
        )


def match(name: object, known: Collection[str], what: str = "column") -> str:
    """The name itself or else, with a warning, the only one that it can be a slip for."""
    typed = tidy(str(name))
    for exact in (str(name), typed):
        if exact in known:
            return exact
    check_unique(typed, known)
    folded = typed.casefold()
    fits = [other for other in known if other.casefold() == folded]
    fits = fits or [other for other in known if _is_slip(folded, other.casefold())]
    if len(fits) != 1:
        raise unknown(what, name, known)
    warn(f"There is no {what} {typed!r}, so {fits[0]!r} is used.")
    return fits[0]


def split_names(names: Iterable[str], known: Collection[str]) -> list[str]:
    """Several names, of which each may be a list with commas, unless a column is named so."""
    lists = ([name] if name in known or tidy(name) in known else name.split(",") for name in names)
    return [name for listed in lists for name in listed if name.strip()]


def match_each(names: Iterable[str], known: Collection[str]) -> list[str]:
    return [match(name, known) for name in split_names(names, known)]


def listed_targets(names: object, known: Collection[str]) -> list[str]:
    """The distinct `split_names` of None, a name or several."""
    return list(dict.fromkeys(split_names(_strings(names), known)))


def event_column(event: str, known: Collection[str]) -> tuple[str, str | None]:
    """The name and the value in ``COLUMN=VALUE``, unless a column is named so."""
    name, equals, value = event.partition("=")
    return (name, value) if equals and tidy(event) not in known else (event, None)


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
    not_na: Sequence[str] = ()
    transpose: bool = False
    labels: str | None = None
    sample: int | None = None
    text_as_na: bool = False

    def __post_init__(self) -> None:
        for name in ("na", "not_na", "nominal", "ignore"):
            object.__setattr__(self, name, _strings(getattr(self, name)))
        for marker in self.not_na:
            check_choice("not_na", marker, MISSING_MARKERS[1:])
            if marker in self.na:
                raise InputError(f"{marker!r} cannot be in both `na` and `not_na`.")
        if self.sample is not None:
            check_count("sample", self.sample, least=2)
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
            raise InputError(
                f"`header` must be True or False, not {self.header!r}. See `skip_rows`."
            )

    @cached_property
    def skipped(self) -> list[range]:
        """The lines, or rows of a sheet, to leave out. They count from 1, as in an editor."""
        given = str(self.skip_rows)
        spans = [span.split("-") for span in given.split(",")] if "-" in given else [["1", given]]
        return [range(int(first), int(last) + 1) for first, last in spans]

    def skips(self, number: int) -> bool:
        return any(number in span for span in self.skipped)

    def also_skipping(self, places: Iterable[Place]) -> str:
        """For a message, the option that leaves out some rows and those already skipped."""
        added = [range(place.number, place.number + place.n_lines) for place in places]
        spans: list[range] = []
        for span in sorted(filter(None, self.skipped + added), key=lambda span: span.start):
            if spans and span.start <= spans[-1].stop:
                spans[-1] = range(spans[-1].start, max(spans[-1].stop, span.stop))
            else:
                spans.append(span)
        ranges = ",".join(f"{span[0]}-{span[-1]}" for span in spans)
        return f"`skip_rows={ranges!r}`"

    @cached_property
    def missing_markers(self) -> frozenset[str]:
        return frozenset((*MISSING_MARKERS, *self.na)).difference(self.not_na)

    @property
    def stated_decimal(self) -> str | None:
        """The decimal mark that the user gave, or implied by giving the thousands mark."""
        return self.decimal or {".": ",", ",": "."}.get(self.thousands or "")


@dataclass(frozen=True)
class Sampling:
    """The columns that a sample of the rows must heed, by the names that the user gave."""

    target: str | Sequence[str] | None = None
    groups: str | None = None
    task: Literal["classification", "regression"] | None = None
    seed: int = 0
    has_target: bool = True
    when_needed: bool = False
    """Draw a sample of a table that is too large, though `ReadOptions.sample` asks for none."""
    weighted: bool = False
    """The caller takes `Source.class_weights`, so rare classes may get many more rows."""
    independent_rows: bool = False
    """Look for no subjects to keep whole."""
    event: str | None = None

    def among(self, known: Collection[str]) -> "Sampling":
        """The same with one column to stratify by: a survival event, or none of several targets."""
        if self.event is not None:
            return replace(self, target=event_column(self.event, known)[0], event=None)
        names = listed_targets(self.target, known)
        has_one = self.has_target and len(names) < 2
        return replace(self, target=names[0] if names else None, has_target=has_one)


def _strings(given: object) -> tuple[str, ...]:
    if given is None:
        return ()
    several = hasattr(given, "__iter__") and not isinstance(given, str)
    return tuple(map(str, given)) if several else (str(given),)  # type: ignore[call-overload]


@dataclass(frozen=True)
class Output:
    """A block of rows to write."""

    values: pd.DataFrame
    spelled: dict[str, pd.Series] = field(default_factory=dict)
    """The same cells as the input file wrote them, for the columns that it wrote as text."""
    weights: NDArray[np.float64] | None = None
    sep: str = ","
    """The input file's separator."""
    target: str | None = None


def in_utc(moments: pd.Series) -> pd.Series:
    """The moments in UTC with no zone, for the formats that have none."""
    # pandas 2 would convert by way of nanoseconds, which end in 2262.
    plain = pa.array(moments).cast(pa.timestamp("us"), safe=False)
    return pd.Series(plain.to_numpy(zero_copy_only=False), moments.index)


def spells(word: str, value: float) -> bool:
    """Whether a word is this number in the plain notation that every program reads."""
    return bool(_PLAIN_NUMBER.fullmatch(word)) and float(word) == value
