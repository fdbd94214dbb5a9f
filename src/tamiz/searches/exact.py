"""Exhaustive search and branch and bound: the two searches that prove their answer."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from tamiz.engine.evaluator import Evaluator
from tamiz.engine.objective import QuadraticForm, Subset, plus
from tamiz.engine.space import SearchSpace, largest_affordable, log10_subsets, say_count
from tamiz.engine.tags import Tags
from tamiz.engine.ties import beats, descending
from tamiz.searches.base import Search, check_countable
from tamiz.searches.rounds import Rounds
from tamiz.searches.sequential import Sequential
from tamiz.utils.arrays import Ints
from tamiz.utils.errors import InputError

_BATCH = 256
_ENOUGH_FOR_ONE_CALL = 32

MOST_COMPILED_SUBSETS = 10**12
MOST_PLAIN_SUBSETS = 10**8
MOST_BOUNDED_UNITS = 100
# Bounds need the inverse for all columns, at the head of every task.
_MOST_BOUNDED_COEFFICIENTS = 500
_LIMITS = (
    f"{say_count(math.log10(MOST_COMPILED_SUBSETS))} with a covariance criterion such as "
    f"'mahalanobis', and {MOST_PLAIN_SUBSETS:,} with any other"
)
_GAVE_UP = (
    "A proof is slow on this table, so the default search stopped short of one. To go on, name the "
    "search 'branch-and-bound', or give `time_limit`."
)


def enumerate_all(evaluator: Evaluator, space: SearchSpace) -> None:
    """Score every allowed subset once, in constant memory."""
    total, before = 10 ** min(log10_subsets(space), 300), evaluator.evaluations.n_evaluations
    evaluator.evaluations.stop_caching()
    batch = [space.keep] if space.allows(space.keep) else []
    for subset, last_units in _branches(space, evaluator.context.poll):
        if len(last_units) >= _ENOUGH_FOR_ONE_CALL:
            evaluator.neighbours(subset, last_units, forward=True)
        else:
            batch += [plus(subset, space.columns([unit])) for unit in last_units.tolist()]
        if len(batch) >= _BATCH:
            evaluator.score_each(batch)
            batch = []
        evaluator.report((evaluator.evaluations.n_evaluations - before) / total)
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
    evaluator.bound(bound)
    return bound


def branch_and_bound(evaluator: Evaluator, space: SearchSpace) -> None:
    """Narendra and Fukunaga's search, for a monotone criterion."""
    stack = [_Node(space.keep, space.units, bound_by_all(evaluator, space))]
    while stack:
        highest = max(node.bound for node in stack)
        evaluator.bound(highest)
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


class Exhaustive(Search):
    """Score every subset within the limits.

    It takes constant memory, and refuses more subsets than it could finish unless it has a budget.

    See Also
    --------
    BranchAndBound : The same proof from far fewer subsets, for a monotone criterion.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from tamiz import FeatureSelector
    >>> selector = FeatureSelector("mahalanobis", "exhaustive", n_features=3)
    >>> selector.fit(*load_wine(return_X_y=True)).result_.n_evaluations
    286
    """

    name = "exhaustive"
    _sorts_ties = True

    def run(self, evaluator: Evaluator, space: SearchSpace) -> None:
        form = _form(evaluator)
        _check_enumerable(evaluator, "Exhaustive search")
        if form is None:
            enumerate_all(evaluator, space)
        else:
            rounds = Rounds(evaluator, form, bounded=False, prunes=False)
            rounds.resume()
            rounds.run()
        evaluator.prove()

    def check(self, space: SearchSpace, has_budget: bool) -> None:
        if not has_budget:
            instead = "'sffs' (or 'branch-and-bound', if the criterion is monotone)"
            check_countable(space, MOST_COMPILED_SUBSETS, "Exhaustive search", instead, _LIMITS)


class BranchAndBound(Search):
    """Find the optimum without visiting most subsets. The criterion must be monotone, or BIC.

    Stopped early, it gives its best subset and an upper bound on the optimum. For few columns of
    hundreds, R2 and the Mahalanobis distance of two classes are also bounded by a perspective
    relaxation, which is far tighter there than a superset's score.

    See Also
    --------
    Exhaustive : The same proof for any criterion.
    Sequential : With ``floating=True``, usually as good a subset, and no proof.

    References
    ----------
    Narendra and Fukunaga (1977). A branch and bound algorithm for feature subset selection.

    Liu, Rosen, Zhong and Rudin (2023). OKRidge: scalable optimal k-sparse ridge regression.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from tamiz import FeatureSelector
    >>> selector = FeatureSelector("mahalanobis", "branch-and-bound", n_features=15)
    >>> result = selector.fit(*load_breast_cancer(return_X_y=True)).result_
    >>> round(result.best.score, 4), result.proven_optimal
    (13.3446, True)
    """

    name = "branch-and-bound"
    _sorts_ties = True
    # The evaluations after which it gives up, where nobody asked for it and there is no budget.
    _patience = math.inf

    def giving_up_after(self, n_evaluations: float) -> "BranchAndBound":
        search = BranchAndBound()
        search._patience = n_evaluations
        return search

    def check_criterion(self, criterion: str, tags: Tags) -> None:
        super().check_criterion(criterion, tags)
        if not (tags.monotone or tags.quadratic):
            raise InputError(
                "Branch and bound needs a monotone criterion, whose score never falls when a "
                "column is added, and this one is not. Use the search 'sffs' or 'exhaustive'; or "
                "the criterion 'mahalanobis', 'bhattacharyya', 'r2', 'bic' or 'consistency'; or "
                "a function that you declare monotone."
            )

    def run(self, evaluator: Evaluator, space: SearchSpace) -> None:
        form = _form(evaluator)
        # For very few of many columns, a bound costs more than the subsets that it could spare.
        depth = largest_affordable(space) - len(space.keep)
        if form is not None:
            bounded = depth > 3 and form.matrices.shape[1] <= _MOST_BOUNDED_COEFFICIENTS
            rounds = Rounds(evaluator, form, bounded, prunes=True)
            if not rounds.resume():
                evaluator.bound(rounds.upper_bound())
                _start_from_floating_search(evaluator, space, rescore=True)
            if not rounds.run(math.inf if evaluator.context.budget.is_limited else self._patience):
                evaluator.note(_GAVE_UP)
                return
        elif depth <= 2 or evaluator.tags.quadratic:
            _check_enumerable(evaluator, "Branch and bound")
            if depth > 2:
                _start_from_floating_search(evaluator, space, rescore=False)
            enumerate_all(evaluator, space)
        else:
            bound_by_all(evaluator, space)
            _start_from_floating_search(evaluator, space, rescore=False)
            branch_and_bound(evaluator, space)
        evaluator.prove()

    def check(self, space: SearchSpace, has_budget: bool) -> None:
        if len(space.units) > MOST_BOUNDED_UNITS and not has_budget:
            what = f"Branch and bound prunes too little among {len(space.units):,} columns. It"
            check_countable(space, MOST_COMPILED_SUBSETS, what, limit=_LIMITS)


def _form(evaluator: Evaluator) -> QuadraticForm | None:
    """The criterion's quadratic form. None if at most one unit is chosen, which needs none."""
    space = evaluator.space
    is_trivial = space.max_size <= len(space.keep) + 1 or not len(space.units)
    return None if is_trivial else evaluator.objective.quadratic_form()


def _check_enumerable(evaluator: Evaluator, what: str) -> None:
    if not (evaluator.context.budget.is_limited or evaluator.tags.quadratic):
        check_countable(evaluator.space, MOST_PLAIN_SUBSETS, what, limit=_LIMITS)


def _start_from_floating_search(evaluator: Evaluator, space: SearchSpace, rescore: bool) -> None:
    """A good subset to beat prunes most of the tree, and is what an early stop returns."""
    Sequential(floating=True).run(evaluator, space)
    evaluator.restart(rescore)
