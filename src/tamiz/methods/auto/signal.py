"""The default method's test of whether the columns tell anything at all."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

from tamiz.methods.auto.elimination import Elimination
from tamiz.methods.auto.trials import Trials
from tamiz.models.learners.linear import encoded
from tamiz.stats.chance import p_of_chance
from tamiz.stats.column_tests import association_p_values
from tamiz.stats.global_test import global_p_value, suits_global_test
from tamiz.utils.arrays import Floats
from tamiz.utils.parallel import Context

LEVEL = 0.05
_HELD_OUT_SHARE = 0.1


def p_of_noise(trials: Trials, eliminations: Sequence[Elimination], context: Context) -> float:
    """Bonferroni's p-value over two kinds of evidence; or the first, if that is below `LEVEL`.

    Held-out predictions show a link of any shape, and need many rows. A linear fit to all rows
    needs few. Where the rows are many or cannot be shuffled, it is of each column alone.
    """
    table = trials.table
    # Each learner's predictions are pooled over the sizes, so that no luck picks one.
    agreements = [
        np.mean([point.agreements for point in run.points.values()], axis=0)
        for run in eliminations
        if run.points
    ]
    held_out = min(p_of_chance(table, trials.tests, agreement) for agreement in agreements)
    held_out *= len(agreements) / _HELD_OUT_SHARE
    if held_out <= LEVEL:
        return held_out
    if suits_global_test(table):
        linear = global_p_value(encoded(table.block(), table.n_levels, table.row_weights)[0], table)
    else:
        linear = association_p_values(table, context).min() * table.n_columns
    return min(held_out, linear / (1 - _HELD_OUT_SHARE), 1)


def are_noise(p_values: Floats) -> bool:
    """Whether neither Bonferroni's test finds one link in some columns, nor Fisher's many."""
    combined = chdtrc(2 * len(p_values), -2 * np.log(p_values.clip(1e-300)).sum())
    return bool(min(p_values.min() * len(p_values), combined) > LEVEL / 2)
