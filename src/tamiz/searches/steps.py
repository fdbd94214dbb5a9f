"""The steps from which every sequential search is made.

A step moves *units*: single columns, or groups of columns that are chosen together.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, islice

import numpy as np

from tamiz.engine.archive import Scored
from tamiz.engine.evaluator import Evaluator
from tamiz.engine.objective import Subset, minus, plus
from tamiz.engine.space import SearchSpace
from tamiz.engine.ties import beats, first_best
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.errors import check_number

_BATCH = 1024


def start(evaluator: Evaluator, space: SearchSpace, forward: bool) -> Scored:
    """Score the first subset: the forced columns, or all of them for a backward search."""
    subset = space.keep if forward else space.everything
    first = Scored(subset, evaluator.score(subset))
    if subset:
        evaluator.moved(first)
    return first


def moves(space: SearchSpace, subset: Subset, forward: bool) -> Ints:
    """The units that can be added, or removed, with the size and cost limits still in reach."""
    if forward and len(subset) >= space.max_size:  # best first asks this of hundreds of subsets
        return space.units[:0]
    return space.addable(subset) if forward else space.removable(subset)


def move(space: SearchSpace, subset: Subset, units: Ints, forward: bool) -> Subset:
    return (plus if forward else minus)(subset, space.columns(units))


def best_step(evaluator: Evaluator, subset: Subset, units: Ints, forward: bool) -> Scored | None:
    """The best subset that adding, or removing, one of the units gives."""
    if not len(units):
        return None
    if forward and not evaluator.space.groups:
        units = evaluator.objective.contenders(subset, units)
    scores = evaluator.neighbours(subset, units, forward)
    return best_of(evaluator, subset, units, scores, forward)[1]


def best_of(
    evaluator: Evaluator, subset: Subset, units: Ints, scores: Floats, forward: bool
) -> tuple[int, Scored]:
    """The position of the best of some scored moves, and where it leads."""
    space = evaluator.space
    at = _best(evaluator, scores, space.unit_sizes[units] * (1 if forward else -1))
    return at, Scored(move(space, subset, units[at : at + 1], forward), float(scores[at]))


def best_long_step(
    evaluator: Evaluator, space: SearchSpace, subset: Subset, forward: bool, length: int
) -> Scored | None:
    """The best subset that `length` units at once give, or fewer where the limits leave no room."""
    units = moves(space, subset, forward)
    room = space.max_size - len(subset) if forward else len(subset) - space.min_size
    for count in range(min(length, room), 1, -1):
        batches, best = _long_moves(evaluator, space, subset, units, count, forward), None
        for batch, scores in evaluator.long_moves(batches, forward):
            at = _best(evaluator, scores, np.array([len(option) for option in batch]))
            found = Scored(batch[at], float(scores[at]))
            best = found if best is None or evaluator.archive.prefers(found, best) else best
        if best is not None:
            return best
    return best_step(evaluator, subset, units, forward)


def _long_moves(
    evaluator: Evaluator, space: SearchSpace, subset: Subset, units: Ints, count: int, forward: bool
) -> Iterator[list[tuple[Subset, Subset]]]:
    """In batches: each set of `count` units that can be moved, and the subset that results."""
    options = (
        (some, move(space, subset, np.array(some), forward))
        for some in combinations(units.tolist(), count)
    )
    feasible = (option for option in options if _can_reach_limits(evaluator, option[1], forward))
    while batch := list(islice(feasible, _BATCH)):
        yield batch


def _best(evaluator: Evaluator, scores: Floats, sizes: Ints) -> int:
    """A tie goes to the smaller subset, then to the earlier move."""
    if not evaluator.space.groups:
        return first_best(scores)
    order = np.argsort(sizes, kind="stable")
    return int(order[first_best((scores - evaluator.archive.min_gain * sizes)[order])])


def _can_reach_limits(evaluator: Evaluator, subset: Subset, forward: bool) -> bool:
    """Whether more moves in the same direction can lead from a subset to an allowed one."""
    evaluator.context.poll()
    space = evaluator.space
    if space.is_plain:
        return True
    if forward:
        return space.can_complete(len(subset), space.cost(subset), space.outside(subset))
    return space.can_complete(len(space.keep), space.cost(space.keep), space.inside(subset))


def ends_here(evaluator: Evaluator, current: Scored, following: Scored) -> bool:
    """With no size given, a search ends at an allowed subset that its best move does not beat."""
    space = evaluator.space
    may_end = not space.sized and space.allows(current.subset) and not math.isnan(current.score)
    return may_end and not evaluator.archive.prefers(following, current)


def beyond(space: SearchSpace, subset: Subset, forward: bool, extra: int) -> Ints:
    """Like `moves`; once there are none, those that go up to `extra` columns past the sizes."""
    units = moves(space, subset, forward)
    if len(units) or not extra:
        return units
    if forward:
        return replace(space, max_size=space.max_size + extra).addable(subset)
    return replace(space, min_size=max(space.min_size - extra, 1)).removable(subset)


def saturate(evaluator: Evaluator, space: SearchSpace) -> None:
    """Add columns, even at no gain, until the score is that of all; then drop the needless ones."""
    current = evaluator.archive.best or start(evaluator, space, forward=True)
    full = evaluator.score(space.everything)
    if not beats(full, current.score):
        return
    while beats(full, current.score):
        following = best_step(evaluator, current.subset, space.addable(current.subset), True)
        if following is None:
            break
        evaluator.moved(current := following)
    while smaller := best_step(evaluator, current.subset, space.removable(current.subset), False):
        if beats(current.score, smaller.score):
            break
        evaluator.moved(current := smaller)


def check_min_gain(min_gain: float | None) -> None:
    if min_gain is not None:
        check_number("min_gain", min_gain, finite=True)


def sizes_passed(space: SearchSpace, forward: bool) -> range:
    """The sizes from a search's start to the farthest one allowed."""
    return range(space.max_size + 1) if forward else range(space.min_size, space.n_columns + 1)


def report_progress(evaluator: Evaluator, subset: Subset, forward: bool) -> None:
    space = evaluator.space
    if space.sized:
        done = len(subset) if forward else space.n_columns - len(subset)
        total = space.max_size if forward else space.n_columns - space.min_size
        evaluator.report(done / max(total, 1))
