"""Decide what each column of text holds: numbers, dates or labels.

Other slips of typing count with it: a final period, doubled spaces and full-width letters.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tamiz.io.base import Contents, ReadOptions
from tamiz.io.cells import Cells
from tamiz.io.dates import read_dates
from tamiz.io.numbers import is_number, leading_zero, read_numbers
from tamiz.utils.errors import listing, warn

# Anything longer is free text, in which punctuation is no slip.
_LONGEST_LABEL = 40


def folded(label: str) -> str:
    if len(label) > _LONGEST_LABEL:
        return label.casefold()
    words = unicodedata.normalize("NFKC", label).casefold().split()
    return " ".join(words).removesuffix(".") or label


def are_truth_values(labels: Collection[object]) -> bool:
    """Every format spells them in its own way, so their letter case never matters."""
    return len(labels) > 0 and all(str(label).lower() in ("true", "false") for label in labels)


def label_order(label: str) -> tuple[float, str]:
    """Shorter first among digits puts the codes 2 and 10 in their numeric order."""
    return len(label) if label.isdigit() else np.inf, label


def respelled(values: pd.Series, known: Collection[str], ignore_case: bool) -> pd.Series:
    """A column of labels in another file's spelling, where the two mean the same."""
    if not (ignore_case or are_truth_values(known)):
        return values
    spellings = {folded(label): label for label in known}
    return values.astype(object).map(
        lambda own: own if own in known else spellings.get(folded(str(own)), own), "ignore"
    )


def case_variants(cells: Cells) -> list[list[int]]:
    """The groups of distinct cells that are one label but for letter case."""
    text = "\n".join([*cells.distinct, ""])
    is_plain = text.isascii() and ".\n" not in text and "  " not in text
    keys = list(map(str.casefold if is_plain else folded, cells.distinct))
    if len(set(keys)) == len(keys):
        return []
    groups = defaultdict(list)
    for position, key in enumerate(keys):
        groups[key].append(position)
    return [group for group in groups.values() if len(group) > 1]


def merge_case(cells: Cells) -> Cells:
    """Give each label its commonest spelling."""
    counts = cells.counts
    spellings = np.array(cells.distinct, dtype=object)
    for group in case_variants(cells):
        spellings[group] = spellings[group[int(np.argmax(counts[group]))]]
    recoded, distinct = pd.factorize(spellings)
    return Cells(cells.name, list(distinct), cells.spread(recoded, -1), cells.place)


def warn_of_case(columns: list[Cells]) -> None:
    """One warning for the file, however many of its columns have such labels."""
    mixed = [(cells, groups[0]) for cells in columns if (groups := case_variants(cells))]
    if mixed:
        first, group = mixed[0]
        is_case = len({first.distinct[position].casefold() for position in group}) == 1
        what = "letter case" if is_case else "a final period, spacing or letter width"
        warn(
            f"Labels that differ only in {what} are kept apart in column(s) "
            f"{listing(cells.name for cells, _ in mixed)}, such as "
            f"{listing(first.distinct[position][:40] for position in group)}. "
            "Use `ignore_case=True` if they are the same."
        )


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
            markers = frozenset(options.na) if contents.literal else options.missing_markers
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
            f"{listing(contents.names[column] for column in columns)}. Use `nominal` for codes."
        )


def _mask_numeric_markers(frame: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    """Make gaps of a marker such as -999 in columns that the format holds as numbers."""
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
