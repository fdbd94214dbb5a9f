"""How closely each column goes with the target: what F and correlation both report.

Write a number as itself, and classes or levels as indicators. The mean squared canonical
correlation of the two sides is then r squared for two numbers, the squared correlation ratio for
a number and a category, and Cramer's V squared for two categories.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from tamiz.support.arrays import Bools, Floats

# Below this, the unexplained share is rounding noise, and F would be erratic or infinite.
_LEAST_UNEXPLAINED = 1e-10


@dataclass(frozen=True, eq=False)
class Association:
    """Each field has one entry per column, and counts only the rows where it is known.

    Attributes
    ----------
    explained : ndarray
        The mean squared canonical correlation, from 0 to 1.
    n_rows : ndarray
        The total weight of those rows.
    column_df, target_df : ndarray
        The degrees of freedom of each side: 1 for a number, else the categories present less one.
    both_nominal : ndarray
        Whether a nominal column meets classes.
    """

    explained: Floats
    n_rows: Floats
    column_df: Floats
    target_df: Floats
    both_nominal: Bools

    def correlations(self) -> Floats:
        return np.where(self._testable(), np.sqrt(self.explained), 0.0)

    def f_statistics(self) -> Floats:
        """The analysis of variance; for two categories, its extension by Pillai's trace."""
        model_df, residual_df = self._degrees_of_freedom()
        odds = self.explained / np.maximum(1 - self.explained, _LEAST_UNEXPLAINED)
        return np.where(self._testable(), odds * residual_df / np.maximum(model_df, 1), 0.0)

    def p_values(self) -> Floats:
        """The F test; for two categories, Pearson's chi-squared test."""
        model_df, residual_df = self._degrees_of_freedom()
        chi_squared = self.n_rows * self.explained * np.minimum(self.column_df, self.target_df)
        tails = np.ones(len(model_df))
        by_table, by_f = self._testable() & self.both_nominal, self._testable() & ~self.both_nominal
        tails[by_table] = special.chdtrc(model_df[by_table], chi_squared[by_table])
        tails[by_f] = special.fdtrc(model_df[by_f], residual_df[by_f], self.f_statistics()[by_f])
        return tails

    def _degrees_of_freedom(self) -> tuple[Floats, Floats]:
        fewer = np.minimum(self.column_df, self.target_df)
        more = np.maximum(self.column_df, self.target_df)
        return fewer * more, fewer * (self.n_rows - 1 - more)

    def _testable(self) -> Bools:
        """Both sides vary, and there are too many rows for a perfect fit to be certain."""
        model_df, residual_df = self._degrees_of_freedom()
        return (model_df > 0) & (residual_df > 0)
