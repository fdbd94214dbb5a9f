"""Nested cross-validation: the whole selection is repeated in each outer fold."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from joblib.parallel import LokyBackend, get_active_backend

from tamiz.assessment import uncertainty
from tamiz.assessment.assessed import Assessment
from tamiz.assessment.judging import Judge, candidate_models
from tamiz.assessment.messages import as_notes, once_each
from tamiz.assessment.outer_folds import outer_folds
from tamiz.assessment.permuting import permutation_test
from tamiz.assessment.trials import (
    Plan,
    Trial,
    check_method,
    fit_method,
    reduced,
    table_for,
    try_method,
    with_sizes,
)
from tamiz.assessment.workers import can_split, spread
from tamiz.criteria.base import Criterion
from tamiz.data.doubts import warn_of_doubts
from tamiz.support.cluster import using_cluster
from tamiz.support.context import seed_from
from tamiz.support.errors import InputError, TamizWarning, check_count, check_jobs, warn
from tamiz.support.listening import listening, repeat

_BRIEF_SECONDS, _FEW_CELLS = 8.0, 10**6
_FEW_ROWS_PER_COLUMN = 10


def assess(
    selector: Any,
    X: Any,
    y: Any,
    *,
    model: Any = None,
    cv: Any = 5,
    scoring: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    permutations: int = 0,
    n_jobs: int | None = None,
    random_state: Any = None,
    verbose: bool = False,
) -> Assessment:
    """Say how well a selection will do on new rows, by repeating all of it in each fold.

    Parameters
    ----------
    selector : FeatureSelector, FeatureExtractor or scikit-learn transformer
        It is copied, never fitted or changed.
    X, y
    model : estimator or str, optional
        What predicts from the columns; a name is one of ``tamiz methods``. By default, the
        wrapper's or embedded criterion's own; else a linear model or nearest neighbours,
        whichever does better within each fold's training rows.
    cv : int, splitter, or iterable of (train, test) rows
        The outer folds. A count gives scikit-learn's usual ones, and grouped ones with `groups`.
    scoring : str or scorer, optional
        By default the criterion's own; else accuracy, or R2 for a numeric target.
    groups, sample_weight : array-like, optional
        As for `FeatureSelector.fit`. They hold in the outer folds and in the inner ones.
    permutations : int
        Repeat it all on this many shuffled targets, for a p-value.
    n_jobs : int, optional
        joblib workers for the folds and the permutations. -1 means all cores, if the work is
        long enough to pay for starting them.
    random_state : int, optional
        The seed for the permutations, and for whatever has none. By default, the selector's.
    verbose : bool
        Show progress on standard error.

    Returns
    -------
    Assessment

    Examples
    --------
    >>> import tamiz
    >>> from sklearn.datasets import load_wine
    >>> selector = tamiz.FeatureSelector("anova-f", n_features=4)
    >>> found = tamiz.assess(selector, *load_wine(return_X_y=True), model="lda")
    >>> found.interval[0] < found.score < found.all_features_score
    True
    """
    started = time.monotonic()
    check_method(selector, "selector")
    check_jobs(n_jobs)
    check_count("permutations (--permutations)", permutations or 0, least=0)
    own_seed = getattr(selector, "random_state", None)
    seed = seed_from(own_seed if random_state is None else random_state)
    cv = list(cv) if isinstance(cv, Iterator) else cv
    with listening() as heard, using_cluster():
        table = table_for([selector], X, y, groups, sample_weight)
        warn_of_doubts(table)
        model, scoring = _or_the_criterions(selector, model, scoring)
        judge = Judge(candidate_models(model, table, seed), table, scoring, seed)
        plan = Plan(judge, outer_folds(cv, table, judge.scoring, seed))
        fitted = fit_method(selector, table, None, seed, n_jobs=n_jobs, verbose=verbose)
        first, columns = reduced(fitted, judge)
        _check_rows_per_column(table.row_weights.sum(), len(columns))
        name = first.choose(columns, np.arange(table.n_rows)) if len(columns) else None
        tasks = [(selector, number) for number in range(len(plan.folds))]
        optimistic = [first.verdict(columns, fold, name).score for fold in plan.folds]
        jobs = None if n_jobs == -1 and _is_brief(plan, time.monotonic() - started) else n_jobs
        splittable = can_split(selector, jobs)
        answers = spread(_assess_fold, plan, tasks, jobs, "folds", verbose, splittable)
        found = _gather(plan, answers, optimistic, fitted)
        if permutations:
            scores, p_value = permutation_test(
                plan, selector, cv, found.score, permutations, n_jobs, verbose
            )
            found = replace(found, permutation_scores=scores, p_value=p_value)
    doubts = once_each(heard, [trial.heard for trial, _ in answers])
    repeat(doubts)
    notes = as_notes(doubts)
    return replace(found, notes=notes, seconds=time.monotonic() - started)


def _or_the_criterions(selector: Any, model: Any, scoring: Any) -> tuple[Any, Any]:
    criterion = getattr(selector, "criterion", None)
    if isinstance(criterion, Criterion):
        own_model = getattr(criterion, "estimator", None)
        scoring = getattr(criterion, "scoring", None) if scoring is None else scoring
    else:
        own_model = criterion if hasattr(criterion, "fit") else None
    return own_model if model is None else model, scoring


def _check_rows_per_column(n_rows: float, size: int) -> None:
    if n_rows <= _FEW_ROWS_PER_COLUMN * size:
        warn(
            f"There are only {n_rows / size:.3g} rows per chosen column. With "
            f"{_FEW_ROWS_PER_COLUMN} or fewer, a model often does better with fewer columns."
        )


def _is_brief(plan: Plan, seconds: float) -> bool:
    """Whether the folds, each about this long, would not repay the start of worker processes."""
    table = plan.judge.table
    return (
        isinstance(get_active_backend()[0], LokyBackend)
        and seconds * len(plan.folds) < _BRIEF_SECONDS
        and table.n_rows * table.n_columns <= _FEW_CELLS  # all columns were not yet timed
    )


def _assess_fold(plan: Plan, selector: Any, number: int, n_jobs: int | None) -> tuple[Trial, float]:
    """The selector's trial, and the score of all columns."""
    judge, fold = plan.judge, plan.folds[number]
    trial = with_sizes(try_method(selector, judge, fold, n_jobs=n_jobs), judge, fold)
    heard = list(trial.heard)
    if trial.result is not None and trial.result.stop_reason != "completed":
        heard.append((TamizWarning, "The search was stopped by its limit."))
    try:
        everything = try_method(None, judge, fold)
    except InputError as error:
        score = math.nan
        heard.append((TamizWarning, f"All columns have no score. {error}"))
    else:
        score = everything.verdict.score
        heard += everything.heard
    return replace(trial, result=None, heard=heard), score


def _gather(
    plan: Plan, answers: list[tuple[Trial, float]], optimistic: list[float], fitted: Any
) -> Assessment:
    judge, table, trials = plan.judge, plan.judge.table, [trial for trial, _ in answers]
    everything = np.arange(table.n_columns)
    chosen = [everything if trial.columns is None else trial.columns for trial in trials]
    folds = pd.DataFrame(
        {
            "score": [trial.verdict.score for trial in trials],
            "all_features_score": [score for _, score in answers],
            "optimistic_score": optimistic,
            "chance_score": plan.chance_scores(),
            "size": [trial.size for trial in trials],
            "model": [trial.verdict.model for trial in trials],
            "selected": [tuple(table.names[columns]) for columns in chosen],
        }
    ).rename_axis("fold")
    means = {name: float(folds[name].to_numpy().mean()) for name in folds.filter(like="score")}
    differences = (folds["score"] - folds["all_features_score"]).to_numpy()
    names = pd.Index(table.names, name="column", tupleize_cols=False)
    kept = fitted.get_support(indices=True) if hasattr(fitted, "get_support") else everything
    return Assessment(
        **means,
        interval=plan.interval(folds["score"].to_numpy()),
        difference=float(differences.mean()),
        difference_interval=plan.difference_interval(differences),
        stability=uncertainty.stability(chosen, table.n_columns),
        frequencies=pd.Series(uncertainty.frequencies(chosen, len(names)), names, name="frequency"),
        p_value=None,
        permutation_scores=(),
        by_size=_by_size(plan, trials),
        folds=folds,
        selector=fitted,
        selected=tuple(table.names[kept]),
        scoring=judge.scoring.name,
        model=judge.description,
        seed=judge.seed,
        seconds=math.nan,
        notes=[],
    )


def _by_size(plan: Plan, trials: list[Trial]) -> pd.DataFrame:
    sizes = sorted(set.intersection(*(set(trial.by_size) for trial in trials)))
    scores = (np.array([trial.by_size[size] for trial in trials]) for size in sizes)
    rows = [(own.mean(), *plan.interval(own)) for own in scores]
    index = pd.Index(sizes, np.int64, name="size")
    return pd.DataFrame(rows, index, ["score", "low", "high"], np.float64)
