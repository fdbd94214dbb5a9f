"""The search tree of a quadratic criterion, as arrays that the compiled walker can take."""

import math
from typing import NamedTuple

import numpy as np

from tamiz.engine.objective import QuadraticForm
from tamiz.engine.space import SearchSpace
from tamiz.utils.arrays import Array, Floats, Ints

OUT, FREE, IN = 0, 1, 2
FORWARD, BACKWARD = 0, 1
LOW, HIGH, BOUND = 0, 1, 2
NO_BOUND = 1e300
ROUNDING = 4 * float(np.finfo(float).eps)
SPARE_ROWS = 1024
_MOST_STACK_BYTES = 1 << 28


class Tree(NamedTuple):
    """A `QuadraticForm` by units. The forced columns, if any, are the last unit."""

    matrices: Floats
    quadratic: Floats
    determinant: Floats
    starts: Ints  # of each unit's coefficients
    sizes: Ints
    costs: Floats
    by_price: Ints  # the units, from the least cost per column
    cost_limit: float
    shift: float  # the merit of a value with q coefficients is (value - shift) * factors[q]
    factors: Floats
    least_size: int
    all_single: bool  # whether every free unit is one column of one coefficient
    bounded: bool  # branch and bound, or else enumeration
    one_winner: bool  # whether all sizes compete, or each has its own winner
    error: float  # of a value computed forward, relative to its scale


class Tasks(NamedTuple):
    """Rows of `status` (`OUT`, `FREE` or `IN` per unit) with their `limits`.

    A task stands for the subsets that have its `IN` units, some of its `FREE` ones, and a size from
    `LOW` to `HIGH`. None of them has a value above `BOUND`. A candidate is a task without a free
    unit.
    """

    status: Array
    limits: Floats


# One node on the path from a task down. Its units are the free ones; "top" is with all of them.
_FRAME = np.dtype(
    [
        (name, np.int64)
        for name in (
            "count",  # of units
            "child",  # the next one
            "first",  # the child takes the units from first up to last, and those from start
            "last",  # on are its free ones
            "start",
            "low",
            "high",
            "size",
            "width",
            "top_size",
            "top_width",
            "passed_size",  # of the units before the next child
            "n_forward_rows",
            "n_backward_rows",
            "has_forward",
            "has_backward",
        )
    ]
    + [
        (name, np.float64)
        for name in ("cost", "top_cost", "passed_cost", "value", "top_value", "bound")
    ]
)


class Path(NamedTuple):
    """A walker's memory. The first axis is the depth, after the side where there is one."""

    frames: Array
    units: Ints
    offsets: Ints  # where each unit's coefficients start in the frame's matrices
    sources: Ints  # where each coefficient stands in the parent's matrices
    losses: Floats  # what the top value loses without each unit
    squares: Floats  # upper triangles, with the vector as the last column
    rows: Floats  # of the Cholesky factor, for the pivots that lead to the current child
    totals: Floats  # the change in value after each of those pivots
    diagonals: Floats
    residuals: Floats
    scratch: Floats
    order: Ints


def make_tree(form: QuadraticForm, space: SearchSpace, bounded: bool, one_winner: bool) -> Tree:
    members = [space.columns([unit]) for unit in space.units.tolist()]
    members += [list(space.keep)] if space.keep else []
    own = [[at for j in unit for at in range(*form.starts[j : j + 2])] for unit in members]
    order = np.concatenate(own)
    matrices = form.matrices
    if (np.diff(order) != 1).any():
        matrices = np.ascontiguousarray(matrices[:, order[:, None], np.append(order, len(order))])
    widths, sizes = (np.array([len(unit) for unit in each]) for each in (own, members))
    costs = np.array([space.cost(tuple(unit)) for unit in members])
    n_free = len(space.units)
    most_width = min(len(order), int(np.sort(np.diff(form.starts))[::-1][: space.max_size].sum()))
    return Tree(
        matrices,
        form.quadratic_weights,
        form.determinant_weights,
        np.concatenate([[0], np.cumsum(widths)]),
        sizes,
        costs,
        np.argsort(costs / sizes, kind="stable"),
        float(space.cost_limit),
        shift=float(form.inflation > 1),
        factors=np.exp(np.minimum(np.arange(len(order) + 1) * math.log(form.inflation), 600)),
        least_size=int(sizes[:n_free].min()),
        all_single=bool((widths[:n_free] == 1).all()),
        bounded=bounded,
        one_winner=one_winner,
        error=ROUNDING * most_width / min(form.least_eigenvalue, 1.0),
    )


def make_path(tree: Tree, max_size: int) -> Path:
    """A path deeper than its memory allows goes on as a task of its own."""
    n_terms, width, _ = tree.matrices.shape
    n_units = len(tree.sizes)
    n_sides = 1 + tree.bounded
    affordable = _MOST_STACK_BYTES // (2 * n_sides * tree.matrices.nbytes)
    depth = max(min(affordable, 2 + (n_units if tree.bounded else max_size)), 2)
    most_pivots = int(np.sort(np.diff(tree.starts))[::-1][:max_size].sum())
    return Path(
        np.zeros(depth + 1, _FRAME),
        np.empty((depth, n_units), np.int64),
        np.empty((depth, n_units + 1), np.int64),
        np.empty((depth, width + 1), np.int64),
        np.empty((depth, n_units)),
        np.empty((n_sides, depth, n_terms, width, width + 1)),
        np.empty((n_sides, depth, n_terms, width if tree.bounded else most_pivots, width + 1)),
        np.zeros((n_sides, depth, width + 1)),
        np.empty((n_terms, width + 1)),
        np.empty((n_terms, width + 1)),
        np.empty((3 + int(np.diff(tree.starts).max()), width + 1)),
        np.empty(n_units, np.int64),
    )


def empty_tasks(count: int, n_units: int) -> Tasks:
    return Tasks(np.empty((count, n_units), np.int8), np.empty((count, 3)))


def take(tasks: Tasks, rows: Array | slice) -> Tasks:
    return Tasks(tasks.status[rows], tasks.limits[rows])


def joined(parts: list[Tasks]) -> Tasks:
    return Tasks(*map(np.concatenate, zip(*parts, strict=True)))
