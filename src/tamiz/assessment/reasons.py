"""Decide from the tests which case holds for each column. `explain.CASES` puts it in words."""

from dataclasses import dataclass

import numpy as np

from tamiz.assessment.evidence import FALSE_DISCOVERY_RATE, ColumnTests
from tamiz.data.table import Table
from tamiz.engine.result import Result
from tamiz.engine.space import SearchSpace
from tamiz.stats.partial_correlation import ALPHA, NOBODY, SAME
from tamiz.utils.arrays import Array, Bools, Floats, Ints

LITTLE = 0.1
"""A column adds nothing if it adds less than this share of its worth alone, however significant."""

SUPPORTING, TENTATIVE = ("confirmed", "selected"), "tentative"
"""The verdicts of an error-controlled method that vouch for a column, and the undecided one."""

_MOST = 1 / 2


@dataclass(frozen=True, eq=False)
class Cases:
    """By column, a key of `explain.CASES`, and what goes with it. The first case given holds."""

    names: Array
    partners: Ints
    p_values: Floats

    def give(
        self, name: str, columns: Bools, p_values: Floats | float, partners: Ints | int = NOBODY
    ) -> None:
        columns = columns & self.open
        self.names[columns] = name
        np.copyto(self.partners, partners, where=columns)
        np.copyto(self.p_values, p_values, where=columns)

    @property
    def open(self) -> Bools:
        return np.asarray(self.names == "")


@dataclass(frozen=True, eq=False)
class MethodEvidence:
    """By column, the method's own verdict ("" for none), its adjusted p-value, and the size
    at which its held-out score clearly needs the column (0 for none). If the kept ones are
    `perfect`, none can add."""

    verdicts: Array
    p_values: Floats
    needed_among: Ints
    perfect: bool

    @property
    def holds(self) -> Bools:
        """A verdict stands for the method's p-value, whose correction only the method knows."""
        is_significant = (self.verdicts == "") & (self.p_values < FALSE_DISCOVERY_RATE)
        return np.asarray(is_significant | np.isin(self.verdicts, SUPPORTING))


def decide(
    table: Table, kept: Bools, found: ColumnTests, by_method: MethodEvidence, space: SearchSpace
) -> Cases:
    """The case of every column."""
    count = table.n_columns
    cases = Cases(np.full(count, "", object), np.full(count, NOBODY), np.full(count, np.nan))
    for role in ("identifier", "subject", "time", "covariate"):
        cases.give(role, ~kept & (table.role == role), np.nan)
    cases.give("constant", ~kept & table.constant, np.nan)
    if by_method.perfect:  # What a straight line leaves of their fit is no room for another column.
        found.beside.p_values[~kept] = found.paired.p_values[~kept] = 1
    hinted = found.alone.holds | found.beside.holds | found.paired.holds
    hinted |= (found.by_filter < FALSE_DISCOVERY_RATE) | by_method.holds
    found.relate(hinted)
    found.retest_beside_kin(~kept & (found.beside.holds | found.paired.holds))
    helpers = _decide_kept(cases, kept, found, by_method, space)
    _decide_dropped(cases, kept, found, by_method, helpers)
    return cases


def _decide_kept(
    cases: Cases, kept: Bools, found: ColumnTests, by_method: MethodEvidence, space: SearchSpace
) -> Bools:
    """Also says which kept columns are of no use alone, and yet were wanted.

    A search fits the kept columns to each other's luck, so `beside` alone proves nothing here.
    """
    alone, beside, paired = found.alone, found.beside, found.paired
    kin = found.nearest(kept & beside.holds, among=kept)
    # A column that cancels another's noise must vary with it.
    may_cancel = kin.holds & (beside.shares > alone.shares)
    as_a_pair = found.beside_partners(may_cancel, kin.partners)
    pair_p_values = np.minimum(as_a_pair.p_values * found.n_asked, 1)
    cancels = (pair_p_values < ALPHA) & (as_a_pair.shares > alone.shares)
    twins = found.akin.holds & (found.akin.shares > _MOST) & ~beside.holds & ~paired.holds
    least = np.minimum(alone.p_values, paired.p_values)
    cases.give("asked for", np.isin(np.arange(len(kept)), space.keep), least)
    cases.give("better together", kept & alone.holds & cancels, alone.p_values, kin.partners)
    cases.give("overlaps", kept & alone.holds & twins, alone.p_values, found.akin.partners)
    cases.give("tells", kept & alone.holds, alone.p_values)
    cases.give("tells", kept & (found.by_filter < ALPHA), found.by_filter)
    cases.give("predicts", kept & (by_method.needed_among == 1), np.nan)
    cases.give("cancels", cancels, pair_p_values, kin.partners)
    cases.give("interacts", kept & paired.holds, paired.p_values, paired.partners)
    for test in (found.pair_plainly, found.pair_with_two, found.pair_by_quarters):
        joint = test(kept & cases.open)
        cases.give("interacts", joint.holds, joint.p_values, joint.partners)
    while (proven := kept & ~cases.open).any():
        faint = found.beside_only(kept & cases.open, proven)
        if not faint.holds.any():
            break
        cases.give("cancels", faint.holds & may_cancel, faint.p_values, kin.partners)
        cases.give("tells faintly", faint.holds, faint.p_values)
    cases.give("tells", kept & (found.by_filter < FALSE_DISCOVERY_RATE), found.by_filter)
    cases.give("confirmed", kept & by_method.holds, by_method.p_values)
    cases.give("needed", kept & (by_method.needed_among > 0), np.nan)
    proven = kept & ~cases.open
    leaders = np.full(len(kept), NOBODY)
    for group in map(np.array, space.groups):
        if proven[group].any():
            leaders[group] = group[np.lexsort((cases.p_values[group], ~proven[group]))[0]]
    cases.give("in a group", leaders != NOBODY, least, leaders)
    cases.give("kept tentatively", kept & (by_method.verdicts == TENTATIVE), least)
    cases.give("fills" if kept.sum() <= space.min_size else "unproven", kept, least)
    return np.asarray((proven | (leaders != NOBODY)) & ~alone.holds)


def _decide_dropped(
    cases: Cases, kept: Bools, found: ColumnTests, by_method: MethodEvidence, helpers: Bools
) -> None:
    alone, beside, paired, akin = found.alone, found.beside, found.paired, found.akin
    covered, least_gain = akin.holds, np.where(akin.holds, LITTLE * alone.shares, 0)
    adds = beside.holds & (beside.shares >= least_gain)
    cancels = adds & covered & (beside.shares > alone.shares)
    cases.give("would cancel", cancels, beside.p_values, akin.partners)
    cases.give("would add", adds, beside.p_values)
    pairs = paired.holds & (paired.shares >= least_gain)
    cases.give("would interact", pairs, paired.p_values, paired.partners)
    least = _least_p_values(found)
    by_filter = found.by_filter < FALSE_DISCOVERY_RATE
    tells = (least < ALPHA) | by_filter | by_method.holds
    least = np.where(least < ALPHA, least, np.where(by_filter, found.by_filter, by_method.p_values))
    cases.give("repeats", tells & covered & (akin.shares > SAME), least, akin.partners)
    # Failing the test beside the kept columns does not show that they cover a column.
    undiminished = (alone.holds | by_filter) & (beside.shares > _MOST * alone.shares)
    cases.give("covered", tells & covered & ~undiminished, least, akin.partners)
    if by_method.perfect:
        leader = np.where(kept, found.worth, -1).argmax()
        cases.give("covered", alone.holds | by_filter, least, np.full(len(kept), leader))
    cases.give("would tell", alone.holds, alone.p_values)
    kin = found.nearest(cases.open, among=helpers)
    cases.give("repeats", kin.holds & (kin.shares > SAME), kin.p_values, kin.partners)
    joint = found.pair_plainly(kin.holds & cases.open)
    cases.give("covered", joint.holds, joint.p_values, kin.partners)
    found.pair_up(cases.open & (not by_method.perfect))
    cases.give("would interact", paired.holds, paired.p_values, paired.partners)
    # A false discovery rate lets one noise column through in many a table that has true ones.
    weak = cases.open & tells & (by_method.verdicts == "")
    cases.give("borderline", weak & (weak.sum() == 1) & (least >= ALPHA), least)
    cases.give("may tell", by_filter, found.by_filter)
    cases.give("confirmed, dropped", by_method.holds, by_method.p_values)
    cases.give("tentative", by_method.verdicts == TENTATIVE, _least_p_values(found))
    cases.give("nothing", cases.open, _least_p_values(found))


def _least_p_values(found: ColumnTests) -> Floats:
    return np.asarray(np.min([e.p_values for e in (found.alone, found.beside, found.paired)], 0))


def obstacles(kept: Bools, space: SearchSpace, result: Result) -> Array:
    """By dropped column, a key of `explain.OBSTACLES`: what kept it out."""
    units, chosen = space.unit_of, result.best.features
    unlisted = np.zeros(len(kept), bool)
    if result.shortlisted is not None:
        unlisted[np.setdiff1d(np.arange(len(kept)), [*result.shortlisted, *result.set_aside])] = 1
    conditions = {
        "cost": space.cost(chosen) + space.unit_costs[units] > space.cost_limit,
        "size": len(chosen) + space.unit_sizes[units] > space.max_size,
        "shortlist": unlisted,
        "stop": np.full(len(kept), result.stop_reason != "completed"),
    }
    return np.select(list(conditions.values()), list(conditions), "method")
