"""A column's distribution as counts in bins, and how far apart two such counts are."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tamiz.utils.arrays import Array, Floats, Ints

N_BINS = 10
# The scorecard's rules of thumb for the population stability index.
TRIFLE, LARGE_SHIFT = 0.1, 0.25
# Values this close, in relation to their size, are one value that was stored in single precision.
_SINGLE_PRECISION, _MOST_OF_THE_SPREAD = 2.0**-23, 1e-3
_TRUTH_VALUES = {"true": "True", "false": "False"}


def smoothed_shares(counts: Floats) -> Floats:
    """The shares of two rows of counts. An empty bin has half a row, or the other's share if less.

    So a bin that a small sample could not be expected to fill is no difference.
    """
    totals = counts.sum(axis=1, keepdims=True)
    shares = counts / totals
    return np.asarray(np.where(counts > 0, shares, np.minimum(0.5 / totals, shares[::-1])))


def log_ratios(shares: Floats) -> Floats:
    """By bin, the logarithm of the first row's share over the second's; 0 where both are empty."""
    first, second = shares
    return np.asarray(np.log(np.divide(first, second, out=np.ones(len(first)), where=second > 0)))


def divergence(counts: Floats) -> float:
    """Jeffreys' divergence ``sum((a - b) ln(a / b))`` between the shares of two rows of counts.

    Between two tables it is the population stability index, and between two classes the
    information value.
    """
    shares = smoothed_shares(counts)
    return float((shares[0] - shares[1]) @ log_ratios(shares))


def deciles_of(block: Floats) -> Floats:
    """For each row of `block`, the nine deciles of its known values; 0 if it has none."""
    n_known = np.count_nonzero(~np.isnan(block), axis=1)
    places = (n_known[:, None] * np.arange(1, N_BINS) - 1) // N_BINS
    return np.nan_to_num(np.take_along_axis(np.sort(block), places.clip(0), axis=1))


def count_by_deciles(block: Floats, deciles: Floats) -> Floats:
    """For each row of `block`, the counts in the ten bins that its deciles end, and the missing.

    A value at which several deciles tie has a bin to itself, so that a 0 and 1 that become 0 and
    100 have moved. This uses no kernel, since every fit runs it and would wait for the compiler.
    """
    spreads = (deciles[:, -1:] - deciles[:, :1]) * _MOST_OF_THE_SPREAD
    slack = np.minimum(np.abs(deciles) * _SINGLE_PRECISION, np.where(spreads > 0, spreads, np.inf))
    is_repeated = np.diff(deciles, append=np.inf) == 0
    tops = np.where(is_repeated, np.nextafter(deciles - slack, -np.inf), deciles + slack)
    up_to = [(block <= top[:, None]).sum(axis=1, dtype=np.uint32) for top in np.sort(tops).T]
    up_to += [np.count_nonzero(~np.isnan(block), axis=1), np.full(len(block), block.shape[1])]
    return np.diff(np.array(up_to, np.float64).T, prepend=0)


def count_codes(codes: Array, n_levels: int) -> Floats:
    """The counts of the codes below `n_levels`, and last of the missing ones."""
    filled: Ints = np.nan_to_num(codes, nan=n_levels).astype(np.int64)
    return np.bincount(filled, minlength=n_levels + 1).astype(np.float64)


def label_text(label: Any) -> str:
    """One spelling for a label that files and frames may give as 1, 1.0, "1", or True, "TRUE"."""
    text = str(label)
    whole, point, zeros = text.partition(".")
    if point and whole.lstrip("-").isdigit() and not zeros.strip("0"):
        return whole
    return _TRUTH_VALUES.get(text.lower(), text)


@dataclass(frozen=True, eq=False)
class Distribution:
    """One column's counts, in bins into which another table's values can be counted too.

    Attributes
    ----------
    counts : ndarray
        In the bins of the `deciles`; or of each of the `labels`, and then of all other values. The
        last count is of the missing values.
    deciles : ndarray or None
        None for a column of labels.
    labels : tuple of str
    """

    counts: Floats
    deciles: Floats | None = None
    labels: tuple[str, ...] = ()

    def count_numbers(self, numbers: Floats) -> Floats:
        assert self.deciles is not None
        return np.asarray(count_by_deciles(numbers[None], self.deciles[None])[0])

    def count_labels(self, values: pd.Series) -> Floats:
        codes, levels = pd.factorize(values)
        places = pd.Index(self.labels, dtype=object).get_indexer(list(map(label_text, levels)))
        bins = np.append(np.where(places < 0, len(self.labels), places), np.nan)[codes]
        return count_codes(bins, len(self.labels) + 1)
