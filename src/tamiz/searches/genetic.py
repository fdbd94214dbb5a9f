"""A genetic search."""

from collections.abc import Iterable

import numpy as np

from tamiz.engine.evaluator import Evaluator
from tamiz.engine.objective import Subset
from tamiz.engine.space import SearchSpace
from tamiz.engine.ties import descending
from tamiz.searches.base import Search
from tamiz.searches.sampling import neighbour, random_subset, repaired
from tamiz.searches.steps import check_min_gain
from tamiz.support.errors import check_count, check_number

_GENERATIONS_PER_COLUMN, _MOST_DEFAULT_GENERATIONS = 2, 120


class Genetic(Search):
    """Breed subsets: cross good ones, mutate their children, and keep the best.

    Parents win a tournament of two. The best distinct subsets among parents and children survive.
    The selector's `random_state` seeds the search.

    Parameters
    ----------
    population_size : int
    n_generations : int, optional
        By default two per column, and at most 120.
    mutation_rate : float
        The chance that a child gets a random swap, addition or removal.
    min_gain : float, optional
        What a column must add to the score to be worth keeping.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from tamiz import FeatureSelector, searches
    >>> selector = FeatureSelector("cfs", searches.Genetic(20), random_state=0)
    >>> selector.fit(*load_iris(return_X_y=True)).get_support(indices=True)
    array([2, 3])
    """

    _name = "genetic"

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
        founders = _in_time(evaluator, (random_subset(space, random) for _ in range(size)))
        ranked = _fittest(evaluator, founders, size)
        for generation in range(n_generations):
            # The population is ranked, so the lower of two positions wins a tournament.
            couples = random.integers(len(ranked), size=(size, 2, 2)).min(axis=2)
            children = (_cross(space, ranked[one], ranked[two], random) for one, two in couples)
            mutants = (
                neighbour(space, child, random) if random.random() < self.mutation_rate else child
                for child in _in_time(evaluator, children)
            )
            ranked = _fittest(evaluator, ranked + _in_time(evaluator, mutants), size)
            evaluator.progress = (generation + 1) / n_generations

    def _check(self, space: SearchSpace, has_budget: bool) -> None:
        check_count("population_size", self.population_size, least=2)
        if self.n_generations is not None:
            check_count("n_generations", self.n_generations)
        check_number("mutation_rate", self.mutation_rate, high=1)
        check_min_gain(self.min_gain)


def _in_time(evaluator: Evaluator, subsets: Iterable[Subset]) -> list[Subset]:
    """Breeding on a wide table is slow enough to miss a time limit."""
    made = []
    for subset in subsets:
        made.append(subset)
        evaluator.context.poll()
    return made


def _fittest(evaluator: Evaluator, subsets: list[Subset], count: int) -> list[Subset]:
    distinct = sorted(dict.fromkeys(subsets), key=len)
    sizes = np.array([len(subset) for subset in distinct])
    worth = evaluator.score_each(distinct) - evaluator.archive.min_gain * sizes
    return [distinct[at] for at in descending(worth)[:count]]


def _cross(space: SearchSpace, one: Subset, two: Subset, random: np.random.Generator) -> Subset:
    """What both parents have, then some of what only one has, up to a size between theirs."""
    shared, own = tuple(sorted({*one} & {*two})), tuple(sorted({*one} ^ {*two}))
    wanted = np.concatenate([random.permutation(space.inside(part)) for part in (shared, own)])
    smaller, larger = sorted((len(one), len(two)))
    return repaired(space, wanted, int(random.integers(smaller, larger + 1)), random)
