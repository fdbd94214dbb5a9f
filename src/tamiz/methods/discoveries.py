"""What the error-controlled methods share: the units that they test, and the user's limits."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tamiz.data.table import Table
from tamiz.engine.context import FitContext
from tamiz.engine.outcome import Outcome
from tamiz.engine.space import SearchSpace
from tamiz.engine.ties import descending
from tamiz.stats.shapes import on_both_scales
from tamiz.stats.terms import Terms, regressors
from tamiz.utils.arrays import Array, Bools, Floats
from tamiz.utils.errors import InputError, check_number, listing
from tamiz.utils.parallel import Context


def check_rate(name: str, value: Any) -> float:
    check_number(name, value, 0, 1)
    if value in (0, 1):
        raise InputError(f"`{name}` must be above 0 and below 1, not {value!r}.")
    return float(value)


def unit_terms(table: Table, space: SearchSpace, context: Context) -> Terms:
    """The `regressors` of the columns that are not forced, owned by their place in `space.units`.

    They have length 1, times the roots of the weights, so that plain sums of products are weighted.
    """
    columns, weights = np.array(space.columns(space.units), np.int64), table.row_weights
    terms = regressors(table.select(columns), context, on_both_scales)
    terms.values[:] *= np.sqrt(weights / weights.sum())
    return replace(terms, owners=np.searchsorted(space.units, space.unit_of[columns])[terms.owners])


def by_column(space: SearchSpace, by_unit: Array, fill: Any) -> Array:
    """Give each column the value of its place in `space.units`, and `fill` to a forced one."""
    values = np.full((space.n_columns, *by_unit.shape[1:]), fill, by_unit.dtype)
    free = np.array(space.columns(space.units), np.int64)
    values[free] = by_unit[np.searchsorted(space.units, space.unit_of[free])]
    return values


def verdicts_of(space: SearchSpace, is_found: Bools) -> list[str]:
    """For a method that takes the forced columns as given, and tests the rest."""
    verdicts = np.where(is_found, "selected", "not selected").tolist()
    for column in space.keep:
        verdicts[column] = "forced"
    return list(verdicts)


def unused_options(name: str, context: FitContext) -> list[str]:
    """A note on each option that was given, and has no meaning for a method that runs tests."""
    notes = []
    if context.budget.evaluations_left < math.inf:
        notes.append(f"{name!r} scores no subsets, so `max_evaluations` does not limit it.")
    if context.checkpoint is not None:
        notes.append(f"{name!r} keeps no work in a `checkpoint`: a stopped run starts again.")
    return notes


def only_forced(space: SearchSpace) -> Outcome:
    """The outcome where `keep` leaves no column to test."""
    scores = np.full(space.n_columns, np.nan)
    return Outcome(space.keep, feature_scores=scores, verdicts=["forced"] * space.n_columns)


def within_limits(
    table: Table,
    space: SearchSpace,
    is_found: Bools,
    scores: Floats,
    outcome: Outcome,
    *,
    holds_for_fewer: bool,
    merits: Floats | None = None,
) -> Outcome:
    """`outcome` with the columns found as its subset, or the nearest that the limits allow.

    A bound on the number of false columns `holds_for_fewer`; one on their share does not.
    `merits` rank the columns, if their `scores` often tie.
    """
    merits, by_unit = scores if merits is None else merits, np.full(space.n_columns, -np.inf)
    np.fmax.at(by_unit, space.unit_of, merits)
    units = np.intersect1d(space.unit_of[is_found], space.units)
    found = subset = space.subset(units)
    if not space.allows(found):
        # Columns that were not found may fill a size, but not the room that a dear one leaves.
        affordable = space.subset(
            np.intersect1d(space.inside(space.nearest_allowed(found, by_unit)), units)
        )
        subset = space.nearest_allowed(affordable, by_unit)
    added, dropped = sorted(set(subset) - set(found)), sorted(set(found) - set(subset))
    warnings: Sequence[str] = ()
    notes, guarantee = list(outcome.notes), outcome.guarantee
    if dropped:
        notes.append(
            f"Found, but beyond `n_features` or `max_cost`: {listing(table.names[dropped])}."
        )
    if added:
        notes.append(
            f"Not found, and kept only to reach `n_features`: {listing(table.names[added])}."
        )
    if added or (dropped and not holds_for_fewer):
        guarantee = (
            f"None for the columns kept, which the limits changed; for those found: {guarantee}"
        )
        warnings = [
            "The limits on size or cost changed the selection, so its error rate is not "
            "guaranteed. Leave out `n_features` and `max_cost` for one that is."
        ]
    columns = np.array(subset, np.int64)
    return replace(
        outcome,
        subset=subset,
        feature_scores=scores,
        order=columns[descending(merits[columns])].tolist(),
        guarantee=guarantee,
        notes=notes,
        warnings=[*outcome.warnings, *warnings],
    )
