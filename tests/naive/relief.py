"""ReliefF and RReliefF as the papers state them, in float64."""

import numpy as np


def differences(X, n_levels):
    """Row by row by column. `n_levels` is 0 for a numeric column."""
    columns = []
    for x, levels in zip(X.T, n_levels, strict=True):
        if not levels:
            x = (x - np.nanmin(x)) / (np.nanmax(x) - np.nanmin(x) or 1)
        a, b = np.meshgrid(x, x)
        if levels:
            apart, if_missing = (a != b) * 1.0, 1 - 1 / levels
        else:
            known = np.fmax(a, b)
            apart, if_missing = np.abs(a - b), np.nan_to_num(np.maximum(known, 1 - known), nan=1)
        columns.append(np.where(np.isnan(a + b), if_missing, apart))
    return np.stack(columns, axis=2)


def distances(apart):
    return apart.cumsum(axis=2)[:, :, -1]  # in column order, which `sum` does not promise


def nearest(distance, candidates, n_neighbors):
    slots = list(candidates[:n_neighbors])
    for row in candidates[n_neighbors:]:
        farthest = np.argmax(distance[slots])
        if distance[row] < distance[slots[farthest]]:
            slots[farthest] = row
    return slots


def relieff(apart, y, n_neighbors, queries):
    distance, weights = distances(apart), np.zeros(apart.shape[2])
    for row in queries:
        for label in np.unique(y):
            candidates = [other for other in np.flatnonzero(y == label) if other != row]
            if not candidates:
                continue
            mean = apart[row, nearest(distance[row], candidates, n_neighbors)].mean(axis=0)
            if label == y[row]:
                weights -= mean
            else:
                weights += mean * np.mean(y == label) / np.mean(y != y[row])
    return weights / len(queries)


def rrelieff(apart, y, n_neighbors, queries):
    distance = distances(apart)
    target_differs = column_differs = both_differ = 0
    for row in queries:
        others = [other for other in range(len(y)) if other != row]
        neighbours = nearest(distance[row], others, n_neighbors)
        for other in neighbours:
            gap = abs(y[row] - y[other]) / np.ptp(y)
            target_differs += gap / len(neighbours)
            column_differs += apart[row, other] / len(neighbours)
            both_differ += gap * apart[row, other] / len(neighbours)
    target_agrees = len(queries) - target_differs
    return both_differ / target_differs - (column_differs - both_differ) / target_agrees
