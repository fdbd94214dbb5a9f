"""From the attempts in the folds to the table, and from the table to a choice."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tamiz.assessment.comparing.chance import p_of_chance
from tamiz.assessment.comparing.contest import OUT_OF_TIME, Attempt
from tamiz.assessment.comparing.entries import BASELINE
from tamiz.assessment.trials import Plan, Trial
from tamiz.assessment.uncertainty import stability
from tamiz.engine.ties import beats, first_best, slack
from tamiz.support.arrays import Floats

# The risk that any method at all seems to beat chance on noise.
_RISK = 0.01
_NUMBERS = (
    "score", "low", "high", "difference", "difference_low", "difference_high", "size", "stability",
    "n_evaluations", "seconds",
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Standings:
    """A method counts only if it has a score in every fold."""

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
        """Those that outscore a constant, if the test clears at least one of them of luck."""
        names = [name for name in self.trials if beats(self._mean(name), self.chance_score)]
        return names if set(names) & set(self.informed) else []

    @cached_property
    def informed(self) -> list[str]:
        """The methods whose predictions follow the target, allowing for how many were tried."""
        return [
            name
            for name, trials in self.trials.items()
            if p_of_chance(self.plan, trials) * len(self.trials) <= _RISK
        ]

    @cached_property
    def best(self) -> str:
        """There must be one `above_chance`."""
        names = self.above_chance
        return names[first_best(np.array([self._mean(name) for name in names]))]

    def choices(self) -> list[str]:
        """Those within a standard error of the best, in the order in which to recommend them.

        Selections come first, from the smallest. An extraction still reads all columns, so it
        comes after keeping them as they are.
        """
        if not self.above_chance:
            return []
        scores = self._scores(self.best)
        error = scores.std(ddof=1) / math.sqrt(len(scores)) if len(scores) > 1 else 0.0
        close = [
            name
            for name in self.above_chance
            if not beats(float(scores.mean() - error), self._mean(name))
        ]
        sizes = self.table["size"]
        close.sort(key=lambda name: (sizes[name], -float(f"{self._mean(name):.12g}")))
        n_varying = (~self.plan.judge.table.constant).sum()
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
