"""Look at a table through a few of its rows and columns, so that every fit can afford to."""

from functools import cached_property

import numpy as np

from tamiz.data.table import Table
from tamiz.utils.arrays import Array, Floats, Ints, centred_ranks, spread_over

_MOST_OUTPUTS, _MOST_COLUMNS = 8, 32


class Sample:
    """Some random rows: enough to hold a few hundred pairs, even if each unit has just two."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.rows = random_rows(np.arange(table.n_rows), max(3000, 20 * int(table.n_rows**0.5)))

    def values(self, column: int) -> Floats:
        return np.asarray(self.table.sample(self.rows, [column])[0])

    def mates(self, codes: Ints) -> float:
        """How many other rows of the whole table share a row's level, on average."""
        sizes = np.bincount(codes)
        return float(sizes @ (sizes - 1.0) * self.table.n_rows / len(codes) ** 2)

    @cached_property
    def target(self) -> Floats:
        return centred_ranks(responses(self.table, self.rows))

    @cached_property
    def columns(self) -> Ints:
        candidates = np.flatnonzero(self.table.is_candidate)
        return np.union1d(some_columns(self.table), at_the_ends(candidates, _MOST_COLUMNS // 4))

    @cached_property
    def ranks(self) -> Floats:
        return centred_ranks(self.table.sample(self.rows, self.columns))


def level_codes(values: Array) -> Ints:
    """Codes in the order of the values. A row whose value is missing is a level of its own."""
    return np.asarray(np.unique(values, return_inverse=True, equal_nan=False)[1], np.int64)


def some_columns(table: Table) -> Ints:
    candidates = np.flatnonzero(table.is_candidate)
    return candidates[spread_over(len(candidates), _MOST_COLUMNS)]


def responses(table: Table, rows: Ints) -> Floats:
    """The target's responses in some rows. Of many classes, the indicators of the largest."""
    if not table.target.is_plain:
        return table.target.take_responses(rows)[:_MOST_OUTPUTS]
    strata = table.target.strata[rows]
    sizes = np.bincount(strata)
    if len(sizes) > _MOST_OUTPUTS:
        largest = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), _MOST_OUTPUTS)]
        return np.asarray(strata == largest[:, None], np.float64)
    return table.target.take_responses(rows)[:_MOST_OUTPUTS]


def random_rows(rows: Ints, most: int) -> Ints:
    """At most so many of some rows, in their order, and the same in every run."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))]


def at_the_ends(columns: Ints, most: int) -> Ints:
    """At most so many columns. Those that describe the rows stand before or after the rest."""
    if len(columns) <= most:
        return columns
    return np.concatenate([columns[: most // 2], columns[len(columns) - most // 2 :]])
