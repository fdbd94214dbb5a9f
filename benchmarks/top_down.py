"""The textbook branch and bound for a Mahalanobis distance, compiled: a peer for the benchmark."""

import numba
import numpy as np


def best_subset(covariance, difference, size, to_beat):
    """The highest distance of `size` columns, if that is above `to_beat`."""
    inverse = np.linalg.inv(covariance)
    weights = inverse @ difference
    return _walk(inverse, weights, weights @ difference, len(weights) - size, to_beat)


@numba.njit
def _walk(inverse, weights, value, n_removals, best):
    """A node holds the inverse for the columns that it may still remove, costliest first."""
    n_columns = len(weights)
    inverses = np.empty((n_removals, n_columns, n_columns))
    slopes, losses = np.empty((2, n_removals, n_columns))
    orders = np.empty((n_removals, n_columns), np.int64)
    values, counts, children = np.empty(n_removals), orders[:, 0].copy(), orders[:, 0].copy()
    inverses[0], slopes[0], values[0], counts[0] = inverse, weights, value, n_columns
    depth, is_new = 0, True
    while depth >= 0:
        count, order, loss = counts[depth], orders[depth], losses[depth]
        square, slope = inverses[depth], slopes[depth]
        if is_new:
            for column in range(count):
                loss[column], place = slope[column] ** 2 / square[column, column], column
                while place and loss[order[place - 1]] < loss[column]:
                    order[place], place = order[place - 1], place - 1
                order[place] = column
            children[depth], is_new = count - (n_removals - depth), False
        child = children[depth]
        if child < 0 or values[depth] - loss[order[child]] <= best:
            depth -= 1
            continue
        children[depth] -= 1
        gone, left = order[child], order[child + 1 : count]
        if depth + 1 == n_removals:
            best = values[depth] - loss[gone]
            continue
        for one in range(len(left)):
            factor = square[left[one], gone] / square[gone, gone]
            slopes[depth + 1, one] = slope[left[one]] - factor * slope[gone]
            for two in range(one + 1):
                entry = square[left[one], left[two]] - factor * square[gone, left[two]]
                inverses[depth + 1, one, two] = inverses[depth + 1, two, one] = entry
        values[depth + 1], counts[depth + 1] = values[depth] - loss[gone], len(left)
        depth, is_new = depth + 1, True
    return best
