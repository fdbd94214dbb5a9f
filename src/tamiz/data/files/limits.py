"""Refuse a file that memory cannot hold, before it is read."""

from tamiz.support.errors import InputError
from tamiz.support.memory import memory

# At its peak a reader holds the text about four times, and per cell a value, a copy and the
# parser's two pointers. Each of the two gets half of the memory.
_MEMORY_PER_BYTE = 8
_MEMORY_PER_CELL = 64
_WAY_OUT = "Save a sample of its rows, or fewer columns, as a file of their own."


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
