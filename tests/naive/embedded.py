"""The embedded estimates from their definitions. `owners` gives each input's column."""

from itertools import combinations

import numpy as np
from sklearn.base import clone
from sklearn.metrics.pairwise import pairwise_kernels


def refitting_rises(model, Z, y, owners, penalty=0.0):
    """The rise in the penalised squared error when the model is trained without a column."""

    def cost(kept):
        fitted = clone(model).fit(Z[:, kept], y)
        return np.sum((y - fitted.predict(Z[:, kept])) ** 2) + penalty * np.sum(fitted.coef_**2)

    rises = [cost(owners != column) - cost(owners >= 0) for column in np.unique(owners)]
    return np.array(rises) / np.sum((y - y.mean()) ** 2)


def wald_statistics(fitted, Z, owners, penalty):
    """Of a logistic regression, from the full Hessian of each class."""
    design = np.column_stack([Z, np.ones(len(Z))])
    chances = fitted.predict_proba(Z).T[-len(fitted.coef_) :]
    statistics = np.zeros(owners.max() + 1)
    for weights, chance in zip(fitted.coef_, chances, strict=True):
        hessian = design.T @ (design * (chance * (1 - chance))[:, None])
        covariance = np.linalg.inv(hessian + np.diag([penalty] * Z.shape[1] + [0]))
        for column in range(len(statistics)):
            own = np.flatnonzero(owners == column)
            statistics[column] += weights[own] @ np.linalg.solve(
                covariance[np.ix_(own, own)], weights[own]
            )
    return statistics


def kernel_changes(machine, Z, y, owners, classes=None):
    """From one two-class machine per pair of `classes`, or one regressor. `gamma` is a number."""
    samples = [y == y] if classes is None else [np.isin(y, two) for two in combinations(classes, 2)]
    changes = np.zeros(owners.max() + 1)
    for rows in samples:
        fitted = clone(machine).fit(Z[rows], y[rows])
        signed, vectors = fitted.dual_coef_[0], fitted.support_vectors_
        settings = {"metric": machine.kernel, "filter_params": True, **machine.get_params()}
        whole = pairwise_kernels(vectors, **settings)
        for column in range(len(changes)):
            without = pairwise_kernels(vectors[:, owners != column], **settings)
            changes[column] += signed @ (whole - without) @ signed / 2
    return changes
