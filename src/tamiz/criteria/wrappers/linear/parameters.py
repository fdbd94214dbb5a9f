"""Read an estimator's parameters. A wrong one is left for scikit-learn to refuse."""

from numbers import Real
from typing import Any

import numpy as np

from tamiz.criteria.wrappers.fast import EncodedFold, Unsupported, unsupported_parameter
from tamiz.data.table import Table
from tamiz.support.arrays import Floats


def number(estimator: Any, name: str, low: float = 0.0, high: float = 1e300) -> float:
    value = getattr(estimator, name)
    if not (isinstance(value, Real) and low <= float(value) <= high):
        raise unsupported_parameter(estimator, name)
    return float(value)


def given_priors(estimator: Any, table: Table) -> Floats | None:
    if estimator.priors is None:
        return None
    priors = np.asarray(estimator.priors)
    fits = priors.shape == (table.target.n_classes,) and priors.dtype.kind in "iuf"
    if not (fits and np.isfinite(priors).all() and (priors > 0).all()):
        raise Unsupported("the priors are not one positive number for each class")
    shares: Floats = priors / priors.sum(dtype=np.float64)
    return shares


def fold_priors(given: Floats | None, fold: EncodedFold) -> Floats | None:
    """The priors of a fold's classes; None where some were given for a class that it lacks."""
    if given is None:
        return np.bincount(fold.y) / len(fold.y)
    return given if len(given) == fold.n_outputs else None
