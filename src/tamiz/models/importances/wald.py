"""Wald's estimate for least squares and logistic regression, from the curvature of their cost.

It is exact for least squares and ridge regression. Weights that are zero stay zero, and so a
lasso's score exactly 0.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.base import is_classifier
from sklearn.utils.class_weight import compute_class_weight, compute_sample_weight

from tamiz.engine.objective import Dropping
from tamiz.engine.ties import first_best
from tamiz.models.importances.in_turn import Turns
from tamiz.models.importances.quadratic import Quadratic, make_quadratic
from tamiz.models.importances.trained import Trained, dense, variances
from tamiz.models.lasso import LogisticElasticNetCV
from tamiz.models.tags import is_a
from tamiz.utils.arrays import Bools, Floats, Ints
from tamiz.utils.parallel import Context

# Beyond these sizes the curvature is taken to be diagonal.
_LARGEST_INVERSE, _MOST_DENSE_CELLS = 2_000, 50_000_000
# With far more weights than rows the penalty shares a weight out among columns that are alike, and
# none hides another. So only this many of the strongest, or twice the rows, go one at a time.
_MOST_IN_TURN = 1_000
# From scikit-learn 1.7 on, logistic regression balances the classes' weights and not their rows.
_BALANCES_WEIGHTS = "sample_weight" in signature(compute_class_weight).parameters


@dataclass(frozen=True, eq=False)
class Term:
    """A part of a cost, of curvature ``Z' diag(curvatures) Z + penalty I`` over the inputs `Z`.

    Attributes
    ----------
    coefficients : ndarray
        The trained weights: a row for each output that has this curvature and the same zeros.
    scale : float
        What the rise is multiplied by.
    """

    coefficients: Floats
    curvatures: Floats
    penalty: float
    scale: float = 1.0


Cost = Callable[[Trained], list[Term]]


def squared_error(trained: Trained) -> list[Term]:
    """The penalised squared error, as a share of the target's sum of squares."""
    model, weights = trained.predictor, _row_weights(trained)
    # A ridge classifier's targets are -1 and 1.
    spread = 1.0 if is_classifier(model) else variances(trained.y[:, None], weights)[0]
    penalty, scale = _squares_penalty(model, weights.sum()), 1 / (weights.sum() * (spread or 1.0))
    return [Term(trained.coefficients, weights, penalty, scale)]


def deviance(trained: Trained) -> list[Term]:
    """Logistic regression's penalised deviance; for more than two classes, a term for each."""
    model, weights, coefficients = trained.predictor, _row_weights(trained), trained.coefficients
    logits = trained.inputs @ coefficients.T + model.intercept_
    if len(coefficients) == 1:
        logits = np.column_stack([logits, np.zeros(len(logits))])
    chances = softmax(logits, axis=1).T
    curvatures = weights * np.maximum(chances * (1 - chances), np.finfo(float).eps)
    penalty = logistic_penalty(model, weights.sum())
    return [Term(row[None], curvatures[k], penalty) for k, row in enumerate(coefficients)]


def wald_scores(cost: Cost, trained: Trained, _: Context) -> Floats:
    """Each column's rise in the cost, were its weights forced to zero while the others adapt."""
    return _rises(trained, cost(trained), trained.owners, trained.n_columns)


def wald_merits(
    cost: Cost, trained: Trained, units: Ints, dropping: Dropping, context: Context
) -> Floats:
    """Take out the weakest unit, let the other weights adapt, and repeat. See `Turns`."""
    terms, turns = cost(trained), Turns(units, dropping)
    owners = turns.numbers[trained.owners]
    rises = _rises(trained, terms, owners, turns.n_units) / turns.sizes
    if any(_is_huge(trained, term) for term in terms):
        return turns.merits(rises)
    n_at_once = int(np.count_nonzero(rises[turns.is_left] == 0))
    if (n_rows := len(trained.y)) < turns.n_units:
        n_at_once = max(n_at_once, int(turns.is_left.sum()) - max(_MOST_IN_TURN, 2 * n_rows))
    candidates = np.flatnonzero(turns.is_left)
    for unit in candidates[np.argsort(rises[candidates], kind="stable")[:n_at_once]].tolist():
        turns.take(unit, rises[unit])
    if turns.is_done:
        return turns.merits(rises)
    stays = (turns.is_left | turns.is_kept)[owners]
    quadratics = list(_quadratics(trained, terms, owners, turns.n_units, stays))
    while True:
        context.poll()
        rises = (
            sum((quadratic.rises() for quadratic in quadratics), np.zeros(turns.n_units))
            / turns.sizes
        )
        if turns.is_done:
            return turns.merits(rises)
        # Of two copies the later goes.
        candidates = np.flatnonzero(turns.is_left)[::-1]
        unit = int(candidates[first_best(-rises[candidates])])
        turns.take(unit, rises[unit])
        for quadratic in quadratics:
            quadratic.remove(unit)


def _rises(trained: Trained, terms: list[Term], owners: Ints, n_owners: int) -> Floats:
    rises, exact = np.zeros(n_owners), []
    for term in terms:
        if _is_huge(trained, term):
            diagonal = variances(trained.inputs, term.curvatures) * term.curvatures.sum()
            squares = np.square(term.coefficients).sum(axis=0) * term.scale
            rises += np.bincount(owners, squares * (diagonal + term.penalty), n_owners)
        else:
            exact.append(term)
    for quadratic in _quadratics(trained, exact, owners, n_owners, np.ones(len(owners), bool)):
        rises += quadratic.rises()
    return rises


def _is_huge(trained: Trained, term: Term) -> bool:
    n_rows, width = len(trained.y), int(term.coefficients.any(axis=0).sum())
    too_sparse = sparse.issparse(trained.inputs) and n_rows * width > _MOST_DENSE_CELLS
    return too_sparse or min(n_rows, width) > _LARGEST_INVERSE


def _quadratics(
    trained: Trained, terms: list[Term], owners: Ints, n_owners: int, stays: Bools
) -> Iterator[Quadratic]:
    """Each term over its non-zero weights that stay, once those have made up for the others."""
    for term in terms:
        used = np.flatnonzero(term.coefficients.any(axis=0))
        if not (is_left := stays[used]).any():
            continue
        design, weights = dense(trained.inputs[:, used]), term.coefficients[:, used]
        if trained.predictor.fit_intercept:  # centring lets the intercept adapt
            design = design - np.average(design, axis=0, weights=term.curvatures)
        design = design * np.sqrt(term.curvatures)[:, None]
        lost = design[:, ~is_left] @ weights[:, ~is_left].T
        design = design if is_left.all() else design[:, is_left]
        quadratic = make_quadratic(
            design, term.penalty, owners[used[is_left]], n_owners, term.scale
        )
        quadratic.start(weights[:, is_left] + (0 if is_left.all() else quadratic.fitted(lost)))
        yield quadratic


def _row_weights(trained: Trained) -> Floats:
    """What each row counted for in training, with its class's weight."""
    model, weights = trained.predictor, trained.weights
    by_class = getattr(model, "class_weight", None)
    if by_class is None:
        return weights
    if by_class == "balanced" and is_a(model, "LogisticRegression") and _BALANCES_WEIGHTS:
        codes = np.unique(trained.y, return_inverse=True)[1]
        totals = np.bincount(codes, weights)
        return np.asarray(weights * (totals.mean() / totals)[codes])
    return np.asarray(weights * compute_sample_weight(by_class, trained.y))


def _fitted(model: Any, name: str) -> float:
    """A parameter, as cross-validation chose it if it did."""
    value = getattr(model, f"{name}_") if hasattr(model, f"{name}_") else getattr(model, name)
    values = np.ravel(value)
    return float(values[0] or 0)


def _squares_penalty(model: Any, total_weight: float) -> float:
    """What multiplies the squared weights, beside the sum of squared errors."""
    if is_a(model, "Ridge", "RidgeCV", "RidgeClassifier", "RidgeClassifierCV"):
        return _fitted(model, "alpha")
    if "l1_ratio" in model.get_params(deep=False):
        return total_weight * _fitted(model, "alpha") * (1 - _fitted(model, "l1_ratio"))
    return 0.0


def logistic_penalty(model: Any, total_weight: float) -> float:
    """What multiplies half the squared weights, beside the summed log loss."""
    if isinstance(model, LogisticElasticNetCV):
        return total_weight * model.alpha_ * (1 - model.l1_ratio)
    # Before scikit-learn 1.8 `penalty` names the kind; from then on `l1_ratio` does.
    kind = getattr(model, "penalty", "elasticnet")
    if kind in (None, "l1"):
        return 0.0
    # From 1.10 on `alpha` takes the place of `1 / C`.
    has_alpha = hasattr(model, "alpha_") or getattr(model, "C", None) == "deprecated"
    strength = _fitted(model, "alpha") if has_alpha else 1 / _fitted(model, "C")
    return strength * (1.0 if kind == "l2" else 1 - _fitted(model, "l1_ratio"))
