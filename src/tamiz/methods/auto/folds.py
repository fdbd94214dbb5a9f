"""The default method's trainings in the folds: their held-out scores, and their rankings."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tamiz.data.rows import Fold, Rows
from tamiz.data.target import Target
from tamiz.engine.space import SearchSpace, largest_affordable
from tamiz.engine.ties import descending
from tamiz.methods.auto.models import Model, Poll
from tamiz.utils.arrays import Bools, Floats, Ints, centred_ranks

_NEGLIGIBLE_WORTH = 0.01
_FEW_GROUPS = 30


@dataclass(frozen=True, eq=False)
class Trials:
    """All that a fold's training needs, as one argument that a cluster's workers get once.

    The rows of a series are in time order.
    `place` gives each column's number for the models, or -1 if no fold's screen let it through.
    """

    models: Mapping[str, Model]
    place: Ints
    folds: list[Fold]
    target: Target
    rows: Rows

    def run(
        self,
        name: str,
        number: int | None,
        columns: Ints,
        n_rounds: int = 0,
        poll: Poll = lambda: None,
    ) -> dict[str, Any]:
        """Train in a fold, or on all rows. The answer is plain values, for the checkpoint."""
        everything = np.arange(self.rows.count)
        train, test = (everything, everything[:0]) if number is None else self.folds[number]
        known = self.place[columns] >= 0
        found = self.models[name].train(self.place[columns[known]], (train, test), n_rounds, poll)
        worth, confirmed = np.zeros((2, len(columns)))
        worth[known], confirmed[known] = found.worth, found.confirmed
        answer = {
            "worth": worth.tolist(),
            "confirmed": confirmed.tolist(),
            "n_rounds": found.n_rounds,
        }
        if not len(test):
            return answer
        return answer | {
            "score": self.score(found.predictions, test),
            "losses": (found.losses * self.rows.row_weights[test]).tolist(),
            "evidence": self._evidence(found.predictions, test),
        }

    @property
    def scoring(self) -> str:
        """scikit-learn's name for `score`."""
        return {0: "r2", 2: "roc_auc"}.get(self.target.n_classes, "roc_auc_ovr")

    def score(self, predictions: Floats, test: Ints) -> float:
        """R2, or the mean over the classes of ROC AUC against the rest.

        R2 is of the variance in all rows, since that of a few test rows is erratic. A series is
        judged by each span's own, which a trend does not swell.
        """
        y, weights = self.target.values[test], self.rows.row_weights[test]
        if not self.target.is_classification:
            rows = slice(None) if self.rows.time is None else test
            values, shares = self.target.values[rows], self.rows.row_weights[rows]
            errors, spread = y - predictions[0], values - np.average(values, weights=shares)
            unit = np.ptp(values)
            variance = np.average((spread / unit) ** 2, weights=shares)
            return float(1 - np.average((errors / unit) ** 2, weights=weights) / variance)
        codes = np.arange(self.target.n_classes)[-len(predictions) :]
        areas = [_area(predictions[at], y == code, weights) for at, code in enumerate(codes)]
        return float(np.nanmean(areas))

    def chance_score(self) -> float:
        """The mean held-out score of a constant prediction."""
        if self.target.is_classification or not self.folds:
            return 0.5 if self.folds else math.nan
        y, weights = self.target.values, self.rows.row_weights
        means = [np.average(y[train], weights=weights[train]) for train, _ in self.folds]
        pairs = zip(means, self.folds, strict=True)
        return float(np.mean([self.score(np.array([mean]), test) for mean, (_, test) in pairs]))

    def _evidence(self, predictions: Floats, test: Ints) -> list[tuple[float, float]]:
        """Rank covariances of predictions and target, each with its variance if they are unrelated.

        The first counts each group once, so it cannot pass the root of their number in standard
        errors. Where they are few, a second is of the differences within the groups.
        """
        y, rows = self.target.values[test], self.rows.take(test)
        codes = np.arange(self.target.n_classes)[-len(predictions) :, None]
        truth = (y == codes if self.target.is_classification else y[None]).astype(np.float64)
        if rows.time is not None and rows.forecasts and not self.target.is_classification:
            # Two series that both drift would seem related, and their changes do not.
            predictions, truth = np.diff(predictions), np.diff(truth)
        guessed, real = centred_ranks(predictions), centred_ranks(truth)
        products = (guessed * real).sum(axis=0)
        if rows.time is not None:
            return [_serial_covariance(guessed, real)]
        if rows.groups is None:
            variance = ((guessed @ guessed.T) * (real @ real.T)).sum() / (len(test) - 1)
            return [(float(products.sum()), float(variance))]
        evidence = [(float(products.sum()), float((np.bincount(rows.units, products) ** 2).sum()))]
        if self.rows.n_units < _FEW_GROUPS:
            members = [np.flatnonzero(rows.units == unit) for unit in range(rows.n_units)]
            within = (
                np.hstack([centred_ranks(values[:, own]) for own in members])
                for values in (predictions, truth)
            )
            evidence.append(_serial_covariance(*within))
        return evidence


def _serial_covariance(first: Floats, second: Floats) -> tuple[float, float]:
    """With its variance by Bartlett's formula: the mean square of the covariances at all lags."""
    length = first.shape[1]
    spectra = [np.fft.rfft(own, 2 * length) for own in (first, second)]
    by_lag = np.fft.irfft((spectra[0] * spectra[1].conj()).sum(axis=0))
    return float((first * second).sum()), float(by_lag @ by_lag / length)


def _area(values: Floats, inside: Bools, weights: Floats) -> float:
    """The area under the ROC curve, with ties counted as halves."""
    places = np.unique(values, return_inverse=True)[1]
    cases, others = (np.bincount(places, weights * own) for own in (inside, ~inside))
    n_pairs = cases.sum() * others.sum()
    return float(cases @ (np.cumsum(others) - others / 2) / n_pairs) if n_pairs else math.nan


class Ranking:
    """The units of a space from the most useful to the least, as an elimination has them so far."""

    def __init__(self, space: SearchSpace, worth: Floats) -> None:
        self.space = space
        self.worth = np.zeros(space.n_columns)
        self.order = space.units
        self.update(np.arange(space.n_columns), worth)

    def update(self, columns: Ints, worth: Floats) -> None:
        """Rank the units of the columns just trained on, ahead of all that were dropped before."""
        self.worth[columns] = worth
        is_inside = np.isin(self.order, columns)
        inside = self.order[is_inside]
        merits = self.space.unit_means(self.worth)[inside]
        scale = np.abs(merits).max(initial=0) or 1.0
        self.order = np.concatenate([inside[descending(merits / scale)], self.order[~is_inside]])

    def best(self, size: int) -> Ints:
        """The best columns, about so many; within the limits, if that size can be."""
        space, orders = self.space, [self.order]
        if size > largest_affordable(space):
            space = replace(space, max_size=space.n_columns, max_cost=math.inf)
        worth = np.bincount(space.unit_of, self.worth.clip(0), space.n_columns)
        if space.max_cost < math.inf:
            prices = np.maximum(space.unit_costs[self.order], 1e-300)
            orders.append(
                self.order[
                    np.argsort(-np.log(worth[self.order] + 1e-300) + np.log(prices), kind="stable")
                ]
            )
        units = max((space.fill(order, size) for order in orders), key=lambda own: worth[own].sum())
        return np.array(space.subset(units), np.int64)

    def n_needed(self, columns: Ints) -> int:
        """How many of some columns hold all but a trifle of their worth."""
        totals = np.cumsum(np.sort(self.worth[columns].clip(0)))
        return int((totals > _NEGLIGIBLE_WORTH * totals[-1]).sum())
