"""One selection, from a table and the selector's settings to a result."""

import math
import os
from typing import Any

import numpy as np

from tamiz.data.table import Table
from tamiz.engine.archive import Scored
from tamiz.engine.budget import Budget, Stop
from tamiz.engine.checkpoint import Checkpoint
from tamiz.engine.evaluator import Evaluator
from tamiz.engine.objective import Objective, Ranking, Subset, plus
from tamiz.engine.significance import Decision
from tamiz.searches.base import Search
from tamiz.searches.steps import saturate
from tamiz.selection import narrowing, sizes
from tamiz.selection.fingerprint import data_digest, describe
from tamiz.selection.limits import make_space
from tamiz.selection.methods import as_criterion, as_search, check_pair, default_search
from tamiz.selection.progress import search_status, showing
from tamiz.support.arrays import Floats
from tamiz.support.context import Context, seed_from
from tamiz.support.errors import InputError, check_choice, check_jobs

_ARBITRARY = "The search stopped too early to rank the columns, so those kept are arbitrary."
_COMPLETED = (
    "The search stopped before it met the limits, so its last subset was brought within them by "
    "the scores of its last step."
)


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
        self._shortlister = narrowing.shortlister(
            table, self.space, settings.shortlist, settings.shortlist_by
        )
        self.narrowed = narrowing.set_aside(table, self.space, self.criterion.kind == "subset")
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
            self.narrowed = narrowing.shortlist(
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
        sizes.check(self.criterion, objective, search, self.space, self.settings.size_rule)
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
            subset = sizes.within_one_error(evaluator, subset)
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
