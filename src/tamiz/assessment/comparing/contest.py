"""Run every method in every fold, within one time limit."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from tamiz.assessment.messages import one_line
from tamiz.assessment.trials import Plan, Trial, try_method
from tamiz.assessment.workers import n_at_once, spread
from tamiz.engine.budget import Stop
from tamiz.engine.result import Result
from tamiz.extraction.extractor import FeatureExtractor
from tamiz.selection.methods import as_criterion
from tamiz.selection.selector import FeatureSelector
from tamiz.support.errors import InputError

OUT_OF_TIME = "The time limit left no room for it."
# The rest of a trial's time is for judging what it found.
_FOR_THE_SEARCH = 0.8
# Most methods end long before their share does, so only this many of those that wait get one.
_MOST_WAITING = 3


@dataclass(frozen=True, eq=False)
class Attempt:
    """A trial without its search's result, which is large; or the error that came instead."""

    trial: Trial | None
    seconds: float
    error: str | None = None
    n_evaluations: float = math.nan
    was_stopped: bool = False


@dataclass(eq=False)
class _Contender:
    """A method that failed is spared its other folds, unless workers hold copies of it."""

    method: Any
    error: str | None = None


def run_all(
    plan: Plan, methods: dict[str, Any], deadline: float, n_jobs: int | None, verbose: bool
) -> dict[str, list[Attempt]]:
    """By name, a method's attempt in each fold. The method None keeps all columns.

    The deadline is a `time.time`, which is the only clock that workers share. A method that had
    nothing to show within its share tries again with all the time that the others have left.
    """
    attempts = _run_once(plan, methods, deadline, n_jobs, verbose)
    for name, method in methods.items():
        errors = {attempt.error for attempt in attempts[name]} - {None}
        if errors == {OUT_OF_TIME} and time.time() < deadline:
            attempts |= _run_once(plan, {name: method}, deadline, n_jobs, verbose)
    return attempts


def _run_once(
    plan: Plan, methods: dict[str, Any], deadline: float, n_jobs: int | None, verbose: bool
) -> dict[str, list[Attempt]]:
    n_folds = len(plan.folds)
    n_workers = n_at_once(len(methods) * n_folds, n_jobs)
    order = sorted(methods, key=lambda name: _may_be_slow(methods[name]))
    tasks = []
    for at, name in enumerate(order):
        contender = _Contender(methods[name])
        n_waiting = n_folds * min(len(order) - 1 - at, _MOST_WAITING)
        for number in range(n_folds):
            n_turns = math.ceil((n_folds - number + n_waiting) / n_workers)
            tasks.append((contender, number, deadline, _FOR_THE_SEARCH / n_turns))
    attempts = spread(_attempt, plan, tasks, n_jobs, "trials", verbose)
    return {name: attempts[order.index(name) * n_folds :][:n_folds] for name in methods}


def limit_for(method: Any, seconds: float) -> float | None:
    """The time limit that takes the place of a method's own, if it is the stricter one."""
    own = getattr(method, "time_limit", None)
    return seconds if seconds < (math.inf if own is None else own) else None


def was_unready(result: Result) -> bool:
    """Whether the time ran out before the criterion could score anything."""
    return result.stop_reason == "time_limit" and math.isnan(result.best.score)


def _may_be_slow(method: Any) -> bool:
    """A model's fit cannot be stopped, so it must not take the time of the quick methods."""
    if isinstance(method, FeatureSelector):
        with suppress(InputError):  # its trial will report that
            return as_criterion(method.criterion).name in ("wrapper", "embedded", "function")
    return not (method is None or isinstance(method, FeatureExtractor))


def _attempt(
    plan: Plan, own: _Contender, number: int, deadline: float, share: float, n_jobs: int | None
) -> Attempt:
    started, left = time.monotonic(), deadline - time.time()
    if own.error or left <= 0:
        return Attempt(None, 0.0, own.error or OUT_OF_TIME)
    try:
        trial = try_method(
            own.method, plan.judge, plan.folds[number], predict=True, n_jobs=n_jobs,
            time_limit=limit_for(own.method, share * left),
        )  # fmt: skip
    except Stop:
        own.error = OUT_OF_TIME
    except Exception as error:  # a method may fail with any kind of error
        own.error = f"{one_line(error)}."
    else:
        if (result := trial.result) is None:
            return Attempt(trial, trial.seconds)
        if not was_unready(result):
            was_stopped = result.stop_reason == "time_limit"
            trial = replace(trial, result=None)
            return Attempt(trial, trial.seconds, None, result.n_evaluations, was_stopped)
        own.error = OUT_OF_TIME
    return Attempt(None, time.monotonic() - started, own.error)
