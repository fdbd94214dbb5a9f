"""`LogisticRegression` with an L2 penalty, updated a column at a time.

The subset is fitted by Newton's method. Each candidate starts from that solution and its inverse
Hessian, so that its first step is Newton's, and goes on by the cheaper steps of BFGS.

Coefficients have a row for the intercept and for each column, and an entry for each class but the
first. A Hessian is in the order of those entries.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from tamiz.data.table import Table
from tamiz.models.incremental.base import EncodedFold, Trained, Unsupported, require
from tamiz.models.incremental.linalg import SMALL_SIDE, centre_all, from_mean
from tamiz.models.incremental.linear import (
    Step,
    Stepping,
    SteppingModel,
    level_ties,
    number,
    predict_linear,
)
from tamiz.models.incremental.logistic_kernels import Loss, minimise
from tamiz.utils.arrays import Bools, Floats, Ints

_MOST_HESSIANS, _MOST_STEPS = 30, 60
_AMPLE_ITERATIONS, _MOST_EXCESS_LOSS = 1000, 1e-4
# All but liblinear, which penalises the intercept too.
_SOLVERS = (
    "auto", "lbfgs", "newton-cd", "newton-cd-gram", "newton-cg", "newton-cholesky", "sag", "saga",
)  # fmt: skip


class Logistic(SteppingModel):
    output = "decision"

    def __init__(self, estimator: Any, table: Table) -> None:
        require(estimator, solver=_SOLVERS, dual=("deprecated", False))
        require(estimator, penalty=("deprecated", "l2"), l1_ratio=(0, None))
        require(estimator, multi_class=("deprecated", "auto"), fit_intercept=(True,))
        require(estimator, class_weight=(None, "balanced"))
        # To stop sooner than by default is a way to regularise, which the optimum would ignore.
        tol = number(estimator, "tol", high=1e-4)
        max_iter = number(estimator, "max_iter", low=100)
        if getattr(estimator, "C", "deprecated") == "deprecated":  # from scikit-learn 1.10 on
            self.strength = number(estimator, "alpha", low=1e-300)
        else:
            require(estimator, alpha=(1.0,))
            self.strength = 1 / number(estimator, "C", low=1e-300)
        self.is_balanced = estimator.class_weight is not None
        if self.is_balanced and table.weights is not None:
            raise Unsupported("no kernel joins class_weight='balanced' with sample_weight")
        # A gradient under `tol` leaves the mean loss within tol**2 / (2 * penalty) of its least,
        # for each coefficient. SAG stops by another rule.
        excess = tol**2 * table.row_weights.sum() / self.strength / 2
        is_thorough = max_iter >= _AMPLE_ITERATIONS and estimator.solver not in ("sag", "saga")
        self._converges_if_standardised = bool(is_thorough and excess <= _MOST_EXCESS_LOSS)

    def solver_may_fall_short(self, is_standardised: bool) -> bool:
        return not (is_standardised and self._converges_if_standardised)

    def train(self, fold: EncodedFold) -> Trained:
        weights = fold.weights
        if self.is_balanced:
            weights = len(fold.y) / fold.n_outputs / np.bincount(fold.y)[fold.y]
        return _LogOdds(fold, weights, self.strength)


class _Optimum(NamedTuple):
    """A fit of the design's rows `members`, with its chances on the training rows."""

    members: Ints
    coefficients: Floats
    chances: Floats
    inverse: Floats


class _LogOdds(Stepping[_Optimum]):
    """Logistic regression on one fold, as the log odds of each later class against the first."""

    def __init__(self, fold: EncodedFold, weights: Floats, strength: float) -> None:
        super().__init__(fold)
        train, means = centre_all(fold.train, weights)
        self._test = from_mean(fold, means)
        n_classes = fold.n_outputs
        # With more than two classes scikit-learn penalises a vector for each, and they sum to zero.
        penalty = np.eye(n_classes - 1) - (1 / n_classes if n_classes > 2 else 0)
        outcomes = (fold.y == np.arange(1, n_classes)[:, None]).astype(np.float64)
        design = np.vstack([train, np.ones(len(weights))])
        self._loss = Loss(design, outcomes, weights, strength * penalty)
        totals = np.bincount(fold.y, weights)
        self._prior_odds = np.log(totals[1:] / totals[0])

    def seconds(self, subset: Ints) -> float:
        n_odds, size = len(self._prior_odds), self.size(subset)
        return 5e-6 + 4e-9 * n_odds * (size + 10) * (len(self.fold.y) + n_odds * size)

    def solve(self, subset: Ints) -> _Optimum | None:
        coefficients = np.zeros((len(subset) + 1, len(self._prior_odds)))
        coefficients[0] = self._prior_odds
        if coefficients.size > SMALL_SIDE:
            return None
        members, flat = np.append(len(self.fold.train), subset), coefficients.reshape(1, -1)
        design = self._loss.design[members]
        # As many cheap steps between two Hessians as cost about the same as one.
        n_steps = 6 + coefficients.size // 8
        done, chances = minimise(self._loss, members[None], flat, np.empty((1, 0, 0)), 0)
        for _ in range(_MOST_HESSIANS):
            inverse = self._inverse_hessian(design, chances)
            if inverse is None:
                break
            if done[0]:
                return _Optimum(members, coefficients, chances, inverse)
            done, chances = minimise(self._loss, members[None], flat, inverse[None], n_steps)
        return None

    def predict(self, base: _Optimum, step: Step, out: Floats) -> Bools:
        fitted = np.repeat(base.coefficients[None], len(out), axis=0)
        added = np.zeros((len(step.moved) if step.adding else 0, len(self._prior_odds)))
        done, widths = np.zeros(len(out), bool), np.diff(step.bounds)
        for width in set(widths.tolist()):
            alike = np.flatnonzero(widths == width)
            spans = step.bounds[alike, None] + np.arange(width)
            with suppress(np.linalg.LinAlgError):  # they are fitted afresh below
                if step.adding:
                    done[alike], fitted[alike], added[spans] = self._add(base, step.moved[spans])
                else:
                    done[alike], fitted[alike] = self._remove(base, step.places[spans] + 1)
        for candidate in np.flatnonzero(~done).tolist():
            part = step.part(candidate)
            done[candidate] = self._refit(step, step.moved[part], fitted[candidate], added[part])
        shared = fitted[:, 1:].transpose(0, 2, 1).copy()
        predict_linear(shared, added.T.copy(), fitted[:, 0].copy(), step, self._test, out)
        level_ties(out)
        return ~done

    def _add(self, base: _Optimum, columns: Ints) -> tuple[Bools, Floats, Floats]:
        """Fit the subset with each row of `columns`: convergence, its coefficients, and theirs."""
        (n_models, width), (size, n_odds) = columns.shape, base.coefficients.shape
        design, added = self._loss.design[base.members], self._loss.design[columns]
        across = np.empty((n_models, width, n_odds, size, n_odds))
        within = np.empty((n_models, width, n_odds, width, n_odds))
        for k, other, curvature in self._curvatures(base.chances):
            weighted = added * curvature
            products = weighted.reshape(n_models * width, -1) @ design.T
            across[:, :, k, :, other] = across[:, :, other, :, k] = products.reshape(
                -1, width, size
            )
            block = weighted @ added.mT + self._loss.penalty[k, other] * np.eye(width)
            within[:, :, k, :, other] = within[:, :, other, :, k] = block
        # The inverse of a bordered matrix, by the Schur complement.
        n_old, n_new = size * n_odds, width * n_odds
        border = across.reshape(n_models, n_new, n_old)
        solved = (border.reshape(-1, n_old) @ base.inverse).reshape(border.shape)
        root = _inverse_root(within.reshape(n_models, n_new, n_new) - solved @ border.mT)
        update = np.concatenate([-root @ solved, root], axis=2)
        inverses = update.mT @ update
        inverses[:, :n_old, :n_old] += base.inverse
        members = np.hstack([np.tile(base.members, (n_models, 1)), columns])
        coefficients = np.zeros((n_models, size + width, n_odds))
        coefficients[:, :size] = base.coefficients
        done, _ = minimise(
            self._loss, members, coefficients.reshape(n_models, -1), inverses, _MOST_STEPS
        )
        return done, coefficients[:, :size], coefficients[:, size:]

    def _remove(self, base: _Optimum, places: Ints) -> tuple[Bools, Floats]:
        """Fit the subset without each row of `places`: convergence, and the coefficients.

        A removed coefficient stays in place at zero, held by zeros in the inverse Hessian.
        """
        n_models, n_odds = len(places), len(self._prior_odds)
        gone = (places[:, :, None] * n_odds + np.arange(n_odds)).reshape(n_models, -1)
        root = _inverse_root(base.inverse[gone[:, :, None], gone[:, None]])
        update, start = root @ base.inverse[gone], base.coefficients.ravel()
        flat = start - (update.mT @ (root @ start[gone, None]))[:, :, 0]
        inverses = base.inverse - update.mT @ update
        models = np.arange(n_models)[:, None]
        flat[models, gone] = inverses[models, gone] = inverses[models, :, gone] = 0.0
        members = np.tile(base.members, (n_models, 1))
        done, _ = minimise(self._loss, members, flat, inverses, _MOST_STEPS)
        return done, flat.reshape(n_models, -1, n_odds)

    def _refit(self, step: Step, moved: Ints, shared: Floats, added: Floats) -> bool:
        """Fit afresh a candidate that changes the model too much for the subset's Hessian."""
        kept = np.flatnonzero(~np.isin(step.subset, moved))
        optimum = self.solve(np.concatenate([step.subset[kept], moved[: len(added)]]))
        if optimum is not None:
            shared[:] = 0.0
            shared[np.append(0, kept + 1)], added[:] = np.split(
                optimum.coefficients, [len(kept) + 1]
            )
        return optimum is not None

    def _curvatures(self, chances: Floats) -> Iterator[tuple[int, int, Floats]]:
        """For each pair of classes, the second derivative of each row's loss."""
        for k in range(len(chances)):
            for other in range(k + 1):
                yield k, other, self._loss.weights * chances[k] * ((k == other) - chances[other])

    def _inverse_hessian(self, design: Floats, chances: Floats) -> Floats | None:
        size, n_odds = len(design), len(chances)
        hessian = np.empty((size, n_odds, size, n_odds))
        for k, other, curvature in self._curvatures(chances):
            scaled = design * np.sqrt(np.abs(curvature))
            block = scaled @ scaled.T if k == other else -(scaled @ scaled.T)
            block.flat[size + 1 :: size + 1] += self._loss.penalty[k, other]
            hessian[:, k, :, other] = hessian[:, other, :, k] = block
        lower, failed = lapack.dpotrf(hessian.reshape(size * n_odds, -1).T, lower=1, overwrite_a=1)
        if failed:
            return None
        root, _ = lapack.dtrtri(lower, lower=1, overwrite_c=1)
        inverse: Floats = root.T @ root
        return inverse


def _inverse_root(matrices: Floats) -> Floats:
    """For each positive definite matrix, an ``R`` for which ``R' R`` is its inverse."""
    return np.asarray(np.linalg.inv(np.linalg.cholesky(matrices)), np.float64)
