"""Simulated annealing and genetic search."""

import math
from collections.abc import Iterable

import numpy as np

from tamiz.engine.archive import Scored
from tamiz.engine.evaluator import Evaluator
from tamiz.engine.objective import Subset
from tamiz.engine.space import SearchSpace
from tamiz.engine.ties import beats, descending
from tamiz.searches.base import Search
from tamiz.searches.steps import check_min_gain
from tamiz.utils.arrays import Ints
from tamiz.utils.errors import check_count, check_number

# With no size given, the searches start small: most columns of a wide table are useless.
_LARGEST_START = 30

_STEPS_PER_COLUMN, _MOST_DEFAULT_STEPS = 400, 25_000
# The share of worse moves that should be accepted, at the start and at the end.
_FIRST_ACCEPTANCE, _LAST_ACCEPTANCE = 0.25, 0.005
_ADAPTATIONS = 500

_GENERATIONS_PER_COLUMN, _MOST_DEFAULT_GENERATIONS = 2, 120


def random_subset(space: SearchSpace, random: np.random.Generator) -> Subset:
    """A subset within the limits, of a random size."""
    least = max(space.min_size, 1)
    most = space.max_size if space.sized else min(space.max_size, least + _LARGEST_START)
    return repaired(space, space.units[:0], int(random.integers(least, most + 1)), random)


def repaired(space: SearchSpace, wanted: Ints, size: int, random: np.random.Generator) -> Subset:
    """An allowed subset of about `size` columns: the wanted units first, then random ones."""
    if len(wanted) < size or not space.is_plain:
        wanted = np.concatenate([wanted, random.permutation(space.outside(tuple(wanted)))])
    return space.subset(space.fill(wanted, size))


def neighbour(space: SearchSpace, subset: Subset, random: np.random.Generator) -> Subset:
    """The subset after a random swap, addition or removal; repaired if that breaks a limit."""
    inside = random.permutation(space.inside(subset))
    outside = space.outside(subset)
    new = outside[[random.integers(len(outside))]] if len(outside) else outside
    change = 0 if space.min_size == space.max_size else int(random.integers(-1, 2))
    if not space.min_size <= len(subset) + change <= space.max_size:
        change = -change
    units = np.concatenate([new[: change + 1], inside[change <= 0 :]])
    moved = space.subset(units)
    if space.allows(moved):
        return moved
    return repaired(space, units, len(subset) + change, random)


class Annealing(Search):
    """Walk at random, and accept fewer and fewer of the moves that lower the score.

    The temperature follows the share of worse moves accepted, so it needs no tuning to the scale
    of a criterion. The selector's `random_state` seeds the walk.

    Parameters
    ----------
    n_steps : int, optional
        The moves to try. By default 400 per column, and at most 25,000.
    min_gain : float, optional
        What a column must add to the score to be worth keeping.

    See Also
    --------
    Genetic : Scores a whole population at once, and so can use several workers.
    Sequential : Is deterministic, and needs fewer evaluations for small subsets.

    References
    ----------
    Kirkpatrick, Gelatt and Vecchi (1983). Optimization by simulated annealing.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from tamiz import FeatureSelector, searches
    >>> selector = FeatureSelector("cfs", searches.Annealing(200), random_state=0)
    >>> selector.fit(*load_iris(return_X_y=True)).get_support(indices=True)
    array([2, 3])
    """

    name = "annealing"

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
            draw = random.exponential()
            accepted = not beats(old, new)
            if not accepted and math.isfinite(loss := old - new):
                temperature = loss if math.isnan(temperature) else temperature
                accepted = loss < temperature * draw  # with probability exp(-loss / temperature)
                wanted = _FIRST_ACCEPTANCE * (_LAST_ACCEPTANCE / _FIRST_ACCEPTANCE) ** (
                    step / n_steps
                )
                temperature *= math.exp(pace * (wanted - accepted))
            if accepted:
                current = proposal
            evaluator.report(step / n_steps)

    def check(self, space: SearchSpace, has_budget: bool) -> None:
        if self.n_steps is not None:
            check_count("n_steps", self.n_steps)
        check_min_gain(self.min_gain)


class Genetic(Search):
    """Breed subsets: cross good ones, mutate their children, and keep the best.

    Parents win a tournament of two. The best distinct subsets among parents and children survive.
    The selector's `random_state` seeds the search.

    Parameters
    ----------
    population_size : int, default=200
        The subsets that survive each generation, and the children that they have.
    n_generations : int, optional
        By default two per column, and at most 120.
    mutation_rate : float, default=0.5
        The chance that a child gets a random swap, addition or removal.
    min_gain : float, optional
        What a column must add to the score to be worth keeping.

    See Also
    --------
    Annealing : Changes one subset at a time.

    References
    ----------
    Siedlecki and Sklansky (1989). A note on genetic algorithms for large-scale feature selection.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from tamiz import FeatureSelector, searches
    >>> selector = FeatureSelector("cfs", searches.Genetic(20), random_state=0)
    >>> selector.fit(*load_iris(return_X_y=True)).get_support(indices=True)
    array([2, 3])
    """

    name = "genetic"

    def __init__(
        self,
        population_size: int = 200,
        n_generations: int | None = None,
        *,
        mutation_rate: float = 0.5,
        min_gain: float | None = None,
    ) -> None:
        self.population_size = population_size
        self.n_generations = n_generations
        self.mutation_rate = mutation_rate
        self.min_gain = min_gain

    def run(self, evaluator: Evaluator, space: SearchSpace) -> None:
        random = np.random.default_rng(evaluator.context.seed)
        n_generations = self.n_generations or min(
            _GENERATIONS_PER_COLUMN * len(space.units), _MOST_DEFAULT_GENERATIONS
        )
        size = self.population_size
        founders = _listed(evaluator, (random_subset(space, random) for _ in range(size)))
        ranked = _fittest(evaluator, founders, size)
        for generation in range(n_generations):
            # The population is ranked, so the lower of two positions wins a tournament.
            couples = random.integers(len(ranked), size=(size, 2, 2)).min(axis=2)
            children = (_cross(space, ranked[one], ranked[two], random) for one, two in couples)
            mutants = (
                neighbour(space, child, random) if random.random() < self.mutation_rate else child
                for child in _listed(evaluator, children)
            )
            ranked = _fittest(evaluator, ranked + _listed(evaluator, mutants), size)
            evaluator.report((generation + 1) / n_generations)

    def check(self, space: SearchSpace, has_budget: bool) -> None:
        check_count("population_size", self.population_size, least=2)
        if self.n_generations is not None:
            check_count("n_generations", self.n_generations)
        check_number("mutation_rate", self.mutation_rate, high=1)
        check_min_gain(self.min_gain)


def _listed(evaluator: Evaluator, subsets: Iterable[Subset]) -> list[Subset]:
    """List the subsets, checking the time limit after each: on a wide table they come slowly."""
    made = []
    for subset in subsets:
        made.append(subset)
        evaluator.context.poll()
    return made


def _fittest(evaluator: Evaluator, subsets: list[Subset], count: int) -> list[Subset]:
    """The best `count` distinct subsets, best first. A tie goes to the smaller."""
    distinct = sorted(dict.fromkeys(subsets), key=len)
    sizes = np.array([len(subset) for subset in distinct])
    worth = evaluator.score_each(distinct) - evaluator.archive.min_gain * sizes
    return [distinct[at] for at in descending(worth)[:count]]


def _cross(space: SearchSpace, one: Subset, two: Subset, random: np.random.Generator) -> Subset:
    """What both parents have, then some of what only one has, up to a size between theirs."""
    shared, unshared = tuple(sorted({*one} & {*two})), tuple(sorted({*one} ^ {*two}))
    wanted = np.concatenate([random.permutation(space.inside(part)) for part in (shared, unshared)])
    smaller, larger = sorted((len(one), len(two)))
    return repaired(space, wanted, int(random.integers(smaller, larger + 1)), random)
