"""What a user can say about a file."""

from collections.abc import Sequence
from dataclasses import dataclass

from tamiz.support.errors import InputError, check_choice, check_count

GAP_MARKERS = ("", "NA", "N/A", "NaN", "#N/A", "?")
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
    skip_rows: int = 0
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
        check_count("--skip-rows", self.skip_rows, least=0)
        if not isinstance(self.header, bool):
            raise InputError(f"header must be True or False, not {self.header!r}. See skip_rows.")

    @property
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
