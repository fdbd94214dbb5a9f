"""The permutation test of a ranking criterion: how often does a shuffled target score as high?"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from tamiz.data.table import Table
from tamiz.support.arrays import Floats, Ints
from tamiz.support.context import Context

Scorer = Callable[[Table, Ints], Floats]
"""The scores of some columns of a table, learning afresh all that depends on the target."""

_ENOUGH_LOSSES = 10
_SHUFFLES_PER_COLUMN = 100
_TIE = 1e-12
_MOST_REPEATED_CELLS = 1 << 25


def permutation_p_values(
    table: Table, score: Scorer, context: Context, *, least: int = 999, most: int = 9999
) -> Floats:
    """Each column's p-value, uniform or conservative where the column tells nothing.

    A column leaves the test once ten shuffles have matched its score (Besag and Clifford 1991),
    so noise costs a few dozen shuffles. The rest go on for at least `least` shuffles, and then
    until the smallest p-value possible would pass Benjamini-Hochberg at a rate of 0.01, or for
    `most`. That is long only when few columns are left.

    `score` is given ``as_repeated_rows(table)``, with other targets and perhaps other weights.
    It may call `context.map`.
    """
    table = as_repeated_rows(table)
    running = np.arange(table.n_columns)
    observed = score(table, running)
    to_match = observed - _TIE * np.maximum(np.abs(observed), 1)
    losses = np.zeros(table.n_columns, np.int64)
    p_values = np.ones(table.n_columns)
    for done, shuffled in enumerate(shuffles(table, np.random.default_rng(context.seed)), 1):
        context.poll()
        # Written so that a NaN counts as a loss.
        losses[running] += ~(score(shuffled, running) < to_match[running])
        settled = losses[running] == _ENOUGH_LOSSES
        p_values[running] = np.where(
            settled, _ENOUGH_LOSSES / done, (losses[running] + 1) / (done + 1)
        )
        running = running[~settled]
        fine_enough = done * len(running) >= _SHUFFLES_PER_COLUMN * table.n_columns
        if not len(running) or done >= most or (done >= least and fine_enough):
            break
    return p_values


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
    one_label_each = (target.values == target.values[first_rows][groups]).all()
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
