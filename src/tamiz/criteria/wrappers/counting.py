"""The loops behind the scorings: predicted classes, rightly ranked pairs, and errors."""

import numpy as np

from tamiz.support.arrays import Array, Floats, Ints
from tamiz.support.kernels import kernel

_TIED, _SURE = 1e-12, 1e-6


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
def ranked_pairs(
    values: Floats, orders: Ints, inside: Floats, outside: Floats, patterns: Array,
    are_chances: bool,
) -> tuple[Floats, Floats]:  # fmt: skip
    """Per candidate, the weight of the pairs where the row inside a class ranks above the other.

    `inside` and `outside` are the rows' weights in and out of the class. A tie counts half. If
    there are `patterns`, rows of one pattern tie whatever rounding did to their values. The second
    answer is the weight of the pairs in doubt: of unequal rows, and tied but for rounding.
    """
    pairs, doubts = np.zeros(len(values)), np.zeros(len(values))
    for slot in range(len(values)):
        total = below = tied_inside = tied_outside = 0.0
        in_doubt, last = False, orders[slot, 0]
        for row in orders[slot]:
            value, gap = values[slot, row], values[slot, row] - values[slot, last]
            is_tied = gap == 0
            if len(patterns):
                # A chance next to 1 has so few digits left that any arithmetic rounds it alike.
                scale = value * (value < 1 - _SURE) if are_chances else 1 + abs(value)
                if patterns[slot, row] == patterns[slot, last]:
                    is_tied = True
                elif gap < _TIED * scale:
                    is_tied = in_doubt = True
            if not is_tied:
                total += tied_inside * (below + tied_outside / 2)
                doubts[slot] += in_doubt * tied_inside * tied_outside
                below += tied_outside
                in_doubt, tied_inside, tied_outside = False, 0.0, 0.0
            tied_inside += inside[row]
            tied_outside += outside[row]
            last = row
        pairs[slot] = total + tied_inside * (below + tied_outside / 2)
        doubts[slot] += in_doubt * tied_inside * tied_outside
    return pairs, doubts


@kernel(fastmath={"reassoc"})
def summed_errors(out: Floats, y: Floats, weights: Floats, squared: bool) -> Floats:
    """Per candidate, the weighted sum of the squared or absolute errors."""
    sums = np.empty(len(out))
    for slot in range(len(out)):
        total = 0.0
        for row in range(len(y)):
            error = abs(out[slot, 0, row] - y[row])
            total += weights[row] * (error * error if squared else error)
        sums[slot] = total
    return sums
