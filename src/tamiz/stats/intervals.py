"""How sure a cross-validated score is, and how stable a selection."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from tamiz.data.rows import Fold
from tamiz.utils.arrays import Floats, Ints

CONFIDENCE = 0.95
_Z = float(special.ndtri((1 + CONFIDENCE) / 2))
_SHARES = ("accuracy", "balanced", "roc_auc", "f1", "precision", "recall", "jaccard", "average_p")
_UNBOUNDED = ("positive_likelihood_ratio", "mutual_info_score")


def mean_interval(values: Floats, folds: Sequence[Fold]) -> tuple[float, float]:
    """Nadeau and Bengio's (2003) interval for a mean over folds whose training rows overlap."""
    if len(folds) < 2:
        return math.nan, math.nan
    n_train, n_test = (sum(len(fold[side]) for fold in folds) for side in (0, 1))
    variance = (1 / len(folds) + n_test / n_train) * values.var(ddof=1)
    reach = special.stdtrit(len(folds) - 1, (1 + CONFIDENCE) / 2) * math.sqrt(variance)
    return float(values.mean() - reach), float(values.mean() + reach)


def score_interval(
    scores: Floats, folds: Sequence[Fold], scoring: str | None
) -> tuple[float, float]:
    """`mean_interval`, within the range of the scikit-learn scoring of this name."""
    low, high = mean_interval(scores, folds)
    if scoring is None or scoring in _UNBOUNDED or np.isnan(scores).any():
        return low, high
    if not scoring.startswith(_SHARES):
        return low, min(high, 0.0 if scoring.startswith("neg_") else 1.0)
    # Folds can agree by luck, as when all score 1; the rows still limit what they can prove.
    least, most = _wilson(float(scores.mean()), _n_tested(folds))
    return max(float(np.fmin(low, least)), 0.0), min(float(np.fmax(high, most)), 1.0)


def difference_interval(
    differences: Floats, folds: Sequence[Fold], scoring: str | None
) -> tuple[float, float]:
    """`mean_interval`; for a share, no narrower than the rows on which two models must differ."""
    low, high = mean_interval(differences, folds)
    if scoring is None or not scoring.startswith(_SHARES) or math.isnan(low):
        return low, high
    mean, count = float(differences.mean()), _n_tested(folds)
    reach = _Z * math.sqrt(abs(mean) * count + 1) / count
    return max(min(low, mean - reach), -1.0), min(max(high, mean + reach), 1.0)


def _n_tested(folds: Sequence[Fold]) -> int:
    return len(np.unique(np.concatenate([test for _, test in folds])))


def _wilson(share: float, count: int) -> tuple[float, float]:
    extra = _Z**2 / count
    centre, reach = share + extra / 2, math.sqrt(extra * (share * (1 - share) + extra / 4))
    return min((centre - reach) / (1 + extra), share), max((centre + reach) / (1 + extra), share)


def frequencies(selections: Sequence[Ints], n_columns: int) -> Floats:
    """By column, the share of the selections that hold it."""
    return np.bincount(np.concatenate(selections), minlength=n_columns) / len(selections)


def stability(selections: Sequence[Ints], n_columns: int) -> float:
    """Nogueira's (2018) index: 1 if all agree, about 0 by chance, NaN for none or all columns."""
    shares, count = frequencies(selections, n_columns), len(selections)
    kept = shares.mean()
    if count < 2 or kept in (0, 1):
        return math.nan
    return float(1 - count / (count - 1) * (shares * (1 - shares)).mean() / (kept * (1 - kept)))
