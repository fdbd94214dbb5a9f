"""Random subsets within the limits, for the stochastic searches."""

import numpy as np

from tamiz.engine.objective import Subset
from tamiz.engine.space import SearchSpace
from tamiz.support.arrays import Ints

# With no size given, the searches start small: most columns of a wide table are useless.
_LARGEST_START = 30


def random_subset(space: SearchSpace, random: np.random.Generator) -> Subset:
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
