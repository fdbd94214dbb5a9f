"""What the linear models share: solve for a subset once, then update that for each candidate.

These loops stand in for BLAS, which may round the rows at the edge of a block differently: equal
test rows must get equal predictions, or ROC AUC would rank them.
"""

from abc import abstractmethod
from functools import partial
from numbers import Real
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from tamiz.data.table import Table
from tamiz.models.incremental.base import (
    Declining,
    EncodedFold,
    FastModel,
    Job,
    Trained,
    Unsupported,
    unsupported_parameter,
)
from tamiz.models.incremental.linalg import (
    OF_COLUMN,
    OF_TERMS,
    Factor,
    Scatter,
    Solutions,
    factor,
    solve_additions,
    solve_removals,
)
from tamiz.utils.arrays import Array, Bools, Floats, Ints
from tamiz.utils.jit import kernel

_TIED = 1e-10

Base = TypeVar("Base")


# Past this many columns and as many as the rows, scikit-learn is quicker at a single fit.
_MOST_FOR_ONE_FIT = 250
_MOST_DROPPED = 1e-6
_ROUNDING = 1e-13
_MOST_STRAYING = 1e-4


class Step(NamedTuple):
    """The moves of one job, in encoded columns.

    Attributes
    ----------
    subset : ndarray
        The encoded columns of the subset, ascending.
    candidates : ndarray
        As the caller numbers them.
    moved : ndarray
        The encoded columns of all candidates. Candidate ``c`` has those from ``bounds[c]`` up to
        ``bounds[c + 1]``.
    """

    subset: Ints
    candidates: Ints
    moved: Ints
    bounds: Ints
    adding: bool

    @property
    def places(self) -> Ints:
        """Where the columns to remove stand in the subset."""
        return np.searchsorted(self.subset, self.moved)

    def part(self, candidate: int) -> slice:
        """Where the encoded columns of a candidate, counted within the step, stand in `moved`."""
        return slice(self.bounds[candidate], self.bounds[candidate + 1])

    def totals(self, values: Array) -> Array:
        """For each candidate, the sum over its new subset of a value per encoded column."""
        of_moved = np.add.reduceat(values[self.moved], self.bounds[:-1])
        totals: Array = values[self.subset].sum() + (of_moved if self.adding else -of_moved)
        return totals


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
        return np.asarray(np.bincount(fold.y, fold.weights) / fold.weights.sum())
    return given if len(given) == fold.n_outputs else None


def predict_linear(
    shared: Floats, added: Floats, intercepts: Floats, step: Step, test: Floats, out: Floats
) -> None:
    """Fill `out` from coefficients laid out as in `Solutions`.

    A classifier has none for its first class, whose output is zero: the others are log odds.
    """
    _predict_linear(
        shared, added, intercepts, test[step.subset], test, step.moved, step.bounds, out
    )


@kernel(_nrt=False)
def _predict_linear(
    shared: Floats,
    added: Floats,
    intercepts: Floats,
    subset_test: Floats,
    test: Floats,
    moved: Ints,
    bounds: Ints,
    out: Floats,
) -> None:
    skipped = out.shape[1] - shared.shape[1]
    for candidate in range(len(out)):
        out[candidate, 0, :] = 0.0
        for target in range(shared.shape[1]):
            values = out[candidate, skipped + target]
            values[:] = intercepts[candidate, target]
            _accumulate(values, shared[candidate, target], subset_test)
            for i in range(bounds[candidate], bounds[candidate + 1] if added.shape[1] else 0):
                _accumulate(values, added[target, i : i + 1], test[moved[i] :])


@kernel
def product(left: Floats, right: Floats) -> Floats:
    """``left @ right``."""
    out = np.zeros((len(left), right.shape[1]))
    for row in range(len(left)):
        _accumulate(out[row], left[row], right)
    return out


@kernel(fastmath=False)
def _accumulate(total: Floats, times: Floats, rows: Floats) -> None:
    """Add ``times @ rows``, four rows to a pass over `total`."""
    in_fours = len(times) - len(times) % 4
    for j in range(0, in_fours, 4):
        a, b, c, d = times[j], times[j + 1], times[j + 2], times[j + 3]
        for i in range(len(total)):
            total[i] += (
                a * rows[j, i] + b * rows[j + 1, i] + c * rows[j + 2, i] + d * rows[j + 3, i]
            )
    for j in range(in_fours, len(times)):
        a = times[j]
        for i in range(len(total)):
            total[i] += a * rows[j, i]


@kernel
def level_ties(decisions: Floats) -> None:
    """Make a row's best classes tie exactly where rounding may have parted them.

    A scoring that needs the predicted class then leaves that fit to scikit-learn.
    """
    n_candidates, n_classes, n_test = decisions.shape
    best = np.empty(n_test)
    for candidate in range(n_candidates):
        for k in range(n_classes):
            for i in range(n_test):
                value = decisions[candidate, k, i]
                best[i] = value if k == 0 or value > best[i] else best[i]
        for k in range(n_classes):
            for i in range(n_test):
                value = decisions[candidate, k, i]
                decisions[candidate, k, i] = best[i] if best[i] - value <= _TIED else value


class Stepping(Trained, Generic[Base]):
    """A trained model that solves for a step's subset, and updates that for each candidate.

    It keeps nothing between steps, so that no score depends on an earlier one.
    """

    def __init__(self, fold: EncodedFold) -> None:
        self.fold = fold
        self.widths = np.diff(fold.starts)
        self.mean_width = len(fold.train) / len(self.widths)

    @abstractmethod
    def solve(self, subset: Ints) -> Base | None:
        """The model of some encoded columns, perhaps of none; None declines the whole step."""

    @abstractmethod
    def predict(self, base: Base, step: Step, out: Floats) -> Bools:
        """Fill `out`, and return the candidates to decline."""

    def jobs(self, subset: Ints, candidates: Ints, adding: bool, out: Floats) -> list[Job]:
        encoded = self.fold.encoded(subset)
        bases: list[Base | None] = []

        def run(piece: slice) -> None:
            # The first job solves for all. Threads that race here get the same answer.
            if not bases:
                bases.append(self.solve(encoded))
            if (base := bases[0]) is None:
                out[piece] = np.nan
            else:
                step = self._step(encoded, candidates[piece], adding)
                out[piece][self.predict(base, step, out[piece])] = np.nan

        return [partial(run, piece) for piece in self.pieces(subset, candidates)]

    def size(self, subset: Ints) -> float:
        """The encoded columns of a subset and an average candidate."""
        return len(self.fold.encoded(subset)) + self.mean_width

    def sizes(self, step: Step) -> Ints:
        """For each candidate, the encoded columns of its new subset."""
        widths = self.widths[step.candidates]
        return len(step.subset) + (widths if step.adding else -widths)

    def _step(self, subset: Ints, candidates: Ints, adding: bool) -> Step:
        bounds = np.zeros(len(candidates) + 1, np.int64)
        self.widths[candidates].cumsum(out=bounds[1:])
        return Step(subset, candidates, self.fold.encoded(candidates), bounds, adding)


class SteppingModel(FastModel):
    def n_bytes(self, n_encoded: int, n_train: int, n_test: int, n_outputs: int) -> int:
        # A centred copy of the fold, and whole scatter matrices, which are no larger than that.
        return 8 * n_encoded * (n_train + n_test + min(n_train, n_encoded * n_outputs))


class Equations(Stepping[Factor]):
    """A model whose coefficients are the pseudo-inverse of `scatter` times `targets`."""

    scatter: Scatter
    targets: Floats
    test: Floats
    of_terms = OF_TERMS

    def jobs(self, subset: Ints, candidates: Ints, adding: bool, out: Floats) -> list[Job]:
        if len(candidates) == 1 and len(subset) > max(len(self.fold.y), _MOST_FOR_ONE_FIT):
            return Declining().jobs(subset, candidates, adding, out)
        return super().jobs(subset, candidates, adding, out)

    def solve(self, subset: Ints) -> Factor | None:
        base = factor(self.scatter, subset, len(self.fold.y), self.of_terms)
        if base is not None and base.dropped > _ROUNDING:
            # Each move turns the null vector of an inexact collinearity a little. The updates
            # ignore that, which is safe only for test rows that keep to the collinearity.
            test = self.test[subset]
            if np.linalg.norm(base.null @ test) > _MOST_STRAYING * np.linalg.norm(test):
                return None
        return base

    def seconds(self, subset: Ints) -> float:
        size, n_test = self.size(subset), int(self.fold.test.shape[1])
        products = len(self.fold.y) / 4 + (size + n_test) * (1 + len(self.targets))
        return 1e-6 + 2e-10 * size * products * self.mean_width

    def solutions(self, base: Factor, step: Step) -> Solutions:
        n_candidates, n_targets = len(step.candidates), len(self.targets)
        targets = self.targets.take(step.subset, axis=1)
        out = Solutions(
            shared=np.empty((n_candidates, n_targets, len(step.subset))),
            added=np.empty((n_targets, len(step.moved) if step.adding else 0)),
            explained=np.empty((n_candidates, n_targets, n_targets)),
            ranks=np.full(n_candidates, len(base.root)),
            inflations=np.full(n_candidates, base.inflation),
            dropped=np.full(n_candidates, base.dropped),
            traces=np.zeros(n_candidates),
        )
        if step.adding:
            solve_additions(
                base.root,
                base.variances,
                targets,
                self.scatter.between(step.moved, step.subset),
                self.scatter.blocks,
                self.scatter.block_starts[step.candidates],
                self.targets.take(step.moved, axis=1),
                step.bounds,
                OF_COLUMN,
                self.of_terms,
                out,
            )
        else:
            out.shared[:] = targets @ base.root.T @ base.root
            solve_removals(
                base.inverse, base.null, base.variances, targets, step.places, step.bounds, out
            )
        # A collinearity that is not quite exact matters if another direction is nearly as thin.
        out.inflations[out.dropped * out.inflations > _MOST_DROPPED] = np.inf
        return out
