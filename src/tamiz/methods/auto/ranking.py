"""The order in which an elimination would drop its columns."""

import math
from dataclasses import replace

import numpy as np

from tamiz.engine.space import SearchSpace, largest_affordable
from tamiz.engine.ties import descending
from tamiz.utils.arrays import Floats, Ints

_NEGLIGIBLE_WORTH = 0.01


class Ranking:
    """The units of a space from the most useful to the least, as an elimination has them so far."""

    def __init__(self, space: SearchSpace, order: Ints) -> None:
        self.space, self.order = space, order
        self.worth = np.zeros(space.n_columns)

    def update(self, columns: Ints, worth: Floats) -> None:
        """Rank the units of the columns just trained on, ahead of all that were dropped before."""
        self.worth[columns] = worth
        is_inside = np.isin(self.order, columns)
        inside = self.order[is_inside]
        merits = self.space.unit_means(self.worth)[inside]
        scale = np.abs(merits).max(initial=0) or 1.0
        self.order = np.concatenate([inside[descending(merits / scale)], self.order[~is_inside]])

    def best(self, size: int) -> Ints:
        """The best columns, about so many; within the limits, if that size can be."""
        space, orders = self.space, [self.order]
        if size > largest_affordable(space):
            space = replace(space, max_size=space.n_columns, max_cost=math.inf)
        if space.is_plain and not space.keep:
            return np.sort(space.fill(self.order, size))
        worth = np.bincount(space.unit_of, self.worth.clip(0), space.n_columns)
        if space.max_cost < math.inf:
            prices = np.maximum(space.unit_costs[self.order], 1e-300)
            dearness = np.log(prices) - np.log(worth[self.order] + 1e-300)
            orders.append(self.order[np.argsort(dearness, kind="stable")])
        choices = (space.fill(order, size) for order in orders)
        return np.array(space.subset(max(choices, key=lambda units: worth[units].sum())), np.int64)

    def n_needed(self, columns: Ints) -> int:
        """How many of some columns hold all but a trifle of their worth."""
        totals = np.cumsum(np.sort(self.worth[columns].clip(0)))
        return int((totals > _NEGLIGIBLE_WORTH * totals[-1]).sum())
