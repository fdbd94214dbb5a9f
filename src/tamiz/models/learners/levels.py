"""Out-of-fold target statistics, which stand in for a category with too many levels to encode."""

from contextlib import suppress

import numpy as np

from tamiz.data.preprocessing import MOST_LEVELS
from tamiz.data.table import Table
from tamiz.stats.principal_axes import principal_axes
from tamiz.utils.arrays import Bools, Floats, Ints
from tamiz.utils.errors import InputError

_N_FOLDS, _MOST_STATISTICS = 10, 8


def has_many_levels(table: Table) -> Bools:
    return np.asarray(table.n_levels > MOST_LEVELS)


def level_statistics(table: Table, known: Ints, train: Ints, test: Ints) -> dict[int, Floats]:
    """By such a category, its levels' mean responses: outputs by the `train` and `test` rows.

    The means are of the `known` rows, which include the training rows and may be many more. A
    training row's leave out its own fold, so that they predict it no better than a new row.
    """
    columns = np.flatnonzero(has_many_levels(table))
    if not len(columns):
        return {}
    weights, responses = table.row_weights, table.target.responses
    responses = responses - np.average(responses[:, known], axis=1, weights=weights[known])[:, None]
    if len(responses) > _MOST_STATISTICS:
        responses = principal_axes(responses[:, known].T)[1][:, -_MOST_STATISTICS:].T @ responses
    folds = [(known, test)]
    with suppress(InputError):  # too few rows, whose statistics stay 0
        inner = table.rows.take(known).folds(_N_FOLDS, np.zeros(len(known), np.int64), 0)
        folds += [(known[first], known[second]) for first, second in inner]
    statistics = {}
    for column in columns.tolist():
        levels = np.nan_to_num(table.block([column])[0] + 1).astype(np.int64)
        by_row = np.zeros_like(responses)
        for first, second in folds:
            for output, response in zip(by_row, responses, strict=True):
                means = _shrunken_means(
                    levels[first], response[first], weights[first], levels.max() + 1
                )
                output[second] = means[levels[second]]
        statistics[column] = by_row[:, np.concatenate([train, test])]
    return statistics


def _shrunken_means(levels: Ints, values: Floats, weights: Floats, n_levels: int) -> Floats:
    """Each level's best linear unbiased prediction, by a one-way random-effects model."""
    values = values - np.average(values, weights=weights)
    sizes, sums = (np.bincount(levels, by_row, n_levels) for by_row in (weights, weights * values))
    total, n_seen = sizes.sum(), np.count_nonzero(sizes)
    explained = np.square(sums[sizes > 0]) @ (1 / sizes[sizes > 0])
    within = max(float(np.square(values) @ weights - explained), 0) / max(total - n_seen, 1)
    between = (explained - (n_seen - 1) * within) / max(total - sizes @ sizes / total, 1)
    if between <= 0:
        return np.zeros(n_levels)
    return np.asarray(sums / np.maximum(sizes + within / between, np.finfo(float).tiny))
