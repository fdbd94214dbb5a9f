"""Estimate the rise in a trained model's cost when a column goes, in the way that suits the model.

With the cost's curvature `H` at the trained weights `w`, forcing the weights `g` of one column to
zero while the others adapt raises the cost by ``w_g' [inv(H)_gg]^-1 w_g``. That is exact for least
squares and ridge regression. Weights that are zero stay zero, and so a lasso's score exactly 0.
"""

from collections.abc import Callable, Iterable
from functools import cached_property
from inspect import signature
from itertools import combinations
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import linalg, sparse
from sklearn import linear_model, svm
from sklearn.base import OneToOneFeatureMixin, is_classifier
from sklearn.linear_model import LogisticRegression
from sklearn.utils.class_weight import compute_class_weight, compute_sample_weight
from sklearn.utils.sparsefuncs import mean_variance_axis

from tamiz.data.frames import is_frame
from tamiz.models.fit import Trainer
from tamiz.models.labels import CodedLabels
from tamiz.models.lasso import LogisticElasticNetCV
from tamiz.models.libraries import library_of
from tamiz.models.tags import steps_of
from tamiz.utils.arrays import Array, Floats, Ints
from tamiz.utils.errors import InputError
from tamiz.utils.jit import kernel
from tamiz.utils.memory import require_memory
from tamiz.utils.parallel import Context, slices

KERNELS = ("rbf", "poly", "sigmoid")
_RBF, _POLY = KERNELS.index("rbf"), KERNELS.index("poly")
_TERMS_PER_SLICE = 1 << 22

# Added to the unit diagonal of H, so that a column that others can replace scores next to nothing.
# With no more rows than weights all columns are such, and need more to stay apart from ties.
_RIDGE, _WIDE_RIDGE = 1e-8, 1e-4
# Beyond these sizes H is taken to be diagonal.
_LARGEST_INVERSE, _MOST_DENSE_CELLS = 2_000, 50_000_000
# From scikit-learn 1.7 on, logistic regression balances the classes' weights and not their rows.
_BALANCES_WEIGHTS = "sample_weight" in signature(compute_class_weight).parameters

PERMUTATION = "falls in the score on held-out rows when a column is shuffled"

_ONE_IN = 3
# Few held-out rows are shuffled several times, to steady the estimate.
_MOST_SHUFFLES, _ENOUGH_ROWS = 10, 1_000

_LIBSVM = (svm.SVC, svm.NuSVC, svm.SVR, svm.NuSVR)
_LEAST_SQUARES = (
    linear_model.LinearRegression,
    linear_model.Ridge,
    linear_model.RidgeCV,
    linear_model.RidgeClassifier,
    linear_model.RidgeClassifierCV,
    linear_model.ElasticNet,  # and Lasso
    linear_model.ElasticNetCV,
    linear_model.LassoCV,
    linear_model.Lars,  # and the LassoLars family
    linear_model.OrthogonalMatchingPursuit,
    linear_model.OrthogonalMatchingPursuitCV,
)


def is_traceable(step: Any) -> bool:
    """Whether each output of a transformer comes from one input, which `trace` can find."""
    name = type(step).__name__
    if name == "ColumnTransformer":
        parts = [step.remainder, *(part for _, part, _ in step.transformers)]
        return all(is_traceable(inner) for part in parts for inner in steps_of(part))
    if name == "FunctionTransformer":
        return step.func is None or isinstance(step.func, np.ufunc)
    if name == "TargetEncoder":  # it gives other numbers in training than afterwards
        return False
    return name in _TRACERS or isinstance(step, str | OneToOneFeatureMixin)


def trace(steps: Iterable[Any], n_columns: int) -> Ints:
    """For each output of some fitted, traceable steps in a row, the column that it comes from."""
    owners = np.arange(n_columns)
    for step in steps:
        if tracer := _TRACERS.get(type(step).__name__):
            owners = owners[tracer(step)]
    return owners


def _imputer(step: Any) -> Ints:
    kept = np.flatnonzero(~pd.isna(step.statistics_) | step.keep_empty_features)
    return np.concatenate([kept, step.indicator_.features_]) if step.add_indicator else kept


def _one_hot(step: Any) -> Ints:
    widths = np.array([len(levels) for levels in step.categories_])
    if step.drop_idx_ is not None:
        widths -= [dropped is not None for dropped in step.drop_idx_]
    for column, merged in enumerate(getattr(step, "infrequent_categories_", ())):
        widths[column] -= 0 if merged is None else len(merged) - 1
    return np.repeat(np.arange(len(widths)), widths)


def _by_columns(step: Any) -> Ints:
    places = pd.Series(range(step.n_features_in_), getattr(step, "feature_names_in_", None))
    owners = []
    for name, part, chosen in step.transformers_:
        outputs = step.output_indices_[name]
        if outputs.start == outputs.stop:
            continue
        keys = chosen if isinstance(chosen, slice) else np.atleast_1d(chosen)
        ends = (keys.start, keys.stop) if isinstance(keys, slice) else keys
        by_name = any(isinstance(key, str) for key in ends)
        inputs = (places.loc if by_name else places.iloc)[keys].to_numpy()
        owners.append(inputs[trace(steps_of(part), len(inputs))])
    return np.concatenate(owners)


# By name, so that telling steps apart imports none of their modules.
_TRACERS = {
    "ColumnTransformer": _by_columns,
    "OneHotEncoder": _one_hot,
    "CategoryPreparer": lambda step: step.encoding_.owners,
    "Preparer": lambda step: step.encoding_.owners,
    "SimpleImputer": _imputer,
}


def predictor_of(estimator: Any) -> Any:
    """The step that predicts; None if an earlier step mixes columns, or may do so."""
    *front, last = steps_of(estimator)
    if not all(map(is_traceable, front)):
        return None
    return predictor_of(last.regressor) if _transforms_target(last) else last


class Trained:
    """A fitted model for which `predictor_of` finds a predictor, with its training rows.

    Attributes
    ----------
    owners : ndarray
        For each of the predictor's `inputs`, the column of `X` that it comes from.
    y, weights : ndarray
        As the predictor got them; ones for no weights.
    """

    def __init__(self, model: Any, X: Any, y: Array, weights: Floats | None) -> None:
        *front, last = steps_of(model)
        while _transforms_target(last):
            y = np.ravel(last.transformer_.transform(y.reshape(-1, 1)))
            *more, last = steps_of(last.regressor_)
            front += more
        self.predictor = last.estimator_ if isinstance(last, CodedLabels) else last
        self.y = y
        self.weights: Floats = np.ones(len(y)) if weights is None else weights
        self.n_columns: int = X.shape[1]
        self.owners: Ints = trace(front, self.n_columns)
        self._front, self._X = front, X

    @cached_property
    def inputs(self) -> Any:
        """What the predictor was trained on: a float64 array, or a sparse one."""
        X = self._X
        for step in self._front:
            X = step.transform(X)
        if sparse.issparse(X):
            return sparse.csc_array(X, dtype=np.float64)
        return np.asarray(X, np.float64)

    @property
    def coefficients(self) -> Floats:
        """A linear predictor's weights, with one row per class, pair of classes or target."""
        return np.atleast_2d(dense(self.predictor.coef_))

    def per_column(self, per_input: Floats) -> Floats:
        return np.bincount(self.owners, per_input, self.n_columns).astype(np.float64)


def dense(matrix: Any) -> Floats:
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix, np.float64)


def variances(inputs: Any, weights: Floats) -> Floats:
    """The weighted variance of each column of a dense or sparse matrix."""
    if sparse.issparse(inputs):
        return np.asarray(mean_variance_axis(inputs, axis=0, weights=weights)[1])
    shares = weights / weights.sum()
    deviations = inputs - shares @ inputs
    return np.asarray(shares @ np.square(deviations, out=deviations))


def _transforms_target(step: Any) -> bool:
    return type(step).__name__ == "TransformedTargetRegressor"


def squared_weights(trained: Trained, _: Context) -> Floats:
    """A linear machine's squared weights, as they would be on standardised inputs."""
    squares = np.square(trained.coefficients).sum(axis=0)
    return trained.per_column(squares * variances(trained.inputs, trained.weights))


def kernel_changes(trained: Trained, context: Context) -> Floats:
    """``(a'Ka - a'K(-j)a) / 2`` for signed multipliers `a`, and the kernel without column `j`."""
    machine, owners = trained.predictor, trained.owners
    require_memory(16 * len(machine.support_) * len(owners), "The support vectors")
    order = np.argsort(owners, kind="stable")
    vectors = np.ascontiguousarray(dense(machine.support_vectors_)[:, order])
    starts = np.searchsorted(owners[order], np.arange(trained.n_columns + 1))
    signed = np.ascontiguousarray(multipliers(machine).T)
    shape = KERNELS.index(machine.kernel)
    settings = np.array([_gamma(trained), machine.coef0, machine.degree], np.float64)
    parts = context.map(
        lambda rows: _changes(vectors, signed, starts, shape, settings, rows.start, rows.stop),
        slices(len(vectors), _TERMS_PER_SLICE // max(vectors.size, 1)),
    )
    return sum(parts, np.zeros(trained.n_columns))


def multipliers(machine: Any) -> Floats:
    """The signed multipliers of all support vectors, with one row per pair of classes."""
    packed = dense(machine.dual_coef_)
    if len(packed) == 1:
        return packed
    # libsvm keeps, for a vector of one class, a row for each of the other classes in order.
    classes = np.repeat(np.arange(len(packed) + 1), machine.n_support_)
    return np.array(
        [
            (classes == first) * packed[second - 1] + (classes == second) * packed[first]
            for first, second in combinations(range(len(packed) + 1), 2)
        ]
    )


def _gamma(trained: Trained) -> float:
    """The value that scikit-learn's ``"scale"`` and ``"auto"`` stood for in training."""
    gamma, width = trained.predictor.gamma, len(trained.owners)
    if gamma != "scale":
        return 1 / width if gamma == "auto" else float(gamma)
    inputs = trained.inputs
    is_sparse = sparse.issparse(inputs)
    variance = inputs.power(2).mean() - inputs.mean() ** 2 if is_sparse else inputs.var()
    return 1 / float(width * variance) if variance else 1.0


@kernel
def _changes(
    vectors: Floats,
    signed: Floats,
    starts: Ints,
    shape: int,
    settings: Floats,
    start: int,
    stop: int,
) -> Floats:
    """The terms of `kernel_changes` for the pairs whose later vector is in a range.

    Each kernel is a function of a sum over inputs, from which a column's part is taken out.
    """
    changes = np.zeros(len(starts) - 1)
    parts = np.empty(len(changes))
    for later in range(start, stop):
        for earlier in range(later + 1):
            product = 0.0
            for pair in range(signed.shape[1]):
                product += signed[later, pair] * signed[earlier, pair]
            if earlier == later:
                product /= 2
            whole = 0.0
            for column in range(len(parts)):
                part = 0.0
                for place in range(starts[column], starts[column + 1]):
                    one, other = vectors[later, place], vectors[earlier, place]
                    part += (one - other) ** 2 if shape == _RBF else one * other
                parts[column] = part
                whole += part
            with_all = _similarity(whole, shape, settings)
            for column in range(len(parts)):
                if parts[column] != 0:
                    without = _similarity(whole - parts[column], shape, settings)
                    changes[column] += product * (with_all - without)
    return changes


@kernel(inline="always")
def _similarity(total: float, shape: int, settings: Floats) -> float:
    gamma, offset, degree = settings[0], settings[1], int(settings[2])
    if shape == _RBF:
        return float(np.exp(-gamma * total))
    if shape == _POLY:
        return float((gamma * total + offset) ** degree)
    return float(np.tanh(gamma * total + offset))


def least_squares_rises(trained: Trained, _: Context) -> Floats:
    """The rise in the penalised squared error, as a share of the target's sum of squares."""
    model, weights = trained.predictor, _row_weights(trained)
    penalty = _squares_penalty(model, weights.sum())
    rises = sum(_rises(trained, row, weights, penalty) for row in trained.coefficients)
    # A ridge classifier's targets are -1 and 1.
    spread = 1.0 if is_classifier(model) else variances(trained.y[:, None], weights)[0]
    return np.asarray(rises / (weights.sum() * (spread or 1.0)))


def logistic_rises(trained: Trained, _: Context) -> Floats:
    """Wald's statistic, with the penalty's curvature; for more than two classes, their sum."""
    model, weights, coefficients = trained.predictor, _row_weights(trained), trained.coefficients
    logits = trained.inputs @ coefficients.T + model.intercept_
    if len(coefficients) == 1:
        logits = np.column_stack([logits, np.zeros(len(logits))])
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    chances = (odds / odds.sum(axis=1, keepdims=True)).T
    curvatures = weights * np.maximum(chances * (1 - chances), np.finfo(float).eps)
    penalty = _logistic_penalty(model, weights.sum())
    rises = (_rises(trained, row, curvatures[k], penalty) for k, row in enumerate(coefficients))
    return sum(rises, np.zeros(trained.n_columns))


def _row_weights(trained: Trained) -> Floats:
    """What each row counted for in training, with its class's weight."""
    model, weights = trained.predictor, trained.weights
    by_class = getattr(model, "class_weight", None)
    if by_class is None:
        return weights
    if by_class == "balanced" and isinstance(model, LogisticRegression) and _BALANCES_WEIGHTS:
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
    if any(kind.__name__.startswith("Ridge") for kind in type(model).__mro__):
        return _fitted(model, "alpha")
    if "l1_ratio" in model.get_params(deep=False):
        return total_weight * _fitted(model, "alpha") * (1 - _fitted(model, "l1_ratio"))
    return 0.0


def _logistic_penalty(model: Any, total_weight: float) -> float:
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


def _rises(trained: Trained, coefficients: Floats, curvatures: Floats, penalty: float) -> Floats:
    """The formula, for ``H = Z' diag(curvatures) Z + penalty I`` over the inputs `Z` in use."""
    used = np.flatnonzero(coefficients)
    if not len(used):
        return np.zeros(trained.n_columns)
    inputs, owners, weights = trained.inputs[:, used], trained.owners[used], coefficients[used]
    too_sparse = sparse.issparse(inputs) and inputs.shape[0] * len(used) > _MOST_DENSE_CELLS
    if too_sparse or min(inputs.shape) > _LARGEST_INVERSE:
        diagonal = variances(inputs, curvatures) * curvatures.sum() + penalty
        return np.bincount(owners, weights**2 * diagonal, trained.n_columns).astype(np.float64)
    design = dense(inputs)
    if trained.predictor.fit_intercept:  # centring lets the intercept adapt
        design = design - np.average(design, axis=0, weights=curvatures)
    inverse = _Inverse(design * np.sqrt(curvatures)[:, None], penalty)
    weights = weights * inverse.scales
    rises = np.bincount(owners, weights**2 / inverse.diagonal(), trained.n_columns)
    for column in np.flatnonzero(np.bincount(owners) > 1):
        own = np.flatnonzero(owners == column)
        rises[column] = weights[own] @ np.linalg.solve(inverse.block(own), weights[own])
    return rises.astype(np.float64)


class _Inverse:
    """``inv(A'A + penalty I)``, for weights multiplied by `scales`.

    It is ``F'F`` for a tall `A`. For a wide one it is ``I - F'F`` (Woodbury's identity), so that
    no matrix has both sides as long as the number of columns.
    """

    def __init__(self, design: Floats, penalty: float) -> None:
        n_rows, width = design.shape
        squares = np.einsum("ij,ij->j", design, design)
        squares[squares == 0] = np.finfo(float).tiny ** 0.5
        self.is_wide = width >= n_rows
        ridge = np.maximum(penalty, (_WIDE_RIDGE if self.is_wide else _RIDGE) * squares)
        self.scales = np.sqrt(ridge if self.is_wide else squares + ridge)
        scaled = design / self.scales
        if self.is_wide:
            matrix, right = scaled @ scaled.T + np.eye(n_rows), scaled
        else:
            matrix, right = scaled.T @ scaled + np.diag(ridge / self.scales**2), np.eye(width)
        self.factor = linalg.solve_triangular(np.linalg.cholesky(matrix), right, lower=True)

    def diagonal(self) -> Floats:
        squares: Floats = np.einsum("ij,ij->j", self.factor, self.factor)
        return 1 - squares if self.is_wide else squares

    def block(self, places: Ints) -> Floats:
        product: Floats = self.factor[:, places].T @ self.factor[:, places]
        return np.eye(len(places)) - product if self.is_wide else product


def permutation_scores(
    trainer: Trainer, columns: Ints, rows: Ints | None, context: Context
) -> tuple[Any, Floats]:
    """A model trained on two thirds of the rows (None is all), and its scores on the others.

    A fold's own test rows are never used: they would guide the elimination that they then judge.
    """
    table, rng = trainer.table, np.random.default_rng(context.seed)
    rows = np.arange(table.n_rows) if rows is None else rows
    train, held = table.rows.hold_out(rows, table.target.strata, _ONE_IN, rng)
    if not len(held):
        raise InputError(
            "This model's columns are scored on held-out rows, and there are too few rows or "
            "groups to hold any out. Use a linear model, an SVM or trees."
        )
    model = trainer.fit(columns, train)
    n_shuffles = min(-(-_ENOUGH_ROWS // len(held)), _MOST_SHUFFLES)
    order = np.concatenate([rng.permutation(len(held)) for _ in range(n_shuffles)])
    X, y, weights = trainer.sample(table.original(columns), np.tile(held, n_shuffles))
    intact = trainer.scoring(model, X, y, weights)
    scores = np.empty(len(columns))
    for position in range(len(columns)):
        context.poll()
        scores[position] = intact - trainer.scoring(model, _mixed(X, position, order), y, weights)
    return model, scores


def _mixed(X: Any, position: int, order: Ints) -> Any:
    """A copy of `X`, of the same kind, in which one column's values come from other rows."""
    if isinstance(X, pd.DataFrame):
        X = X.copy(deep=False)
        X.isetitem(position, X.iloc[order, position].set_axis(X.index))
        return X
    if is_frame(X):
        frame = nw.from_native(X, eager_only=True)
        return frame.with_columns(frame[frame.columns[position]][order]).to_native()
    if sparse.issparse(X):
        parts = X[:, :position], X[:, [position]][order], X[:, position + 1 :]
        return sparse.hstack(parts, format="csr")
    X = X.copy()
    X[:, position] = X[order, position]
    return X


class Estimate(NamedTuple):
    """`name` ends the sentence "The columns' scores are ..."."""

    name: str
    scores: Callable[[Trained, Context], Floats]


def estimate_for(predictor: Any) -> Estimate | None:
    """The estimate for an unfitted model; None where only permutation will do."""
    is_hinged = isinstance(predictor, linear_model.SGDClassifier) and "hinge" in predictor.loss
    kernel = predictor.kernel if isinstance(predictor, _LIBSVM) else None
    if is_hinged or kernel == "linear" or isinstance(predictor, svm.LinearSVC | svm.LinearSVR):
        return Estimate("squared weights on standardised columns", squared_weights)
    if kernel in KERNELS:
        return Estimate("changes in the kernel objective at fixed multipliers", kernel_changes)
    if isinstance(predictor, _LEAST_SQUARES):
        return Estimate("Wald estimates of the rise in squared error", least_squares_rises)
    if isinstance(predictor, linear_model.LogisticRegression):
        return Estimate("Wald estimates of the rise in deviance", logistic_rises)
    if isinstance(predictor, LogisticElasticNetCV):
        return Estimate("Wald estimates of the rise in deviance", logistic_rises)
    if library_of(predictor):
        return Estimate("the trees' importances", _total_gains)
    if hasattr(type(predictor), "feature_importances_"):
        return Estimate("the trees' importances", _importances)
    return None


def _total_gains(trained: Trained, _: Context) -> Floats:
    library = library_of(trained.predictor)
    assert library is not None
    gains = library.total_gains(trained.predictor)
    return trained.per_column(gains / (gains.sum() or 1))


def _importances(trained: Trained, _: Context) -> Floats:
    return trained.per_column(trained.predictor.feature_importances_)
