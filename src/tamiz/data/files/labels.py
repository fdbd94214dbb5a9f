"""Labels that differ only in letter case: a slip in ``Yes`` and ``yes``, but not in ``Aa``.

Other slips of typing count with it: a final period, doubled spaces and full-width letters.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Collection

import numpy as np
import pandas as pd

from tamiz.data.files.cells import Cells
from tamiz.support.errors import listing, warn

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
            "Use --ignore-case if they are the same."
        )
