"""The rows on which the default methods are compared when there are very many."""

from typing import Any

import numpy as np

from tamiz.assessment.outer_folds import lists_rows
from tamiz.data.table import Table

_MOST_ROWS, _LEAST_OF_A_RIVAL_CLASS = 10_000, 500


def sampled(table: Table, cv: Any, seed: int) -> Table:
    """A random share of the rows of each class, in their order. Listed folds need every row."""
    target, share = table.target, _MOST_ROWS / table.n_rows
    codes = target.values if target.is_classification else np.zeros(table.n_rows, np.int64)
    counts = np.bincount(codes)
    if len(counts) > 1:
        share = max(share, _LEAST_OF_A_RIVAL_CLASS / np.sort(counts)[-2])
    if share >= 1 or lists_rows(cv):
        return table
    order = np.lexsort((np.random.default_rng(seed).random(table.n_rows), codes))
    places = np.arange(table.n_rows) - np.repeat(np.cumsum(counts) - counts, counts)
    return table.take_rows(np.sort(order[places < np.round(share * counts).clip(1)[codes[order]]]))
