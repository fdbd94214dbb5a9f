"""Find the table in a grid of cells: below its title, and without its empty rows and columns."""

from collections.abc import Iterable, Sequence
from itertools import takewhile

import numpy as np
import pandas as pd

from tamiz.data.files.contents import Contents
from tamiz.data.files.names import tidy
from tamiz.data.files.options import ReadOptions
from tamiz.support.errors import InputError, listing

SAMPLE_ROWS = 50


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
        raise InputError("Found no header with rows of data below it. Check --skip-rows and --sep.")
    if n_titles:
        titles = (next(cell for cell in row if cell.strip())[:40] for row in rows[:n_titles])
        notes.append(f"Skipped the title above the header: {listing(titles)}.")
    return n_titles


def trim(contents: Contents, header: Sequence[str] | None) -> Contents:
    """Name the columns, and drop empty rows, nameless empty columns and row names."""
    frame, notes = contents.frame, contents.notes
    given = dict(enumerate(map(tidy, header or ())))
    nameless = [column for column in frame.columns if not given.get(column)]
    empty = set(np.compress(frame[nameless].isna().to_numpy().all(axis=0), nameless).tolist())
    kept = [column for column in frame.columns if column not in empty]
    if not kept or frame.empty:
        raise InputError("The file has no rows of data. Check the file, --skip-rows and --sheet.")
    if empty:
        notes.append(f"Skipped {len(empty):,} empty column(s) with no name.")
    if header and len(kept) > 1 and kept[0] in nameless and are_row_names(frame[kept[0]]):
        notes.append("Skipped the first column, which has no name and holds row names.")
        del kept[0]
    contents.names = {column: given.get(column) or f"column{column + 1}" for column in kept}
    invented = [contents.names[column] for column in kept if not given.get(column)]
    if header and invented:
        notes.append(f"Columns with no name are called {listing(invented)}.")
    contents.frame = frame if len(kept) == frame.shape[1] else frame[kept]
    return contents


def are_row_names(column: pd.Series) -> bool:
    values = column.dropna()
    return bool(values.is_unique and (values.dtype.kind != "f" or (values % 1 == 0).all()))


def note_empty_rows(numbers: Iterable[int], options: ReadOptions, notes: list[str]) -> None:
    if count := sum(not options.skips(number) for number in numbers):
        notes.append(f"Skipped {count:,} empty row(s).")
