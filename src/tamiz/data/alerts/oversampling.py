"""Find a class whose rows were made up between its other rows, as SMOTE makes them.

Such a row lies on a straight line with a near neighbour and a third row, as real rows of
several measurements hardly ever do. Another class, which has no such rows, is the control.
"""

import numpy as np
from scipy import special

from tamiz.data.probe import random_rows
from tamiz.data.readings.row_tests import BY_CHANCE
from tamiz.data.table import Table
from tamiz.utils.arrays import Floats, spread_over

_FEWEST_COLUMNS, _MOST_COLUMNS, _UNEVEN = 3, 12, 4
_N_PROBES, _N_NEIGHBOURS, _MOST_ROWS, _MOST_CLASSES = 32, 3, 5000, 10
# The sine of a row's angle with a line. On a line, it leaves room for rounding.
_ON_A_LINE, _NEAR_A_LINE = 0.05, 0.15


def oversampled_stratum(table: Table) -> int | None:
    strata = table.target.strata
    sizes = np.bincount(strata)
    largest = np.argsort(-sizes, kind="stable")[:_MOST_CLASSES]
    # Oversampling evens the classes out, and a far smaller class would be no fair control.
    largest = largest[sizes[largest] >= max(_N_PROBES, sizes.max() / _UNEVEN)]
    if len(largest) < 2 or table.is_sparse:
        return None
    columns = np.flatnonzero(table.is_candidate & ~table.nominal & ~table.has_missing)
    columns = columns[spread_over(len(columns), 4 * _MOST_COLUMNS)]
    head = np.sort(table.sample(random_rows(np.arange(table.n_rows), _N_PROBES), columns))
    columns = columns[(head[:, 1:] > head[:, :-1]).mean(axis=1) > 0.2]
    columns = columns[spread_over(len(columns), _MOST_COLUMNS)]
    if len(columns) < _FEWEST_COLUMNS:
        return None
    low, span = table.low[columns, None], (table.high - table.low)[columns, None]
    counts = []
    for stratum in largest:
        rows = random_rows(np.flatnonzero(strata == stratum), _MOST_ROWS)
        counts.append(_n_in_line((table.sample(rows, columns) - low) / span))
    most, least = max(counts), min(counts)
    # Fisher's exact test, for two samples of one size.
    splits = np.arange(most, min(most + least, _N_PROBES) + 1)
    ways = special.comb(_N_PROBES, splits) @ special.comb(_N_PROBES, most + least - splits)
    if ways / special.comb(2 * _N_PROBES, most + least) > BY_CHANCE:
        return None
    return int(largest[np.argmax(counts)])


def _n_in_line(values: Floats) -> int:
    """Of some rows, how many lie on one line with a near neighbour and another row."""
    values = values - values.mean(axis=1, keepdims=True)
    points = (values / values.std(axis=1, keepdims=True).clip(1e-12)).T
    probes = points[spread_over(len(points), _N_PROBES)]
    lengths = np.vecdot(points, points)
    distances = np.vecdot(probes, probes)[:, None] + lengths - 2 * probes @ points.T
    distances[distances < 1e-9] = 1e30  # the row itself, and its copies
    is_in_line = np.zeros(len(probes), bool)
    for neighbours in np.argpartition(distances, _N_NEIGHBOURS, axis=1).T[:_N_NEIGHBOURS]:
        steps = points[neighbours] - probes
        step_lengths = np.vecdot(steps, steps)[:, None].clip(1e-9)
        along = steps @ points.T - np.vecdot(steps, probes)[:, None]
        cosines = along**2 / (step_lengths * distances)
        probe, row = np.divmod(np.flatnonzero(cosines > 1 - _NEAR_A_LINE**2), len(points))
        # A row that stands by the neighbour is in line with it, but says nothing.
        is_apart = np.abs(along[probe, row] / step_lengths[probe, 0] - 1) > 1 / 4
        is_on = cosines[probe, row] > 1 - _ON_A_LINE**2
        n_near, n_on = (
            np.bincount(probe, is_apart & is_so, len(probes)) for is_so in (True, is_on)
        )
        # Chance puts far more rows near a line than on it. Rounding puts them along a column.
        is_oblique = np.count_nonzero(steps, axis=1) >= _FEWEST_COLUMNS
        is_in_line |= (n_on > 0) & (2 * n_on >= n_near) & is_oblique
    return int(is_in_line.sum())
