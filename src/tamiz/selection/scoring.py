"""The score of one subset."""

from typing import Any

import numpy as np

from tamiz.data.building import make_table
from tamiz.data.target import Task
from tamiz.engine.space import SearchSpace
from tamiz.selection.methods import as_criterion, model_task
from tamiz.selection.narrowing import set_aside
from tamiz.support.cluster import using_cluster
from tamiz.support.context import Context, seed_from


def score(
    criterion: Any,
    X: Any,
    y: Any,
    features: Any,
    *,
    groups: Any = None,
    sample_weight: Any = None,
    nominal: Any = None,
    task: Task | None = None,
    random_state: Any = None,
) -> float:
    """The criterion's score `J` for one subset, as a search over this table would see it.

    Parameters
    ----------
    criterion : str, criterion, estimator or callable
    X, y
    features : list of columns, or boolean mask
        Names for a frame, and positions for an array.
    groups, sample_weight, nominal, task, random_state
        As for `FeatureSelector` and its `fit`.

    Examples
    --------
    >>> import tamiz
    >>> from sklearn.datasets import load_iris
    >>> round(tamiz.score("cfs", *load_iris(return_X_y=True), [2, 3]), 3)
    0.887
    """
    chosen = as_criterion(criterion)
    table = make_table(
        X, y, sample_weight=sample_weight, groups=groups, nominal=nominal, task=task,
        leaning=model_task(chosen),
    )  # fmt: skip
    wanted = tuple(sorted(set(table.find(features, "features"))))
    space = SearchSpace(table.n_columns, len(wanted), table.n_columns, keep=wanted)
    columns = set_aside(table, space, chosen.kind == "subset").columns
    objective = chosen.bind(
        table.select(columns) if len(columns) else table, Context(seed=seed_from(random_state))
    )
    subset = tuple(np.searchsorted(columns, wanted).tolist())
    with using_cluster():
        return float(objective.score(subset) if subset else objective.empty_score)
