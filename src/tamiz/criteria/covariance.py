"""Mahalanobis and Bhattacharyya distances, R2 and BIC: criteria made of means and covariances."""

import math
from dataclasses import replace
from itertools import combinations
from typing import ClassVar

import numpy as np

from tamiz.criteria.base import Criterion
from tamiz.criteria.covariance_bic import Penalised, Penalty, prewhitened
from tamiz.criteria.covariance_logistic import LogisticBIC
from tamiz.criteria.covariance_matrices import Design, Scatters, make_design
from tamiz.criteria.covariance_objective import Quadratic, total_value
from tamiz.data.standardise import standardise
from tamiz.data.table import Table
from tamiz.engine.objective import Objective
from tamiz.engine.space import SearchSpace, log10_subsets
from tamiz.engine.tags import SUBSETS
from tamiz.stats.design_effect import design_effects
from tamiz.utils.arrays import Bools, Floats, Ints, spans_of
from tamiz.utils.errors import InputError, check_number, listing, warn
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
# Up to here an exact search is in reach, and only least squares has a compiled one.
_MOST_FOR_LEAST_SQUARES = 100
# With more coefficients than this for each row, the best subset of noise is close to an exact fit.
_SATURATED = 0.75


class CovarianceCriterion(Criterion):
    """A criterion that the compiled exact searches can maximise."""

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

    ``(m1 - m2)' [(S1 + S2) / 2]^-1 (m1 - m2)``, summed over all pairs of classes. It never falls
    when a column is added, so it needs a size, and branch and bound can prove its best subset.

    See Also
    --------
    Bhattacharyya : Also sees differences in spread.
    tamiz.searches.BranchAndBound : Its default search, where a proof is quick.

    References
    ----------
    Mahalanobis (1936). On the generalised distance in statistics.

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
        parts, mixing, differences = _class_pairs(design, table.target.values, table.row_weights)
        terms = Scatters(parts, mixing, differences, design.blank, context)
        return Quadratic(design, terms, np.ones(len(mixing)), np.zeros(len(mixing)), context)


class Bhattacharyya(CovarianceCriterion):
    """A distance between Gaussian classes that also sees differences in spread.

    An eighth of the Mahalanobis term plus ``ln(det((S1 + S2) / 2) / sqrt(det S1 det S2)) / 2``,
    summed over all pairs of classes. It never falls when a column is added, so it needs a size.

    See Also
    --------
    Mahalanobis : The distance between the means alone, which is quicker to search.

    References
    ----------
    Fukunaga (1990). Introduction to Statistical Pattern Recognition, 2nd edition.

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
        parts, pairs, differences = _class_pairs(design, table.target.values, table.row_weights)
        n_pairs, n_classes = pairs.shape
        mixing = np.vstack([pairs, np.eye(n_classes)])
        vectors = np.vstack([differences, np.zeros((n_classes, len(design.values)))])
        terms = Scatters(parts, mixing, vectors, design.blank, context)
        is_pair = np.arange(len(mixing)) < n_pairs
        return Quadratic(design, terms, *_bhattacharyya_weights(is_pair, n_classes), context)


class R2(CovarianceCriterion):
    """The share of the target's variance that least squares explains.

    Two classes count as 0 and 1, and of several targets it is the mean share. It never falls when
    a column is added, so it needs a size.

    See Also
    --------
    BIC : The same fit with a penalty, which chooses the size too.

    References
    ----------
    Furnival and Wilson (1974). Regressions by leaps and bounds.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from tamiz import FeatureSelector
    >>> round(FeatureSelector("r2", n_features=2).fit(*load_diabetes(return_X_y=True)).score_, 3)
    0.459
    """

    name = "r2"
    tags = replace(_MONOTONE, tasks=("classification", "regression", "multi-output"))

    def n_terms(self, table: Table) -> int:
        return len(table.target.cells)

    def _bind(self, table: Table, context: Context) -> Objective:
        if not table.target.is_plain:
            return _mean_r2(table, context)
        design, y, _ = _regression(self.name, table, context)
        terms = _least_squares(design, y, table.weights, context)
        return Quadratic(design, terms, np.ones(1), np.zeros(1), context)


class BIC(CovarianceCriterion):
    """The fit of a linear model less a penalty per coefficient, so it chooses the size too.

    ``-(n ln(RSS / n) + q ln n + 2 gamma ln C(p, d))``, for `d` of the table's `p` columns with `q`
    coefficients, the intercept included. `n` counts the rows by what they tell: copies once, and
    the rows of groups or of a series as fewer independent ones. For two classes, and more columns
    than rows and than 100, a logistic regression's deviance stands for the first term.

    Parameters
    ----------
    gamma : float from 0 to 1, optional
        The weight of the extended BIC's charge for the choice among the columns. 0 is plain BIC, by
        least squares. By default it is 0 while plain BIC would keep at most one column of pure
        noise (up to about ``3 sqrt(n)`` columns), and rises to 1 where it would keep two.

    See Also
    --------
    R2 : The fit alone, for a given size.

    References
    ----------
    Schwarz (1978). Estimating the dimension of a model.

    Chen and Chen (2008). Extended Bayesian information criteria for model selection with large
    model spaces.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from tamiz import FeatureSelector
    >>> FeatureSelector("bic").fit(*load_diabetes(return_X_y=True)).get_support(indices=True)
    array([1, 2, 3, 6, 8])
    """

    name = "bic"
    tags = replace(_MONOTONE, monotone=False, sizing="free")

    def __init__(self, *, gamma: float | None = None) -> None:
        self.gamma = gamma

    def search_for(self, table: Table, space: SearchSpace) -> tuple[str, float]:
        """As for R2, unless the optimum could be an exact fit: a forward search stops before it."""
        widest = np.sort((table.n_levels - 1).clip(1))[::-1][: space.max_size].sum()
        saturates = space.min_size < space.max_size and widest > _SATURATED * table.n_rows
        if self._is_logistic(table) or (saturates and self.gamma != 0):
            return "sffs", math.inf
        return super().search_for(table, space)

    def _is_logistic(self, table: Table) -> bool:
        is_wide = table.n_columns > max(table.rows.effective_size, _MOST_FOR_LEAST_SQUARES)
        return is_wide and table.target.n_classes == 2 and self.gamma != 0

    def _bind(self, table: Table, context: Context) -> Objective:
        if self.gamma is not None:
            check_number("gamma", self.gamma, 0, 1)
        is_logistic, table = self._is_logistic(table), table.for_tests()
        rows = table.rows
        if rows.effective_size <= 2:
            raise InputError(f"BIC needs more than two rows. {_FREQUENCIES}")
        design, y, scale = _regression(self.name, table, context)
        notes = list(design.notes)
        if rows.time is not None and not table.target.is_classification:
            design, y, rows, left = prewhitened(design, y, rows)
            scale *= left
            notes.append("BIC fits what each row of the series adds to those before it.")
        n = rows.effective_size
        if not rows.are_independent:
            n /= design_effects(design.values, _adjusted(y, design, table), rows).max(initial=1)
            notes.append(f"The rows are related, so BIC counts them as {n:,.0f} independent ones.")
        design, penalty = replace(design, notes=notes), Penalty.of(table, n, self.gamma)
        if is_logistic:
            weights = table.row_weights * (penalty.n / table.row_weights.sum())
            return LogisticBIC(design, table.target.values * 1.0, weights, penalty, context)
        terms = _least_squares(design, y, rows.weights, context)
        return Penalised(design, terms, penalty, 2 * math.log(scale), context)


_FREQUENCIES = "The weights in `sample_weight` count as rows, so they must not be scaled down."


def bhattacharyya_distance(
    design: Design, classes: Ints, weights: Floats, context: Context
) -> float:
    """The criterion on all of a design, for class codes that each have more than one row.

    It takes one class with its pairs at a time, so the memory grows only with the classes. A pair's
    matrix is singular only if a class's is, so the classes' own settle the regularisation.
    """
    parts, means = _class_deviations(design, classes, weights)
    n_classes, total = len(parts), 0.0
    covariances = Scatters(parts, np.eye(n_classes), means, design.blank, context).square()
    for code in range(n_classes):
        # The first of these pairs is the class with itself, whose matrix is its own.
        squares, vectors = (covariances[code] + covariances[code:]) / 2, means[code] - means[code:]
        is_pair = np.arange(len(squares)) > 0
        total += total_value(squares, vectors, *_bhattacharyya_weights(is_pair, n_classes), context)
    return total


def _bhattacharyya_weights(is_pair: Bools, n_classes: int) -> tuple[Floats, Floats]:
    """By matrix, a pair's or a class's: the weights of its quadratic form and log-determinant."""
    return np.where(is_pair, 1 / 8, 0), np.where(is_pair, 1 / 2, -(n_classes - 1) / 4)


def _lone_classes(table: Table) -> str:
    lone = np.bincount(table.target.values, table.row_weights) <= 1
    if lone.all():
        raise InputError(f"No class has more than one row, so none has a spread. {_FREQUENCIES}")
    return listing(table.target.classes[lone])


def _class_pairs(
    design: Design, classes: Ints, row_weights: Floats
) -> tuple[list[Floats], Floats, Floats]:
    """Each class's scaled deviations; each pair's mixing of them; the pairs' mean differences."""
    n_classes = int(classes.max()) + 1
    require_memory(
        16 * n_classes**2 * (len(design.values) + n_classes),
        f"Comparing all pairs of {n_classes:,} classes",
        "Use the criterion 'cfs', or `task='regression'` if the target is a quantity.",
    )
    parts, means = _class_deviations(design, classes, row_weights)
    first, second = np.array(list(combinations(range(n_classes), 2))).T
    one_hot = np.eye(n_classes)
    return parts, (one_hot[first] + one_hot[second]) / 2, means[first] - means[second]


def _class_deviations(
    design: Design, classes: Ints, row_weights: Floats
) -> tuple[list[Floats], Floats]:
    """Each class's deviations, scaled so that their products are its covariance; and its mean."""
    parts, means = [], []
    for code in range(int(classes.max()) + 1):
        rows = np.flatnonzero(classes == code)
        part, weights = design.values.take(rows, axis=1), row_weights[rows]
        means.append(part @ weights / weights.sum())
        part -= means[-1][:, None]
        part *= np.sqrt(weights / (weights.sum() - 1)) if weights.sum() > 1 else 0
        parts.append(part)
    return parts, np.array(means)


def _regression(name: str, table: Table, context: Context) -> tuple[Design, Floats, float]:
    """The standardised columns and target, and the target's standard deviation."""
    if table.target.n_classes > 2:
        raise InputError(
            f"The criterion {name!r} needs a numeric target or two classes, and the target is read "
            f"as {table.target.n_classes} classes. Use 'mahalanobis'; or, if it is a quantity, "
            "`task='regression'`."
        )
    y = table.target.values.astype(np.float64)
    scale = float(standardise(y[None], table.row_weights).scales[0])
    return make_design(table, context), y, scale or 1.0


def _least_squares(design: Design, y: Floats, weights: Floats | None, context: Context) -> Scatters:
    """The correlations among the columns, and with the target. Overwrites the design's values."""
    part, total = design.values, len(y) if weights is None else weights.sum()
    if weights is not None:
        part *= np.sqrt(weights)
        y = y * np.sqrt(weights)
    mixing, vectors = np.full((1, 1), 1 / total), (part @ y)[None] / total
    variances = (~design.blank[None]).astype(np.float64)
    return Scatters([part], mixing, vectors, design.blank, context, variances)


def _mean_r2(table: Table, context: Context) -> Objective:
    """Each target is fitted on the rows where it is known. Equal rows share a part."""
    design, targets = make_design(table, context), table.target.cells.copy()
    if names := listing(part.name for part, _ in table.target.parts() if part.n_classes > 2):
        raise InputError(
            f"The criterion 'r2' needs numbers or two classes, and {names} is read as more "
            "classes. Use 'auto'; or, if it is a quantity, `task='regression'`."
        )
    patterns, owners = np.unique(~np.isnan(targets), axis=0, return_inverse=True)
    require_memory(
        8 * len(patterns) * design.values.size, "A copy for each pattern of missing cells"
    )
    parts, vectors = [], np.zeros((len(targets), len(design.values)))
    for at, known in enumerate(patterns):
        shares = table.row_weights[known] / table.row_weights[known].sum()
        inputs, sharing = design.values[:, known], targets[owners.ravel() == at][:, known]
        standardise(sharing, shares)
        parts.append((inputs - (inputs @ shares)[:, None]) * np.sqrt(shares))
        vectors[owners.ravel() == at] = (sharing * np.sqrt(shares)) @ parts[-1].T
    terms = Scatters(parts, np.eye(len(parts))[owners.ravel()], vectors, design.blank, context)
    count = len(targets)
    return Quadratic(design, terms, np.full(count, 1 / count), np.zeros(count), context)


def _adjusted(y: Floats, design: Design, table: Table) -> Floats:
    """The target less its fit on the covariates, which may be all that makes the rows alike."""
    covariates = design.values[spans_of(design.starts, np.flatnonzero(table.is_covariate))]
    return (
        np.asarray(y - np.linalg.lstsq(covariates.T, y)[0] @ covariates) if len(covariates) else y
    )
