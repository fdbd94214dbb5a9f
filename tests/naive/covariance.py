"""The covariance criteria from their definitions, with a fresh solve for each subset."""

import math
from itertools import combinations

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss


def design(frame, subset):
    """Indicators for all levels but the first, and the mean in each gap."""
    matrix = pd.get_dummies(frame.iloc[:, list(subset)], drop_first=True).astype(float)
    return matrix.fillna(matrix.mean()).to_numpy()


def _pairs(X, y, ridge):
    X = (X - X.mean(0)) / X.std(0)
    extra = ridge * np.eye(X.shape[1])
    moments = [(X[y == c].mean(0), np.cov(X[y == c].T) + extra) for c in np.unique(y)]
    return [(m1 - m2, s1, s2) for (m1, s1), (m2, s2) in combinations(moments, 2)]


def mahalanobis(X, y, ridge=0):
    return sum(d @ np.linalg.solve((s1 + s2) / 2, d) for d, s1, s2 in _pairs(X, y, ridge))


def bhattacharyya(X, y, ridge=0):
    def log_det(matrix):
        return np.linalg.slogdet(matrix)[1]

    spreads = sum(
        log_det((s1 + s2) / 2) - (log_det(s1) + log_det(s2)) / 2
        for _, s1, s2 in _pairs(X, y, ridge)
    )
    return mahalanobis(X, y, ridge) / 8 + spreads / 2


def _rss(X, y):
    X = np.column_stack([np.ones(len(y)), X])
    return ((y - X @ np.linalg.lstsq(X, y)[0]) ** 2).sum()


def r2(X, y):
    return 1 - _rss(X, y) / ((y - y.mean()) ** 2).sum()


def bic(X, y):
    return -(len(y) * np.log(_rss(X, y) / len(y)) + (X.shape[1] + 1) * np.log(len(y)))


def extended_bic(X, y, n_columns, n_candidates, gamma):
    ways = math.comb(n_candidates, min(n_columns, n_candidates // 2))
    return bic(X, y) - 2 * gamma * math.log(ways)


def logistic_bic(X, y, n_columns, n_candidates):
    X = (X - X.mean(0)) / X.std(0)
    chances = (
        LogisticRegression(C=1e12, solver="newton-cholesky", tol=1e-12).fit(X, y).predict_proba(X)
    )
    penalty = (X.shape[1] + 1) * np.log(len(y)) + 2 * math.log(math.comb(n_candidates, n_columns))
    return -2 * log_loss(y, chances, normalize=False) - penalty


CRITERIA = {"mahalanobis": mahalanobis, "bhattacharyya": bhattacharyya, "r2": r2, "bic": bic}
