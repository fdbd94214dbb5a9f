"""Scan all pairs of columns for those that tell more about the target together than apart."""

import math
from typing import Any

import numpy as np
import pandas as pd

from tamiz.assessment.pair_gains import PairGains
from tamiz.data.binning import BinRule, bin_rule
from tamiz.data.table import Table
from tamiz.data.targets.base import Task
from tamiz.data.validation import make_table
from tamiz.utils.arrays import Array, Floats
from tamiz.utils.errors import InputError, check_count, check_jobs, check_number
from tamiz.utils.parallel import Context

MOST_STEPS = 3e11
"""A step is about a nanosecond of one core."""

_QUARTERS, _ROWS_PER_CELL, _FEW_VALUES = 4, 4, 10


class TooManyPairs(InputError):
    """The scan would take more steps than it may."""


def interactions(
    X: Any,
    y: Any,
    *,
    top: int = 100,
    alpha: float = 0.05,
    bins: int | None = None,
    sample_weight: Any = None,
    nominal: Any = None,
    task: Task | None = None,
    n_jobs: int | None = None,
    groups: Any = None,
    time: Any = None,
    weight_type: str | None = None,
    independent_rows: bool = False,
) -> pd.DataFrame:
    """Scan all pairs of columns for those that tell more about the target together than apart.

    A pair's gain is ``I(x, z; y) - I(x; y) - I(z; y)`` in bits, less what chance gives it on
    average: about 1 for XOR, 0 for noise, and below 0 for columns that repeat each other. A scan
    that would take more than about five minutes of one core is refused.

    Parameters
    ----------
    X, y : table and target
        As for `FeatureSelector.fit`. Constants, identifiers, subjects and the time are left out.
    top : int, default=100
        How many of the best pairs to return.
    alpha : float, default=0.05
        The accepted chance that a table of noise shows any significant pair.
    bins : int, optional
        The number of equal-frequency bins for a numeric column or target; one with no more
        distinct values than that keeps them. By default up to 10 values are kept, and more are
        put in 4 bins, or in 2 where there are fewer than 64 rows per class.
    sample_weight, groups, time : array-like, optional
        As for `FeatureSelector.fit`. The test allows for them, and for the subjects, copies or
        series that are found in the rows.
    nominal, task, n_jobs, weight_type, independent_rows : optional
        As for `FeatureSelector`.

    Returns
    -------
    pandas.DataFrame
        Best first: ``first`` and ``second`` (names for a frame, positions for an array), ``gain``,
        ``p_value`` (which allows for the number of pairs) and ``significant``. Its `attrs` hold
        ``n_pairs``, ``alpha`` and ``significance_line``, the gain above which every listed pair is
        significant. A pair with fewer levels than the others can be significant below the line.
        ``notes`` there says what was found about the rows.

    See Also
    --------
    explain : A reason for every column, given a selection.

    References
    ----------
    McGill (1954). Multivariate information transmission. Psychometrika 19.

    Examples
    --------
    >>> import numpy as np
    >>> import tamiz
    >>> X = np.random.default_rng(0).normal(size=(300, 50))
    >>> pairs = tamiz.interactions(X, X[:, 3] * X[:, 7] > 0)
    >>> pairs.loc[pairs["significant"], ["first", "second"]].to_numpy().tolist()
    [[3, 7]]
    """
    check_jobs(n_jobs)
    table = make_table(
        X, y, sample_weight=sample_weight, groups=groups, time=time, nominal=nominal, task=task,
        weight_type=weight_type, independent_rows=independent_rows,
    )  # fmt: skip
    with Context(n_jobs) as context:
        pairs = scan_pairs(table, context, top=top, alpha=alpha, bins=bins)
    pairs.attrs["notes"] = list(table.rows.notes)
    return pairs


def scan_pairs(
    table: Table,
    context: Context,
    *,
    top: int = 100,
    alpha: float = 0.05,
    bins: int | None = None,
    most_steps: float = MOST_STEPS,
) -> pd.DataFrame:
    """`interactions` on a table or a view of one. Positions are those of the user's array."""
    check_count("top", top)
    check_number("alpha", alpha, 0, 1)
    if not table.target.is_plain:
        raise InputError(
            f"The scan of pairs is for classes or one number, not for {table.target.holds}. The "
            "default method and 'all-relevant' also find columns that tell only together."
        )
    table = table.for_tests()
    rule = _default_rule(table) if bins is None else bin_rule(bins, table)
    table = table.select(np.flatnonzero(table.is_candidate))
    labels = table.names if table.has_names else table.positions
    n_pairs = math.comb(table.n_columns, 2)
    if n_pairs == 0:
        return _frame(np.empty((0, 2), int), np.empty(0), np.empty(0), math.inf, alpha, 0)
    scan = PairGains(table, rule, context)
    if (excess := scan.steps() / most_steps) > 1:
        fitting = max(int(table.n_columns / math.sqrt(excess)), 2)
        raise TooManyPairs(
            f"Scanning {n_pairs:,} pairs of columns on {table.n_rows:,} rows would take too long. "
            f"Scan a shortlist of at most {fitting:,} columns, such as the best by 'relieff', "
            "which sees interactions."
        )
    pairs, gains = scan.best(top)
    test = scan.test(pairs, n_pairs)
    line = float(test.lines(alpha).max())
    return _frame(labels[pairs], gains, test.p_values(gains), line, alpha, n_pairs)


def _default_rule(table: Table) -> BinRule:
    """Quarters, or halves for few rows: an odd number of bins would blur XOR at the median."""
    n_classes = table.target.n_classes if table.target.is_classification else _QUARTERS
    ample = table.row_weights.sum() >= _ROWS_PER_CELL * _QUARTERS**2 * n_classes
    return BinRule(_QUARTERS if ample else 2, _FEW_VALUES)


def _frame(
    pairs: Array, gains: Floats, p_values: Floats, line: float, alpha: float, n_pairs: int
) -> pd.DataFrame:
    frame = pd.DataFrame({"first": pairs[:, 0], "second": pairs[:, 1], "gain": gains})
    frame["p_value"], frame["significant"] = p_values, p_values < alpha
    frame.attrs.update(significance_line=line, alpha=alpha, n_pairs=n_pairs)
    return frame
