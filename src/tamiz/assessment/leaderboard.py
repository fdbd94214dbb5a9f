"""Run every method of a comparison in every fold, and rank them by their held-out scores."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tamiz.assessment.arguments import criterion_of
from tamiz.assessment.holdout import Plan, Trial, try_method
from tamiz.assessment.presets import BASELINE
from tamiz.assessment.workers import n_at_once, spread
from tamiz.engine.budget import Stop
from tamiz.engine.one_se import MOST_LUCK, standard_error
from tamiz.engine.result import Result
from tamiz.engine.ties import beats, first_best, slack
from tamiz.extraction.extractor import FeatureExtractor
from tamiz.selection.selector import FeatureSelector
from tamiz.stats.intervals import stability
from tamiz.utils.arrays import Floats
from tamiz.utils.capture import one_line
from tamiz.utils.errors import InputError

OUT_OF_TIME = "The time limit left no room for it."
# The rest of a trial's time is for judging what it found.
_FOR_THE_SEARCH = 0.8
# Most methods end long before their share does, so only this many of those that wait get one.
_MOST_WAITING = 3

# The risk that any method at all seems to beat chance on noise.
_RISK = 0.01
_NUMBERS = (
    "score", "low", "high", "difference", "difference_low", "difference_high", "size", "stability",
    "n_evaluations", "seconds",
)  # fmt: skip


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
    """A method and its first error, after which this process skips its other folds."""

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
    given = getattr(method, "time_limit", None)
    return seconds if seconds < (math.inf if given is None else given) else None


def was_unready(result: Result) -> bool:
    """Whether the time ran out before the method had a score or a verdict to show."""
    has_nothing = math.isnan(result.best.score) and not (result.verdicts or result.paths)
    return result.stop_reason == "time_limit" and has_nothing


def _may_be_slow(method: Any) -> bool:
    """Whether a method trains models. Their fits cannot be stopped, so such methods run last."""
    if isinstance(method, FeatureSelector):
        with suppress(InputError):  # its trial will report that
            return criterion_of(method).tags.trains_models
    return not (method is None or isinstance(method, FeatureExtractor))


def _attempt(
    plan: Plan,
    contender: _Contender,
    number: int,
    deadline: float,
    share: float,
    n_jobs: int | None,
) -> Attempt:
    started, left = time.monotonic(), deadline - time.time()
    if contender.error or left <= 0:
        return Attempt(None, 0.0, contender.error or OUT_OF_TIME)
    try:
        trial = try_method(
            contender.method, plan.judge, plan.folds[number], predict=True, n_jobs=n_jobs,
            time_limit=limit_for(contender.method, share * left),
        )  # fmt: skip
    except Stop:
        contender.error = OUT_OF_TIME
    except Exception as error:  # a method may fail with any kind of error
        contender.error = f"{one_line(error)}."
    else:
        if (result := trial.result) is None:
            return Attempt(trial, trial.seconds)
        if not was_unready(result):
            was_stopped = result.stop_reason == "time_limit"
            trial = replace(trial, result=None)
            return Attempt(trial, trial.seconds, None, result.n_evaluations, was_stopped)
        contender.error = OUT_OF_TIME
    return Attempt(None, time.monotonic() - started, contender.error)


@dataclass(frozen=True, eq=False)
class Standings:
    """The methods' results in all folds. One that lacks a score in any fold is not ranked."""

    plan: Plan
    attempts: dict[str, list[Attempt]]

    @cached_property
    def trials(self) -> dict[str, list[Trial]]:
        return {
            name: [attempt.trial for attempt in attempts if attempt.trial]
            for name, attempts in self.attempts.items()
            if all(attempt.trial for attempt in attempts)
        }

    @cached_property
    def chance_score(self) -> float:
        return float(np.mean(self.plan.chance_scores()))

    @cached_property
    def table(self) -> pd.DataFrame:
        index = pd.Index(list(self.attempts), name="method")
        table = pd.DataFrame(map(self._row, index), index, _NUMBERS, np.float64)
        errors = [
            next((attempt.error for attempt in attempts if attempt.error), None)
            for attempts in self.attempts.values()
        ]
        return table.assign(error=pd.Series(errors, index, object))

    @cached_property
    def late(self) -> list[str]:
        """Those that have no score for lack of time."""
        return list(self.table.index[self.table["error"] == OUT_OF_TIME])

    @cached_property
    def cut_short(self) -> list[str]:
        """Those whose score is that of a search that the time limit stopped."""
        return [
            name
            for name in self.trials
            if any(attempt.was_stopped for attempt in self.attempts[name])
        ]

    @cached_property
    def above_chance(self) -> list[str]:
        """The methods that beat the empty set, if at least one does so significantly."""
        names = [name for name in self.trials if beats(self._mean(name), self.chance_score)]
        return names if set(names) & set(self.informed) else []

    @cached_property
    def informed(self) -> list[str]:
        """The methods whose predictions follow the target, allowing for how many were tried."""
        return [
            name
            for name, trials in self.trials.items()
            if self.plan.p_of_chance([trial.verdict for trial in trials]) * len(self.trials)
            <= _RISK
        ]

    @cached_property
    def best(self) -> str:
        """The method with the highest score. `above_chance` must not be empty."""
        names = self.above_chance
        return names[first_best(np.array([self._mean(name) for name in names]))]

    def choices(self) -> list[str]:
        """Those that are as good as the best but for luck, in the order in which to recommend them.

        Selections come first, from the smallest. An extraction still reads all columns, so it
        comes after keeping them as they are.
        """
        if not self.above_chance:
            return []
        best = self._scores(self.best)
        luck = min(standard_error(best), MOST_LUCK * (best.mean() - self.chance_score))
        close = [
            rival for rival in self.above_chance if not beats(best.mean() - luck, self._mean(rival))
        ]
        sizes = self.table["size"]
        close.sort(key=lambda name: (sizes[name], -float(f"{self._mean(name):.12g}")))
        n_varying = self.plan.judge.table.is_candidate.sum()
        extractions = [name for name in close if self.trials[name][0].columns is None]
        rest = [name for name in close if name not in extractions]
        selections = [name for name in rest if sizes[name] < n_varying]
        return selections + ([BASELINE] if len(selections) < len(rest) else extractions)

    def _scores(self, name: str) -> Floats:
        if name not in self.trials:
            return np.full(len(self.plan.folds), math.nan)
        return np.array([trial.verdict.score for trial in self.trials[name]])

    def _mean(self, name: str) -> float:
        return float(self._scores(name).mean())

    def _row(self, name: str) -> list[float]:
        plan, attempts = self.plan, self.attempts[name]
        seconds = sum(attempt.seconds for attempt in attempts)
        if name not in self.trials:
            return [*[math.nan] * (len(_NUMBERS) - 1), seconds]
        scores, trials = self._scores(name), self.trials[name]
        differences = scores - self._scores(BASELINE)
        chosen = [trial.columns for trial in trials if trial.columns is not None]
        selects = chosen and name != BASELINE
        return [
            scores.mean(),
            *plan.interval(scores),
            0.0 if abs(differences.mean()) <= slack(scores.mean()) else differences.mean(),
            *((0.0, 0.0) if name == BASELINE else plan.difference_interval(differences)),
            float(np.mean([trial.size for trial in trials])),
            stability(chosen, plan.judge.table.n_columns) if selects else math.nan,
            sum(attempt.n_evaluations for attempt in attempts),
            seconds,
        ]
