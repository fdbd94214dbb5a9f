"""The scorecard's ranking: information value, and the weight of evidence of each bin."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tamiz.criteria.base import ColumnScores, RankingCriterion
from tamiz.data.binning import Binned, bin_columns, bin_rule
from tamiz.data.distribution import divergence, log_ratios, smoothed_shares
from tamiz.data.frames import holds_dates
from tamiz.data.table import Table
from tamiz.data.validation import make_table
from tamiz.engine.objective import Decision
from tamiz.engine.tags import RANKING
from tamiz.stats.column_tests import dependence_p_values, is_quick_to_test
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.errors import InputError, check_count
from tamiz.utils.parallel import Context

_HEADS = ["column", "bin", "rows", "events", "woe", "information_value"]


class InformationValue(RankingCriterion):
    """Information value: how far apart a column's bins set two classes, as scorecards measure it.

    ``sum((a - b) ln(a / b))``, where `a` and `b` are a bin's shares of the two classes. A category
    keeps its levels, and missing values have a bin of their own. A bin that lacks a class counts
    half a row of it, but no larger share than it has of the other class.

    Chance alone gives a value that grows with the bins and falls with the rows, so with no size
    the columns that are kept are the significant ones.

    Parameters
    ----------
    bins : int, default=10
        The number of equal-frequency bins for a numeric column; one with no more distinct values
        than that keeps them.

    See Also
    --------
    tamiz.weight_of_evidence : Lists each bin's ``ln(a / b)``.
    InfoGain : For any number of classes, on bins that are cut to fit them.

    References
    ----------
    Siddiqi, N. (2006). Credit Risk Scorecards. Wiley.

    Examples
    --------
    >>> import tamiz
    >>> X, y = [["owns"]] * 4 + [["rents"]] * 4, [0, 0, 0, 1, 0, 1, 1, 1]
    >>> round(tamiz.score("information-value", X, y, [0]), 4)
    1.0986
    """

    name = "information-value"
    tags = replace(RANKING, tasks=("classification",))

    def __init__(self, bins: int = 10) -> None:
        self.bins = bins

    def _bind(self, table: Table, context: Context) -> ColumnScores:
        binned = self._binned(table, context)
        scores = np.array(
            [divergence(_counts(table, binned.column(column))) for column in range(table.n_columns)]
        )
        test = partial(_p_values, table, context)
        return ColumnScores(
            scores, test, exact_p_values=True, defers_test=not is_quick_to_test(table)
        )

    def _binned(self, table: Table, context: Context) -> Binned:
        check_count("bins", self.bins, least=2)
        if table.target.n_classes != 2:
            raise InputError(
                f"Information value is for two classes, and the target has "
                f"{table.target.n_classes:,}. Use 'info-gain'."
            )
        return bin_columns(table, bin_rule(self.bins, table), context)

    def evidence(self, table: Table) -> pd.DataFrame:
        """The frame of `tamiz.weight_of_evidence`."""
        self.check(table)
        binned, rows = self._binned(table, Context()), []
        is_dated = holds_dates(table.source)[table.positions]
        for column, name in enumerate(table.names):
            codes = binned.column(column)
            counts = _counts(table, codes)
            shares = smoothed_shares(counts)
            weights = log_ratios(shares)
            numbers = np.array(
                [counts.sum(axis=0), counts[1], weights, (shares[0] - shares[1]) * weights]
            )
            named = _named_bins(table, column, codes, is_dated[column])
            rows += [(name, label, *numbers[:, code]) for code, label in named]
        return pd.DataFrame(rows, columns=_HEADS)


def weight_of_evidence(
    X: Any, y: Any, *, bins: int = 10, sample_weight: Any = None, nominal: Any = None
) -> pd.DataFrame:
    """List each column's bins, with the weight of evidence that each gives between two classes.

    Parameters
    ----------
    X, y, sample_weight
        As for `FeatureSelector.fit`. The *event* is the class that sorts last, such as 1 or "yes".
    bins : int, default=10
        As for `criteria.InformationValue`.
    nominal : list, optional
        As for `FeatureSelector`.

    Returns
    -------
    DataFrame
        A row for each bin that has rows: its ``column``; the ``bin``, as a level, a value, the
        range of its values, or "missing"; its ``rows`` and ``events``; ``woe``, which is the
        logarithm of its share of the non-events over its share of the events; and its part of the
        column's ``information_value``.

    See Also
    --------
    criteria.InformationValue : Ranks the columns by the sum of those parts.

    Examples
    --------
    >>> import tamiz
    >>> X, y = [["owns"]] * 4 + [["rents"]] * 4, [0, 0, 0, 1, 0, 1, 1, 1]
    >>> tamiz.weight_of_evidence(X, y).set_index("bin")["woe"].round(4).to_dict()
    {'owns': 1.0986, 'rents': -1.0986}
    """
    table = make_table(
        X, y, sample_weight=sample_weight, nominal=nominal, independent_rows=True,
        takes_quantity=False,
    )  # fmt: skip
    return InformationValue(bins).evidence(table)


def _counts(table: Table, codes: Ints) -> Floats:
    """Classes by bins."""
    cells = np.bincount(2 * codes + table.target.values, table.weights, 2 * codes.max() + 2)
    return cells.reshape(-1, 2).T.astype(np.float64)


def _p_values(table: Table, context: Context, _: Decision | None) -> Floats:
    return dependence_p_values(table, context, missing_tells=True)


def _named_bins(
    table: Table, column: int, codes: Ints, is_dated: bool
) -> Iterator[tuple[int, str]]:
    """The code and the name of each bin that has rows, in the order of their values."""

    def written(value: float) -> str:
        if table.nominal[column]:
            return str(table.levels[column][int(value)])
        if is_dated:
            return str(pd.Timestamp(value, unit="s")).removesuffix(" 00:00:00")
        return f"{value:.7g}"

    ranges = pd.Series(table.block([column])[0]).groupby(codes).agg(["min", "max"])
    for code, low, high in ranges.sort_values("min").itertuples():
        if table.identifier[column]:
            yield code, "all"
        elif np.isnan(low):
            yield code, "missing"
        else:
            yield code, written(low) if low == high else f"{written(low)} to {written(high)}"
