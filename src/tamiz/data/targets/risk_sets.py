"""Who is still at risk at each time: Cox's partial likelihood, and Harrell's concordance."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from tamiz.data.targets.losses import Loss
from tamiz.utils.arrays import Array, Bools, Floats, Ints
from tamiz.utils.jit import kernel

# No hazard is further than this below the highest, in natural logarithms.
_WIDEST_LOG = 200.0


@dataclass(frozen=True, eq=False)
class CoxLoss(Loss):
    """Cox's partial likelihood, with Breslow's ties. The one output is the log of a hazard ratio.

    `y` are the times. The risk sets are those of its own rows. The likelihood grows with the log of
    their sizes, so the loss is shifted to let a constant lose 1 for each event, however many rows.
    """

    events: Bools

    regression = "Cox regression"

    def take(self, rows: Ints) -> Self:
        return replace(super().take(rows), events=self.events[rows])

    @cached_property
    def steps(self) -> Ints:
        """By row, how many distinct times of events it was at risk for."""
        return np.searchsorted(np.unique(self.y[self.events]), self.y, side="right")

    @cached_property
    def n_events(self) -> Floats:
        """By step, the weight of its events. Step 0 is before the first."""
        return np.bincount(self.steps, self.weights * self.events).astype(np.float64)

    def at_risk(self, values: Floats) -> Floats:
        """By step, the weighted sum of some values of the rows that are at risk."""
        return np.bincount(self.steps, self.weights * values)[::-1].cumsum()[::-1]

    @cached_property
    def _sizes(self) -> Floats:
        return self.at_risk(np.ones(len(self.y)))

    def hazards(self, raw: Floats) -> Floats:
        return np.asarray(np.exp(np.maximum(raw[0] - raw.max(), -_WIDEST_LOG)))

    def expected_events(self, raw: Floats) -> Floats:
        """By row, its cumulative hazard at its time, by Breslow's estimate."""
        hazards = self.hazards(raw)
        return np.asarray(hazards * np.cumsum(self.n_events / self.at_risk(hazards))[self.steps])

    def martingale_residuals(self, raw: Floats) -> Floats:
        return np.asarray(self.events - self.expected_events(raw))

    def constant(self) -> Floats:
        return np.zeros(1)

    def by_row(self, raw: Floats) -> Floats:
        """In the Poisson form, which also charges a row for the risk that it survived."""
        hazards = self.hazards(raw)
        totals = self.at_risk(hazards)
        expected = hazards * np.cumsum(self.n_events / totals)[self.steps]
        return np.asarray(
            expected + self.events * np.log((totals / self._sizes)[self.steps] / hazards)
        )

    def differentiate(self, raw: Floats, gradients: Array, hessians: Array) -> None:
        """The curvature is that at a fixed baseline hazard, which is a little too high."""
        hessians[0] = expected = self.expected_events(raw) * self.weights
        gradients[0] = expected - self.events * self.weights

    def predictions(self, raw: Floats) -> Floats:
        return raw.T

    def raw_of(self, predictions: Floats) -> Floats:
        return predictions.T

    def errors(self, raw: Floats) -> Floats:
        """1 - C, plus each row's influence on that (Hajek's projection of the pairs on rows)."""
        wrong, compared = self._pairs(raw[0])
        if not compared.any():
            return np.full(len(wrong), 0.5)
        share = (wrong @ self.weights) / (compared @ self.weights)
        unit = np.average(compared, weights=self.weights)
        return np.asarray(share + 2 * (wrong - share * compared) / unit)

    def concordance(self, risks: Floats) -> float:
        """Harrell's C: the chance that the row whose event came first has the higher risk."""
        wrong, compared = self._pairs(risks) @ self.weights
        return float(1 - wrong / compared) if compared else np.nan

    def _pairs(self, risks: Floats) -> Floats:
        """By row, the weight of those that it is in the wrong order with, and is compared with.

        A tie in risk is half wrong. A row censored at the time of an event outlived it.
        """
        places = 2 * self.steps - self.events
        ranks = np.unique(risks, return_inverse=True)[1].astype(np.int64)
        order, top = np.argsort(places), ranks.max()
        outlived, outlived_by = np.zeros((2, 2, len(places)))
        trees, weights = np.zeros((2, top + 2)), np.array([self.events, np.ones(len(order))])
        weights *= self.weights
        _count_earlier(order, places, ranks, weights[0], trees[0], outlived)
        _count_earlier(order[::-1].copy(), places, top - ranks, weights[1], trees[1], outlived_by)
        return np.asarray(outlived + self.events * outlived_by)


@kernel
def _count_earlier(
    order: Ints, places: Ints, ranks: Ints, weights: Floats, tree: Floats, found: Floats
) -> None:
    """By row, the weight at earlier places with a lower rank (half, if equal), and in all.

    `tree` is Fenwick's, of the weights by rank.
    """
    n_added, total = 0, 0.0
    for row in order:
        while places[order[n_added]] != places[row]:
            earlier = order[n_added]
            node = ranks[earlier] + 1
            while node < len(tree):
                tree[node] += weights[earlier]
                node += node & -node
            total += weights[earlier]
            n_added += 1
        for last in range(ranks[row], ranks[row] + 2):
            node = last
            while node:
                found[0, row] += tree[node] / 2
                node -= node & -node
        found[1, row] = total
