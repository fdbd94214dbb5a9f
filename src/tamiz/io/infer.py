"""Decide what each column of text holds: numbers, dates, durations or labels.

A final period, doubled spaces and full-width letters are treated like differences of letter case.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tamiz.io.base import Contents, Place, ReadOptions
from tamiz.io.cells import Cells
from tamiz.io.dates import read_dates, read_durations
from tamiz.io.header import warn_if_total
from tamiz.io.kinds import Kind
from tamiz.io.long_integers import long_integers
from tamiz.io.numbers import is_number, leading_zero, read_numbers
from tamiz.io.strays import Strays, report_strays
from tamiz.utils.errors import counted, listing, warn

# Longer values are free text, so differences in punctuation are not treated as typos.
_LONGEST_LABEL = 40
_TWO_CAPITALS, _CAPITALS = re.compile("[A-Z]{2}"), re.compile("[A-Z]{2,5}")


def folded(label: str) -> str:
    if len(label) > _LONGEST_LABEL:
        return label.casefold()
    words = unicodedata.normalize("NFKC", label).casefold().split()
    return " ".join(words).removesuffix(".") or label


def are_truth_values(labels: Collection[object]) -> bool:
    """Whether the labels are true and false, in any letter case."""
    return len(labels) > 0 and all(str(label).lower() in ("true", "false") for label in labels)


def label_order(label: str) -> tuple[float, str]:
    """A sort key that puts codes such as 2 and 10 in numeric order, before other labels."""
    return len(label) if label.isdigit() else np.inf, label


def respelled(values: pd.Series, known: Collection[str], ignore_case: bool) -> pd.Series:
    """A column of labels in another file's spelling, where the two mean the same."""
    if not (ignore_case or are_truth_values(known)):
        return values
    spellings = {folded(label): label for label in known}
    return values.astype(object).map(
        lambda label: label if label in known else spellings.get(folded(str(label)), label),
        "ignore",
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


def _two_letter_share(labels: Collection[object]) -> float:
    """The share of the labels that are codes such as ``EU``, slips allowed. Genotypes are none."""
    if not any(_TWO_CAPITALS.fullmatch(str(label)) for label in labels):
        return 0
    distinct = {folded(str(label)).upper() for label in labels}
    codes = list(filter(_TWO_CAPITALS.fullmatch, distinct))
    letters = set("".join(codes))
    return 0 if letters <= set("ACGT") or letters <= set("AB") else len(codes) / len(distinct)


def is_na_a_label(others: Collection[object]) -> bool:
    """``NA`` is Namibia or North America where the other labels are mostly two-letter codes."""
    return _two_letter_share(others) > 0.5


def interpret(
    contents: Contents,
    wanted: Sequence[int],
    nominal: Collection[int],
    options: ReadOptions,
    known: Mapping[int, Kind],
) -> pd.DataFrame:
    """The wanted columns with their final types. Those already numeric are not visited.

    `known` has what some columns held in another reading: labels stay labels, dates keep their
    order.
    """
    frame = contents.frame if len(wanted) == contents.frame.shape[1] else contents.frame[wanted]
    frame = _mask_numeric_markers(frame, options)
    nominal = {*nominal, *contents.codes.difference(known)}
    as_text = {at for at in wanted if at in nominal or (at in known and known[at].held == "labels")}
    spelled = contents.original(sorted(as_text)) if as_text else None
    read: dict[int, Any] = {}
    labelled: dict[int, Cells] = {}
    strays: dict[int, Strays] = {}
    declared = set()
    for column, dtype in frame.dtypes.items():
        if dtype.kind != "O" and column not in as_text:
            continue
        name, values = contents.names[column], frame[column]
        place = contents.places.get(column, contents.place)
        if isinstance(dtype, pd.CategoricalDtype):
            labelled[column] = _declared_cells(name, values, options, place)
            declared.add(column)
            continue
        if spelled is not None and column in as_text:
            values = spelled[column].where(values.notna())
        markers = frozenset(options.na) if contents.literal else options.missing_markers
        cells = Cells.of(name, values, markers, place)
        is_text = column in as_text or contents.literal
        ordered = None if is_text else _ordered(cells, column, contents, options, known.get(column))
        if ordered is None:
            labelled[column] = cells
        elif isinstance(ordered, Strays):
            strays[column] = ordered
        else:
            read[column] = ordered
    if strays and options.text_as_na:
        read |= _without_strays(strays, contents, options, known)
    else:
        report_strays(list(strays.values()), options)
        labelled |= {column: found.cells for column, found in strays.items()}
    if not contents.literal and "NA" not in (*options.na, *options.not_na):
        plain = {at: cells for at, cells in labelled.items() if at not in declared}
        labelled |= _with_na_labels(plain, contents, known)
    if options.ignore_case:
        labelled = {column: merge_case(cells) for column, cells in labelled.items()}
    warn_of_case(list(labelled.values()))
    for column, cells in labelled.items():
        if column in declared or column in nominal:
            read[column] = _categories(cells, keep_order=column in declared)
        elif not cells.is_intact or column in as_text:
            read[column] = _text(cells)
    frame = _with_columns(frame, read)
    frame = _with_columns(frame, long_integers(frame, contents, known))
    frame = frame if list(frame.columns) == list(wanted) else frame[wanted]
    _note_leading_zeros(frame, contents)
    return frame


def _with_columns(frame: pd.DataFrame, columns: dict[int, Any]) -> pd.DataFrame:
    if not columns:
        return frame
    return pd.concat([frame.drop(columns=list(columns)), pd.DataFrame(columns)], axis=1)


def _with_na_labels(
    labelled: dict[int, Cells], contents: Contents, known: Mapping[int, Kind]
) -> dict[int, Cells]:
    """The columns in which ``NA`` is a label after all, with it restored."""
    sure, doubtful = [], []
    for column, cells in labelled.items():
        if (cells.codes < 0).any():
            seen = (column in known and known[column].labels) or ()
            labels = [*seen, *cells.distinct]
            if "NA" in seen or is_na_a_label(labels):
                sure.append(column)
            elif _may_be_codes(labels):
                doubtful.append(column)
    if not sure and not doubtful:
        return {}
    spelled = contents.original(sure + doubtful).astype(object)
    is_na = {
        at: words.isin(["NA", " NA", "NA ", " NA "]).to_numpy() for at, words in spelled.items()
    }
    sure, doubtful = ([at for at in columns if is_na[at].any()] for columns in (sure, doubtful))
    if sure:
        contents.notes.append(
            f"NA is read as a label, like the other two-letter codes, in "
            f"{listing(labelled[at].name for at in sure)}. Use `na='NA'` if it means missing."
        )
    if doubtful:
        contents.notes.append(
            f"NA is read as missing among the codes in "
            f"{listing(labelled[at].name for at in doubtful)}. Use `not_na='NA'` if it is a label."
        )
    return {at: labelled[at].with_label("NA", is_na[at]) for at in sure}


def _may_be_codes(labels: Collection[str]) -> bool:
    """Whether the labels look like codes, such as EMEA and APAC, among which NA may be one too."""
    if set(labels) <= {"YES", "NO", "TRUE", "FALSE"}:
        return False
    are_capitals = all(map(_CAPITALS.fullmatch, labels)) and max(map(len, labels)) > 2
    return are_capitals or _two_letter_share(labels) > 0


def _note_leading_zeros(frame: pd.DataFrame, contents: Contents) -> None:
    kinds = frame.dtypes.reindex(sorted(contents.padded)).dropna()
    if columns := [column for column, dtype in kinds.items() if dtype.kind in "iuf"]:
        contents.notes.append(
            f"Read as numbers despite leading zeros, such as {contents.padded[columns[0]]!r}: "
            f"{listing(contents.names[column] for column in columns)}. Use `nominal` for codes."
        )


def _mask_numeric_markers(frame: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    """Make missing values of a marker such as -999, in columns that the format holds as numbers."""
    markers = pd.to_numeric([marker for marker in options.na if is_number(marker)], "coerce")
    if not len(markers):
        return frame
    is_marker = frame.select_dtypes("number", exclude="timedelta").isin(markers)
    return frame.mask(is_marker.reindex(columns=frame.columns, fill_value=False))


def _declared_cells(
    name: str, values: pd.Series, options: ReadOptions, place: Callable[[int], Place]
) -> Cells:
    values = values.cat.rename_categories(str)
    values = values.cat.remove_categories(values.cat.categories.intersection(options.na))
    codes = values.cat.codes.to_numpy(np.intp)
    return Cells(name, list(values.cat.categories), codes, place)


def _ordered(
    cells: Cells, column: int, contents: Contents, options: ReadOptions, known: Kind | None
) -> Any:
    """The column as dates, durations or numbers, or as `Strays`; None if it holds labels."""
    if not cells.distinct:
        return np.full(len(cells.codes), np.nan)
    # Where another reading settled the kind, any share of the cells can be text to leave out.
    expected = known.held if known and options.text_as_na else None

    def readings() -> Iterator[Any]:
        dates = read_dates(cells, options.date_format, known.day_first if known else None)
        if isinstance(dates, tuple) and dates[1] is not None:
            contents.day_first[column] = dates[1]
        yield dates[0] if isinstance(dates, tuple) else dates
        yield read_durations(cells)
        numbers = read_numbers(cells, contents.decimal, options, contents.notes)
        if isinstance(numbers, np.ndarray) and (example := leading_zero(cells.probe())):
            contents.padded[column] = example
        yield numbers

    for found in readings():
        if isinstance(found, np.ndarray) or (
            found and (found.are_doubtful or found.kind == expected)
        ):
            return found
    return expected and Strays(cells, np.zeros(len(cells.distinct), bool), expected)


def _without_strays(
    found: Mapping[int, Strays], contents: Contents, options: ReadOptions, known: Mapping[int, Kind]
) -> dict[int, Any]:
    """The columns with missing values in place of their text."""
    first = next(iter(found.values()))
    if (last := first.cells.codes[-1]) >= 0:
        place = first.cells.place(len(first.cells.codes) - 1)
        warn_if_total(first.cells.distinct[last], place, options)
    n_cells = sum(strays.count for strays in found.values())
    contents.notes.append(
        f"Text is read as missing in {counted(n_cells, 'cell')} of "
        f"{listing(strays.cells.name for strays in found.values())}, such as "
        f"{first.cells.distinct[np.argmin(first.fits)][:60]!r}."
    )
    return {
        at: _ordered(strays.cells.only(strays.fits), at, contents, options, known.get(at))
        for at, strays in found.items()
    }


def _text(cells: Cells) -> Any:
    return cells.spread(np.array(cells.distinct, dtype=object), np.nan)


def _categories(cells: Cells, keep_order: bool) -> pd.Categorical:
    labels = pd.Categorical.from_codes(cells.codes, cells.distinct)
    if keep_order:
        return labels
    return labels.reorder_categories(sorted(cells.distinct, key=label_order))
