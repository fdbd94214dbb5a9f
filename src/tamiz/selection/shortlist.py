"""Decide which columns are candidates: not constants, identifiers or copies; or a shortlist."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, cast

import numpy as np

from tamiz.criteria.base import Criterion
from tamiz.data.duplicates import copy_sets
from tamiz.data.table import Table
from tamiz.data.targets.none import NoTarget
from tamiz.engine.objective import Ranking, Subset, plus
from tamiz.engine.space import SearchSpace
from tamiz.engine.tags import Tags
from tamiz.engine.ties import descending
from tamiz.selection.registry import as_criterion
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.errors import InputError, check_count, listing
from tamiz.utils.parallel import Context

# What the table's `Rows` and `adjust_for` set aside is noted there.
_WORDING = {
    "constant": "Set aside as constant or empty",
    "identifier": "Left out as an identifier or free text",
    "copy": "Set aside as an exact copy of another column",
    "covariate": "Allowed for, and not a candidate",
}

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False)
class Candidates:
    """The `columns` that a method gets, of the table's `n_columns`. `space` numbers them from 0.

    `hidden` are those among them that are covariates: in every subset, and never in a result.
    """

    n_columns: int
    columns: Ints
    space: SearchSpace
    hidden: Subset = ()
    set_aside: dict[int, str] = field(default_factory=dict)
    copy_of: dict[int, int] = field(default_factory=dict)
    shortlisted: tuple[int, ...] | None = None
    notes: tuple[str, ...] = ()

    def for_all_columns(self, values: Floats, fill: float) -> Floats:
        """One value per column of the table: `fill` if set aside, and NaN beyond the shortlist."""
        expanded = np.full(self.n_columns, np.nan)
        expanded[self.columns] = values
        expanded[list(self.set_aside)] = fill
        return expanded

    def by_position(self, values: Sequence[Value] | None) -> dict[int, Value]:
        """One value per candidate, by its position in the table."""
        pairs = () if values is None else zip(self.columns.tolist(), values, strict=True)
        return {column: value for column, value in pairs if column not in self.set_aside}


def set_aside(table: Table, space: SearchSpace, tags: Tags) -> Candidates:
    """Drop constant, identifier and duplicate columns, unless needed to reach `n_features`."""
    reasons = {
        int(column): table.role[column] or "constant"
        for column in np.flatnonzero(~table.is_candidate)
    }
    covariates = np.flatnonzero(table.is_covariate)
    copy_of = {} if tags.keeps_copies else _copies(table, space)
    reasons |= dict.fromkeys(copy_of, "copy")
    useless = np.zeros(table.n_columns, bool)
    useless[list(reasons)] = True
    is_useful = np.bincount(space.unit_of, ~useless, table.n_columns)[space.units] > 0
    spare = np.setdiff1d(space.units[~is_useful], covariates)
    # A copy pads before a constant, that before a time or a subject, and cheap before dear.
    misleads = ~table.is_candidate & ~table.constant
    spare = spare[np.lexsort((table.constant[spare], space.unit_costs[spare], misleads[spare]))]
    useful = space.units[is_useful]
    padding = _fewest_to_add(space, useful, spare)
    if not _is_enough(space, np.concatenate([useful, padding])):
        raise InputError("Without the columns in `adjust_for`, too few are left for `n_features`.")
    searched = set(space.subset(np.concatenate([useful, padding]))) if reasons else set()
    aside = {at: why for at, why in sorted(reasons.items()) if at not in searched}
    notes = []
    for reason, wording in _WORDING.items():
        if names := listing(table.names[[at for at, why in aside.items() if why == reason]]):
            notes.append(f"{wording}: {names}.")
    if len(padding):
        notes.append(
            f"Only to reach the size asked for, these constants, identifiers or copies were let "
            f"in: {listing(table.names[space.columns(padding)])}."
        )
    hidden = covariates if tags.covariates == "forces" else covariates[:0]
    columns, space = _restricted(_forcing(space, hidden), np.concatenate([useful, padding]))
    return Candidates(
        table.n_columns,
        columns,
        space,
        tuple(np.searchsorted(columns, hidden).tolist()),
        aside,
        {at: twin for at, twin in copy_of.items() if at not in searched},
        notes=tuple(notes),
    )


def _forcing(space: SearchSpace, columns: Ints) -> SearchSpace:
    """The space in which every subset also has these columns, at no cost in size or money."""
    if not len(columns):
        return space
    is_free = np.isin(np.arange(space.n_columns), columns)
    return replace(
        space,
        min_size=space.min_size + len(columns),
        max_size=space.max_size + len(columns),
        keep=plus(space.keep, columns),
        costs=None if space.costs is None else np.where(is_free, 0.0, space.costs),
    )


def _copies(table: Table, space: SearchSpace) -> dict[int, int]:
    """A free column is needless beside a twin that is forced, or as free and no dearer."""
    copy_of: dict[int, int] = {}
    alone = (space.unit_sizes == 1) & table.is_candidate
    for alike in copy_sets(table):
        free, forced = alike[alone[alike]], [at for at in alike.tolist() if at in space.keep]
        if len(free):
            twin = forced[0] if forced else int(free[np.argmin(space.unit_costs[free])])
            copy_of |= {column: twin for column in free.tolist() if column != twin}
    return copy_of


def _is_enough(space: SearchSpace, units: Ints) -> bool:
    return space.can_complete(len(space.keep), space.cost(space.keep), units)


def _fewest_to_add(space: SearchSpace, units: Ints, spare: Ints) -> Ints:
    """The shortest start of `spare` that lets the units meet the limits."""

    def is_enough(count: int) -> bool:
        return _is_enough(space, np.concatenate([units, spare[:count]]))

    return spare[: 0 if is_enough(0) else bisect_left(range(len(spare)), True, key=is_enough)]


def _restricted(space: SearchSpace, units: Ints) -> tuple[Ints, SearchSpace]:
    """The forced columns with those of some units, and the space that numbers them from 0."""
    if len(units) == len(space.units) and space.max_size <= space.n_columns:
        return np.arange(space.n_columns), space
    columns = np.array(space.subset(units), np.int64)
    number = np.full(space.n_columns, -1)
    number[columns] = np.arange(len(columns))
    return columns, replace(
        space,
        n_columns=len(columns),
        max_size=min(space.max_size, len(columns)),
        keep=tuple(number[list(space.keep)].tolist()),
        groups=[
            tuple(number[list(group)].tolist()) for group in space.groups if number[group[0]] >= 0
        ],
        costs=None if space.costs is None else space.costs[columns],
    )


def shortlister(table: Table, space: SearchSpace, count: Any, by: Any) -> Criterion | None:
    """The criterion that ranks for the shortlist, with both settings checked."""
    if count is None:
        if by is not None:
            raise InputError("`shortlist_by` needs `shortlist`.")
        return None
    check_count("shortlist", count)
    if table.target.task == NoTarget.task:
        raise InputError(
            "A shortlist ranks by the target, and there is none. Leave out `shortlist`."
        )
    if count + len(space.keep) < space.min_size:
        raise InputError(
            f"A shortlist of {count} is too short for the {space.min_size} columns that "
            "`n_features` asks for."
        )
    criterion = as_criterion(table.default_screen if by is None else by)
    if not (isinstance(criterion, Criterion) and criterion.tags.scores_columns):
        raise InputError(
            "`shortlist_by` needs a ranking criterion such as 'anova-f' or 'relieff', and "
            f"{criterion.name!r} has no score for single columns."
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
    merits = space.unit_means(cast(Ranking, objective).feature_scores(space.everything))
    affordable = space.addable(space.keep)
    order = affordable[descending(merits[affordable])]
    n_best = max(int((np.cumsum(space.unit_sizes[order]) <= count).sum()), 1)
    padding = _fewest_to_add(space, order[:n_best], order[n_best:])
    kept, after = _restricted(space, order[: n_best + len(padding)])
    columns = before.columns[kept]
    note = (
        f"The search saw a shortlist: the best {len(columns) - len(space.keep):,} of "
        f"{table.n_columns:,} columns by {criterion.name}."
    )
    return replace(
        before,
        columns=columns,
        space=after,
        hidden=tuple(np.searchsorted(kept, before.hidden).tolist()),
        shortlisted=tuple(columns.tolist()),
        notes=(*before.notes, note),
    )
