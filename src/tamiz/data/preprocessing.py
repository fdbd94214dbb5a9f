"""The one definition of how coded columns become a model's numbers.

Everything is learnt from the training rows, with their weights:

- A number, a date (in seconds) or a category of up to two levels (0 and 1) gives one output.
- Any other category gives an indicator for each level in the training rows but the first, so that
  the indicators never add up to the intercept. Of very many levels only the `MOST_LEVELS`
  commonest count (the earlier on a tie). Any other level reads as the first. A category left
  with no indicator gives one output of zeros.
- A missing value becomes the mean of the output's known values, unless missing values are kept;
  0 if none is known.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from tamiz.utils.arrays import Floats, Ints

MOST_LEVELS = 64
AS_IS = -1
NO_LEVEL = -2


@dataclass(frozen=True, eq=False)
class Encoding:
    """Three numbers per output. A block has one row per column, as from `Table.block`.

    Attributes
    ----------
    owners : ndarray
        The column that the output comes from: ascending, and every column has an output.
    codes : ndarray
        The code of the level that it indicates, or `AS_IS`, or `NO_LEVEL` for zeros.
    fills : ndarray
        What a missing value becomes.
    """

    owners: Ints
    codes: Ints
    fills: Floats

    @classmethod
    def learn(
        cls,
        block: Floats,
        n_levels: Ints,
        weights: Floats | None = None,
        *,
        keep_missing: bool = False,
        most_levels: int = MOST_LEVELS,
    ) -> Self:
        """From a block of training rows. `n_levels` is `Table.n_levels` of its columns."""
        weights = np.ones(block.shape[1]) if weights is None else weights
        categories = np.flatnonzero(n_levels > 2)
        levels = [_indicated(block[column], weights, most_levels) for column in categories]
        widths = np.ones(len(block), np.int64)
        widths[categories] = [len(indicated) for indicated in levels]
        owners = np.repeat(np.arange(len(block)), widths)
        codes = np.full(len(owners), AS_IS)
        if levels:
            codes[n_levels[owners] > 2] = np.concatenate(levels)
        if keep_missing:
            fills = np.where(np.isnan(block).all(axis=1), 0, np.nan)
            return cls(owners, codes, fills[owners])
        unfilled = cls(owners, codes, np.full(len(owners), np.nan)).apply(block)
        return cls(owners, codes, _known_means(unfilled, weights))

    @cached_property
    def starts(self) -> Ints:
        """Column `j` owns the outputs from ``starts[j]`` up to ``starts[j + 1]``."""
        return np.searchsorted(self.owners, np.arange(self.owners[-1] + 2))

    def apply(self, block: Floats) -> Floats:
        """A fresh array with one row per output, for a block of any rows."""
        outputs = block[self.owners]
        missing = np.isnan(outputs)
        indicators = self.codes != AS_IS
        outputs[indicators] = outputs[indicators] == self.codes[indicators, None]
        np.copyto(outputs, self.fills[:, None], where=missing)
        return outputs


def commonest_levels(column: Floats, weights: Floats, most: int) -> Ints:
    """The codes, ascending, of the `most` levels with most weight (the earlier on a tie)."""
    known = ~np.isnan(column)
    totals = np.bincount(column[known].astype(np.int64), weights[known])
    commonest = np.argsort(-totals, kind="stable")[:most]
    return np.sort(commonest[totals[commonest] > 0])


def _indicated(column: Floats, weights: Floats, most_levels: int) -> Ints:
    levels = commonest_levels(column, weights, most_levels)
    return levels[1:] if len(levels) > 1 else np.array([NO_LEVEL])


def _known_means(outputs: Floats, weights: Floats) -> Floats:
    # Measured from the lowest value, so that a constant is filled in with exactly that constant.
    lowest = np.nan_to_num(np.fmin.reduce(outputs, axis=1))
    missing = np.isnan(outputs)
    totals = ~missing @ weights
    sums = np.where(missing, 0, outputs - lowest[:, None]) @ weights
    means: Floats = lowest + sums / np.where(totals > 0, totals, 1)
    return means
