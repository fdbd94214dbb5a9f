"""Whether the columns of a small table, together, tell anything about the target.

With few rows the folds have little power: each tests a handful of rows, after training without
them. A permutation test of ridge regression's fit uses every row at once.
"""

from itertools import islice

import numpy as np

from tamiz.data.table import Table
from tamiz.methods.auto.models import Ridge

_MOST_TARGET_CELLS = 3000
_N_SHUFFLES = 1999
# From many columns that each lean a little, to a few that tell only beside one another.
_PENALTIES = np.array([[100], [1], [0.03]])


def signal_p_value(ridge: Ridge, table: Table) -> float:
    """The p-value of the best of several penalties' fits, against shuffled targets.

    It is 1 where the test does not apply: to many rows, a series, sampling weights, or groups
    within which the target varies.
    """
    rows = table.rows
    is_sampled = (rows.row_weights % 1).any()  # whole weights are copies, which count once
    is_panel = rows.groups is not None and not rows.has_one_label_per_unit(table.target)
    if ridge.outputs.size > _MOST_TARGET_CELLS or rows.time is not None or is_sampled or is_panel:
        return 1.0
    X, Y = (own - own.mean(axis=1, keepdims=True) for own in (ridge.inputs, ridge.outputs))
    _, lengths, directions = np.linalg.svd(X / np.sqrt(table.n_rows), full_matrices=False)
    shuffles = islice(rows.shuffles(table.target, np.random.default_rng(0)), _N_SHUFFLES)
    donors = np.array([np.arange(table.n_rows), *(own for own, _ in shuffles)])
    squares = np.zeros((len(donors), len(lengths)))
    for output in Y:
        shuffled = output[donors]
        squares += ((shuffled - shuffled.mean(axis=1, keepdims=True)) @ directions.T) ** 2
    fits = lengths**2 / (lengths**2 + _PENALTIES) @ squares.T
    # By shuffle, how many others fit better, at the penalty that suits it best.
    places = np.min([np.searchsorted(np.sort(-own), -own * (1 - 1e-9)) for own in fits], axis=0)
    return float((places <= places[0]).mean())
