"""Write a table as an Excel workbook, in which text stays text."""

import datetime
import io
import math
import re
from functools import cache
from numbers import Number
from typing import Any

from tamiz.data.files.output import Output, in_utc, spells
from tamiz.support.errors import InputError

_MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS = 1_048_575, 16_384, 32_767
_TRAILING_ZEROS = re.compile(r"[-+]?[0-9]*[.,]([0-9]{0,14}0)")
_WAY_OUT = "Write a .csv or .parquet file instead."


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
            spelled = None if output.spelled is None else output.spelled[name].tolist()
            for row, value in values.reset_index(drop=True).dropna().astype(object).items():
                at = (row + 1, column)
                if isinstance(value, bool):
                    sheet.write_boolean(*at, value)
                elif isinstance(value, datetime.date) and 1900 <= value.year <= 9999:
                    has_time = str(value)[11:19] not in ("", "00:00:00")
                    sheet.write_datetime(*at, value, style("yyyy-mm-dd" + " hh:mm:ss" * has_time))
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
