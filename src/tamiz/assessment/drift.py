"""Which columns differ between two tables.

Drift in a column is a link between it and the table that a row is from, so the tests are those of
a column against two classes.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from tamiz.assessment.changes import bin_counts, describe_change
from tamiz.data.distribution import (
    N_BINS,
    TRIFLE,
    divergence,
)
from tamiz.data.stacking import Stack, in_the_longer, stack
from tamiz.data.table import Table
from tamiz.data.validation import make_table
from tamiz.stats.batch_means import prediction_p_value, run_lengths, trend_p_value
from tamiz.stats.column_tests import dependence_p_values
from tamiz.stats.corrections import adjusted
from tamiz.utils.arrays import Bools, Floats, Ints, centred_ranks
from tamiz.utils.errors import listing
from tamiz.utils.parallel import Context

_LEVEL, _SHARE_OF_DECILES = 0.05, 0.2
# So many independent rows of each table prove any change that is no trifle.
_MOST_TESTED_ROWS = 20_000


def drift(
    old: Any,
    new: Any,
    *,
    groups: Any = None,
    time: Any = None,
    nominal: Any = None,
    independent_rows: bool = False,
) -> pd.DataFrame:
    """Say which columns have changed between two tables, and how.

    A column has drifted if a test says so, at 5% over all the columns (Holm), and its population
    stability index is at least 0.1. The test allows for subjects, copies, and neighbouring rows
    that are alike.

    Parameters
    ----------
    old, new : DataFrame, array or sparse matrix
        The columns that both have are compared: by name, or else by position. Identifiers, the
        groups and the time are left out.
    groups : str, optional
        The column of subjects, whose rows are related. By default one is looked for.
    time : str, optional
        The column of times. By default, a column of dates, or else the order of the rows.
    nominal : list of str, optional
        Columns whose numbers are labels.
    independent_rows : bool, default=False
        Look for no subjects, copies or series.

    Returns
    -------
    DataFrame
        A row for each column, by name: those that drifted first, and then by `psi`.

        - ``psi``: ``sum((a - b) ln(a / b))`` over the shares of ten bins by the old table's
          deciles, or of the levels, and of the missing values.
        - ``p_value``, ``corrected_p_value``: of no change, alone and over all the columns.
        - ``drifted``.
        - ``change``: what differs, in words: the place, spread, shape, levels or missing values.
          It is given for a drifted column, and for one that a series' ups and downs have moved.

        ``attrs["notes"]`` says which columns were left out.

    See Also
    --------
    tamiz.plot.drift : Plots the result.

    Examples
    --------
    >>> import tamiz
    >>> from sklearn.datasets import load_diabetes
    >>> X, _ = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    >>> old, new = X[:300], X[300:].assign(bp=X["bp"] / 7.5)
    >>> found = tamiz.drift(old, new)
    >>> found.index[found["drifted"]].tolist()
    ['bp']
    """
    stacked = stack(old, new, groups, time, nominal, independent_rows)
    table = stacked.table
    n_old = int(np.argmax(table.target.values))
    counts = bin_counts(table, [slice(n_old), slice(n_old, None)])
    psi = np.array([divergence(both) for both in counts])
    with np.errstate(divide="ignore"):  # a gross change has a p-value of 0
        p_values, is_in_runs = _p_values(stacked, psi)
    corrected = adjusted(p_values, "holm")
    is_drifted = (corrected <= _LEVEL) & (psi >= TRIFLE)
    is_unproven = is_in_runs & (psi >= TRIFLE) & ~is_drifted
    changes = [""] * table.n_columns
    for column in np.flatnonzero(is_drifted | is_unproven).tolist():
        changes[column] = describe_change(table, column, counts[column], stacked.is_dated[column])
    found = pd.DataFrame(
        {
            "psi": psi,
            "p_value": p_values,
            "corrected_p_value": corrected,
            "drifted": is_drifted,
            "change": changes,
        },
        pd.Index(table.names, name="column", tupleize_cols=False),
    ).iloc[np.lexsort((-psi, ~is_drifted))]
    found.attrs["notes"] = list(stacked.notes)
    if unproven := listing(table.names[is_unproven]):
        found.attrs["notes"].append(
            f"The difference in {unproven} is within what the ups and downs along the rows could "
            "give. If the order of the rows means nothing, set `independent_rows=True`."
        )
    return found


def _p_values(stacked: Stack, psi: Floats) -> tuple[Floats, Bools]:
    """Each column's p-value, and whether its test took runs of rows as its units.

    Bonferroni's method joins three tests: of the values; of their deciles, which show a change in
    the tails; and of their absence, which may persist where the values do not.
    """
    table = stacked.table
    table = table.take_rows(_tested_rows(table, stacked.order))
    is_longer = in_the_longer(table.target.values == 1)
    strata = _strata(table.block(stacked.is_key)[:, is_longer])

    def lengths(table: Table, is_key: Bools) -> Ints:
        if stacked.order is None:
            return np.ones(table.n_columns, np.int64)
        block = table.block()
        rises = centred_ranks(block) @ table.target.values > 0
        longer, shorter = block[:, is_longer], block[:, ~is_longer]
        found = run_lengths(longer, shorter, rises, strata, stacked.is_series)
        return np.where(is_key, 1, found)

    of_values = lengths(table, stacked.is_key)
    p_values = _test(table, of_values)
    of_deciles = np.ones(table.n_columns)
    if (is_binned := ~table.nominal & _stand_out(psi, table)).any():
        bins = np.floor(N_BINS * (centred_ranks(block := table.block(is_binned)) + 0.5))
        binned = _with_columns(table, np.where(np.isnan(block), np.nan, bins), are_levels=True)
        of_deciles[is_binned] = _test(binned, of_values[is_binned])
    of_both = np.minimum(p_values / (1 - _SHARE_OF_DECILES), of_deciles / _SHARE_OF_DECILES)
    p_values = np.where(table.nominal, p_values, of_both.clip(max=1))
    if (has_gaps := table.has_missing).any():
        gaps = _with_columns(table, np.isnan(table.block(has_gaps)) * 1.0, are_levels=False)
        of_gaps = _test(gaps, lengths(gaps, stacked.is_key[has_gaps]))
        p_values[has_gaps] = np.minimum(2 * np.minimum(p_values[has_gaps], of_gaps), 1)
    return p_values, of_values > 1


def _stand_out(psi: Floats, table: Table) -> Bools:
    """Whether an index is beyond chance even for independent rows. It only spares the others a
    slow test. By chance, it is a chi-squared variable times ``1 / n_old + 1 / n_new``."""
    statistics = psi / (1 / np.bincount(table.target.values)).sum()
    return np.asarray(special.chdtrc(N_BINS - 1, statistics) <= _LEVEL * _SHARE_OF_DECILES)


def _with_columns(table: Table, block: Floats, are_levels: bool) -> Table:
    """The same rows and target, with these columns."""
    nominal = np.full(len(block), are_levels)
    made = make_table(block.T, table.target.labels, nominal=nominal, independent_rows=True)
    return replace(made, rows=table.rows)


def _test(table: Table, lengths: Ints) -> Floats:
    """Where the rows have both groups and runs, the larger of the two tests' p-values counts."""
    p_values = np.zeros(table.n_columns)
    if len(plain := np.flatnonzero((lengths == 1) | (table.groups is not None))):
        p_values[plain] = dependence_p_values(table.select(plain), Context())
    for length in np.unique(lengths[lengths > 1]).tolist():
        columns = np.flatnonzero(lengths == length)
        p_values[columns] = p_values[columns].clip(_by_runs(table.select(columns), length))
    return p_values


def _by_runs(table: Table, length: int) -> Floats:
    """The p-values where runs of this length are the units; or of the shorter table's length.

    Bonferroni's method adds two tests for few runs: of a gross change, and of a trend.
    """
    is_new = table.target.values == 1
    sizes, is_longer = np.bincount(is_new), in_the_longer(is_new)
    old, new = (np.arange(size) * (size // min(length, *sizes)) // size for size in sizes)
    rows = replace(table.rows, groups=np.concatenate([old, new + old[-1] + 1]), copies=None)
    of_runs = dependence_p_values(replace(table, rows=rows), Context())
    of_gross_changes, of_trends = np.ones((2, table.n_columns))
    for at, (values, is_nominal) in enumerate(zip(table.block(), table.nominal, strict=True)):
        longer, shorter = values[is_longer], values[~is_longer]
        of_gross_changes[at] = prediction_p_value(longer, shorter, length, is_nominal)
        of_trends[at] = 1 if is_nominal else trend_p_value(longer, shorter)
    n_tests = np.where(table.nominal, 2, 3)
    return np.asarray((n_tests * np.min([of_runs, of_gross_changes, of_trends], axis=0)).clip(0, 1))


def _tested_rows(table: Table, order: Ints | None) -> Ints:
    """Some random rows of each table that are no copies, in this order."""
    originals = table.rows.originals
    order = originals if order is None else order[np.isin(order, originals)]
    random, is_new = np.random.default_rng(0), table.target.values[order] == 1
    parts = [order[~is_new], order[is_new]]
    return np.concatenate(
        [rows[np.sort(random.permutation(len(rows))[:_MOST_TESTED_ROWS])] for rows in parts]
    )


def _strata(keys: Floats) -> Ints:
    """By row, its bin of the sort keys: their values if they are few, and else about a tenth."""
    bins = [
        key if len(np.unique(key)) <= N_BINS else np.floor(N_BINS * centred_ranks(key[None])[0])
        for key in keys
    ]
    steps = np.diff(np.reshape(bins, keys.shape)).any(axis=0)
    return np.asarray(np.append(0, np.cumsum(steps)), np.int64)
