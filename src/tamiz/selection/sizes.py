"""The rules for choosing a size."""

import math

from tamiz.criteria.base import Criterion
from tamiz.engine.evaluator import Evaluator
from tamiz.engine.objective import Objective, Subset
from tamiz.engine.space import SearchSpace
from tamiz.engine.ties import beats
from tamiz.searches.base import Search
from tamiz.support.errors import InputError


def check(
    criterion: Criterion, objective: Objective, search: Search, space: SearchSpace, rule: str
) -> None:
    """Refuse to let a criterion choose a size that it cannot choose."""
    if objective.sizing == "fixed" and not (space.sized and space.min_size == space.max_size):
        raise InputError(
            f"The criterion {criterion.name!r} compares subsets of one size only. Give that size "
            "as a whole number in n_features (-k)."
        )
    is_bounded = space.sized or space.max_cost < math.inf or getattr(search, "min_gain", None)
    if objective.sizing == "grows" and not is_bounded:
        raise InputError(
            f"The criterion {criterion.name!r} always prefers more columns. Give a size in "
            "n_features (-k), a min_gain for a sequential search (--min-gain), or "
            "max_cost (--max-cost)."
        )
    if rule == "one-se" and not (objective.cross_validated or search._name == "eliminate"):
        raise InputError(
            f"size_rule='one-se' needs scores in folds, and {criterion.name!r} with the search "
            f"{search._name!r} has none. Use a wrapper or 'eliminate', or size_rule='best'."
        )


def within_one_error(evaluator: Evaluator, best: Subset) -> Subset:
    """The best subset of the smallest size whose score is within a standard error of the best."""
    archive, folds = evaluator.archive, evaluator.cv_scores
    if evaluator.objective.cross_validated and best:
        means = archive.scores
        folds[len(best)] = evaluator.objective.fold_scores(best)
    elif len(best) in folds:
        means = {size: float(scores.mean()) for size, scores in folds.items()}
    else:
        return best
    scores = folds[len(best)]
    error = scores.std(ddof=1) / math.sqrt(len(scores)) if len(scores) > 1 else 0.0
    least = means[len(best)] - error
    allowed = range(evaluator.space.min_size, len(best) + 1)
    size = next(size for size in allowed if size in means and not beats(least, means[size]))
    if size < len(best):
        evaluator.proven, evaluator.upper_bound = False, None
        evaluator.notes.append(
            f"The best score is at {len(best)} columns; {size} are within one standard error of it."
        )
    return archive[size].subset
