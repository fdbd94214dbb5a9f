"""The declarations at the top of an ARFF file."""

import re
from typing import NamedTuple

from tamiz.data.files.arff_syntax import (
    QUOTED,
    ArffSyntaxError,
    pieces,
    quote,
    split_at_commas,
    split_at_spaces,
    strptime_format,
    unquote,
)

_ATTRIBUTE = re.compile(rf"@attribute\s+({QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)


class Attribute(NamedTuple):
    name: str
    kind: str
    levels: tuple[str, ...] = ()
    date_format: str = "ISO8601"

    @property
    def omitted(self) -> str:
        """The value that a sparse row leaves out. A string or a date has none."""
        if self.kind == "numeric":
            return "0"
        return quote(self.levels[0]) if self.levels else "?"


def parse_attribute(line: str) -> Attribute:
    declared = _ATTRIBUTE.fullmatch(line)
    if not declared or not (found := pieces(declared[2])):
        raise ArffSyntaxError("expected '@attribute NAME TYPE' or '@data'")
    name, kind = unquote(declared[1]), found[0].lower()
    if kind == "{":
        return Attribute(name, "nominal", _levels(found))
    if kind in ("numeric", "real", "integer"):
        return Attribute(name, "numeric")
    if kind == "date" and (pattern := "".join(found[1:]).strip()):
        return Attribute(name, kind, date_format=strptime_format(unquote(pattern)))
    if kind in ("date", "string"):
        return Attribute(name, kind)
    raise ArffSyntaxError(
        f"the type {found[0][:40]!r} of {name!r} is not numeric, string, date or a list of "
        "labels in braces (a name with spaces needs quotes)"
    )


def _levels(found: list[str]) -> tuple[str, ...]:
    if "}" not in found:
        raise ArffSyntaxError("the list of labels has no closing brace")
    inside = found[1 : found.index("}")]
    words = split_at_commas(inside) if "," in inside else split_at_spaces(inside)
    return tuple(dict.fromkeys(unquote(word) for word in words if word))
