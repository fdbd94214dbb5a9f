"""Calls whose checkpoints tamiz 0.1.0 wrote, after `max_evaluations`, into ``checkpoints/``.

With that release first on the path, running this file writes them again.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tamiz import FeatureSelector, criteria

FOLDER = Path(__file__).parent / "checkpoints"


def table(n_rows=200, n_columns=7):
    """Columns, a numeric target and classes. NumPy never changes what `RandomState` draws."""
    random = np.random.RandomState(0)
    X = pd.DataFrame(random.normal(size=(n_rows, n_columns)).round(4)).add_prefix("x")
    amount = (X["x1"] + X["x4"] - 0.5 * X["x5"] + random.normal(size=n_rows)).round(4).to_numpy()
    return X, amount, (amount > 0).astype(int)


def calls():
    """By name: the settings, `max_evaluations`, and the arguments of `fit`."""
    X, amount, y = table()
    wide, wide_amount, _ = table(30, 24)
    rare, order = (amount > np.quantile(amount, 0.92)).astype(int), np.argsort(amount)
    twice = np.random.RandomState(0).permutation(200) // 2
    tree = DecisionTreeClassifier(max_depth=2, random_state=0)
    regressor = DecisionTreeRegressor(max_depth=2, random_state=0)
    counted = X.copy()
    counted.insert(5, "row", np.arange(200) + 1000)
    weights = np.random.RandomState(0).uniform(0.01, 0.2, 200).round(4)
    return {
        "wrapper": ((tree, "sfs", 3), 10, (X, y)),
        "sorted-filter": (("r2", "sfs", 3), 10, (X.iloc[order], amount[order])),
        "narrow-bic": (("bic", "exhaustive", (1, 5)), 60, (X, amount)),
        "rare-class": ((tree, "sfs", 3), 10, (X, rare)),
        "rare-elimination": ((criteria.Embedded(RidgeClassifier()), None, (1, 5)), 20, (X, rare)),
        "sorted-rows": ((regressor, "sfs", 3), 10, (X.iloc[order], amount[order])),
        "copied-rows": ((tree, "sfs", 3), 10, (X.iloc[twice], y[twice])),
        "counter": (("r2", "exhaustive", 3), 30, (counted, amount)),
        "sampling-weights": (("bic", "sfs", 3), 10, (X, amount, None, weights)),
        "wide-bic": (("bic", "branch-and-bound", (1, 8)), 3000, (wide, wide_amount)),
        "default": ((), 10, (X, y)),
    }


if __name__ == "__main__":
    for name, (settings, most, data) in calls().items():
        (path := FOLDER / f"v1-{name}.jsonl").unlink(missing_ok=True)
        FeatureSelector(*settings, random_state=0, checkpoint=path, max_evaluations=most).fit(*data)
