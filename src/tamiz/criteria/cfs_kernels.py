"""The symmetric uncertainty of one discretised column with many, for CFS.

The table of a pair is never stored. It is formed one bin at a time, as a `line` with one cell per
bin of the anchor, so columns with very many levels need little memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tamiz.criteria.base import Missing
from tamiz.criteria.contingency import NO_INFORMATION, Crosstabs
from tamiz.data.mdl import Bins, CutCost, pieces
from tamiz.data.table import Table
from tamiz.utils.arrays import Array, Bools, Floats, Ints
from tamiz.utils.jit import kernel
from tamiz.utils.parallel import Context, slices_by_cost

_STEPS_PER_SLICE = 1 << 21
_STEPS_PER_BIN = 16


@dataclass(frozen=True)
class Postings:
    """Bin ``b`` holds ``rows[starts[b]:starts[b + 1]]``.

    Each column has one `unlisted` bin, which holds the remaining rows: its largest, or in a sparse
    table that of the zeros. So a column with one bin takes no room.
    """

    starts: Ints
    rows: Array
    unlisted: Ints

    def codes(self, first_bin: int, end_bin: int, column: int, n_rows: int) -> Array:
        """Each row's bin, counted from the column's first."""
        codes = np.full(n_rows, self.unlisted[column] - first_bin, np.uint32)
        starts = self.starts[first_bin : end_bin + 1]
        codes[self.rows[starts[0] : starts[-1]]] = np.arange(len(starts) - 1).repeat(
            np.diff(starts)
        )
        return codes


def make_postings(table: Table, bins: Bins, context: Context) -> Postings:
    if table.is_sparse:
        unlisted = bins.starts[:-1] + bins.total((bins.tops < 0).astype(np.int64))
    else:
        sizes = bins.counts.sum(axis=1) * ~bins.is_missing
        largest = np.flatnonzero(sizes == bins.repeat(np.maximum.reduceat(sizes, bins.starts[:-1])))
        unlisted = largest[np.searchsorted(largest, bins.starts[:-1])]
    divided = np.flatnonzero(bins.sizes > 1)
    view = table.select(divided)
    lengths = np.zeros(len(bins.tops), np.int64)

    def listed_rows(piece: slice) -> Array:
        columns = divided[piece]
        if view.is_sparse:
            block = view.sparse_block(piece)
            starts, values = block.indptr.astype(np.int64), block.data
        else:
            starts, values = np.arange(len(columns) + 1) * view.n_rows, view.block(piece).ravel()
        entries = np.empty(len(values), np.uint32)
        count = _list_entries(
            starts, values, columns, bins.starts, bins.tops, unlisted,
            np.empty(len(values), np.int64), lengths, entries,
        )  # fmt: skip
        rows = block.indices[entries[:count]] if view.is_sparse else entries[:count] % view.n_rows
        return np.asarray(rows, np.uint32)

    rows = np.concatenate([np.empty(0, np.uint32), *context.map(listed_rows, pieces(view))])
    return Postings(np.concatenate([[0], lengths.cumsum()]), rows, unlisted)


@kernel
def _list_entries(
    starts: Ints, values: Floats, columns: Ints, bin_starts: Ints, tops: Floats, unlisted: Ints,
    bin_of: Ints, lengths: Ints, entries: Array,
) -> int:  # fmt: skip
    """Counting sort of the listed `entries` by bin. Fills in `lengths`; returns their sum."""
    count = 0
    for position, column in enumerate(columns):
        first, end = bin_starts[column], bin_starts[column + 1]
        for entry in range(starts[position], starts[position + 1]):
            # A binary search without branches, which noise would mispredict. NaN goes last.
            found, width = first, end - first
            while width > 1:
                half = width // 2
                found += half * (not values[entry] <= tops[found + half - 1])
                width -= half
            bin_of[entry] = found
            lengths[found] += 1
        lengths[unlisted[column]] = 0
        # For the moment `lengths` holds where each bin's next entry goes.
        begin = count
        for found in range(first, end):
            lengths[found], count = count, count + lengths[found]
        for entry in range(starts[position], starts[position + 1]):
            found = bin_of[entry]
            if found != unlisted[column]:
                entries[lengths[found]] = entry
                lengths[found] += 1
        for found in range(first, end):
            lengths[found], begin = lengths[found] - begin, lengths[found]
    return count


class Uncertainties:
    """The associations of CFS for classes."""

    notes: Sequence[str] = ()

    def __init__(self, table: Table, missing: Missing, cut_cost: CutCost, context: Context) -> None:
        crosstabs = Crosstabs(table, missing, cut_cost, context)
        bins = crosstabs.bins
        self.relevance = crosstabs.symmetric_uncertainty()
        self._context = context
        self._n_rows = table.n_rows
        self._postings = make_postings(table, bins, context)
        self._bin_starts = bins.starts
        self._bin_shares = bins.counts.sum(axis=1) / crosstabs.n_rows
        self._row_shares = (
            np.empty(0) if table.weights is None else table.weights / crosstabs.n_rows
        )
        self._entropies = crosstabs.column_entropy()
        self._spread = bins.has_missing & crosstabs.distributes
        self._varies = bins.sizes - self._spread > 1
        self.is_inert = ~self._varies & (self.relevance == 0)
        self._steps = np.diff(self._postings.starts[bins.starts]) + _STEPS_PER_BIN * bins.sizes

    def between(self, anchor: int, columns: Ints) -> Floats:
        answers = np.zeros(len(columns))
        varies = self._varies[columns]
        if not self._varies[anchor] or not varies.any():
            return answers
        postings = self._postings
        first, end = self._bin_starts[anchor : anchor + 2]
        codes = postings.codes(first, end, anchor, self._n_rows)

        def against(some: Ints) -> Floats:
            found = np.empty(len(some))
            _uncertainties(
                anchor, codes, some, self._bin_starts, self._bin_shares, self._entropies,
                self._spread, postings.starts, postings.rows, postings.unlisted,
                self._row_shares, np.zeros((4, end - first)), found,
            )  # fmt: skip
            return found

        columns = columns[varies]
        costs = self._steps[columns] + end - first
        parts = [columns[some] for some in slices_by_cost(costs, _STEPS_PER_SLICE)]
        answers[varies] = np.concatenate(self._context.map(against, parts))
        return answers


@kernel
def _bits(share: float) -> float:
    return -share * np.log2(share) if share > 0 else 0.0


@kernel
def _fill(line: Floats, codes: Array, rows: Array, start: int, stop: int, shares: Floats) -> float:
    """Add some rows to the line. Returns the share of the table that one unit of it stands for."""
    if len(shares):
        for at in range(start, stop):
            line[codes[rows[at]]] += shares[rows[at]]
        return 1.0
    for at in range(start, stop):
        line[codes[rows[np.uint64(at)]]] += 1.0
    return 1 / len(codes)


@kernel
def _joint_entropy(
    codes: Array, first: int, end: int, starts: Ints, rows: Array, row_shares: Floats,
    line: Floats, rest: Floats,
) -> float:  # fmt: skip
    """`rest` starts as the anchor's shares, and ends as the line of the unlisted bin."""
    entropy = 0.0
    for column_bin in range(first, end):
        start, stop = starts[column_bin], starts[column_bin + 1]
        unit = _fill(line, codes, rows, start, stop, row_shares)
        # Visit the cells through the rows where those are fewer.
        few_rows = stop - start < len(line)
        for step in range(min(stop - start, len(line))):
            cell = np.int64(codes[rows[start + step]]) if few_rows else step
            entropy += _bits(line[cell] * unit)
            rest[cell] -= line[cell] * unit
            line[cell] = 0.0
    for share in rest:
        entropy += _bits(share)
    return entropy


@kernel
def _uncertainties(
    anchor: int, codes: Array, columns: Ints, bin_starts: Ints, bin_shares: Floats,
    entropies: Floats, spread: Bools, starts: Ints, rows: Array, unlisted: Ints,
    row_shares: Floats, work: Floats, found: Floats,
) -> None:  # fmt: skip
    anchor_shares = bin_shares[bin_starts[anchor] : bin_starts[anchor + 1]]
    line, rest = work[0], work[1]
    for position, column in enumerate(columns):
        for cell in range(len(rest)):
            rest[cell] = anchor_shares[cell]
        first, end = bin_starts[column], bin_starts[column + 1]
        if spread[anchor] or spread[column]:
            apart, joint = _entropies_with_missing(
                codes, anchor_shares, spread[anchor], first, end, unlisted[column],
                spread[column], bin_shares, starts, rows, row_shares, work,
            )  # fmt: skip
        else:
            apart = entropies[anchor] + entropies[column]
            joint = _joint_entropy(codes, first, end, starts, rows, row_shares, line, rest)
        found[position] = 2 * (apart - joint) / apart if apart - joint > NO_INFORMATION else 0.0


@kernel
def _entropies_with_missing(
    codes: Array, anchor_shares: Floats, anchor_has_missing: bool, first: int, end: int,
    unlisted: int, has_missing: bool, bin_shares: Floats, starts: Ints, rows: Array,
    row_shares: Floats, work: Floats,
) -> tuple[float, float]:  # fmt: skip
    """``H(x) + H(anchor)`` and ``H(x, anchor)``, with the missing values shared out.

    A row that lacks one value is shared by that column's known values. A row that lacks both is
    shared like the complete rows.
    """
    line, rest, unknown, margin = work[0], work[1], work[2], work[3]
    n_cells, known_end = len(line) - anchor_has_missing, end - has_missing
    unit = _fill(line, codes, rows, starts[known_end], starts[end], row_shares)
    for cell in range(len(line)):
        unknown[cell], line[cell], margin[cell] = line[cell] * unit, 0.0, 0.0
        rest[cell] -= unknown[cell]
    known = 1 - bin_shares[known_end] if has_missing else 1.0
    anchor_known = 1 - anchor_shares[n_cells] if anchor_has_missing else 1.0
    neither = unknown[n_cells] if anchor_has_missing else 0.0
    complete = known + anchor_known - 1 + neither
    if complete < NO_INFORMATION:
        return 0.0, 0.0
    apart, joint = 0.0, 0.0
    for step in range(first, known_end):
        # The unlisted bin is what the others leave, so it comes last.
        column_bin = unlisted if step == known_end - 1 else step + (step >= unlisted)
        _fill(line, codes, rows, starts[column_bin], starts[column_bin + 1], row_shares)
        for cell in range(len(line)):
            line[cell] = rest[cell] if column_bin == unlisted else line[cell] * unit
            rest[cell] -= line[cell]
        by_anchor = line[n_cells] / anchor_known if anchor_has_missing else 0.0
        by_column, total = bin_shares[column_bin] / known, 0.0
        for cell in range(n_cells):
            share = line[cell] * (1 + neither / complete)
            share += by_column * unknown[cell] + by_anchor * anchor_shares[cell]
            joint += _bits(share)
            margin[cell] += share
            total += share
        apart += _bits(total)
        for cell in range(len(line)):
            line[cell] = 0.0
    for share in margin:
        apart += _bits(share)
    return apart, joint
