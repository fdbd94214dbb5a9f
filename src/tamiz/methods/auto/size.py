"""The default method's rule for the size: a paired non-inferiority test against all columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tamiz.engine.one_se import MOST_LUCK, standard_error
from tamiz.methods.auto.trials import Point, Trials
from tamiz.utils.arrays import Floats

TOLERANCE = 0.01
"""What may be lost by default, of a score that ends at 1 and of a constant's error."""

# As many columns as there are rows must lower the error by this share of a constant's.
_PRICE = 0.003
_STANDARD_ERRORS = 1.645  # for a one-sided test at 5%


@dataclass(frozen=True, eq=False)
class SizeRule:
    """Which `Point` is the best, and which others are as good.

    By default points are compared by their errors on each held-out row, which show what a score
    near 1 hides, and by the score, which shows what a rare class loses. If the user gave a
    `tolerance` or a scoring, the score alone counts.
    """

    trials: Trials
    chance: Point
    tolerance: float | None
    by_one_error: bool

    @property
    def _by_score(self) -> bool:
        return self.tolerance is not None or not self.trials.scoring.is_targets or self.by_one_error

    def best(self, points: Sequence[Point]) -> Point:
        if self._by_score:
            return max(points, key=lambda point: (point.score, -point.size))
        return min(points, key=lambda point: self._error(point) + self._price(point))

    def is_enough(self, point: Point, whole: Point, best: Point) -> bool:
        """Whether it is shown to lose no more than the tolerance against all columns, the `whole`.

        Where dropping columns gains, it must keep that too, but for the luck of the `best` size.
        """
        if self.by_one_error:
            luck = max(standard_error(best.fold_scores), self.tolerance or 0)
            return best.score - point.score <= luck
        lead = best.score - self.chance.score
        if self._by_score:
            tolerance = TOLERANCE * max(lead, 0) if self.tolerance is None else self.tolerance
        elif best.score - point.score > default_tolerance(lead):
            return False
        else:
            tolerance = default_tolerance(self.skill(best))
        (loss, error), (shortfall, luck) = self._loss(point, whole), self._loss(point, best)
        is_shown = loss + _STANDARD_ERRORS * error <= tolerance
        return point is best or (is_shown and shortfall <= tolerance + min(luck, tolerance))

    def _loss(self, point: Point, other: Point) -> tuple[float, float]:
        """By how much a point is worse than another, and the standard error of that."""
        if self._by_score:
            losses = other.fold_scores - point.fold_scores
            n_repeats = len(point.errors) / len(np.unique(np.concatenate(self.trials.tests)))
            return float(losses.mean()), standard_error(losses) * math.sqrt(n_repeats)
        rise, error = self._mean_and_error(point.errors - other.errors)
        return rise + self._price(point) - self._price(other), error

    def skill(self, point: Point) -> float:
        """The share of a constant's held-out error that it takes away."""
        return 1 - self._error(point)

    def _error(self, point: Point) -> float:
        return self._mean_and_error(point.errors)[0]

    def _price(self, point: Point) -> float:
        return _PRICE * point.size / self.trials.table.n_rows

    def _mean_and_error(self, errors: Floats) -> tuple[float, float]:
        """As shares of a constant's mean error."""
        table, tests = self.trials.table, self.trials.tests
        mean, error, _ = table.rows.held_out_mean(tests, errors, table.target)
        return mean / self._unit, error / self._unit

    @cached_property
    def _unit(self) -> float:
        table = self.trials.table
        return table.rows.held_out_mean(self.trials.tests, self.chance.errors, table.target)[0] or 1


def default_tolerance(lead: float) -> float:
    """Of a weak signal, whose `lead` over a constant is small, only a small share may be lost."""
    return min(TOLERANCE, MOST_LUCK * max(lead, 0))
