"""The groups of related rows, such as a patient's."""

import numpy as np

from tamiz.data.table import Table
from tamiz.support.arrays import Ints


def group_codes(table: Table) -> Ints:
    """By row, its group's number. Without groups, each row is its own."""
    if table.groups is None:
        return np.arange(table.n_rows)
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(group, len(numbers)) for group in table.groups.tolist()])
