"""L-BFGS for a convex loss, from its gradients alone.

A penalty path solves thousands of small problems, each from a close start. SciPy's solver also
needs the loss, which costs more than its gradient, and evaluates both twice more for each problem.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

from tamiz.utils.arrays import Floats

History = deque[tuple[Floats, Floats, float]]
"""Earlier steps, the change of the gradient along each, and the product of the two."""

_MOST_STEPS, _MOST_RETREATS, _MEMORY = 100, 30, 8
_OVERSHOOT = 0.5  # how steeply the loss may rise at the end of a step, beside its fall at the start


def minimise(
    move_to: Callable[[Floats], Floats],
    point: Floats,
    gradient: Floats,
    precondition: Callable[[Floats], Floats],
    tolerance: float,
) -> None:
    """Call `move_to`, which gives the gradient at a point, until the last point is the minimum.

    That is when a further step promises less than `tolerance`. `precondition` multiplies by
    a guess at the inverse of the Hessian.
    """
    history: History = deque(maxlen=_MEMORY)
    for _ in range(_MOST_STEPS):
        step = _newton_step(gradient, precondition, history)
        fall = -float(np.vdot(gradient, step))
        if not fall > (2 * tolerance if history else 0):
            return
        for _ in range(_MOST_RETREATS):
            ahead = move_to(point + step)
            rise = float(np.vdot(ahead, step))
            if rise <= _OVERSHOOT * fall:
                break
            share = max(fall / (fall + rise), 0.1)  # where the slope would be 0, if it were linear
            step, fall = step * share, fall * share
        if not rise + fall > 0:  # rounding error is all that is left
            return
        history.append((step, ahead - gradient, rise + fall))
        point, gradient = point + step, ahead


def _newton_step(
    gradient: Floats, precondition: Callable[[Floats], Floats], history: History
) -> Floats:
    """By Nocedal's two loops."""
    step, amounts = -gradient, []
    for earlier, change, product in reversed(history):
        amounts.append(np.vdot(earlier, step) / product)
        step -= amounts[-1] * change
    step = precondition(step)
    for (earlier, change, product), amount in zip(history, reversed(amounts), strict=True):
        step += (amount - np.vdot(change, step) / product) * earlier
    return step
