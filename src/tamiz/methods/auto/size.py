"""The default method's rule for the size: paired non-inferiority against all columns."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
from scipy import special

from tamiz.engine.one_se import standard_error
from tamiz.methods.auto.elimination import Elimination
from tamiz.methods.auto.signal import LEVEL
from tamiz.methods.auto.trials import N_BATCHES, Point, Trials

TOLERANCE = 0.012
"""What may be lost by default, as a share of a constant's error, and of a score that ends at 1."""

_SHARE_OF_LEAD = 0.06  # the most that may be lost of a weak signal
_PRICE = 0.003  # of as many columns as there are rows, as a share of a constant's error
_DOUBT, _CLEAR = 1, 2  # standard errors


@dataclass(frozen=True, eq=False)
class SizeRule:
    """A size's *bound* is its held-out loss against all columns, plus one standard error.

    The smallest size wins whose bound is within the tolerance of the lowest. That is 0, unless
    dropping columns gains. The loss is in each held-out row's error, which shows what a score near
    1 hides; and the score, which shows what a rare class loses, must stay within the tolerance too.
    If the user gave a `tolerance` or a scoring, the score alone counts.
    """

    trials: Trials
    chance: Point
    tolerance: float | None
    by_one_error: bool
    _rises: dict[tuple[Point, Point], tuple[float, float]] = field(default_factory=dict)

    @property
    def _by_score(self) -> bool:
        return self.tolerance is not None or not self.trials.scoring.is_targets or self.by_one_error

    def best(self, points: Collection[Point], largest: int) -> Point:
        """The one of the lowest bound, among those of up to `largest` columns if there are any."""
        whole = self._whole(points)
        allowed = [point for point in points if point.size <= largest] or points
        return min(allowed, key=lambda point: (self._bound(point, whole), point.size))

    def fewest(self, run: Elimination, rivals: Collection[Point]) -> int | None:
        """An elimination's smallest allowed size that is as good as the best of some points."""
        best, whole = self.best(rivals, run.largest), self._whole(rivals)
        allowed = (point for point in run.points.values() if point.size <= run.largest)
        enough = (point.size for point in allowed if self._is_enough(point, best, whole))
        return min(enough, default=None)

    def is_clearly_worse(self, point: Point, other: Point) -> bool:
        loss, error = self._loss(point, other)
        return loss > _CLEAR * error

    def is_far_behind(self, points: Collection[Point], others: Collection[Point]) -> bool:
        """Whether it is not worth the time to go on from some points."""
        skill, lead = (max(map(self.skill, some)) for some in (points, others))
        return lead - skill > max(0.1 * lead, 0.03, self.tolerance or 0)

    def skill(self, point: Point) -> float:
        """The share of a constant's held-out error that it takes away."""
        return self._rise(self.chance, point)[0]

    def _whole(self, points: Collection[Point]) -> Point:
        """The better learner's, with all columns."""
        merit = (lambda point: point.score) if self._by_score else self.skill
        return max(points, key=lambda point: (point.size, merit(point)))

    def _is_enough(self, point: Point, best: Point, whole: Point) -> bool:
        shortfall, lead = best.score - point.score, max(best.score - self.chance.score, 0)
        if self.by_one_error:
            return shortfall <= max(standard_error(best.fold_scores), self.tolerance or 0)
        if self._by_score:
            tolerance = TOLERANCE * lead if self.tolerance is None else self.tolerance
        elif shortfall > _default_tolerance(lead):
            return False
        else:
            tolerance = _default_tolerance(self.skill(best))
        is_close = self._bound(point, whole) <= self._bound(best, whole) + tolerance
        return is_close and not self._fails_a_target(point, best)

    def _bound(self, point: Point, whole: Point) -> float:
        loss, error = self._loss(point, whole)
        return loss + _DOUBT * error * (not self.by_one_error)

    def _fails_a_target(self, point: Point, best: Point) -> bool:
        """Whether one of several targets is shown to lose what the mean must not. By Bonferroni's
        rule, since a mean over many hides a column that only one of them needs."""
        if not point.batch_errors.size:
            return False
        rises = point.batch_errors - best.batch_errors
        reach = -special.stdtrit(N_BATCHES - 1, LEVEL / len(rises)) / math.sqrt(N_BATCHES)
        least = rises.mean(axis=1) - reach * rises.std(axis=1, ddof=1)
        margin = max(self.tolerance or 0, TOLERANCE)
        return bool((least > margin * self.chance.batch_errors.mean(axis=1)).any())

    def _loss(self, point: Point, other: Point) -> tuple[float, float]:
        """By how much a point is worse than another, and the standard error of that."""
        if self._by_score:
            losses = other.fold_scores - point.fold_scores
            n_repeats = len(point.errors) / self.trials.table.n_rows
            return float(losses.mean()), standard_error(losses) * math.sqrt(max(n_repeats, 1))
        rise, error = self._rise(point, other)
        return rise + _PRICE * (point.size - other.size) / self.trials.table.n_rows, error

    def _rise(self, point: Point, other: Point) -> tuple[float, float]:
        """The mean difference in error and its standard error, as shares of a constant's error."""
        if (point, other) not in self._rises:
            table, tests = self.trials.table, self.trials.tests
            unit = np.average(self.chance.errors, weights=table.row_weights[np.concatenate(tests)])
            differences = (point.errors - other.errors) / (unit or 1)
            self._rises[point, other] = table.rows.held_out_mean(tests, differences, table.target)[
                :2
            ]
        return self._rises[point, other]


def _default_tolerance(lead: float) -> float:
    return min(TOLERANCE, _SHARE_OF_LEAD * max(lead, 0))
