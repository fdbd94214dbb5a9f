"""How a column differs between sets of rows: as counts in bins, and in words."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from tamiz.data.distribution import TRIFLE, count_by_deciles, count_codes, deciles_of, divergence
from tamiz.data.table import Table
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.errors import listing

# An aspect is named if by itself it would give this stability index.
_WORTH_NAMING = TRIFLE / 2
_MOST_LEVELS_NAMED = 2
_QUARTILES_PER_DEVIATION = 1.349  # the interquartile range of the standard normal distribution
_SECONDS_PER_DAY = 86_400


def bin_counts(table: Table, parts: Sequence[Ints | slice]) -> list[Floats]:
    """For each column, each part's counts of its levels, or in the first part's deciles."""
    counts = []
    for some in table.block_slices():
        whole = table.block(some)
        blocks = [whole[:, rows] for rows in parts]
        deciles = deciles_of(blocks[0])
        binned = np.stack([count_by_deciles(block, deciles) for block in blocks], axis=1)
        for at, n_levels in enumerate(table.n_levels[some]):
            if table.nominal[some][at]:
                counts.append(np.array([count_codes(block[at], n_levels) for block in blocks]))
            else:
                counts.append(binned[at])
    return counts


def describe_change(table: Table, column: int, counts: Floats, is_dated: bool) -> str:
    """`table` has the old rows and then the new; `counts` has a row of bins for each table."""
    known, missing, parts = counts[:, :-1], counts[:, -1], list[str]()
    if divergence(np.column_stack([known.sum(axis=1), missing])) >= _WORTH_NAMING:
        parts.append(f"missing: {_from_to(missing / counts.sum(axis=1))}")
    if known.any(axis=1).all() and (not parts or divergence(known) >= _WORTH_NAMING):
        if table.nominal[column]:
            parts += _of_levels(known, np.array(table.levels[column], object))
        else:
            old, new = np.split(table.block([column])[0], [int(counts[0].sum())])
            found = list(_of_numbers(old[~np.isnan(old)], new[~np.isnan(new)], is_dated))
            parts += found or ["shape"]
    return "; ".join(parts)


def _of_levels(counts: Floats, levels: np.ndarray) -> Iterator[str]:
    shares = counts / counts.sum(axis=1, keepdims=True)
    order = np.argsort(-np.abs(shares[1] - shares[0]), kind="stable")
    is_unseen = counts[0, order] == 0
    if (unseen := order[is_unseen & (counts[1, order] > 0)]).size:
        names = listing(levels[unseen], _MOST_LEVELS_NAMED)
        yield f"new levels: {names} in {_percent(shares[1, unseen].sum())}"
    if (seen := order[~is_unseen][:_MOST_LEVELS_NAMED]).size:
        yield "levels: " + ", ".join(f"{levels[at]!r} {_from_to(shares[:, at])}" for at in seen)


def _of_numbers(old: Floats, new: Floats, is_dated: bool) -> Iterator[str]:
    """By the quartiles; or by the moments, where ties would hide a change from the quartiles.

    The indexes of a change of place and of spread are those between two normal distributions.
    """
    low, places, high = np.transpose([np.quantile(part, [0.25, 0.5, 0.75]) for part in (old, new)])
    spreads, names = high - low, ("median", "interquartile range")
    deviations = spreads / _QUARTILES_PER_DEVIATION
    if (low == places).any() or (places == high).any():
        places, spreads = np.transpose([(part.mean(), part.std()) for part in (old, new)])
        deviations, names = spreads, ("mean", "standard deviation")
    with np.errstate(all="ignore"):  # a constant has no deviation, and any change of it counts
        of_place = np.square(np.ptp(places) / deviations).mean()
        ratio = deviations[1] / deviations[0]
        of_spread = (ratio - 1 / ratio) ** 2 / 2
    if of_place >= _WORTH_NAMING:
        before, after = map(_date, places) if is_dated else _told_apart(places)
        yield f"place: {names[0]} {before} to {after}"
    if of_spread >= _WORTH_NAMING:
        before, after = _told_apart(spreads / (_SECONDS_PER_DAY if is_dated else 1))
        yield f"spread: {names[1]} {before} to {after}{' days' * bool(is_dated)}"


def _told_apart(values: Floats) -> list[str]:
    """Two numbers with three digits, or as many more as they need to differ."""
    for digits in range(3, 16):
        texts = [f"{float(f'{value:.{digits}g}'):,.15g}" for value in values]
        if texts[0] != texts[1]:
            break
    return texts


def _date(seconds: float) -> str:
    return str(pd.Timestamp(int(seconds), unit="s").date())


def _from_to(shares: Floats) -> str:
    return " to ".join(map(_percent, shares))


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0 < min(share, 1 - share) < 0.01 else f"{share:.0%}"
