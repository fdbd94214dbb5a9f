"""The default method's test of whether the columns tell anything at all."""

from collections.abc import Iterator, Sequence

import numpy as np

from tamiz.methods.auto.elimination import Elimination
from tamiz.methods.auto.trials import Trials
from tamiz.models.learners.linear import encoded
from tamiz.stats.chance import p_of_chance
from tamiz.stats.column_tests import association_p_values
from tamiz.stats.global_test import global_p_value, suits_global_test
from tamiz.utils.parallel import Context

LEVEL = 0.05
_HELD_OUT_SHARE, _COLUMNS_SHARE, _GLOBAL_SHARE = 0.1, 0.3, 0.6
_MOST_DENSE_CELLS = 1 << 24


def p_of_noise(trials: Trials, eliminations: Sequence[Elimination], context: Context) -> float:
    """Bonferroni's p-value over three kinds of evidence; or the first that is below `LEVEL`."""
    least = 1.0
    for p_value in _weighted_p_values(trials, eliminations, context):
        if (least := min(least, p_value)) <= LEVEL:
            break
    return least


def _weighted_p_values(
    trials: Trials, eliminations: Sequence[Elimination], context: Context
) -> Iterator[float]:
    """Held-out predictions show a link of any shape, given enough rows. With few, one strong column
    shows best in its own test, and many weak ones in their joint fit."""
    table = trials.table
    for run in (run for run in eliminations if run.points):
        # Pooled over the sizes, so that no luck picks one.
        agreement = np.mean([point.agreements for point in run.points.values()], axis=0)
        yield p_of_chance(table, trials.tests, agreement) * len(eliminations) / _HELD_OUT_SHARE
    yield association_p_values(table, context).min() * table.n_columns / _COLUMNS_SHARE
    if suits_global_test(table) and table.n_rows * table.n_columns <= _MOST_DENSE_CELLS:
        inputs = encoded(table.block(), table.n_levels, table.row_weights)[0]
        yield global_p_value(inputs, table) / _GLOBAL_SHARE
