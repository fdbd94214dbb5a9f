"""Give a reason for every column: why it was kept or dropped."""

import math
from typing import Any, cast

import numpy as np
import pandas as pd
from sklearn.base import clone

from tamiz.assessment.arguments import check_width, criterion_of, locate
from tamiz.assessment.evidence import ColumnTests
from tamiz.assessment.reasons import MethodEvidence, decide, obstacles
from tamiz.assessment.rebuilt import rebuilding_reasons
from tamiz.criteria.base import Criterion
from tamiz.data.alerts.leaks import leaking_columns
from tamiz.data.alerts.standout import ordering_columns
from tamiz.data.table import Table
from tamiz.engine.context import FitContext
from tamiz.engine.evaluator import Evaluator
from tamiz.engine.result import Result
from tamiz.engine.space import SearchSpace
from tamiz.selection.constraints import make_space
from tamiz.selection.selector import FeatureSelector
from tamiz.stats.corrections import adjusted
from tamiz.stats.partial_correlation import NOBODY
from tamiz.utils.arrays import Bools, Floats, Ints
from tamiz.utils.cluster import using_cluster
from tamiz.utils.errors import InputError, listing
from tamiz.utils.native_threads import one_blas_thread
from tamiz.utils.parallel import seed_from

# Each case's reason, and its sentence.
CASES = {
    "tells": ("relevant", "It tells about the target on its own."),
    "better together": ("relevant", "It tells about the target, and far more beside {partner}."),
    "overlaps": ("relevant", "It tells about the target, but much the same as {partner} does."),
    "tells faintly": ("relevant", "Its effect shows once the other kept columns are allowed for."),
    "confirmed": ("relevant", "The method's own test confirms it."),
    "predicts": ("relevant", "On its own it clearly raises the held-out score."),
    "needed": ("relevant", "The held-out score is clearly lower without it."),
    "unproven": (
        "unconfirmed",
        "The method chose it, but that could be chance: no test confirms it.",
    ),
    "kept tentatively": ("unconfirmed", "The method could neither confirm nor reject it."),
    "tentative": ("tentative", "The method could neither confirm nor reject it."),
    "may tell": ("left-out", "A test finds a weak link to the target, but {obstacle}."),
    "confirmed, dropped": ("left-out", "The method's own test confirms it, but {obstacle}."),
    "cancels": ("complementary", "It shows no clear link alone, but cancels noise in {partner}."),
    "interacts": (
        "complementary",
        "It shows no clear link alone, but tells together with {partner}.",
    ),
    "asked for": ("forced", "You asked to keep it, or a column of its group."),
    "in a group": ("forced", "It comes in one group with {partner}; no test shows that it helps."),
    "fills": ("forced", "It makes up the size that you asked for; no test shows that it helps."),
    "would add": ("left-out", "It would add to what is kept, but {obstacle}."),
    "would tell": ("left-out", "It tells about the target on its own, but {obstacle}."),
    "would cancel": ("left-out", "It would help beside {partner}, but {obstacle}."),
    "would interact": ("left-out", "It would help together with {partner}, but {obstacle}."),
    "repeats": ("redundant", "It repeats {partner}, which is kept."),
    "covered": ("redundant", "The kept columns, chiefly {partner}, tell most of what it does."),
    "nothing": (
        "irrelevant",
        "It shows no clear link to the target, alone or beside the kept ones.",
    ),
    "borderline": (
        "irrelevant",
        "One test barely passes it, as it does a column of noise now and then; no other does.",
    ),
    "constant": ("constant", "It is the same, or empty, in every row."),
    "identifier": ("identifier", "It names the rows, or is free text, so it cannot predict."),
    "subject": (
        "subject",
        "It names subjects with several rows each, so it cannot predict new ones.",
    ),
    "time": ("time", "It is the rows' time, which orders the folds."),
    "covariate": ("covariate", "It is allowed for in every test and model, and is no candidate."),
}
OBSTACLES = {
    "cost": "it does not fit within the cost limit",
    "size": "the size limit leaves no room",
    "shortlist": "it did not make the shortlist",
    "stop": "the search was stopped early",
}
_SUMMARIES = {
    "relevant": "Kept for telling about the target",
    "complementary": "Kept for helping another column, with no clear link alone",
    "unconfirmed": "Kept, though that could be chance",
    "forced": "Kept because of your settings",
    "stand-in": "Kept to stand in for dropped columns",
    "distinct": "Kept, and standing in for no other column",
    "left-out": "Dropped, though a test finds some use in it",
    "redundant": "Dropped as covered by the kept columns",
    "tentative": "Dropped, though the method could not reject it",
    "irrelevant": "Dropped for showing no clear link to the target",
    "constant": "Dropped as constant or empty",
    "identifier": "Dropped as an identifier or free text",
    "subject": "Set aside as the name of a subject",
    "time": "Set aside as the time",
    "covariate": "Allowed for",
}
_CLEAR_ERRORS, _CLEAR_GAIN = 2, 0.01  # of the mean gain, and in every fold


@using_cluster()
def changes(selector: Any, table: Table, kept: Bools) -> Floats:
    """By column, what dropping or adding it does to the criterion's score.

    NaN for a column that was no candidate, and for a method that scores no column or subset.
    """
    criterion, result = criterion_of(selector), selector.result_
    moved = np.full(table.n_columns, np.nan)
    if not criterion.tags.scores_subsets:
        scores = (
            getattr(selector, "feature_scores_", moved) if criterion.tags.scores_columns else moved
        )
        return np.where(~table.is_candidate & ~kept, np.nan, np.where(kept, -scores, scores) + 0.0)
    numbers = np.arange(table.n_columns)
    searched = ~np.isin(numbers, list(result.set_aside))
    if result.shortlisted is not None:
        searched = np.isin(numbers, result.shortlisted)
    copies = np.isin(numbers, [at for at, twin in result.copy_of.items() if searched[twin]])
    if criterion.tags.covariates == "forces":
        kept = kept | table.is_covariate
    with FitContext(selector.n_jobs, seed_from(selector.random_state)) as context:
        # Copies are scored apart: among the searched columns they could change J, by a ridge.
        for wanted in (searched, copies):
            if wanted.any():
                seen = wanted | kept
                moved[wanted] = _moves(
                    cast(Criterion, criterion), table, seen, kept[seen], wanted[seen], context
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


def sentence(case: str, partner: Any, obstacle: str) -> str:
    return CASES[case][1].format(partner=f"'{partner}'", obstacle=obstacle)


def _shortfalls(result: Result, found: ColumnTests, columns: Ints) -> list[str]:
    """For some columns that no limit kept out, what the method gave up by dropping them."""
    if result.all_features_score is not None:
        gain = result.all_features_score - result.best.score
        effect = f"add only {gain:.2g} to" if gain > 0 else "do not raise"
        return [f"all the dropped columns together {effect} the held-out score"] * len(columns)
    shares = (
        np.maximum(found.beside.shares, found.paired.shares)
        if result.best.features
        else found.worth
    )
    return [
        f"{result.criterion} did not count the {max(share, 0.001):.1%} of the remaining variation "
        "that it would explain"
        for share in shares[columns]
    ]


def summarise(reasons: pd.DataFrame, n_examples: int = 3) -> list[tuple[str, int, str]]:
    """For each reason that occurs: its name, its count, and a sentence with the best examples."""
    lines = []
    for reason, opening in _SUMMARIES.items():
        columns = reasons[reasons["reason"] == reason]
        if len(columns):
            best = columns.sort_values("alone", ascending=False, kind="stable")
            lines.append((reason, len(columns), f"{opening}: {listing(best.index, n_examples)}."))
    return lines


def explain(
    selector: FeatureSelector,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    sample_weight: Any = None,
    time: Any = None,
) -> pd.DataFrame:
    """Give a reason for keeping or dropping each column, by tests that allow for their number.

    A kept column is ``relevant``, ``complementary`` (of no use alone), ``unconfirmed`` (no test
    supports it) or ``forced``. A dropped one is ``irrelevant``, ``redundant``, ``left-out`` (it
    would help), ``tentative`` (the method could not decide), ``constant``, ``identifier``,
    ``subject``, ``time`` or ``covariate``. The tests allow for groups, copies, time, weights and
    covariates. A column that the F test or the method's own test finds significant is not
    ``irrelevant``, unless it is the only one that barely passes, which its sentence then says.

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
        For ``"redundancy"``, also ``stand_ins``, ``r2`` and ``vif``.

    See Also
    --------
    interactions : Scan all pairs of columns.
    assess : The score to expect on new rows.

    References
    ----------
    Guyon and Elisseeff (2003). An introduction to variable and feature selection. JMLR 3.

    Examples
    --------
    >>> import tamiz
    >>> X, y = tamiz.datasets.make_useless_alone(n_noise=1)
    >>> reasons = tamiz.explain(tamiz.FeatureSelector("mahalanobis", n_features=2), X, y)
    >>> reasons["reason"].to_dict()
    {'signal': 'relevant', 'background': 'complementary', 'noise_1': 'irrelevant'}
    >>> print(reasons.loc["background", "why"])
    It shows no clear link alone, but cancels noise in 'signal'.
    """
    if not isinstance(selector, FeatureSelector):
        raise InputError(f"explain needs a FeatureSelector(...), not {selector!r}.")
    if not hasattr(selector, "result_"):
        selector = clone(selector).fit(X, y, groups, sample_weight, time)
    return explain_table(selector, selector.table_of(X, y, groups, sample_weight, time))


@one_blas_thread()
def explain_table(selector: FeatureSelector, table: Table, *, change: bool = True) -> pd.DataFrame:
    """`explain` for a fitted selector. Without `change`, that column is NaN and no model is fit."""
    order = _fitted_order(selector, table)
    table, kept = table.select(order), selector.get_support()
    space = make_space(
        table, selector.n_features, selector.keep, selector.feature_groups, selector.costs,
        selector.max_cost, [],
    )  # fmt: skip
    if not criterion_of(selector).tags.needs_target:
        return rebuilding_reasons(selector, space, CASES).iloc[np.argsort(order)]
    found = ColumnTests(table, kept)
    cases = decide(table, kept, found, _method_evidence(selector, table), space)
    blocked = obstacles(kept, space, selector.result_)
    causes = np.array([OBSTACLES.get(cause, "") for cause in blocked], object)
    passed = np.flatnonzero((causes == "") & [CASES[case][0] == "left-out" for case in cases.names])
    causes[passed] = _shortfalls(selector.result_, found, passed)
    keys = list(zip(cases.names, cases.partners.tolist(), causes.tolist(), strict=True))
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


def _method_evidence(selector: FeatureSelector, table: Table) -> MethodEvidence:
    """A permutation test that nobody has asked for is not run."""
    result, count = selector.result_, selector.n_features_in_
    verdicts, p_values = np.full(count, "", object), np.full(count, np.nan)
    if result.shortlisted is None:  # or else the verdicts are on columns that the same rows picked
        verdicts[list(result.verdicts)] = list(result.verdicts.values())
    if (ready := selector.ready_p_values()) is not None:
        candidates = np.setdiff1d(np.arange(count), list(result.set_aside))
        p_values[candidates] = adjusted(ready[candidates], "bh")
    kept = table.select(list(result.best.features))
    perfect = bool(kept.n_columns and len(leaking_columns(kept, ordering_columns(kept))))
    return MethodEvidence(verdicts, p_values, _needed_among(selector), perfect)


def _needed_among(selector: FeatureSelector) -> Ints:
    """For the most important column of each step down the held-out curve that clearly loses, the
    size above that step. For the other columns, 0."""
    result, sizes = selector.result_, np.zeros(selector.n_features_in_, np.int64)
    smaller: tuple[int, ...] = ()
    scores = np.array(result.chance_score, np.float64)
    for size in sorted(result.cv_scores) if result.importances else ():
        if size not in result.best_by_size or size > len(result.best.features):
            continue
        columns = result.best_by_size[size].features
        gains, added = result.cv_scores[size] - scores, np.setdiff1d(columns, smaller)
        # Repeated folds hold out the same rows again, which adds no evidence.
        error = gains.std() / math.sqrt(min(len(gains), 5) - 1 or 1)
        if len(added) and (gains.mean() > _CLEAR_ERRORS * error or gains.min() > _CLEAR_GAIN):
            sizes[added[selector.feature_scores_[added].argmax()]] = size
        smaller, scores = columns, np.array(result.cv_scores[size])
    return sizes


def _fitted_order(selector: FeatureSelector, table: Table) -> Ints:
    """Where each of the selector's columns stands in the table."""
    check_width(table, selector.n_features_in_, "selector")
    by_name = table.has_names and selector.schema.has_names
    return locate(selector.schema.names, table) if by_name else np.arange(table.n_columns)
