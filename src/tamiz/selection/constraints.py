"""The user's limits, checked and turned into a search space."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from tamiz.data.table import Table
from tamiz.engine.objective import Subset
from tamiz.engine.space import SearchSpace
from tamiz.utils.arrays import Floats
from tamiz.utils.errors import InputError, check_count, check_number, listing


def make_space(
    table: Table,
    n_features: Any,
    keep: Any,
    feature_groups: Any,
    costs: Any,
    max_cost: float | None,
    notes: list[str],
) -> SearchSpace:
    """The arguments are the selector's. Limits that nothing can meet are refused."""
    groups = _groups(table, feature_groups)
    forced = set(table.find(keep, "keep"))
    free_groups = [group for group in groups if forced.isdisjoint(group)]
    forced.update(*(group for group in groups if not forced.isdisjoint(group)))
    if both := listing(
        table.names[[at for at in forced.union(*groups) if table.role[at] == "covariate"]]
    ):
        raise InputError(
            f"Column {both} is in `adjust_for`, so it cannot be in `keep` or `feature_groups`."
        )
    least, most = _sizes(n_features, table.n_columns)
    if max_cost is not None:
        check_number("max_cost", max_cost)
        if costs is None:
            raise InputError("`max_cost` needs `costs`.")
    space = SearchSpace(
        table.n_columns,
        max(least, len(forced)),
        most,
        sized=n_features is not None,
        keep=tuple(sorted(forced)),
        groups=free_groups,
        costs=None if costs is None else _costs(table, costs, notes),
        max_cost=math.inf if max_cost is None else float(max_cost),
    )
    _check_feasible(space)
    return space


def _sizes(n_features: Any, n_columns: int) -> tuple[int, int]:
    if n_features is None:
        return 0, n_columns
    if isinstance(n_features, Integral):
        n_features = n_features, n_features
    if not isinstance(n_features, tuple | list) or len(n_features) != 2:
        raise InputError(
            f"`n_features` must be a whole number, a pair (min, max) or None, not {n_features!r}."
        )
    for size in n_features:
        check_count("n_features", size)
    least, most = map(int, n_features)
    if least > most:
        raise InputError(f"`n_features` runs from {least} down to {most}. Give (min, max).")
    if most > n_columns:
        raise InputError(
            f"`n_features` asks for {most:,} columns, but the table has only {n_columns:,} "
            "feature(s). Ask for fewer."
        )
    return least, most


def _groups(table: Table, feature_groups: Any) -> list[Subset]:
    if feature_groups is None:
        return []
    given = feature_groups.values() if isinstance(feature_groups, Mapping) else feature_groups
    lists: list[Any] = list(given) if isinstance(given, Iterable) else [None]
    if any(isinstance(group, str) or not isinstance(group, Iterable) for group in lists):
        raise InputError("feature_groups must be a list of lists of columns: [['a', 'b'], ...].")
    lists = [list(group) for group in lists]
    if any(isinstance(column, bool | np.bool_) for group in lists for column in group):
        raise InputError("feature_groups takes lists of columns, not masks: [['a', 'b'], ...].")
    found = iter(table.find([column for group in lists for column in group], "feature_groups"))
    groups = [tuple(sorted({next(found) for _ in group})) for group in lists]
    members = pd.Index([column for group in groups for column in group], dtype=np.int64)
    if shared := listing(table.names[members[members.duplicated()]]):
        raise InputError(f"Column {shared} is in two feature groups. Merge them, or take it out.")
    return sorted(group for group in groups if len(group) > 1)


def _costs(table: Table, costs: Any, notes: list[str]) -> Floats:
    if hasattr(costs, "items"):
        pairs = list(costs.items())
        columns = table.find([key for key, _ in pairs], "costs")
        values = [cost for _, cost in pairs]
        if twice := listing(table.names[np.bincount(columns, minlength=table.n_columns) > 1]):
            raise InputError(f"costs names the column {twice} twice. Give each one cost.")
    elif np.asarray(costs, object).shape == (table.n_columns,):
        columns, values = list(range(table.n_columns)), list(costs)
    else:
        raise InputError("costs must map columns to numbers, or list one number for each column.")
    by_column = np.full(table.n_columns, np.nan)
    for column, value in zip(columns, values, strict=True):
        check_number(f"The cost of {table.names[column]!r}", value, finite=True)
        by_column[column] = value
    if free := listing(table.names[np.isnan(by_column)]):
        notes.append(f"No cost was given for {free}, which count as free.")
    return np.where(np.isnan(by_column), 0.0, by_column)


def _check_feasible(space: SearchSpace) -> None:
    n_forced, forced_cost = len(space.keep), space.cost(space.keep)
    if n_forced > space.max_size:
        raise InputError(
            f"`keep` forces {n_forced} columns, counting their groups, but `n_features` "
            f"allows only {space.max_size}."
        )
    if forced_cost > space.cost_limit:
        raise InputError(
            f"The columns in `keep` cost {forced_cost:g}, more than `max_cost` {space.max_cost:g}."
        )
    # A limit that only the empty set keeps is no limit that a user meant.
    wanted = replace(space, min_size=max(space.min_size, 1))
    if wanted.can_complete(n_forced, forced_cost, space.units):
        return
    cheapest = forced_cost + wanted.least_costs(space.units, n_forced)[wanted.min_size - n_forced :]
    if np.isinf(cheapest.min()):
        raise InputError(
            "No choice of whole feature groups has the size that `n_features` asks for. "
            "Give another size, or a range."
        )
    raise InputError(
        f"The cheapest subset of {wanted.min_size} or more columns costs {cheapest.min():g}, more "
        f"than `max_cost` {space.max_cost:g}. Raise `max_cost`, or ask for fewer columns."
    )
