"""Drive the compiled walker: deal the tree's tasks to threads, and score what they find.

The work goes in rounds. Each deals the open tasks into a fixed number of hands, which start from
the same thresholds and do a fixed amount of work, and then pools what they learnt. So the number of
threads changes nothing but the time, and the open tasks are all there is to save.

Where few columns are chosen of many and the walker does not end soon, a `Relaxation` takes turns
with it, again by work and not by the clock. Either can end the search, and the lower bound counts.
"""

import math
import threading
import time
from typing import Any

import numpy as np

from tamiz.engine.archive import Scored
from tamiz.engine.budget import Stop
from tamiz.engine.checkpoint import pack, unpack
from tamiz.engine.evaluator import Evaluator
from tamiz.engine.objective import QuadraticForm, Subset, minus
from tamiz.engine.space import largest_affordable, log10_subsets
from tamiz.engine.ties import beats, slack
from tamiz.searches import relaxation, walker
from tamiz.searches.tree import (
    BOUND,
    FREE,
    IN,
    LOW,
    NO_BOUND,
    Memory,
    Tasks,
    Walked,
    joined,
    make_tree,
    take,
)
from tamiz.utils.arrays import Array, Floats

_HANDS, _TASKS_PER_HAND = 16, 64
_FIRST_WORK, _MOST_WORK = 100_000, 10_000_000  # about 0.1 and 10 ms
# The highest bounds go first, which narrows the gap; past this many tasks, the smallest do.
_MOST_TASKS = 20_000
_SECONDS_BETWEEN_SAVES = 0.5
_LARGEST_SCORED_WHOLE = 1500
# With no more units or subsets than these, the walker is likely to end by itself.
_MOST_UNITS_WITHOUT_RELAXATION, _MOST_LOG10_SUBSETS_WITHOUT = 64, 10
# The relaxation's work for each unit of the walker's: if its bound is the lower one, and if not.
_SHARE_IF_TIGHTER, _SHARE_IF_LOOSER = 1.0, 1 / 16


def first_that_ties(evaluator: Evaluator, best: Scored) -> None:
    """Break a tie at a perfect score: keep the needed units, and pad with the earliest others.

    After an exact fit every superset ties, and there are too many of those to visit. This finds the
    one that sorts first whenever the needed units are unique.
    """
    space, objective = evaluator.space, evaluator.objective
    core = best.subset
    for unit in space.inside(core)[::-1].tolist():
        smaller = minus(core, space.columns([unit]))
        if smaller and not beats(best.score, objective.score(smaller)):
            core = smaller
    order = np.concatenate([space.inside(core), space.outside(core)])
    padded = space.subset(space.fill(order, len(best.subset)))
    evaluator.rescore(padded)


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
        self.work, self._last_work = _FIRST_WORK, 0  # for each hand, and of the last round
        self.closed: set[int] = set()
        self._per_thread = threading.local()
        self.relaxation = self._make_relaxation(status[0])
        self.relaxed_bound = NO_BOUND  # on the value of any subset that beats the best one
        self._credit = 0.0  # the work that the relaxation may do

    def run(self, patience: float = math.inf) -> bool:
        """Whether the search ended, within about so many evaluations."""
        evaluator = self.evaluator
        saved = -math.inf
        state = self._state()
        try:
            while len(self.tasks.limits):
                evaluator.bound(self.upper_bound())
                if evaluator.evaluations.n_evaluations > patience:
                    return False
                self._round()
                self._relax()
                state = self._state()  # Ctrl-C in mid-round must not save half of one
                if time.monotonic() > saved + _SECONDS_BETWEEN_SAVES:
                    self._save(*state)
                    saved = time.monotonic()
        finally:
            self._save(*state)
        return True

    def _round(self) -> None:
        evaluations = self.evaluator.evaluations
        allowance = evaluations.allowance()
        needed = self._needed()
        n_hands = _HANDS if allowance == math.inf else 1
        order = np.argsort(-self.tasks.limits[:, BOUND], kind="stable")
        if len(order) > _MOST_TASKS:
            order = np.argsort((self.tasks.status == FREE).sum(axis=1), kind="stable")
        dealt, rest = np.split(order, [n_hands * _TASKS_PER_HAND])
        hands = self.evaluator.context.map(
            lambda rows: self._walk(take(self.tasks, rows), needed, min(allowance, 2**62)),
            [dealt[first::n_hands][::-1] for first in range(min(n_hands, len(dealt)))],
        )
        evaluations.spend(sum(hand.n_evaluated for hand in hands))
        self._judge(joined([hand.found for hand in hands]), needed)
        self.tasks = joined([take(self.tasks, rest), *(hand.left for hand in hands)])
        self._last_work = len(hands) * self.work
        self.work = min(2 * self.work, max(_MOST_WORK, 4 * self.tree.matrices.size))
        if hands[0].is_short and not hands[0].n_evaluated:
            raise Stop("max_evaluations")

    def _make_relaxation(self, root: Array) -> relaxation.Relaxation | None:
        form, space = self.form, self.space
        (n_terms, width, _), most = form.matrices.shape, largest_affordable(space)
        is_needed = (
            self.prunes
            and len(space.units) > max(_MOST_UNITS_WITHOUT_RELAXATION, 2 * most)
            and log10_subsets(space) > _MOST_LOG10_SUBSETS_WITHOUT
        )
        applies = (
            n_terms == 1
            and not form.determinant_weights.any()
            and form.least_eigenvalue >= relaxation.LEAST_EIGENVALUE
            and width <= _LARGEST_SCORED_WHOLE
        )
        if is_needed and applies:
            return relaxation.Relaxation(self.tree, root, most, form.least_eigenvalue)
        return None

    def _relax(self) -> None:
        """Give the relaxation its turn, once the walker's rounds have their full length."""
        relaxed, evaluator, space = self.relaxation, self.evaluator, self.space
        if relaxed is None or self.work < _MOST_WORK or not len(self.tasks.limits):
            return
        is_tighter = self.relaxed_bound < min(self.tasks.limits[:, BOUND].max(), self.ceiling)
        share = _SHARE_IF_TIGHTER if is_tighter else _SHARE_IF_LOOSER
        self._credit += share * self._last_work
        while self._credit > 0 and relaxed.can_go_on:
            if evaluator.evaluations.allowance() < relaxation.MOST_EVALUATED:
                return
            needed = self._value_needed()
            step = relaxed.step(needed, evaluator.context)
            self._credit -= step.work
            evaluator.evaluations.spend(step.n_evaluated)
            for status in step.candidates:
                if space.allows(subset := self._subset(status)):
                    evaluator.rescore(subset)
            self.relaxed_bound = min(self.relaxed_bound, max(relaxed.bound, needed))
            evaluator.bound(self.upper_bound())
        # It rules out what cannot beat the best of all sizes, which proves nothing of the others.
        if relaxed.bound == -math.inf and (
            self.tree.one_winner or space.min_size == space.max_size
        ):
            self.tasks = take(self.tasks, slice(0))

    def _value_needed(self) -> float:
        """The value below which no subset of any size ties with the best one."""
        if (best := self.evaluator.archive.best) is None:
            return -math.inf
        least = max(self.space.min_size, 1)
        merit = self.form.to_merit(best.score - slack(best.score), least)
        return float(self.tree.shift + merit / self.tree.factors[least])

    def _subset(self, status: Array) -> Subset:
        units = self.space.units
        return self.space.subset(units[status[: len(units)] == IN])

    def _walk(self, tasks: Tasks, needed: Floats, allowance: float) -> Walked:
        if not hasattr(self._per_thread, "memory"):
            self._per_thread.memory = Memory(self.tree, self.space.max_size)
        memory: Memory = self._per_thread.memory
        memory.load(tasks, needed, self.work, int(allowance))
        walker.walk(memory.state, memory.frames, memory.sweeps or None)
        return memory.unload()

    def _judge(self, found: Tasks, needed: Floats) -> None:
        """Score afresh each candidate that can still win, the most promising first."""
        evaluator = self.evaluator
        for row in np.argsort(-found.limits[:, BOUND], kind="stable"):
            size = int(found.limits[row, LOW])
            if found.limits[row, BOUND] >= needed[size]:
                subset = self._subset(found.status[row])
                before = evaluator.archive.scores.get(size)
                evaluator.rescore(subset)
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
            needed[size] = self.form.to_merit(score - slack(score), size)
            if size >= rival and self.ceiling < NO_BOUND and self._is_unbeatable(score, size):
                needed[size] = np.inf
                if size == rival and size not in self.closed:
                    self.closed.add(size)
                    first_that_ties(self.evaluator, archive[size])
        return needed

    def _is_unbeatable(self, score: float, size: int) -> bool:
        """Whether a score ties with all columns together, as after an exact fit."""
        return self.prunes and not beats(self.form.to_score(self.ceiling, size, size), score)

    def upper_bound(self) -> float | None:
        limits = self.tasks.limits
        values = np.minimum(limits[:, BOUND], min(self.ceiling, self.relaxed_bound))
        if values.max() >= NO_BOUND:
            return None
        tree, sizes = self.tree, limits[:, LOW].astype(int)
        at = np.argmax((values - tree.shift) * tree.factors[sizes] * tree.size_factors[sizes])
        return self.form.to_score(values[at], int(sizes[at]), int(sizes[at]))

    def _ceiling(self) -> float:
        """The value of all columns together, where that is quick to know."""
        matrices = self.form.matrices
        if matrices.shape[1] > _LARGEST_SCORED_WHOLE:
            return self.tree.shift or NO_BOUND
        return self.form.value_of_all()

    def _state(self) -> tuple[Tasks, int, int]:
        return self.tasks, self.work, self.evaluator.evaluations.n_evaluations

    def _save(self, tasks: Tasks, work: int, n_evaluations: int) -> None:
        if (checkpoint := self.evaluator.context.checkpoint) is None:
            return
        archive = self.evaluator.archive
        state = {
            "status": pack(tasks.status, "i1"),
            "limits": pack(tasks.limits, "<f8"),
            "work": work,
            "n_evaluations": n_evaluations,
            "relaxed_bound": self.relaxed_bound,
            "best": [archive[size].subset for size in archive.scores if size],
        }
        checkpoint.replace_with({"tree": state})

    def resume(self) -> bool:
        """Take up the checkpoint's tasks, if it has any."""
        checkpoint = self.evaluator.context.checkpoint
        state: Any = checkpoint and checkpoint.values.get("tree")
        # A checkpoint without this key was pruned by plain BIC, whatever the table's shape.
        if not state or ("relaxed_bound" not in state and self.form.size_penalties is not None):
            return False
        status = unpack(state["status"], "i1").reshape(-1, len(self.tree.sizes))
        self.tasks = Tasks(status, unpack(state["limits"], "<f8").reshape(len(status), 3))
        self.work, self.relaxed_bound = state["work"], state.get("relaxed_bound", NO_BOUND)
        self.evaluator.evaluations.resume_at(state["n_evaluations"])
        for columns in state["best"]:
            subset: Subset = tuple(columns)
            self.evaluator.rescore(subset)
        return True
