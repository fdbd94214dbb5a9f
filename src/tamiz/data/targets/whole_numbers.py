"""Tell whether a target of whole numbers is a quantity, such as a count, or class codes."""

import numpy as np
from scipy import special

from tamiz.data.table import Table
from tamiz.data.targets.base import Target
from tamiz.utils.arrays import Floats, Ints, centred_ranks, spread_over

_FEWEST_VALUES, _MANY_VALUES = 5, 8
_MOST_ROWS, _MOST_CELLS = 5000, 1 << 19
_BY_CHANCE = 1e-3
_SMOOTH, _ROUGH, _JUMPY = 0.85, 0.7, 0.4
_MOST_CODES, _ROWS_PER_CODE = 200, 10
# The degree of a curve that follows even a cycle, as the weather does the weeks of a year.
_CURVED = 4
_VALUES_IN_A_TAIL, _ROWS_PER_RARE_VALUE = 5, 5


def could_be_quantity(target: Target) -> bool:
    """Whether only the columns can settle if a target is a quantity, however it was first read."""
    if target.is_classification:
        return target.may_be_quantity and target.n_classes >= _FEWEST_VALUES
    if not target.is_plain or (target.values % 1).any():
        return False
    values = np.unique(target.values)
    are_few = 2 < len(values) <= min(_MOST_CODES, len(target.values) / _ROWS_PER_CODE)
    return bool(are_few and not np.ptp(np.diff(values)))


def is_quantity(table: Table) -> bool:
    """Whether the columns change smoothly with the target; failing a sign, whether it looks it.

    Between classes the columns' means jump about, since the codes' order means nothing.
    """
    target = table.target
    if not (target.is_classification and could_be_quantity(target)):
        return False
    values, counts = target.classes.astype(np.float64), np.bincount(target.values)
    if _has_scattered_tail(values, counts):
        return True
    (rows, block), is_bell_shaped = _sample(table), _is_bell_shaped(values, counts)
    # Those who give extreme ratings are alike, which bends the columns' means.
    degree = 2 if len(values) >= _MANY_VALUES - 2 * is_bell_shaped else 1
    smooth = _smooth_share(block, target.values[rows], values, degree)
    if smooth is not None and not _ROUGH <= smooth <= _SMOOTH:
        return smooth > _SMOOTH
    return is_bell_shaped


def are_class_codes(table: Table) -> bool:
    """Whether a target that was read as a quantity is a run of codes, such as 101 to 130.

    It is only if the columns' means plainly jump about from one value to the next.
    """
    if table.target.is_classification or not could_be_quantity(table.target):
        return False
    values, codes = np.unique(table.target.values, return_inverse=True)
    rows, block = _sample(table)
    smooth = _smooth_share(block, codes[rows], values, _CURVED)
    return smooth is not None and smooth < _JUMPY


def _sample(table: Table) -> tuple[Ints, Floats]:
    """Some rows, and their values in some columns of numbers or of two levels."""
    rows = np.random.default_rng(0).permutation(table.n_rows)[:_MOST_ROWS]
    columns = np.flatnonzero(table.is_candidate & (table.n_levels <= 2))
    return rows, table.sample(rows, columns[spread_over(len(columns), _MOST_CELLS // len(rows))])


def _smooth_share(block: Floats, codes: Ints, values: Floats, degree: int) -> float | None:
    """The share of the differences between the codes' means that a polynomial explains.

    None if no column differs between the codes beyond chance.
    """
    present, codes = np.unique(codes, return_inverse=True)
    counts, n_codes = np.bincount(codes), len(present)
    if not len(block) or len(codes) <= n_codes:
        return None
    ranks = centred_ranks(block)
    ranks /= np.maximum(ranks.std(axis=1, keepdims=True), 1e-12)
    # Where a column tells nothing, these are standard normal, and their squares chi-squared.
    scores = ranks @ (codes[:, None] == np.arange(n_codes)) / np.sqrt(counts)
    centred = values[present] - values[present].mean()
    curves = np.linalg.qr(np.vander(centred, degree + 1) * np.sqrt(counts)[:, None])[0]
    whole, smooth = (scores**2).sum(axis=1), ((scores @ curves) ** 2).sum(axis=1)
    tells = special.chdtrc(n_codes - 1, whole) < _BY_CHANCE / len(block)
    tells |= special.chdtrc(degree, smooth) < _BY_CHANCE / len(block)
    if not tells.any():
        return None
    smooth_part = (smooth[tells] - degree).sum()
    rough_part = (whole[tells] - smooth[tells] - (n_codes - 1 - degree)).sum()
    return float(smooth_part / (smooth_part + max(rough_part, 0)))


def _has_scattered_tail(values: Floats, counts: Ints) -> bool:
    """Whether the highest of many values are all rare, and some are skipped, as a count's are."""
    are_rare = (counts[-_VALUES_IN_A_TAIL:] < _ROWS_PER_RARE_VALUE).all()
    return bool(len(values) > 2 * _VALUES_IN_A_TAIL and are_rare and np.diff(values).max() > 1)


def _is_bell_shaped(values: Floats, counts: Ints) -> bool:
    """Whether the counts rise to one peak and fall to a thin tail, as a count's or a score's do."""
    peak, noise = int(counts.argmax()), 2 * np.sqrt(counts[1:] + counts[:-1])
    steps = np.diff(counts) * np.where(np.arange(len(counts) - 1) < peak, 1, -1)
    # A value may be absent only where its neighbours are rare.
    has_hole = (np.diff(values) > 1) & (np.minimum(counts[1:], counts[:-1]) > 5)
    has_tail = 5 * min(counts[0], counts[-1]) <= counts[peak]
    return bool((steps > -noise).all() and has_tail and not has_hole.any())
