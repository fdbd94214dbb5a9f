"""The one-standard-error rule (Breiman, Friedman, Olshen and Stone 1984)."""

import math
from collections.abc import Mapping

from tamiz.engine.ties import beats
from tamiz.utils.arrays import Floats

MOST_LUCK = 0.05
"""With few rows nothing is clearly worse. So a default choice puts down to luck no more than this
share of a score's lead over chance."""


def standard_error(fold_scores: Floats) -> float:
    """The folds' standard deviation over the root of their number; 0 for a single fold."""
    count = len(fold_scores)
    return float(fold_scores.std(ddof=1)) / math.sqrt(count) if count > 1 else 0.0


def smallest_within_one_error(
    means: Mapping[int, float], best: int, best_fold_scores: Floats
) -> tuple[int, list[str]]:
    """The smallest size in `means` that is as good as the `best`, and a note if they differ."""
    least = float(best_fold_scores.mean()) - standard_error(best_fold_scores)
    close = [size for size, mean in means.items() if not beats(least, mean)]
    size = min([best, *close])
    note = f"The best score is at {best} columns; {size} are within one standard error of it."
    return size, [note] if size < best else []
