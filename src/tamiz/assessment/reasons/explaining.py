"""Say why each column was kept or dropped."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from tamiz.assessment.reasons.changes import changes
from tamiz.assessment.reasons.deciding import decide, obstacles
from tamiz.assessment.reasons.findings import Findings
from tamiz.assessment.reasons.questions import NOBODY
from tamiz.assessment.reasons.wording import CASES, sentence
from tamiz.assessment.same_table import check_width, locate
from tamiz.data.table import Table
from tamiz.selection.limits import make_space
from tamiz.selection.selector import FeatureSelector
from tamiz.support.arrays import Ints
from tamiz.support.errors import InputError


def explain(
    selector: FeatureSelector, X: Any, y: Any, *, groups: Any = None, sample_weight: Any = None
) -> pd.DataFrame:
    """Give a reason for keeping or dropping each column, by tests that allow for their number.

    A kept column is ``relevant``, ``complementary`` (of no use alone) or ``forced``. A dropped one
    is ``irrelevant``, ``redundant``, ``left-out`` (it would help), ``constant`` or ``identifier``.

    Parameters
    ----------
    selector : FeatureSelector
        If it is not fitted, a copy is.
    X, y, groups, sample_weight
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
        selector = clone(selector).fit(X, y, groups, sample_weight)
    return explain_table(selector, selector._make_table(X, y, groups, sample_weight))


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
    by_name = table.has_names and selector._has_names
    return locate(selector._names, table) if by_name else np.arange(table.n_columns)
