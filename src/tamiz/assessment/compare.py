"""Run several methods under the same folds, and recommend one."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from time import time as clock
from typing import Any

import pandas as pd
from sklearn.base import clone
from sklearn.feature_selection import SelectorMixin

from tamiz.assessment.codegen import command_line, python_line
from tamiz.assessment.holdout import (
    CONSTANT,
    Judge,
    OwnMethod,
    Plan,
    candidate_models,
    fit_method,
    outer_folds,
    table_for,
)
from tamiz.assessment.leaderboard import OUT_OF_TIME, Standings, limit_for, run_all, was_unready
from tamiz.assessment.nested_cv import say_interval
from tamiz.assessment.presets import BASELINE, Lineup, by_name, checked_entries, sampled
from tamiz.data.diagnostics import diagnose
from tamiz.data.table import Table
from tamiz.data.target import Task
from tamiz.engine.budget import Stop
from tamiz.selection.selector import FeatureSelector
from tamiz.utils.capture import as_notes, capture_warnings, once_each, one_line, warn_again
from tamiz.utils.cluster import cluster_for, using_cluster
from tamiz.utils.display import NO_FORMULAS, ShowsFacts
from tamiz.utils.errors import InputError, check_jobs, check_number, listing, warn
from tamiz.utils.parallel import seed_from

_SHOWN = ["score", "low", "high", "difference", "size", "stability", "n_evaluations", "seconds"]

# The last fit may take as long as this many of its trials, even past the time limit.
_LEAST_TRIALS = 1.5
_MORE_TIME = "Raise `time_limit`."

__all__ = ["BASELINE", "Comparison", "compare"]

# The rest of the time limit is for fitting the recommended method on all rows.
_FOR_THE_FOLDS, _FOR_A_SAMPLES_FOLDS = 0.9, 0.6
# Starting worker processes would take much of a shorter time limit.
_LEAST_SECONDS_FOR_WORKERS = 20
_OPTIMISM = (
    "The recommended method's score is a little optimistic, since these folds also chose it."
)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(ShowsFacts):
    """The outcome of `tamiz.compare`. Every score is a mean over the same outer folds.

    Attributes
    ----------
    table : DataFrame
        Indexed by method, with ``"all columns"`` first. It has the honest `score` and its 95%
        interval (`low`, `high`); the paired `difference` from all columns and its interval
        (`difference_low`, `difference_high`); the mean `size`; the `stability`; `n_evaluations`
        and `seconds`, summed over the folds; and `error`, which is None unless the method failed.
    recommended : str or None
        None when nothing beats chance, or when selection does not help.
    reason : str
        Why that method, or why none.
    selector : estimator or None
        A copy of the recommended method, fitted on all rows.
    command : str or None
        The shell line that fits it, with ``FILE`` for the file and the flags that read it. None
        for a method that the command line cannot spell.
    python : str or None
        The Python line that fits it on `X` and `y`.
    chance_score : float
        The score of a constant prediction.
    scoring, model : str
    seed : int
        The `random_state` that repeats the comparison.
    seconds : float
    notes : list of str
    """

    table: pd.DataFrame
    recommended: str | None
    reason: str
    selector: Any
    command: str | None
    python: str | None
    chance_score: float
    scoring: str
    model: str
    seed: int
    seconds: float
    notes: list[str]

    def facts(self) -> list[tuple[str, str]]:
        """The recommendation in a few labelled lines of plain text. The table is not in them."""
        facts = [("Recommended", self.recommended or "nothing"), ("Why", self.reason)]
        if self.recommended is not None:
            row = self.table.loc[self.recommended]
            interval = say_interval((row["low"], row["high"]))
            facts.append(("Honest score", f"{self.scoring} {row['score']:.4g}{interval}"))
            facts += self._kept()
        everything = self.table.loc[BASELINE, "score"]
        score = "no score" if math.isnan(everything) else f"{self.scoring} {everything:.4g}"
        facts.append(("All columns", score + self._difference()))
        facts.append(("No column", f"{self.chance_score:.4g}, by a constant prediction"))
        facts.append(("Model", self.model))
        lines = {"Command": self.command, "Python": self.python}
        facts += [(label, line) for label, line in lines.items() if line is not None]
        return facts + [("Note", note) for note in self.notes]

    def _difference(self) -> str:
        row = self.table.loc[self.recommended or BASELINE]
        if self.recommended is None or math.isnan(row["difference"]):
            return ""
        interval = say_interval((row["difference_low"], row["difference_high"]), "+.3g")
        return f"; the recommendation changes it by {row['difference']:+.3g}{interval}"

    def _kept(self) -> list[tuple[str, str]]:
        if not isinstance(self.selector, SelectorMixin):
            return []
        kept = self.selector.get_support()
        names = self.selector.get_feature_names_out()
        return [("Kept", f"{len(names):,} of {len(kept):,} columns: {listing(names, most=12)}")]

    def __repr__(self) -> str:
        shown = self.table[_SHOWN].to_string(na_rep="", float_format="{:.4g}".format)
        return f"{shown}\n\n{super().__repr__()}"

    def _repr_html_(self) -> str:
        shown = self.table[_SHOWN].to_html(
            na_rep="", float_format="{:.4g}".format, classes=NO_FORMULAS
        )
        return f"{shown}\n{super()._repr_html_()}"


@dataclass(frozen=True, eq=False)
class Advice:
    reason: str
    name: str | None = None
    fitted: Any = None


def advise(
    standings: Standings, methods: dict[str, Any], whole: Table, deadline: float, n_jobs: int | None
) -> Advice:
    """The first choice that can be fitted on all rows. The folds may hold only a sample of them."""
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
            if fitted is None and judge.table is not whole:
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
    reason = f"It is the smallest {kind} within one standard error of the best, {best}."
    if name == best:
        reason = f"It has the best score, and no smaller {kind} is within one standard error."
    if kind == "extraction":
        reason += " No selection comes as close."
    elif standings.table.loc[name, "difference"] <= 0:
        reason += " Selection does not help the score here: what it gains is fewer columns."
    models = Counter(trial.verdict.model for trial in trials if trial.verdict.model != CONSTANT)
    model, count = models.most_common(1)[0]
    return f"{reason} Its model was {model} in {count:,} of {len(trials):,} folds."


def _why_all(standings: Standings) -> str:
    if standings.late or standings.cut_short:
        return f"No selection that was found in time does as well as all columns. {_MORE_TIME}"
    if len(standings.trials) == 1:
        return "Only all columns have a score, so there is nothing to compare."
    return (
        "Selection does not help: no smaller set of columns scores within one standard error of "
        "the best. Keep all columns."
    )


def _why_none(standings: Standings) -> str:
    if not standings.trials:
        return (
            f"No method ended in time. {_MORE_TIME}" if standings.late else "Every method failed."
        )
    if standings.late or standings.cut_short:
        return f"Nothing that was found in time beats chance. {_MORE_TIME}"
    reason = "No method beats chance"
    if not standings.informed:
        return f"{reason}: the columns tell nothing about the target, or the rows are too few."
    reason += " by this scoring, although some predictions follow the target. Try another "
    if standings.plan.judge.table.target.is_classification:
        return reason + "`scoring`, such as 'balanced_accuracy' for unequal classes."
    return reason + "`model`, or transform a skewed target."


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
    time: Any = None,
    adjust_for: Any = None,
    weight_type: str | None = None,
    independent_rows: bool = False,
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
    groups, sample_weight, time : array-like, optional
        As for `FeatureSelector.fit`. They hold in the outer folds and in the inner ones.
    nominal, task, adjust_for, weight_type, independent_rows : optional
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
        check_number("time_limit", time_limit)
    started, limit = clock(), math.inf if time_limit is None else time_limit
    check_jobs(n_jobs)
    entries = [] if methods is None else checked_entries(methods)
    seed, reading = (
        seed_from(random_state),
        {
            "nominal": nominal,
            "task": task,
            "adjust_for": adjust_for,
            "weight_type": weight_type,
            "independent_rows": independent_rows,
        },
    )
    cv = list(cv) if isinstance(cv, Iterator) else cv
    with capture_warnings() as captured, using_cluster():
        if limit < _LEAST_SECONDS_FOR_WORKERS and cluster_for(n_jobs) is None:
            n_jobs = 1
        whole = table_for(
            [method for _, method in entries],
            X,
            y,
            {"groups": groups, "sample_weight": sample_weight, "time": time},
            **reading,
        )
        diagnose(whole)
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
    warn_again(doubts := once_each(captured))
    notes = as_notes(doubts)
    # The folds' doubts are many and mostly about methods that lost, so they are only noted.
    notes += _captured_in_folds(standings)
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
        seconds=clock() - started,
        notes=notes if fitted is None else [_OPTIMISM, *notes],
    )


def _reading(method: Any, reading: dict[str, Any]) -> Any:
    """The method, such that on its own it would read the table as the comparison did."""
    if not isinstance(method, OwnMethod):
        return method
    given = {key: own for key, own in reading.items() if own is not None and own is not False}
    return clone(method).set_params(
        **{key: given[key] for key in given.keys() & method.get_params()}
    )


def _warn_of_losses(standings: Standings) -> None:
    errors = standings.table["error"].dropna()
    for name, error in errors[errors != OUT_OF_TIME].items():
        warn(f"{name} failed: {error}")
    if late := listing(standings.late, most=len(errors)):
        warn(f"The time limit left no room for {late}.")
    if names := listing(standings.cut_short, most=len(standings.trials)):
        warn(f"The time limit cut short the search of {names}, which may score better with more.")


def _captured_in_folds(standings: Standings) -> list[str]:
    """The first line of each warning, after the methods that gave it."""
    sources: dict[str, list[str]] = {}
    for name, trials in standings.trials.items():
        for _, text in once_each([], [trial.captured for trial in trials]):
            sources.setdefault(text.partition("\n")[0], []).append(name)
    return [f"{', '.join(names)}: {text}" for text, names in sources.items()]
