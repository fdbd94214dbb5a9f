"""Merits by which several columns can be dropped at once, where a score assumes the others stay.

Two columns that replace each other both score next to nothing, and yet one of them is needed. So
the columns are taken out of the trained model one at a time, weakest first, and the rest are scored
again each time, without retraining. The later a column goes, the higher is its merit.
"""

import numpy as np

from tamiz.engine.objective import Dropping
from tamiz.engine.ties import slack
from tamiz.utils.arrays import Bools, Floats, Ints


class Turns:
    """The units (columns, or groups of them) that have gone so far, and their merits.

    A unit's merit is the highest score at which it, or one before it, went. So a threshold on the
    merits keeps what is left when the weakest unit first scores above that threshold.

    Parameters
    ----------
    units : ndarray
        `Dropping.units` of the model's columns.

    Attributes
    ----------
    numbers : ndarray
        For each of the model's columns, its unit, counted from 0.
    sizes, is_left, is_kept : ndarray
        By unit: its number of columns, whether it can still go, and whether it is forced.
    """

    def __init__(self, units: Ints, dropping: Dropping) -> None:
        names, self.numbers, self.sizes = np.unique(units, return_inverse=True, return_counts=True)
        self.n_units = len(names)
        self.is_kept: Bools = np.isin(names, dropping.keep)
        self.is_left: Bools = ~self.is_kept
        self._n_to_go = min(dropping.count, int(self.sizes[self.is_left].sum()))
        self._merits, self._level = np.zeros(self.n_units), -np.inf

    @property
    def is_done(self) -> bool:
        return self._n_to_go <= 0

    def take(self, unit: int, score: float) -> None:
        """Record that a unit goes, with its score per column."""
        self._level = self._merits[unit] = score if score >= self._level else self._just_above()
        self.is_left[unit] = False
        self._n_to_go -= int(self.sizes[unit])

    def merits(self, scores: Floats) -> Floats:
        """By column, given the present scores of the units that are left."""
        stay = self.is_left | self.is_kept
        self._merits[stay] = np.maximum(scores[stay], self._just_above())
        return self._merits[self.numbers]

    def _just_above(self) -> float:
        """Beyond a tie with the last merit; but zero stays zero, which `rank` does not keep."""
        return self._level + 4 * slack(self._level) if self._level else 0.0
