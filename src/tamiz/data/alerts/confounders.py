"""Find a batch, a site or the rows' totals that make many columns seem to tell about the target.

The test is a change in the estimates: many columns go with the target, and most of those no
longer do once the suspect is allowed for.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

from tamiz.data.probe import level_codes, random_rows, responses
from tamiz.data.readings.units import level_columns
from tamiz.data.table import Table
from tamiz.utils.arrays import Floats, Ints, centred_ranks, spread_over

_FEWEST_COLUMNS, _MOST_COLUMNS, _SUMMED = 50, 100, 500
_FEWEST_ROWS, _MOST_ROWS = 20, 400
_MOST_SUSPECTS, _ROWS_PER_LEVEL = 6, 4
_LEVEL = 0.01
# The share of the columns that must go with the target, and the share of those that may be left.
_MANY, _FEW_LEFT = 0.1, 0.25


@dataclass(frozen=True)
class Confounder:
    """`column` is None for the rows' totals. `share` of the columns go with the target, and
    `share_left` do once it is allowed for."""

    column: int | None
    share: float
    share_left: float


def find_confounder(table: Table) -> Confounder | None:
    measured = np.flatnonzero(table.is_candidate & ~table.nominal)
    if len(measured) < _FEWEST_COLUMNS or table.n_rows < _FEWEST_ROWS:
        return None
    rows = random_rows(table.rows.originals, _MOST_ROWS)
    measured = measured[spread_over(len(measured), _MOST_COLUMNS)]
    suspects = _batches(table, rows)
    if (table.low[measured] >= 0).all():
        suspects[None] = centred_ranks(_totals(table, rows)[None]).T
    known = np.hstack([np.ones((len(rows), 1)), *_covariates(table, rows)])
    target = centred_ranks(responses(table, rows)).T
    suspects = {
        column: terms
        for column, terms in suspects.items()
        if (_p_values(target, terms, known) < _LEVEL / target.shape[1]).any()
    }
    if not suspects:
        return None
    columns = centred_ranks(table.sample(rows, measured))
    if (share := (_p_values(columns.T, target, known) < _LEVEL).mean()) < _MANY:
        return None
    found = []
    for column, terms in suspects.items():
        share_left = (_p_values(columns.T, target, np.hstack([known, terms])) < _LEVEL).mean()
        found += [Confounder(column, share, share_left)] if share_left < _FEW_LEFT * share else []
    return found[0] if found else None


def _batches(table: Table, rows: Ints) -> dict[int | None, Floats]:
    """By column, the indicators of its levels. Whole numbers count where few columns hold them."""
    columns = level_columns(table, 2)
    if np.count_nonzero(~table.nominal[columns]) >= _MOST_SUSPECTS:
        columns = columns[table.nominal[columns]]
    batches: dict[int | None, Floats] = {}
    for column in columns[:_MOST_SUSPECTS].tolist():
        indicators = _indicators(table.sample(rows, [column])[0])
        if _ROWS_PER_LEVEL * indicators.shape[1] <= len(rows):
            batches[column] = indicators
    return batches


def _totals(table: Table, rows: Ints) -> Floats:
    columns = np.flatnonzero(table.is_candidate & ~table.nominal)
    if table.is_sparse:
        return np.asarray(table.matrix[rows][:, table.positions[columns]].sum(axis=1))
    return np.asarray(np.nansum(table.sample(rows, columns[spread_over(len(columns), _SUMMED)]), 0))


def _covariates(table: Table, rows: Ints) -> list[Floats]:
    columns = np.flatnonzero(table.is_covariate)
    return [
        _indicators(values) if table.nominal[column] else centred_ranks(values[None]).T
        for column, values in zip(columns, table.sample(rows, columns), strict=True)
    ]


def _indicators(values: Floats) -> Floats:
    codes = level_codes(np.nan_to_num(values, nan=np.inf))
    return np.asarray(codes[:, None] == np.arange(codes.max() + 1), np.float64)


def _p_values(values: Floats, terms: Floats, known: Floats) -> Floats:
    """For each column of `values`, the F test of some `terms` beside those that are `known`."""
    fitted, more = linalg.orth(known), linalg.orth(np.hstack([known, terms]))
    left, still_left = (
        ((values - basis @ (basis.T @ values)) ** 2).sum(axis=0) for basis in (fitted, more)
    )
    freedom = more.shape[1] - fitted.shape[1], len(values) - more.shape[1]
    if min(freedom) < 1:
        return np.ones(len(left))
    explained = np.where(left > 1e-12, left - still_left, 0).clip(0)
    ratio = explained / freedom[0] / (still_left / freedom[1]).clip(1e-20)
    return np.asarray(special.fdtrc(*freedom, ratio))
