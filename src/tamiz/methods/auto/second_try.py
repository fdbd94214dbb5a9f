"""Eliminations that start again without some columns: those that are noise, or that are dear."""

from dataclasses import replace

import numpy as np

from tamiz.data.table import Table
from tamiz.methods.auto.elimination import Elimination
from tamiz.methods.auto.signal import LEVEL, are_noise
from tamiz.methods.auto.size import SizeRule
from tamiz.methods.auto.trials import Point
from tamiz.models.learners.levels import has_many_levels
from tamiz.stats.column_tests import association_p_values
from tamiz.utils.arrays import Ints
from tamiz.utils.parallel import Context

Choice = tuple[Elimination, int]
"""An elimination, and a size that it has passed on all rows."""

_MOST_LINKED, _MOST_PRICED_OUT = 30, 10


def without_noise(chosen: Choice, rule: SizeRule, context: Context) -> Choice:
    """Only the columns with a link of their own, if that does as well and the others together
    look like noise. The margin is then no reason to keep those."""
    (first, size), space, table = chosen, chosen[0].space, rule.trials.table
    linked = _linked_among_noise(table, context)
    noise = np.setdiff1d(space.units, space.unit_of[linked])
    is_noise = np.isin(space.unit_of[first.subsets[size]], noise)
    if not len(linked) or not is_noise.any() or _rest_tell_beside(table, linked, context):
        return chosen
    if (run := first.without(noise)) is None:
        return chosen
    run.descend()
    if (fewest := rule.refine(run)) is None or fewest > size:
        return chosen
    # The tolerance is spent already, so only the noise may go.
    fewest = max(fewest, int(np.count_nonzero(~is_noise)))
    if fewest not in run.points:
        run.step(fewest)
    if not rule.is_as_good(run.points[fewest], first.points[size]):
        return chosen
    run.on_all_rows(fewest)
    return run, fewest


def _linked_among_noise(table: Table, context: Context) -> Ints:
    """The few columns that pass Bonferroni's test; none, if the rest tell something too."""
    p_values = association_p_values(table, context)
    is_linked = p_values * table.n_columns <= LEVEL
    linked, rest = np.flatnonzero(is_linked), np.flatnonzero(~is_linked)
    if 0 < len(linked) <= _MOST_LINKED and len(rest) and are_noise(p_values[rest]):
        return linked
    return linked[:0]


def _rest_tell_beside(table: Table, linked: Ints, context: Context) -> bool:
    """This test is dense: in the table's cells, and in the levels of what it allows for."""
    given = linked[~has_many_levels(table)[linked]]
    if table.is_sparse or not len(given):
        return False
    rest = np.delete(np.arange(table.n_columns), linked)
    beside = replace(table.select(rest), covariates=table.select(given))
    return not are_noise(association_p_values(beside, context))


def cheapest(chosen: Choice, rule: SizeRule, rivals: list[Point]) -> Choice:
    """Try without each of the dearest kept units, and take what is enough and comes cheaper."""
    space, places = chosen[0].space, rule.trials.places
    costs, tried = space.unit_costs, list[int]()
    for _ in range(_MOST_PRICED_OUT):
        first, subset = chosen[0], tuple(chosen[0].subsets[chosen[1]])
        spare = np.intersect1d(first.ranking.order, space.outside(subset))
        dear = np.setdiff1d(space.inside(subset), tried)
        dear = dear[costs[dear] > costs[spare].min(initial=np.inf)]
        if not len(dear):
            break
        tried.append(int(dear[np.lexsort((places[dear], -costs[dear]))[0]]))
        run = first.without(np.array(tried[-1:]))
        if run is None or rule.is_far_behind(run.points.values(), [first.points[first.sizes[0]]]):
            continue
        run.descend()
        size = rule.refine(run, rivals)
        if size is not None and space.cost(tuple(run.on_all_rows(size))) < space.cost(subset):
            chosen = run, size
    return chosen
