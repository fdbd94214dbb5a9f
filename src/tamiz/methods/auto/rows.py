"""The rows that the default method trains on, and their folds."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from tamiz.data.duplicates import row_copies
from tamiz.data.rows import Fold
from tamiz.data.table import Table
from tamiz.utils.arrays import Floats, Ints, centred_ranks

MOST_CELLS = 4_000_000
_FEWEST_SAMPLED_ROWS, _MOST_ROWS = 10_000, 50_000
_SORT_COLUMNS = 3
_RANKED = (
    "A few extreme values hold most of the target's variance, so the models predict its ranks, as "
    "normal scores. R2 is of those."
)
# Below so many rows: the number of folds, and of repeats. Few rows give noisier scores.
_FOLDS = ((300, 5, 3), (800, 5, 2), (2500, 5, 1), (np.inf, 3, 1))


def training_rows(table: Table) -> tuple[Table, list[str]]:
    """The table to train on, and notes on how it differs from the one given.

    Its rows are sorted by time and value, so that their order in the file changes nothing. Copies
    become one row with a weight.
    """
    table = replace(table, source=table.matrix, covariates=None)
    if (written := table.written_out()) is not table:
        table = replace(written, rows=replace(written.rows, copies=row_copies(written)))
    rows, weights, picked = table.rows, table.row_weights, table.rows.originals
    if rows.copies is not None:
        weights = np.bincount(rows.copies, weights).astype(np.float64)[rows.copies]
    keys = table.sample(picked, np.arange(min(_SORT_COLUMNS, table.n_columns)))
    times = () if rows.time is None else (rows.time[picked],)
    picked = picked[np.lexsort((table.target.values[picked], *keys, *times))]
    most, notes = int(np.clip(MOST_CELLS // table.n_columns, _FEWEST_SAMPLED_ROWS, _MOST_ROWS)), []
    if len(picked) > most:
        is_latest = rows.time is not None and rows.forecasts
        picked = picked[-most:] if is_latest else picked[_drawn(table.target.strata[picked], most)]
        how = "the latest" if is_latest else "drawn at random, with rare classes whole"
        notes.append(f"The models were trained on {len(picked):,} of the rows, {how}.")
    part = table.take_rows(picked)
    if not (target := part.target).is_classification:  # so that no square overflows or vanishes
        values = (target.values - target.values.min()) / (np.ptp(target.values) or 1)
        if _is_ruled_by_extremes(values):
            values = ndtri(centred_ranks(values[None])[0] + 0.5)
            notes.append(_RANKED)
        target = replace(target, values=values, labels=values)
    kept = None if np.ptp(weights[picked]) == 0 else weights[picked]
    rows = replace(part.rows, weights=kept, copies=None, are_sampled=True)
    return replace(part, target=target, rows=rows), notes


def _is_ruled_by_extremes(values: Floats) -> bool:
    """Whether one row in a hundred holds most of the variance, so that R2 would be of those few."""
    squares = np.sort((values - values.mean()) ** 2)
    return bool(squares[-(len(values) // 100 + 1) :].sum() > squares.sum() / 2)


def _drawn(strata: Ints, count: int) -> Ints:
    """So many rows, as evenly from the strata as can be, which does not change ROC AUC."""
    order = np.lexsort((np.random.default_rng(0).random(len(strata)), strata))
    sizes = np.bincount(strata)
    places = np.arange(len(strata)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return np.sort(order[np.argsort(places, kind="stable")[:count]])


def repeated_folds(table: Table) -> tuple[list[Fold], int]:
    """Folds that each test more than one value of the target, and how often a row is tested."""
    rows, strata = table.rows, table.target.strata
    count, n_repeats = next(own for most, *own in _FOLDS if rows.count < most)
    is_by_unit = rows.has_one_label_per_unit(table.target)
    sizes = np.bincount(
        strata[np.unique(rows.units, return_index=True)[1]] if is_by_unit else strata
    )
    count = min(count, rows.n_units, rows.count // 2, *np.sort(sizes)[-2:])
    if count < 2:
        return [], 1
    n_repeats = 1 if rows.time is not None and rows.forecasts else n_repeats
    folds = [fold for seed in range(n_repeats) for fold in rows.folds(count, strata, seed)]
    return [fold for fold in folds if np.ptp(table.target.values[fold[1]]) > 0], n_repeats
