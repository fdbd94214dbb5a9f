"""The default method's rule for the size: a paired non-inferiority test against all columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from tamiz.engine.one_se import standard_error
from tamiz.methods.auto.trials import N_BATCHES, Point, Trials
from tamiz.utils.arrays import Floats

TOLERANCE = 0.004
"""What may be lost by default, of a score that ends at 1 and of a constant's error."""

_SHARE_OF_LEAD = 0.02
# In tolerances: the most that is put down to luck, and the loss that must be ruled out.
_MOST_LUCK, _MARGIN = 3, 5
# As many columns as there are rows must lower the error by this share of a constant's.
_PRICE = 0.003
_LEVEL, _STANDARD_ERRORS = 0.05, 1.645  # of a one-sided test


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
        """Whether it is as good as the `best` size but for the tolerance or a standard error, and
        a one-sided test rules out a loss of several tolerances against all columns, the `whole`."""
        if self.by_one_error:
            luck = max(standard_error(best.fold_scores), self.tolerance or 0)
            return best.score - point.score <= luck
        (shortfall, luck), (loss, error) = self._loss(point, best), self._loss(point, whole)
        lead = max(best.score - self.chance.score, 0)
        if self.tolerance is not None:
            tolerance, luck = self.tolerance, 0
        elif self._by_score:
            tolerance = TOLERANCE * lead
        elif best.score - point.score > _MOST_LUCK * default_tolerance(lead):
            return False
        else:
            tolerance = default_tolerance(self.skill(best))
        if self._fails_a_target(point, best):
            return False
        is_close = shortfall <= np.clip(luck, tolerance, _MOST_LUCK * tolerance)
        return point is best or (
            is_close and loss + _STANDARD_ERRORS * error <= _MARGIN * tolerance
        )

    def _fails_a_target(self, point: Point, best: Point) -> bool:
        """Whether one of several targets is shown to lose what the mean must not. By Bonferroni's
        rule, since a mean over many hides a column that only one of them needs."""
        if not point.batch_errors.size:
            return False
        rises = point.batch_errors - best.batch_errors
        reach = -special.stdtrit(N_BATCHES - 1, _LEVEL / len(rises)) / math.sqrt(N_BATCHES)
        least = rises.mean(axis=1) - reach * rises.std(axis=1, ddof=1)
        margin = _MARGIN * max(self.tolerance or 0, TOLERANCE)
        return bool((least > margin * self.chance.batch_errors.mean(axis=1)).any())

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
    return min(TOLERANCE, _SHARE_OF_LEAD * max(lead, 0))
