"""Nested cross-validation: the whole selection is repeated in each outer fold."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from time import monotonic
from typing import Any

import numpy as np
import pandas as pd
from joblib.parallel import LokyBackend, get_active_backend

from tamiz.assessment.arguments import (
    check_method,
    table_for,
    task_to_repeat,
    uses_learners,
    with_reading,
)
from tamiz.assessment.external import score_test_rows
from tamiz.assessment.holdout import Plan, Trial, fit_method, reduced, try_method, with_sizes
from tamiz.assessment.judge import Judge, Verdict, candidate_models
from tamiz.assessment.resampling import as_observed, outer_folds
from tamiz.assessment.workers import can_split, spread
from tamiz.criteria.base import BaseCriterion
from tamiz.data.alerts.diagnostics import diagnose
from tamiz.data.appending import append_test_rows
from tamiz.data.folds import make_folds
from tamiz.engine.ties import beats
from tamiz.methods.auto.second_reading import compare_readings
from tamiz.selection.selector import FeatureSelector
from tamiz.stats.intervals import CONFIDENCE, frequencies, stability
from tamiz.utils.arrays import Array, Floats
from tamiz.utils.capture import as_notes, capture_warnings, once_each, warn_again
from tamiz.utils.cluster import using_cluster
from tamiz.utils.display import ShowsFacts, score_name, score_title
from tamiz.utils.errors import (
    InputError,
    TamizWarning,
    check_count,
    check_jobs,
    counted,
    listing,
    warn,
)
from tamiz.utils.parallel import Context, seed_from

# The bands that Nogueira (2018) proposes.
STABLE, UNSTABLE = 0.75, 0.4
MOST_KEPT = 0.75
"""Past this share of the columns, the stability index speaks of the few that are dropped."""

_BRIEF_SECONDS, _FEW_CELLS = 8.0, 10**6
_FEW_ROWS_PER_COLUMN = 10


@dataclass(frozen=True, eq=False, repr=False)
class Assessment(ShowsFacts):
    """The outcome of `tamiz.assess`. Every score is a mean over the same outer folds.

    With `test` rows, the honest score is theirs. So are those of all columns and of none, the
    difference, their intervals, `scores_beside`, `scoring` and `model`.

    Attributes
    ----------
    score : float
        The honest score: each fold chose its own columns, without its held-out rows.
    interval : (float, float)
        A 95% interval for it.
    all_features_score : float
        The model's score with all columns; NaN if it cannot take them.
    difference : float
        `score` less `all_features_score`.
    difference_interval : (float, float)
        A 95% interval for that, from the paired folds.
    optimistic_score : float
        The score of the columns chosen on all rows, held-out ones too.
    chance_score : float
        The score with no column: of a constant prediction, or of the `covariates` alone.
    stability : float
        1 if all folds chose alike, about 0 if as by chance; NaN if they kept none or all.
    frequencies : Series
        By column, in the table's order, the share of the folds that chose it.
    p_value : float or None
        How often a shuffled target scores as well, if permutations were asked for.
    permutation_scores : tuple of float
    by_size : DataFrame
        Indexed by sizes that the search spanned in every fold: the held-out `score`, and its
        interval's `low` and `high`.
    folds : DataFrame
        One row per fold: `score`, `all_features_score`, `optimistic_score`, `chance_score`,
        `size`, `model` and the names `selected`.
    selector : estimator
        A copy of the selector, fitted on all rows.
    selected : tuple
        The names of the columns that it keeps. An extraction reads all columns.
    scoring : str
    model : str
        What predicted. Of the default models, those that the folds chose, the commonest first.
    seed : int
        The `random_state` that repeats the assessment.
    seconds : float
    notes : list of str
        What was found about the rows, and the warnings.
    alerts : list of str
        Those of the notes that put the whole answer in doubt, such as a likely leak.
    covariates : tuple
        The names in `adjust_for`. Every model also got these columns.
    held_out : tuple
        By fold, its held-out rows' targets and weights, and the predictions from the kept columns.
    scores_beside : dict of str to (float, float)
        Other scores, such as accuracy: the honest one, and that with all columns.
    n_test_rows : int
        How many `test` rows were scored.
    cross_validation : Assessment or None
        With `test` rows, the assessment on the first table alone.

    See Also
    --------
    tamiz.assess : Makes one.
    tamiz.plot.scores, tamiz.plot.score_by_size, tamiz.plot.stability : Draw one.
    """

    score: float
    interval: tuple[float, float]
    all_features_score: float
    difference: float
    difference_interval: tuple[float, float]
    optimistic_score: float
    chance_score: float
    stability: float
    frequencies: pd.Series
    p_value: float | None
    permutation_scores: tuple[float, ...]
    by_size: pd.DataFrame
    folds: pd.DataFrame
    selector: Any
    selected: tuple[Any, ...]
    scoring: str
    model: str
    seed: int
    seconds: float
    notes: list[str]
    alerts: list[str] = field(default_factory=list)
    covariates: tuple[Any, ...] = ()
    scores_beside: dict[str, tuple[float, float]] = field(default_factory=dict)
    n_test_rows: int = 0
    cross_validation: "Assessment | None" = None
    held_out: tuple[tuple[Array, Floats, Floats], ...] = field(default=(), repr=False)

    def facts(self) -> list[tuple[str, str]]:
        """The assessment in a few labelled lines of plain text."""
        selects = hasattr(self.selector, "get_support")
        doing, made = ("selecting", "a selection") if selects else ("extracting", "an extraction")
        style = score_format(self)
        honest = f"{self.score:{style}}{say_interval(self.interval, style)}"
        optimistic = f"{self.optimistic_score:{style}}, by {doing} before the rows are split"
        label, last = "Honest score", ("Optimistic", f"{optimistic}; do not quote it")
        if (within := self.cross_validation) is not None:
            expected = f"{score_name(within.scoring)} {within.score:{style}}"
            expected += say_interval(within.interval, style)
            label, honest = "Test score", f"{honest} on {counted(self.n_test_rows, 'row')}"
            last = ("First table", f"{expected}, by nested cross-validation")
        facts = [
            *(("Warning", alert) for alert in self.alerts),
            (label, f"{score_name(self.scoring)} {honest}, with {self.model}"),
            ("All columns", self._against_all(doing)),
            *(
                (score_title(name), f"{kept:.3f}, and {whole:.3f} with all columns")
                for name, (kept, whole) in self.scores_beside.items()
            ),
            ("No column", f"{self.chance_score:{style}}, by {say_baseline(self.covariates)}"),
            last,
        ]
        if selects:
            kept = f"{len(self.selected):,} of {len(self.frequencies):,} columns"
            named = f": {listing(self.selected, most=12)}" if self.selected else ""
            facts += [("Kept", kept + named), ("Stability", self._stability())]
        if self.p_value is not None:
            count = len(self.permutation_scores)
            facts.append(("p-value", f"{self.p_value:.3g}, against {count:,} shuffled targets"))
        if len(self.by_size) > 1:
            scores = self.by_size["score"]
            span = f"among sizes {scores.index[0]:,} to {scores.index[-1]:,}"
            facts.append(("Best size", f"{scores.idxmax():,} ({scores.max():{style}}), {span}"))
        facts.append(("Folds", f"{len(self.folds):,}, each with {made} of its own"))
        return facts + [("Note", note) for note in self.notes if note not in self.alerts]

    def _against_all(self, doing: str) -> str:
        if math.isnan(self.all_features_score):
            return "no score: the model cannot take them"
        (low, high), style = self.difference_interval, score_format(self)
        verdict = "a gain" if low > 0 else "a loss" if high < 0 else "no clear change"
        if low > 0 and not beats_chance(
            self.score, self.interval[0], self.chance_score, self.scoring
        ):
            verdict = "less of a loss against no column"
        return (
            f"{self.all_features_score:{style}}; {doing} makes {verdict}: "
            f"{self.difference:+{style}}{say_interval(self.difference_interval, '+' + style)}"
        )

    def _stability(self) -> str:
        if math.isnan(self.stability):
            return "undefined: it needs two folds that keep some columns, but not all"
        if self.stability > STABLE:
            return f"{self.stability:.2f}: the folds chose much the same columns"
        if self.stability < UNSTABLE and self.frequencies.mean() > MOST_KEPT:
            return f"{self.stability:.2f}: the folds keep most columns, and drop different ones"
        if self.stability < UNSTABLE:
            return f"{self.stability:.2f}: other rows would give other columns"
        return f"{self.stability:.2f}: the folds agree on some of the columns"


def score_format(found: Assessment) -> str:
    """The same decimals for all of its scores, unless they are very large or small."""
    return ".3f" if 0.01 <= max(abs(found.score), abs(found.chance_score)) < 10 else ".4g"


def say_interval(interval: tuple[float, float], style: str = ".4g") -> str:
    low, high = interval
    return (
        "" if math.isnan(low) else f" ({CONFIDENCE:.0%} interval {low:{style}} to {high:{style}})"
    )


def say_baseline(covariates: Sequence[Any]) -> str:
    """What predicts when no column is kept."""
    return (
        f"the covariates alone ({listing(covariates)})" if covariates else "a constant prediction"
    )


def beats_chance(score: float, low: float, chance: float, scoring: str) -> bool:
    """Whether a score's interval, which starts at `low`, lies above the score with no column.

    A constant from the past of a series can have an R2 far below 0, which is no bar to clear.
    """
    return (score if math.isnan(low) else low) > (
        max(chance, 0) if scoring in ("r2", "d2_tweedie") else chance
    )


def permutation_test(
    plan: Plan, selector: Any, cv: Any, score: float, count: int, n_jobs: int | None, verbose: bool
) -> tuple[tuple[float, ...], float]:
    """The shuffled targets' scores, and the share that reach `score`, counting the real one."""
    tasks = [(selector, cv, number) for number in range(count)]
    splittable = can_split(selector, n_jobs)
    answers = spread(_shuffled_score, plan, tasks, n_jobs, "permutations", verbose, splittable)
    scores = tuple(answer for answer in answers if not math.isnan(answer))
    if len(scores) < count:
        warn(
            f"{count - len(scores):,} of {count:,} shuffled targets left a fold that could not be "
            "scored, and do not count. Use fewer folds with `cv`."
        )
    return scores, (1 + sum(not beats(score, shuffled) for shuffled in scores)) / (1 + len(scores))


def _shuffled_score(plan: Plan, selector: Any, cv: Any, number: int, n_jobs: int | None) -> float:
    """The nested score on one shuffle of the target.

    The shuffle makes the covariates useless too, so their real gain over chance is added back.
    """
    real, rng = plan.judge.table, np.random.default_rng([plan.judge.seed, number])
    judge = plan.judge.on(next(real.shuffles(rng)))
    # That a shuffled target gives no column is no news, so its warnings are dropped.
    with capture_warnings():
        try:
            # Folds that were stratified for the real target would make chance look worse.
            shuffled = Plan(judge, make_folds(cv, judge.table, seed=judge.seed))
            trials = [try_method(selector, judge, fold, n_jobs=n_jobs) for fold in shuffled.folds]
            scores = np.array([trial.verdict.score for trial in trials])
            if len(judge.covariates):
                scores += np.mean(plan.chance_scores()) - np.mean(shuffled.chance_scores())
        except InputError:
            return math.nan
    return float(scores.mean())


@dataclass(frozen=True, eq=False)
class JustFitted:
    """For `assess`, a selector whose fit on the same table and seed it need not repeat."""

    selector: FeatureSelector
    warnings: Sequence[str]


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
    time: Any = None,
    weight_type: str | None = None,
    independent_rows: bool = False,
    test: Any = None,
) -> Assessment:
    """Say how well a selection will do on new rows, by repeating all of it in each fold.

    Parameters
    ----------
    selector : FeatureSelector, FeatureExtractor or scikit-learn transformer
        It is copied, never fitted or changed.
    X, y : table and target
        As for `FeatureSelector.fit`.
    model : estimator or str, optional
        What predicts from the columns; a name is one of ``tamiz methods``. By default, the
        one that the selector itself used. Otherwise each fold's training rows choose the better of
        boosted trees and a penalised linear model. The model also gets the selector's `adjust_for`.
    cv : int, splitter, or iterable of (train, test) rows, default=5
        The outer folds. A count gives folds that follow the rows: they keep groups and copies
        whole, train on the past of a series, and are scikit-learn's usual ones otherwise.
    scoring : str or scorer, optional
        By default the selector's own, as for the default method. Otherwise accuracy; ROC AUC if one
        class has over two thirds of the rows; or R2 for a numeric target.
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
    time : array-like or str, optional
        As for `FeatureSelector.fit`.
    weight_type, independent_rows : optional
        As for `FeatureSelector`, whose own settings count too.
    test : (X, y), optional
        Rows that were set aside. The columns are chosen and the models trained on the first table,
        and the honest score is on these. Columns are matched by name, if both have names. A third
        item may be a dict of these rows' `groups`, `sample_weight` and `time`, where no column of
        theirs has them. Rows or subjects that are in both tables get an alert.

    Returns
    -------
    Assessment
        The honest score with its interval, and the same for all columns and for none.

    See Also
    --------
    compare : Assess several methods on the same folds.
    explain : A reason for every column.

    References
    ----------
    Ambroise and McLachlan (2002). Selection bias in gene extraction on the basis of microarray
    gene-expression data. PNAS 99.

    Nadeau and Bengio (2003). Inference for the generalization error. Machine Learning 52.

    Nogueira, Sechidis and Brown (2018). On the stability of feature selection algorithms. JMLR 18.

    Examples
    --------
    >>> import tamiz
    >>> from sklearn.datasets import load_wine
    >>> selector = tamiz.FeatureSelector("anova-f", n_features=4)
    >>> found = tamiz.assess(selector, *load_wine(return_X_y=True), model="lda")
    >>> found.interval[0] < found.score < found.all_features_score
    True
    """
    started, earlier = monotonic(), None
    if isinstance(selector, JustFitted):
        earlier, selector = selector, selector.selector
    check_method(selector, "selector")
    check_jobs(n_jobs)
    check_count("permutations", permutations or 0, least=0)
    selectors_seed = getattr(selector, "random_state", None)
    seed = seed_from(selectors_seed if random_state is None else random_state)
    cv = list(cv) if isinstance(cv, Iterator) else cv
    with capture_warnings() as captured, using_cluster():
        model, scoring = _or_the_criterions(selector, model, scoring)
        rows = {"groups": groups, "sample_weight": sample_weight, "time": time}
        reading: dict[str, Any] = {"weight_type": weight_type, "independent_rows": independent_rows}
        given = table_for([selector], X, y, rows, model, **reading)
        with Context(n_jobs) as context:
            alerts = [*diagnose(given), *compare_readings(given, context)]
        table = as_observed(given, cv, [selector])
        selector = with_reading(selector, reading | task_to_repeat(given))
        models = candidate_models(model, table, seed)
        folds, scoring = outer_folds(cv, table, scoring, seed, model, uses_learners(selector))
        plan = Plan(Judge(models, table, scoring, seed), folds)
        appended = None
        if test is not None:
            is_independent = independent_rows or getattr(selector, "independent_rows", False)
            known = replace(given, target=given.target.for_scoring(scoring.name))
            appended = append_test_rows(known, test, rows, is_independent)
        # A model that only classifies may have changed how whole numbers are read.
        if earlier is not None and earlier.selector.result_.task == given.target.task:
            fitted = earlier.selector
            started -= fitted.result_.seconds
            captured += [(TamizWarning, text) for text in earlier.warnings]
        else:
            fitted = fit_method(selector, given, None, seed, n_jobs=n_jobs, verbose=verbose)
        first, columns = reduced(fitted, plan.judge)
        _check_rows_per_column(given.rows.effective_size, len(columns))
        learner = fitted.result_.model if uses_learners(fitted) else None
        tuned = first.choose(columns, np.arange(table.n_rows), learner)
        tasks = [(selector, number) for number in range(len(plan.folds))]
        optimistic = [first.verdict(columns, fold, tuned).score for fold in plan.folds]
        jobs = None if n_jobs == -1 and _is_brief(plan, monotonic() - started) else n_jobs
        splittable = can_split(selector, jobs)
        answers = spread(_assess_fold, plan, tasks, jobs, "folds", verbose, splittable)
        found = _gather(plan, answers, optimistic, fitted)
        if permutations:
            scores, p_value = permutation_test(
                plan, selector, cv, found.score, permutations, n_jobs, verbose
            )
            found = replace(found, permutation_scores=scores, p_value=p_value)
        on_test = {} if appended is None else score_test_rows(appended, fitted, models, plan.judge)
    warnings = once_each(captured, [trial.captured for trial, _ in answers])
    warn_again(warnings)
    notes = [*given.rows.notes, *as_notes(warnings)]
    found = replace(found, notes=notes, alerts=alerts, seconds=monotonic() - started)
    if appended is None:
        return found
    return replace(found, **on_test, alerts=[*appended.alerts, *alerts], cross_validation=found)


def _or_the_criterions(selector: Any, model: Any, scoring: Any) -> tuple[Any, Any]:
    criterion = getattr(selector, "criterion", None)
    if isinstance(criterion, BaseCriterion):
        criterions_model = getattr(criterion, "estimator", None)
        scoring = getattr(criterion, "scoring", None) if scoring is None else scoring
    else:
        criterions_model = criterion if hasattr(criterion, "fit") else None
    return criterions_model if model is None else model, scoring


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


def _assess_fold(
    plan: Plan, selector: Any, number: int, n_jobs: int | None
) -> tuple[Trial, Verdict]:
    """The selector's trial, and the verdict on all columns."""
    judge, fold = plan.judge, plan.folds[number]
    trial = with_sizes(try_method(selector, judge, fold, predict=True, n_jobs=n_jobs), judge, fold)
    captured = list(trial.captured)
    if trial.result is not None and trial.result.stop_reason != "completed":
        captured.append((TamizWarning, "The search was stopped by its limit."))
    candidates = np.flatnonzero(judge.table.role == "")
    kept_all = trial.columns is not None and np.array_equal(trial.columns, candidates)
    try:
        everything = replace(trial, captured=[]) if kept_all else try_method(None, judge, fold)
    except InputError as error:
        verdict = Verdict(math.nan, trial.verdict.tuned)
        captured.append((TamizWarning, f"All columns have no score. {error}"))
    else:
        verdict = everything.verdict
        captured += everything.captured
    return replace(trial, result=None, captured=captured), verdict


def _gather(
    plan: Plan, answers: list[tuple[Trial, Verdict]], optimistic: list[float], fitted: Any
) -> Assessment:
    judge, table, trials = plan.judge, plan.judge.table, [trial for trial, _ in answers]
    everything = np.arange(table.n_columns)
    chosen = [everything if trial.columns is None else trial.columns for trial in trials]
    folds = pd.DataFrame(
        {
            "score": [trial.verdict.score for trial in trials],
            "all_features_score": [verdict.score for _, verdict in answers],
            "optimistic_score": optimistic,
            "chance_score": plan.chance_scores(),
            "size": [trial.size for trial in trials],
            "model": [trial.verdict.model for trial in trials],
            "selected": [tuple(table.names[columns]) for columns in chosen],
        }
    ).rename_axis("fold")
    means: dict[str, Any] = {
        name: float(folds[name].to_numpy().mean()) for name in folds.filter(like="score")
    }
    differences = (folds["score"] - folds["all_features_score"]).to_numpy()
    names = pd.Index(table.names, name="column", tupleize_cols=False)
    kept = fitted.get_support(indices=True) if hasattr(fitted, "get_support") else everything
    of_kept, of_all = (
        pd.DataFrame([verdict.beside for verdict in verdicts], dtype=float).mean()
        for verdicts in ([trial.verdict for trial in trials], [verdict for _, verdict in answers])
    )
    return Assessment(
        **means,
        interval=plan.interval(folds["score"].to_numpy()),
        difference=float(differences.mean()),
        difference_interval=plan.difference_interval(differences),
        stability=stability(chosen, table.n_columns),
        frequencies=pd.Series(frequencies(chosen, len(names)), names, name="frequency"),
        p_value=None,
        permutation_scores=(),
        by_size=_by_size(plan, trials),
        folds=folds,
        selector=fitted,
        selected=tuple(table.names[kept]),
        scoring=judge.scoring.name,
        model=judge.describe(trial.verdict for trial in trials),
        seed=judge.seed,
        seconds=math.nan,
        notes=[],
        covariates=tuple(table.names[judge.covariates]),
        held_out=tuple(
            (table.target.labels[test], table.row_weights[test], trial.verdict.predictions)
            for (_, test), trial in zip(plan.folds, trials, strict=True)
            if trial.verdict.predictions is not None
        ),
        scores_beside={
            name: (float(of_kept[name]), float(of_all.get(name, math.nan)))
            for name in of_kept.index
            if name != judge.scoring.name
        },
    )


def _by_size(plan: Plan, trials: list[Trial]) -> pd.DataFrame:
    shared = sorted(set.intersection(*(set(trial.by_size) for trial in trials)))
    # A size is left out where every fold has the same subset as for a smaller one.
    firsts: dict[tuple[int, ...], int] = {}
    for size in shared:
        firsts.setdefault(tuple(trial.by_size[size][0] for trial in trials), size)
    sizes = list(firsts.values())
    scores = (np.array([trial.by_size[size][1] for trial in trials]) for size in sizes)
    rows = [(fold_scores.mean(), *plan.interval(fold_scores)) for fold_scores in scores]
    index = pd.Index(sizes, np.int64, name="size")
    return pd.DataFrame(rows, index, ["score", "low", "high"], np.float64)
