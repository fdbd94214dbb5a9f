"""The two searches that prove their answer."""

import math

from tamiz.engine.counting import largest_affordable, say_count
from tamiz.engine.evaluator import Evaluator
from tamiz.engine.quadratic import QuadraticForm
from tamiz.engine.space import SearchSpace
from tamiz.engine.trace import Trace
from tamiz.searches.base import Search
from tamiz.searches.exact import plain
from tamiz.searches.exact.rounds import Rounds
from tamiz.searches.limits import check_countable
from tamiz.searches.sequential import Sequential
from tamiz.support.errors import InputError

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
    "search 'branch-and-bound', or give a time_limit (--time-limit)."
)


class Exhaustive(Search):
    """Score every subset within the limits.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from tamiz import FeatureSelector
    >>> selector = FeatureSelector("mahalanobis", "exhaustive", n_features=3)
    >>> selector.fit(*load_wine(return_X_y=True)).result_.n_evaluations
    286
    """

    _name = "exhaustive"

    def run(self, evaluator: Evaluator, space: SearchSpace) -> None:
        evaluator.archive.sorts_ties = True
        form = _form(evaluator)
        _check_enumerable(evaluator, "Exhaustive search")
        if form is None:
            plain.enumerate_all(evaluator, space)
        else:
            rounds = Rounds(evaluator, form, bounded=False, prunes=False)
            rounds.resume()
            rounds.run()
        evaluator.proven = True

    def _check(self, space: SearchSpace, has_budget: bool) -> None:
        if not has_budget:
            instead = "'sffs' (or 'branch-and-bound', if the criterion is monotone)"
            check_countable(space, MOST_COMPILED_SUBSETS, "Exhaustive search", instead, _LIMITS)


class BranchAndBound(Search):
    """Find the optimum without visiting most subsets. The criterion must be monotone, or BIC.

    Stopped early, it gives its best subset and an upper bound on the optimum.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from tamiz import FeatureSelector
    >>> selector = FeatureSelector("mahalanobis", "branch-and-bound", n_features=15)
    >>> result = selector.fit(*load_breast_cancer(return_X_y=True)).result_
    >>> round(result.best.score, 4), result.proven_optimal
    (13.3446, True)
    """

    _name = "branch-and-bound"
    # The evaluations after which it gives up, where nobody asked for it and there is no budget.
    _patience = math.inf

    def run(self, evaluator: Evaluator, space: SearchSpace) -> None:
        objective = evaluator.objective
        if not (objective.monotone or objective.is_quadratic):
            raise InputError(
                "Branch and bound needs a monotone criterion, whose score never falls when a "
                "column is added, and this one is not. Use the search 'sffs' or 'exhaustive'; or "
                "the criterion 'mahalanobis', 'bhattacharyya', 'r2', 'bic' or 'consistency'; or "
                "declare your function monotone, with criteria.Function(f, monotone=True)."
            )
        evaluator.archive.sorts_ties = True
        form = _form(evaluator)
        # For very few of many columns, a bound costs more than the subsets that it could spare.
        depth = largest_affordable(space) - len(space.keep)
        if form is not None:
            bounded = depth > 3 and form.matrices.shape[1] <= _MOST_BOUNDED_COEFFICIENTS
            rounds = Rounds(evaluator, form, bounded, prunes=True)
            if not rounds.resume():
                evaluator.upper_bound = rounds.upper_bound()
                _start_from_floating_search(evaluator, space, rescore=True)
            if not rounds.run(math.inf if evaluator.ledger.budget.is_limited else self._patience):
                evaluator.notes.append(_GAVE_UP)
                return
        elif depth <= 2 or objective.is_quadratic:
            _check_enumerable(evaluator, "Branch and bound")
            if depth > 2:
                _start_from_floating_search(evaluator, space, rescore=False)
            plain.enumerate_all(evaluator, space)
        else:
            plain.bound_by_all(evaluator, space)
            _start_from_floating_search(evaluator, space, rescore=False)
            plain.branch_and_bound(evaluator, space)
        evaluator.proven = True

    def _check(self, space: SearchSpace, has_budget: bool) -> None:
        if len(space.units) > MOST_BOUNDED_UNITS and not has_budget:
            what = f"Branch and bound prunes too little among {len(space.units):,} columns. It"
            check_countable(space, MOST_COMPILED_SUBSETS, what, limit=_LIMITS)


def _form(evaluator: Evaluator) -> QuadraticForm | None:
    """With at most one unit to choose, one step of the criterion does it, with no matrix."""
    space = evaluator.space
    is_trivial = space.max_size <= len(space.keep) + 1 or not len(space.units)
    return None if is_trivial else evaluator.objective.quadratic_form()


def _check_enumerable(evaluator: Evaluator, what: str) -> None:
    if not (evaluator.ledger.budget.is_limited or evaluator.objective.is_quadratic):
        check_countable(evaluator.space, MOST_PLAIN_SUBSETS, what, limit=_LIMITS)


def _start_from_floating_search(evaluator: Evaluator, space: SearchSpace, rescore: bool) -> None:
    """A good subset to beat prunes most of the tree, and is what an early stop returns."""
    Sequential(floating=True).run(evaluator, space)
    evaluator.moves, evaluator.progress = Trace(), None
    archive = evaluator.archive
    for size in archive.scores if rescore else ():
        if max(space.min_size, 1) <= size <= space.max_size:
            archive.scores[size] = evaluator.objective.score(archive[size].subset)
