"""The rows of an assessment: its outer folds, a criterion's folds inside those, and samples."""

from contextlib import suppress
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer_names
from sklearn.model_selection import PredefinedSplit

from tamiz.data.duplicates import row_copies
from tamiz.data.folds import make_folds
from tamiz.data.rows import Fold
from tamiz.data.table import Table
from tamiz.models.scoring import (
    Scoring,
    default_scoring_in,
    for_learners,
    given_or_trained_loss,
    make_scoring,
    why_undefined,
)
from tamiz.utils.arrays import Ints
from tamiz.utils.errors import InputError, warn

# These are means over rows, so they mean the same in a fold of any size and make-up.
_ROW_MEANS = ("accuracy", "f1_micro", "neg_brier_score", "neg_mean_")
_LEAST_OF_A_RIVAL_CLASS = 500
_MOST_WRITTEN_ROWS, _MOST_WRITTEN_CELLS = 100_000, 1 << 24


def outer_folds(
    cv: Any, table: Table, scoring: Any, seed: int, model: Any = None, as_default: bool = False
) -> tuple[list[Fold], Scoring]:
    """The folds, and the checked scoring or the default, which has a meaning in each of them.

    `as_default` is for judging the default method, which keeps the target's own score. A user's
    `model` has that only where scikit-learn does.
    """
    target, folds = table.target, make_folds(cv, table, seed=seed)
    if isinstance(cv, Integral) and table.rows.is_forecast:
        folds = [fold for fold in folds if _can_be_split_again(table, fold[0])] or folds
    scoring = given_or_trained_loss(scoring, model)
    name = scoring or (target.scoring if as_default else target.default_scoring(table.weights))
    is_usual = name in get_scorer_names()
    can_rank = not target.n_classes or all(target.can_score(test) for _, test in folds)
    if model is None and name == target.scoring and (as_default or not is_usual) and can_rank:
        return _checked(cv, folds, table), for_learners(table, None)[1]
    given = None if scoring is None else make_scoring(scoring, target)
    checked = given or default_scoring_in(folds, table, name if is_usual else None)
    is_safe = given is None and table.target.is_classification
    if not is_safe and (cause := _why_unscorable(checked.standard, table, folds)):
        instead = "neg_brier_score" if table.target.n_classes == 2 else "accuracy"
        instead = instead if table.target.is_classification else "neg_mean_squared_error"
        raise InputError(
            f"These folds cannot be scored: {cause}. Use fewer folds with `cv`, or "
            f"`scoring={instead!r}`."
        )
    return _checked(cv, folds, table), checked


def _can_be_split_again(table: Table, train: Ints) -> bool:
    """Whether a selection can be cross-validated within these rows: one date is too few."""
    with suppress(InputError):
        return bool(table.rows.take(train).folds(2, table.target.strata[train], 0))
    return False


def _checked(cv: Any, folds: list[Fold], table: Table) -> list[Fold]:
    """Warn if the user's folds split related rows or train on the future, and return them."""
    if isinstance(cv, Integral):
        return folds
    rows = table.rows
    if rows.n_units < rows.count and any(
        np.isin(rows.units[test], rows.units[train]).any() for train, test in folds
    ):
        warn(
            "`cv` puts rows of one group, or copies of one row, on both sides of a fold, so the "
            "score may be optimistic. Give it a number of folds, or a splitter such as GroupKFold."
        )
    time = rows.time if rows.forecasts else None
    if time is not None and any(time[train].max() > time[test].min() for train, test in folds):
        warn(
            "`cv` trains on rows that are later than those it tests, so the score may be "
            "optimistic. Give it a number of folds, or a splitter such as TimeSeriesSplit."
        )
    return folds


def _why_unscorable(name: str | None, table: Table, folds: list[Fold]) -> str | None:
    if name is None or name.startswith(_ROW_MEANS):
        return None
    if any(len(test) < 2 for _, test in folds):
        return f"{name!r} needs more than one held-out row at a time"
    if name.startswith("neg_") and not table.target.is_classification:
        return None
    if not all(table.target.can_score(test) for _, test in folds):
        return f"{name!r} needs a target that varies, and one fold's held-out rows all agree"
    return why_undefined(name, table.target, folds)


def lists_rows(cv: Any) -> bool:
    """Whether the folds name rows of one table. A count or a splitter suits any rows."""
    suits_any = cv is None or isinstance(cv, Integral) or hasattr(cv, "split")
    return not suits_any or isinstance(cv, PredefinedSplit)


def _listed_folds(selector: Any) -> dict[str, Any]:
    """By parameter, the selector's own folds that list rows."""
    parts = {name: getattr(selector, name, None) for name in ("criterion", "shortlist_by")}
    cvs = {f"{name}__cv": getattr(part, "cv", None) for name, part in parts.items()}
    return {name: cv for name, cv in cvs.items() if lists_rows(cv)}


def inner_folds(selector: Any, table: Table, train: Ints) -> dict[str, list[Fold]]:
    """As parameters: the selector's folds that list rows, cut down to the training rows."""
    place = np.full(table.n_rows, -1)
    place[train] = np.arange(len(train))
    parameters = {}
    for name, cv in _listed_folds(selector).items():
        moved = ((place[first], place[second]) for first, second in make_folds(cv, table))
        inside = ((first[first >= 0], second[second >= 0]) for first, second in moved)
        parameters[name] = [fold for fold in inside if all(map(len, fold))]
        if not parameters[name]:
            raise InputError(
                "None of the folds listed in the criterion's cv lies within an outer fold's "
                "training rows. Give the criterion a number of folds, or a splitter."
            )
    return parameters


def as_observed(table: Table, cv: Any, methods: list[Any], independent: bool = False) -> Table:
    """The table with counts written out as rows, so that folds can share out each count.

    The weights stay where the rows are distinct records, whose repeats would be copies that no
    fold may part, and where folds list the rows. Vast counts are split into equal parts.
    """
    counts, rows = table.weights, table.rows
    if counts is None or rows.are_sampled or (counts % 1).any() or counts.max() == 1:
        return table
    if lists_rows(cv) or any(map(_listed_folds, methods)):
        return table
    most = min(_MOST_WRITTEN_ROWS, _MOST_WRITTEN_CELLS * table.n_rows / max(table.matrix.size, 1))
    parts = np.ceil(counts / max(counts.sum() / max(most, 2 * table.n_rows), 1)).astype(np.int64)
    written = table.take_rows(np.repeat(np.arange(table.n_rows), parts))
    weights = None if (parts == counts).all() else np.repeat(counts / parts, parts)
    written = replace(written, rows=replace(written.rows, weights=weights, is_sorted=True))
    independent |= any(getattr(method, "independent_rows", False) for method in methods)
    return written if independent or row_copies(written) is None else table


def sample_of(table: Table, rows: Ints, most: int, seed: int = 0) -> Ints:
    """About so many of some rows, in their order: a random share of each class.

    It takes more where the smaller classes would have few. Thinning keeps every group and the
    whole span of time, which whole groups or the latest rows would not.
    """
    if len(rows) <= most:
        return rows
    strata, share = table.target.strata[rows], most / len(rows)
    counts = np.bincount(strata)
    if len(counts) > 1:
        share = max(share, _LEAST_OF_A_RIVAL_CLASS / max(len(rows) - counts.max(), 1))
    order = np.argsort(strata + np.random.default_rng(seed).random(len(rows)))
    places = np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts)
    return rows[np.sort(order[places < np.round(share * counts).clip(1)[strata[order]]])]
