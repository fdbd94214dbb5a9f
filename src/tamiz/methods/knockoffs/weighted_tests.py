"""Tests of each column given the others, with tails weighted by what the tests leave unused.

Such a test reads only the part of a column that the others do not predict. Whether the target
follows the predictable part, beyond a sparse fit without the column, is independent evidence. It
often shows that a column is missed, and with which sign. So it can weight the test's two tails
without changing the test's level.

Genovese, Roeder and Wasserman (2006). False discovery control with p-value weighting.
Biometrika 93(3).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from tamiz.stats.corrections import adjusted
from tamiz.stats.score_test import log_chi_squared_tail, log_p_values
from tamiz.stats.terms import Terms
from tamiz.utils.arrays import Bools, Floats

# The weights aim at effects whose z-score would be borderline, in a tenth of the columns.
_BORDERLINE, _PRIOR_SHARE = 2.5, 0.1
_EVEN_SHARE = 0.2

NEARLY_DETERMINED = 0.01
"""The own share below which a column is all but a function of the others."""


class Hints(NamedTuple):
    """By term of length 1, the evidence that its test does not use.

    Attributes
    ----------
    slopes : ndarray
        Its predictable part times the residuals of a fit without it, in units of the noise.
    information : ndarray
        The squared length of as much of that part as the fit leaves.
    own_share : ndarray
        The squared length of the part that is tested.
    """

    slopes: Floats
    information: Floats
    own_share: Floats

    def tail_weights(self) -> Floats:
        """For the upper and the lower tail, by term: mostly the chance of an effect that way."""
        effects = _BORDERLINE / np.sqrt(self.own_share)
        log_ratios = np.outer([1, -1], effects * self.slopes) - effects**2 * self.information / 2
        chances = special.expit(log_ratios + math.log(_PRIOR_SHARE / 2))
        # A near copy of a true column gets a strong hint, and a test too weak to use it.
        chances = np.maximum(chances * (self.own_share >= NEARLY_DETERMINED), 1e-100)
        return np.asarray(_EVEN_SHARE + (1 - _EVEN_SHARE) * chances / chances.mean())


@dataclass(frozen=True, eq=False)
class WeightedTests:
    """Each field has one entry for each unit.

    Attributes
    ----------
    log_p_values : ndarray
        The natural logarithm of its p-value.
    log_weighted : ndarray
        The same, divided by the weight of the tail that its estimate lies in.
    weights : ndarray
        The mean weight of its tails. Their mean is 1.
    own_shares : ndarray
        The largest share of one of its terms that the other terms do not predict.
    """

    log_p_values: Floats
    log_weighted: Floats
    weights: Floats
    own_shares: Floats

    @classmethod
    def of(
        cls, terms: Terms, z_scores: Floats, own_shares: Floats, hints: Hints | None, pooled: bool
    ) -> Self:
        """From each term's test. A unit's terms are uncorrelated if they may be `pooled`."""
        is_testable = own_shares > 0
        df = np.maximum(terms.total(is_testable.astype(np.int64)), 1)
        log_p = log_p_values(terms.highest(np.abs(z_scores))) + np.log(df)
        if pooled:
            log_p = np.where(df > 1, log_chi_squared_tail(terms.total(z_scores**2), df), log_p)
        firsts, tails = terms.starts[:-1], np.ones((2, len(df)))
        single = np.flatnonzero((terms.widths == 1) & is_testable[firsts])
        if hints is not None and len(single):
            tails[:, single] = Hints(*(field[firsts[single]] for field in hints)).tail_weights()
        observed = np.where(z_scores[firsts] > 0, *tails)
        return cls(log_p, log_p - np.log(observed), tails.mean(axis=0), terms.highest(own_shares))

    @classmethod
    def either(cls, each: Sequence[Self]) -> Self:
        """The tests against several terms of the target, by Bonferroni."""
        return cls(
            np.min([tests.log_p_values for tests in each], axis=0) + math.log(len(each)),
            np.min([tests.log_weighted for tests in each], axis=0) + math.log(len(each)),
            np.mean([tests.weights for tests in each], axis=0),
            np.max([tests.own_shares for tests in each], axis=0),
        )

    def no_lower_than(self, other: Self) -> Self:
        """With the larger of two tests' p-values, and these weights."""
        rise = np.maximum(other.log_p_values - self.log_p_values, 0)
        return replace(
            self, log_p_values=self.log_p_values + rise, log_weighted=self.log_weighted + rise
        )

    def discoveries(self, rate: float) -> Bools:
        """Weighted Benjamini-Hochberg, with the null units' weight estimated (Ramdas et al. 2019).

        The estimate counts the p-values above `rate`, which holds up better under dependence than
        the usual half (Blanchard and Roquain 2009). Only half of its gain is taken, which leaves a
        margin for tests that are exact only in large samples.
        """
        is_large = self.log_p_values > math.log(rate)
        null_weight = (self.weights.max() + self.weights[is_large].sum()) / (1 - rate)
        null_share = null_weight / self.weights.sum()
        null_share = max(null_share, math.sqrt(null_share))
        p_values = np.where(is_large, 1.0, np.exp(self.log_weighted) * null_share)
        return adjusted(p_values, "bh") <= rate
