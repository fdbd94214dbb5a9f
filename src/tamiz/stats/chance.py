"""Test whether held-out predictions follow the target more closely than luck would."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from tamiz.data.table import Table
from tamiz.utils.arrays import Floats, Ints, centred_ranks, means_by

# Rows a and b meet twice, once with each of them held out. For a model that is linear in the
# target this doubles the variance that independent rows would have.
_INFLATION = 2


def agreements(table: Table, test: Ints, predictions: Floats) -> Floats:
    """By held-out row of one fold, its responses times the ranks of their predictions.

    `predictions` are rows by outputs. Their ranks are centred among the rows whose targets luck
    could have swapped, so the products have a mean of 0 where the predictions know nothing.
    """
    target, rows = table.target, table.rows
    centres = target.take_responses(rows.reference(test)).mean(axis=1, keepdims=True)
    ranks, peers = centred_ranks(predictions.T[-len(centres) :]), rows.peers(test, target)
    ranks -= means_by(ranks, peers)[:, peers]
    return np.asarray(np.einsum("ij,ij->j", ranks, target.take_responses(test) - centres))


def p_of_chance(table: Table, tests: Sequence[Ints], agreement: Floats) -> float:
    """The one-sided p-value of the mean `agreement` of the rows that some folds held out."""
    mean, error, freedom = table.rows.held_out_mean(tests, agreement, table.target)
    if not (freedom and mean > 0):
        return 1.0
    return float(special.stdtr(freedom, -mean / error / math.sqrt(_INFLATION))) if error else 0.0
