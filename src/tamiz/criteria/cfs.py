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
from tamiz.criteria.pair_sums import PairSums
from tamiz.data.mdl import CutCost
from tamiz.data.table import Table
from tamiz.engine.objective import Objective, Subset
from tamiz.engine.tags import SUBSETS
from tamiz.utils.arrays import Array, Floats, Ints
from tamiz.utils.errors import check_choice
from tamiz.utils.memory import require_memory
from tamiz.utils.parallel import Context, slices

_WEKA_ZERO = 1e-6
_TIE_DIGITS = 12

_CELLS_PER_SLICE = 1 << 19
# A correlation below this is rounding.
_NO_CORRELATION = 1e-14


class Associations(Protocol):
    """How strongly columns go with the target and with each other, from 0 to 1."""

    @property
    def relevance(self) -> Floats: ...
    @property
    def notes(self) -> Sequence[str]: ...
    def between(self, anchor: int, columns: Ints) -> Floats: ...


class Merit(Objective):
    """``sum_j U(x_j, C) / sqrt(sum_i sum_j U(x_i, x_j))``."""

    empty_score = 0.0

    def __init__(
        self, associations: Associations, weka_zero_rule: bool, locally_predictive: bool
    ) -> None:
        relevance, between = associations.relevance, associations.between
        if weka_zero_rule:
            relevance = np.where(relevance < _WEKA_ZERO, 0.0, relevance)
            between = partial(_zero_as_one, associations)
        self.notes = associations.notes
        self._relevance = relevance
        self._pairs = PairSums(between, len(relevance))
        self._weka_zero_rule = weka_zero_rule
        self._locally_predictive = locally_predictive

    def score(self, subset: Subset) -> float:
        columns = np.array(subset, np.int64)
        redundancy = len(subset) + 2 * self._pairs.within(columns)
        return float(self._relevance[columns].sum() / np.sqrt(redundancy))

    def additions(self, subset: Subset, candidates: Ints) -> Floats:
        return self._after_moves(subset, candidates, +1)

    def removals(self, subset: Subset, candidates: Ints) -> Floats:
        return self._after_moves(subset, candidates, -1)

    def _after_moves(self, subset: Subset, candidates: Ints, sign: int) -> Floats:
        columns, sums = np.array(subset, np.int64), self._pairs.towards(subset)
        relevance = self._relevance[columns].sum() + sign * self._relevance[candidates]
        redundancy = len(subset) + sign + sums[columns].sum() + 2 * sign * sums[candidates]
        return np.asarray(relevance / np.sqrt(redundancy))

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
            return columns[self._pairs.of(by, columns) <= relevance[columns] + 10.0**-_TIE_DIGITS]

        for chosen in subset:
            waiting = not_covered(chosen, waiting)
        added = []
        while len(waiting):
            added.append(int(waiting[0]))
            waiting = not_covered(added[-1], waiting[1:])
        return np.array(added, np.int64)


def _zero_as_one(associations: Associations, anchor: int, columns: Ints) -> Floats:
    terms = associations.between(anchor, columns)
    return np.where(terms < _WEKA_ZERO, 1.0, terms)


def standardised(table: Table, shares: Floats, context: Context) -> Any:
    """One row per column, with variance 1 or all zeros. Sparse ones are not centred."""
    if table.is_sparse:
        return _scaled_sparse(table, shares)
    require_memory(8 * table.n_columns * table.n_rows, "A standardised copy of the table")
    values = np.empty((table.n_columns, table.n_rows))

    def fill(piece: slice) -> None:
        values[piece] = standardise(table.block(piece), shares)

    context.map(fill, table.block_slices())
    return values


def standardise(block: Floats, shares: Floats) -> Floats:
    """Give each row mean 0 and variance 1, in place. The weights `shares` sum to 1."""
    gaps = np.isnan(block)
    # Starting from the lowest value keeps a constant exactly zero, and an offset harmless.
    block -= np.fmin.reduce(block, axis=1, keepdims=True)
    block[gaps] = 0
    block *= _inverse(block.max(axis=1, keepdims=True))
    known = np.einsum("ij,j", ~gaps, shares) if gaps.any() else np.ones(len(block))
    block -= (np.einsum("ij,j", block, shares) * _inverse(known))[:, None]
    block[gaps] = 0
    block *= _inverse(np.sqrt(np.einsum("ij,ij,j->i", block, block, shares)))[:, None]
    return block


def _scaled_sparse(table: Table, shares: Floats) -> Any:
    block = table.sparse_block()
    counts = np.diff(block.indptr)
    owners = np.repeat(np.arange(table.n_columns), counts)
    weights, gaps = shares[block.indices], np.isnan(block.data)

    def total(per_entry: Array) -> Floats:
        return np.bincount(owners, weights * per_entry, table.n_columns).astype(np.float64)

    # Only a column with no zero can sit far from zero, and shifting it costs no room.
    full = counts == table.n_rows
    values = block.data - np.where(full, table.low, 0)[owners]
    values *= _inverse(table.high - table.low)[owners]
    values[gaps] = 0
    zeros = np.where(full, 0, 1 - total(np.ones(1)))
    means = total(values) * _inverse(total(~gaps) + zeros)
    values[gaps] = means[owners[gaps]]
    variances = total((values - means[owners]) ** 2) + zeros * means**2
    block.data = values * _inverse(np.sqrt(variances))[owners]
    return block.T


def level_codes(table: Table, fills: bool, context: Context) -> list[Array]:
    """Nominal columns as 0, 1, ... with no level unused. A gap takes the commonest, or its own."""
    require_memory(4 * table.n_columns * table.n_rows, "A copy of the nominal columns")

    def codes(column: int) -> Array:
        values = table.block([column])[0]
        gaps = np.isnan(values)
        if fills:
            sizes = np.bincount(values[~gaps].astype(np.int64), table.row_weights[~gaps])
            values[gaps] = sizes.argmax()
        return np.unique(values, return_inverse=True)[1].astype(np.int32)

    return context.map(codes, range(table.n_columns))


def _inverse(values: Floats) -> Floats:
    return np.divide(1, values, out=np.zeros(values.shape), where=values > 0)


class Correlations:
    """The associations of CFS for a quantity. Unless `fills_levels`, a nominal gap is a level."""

    def __init__(self, table: Table, fills_levels: bool, context: Context) -> None:
        self._context = context
        self._shares = table.row_weights / table.row_weights.sum()
        self._split = table.nominal & ((table.n_levels > 2) | table.has_gaps) & ~table.constant
        # Where each column stands among those of its own kind.
        self._place = np.where(self._split, self._split.cumsum(), (~self._split).cumsum()) - 1
        numbers = table.select(~self._split)
        self._numbers = standardised(numbers, self._shares, context)
        self._levels = level_codes(table.select(self._split), fills_levels, context)
        cells = self._numbers.size / max(numbers.n_columns, 1)
        self._cells_per_column = int(cells) + 1
        target = standardise(table.target.values[None].copy(), self._shares)[0]
        self.relevance = self._with_number(target, np.arange(table.n_columns))
        filled = table.has_gaps & (~table.nominal | fills_levels)
        note = f"Gaps in {filled.sum():,} column(s) were filled with the mean or commonest level."
        self.notes = [note] if filled.any() else []

    def between(self, anchor: int, columns: Ints) -> Floats:
        if self._split[anchor]:
            return self._with_levels(self._levels[self._place[anchor]], columns)
        values = _dense(self._numbers[[self._place[anchor]]])[0]
        return self._with_number(values - (values * self._shares).sum(), columns)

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
            sums = _dense(block @ indicators)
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


def _dense(block: Any) -> Floats:
    return np.asarray(block.toarray() if sparse.issparse(block) else block)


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
        Share a column's gaps among its values in proportion, or count them as one more value.
        With a numeric target, gaps take the column's mean or commonest level instead of being
        shared, and only a nominal column can keep them separate.
    cut_cost : {"candidates", "rows"}, default="candidates"
        What naming a cut costs in the MDL rule; see `tamiz.MDLDiscretizer`.
    weka_zero_rule : bool, default=False
        As Weka does, count a `U` below 1e-6 between two columns as 1.
    locally_predictive : bool, default=False
        After the search, also take each column that goes with the target at least as much as with
        any chosen column, most relevant first. Weka does so by default.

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
