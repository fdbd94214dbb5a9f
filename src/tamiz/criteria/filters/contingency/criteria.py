"""The ranking criteria that score a column's table of bins against classes."""

from abc import abstractmethod
from functools import partial
from typing import ClassVar

from tamiz.criteria.filters.contingency.crosstabs import Crosstabs
from tamiz.criteria.filters.contingency.independence import IndependenceTest
from tamiz.criteria.filters.gaps import Missing
from tamiz.criteria.ranking import ColumnScores, RankingCriterion
from tamiz.data.mdl import CutCost
from tamiz.data.table import Table
from tamiz.support.arrays import Floats, Ints
from tamiz.support.context import Context


class _Contingency(RankingCriterion):
    tasks = ("classification",)
    _by_significance: ClassVar[bool] = False

    def __init__(self, *, missing: Missing = "distribute", cut_cost: CutCost = "candidates"):
        self.missing = missing
        self.cut_cost = cut_cost

    @staticmethod
    @abstractmethod
    def _statistic(crosstabs: Crosstabs, /) -> Floats: ...

    def _bind(self, table: Table, context: Context) -> ColumnScores:
        crosstabs = Crosstabs(table, self.missing, self.cut_cost, context)
        rescore = partial(self._rescore, self.missing, self.cut_cost, context)
        test = IndependenceTest(table, crosstabs.observed(), rescore, context)
        return ColumnScores(
            self._statistic(crosstabs),
            test,
            exact_p_values=not test.may_shuffle,
            by_significance=self._by_significance,
        )

    @classmethod
    def _rescore(
        cls, missing: Missing, cut_cost: CutCost, context: Context, table: Table, columns: Ints
    ) -> Floats:
        return cls._statistic(Crosstabs(table.select(columns), missing, cut_cost, context))


class InfoGain(_Contingency):
    """Information gain: the bits that a column tells about the class.

    ``G = H(C) - H(C|x)``, with a numeric column first cut into bins by the MDL rule.

    Parameters
    ----------
    missing : {"distribute", "separate"}, default="distribute"
        Share a column's gaps among its values in proportion, or count them as one more value.
    cut_cost : {"candidates", "rows"}, default="candidates"
        What naming a cut costs in the MDL rule; see `tamiz.MDLDiscretizer`.

    Examples
    --------
    >>> import tamiz
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> round(tamiz.score(tamiz.criteria.InfoGain(), X, y, ["flavanoids"]), 4)
    1.0151
    """

    name = "info-gain"
    _statistic = staticmethod(Crosstabs.information_gain)


class GainRatio(_Contingency):
    """Gain ratio: information gain over the column's own entropy.

    ``G / H(x)``, which does not favour a column for having many values.

    Parameters
    ----------
    missing, cut_cost
        As for `InfoGain`.

    Examples
    --------
    >>> import tamiz
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> round(tamiz.score(tamiz.criteria.GainRatio(), X, y, ["flavanoids"]), 4)
    0.5445
    """

    name = "gain-ratio"
    _statistic = staticmethod(Crosstabs.gain_ratio)


class SymmetricUncertainty(_Contingency):
    """Symmetric uncertainty: information gain on a scale from 0 to 1.

    ``2 G / (H(x) + H(C))``, which is 1 where the column and the class determine each other.

    Parameters
    ----------
    missing, cut_cost
        As for `InfoGain`.

    Examples
    --------
    >>> import tamiz
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> round(tamiz.score(tamiz.criteria.SymmetricUncertainty(), X, y, ["flavanoids"]), 4)
    0.5917
    """

    name = "symmetric-uncertainty"
    _statistic = staticmethod(Crosstabs.symmetric_uncertainty)


class ChiSquared(_Contingency):
    """Chi-squared: how far a column's bins are from independence of the class.

    Pearson's statistic with no continuity correction. Unlike scikit-learn's ``chi2``, which reads
    the values themselves as counts, it takes any numeric or nominal column. Given no size, the
    search ``"rank"`` keeps the significant columns.

    Parameters
    ----------
    missing, cut_cost
        As for `InfoGain`.

    Examples
    --------
    >>> import tamiz
    >>> X, y = [["a"]] * 10 + [["b"]] * 10, [0] * 10 + [1] * 10
    >>> tamiz.score(tamiz.criteria.ChiSquared(), X, y, [0])
    20.0
    """

    name = "chi-squared"
    _statistic = staticmethod(Crosstabs.chi_squared)
    _by_significance = True
