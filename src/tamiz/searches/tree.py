"""The search tree of a quadratic criterion, and the memory in which the walker searches it."""

import math
from typing import Any, NamedTuple

import numpy as np

from tamiz.engine.objective import QuadraticForm
from tamiz.engine.space import SearchSpace
from tamiz.utils.arrays import Array, Floats, Ints

OUT, FREE, IN = 0, 1, 2
LOW, HIGH, BOUND, N_LIMITS = 0, 1, 2, 3
NO_BOUND = 1e300
ROUNDING = 4 * float(np.finfo(float).eps)
_SPARE_ROWS = 1024
_MOST_STACK_BYTES = 1 << 28


class Tree(NamedTuple):
    """A `QuadraticForm` by units. The forced columns, if any, are the last unit.

    The walker reads its arrays through pointers, so their items must have 64 bits.
    """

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
    size_factors: Floats  # by the number of columns: they make merits of different sizes compare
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


def _record(integers: tuple[str, ...], floats: tuple[str, ...]) -> np.dtype[np.void]:
    fields = [*((name, "i8") for name in integers), *((name, "f8") for name in floats)]
    return np.dtype(fields, align=True)


# One node on the path from a task down. Its units are the free ones; "top" is with all of them.
FRAME = _record(
    (
        "count",  # of units
        "child",  # the next one
        "first",  # the child takes the units from first up to last, and those from start
        "last",  # on are its free ones
        "start",
        "low",  # the sizes that can still win
        "high",
        "size",  # in columns, of the units that are in
        "width",  # the same in coefficients
        "top_size",
        "top_width",
        "passed_size",  # of the units before the next child
        "n_rows",
        "n_inverse_rows",
        "has_square",
        "has_inverse",
        # The rest are addresses of arrays.
        "units",
        "offsets",  # where each unit's coefficients start in the frame's matrices
        "sources",  # where each coefficient stands in the parent's matrices
        "losses",  # what the top value loses without each unit
        "square",  # the forward side: upper triangles, with the vector as the last column
        "rows",  # of its Cholesky factor, for the pivots that lead to the current child
        "totals",  # the change in value after each of those pivots
        "inverse",  # the backward side
        "inverse_rows",
    ),
    ("cost", "top_cost", "passed_cost", "value", "top_value", "bound"),
)

# All that one walker knows. It starts with the fields of `Tree`; an array is there by its address.
STATE = _record(
    (
        *("matrices", "quadratic", "determinant", "starts", "sizes", "costs", "by_price"),
        *("factors", "size_factors", "least_size", "all_single", "bounded", "one_winner"),
        *("n_terms", "n_units", "n_sizes"),
        "stride",  # the length of a matrix's row
        "plane",  # and of a whole matrix
        "frames",
        "n_levels",  # the frames that have arrays; one more describes their last child
        *("diagonals", "residuals", "effects", "later", "spare", "block", "order"),  # work space
        "needed",  # by size, the merit that a subset must reach
        *("task_status", "task_limits", "n_tasks", "most_tasks"),
        *("found_status", "found_limits", "n_found", "most_found"),
        *("most_work", "n_evaluated", "most_evaluations"),
        "is_short",  # of evaluations
    ),
    (
        *("cost_limit", "shift", "error"),
        "magnitude",  # of the determinants' weights, which sets the scale of a value near zero
        "margin",  # for rounding, on the bounds of the current task
    ),
)


class Walked(NamedTuple):
    """What a spell of walking leaves: open tasks, and candidates for the best subset."""

    left: Tasks
    found: Tasks
    n_evaluated: int
    is_short: bool


def make_tree(form: QuadraticForm, space: SearchSpace, bounded: bool, one_winner: bool) -> Tree:
    members = [space.columns([unit]) for unit in space.units.tolist()]
    members += [list(space.keep)] if space.keep else []
    coefficients = [[at for j in unit for at in range(*form.starts[j : j + 2])] for unit in members]
    order = np.concatenate(coefficients)
    matrices = form.matrices
    if (np.diff(order) != 1).any():
        matrices = matrices[:, order[:, None], np.append(order, len(order))]
    widths, sizes = (np.array([len(unit) for unit in each]) for each in (coefficients, members))
    costs = np.array([space.cost(tuple(unit)) for unit in members])
    n_free, by_size = len(space.units), form.size_penalties
    most_width = min(len(order), int(np.sort(np.diff(form.starts))[::-1][: space.max_size].sum()))
    return Tree(
        np.ascontiguousarray(matrices, np.float64),
        form.quadratic_weights.astype(np.float64),
        form.determinant_weights.astype(np.float64),
        np.concatenate([[0], np.cumsum(widths)], dtype=np.int64),
        sizes.astype(np.int64),
        costs.astype(np.float64),
        np.argsort(costs / sizes, kind="stable").astype(np.int64),
        float(space.cost_limit),
        shift=float(form.inflation > 1),
        factors=_factors(np.arange(len(order) + 1) * math.log(form.inflation)),
        size_factors=_factors(np.zeros(space.n_columns + 1) if by_size is None else by_size),
        least_size=int(sizes[:n_free].min()),
        all_single=bool((widths[:n_free] == 1).all()),
        bounded=bounded,
        one_winner=one_winner,
        error=ROUNDING * most_width / min(form.least_eigenvalue, 1.0),
    )


def _factors(logarithms: Array) -> Floats:
    """Capped, so that the product of two is finite."""
    return np.asarray(np.exp(np.minimum(logarithms, 350)))


class Memory:
    """One thread's `STATE`, and the arrays that it points to.

    A path deeper than this memory allows goes on as a task of its own.
    """

    def __init__(self, tree: Tree, max_size: int) -> None:
        n_terms, width, stride = tree.matrices.shape
        n_units = len(tree.sizes)
        stacks = ("square", "rows", "inverse", "inverse_rows")[: 4 if tree.bounded else 2]
        affordable = _MOST_STACK_BYTES // (len(stacks) * tree.matrices.nbytes)
        depth = max(min(affordable, 2 + (n_units if tree.bounded else max_size)), 2)
        frames, magnitude = np.zeros(depth + 1, FRAME), np.abs(tree.determinant).sum()
        self._by_level: dict[str, Array] = {
            **{name: np.empty((depth, n_terms, width, stride)) for name in stacks},
            **{name: np.zeros((depth, stride), "i8") for name in ("units", "offsets", "sources")},
            **{name: np.zeros((depth, stride)) for name in ("losses", "totals")},
        }
        for name, array in self._by_level.items():
            frames[name][:depth] = array.ctypes.data + array.strides[0] * np.arange(depth)
        self.state, self.frames = np.zeros(1, STATE), frames
        self._held: dict[str, Array] = {}
        is_plain = n_terms == 1 and not magnitude and tree.cost_limit == math.inf
        # Whether small subtrees are first tried without bookkeeping.
        self.sweeps = is_plain and tree.all_single and not tree.bounded
        self._set(
            **tree._asdict(),
            n_terms=n_terms,
            n_units=n_units,
            n_sizes=len(tree.size_factors),
            stride=stride,
            plane=width * stride,
            magnitude=magnitude,
            frames=frames,
            n_levels=depth,
            **{name: np.zeros((n_terms, stride)) for name in ("diagonals", "residuals")},
            **{name: np.zeros(stride) for name in ("effects", "later", "spare")},
            block=np.zeros((int(np.diff(tree.starts).max()), stride)),
            order=np.zeros(n_units, np.int64),
        )

    def load(self, tasks: Tasks, needed: Floats, most_work: int, most_evaluations: int) -> None:
        """Make ready to walk some tasks, the last first."""
        count, n_units = tasks.status.shape
        stack = empty_tasks(count + len(self.frames) + _SPARE_ROWS, n_units)
        stack.status[:count], stack.limits[:count] = tasks
        found = empty_tasks(n_units + _SPARE_ROWS, n_units)
        self._set(task_status=stack.status, task_limits=stack.limits, n_tasks=count)
        self._set(found_status=found.status, found_limits=found.limits, n_found=0)
        self._set(most_tasks=len(stack.limits), most_found=len(found.limits), needed=needed.copy())
        self._set(most_work=most_work, most_evaluations=most_evaluations, n_evaluated=0, is_short=0)

    def unload(self) -> Walked:
        held, state = self._held, self.state[0]
        return Walked(
            take(Tasks(held["task_status"], held["task_limits"]), slice(state["n_tasks"])),
            take(Tasks(held["found_status"], held["found_limits"]), slice(state["n_found"])),
            int(state["n_evaluated"]),
            bool(state["is_short"]),
        )

    def _set(self, **fields: Any) -> None:
        for name, value in fields.items():
            if isinstance(value, np.ndarray):
                self._held[name] = np.ascontiguousarray(value)
                self.state[name] = self._held[name].ctypes.data
            else:
                self.state[name] = value


def empty_tasks(count: int, n_units: int) -> Tasks:
    return Tasks(np.empty((count, n_units), np.int8), np.empty((count, N_LIMITS)))


def take(tasks: Tasks, rows: Array | slice) -> Tasks:
    return Tasks(tasks.status[rows], tasks.limits[rows])


def joined(parts: list[Tasks]) -> Tasks:
    return Tasks(*map(np.concatenate, zip(*parts, strict=True)))
