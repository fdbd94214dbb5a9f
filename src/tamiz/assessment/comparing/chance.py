"""Whether held-out predictions follow the target more than luck would have them."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special, stats

from tamiz.assessment.groups import group_codes
from tamiz.assessment.trials import Plan, Trial
from tamiz.data.table import Table
from tamiz.support.arrays import Array, Floats, Ints

# Rows a and b meet twice, once with each of them held out. For a model that is linear in the
# target this doubles the variance that independent rows would have.
_INFLATION = 2
# Fewer groups can prove next to nothing, so their rows are compared within each group instead.
_ENOUGH_GROUPS = 10


def p_of_chance(plan: Plan, trials: Sequence[Trial]) -> float:
    """The one-sided p-value of the rank covariance between the predictions and the target.

    A few folds' scores say too little for this, so it counts rows, or groups where there are any.
    """
    pairs = [
        (test, trial.verdict.predictions)
        for (_, test), trial in zip(plan.folds, trials, strict=True)
        if trial.verdict.predictions is not None
    ]
    if not pairs:
        return 1.0
    rows, predictions = map(np.concatenate, zip(*pairs, strict=True))
    table = plan.judge.table
    truth, weights = table.target.values[rows, None], table.row_weights[rows]
    if table.target.is_classification:
        truth = truth == np.arange(table.target.n_classes)
    units, strata = _units_and_strata(table)
    guessed, real = (_centred(values, weights, strata[rows]) for values in (predictions, truth))
    means = pd.Series(weights * (guessed * real).sum(axis=1)).groupby(units[rows]).mean()
    if len(means) < 2 or not means.mean() > 0:
        return 1.0
    error = math.sqrt(_INFLATION * means.var() / len(means))
    return float(special.stdtr(len(means) - 1, -means.mean() / error)) if error else 0.0


def _units_and_strata(table: Table) -> tuple[Ints, Ints]:
    """By row, the independent unit that it is part of, and the rows that it is compared with."""
    groups = group_codes(table)
    varies_within = pd.Series(table.target.values).groupby(groups).nunique().max() > 1
    if varies_within and groups.max() + 1 < _ENOUGH_GROUPS:
        return np.arange(table.n_rows), groups
    return groups, np.zeros(table.n_rows, np.int64)


def _centred(values: Array, weights: Floats, strata: Ints) -> Floats:
    """Each column's ranks, less their mean in the row's stratum."""
    ranks: Floats = stats.rankdata(values, axis=0)
    for own in (strata == stratum for stratum in np.unique(strata)):
        ranks[own] -= np.average(ranks[own], axis=0, weights=weights[own])
    return ranks
