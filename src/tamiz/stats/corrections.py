"""Correct p-values for the number of tests."""

import numpy as np

from tamiz.utils.arrays import Floats

CORRECTIONS = ("bh", "holm", None)


def adjusted(p_values: Floats, correction: str | None) -> Floats:
    """Benjamini and Hochberg's or Holm's adjusted p-values. A NaN counts as 1."""
    p_values = np.where(np.isnan(p_values), 1.0, p_values)
    if correction is None:
        return p_values
    order, count = np.argsort(p_values), len(p_values)
    ranks = np.arange(1, count + 1)
    result = np.empty(count)
    if correction == "holm":
        result[order] = np.maximum.accumulate(p_values[order] * (count + 1 - ranks))
    else:
        result[order] = np.minimum.accumulate((p_values[order] * count / ranks)[::-1])[::-1]
    return np.minimum(result, 1.0)
