"""Whether held-out predictions follow the target more than luck would have them."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special, stats

from tamiz.assessment.trials import Plan, Trial
from tamiz.assessment.uncertainty import group_codes

# Rows a and b meet twice, once with each of them held out. For a model that is linear in the
# target this doubles the variance that independent rows would have.
_INFLATION = 2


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
    guessed, real = (
        ranks - np.average(ranks, axis=0, weights=weights)
        for ranks in (stats.rankdata(values, axis=0) for values in (predictions, truth))
    )
    units = np.unique(group_codes(table)[rows], return_inverse=True)[1]
    sums = np.bincount(units, weights * (guessed * real).sum(axis=1))
    if len(sums) < 2 or not sums.mean() > 0:
        return 1.0
    error = math.sqrt(_INFLATION * sums.var(ddof=1) / len(sums))
    return float(special.stdtr(len(sums) - 1, -sums.mean() / error)) if error else 0.0
