"""Histogram gradient boosting on a table that is binned once and used for many fits.

On the same bins, the trees are those of scikit-learn's ``HistGradientBoostingClassifier`` and
``HistGradientBoostingRegressor``.
"""

import math
import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
import sklearn

from tamiz.data.table import Table
from tamiz.data.targets.losses import Loss
from tamiz.models import boosting_kernels as kernels
from tamiz.models.boosting_kernels import BIN_SIZE, LANES
from tamiz.models.learners.base import Poll, never_stop
from tamiz.utils.arrays import Array, Bools, Floats, Ints, is_run
from tamiz.utils.parallel import slices

MISSING = 0
MAX_BINS = 255

_MAX_ROWS_FOR_QUANTILES = 200_000
# NumPy bins a table this small in a hundredth of the time that the kernel takes to compile.
_FEW_COLUMNS, _FEW_CELLS = 100, 100_000
_MAX_HISTOGRAM_BYTES = 1 << 28
# Keeping histograms to subtract them pays from so many rows to a bin, if they fit in the
# processor's cache, and from so many if they do not.
_CACHE_BYTES, _MIN_ROWS_IF_CACHED, _MIN_ROWS_IF_NOT = 1 << 23, 4, 16
_STEPS_PER_POLL = 1 << 23
_CACHE_LINE = 64


@dataclass(frozen=True, eq=False)
class BinnedTable:
    """A table as one byte to a cell.

    Attributes
    ----------
    codes : ndarray of uint8
        Columns by rows. 0 is a missing value, and the bins count from 1.
    n_codes : ndarray
        Per column, the number of its bins plus one.
    nominal : ndarray of bool
        The columns whose bins have no order.
    """

    codes: Array
    n_codes: Ints
    nominal: Bools

    def take(self, columns: Ints, rows: Ints) -> Array:
        """A contiguous copy of some codes, columns by rows."""
        if is_run(rows):
            return np.ascontiguousarray(self.codes[columns, rows[0] : rows[-1] + 1])
        taken = np.empty((len(columns), len(rows)), np.uint8)
        for some in slices(len(columns), _STEPS_PER_POLL // max(self.codes.shape[1], 1)):
            taken[some] = self.codes[columns[some]].take(rows, axis=1)
        return taken


def bin_table(
    table: Table,
    rows: Ints | None = None,
    max_bins: int = MAX_BINS,
    *,
    poll: Poll = never_stop,
) -> BinnedTable:
    """Bin all rows of a table, with bins learnt from `rows` (by default, from all).

    A numeric column gets at most `max_bins` bins of about equal counts, up to 255. Of a nominal
    column with more than 255 levels, the rarest share the last bin. A level that `rows` lack
    counts as a missing value.
    """
    rows = np.arange(table.n_rows) if rows is None else rows
    sample = rows
    if len(rows) > _MAX_ROWS_FOR_QUANTILES:
        sample = np.sort(np.random.default_rng(0).choice(rows, _MAX_ROWS_FOR_QUANTILES, False))
    codes = np.empty((table.n_columns, table.n_rows), np.uint8)
    n_codes = np.empty(table.n_columns, np.int64)
    cuts = np.empty(MAX_BINS + 1)
    is_small = table.n_columns <= _FEW_COLUMNS and codes.size <= _FEW_CELLS
    for some in table.block_slices():
        poll()
        block = table.block(some)
        ordered = block.take(sample, axis=1)
        ordered.sort(axis=1)
        for column, values, known in zip(range(some.start, some.stop), block, ordered, strict=True):
            if table.nominal[column]:
                codes[column], n_codes[column] = _encode_levels(values, rows)
            elif is_small:
                codes[column], n_codes[column] = _encode_numbers(values, known, max_bins)
            else:
                n_codes[column] = kernels.encode(values, known, max_bins, cuts, codes[column])
    return BinnedTable(codes, n_codes, table.nominal.copy())


def _encode_numbers(values: Floats, ordered: Floats, max_bins: int) -> tuple[Array, int]:
    """One numeric column's codes and their number, exactly as `kernels.encode` gives them."""
    n = int(np.count_nonzero(~np.isnan(ordered)))
    rises = (np.flatnonzero(ordered[:-1] < ordered[1:]) + 1).tolist()
    starts, at = [0], -1
    for bins_left in range(max_bins, 1, -1):
        full = bisect_left(rises, starts[-1] + math.ceil((n - starts[-1]) / bins_left))
        at = max(at + 1, min(full, len(rises) - bins_left + 1))
        if at >= len(rises):
            break
        starts.append(rises[at])
    firsts = np.array(starts)[1:]
    low, high = ordered[firsts - 1], ordered[firsts]
    middle = low / 2 + high / 2
    cuts = np.where(middle < high, middle, low)
    return np.where(np.isnan(values), MISSING, cuts.searchsorted(values) + 1), len(cuts) + 2


def _encode_levels(values: Floats, rows: Ints) -> tuple[Array, int]:
    """One nominal column's codes, as `bin_table` describes them, and their number."""
    levels = np.nan_to_num(values + 1, nan=MISSING).astype(np.int64)
    counts = np.bincount(levels[rows], minlength=levels.max() + 1)
    counts[MISSING] = 0
    seen = np.flatnonzero(counts)
    code_of = np.zeros(len(counts), np.uint8)
    if len(seen) > MAX_BINS:
        code_of[seen] = MAX_BINS
        seen = np.sort(np.argsort(-counts, kind="stable")[: MAX_BINS - 1])
    code_of[seen] = np.arange(1, len(seen) + 1)
    return code_of[levels], int(code_of.max()) + 1


@dataclass(frozen=True)
class Settings:
    """How to boost. The names and defaults are scikit-learn's, apart from these.

    Attributes
    ----------
    max_features : float
        The share of the columns that is drawn for each iteration, not for each split.
    cat_smooth : float
        Added to a category's hessian when the categories are ordered by mean gradient.
    cat_l2 : float
        Added to `l2_regularization` in the gain of a split on categories.
    min_category_rows : float
        A category with fewer rows in a leaf, judged by its share of the hessians, goes right.
    always_scans_up : bool
        Where missing values go left and several thresholds part a leaf's rows alike, take the
        lowest, as scikit-learn does from version 1.10 on, and not the highest.
    """

    learning_rate: float = 0.1
    max_iter: int = 100
    max_leaf_nodes: int | None = 31
    max_depth: int | None = None
    min_samples_leaf: int = 20
    l2_regularization: float = 0.0
    max_features: float = 1.0
    n_iter_no_change: int = 10
    tol: float = 1e-7
    cat_smooth: float = 10.0
    cat_l2: float = 0.0
    min_category_rows: float = 10.0
    always_scans_up: bool = False

    @classmethod
    def of(cls, estimator: Any) -> Self:
        """The settings of a scikit-learn ``HistGradientBoosting`` estimator.

        Its loss, constraints, bins and choice of rows for early stopping are not among them.
        """
        given = estimator.get_params()
        shared = {
            setting.name: given[setting.name] for setting in fields(cls) if setting.name in given
        }
        version = tuple(map(int, re.findall(r"\d+", sklearn.__version__)[:2]))
        return cls(**shared, always_scans_up=version >= (1, 10))


@dataclass(frozen=True, eq=False)
class Boosted:
    """A fitted model. It refers to its `BinnedTable`, which a pickle therefore includes.

    Raw predictions are outputs by rows, as its `Loss` has them.

    Attributes
    ----------
    gains : ndarray
        For each of `columns`, the total gain of its splits.
    raw : ndarray
        The raw predictions for the test rows.
    n_iter : int
        The number of iterations, with those that early stopping waited for.
    """

    binned: BinnedTable = field(repr=False)
    columns: Ints
    baseline: Floats
    trees: Array = field(repr=False)
    gains: Floats
    raw: Floats
    n_iter: int

    def raw_for(
        self, rows: Ints, column: int | Sequence[int] | None = None, donors: Ints | None = None
    ) -> Floats:
        """Raw predictions for some rows of the binned table.

        With `column` (one or several, numbered as in the table), its values are those of the rows
        `donors`, as permutation importance needs.
        """
        codes = self.binned.take(self.columns, rows)
        if column is not None and donors is not None:
            swapped = np.isin(self.columns, column)
            codes[swapped] = self.binned.take(self.columns[swapped], donors)
        return _Predictor(codes, self.baseline, self.trees.shape[1]).add(self.trees)


def boost(
    binned: BinnedTable,
    columns: Sequence[int] | Ints,
    loss: Loss,
    train_rows: Ints,
    test_rows: Ints,
    settings: Settings,
    *,
    stop_rows: Ints | None = None,
    poll: Poll = never_stop,
) -> Boosted:
    """Fit boosted trees to some columns and rows, and predict the test rows.

    `loss` is by row of the table. With `stop_rows`, boosting ends once their loss has not fallen
    for ``settings.n_iter_no_change`` iterations. `poll` is called often, and may raise.
    """
    columns = np.asarray(columns, np.int64)
    training, unit = loss.take(train_rows).rescaled()
    baseline = training.constant()
    grower = _Grower(binned, columns, train_rows, settings, len(baseline))
    raw = training.repeated(baseline)
    losses = []
    if stop_rows is not None:
        watched = _Predictor(binned.take(columns, stop_rows), baseline, grower.n_leaves)
        stopping = loss.take(stop_rows)
        losses.append(stopping.mean(watched.raw * unit))
    rounds = []
    for _ in range(settings.max_iter if len(columns) else 0):
        rounds.append(grower.iterate(training, raw, poll))
        if stop_rows is not None:
            losses.append(stopping.mean(watched.add(rounds[-1]) * unit))
            if _has_stalled(losses, settings):
                break
    trees = np.frombuffer(bytearray().join(grown.data for grown in rounds), kernels.NODE).reshape(
        -1, grower.n_leaves
    )
    trees["value"] *= unit
    baseline *= unit
    gains = np.bincount(trees["column"].ravel(), trees["gain"].ravel(), len(columns))
    tested = _Predictor(binned.take(columns, test_rows), baseline, grower.n_leaves)
    for some in slices(len(trees), len(baseline) * (_STEPS_PER_POLL // (tested.raw.size + 1) + 1)):
        poll()
        tested.add(trees[some])
    return Boosted(binned, columns, baseline, trees, gains * unit * unit, tested.raw, len(rounds))


def _has_stalled(losses: list[float], settings: Settings) -> bool:
    patience = settings.n_iter_no_change
    return (
        len(losses) > patience and min(losses[-patience:]) >= losses[-patience - 1] - settings.tol
    )


class _Predictor:
    """The raw predictions for some rows, as trees are added."""

    def __init__(self, codes: Array, baseline: Floats, n_leaves: int) -> None:
        self.codes = codes
        self.raw = np.repeat(baseline[:, None], codes.shape[1], axis=1)
        self._leaf_numbers = np.empty(codes.shape[1], np.min_scalar_type(n_leaves - 1))

    def add(self, trees: Array) -> Floats:
        kernels.predict(trees, self.codes, self.raw, self._leaf_numbers)
        return self.raw


class _Grower:
    """The training rows' codes, and the memory in which trees are grown on them."""

    def __init__(
        self, binned: BinnedTable, columns: Ints, rows: Ints, settings: Settings, n_outputs: int
    ) -> None:
        n_rows, n_columns = len(rows), len(columns)
        codes = binned.take(columns, rows)
        n_codes, nominal = binned.n_codes[columns], binned.nominal[columns]
        has_missing = codes.min(axis=1) == MISSING
        # scikit-learn moves the categories to the front, and the first column wins a tie.
        precedence = np.arange(n_columns) - n_columns * nominal
        flags = nominal.astype(np.uint8), has_missing.astype(np.uint8)
        self.columns = kernels.Columns(codes, n_rows, n_codes, *flags, precedence)
        # A pack takes as long as its slowest column, so like goes with like.
        self.order = np.lexsort((n_codes, has_missing, nominal))
        n_drawn = math.ceil(settings.max_features * n_columns)
        max_depth = settings.max_depth or n_rows
        self.rules = kernels.Rules(
            float(settings.learning_rate),
            int(max_depth),
            float(settings.min_samples_leaf),
            float(settings.l2_regularization),
            n_drawn,
            float(settings.cat_smooth),
            float(settings.cat_l2),
            float(settings.min_category_rows),
            settings.always_scans_up,
        )
        most_leaves = min(n_rows // settings.min_samples_leaf, 2 ** min(max_depth, 32))
        self.n_leaves = max(min(settings.max_leaf_nodes or n_rows, most_leaves), 1)
        n_packs, width = -(-n_drawn // LANES), int(n_codes.max(initial=1))
        shape = (self.n_leaves, n_packs, width * BIN_SIZE)
        n_bytes = 8 * math.prod(shape)
        min_rows = _MIN_ROWS_IF_CACHED if n_bytes <= _CACHE_BYTES else _MIN_ROWS_IF_NOT
        if n_rows * n_columns < min_rows * n_codes.sum() or n_bytes > _MAX_HISTOGRAM_BYTES:
            shape = (1, 1, width * BIN_SIZE)
        self.scratch = kernels.Scratch(
            histograms=_aligned(shape),
            is_kept=shape[0] > 1,
            n_packs=n_packs,
            pack_size=shape[2],
            drawn=np.pad(self.order[:n_drawn], (0, n_packs * LANES - n_drawn)),
            bounds=np.zeros(n_packs * LANES),
            rows=np.empty(n_rows, np.uint32),
            spare=np.empty(n_rows, np.uint32),
            goes_left=np.empty(MAX_BINS + 1, np.uint8),
            ordered=np.zeros((n_rows, LANES), np.float32),
            ranking=np.zeros((3, MAX_BINS + 1)),
        )
        self.leaves = np.zeros(self.n_leaves, kernels.LEAF)
        self.gradients, self.hessians = np.empty((2, n_outputs, n_rows), np.float32)
        steps_per_tree = (n_drawn + LANES) * (n_rows + width * self.n_leaves)
        self.batches = slices(n_outputs, _STEPS_PER_POLL // steps_per_tree)
        self.is_drawn = (np.arange(n_columns) < n_drawn).astype(np.intp)  # quickest to shuffle
        self.generator = np.random.default_rng(0)

    def iterate(self, loss: Loss, raw: Floats, poll: Poll) -> Array:
        """Grow the next tree of each output, and add its values to `raw`."""
        n_drawn = self.rules.n_drawn
        if n_drawn < len(self.order):
            self.generator.shuffle(self.is_drawn)
            self.scratch.drawn[:n_drawn] = self.order[self.is_drawn > 0]
        loss.differentiate(raw, self.gradients, self.hessians)
        trees = np.zeros((len(raw), self.n_leaves), kernels.NODE)
        for some in self.batches:
            poll()
            state = self.columns, self.rules, self.scratch, self.leaves
            kernels.grow(trees[some], self.gradients[some], self.hessians[some], raw[some], *state)
        return trees


def _aligned(shape: tuple[int, ...]) -> Floats:
    """An empty array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    memory = np.empty(size + _CACHE_LINE // 8)
    start = -memory.ctypes.data % _CACHE_LINE // 8
    return memory[start : start + size].reshape(shape)
