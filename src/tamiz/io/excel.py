"""Read a sheet of an Excel workbook, and write one in which text stays text."""

import datetime
import io
import math
import re
import zipfile
import zlib
from collections.abc import Sequence
from functools import cache, partial
from numbers import Number
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from tamiz.io.base import (
    Contents,
    Output,
    Place,
    ReadOptions,
    in_utc,
    match,
    spells,
)
from tamiz.io.dates import clock
from tamiz.io.header import SAMPLE_ROWS, find_header, note_empty_rows, trim
from tamiz.io.numbers import evident_decimal, whole_if_possible
from tamiz.io.workbook import Inspection, inspect
from tamiz.utils.errors import InputError, listing, warn

_DAMAGE = (
    CalamineError,
    zipfile.BadZipFile,
    zlib.error,
    RuntimeError,
    EOFError,
    OSError,
    UnicodeError,
    ParseError,
)

_MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS = 1_048_575, 16_384, 32_767
_TRAILING_ZEROS = re.compile(r"[-+]?[0-9]*[.,]([0-9]{0,14}0)")
_DAY = datetime.timedelta(days=1)
_WAY_OUT = "Write a .csv or .parquet file instead."


def read_excel(data: bytes, options: ReadOptions) -> Contents:
    try:
        workbook = inspect(data, options)
        notes, grid = workbook.notes, _chosen_sheet(workbook, options.sheet)
    except _DAMAGE as error:
        cause = " ".join(str(error).split())
        raise InputError(
            f"Cannot read the file as a workbook ({cause}). If it is an archive, unpack it; "
            "else save it again as .xlsx, with no password."
        ) from error
    numbered = ((n, row) for n, row in enumerate(grid, 1) if not options.skips(n))
    rows = [(n, row) for n, row in numbered if any(str(cell).strip() for cell in row)]
    if len(rows) <= options.header:
        raise InputError("The sheet has no rows of data. Check `sheet` and `skip_rows`.")
    header = None
    if options.header:
        sample = [list(map(_spelled, row)) for _, row in rows[:SAMPLE_ROWS]]
        position = find_header(sample, notes)
        header, rows = sample[position], rows[position + 1 :]
    numbers = [number for number, _ in rows]
    note_empty_rows(set(range(numbers[0], numbers[-1])).difference(numbers), options, notes)
    cells = np.array([row for _, row in rows], dtype=object)

    def original(columns: Sequence[int]) -> pd.DataFrame:
        spelled = {column: list(map(_spelled, cells[:, column])) for column in columns}
        return pd.DataFrame(spelled, dtype=object)

    typed = dict(enumerate(_typed(column, options.missing_markers) for column in cells.T))
    texts = (cell for cell in cells[:SAMPLE_ROWS].flat if isinstance(cell, str))
    contents = Contents(
        frame=pd.DataFrame(typed),
        names={},
        original=original,
        place=lambda row: Place("row", numbers[row]),
        notes=notes,
        decimal=options.stated_decimal or evident_decimal(texts, "."),
    )
    return trim(contents, header)


def _chosen_sheet(workbook: Inspection, sheet: str | int | None) -> list[list[Any]]:
    book = CalamineWorkbook.from_filelike(io.BytesIO(workbook.data))
    names, faults = book.sheet_names, workbook.faults
    load = partial(book.get_sheet_by_name, load_merged_cells=False)
    if sheet is None:
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        widths = {name: 2 if name in faults else load(name).width for name in shown}
        filled = [name for name in shown if widths[name]]
        if not filled:
            return []
        # A sheet of one column holds notes, if another has more.
        name = max(filled, key=lambda name: widths[name] > 1)
        if others := [other for other in filled if other != name]:
            warn(f"Read sheet {name!r}, and not {listing(others)}. Choose with `sheet`.")
    elif str(sheet) not in names and str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        name = names[int(sheet) - 1]
    else:
        name = match(sheet, names, "sheet")
    if name in faults:
        raise InputError(faults[name])
    return load(name).to_python(skip_empty_area=False)


def _spelled(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, datetime.timedelta):
        return clock(cell.total_seconds())
    return str(cell)


def _typed(cells: Any, missing_markers: frozenset[str]) -> Any:
    """A column in the type that all of its cells share; else as text, to be interpreted."""
    values = [None if isinstance(c, str) and c.strip() in missing_markers else c for c in cells]
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {int, float}:
        return whole_if_possible(np.array(values, dtype=float))
    if kinds <= {datetime.date, datetime.datetime}:
        return np.array(values, dtype="datetime64[us]")
    if kinds <= {datetime.time, datetime.timedelta}:
        return np.array(list(map(_duration, values)), dtype="timedelta64[us]")
    if kinds == {bool} and None not in values:
        return np.array(values)
    return np.array([None if cell is None else _spelled(cell) for cell in values], dtype=object)


def _duration(cell: Any) -> Any:
    """Excel stores a time of day as it does a duration, and only shows it differently."""
    if isinstance(cell, datetime.time):
        return datetime.datetime.combine(datetime.date.min, cell) - datetime.datetime.min
    return cell


def _day_number(moment: datetime.date) -> float:
    """Excel counts days from 1900, which it takes for a leap year."""
    days = (pd.Timestamp(moment) - pd.Timestamp("1899-12-31").as_unit("us")) / _DAY
    return float(days + (days >= 60))


def excel_bytes(output: Output) -> bytes:
    import xlsxwriter  # Here, so that commands which write no workbook start sooner.

    n_rows, n_columns = output.values.shape
    if n_rows > _MOST_ROWS or n_columns > _MOST_COLUMNS:
        raise InputError(
            f"An Excel sheet holds {_MOST_ROWS:,} rows by {_MOST_COLUMNS:,} columns, and the "
            f"table has {n_rows:,} by {n_columns:,}. {_WAY_OUT}"
        )
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        style = cache(lambda pattern: book.add_format({"num_format": pattern}))
        for column, (name, values) in enumerate(output.values.items()):
            _write_text(sheet, 0, column, str(name))
            if values.dtype.kind == "M":
                values = in_utc(values)
            spelled = output.spelled[name].tolist() if name in output.spelled else None
            for row, value in values.reset_index(drop=True).dropna().astype(object).items():
                at = (row + 1, column)
                if isinstance(value, bool):
                    sheet.write_boolean(*at, value)
                elif isinstance(value, datetime.date) and 1900 <= value.year <= 9999:
                    has_time = str(value)[11:19] not in ("", "00:00:00")
                    shown = "yyyy-mm-dd" + " hh:mm:ss" * has_time
                    sheet.write_number(*at, _day_number(value), style(shown))
                elif isinstance(value, datetime.timedelta):
                    sheet.write_number(*at, value / _DAY, style("[h]:mm:ss"))
                elif _fits_a_number(value):
                    shown = _number_format(spelled[row], value) if spelled else "General"
                    sheet.write_number(*at, float(value), style(shown))
                else:
                    _write_text(sheet, *at, str(value))
    return buffer.getvalue()


def _number_format(word: str, value: float) -> str:
    """Show 1.50 with its last zero."""
    zeros = _TRAILING_ZEROS.fullmatch(word)
    is_decimals = zeros and spells(word.replace(",", "."), value)
    return "0." + "0" * len(zeros[1]) if zeros and is_decimals else "General"


def _fits_a_number(value: Any) -> bool:
    """Excel has no infinity, and keeps fifteen digits."""
    if isinstance(value, int):
        return abs(value) < 10**15
    return isinstance(value, Number) and math.isfinite(value)  # type: ignore[arg-type]


def _write_text(sheet: Any, row: int, column: int, text: str) -> None:
    if len(text) > _MOST_CHARACTERS:
        raise InputError(
            f"An Excel cell holds {_MOST_CHARACTERS:,} characters, and row {row + 1} of column "
            f"{column + 1} has {len(text):,}. {_WAY_OUT}"
        )
    sheet.write_string(row, column, text)
