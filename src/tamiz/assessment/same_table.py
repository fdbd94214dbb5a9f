"""Find the columns of an earlier fit in a table, which may have them in another order."""

from collections.abc import Iterable

import numpy as np

from tamiz.data.table import Table
from tamiz.support.arrays import Ints
from tamiz.support.errors import InputError, listing


def check_width(table: Table, n_columns: int, owner: str) -> None:
    if n_columns != table.n_columns:
        raise InputError(
            f"The {owner} is of a table of {n_columns:,} columns, and X has "
            f"{table.n_columns:,}. Pass the same table."
        )


def locate(names: Iterable[object], table: Table) -> Ints:
    positions = {name: position for position, name in enumerate(table.names)}
    wanted = list(names)
    if missing := listing(name for name in wanted if name not in positions):
        raise InputError(f"X has no column {missing}. Pass the table that fit got.")
    return np.array([positions[name] for name in wanted], np.int64)
