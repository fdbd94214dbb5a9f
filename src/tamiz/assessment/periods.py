"""Each kept column's worth and drift by period, and whether its link to the target lasts.

A learner finds the shape of each column's link in the first third of the rows. The shapes then
enter one regression, on the target's loss, in each period. A link that lasts keeps its slope. A
column's worth in a period comes from the same regression, with shapes found in that period.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, special

from tamiz.assessment.changes import bin_counts
from tamiz.assessment.default_models import DefaultModels, Tuned
from tamiz.assessment.resampling import sample_of
from tamiz.data.distribution import divergence
from tamiz.data.table import Table
from tamiz.stats.corrections import adjusted
from tamiz.stats.intervals import jackknife_error
from tamiz.utils.arrays import Floats, Ints

FADES, TURNS = "fades", "turns round"
_MOST_PERIODS, _ROWS_PER_PERIOD, _MOST_ROWS = 6, 50, 12_000
_N_PARTS, _N_BLOCKS = 4, 8
_LEVEL = 0.05
_FADED = 0.5  # of the first slope


@dataclass(frozen=True, eq=False)
class Periods:
    """`worth` and `psi` are columns by periods.

    Attributes
    ----------
    names : list
    starts : ndarray
        Each period's first row, in the table.
    n_first : int
        How many of the periods the others are compared with.
    n_rows : int
        How many rows a period has, on average, of those that were used.
    worth : ndarray
        The share of a constant's loss that the column takes away, given the others. It is negative
        where the link runs the other way than at first, and NaN where the rows cannot show it.
    psi : ndarray
        The population stability index against the first period.
    changes : dict
        By name, `FADES` or `TURNS`, for the columns whose link does.
    """

    names: list[Any]
    starts: Ints
    n_first: int
    n_rows: int
    worth: Floats
    psi: Floats
    changes: dict[Any, str]


def by_period(table: Table, kept: Ints) -> Periods | None:
    """None if the rows have no time, or are too few. The covariates are allowed for."""
    kept = kept[table.role[kept] == ""]
    if not (table.rows.is_forecast and len(kept)):
        return None
    rows = sample_of(table, table.rows.originals, _MOST_ROWS)
    table = table.select(np.append(kept, np.flatnonzero(table.is_covariate))).take_rows(rows)
    periods = table.rows.spans(min(_MOST_PERIODS, len(rows) // _ROWS_PER_PERIOD))
    n_periods = int(periods.max()) + 1
    n_first = max(n_periods // 3, 1)
    first = np.flatnonzero(periods < n_first)
    if n_periods < 2 or len(first) < _ROWS_PER_PERIOD or not table.target.can_score(first):
        return None
    models = DefaultModels(table)
    tuned = [models.choose(np.array([column]), first) for column in range(table.n_columns)]
    regression = _Regression(table, tuned, periods, first)
    in_turn = [np.flatnonzero(periods == period) for period in range(n_periods)]
    later = [np.concatenate(in_turn[-count:]) for count in {1, n_first}]
    slopes, changes = _changes(regression, first, later, len(kept))
    worth = np.array([_worth(table, tuned, part)[: len(kept)] for part in in_turn])
    directions = np.array([regression.fit(part)[0][: len(kept)] for part in in_turn]) * slopes
    time, names = np.asarray(table.rows.time), table.names[: len(kept)].tolist()
    counts = bin_counts(table, in_turn)[: len(kept)]
    return Periods(
        names,
        rows[[part[time[part].argmin()] for part in in_turn]],
        n_first,
        len(rows) // n_periods,
        np.where(directions < 0, -worth, worth).T,
        np.array([[divergence(bins[[0, at]]) for at in range(n_periods)] for bins in counts]),
        {name: change for name, change in zip(names, changes, strict=True) if change},
    )


def _worth(table: Table, tuned: list[Tuned], rows: Ints) -> Floats:
    """By column, the rise in the loss of some rows without it, as a share of a constant's loss."""
    if len(rows) < _ROWS_PER_PERIOD / 2 or not table.target.can_score(rows):
        return np.full(table.n_columns, np.nan)
    places, columns = np.arange(len(rows)), np.arange(table.n_columns)
    regression = _Regression(table.take_rows(rows), tuned, np.zeros_like(places), places)
    losses = [regression.fit(places, np.delete(columns, column))[1] for column in columns]
    return np.asarray(np.maximum(np.array(losses) - regression.fit(places)[1], 0))


def _changes(
    regression: "_Regression", first: Ints, later: list[Ints], count: int
) -> tuple[Floats, list[str]]:
    """The first slopes of `count` columns (0 if not significant), and how they changed.

    A link has changed if Welch's test finds its slope lower in some `later` rows, at 5% over the
    columns (Holm) and the sets of rows, and if no more than half of it is left.
    """
    slopes, errors, freedom = regression.slopes_and_errors(first)
    signs, changes = np.where(slopes < 0, -1, 1), np.full(len(slopes), "", object)
    was_linked = special.stdtr(freedom, -np.abs(slopes) / errors) <= _LEVEL / 2
    for rows in later:
        new_slopes, new_errors, new_freedom = regression.slopes_and_errors(rows)
        variances = errors**2 + new_errors**2
        welch = variances**2 / (errors**4 / freedom + new_errors**4 / new_freedom)
        p_values = special.stdtr(welch, signs * (new_slopes - slopes) / np.sqrt(variances))
        # The sign was taken from the same slopes, which makes the test two-sided.
        p_values[:count] = adjusted(2 * len(later) * p_values[:count], "holm")
        has_changed = (p_values <= _LEVEL) & (signs * new_slopes <= _FADED * np.abs(slopes))
        # A column that has left the range of its first values says nothing of its link.
        has_changed &= was_linked & (regression.spreads(rows) >= _FADED)
        is_reversed = special.stdtr(new_freedom, signs * new_slopes / new_errors) <= _LEVEL / 2
        changes[has_changed & (changes != TURNS)] = FADES
        changes[has_changed & is_reversed] = TURNS
    return (slopes * was_linked)[:count], changes[:count].tolist()


class _Regression:
    """Of the target on the columns' shapes, with an intercept for each period."""

    def __init__(self, table: Table, tuned: list[Tuned], periods: Ints, first: Ints) -> None:
        self._rows, self._loss = table.rows, table.target.loss(table.row_weights)
        divisions = table.rows.take(first).blocks(_N_PARTS, _N_PARTS)
        parts = divisions[-1 if table.groups is None else 0]
        models = DefaultModels(table)
        self._shapes = np.array(
            [_shape(models, table, *chosen, first, parts) for chosen in enumerate(tuned)]
        )
        # Each part of the first rows has its shapes from another model, with another level.
        self._cells = periods * _N_PARTS
        self._cells[first] += parts

    def spreads(self, rows: Ints) -> Floats:
        """Of the shapes, whose spread in the first rows is 1."""
        return np.asarray(np.sqrt(self._shapes[:, :, rows].var(axis=2).sum(axis=1)))

    def slopes_and_errors(self, rows: Ints) -> tuple[Floats, Floats, Floats]:
        """With their standard errors, by the jackknife, and the degrees of freedom of those."""
        divisions = self._rows.take(rows).blocks(2 * _N_BLOCKS, _N_BLOCKS)
        errors = np.array([self._errors(rows, blocks) for blocks in divisions])
        freedoms = np.array([blocks.max() for blocks in divisions], np.float64).clip(1)
        return self.fit(rows)[0], errors.max(axis=0).clip(1e-12), freedoms[errors.argmax(axis=0)]

    def _errors(self, rows: Ints, blocks: Ints) -> Floats:
        slopes = [self.fit(rows[blocks != block])[0] for block in np.unique(blocks)]
        return jackknife_error(np.array(slopes))

    def fit(self, rows: Ints, columns: Ints | slice = slice(None)) -> tuple[Floats, float]:
        """The slopes, and the loss as a share of a constant's.

        A ridge with the weight of one row keeps them finite where the classes are apart.
        """
        loss, shapes = self._loss.take(rows), self._shapes[columns][:, :, rows]
        constant = loss.repeated(loss.constant())
        cells = np.unique(self._cells[rows], return_inverse=True)[1]
        is_in_cell = (cells == np.arange(cells.max() + 1)[:, None]) * 1.0
        shapes = shapes - (shapes @ is_in_cell.T / is_in_cell.sum(axis=1))[:, :, cells]
        inputs, curvature = (
            shapes.reshape(len(shapes), constant.size),
            loss.derivatives(constant)[1],
        )
        unit, total = loss.mean(constant), loss.weights.sum()
        if unit < 1e-12:  # the target does not vary here
            return np.zeros(len(shapes)), 0.0
        # In these units the loss curves by about 1 along each coefficient.
        scale = np.sqrt(unit * total * len(constant) / curvature.sum())

        def raw_of(fitted: Floats) -> Floats:
            slopes, intercepts = np.split(scale * fitted, [len(shapes)])
            levels = intercepts.reshape(len(constant), -1)[:, cells]
            return np.asarray(constant + levels + (slopes @ inputs).reshape(constant.shape))

        def objective(fitted: Floats) -> tuple[float, Floats]:
            raw = raw_of(fitted)
            by_row = loss.derivatives(raw)[0] * (scale / unit / total)
            gradient = np.append(inputs @ by_row.ravel(), by_row @ is_in_cell.T)
            ridge = fitted / len(rows)
            return loss.mean(raw) / unit + float(ridge @ fitted) / 2, gradient + ridge

        start = np.zeros(len(shapes) + len(constant) * len(is_in_cell))
        fitted = optimize.minimize(objective, start, jac=True, method="L-BFGS-B").x
        return scale * fitted[: len(shapes)], loss.mean(raw_of(fitted)) / unit


def _shape(
    models: DefaultModels, table: Table, column: int, tuned: Tuned, first: Ints, parts: Ints
) -> Floats:
    """Outputs by all rows: what the column alone predicts, standardised on the `first` rows.

    Each part of those has its values from a model of the other parts, so that they follow the
    target no better than later rows would. Those have the mean of the models.
    """
    columns, everything = np.array([column]), np.arange(table.n_rows)
    loss = table.target.loss(table.row_weights)
    shapes: list[Floats] = []
    for part in range(parts.max() + 1):
        raw = loss.raw_of(models.predict(tuned, columns, (first[parts != part], everything)))
        raw = raw - raw[:, first].mean(axis=1, keepdims=True)
        if tuned.name != loss.regression and not table.nominal[column]:
            raw = _extended(raw, table.block(columns)[0], first)
        spread = np.sqrt(raw[:, first].var(axis=1).sum())
        raw = raw / spread if spread > 1e-12 else np.zeros_like(raw)
        # Of a column that helps only beside others, the models may disagree even in sign.
        shapes.append(-raw if np.sum(raw[:, first] * sum(shapes, 0 * raw)[:, first]) < 0 else raw)
    shape = np.mean(shapes, axis=0)
    shape[:, first] = np.array(shapes)[parts, :, first].T
    return np.asarray(shape)


def _extended(raw: Floats, values: Floats, first: Ints) -> Floats:
    """Extrapolate a tree's predictions linearly beyond the range of its training values.

    Trees are constant there, so a column that grows would seem to lose its worth.
    """
    seen = first[~np.isnan(values[first])]
    if not (len(seen) and np.ptp(values[seen])):
        return raw
    centred = values[seen] - values[seen].mean()
    beyond = np.nan_to_num(values - values.clip(values[seen].min(), values[seen].max()))
    return np.asarray(raw + np.outer(raw[:, seen] @ centred / (centred @ centred), beyond))
