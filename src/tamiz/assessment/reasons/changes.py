"""What adding or removing each column does to the criterion's score."""

from typing import Any

import numpy as np

from tamiz.criteria.base import Criterion
from tamiz.data.table import Table
from tamiz.engine.evaluator import Evaluator
from tamiz.engine.space import SearchSpace
from tamiz.selection.methods import as_criterion
from tamiz.support.arrays import Bools, Floats
from tamiz.support.cluster import using_cluster
from tamiz.support.context import Context, seed_from


@using_cluster()
def changes(selector: Any, table: Table, kept: Bools) -> Floats:
    """`J` after the move, less `J` now. NaN for a constant, and beyond the shortlist."""
    criterion, result = as_criterion(selector.criterion), selector.result_
    moved = np.full(table.n_columns, np.nan)
    if criterion.kind != "subset":
        scores = getattr(selector, "feature_scores_", moved)
        return np.where(table.constant & ~kept, np.nan, np.where(kept, -scores, scores) + 0.0)
    numbers = np.arange(table.n_columns)
    searched = ~np.isin(numbers, list(result.set_aside))
    if result.shortlisted is not None:
        searched = np.isin(numbers, result.shortlisted)
    copies = np.isin(numbers, [at for at, twin in result.copy_of.items() if searched[twin]])
    with Context(selector.n_jobs, seed_from(selector.random_state)) as context:
        # Copies are scored apart: among the searched columns they could change J, by a ridge.
        for own in (searched, copies):
            if own.any():
                seen = own | kept
                moved[own] = _moves(criterion, table, seen, kept[seen], own[seen], context)
    return moved


def _moves(
    criterion: Criterion, table: Table, seen: Bools, kept: Bools, wanted: Bools, context: Context
) -> Floats:
    objective = criterion.bind(table.select(np.flatnonzero(seen)), context)
    evaluator = Evaluator(objective, SearchSpace(len(kept), 0, len(kept)), context=context)
    subset, scores = tuple(np.flatnonzero(kept).tolist()), np.empty(len(kept))
    for columns, forward in ((wanted & kept, False), (wanted & ~kept, True)):
        scores[columns] = evaluator.neighbours(subset, np.flatnonzero(columns), forward)
    return scores[wanted] - evaluator.score(subset)
