"""The default method's rule for the size."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
from scipy import special

from tamiz.engine.one_se import standard_error
from tamiz.methods.auto.elimination import Elimination
from tamiz.methods.auto.signal import LEVEL
from tamiz.methods.auto.trials import N_BATCHES, Point, Trials

TOLERANCE = 0.006
"""What may be lost by default, as a share of a constant's error."""

_SHARE_OF_LEAD = 0.04  # the most that may be lost of a weak signal
_FOR_SCORE = 2  # tolerances
_PRICE = 0.005  # of as many columns as there are rows, as a share of a constant's error
_CLEAR, _AT_WORST = 2, 3  # standard errors
# The margin goes this far toward all columns, in logarithms, for a doubt of so many tolerances.
_MOST_MARGIN, _MOST_DOUBT = 0.5, 8
_MOST_BISECTIONS, _FINEST_STEP = 4, 0.15


@dataclass(frozen=True, eq=False)
class SizeRule:
    """The smallest size within the tolerance of the best, and a margin for what it may yet lose.

    The loss is in the held-out rows' errors, which show what a score near 1 hides. The score, which
    shows what a rare class loses, must stay within twice the tolerance of the best's and of that
    with all columns. If the user gave a `tolerance` or a scoring, the score alone counts. `whole`
    is the better learner's point with all columns, once both have been scored.
    """

    trials: Trials
    chance: Point
    tolerance: float | None
    by_one_error: bool
    whole: Point | None = None
    _rises: dict[tuple[Point, Point], tuple[float, float]] = field(default_factory=dict)

    @property
    def _by_score(self) -> bool:
        return self.tolerance is not None or not self.trials.scoring.is_targets or self.by_one_error

    def best(self, points: Collection[Point], largest: int) -> Point:
        """Among those of up to `largest` columns that keep the score, if there are any."""
        allowed = [point for point in points if point.size <= largest] or points
        allowed = [point for point in allowed if self._keeps_score(point, self.whole)] or allowed
        return min(allowed, key=lambda point: (self._loss(point, self.chance)[0], point.size))

    def choose(self, run: Elimination, rivals: Collection[Point] = ()) -> int | None:
        """Of the sizes that an elimination has scored; None if none is as good as the `rivals`."""
        if (fewest := self._fewest(run, rivals)) is None:
            return None
        wanted = self._with_margin(run, fewest)
        larger = (size for size in run.sizes if fewest < size <= run.largest)
        sizes = [size for size in larger if self._keeps_score(run.points[size], self.whole)]
        return min([*sizes, fewest], key=lambda size: abs(math.log(size / wanted)))

    def refine(self, run: Elimination, rivals: Collection[Point] = ()) -> int | None:
        """`choose`, after scoring more sizes near the choice."""
        for _ in range(_MOST_BISECTIONS):
            size = self._fewest(run, rivals) or 0
            below = max((smaller for smaller in run.sizes if smaller < size), default=size)
            if size - below <= max(1, _FINEST_STEP * size):
                break
            run.step(math.ceil(math.sqrt(size * below)))
        if (fewest := self._fewest(run, rivals)) is not None:
            wanted = round(self._with_margin(run, fewest))
            if min(abs(size - wanted) for size in run.sizes) > _FINEST_STEP * wanted:
                run.step(wanted)
        return self.choose(run, rivals)

    def _fewest(self, run: Elimination, rivals: Collection[Point]) -> int | None:
        best = self.best([*rivals, *run.points.values()], run.largest)
        allowed = (point for point in run.points.values() if point.size <= run.largest)
        return min((point.size for point in allowed if self._is_enough(point, best)), default=None)

    def _with_margin(self, run: Elimination, size: int) -> float:
        """With few rows, the smallest size that seems enough is often just lucky. So it moves
        toward all columns, or as many as there are rows, by the loss that cannot be ruled out."""
        if self.tolerance is not None or self.by_one_error:
            return size
        point, first = run.points[size], run.points[run.sizes[0]]
        loss, error = self._loss(point, self.whole or first)
        doubt = (loss + _AT_WORST * error) / max(self._tolerance(point), 1e-300)
        share = _MOST_MARGIN * np.clip(doubt / _MOST_DOUBT, 0, 1)
        most = min(first.size, max(self.trials.table.n_rows, size))
        return float(min(size * (most / size) ** share, run.largest))

    def is_as_good(self, point: Point, other: Point) -> bool:
        """Whether its error is no higher. Over time, not clearly higher: any column that wanders
        may follow the target through a few spans, so a gain there needs proof."""
        loss, error = self._loss(point, other)
        if self.trials.table.rows.time is not None:
            return loss <= _CLEAR * error
        return loss <= 0 and self._is_enough(point, other)

    def is_far_behind(self, points: Collection[Point], others: Collection[Point]) -> bool:
        """Whether it is not worth the time to go on from some points."""
        skill, lead = (max(map(self.skill, some)) for some in (points, others))
        return lead - skill > max(0.1 * lead, 0.03, self.tolerance or 0)

    def skill(self, point: Point) -> float:
        """The share of a constant's held-out error that it takes away."""
        return self._rise(self.chance, point)[0]

    def _is_enough(self, point: Point, best: Point) -> bool:
        if self.by_one_error:
            error = standard_error(best.fold_scores)
            return best.score - point.score <= max(error, self.tolerance or 0)
        bounds = [best, self.whole] if self._keeps_score(best, self.whole) else [best]
        return (
            self._loss(point, best)[0] <= self._tolerance(best)
            and (self._by_score or all(self._keeps_score(point, other) for other in bounds))
            and not self._fails_a_target(point, best)
        )

    def _tolerance(self, point: Point) -> float:
        """The `_loss` that may be taken against a point."""
        return self._score_tolerance(point) if self._by_score else _for_lead(self.skill(point))

    def _score_tolerance(self, point: Point) -> float:
        if self.tolerance is not None:
            return self.tolerance
        lead = max(point.score - self.chance.score, 0)
        return TOLERANCE * lead if self._by_score else _for_lead(lead)

    def _keeps_score(self, point: Point, other: Point | None) -> bool:
        if other is None:
            return True
        return other.score - point.score <= _FOR_SCORE * self._score_tolerance(other)

    def _fails_a_target(self, point: Point, best: Point) -> bool:
        """Whether one of several targets is shown to lose what the mean must not. By Bonferroni's
        rule, since a mean over many hides a column that only one of them needs."""
        if not point.batch_errors.size:
            return False
        rises = point.batch_errors - best.batch_errors
        reach = -special.stdtrit(N_BATCHES - 1, LEVEL / len(rises)) / math.sqrt(N_BATCHES)
        least = rises.mean(axis=1) - reach * rises.std(axis=1, ddof=1)
        margin = 3 * max(self.tolerance or 0, TOLERANCE)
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


def _for_lead(lead: float) -> float:
    return min(TOLERANCE, _SHARE_OF_LEAD * max(lead, 0))
