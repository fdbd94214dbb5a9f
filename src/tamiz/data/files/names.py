"""Match the name that a user typed to a column."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Iterable

from tamiz.support.errors import unknown, warn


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
