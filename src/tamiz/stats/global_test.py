"""Whether many inputs together tell anything about the target (Goeman et al. 2004).

With few rows, held-out predictions have little power: each fold tests a handful of rows, after
training without them. A permutation test of a linear fit uses every row at once.
"""

from itertools import islice

import numpy as np
from scipy.special import ndtri

from tamiz.data.standardise import standardise
from tamiz.data.table import Table
from tamiz.stats.principal_axes import principal_axes
from tamiz.utils.arrays import Floats, centred_ranks
from tamiz.utils.parallel import slices

_MOST_RESPONSE_CELLS, _N_SHUFFLES = 3000, 999
_MOST_CELLS = 1 << 24


def suits_global_test(table: Table) -> bool:
    """Whether the rows are few, and a shuffle of their targets is as likely as the real ones."""
    is_small = table.target.responses.size <= _MOST_RESPONSE_CELLS
    is_small &= table.n_rows * table.n_columns <= _MOST_CELLS
    return is_small and table.rows.are_exchangeable(table.target)


def global_p_value(inputs: Floats, table: Table) -> float:
    """Of the best of several fits to standardised `inputs`, against shuffled targets.

    They suit many inputs that each lean a little, or one that tells much; both as normal scores,
    which skew does not weaken. And inputs that tell only beside one another, as a spectrum's do.
    """
    shuffles = islice(table.rows.shuffles(table.target, np.random.default_rng(0)), _N_SHUFFLES)
    donors = np.array([np.arange(table.n_rows), *(donors for donors, _ in shuffles)])
    responses = table.target.responses
    shuffled = (responses - responses.mean(axis=1, keepdims=True))[:, donors]
    scores = ndtri(centred_ranks(inputs) + 0.5)
    standardise(scores, np.ones(table.n_rows))
    alone = [
        np.square(shuffled @ scores[some].T).sum(axis=0).max(axis=1)
        for some in slices(len(scores), 256)
    ]
    fits = [
        *_ridge_fits(scores, shuffled, [100, 1]),
        *_ridge_fits(inputs, shuffled, [0.03, 1e-4]),
        np.max(alone, axis=0),
    ]
    # By shuffle, how many others fit better, by the fit that suits it best.
    places = np.min([np.searchsorted(np.sort(-fit), -fit * (1 - 1e-9)) for fit in fits], axis=0)
    return float((places <= places[0]).mean())


def _ridge_fits(inputs: Floats, shuffled: Floats, penalties: list[float]) -> Floats:
    """By penalty and shuffle, the squares that ridge regression explains of all responses."""
    variances, axes = principal_axes(
        (inputs - inputs.mean(axis=1, keepdims=True)) / inputs.shape[1] ** 0.5
    )
    shares = variances / (variances + np.array(penalties)[:, None])
    return np.asarray(shares @ np.square(shuffled @ axes).sum(axis=0).T)
