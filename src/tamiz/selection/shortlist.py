"""Decide which columns are searched: not constants, identifiers or copies, and only a shortlist."""

from bisect import bisect_left
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tamiz.criteria.base import Criterion
from tamiz.data.diagnostics import copy_sets
from tamiz.data.table import Table
from tamiz.engine.objective import Ranking
from tamiz.engine.space import SearchSpace
from tamiz.engine.ties import descending
from tamiz.searches.rank import unit_means
from tamiz.selection.registry import as_criterion
from tamiz.utils.arrays import Ints
from tamiz.utils.errors import InputError, check_count, listing
from tamiz.utils.parallel import Context

_WORDING = {
    "constant": "Set aside as constant or empty",
    "identifier": "Left out as an identifier or free text",
    "copy": "Set aside as an exact copy of another column",
}


@dataclass
class Candidates:
    """`columns` are the searched ones, and `space` numbers them from 0."""

    columns: Ints
    space: SearchSpace
    set_aside: dict[int, str] = field(default_factory=dict)
    copy_of: dict[int, int] = field(default_factory=dict)
    shortlisted: tuple[int, ...] | None = None
    notes: list[str] = field(default_factory=list)


def set_aside(table: Table, space: SearchSpace, copies_too: bool) -> Candidates:
    """Useless units leave the search, but for those that must pad the size."""
    reasons = {
        int(column): "identifier" if table.identifier[column] else "constant"
        for column in np.flatnonzero(table.constant)
    }
    copy_of = _copies(table, space) if copies_too else {}
    reasons |= dict.fromkeys(copy_of, "copy")
    useless = np.zeros(table.n_columns, bool)
    useless[list(reasons)] = True
    is_useful = np.bincount(space.unit_of, ~useless, table.n_columns)[space.units] > 0
    spare = space.units[~is_useful]
    # A copy pads before a constant, and a cheap one before a dear one.
    spare = spare[np.lexsort((table.constant[spare], space.unit_costs[spare]))]
    useful = space.units[is_useful]
    padding = _fewest_to_add(space, useful, spare)
    narrowed = narrow(space, np.concatenate([useful, padding]))
    searched = set(narrowed.columns.tolist()) if reasons else set()
    narrowed.set_aside = {at: why for at, why in sorted(reasons.items()) if at not in searched}
    narrowed.copy_of = {at: twin for at, twin in copy_of.items() if at not in searched}
    for reason, wording in _WORDING.items():
        names = table.names[[at for at, why in narrowed.set_aside.items() if why == reason]]
        if len(names):
            narrowed.notes.append(f"{wording}: {listing(names)}.")
    if len(padding):
        narrowed.notes.append(
            f"Only to reach the size asked for, these constants, identifiers or copies were let "
            f"in: {listing(table.names[space.columns(padding)])}."
        )
    return narrowed


def _copies(table: Table, space: SearchSpace) -> dict[int, int]:
    """A free column is needless beside a twin that is forced, or as free and no dearer."""
    copy_of: dict[int, int] = {}
    alone = space.unit_sizes == 1
    for alike in copy_sets(table):
        free, forced = alike[alone[alike]], [at for at in alike.tolist() if at in space.keep]
        if len(free):
            twin = forced[0] if forced else int(free[np.argmin(space.unit_costs[free])])
            copy_of |= {column: twin for column in free.tolist() if column != twin}
    return copy_of


def _fewest_to_add(space: SearchSpace, units: Ints, spare: Ints) -> Ints:
    """The shortest start of `spare` that lets the units meet the limits."""

    def is_enough(count: int) -> bool:
        pool = np.concatenate([units, spare[:count]])
        return space.can_complete(len(space.keep), space.cost(space.keep), pool)

    return spare[: 0 if is_enough(0) else bisect_left(range(len(spare)), True, key=is_enough)]


def narrow(space: SearchSpace, units: Ints) -> Candidates:
    """The space of the forced columns and some units."""
    if len(units) == len(space.units):
        return Candidates(np.arange(space.n_columns), space)
    columns = np.array(space.subset(units), np.int64)
    number = np.full(space.n_columns, -1)
    number[columns] = np.arange(len(columns))
    narrowed = replace(
        space,
        n_columns=len(columns),
        max_size=min(space.max_size, len(columns)),
        keep=tuple(number[list(space.keep)].tolist()),
        groups=[tuple(number[list(own)].tolist()) for own in space.groups if number[own[0]] >= 0],
        costs=None if space.costs is None else space.costs[columns],
    )
    return Candidates(columns, narrowed)


def shortlister(table: Table, space: SearchSpace, count: Any, by: Any) -> Criterion | None:
    """The criterion that ranks for the shortlist, with both settings checked."""
    if count is None:
        if by is not None:
            raise InputError("`shortlist_by` needs `shortlist`.")
        return None
    check_count("shortlist", count)
    if count + len(space.keep) < space.min_size:
        raise InputError(
            f"A shortlist of {count} is too short for the {space.min_size} columns that "
            "`n_features` asks for."
        )
    if by is None:
        by = "info-gain" if table.nominal.any() else "anova-f"
        by = by if table.target.is_classification else "correlation"
    criterion = as_criterion(by)
    if criterion.kind == "subset":
        raise InputError(
            f"`shortlist_by` needs a ranking criterion such as 'anova-f' or "
            f"'relieff', and {criterion.name!r} scores subsets."
        )
    return criterion


def shortlist(
    table: Table, before: Candidates, count: int, criterion: Criterion, context: Context
) -> Candidates:
    """The best `count` columns beside the forced ones; more only if the limits need them."""
    space = before.space
    if count >= space.n_columns - len(space.keep):
        return before
    objective = criterion.bind(table.select(before.columns), context)
    assert isinstance(objective, Ranking)
    merits = unit_means(space, objective.feature_scores(space.everything))
    affordable = space.addable(space.keep)
    order = affordable[descending(merits[affordable])]
    n_best = max(int((np.cumsum(space.unit_sizes[order]) <= count).sum()), 1)
    padding = _fewest_to_add(space, order[:n_best], order[n_best:])
    after = narrow(space, order[: n_best + len(padding)])
    columns = before.columns[after.columns]
    note = (
        f"The search saw a shortlist: the best {len(columns) - len(space.keep):,} of "
        f"{table.n_columns:,} columns by {criterion.name}."
    )
    return replace(
        before,
        columns=columns,
        space=after.space,
        shortlisted=tuple(columns.tolist()),
        notes=[*before.notes, note],
    )
