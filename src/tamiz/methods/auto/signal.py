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
_HELD_OUT_SHARE, _LEAST_P = 0.1, 1e-300


def p_of_noise(trials: Trials, eliminations: Sequence[Elimination], context: Context) -> float:
    """The harmonic mean p-value (Wilson 2019) of two kinds of evidence. The second is spared if
    the first passes alone.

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
    held_out = [p_of_chance(table, trials.tests, agreement) for agreement in agreements]
    evidence = _HELD_OUT_SHARE * float(np.mean(1 / np.maximum(held_out, _LEAST_P)))
    if 1 / evidence <= LEVEL:
        return 1 / evidence
    if suits_global_test(table):
        linear = global_p_value(encoded(table.block(), table.n_levels, table.row_weights)[0], table)
    else:
        linear = association_p_values(table, context).min() * table.n_columns
    return min(1 / (evidence + (1 - _HELD_OUT_SHARE) / max(linear, _LEAST_P)), 1)


def are_noise(p_values: Floats) -> bool:
    """Whether neither Bonferroni's test finds one link in some columns, nor Fisher's many."""
    combined = chdtrc(2 * len(p_values), -2 * np.log(p_values.clip(_LEAST_P)).sum())
    return bool(min(p_values.min() * len(p_values), combined) > LEVEL / 2)
