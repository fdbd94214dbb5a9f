"""Labels that differ only in letter case: a slip in ``Yes`` and ``yes``, but not in ``Aa``."""

from collections import defaultdict

import numpy as np
import pandas as pd

from tamiz.data.files.cells import Cells
from tamiz.support.errors import listing, warn


def case_variants(cells: Cells) -> list[list[int]]:
    """The groups of distinct cells that are one label but for letter case."""
    if len(set(map(str.casefold, cells.distinct))) == len(cells.distinct):
        return []
    groups = defaultdict(list)
    for position, label in enumerate(cells.distinct):
        groups[label.casefold()].append(position)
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
        warn(
            f"Labels that differ only in letter case are kept apart in column(s) "
            f"{listing(cells.name for cells, _ in mixed)}, such as "
            f"{listing(first.distinct[position][:40] for position in group)}. "
            "Use --ignore-case if they are the same."
        )
