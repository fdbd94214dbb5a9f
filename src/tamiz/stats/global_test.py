"""Whether many inputs together tell anything about the target (Goeman et al. 2004).

With few rows, held-out predictions have little power: each fold tests a handful of rows, after
training without them. A permutation test of ridge regression's fit uses every row at once.
"""

from itertools import islice

import numpy as np

from tamiz.data.table import Table
from tamiz.utils.arrays import Floats

_MOST_RESPONSE_CELLS, _N_SHUFFLES = 3000, 999
# From many inputs that each lean a little, to a few that tell only beside one another.
_PENALTIES = np.array([[100], [1], [0.03], [1e-4]])


def suits_global_test(table: Table) -> bool:
    """Whether the rows are few, and a shuffle of their targets is as likely as the real ones."""
    is_small = table.target.responses.size <= _MOST_RESPONSE_CELLS
    return is_small and table.rows.are_exchangeable(table.target)


def global_p_value(inputs: Floats, table: Table) -> float:
    """Of the best of several penalties' fits to standardised `inputs`, against shuffled targets."""
    centred = inputs - inputs.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(centred.T @ centred / table.n_rows)
    shuffles = islice(table.rows.shuffles(table.target, np.random.default_rng(0)), _N_SHUFFLES)
    donors = np.array([np.arange(table.n_rows), *(donors for donors, _ in shuffles)])
    squares = np.zeros((len(donors), len(variances)))
    for response in table.target.responses:
        shuffled = response[donors]
        squares += np.square((shuffled - shuffled.mean(axis=1, keepdims=True)) @ axes)
    fits = variances / (np.abs(variances) + _PENALTIES) @ squares.T
    # By shuffle, how many others fit better, at the penalty that suits it best.
    places = np.min([np.searchsorted(np.sort(-fit), -fit * (1 - 1e-9)) for fit in fits], axis=0)
    return float((places <= places[0]).mean())
