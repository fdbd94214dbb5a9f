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
# Against balanced accuracy on the same rows, ROC AUC varies as if from this share of them.
_AUC = 0.5
_EXPLAINED = ("r2", "explained_variance", "d2_tweedie")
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
    scores: Floats, folds: Sequence[Fold], scoring: str | None, counts: Floats
) -> tuple[float, float]:
    """`mean_interval`, within the range of the scikit-learn scoring of this name.

    Folds can agree by luck, as when all score 1. So the interval of a share is no narrower than
    Wilson's for the rows behind it, whose `independent_counts` by class are `counts`.
    """
    low, high = mean_interval(scores, folds)
    if scoring is None or scoring in _UNBOUNDED or np.isnan(scores).any():
        return low, high
    if scoring in _EXPLAINED and len(folds) > 1 and scores.max() < 1:
        least, most = _explained_interval(scores, folds, float(counts.sum()))
        return min(low, least), min(max(high, most), 1.0)
    if not scoring.startswith(_SHARES):
        return low, min(high, 0.0 if scoring.startswith("neg_") else 1.0)
    least, most = _wilson(float(scores.mean()), _n_trials(scoring, counts))
    return max(float(np.fmin(low, least)), 0.0), min(float(np.fmax(high, most)), 1.0)


def difference_interval(
    differences: Floats, folds: Sequence[Fold], scoring: str | None, counts: Floats
) -> tuple[float, float]:
    """`mean_interval`; for a share, no narrower than the rows on which two models must differ."""
    interval = mean_interval(differences, folds)
    return _for_shares(float(differences.mean()), interval, scoring, counts)


def _for_shares(
    mean: float, interval: tuple[float, float], scoring: str | None, counts: Floats
) -> tuple[float, float]:
    low, high = interval
    if scoring is None or not scoring.startswith(_SHARES) or math.isnan(low):
        return low, high
    count = _n_trials(scoring, counts)
    reach = _Z * math.sqrt(abs(mean) * count + 1) / count
    return max(min(low, mean - reach), -1.0), min(max(high, mean + reach), 1.0)


def _explained_interval(scores: Floats, folds: Sequence[Fold], count: float) -> tuple[float, float]:
    """The interval on the logarithm of the share left unexplained, which has a long upper tail.

    It is no narrower than so many normal rows make it.
    """
    logs, mean = np.log1p(-scores), float(scores.mean())
    low, high = mean_interval(logs, folds)
    # The mean of a log-normal share also depends on its variance, which is as unsure (Cox's term).
    freedom = len(folds) - 1
    by_variance = (
        special.stdtrit(freedom, (1 + CONFIDENCE) / 2) * logs.var(ddof=1) / math.sqrt(2 * freedom)
    )
    by_rows = 2 * _Z * math.sqrt(min(abs(mean), 1) / count)
    reach = min(max(math.hypot((high - low) / 2, by_variance), by_rows), 100)
    return 1 - (1 - mean) * math.exp(reach), 1 - (1 - mean) * math.exp(-reach)


def _n_trials(scoring: str, counts: Floats) -> float:
    """The size of the binomial sample whose share varies about as much as this score."""
    if scoring == "accuracy" or scoring.endswith(("_micro", "_weighted")):
        return float(counts.sum())
    if scoring.startswith(("roc_auc", "balanced")) or scoring.endswith("_macro"):
        # A mean over the classes, in which a rare one has as much say as a common one.
        return float(len(counts) ** 2 / (1 / counts).sum()) * (_AUC if "auc" in scoring else 1)
    return float(counts.min())


def _wilson(share: float, count: float) -> tuple[float, float]:
    extra = _Z**2 / count
    centre, reach = share + extra / 2, math.sqrt(extra * (share * (1 - share) + extra / 4))
    return min((centre - reach) / (1 + extra), share), max((centre + reach) / (1 + extra), share)


def jackknife_error(estimates: Floats) -> Floats:
    """The standard error from estimates that each left out one block of rows, along axis 0."""
    return np.asarray(np.sqrt(len(estimates) - 1) * estimates.std(axis=0))


def held_out_interval(
    score: float, left_out: Sequence[Floats], scoring: str | None, counts: Floats
) -> tuple[float, float]:
    """The interval of a score on one set of rows, by the jackknife, in the scoring's range.

    `left_out` has, for each division of the rows, the scores without each of its blocks. As in
    `score_interval`, a share's is no narrower than Wilson's.
    """
    if scoring in _EXPLAINED and max(score, *map(np.nanmax, left_out)) < 1:
        reach = min(_jackknife_reach([np.log1p(-scores) for scores in left_out]), 100)
        return 1 - (1 - score) * math.exp(reach), 1 - (1 - score) * math.exp(-reach)
    reach = _jackknife_reach(left_out)
    low, high = score - reach, score + reach
    if scoring is not None and scoring.startswith(_SHARES):
        least, most = _wilson(score, _n_trials(scoring, counts))
        return max(float(np.fmin(low, least)), 0.0), min(float(np.fmax(high, most)), 1.0)
    if scoring is None or scoring in _UNBOUNDED:
        return low, high
    return low, min(high, 0.0 if scoring.startswith("neg_") else 1.0)


def held_out_difference_interval(
    difference: float, left_out: Sequence[Floats], scoring: str | None, counts: Floats
) -> tuple[float, float]:
    """Like `held_out_interval`, for the difference of two scores on the same rows."""
    reach = _jackknife_reach(left_out)
    return _for_shares(difference, (difference - reach, difference + reach), scoring, counts)


def _jackknife_reach(left_out: Sequence[Floats]) -> float:
    """Half of Student's interval, by the division that gives the widest."""
    defined = (scores[np.isfinite(scores)] for scores in left_out)
    reaches = (
        float(special.stdtrit(len(scores) - 1, (1 + CONFIDENCE) / 2) * jackknife_error(scores))
        for scores in defined
        if len(scores) > 1
    )
    return max(reaches, default=math.nan)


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
