"""The page's sortable tables."""

import base64
import gzip
import json
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tamiz.reporting.wording import NO_VALUE, number, written

FIRST_ROWS, MOST_ROWS = 30, 50_000
_MOST_DECIMALS = 7


@dataclass(frozen=True)
class Column:
    """`kind` is a class of the style sheet: "name", "number", "tag", "word" or "prose"."""

    title: str
    kind: str
    cells: list[str]


@dataclass(frozen=True)
class Listing:
    """The first rows are in the markup. All are packed for the script, which sorts and finds."""

    columns: list[Column]
    n_first: int = FIRST_ROWS

    @property
    def n_rows(self) -> int:
        return len(self.columns[0].cells)

    @property
    def first_rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.cells[: self.n_first] for column in self.columns), strict=True))

    @property
    def packed(self) -> str:
        text = json.dumps([column.cells for column in self.columns], separators=(",", ":"))
        return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()


def texts(title: str, values: Any, kind: str) -> Column:
    return Column(
        title, kind, [NO_VALUE if pd.isna(value) is True else str(value) for value in values]
    )


def numbers(title: str, values: Any, digits: int = 3) -> Column:
    return Column(title, "number", [number(value, digits) for value in values])


def formatted(title: str, values: Any, style: str) -> Column:
    return Column(title, "number", [written(value, style) for value in values])


def aligned(title: str, values: pd.Series, sign: str = "") -> Column:
    """With as many decimals as give the largest value four digits."""
    largest = values[np.isfinite(values)].abs().max()
    decimals = max(3 - math.floor(math.log10(largest)), 0) if largest > 0 else 0
    style = f",.{decimals}f" if decimals <= _MOST_DECIMALS else ".2e"
    return formatted(title, values, f"{sign}z{style}")


def names(title: str, values: Any) -> Column:
    return Column(title, "name", [str(value) for value in values])
