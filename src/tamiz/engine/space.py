"""Which subsets a result may be, how many there are, and which moves can still lead to one."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import gammaln, logsumexp

from tamiz.engine.objective import Subset
from tamiz.engine.ties import TOLERANCE, descending
from tamiz.utils.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class SearchSpace:
    """The limits on a result. Columns are numbered from 0, and a subset is an ascending tuple.

    A *unit* is what one move adds or removes: a column that is not forced, or a whole group. It
    goes by its first column.

    Attributes
    ----------
    n_columns, min_size, max_size : int
    sized : bool
        Whether the user gave a size. If not, the search decides.
    keep : tuple of int
        The forced columns, with the rest of their groups.
    groups : sequence of tuples
        Disjoint sets of columns that move together. None holds a forced column.
    costs : ndarray or None
    max_cost : float
    """

    n_columns: int
    min_size: int
    max_size: int
    sized: bool = True
    keep: Subset = ()
    groups: Sequence[Subset] = ()
    costs: Floats | None = field(default=None, repr=False)
    max_cost: float = math.inf

    @cached_property
    def everything(self) -> Subset:
        return tuple(range(self.n_columns))

    @cached_property
    def unit_of(self) -> Ints:
        """For each column, the unit that it moves with."""
        units = np.arange(self.n_columns)
        for group in self.groups:
            units[list(group)] = group[0]
        return units

    @cached_property
    def units(self) -> Ints:
        return np.flatnonzero(self.unit_sizes)

    @cached_property
    def unit_sizes(self) -> Ints:
        """By column: the size of the unit that goes by it, or 0."""
        sizes = np.bincount(self.unit_of, minlength=self.n_columns)
        sizes[list(self.keep)] = 0
        return sizes

    @cached_property
    def unit_costs(self) -> Floats:
        if self.costs is None:
            return np.zeros(self.n_columns)
        return np.bincount(self.unit_of, self.costs, self.n_columns).astype(np.float64)

    @cached_property
    def cost_limit(self) -> float:
        """`max_cost`, with room for rounding: 0.1 and 0.2 fit in 0.3."""
        return self.max_cost * (1 + TOLERANCE)

    @cached_property
    def is_plain(self) -> bool:
        """Whether any columns beside the forced ones will do, if their number is right."""
        return not self.groups and self.max_cost == math.inf

    @cached_property
    def _members(self) -> dict[int, Subset]:
        return {group[0]: group for group in self.groups}

    def columns(self, units: Iterable[int]) -> list[int]:
        """The columns of some units."""
        units = units.tolist() if isinstance(units, np.ndarray) else units
        if not self.groups:
            return list(units)
        return [column for unit in units for column in self._members.get(unit, (unit,))]

    def subset(self, units: Iterable[int]) -> Subset:
        """The forced columns and those of some units."""
        return tuple(sorted([*self.keep, *self.columns(units)]))

    def inside(self, subset: Subset) -> Ints:
        """The units of a subset."""
        columns = np.array(subset, np.int64)
        return columns[self.unit_sizes[columns] > 0]

    def outside(self, subset: Subset) -> Ints:
        """The units that a subset lacks."""
        sizes = self.unit_sizes.copy()
        sizes[list(subset)] = 0
        return np.flatnonzero(sizes)

    def cost(self, subset: Subset) -> float:
        return 0.0 if self.costs is None else float(self.costs[list(subset)].sum())

    def is_whole(self, subset: Subset) -> bool:
        """Whether a subset has the forced columns, and splits no group."""
        if not self.keep and not self.groups:
            return True
        return subset == self.subset(self.inside(subset))

    def allows(self, subset: Subset) -> bool:
        """Whether a subset keeps every limit."""
        fits = self.min_size <= len(subset) <= self.max_size
        return fits and self.cost(subset) <= self.cost_limit and self.is_whole(subset)

    def can_complete(self, size: int, cost: float, pool: Ints) -> bool:
        """Whether units from `pool` can bring a subset of this size and cost within the limits."""
        if size > self.max_size or cost > self.cost_limit:
            return False
        if size >= self.min_size or self.is_plain:
            return size + len(pool) >= self.min_size
        least = self.least_costs(pool, size)[self.min_size - size :]
        return bool((np.isfinite(least) & (cost + least <= self.cost_limit)).any())

    def least_costs(self, pool: Ints, size: int) -> Floats:
        """The least cost of 0, 1, ... more columns from `pool`, as far as `min_size` may need."""
        sizes, costs = self.unit_sizes[pool], self.unit_costs[pool]
        most = min(self.max_size, self.min_size + int(sizes.max(initial=1)) - 1) - size
        least = np.full(max(most, 0) + 1, np.inf)
        singles = np.sort(costs[sizes == 1])[: len(least) - 1]
        least[: len(singles) + 1] = np.concatenate([[0], np.cumsum(singles)])
        for width in set(sizes[sizes > 1].tolist()):
            for cost in np.sort(costs[sizes == width])[: (len(least) - 1) // width]:
                least[width:] = np.minimum(least[width:], least[:-width] + cost)
        return least

    def addable(self, subset: Subset, pool: Ints | None = None) -> Ints:
        """The units (of `pool`) after whose addition further ones can still meet the limits."""
        pool = self.outside(subset) if pool is None else pool
        return self._addable(len(subset), self.cost(subset), pool)

    def _addable(self, size: int, cost: float, pool: Ints) -> Ints:
        if self.is_plain:
            return pool if size < self.max_size and self.can_complete(size, 0, pool) else pool[:0]

        def works(unit: int) -> bool:
            grown = size + int(self.unit_sizes[unit])
            return self.can_complete(grown, cost + self.unit_costs[unit], pool[pool != unit])

        return self._those_that(works, pool, self.unit_costs[pool])

    def removable(self, subset: Subset) -> Ints:
        """The units after whose removal further ones can still meet the limits."""
        pool = self.inside(subset)
        if self.is_plain:
            return pool if len(subset) > self.min_size else pool[:0]

        def works(unit: int) -> bool:
            return self.can_complete(len(self.keep), self.cost(self.keep), pool[pool != unit])

        return self._those_that(works, pool, -self.unit_costs[pool])

    def _those_that(self, works: Callable[[int], bool], pool: Ints, burden: Floats) -> Ints:
        # Among units of one size, what works for a heavier burden works for a lighter one.
        sizes = self.unit_sizes[pool]
        found = [pool[:0]]
        for width in set(sizes.tolist()):
            alike = pool[sizes == width][np.argsort(burden[sizes == width], kind="stable")]
            end = len(alike)
            if not works(alike[-1]):
                end = bisect_left(alike.tolist(), True, key=lambda unit: not works(unit))
            found.append(alike[:end])
        return np.sort(np.concatenate(found))

    def fill(self, order: Ints, size: int) -> Ints:
        """Take units in order, skipping those that would break a limit, until there are `size`
        columns, or as near to that as the limits allow. `order` must hold an allowed subset."""
        size = min(max(size, self.min_size), self.max_size)
        count, cost = len(self.keep), self.cost(self.keep)
        if self.is_plain:
            return order[: size - count]
        taken = order[:0]
        while count < size and len(order):
            run, order = np.split(order, [self._longest_run(order, count, cost, size)])
            taken = np.concatenate([taken, run])
            count, cost = count + int(self.unit_sizes[run].sum()), cost + self.unit_costs[run].sum()
            if count < size:  # the next unit does not fit, and what does not fit now never will
                order = order[1:][np.isin(order[1:], self._addable(count, cost, order[1:]))]
        return taken

    def nearest_allowed(self, subset: Subset, merits: Floats) -> Subset:
        """A subset within the limits, near the one given, made of the units of highest merit."""
        order = [
            units[descending(merits[units])]
            for units in (self.inside(subset), self.outside(subset))
        ]
        return self.subset(self.fill(np.concatenate(order), len(subset)))

    def unit_means(self, scores: Floats) -> Floats:
        """By column: the mean score of the unit that goes by it."""
        totals = np.bincount(self.unit_of, scores, self.n_columns)
        return np.asarray(totals / np.maximum(self.unit_sizes, 1), np.float64)

    def _longest_run(self, order: Ints, count: int, cost: float, size: int) -> int:
        """How many leading units lead on towards the limits, up to the one that reaches `size`."""
        counts = count + np.cumsum(self.unit_sizes[order])
        costs = cost + np.cumsum(self.unit_costs[order])
        most = min(int(np.searchsorted(counts, size)) + 1, len(order))

        def fails(at: int) -> bool:
            return not self.can_complete(int(counts[at]), costs[at], order[at + 1 :])

        return bisect_left(range(most), True, key=fails) if fails(most - 1) else most


def largest_affordable(space: SearchSpace) -> int:
    """A size that no subset within the cost limit exceeds."""
    if space.costs is None:
        return space.max_size
    free = np.delete(space.costs, list(space.keep))
    left = space.cost_limit - space.cost(space.keep)
    return min(space.max_size, len(space.keep) + int((np.cumsum(np.sort(free)) <= left).sum()))


def log10_subsets(space: SearchSpace) -> float:
    """The common logarithm of the number of non-empty subsets that keep the limits.

    Under a cost limit it is an upper bound: it counts every subset of an affordable size.
    """
    most = largest_affordable(space) - len(space.keep)
    ways = np.concatenate([[0.0], np.full(most, -np.inf)])  # natural logarithms, by size
    for rank, (width, count) in enumerate(
        Counter(dict(np.c_[np.unique_counts(space.unit_sizes[space.units])].tolist())).most_common()
    ):
        taken = np.arange(min(count, most // width) + 1)
        choices = gammaln(count + 1) - gammaln(taken + 1) - gammaln(count - taken + 1)
        if rank == 0:
            ways[taken * width] = choices
            continue
        before = ways.copy()
        for shift, choice in zip(taken[1:] * width, choices[1:], strict=True):
            ways[shift:] = np.logaddexp(ways[shift:], before[:-shift] + choice)
    allowed = ways[max(space.min_size, 1) - len(space.keep) :]
    return float(logsumexp(allowed)) / math.log(10) if np.isfinite(allowed).any() else 0.0


def say_count(log10: float) -> str:
    """A count from its logarithm: ``3,268,760`` or ``1.2e17``."""
    if log10 < 10:
        return f"{round(10**log10):,}"
    digits, _, carry = f"{10 ** (log10 % 1):.1e}".partition("e")
    return f"{digits}e{int(log10) + int(carry)}"
