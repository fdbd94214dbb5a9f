"""The fewest columns found from which each of the others can be rebuilt."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from tamiz.criteria.redundancy.design import DIGITS, Design, squares
from tamiz.criteria.redundancy.held_out import Judge
from tamiz.criteria.redundancy.joint import JointSearch
from tamiz.criteria.redundancy.stand_ins import all_as_stand_ins, find_stand_ins
from tamiz.data.standardise import standardise
from tamiz.data.table import Table
from tamiz.engine.context import FitContext
from tamiz.engine.outcome import StandIns
from tamiz.engine.space import SearchSpace
from tamiz.utils.arrays import Floats, Ints


def redundant_columns(
    table: Table, design: Design, space: SearchSpace, r2: float, context: FitContext
) -> dict[int, StandIns]:
    """The columns to drop, with their stand-ins. If stopped, those found so far."""
    order, ranks = _by_preference(table, design, space)
    places = np.argsort(order)
    space = replace(
        space,
        keep=tuple(sorted(places[list(space.keep)].tolist())),
        groups=sorted(tuple(sorted(places[list(group)].tolist())) for group in space.groups),
        costs=None if space.costs is None else space.costs[order],
    )
    judge, dropped = Judge(design.take(order), table.rows, r2, context), dict[int, StandIns]()
    with context.until_stopped():
        _drop_jointly(judge, space, ranks, dropped)
        _drop_singly(judge, space, dropped)
    return {int(order[column]): found.renumbered(order) for column, found in dropped.items()}


def _drop_jointly(
    judge: Judge, space: SearchSpace, ranks: Ints, dropped: dict[int, StandIns]
) -> None:
    """Take the proposal that saves most, and cut each column's stand-ins to those that it needs."""
    most_saved = (0.0, 0, 0)
    for core, columns, errors in JointSearch(judge, space, ranks).proposals():
        saved = space.cost(tuple(columns)), len(columns), int(ranks[columns].sum())
        if saved > most_saved:
            most_saved, stand_ins = saved, tuple(core.tolist())
            dropped.clear()
            for column, error in zip(columns.tolist(), errors.tolist(), strict=True):
                dropped[column] = StandIns(stand_ins, 1 - error)
    for column, found in dropped.items():
        core = np.array(found.columns)
        dropped[column] = find_stand_ins(judge, column, core) or all_as_stand_ins(
            judge.design, column, core, 1 - found.r2
        )


def _drop_singly(judge: Judge, space: SearchSpace, dropped: dict[int, StandIns]) -> None:
    """Drop each further column that a few kept ones rebuild, as they do all that it stood in for.

    This finds what one regression on all kept columns cannot, where those are many for the rows.
    """
    is_kept = ~np.isin(np.arange(space.n_columns), list(dropped))
    dependants = defaultdict[int, set[int]](set)

    def remember(found: dict[int, StandIns]) -> None:
        for column, stand_ins in found.items():
            for stand_in in stand_ins.columns:
                dependants[stand_in].add(column)

    remember(dropped)
    for unit in space.units[is_kept[space.units]][::-1].tolist():
        columns = space.columns([unit])
        is_kept[columns] = False
        among = np.flatnonzero(is_kept)
        found = _all_rebuilt(judge, columns, among)
        if found is not None:
            orphans = sorted(
                {at for gone in columns for at in dependants[gone] if gone in dropped[at].columns}
            )
            if (others := _all_rebuilt(judge, orphans, among)) is not None:
                dropped |= found | others
                remember(found | others)
                continue
        is_kept[columns] = True


def _all_rebuilt(judge: Judge, columns: list[int], among: Ints) -> dict[int, StandIns] | None:
    found = {}
    for column in columns:
        if (stand_ins := find_stand_ins(judge, column, among)) is None:
            return None
        found[column] = stand_ins
    return found


def _by_preference(table: Table, design: Design, space: SearchSpace) -> tuple[Ints, Ints]:
    """The columns in an order that follows from their values alone, and their ranks in it.

    The cheapest come first, and then those that tell most about a target. Columns that tie in both
    share a rank, and stand by their missing values, their tails, their range and their values.
    """
    costs = np.zeros(table.n_columns) if space.costs is None else space.costs
    merits = np.column_stack([costs, -_relevance(table, design).round(DIGITS)])
    ranks = np.unique(merits, axis=0, return_inverse=True)[1].ravel()
    n_missing = np.array([0 if known is None else (~known).sum() for known in design.known_rows])
    lengths = design.by_column(design.vectors**2)
    kurtosis = squares(lengths / design.constant).round(DIGITS)
    # These tell a flag from its opposite, and the columns of a balanced design from each other.
    ranges = np.where(table.high > table.low, table.high - table.low, 1)
    values = np.nan_to_num((table.block() - table.low[:, None]) / ranges[:, None])
    means, moments = values.mean(axis=1).round(DIGITS), values @ np.sqrt(np.arange(table.n_rows))
    order = np.lexsort((moments, means, table.low, table.high, kurtosis, n_missing, ranks))
    return order, ranks[order]


def _relevance(table: Table, design: Design) -> Floats:
    """By column, how much of the target's responses it explains, less what chance would."""
    standardise(responses := np.array(table.target.responses), table.row_weights)
    responses *= design.constant
    explained = design.by_column(squares(design.vectors @ responses.T) / design.variances)
    return np.asarray(explained - design.widths * squares(responses).sum() / table.n_rows)
