"""The best subset of each size, each as its difference from the one before.

A long elimination then takes room in proportion to the columns, not to their square.
"""

from typing import Any

import numpy as np

from tamiz.engine.result import BestBySize
from tamiz.storage.format.columns import Columns
from tamiz.storage.format.fields import DamageError, Fields, as_number, as_table, list_of, number
from tamiz.support.arrays import Ints


def as_sizes(best_by_size: BestBySize) -> dict[str, Any]:
    rows, before = [], np.empty(0, np.int64)
    for size, score in best_by_size.scores.items():
        now = best_by_size.unsorted(size)
        if np.array_equal(now[: len(before)], before):
            added, removed = now[len(before) :], before[:0]
        else:
            added, removed = now[~np.isin(now, before)], before[~np.isin(before, now)]
        rows.append((sorted(added.tolist()), sorted(removed.tolist()), as_number(score)))
        before = now
    return as_table(rows, "added", "removed", "score")


def read_sizes(fields: Fields, key: str, columns: Columns) -> BestBySize:
    some, width = list_of(columns.read_position), len(columns.names)
    scores: dict[int, float] = {}
    subsets: dict[int, Ints] = {}
    inside: set[int] = set()
    # Subsets that only grow are views of one array.
    series = np.empty(width, np.int64)
    for added, removed, score in fields.rows(key, added=some, removed=some, score=number):
        before = len(inside)
        fits = inside.issuperset(removed) and inside.isdisjoint(added)
        inside.difference_update(removed)
        inside.update(added)
        size = len(inside)
        if not fits or not before < size == before + len(added) - len(removed):
            raise DamageError(f"the subsets in {key} do not follow from each other")
        if removed:
            series = np.fromiter(inside, np.int64, size)
        else:
            if size > len(series):
                series = np.resize(series, 2 * size)
            series[before:size] = added
        scores[size], subsets[size] = score, series[:size]
    return BestBySize(scores, subsets, np.arange(width), columns.names)
