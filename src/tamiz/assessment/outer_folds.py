"""The outer folds, and the inner ones that a user listed."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit

from tamiz.criteria.models.folds import Fold, make_folds
from tamiz.criteria.models.scoring import Scoring, why_undefined
from tamiz.data.table import Table
from tamiz.support.arrays import Ints
from tamiz.support.errors import InputError, warn

# These are means over rows, so they mean the same in a fold of any size and make-up.
_ROW_MEANS = ("accuracy", "f1_micro", "neg_brier_score", "neg_mean_")
_SORTED_CORRELATION = 0.9


def outer_folds(cv: Any, table: Table, scoring: Scoring, seed: int) -> list[Fold]:
    """Folds in each of which the scoring has its meaning."""
    folds = make_folds(cv, table, seed=seed)
    if cause := _why_unscorable(scoring.standard, table, folds):
        instead = "accuracy" if table.target.is_classification else "neg_mean_squared_error"
        raise InputError(
            f"These folds cannot be scored: {cause}. Use fewer folds with cv= (--cv), or "
            f"scoring={instead!r} (--scoring {instead})."
        )
    if (groups := table.groups) is not None:
        if any(pd.Index(groups[test]).isin(groups[train]).any() for train, test in folds):
            warn(
                "cv puts rows of one group on both sides of a fold, so the score may be "
                "optimistic. Give cv a number of folds, or a splitter such as GroupKFold."
            )
    elif isinstance(cv, Integral) and _is_sorted(table):
        warn(
            "The rows are in the order of the target, so each fold tests values unlike those it "
            "trained on. Shuffle the rows, or pass cv=KFold(shuffle=True)."
        )
    return folds


def _why_unscorable(name: str | None, table: Table, folds: list[Fold]) -> str | None:
    if name is None or name.startswith(_ROW_MEANS):
        return None
    if any(len(test) < 2 for _, test in folds):
        return f"{name!r} needs more than one held-out row at a time"
    if name.startswith("neg_") and not table.target.is_classification:
        return None
    if any(np.ptp(table.target.values[test]) == 0 for _, test in folds):
        return f"{name!r} needs a target that varies, and one fold's held-out rows all agree"
    return why_undefined(name, table.target, folds)


def _is_sorted(table: Table) -> bool:
    if table.target.is_classification:
        return False
    ranks = pd.Series(table.target.values).rank()
    return bool(abs(np.corrcoef(ranks, np.arange(table.n_rows))[0, 1]) > _SORTED_CORRELATION)


def lists_rows(cv: Any) -> bool:
    """Whether the folds name rows of one table. A count or a splitter suits any rows."""
    suits_any = cv is None or isinstance(cv, Integral) or hasattr(cv, "split")
    return not suits_any or isinstance(cv, PredefinedSplit)


def inner_folds(selector: Any, table: Table, train: Ints) -> dict[str, list[Fold]]:
    """As parameters: the selector's folds that list rows, cut down to the training rows."""
    place = np.full(table.n_rows, -1)
    place[train] = np.arange(len(train))
    parameters = {}
    for part in ("criterion", "shortlist_by"):
        cv = getattr(getattr(selector, part, None), "cv", None)
        if not lists_rows(cv):
            continue
        moved = ((place[first], place[second]) for first, second in make_folds(cv, table))
        inside = ((first[first >= 0], second[second >= 0]) for first, second in moved)
        parameters[f"{part}__cv"] = folds = [fold for fold in inside if all(map(len, fold))]
        if not folds:
            raise InputError(
                "None of the folds listed in the criterion's cv lies within an outer fold's "
                "training rows. Give the criterion a number of folds, or a splitter."
            )
    return parameters
