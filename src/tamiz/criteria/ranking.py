"""What the ranking filters share: each column is scored once."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np

from tamiz.criteria.base import Criterion, Kind
from tamiz.engine.objective import Ranking, Subset
from tamiz.engine.significance import Decision
from tamiz.support.arrays import Floats


class RankingCriterion(Criterion):
    kind: ClassVar[Kind] = "ranking"
    default_search: ClassVar[str] = "rank"


class ColumnScores(Ranking):
    """Fixed scores. `test` is picklable, and computes the p-values when they are first wanted."""

    def __init__(
        self,
        scores: Floats,
        test: Callable[[Decision | None], Floats],
        *,
        exact_p_values: bool = False,
        by_significance: bool = False,
    ) -> None:
        self.scores = scores
        self.exact_p_values = exact_p_values
        self.by_significance = by_significance
        self._test = test
        self._p_values: Floats | None = None

    def feature_scores(self, subset: Subset) -> Floats:
        return self.scores[np.array(subset, np.int64)]

    def p_values(self, decide: Decision | None = None) -> Floats:
        if self._p_values is None:
            self._p_values = self._test(decide)
        return self._p_values
