"""The permutation test: the whole assessment again, on shuffled targets."""

import math
from typing import Any

import numpy as np

from tamiz.assessment.groups import group_codes
from tamiz.assessment.outer_folds import outer_folds
from tamiz.assessment.trials import Plan, try_method
from tamiz.assessment.workers import can_split, spread
from tamiz.criteria.filters.shuffling import has_one_label_per_group
from tamiz.data.table import Table
from tamiz.data.target import Target
from tamiz.engine.ties import beats
from tamiz.support.errors import InputError, warn
from tamiz.support.listening import listening


def permutation_test(
    plan: Plan, selector: Any, cv: Any, score: float, count: int, n_jobs: int | None, verbose: bool
) -> tuple[tuple[float, ...], float]:
    """The shuffled targets' scores, and the share that reach `score`, counting the real one."""
    tasks = [(selector, cv, number) for number in range(count)]
    splittable = can_split(selector, n_jobs)
    answers = spread(_shuffled_score, plan, tasks, n_jobs, "permutations", verbose, splittable)
    scores = tuple(own for own in answers if not math.isnan(own))
    if len(scores) < count:
        warn(
            f"{count - len(scores):,} of {count:,} shuffled targets left a fold that could not be "
            "scored, and do not count. Use fewer folds with cv= (--cv)."
        )
    return scores, (1 + sum(not beats(score, own) for own in scores)) / (1 + len(scores))


def _shuffled_score(plan: Plan, selector: Any, cv: Any, number: int, n_jobs: int | None) -> float:
    real, rng = plan.judge.table, np.random.default_rng([plan.judge.seed, number])
    judge = plan.judge.on(real.with_target(shuffled_target(real, rng)))
    # That a shuffled target gives no column is no news, so its warnings are dropped.
    with listening():
        try:
            # Folds that were stratified for the real target would make chance look worse.
            folds = outer_folds(cv, judge.table, judge.scoring, judge.seed)
            scores = [
                try_method(selector, judge, own, n_jobs=n_jobs).verdict.score for own in folds
            ]
        except InputError:
            return math.nan
    return float(np.mean(scores))


def shuffled_target(table: Table, rng: np.random.Generator) -> Target:
    """Shuffled between the groups if each has one label, or else within them."""
    target = table.target
    if table.groups is None:
        return target.take(rng.permutation(table.n_rows))
    codes = group_codes(table)
    if has_one_label_per_group(table):
        firsts = np.unique(codes, return_index=True)[1]
        return target.take(rng.permutation(firsts)[codes])
    rows = np.empty(table.n_rows, np.int64)
    rows[np.argsort(codes, kind="stable")] = np.lexsort((rng.random(table.n_rows), codes))
    return target.take(rows)
