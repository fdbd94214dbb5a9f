"""Warn of columns and classes that would flatter a selection."""

import math

import numpy as np
from scipy.special import gammaln

from tamiz.data.table import Table
from tamiz.utils.arrays import Array, Bools, Floats
from tamiz.utils.errors import listing, warn
from tamiz.utils.parallel import slices

# A column is called a leak only if chance would do as much in under one table in 10,000.
_LOG_CHANCE = math.log(1e-4)
_LEAKING_CORRELATION = 0.9999
_SAMPLED_ROWS = 32
_SAMPLED_COLUMNS_PER_PIECE = 2048


def diagnose(table: Table) -> list[str]:
    """Warn of what would flatter a selection. Return the warnings that belong at its head."""
    alerts = []
    target = table.target
    if target.is_classification:
        lone = np.bincount(target.values, table.rows.counts) <= 1
        if lone.any() and not lone.all():
            warn(f"Class {listing(target.classes[lone])} has only one row.")
        elif target.n_classes == table.n_rows > 2:
            warn(
                "The target is different on every row, like an identifier, so the selection means "
                "nothing. Check which column is the target, `y`."
            )
    if leaks := listing(table.names[_leaks(table)]):
        alerts.append(
            f"Column {leaks} gives the target away, which is a likely leak. If it will not be "
            "known when you predict, `drop` it."
        )
    for alert in alerts:
        warn(alert)
    return alerts


def _leaks(table: Table) -> list[int]:
    """Nearly every column fails on a few rows; the others are tested on all."""
    y = table.target.values
    picks = np.unique(np.linspace(0, table.n_rows - 1, _SAMPLED_ROWS).astype(int))
    rows = np.argsort(y, kind="stable")[picks]
    sample = table.sample(rows)
    suspect = (sample != sample[:, :1]).any(axis=1) & table.is_candidate & ~table.nominal
    for some in slices(table.n_columns, _SAMPLED_COLUMNS_PER_PIECE):
        left = some.start + np.flatnonzero(suspect[some])
        suspect[left] = _gives_away(table, sample[left], y[rows], 0.99)
    suspects = np.flatnonzero(suspect)
    found = [
        int(column)
        for some in slices(len(suspects), 8)
        for column in suspects[some][
            _gives_away(table, table.block(suspects[some]), y, _LEAKING_CORRELATION, whole=True)
        ]
    ]
    if table.target.is_classification:
        found += [
            at
            for at in np.flatnonzero(table.nominal & table.is_candidate).tolist()
            if _names_class(table, at)
        ]
    return sorted(found)


def _gives_away(
    table: Table, block: Floats, y: Array, least_correlation: float, whole: bool = False
) -> Bools:
    """For each row of `block`: no two classes overlap, or it runs in a line with the target."""
    known = ~np.isnan(block)
    plausible = known.sum(axis=1, dtype=np.int32) > len(y) / 2
    if not table.target.is_classification:
        x = np.nan_to_num(block - np.fmax.reduce(block, axis=1)[:, None])
        x, t = (_centred(values * known, known) for values in (x, y - y[0]))
        with np.errstate(invalid="ignore", divide="ignore"):
            correlations = (x * t).sum(1) / np.sqrt((x**2).sum(1) * (t**2).sum(1))
        return np.asarray(plausible & (np.abs(correlations) > least_correlation) & (len(y) >= 10))
    order = np.argsort(y, kind="stable")
    _, starts, counts = np.unique(y[order], return_index=True, return_counts=True)
    orderings = gammaln(len(y) + 1) - gammaln(counts + 1).sum() - gammaln(len(counts) + 1)
    if whole and math.log(table.n_columns) - orderings > _LOG_CHANCE:
        return np.zeros(len(block), bool)
    by_class = [block.T[rows] for rows in np.split(order, starts[1:])]
    lows, highs = (
        np.sort([end.reduce(own) for own in by_class], 0).T for end in (np.fmin, np.fmax)
    )
    apart = highs[:, :-1] < lows[:, 1:]
    return np.asarray(plausible & (apart if whole else apart | np.isnan(lows[:, 1:])).all(axis=1))


def _centred(values: Floats, known: Bools) -> Floats:
    """Scaled too, so that no square overflows or vanishes."""
    values = values / np.abs(values).max(axis=1, keepdims=True).clip(np.finfo(float).tiny)
    means = values.sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True), 1)
    return np.asarray((values - means) * known)


def _names_class(table: Table, column: int) -> bool:
    """Whether each level, and the gap, occurs in one class only."""
    y = table.target.values
    codes = np.nan_to_num(table.block([column])[0] + 1).astype(np.int64)
    class_of = np.zeros(table.n_levels[column] + 1, np.int64)
    class_of[codes] = y
    if (class_of[codes] != y).any():
        return False
    shares = np.bincount(y) / len(y)
    repeats = len(y) - len(np.unique(codes))
    return math.log(table.n_columns) + repeats * math.log(shares.max()) < _LOG_CHANCE
