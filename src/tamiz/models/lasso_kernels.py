"""The compiled inner loop of the lasso. A predictor is a row of its matrix."""

from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.jit import kernel

_FREE_ORDER = {"reassoc", "contract"}


@kernel(fastmath=_FREE_ORDER)
def descend(
    predictors: Floats,
    working: Ints,
    squares: Floats,
    penalties: Floats,
    coefficients: Floats,
    residuals: Floats,
    tolerance: float,
    most_sweeps: int,
) -> bool:
    """Coordinate descent over the `working` predictors, in place. Tells whether it converged.

    It has when no step of a whole sweep moves the fit by a squared length above `tolerance`.
    Between whole sweeps it visits only the nonzero coefficients.
    """
    is_whole = True
    for _ in range(most_sweeps):
        largest = 0.0
        for at in working:
            old = coefficients[at]
            if squares[at] == 0 or (old == 0 and not is_whole):
                continue
            row, slope = predictors[at], 0.0
            for i in range(len(row)):
                slope += row[i] * residuals[i]
            slope += old * squares[at]
            excess = max(abs(slope) - penalties[at], 0.0) / squares[at]
            new = excess if slope > 0 else -excess
            if new != old:
                step = new - old
                for i in range(len(row)):
                    residuals[i] -= step * row[i]
                coefficients[at] = new
                largest = max(largest, step * step * squares[at])
        if largest <= tolerance and is_whole:
            return True
        is_whole = largest <= tolerance
    return False
