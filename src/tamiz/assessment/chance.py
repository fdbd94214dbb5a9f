"""Test whether held-out predictions follow the target more closely than luck would."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special, stats

from tamiz.assessment.holdout import Plan, Trial
from tamiz.data.table import Table
from tamiz.utils.arrays import Array, Floats, Ints

# Rows a and b meet twice, once with each of them held out. For a model that is linear in the
# target this doubles the variance that independent rows would have.
_INFLATION = 2
# Fewer groups can prove next to nothing, so their rows are compared within each group instead.
_ENOUGH_GROUPS = 10
_SPANS_PER_FOLD = 3


def p_of_chance(plan: Plan, trials: Sequence[Trial]) -> float:
    """The one-sided p-value of the rank covariance between the predictions and the target.

    With covariates, it is of the fall in squared error from their predictions. A few folds' scores
    say too little for this, so it counts rows, groups, or spans of time.
    """
    numbers = [at for at, trial in enumerate(trials) if trial.verdict.predictions is not None]
    if not numbers:
        return 1.0
    table, tests = plan.judge.table, [plan.folds[at][1] for at in numbers]
    rows = np.concatenate(tests)
    predictions = np.concatenate([np.asarray(trials[at].verdict.predictions) for at in numbers])
    truth, weights = table.target.values[rows, None], table.row_weights[rows]
    if table.target.is_classification:
        truth = truth == np.arange(table.target.n_classes)
    units, strata = _units_and_strata(table, tests)
    if len(plan.judge.covariates):
        known = np.concatenate([np.asarray(plan.baselines[at].predictions) for at in numbers])
        agreement = (np.square(truth - known) - np.square(truth - predictions)).sum(axis=1)
    else:
        real = truth * 1.0 if table.target.is_classification else stats.rankdata(truth, axis=0)
        guessed = _centred(stats.rankdata(predictions, axis=0), weights, strata)
        agreement = np.einsum("ij,ij->i", guessed, _centred(real, weights, strata))
    means = pd.Series(weights * agreement).groupby(units).mean()
    if len(means) < 2 or not means.mean() > 0:
        return 1.0
    error = math.sqrt(_INFLATION * means.var() / len(means))
    return float(special.stdtr(len(means) - 1, -means.mean() / error)) if error else 0.0


def _units_and_strata(table: Table, tests: list[Ints]) -> tuple[Ints, Ints]:
    """By held-out row, its independent unit, and the set of rows that it is compared with."""
    rows, units, time = np.concatenate(tests), table.rows.units, table.rows.time
    is_few = table.rows.groups is not None and table.rows.n_units < _ENOUGH_GROUPS
    if table.rows.groups is not None and table.rows.has_one_label_per_unit(table.target):
        return units[rows], np.zeros(len(rows), np.int64)
    if time is not None:
        # Within a fold, since any model that knows the latest level follows a series across them.
        folds = np.repeat(np.arange(len(tests)), [len(test) for test in tests])
        places = [stats.rankdata(time[test], "min") - 1 for test in tests]
        spans = np.concatenate([own * _SPANS_PER_FOLD // len(own) for own in places])
        return folds * _SPANS_PER_FOLD + spans, folds
    return (rows, units[rows]) if is_few else (units[rows], np.zeros(len(rows), np.int64))


def _centred(values: Array, weights: Floats, strata: Ints) -> Floats:
    """Each column, less its mean in the row's stratum. It overwrites `values`."""
    for own in (strata == stratum for stratum in np.unique(strata)):
        values[own] -= weights[own] @ values[own] / weights[own].sum()
    return values
