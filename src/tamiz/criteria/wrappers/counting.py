"""The loops behind the scorings that count: predicted classes, and rightly ranked pairs."""

import numpy as np

from tamiz.support.arrays import Floats, Ints
from tamiz.support.kernels import kernel


@kernel(fastmath={"reassoc"})  # so that the sums of weights use vector instructions
def tally(
    out: Floats, classes: Ints, y: Ints, weights: Floats, margin: float, hits: Floats,
    guesses: Floats,
) -> None:  # fmt: skip
    """By candidate and class, sum the weights of the rows put in it, and of those rightly so.

    A candidate gets NaN if, in some row, the two best outputs are within the relative `margin`.
    """
    n_candidates, n_outputs, n_rows = out.shape
    best, second, choice = np.empty(n_rows), np.empty(n_rows), np.empty(n_rows, np.int64)
    for slot in range(n_candidates):
        for row in range(n_rows):
            best[row], second[row], choice[row] = out[slot, 0, row], -np.inf, classes[0]
        for output in range(1, n_outputs):
            code = classes[output]
            for row in range(n_rows):
                value, held = out[slot, output, row], best[row]
                second[row] = max(second[row], min(value, held))
                best[row] = max(value, held)
                choice[row] = code if value > held else choice[row]
        n_doubts = 0
        for row in range(n_rows):
            n_doubts += best[row] - second[row] < margin * (1 + abs(best[row]))
        for code in classes:
            right = guessed = 0.0
            for row in range(n_rows):
                weight = weights[row] * (choice[row] == code)
                guessed += weight
                right += weight * (y[row] == code)
            hits[slot, code], guesses[slot, code] = right, guessed
        if n_doubts:
            hits[slot] = np.nan


@kernel
def ranked_pairs(values: Floats, orders: Ints, inside: Floats, outside: Floats) -> Floats:
    """Per candidate, the weight of the pairs where the row inside a class ranks above the other.

    `inside` and `outside` are the rows' weights in and out of the class. A tie counts half.
    """
    pairs = np.zeros(len(values))
    for slot in range(len(values)):
        total = below = tied_inside = tied_outside = 0.0
        last = np.nan
        for row in orders[slot]:
            if values[slot, row] != last:
                total += tied_inside * (below + tied_outside / 2)
                below += tied_outside
                last, tied_inside, tied_outside = values[slot, row], 0.0, 0.0
            tied_inside += inside[row]
            tied_outside += outside[row]
        pairs[slot] = total + tied_inside * (below + tied_outside / 2)
    return pairs
