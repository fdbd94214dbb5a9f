"""Run several methods under the same folds, and recommend one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from time import time as clock
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectorMixin

from tamiz.assessment.advice import advise
from tamiz.assessment.arguments import table_for, task_to_repeat, uses_learners, with_reading
from tamiz.assessment.codegen import python_line
from tamiz.assessment.command_line import command_line
from tamiz.assessment.holdout import Plan
from tamiz.assessment.judge import Judge, candidate_models
from tamiz.assessment.leaderboard import OUT_OF_TIME, Standings, run_all
from tamiz.assessment.nested_cv import say_baseline, say_interval
from tamiz.assessment.presets import BASELINE, Lineup, by_name, checked_entries
from tamiz.assessment.resampling import as_observed, lists_rows, outer_folds, sample_of
from tamiz.data.alerts.diagnostics import diagnose
from tamiz.data.targets.base import Task
from tamiz.methods.auto.second_reading import compare_readings
from tamiz.utils.capture import as_notes, capture_warnings, once_each, warn_again
from tamiz.utils.cluster import cluster_for, using_cluster
from tamiz.utils.display import NO_FORMULAS, ShowsFacts, score_name
from tamiz.utils.errors import check_jobs, check_number, listing, warn
from tamiz.utils.parallel import seed_from

_SHOWN = ["score", "low", "high", "difference", "size", "stability", "n_evaluations", "seconds"]

_MOST_ROWS = 10_000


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
        The score with no column: of a constant prediction, or of the `covariates` alone.
    scoring : str
    model : str
        What predicted. Of the default models, those that were chosen, the commonest first.
    seed : int
        The `random_state` that repeats the comparison.
    seconds : float
    notes : list of str
        What was found about the rows, and the warnings.
    alerts : list of str
        Those of the notes that put the whole answer in doubt, such as a likely leak.
    covariates : tuple
        The names in `adjust_for`. Every model also got these columns.

    See Also
    --------
    tamiz.compare : Makes one.
    tamiz.plot.comparison : Draws one.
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
    alerts: list[str] = field(default_factory=list)
    covariates: tuple[Any, ...] = ()

    def facts(self) -> list[tuple[str, str]]:
        """The recommendation in a few labelled lines of plain text. The table is not in them."""
        name, facts = score_name(self.scoring), [("Warning", alert) for alert in self.alerts]
        facts += [("Recommended", self.recommended or "nothing"), ("Why", self.reason)]
        if self.recommended is not None:
            row = self.table.loc[self.recommended]
            interval = say_interval((row["low"], row["high"]))
            facts.append(("Honest score", f"{name} {row['score']:.4g}{interval}"))
            facts += self._kept()
        everything = self.table.loc[BASELINE, "score"]
        score = "no score" if math.isnan(everything) else f"{name} {everything:.4g}"
        facts.append(("All columns", score + self._difference()))
        facts.append(("No column", f"{self.chance_score:.4g}, by {say_baseline(self.covariates)}"))
        facts.append(("Model", self.model))
        lines = {"Command": self.command, "Python": self.python}
        facts += [(label, line) for label, line in lines.items() if line is not None]
        return facts + [("Note", note) for note in self.notes if note not in self.alerts]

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
    gap: int | None = None,
) -> Comparison:
    """Assess several methods, and all columns, under the same folds, and recommend one.

    The recommendation is the smallest selection that is about as good as the best: within one
    standard error of its score, and within 5% of its lead over chance.

    Parameters
    ----------
    X, y : table and target
        As for `FeatureSelector.fit`.
    methods : mapping or list, optional
        Selectors, extractors, or any names from ``tamiz methods``; a mapping names them. They are
        copied, never fitted. By default, ``"auto"`` and a set of others that suits the table.
    model, cv, scoring : optional
        As for `assess`. By default, each fold's training rows choose the better of boosted trees
        and a penalised linear model for each method.
    groups, sample_weight, time : array-like, optional
        As for `FeatureSelector.fit`. They hold in the outer folds and in the inner ones.
    nominal, task, adjust_for, weight_type, independent_rows, gap : optional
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
        Each method's honest score, and the recommended one, fitted on all rows.

    See Also
    --------
    assess : The honest score of one method, in more detail.

    References
    ----------
    Breiman, Friedman, Olshen and Stone (1984). Classification and Regression Trees. Wadsworth.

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
    seed, rows = (
        seed_from(random_state),
        {"groups": groups, "sample_weight": sample_weight, "time": time},
    )
    reading = {
        "nominal": nominal,
        "task": task,
        "adjust_for": adjust_for,
        "weight_type": weight_type,
        "independent_rows": independent_rows,
        "gap": gap,
    }
    cv = list(cv) if isinstance(cv, Iterator) else cv
    with capture_warnings() as captured, using_cluster():
        if limit < _LEAST_SECONDS_FOR_WORKERS and cluster_for(n_jobs) is None:
            n_jobs = 1
        given = [method for _, method in entries]
        whole = table_for(given, X, y, rows, model, **reading)
        reading |= task_to_repeat(whole)
        alerts = [*diagnose(whole), *compare_readings(whole)]
        table = observed = as_observed(whole, cv, given, independent_rows)
        if not (entries or lists_rows(cv)):
            drawn = sample_of(observed, np.arange(observed.n_rows), _MOST_ROWS, seed)
            table = observed.take_rows(drawn) if len(drawn) < observed.n_rows else observed
        models = candidate_models(model, table, seed)
        as_default = not given or any(map(uses_learners, given))
        folds, checked_scoring = outer_folds(cv, table, scoring, seed, model, as_default)
        judge = Judge(models, table, checked_scoring, seed)
        plan = Plan(judge, folds)
        lineup = Lineup(table, folds, models, scoring, whole)
        named = by_name(entries, lineup) if entries else lineup.defaults()
        named = {name: with_reading(method, reading) for name, method in named.items()}
        deadline = started + limit * (_FOR_THE_FOLDS if table is observed else _FOR_A_SAMPLES_FOLDS)
        attempts = run_all(plan, {BASELINE: None} | named, deadline, n_jobs, verbose)
        standings = Standings(plan, attempts)
        _warn_of_losses(standings)
        advice = advise(standings, named, whole, started + limit, n_jobs)
    warn_again(warnings := once_each(captured))
    # The folds' warnings are many and mostly about methods that lost, so they are only noted.
    notes = [*whole.rows.notes, *as_notes(warnings), *_captured_in_folds(standings)]
    if table is not observed:
        notes.append(
            f"The methods were compared on {table.n_rows:,} of the {observed.n_rows:,} rows, drawn "
            "at random. Methods that you name are compared on all."
        )
    fitted = advice.fitted
    return Comparison(
        table=standings.table,
        recommended=advice.name,
        reason=advice.reason,
        selector=fitted,
        command=command_line(fitted, whole),
        python=None if fitted is None else python_line(fitted, whole),
        chance_score=standings.chance_score,
        scoring=judge.scoring.name,
        model=judge.describe(
            trial.verdict for all_folds in standings.trials.values() for trial in all_folds
        ),
        seed=seed,
        seconds=clock() - started,
        notes=notes if fitted is None else [_OPTIMISM, *notes],
        alerts=alerts,
        covariates=tuple(whole.names[judge.covariates]),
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
