"""Run every method in every fold, within one time limit."""

import math
import time
from dataclasses import dataclass, replace
from typing import Any

from tamiz.assessment.judging import summary
from tamiz.assessment.trials import Plan, Trial, try_method
from tamiz.assessment.workers import n_at_once, spread
from tamiz.engine.budget import Stop

OUT_OF_TIME = "The time limit left no room for it."
# The rest of the limit is for fitting the recommended method on all rows.
_FOR_THE_FOLDS = 0.9
# The rest of a trial's time is for judging what it found.
_FOR_THE_SEARCH = 0.8
# Most methods end long before their share does, so only this many of those that wait get one.
_MOST_WAITING = 3


@dataclass(frozen=True)
class Clock:
    """It reads the wall clock, which is the only one that workers share."""

    started: float
    limit: float

    def left(self, share: float = 1.0) -> float:
        """The seconds until this share of the limit is spent."""
        return self.started + share * self.limit - time.time()


@dataclass(frozen=True, eq=False)
class Attempt:
    """A trial without its search's result, which is large; or the error that came instead."""

    trial: Trial | None
    seconds: float
    error: str | None = None
    n_evaluations: float = math.nan
    was_stopped: bool = False


def run_all(
    plan: Plan, methods: dict[str, Any], clock: Clock, n_jobs: int | None, verbose: bool
) -> dict[str, list[Attempt]]:
    """By name, a method's attempt in each fold. The method None keeps all columns."""
    n_folds = len(plan.folds)
    n_workers = n_at_once(len(methods) * n_folds, n_jobs)
    tasks = []
    for at, method in enumerate(methods.values()):
        n_waiting = n_folds * min(len(methods) - 1 - at, _MOST_WAITING)
        for number in range(n_folds):
            n_turns = math.ceil((n_folds - number + n_waiting) / n_workers)
            tasks.append((method, number, clock, _FOR_THE_SEARCH / n_turns))
    attempts = spread(_attempt, plan, tasks, n_jobs, "trials", verbose)
    return {name: attempts[at * n_folds : (at + 1) * n_folds] for at, name in enumerate(methods)}


def limit_for(method: Any, seconds: float) -> float | None:
    """The time limit that takes the place of a method's own, if it is the stricter one."""
    own = getattr(method, "time_limit", None)
    return seconds if seconds < (math.inf if own is None else own) else None


def _attempt(
    plan: Plan, method: Any, number: int, clock: Clock, share: float, n_jobs: int | None
) -> Attempt:
    started, left = time.monotonic(), clock.left(_FOR_THE_FOLDS)
    if left <= 0:
        return Attempt(None, 0.0, OUT_OF_TIME)
    try:
        trial = try_method(
            method, plan.judge, plan.folds[number], predict=True, n_jobs=n_jobs,
            time_limit=limit_for(method, share * left),
        )  # fmt: skip
    except Stop:
        return Attempt(None, time.monotonic() - started, OUT_OF_TIME)
    except Exception as error:  # a method may fail with any kind of error
        return Attempt(None, time.monotonic() - started, f"{summary(error)}.")
    if (result := trial.result) is None:
        return Attempt(trial, trial.seconds)
    was_stopped = result.stop_reason == "time_limit"
    if was_stopped and not result.n_evaluations:
        return Attempt(None, trial.seconds, OUT_OF_TIME)
    trial = replace(trial, result=None)
    return Attempt(trial, trial.seconds, None, result.n_evaluations, was_stopped)
