"""Warn of a row that may not be what it is taken for: a header, or a row of data."""

import re
from collections.abc import Callable

import pandas as pd

from tamiz.data.files.contents import Place
from tamiz.data.files.numbers import is_number
from tamiz.data.files.options import GAP_MARKERS
from tamiz.support.errors import listing, warn

_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|mean|average)( general)?:?", re.IGNORECASE)
_INVENTED = re.compile(r"column[0-9]+")
_COLUMNS_SEEN = 50


def warn_of_odd_rows(frame: pd.DataFrame, has_header: bool, place: Callable[[int], Place]) -> None:
    """Look at the first columns only: a wide table shows no more than they do."""
    seen = frame.iloc[:, :_COLUMNS_SEEN]
    numeric = [name for name, dtype in seen.dtypes.items() if dtype.kind in "iuf"]
    labels = seen.select_dtypes(exclude=["number", "datetime", "bool"])
    if has_header:
        all_numeric = (name for name, dtype in frame.dtypes.items() if dtype.kind in "iuf")
        # A first row of data may have gaps, and an empty cell was given a name.
        telling = [n for n in all_numeric if n not in GAP_MARKERS and not _INVENTED.fullmatch(n)]
        numbers_for_names = telling and all(map(is_number, telling))
        # With only labels to go by, a header is data, or occurs again, if it is among the rows.
        labels_for_names = (
            labels.shape[1] == seen.shape[1] > 1
            and sum((labels[name] == name).any() for name in labels) > labels.shape[1] / 2
        )
        if numbers_for_names:
            warn(f"The header looks like data: {listing(frame)}. If it is, use --no-header.")
        elif labels_for_names:
            warn(
                f"The names {listing(frame)} also occur as values. Use --no-header if the first "
                "row is data, or remove the header where it is repeated."
            )
    if numeric and labels.shape[1] and len(frame) > 2:
        *others, last = labels.iloc[-1000:, 0].tolist()
        if _TOTAL.fullmatch(str(last)) and str(last) not in map(str, others):
            warn(
                f"The last row, {last!r}, is read as data. If it sums up the others, leave it out "
                f"with {place(len(frame) - 1).skip}."
            )
