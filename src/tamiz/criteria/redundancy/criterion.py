"""The criterion that needs no target."""

from dataclasses import replace
from typing import cast

import numpy as np

from tamiz.criteria.covariance import CovarianceCriterion
from tamiz.criteria.redundancy.design import Design
from tamiz.criteria.redundancy.explained import ExplainedVariance
from tamiz.criteria.redundancy.fewest import redundant_columns
from tamiz.criteria.redundancy.held_out import Judge
from tamiz.criteria.redundancy.stand_ins import all_as_stand_ins, find_stand_ins
from tamiz.data.table import Table
from tamiz.engine.context import FitContext
from tamiz.engine.objective import Objective, Subset
from tamiz.engine.outcome import Outcome
from tamiz.engine.space import SearchSpace
from tamiz.engine.tags import ANY_TARGET
from tamiz.utils.errors import check_number, counted
from tamiz.utils.parallel import Context

_SCORE = "The score is the share of all columns' variance that the kept ones explain."


class Redundancy(CovarianceCriterion):
    """The fewest columns from which each of the others can be rebuilt. It needs no target.

    A column is dropped if least squares on kept columns predicts it, on held-out rows, with an R2
    of `r2` or more. Cheaper columns are preferred, and `y`, if given, decides between near twins.

    With a size, it scores a subset by the share of all columns' variance that the subset explains.
    That never falls when a column is added, so branch and bound can prove the best subset.

    Parameters
    ----------
    r2 : float from 0 to 1, default=0.9
        How well each dropped column must be rebuilt.

    See Also
    --------
    tamiz.explain : Each dropped column's stand-ins, and each kept one's variance inflation factor.

    References
    ----------
    Harrell (2015). Regression Modeling Strategies, 2nd edition: redundancy analysis.

    McCabe (1984). Principal variables.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from tamiz import FeatureSelector
    >>> FeatureSelector("redundancy").fit_transform(load_iris().data).shape
    (150, 3)
    """

    name = "redundancy"
    tags = replace(CovarianceCriterion.tags, tasks=ANY_TARGET, needs_target=False)
    quick_columns = 50, 50  # most subsets explain nearly all, so bounds are loose

    def __init__(self, r2: float = 0.9) -> None:
        self.r2 = r2

    def check(self, table: Table) -> None:
        super().check(table)
        check_number("r2", self.r2, 0, 1)

    def n_terms(self, table: Table) -> int:
        return min(int((table.n_levels - 1).clip(1).sum()), table.n_rows)

    def _bind(self, table: Table, context: Context) -> Objective:
        return ExplainedVariance(Design.of(table, context))

    def choose(self, table: Table, space: SearchSpace, context: FitContext) -> Outcome | None:
        """Drop every column that the rest rebuild. None if a size or cost limit needs a search."""
        self.check(table)
        if space.sized:
            return None
        design = Design.of(table, context)
        dropped = redundant_columns(table, design, space, self.r2, context)
        kept = tuple(column for column in space.everything if column not in dropped)
        if not space.allows(kept):
            if context.stop_reason == "completed":
                return None
            kept, dropped = space.nearest_allowed(kept, -space.unit_costs), {}
        outcome = Outcome(
            kept,
            ExplainedVariance(design).score(kept),
            stop_reason=context.stop_reason,
            stand_ins=dropped,
            inflation_factors=_inflation_factors(design, kept),
        )
        return self._noted(outcome)

    def annotated(
        self, found: Outcome, table: Table, objective: Objective, context: FitContext
    ) -> Outcome:
        design, kept = cast(ExplainedVariance, objective).design, np.array(found.subset, np.int64)
        dropped = {}
        if len(kept) and found.stop_reason == "completed":
            judge = Judge(design, table.rows, self.r2, context)
            others = np.setdiff1d(np.arange(table.n_columns), kept)
            for column, error in zip(others.tolist(), judge.errors(kept, others), strict=True):
                dropped[column] = find_stand_ins(judge, column, kept) or all_as_stand_ins(
                    design, column, kept, min(float(error), 1.0)
                )
        factors = _inflation_factors(design, found.subset)
        return self._noted(replace(found, stand_ins=dropped, inflation_factors=factors))

    def _noted(self, outcome: Outcome) -> Outcome:
        notes, fits = [_SCORE], [found.r2 for found in outcome.stand_ins.values()]
        if n_short := sum(not found.reaches(self.r2) for found in outcome.stand_ins.values()):
            notes.append(
                f"The limits leave {counted(n_short, 'dropped column')} with a held-out R2 below "
                f"{self.r2:g}. The lowest is {min(fits):.3f}."
            )
        elif fits:
            notes.append(
                f"Kept columns rebuild each dropped one with a held-out R2 of {min(fits):.3f} or "
                "more."
            )
        elif outcome.stop_reason == "completed" and not outcome.search:
            notes.append(f"No candidate could be dropped with a held-out R2 of {self.r2:g}.")
        return replace(outcome, notes=(*notes, *outcome.notes))


def _inflation_factors(design: Design, kept: Subset) -> dict[int, float]:
    return dict(zip(kept, design.inflation_factors(np.array(kept, np.int64)).tolist(), strict=True))
