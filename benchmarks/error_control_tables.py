"""Generated tables with known true columns, and the errors that a method makes on them.

Each maker takes a seed and a signal strength, and returns a `Simulated`.
"""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import signal, special

from benchmarks.simulated_rows import Simulated
from tamiz import FeatureSelector


class Errors(NamedTuple):
    """Means over the seeds: the share of true columns found, and three measures of false ones."""

    power: float
    n_false: float
    false_share: float
    any_false: float


def errors_of(found, true):
    n_false = len(set(found) - set(true))
    power = (len(found) - n_false) / max(len(true), 1)
    return power, n_false, n_false / max(len(found), 1), n_false > 0


def simulate(criterion, make, strength, n_seeds, **settings):
    each = []
    for seed in range(n_seeds):
        X, y, keywords, true = make(seed, strength)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            selector = FeatureSelector(criterion, random_state=seed, **settings)
            each.append(errors_of(selector.fit(X, y, **keywords).result_.best.names, true))
    return Errors(*np.mean(each, axis=0))


def chain(random, n_rows, n_columns, correlation):
    """Standard normal columns, each correlated with its neighbours."""
    steps = random.normal(size=(n_rows, n_columns))
    steps[:, 1:] *= np.sqrt(1 - correlation**2)
    return signal.lfilter([1], [1, -correlation], steps, axis=1)


def linear(
    seed, strength, n_rows=200, n_columns=40, n_true=5, correlation=0.0, shape="normal", share=None
):
    """A target that is linear in random columns, each with an effect of `strength` times the noise.

    The columns' `shape` is "normal", "skewed", or "mixed" for categories and missing values. With
    a `share`, the target is whether a logistic version of it is among the highest.
    """
    random = np.random.default_rng(seed)
    values = chain(random, n_rows, n_columns, correlation)
    if shape == "skewed":
        values = np.exp(values)
    X = pd.DataFrame(values, columns=[f"x{at}" for at in range(n_columns)])
    if shape == "mixed":
        values = values.copy()
        for at in range(0, n_columns, 3):
            codes = (special.ndtr(values[:, at]) ** 2 * (3 + at % 5)).astype(int)
            X[f"x{at}"], values[:, at] = pd.Categorical(codes), codes % 2
        for at in range(1, n_columns, 6):
            is_missing = random.random(n_rows) < 0.1
            X[f"x{at}"], values[is_missing, at] = X[f"x{at}"].mask(is_missing), 0
    true = random.choice(n_columns, n_true, replace=False)
    y = values[:, true] / values[:, true].std(axis=0) @ (strength * random.choice([-1, 1], n_true))
    if share is None:
        y += random.normal(size=n_rows)
    else:
        y += random.logistic(size=n_rows)
        y = y > np.quantile(y, 1 - share)
    return Simulated(X, y, {}, list(X.columns[true]) if strength else [])


def concentrations(seed, strength, n_rows=400, n_columns=24, n_true=6, shared=0.4):
    """Skewed columns with a few common factors. The target is linear in their logarithms."""
    random = np.random.default_rng(seed)
    logs = shared * random.normal(size=(n_rows, 4)) @ random.normal(size=(4, n_columns))
    logs += (0.3 if shared else 0.85) * random.normal(size=logs.shape)
    y = strength * logs[:, :n_true] @ random.choice([-1, 1], n_true) + random.normal(size=n_rows)
    X = pd.DataFrame(np.exp(logs)).add_prefix("x")
    return Simulated(X, y, {}, list(X.columns[:n_true]) if strength else [])


def confounded(seed, strength, n_rows=300, n_columns=30):
    """Every column and the target follow the columns `age`, along a curve, and `batch`."""
    random = np.random.default_rng(seed)
    age, batch = random.normal(size=n_rows), random.integers(4, size=n_rows)
    shared = np.sin(1.5 * age) + age**2 / 2 + 0.7 * batch
    own = random.normal(size=(n_rows, n_columns))
    X = pd.DataFrame(own + shared[:, None]).add_prefix("x")
    y = shared + strength * own[:, :3].sum(axis=1) + random.normal(size=n_rows)
    true = list(X.columns[:3]) if strength else []
    return Simulated(X.assign(age=age, batch=pd.Categorical(batch)), y, {}, true)
