"""`HistGradientBoostingClassifier` and `HistGradientBoostingRegressor`, on folds binned once.

A column's bins do not depend on the other columns, and nor do the rows that early stopping holds
out. So scikit-learn chooses both once for each fold, and compiled code grows every subset's trees.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import train_test_split
from sklearn.utils.class_weight import compute_sample_weight

from tamiz.data.preprocessing import commonest_levels
from tamiz.data.table import Table
from tamiz.data.targets.losses import usual_loss
from tamiz.models.boosting import MISSING, BinnedTable, Boosted, Settings, boost
from tamiz.models.incremental.base import (
    Declining,
    EncodedFold,
    FastModel,
    Job,
    Trained,
    Unsupported,
    native_categories,
    require,
)
from tamiz.utils.arrays import Floats, Ints

_MOST_ROWS_WITHOUT_EARLY_STOPPING = 10_000


class Boosting(FastModel):
    has_exact_ties = True

    def __init__(self, estimator: Any, table: Table) -> None:
        require(estimator, loss=("squared_error", "log_loss"), class_weight=(None, "balanced"))
        require(estimator, max_features=(1.0,), monotonic_cst=(None,), interaction_cst=(None,))
        require(estimator, categorical_features=("from_dtype", None), verbose=(0,))
        if _stops_early(estimator, table.n_rows):
            require(estimator, scoring=("loss",))
        try:
            estimator._validate_params()
        except ValueError as error:
            raise Unsupported("scikit-learn refuses the model's parameters") from error
        self.estimator = estimator
        self.output = "decision" if is_classifier(estimator) else "value"
        self.is_weighted = table.weights is not None
        self.categories = native_categories(estimator, table)

    def train(self, fold: EncodedFold) -> Trained:
        try:
            return self.bin(fold)
        except ValueError:  # as when a class has too few rows for early stopping
            return Declining()

    def bin(self, fold: EncodedFold) -> "BinnedFold":
        """Raises scikit-learn's error for a fold that it refuses."""
        return BinnedFold(self.estimator, fold, self.is_weighted)


def _stops_early(estimator: Any, n_rows: int) -> bool:
    if estimator.early_stopping == "auto":
        return n_rows > _MOST_ROWS_WITHOUT_EARLY_STOPPING
    return bool(estimator.early_stopping)


class BinnedFold(Trained):
    """One fold as scikit-learn would bin and split it: its training rows, then its test rows."""

    def __init__(self, estimator: Any, fold: EncodedFold, is_weighted: bool) -> None:
        n_train, n_test = len(fold.y), fold.test.shape[1]
        self.settings = Settings.of(estimator)
        self.n_classes = fold.n_outputs if is_classifier(estimator) else 0
        self.y, self.weights = fold.y, fold.weights
        if getattr(estimator, "class_weight", None) is not None:
            self.weights = self.weights * compute_sample_weight(estimator.class_weight, fold.y)
        # The rules for thresholds change between versions of scikit-learn, so they are read from a
        # stump. It refuses a column with no known value, which is as good as a constant.
        known = np.where(np.isnan(fold.train).all(axis=1, keepdims=True), 0.0, fold.train)
        stump = clone(estimator).set_params(max_iter=1, max_depth=1)
        stump.fit(known.T, fold.y, sample_weight=fold.weights if is_weighted else None)
        self.binned = _bin(fold, stump._bin_mapper.bin_thresholds_, estimator.max_bins)
        self.train_rows, self.test_rows = np.arange(n_train), n_train + np.arange(n_test)
        self.stop_rows = self.train_rows if _stops_early(estimator, n_train) else None
        if self.stop_rows is not None and estimator.validation_fraction is not None:
            self.train_rows, self.stop_rows = train_test_split(
                self.train_rows,
                test_size=estimator.validation_fraction,
                stratify=fold.y if self.n_classes else None,
                random_state=stump._random_seed,
            )

    def fit(self, columns: Ints, poll: Callable[[], None] = lambda: None) -> Boosted:
        return boost(
            self.binned,
            columns,
            usual_loss(self.y, self.weights, self.n_classes),
            self.train_rows,
            self.test_rows,
            self.settings,
            stop_rows=self.stop_rows,
            poll=poll,
        )

    def jobs(self, subset: Ints, candidates: Ints, adding: bool, out: Floats) -> list[Job]:
        return [
            partial(self._predict, np.setxor1d(subset, candidate), outputs)
            for candidate, outputs in zip(candidates, out, strict=True)
        ]

    def seconds(self, subset: Ints) -> float:
        n_trees = self.settings.max_iter * (self.n_classes if self.n_classes > 2 else 1)
        return 2e-9 * n_trees * (len(subset) + 10) * (len(self.y) + 4000)

    def _predict(self, columns: Ints, out: Floats) -> None:
        write_outputs(self.fit(columns).raw, out)


def write_outputs(raw: Floats, out: Floats) -> None:
    """Raw predictions as a `FastModel` gives them: of two classes, the first has log odds 0."""
    out[0] = 0.0
    out[-len(raw) :] = raw


def _bin(fold: EncodedFold, thresholds: list[Floats], max_levels: int) -> BinnedTable:
    codes = np.empty((len(fold.train), len(fold.y) + fold.test.shape[1]), np.uint8)
    n_codes = np.empty(len(codes), np.int64)
    for column, cuts in enumerate(thresholds):
        values = np.concatenate([fold.train[column], fold.test[column]])
        if fold.categories[column]:
            levels = commonest_levels(fold.train[column], fold.weights, max_levels)
            bins, is_known = np.searchsorted(levels, values), np.isin(values, levels)
            n_codes[column] = len(levels) + 1
        else:
            bins, is_known = np.searchsorted(cuts, values), ~np.isnan(values)
            n_codes[column] = len(cuts) + 2
        codes[column] = np.where(is_known, bins + 1, MISSING)
    return BinnedTable(codes, n_codes, fold.categories)
