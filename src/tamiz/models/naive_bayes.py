"""Naive Bayes for a table of both numbers and categories."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import logsumexp
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils._param_validation import Interval
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from tamiz.utils.arrays import Array, Bools, Floats, Ints

_NUMBERS = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


@dataclass(frozen=True, eq=False)
class Likelihoods:
    """What naive Bayes learns. A block has one row per column, and NaN for a missing value.

    Attributes
    ----------
    log_priors : ndarray
        By class.
    means, variances : ndarray
        By column and class, for the columns that are not in `levels`.
    levels : dict
        For each categorical column, its sorted values, and their log chances by class and value.
    """

    log_priors: Floats
    means: Floats
    variances: Floats
    levels: dict[int, tuple[Floats, Floats]]

    @classmethod
    def learn(
        cls,
        block: Floats,
        categories: Bools,
        y: Ints,
        weights: Floats,
        alpha: float,
        var_smoothing: float,
    ) -> Self:
        """From training rows of positive weight. `y` holds class codes, and each has a row."""
        totals = np.bincount(y, weights)
        low, high = np.fmin.reduce(block, axis=1), np.fmax.reduce(block, axis=1)
        is_inner = (block > low[:, None]) & (block < high[:, None])
        levels = {
            column: _log_chances(block[column], y, weights, alpha)
            for column in np.flatnonzero(categories | ~is_inner.any(axis=1)).tolist()
        }
        pooled_means, pooled_variances = _moments(block, weights)
        by_class = [_moments(block[:, y == k], weights[y == k]) for k in range(len(totals))]
        means, variances = np.stack(by_class, axis=2)
        is_unknown = np.isnan(means)
        means = np.where(is_unknown, pooled_means[:, None], means)
        variances = np.where(is_unknown, pooled_variances[:, None], variances)
        variances += var_smoothing * pooled_variances[:, None]
        return cls(np.log(totals / totals.sum()), means, variances, levels)

    def of(self, column: int, values: Floats) -> Floats:
        """One column's log-likelihoods, by class and row; 0 for a missing value or a new level."""
        if column in self.levels:
            levels, log_chances = self.levels[column]
            places = np.searchsorted(levels, values)
            is_known = np.append(levels, np.nan)[places] == values
            return log_chances[:, np.where(is_known, places, -1)]
        means, variances = self.means[column, :, None], self.variances[column, :, None]
        terms = -0.5 * (np.log(2 * np.pi * variances) + (values - means) ** 2 / variances)
        return np.where(np.isnan(values), 0.0, terms)


def _moments(block: Floats, weights: Floats) -> Floats:
    """The mean and the variance of each column's known values; NaN where it has none."""
    shares = ~np.isnan(block) * weights
    with np.errstate(invalid="ignore"):
        shares /= shares.sum(axis=1, keepdims=True)
    known = np.nan_to_num(block)
    means = np.vecdot(shares, known)
    return np.array([means, np.vecdot(shares, (known - means[:, None]) ** 2)])


def _log_chances(values: Floats, y: Ints, weights: Floats, alpha: float) -> tuple[Floats, Floats]:
    """A column's levels, and their log chances in each class, followed by a 0 for any other."""
    known = ~np.isnan(values)
    levels, codes = np.unique(values[known], return_inverse=True)
    n_classes = int(y.max()) + 1
    cells = np.bincount(y[known] * len(levels) + codes, weights[known], n_classes * len(levels))
    counts = cells.reshape(n_classes, len(levels)) + alpha
    return levels, np.pad(np.log(counts / counts.sum(axis=1, keepdims=True)), ((0, 0), (0, 1)))


class MixedNB(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Naive Bayes with a normal likelihood for numbers and a categorical one for categories.

    The categories are a pandas frame's columns of dtype ``category``, and any column with at most
    two values in the training rows. A missing value, or a level that the training rows lack, is
    left out of its row's likelihood. The scale of a column does not matter.

    Parameters
    ----------
    alpha : float, default=1.0
        Added to the count of every level in every class (Laplace smoothing).
    var_smoothing : float, default=1e-9
        The share of a column's variance that is added to its variance in every class.

    Attributes
    ----------
    classes_ : ndarray
        The sorted class labels.

    See Also
    --------
    sklearn.naive_bayes.GaussianNB : Numbers only.
    sklearn.naive_bayes.CategoricalNB : Categories only.

    References
    ----------
    G. H. John and P. Langley, "Estimating continuous distributions in Bayesian classifiers",
    Uncertainty in Artificial Intelligence, 1995.

    Examples
    --------
    >>> import pandas as pd
    >>> from tamiz.models.naive_bayes import MixedNB
    >>> X = pd.DataFrame({"colour": pd.Categorical(["red", "red", "blue", "grey"])})
    >>> MixedNB().fit(X, ["hot", "hot", "cold", "cold"]).predict(X).tolist()
    ['hot', 'hot', 'cold', 'cold']
    """

    _parameter_constraints: ClassVar = {
        name: [Interval(Real, 0, None, closed="neither")] for name in ("alpha", "var_smoothing")
    }

    def __init__(self, alpha: float = 1.0, var_smoothing: float = 1e-9) -> None:
        self.alpha = alpha
        self.var_smoothing = var_smoothing

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the likelihoods. `sample_weight` holds frequencies."""
        self._validate_params()
        dtypes = X.dtypes if isinstance(X, pd.DataFrame) else ()
        self._categories = {
            position: dtype.categories
            for position, dtype in enumerate(dtypes)
            if isinstance(dtype, pd.CategoricalDtype)
        }
        X, y = validate_data(self, self._coded(X), y, **_NUMBERS)
        check_classification_targets(y)
        weights = _check_sample_weight(sample_weight, X, ensure_non_negative=True)
        rows = weights > 0
        self.classes_, codes = np.unique(y[rows], return_inverse=True)
        is_category = np.isin(np.arange(X.shape[1]), list(self._categories))
        self._likelihoods = Likelihoods.learn(
            X[rows].T, is_category, codes, weights[rows], self.alpha, self.var_smoothing
        )
        return self

    def predict(self, X: Any) -> Array:
        """The likeliest class of each row."""
        likeliest = self.predict_log_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def predict_proba(self, X: Any) -> Floats:
        """The probabilities, by row and class."""
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithms of the probabilities, by row and class."""
        check_is_fitted(self)
        X = validate_data(self, self._coded(X), reset=False, **_NUMBERS)
        joint = np.repeat(self._likelihoods.log_priors[:, None], len(X), axis=1)
        for column, values in enumerate(X.T):
            joint += self._likelihoods.of(column, values)
        return np.asarray(joint - logsumexp(joint, axis=0)).T

    def _coded(self, X: Any) -> Any:
        """`X` with each category as the codes that it had in training."""
        if not self._categories:
            return X
        frame = pd.DataFrame(X).copy()
        for position, categories in self._categories.items():
            if position < frame.shape[1]:  # `validate_data` reports a wrong number of columns
                codes = categories.get_indexer(frame.iloc[:, position])
                frame.isetitem(position, np.where(codes < 0, np.nan, codes))
        return frame

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
