"""When two scores count as equal, so that rounding noise never decides anything."""

import math

import numpy as np

from tamiz.utils.arrays import Floats, Ints

TOLERANCE = 1e-12


def slack(score: float) -> float:
    """How far a score may lie from this one and still tie: relative, and absolute near zero."""
    return TOLERANCE * max(abs(score), 1.0) if math.isfinite(score) else 0.0


def beats(score: float, other: float) -> bool:
    """Whether `score` is higher by more than a tie. NaN beats nothing, and any number beats it."""
    if math.isnan(other):
        return not math.isnan(score)
    return score > other + slack(other)


def first_best(scores: Floats) -> int:
    """The position of the first score that ties with the highest; 0 if all are NaN."""
    highest = float(np.fmax.reduce(scores))
    return int(np.argmax(scores >= highest - slack(highest)))


def descending(scores: Floats) -> Ints:
    """Positions from the highest score to the lowest. Ties keep their order, and NaN is last."""
    order = np.argsort(-scores)
    ranked = scores[order]
    with np.errstate(invalid="ignore"):
        steps = ranked[:-1] - ranked[1:]
        tied = (steps == 0) | (steps < TOLERANCE * np.maximum(np.abs(ranked[1:]), 1.0))
    tied |= (ranked[:-1] == ranked[1:]) | np.isnan(ranked[:-1])
    if not tied.any():
        return order
    # One number holds a score's run of ties and its position, so that one sort orders both.
    runs = np.concatenate([[0], np.cumsum(~tied)])
    return np.asarray(np.sort(runs * len(order) + order) % len(order))
