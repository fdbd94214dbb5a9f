"""Find the interacting pairs that would add to the kept columns."""

from collections.abc import Iterable

import numpy as np

from tamiz.assessment.default_models import DefaultModels
from tamiz.data.table import Table
from tamiz.utils.arrays import Ints

MOST_TRIED = 6
# A pair must cut the held-out error by this many standard errors, and by this share.
_LEAST_ADVANTAGE, _LEAST_SHARE = 2.5, 0.02


def would_add(table: Table, kept: Ints, pairs: Iterable[Ints]) -> list[bool]:
    """For each significant pair, whether the default models predict clearly better with it.

    Most such pairs only restate a bend in what the kept columns tell already.
    """
    known = np.union1d(kept, np.flatnonzero(table.is_covariate)).astype(np.int64)
    if not len(known):
        return [True for _ in pairs]
    models, rows, answers = DefaultModels(table), np.arange(table.n_rows), []
    before = None
    for pair in pairs:
        before = before or models.choose(known, rows)
        after = models.choose(np.union1d(known, pair), rows)
        gain, error = models.advantage(after, before)
        answers.append(gain > max(_LEAST_ADVANTAGE * error, _LEAST_SHARE))
    return answers
