"""One selection, from a table and the selector's settings to a result in the user's terms."""

import copy
import os
import time
from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tamiz.criteria.base import Method
from tamiz.data.table import Table
from tamiz.engine.budget import Budget
from tamiz.engine.checkpoint import Checkpoint, Outdated
from tamiz.engine.context import FitContext
from tamiz.engine.outcome import Outcome
from tamiz.engine.result import BestBySize, Choice, PValues, Result
from tamiz.engine.space import SearchSpace, log10_subsets
from tamiz.selection.constraints import make_space
from tamiz.selection.fingerprint import data_digest, describe, findings
from tamiz.selection.registry import as_criterion, as_method, as_search, check_covariates
from tamiz.selection.shortlist import Candidates, set_aside, shortlist, shortlister
from tamiz.utils.arrays import Floats, spread_over
from tamiz.utils.errors import InputError, check_choice, check_jobs, listing, warn
from tamiz.utils.native_threads import one_blas_thread
from tamiz.utils.parallel import seed_from
from tamiz.utils.progress import showing

_WATCHED_ROWS = 8
_UNREADY = "It stopped before any subset was scored, so the columns kept are arbitrary."
_VOID = "No error rate is guaranteed: `shortlist` chose the candidates by the rows that test them."
_NOTHING_FOUND = "This method finds no column worth keeping, so none is kept."
_NOTHING_YET = "The search stopped before it found a useful column, so none is kept."


@dataclass(frozen=True, eq=False)
class Selection:
    """What `fit` learns. The arrays have one value for each column of the user's table."""

    result: Result
    feature_scores: Floats | None = None
    p_values: PValues | None = None
    fit_model: Callable[[], Any] | None = None


def select(settings: Any, table: Table, budget: Budget) -> Selection:
    """Check the settings (a selector's parameters), and run the method that they describe."""
    check_choice("size_rule", settings.size_rule, ("best", "one-se"))
    check_jobs(settings.n_jobs)
    method = as_method(settings.criterion, settings.search)
    method.check(table)
    notes: list[str] = []
    space = make_space(
        table, settings.n_features, settings.keep, settings.feature_groups, settings.costs,
        settings.max_cost, notes,
    )  # fmt: skip
    ranking = shortlister(table, space, settings.shortlist, settings.shortlist_by)
    if table.covariates is not None:
        check_covariates(method)
    search = partial(_search, settings, method, table, space, ranking, notes)
    if settings.checkpoint is None:
        return search(budget, None)
    with closing(_open_checkpoint(settings, table, space, ranking)) as checkpoint:
        try:
            return search(copy.copy(budget), checkpoint)
        except Outdated:
            return search(budget, checkpoint)


def _search(
    settings: Any,
    method: Method,
    table: Table,
    space: SearchSpace,
    ranking: Any,
    notes: list[str],
    budget: Budget,
    checkpoint: Checkpoint | None,
) -> Selection:
    if checkpoint is not None:
        notes = [*notes, *checkpoint.notes]
    candidates = set_aside(table, space, method.tags)
    seed = seed_from(settings.random_state) if checkpoint is None else checkpoint.seed
    outcome = None
    with (
        FitContext(
            settings.n_jobs, seed, budget, checkpoint, settings.size_rule, type(settings)
        ) as context,
        showing(context.status, bool(settings.verbose)),
        context.until_stopped(),
    ):
        if ranking is not None:
            candidates = shortlist(table, candidates, settings.shortlist, ranking, context)
        outcome = _run(method, table, candidates, context)
    if outcome is None:
        subset = candidates.space.nearest_allowed((), np.zeros(len(candidates.columns)))
        warnings = (_UNREADY,) if set(subset).difference(candidates.hidden) else ()
        outcome = Outcome(subset, stop_reason=context.stop_reason, warnings=warnings)
    if outcome.guarantee is not None and candidates.shortlisted is not None:
        outcome = replace(outcome, guarantee=_VOID, warnings=(*outcome.warnings, _VOID))
    outcome = replace(outcome, notes=(*table.rows.notes, *outcome.notes, *candidates.notes, *notes))
    result = _as_result(outcome, method, table, candidates, time.monotonic() - budget.started)
    scores, test = outcome.feature_scores, outcome.p_values
    expand = partial(candidates.for_all_columns, fill=1.0)
    return Selection(
        result,
        None if scores is None else candidates.for_all_columns(scores, 0.0),
        None
        if test is None
        else PValues(test, _unless_changed(table, expand) if callable(test) else expand),
        outcome.fit_model if result.best.features else None,
    )


def _unless_changed(table: Table, expand: Callable[[Floats], Floats]) -> Callable[[Floats], Floats]:
    """A test that waits to be read still refers to the user's array, which may since be changed."""
    if table.is_sparse:  # that is a copy
        return expand
    rows = spread_over(table.n_rows, _WATCHED_ROWS)
    before = table.matrix[rows]

    def checked(p_values: Floats) -> Floats:
        if not np.array_equal(table.matrix[rows], before, equal_nan=True):
            raise InputError("X was changed in place after fit. Fit again to read its p-values.")
        return expand(p_values)

    return checked


def _run(method: Method, table: Table, candidates: Candidates, context: FitContext) -> Outcome:
    if len(candidates.columns):
        with one_blas_thread() if method.tags.uses_learners else nullcontext():
            outcome = method.run(table.select(candidates.columns), candidates.space, context)
        return _checked(outcome, method, candidates.space)
    tags, none = method.tags, np.empty(0)
    return Outcome(
        (),
        0.0,
        tags.default_search or "",
        feature_scores=none if tags.scores_columns else None,
        p_values=none if tags.has_p_values else None,
    )


def _checked(outcome: Outcome, method: Method, space: SearchSpace) -> Outcome:
    """With its subset in order. A method of the user's own may have ignored the limits."""
    subset = tuple(sorted(map(int, outcome.subset)))
    if len(set(subset)) < len(subset) or (
        subset and (subset[0] < 0 or subset[-1] >= space.n_columns)
    ):
        problem = f"are not distinct positions below {space.n_columns}"
    elif not space.allows(subset):
        problem = "break a limit of its `space`: the size, `keep`, `feature_groups` or `max_cost`"
    else:
        return replace(outcome, subset=subset)
    raise InputError(
        f"The method {method.name!r} chose the columns {listing(subset)}, which {problem}."
    )


def _as_result(
    outcome: Outcome, method: Method, table: Table, candidates: Candidates, seconds: float
) -> Result:
    """Number the columns as the user does, without the covariates that joined every subset."""
    columns, space, hidden = candidates.columns, candidates.space, candidates.hidden
    names = table.names[columns]
    kept = [column for column in outcome.subset if column not in hidden]
    best = Choice(tuple(columns[kept].tolist()), tuple(names[kept]), outcome.score)
    order = outcome.trace.entered if outcome.order is None else outcome.order
    is_kept = set(kept).__contains__
    warnings = list(outcome.warnings)
    if not kept:
        usual = _NOTHING_FOUND if outcome.stop_reason == "completed" else _NOTHING_YET
        warnings.insert(0, outcome.why_empty or usual)
    for warning in warnings:
        warn(warning)
    bound = best.score if outcome.proven_optimal else outcome.upper_bound
    return Result(
        best=best,
        best_by_size=BestBySize(outcome.size_scores, outcome.size_columns, columns, names, hidden),
        criterion=method.name,
        search=outcome.search,
        task=table.target.task,
        optimistic=method.tags.cross_validated,
        stop_reason=outcome.stop_reason,
        proven_optimal=outcome.proven_optimal,
        upper_bound=None if bound is None else max(bound, best.score),
        n_evaluations=outcome.n_evaluations,
        log10_subsets=log10_subsets(space),
        _make_trace=partial(outcome.trace.frame, names),
        entry_order=tuple(columns[list(filter(is_kept, dict.fromkeys([*order, *kept])))].tolist()),
        cv_scores={
            size - len(hidden): tuple(scores.tolist())
            for size, scores in sorted(outcome.cv_scores.items())
        },
        set_aside=candidates.set_aside,
        copy_of=candidates.copy_of,
        shortlisted=candidates.shortlisted,
        cost=None if space.costs is None else space.cost(outcome.subset),
        seconds=seconds,
        notes=[*outcome.notes, *warnings],
        verdicts=candidates.by_position(outcome.verdicts),
        paths=candidates.by_position(
            None if outcome.paths is None else list(map(tuple, outcome.paths.tolist()))
        ),
        stand_ins={
            int(columns[at]): found.renumbered(columns)
            for at, found in sorted(outcome.stand_ins.items())
        },
        inflation_factors={
            int(columns[at]): factor
            for at, factor in outcome.inflation_factors.items()
            if at not in hidden
        },
        guarantee=outcome.guarantee,
        model=outcome.model,
        scoring=outcome.scoring,
        all_features_score=outcome.all_features_score,
        chance_score=outcome.chance_score,
        scores_beside=dict(outcome.scores_beside),
    )


def _open_checkpoint(settings: Any, table: Table, space: SearchSpace, ranking: Any) -> Checkpoint:
    if not isinstance(settings.checkpoint, str | os.PathLike):
        raise InputError(f"`checkpoint` must be a path, not {settings.checkpoint!r}.")
    criterion = as_criterion(settings.criterion, settings.search)
    decisive = {
        "criterion": criterion,
        "search": None if settings.search is None else as_search(settings.search),
        "n_features": (space.min_size, space.max_size, space.sized),
        "keep": space.keep,
        "feature_groups": space.groups,
        "costs": space.costs,
        "max_cost": space.max_cost,
        "shortlist": (settings.shortlist, ranking),
        "size_rule": settings.size_rule,
        "random_state": settings.random_state,
    }
    if table.covariates is not None:
        decisive["adjust_for"] = table.covariates.positions
    found = findings(table, criterion)
    described = {name: describe(value) for name, value in (decisive | found).items()}
    # The default criterion and the named models are a release's own choice.
    may_be_ours = criterion.tags.trains_models or criterion.tags.uses_learners
    by_release = frozenset([*found, *["criterion"] * may_be_ours])
    seed = seed_from(settings.random_state)
    return Checkpoint(settings.checkpoint, data_digest(table), described, seed, by_release)
