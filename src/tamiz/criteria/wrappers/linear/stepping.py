"""What these models share: solve for the subset once, then update that for each candidate."""

from abc import abstractmethod
from functools import partial
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from tamiz.criteria.wrappers.fast import EncodedFold, FastModel, Job, Trained
from tamiz.support.arrays import Array, Bools, Floats, Ints

Base = TypeVar("Base")

# A square matrix of this many rows is small, whatever the size of the table.
SMALL_SIDE = 1000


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
        own = np.add.reduceat(values[self.moved], self.bounds[:-1])
        totals: Array = values[self.subset].sum() + (own if self.adding else -own)
        return totals


class Stepping(Trained, Generic[Base]):
    """A model that keeps nothing between steps, so that no score depends on an earlier one."""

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
