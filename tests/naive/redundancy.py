"""Plain definitions of how well some columns of a frame rebuild another."""

import numpy as np
import pandas as pd


def numbers(column):
    """One indicator for each level of a category. A missing value is NaN."""
    if column.dtype.kind in "iufb":
        return column.to_numpy(float)[:, None]
    return np.where(column.isna().to_numpy()[:, None], np.nan, pd.get_dummies(column, dtype=float))


def filled(column, weights=None):
    values, known = numbers(column), column.notna().to_numpy()
    weights = np.ones(len(values)) if weights is None else weights
    return np.where(known[:, None], values, np.average(values[known], 0, weights[known]))


def inputs(X, names, weights=None):
    return np.hstack([np.ones((len(X), 1)), *(filled(X[name], weights) for name in names)])


def fitted_r2(X, names, name):
    design, outputs = inputs(X, names), filled(X[name])
    residuals = outputs - design @ np.linalg.lstsq(design, outputs, rcond=1e-10)[0]
    return 1 - (residuals**2).sum() / ((outputs - outputs.mean(axis=0)) ** 2).sum()


def explained_variance(X, names):
    return np.mean([fitted_r2(X, names, name) for name in X])


def held_out_r2(X, names, name, blocks=None, weights=None):
    """Refit without each block of rows in turn, on the rows where the column has a value."""
    blocks = np.arange(len(X)) if blocks is None else blocks
    weights = np.ones(len(X)) if weights is None else weights
    known, root = X[name].notna().to_numpy(), np.sqrt(weights)[:, None]
    design, outputs = inputs(X, names, weights) * root, filled(X[name], weights)
    total = ((outputs - np.average(outputs, 0, weights)) ** 2).sum(axis=1) @ weights
    outputs, error = outputs * root, 0
    for block in np.unique(blocks[known]):
        train, test = known & (blocks != block), known & (blocks == block)
        slopes = np.linalg.lstsq(design[train], outputs[train], rcond=1e-10)[0]
        error += ((outputs[test] - design[test] @ slopes) ** 2).sum()
    return 1 - error / total
