"""The one-standard-error rule (Breiman, Friedman, Olshen and Stone 1984)."""

import math
from collections.abc import Mapping

from tamiz.engine.ties import beats
from tamiz.utils.arrays import Floats


def standard_error(fold_scores: Floats) -> float:
    """The folds' standard deviation over the root of their number; 0 for a single fold."""
    count = len(fold_scores)
    return float(fold_scores.std(ddof=1)) / math.sqrt(count) if count > 1 else 0.0


def is_within_one_error(score: float, best_fold_scores: Floats) -> bool:
    """Whether a mean score is within one standard error of the best one."""
    return not beats(float(best_fold_scores.mean()) - standard_error(best_fold_scores), score)


def smallest_within_one_error(
    means: Mapping[int, float], best: int, best_fold_scores: Floats
) -> tuple[int, list[str]]:
    """The smallest size in `means` that is as good as the `best`, and a note if they differ."""
    close = [size for size, mean in means.items() if is_within_one_error(mean, best_fold_scores)]
    size = min([best, *close])
    note = f"The best score is at {best} columns; {size} are within one standard error of it."
    return size, [note] if size < best else []
