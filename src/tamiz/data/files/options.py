"""What a user can say about a file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from tamiz.support.errors import InputError, check_choice

GAP_MARKERS = ("", "NA", "N/A", "NaN", "#N/A", "?")
_ROWS = r"[0-9]{1,12}|[0-9]{1,12}-[0-9]{1,12}(,[0-9]{1,12}-[0-9]{1,12})*"
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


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
                raise InputError(f"--sep must be one character, 'tab' or 'space', not {sep!r}.")
            object.__setattr__(self, "sep", sep)
        if self.decimal is not None:
            check_choice("--decimal", self.decimal, ".,")
        if self.thousands is not None:
            check_choice("--thousands", self.thousands, ".,' ")
            if self.thousands == self.decimal:
                raise InputError(f"--decimal and --thousands cannot both be {self.decimal!r}.")
        if not re.fullmatch(_ROWS, str(self.skip_rows)) or (
            "-" in str(self.skip_rows) and not all(self.skipped)
        ):
            raise InputError(
                "--skip-rows must be a count of rows at the top, or ranges such as 2-2,40-42, "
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
    def gap_markers(self) -> frozenset[str]:
        return frozenset((*GAP_MARKERS, *self.na))

    @property
    def stated_decimal(self) -> str | None:
        """The decimal mark that the user gave, or implied by giving the thousands mark."""
        return self.decimal or {".": ",", ",": "."}.get(self.thousands or "")


def _strings(given: object) -> tuple[str, ...]:
    if given is None:
        return ()
    several = hasattr(given, "__iter__") and not isinstance(given, str)
    return tuple(map(str, given)) if several else (str(given),)  # type: ignore[call-overload]
