"""The boosted trees. A column is worth the total gain of its splits."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from tamiz.data.table import Table
from tamiz.data.targets.losses import Loss
from tamiz.models.boosting import MAX_BINS, BinnedTable, Boosted, Settings, bin_table, boost
from tamiz.models.learners.base import Fit, Learner, Poll, Split, never_stop
from tamiz.utils.arrays import Floats, Ints, centred_ranks, spread_over

_MANY_LEVELS, _MOST_CHECKED = 12, 10
_FEW_PAIRED, _MOST_PAIRED, _MOST_PAIR_ROWS, _PAIR_RISK = 30, 1000, 1500, 0.001
_MOST_SPARSE_CELLS = 1 << 24  # that are binned at a time, since bins are dense
_RATE, _ROWS_AT_RATE, _HIGHEST_RATE = 0.12, 6000, 0.25
_LEAST_PROGRESS = 0.0005  # of the loss of a constant, in the rounds that boosting waits


class Trees(Learner):
    """Histogram gradient boosting, with trees that are small where the rows are few."""

    name = "boosted trees"

    def __init__(self, table: Table, loss: Loss, poll: Poll = never_stop) -> None:
        super().__init__(table, loss)
        self._known = np.flatnonzero(loss.weights)
        n_rows, constant = len(self._known), loss.constant()
        self._n_bins = int(np.clip(n_rows // 8, 12, 48))
        self._binned = None
        if table.is_sparse and n_rows * table.n_columns > _MOST_SPARSE_CELLS:
            self.most_columns = max(_MOST_SPARSE_CELLS // n_rows, _MOST_PAIRED)
        else:
            self._binned = bin_table(table, self._known, self._n_bins, poll=poll)
        # Of a category with more levels than bins, the commonest would be a small and noisy part.
        self._is_binned = table.n_levels <= MAX_BINS
        self._n_outputs, self._constant_loss = len(constant), loss.mean(loss.repeated(constant))
        # Small steps guard against noise, of which many rows have less. Many outputs cannot wait.
        rate = _RATE * math.sqrt(max(n_rows / _ROWS_AT_RATE, 1))
        self._rate = min(rate, _HIGHEST_RATE) if len(constant) == 1 else _HIGHEST_RATE

    def _settings(self, n_rows: int, n_inputs: int, n_rounds: int | None) -> Settings:
        most = int(np.clip(600 // self._n_outputs, 16, 250))
        # Drawing inputs for each tree spreads the gain over those alike, which steadies the choice
        # among them on few rows. On many it only adds noise, and saves time where inputs are many.
        n_drawn = max(np.clip(n_rows / 50, 8, 32), min(n_inputs / 2, 5 * math.sqrt(n_inputs)))
        return Settings(
            learning_rate=self._rate,
            max_iter=most if n_rounds is None else n_rounds,
            max_leaf_nodes=int(np.clip(n_rows // 45, 4, 16)),
            min_samples_leaf=int(np.clip(n_rows // 12, 1, 10)),
            l2_regularization=2.0,
            max_features=min(n_drawn / n_inputs, 1.0),
            n_iter_no_change=8,
            tol=_LEAST_PROGRESS * self._constant_loss,
            cat_l2=10.0,
            min_category_rows=float(np.clip(n_rows // 100, 1, 10)),
        )

    def train(
        self, columns: Ints, split: Split, n_rounds: int | None = None, poll: Poll = never_stop
    ) -> Fit:
        binned, owners = self._inputs(columns, split)
        loss, width = self.loss.take(split.rows), len(owners)
        train, test = np.split(np.arange(len(loss.weights)), [len(split.train)])
        settings = self._settings(len(train), width, n_rounds)
        model = boost(
            binned, np.arange(width), loss, train, test, settings,
            stop_rows=test if n_rounds is None else None, poll=poll,
        )  # fmt: skip
        paired = self._pair_gains(model, loss, train)
        worth, confirmed = (
            np.bincount(owners, gains + paired, len(columns)).astype(np.float64)
            for gains in (model.gains, self._confirmed(model, loss, train, test))
        )
        return Fit(model.raw, worth, confirmed, model.n_iter)

    def _inputs(self, columns: Ints, split: Split) -> tuple[BinnedTable, Ints]:
        """The split's rows of some columns and of their statistics, and whose each input is."""
        statistics, of_statistics = split.statistics_of(columns)
        places = np.flatnonzero(self._is_binned[columns])
        plain, count = columns[places], len(statistics)
        if (whole := self._binned) is None:
            whole = bin_table(self.table.select(plain), self._known, self._n_bins)
            plain = np.arange(len(plain))
        bins = ((centred_ranks(statistics) + 0.5) * self._n_bins + 1).astype(np.uint8)
        binned = BinnedTable(
            np.vstack([whole.take(plain, split.rows), bins]),
            np.append(whole.n_codes[plain], np.full(count, self._n_bins + 1)),
            np.append(whole.nominal[plain], np.zeros(count, bool)),
        )
        return binned, np.append(places, of_statistics)

    def _pair_gains(self, model: Boosted, loss: Loss, train: Ints) -> Floats:
        """By input, the gain of its best pair, if that is beyond chance and beyond either alone.

        Trees grow one split at a time, so among many columns they find XOR only by luck, and among
        few they credit it all to the second split. The product of two columns' ranks shows it: in
        what the trees left unexplained, and in the target.
        """
        count, rows = len(model.columns), train[spread_over(len(train), _MOST_PAIR_ROWS)]
        gains, least = np.zeros(count), ndtri(_PAIR_RISK / count**2) ** 2
        # A pair's squared z is at most the number of rows, and about half of that for a clean XOR.
        if not 2 < count <= _MOST_PAIRED or len(rows) < 2 * least:
            return gains
        loss = loss.take(rows)
        of_target, hessians = loss.derivatives(loss.repeated(model.baseline))
        output = np.square(of_target).sum(axis=1).argmax()
        unexplained = loss.derivatives(model.raw_for(rows))[0]
        ranks = model.binned.take(model.columns, rows).astype(np.float32)
        ranks -= ranks.mean(axis=1, keepdims=True)
        for errors in (unexplained[output], of_target[output])[: 1 + (count <= _FEW_PAIRED)]:
            best = _best_products(ranks, errors - errors.mean())
            gains = np.maximum(gains, (best > least) * best * errors.var())
        curvature = max(hessians[output].mean(), 1e-9) * self._rate
        return np.asarray(gains * len(train) / len(rows) / curvature)

    def _confirmed(self, model: Boosted, loss: Loss, train: Ints, test: Ints) -> Floats:
        """A category of many levels can fit any noise, so its gain counts only as far as shuffling
        it raises the loss on the test rows."""
        gains, binned = model.gains.copy(), model.binned
        suspects = np.flatnonzero(binned.nominal & (binned.n_codes > _MANY_LEVELS) & (gains > 0))
        if not (len(suspects) and loss.weights[test].any()):
            return gains
        donors, held_out = np.random.default_rng(0).permutation(test), loss.take(test)
        # A split lowers the training rows' loss by about its gain times the learning rate.
        as_gain = loss.weights[train].sum() / self._rate
        for suspect in suspects[np.argsort(-gains[suspects])[:_MOST_CHECKED]].tolist():
            rise = held_out.mean(model.raw_for(test, suspect, donors)) - held_out.mean(model.raw)
            gains[suspect] = rise * as_gain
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
