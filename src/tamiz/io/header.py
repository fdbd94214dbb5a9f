"""Find the table in a grid of cells: below any title, and without empty rows and columns."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile

import numpy as np
import pandas as pd

from tamiz.io.base import (
    MISSING_MARKERS,
    Contents,
    Place,
    ReadOptions,
    as_in_file,
    tidy,
    told_apart,
)
from tamiz.io.numbers import is_number
from tamiz.utils.errors import InputError, listing, warn

_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|mean|average)( general)?:?", re.IGNORECASE)
_INVENTED = re.compile(r"column[0-9]+")
_COLUMNS_SEEN = 50
_FEWEST_TO_COMPARE = 5

SAMPLE_ROWS = 50


def is_invented(name: str) -> bool:
    return bool(_INVENTED.fullmatch(name))


def warn_of_odd_rows(
    frame: pd.DataFrame, options: ReadOptions, place: Callable[[int], Place]
) -> None:
    """Warn of a header that looks like data, or a last row of totals. The first columns show
    that."""
    seen = frame.iloc[:, :_COLUMNS_SEEN]
    numeric = [name for name, dtype in seen.dtypes.items() if dtype.kind in "iuf"]
    labels = seen.select_dtypes(exclude=["number", "datetime", "timedelta", "bool"])
    if options.header:
        all_numeric = (
            as_in_file(name) for name, dtype in frame.dtypes.items() if dtype.kind in "iuf"
        )
        # A first row of data may have missing values, and an empty cell was given a name.
        telling = [n for n in all_numeric if n not in MISSING_MARKERS and not is_invented(n)]
        numbers_for_names = (
            telling and all(map(is_number, telling)) and not _is_unlike_rows(seen[numeric])
        )
        # With only labels to go by, a header is data, or occurs again, if it is among the rows.
        labels_for_names = (
            labels.shape[1] == seen.shape[1] > 1
            and sum((labels[name] == as_in_file(name)).any() for name in labels)
            > labels.shape[1] / 2
        )
        if numbers_for_names:
            warn(f"The header looks like data: {listing(frame)}. If it is, use `header=False`.")
        elif labels_for_names:
            warn(
                f"The names {listing(frame)} also occur as values. Use `header=False` if the first "
                "row is data, or remove the header where it is repeated."
            )
    if numeric and labels.shape[1] and len(frame) > 2:
        *others, last = labels.iloc[-1000:, 0].tolist()
        if str(last) not in map(str, others):
            warn_if_total(str(last), place(len(frame) - 1), options)


def warn_if_total(label: str, last_row: Place, options: ReadOptions) -> None:
    if _TOTAL.fullmatch(label):
        warn(
            f"The last row, {label!r}, is read as data. If it sums up the others, leave it out "
            f"with {options.also_skipping([last_row])}."
        )


def _is_unlike_rows(numbers: pd.DataFrame) -> bool:
    """Whether numeric names, such as wavelengths or years, could hardly be one more row.

    They lie far outside most columns' values, or are in order where no row is.
    """
    words = [as_in_file(name).replace(",", ".") for name in numbers]
    names = pd.to_numeric(words, errors="coerce").astype(np.float64)
    values = numbers.to_numpy(np.float64, na_value=np.nan)
    if len(values) < _FEWEST_TO_COMPARE:
        return False
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    with np.errstate(invalid="ignore", over="ignore"):
        is_far = np.fmax(low - names, names - high) > high - low
        steps = np.sign(np.diff(np.vstack([names, values])))
    is_ordered = abs(steps.sum(axis=1)) == steps.shape[1]
    is_only_ordered = len(names) >= _FEWEST_TO_COMPARE and is_ordered[0] and is_ordered.sum() == 1
    return bool(2 * is_far.sum() > len(names) or is_only_ordered)


def find_header(rows: Sequence[Sequence[str]], notes: list[str]) -> int:
    """The position of the header among a grid's first non-empty rows.

    A title fills half of the table's columns at most, whereas a header names all of them, except
    perhaps the one with the row names.
    """
    filled = [[bool(cell.strip()) for cell in row] for row in rows]
    counts = sorted(map(sum, filled))
    # The fullest rows give the width, bar one that may be too long.
    width = counts[-2] if len(counts) > 2 else counts[-1]

    def is_title(position: int) -> bool:
        cells = filled[position]
        is_comment = rows[position][0].startswith("#") and abs(len(cells) - len(rows[-1])) > 1
        names_one_column = width == 2 and cells == [False, True]
        return is_comment or (2 * sum(cells) <= width and not names_one_column)

    n_titles = len(list(takewhile(is_title, range(len(rows)))))
    if n_titles >= len(rows) - 1:
        raise InputError("Found no header with rows of data below it. Check `skip_rows` and `sep`.")
    if n_titles:
        titles = (next(cell for cell in row if cell.strip())[:40] for row in rows[:n_titles])
        notes.append(f"Skipped the title above the header: {listing(titles)}.")
    return n_titles


def trim(contents: Contents, header: Sequence[str] | None) -> Contents:
    """Name the columns, drop the nameless empty ones, and hide the row names."""
    frame, notes = contents.frame, contents.notes
    given = dict(enumerate(map(tidy, header or ())))
    nameless = [column for column in frame.columns if not given.get(column)]
    empty = set(np.compress(frame[nameless].isna().to_numpy().all(axis=0), nameless).tolist())
    kept = [column for column in frame.columns if column not in empty]
    if not kept or frame.empty:
        raise InputError("The file has no rows of data. Check the file, `skip_rows` and `sheet`.")
    if empty:
        notes.append(f"Skipped {len(empty):,} empty column(s) with no name.")
    if header and len(kept) > 1 and kept[0] in nameless and are_row_names(frame[kept[0]]):
        notes.append("Skipped the first column, which has no name and holds row names.")
        contents.hidden = {kept[0]}
    contents.names = {column: given.get(column) or f"column{column + 1}" for column in kept}
    invented = [
        contents.names[column]
        for column in kept
        if not given.get(column) and column not in contents.hidden
    ]
    if header and invented:
        notes.append(f"Columns with no name are called {listing(invented)}.")
    contents.frame = frame if len(kept) == frame.shape[1] else frame[kept]
    return tell_apart(contents)


def tell_apart(contents: Contents) -> Contents:
    """Add its position to the name of each column that shares one."""
    uses = Counter(contents.names.values())
    if len(uses) < len(contents.names):
        new = {at: told_apart(name, at) for at, name in contents.names.items() if uses[name] > 1}
        contents.names = contents.names | new
        contents.notes.append(f"Columns that share a name are called {listing(new.values())}.")
        return tell_apart(contents)
    return contents


def are_row_names(column: pd.Series) -> bool:
    values = column.dropna()
    return bool(values.is_unique and (values.dtype.kind != "f" or (values % 1 == 0).all()))


def note_empty_rows(numbers: Iterable[int], options: ReadOptions, notes: list[str]) -> None:
    if count := sum(not options.skips(number) for number in numbers):
        notes.append(f"Skipped {count:,} empty row(s).")
