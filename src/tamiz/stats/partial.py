"""The association of each column with the target that is left once the covariates are fitted."""

import numpy as np

from tamiz.data.table import Table
from tamiz.stats.arithmetic import quotient
from tamiz.stats.association import Association, dense_numbers
from tamiz.stats.column_tests import targets_and_covariates
from tamiz.stats.projection import orthonormal, ranks_where_known, residuals, with_intercept
from tamiz.utils.arrays import Floats, Ints, means_by
from tamiz.utils.parallel import Context, slices


def partial_association(table: Table, context: Context, ranks: bool) -> Association:
    """Like `measure_association`. Each covariate's coefficient uses up one of the `n_rows`."""
    weights = table.row_weights
    targets, covariates = targets_and_covariates(table, ranks)
    without = with_intercept(covariates, weights)
    with_target = with_intercept(np.concatenate([covariates, targets]), weights)
    fields = np.zeros((4, table.n_columns))

    def numbers(columns: Ints) -> None:
        values = dense_numbers(table, columns, ranks)
        before, after = (residuals(values, basis, weights) for basis in (without, with_target))
        is_known = ~np.isnan(values)
        used, all_used = (
            ranks_where_known(is_known, basis, weights) for basis in (without, with_target)
        )
        explained = quotient(np.square(before - after) @ weights, np.square(before) @ weights)
        n_rows = is_known @ weights - (used - 1)
        fields[:, columns] = explained, n_rows, before.any(axis=1), all_used - used

    def levels(column: int) -> None:
        codes = table.block([column])[0]
        known = ~np.isnan(codes)
        codes = np.unique(codes[known], return_inverse=True)[1]
        fields[:, column] = _of_levels(
            codes, targets[:, known], covariates[:, known], weights[known]
        )

    varies = table.low < table.high
    columns = np.flatnonzero(varies & (table.n_levels <= 2))
    context.map(numbers, [columns[at] for at in slices(len(columns), table.block_width)])
    context.map(levels, np.flatnonzero(varies & (table.n_levels > 2)).tolist())
    both_nominal = table.nominal & table.target.is_classification
    return Association(fields[0].clip(0, 1), fields[1], fields[2], fields[3], both_nominal)


def _of_levels(
    codes: Ints, targets: Floats, covariates: Floats, weights: Floats
) -> tuple[float, float, int, int]:
    """Taking out each level's mean stands in for one indicator for each level."""

    def within(block: Floats) -> Floats:
        means = means_by(block * weights, codes) / means_by(weights[None], codes)
        return np.asarray(block - means[:, codes])

    basis = with_intercept(covariates, weights)
    before = orthonormal(residuals(targets, basis, weights), weights)
    rest = orthonormal(within(covariates), weights)
    after = residuals(within(before), rest, weights)
    column_df = int(codes.max()) + 1 + len(rest) - len(basis)
    trace = float((np.square(before - after) @ weights).sum())
    explained = trace / max(min(column_df, len(before)), 1)
    return explained, weights.sum() - (len(basis) - 1), column_df, len(before)
