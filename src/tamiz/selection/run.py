"""One selection, from a table and the selector's settings to a result."""

import math
import os
import time
from functools import partial
from typing import Any

import numpy as np

from tamiz.criteria.base import Criterion
from tamiz.data.table import Table
from tamiz.engine.archive import Scored
from tamiz.engine.budget import Budget, Stop
from tamiz.engine.checkpoint import Checkpoint
from tamiz.engine.evaluator import Evaluator
from tamiz.engine.objective import Objective, Ranking, Subset, plus
from tamiz.engine.result import BestBySize, Result
from tamiz.engine.space import SearchSpace, log10_subsets
from tamiz.engine.ties import beats
from tamiz.searches.base import Search
from tamiz.searches.sequential import saturate
from tamiz.selection.constraints import make_space
from tamiz.selection.fingerprint import data_digest, describe
from tamiz.selection.registry import as_criterion, as_search, check_pair, default_search
from tamiz.selection.shortlist import set_aside, shortlist, shortlister
from tamiz.stats.corrections import Decision
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.errors import InputError, check_choice, check_jobs, warn
from tamiz.utils.parallel import Context, seed_from
from tamiz.utils.progress import search_status, showing

_ARBITRARY = "The search stopped too early to rank the columns, so those kept are arbitrary."
_COMPLETED = (
    "The search stopped before it met the limits, so its last subset was brought within them by "
    "the scores of its last step."
)


def check(
    criterion: Criterion, objective: Objective, search: Search, space: SearchSpace, rule: str
) -> None:
    """Refuse to let a criterion choose a size that it cannot choose."""
    if objective.sizing == "fixed" and not (space.sized and space.min_size == space.max_size):
        raise InputError(
            f"The criterion {criterion.name!r} compares subsets of one size only. Give that size "
            "as a whole number in `n_features`."
        )
    is_bounded = space.sized or space.max_cost < math.inf or getattr(search, "min_gain", None)
    if objective.sizing == "grows" and not is_bounded:
        raise InputError(
            f"The criterion {criterion.name!r} always prefers more columns. Give a size in "
            "`n_features`, a `min_gain` for a sequential search, or "
            "`max_cost`."
        )
    if rule == "one-se" and not (objective.cross_validated or search._name == "eliminate"):
        raise InputError(
            f"`size_rule='one-se'` needs scores in folds, and {criterion.name!r} with the search "
            f"{search._name!r} has none. Use a wrapper or 'eliminate', or `size_rule='best'`."
        )


def within_one_error(evaluator: Evaluator, best: Subset) -> Subset:
    """The best subset of the smallest size whose score is within a standard error of the best."""
    archive, folds = evaluator.archive, evaluator.cv_scores
    if evaluator.objective.cross_validated and best:
        means = archive.scores
        folds[len(best)] = evaluator.objective.fold_scores(best)
    elif len(best) in folds:
        means = {size: float(scores.mean()) for size, scores in folds.items()}
    else:
        return best
    scores = folds[len(best)]
    error = scores.std(ddof=1) / math.sqrt(len(scores)) if len(scores) > 1 else 0.0
    least = means[len(best)] - error
    allowed = range(evaluator.space.min_size, len(best) + 1)
    size = next(size for size in allowed if size in means and not beats(least, means[size]))
    if size < len(best):
        evaluator.proven, evaluator.upper_bound = False, None
        evaluator.notes.append(
            f"The best score is at {len(best)} columns; {size} are within one standard error of it."
        )
    return archive[size].subset


class _Unready(Objective):
    """Stands in for a criterion whose preparation was stopped."""

    notes = ("It stopped before any subset was scored, so the columns kept are arbitrary.",)
    empty_score = math.nan

    def score(self, subset: Subset) -> float:
        return math.nan


class Run:
    """`settings` has the selector's parameters as attributes. Making a run checks them all."""

    def __init__(self, settings: Any, table: Table, budget: Budget) -> None:
        self.settings, self.table, self.budget = settings, table, budget
        self.notes: list[str] = []
        self.stop_reason = "completed"
        check_choice("size_rule", settings.size_rule, ("best", "one-se"))
        check_jobs(settings.n_jobs)
        self.criterion = as_criterion(settings.criterion)
        self.criterion.check(table)
        self.search: Search | None = None if settings.search is None else as_search(settings.search)
        if self.search is not None:
            check_pair(self.criterion, self.search)
        self.space = make_space(
            table, settings.n_features, settings.keep, settings.feature_groups, settings.costs,
            settings.max_cost, self.notes,
        )  # fmt: skip
        self._shortlister = shortlister(
            table, self.space, settings.shortlist, settings.shortlist_by
        )
        self.narrowed = set_aside(table, self.space, self.criterion.kind == "subset")
        self.evaluator: Evaluator | None = None

    def execute(self) -> tuple[Evaluator, Search, Scored]:
        """Search until the end, the budget's end or Ctrl-C, and choose within the limits."""
        checkpoint, seed = self._open_checkpoint()
        returned = None
        with (
            Context(self.settings.n_jobs, seed, self.budget.poll) as context,
            showing(lambda: search_status(self.evaluator), bool(self.settings.verbose)),
        ):
            try:
                returned = self._search(context, checkpoint)
            except Stop as stop:
                self.stop_reason = stop.reason
            except KeyboardInterrupt:
                self.stop_reason = "interrupted"
        self.budget.lift()
        evaluator = self.evaluator or Evaluator(_Unready(), self.narrowed.space)
        search = self.search or as_search(self.criterion.default_search)
        return evaluator, search, self._choose(evaluator, returned)

    def _search(self, context: Context, checkpoint: Checkpoint | None) -> Any:
        if self._shortlister is not None:
            self.narrowed = shortlist(
                self.table, self.narrowed, self.settings.shortlist, self._shortlister, context
            )
        table, space = self.table.select(self.narrowed.columns), self.narrowed.space
        search = self.search = self.search or default_search(self.criterion, table, space)
        search._check(space, self.budget.is_limited)
        if not table.n_columns:
            self.evaluator = Evaluator(_Nothing(), space)
            if self.criterion.kind != "subset":
                self.evaluator.feature_scores = np.empty(0)
            return None
        objective = self.criterion.bind(table, context)
        min_gain = getattr(search, "min_gain", None)
        check(self.criterion, objective, search, self.space, self.settings.size_rule)
        evaluator = self.evaluator = Evaluator(
            objective, space, budget=self.budget, checkpoint=checkpoint, context=context,
            min_gain=min_gain or 0.0,
        )  # fmt: skip
        returned = search.run(evaluator, space)
        if objective.sizing == "saturates" and not (space.sized or min_gain or evaluator.proven):
            saturate(evaluator, space)
        return returned

    def _choose(self, evaluator: Evaluator, returned: Any) -> Scored:
        space, archive = evaluator.space, evaluator.archive
        if returned is not None:
            subset = tuple(sorted(set(map(int, returned))))
            if not space.allows(subset):
                raise InputError(f"The search returned {subset}, which breaks a limit.")
        elif (best := archive.best) is not None and (
            best.subset or self.stop_reason == "completed"
        ):
            subset = best.subset
        else:
            subset = self._make_up(evaluator)
        if self.settings.size_rule == "one-se":
            subset = within_one_error(evaluator, subset)
        if self.stop_reason == "completed":
            for column in evaluator.objective.completed(subset):
                if column not in subset and space.allows(grown := plus(subset, [column])):
                    subset, evaluator.proven, evaluator.upper_bound = grown, False, None
        if len(subset) not in archive.scores or archive[len(subset)].subset != subset:
            archive.put(subset, evaluator.score(subset))
        if self.stop_reason == "completed" and evaluator.objective.cross_validated:
            for size in filter(None, archive.scores):
                evaluator.cv_scores[size] = evaluator.objective.fold_scores(archive[size].subset)
        return archive[len(subset)]

    def _make_up(self, evaluator: Evaluator) -> Subset:
        """The subset for a search that scored none within the limits."""
        if self.stop_reason != "completed":
            if evaluator.archive.best is None and self.evaluator is not None:
                self.notes.append(_ARBITRARY if np.isnan(evaluator.promise).all() else _COMPLETED)
            return evaluator.completion()
        if evaluator.ledger.n_nan:
            raise InputError("The criterion gave NaN for every subset within the limits.")
        raise InputError("The search scored no subset within the limits, and returned none.")

    def _open_checkpoint(self) -> tuple[Checkpoint | None, int]:
        settings, space = self.settings, self.space
        seed = seed_from(settings.random_state)
        if settings.checkpoint is None:
            return None, seed
        if not isinstance(settings.checkpoint, str | os.PathLike):
            raise InputError(f"checkpoint must be a path, not {settings.checkpoint!r}.")
        decisive = {
            "criterion": self.criterion,
            "search": self.search,
            "n_features": (space.min_size, space.max_size, space.sized),
            "keep": space.keep,
            "feature_groups": space.groups,
            "costs": space.costs,
            "max_cost": space.max_cost,
            "shortlist": (settings.shortlist, self._shortlister),
            "size_rule": settings.size_rule,
            "random_state": settings.random_state,
        }
        described = {name: describe(value) for name, value in decisive.items()}
        checkpoint = Checkpoint(settings.checkpoint, data_digest(self.table), described, seed)
        if checkpoint.resumed:
            self.notes.append("The search resumed from its checkpoint.")
        return checkpoint, checkpoint.seed


class _Nothing(Ranking):
    """The criterion when no column is left to search."""

    exact_p_values = True

    def feature_scores(self, subset: Subset) -> Floats:
        return np.empty(0)

    def p_values(self, decide: Decision | None = None) -> Floats:
        return np.empty(0)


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
                "Some columns have one label and gaps. If a gap means no, use `missing='separate'`."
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
