"""Mahalanobis and Bhattacharyya distances, R2 and BIC: criteria made of means and covariances."""

import math
from dataclasses import replace
from itertools import combinations
from typing import ClassVar

import numpy as np

from tamiz.criteria.base import Criterion
from tamiz.criteria.covariance_matrices import Design, Terms, make_design, standardise
from tamiz.criteria.covariance_objective import Penalised, Quadratic
from tamiz.data.table import Table
from tamiz.engine.objective import Objective
from tamiz.engine.space import SearchSpace, log10_subsets
from tamiz.engine.tags import SUBSETS
from tamiz.utils.arrays import Floats
from tamiz.utils.errors import InputError, listing, warn
from tamiz.utils.memory import require_memory
from tamiz.utils.parallel import Context

_MONOTONE = replace(
    SUBSETS,
    covariates="forces",
    sizing="grows",
    default_search="branch-and-bound",
    monotone=True,
    quadratic=True,
)
# With one matrix in the score, these take some seconds, and under a minute of one core.
_QUICK_LOG10_SUBSETS, _MOST_UNASKED_EVALUATIONS = 9, 1.5e9


class CovarianceCriterion(Criterion):
    tags = _MONOTONE
    # Where branch and bound takes seconds with one matrix: for one size, and for a range.
    quick_columns: ClassVar[tuple[int, int]] = 60, 50

    def n_terms(self, table: Table) -> int:
        """The matrices in the score. The work of a search grows with them."""
        return 1

    def search_for(self, table: Table, space: SearchSpace) -> tuple[str, float]:
        """Branch and bound where a proof is likely to be quick, and else floating search."""
        n_terms = self.n_terms(table)
        n_coefficients = int((table.n_levels - 1).clip(1).sum())
        most = self.quick_columns[space.min_size < space.max_size]
        # Bounds are loose when the full set all but fits the rows.
        prunes = 2 * n_coefficients <= table.n_rows / max(table.target.n_classes / 2, 1)
        is_small = prunes and len(space.units) <= most - 4 * math.log2(
            n_terms * n_coefficients / table.n_columns
        )
        if is_small or log10_subsets(space) + math.log10(n_terms) <= _QUICK_LOG10_SUBSETS:
            return "branch-and-bound", _MOST_UNASKED_EVALUATIONS / n_terms
        return "sffs", math.inf


class Mahalanobis(CovarianceCriterion):
    """The squared distance between class means, in units of their spread.

    ``(m1 - m2)' [(S1 + S2) / 2]^-1 (m1 - m2)``, summed over all pairs of classes.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from tamiz import FeatureSelector
    >>> selector = FeatureSelector("mahalanobis", n_features=5)
    >>> round(selector.fit(*load_breast_cancer(return_X_y=True)).score_, 4)
    11.2769
    """

    name = "mahalanobis"
    tags = replace(_MONOTONE, tasks=("classification",))

    def n_terms(self, table: Table) -> int:
        return table.target.n_classes * (table.target.n_classes - 1) // 2

    def _bind(self, table: Table, context: Context) -> Objective:
        if lone := _lone_classes(table):
            warn(f"Class {lone} has a single row, so its covariance counts as zero.")
        design = make_design(table, context)
        parts, mixing, differences = _class_pairs(table, design)
        terms = Terms(parts, mixing, differences, design.blank, context)
        return Quadratic(design, terms, np.ones(len(mixing)), np.zeros(len(mixing)), context)


class Bhattacharyya(CovarianceCriterion):
    """A distance between Gaussian classes that also sees differences in spread.

    An eighth of the Mahalanobis term plus ``ln(det((S1 + S2) / 2) / sqrt(det S1 det S2)) / 2``,
    summed over all pairs of classes.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from tamiz import FeatureSelector
    >>> selector = FeatureSelector("bhattacharyya", n_features=1)
    >>> selector.fit(*load_iris(return_X_y=True)).get_support(indices=True)
    array([2])
    """

    name = "bhattacharyya"
    tags = replace(_MONOTONE, tasks=("classification",))
    quick_columns = 38, 38  # determinants grow ever faster with the columns, so bounds are loose

    def n_terms(self, table: Table) -> int:
        return table.target.n_classes * (table.target.n_classes + 1) // 2

    def _bind(self, table: Table, context: Context) -> Objective:
        if lone := _lone_classes(table):
            raise InputError(
                f"Class {lone} has a single row, and the Bhattacharyya distance needs each class's "
                "spread. Drop or merge that class, or use 'mahalanobis'."
            )
        design = make_design(table, context)
        parts, pairs, differences = _class_pairs(table, design)
        n_pairs, n_classes = pairs.shape
        mixing = np.vstack([pairs, np.eye(n_classes)])
        vectors = np.vstack([differences, np.zeros((n_classes, len(design.values)))])
        quadratic = np.repeat([1 / 8, 0], [n_pairs, n_classes])
        determinant = np.repeat([1 / 2, -(n_classes - 1) / 4], [n_pairs, n_classes])
        terms = Terms(parts, mixing, vectors, design.blank, context)
        return Quadratic(design, terms, quadratic, determinant, context)


class R2(CovarianceCriterion):
    """The share of the target's variance that least squares explains.

    Two classes count as 0 and 1.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from tamiz import FeatureSelector
    >>> round(FeatureSelector("r2", n_features=2).fit(*load_diabetes(return_X_y=True)).score_, 3)
    0.459
    """

    name = "r2"

    def _bind(self, table: Table, context: Context) -> Objective:
        design, terms = _least_squares(self.name, table, context)
        return Quadratic(design, terms, np.ones(1), np.zeros(1), context)


class BIC(CovarianceCriterion):
    """The fit of least squares less a penalty per coefficient, so it chooses the size too.

    ``-(n ln(RSS / n) + q ln n)``, where the ``q`` coefficients include the intercept.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from tamiz import FeatureSelector
    >>> FeatureSelector("bic").fit(*load_diabetes(return_X_y=True)).get_support(indices=True)
    array([1, 2, 3, 6, 8])
    """

    name = "bic"
    tags = replace(_MONOTONE, monotone=False, sizing="free")

    def _bind(self, table: Table, context: Context) -> Objective:
        weights, y = table.row_weights, table.target.values
        if weights.sum() <= 2:
            raise InputError(f"BIC needs more than two rows. {_FREQUENCIES}")
        span = float(np.ptp(y))  # taken out first, so that no square overflows or vanishes
        scaled_variance = np.cov((y - y[0]) / span, aweights=weights, ddof=0)
        log_variance = np.log(scaled_variance) + 2 * np.log(span)
        design, terms = _least_squares(self.name, table, context)
        return Penalised(design, terms, float(weights.sum()), float(log_variance), context)


_FREQUENCIES = "The weights in `sample_weight` count as rows, so they must not be scaled down."


def _lone_classes(table: Table) -> str:
    lone = np.bincount(table.target.values, table.row_weights) <= 1
    if lone.all():
        raise InputError(f"No class has more than one row, so none has a spread. {_FREQUENCIES}")
    return listing(table.target.classes[lone])


def _class_pairs(table: Table, design: Design) -> tuple[list[Floats], Floats, Floats]:
    """Each class's scaled deviations; each pair's mixing of them; the pairs' mean differences."""
    n_classes = table.target.n_classes
    require_memory(
        16 * n_classes**2 * (len(design.values) + n_classes),
        f"Comparing all pairs of {n_classes:,} classes",
        "Use the criterion 'cfs', or `task='regression'` if the target is a quantity.",
    )
    parts, means = [], []
    for code in range(n_classes):
        rows = np.flatnonzero(table.target.values == code)
        part, weights = design.values.take(rows, axis=1), table.row_weights[rows]
        means.append(part @ weights / weights.sum())
        part -= means[-1][:, None]
        part *= np.sqrt(weights / (weights.sum() - 1)) if weights.sum() > 1 else 0
        parts.append(part)
    first, second = np.array(list(combinations(range(n_classes), 2))).T
    one_hot, centres = np.eye(n_classes), np.array(means)
    return parts, (one_hot[first] + one_hot[second]) / 2, centres[first] - centres[second]


def _least_squares(name: str, table: Table, context: Context) -> tuple[Design, Terms]:
    if table.target.n_classes > 2:
        raise InputError(
            f"The criterion {name!r} needs a numeric target or two classes, and the target is read "
            f"as {table.target.n_classes} classes. Use 'mahalanobis'; or, if it is a quantity, "
            "`task='regression'`."
        )
    design, y = make_design(table, context), table.target.values.astype(np.float64)[None]
    standardise(y, table.row_weights)
    roots = np.sqrt(table.row_weights / table.row_weights.sum())
    part = design.values
    part *= roots
    return design, Terms([part], np.ones((1, 1)), (y * roots) @ part.T, design.blank, context)
