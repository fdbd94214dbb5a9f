"""Every criterion, and a table of mixed types, for the tests that all criteria must pass."""

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tamiz import criteria
from tamiz.selection.registry import CRITERIA, as_criterion


def criterion(name):
    if name == "wrapper":
        return criteria.Wrapper(LinearDiscriminantAnalysis(), "neg_log_loss", cv=3)
    if name == "embedded":
        return criteria.Embedded(make_pipeline(StandardScaler(), LogisticRegression()), cv=3)
    return as_criterion(name)


# The error-controlled methods choose their own size, and have tests of their own.
# So has the one that needs no target.
NAMES = [
    name
    for name in CRITERIA
    if (criterion(name).tags.default_search or name == "auto") and name != "redundancy"
]
SUBSET_NAMES = [name for name in NAMES if criterion(name).tags.scores_subsets]


def numbers(n=240):
    """`strong` and `weak` tell about the class, and the other columns do not."""
    random = np.random.default_rng(0)
    y = np.arange(n) % 2
    names = ["noise1", "weak", "noise2", "strong", "noise3"]
    X = pd.DataFrame(random.normal(size=(n, 5)), columns=names)
    X["strong"] += 2 * y
    X["weak"] += 1.4 * y
    # Multiples of 1/64, which any offset and any precision hold exactly.
    return (X * 64).round() / 64, y


def mixed(n=240):
    """`colour` takes the place of `weak`, and the noise is of every type."""
    X, y = numbers(n)
    random = np.random.default_rng(1)
    X["colour"] = pd.cut(X.pop("weak"), [-9, 0.2, 1.2, 9], labels=["red", "blue", "grey"]).astype(
        str
    )
    X["flag"] = X.pop("noise2") > 0
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 300, n), "D")
    return X, y
