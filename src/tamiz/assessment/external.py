"""External validation: the score of a fitted method on rows that the user set aside."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.metrics import log_loss, make_scorer

from tamiz.assessment.arguments import uses_learners
from tamiz.assessment.holdout import reduced
from tamiz.assessment.judge import Judge, Scorer
from tamiz.data.appending import Appended
from tamiz.data.summary import moved_columns
from tamiz.models.scoring import Scoring, default_scoring_in, why_undefined
from tamiz.stats.design_effect import independent_counts
from tamiz.stats.intervals import held_out_difference_interval, held_out_interval
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.capture import capture_warnings
from tamiz.utils.errors import InputError, warn

# Longer spans are nearer to independent, and ten is the fewest that batch means usually take.
_N_SETS_OF_UNITS, _N_SPANS = 50, 10


def score_test_rows(
    appended: Appended, fitted: Any, models: dict[str, Any], first: Judge
) -> dict[str, Any]:
    """The fields of `Assessment` that are of the test rows. `first` judged the first table."""
    for alert in appended.alerts:
        warn(alert)
    fold, table = appended.fold, appended.table
    scoring = _possible(first.scoring, appended)
    judge = Judge(models, table, scoring, first.seed, n_known=len(fold[0]))
    of_method, columns = reduced(fitted, judge)
    if of_method is judge:
        _warn_of_moves(appended, columns)
    learner = fitted.result_.model if uses_learners(fitted) else None
    tuned = of_method.choose(columns, fold[0], learner)
    kept, scorer = of_method.verdict_and_scorer(columns, fold, tuned)
    divisions = appended.test_rows.blocks(_N_SETS_OF_UNITS, _N_SPANS)
    left_out = [_without_each(scorer, blocks) for blocks in divisions]
    counts = independent_counts(appended.test_rows, table.target.take(appended.test))
    whole_score, whole_beside, changes = math.nan, {}, []
    try:
        whole, scorer = judge.verdict_and_scorer(np.flatnonzero(table.role == ""), fold)
    except InputError as error:
        warn(f"All columns have no score. {error}")
    else:
        whole_score, whole_beside = whole.score, whole.beside
        changes = [
            scores - _without_each(scorer, blocks)
            for scores, blocks in zip(left_out, divisions, strict=True)
        ]
    difference, name = kept.score - whole_score, scoring.standard
    return {
        "score": kept.score,
        "interval": held_out_interval(kept.score, left_out, name, counts),
        "all_features_score": whole_score,
        "difference": difference,
        "difference_interval": held_out_difference_interval(difference, changes, name, counts),
        "chance_score": judge.verdict(np.zeros(0, np.int64), fold).score,
        "scoring": scoring.name,
        "model": judge.describe([kept]),
        "scores_beside": {
            name: (score, whole_beside.get(name, math.nan))
            for name, score in kept.beside.items()
            if name != scoring.name
        },
        "n_test_rows": len(appended.test),
    }


def _warn_of_moves(appended: Appended, columns: Ints) -> None:
    """Warn of kept columns whose distribution differs in the test rows.

    The test assumes independent rows, so it gets one row of each subject.
    """
    table, (known, test) = appended.table, appended.fold
    first, later = (
        table.take_rows(rows[np.unique(units, return_index=True)[1]])
        for rows, units in ((known, table.rows.units[known]), (test, appended.test_rows.units))
    )
    for moved in moved_columns(first, later, columns):
        warn(f"In the test rows: {moved}")


def _possible(scoring: Scoring, appended: Appended) -> Scoring:
    """The first table's scoring; or a stand-in, where the test rows lack a class that it needs."""
    target, folds = appended.table.target, [appended.fold]
    varies = target.can_score(appended.test)
    if scoring.name.startswith("roc_auc") and why_undefined(scoring.name, target, folds):
        if not varies:
            warn("The test rows are of one class, so Brier's score takes the place of ROC AUC.")
        if not (varies and scoring.is_targets):
            return default_scoring_in(folds, appended.table, scoring.name)
    elif scoring.name == "neg_log_loss":  # whose scorer takes the classes from the rows
        options = {"greater_is_better": False, "response_method": "predict_proba"}
        return replace(scoring, scorer=make_scorer(log_loss, labels=target.classes, **options))
    elif not varies and (scoring.is_targets or scoring.name == "r2"):
        raise InputError(
            f"In `test`, the target is the same in every row, and {scoring.name!r} needs one that "
            "varies. Give more rows, or another `scoring`."
        )
    return scoring


def _without_each(scorer: Scorer, blocks: Ints) -> Floats:
    """The score without each block; NaN where the rest has none, as if it lacks a class."""
    scores = np.full(blocks.max() + 1, np.nan)
    for block in range(len(scores)):
        with capture_warnings(), suppress(ValueError, ZeroDivisionError):
            scores[block] = scorer(np.flatnonzero(blocks != block))
    return scores
