"""Numbers as people write them: with decimal commas, thousands marks, currencies and per cent."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tamiz.data.long_integers import EXACT_INTEGERS
from tamiz.io.base import MISSING_MARKERS, ReadOptions, tidy
from tamiz.io.cells import Cells
from tamiz.io.strays import Strays
from tamiz.utils.errors import InputError, listing, warn

_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺]|(?:USD|EUR|GBP|CHF) )"
_DRESSED = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+]?)(?P<before>{_CURRENCY})? ?"
    r"(?P<digits>[-+]?[.,]?[0-9][0-9.,' ]*?(?:[eE][-+]?[0-9]+)?)"
    r"(?P<minus>-)? ?(?P<after>[%$€£¥₹₩₽₺]|USD|EUR|GBP|CHF)?(?(open)\))"
)
_TYPOGRAPHY = str.maketrans("\u2212\u2013\u202f\u2009\u2019", "--  '") | {
    0xFEE0 + code: code
    for code in range(0x21, 0x7F)  # Full-width forms.
}
_WORDS = {marker.lower(): np.nan for marker in MISSING_MARKERS} | {
    sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")
}
_PADDED = re.compile(r"[-+]?0[0-9]+")
_CLOCK = re.compile(r"[0-9]+(:[0-9.]+)+( ?[AaPp][Mm])?")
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


def leading_zero(cells: Iterable[str]) -> str | None:
    """The first cell like ``007``, which may be a code."""
    return next(filter(_PADDED.fullmatch, cells), None)


def evident_decimal(cells: Iterable[str], default: str) -> str:
    """The decimal mark of the first number that reads one way only."""
    for cell in cells:
        if "." in cell or "," in cell:
            digits = _undress(tidy(cell))[0]
            fits = [mark for mark in ".," if _notation(mark).fullmatch(digits)]
            if len(fits) == 1:
                return fits[0]
    return default


def _undress(cell: str) -> tuple[str, float, str]:
    """A cell's digits, the factor that its sign and symbol stand for, and that symbol."""
    found = _DRESSED.fullmatch(cell if cell.isascii() else cell.translate(_TYPOGRAPHY))
    if not found:
        return "", 1, ""
    divisor = 100 if found["after"] == "%" else 1
    negative = found["open"] or found["minus"] or found["sign"] == "-"
    symbol = (found["before"] or found["after"] or "").strip()
    return found["digits"], -divisor if negative else divisor, symbol


def read_numbers(
    cells: Cells, usual_decimal: str, options: ReadOptions, notes: list[str]
) -> NDArray[Any] | Strays | None:
    """The column as numbers, or the cells that are none; None if it holds something else."""
    if not any(_undress(cell)[0] for cell in cells.probe()):
        _warn_of_quantities(cells)
        return None
    digits, divisors, symbols = zip(*map(_undress, cells.distinct), strict=True)
    words = [_WORDS.get(cell.lower()) for cell in cells.distinct]
    readings = {
        mark: [_value(d, mark) if w is None else w for d, w in zip(digits, words, strict=True)]
        for mark in ".,"
    }
    decimal = min(readings, key=lambda mark: (readings[mark].count(None), mark != usual_decimal))
    if None in readings[decimal]:
        fits = np.array([value is not None for value in readings[decimal]])
        return Strays(cells, fits, "numbers")
    decimal = _settled_decimal(cells, readings, decimal, options.stated_decimal)
    values = np.array(readings[decimal]) / np.array(divisors)
    used = {symbol for symbol, value in zip(symbols, values, strict=True) if abs(value) > 0}
    if len(used - {""}) > 1 or used == {"", "%"}:
        raise InputError(
            f"Column {cells.name!r} mixes amounts in {listing(sorted(used))}. "
            "Write them in one unit, or use `nominal` or `ignore`."
        )
    if any(symbols) or decimal != (options.stated_decimal or usual_decimal):
        first = f"{cells.distinct[0]!r} is {values[0]:.15g}"
        notes.append(f"Column {cells.name!r} is read as numbers: {first}.")
    column = cells.spread(values, np.nan)
    has_decimals = any(decimal in number for number in digits)
    return column if has_decimals else whole_if_possible(column)


def whole_if_possible(numbers: NDArray[Any]) -> NDArray[Any]:
    is_whole = (np.abs(numbers) < EXACT_INTEGERS).all() and (numbers % 1 == 0).all()
    return numbers.astype(np.int64) if is_whole else numbers


def _settled_decimal(
    cells: Cells, readings: dict[str, list[Any]], likely: str, stated: str | None
) -> str:
    """Refuse ``1,234`` where commas are not known to be decimal, and likewise ``1.234``."""
    if stated and None in readings[stated]:
        raise InputError(
            f"Column {cells.name!r} does not have {stated!r} as its decimal mark: "
            f"{cells.cite(readings[stated].index(None))}. Check `decimal` and `thousands`."
        )
    other = "." if likely == "," else ","
    marked = [position for position, cell in enumerate(cells.distinct) if other in cell]
    if marked and not stated and None not in readings[other]:
        raise InputError(
            f"Column {cells.name!r} is ambiguous: {cells.cite(marked[0])}. Use "
            f"`thousands={other!r}` if that mark parts thousands, or `decimal={other!r}` if it "
            "starts decimals."
        )
    return stated or likely


def _warn_of_quantities(cells: Cells) -> None:
    """Many different cells such as ``12.5 kg`` or ``08:30`` are hardly labels."""
    probe = cells.probe()
    if len(probe) < 10:
        return
    units = [found[1] for found in map(_WITH_UNIT.fullmatch, probe) if found]
    if len(units) >= 0.8 * len(probe) and len(set(units)) <= 3:
        way_out = "Remove the unit from the cells"
    elif all(map(_CLOCK.fullmatch, probe)):
        way_out = "Put times in order with `date_format`, such as '%H:%M'"
    else:
        return
    warn(
        f"Column {cells.name!r} is read as labels, though {cells.cite(0)}. "
        f"{way_out}, or use `nominal` to agree."
    )
