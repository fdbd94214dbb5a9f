"""Equal-frequency bins. Unlike MDL's they never see the target, so they do not hide XOR."""

from typing import Any

import numpy as np
from scipy import sparse

from tamiz.data.binned import Binned
from tamiz.data.cuts import BinRule
from tamiz.data.small_integers import code_small_integers
from tamiz.data.sorting import pieces
from tamiz.data.table import Table
from tamiz.support.arrays import Array, Floats, Ints
from tamiz.support.context import Context, slices
from tamiz.support.errors import check_count
from tamiz.support.memory import require_memory

_FEW_VALUES = 10
_ROWS_PER_CELL = 5
_CELLS_PER_SLICE = 1 << 18
_COLUMNS_PER_SLICE = 8
_UNWEIGHTED = np.empty(0)


def bin_rule(bins: int | None, table: Table) -> BinRule:
    """What a user means by `bins`. None is as many of 4, 6 and 8 as fill a three-way table."""
    if bins is not None:
        check_count("bins", bins, least=2)
        most = min(int(bins), table.n_rows)
        return BinRule(most, most)
    total = table.row_weights.sum()
    return BinRule(next((b for b in (8, 6) if _ROWS_PER_CELL * b**3 <= total), 4), _FEW_VALUES)


def bin_target(table: Table, rule: BinRule) -> Ints:
    """The class of each row, or the bin of its number."""
    if table.target.is_classification:
        return table.target.values
    codes, _ = _bin_block(np.array([table.target.values]), table.weights, rule)
    return codes.ravel().astype(np.int64)


def bin_columns(table: Table, rule: BinRule, context: Context) -> Binned:
    """Bin the numeric columns. A nominal one keeps its levels; gaps get a level of their own."""
    n_known = np.where(table.nominal, np.nan_to_num(table.high, nan=-1) + 1, 0).astype(np.int64)
    dtype = np.dtype(np.uint8 if max(n_known.max(), rule.few) < 256 else np.int32)
    code = _code_sparse if table.is_sparse else _code_dense
    codes = code(table, rule, dtype, n_known, context)
    return Binned(codes, n_known + table.has_gaps, table.has_gaps & (n_known > 0))


def _code_dense(table: Table, rule: BinRule, dtype: Any, n_known: Ints, context: Context) -> Any:
    require_memory(dtype.itemsize * table.n_columns * table.n_rows, "The binned table")
    codes = np.empty((table.n_columns, table.n_rows), dtype)
    step = max(_CELLS_PER_SLICE // table.n_rows, _COLUMNS_PER_SLICE)

    def copy_labels(columns: Ints) -> None:
        block = table.block(columns)
        codes[columns] = np.where(np.isnan(block), n_known[columns, None], block)

    def cut(columns: Ints) -> None:
        codes[columns], n_known[columns] = _bin_block(table.block(columns), table.weights, rule)

    done = code_small_integers(table, rule.few, codes, n_known, context)
    for work, wanted in ((copy_labels, table.nominal), (cut, ~table.nominal)):
        columns = np.flatnonzero(wanted & ~done)
        context.map(work, (columns[part] for part in slices(len(columns), step)))
    return codes


def _bin_block(block: Floats, weights: Floats | None, rule: BinRule) -> tuple[Array, Ints]:
    if weights is None:
        ordered, weights = np.sort(block), _UNWEIGHTED
    else:
        order = np.argsort(block)
        ordered, weights = np.take_along_axis(block, order, axis=1), weights[order]
    starts = np.arange(len(block) + 1) * block.shape[1]
    codes, n_known = rule.apply(block.ravel(), ordered.ravel(), weights.ravel(), starts)
    return codes.reshape(block.shape), n_known


def _code_sparse(table: Table, rule: BinRule, dtype: Any, n_known: Ints, context: Context) -> Any:
    def code(part: slice) -> Any:
        block = table.sparse_block(part)
        owners = np.repeat(np.arange(block.shape[1]), np.diff(block.indptr))
        levels, counts = _bin_stored(block, owners, table.row_weights, rule)
        nominal = table.nominal[part]
        n_known[part] = np.where(nominal, n_known[part], counts)
        labels = np.where(np.isnan(block.data), n_known[part][owners], block.data)
        levels = np.where(nominal[owners], labels, levels).astype(dtype)
        return sparse.csr_array((levels, block.indices, block.indptr), shape=block.shape[::-1])

    codes = sparse.vstack(context.map(code, pieces(table)), format="csr")
    codes.eliminate_zeros()
    return codes


def _bin_stored(block: Any, owners: Ints, weights: Floats, rule: BinRule) -> tuple[Array, Ints]:
    """Bin a sparse block, with one more entry in front of each column to stand for its zeros."""
    columns, fronts = np.arange(block.shape[1]), block.indptr[:-1]
    stored = weights[block.indices]
    unstored = weights.sum() - np.bincount(owners, stored, len(columns))
    has_zeros = np.diff(block.indptr) < len(weights)
    unstored = np.where(has_zeros, np.maximum(unstored, weights.min()), 0)
    values = np.insert(block.data, fronts, 0)
    order = np.lexsort((values, np.insert(owners, fronts, columns)))
    starts = block.indptr + np.arange(len(columns) + 1)
    levels, n_known = rule.apply(
        values, values[order], np.insert(stored, fronts, unstored)[order], starts
    )
    # The zeros' level changes places with level 0, so that they need not be stored.
    of_zeros, levels = levels[starts[:-1]][owners], np.delete(levels, starts[:-1])
    return np.where(levels == of_zeros, 0, np.where(levels == 0, of_zeros, levels)), n_known
