"""The default method's choice of a model and a size, from their held-out scores."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tamiz.engine.one_se import MOST_LUCK, standard_error
from tamiz.utils.arrays import Floats

Step = tuple[str, int]
"""A model's name, and a number of columns."""

_TOLERANCE, _SHARE_OF_ERROR = 0.004, 0.15
# With many classes, a mean ROC AUC is near 1 long before most rows get the right class.
_LEAST_TOLERANCE, _LEAST_FOR_MANY_CLASSES = 0.002, 0.0005
# A column that fits the rows by 3.4 standard errors of luck gains about 1.5 on held-out rows.
_LUCKY_ERRORS = 1.5
_MOST_ALIKE = 0.02  # the largest difference between neighbouring sizes that may be luck
_SURE_LOSS = 0.02
_MOST_MARGIN, _ROWS_TO_DOUBLE = 9, 100


class Point(NamedTuple):
    """One step's score in each fold, its held-out loss on each row, the standard errors by which
    its predictions beat luck, and the boosting rounds that the folds needed."""

    fold_scores: Floats
    row_losses: Floats
    z: float
    n_rounds: int

    @property
    def score(self) -> float:
        return float(self.fold_scores.mean())


@dataclass(eq=False)
class Curves:
    """Each model's held-out scores from the largest size down. The folds test each row
    `n_repeats` times, and `given_tolerance` is the user's."""

    n_rows: int
    n_classes: int
    n_repeats: int
    given_tolerance: float | None
    points: dict[Step, Point] = field(default_factory=dict)

    def of(self, name: str) -> dict[int, Point]:
        steps = sorted(self.points, reverse=True)
        return {size: self.points[own, size] for own, size in steps if own == name}

    @property
    def best_score(self) -> float:
        return max(point.score for point in self.points.values())

    @property
    def all_columns(self) -> Step:
        """The better model, at the largest size."""
        return max(self.points, key=lambda step: (step[1], self.points[step].score))

    @property
    def tolerance(self) -> float:
        """By default less where the score nears 1, since a trifle is then much of the error."""
        if self.given_tolerance is not None:
            return self.given_tolerance
        least = _LEAST_FOR_MANY_CLASSES if self.n_classes > 2 else _LEAST_TOLERANCE
        return max(min(_TOLERANCE, _SHARE_OF_ERROR * (1 - self.best_score)), least)

    def choose(self, largest: int, by_one_error: bool) -> Step | None:
        """The fewest columns, up to `largest`, that lose no more than the tolerance."""
        steps = [step for step in self.points if step[1] <= largest]
        if not steps:
            return None
        scores = {step: self._smoothed(step) for step in steps}
        peak = max(scores.values(), key=np.mean)
        tolerance = max(self.tolerance, standard_error(peak) * by_one_error)
        if self.given_tolerance is not None:
            # The user can check this one against the scores shown, which are not smoothed.
            highest = max(self.points[step].score for step in steps)
            least = min(self.points[self.all_columns].score, highest) - tolerance
            steps = [step for step in steps if self.points[step].score >= least]
            peak = max((scores[step] for step in steps), key=np.mean)
        name, size = _smallest(
            scores, [own for own in steps if scores[own].mean() >= peak.mean() - tolerance]
        )
        if size > self.n_rows:
            return self._fewer_than_rows(scores, (name, size), peak)
        if by_one_error or self.given_tolerance is not None:
            return name, size
        return self._with_margin(scores, steps, (name, size))

    def not_clearly_worse(self, step: Step) -> list[int]:
        """The sizes below a step's that predict the rows as well, but for luck; ascending."""
        own, chance = self.points[step], 0.5 if self.n_classes else 0.0
        least = min(own.score, self.points[self.all_columns].score - self.tolerance)

        def is_as_good(point: Point) -> bool:
            rises = point.row_losses - own.row_losses
            is_luck = rises.mean() <= _LUCKY_ERRORS * standard_error(rises)
            is_luck &= own.score - point.score <= MOST_LUCK * (own.score - chance)
            return bool(is_luck and (self.given_tolerance is None or point.score >= least))

        curve = self.of(step[0])
        return [size for size in reversed(curve) if size < step[1] and is_as_good(curve[size])]

    def surely_enough(self, step: Step) -> int:
        """The smallest size, up to a step's, that the folds agree is as good as all columns.

        A margin is for doubt, and there is none where a column or two plainly decide the target.
        """
        curve = self.of(step[0])
        least = max(point.score for point in curve.values()) - self.tolerance

        def is_enough(size: int) -> bool:
            losses = curve[max(curve)].fold_scores - curve[size].fold_scores
            most = max(losses.mean(), 0) + self._error(losses)
            return bool(curve[size].score >= least and most <= _SURE_LOSS)

        return min([step[1], *filter(is_enough, curve)])

    def _fewer_than_rows(self, scores: dict[Step, Floats], step: Step, peak: Floats) -> Step:
        """More columns than rows are worth keeping only if fewer are clearly worse."""
        narrow = [own for own in scores if own[1] <= self.n_rows]
        rivals = [own for own in scores if self.n_rows < own[1] <= step[1]]
        rivals += [max(narrow, key=lambda own: scores[own].mean())] if narrow else []
        close = [
            own for own in rivals if (peak - scores[own]).mean() <= self._error(peak - scores[own])
        ]
        return _smallest(scores, [step, *close])

    def _with_margin(self, scores: dict[Step, Floats], steps: list[Step], step: Step) -> Step:
        """Where the folds disagree, the smallest size that seems enough often is not.

        So go half way, in logarithms, to the size that is enough by a standard error. With
        few rows the folds may agree by luck, and the margin is never nothing.
        """
        name, size = step
        whole = self._smoothed((name, max(self.of(name))))
        most = min(_MOST_MARGIN * size, self.n_rows)
        sizes = [own for model, own in steps if model == name and size <= own <= most]
        losses = {own: whole - scores[name, own] for own in sizes}
        safe = [
            own for own, loss in losses.items() if loss.mean() + self._error(loss) <= self.tolerance
        ]
        middle = math.sqrt(size * min(safe, default=_MOST_MARGIN * size))
        middle = max(middle, size * min(1 + _ROWS_TO_DOUBLE / self.n_rows, 2))
        return name, min(sizes, key=lambda own: abs(math.log(own / middle)))

    def _smoothed(self, step: Step) -> Floats:
        """A step's fold scores, averaged with the next sizes' unless they clearly differ."""
        curve, own = self.of(step[0]), self.points[step].fold_scores
        at = list(curve).index(step[1])
        near = [point.fold_scores for point in list(curve.values())[max(at - 1, 0) : at + 2]]
        alike = [
            other
            for other in near
            if abs((other - own).mean()) <= min(2 * self._error(other - own), _MOST_ALIKE)
        ]
        return np.asarray(np.mean(alike, axis=0))

    def _error(self, differences: Floats) -> float:
        """The standard error of a mean difference. Repeats on the same rows add no evidence."""
        return standard_error(differences) * math.sqrt(self.n_repeats)


def _smallest(scores: dict[Step, Floats], steps: list[Step]) -> Step:
    return min(steps, key=lambda step: (step[1], -scores[step].mean()))
