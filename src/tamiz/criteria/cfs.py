"""Correlation-based feature selection (Hall 1999, 2000).

A nominal column is taken apart into one indicator per level, and their correlations are averaged
with the levels' shares as weights; between two nominal columns, with the pairs of levels' shares.
With two levels that is the correlation of the codes, so such a column counts as a number.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Protocol, get_args

import numpy as np
from scipy import sparse

from tamiz.criteria.base import Criterion, Missing, distributes
from tamiz.criteria.cfs_kernels import Uncertainties
from tamiz.criteria.pair_sums import PairSums, Terms
from tamiz.data.mdl import CutCost
from tamiz.data.standardise import scaled_sparse, standardise
from tamiz.data.table import Table
from tamiz.engine.objective import Objective, Subset
from tamiz.engine.tags import SUBSETS
from tamiz.utils.arrays import Array, Bools, Floats, Ints, as_dense
from tamiz.utils.errors import check_choice
from tamiz.utils.memory import require_memory
from tamiz.utils.parallel import Context, slices

_WEKA_ZERO = 1e-6
_TIE_DIGITS = 12

_CELLS_PER_SLICE = 1 << 19
_FEW_ROWS = 0.1
# A correlation below this is rounding.
_NO_CORRELATION = 1e-14


class Associations(Protocol):
    """How strongly columns go with the target and with each other, from 0 to 1.

    An *inert* column goes with nothing, as when discretising leaves it in one bin.
    """

    @property
    def relevance(self) -> Floats: ...
    @property
    def is_inert(self) -> Bools: ...
    @property
    def notes(self) -> Sequence[str]: ...
    def between(self, anchor: int, columns: Ints) -> Floats: ...


class Merit(Objective):
    """``sum_j U(x_j, C) / sqrt(sum_i sum_j U(x_i, x_j))``.

    Most columns of a wide table are inert, and all pairs with one of those have the same term. So
    only the other columns' terms are stored.
    """

    empty_score = 0.0

    def __init__(
        self, associations: Associations, weka_zero_rule: bool, locally_predictive: bool
    ) -> None:
        relevance, between = associations.relevance, associations.between
        if weka_zero_rule:
            relevance = np.where(relevance < _WEKA_ZERO, 0.0, relevance)
            between = partial(_zero_as_one, associations)
        self.notes = associations.notes
        self.is_inert = associations.is_inert
        self._relevance, self._between = relevance, between
        self._places = np.cumsum(~self.is_inert) - 1  # among the columns that are not inert
        active = np.flatnonzero(~self.is_inert)
        self._pairs = PairSums(partial(_by_place, between, active), len(active))
        self._weka_zero_rule = weka_zero_rule
        self._locally_predictive = locally_predictive

    def score(self, subset: Subset) -> float:
        columns = np.array(subset, np.int64)
        places = self._places[columns[~self.is_inert[columns]]]
        pairs = 2 * self._pairs.within(places) + self._with_inert(len(subset), len(places))
        return float(self._relevance[columns].sum() / np.sqrt(len(subset) + pairs))

    def additions(self, subset: Subset, candidates: Ints) -> Floats:
        return self._after_moves(subset, candidates, +1)

    def removals(self, subset: Subset, candidates: Ints) -> Floats:
        return self._after_moves(subset, candidates, -1)

    def _after_moves(self, subset: Subset, candidates: Ints, sign: int) -> Floats:
        columns, size = np.array(subset, np.int64), len(subset) + sign
        places = self._places[columns[~self.is_inert[columns]]]
        sums, is_active = self._pairs.towards(places.tolist()), ~self.is_inert[candidates]
        pairs = np.full(len(candidates), self._with_inert(size, len(places)))
        with_subset = sums[self._places[candidates[is_active]]]
        pairs[is_active] = 2 * sign * with_subset + self._with_inert(size, len(places) + sign)
        relevance = self._relevance[columns].sum() + sign * self._relevance[candidates]
        return np.asarray(relevance / np.sqrt(size + sums[places].sum() + pairs))

    def _with_inert(self, size: int, n_active: int) -> float:
        """The sum of the terms over a subset's ordered pairs that hold an inert column."""
        return float(self._weka_zero_rule * (size * (size - 1) - n_active * (n_active - 1)))

    def completed(self, subset: Subset) -> Ints:
        """By falling relevance, each column that is no closer to a chosen one than to the class."""
        if not self._locally_predictive:
            return super().completed(subset)
        relevance = self._relevance
        waiting = np.argsort(-relevance.round(_TIE_DIGITS), kind="stable")
        waiting = waiting[~np.isin(waiting, subset)]
        if not self._weka_zero_rule:
            waiting = waiting[relevance[waiting] > 0]

        def not_covered(by: int, columns: Ints) -> Ints:
            return columns[self._between(by, columns) <= relevance[columns] + 10.0**-_TIE_DIGITS]

        for chosen in subset:
            waiting = not_covered(chosen, waiting)
        added = []
        while len(waiting):
            added.append(int(waiting[0]))
            waiting = not_covered(added[-1], waiting[1:])
        return np.array(added, np.int64)


def _by_place(between: Terms, columns: Ints, anchor: int, places: Ints) -> Floats:
    return between(int(columns[anchor]), columns[places])


def _zero_as_one(associations: Associations, anchor: int, columns: Ints) -> Floats:
    terms = associations.between(anchor, columns)
    return np.where(terms < _WEKA_ZERO, 1.0, terms)


def standardised(table: Table, context: Context) -> Any:
    """One row per column, with variance 1 or all zeros. Sparse ones are not centred."""
    if table.is_sparse:
        return scaled_sparse(table)
    require_memory(8 * table.n_columns * table.n_rows, "A standardised copy of the table")
    values = np.empty((table.n_columns, table.n_rows))

    def fill(piece: slice) -> None:
        values[piece] = table.block(piece)
        standardise(values[piece], table.row_weights)

    context.map(fill, table.block_slices())
    return values


def level_codes(table: Table, fills: bool, context: Context) -> list[Array]:
    """Nominal columns as 0, 1, ... with no level unused. Missing is the commonest, or its own."""
    require_memory(4 * table.n_columns * table.n_rows, "A copy of the nominal columns")

    def codes(column: int) -> Array:
        values = table.block([column])[0]
        is_missing = np.isnan(values)
        if fills:
            sizes = np.bincount(
                values[~is_missing].astype(np.int64), table.row_weights[~is_missing]
            )
            values[is_missing] = sizes.argmax()
        return np.unique(values, return_inverse=True)[1].astype(np.int32)

    return context.map(codes, range(table.n_columns))


class Correlations:
    """The associations of CFS for a quantity. Unless `fills_levels`, missing is a level."""

    def __init__(self, table: Table, fills_levels: bool, context: Context) -> None:
        self._context = context
        self._shares = table.row_weights / table.row_weights.sum()
        self._split = table.nominal & ((table.n_levels > 2) | table.has_missing) & ~table.constant
        # Where each column stands among those of its own kind.
        self._place = np.where(self._split, self._split.cumsum(), (~self._split).cumsum()) - 1
        numbers = table.select(~self._split)
        self._numbers = standardised(numbers, context)
        self._levels = level_codes(table.select(self._split), fills_levels, context)
        self._by_row = self._numbers.T.tocsr() if table.is_sparse else None
        self._means = self._numbers @ self._shares if table.is_sparse else None
        self.is_inert = np.zeros(table.n_columns, bool)
        cells = self._numbers.size / max(numbers.n_columns, 1)
        self._cells_per_column = int(cells) + 1
        target = table.target.values.copy()
        standardise(target[None], table.row_weights)
        self.relevance = self._with_number(target, np.arange(table.n_columns))
        filled = table.has_missing & (~table.nominal | fills_levels)
        note = (
            f"Missing values in {filled.sum():,} column(s) were filled with the mean or commonest "
            "level."
        )
        self.notes = [note] if filled.any() else []

    def between(self, anchor: int, columns: Ints) -> Floats:
        if self._split[anchor]:
            return self._with_levels(self._levels[self._place[anchor]], columns)
        values = as_dense(self._numbers[[self._place[anchor]]])[0]
        mean, rows = (values * self._shares).sum(), np.flatnonzero(values)
        if self._by_row is None or self._split.any() or len(rows) > _FEW_ROWS * len(values):
            return self._with_number(values - mean, columns)
        # Only the rows where the anchor is not zero need to be read.
        products = (values * self._shares)[rows] @ self._by_row[rows]
        correlations = np.abs(products - mean * self._means)[columns]
        return np.where(correlations > _NO_CORRELATION, correlations, 0.0)

    def _with_number(self, values: Floats, columns: Ints) -> Floats:
        """Against `values`, which have mean 0 and variance 1."""
        weighted = values * self._shares

        def of_numbers(block: Any) -> Floats:
            # einsum keeps to this thread, as BLAS would not.
            dense = isinstance(block, np.ndarray)
            sums: Floats = np.einsum("ij,j", block, weighted) if dense else block @ weighted
            return np.abs(sums)

        def of_levels(codes: Ints) -> float:
            level_weights = _level_weights(np.bincount(codes, self._shares))
            return float((level_weights * np.abs(np.bincount(codes, weighted))).sum())

        return self._each(columns, of_numbers, of_levels, self._cells_per_column)

    def _with_levels(self, codes: Ints, columns: Ints) -> Floats:
        shares = np.bincount(codes, self._shares)
        indicators = sparse.csr_array((self._shares, (np.arange(len(codes)), codes)))

        def of_numbers(block: Any) -> Floats:
            sums = as_dense(block @ indicators)
            covariances = sums - sums.sum(axis=1, keepdims=True) * shares
            return np.asarray((np.abs(covariances) * _level_weights(shares)).sum(axis=1))

        def of_levels(other_codes: Ints) -> float:
            other_shares = np.bincount(other_codes, self._shares)
            if min(len(shares), len(other_shares)) == 1:
                return 0.0
            joint = sparse.csr_array((self._shares, (codes, other_codes))).tocoo()
            one, other = shares[joint.row], other_shares[joint.col]
            correlations = (joint.data - one * other) / np.sqrt(
                one * (1 - one) * other * (1 - other)
            )
            return float((joint.data * np.abs(correlations)).sum())

        return self._each(columns, of_numbers, of_levels, self._cells_per_column + len(shares))

    def _each(
        self,
        columns: Ints,
        of_numbers: Callable[[Any], Floats],
        of_levels: Callable[[Ints], float],
        cells: int,
    ) -> Floats:
        """Apply one function to blocks of numeric columns, and the other to each nominal one."""
        answers = np.empty(len(columns))
        split, places = self._split[columns], self._place[columns]
        numeric = places[~split]
        parts = self._context.map(
            lambda piece: of_numbers(self._numbers[numeric[piece]]),
            slices(len(numeric), _CELLS_PER_SLICE // cells),
        )
        answers[~split] = np.concatenate([np.empty(0), *parts])
        answers[split] = self._context.map(of_levels, (self._levels[at] for at in places[split]))
        return np.where(answers > _NO_CORRELATION, answers, 0.0)


def _level_weights(shares: Array) -> Floats:
    """Each level's share, over its indicator's standard deviation."""
    return np.sqrt(shares / (1 - shares)) if len(shares) > 1 else np.zeros(1)


class CFS(Criterion):
    """Correlation-based selection: columns that go with the target, but not with each other.

    The merit of a subset is ``sum_j U(x_j, C) / sqrt(sum_i sum_j U(x_i, x_j))``. For classes, `U`
    is the symmetric uncertainty after MDL discretisation; for a numeric target, the absolute
    correlation. It chooses the number of columns by itself.

    Parameters
    ----------
    missing : {"distribute", "separate"}, default="distribute"
        Share a column's missing values among the known ones, or count them as one more value.
        With a numeric target, they take the column's mean or commonest level instead of being
        shared, and only a nominal column can keep them separate.
    cut_cost : {"candidates", "rows"}, default="candidates"
        What naming a cut costs in the MDL rule; see `tamiz.MDLDiscretizer`.
    weka_zero_rule : bool, default=False
        As Weka does, count a `U` below 1e-6 between two columns as 1.
    locally_predictive : bool, default=False
        After the search, also take each column that goes with the target at least as much as with
        any chosen column, most relevant first. Weka does so by default.

    See Also
    --------
    tamiz.searches.BestFirst : Its default search.

    References
    ----------
    Hall (2000). Correlation-based feature selection for discrete and numeric class machine
    learning.

    Examples
    --------
    >>> import tamiz
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> tamiz.FeatureSelector(tamiz.criteria.CFS()).fit(X, y).get_support(indices=True).tolist()
    [0, 4, 5, 6, 9, 10, 11, 12]
    """

    name = "cfs"
    tags = replace(SUBSETS, default_search="best-first")

    def __init__(
        self,
        *,
        missing: Missing = "distribute",
        cut_cost: CutCost = "candidates",
        weka_zero_rule: bool = False,
        locally_predictive: bool = False,
    ) -> None:
        self.missing = missing
        self.cut_cost = cut_cost
        self.weka_zero_rule = weka_zero_rule
        self.locally_predictive = locally_predictive

    def _bind(self, table: Table, context: Context) -> Merit:
        check_choice("cut_cost", self.cut_cost, get_args(CutCost))
        check_choice("weka_zero_rule", self.weka_zero_rule, (False, True))
        check_choice("locally_predictive", self.locally_predictive, (False, True))
        associations: Associations
        if table.target.is_classification:
            associations = Uncertainties(table, self.missing, self.cut_cost, context)
        else:
            associations = Correlations(table, distributes(self.missing), context)
        return Merit(associations, self.weka_zero_rule, self.locally_predictive)
