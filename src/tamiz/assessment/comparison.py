"""Run several methods under the same folds, and recommend one."""

import math
import time
from collections.abc import Iterator
from typing import Any

from sklearn.base import clone

from tamiz.assessment.comparing.advice import advise
from tamiz.assessment.comparing.compared import Comparison
from tamiz.assessment.comparing.contest import OUT_OF_TIME, run_all
from tamiz.assessment.comparing.entries import BASELINE, by_name, checked_entries
from tamiz.assessment.comparing.lineup import Lineup
from tamiz.assessment.comparing.sampling import sampled
from tamiz.assessment.comparing.spelling import command_line, python_line
from tamiz.assessment.comparing.standings import Standings
from tamiz.assessment.judging import Judge, candidate_models
from tamiz.assessment.messages import as_notes, once_each
from tamiz.assessment.outer_folds import outer_folds
from tamiz.assessment.trials import OwnMethod, Plan, table_for
from tamiz.data.doubts import warn_of_doubts
from tamiz.data.target import Task
from tamiz.support.cluster import cluster_for, using_cluster
from tamiz.support.context import seed_from
from tamiz.support.errors import check_jobs, check_number, listing, warn
from tamiz.support.listening import listening, repeat

__all__ = ["BASELINE", "Comparison", "compare"]

# The rest of the time limit is for fitting the recommended method on all rows.
_FOR_THE_FOLDS, _FOR_A_SAMPLES_FOLDS = 0.9, 0.6
# Starting worker processes would take much of a shorter time limit.
_LEAST_SECONDS_FOR_WORKERS = 20
_OPTIMISM = (
    "The recommended method's score is a little optimistic, since these folds also chose it."
)


def compare(
    X: Any,
    y: Any,
    *,
    methods: Any = None,
    model: Any = None,
    cv: Any = 5,
    scoring: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    nominal: Any = None,
    task: Task | None = None,
    time_limit: float | None = None,
    n_jobs: int | None = None,
    random_state: Any = None,
    verbose: bool = False,
) -> Comparison:
    """Assess several methods, and all columns, under the same folds, and recommend one.

    The recommendation is the smallest selection within one standard error of the best score.

    Parameters
    ----------
    X, y
    methods : mapping or list, optional
        Selectors, extractors, or the names of criteria and extractions; a mapping names them. They
        are copied, never fitted. By default, a set that suits the table.
    model : estimator or str, optional
        What predicts from the columns; a name is one of ``tamiz methods``. By default, a linear
        model or nearest neighbours, whichever does better within each fold's training rows.
    cv : int, splitter, or iterable of (train, test) rows
        The outer folds. A count gives scikit-learn's usual ones, and grouped ones with `groups`.
    scoring : str or scorer, optional
        By default accuracy, or R2 for a numeric target.
    groups, sample_weight : array-like, optional
        As for `FeatureSelector.fit`. They hold in the outer folds and in the inner ones.
    nominal, task : optional
        As for `FeatureSelector`. They hold for all methods.
    time_limit : float, optional
        Seconds for the whole. Searches get a share each, and methods that find no time left are
        reported as such. A model's fit in progress is waited for.
    n_jobs : int, optional
        joblib workers for the methods and folds. -1 means all cores. None are started for a time
        limit under 20 seconds.
    random_state : int, optional
        The seed for whatever has none.
    verbose : bool
        Show progress on standard error.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import tamiz
    >>> X, y = tamiz.datasets.make_xor(300, n_noise=2)
    >>> found = tamiz.compare(X, y, methods=["anova-f", "relieff"], model="knn", random_state=0)
    >>> found.recommended, found.command
    ('relieff', 'tamiz select FILE --criterion relieff -k 2')
    """
    if time_limit is not None:
        check_number("time_limit (--time-limit)", time_limit)
    started, limit = time.time(), math.inf if time_limit is None else time_limit
    check_jobs(n_jobs)
    entries = [] if methods is None else checked_entries(methods)
    seed, reading = seed_from(random_state), {"nominal": nominal, "task": task}
    cv = list(cv) if isinstance(cv, Iterator) else cv
    with listening() as heard, using_cluster():
        if limit < _LEAST_SECONDS_FOR_WORKERS and cluster_for(n_jobs) is None:
            n_jobs = 1
        whole = table_for([method for _, method in entries], X, y, groups, sample_weight, **reading)
        warn_of_doubts(whole)
        table = whole if entries else sampled(whole, cv, seed)
        models = candidate_models(model, table, seed)
        judge = Judge(models, table, scoring, seed)
        plan = Plan(judge, outer_folds(cv, table, judge.scoring, seed))
        lineup = Lineup(table, plan.folds, {} if model is None else models, scoring, whole.n_rows)
        named = by_name(entries, lineup) if entries else lineup.defaults()
        named = {name: _reading(method, reading) for name, method in named.items()}
        deadline = started + limit * (_FOR_THE_FOLDS if table is whole else _FOR_A_SAMPLES_FOLDS)
        attempts = run_all(plan, {BASELINE: None} | named, deadline, n_jobs, verbose)
        standings = Standings(plan, attempts)
        _warn_of_losses(standings)
        advice = advise(standings, named, whole, started + limit, n_jobs)
    repeat(doubts := once_each(heard))
    notes = as_notes(doubts)
    # The folds' doubts are many and mostly about methods that lost, so they are only noted.
    notes += _heard_in_folds(standings)
    if table is not whole:
        notes.append(
            f"The methods were compared on {table.n_rows:,} of the {whole.n_rows:,} rows, drawn at "
            "random. Methods that you name are compared on all."
        )
    fitted = advice.fitted
    return Comparison(
        table=standings.table,
        recommended=advice.name,
        reason=advice.reason,
        selector=fitted,
        command=command_line(fitted, whole.target.task),
        python=None if fitted is None else python_line(fitted, whole),
        chance_score=standings.chance_score,
        scoring=judge.scoring.name,
        model=judge.description,
        seed=seed,
        seconds=time.time() - started,
        notes=notes if fitted is None else [_OPTIMISM, *notes],
    )


def _reading(method: Any, reading: dict[str, Any]) -> Any:
    """The method, such that on its own it would read the table as the comparison did."""
    if not isinstance(method, OwnMethod):
        return method
    return clone(method).set_params(**{key: own for key, own in reading.items() if own is not None})


def _warn_of_losses(standings: Standings) -> None:
    errors = standings.table["error"].dropna()
    for name, error in errors[errors != OUT_OF_TIME].items():
        warn(f"{name} failed: {error}")
    if late := listing(standings.late, most=len(errors)):
        warn(f"The time limit left no room for {late}.")
    if names := listing(standings.cut_short, most=len(standings.trials)):
        warn(f"The time limit cut short the search of {names}, which may score better with more.")


def _heard_in_folds(standings: Standings) -> list[str]:
    """The first line of each warning, after the methods that gave it."""
    sources: dict[str, list[str]] = {}
    for name, trials in standings.trials.items():
        for _, text in once_each([], [trial.heard for trial in trials]):
            sources.setdefault(text.partition("\n")[0], []).append(name)
    return [f"{', '.join(names)}: {text}" for text, names in sources.items()]
