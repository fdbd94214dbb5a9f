"""The merit of a subset in CFS, from any measure of association."""

from collections.abc import Sequence
from functools import partial
from typing import Protocol

import numpy as np

from tamiz.criteria.filters.pair_sums import PairSums
from tamiz.engine.objective import Objective, Subset
from tamiz.support.arrays import Floats, Ints

_WEKA_ZERO = 1e-6
_TIE_DIGITS = 12


class Associations(Protocol):
    """How strongly columns go with the target and with each other, from 0 to 1."""

    @property
    def relevance(self) -> Floats: ...
    @property
    def notes(self) -> Sequence[str]: ...
    def between(self, anchor: int, columns: Ints) -> Floats: ...


class Merit(Objective):
    """``sum_j U(x_j, C) / sqrt(sum_i sum_j U(x_i, x_j))``."""

    def __init__(
        self, associations: Associations, weka_zero_rule: bool, locally_predictive: bool
    ) -> None:
        relevance, between = associations.relevance, associations.between
        if weka_zero_rule:
            relevance = np.where(relevance < _WEKA_ZERO, 0.0, relevance)
            between = partial(_zero_as_one, associations)
        self.notes = associations.notes
        self._relevance = relevance
        self._pairs = PairSums(between, len(relevance))
        self._weka_zero_rule = weka_zero_rule
        self._locally_predictive = locally_predictive

    def score(self, subset: Subset) -> float:
        columns = np.array(subset, np.int64)
        redundancy = len(subset) + 2 * self._pairs.within(columns)
        return float(self._relevance[columns].sum() / np.sqrt(redundancy))

    def additions(self, subset: Subset, candidates: Ints) -> Floats:
        return self._after_moves(subset, candidates, +1)

    def removals(self, subset: Subset, candidates: Ints) -> Floats:
        return self._after_moves(subset, candidates, -1)

    def _after_moves(self, subset: Subset, candidates: Ints, sign: int) -> Floats:
        columns, sums = np.array(subset, np.int64), self._pairs.towards(subset)
        relevance = self._relevance[columns].sum() + sign * self._relevance[candidates]
        redundancy = len(subset) + sign + sums[columns].sum() + 2 * sign * sums[candidates]
        return np.asarray(relevance / np.sqrt(redundancy))

    def completed(self, subset: Subset) -> Ints:
        """By falling relevance, each column that is no closer to a chosen one than to the class."""
        if not self._locally_predictive:
            return super().completed(subset)
        relevance = self._relevance
        waiting = np.argsort(-relevance.round(_TIE_DIGITS), kind="stable")
        waiting = waiting[~np.isin(waiting, subset)]
        if not self._weka_zero_rule:
            waiting = waiting[relevance[waiting] > 0]

        def not_covered(by: int, columns: Ints) -> Ints:
            return columns[self._pairs.of(by, columns) <= relevance[columns] + 10.0**-_TIE_DIGITS]

        for chosen in subset:
            waiting = not_covered(chosen, waiting)
        added = []
        while len(waiting):
            added.append(int(waiting[0]))
            waiting = not_covered(added[-1], waiting[1:])
        return np.array(added, np.int64)


def _zero_as_one(associations: Associations, anchor: int, columns: Ints) -> Floats:
    terms = associations.between(anchor, columns)
    return np.where(terms < _WEKA_ZERO, 1.0, terms)
