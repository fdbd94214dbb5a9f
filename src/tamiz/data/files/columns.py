"""Decide what each column of text holds: numbers, dates or labels."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tamiz.data.files.cells import Cells
from tamiz.data.files.contents import Contents
from tamiz.data.files.dates import read_dates
from tamiz.data.files.labels import label_order, merge_case, warn_of_case
from tamiz.data.files.numbers import is_number, leading_zero, read_numbers
from tamiz.data.files.options import ReadOptions
from tamiz.support.errors import listing


def interpret(
    contents: Contents, wanted: Sequence[int], nominal: Collection[int], options: ReadOptions
) -> pd.DataFrame:
    """The wanted columns with their final types. Those already numeric are not visited."""
    frame = contents.frame if len(wanted) == contents.frame.shape[1] else contents.frame[wanted]
    frame = _mask_numeric_markers(frame, options)
    marked = [column for column in wanted if column in nominal]
    spelled = contents.original(marked) if marked else None
    read: dict[int, Any] = {}
    labelled = []
    for column, dtype in frame.dtypes.items():
        if dtype.kind != "O" and column not in nominal:
            continue
        name, values = contents.names[column], frame[column]
        is_declared = isinstance(dtype, pd.CategoricalDtype)
        if is_declared:
            cells = _declared_cells(name, values, options, contents)
        else:
            if spelled is not None and column in nominal:
                values = spelled[column].where(values.notna())
            markers = frozenset(options.na) if contents.literal else options.gap_markers
            cells = Cells.of(name, values, markers, contents.place)
        is_nominal = is_declared or column in nominal
        if not is_nominal and not contents.literal:
            ordered = _ordered(cells, contents, options)
            if ordered is not None:
                read[column] = ordered
                if example := leading_zero(cells.probe()):
                    contents.padded[column] = example
                continue
        cells = merge_case(cells) if options.ignore_case else cells
        labelled.append(cells)
        if is_nominal:
            read[column] = _categories(cells, is_declared)
        elif not cells.is_intact:
            read[column] = _text(cells)
    warn_of_case(labelled)
    if read:
        frame = pd.concat([frame.drop(columns=list(read)), pd.DataFrame(read)], axis=1)[wanted]
    _note_leading_zeros(frame, contents)
    return frame


def _note_leading_zeros(frame: pd.DataFrame, contents: Contents) -> None:
    kinds = frame.dtypes.reindex(sorted(contents.padded)).dropna()
    if columns := [column for column, dtype in kinds.items() if dtype.kind in "iuf"]:
        contents.notes.append(
            f"Read as numbers despite leading zeros, such as {contents.padded[columns[0]]!r}: "
            f"{listing(contents.names[column] for column in columns)}. Use --nominal for codes."
        )


def _mask_numeric_markers(frame: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    """Make gaps of ``--na -999`` in columns that the format holds as numbers."""
    markers = pd.to_numeric([marker for marker in options.na if is_number(marker)], "coerce")
    if not len(markers):
        return frame
    is_marker = frame.select_dtypes("number").isin(markers)
    return frame.mask(is_marker.reindex(columns=frame.columns, fill_value=False))


def _declared_cells(
    name: str, values: pd.Series, options: ReadOptions, contents: Contents
) -> Cells:
    values = values.cat.rename_categories(str)
    values = values.cat.remove_categories(values.cat.categories.intersection(options.na))
    codes = values.cat.codes.to_numpy(np.intp)
    return Cells(name, list(values.cat.categories), codes, contents.place)


def _ordered(cells: Cells, contents: Contents, options: ReadOptions) -> Any:
    if not cells.distinct:
        return np.full(len(cells.codes), np.nan)
    dates = read_dates(cells, options.date_format)
    return (
        read_numbers(cells, contents.decimal, options, contents.notes) if dates is None else dates
    )


def _text(cells: Cells) -> Any:
    return cells.spread(np.array(cells.distinct, dtype=object), np.nan)


def _categories(cells: Cells, keep_order: bool) -> pd.Categorical:
    labels = pd.Categorical.from_codes(cells.codes, cells.distinct)
    if keep_order:
        return labels
    return labels.reorder_categories(sorted(cells.distinct, key=label_order))
