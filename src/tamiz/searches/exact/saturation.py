"""Settle the ties at a size whose best subset scores as high as all columns together."""

import numpy as np

from tamiz.engine.archive import Scored
from tamiz.engine.evaluator import Evaluator
from tamiz.engine.objective import minus
from tamiz.engine.ties import beats


def first_that_ties(evaluator: Evaluator, best: Scored) -> None:
    """Keep the units that the score needs, and pad them with the earliest others.

    After an exact fit every superset ties, and there are too many of those to visit. This finds
    the one that sorts first whenever the needed units are unique.
    """
    space, objective = evaluator.space, evaluator.objective
    core = best.subset
    for unit in space.inside(core)[::-1].tolist():
        smaller = minus(core, space.columns([unit]))
        if smaller and not beats(best.score, objective.score(smaller)):
            core = smaller
    order = np.concatenate([space.inside(core), space.outside(core)])
    padded = space.subset(space.fill(order, len(best.subset)))
    evaluator.offer(padded, objective.score(padded))
