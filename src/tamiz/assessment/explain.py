"""Give a reason for every column: why it was kept or dropped."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd
from sklearn.base import clone

from tamiz.assessment.holdout import check_width, locate
from tamiz.assessment.partial_correlation import ALPHA, NOBODY
from tamiz.assessment.relevance import Findings
from tamiz.criteria.base import Criterion
from tamiz.data.table import Table
from tamiz.engine.context import FitContext
from tamiz.engine.evaluator import Evaluator
from tamiz.engine.result import Result
from tamiz.engine.space import SearchSpace
from tamiz.selection.constraints import make_space
from tamiz.selection.registry import as_criterion
from tamiz.selection.selector import FeatureSelector
from tamiz.utils.arrays import Array, Bools, Floats, Ints
from tamiz.utils.cluster import using_cluster
from tamiz.utils.errors import InputError, listing
from tamiz.utils.parallel import seed_from

LITTLE = 0.1
"""With rows enough, any trifle is significant. Less than this share of its worth alone is one."""

_MOST, _SAME = 1 / 2, 1 - 1e-9

# Each case's reason, and its sentence.
CASES = {
    "tells": ("relevant", "It tells about the target on its own."),
    "better together": ("relevant", "It tells about the target, and far more beside {partner}."),
    "overlaps": ("relevant", "It tells about the target, but much the same as {partner} does."),
    "tells faintly": ("relevant", "Its effect shows once the other kept columns are allowed for."),
    "unproven": ("relevant", "The method chose it, but that could be chance: no test confirms it."),
    "cancels": ("complementary", "It is of no use alone, but it cancels noise in {partner}."),
    "interacts": ("complementary", "It is of no use alone, but it tells together with {partner}."),
    "asked for": ("forced", "You asked to keep it, or a column of its group."),
    "in a group": ("forced", "It comes in one group with {partner}; no test shows that it helps."),
    "fills": ("forced", "It makes up the size that you asked for; no test shows that it helps."),
    "would add": ("left-out", "It would add to what is kept, but {obstacle}."),
    "would tell": ("left-out", "It tells about the target on its own, but {obstacle}."),
    "would cancel": ("left-out", "It would help beside {partner}, but {obstacle}."),
    "would interact": ("left-out", "It would help together with {partner}, but {obstacle}."),
    "repeats": ("redundant", "It repeats {partner}, which is kept."),
    "covered": ("redundant", "The kept columns, chiefly {partner}, tell most of what it does."),
    "echoes": ("redundant", "It is much like {partner}, which is kept, and adds nothing to it."),
    "nothing": (
        "irrelevant",
        "It shows no clear link to the target, alone or beside the kept ones.",
    ),
    "constant": ("constant", "It is the same, or empty, in every row."),
    "identifier": ("identifier", "It names the rows, or is free text, so it cannot predict."),
}
OBSTACLES = {
    "cost": "it does not fit within the cost limit",
    "size": "the size limit leaves no room",
    "shortlist": "it did not make the shortlist",
    "stop": "the search was stopped early",
    "method": "this method passed it over",
}
_SUMMARIES = {
    "relevant": "Kept for telling about the target",
    "complementary": "Kept for helping another column, though of no use alone",
    "forced": "Kept because of your settings",
    "left-out": "Dropped, though likely to help",
    "redundant": "Dropped as covered by the kept columns",
    "irrelevant": "Dropped for showing no clear link to the target",
    "constant": "Dropped as constant or empty",
    "identifier": "Dropped as an identifier or free text",
}
_EXAMPLES = 3


@using_cluster()
def changes(selector: Any, table: Table, kept: Bools) -> Floats:
    """`J` after the move, less `J` now. NaN for a constant, and beyond the shortlist."""
    criterion, result = as_criterion(selector.criterion, selector.search), selector.result_
    moved = np.full(table.n_columns, np.nan)
    if not criterion.tags.scores_subsets:
        scores = (
            getattr(selector, "feature_scores_", moved) if criterion.tags.scores_columns else moved
        )
        return np.where(table.constant & ~kept, np.nan, np.where(kept, -scores, scores) + 0.0)
    numbers = np.arange(table.n_columns)
    searched = ~np.isin(numbers, list(result.set_aside))
    if result.shortlisted is not None:
        searched = np.isin(numbers, result.shortlisted)
    copies = np.isin(numbers, [at for at, twin in result.copy_of.items() if searched[twin]])
    with FitContext(selector.n_jobs, seed_from(selector.random_state)) as context:
        # Copies are scored apart: among the searched columns they could change J, by a ridge.
        for own in (searched, copies):
            if own.any():
                seen = own | kept
                moved[own] = _moves(
                    cast(Criterion, criterion), table, seen, kept[seen], own[seen], context
                )
    return moved


def _moves(
    criterion: Criterion, table: Table, seen: Bools, kept: Bools, wanted: Bools, context: FitContext
) -> Floats:
    objective = criterion.bind(table.select(np.flatnonzero(seen)), context)
    evaluator = Evaluator(objective, SearchSpace(len(kept), 0, len(kept)), criterion.tags, context)
    subset, scores = tuple(np.flatnonzero(kept).tolist()), np.empty(len(kept))
    for columns, forward in ((wanted & kept, False), (wanted & ~kept, True)):
        scores[columns] = evaluator.neighbours(subset, np.flatnonzero(columns), forward)
    return scores[wanted] - evaluator.score(subset)


@dataclass(frozen=True, eq=False)
class Cases:
    """By column, a key of `wording.CASES`, and what goes with it. The first case given holds."""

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


def decide(table: Table, kept: Bools, found: Findings, space: SearchSpace) -> Cases:
    count = table.n_columns
    cases = Cases(np.full(count, "", object), np.full(count, NOBODY), np.full(count, np.nan))
    cases.give("identifier", ~kept & table.identifier, np.nan)
    cases.give("constant", ~kept & table.constant, np.nan)
    hinted = found.alone.holds | found.beside.holds | found.paired.holds
    found.relate(hinted)
    found.retest_beside_kin(~kept & (found.beside.holds | found.paired.holds))
    helpers = _decide_kept(cases, kept, found, space)
    _decide_dropped(cases, found, helpers)
    return cases


def _decide_kept(cases: Cases, kept: Bools, found: Findings, space: SearchSpace) -> Bools:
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
    leaders = np.full(len(kept), NOBODY)
    for group in map(np.array, space.groups):
        if proven[group].any():
            leaders[group] = group[np.nanargmin(cases.p_values[group])]
    cases.give("in a group", leaders != NOBODY, least, leaders)
    cases.give("fills" if kept.sum() <= space.min_size else "unproven", kept, least)
    return np.asarray((proven | (leaders != NOBODY)) & ~alone.holds)


def _decide_dropped(cases: Cases, found: Findings, helpers: Bools) -> None:
    alone, beside, paired, akin = found.alone, found.beside, found.paired, found.akin
    covered, trifle = akin.holds, np.where(akin.holds, LITTLE * alone.shares, 0)
    adds = beside.holds & (beside.shares >= trifle)
    cancels = adds & covered & (beside.shares > alone.shares)
    cases.give("would cancel", cancels, beside.p_values, akin.partners)
    cases.give("would add", adds, beside.p_values)
    pairs = paired.holds & (paired.shares >= trifle)
    cases.give("would interact", pairs, paired.p_values, paired.partners)
    least = _least_p_values(found)
    cases.give("repeats", (least < ALPHA) & covered & (akin.shares > _SAME), least, akin.partners)
    # Failing the test beside the kept columns does not show that they cover a column.
    undiminished = alone.holds & (beside.shares > _MOST * alone.shares)
    cases.give("covered", (least < ALPHA) & covered & ~undiminished, least, akin.partners)
    cases.give("would tell", alone.holds, alone.p_values)
    kin = found.nearest(cases.open, among=helpers)
    cases.give("repeats", kin.holds & (kin.shares > _SAME), kin.p_values, kin.partners)
    cases.give("echoes", kin.holds & (kin.shares > _MOST), kin.p_values, kin.partners)
    joint = found.pair_plainly(kin.holds & cases.open)
    cases.give("covered", joint.holds, joint.p_values, kin.partners)
    found.pair_up(cases.open)
    cases.give("would interact", paired.holds, paired.p_values, paired.partners)
    cases.give("nothing", cases.open, _least_p_values(found))


def _least_p_values(found: Findings) -> Floats:
    return np.asarray(np.min([e.p_values for e in (found.alone, found.beside, found.paired)], 0))


def obstacles(kept: Bools, space: SearchSpace, result: Result) -> Array:
    """By dropped column, a key of `wording.OBSTACLES`: what kept it out."""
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


def sentence(case: str, partner: Any, obstacle: str) -> str:
    return CASES[case][1].format(partner=f"'{partner}'", obstacle=OBSTACLES[obstacle])


def summarise(reasons: pd.DataFrame) -> list[tuple[str, int, str]]:
    """For each reason that occurs: its name, its count, and a sentence with the best examples."""
    lines = []
    for reason, opening in _SUMMARIES.items():
        own = reasons[reasons["reason"] == reason]
        if len(own):
            best = own.sort_values("alone", ascending=False, kind="stable")
            text = f"{opening}: {listing(best.index, _EXAMPLES)}."
            if reason == "relevant" and (doubtful := int((own["p_value"] >= ALPHA).sum())):
                text += f" For {doubtful:,} of them, that could be chance."
            lines.append((reason, len(own), text))
    return lines


def explain(
    selector: FeatureSelector,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    sample_weight: Any = None,
    time: Any = None,
) -> pd.DataFrame:
    """Give a reason for keeping or dropping each column, by tests that allow for their number.

    A kept column is ``relevant``, ``complementary`` (of no use alone) or ``forced``. A dropped one
    is ``irrelevant``, ``redundant``, ``left-out`` (it would help), ``constant`` or ``identifier``.

    Parameters
    ----------
    selector : FeatureSelector
        If it is not fitted, a copy is.
    X, y, groups, sample_weight, time
        As given to `FeatureSelector.fit`.

    Returns
    -------
    pandas.DataFrame
        Indexed by column, in the table's order: ``kept``; ``reason``; ``alone``, the share of the
        target's variation that the column explains by itself; ``change``, what removing a kept
        column or adding a dropped one does to the criterion's score; ``partner``, the column that
        it helps or that covers it; ``p_value``, of the test behind the reason; and ``why``.

    Examples
    --------
    >>> import tamiz
    >>> X, y = tamiz.datasets.make_useless_alone(n_noise=1)
    >>> reasons = tamiz.explain(tamiz.FeatureSelector("mahalanobis", n_features=2), X, y)
    >>> reasons["reason"].to_dict()
    {'signal': 'relevant', 'background': 'complementary', 'noise_1': 'irrelevant'}
    >>> print(reasons.loc["background", "why"])
    It is of no use alone, but it cancels noise in 'signal'.
    """
    if not isinstance(selector, FeatureSelector):
        raise InputError(f"explain needs a FeatureSelector(...), not {selector!r}.")
    if not hasattr(selector, "result_"):
        selector = clone(selector).fit(X, y, groups, sample_weight, time)
    return explain_table(selector, selector.table_of(X, y, groups, sample_weight, time))


def explain_table(selector: FeatureSelector, table: Table, *, change: bool = True) -> pd.DataFrame:
    """`explain` for a fitted selector. Without `change`, that column is NaN and no model is fit."""
    order = _fitted_order(selector, table)
    table, kept = table.select(order), selector.get_support()
    space = make_space(
        table, selector.n_features, selector.keep, selector.feature_groups, selector.costs,
        selector.max_cost, [],
    )  # fmt: skip
    found = Findings(table, kept)
    cases = decide(table, kept, found, space)
    blocked = obstacles(kept, space, selector.result_)
    keys = list(zip(cases.names, cases.partners.tolist(), blocked.tolist(), strict=True))
    said = {key: sentence(key[0], table.names[key[1]], key[2]) for key in set(keys)}
    index = pd.Index(table.names, name="column", tupleize_cols=False)
    partners = np.where(cases.partners == NOBODY, None, table.names[cases.partners])  # type: ignore[call-overload]
    reasons = {
        "kept": kept,
        "reason": [CASES[case][0] for case in cases.names],
        "alone": found.worth,
        "change": changes(selector, table, kept) if change else np.nan,
        "partner": pd.Series(partners, index, object),
        "p_value": cases.p_values,
        "why": [said[key] for key in keys],
    }
    return pd.DataFrame(reasons, index).iloc[np.argsort(order)]


def _fitted_order(selector: FeatureSelector, table: Table) -> Ints:
    """Where each of the selector's columns stands in the table."""
    check_width(table, selector.n_features_in_, "selector")
    by_name = table.has_names and selector.schema.has_names
    return locate(selector.schema.names, table) if by_name else np.arange(table.n_columns)
