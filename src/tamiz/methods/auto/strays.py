"""The few rows whose target is a slip or a code for "unknown", which the default leaves out."""

from dataclasses import replace

import numpy as np

from tamiz.data.table import Table
from tamiz.data.targets.plain import make_target
from tamiz.stats.column_tests import association_p_values
from tamiz.utils.arrays import Bools
from tamiz.utils.errors import counted, listing
from tamiz.utils.parallel import Context

_LEVEL, _ROWS_TO_LEARN = 0.001, 5


def without_strays(table: Table, context: Context) -> tuple[Table, list[str]]:
    """The table less those rows, and a warning that names their targets.

    A rare class that some column tells from the others is a real one, and stays.
    """
    target = table.target
    strays = target.stray_rows()
    for code in np.unique(target.values[strays]) if target.is_classification else ():
        if _can_be_told(table, target.values == code, context):
            strays = strays[target.values[strays] != code]
    if not len(strays):
        return table, []
    warning = (
        f"The default left out {counted(len(strays), 'row')} whose target is "
        f"{listing(np.unique(target.labels[strays]))}: too few to score, and unlike the "
        "others. If that stands for no answer, make it a missing value."
    )
    return table.take_rows(np.delete(np.arange(table.n_rows), strays)), [warning]


def _can_be_told(table: Table, is_inside: Bools, context: Context) -> bool:
    if is_inside.sum() < _ROWS_TO_LEARN:
        return False
    p_values = association_p_values(replace(table, target=make_target(is_inside)), context)
    return bool(p_values.min() * table.n_columns < _LEVEL)
