"""Recommend one of the methods compared, fit it on all rows, and say why."""

from dataclasses import dataclass
from functools import partial
from time import time as clock
from typing import Any

from tamiz.assessment.evidence import linked_columns
from tamiz.assessment.holdout import fit_method
from tamiz.assessment.leaderboard import Standings, limit_for, was_unready
from tamiz.assessment.presets import BASELINE
from tamiz.data.table import Table
from tamiz.engine.budget import Stop
from tamiz.selection.selector import FeatureSelector
from tamiz.utils.capture import capture_warnings, one_line, warn_again
from tamiz.utils.errors import InputError, listing, warn

# The last fit may take as long as this many of its trials, even past the time limit.
_LEAST_TRIALS = 1.5
_MORE_TIME = "Raise `time_limit`."


@dataclass(frozen=True, eq=False)
class Advice:
    """The recommended method's name and fitted copy, if there is one, and the reason."""

    reason: str
    name: str | None = None
    fitted: Any = None


def advise(
    standings: Standings, methods: dict[str, Any], whole: Table, deadline: float, n_jobs: int | None
) -> Advice:
    """Recommend the best of the methods that can be fitted on the `whole` table."""
    choices, judge = standings.choices(), standings.plan.judge
    if not choices:
        return Advice(_why_none(standings))
    for name in choices:
        if name == BASELINE:
            return Advice(_why_all(standings))
        fit = partial(_fit, methods[name], judge.seed, n_jobs)
        least = _LEAST_TRIALS * max(trial.seconds for trial in standings.trials[name])
        try:
            fitted = fit(whole, max(deadline - clock(), least))
            if fitted is None and judge.table.n_rows < whole.n_rows:
                warn("The time limit let the recommended method be fitted only on the rows drawn.")
                fitted = fit(judge.table, least)
        except Exception as error:  # a method may fail with any kind of error
            warn(f"{name} was passed over, since it failed on all rows: {one_line(error)}.")
            continue
        if fitted is None:
            return Advice(f"The time ran out while {name}, the choice, was fitted. {_MORE_TIME}")
        return Advice(_why(standings, name), name, fitted)
    return Advice("None of the best methods could be fitted on all rows.")


def _fit(method: Any, seed: int, n_jobs: int | None, table: Table, seconds: float) -> Any:
    """A fitted copy, or None if the time runs out with nothing to show."""
    limit = limit_for(method, seconds)
    try:
        with capture_warnings() as captured:
            fitted = fit_method(method, table, None, seed, n_jobs=n_jobs, time_limit=limit)
    except Stop:
        return None
    if isinstance(fitted, FeatureSelector):
        if was_unready(fitted.result_):
            return None
        if not fitted.result_.best.features:
            raise InputError("it kept no column")
        if limit is not None and fitted.result_.stop_reason == "time_limit":
            warn("The time limit stopped the last fit, so a run without it may keep other columns.")
        fitted.set_params(time_limit=method.time_limit, n_jobs=method.n_jobs)
    warn_again(captured)
    return fitted


def _why(standings: Standings, name: str) -> str:
    trials, best = standings.trials[name], standings.best
    kind = "extraction" if trials[0].columns is None else "selection"
    reason = f"It is the smallest {kind} that is about as good as the best, {best}."
    if name == best:
        reason = f"It has the best score, and no smaller {kind} is about as good."
    if kind == "extraction":
        reason += " No selection comes as close."
    elif standings.table.loc[name, "difference"] <= 0:
        reason += " Selection does not help the score here: what it gains is fewer columns."
    model = standings.plan.judge.describe(trial.verdict for trial in trials)
    return f"{reason} Its model was {model}."


def _why_all(standings: Standings) -> str:
    if standings.late or standings.cut_short:
        return f"No selection that was found in time does as well as all columns. {_MORE_TIME}"
    if len(standings.trials) == 1:
        return "Only all columns have a score, so there is nothing to compare."
    return (
        "Selection does not help: no smaller set of columns is about as good as the best. Keep "
        "all columns."
    )


def _why_none(standings: Standings) -> str:
    if not standings.trials:
        return (
            f"No method ended in time. {_MORE_TIME}" if standings.late else "Every method failed."
        )
    table, reason = standings.plan.judge.table, "No method beats chance"
    if standings.informed:
        reason += " by this scoring, although some predictions follow the target. Try another "
        if table.target.is_classification:
            return reason + "`scoring`, such as ROC AUC for unequal classes."
        return reason + "`model`" + ", or transform a skewed target" * table.target.is_plain + "."
    if standings.late or standings.cut_short:
        return f"Nothing that was found in time beats chance. {_MORE_TIME}"
    if linked := listing(table.names[linked_columns(table)]):
        return f"{reason} clearly on these folds, although a test links {linked} to the target."
    return f"{reason}: the columns tell nothing about the target, or the rows are too few."
