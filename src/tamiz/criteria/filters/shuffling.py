"""Shuffle the target so that no column tells anything, and the rows' relations stay."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from tamiz.data.table import Table

_MOST_REPEATED_CELLS = 1 << 25


def has_related_rows(table: Table) -> bool:
    """Whether some rows share a group. Every formula for a p-value takes rows as independent."""
    return table.groups is not None and len(pd.unique(table.groups)) < table.n_rows


def has_one_label_per_group(table: Table) -> bool:
    """Whether the rows have groups, and the target is constant within each."""
    if table.groups is None:
        return False
    groups, values = pd.factorize(table.groups)[0], table.target.values
    return bool((values == values[np.unique(groups, return_index=True)[1]][groups]).all())


def as_repeated_rows(table: Table) -> Table:
    """The table with whole weights written out as rows, so that each copy is shuffled alone.

    Other weights, or ones too large to write out, stay as they are.
    """
    weights = table.weights
    if weights is None or (weights % 1).any():
        return table
    cells_per_row = table.matrix.size / table.n_rows + 1
    if (weights.sum() - table.n_rows) * cells_per_row > _MOST_REPEATED_CELLS:
        return table
    rows = np.repeat(np.arange(table.n_rows), weights.astype(np.int64))
    return replace(table.take_rows(rows), weights=None)


def shuffles(table: Table, random: np.random.Generator) -> Iterator[Table]:
    """Endless copies of the table in which no column tells anything about the target.

    Where each group has one label, the groups swap labels. Otherwise the rows do, within their
    group if they have one, and a weight goes with its label since it may depend on it.
    """
    target, weights = table.target, table.weights
    groups = np.zeros(table.n_rows, int) if table.groups is None else pd.factorize(table.groups)[0]
    first_rows = np.unique(groups, return_index=True)[1]
    one_label_each = has_one_label_per_group(table)
    by_group = np.argsort(groups, kind="stable")
    while True:
        if one_label_each:
            donors = random.permutation(first_rows)[groups]
        else:
            donors = random.permutation(table.n_rows)
            if len(first_rows) > 1:
                donors[by_group] = donors[np.argsort(groups[donors], kind="stable")]
            weights = None if table.weights is None else table.weights[donors]
        shuffled = replace(target, values=target.values[donors], labels=target.labels[donors])
        yield replace(table, target=shuffled, weights=weights)
