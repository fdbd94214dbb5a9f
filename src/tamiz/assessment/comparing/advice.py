"""Fit the method that the standings choose, and say why it is that one or none."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from tamiz.assessment.comparing.contest import OUT_OF_TIME, Clock, limit_for
from tamiz.assessment.comparing.entries import BASELINE
from tamiz.assessment.comparing.standings import Standings
from tamiz.assessment.judging import CONSTANT, summary
from tamiz.assessment.trials import fit_method
from tamiz.data.table import Table
from tamiz.engine.budget import Stop
from tamiz.support.errors import InputError, warn

# The last fit may have this share of the limit even when the folds overran theirs.
_LEAST_FOR_THE_FIT = 0.1


@dataclass(frozen=True, eq=False)
class Advice:
    reason: str
    name: str | None = None
    fitted: Any = None


def advise(
    standings: Standings, methods: dict[str, Any], table: Table, clock: Clock, n_jobs: int | None
) -> Advice:
    """The first choice that can be fitted on all of the table's rows."""
    choices = standings.choices()
    if not choices:
        return Advice(_why_none(standings))
    for name in choices:
        if name == BASELINE:
            return Advice(_why_all(standings))
        try:
            fitted = _fit(methods[name], table, standings.plan.judge.seed, clock, n_jobs)
        except Stop:
            warn(f"{name} was passed over, since the time limit stopped it on all rows.")
        except Exception as error:  # a method may fail with any kind of error
            warn(f"{name} was passed over, since it failed on all rows: {summary(error)}.")
        else:
            return Advice(_why(standings, name), name, fitted)
    return Advice("None of the best methods could be fitted on all rows.")


def _fit(method: Any, table: Table, seed: int, clock: Clock, n_jobs: int | None) -> Any:
    limit = limit_for(method, max(clock.left(), _LEAST_FOR_THE_FIT * clock.limit))
    fitted = fit_method(method, table, None, seed, n_jobs=n_jobs, time_limit=limit)
    if (result := getattr(fitted, "result_", None)) is None:
        return fitted
    if limit is not None and result.stop_reason == "time_limit":
        if not result.n_evaluations:
            raise Stop("time_limit")
        warn("The time limit stopped the last fit, so a run without it may keep other columns.")
    if not result.best.features:
        raise InputError("it kept no column")
    return fitted.set_params(time_limit=method.time_limit, n_jobs=method.n_jobs)


def _why(standings: Standings, name: str) -> str:
    trials, best = standings.trials[name], standings.best
    kind = "extraction" if trials[0].columns is None else "selection"
    reason = f"It is the smallest {kind} within one standard error of the best, {best}."
    if name == best:
        reason = f"It has the best score, and no smaller {kind} is within one standard error."
    if kind == "extraction":
        reason += " Selection does not help as much."
    models = Counter(trial.verdict.model for trial in trials if trial.verdict.model != CONSTANT)
    model, count = models.most_common(1)[0]
    return f"{reason} Its model was {model} in {count:,} of {len(trials):,} folds."


def _why_all(standings: Standings) -> str:
    if len(standings.trials) == 1:
        return "Only all columns have a score, so there is nothing to compare."
    return (
        "Selection does not help: no smaller set of columns scores within one standard error of "
        "the best. Keep all columns."
    )


def _why_none(standings: Standings) -> str:
    if not standings.trials:
        if OUT_OF_TIME in set(standings.table["error"]):
            return "No method ended in time. Raise time_limit= (--time-limit)."
        return "Every method failed."
    reason = "No method beats chance"
    if not standings.informed:
        return f"{reason}: the columns tell nothing about the target, or the rows are too few."
    reason += " by this scoring, although some predictions follow the target. Try another "
    if standings.plan.judge.table.target.is_classification:
        return reason + "scoring= (--scoring), such as 'balanced_accuracy' for unequal classes."
    return reason + "model= (--model), or transform a skewed target."
