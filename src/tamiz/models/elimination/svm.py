"""Elimination around a linear SVM, which starts each step from the multipliers of the last.

The dual problem needs only the rows' inner products, from which a column's part is subtracted. It
is solved to a tight tolerance by libsvm's steps on pairs of rows (Fan, Chen and Lin 2005), which
find the rows on the margin, and by Newton's steps on those rows.
"""

from itertools import combinations
from typing import Any

import numpy as np

from tamiz.models.elimination.base import Declined, Gram, Inputs, ShrinkingModel
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.jit import kernel

MOST_ROWS = 3_000
_TOLERANCE, _SINGULAR = 1e-8, 1e-10
# At the tight tolerance an unscaled table may need endless steps. After so many for each row the
# estimator's own tolerance will do, and after ten times as many the problem is left to libsvm.
_STEPS_PER_ROW = 200
_MOST_JUMPS = 20


class ShrinkingSVM(ShrinkingModel):
    """``SVC(kernel="linear")``: one machine for each pair of classes."""

    drops_several = True

    def __init__(self, estimator: Any, inputs: Inputs) -> None:
        is_plain = estimator.probability is not True and not estimator.break_ties
        is_solved = estimator.kernel == "linear" and estimator.max_iter == -1
        if not (is_plain and is_solved and len(inputs.y) <= MOST_ROWS):
            raise Declined
        self._inputs, self._tolerance = inputs, float(estimator.tol)
        self._gram = Gram(inputs.train, np.arange(len(inputs.train)))
        self._variances = inputs.squares / inputs.weights.sum()
        self._pairs = np.array(list(combinations(range(inputs.n_classes), 2)))
        # By pair and row. A signed multiplier is positive for the pair's second class.
        limits = estimator.C * inputs.weights
        self._lows = -limits * (inputs.y == self._pairs[:, :1])
        self._highs = limits * (inputs.y == self._pairs[:, 1:])
        self._signed, self._intercepts = np.zeros(self._lows.shape), np.zeros(len(self._pairs))

    def shrink(self, gone: Ints, columns: Ints) -> Floats:
        gram = self._gram
        gram.shrink(gone, columns)
        for pair, signed in enumerate(self._signed):
            lows, highs = self._lows[pair], self._highs[pair]
            self._intercepts[pair] = _solve(gram.matrix, lows, highs, signed, self._tolerance)
            if np.isnan(self._intercepts[pair]):
                raise Declined
        self._columns, self._weights = columns, gram.of(columns, gram.block @ self._signed.T)
        squares = np.einsum("ij,ij->i", self._weights, self._weights)
        return np.asarray(squares * self._variances[columns])

    def outputs(self) -> Floats:
        test = self._inputs.test[self._columns]
        decisions: Floats = self._weights.T @ test + self._intercepts[:, None]
        if len(decisions) == 1:
            return decisions
        winners = np.where(decisions < 0, self._pairs[:, :1], self._pairs[:, 1:])
        classes = np.arange(self._inputs.n_classes)[:, None]
        # Ties in the votes are common, and go to the first class.
        return np.asarray((winners == classes[:, None]).sum(axis=1) - classes / (2 * len(classes)))


@kernel
def _solve(gram: Floats, lows: Floats, highs: Floats, signed: Floats, loosest: float) -> float:
    """Move the signed multipliers to the optimum, and give the intercept; NaN if that fails.

    Each stays within its bounds, of which one is 0. A row of another class has both at 0.
    """
    n_rows = len(signed)
    # For each row, the intercept that would put it on its margin.
    wanted = np.empty(n_rows)
    for row in range(n_rows):
        wanted[row] = 1.0 if highs[row] > 0 else -1.0
    for other in range(n_rows):
        if signed[other] != 0:
            for row in range(n_rows):
                wanted[row] -= signed[other] * gram[other, row]
    next_jump = 0
    for step in range(10 * _STEPS_PER_ROW * n_rows):
        if step == next_jump:  # at intervals in which the two kinds of step take a like time
            next_jump += 4
            for _ in range(_MOST_JUMPS):
                size, is_blocked = _jump(gram, lows, highs, signed, wanted)
                next_jump += size**3 // (40 * n_rows)
                if not is_blocked:
                    break
        up, highest, lowest = -1, -np.inf, np.inf
        for row in range(n_rows):
            if signed[row] < highs[row] and wanted[row] > highest:
                up, highest = row, wanted[row]
            if signed[row] > lows[row] and wanted[row] < lowest:
                lowest = wanted[row]
        if highest - lowest < (_TOLERANCE if step < _STEPS_PER_ROW * n_rows else loosest):
            return (highest + lowest) / 2
        down, best_square, best_curvature = -1, 0.0, 1.0
        for row in range(n_rows):
            slope = highest - wanted[row]
            if signed[row] > lows[row] and slope > 0:
                curvature = max(gram[up, up] + gram[row, row] - 2 * gram[up, row], 1e-12)
                if slope * slope * best_curvature > best_square * curvature:
                    down, best_square, best_curvature = row, slope * slope, curvature
        room_up, room_down = highs[up] - signed[up], signed[down] - lows[down]
        move = min((highest - wanted[down]) / best_curvature, room_up, room_down)
        signed[up] = highs[up] if move == room_up else signed[up] + move
        signed[down] = lows[down] if move == room_down else signed[down] - move
        for row in range(n_rows):
            wanted[row] -= move * (gram[up, row] - gram[down, row])
    return np.nan


@kernel
def _jump(
    gram: Floats, lows: Floats, highs: Floats, signed: Floats, wanted: Floats
) -> tuple[int, bool]:
    """Newton's step on the multipliers that are not at a bound, as far as the bounds allow.

    The last of them keeps the sum at zero. It updates `wanted`, and gives the size of the system
    that it solved, and whether a bound stopped it.
    """
    free, count = np.empty(len(signed), np.int64), 0
    for row in range(len(signed)):
        if lows[row] < signed[row] < highs[row]:
            free[count] = row
            count += 1
    if count < 2:
        return 0, False
    size, last = count - 1, free[count - 1]
    factor, moves = np.empty((size, size)), np.empty(count)
    share = 1.0
    for one in range(size):  # Cholesky's factor, with its diagonal inverted, and the forward solve
        row = free[one]
        base, total = gram[last, last] - gram[row, last], wanted[row] - wanted[last]
        value = 0.0
        for other in range(one + 1):
            value = whole = base + gram[row, free[other]] - gram[last, free[other]]
            for before in range(other):
                value -= factor[one, before] * factor[other, before]
            if other < one:
                factor[one, other] = value * factor[other, other]
                total -= factor[one, other] * moves[other]
            else:  # a row that the others span has no curvature of its own
                is_new = value > _SINGULAR * (abs(whole) + gram[last, last])
                factor[one, one] = 1 / np.sqrt(value) if is_new else 0.0
        moves[one] = total * factor[one, one]
        if factor[one, one] == 0 and abs(total) > _TOLERANCE:
            # In this direction the objective rises in a line, so the step goes on to a bound.
            for other in range(one):
                moves[other] = 0.0
            factor[one, one], moves[one] = 1.0, 1.0 if total > 0 else -1.0
            share = abs(total) / value if value > 0 else np.inf
            size, count = one + 1, one + 2
            free[size] = last
            break
    moves[size] = 0.0
    for one in range(size - 1, -1, -1):
        moves[one] *= factor[one, one]
        moves[size] -= moves[one]
        for other in range(one):
            moves[other] -= factor[one, other] * moves[one]
    blocking = -1
    for one in range(count):
        room = (highs[free[one]] if moves[one] > 0 else lows[free[one]]) - signed[free[one]]
        if abs(room) < share * abs(moves[one]):
            share, blocking = room / moves[one], one
    for one in range(count):
        moved, move = free[one], share * moves[one]
        signed[moved] += move
        if one == blocking:
            signed[moved] = highs[moved] if move > 0 else lows[moved]
        for row in range(len(signed)):
            wanted[row] -= move * gram[moved, row]
    return size, blocking >= 0
