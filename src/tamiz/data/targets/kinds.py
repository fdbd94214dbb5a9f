"""Tell from a user's `y` which kind of target it is."""

from typing import Any

import numpy as np
import pandas as pd

from tamiz.data.targets.base import Target, Task
from tamiz.data.targets.ordered import Ordered
from tamiz.data.targets.plain import Classes, Quantity, make_target
from tamiz.data.targets.several import Several, as_target_frame
from tamiz.data.targets.survival import Survival, survival_of_array
from tamiz.utils.errors import InputError, check_choice

KINDS: tuple[type[Target], ...] = (Classes, Quantity, Survival, Several)
"""One for each task that a result can have."""


def read_target(y: Any, task: Task | None = None, leaning: Task | None = None) -> Target:
    """A structured array is survival, and a frame or a matrix several targets.

    `task` and `leaning` are as in `make_target`, and hold for each of several targets.
    """
    if isinstance(y, Target):
        return y
    check_choice("task", task, (None, "classification", "regression"))
    if isinstance(y, np.ndarray) and y.dtype.names:
        if task is not None:
            raise InputError(f"A survival target is not for {task}. Leave out `task`.")
        return survival_of_array(y)
    if (frame := as_target_frame(y)) is not None:
        return Several.of(frame, task, leaning)
    target = make_target(y, task, leaning)
    column = y.iloc[:, 0] if isinstance(y, pd.DataFrame) else y
    is_ordered = getattr(getattr(column, "dtype", None), "ordered", False)
    return Ordered.of(target, pd.Series(column)) if is_ordered and target.n_classes else target
