"""mRMR and JMI: criteria made of the information in single columns and in pairs."""

from abc import abstractmethod
from functools import partial
from typing import Any, ClassVar

import numpy as np

from tamiz.criteria.base import Criterion
from tamiz.criteria.filters.gaps import Missing, distributes
from tamiz.criteria.filters.information.measures import JointInformation
from tamiz.criteria.filters.pair_sums import PairSums, Terms
from tamiz.data.binning import bin_rule
from tamiz.data.table import Table
from tamiz.engine.objective import Objective, Sizing, Subset
from tamiz.support.arrays import Floats, Ints
from tamiz.support.context import Context


class _Pairwise(Objective):
    """A score that depends on a subset's size, summed relevance and summed pair terms."""

    sizing: Sizing = "fixed"

    def __init__(self, information: JointInformation, terms: Terms, context: Context) -> None:
        columns = np.arange(len(information.binned.n_levels))
        self._relevance = information.relevance(columns, context)
        self._pairs = PairSums(terms, len(columns))

    @staticmethod
    @abstractmethod
    def formula(size: int, relevance: Any, pairs: Any) -> Any:
        """The score of two or more columns, from numbers or from arrays of them."""

    def score(self, subset: Subset) -> float:
        members = np.array(subset, np.int64)
        relevance = sum(self._relevance[members].tolist())
        return float(self._score(len(subset), relevance, self._pairs.within(members)))

    def additions(self, subset: Subset, candidates: Ints) -> Floats:
        return self._moves(subset, candidates, +1)

    def removals(self, subset: Subset, candidates: Ints) -> Floats:
        return self._moves(subset, candidates, -1)

    def _moves(self, subset: Subset, candidates: Ints, sign: int) -> Floats:
        members, towards = np.array(subset, np.int64), self._pairs.towards(subset)
        relevance = self._relevance[members].sum() + sign * self._relevance[candidates]
        pairs = towards[members].sum() / 2 + sign * towards[candidates]
        return np.asarray(self._score(len(subset) + sign, relevance, pairs))

    def _score(self, size: int, relevance: Any, pairs: Any) -> Any:
        return relevance if size == 1 else self.formula(size, relevance, pairs)


class _RelevanceLessRedundancy(_Pairwise):
    @staticmethod
    def formula(size: int, relevance: Any, pairs: Any) -> Any:
        return (relevance - pairs / (size - 1)) / size


class _MeanJointRelevance(_Pairwise):
    @staticmethod
    def formula(size: int, relevance: Any, pairs: Any) -> Any:
        return pairs / (size * (size - 1) / 2)


class _OnPairs(Criterion):
    def __init__(self, *, bins: int | None = None, missing: Missing = "distribute") -> None:
        self.bins = bins
        self.missing = missing

    def _information(self, table: Table, context: Context) -> JointInformation:
        rule = bin_rule(self.bins, table)
        return JointInformation(table, rule, context, spread=distributes(self.missing))


class MRMR(_OnPairs):
    """Minimum redundancy, maximum relevance: columns that tell of the target, not of each other.

    For `d` columns the score is ``(sum_j I(x_j; C) - sum_{i<j} I(x_i; x_j) / (d - 1)) / d``, in
    bits, and ``I(x; C)`` for one. Forward search on it gives the greedy order of Peng, Long and
    Ding (2005). Scores of different sizes do not compare, so `n_features` must be an int.

    Parameters
    ----------
    bins : int, optional
        The number of equal-frequency bins for a numeric column or target; one with no more
        distinct values than that keeps them. By default up to 10 values are kept, and more are
        put in 4 bins (6 from 1,080 rows, 8 from 2,560).
    missing : {"distribute", "separate"}, default="distribute"
        Share a gap among the known values by their frequencies, or treat it as a value.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from tamiz import FeatureSelector, criteria
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> FeatureSelector(criteria.MRMR(), n_features=3).fit(X, y).get_feature_names_out().tolist()
    ['alcohol', 'flavanoids', 'hue']
    """

    name: ClassVar[str] = "mrmr"

    def _bind(self, table: Table, context: Context) -> Objective:
        information = self._information(table, context)
        terms = partial(information.redundancy, context=context)
        return _RelevanceLessRedundancy(information, terms, context)


class JMI(_OnPairs):
    """Joint mutual information: columns whose pairs tell most about the target.

    The score is the mean of ``I(x_i, x_j; C)`` over the pairs, in bits, and ``I(x; C)`` for one
    column. It rewards a column that is useful only beside another. Scores of different sizes do
    not compare, so `n_features` must be an int.

    Parameters
    ----------
    bins : int, optional
        As for `MRMR`.
    missing : {"distribute", "separate"}, default="distribute"
        As for `MRMR`.

    Examples
    --------
    >>> import tamiz
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    >>> tamiz.score("jmi", X, y, [0]), tamiz.score("jmi", X, y, [0, 1])
    (0.0, 1.0)
    """

    name: ClassVar[str] = "jmi"

    def _bind(self, table: Table, context: Context) -> Objective:
        information = self._information(table, context)
        terms = partial(information.joint_relevance, context=context)
        return _MeanJointRelevance(information, terms, context)
