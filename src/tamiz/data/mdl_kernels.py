"""Fayyad and Irani's (1993) rule for cutting a sorted column, compiled.

The arrays are those of `SortedColumns`. `known` holds ``n log2 n`` for the whole numbers up to the
number of rows, or is empty where the rows have weights.
"""

import numpy as np

from tamiz.utils.arrays import Bools, Floats, Ints
from tamiz.utils.jit import kernel

# In bits per row. It covers the rounding in a running sum over millions of rows.
_TIE = 1e-11


@kernel
def _n_log_n(count: float, known: Floats) -> float:
    if len(known):
        return known[np.uint64(np.int64(count))]  # type: ignore[no-any-return]
    return count * np.log2(count) if count > 0 else 0.0


@kernel(fastmath={"reassoc"})
def _count(classes: Ints, weights: Floats, start: int, stop: int, counts: Floats) -> None:
    if len(counts) == 2:  # sums in registers are several times quicker
        zeros, ones = 0.0, 0.0
        for entry in range(start, stop):
            weight, label = weights[np.uint64(entry)], classes[np.uint64(entry)]
            zeros, ones = zeros + (0.0 if label else weight), ones + (weight if label else 0.0)
        counts[0], counts[1] = zeros, ones
        return
    for label in range(len(counts)):
        counts[label] = 0.0
    for entry in range(start, stop):
        counts[np.uint64(classes[np.uint64(entry)])] += weights[np.uint64(entry)]


@kernel
def _summary(counts: Floats, known: Floats) -> tuple[float, int, float]:
    """The number of rows, the number of classes present, and the class entropy."""
    n_rows, present, terms = 0.0, 0, 0.0
    for count in counts:
        n_rows += count
        present += count > 0
        terms += _n_log_n(count, known)
    return n_rows, present, (_n_log_n(n_rows, known) - terms) / n_rows


@kernel
def _best_cut(
    values: Floats, classes: Ints, weights: Floats, start: int, stop: int,
    n_rows: float, known: Floats, work: Floats,
) -> tuple[int, int]:  # fmt: skip
    """The first entry above the lowest cut of most gain (or -1), and the number of candidates.

    ``work[0]`` holds the interval's class counts. Moving one entry across the cut changes one
    class's term of the entropy, so a step costs the same for any number of classes.
    """
    totals, left, terms = work[0], work[1], work[2]
    all_terms = 0.0
    for label in range(len(totals)):
        left[label] = 0.0
        terms[label] = _n_log_n(totals[label], known)
        all_terms += terms[label]
    tie = _TIE * n_rows
    to_beat = _n_log_n(n_rows, known) - all_terms - tie
    best, candidates, n_left = -1, 0, 0.0
    for entry in range(start, stop - 1):
        at = np.uint64(entry)
        code = np.uint64(classes[at])
        n_left += weights[at]
        left[code] += weights[at]
        term = _n_log_n(left[code], known) + _n_log_n(totals[code] - left[code], known)
        all_terms += term - terms[code]
        terms[code] = term
        bits = _n_log_n(n_left, known) + _n_log_n(n_rows - n_left, known) - all_terms
        is_candidate = values[at] < values[np.uint64(entry + 1)]
        candidates += is_candidate
        if is_candidate & (bits < to_beat):
            best, to_beat = entry + 1, bits - tie
    return best, candidates


@kernel
def _best_cut_of_two(
    values: Floats, classes: Ints, start: int, stop: int, n_ones: int, by_rows: bool, known: Floats
) -> tuple[int, int]:
    """`_best_cut` for two classes and entries of weight 1, where the counts fit in registers.

    Naming two classes costs something too, so a cut that gains less than naming it costs is never
    accepted. Passing over those leaves the branch for a new best all but unused.
    """
    n_rows, candidates = stop - start, 0
    for entry in range(start + 1, stop):
        candidates += values[np.uint64(entry - 1)] < values[np.uint64(entry)]
    least_gain = np.log2(max(n_rows - 1 if by_rows else candidates, 1))
    best, ones, tie = -1, 0, _TIE * n_rows
    to_beat = known[n_rows] - known[n_ones] - known[n_rows - n_ones] - least_gain - tie
    for n_left in range(1, n_rows):
        entry, n_right = start + n_left, n_rows - n_left
        ones += classes[np.uint64(entry - 1)]
        left = known[np.uint64(n_left)] - known[np.uint64(ones)] - known[np.uint64(n_left - ones)]
        right = known[np.uint64(n_right)] - known[np.uint64(n_ones - ones)]
        bits = left + right - known[np.uint64(n_right - n_ones + ones)]
        if bits < to_beat and values[np.uint64(entry - 1)] < values[np.uint64(entry)]:
            best, to_beat = entry, bits - tie
    return best, candidates


@kernel
def _accepted_cut(
    values: Floats, classes: Ints, weights: Floats, start: int, stop: int,
    by_rows: bool, known: Floats, work: Floats,
) -> tuple[int, int]:  # fmt: skip
    """`_best_cut`, if ``n G > log2(C) + log2(3^k - 2) - k H + k1 H1 + k2 H2``."""
    _count(classes, weights, start, stop, work[0])
    n, k, h = _summary(work[0], known)
    if len(known) and work.shape[1] == 2 and n == stop - start:
        n_ones = int(work[0, 1])
        cut, candidates = _best_cut_of_two(values, classes, start, stop, n_ones, by_rows, known)
    else:
        cut, candidates = _best_cut(values, classes, weights, start, stop, n, known, work)
    if cut < 0:
        return cut, candidates
    _count(classes, weights, start, cut, work[0])
    n1, k1, h1 = _summary(work[0], known)
    _count(classes, weights, cut, stop, work[0])
    n2, k2, h2 = _summary(work[0], known)
    naming_the_cut = np.log2(max(n - 1, 1.0) if by_rows else candidates)
    naming_the_classes = k * np.log2(3.0) + np.log2(1 - 2 * np.exp(-k * np.log(3.0)))
    cost = naming_the_cut + naming_the_classes - k * h + k1 * h1 + k2 * h2
    return (cut if n * h - n1 * h1 - n2 * h2 > cost else -1), candidates


@kernel(_nrt=False)  # counting references would cost a fifth of a short column's time
def mark_bins(
    starts: Ints, values: Floats, classes: Ints, weights: Floats, nominal: Bools,
    by_rows: bool, known: Floats, work: Floats, opens: Bools, n_candidates: Ints,
) -> None:  # fmt: skip
    """Mark in `opens` each bin's first entry, and count each numeric column's candidate cuts.

    `work` has three rows with one number per class.
    """
    for column in range(len(nominal)):
        start, end = starts[column], starts[column + 1]
        opens[start] = True
        while end > start and np.isnan(values[end - 1]):
            end -= 1
        if end < starts[column + 1]:
            opens[end] = True
        if nominal[column]:
            for entry in range(start + 1, end):
                opens[entry] = values[entry - 1] < values[entry]
            continue
        # The marks stand in for the recursion's stack: the next mark ends the next interval.
        stop = end
        while start < end:
            cut, candidates = _accepted_cut(
                values, classes, weights, start, stop, by_rows, known, work
            )
            n_candidates[column] = max(n_candidates[column], candidates)
            if cut >= 0:
                opens[cut] = True
                stop = cut
                continue
            start, stop = stop, stop + 1
            while stop < end and not opens[stop]:
                stop += 1


@kernel
def count_classes(edges: Ints, classes: Ints, weights: Floats, counts: Floats) -> None:
    """The weight of each class in each bin, where a bin runs from one edge to the next."""
    for position in range(len(counts)):
        _count(classes, weights, edges[position], edges[position + 1], counts[position])
