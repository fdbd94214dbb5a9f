"""Put a finished run in the user's terms: original columns, notes and warnings."""

import time
from functools import partial
from typing import Any

import numpy as np

from tamiz.engine.archive import Scored
from tamiz.engine.counting import log10_subsets
from tamiz.engine.evaluator import Evaluator
from tamiz.engine.objective import Ranking
from tamiz.engine.result import BestBySize, Result
from tamiz.searches.base import Search
from tamiz.selection.run import Run
from tamiz.support.arrays import Floats, Ints
from tamiz.support.errors import warn


def make_result(run: Run, evaluator: Evaluator, search: Search, chosen: Scored) -> Result:
    narrowed, archive, ledger = run.narrowed, evaluator.archive, evaluator.ledger
    columns, space = narrowed.columns, narrowed.space
    names = run.table.names[columns]
    shown = search._sizes_shown(space)
    scores = {size: score for size, score in archive.scores.items() if size and size in shown}
    best = BestBySize(archive.scores, archive.columns, columns, names)[len(chosen.subset)]
    trace = evaluator.moves if evaluator.moves.n_steps else evaluator.improvements
    kept = set(chosen.subset)
    entered = [column for column in {**trace.entered, **dict.fromkeys(kept)} if column in kept]

    doubts = []
    if ledger.n_nan:
        doubts.append(f"{ledger.n_nan:,} subset(s) scored NaN, and could not win.")
    if not chosen.subset and run.stop_reason == "completed":
        doubts.append("No column tells anything about the target by this method, so none is kept.")
        one_label = (run.table.n_levels == 1) & run.table.has_gaps
        if getattr(run.criterion, "missing", None) == "distribute" and one_label.any():
            doubts.append(
                "Some columns have one label and gaps. If a gap means no, use missing='separate' "
                "(--criterion-param missing=separate)."
            )
    elif not chosen.subset:
        doubts.append("The search stopped before it found a useful column, so none is kept.")
    for doubt in doubts if run.evaluator else evaluator.objective.notes:
        warn(doubt)
    proven = evaluator.proven and run.stop_reason == "completed"
    bound = evaluator.upper_bound
    return Result(
        best=best,
        best_by_size=BestBySize(scores, archive.columns, columns, names),
        criterion=run.criterion.name,
        search=search._name,
        task=run.table.target.task,
        optimistic=evaluator.objective.cross_validated,
        stop_reason=run.stop_reason,
        proven_optimal=proven,
        upper_bound=best.score if proven else None if bound is None else max(bound, best.score),
        n_evaluations=ledger.n_evaluations,
        log10_subsets=log10_subsets(space),
        _make_trace=partial(trace.frame, names),
        entry_order=tuple(columns[entered].tolist()),
        cv_scores={size: tuple(own.tolist()) for size, own in sorted(evaluator.cv_scores.items())},
        set_aside=narrowed.set_aside,
        copy_of=narrowed.copy_of,
        shortlisted=narrowed.shortlisted,
        cost=None if space.costs is None else space.cost(chosen.subset),
        seconds=time.monotonic() - run.budget.started,
        notes=[*evaluator.objective.notes, *narrowed.notes, *evaluator.notes, *run.notes, *doubts],
    )


def for_all_columns(run: Run, values: Floats | float, if_set_aside: float) -> Floats:
    """One value per column of the user's table; NaN for those that the shortlist left out."""
    expanded = np.full(run.table.n_columns, np.nan)
    expanded[list(run.narrowed.set_aside)] = if_set_aside
    expanded[run.narrowed.columns] = values
    return expanded


class PValues:
    """A permutation test costs far more than the ranking, so it waits until someone asks.

    Until then it holds the data. A pickle must not, so pickling runs the test.
    """

    def __init__(self, values: Floats, test: Ranking | None = None, columns: Ints | None = None):
        self._values, self._test, self._columns = values, test, columns
        if test is not None and test.exact_p_values:
            self.get()

    @property
    def is_ready(self) -> bool:
        return self._test is None

    def get(self) -> Floats:
        if (test := self._test) is not None:
            self._values[self._columns] = test.p_values()
            self._test = None
        return self._values

    def __reduce__(self) -> tuple[Any, ...]:
        return PValues, (self.get(),)
