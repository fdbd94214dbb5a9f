"""The table as a design matrix: indicators for categories, gaps filled, and standardised."""

from dataclasses import dataclass

import numpy as np

from tamiz.data.table import Table
from tamiz.support.arrays import Bools, Floats, Ints
from tamiz.support.context import Context
from tamiz.support.errors import listing
from tamiz.support.memory import require_memory


@dataclass(frozen=True)
class Design:
    """`values` has one row per coefficient; column ``j`` has those from ``starts[j]`` on.

    A `blank` coefficient does not vary, and is all zeros.
    """

    values: Floats
    starts: Ints
    blank: Bools
    notes: list[str]


def make_design(table: Table, context: Context) -> Design:
    nominal = np.flatnonzero(table.nominal).tolist()
    indicated = {column: _levels_after_first(table, column) for column in nominal}
    widths = np.ones(table.n_columns, np.int64)
    widths[table.nominal] = [len(levels) for levels in indicated.values()]
    starts = np.concatenate([[0], np.cumsum(widths)])
    require_memory(16 * starts[-1] * table.n_rows, "A dense copy of the table, for covariances,")
    values, blank = np.empty((starts[-1], table.n_rows)), np.empty(starts[-1], bool)

    def prepare(columns: slice) -> None:
        own = slice(starts[columns.start], starts[columns.stop])
        values[own] = np.repeat(table.block(columns), widths[columns], axis=0)
        for column in columns.start + np.flatnonzero(table.nominal[columns]):
            codes = values[starts[column] : starts[column + 1]]
            codes[:] = np.where(np.isnan(codes), np.nan, codes == indicated[column][:, None])
        blank[own] = standardise(values[own], table.row_weights)

    context.map(prepare, table.block_slices())
    gappy = table.names[table.has_gaps]
    notes = [f"Gaps were filled with the column's mean in {listing(gappy)}."] if len(gappy) else []
    return Design(values, starts, blank, notes)


def _levels_after_first(table: Table, column: int) -> Floats:
    levels = np.unique(table.block([column]))
    levels = levels[~np.isnan(levels)]
    return levels[1:] if len(levels) > 1 else np.zeros(1)


def standardise(rows: Floats, weights: Floats) -> Bools:
    """Give each row mean 0 and variance 1 in place, with 0 for gaps. Tell which do not vary."""
    # Subtracting a value of the row is exact, even near 1e9, and leaves a constant all zeros.
    rows -= np.nan_to_num(np.fmax.reduce(rows, axis=1))[:, None]
    known = ~np.isnan(rows)
    rows[~known] = 0
    spans = -rows.min(axis=1)
    blank: Bools = spans == 0
    rows /= np.where(blank, 1, spans)[:, None]
    rows -= (rows @ weights / np.where(blank, 1, known @ weights))[:, None]
    rows *= known
    rows /= np.sqrt(np.where(blank, 1, rows**2 @ weights / weights.sum()))[:, None]
    return blank
