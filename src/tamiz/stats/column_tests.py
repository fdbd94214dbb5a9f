"""Each column's p-value against the target, true for any shape of column and any kind of rows."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tamiz.data.rows import Rows
from tamiz.data.table import Table
from tamiz.stats import contrasts
from tamiz.stats.association import (
    Association,
    dense_numbers,
    measure_association,
    midranks,
    number_pieces,
)
from tamiz.stats.covariates import covariate_terms
from tamiz.stats.related_rows import LinearTest, Piece
from tamiz.stats.responses import responses_given
from tamiz.stats.terms import indicators
from tamiz.utils.arrays import Floats, Ints, centred_ranks
from tamiz.utils.parallel import Context, slices

# A check can only raise a p-value. Beyond this many columns, those above this level are spared it.
_ALWAYS_CHECKED, _CHECKED_LEVEL = 5000, 0.1
# A column of several levels is checked alone, and takes as long as this many others.
_COST_OF_LEVELS = 25
_CELLS_PER_PIECE = 1 << 17
_MOST_CELLS_PER_COLUMN = 1 << 23
_N_BINS = 4


def association_p_values(
    table: Table, context: Context, *, ranks: bool = False, found: Association | None = None
) -> Floats:
    """Whether each column's mean differs between the classes, or has a slope with the target.

    It follows `table.rows` and allows for `table.covariates`. With `ranks`, the numbers on either
    side are replaced by their ranks. `found` is the table's `measure_association`, if at hand.
    """
    if (tested := table.for_tests()) is not table:
        table, found = tested, None
    if table.rows.are_simple and table.covariates is None and table.target.is_plain:
        found = found or measure_association(table, context, ranks)
        return _on_simple_rows(table, context, ranks, found.p_values())
    table = table if table.rows.are_independent else table.written_out()
    pieces = column_pieces(table, ranks)
    p_values = _linear_test(table, ranks).p_values(pieces, table.n_columns, context)
    if len(units := _panel_units(table)):
        as_series = replace(table.select(units), rows=replace(table.rows, panel=None))
        p_values[units] = association_p_values(as_series, context, ranks=ranks)
    return p_values


def _panel_units(table: Table) -> Ints:
    """The columns that name a panel's units. Those stay the same, so they are not a sample."""
    if (panel := table.rows.panel) is None:
        return np.empty(0, np.int64)
    firsts, units = np.unique(panel, return_index=True, return_inverse=True)[1:]
    suspects = np.flatnonzero(table.n_levels >= len(firsts))
    codes = table.block(suspects)
    return np.asarray(suspects[(codes == codes[:, firsts][:, units]).all(axis=1)])


def dependence_p_values(table: Table, context: Context, *, missing_tells: bool = False) -> Floats:
    """Like `association_p_values`, for a link of any shape: in the ranks, or among the quartiles.

    If `missing_tells`, whether a value is missing is tested too.
    """
    table = table.for_tests()
    table = table if table.rows.are_independent else table.written_out()
    test = _linear_test(table, True)

    def quartiles(columns: Ints) -> Piece:
        ranks = _numbers(table, True, columns).values
        shares = (centred_ranks(ranks) + 0.5).clip(0, 1 - 1e-9)
        inside = np.floor(_N_BINS * shares)[:, None] == np.arange(_N_BINS)[:, None]
        values = np.where(np.isnan(ranks)[:, None], np.nan, inside).reshape(-1, table.n_rows)
        return Piece(columns.repeat(_N_BINS), values, 1 - inside.mean(axis=2).ravel())

    def missingness(columns: Ints) -> Piece:
        return Piece(columns, np.isnan(table.block(columns)).astype(np.float64))

    each = [test.p_values(column_pieces(table, True), table.n_columns, context)]
    n_tests = np.ones(table.n_columns)
    is_numeric = ~table.nominal & (table.low < table.high)
    for make, wanted in ((quartiles, is_numeric), (missingness, table.has_missing & missing_tells)):
        pieces = (partial(make, some) for some in _split(table, np.flatnonzero(wanted)))
        each.append(test.p_values(pieces, table.n_columns, context))
        n_tests += wanted
    return np.asarray(np.minimum(np.min(each, axis=0) * n_tests, 1))


def slope_p_values(
    values: Floats,
    target: Floats,
    rows: Rows,
    context: Context,
    covariates: Floats | None = None,
) -> Floats:
    """Whether `target` has a slope with each row of `values`, given the rows of `covariates`.

    For numbers that are no columns of a table, such as residuals, products or losses. Only
    `values` may be missing.
    """
    kept = rows.originals
    given = np.empty((0, rows.count)) if covariates is None else covariates
    test = LinearTest(rows.take(kept), target[None, kept], np.ones(1), given[:, kept], False)
    pieces = (
        partial(Piece, np.arange(some.start, some.stop), values[some][:, kept])
        for some in slices(len(values), _CELLS_PER_PIECE // rows.count)
    )
    return test.p_values(pieces, len(values), context)


def is_quick_to_test(table: Table) -> bool:
    """Whether the tests here take so little time that nothing is gained by putting them off."""
    return table.n_rows * table.n_columns <= _CELLS_PER_PIECE


def targets_and_covariates(
    table: Table, ranks: bool, curved: bool = False
) -> tuple[Floats, Floats]:
    """The target's responses and the `covariate_terms`, or their ranks."""
    covariates = covariate_terms(table, curved)
    covariates = midranks(covariates, table.row_weights) if ranks else covariates
    return responses_given(table, covariates, ranks), covariates


def _linear_test(table: Table, ranks: bool) -> LinearTest:
    (targets, covariates), target = targets_and_covariates(table, ranks, True), table.target
    return LinearTest(
        table.rows, targets, target.response_freedom, covariates, target.is_classification
    )


def column_pieces(table: Table, ranks: bool) -> Iterator[Callable[[], Piece]]:
    """The columns that vary, as numbers or as the indicators of their levels, made on demand."""
    varies = table.low < table.high
    for some in _split(table, np.flatnonzero(varies & (table.n_levels <= 2))):
        yield partial(_numbers, table, ranks, some)
    for column in np.flatnonzero(varies & (table.n_levels > 2)).tolist():
        yield partial(_levels, table, column)


def _split(table: Table, columns: Ints) -> list[Ints]:
    step = _CELLS_PER_PIECE // (table.n_rows * max(table.target.n_classes // 4, 1))
    return [columns[some] for some in slices(len(columns), step)]


def _numbers(table: Table, ranks: bool, columns: Ints) -> Piece:
    return Piece(columns, dense_numbers(table, columns, ranks))


def _levels(table: Table, column: int) -> Piece:
    most = _MOST_CELLS_PER_COLUMN // (table.n_rows * max(table.target.n_classes, 1))
    values, shares, levels = indicators(table.block([column])[0], max(most, _N_BINS))
    return Piece(np.full(len(values), column), values, shares, levels)


def _on_simple_rows(table: Table, context: Context, ranks: bool, classical: Floats) -> Floats:
    """The classical test, raised where `contrasts` finds it too bold. Sparse columns stay so."""
    counts, are_classes = table.row_weights, table.target.is_classification
    target = table.target.values
    if not are_classes:
        target = table.target.responses
        target = (midranks(target, counts) if ranks else target)[0]
        target = target - np.average(target, weights=counts)
    is_checked = classical <= _CHECKED_LEVEL
    order = np.argsort(classical, kind="stable")
    costs = np.where(table.n_levels > 2, _COST_OF_LEVELS, 1)[order]
    is_checked[order[np.cumsum(costs) <= _ALWAYS_CHECKED]] = True

    def numbers(columns: Ints, values: Any) -> contrasts.Contrasts:
        if are_classes:
            return contrasts.between_groups(columns, values, target, counts)
        return contrasts.along_line(columns, values, target, counts)

    def levels(column: int) -> contrasts.Contrasts:
        codes = table.block([column])[0]
        known = np.flatnonzero(~np.isnan(codes))
        codes, known_target = codes[known].astype(np.int64), target[known]
        if not are_classes:
            return contrasts.between_groups(
                np.array([column]), known_target[None], codes, counts[known]
            )
        return contrasts.between_categories(column, codes, known_target, counts[known])

    is_checked &= (classical < 1) & (table.low < table.high)
    jobs = number_pieces(table, is_checked & (table.n_levels <= 2), ranks)
    pieces = context.map(lambda job: numbers(job[0], job[1](job[0])), jobs)
    pieces += context.map(levels, np.flatnonzero(is_checked & (table.n_levels > 2)).tolist())
    checked, is_changed = contrasts.pooled(pieces, table.n_columns)
    return np.where(is_changed, np.fmax(classical, checked), classical)
