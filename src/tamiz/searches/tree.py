"""The search tree of a quadratic criterion, dealt to threads that run the compiled walker.

The work goes in rounds. Each deals the open tasks into a fixed number of hands, which start from
the same thresholds and do a fixed amount of work, and then pools what they learnt. So the number of
threads changes nothing but the time, and the open tasks are all there is to save.
"""

import math
import threading
import time
from typing import Any, NamedTuple

import numpy as np

from tamiz.engine.archive import Scored
from tamiz.engine.budget import Stop
from tamiz.engine.checkpoint import pack, unpack
from tamiz.engine.evaluator import Evaluator
from tamiz.engine.objective import QuadraticForm, Subset, minus
from tamiz.engine.space import SearchSpace
from tamiz.engine.ties import beats, slack
from tamiz.searches import walker
from tamiz.utils.arrays import Array, Floats, Ints

OUT, FREE, IN = 0, 1, 2
FORWARD, BACKWARD = 0, 1
LOW, HIGH, BOUND = 0, 1, 2
NO_BOUND = 1e300
ROUNDING = 4 * float(np.finfo(float).eps)
SPARE_ROWS = 1024
_MOST_STACK_BYTES = 1 << 28

_HANDS, _TASKS_PER_HAND = 16, 64
_FIRST_WORK, _MOST_WORK = 100_000, 10_000_000  # about 0.1 and 10 ms
# The highest bounds go first, which narrows the gap; past this many tasks, the smallest do.
_MOST_TASKS = 20_000
_SECONDS_BETWEEN_SAVES = 0.5
_LARGEST_SCORED_WHOLE = 1500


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


def first_that_ties(evaluator: Evaluator, best: Scored) -> None:
    """Keep the units that the score needs, and pad them with the earliest others.

    After an exact fit every superset ties, and there are too many of those to visit. This finds
    the one that sorts first whenever the needed units are unique.
    """
    space, objective = evaluator.space, evaluator.objective
    core = best.subset
    for unit in space.inside(core)[::-1].tolist():
        smaller = minus(core, space.columns([unit]))
        if smaller and not beats(best.score, objective.score(smaller)):
            core = smaller
    order = np.concatenate([space.inside(core), space.outside(core)])
    padded = space.subset(space.fill(order, len(best.subset)))
    evaluator.offer(padded, objective.score(padded))


class _Hand(NamedTuple):
    left: Tasks
    found: Tasks
    n_evaluated: int
    is_short: bool


class Rounds:
    """One exact search. The evaluator's archive holds the best subsets, each scored afresh."""

    def __init__(self, evaluator: Evaluator, form: QuadraticForm, bounded: bool, prunes: bool):
        self.evaluator, self.form = evaluator, form
        space = self.space = evaluator.space
        self.tree = make_tree(form, space, bounded, one_winner=prunes and not space.sized)
        self.ceiling = self._ceiling()
        self.prunes = prunes
        status = np.full((1, len(self.tree.sizes)), FREE, np.int8)
        status[0, len(space.units) :] = IN
        # Exhaustive search is given no bound, so that it visits every subset.
        bound = self.ceiling if prunes else self.tree.shift or NO_BOUND
        bound += self.tree.error * (abs(bound) + np.abs(self.tree.determinant).sum())
        self.tasks = Tasks(status, np.array([[max(space.min_size, 1), space.max_size, bound]]))
        self.work = _FIRST_WORK
        self.closed: set[int] = set()
        self._own = threading.local()

    def run(self, patience: float = math.inf) -> bool:
        """Whether the search ended, within about so many evaluations."""
        evaluator = self.evaluator
        saved = -math.inf
        state = self._state()
        try:
            while len(self.tasks.limits):
                evaluator.upper_bound = self.upper_bound()
                if evaluator.ledger.n_evaluations > patience:
                    return False
                self._round()
                state = self._state()  # Ctrl-C in mid-round must not save half of one
                if time.monotonic() > saved + _SECONDS_BETWEEN_SAVES:
                    self._save(*state)
                    saved = time.monotonic()
        finally:
            self._save(*state)
        return True

    def _round(self) -> None:
        ledger = self.evaluator.ledger
        allowance = ledger.allowance()
        needed = self._needed()
        n_hands = _HANDS if allowance == math.inf else 1
        order = np.argsort(-self.tasks.limits[:, BOUND], kind="stable")
        if len(order) > _MOST_TASKS:
            order = np.argsort((self.tasks.status == FREE).sum(axis=1), kind="stable")
        dealt, rest = np.split(order, [n_hands * _TASKS_PER_HAND])
        hands = self.evaluator.context.map(
            lambda rows: self._walk(take(self.tasks, rows), needed.copy(), min(allowance, 2**62)),
            [dealt[first::n_hands][::-1] for first in range(min(n_hands, len(dealt)))],
        )
        ledger.spend(sum(hand.n_evaluated for hand in hands))
        self._judge(joined([hand.found for hand in hands]), needed)
        self.tasks = joined([take(self.tasks, rest), *(hand.left for hand in hands)])
        self.work = min(2 * self.work, max(_MOST_WORK, 4 * self.tree.matrices.size))
        if hands[0].is_short and not hands[0].n_evaluated:
            raise Stop("max_evaluations")

    def _walk(self, tasks: Tasks, needed: Floats, allowance: float) -> _Hand:
        n_units, count = len(self.tree.sizes), len(tasks.limits)
        if not hasattr(self._own, "path"):
            self._own.path = make_path(self.tree, self.space.max_size)
        path: Path = self._own.path
        stack = empty_tasks(count + len(path.frames) + SPARE_ROWS, n_units)
        stack.status[:count], stack.limits[:count] = tasks
        found = empty_tasks(n_units + SPARE_ROWS, n_units)
        counts = np.zeros(4, np.int64)
        counts[walker.N_TASKS] = count
        walker.walk(self.tree, path, stack, found, needed, counts, self.work, int(allowance))
        return _Hand(
            take(stack, slice(counts[walker.N_TASKS])),
            take(found, slice(counts[walker.N_FOUND])),
            int(counts[walker.N_EVALUATED]),
            bool(counts[walker.IS_SHORT]),
        )

    def _judge(self, found: Tasks, needed: Floats) -> None:
        """Score afresh each candidate that can still win, the most promising first."""
        evaluator, units = self.evaluator, self.space.units
        for row in np.argsort(-found.limits[:, BOUND], kind="stable"):
            size = int(found.limits[row, LOW])
            if found.limits[row, BOUND] >= needed[size]:
                subset = self.space.subset(units[found.status[row, : len(units)] == IN])
                before = evaluator.archive.scores.get(size)
                evaluator.offer(subset, evaluator.objective.score(subset))
                if evaluator.archive.scores.get(size) != before:
                    needed = self._needed()

    def _needed(self) -> Floats:
        """For each size, the merit that ties with the subset to beat; infinite if none can."""
        archive, space = self.evaluator.archive, self.space
        needed = np.full(space.n_columns + 1, -np.inf)
        for size in range(max(space.min_size, 1), space.max_size + 1):
            rival = archive.best_size if self.tree.one_winner else size
            if rival is None or rival not in archive.scores:
                continue
            score = archive.scores[rival]
            needed[size] = self.form.to_merit(score - slack(score))
            if size >= rival and self.ceiling < NO_BOUND and self._is_unbeatable(score, size):
                needed[size] = np.inf
                if size == rival and size not in self.closed:
                    self.closed.add(size)
                    first_that_ties(self.evaluator, archive[size])
        return needed

    def _is_unbeatable(self, score: float, size: int) -> bool:
        """Whether a score ties with all columns together, as after an exact fit."""
        return self.prunes and not beats(self.form.to_score(self.ceiling, size), score)

    def upper_bound(self) -> float | None:
        limits = self.tasks.limits
        values = np.minimum(limits[:, BOUND], self.ceiling)
        if values.max() >= NO_BOUND:
            return None
        at = np.argmax((values - self.tree.shift) * self.tree.factors[limits[:, LOW].astype(int)])
        return self.form.to_score(values[at], int(limits[at, LOW]))

    def _ceiling(self) -> float:
        """The value of all columns together, where that is quick to know."""
        matrices = self.form.matrices
        if matrices.shape[1] > _LARGEST_SCORED_WHOLE:
            return self.tree.shift or NO_BOUND
        return self.form.value_of_all()

    def _state(self) -> tuple[Tasks, int, int]:
        return self.tasks, self.work, self.evaluator.ledger.n_evaluations

    def _save(self, tasks: Tasks, work: int, n_evaluations: int) -> None:
        if (checkpoint := self.evaluator.ledger.checkpoint) is None:
            return
        archive = self.evaluator.archive
        state = {
            "status": pack(tasks.status, "i1"),
            "limits": pack(tasks.limits, "<f8"),
            "work": work,
            "n_evaluations": n_evaluations,
            "best": [archive[size].subset for size in archive.scores if size],
        }
        checkpoint.replace_with({"tree": state})

    def resume(self) -> bool:
        """Take up the checkpoint's tasks, if it has any."""
        checkpoint = self.evaluator.ledger.checkpoint
        state: Any = checkpoint and checkpoint.values.get("tree")
        if not state:
            return False
        status = unpack(state["status"], "i1").reshape(-1, len(self.tree.sizes))
        self.tasks = Tasks(status, unpack(state["limits"], "<f8").reshape(len(status), 3))
        self.work, self.evaluator.ledger.n_evaluations = state["work"], state["n_evaluations"]
        for columns in state["best"]:
            subset: Subset = tuple(columns)
            self.evaluator.offer(subset, self.evaluator.objective.score(subset))
        return True
