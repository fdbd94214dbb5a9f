"""BFGS for penalised logistic regression, compiled.

Coefficients are flat: for each column of a model in turn, an entry for each class but the first.
Arrays by training row, such as the log odds and the chances, have a row for each of those classes.
"""

import math
from typing import NamedTuple

import numpy as np

from tamiz.utils.arrays import Bools, Floats, Ints
from tamiz.utils.jit import kernel

# Newton's decrement per unit of weight. It is about the squared error of the log odds, which must
# be too small to break a tie between scores.
_CONVERGED = 1e-24
_TAYLOR = np.array([1 / math.factorial(degree) for degree in range(16, -1, -1)])

_ANY_ORDER = {"reassoc", "contract"}


class Loss(NamedTuple):
    """Weighted log loss of `outcomes`, plus ``c' penalty c / 2`` for each column's entries ``c``.

    `design` has one row per column of the fold, and then a row of ones, which has no penalty.
    """

    design: Floats
    outcomes: Floats
    weights: Floats
    penalty: Floats


def minimise(
    loss: Loss, members: Ints, coefficients: Floats, inverses: Floats, n_steps: int
) -> tuple[Bools, Floats]:
    """Improve some models' coefficients and inverse Hessians in place.

    `members` gives each model's rows of the design, the ones first. Returns which models
    converged, and the last one's chances on the training rows.
    """
    n_odds, n_rows = loss.outcomes.shape
    by_row, by_entry = np.empty((5, n_odds, n_rows)), np.empty((4, coefficients.shape[1]))
    done, enough = np.zeros(len(members), bool), _CONVERGED * float(loss.weights.sum())
    _minimise(loss, members, coefficients, inverses, n_steps, enough, by_row, by_entry, done)
    return done, by_row[0]


@kernel(_nrt=False, fastmath=_ANY_ORDER)  # without reference counts, it compiles much sooner
def _minimise(
    loss: Loss,
    members: Ints,
    coefficients: Floats,
    inverses: Floats,
    n_steps: int,
    enough: float,
    by_row: Floats,
    by_entry: Floats,
    done: Bools,
) -> None:
    chances, odds, change = by_row[0], by_row[1], by_row[2]
    direction, gradient, rise, image = by_entry[0], by_entry[1], by_entry[2], by_entry[3]
    size = len(direction)
    for model in range(len(members)):
        flat, inverse, decrement = coefficients[model], inverses[model], np.inf
        # Step 0 goes from zero to the coefficients given, and is always taken whole.
        for i in range(size):
            direction[i], flat[i] = flat[i], 0.0
        for step in range(n_steps + 1):
            reach = _combine(direction, loss.design, members[model], change)
            # The loss is convex, so it fell if it still falls at the end of the step. A short step
            # may overshoot a little, as the loss is near a parabola there.
            length, taken = 1.0, 0.0
            while length > 1e-10:
                for i in range(size):
                    flat[i] += (length - taken) * direction[i]
                _move(odds, step > 0, length - taken, change, chances, by_row[3, 0], by_row[4, 0])
                slope = _gradient(loss, members[model], flat, chances, by_row[3, 0], by_entry)
                taken = length
                if (
                    step == 0
                    or slope * (length * reach if length * reach > 1 else 1) <= decrement / 2
                ):
                    break
                share = decrement / (decrement + slope)
                length *= 0.7 if share > 0.7 else share if share > 0.1 else 0.1
            if step == n_steps or length != taken:
                break
            decrement = _next_direction(inverse, step > 0, length, direction, gradient, rise, image)
            if not decrement > enough:
                for i in range(size):
                    flat[i] += direction[i]
                done[model] = decrement > -enough
                break


@kernel(_nrt=False, fastmath=_ANY_ORDER)
def _next_direction(
    inverse: Floats,
    has_moved: bool,
    length: float,
    direction: Floats,
    gradient: Floats,
    rise: Floats,
    image: Floats,
) -> float:
    """Update `inverse` by BFGS for the last step, and set the next. Return Newton's decrement.

    `rise` holds the last step's negative gradient, and is left with this one's.
    """
    size, curvature = len(rise), 0.0
    for i in range(size * has_moved):
        rise[i] += gradient[i]
        curvature += direction[i] * rise[i]
    if curvature > 0:
        scale = length
        for i in range(size):
            total = 0.0
            for j in range(size):
                total += inverse[i, j] * rise[j]
            image[i] = total / curvature
            scale += image[i] * rise[i]
        for i in range(size):
            image[i] -= scale / curvature / 2 * direction[i]
        for i in range(size):
            along, across = direction[i], image[i]
            for j in range(size):
                inverse[i, j] -= along * image[j] + across * direction[j]
    decrement = 0.0
    for i in range(size):
        total = 0.0
        for j in range(size):
            total += inverse[i, j] * gradient[j]
        direction[i], rise[i] = -total, -gradient[i]
        decrement += total * gradient[i]
    return decrement


@kernel(_nrt=False, fastmath=_ANY_ORDER)
def _combine(coefficients: Floats, design: Floats, members: Ints, out: Floats) -> float:
    """Put the log odds of some coefficients in `out`, and return their root mean square."""
    n_odds, n_rows = out.shape
    last, squares = len(members) - 1, 0.0
    for k in range(n_odds):
        for i in range(n_rows):
            out[k, i] = coefficients[k]
        # Two columns to a pass over `out`. An odd one is paired with itself, at no weight.
        for j in range(1, last + 1, 2):
            pair = j + (j < last)
            a, b = coefficients[j * n_odds + k], coefficients[pair * n_odds + k] * (j < last)
            first, second = design[members[j]], design[members[pair]]
            for i in range(n_rows):
                out[k, i] += a * first[i] + b * second[i]
        for i in range(n_rows):
            squares += out[k, i] * out[k, i]
    return math.sqrt(squares / out.size)


@kernel(_nrt=False, fastmath=_ANY_ORDER)
def _gradient(
    loss: Loss, members: Ints, flat: Floats, chances: Floats, errors: Floats, by_entry: Floats
) -> float:
    """Put the gradient in ``by_entry[1]``, and return the slope along ``by_entry[0]``."""
    n_odds, n_rows = chances.shape
    slope = 0.0
    for k in range(n_odds):
        for i in range(n_rows):
            errors[i] = loss.weights[i] * (chances[k, i] - loss.outcomes[k, i])
        for j in range(len(members)):
            column, total = loss.design[members[j]], 0.0
            for i in range(n_rows):
                total += column[i] * errors[i]
            for other in range(n_odds if j else 0):
                total += loss.penalty[k, other] * flat[j * n_odds + other]
            by_entry[1, j * n_odds + k] = total
            slope += total * by_entry[0, j * n_odds + k]
    return slope


@kernel(_nrt=False, fastmath={"contract"})
def _move(
    odds: Floats,
    is_set: bool,
    times: float,
    change: Floats,
    chances: Floats,
    tops: Floats,
    totals: Floats,
) -> None:
    """Add ``times * change`` to the log odds (to zero, unless `is_set`), and set `chances`."""
    n_odds, n_rows = odds.shape
    for k in range(n_odds):
        for i in range(n_rows):
            value = odds[k, i] = (odds[k, i] if is_set else 0.0) + times * change[k, i]
            top = tops[i] if k else 0.0
            tops[i] = value if value > top else top
    if n_odds == 1:
        for i in range(n_rows):
            lesser = _exp(-abs(odds[0, i]))
            chances[0, i] = (lesser if odds[0, i] < 0 else 1.0) / (1 + lesser)
        return
    for i in range(n_rows):
        totals[i] = _exp(-tops[i])
    for k in range(n_odds):
        for i in range(n_rows):
            chance = chances[k, i] = _exp(odds[k, i] - tops[i])
            totals[i] += chance
    for k in range(n_odds):
        for i in range(n_rows):
            chances[k, i] /= totals[i]


@kernel(fastmath={"contract"}, forceinline=True)
def _exp(x: float) -> float:
    """For ``x <= 0``, to 14 digits or to 1e-21. Unlike the C library's, it vectorises."""
    x = (-50.0 if x < -50 else x) / 64
    power = 0.0
    for term in range(len(_TAYLOR)):
        power = power * x + _TAYLOR[term]
    for _ in range(6):
        power *= power
    return power
