"""Simulated annealing."""

import math

import numpy as np

from tamiz.engine.archive import Scored
from tamiz.engine.evaluator import Evaluator
from tamiz.engine.space import SearchSpace
from tamiz.engine.ties import beats
from tamiz.searches.base import Search
from tamiz.searches.sampling import neighbour, random_subset
from tamiz.searches.steps import check_min_gain
from tamiz.support.errors import check_count

_STEPS_PER_COLUMN, _MOST_DEFAULT_STEPS = 400, 25_000
# The share of worse moves that should be accepted, at the start and at the end.
_FIRST_ACCEPTANCE, _LAST_ACCEPTANCE = 0.25, 0.005
_ADAPTATIONS = 500


class Annealing(Search):
    """Walk at random, and accept fewer and fewer of the moves that lower the score.

    The temperature follows the share of worse moves accepted, so it needs no tuning to the scale
    of a criterion. The selector's `random_state` seeds the walk.

    Parameters
    ----------
    n_steps : int, optional
        By default 400 per column, and at most 25,000.
    min_gain : float, optional
        What a column must add to the score to be worth keeping.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from tamiz import FeatureSelector, searches
    >>> selector = FeatureSelector("cfs", searches.Annealing(200), random_state=0)
    >>> selector.fit(*load_iris(return_X_y=True)).get_support(indices=True)
    array([2, 3])
    """

    _name = "annealing"

    def __init__(self, n_steps: int | None = None, *, min_gain: float | None = None) -> None:
        self.n_steps = n_steps
        self.min_gain = min_gain

    def run(self, evaluator: Evaluator, space: SearchSpace) -> None:
        random = np.random.default_rng(evaluator.context.seed)
        n_steps = self.n_steps or min(_STEPS_PER_COLUMN * len(space.units), _MOST_DEFAULT_STEPS)
        subset = random_subset(space, random)
        current = Scored(subset, evaluator.score(subset))
        temperature, pace = math.nan, min(_ADAPTATIONS / max(n_steps, 1), 0.5)
        for step in range(n_steps):
            subset = neighbour(space, current.subset, random)
            proposal = Scored(subset, evaluator.score(subset))
            old, new = (
                evaluator.archive.worth(s.score, len(s.subset)) for s in (current, proposal)
            )
            luck = random.exponential()
            accepted = not beats(old, new)
            if not accepted and math.isfinite(loss := old - new):
                temperature = loss if math.isnan(temperature) else temperature
                accepted = loss < temperature * luck  # with probability exp(-loss / temperature)
                wanted = _FIRST_ACCEPTANCE * (_LAST_ACCEPTANCE / _FIRST_ACCEPTANCE) ** (
                    step / n_steps
                )
                temperature *= math.exp(pace * (wanted - accepted))
            if accepted:
                current = proposal
            evaluator.progress = step / n_steps

    def _check(self, space: SearchSpace, has_budget: bool) -> None:
        if self.n_steps is not None:
            check_count("n_steps", self.n_steps)
        check_min_gain(self.min_gain)
