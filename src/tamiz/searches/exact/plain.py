"""The exact searches in plain Python, for a criterion that the compiled walker cannot take."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from tamiz.engine.counting import log10_subsets
from tamiz.engine.evaluator import Evaluator
from tamiz.engine.objective import Subset, plus
from tamiz.engine.space import SearchSpace
from tamiz.engine.ties import beats, descending
from tamiz.support.arrays import Ints

_BATCH = 256
_ENOUGH_FOR_ONE_CALL = 32


def enumerate_all(evaluator: Evaluator, space: SearchSpace) -> None:
    """Score every allowed subset once, in constant memory."""
    total, before = 10 ** min(log10_subsets(space), 300), evaluator.ledger.n_evaluations
    evaluator.ledger.stop_caching()
    batch = [space.keep] if space.allows(space.keep) else []
    for subset, last_units in _branches(space, evaluator.context.poll):
        if len(last_units) >= _ENOUGH_FOR_ONE_CALL:
            evaluator.neighbours(subset, last_units, forward=True)
        else:
            batch += [plus(subset, space.columns([unit])) for unit in last_units.tolist()]
        if len(batch) >= _BATCH:
            evaluator.score_each(batch)
            batch = []
        evaluator.progress = min((evaluator.ledger.n_evaluations - before) / total, 1.0)
        evaluator.context.poll()
    evaluator.score_each(batch)


def _branches(space: SearchSpace, poll: Callable[[], None]) -> Iterator[tuple[Subset, Ints]]:
    """Subsets that can grow, each with the later units that make it an allowed one."""
    stack = [(space.keep, space.units)]
    while stack:
        subset, later = stack.pop()
        sizes = len(subset) + space.unit_sizes[later]
        costs = space.cost(subset) + space.unit_costs[later]
        fits = (sizes <= space.max_size) & (costs <= space.cost_limit)
        yield subset, later[fits & (sizes >= space.min_size)]
        for at in np.flatnonzero(fits & (sizes < space.max_size))[::-1].tolist():
            poll()
            if at + 1 < len(later) and space.can_complete(sizes[at], costs[at], later[at + 1 :]):
                stack.append((plus(subset, space.columns(later[at : at + 1])), later[at + 1 :]))


class _Node(NamedTuple):
    """The subsets that hold `taken` and some of `free`. None scores above `bound`."""

    taken: Subset
    free: Ints
    bound: float


def bound_by_all(evaluator: Evaluator, space: SearchSpace) -> float:
    """No subset of a monotone criterion beats all columns."""
    bound = _as_bound(evaluator.score(space.everything))
    evaluator.upper_bound = bound if bound < math.inf else None
    return bound


def branch_and_bound(evaluator: Evaluator, space: SearchSpace) -> None:
    """Narendra and Fukunaga's search, for a monotone criterion."""
    stack = [_Node(space.keep, space.units, bound_by_all(evaluator, space))]
    while stack:
        highest = max(node.bound for node in stack)
        evaluator.upper_bound = highest if highest < math.inf else None
        evaluator.context.poll()
        node = stack.pop()
        if _may_win(evaluator, space, node):
            stack += _children(evaluator, space, node)


def _children(evaluator: Evaluator, space: SearchSpace, node: _Node) -> Iterator[_Node]:
    """Child `i` drops the unit with the `i`-th largest effect, and keeps those with larger ones."""
    taken, free, _ = node
    if len(taken) + 1 >= space.max_size:  # the foot of the tree is quicker scored than walked
        if space.allows(taken):
            evaluator.score(taken)
        evaluator.neighbours(taken, space.addable(taken, free), forward=True)
        return
    scores = evaluator.neighbours(plus(taken, space.columns(free)), free, forward=False)
    order = descending(-scores)
    for rank, at in enumerate(order.tolist()):
        kept, rest = plus(taken, space.columns(free[order[:rank]])), free[order[rank + 1 :]]
        if len(kept) > space.max_size:
            break
        yield _Node(kept, np.sort(rest), min(_as_bound(scores[at]), node.bound))


def _may_win(evaluator: Evaluator, space: SearchSpace, node: _Node) -> bool:
    """Whether the node holds an allowed subset, below its top one, that might beat the best known
    or win a tie with it."""
    taken, free, bound = node
    archive = evaluator.archive
    if not len(free) or not space.can_complete(len(taken), space.cost(taken), free):
        return False
    top = len(taken) + int(space.unit_sizes[free].sum())
    for size in range(max(space.min_size, len(taken), 1), min(space.max_size, top - 1) + 1):
        rival = size if space.sized else archive.best_size
        if rival is None or rival not in archive.scores or beats(bound, archive.scores[rival]):
            return True
        if not beats(archive.scores[rival], bound):
            earliest = plus(taken, sorted(space.columns(free))[: size - len(taken)])
            if (size, earliest) < (rival, archive[rival].subset):
                return True
    return False


def _as_bound(score: float) -> float:
    return math.inf if math.isnan(score) else float(score)
