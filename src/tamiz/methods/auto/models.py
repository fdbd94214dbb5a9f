"""The default method's two models. Each trains on some columns, and says what they are worth."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr, expit, logsumexp, ndtri, softmax

from tamiz.data.preprocessing import Encoding
from tamiz.data.rows import Fold
from tamiz.data.standardise import standardise
from tamiz.data.table import Table
from tamiz.models.boosting import Boosted, Settings, bin_table, boost
from tamiz.utils.arrays import Floats, Ints, spans_of, spread_over

Poll = Callable[[], None]

_MANY_LEVELS, _MOST_CHECKED = 12, 10
_FEW_PAIRED, _MOST_PAIRED, _MOST_PAIR_ROWS, _PAIR_RISK = 30, 1000, 1500, 0.001
_LEAST_PROGRESS = 0.002  # of the loss of a constant, in the rounds that boosting waits
_MOST_RIDGE_SIDE, _MOST_SWEPT = 1000, 160
_NEARLY_ALL_VARIANCE = 0.99


class Training(NamedTuple):
    """Predictions (outputs by test rows), a worth for each column, and the boosting rounds run.

    `losses` are the model's own, by test row. `confirmed` is the part of each worth that holds
    on the test rows, where that was checked.
    """

    predictions: Floats
    losses: Floats
    worth: Floats
    confirmed: Floats
    n_rounds: int = 0


class Model(ABC):
    """A model on one table, which it prepares once without looking at the target."""

    name: ClassVar[str]

    @abstractmethod
    def train(self, columns: Ints, fold: Fold, n_rounds: int, poll: Poll) -> Training:
        """`n_rounds` is for a fold with no test rows, on which boosting could stop."""


class Trees(Model):
    """Histogram gradient boosting. A column is worth the total gain of its splits."""

    name = "boosted trees"

    def __init__(self, table: Table, poll: Poll) -> None:
        n_rows = table.n_rows
        self.binned = bin_table(table, max_bins=int(np.clip(n_rows // 8, 12, 48)), poll=poll)
        self.y, self.n_classes = table.target.values, table.target.n_classes
        self.weights = table.row_weights / table.row_weights.mean()
        self.has_many_levels = table.nominal & (self.binned.n_codes > _MANY_LEVELS)
        n_outputs = self.n_classes if self.n_classes > 2 else 1
        constant_loss = (
            entr(np.bincount(self.y) / n_rows).sum() if self.n_classes else self.y.var() / 2
        )
        self.settings = Settings(
            learning_rate=0.2 if n_outputs == 1 else 0.35,
            max_iter=int(np.clip(300 // n_outputs, 12, 120)),
            max_leaf_nodes=int(np.clip(n_rows // 60, 4, 12)),
            min_samples_leaf=int(np.clip(n_rows // 15, 1, 10)),
            l2_regularization=2.0,
            n_iter_no_change=6,
            tol=_LEAST_PROGRESS * constant_loss,
            keep_best=False,
            cat_l2=10.0,
            min_category_rows=float(np.clip(n_rows // 30, 1, 10)),
        )

    def train(self, columns: Ints, fold: Fold, n_rounds: int, poll: Poll) -> Training:
        train, test = fold
        # Drawing columns for each tree is quicker, and spreads the gain over those that are alike.
        share = min(max(8 / len(columns), min(0.5, 5 / math.sqrt(len(columns)))), 1.0)
        settings = replace(self.settings, max_features=share)
        if not len(test):
            settings = replace(settings, max_iter=n_rounds)
        model = boost(
            self.binned, columns, self.y, self.weights, train, test, settings,
            n_classes=self.n_classes, stop_rows=test if len(test) else None, poll=poll,
        )  # fmt: skip
        raw = model.raw - logsumexp(model.raw, axis=0) if self.n_classes > 2 else model.raw
        paired = self._pair_gains(model, train)
        worth, confirmed = model.gains + paired, self._confirmed(model, fold) + paired
        return Training(raw, self._losses(model.raw, test), worth, confirmed, model.n_iter)

    def _pair_gains(self, model: Boosted, train: Ints) -> Floats:
        """By column, the gain of its best pair, if that is beyond chance and beyond either alone.

        Trees grow one split at a time, so among many columns they find XOR only by luck, and among
        few they credit it all to the second split. The product of two columns' ranks shows it: in
        what the trees left unexplained, and in the target.
        """
        count, rows = len(model.columns), train[spread_over(len(train), _MOST_PAIR_ROWS)]
        gains, least = np.zeros(count), ndtri(_PAIR_RISK / count**2) ** 2
        # A pair's squared z is at most the number of rows, and about half of that for a clean XOR.
        if not 2 < count <= _MOST_PAIRED or len(rows) < 2 * least:
            return gains
        raw, y = model.raw_for(rows), self.y[rows]
        fitted, curvature = raw[0], 1.0
        if self.n_classes:  # the commonest class, against the rest
            code = np.bincount(y).argmax() if self.n_classes > 2 else 1
            fitted = softmax(raw, axis=0)[code] if self.n_classes > 2 else expit(raw[0])
            y = (y == code).astype(np.float64)
            curvature = max(y.var(), 1e-9)
        ranks = self.binned.take(model.columns, rows).astype(np.float32)
        ranks -= ranks.mean(axis=1, keepdims=True)
        for values in (y - fitted, y)[: 1 + (count <= _FEW_PAIRED)]:
            best = _best_products(ranks, (values - values.mean()) * self.weights[rows])
            gains = np.maximum(gains, (best > least) * best * values.var())
        return np.asarray(gains * len(train) / len(rows) / curvature / self.settings.learning_rate)

    def _losses(self, raw: Floats, rows: Ints) -> Floats:
        """By row, half the squared error, or the log loss."""
        y = self.y[rows]
        if not self.n_classes:
            return np.asarray((raw[0] - y) ** 2 / 2)
        if self.n_classes == 2:
            return np.asarray(np.logaddexp(0, raw[0] * (1 - 2 * y)))
        return np.asarray(logsumexp(raw, axis=0) - raw[y, np.arange(len(y))])

    def _confirmed(self, model: Boosted, fold: Fold) -> Floats:
        """A category of many levels can fit any noise, so its gain counts only as far as shuffling
        it raises the loss on the test rows."""
        (train, test), gains = fold, model.gains.copy()
        suspects = np.flatnonzero(self.has_many_levels[model.columns] & (gains > 0))
        if not (len(suspects) and len(test)):
            return gains
        donors, intact = np.random.default_rng(0).permutation(test), self._losses(model.raw, test)
        # A split lowers the training rows' loss by about its gain times the learning rate.
        as_gain = len(train) / self.settings.learning_rate
        for at in suspects[np.argsort(-gains[suspects])[:_MOST_CHECKED]]:
            shuffled = self._losses(model.raw_for(test, int(model.columns[at]), donors), test)
            gains[at] = np.average(shuffled - intact, weights=self.weights[test]) * as_gain
        return gains


def _best_products(centred: NDArray[np.float32], residuals: Floats) -> Floats:
    """By column, the highest squared z of the residuals with its product with another column.

    A product counts only if it tells twice as much as either column, or its square, does.
    """
    weighted = centred * residuals.astype(np.float32)
    squares = weighted**2
    of_products = (weighted @ centred.T) ** 2 / np.maximum(squares @ (centred**2).T, 1e-30)
    alone = weighted.sum(axis=1) ** 2 / np.maximum(squares.sum(axis=1), 1e-30)
    alone = np.maximum(alone, of_products.diagonal())
    of_products[of_products <= 2 * np.maximum.outer(alone, alone)] = 0
    return np.asarray(of_products.max(axis=1), np.float64)


class Ridge(Model):
    """Ridge regression on standardised numbers and indicators, of the target or of its classes.

    Generalised cross-validation within the training rows sets the penalty.
    """

    name = "ridge regression"

    def __init__(self, table: Table, poll: Poll) -> None:
        inputs, widths = [], []
        for some in table.block_slices():
            poll()
            own, owners = _inputs(table.block(some), table.n_levels[some], table.row_weights)
            inputs.append(own)
            widths.append(np.bincount(owners))
        self.inputs = np.concatenate(inputs)
        self.starts = np.append(0, np.cumsum(np.concatenate(widths)))
        target = table.target
        if target.is_classification:
            self.outputs = np.eye(target.n_classes)[int(target.n_classes == 2) :, target.values]
        else:
            self.outputs = target.values[None]
        self.weights = table.row_weights / table.row_weights.mean()
        # Least squares on indicators of classes does worse than it looks when barely penalised.
        self.penalties = np.logspace(-3 if target.is_classification else -7, 2, 28)

    def train(self, columns: Ints, fold: Fold, n_rounds: int, poll: Poll) -> Training:
        train, test = fold
        own, widths = spans_of(self.starts, columns), np.diff(self.starts)[columns]
        owners = np.repeat(np.arange(len(columns)), widths)
        shares = self.weights[train] / self.weights[train].sum()
        inputs = self.inputs[own]
        X, Y = inputs.take(train, axis=1), self.outputs.take(train, axis=1)
        x_means, y_means = X @ shares, Y @ shares
        X, Y = (
            (own - mean[:, None]) * np.sqrt(shares) for own, mean in ((X, x_means), (Y, y_means))
        )
        used = np.arange(len(X))
        if min(X.shape) > _MOST_RIDGE_SIDE:
            used = np.sort(np.argsort(-((X @ Y.T) ** 2).sum(axis=1))[:_MOST_RIDGE_SIDE])
            X = X[used]
        poll()
        slopes, inverse, noise = self._solve(X, Y)
        predictions = slopes.T @ (inputs[used].take(test, axis=1) - x_means[used, None])
        owners = owners[used]
        if inverse is None:
            worth = np.bincount(owners, (slopes**2).sum(axis=1), len(columns)).astype(np.float64)
        else:
            rises, order = _backward_rises(inverse, slopes.copy())
            # An input outranks all that went before it. Many inputs must also beat their luck.
            ranked = np.empty(len(rises))
            ranked[order] = np.maximum.accumulate(rises[order]) * (1 + 1e-9 * np.arange(len(order)))
            counts = np.bincount(owners, minlength=len(columns))
            totals = np.bincount(owners, np.where(counts[owners] == 1, ranked, rises), len(columns))
            worth = totals.astype(np.float64) - 2 * noise * (counts - 1)
        predictions += y_means[:, None]
        return Training(
            predictions, ((predictions - self.outputs[:, test]) ** 2).sum(axis=0), worth, worth
        )

    def n_directions(self) -> int:
        """How many principal components hold nearly all of the inputs' variance."""
        centred = self.inputs - self.inputs.mean(axis=1, keepdims=True)
        totals = np.cumsum(np.linalg.svd(centred, compute_uv=False) ** 2)
        return int(np.searchsorted(totals, _NEARLY_ALL_VARIANCE * totals[-1])) + 1

    def _solve(self, X: Floats, Y: Floats) -> tuple[Floats, Floats | None, float]:
        """The slopes (inputs by outputs); where it is small, the inverse of the penalised Gram
        matrix; and what one useless input would add to the fit."""
        n_inputs, n_rows = X.shape
        is_wide = n_inputs > max(n_rows, _MOST_SWEPT)
        values, vectors = np.linalg.eigh(X.T @ X if is_wide else X @ X.T)
        values = np.maximum(values, 0)
        along = vectors.T @ (Y.T if is_wide else X @ Y.T)
        shrunk = 1 / (values + self.penalties[:, None])
        fitted = values * shrunk
        explained = (2 - fitted) * (fitted if is_wide else shrunk) @ (along**2).sum(axis=1)
        residual = np.maximum((Y**2).sum() - explained, 0)
        # Charging a little more for each degree of freedom keeps a wide fit from interpolating.
        freedom = np.maximum(n_rows - 1 - 1.2 * fitted.sum(axis=1), 1e-9)
        best = int(np.argmin((residual + 1e-12 * (Y**2).sum()) / freedom**2))
        solved = vectors @ (shrunk[best][:, None] * along)
        inverse = (vectors * shrunk[best]) @ vectors.T if n_inputs <= _MOST_SWEPT else None
        return X @ solved if is_wide else solved, inverse, residual[best] / max(freedom[best], 1)


def _inputs(block: Floats, n_levels: Ints, weights: Floats) -> tuple[Floats, Ints]:
    """Standardised inputs for some columns, with an indicator of missing values, and their columns.

    Indicators of levels keep their own scale, so that a rare level is shrunk the most.
    """
    encoding, is_missing = Encoding.learn(block, n_levels, weights), np.isnan(block)
    incomplete = np.flatnonzero(is_missing.any(axis=1))
    inputs = np.concatenate([encoding.apply(block), is_missing[incomplete]])
    owners = np.concatenate([encoding.owners, incomplete])
    is_level = np.concatenate([n_levels[encoding.owners] > 2, np.zeros(len(incomplete), bool)])
    scaled = inputs[~is_level]
    standardise(scaled, weights)
    inputs[~is_level] = scaled
    inputs[is_level] *= 2
    order = np.argsort(owners, kind="stable")
    return inputs[order], owners[order]


def _backward_rises(inverse: Floats, slopes: Floats) -> tuple[Floats, Ints]:
    """Drop the least useful input again and again, refitting exactly, which overwrites both.

    Returns each input's rise in the penalised error when it went, and the order in which they
    went. Of two inputs that replace each other, the second to go has the worth of both.
    """
    rises, order = np.empty(len(inverse)), np.empty(len(inverse), np.int64)
    gone = np.zeros(len(inverse))
    for step in range(len(inverse)):
        now = np.einsum("ij,ij->i", slopes, slopes) / np.maximum(inverse.diagonal(), 1e-300)
        order[step] = weakest = np.argmin(np.where(gone, np.inf, now))
        rises[weakest], gone[weakest] = now[weakest], 1
        column = inverse[weakest] / max(inverse[weakest, weakest], 1e-300)
        slopes -= column[:, None] * slopes[weakest]
        inverse -= column[:, None] * inverse[weakest]
    return rises, order
