"""Numbers as people write them: with decimal commas, thousands marks, currencies and per cent."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tamiz.data.files.cells import Cells
from tamiz.data.files.options import GAP_MARKERS, ReadOptions
from tamiz.support.errors import InputError, listing, warn

_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺]|(?:USD|EUR|GBP|CHF) )"
_DRESSED = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+]?)(?P<before>{_CURRENCY})? ?"
    r"(?P<digits>[-+]?[.,]?[0-9][0-9.,' ]*?(?:[eE][-+]?[0-9]+)?)"
    r" ?(?P<after>[%$€£¥₹₩₽₺]|USD|EUR|GBP|CHF)?(?(open)\))"
)
_TYPOGRAPHY = str.maketrans("\u2212\u2013\u202f\u2009\u2019", "--  '")
_WORDS = {marker.lower(): np.nan for marker in GAP_MARKERS} | {
    sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")
}
_WITH_UNIT = re.compile(r"[-+]?[0-9][0-9.,]* ?([^\s0-9.,]{1,8})")


@cache
def _notation(decimal: str) -> re.Pattern[str]:
    """Numbers with this decimal mark. Any other mark must part the digits as thousands do."""
    mark, other = re.escape(decimal), "." if decimal == "," else ","
    grouped = rf"[1-9][0-9]{{0,2}}([{other}' ])(?:[0-9]{{2,3}}\1)*[0-9]{{3}}"
    return re.compile(
        rf"[-+]?(?:(?:[0-9]+|{grouped})(?:{mark}[0-9]*)?|{mark}[0-9]+)(?:[eE][-+]?[0-9]+)?"
    )


def _value(digits: str, decimal: str) -> float | None:
    found = _notation(decimal).fullmatch(digits)
    if not found:
        return None
    return float((digits.replace(found[1], "") if found[1] else digits).replace(decimal, "."))


def is_number(cell: str) -> bool:
    return any(_notation(decimal).fullmatch(cell) for decimal in ".,")


def evident_decimal(cells: Iterable[str], sep: str) -> str:
    """The mark of the first number that reads one way only; else what goes with the separator."""
    for cell in cells:
        fits = [mark for mark in ".," if _notation(mark).fullmatch(cell.strip())]
        if len(fits) == 1 and fits[0] in cell:
            return fits[0]
    return "," if sep == ";" else "."


def _undress(cell: str) -> tuple[str, float, str]:
    """A cell's digits, the factor that its sign and symbol stand for, and that symbol."""
    found = _DRESSED.fullmatch(cell if cell.isascii() else cell.translate(_TYPOGRAPHY))
    if not found:
        return "", 1, ""
    divisor = 100 if found["after"] == "%" else 1
    negative = bool(found["open"]) or found["sign"] == "-"
    symbol = (found["before"] or found["after"] or "").strip()
    return found["digits"], -divisor if negative else divisor, symbol


def read_numbers(
    cells: Cells, usual_decimal: str, options: ReadOptions, notes: list[str]
) -> NDArray[Any] | None:
    """The column as numbers, or None if it holds something else."""
    if not any(_undress(cell)[0] for cell in cells.probe()):
        _warn_of_units(cells)
        return None
    digits, divisors, symbols = zip(*map(_undress, cells.distinct), strict=True)
    words = [_WORDS.get(cell.lower()) for cell in cells.distinct]
    readings = {
        mark: [_value(d, mark) if w is None else w for d, w in zip(digits, words, strict=True)]
        for mark in options.stated_decimal or ".,"
    }
    decimal = min(readings, key=lambda mark: (readings[mark].count(None), mark != usual_decimal))
    fits = np.array([value is not None for value in readings[decimal]])
    if not fits.all():
        way_out = "--decimal or --thousands if it is a number"
        cells.report_strays(fits, "numbers", way_out)
        return None
    values = np.array(readings[decimal], dtype=float)
    if all(None not in reading for reading in readings.values()):
        _check_unambiguous(cells, readings, digits, usual_decimal)
    _note_notation(cells, set(symbols) - {""}, decimal != usual_decimal, options, notes)
    column = cells.spread(values / np.array(divisors), np.nan)
    is_whole = all(cell.lstrip("+-").isdigit() and len(cell) < 16 for cell in cells.distinct)
    return column.astype(np.int64) if is_whole and cells.codes.min() >= 0 else column


def _check_unambiguous(
    cells: Cells, readings: dict[str, list[Any]], digits: tuple[str, ...], usual_decimal: str
) -> None:
    """Refuse ``1,234`` where commas are not known to be decimal, and likewise ``1.234``."""
    other = "." if usual_decimal == "," else ","
    position = next((at for at, number in enumerate(digits) if other in number), None)
    if len(readings) > 1 and position is not None:
        raise InputError(
            f"Column {cells.name!r} is ambiguous: {cells.cite(position)}. Use --thousands "
            f"{other!r} if that mark parts thousands, or --decimal {other!r} if it starts decimals."
        )


def _note_notation(
    cells: Cells, symbols: set[str], unusual: bool, options: ReadOptions, notes: list[str]
) -> None:
    if len(symbols) > 1:
        raise InputError(
            f"Column {cells.name!r} mixes amounts in {listing(sorted(symbols))}. "
            "Convert them to one unit, or use --nominal or --ignore."
        )
    if symbols or (unusual and not options.stated_decimal):
        notes.append(f"Column {cells.name!r} is read as numbers, such as {cells.distinct[0]!r}.")


def _warn_of_units(cells: Cells) -> None:
    """Many different amounts such as ``12.5 kg`` are hardly labels."""
    found = [_WITH_UNIT.fullmatch(cell) for cell in cells.probe()]
    units = {each[1] for each in found if each}
    if len(found) >= 10 and sum(map(bool, found)) >= 0.8 * len(found) and len(units) <= 3:
        warn(
            f"Column {cells.name!r} is read as labels, because its numbers carry a unit: "
            f"{cells.cite(0)}. Remove the unit from the cells, or use --nominal to agree."
        )
