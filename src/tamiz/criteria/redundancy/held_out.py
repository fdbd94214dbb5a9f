"""Whether some columns rebuild another, judged on rows that the fit did not see."""

import math

import numpy as np
from scipy import sparse, special

from tamiz.criteria.redundancy.design import Design, squares, sums_of_runs, whitener
from tamiz.data.rows import Rows
from tamiz.utils.arrays import Bools, Floats, Ints
from tamiz.utils.parallel import Context

_LEVEL = 0.05
_N_SPANS = 10
# An R2 of 1 allows for the ridge, and for values that were rounded.
_LEAST_TOLERANCE = 1e-6
# Keeps the equations regular where rounding gives a row a leverage of 1.
_JUST_OVER_ONE = 1 + 1e-13


class Judge:
    """A column's *error* is ``1 - R2``, on the rows in which it has a value.

    Each row is predicted by least squares from all others (Allen's PRESS). A subject's rows, copies
    or a span of a series are left out together. No fold is drawn, so no seed or order matters.
    """

    def __init__(self, design: Design, rows: Rows, r2: float, context: Context) -> None:
        self.design, self.r2, self.context = design, r2, context
        self._blocks = _blocks(rows)
        originals = rows.originals
        self.n_known = np.full(design.n_columns, len(originals))
        for column, known in enumerate(design.known_rows):
            if known is not None:
                self.n_known[column] = known[originals].sum()
        self._n_blocks, self._between = self.n_known, np.zeros(design.n_columns)
        if self._blocks is not None:
            self._n_blocks = self.n_known.clip(max=len(np.unique(self._blocks)))
            self._between = _variance_between(design, self._blocks)

    def errors(self, predictors: Ints | list[int], targets: Ints | list[int]) -> Floats:
        """The held-out error of each target column."""
        design, errors = self.design, self.design.unseen[targets]
        alike: dict[bytes, list[int]] = {}
        for at, column in enumerate(targets):
            known = design.known_rows[column]
            alike.setdefault(b"" if known is None else known.tobytes(), []).append(at)
        for places in alike.values():
            self.context.poll()
            columns = np.asarray(targets)[places]
            residuals = self._residuals(predictors, columns, design.known_rows[columns[0]])
            errors[places] += sums_of_runs(squares(residuals), design.widths[columns])
        return errors

    def tolerances(self, columns: list[int] | slice, width: int, n_sets: int = 1) -> Floats:
        """The largest errors with which `width` vectors, the best of `n_sets`, rebuild columns.

        On few rows, or for what varies only between few subjects, chance could reach `r2`. So the
        fit must also pass the F test, with Bonferroni's correction for the number of columns.
        """
        between, n_known = self._between[columns], self.n_known[columns]
        by_chance = (1 - between) * self._least_by_chance(n_known, width, n_sets)
        if self._blocks is not None:
            by_chance += between * self._least_by_chance(self._n_blocks[columns], width, n_sets)
        asked = max(1 - self.r2, _LEAST_TOLERANCE) * luck(n_sets, n_known - width - 1)
        return np.asarray(np.minimum(asked, by_chance))

    def _least_by_chance(self, counts: Ints, width: int, n_sets: int) -> Floats:
        distinct, places = np.unique(counts, return_inverse=True)
        freedom = distinct - width - 1
        least = special.betaincinv(freedom / 2, width / 2, _LEVEL / self.design.n_columns)
        return np.where((freedom > 0) & (width > 0), least * luck(n_sets, freedom), 0.0)[places]

    def _residuals(
        self, predictors: Ints | list[int], targets: Ints, known: Bools | None
    ) -> Floats:
        design = self.design
        inputs, outputs = design.on_rows(predictors, known), design.on_rows(targets, known)
        constant = design.constant if known is None else design.constant * known
        basis = np.empty((len(inputs) + 1, len(constant)))
        basis[0] = constant / np.linalg.norm(constant)
        np.matmul(whitener(inputs), inputs, out=basis[1:])
        residuals = outputs - (outputs @ basis.T) @ basis
        if self._blocks is None:
            return np.asarray(residuals / np.maximum(1 - squares(basis.T), _JUST_OVER_ONE - 1))
        return _without_blocks(residuals.T, basis.T, self._blocks).T


def luck(n_sets: int, freedom: Ints) -> Floats:
    """The factor by which choosing the best of so many sets of noise lowers an error.

    Its inverse is the charge of the extended BIC (Chen and Chen 2008).
    """
    return np.asarray(np.exp(-2 * math.log(n_sets) / np.maximum(freedom, 1)))


def _variance_between(design: Design, blocks: Ints) -> Floats:
    """By column, the share of its variance that lies between the blocks' means."""
    members = sparse.csr_array((design.constant, (blocks, np.arange(len(blocks)))))
    lengths = np.sqrt(members @ design.constant).clip(np.finfo(float).tiny)
    return design.by_column(squares((members @ design.vectors.T).T / lengths)).clip(0, 1)


def _blocks(rows: Rows) -> Ints | None:
    """By row, a number shared by the rows that are left out together; None if each is alone."""
    if rows.time is not None and rows.groups is None:
        spans = np.searchsorted(np.sort(rows.time), rows.time) * _N_SPANS // rows.count
        if spans.any():
            return spans
    return rows.units if 1 < rows.n_units < rows.count else None


def _without_blocks(residuals: Floats, basis: Floats, blocks: Ints) -> Floats:
    """``(I - H)^-1 r`` for each block's part of the hat matrix and of the residuals, by row."""
    order = np.argsort(blocks, kind="stable")
    sizes, width = np.bincount(blocks)[blocks[order]], basis.shape[1]
    held_out = np.empty_like(residuals)
    for size in np.unique(sizes):
        rows = order[sizes == size].reshape(-1, size)
        part, left = basis[rows], residuals[rows]
        if size <= width:
            held_out[rows] = np.linalg.solve(_JUST_OVER_ONE * np.eye(size) - part @ part.mT, left)
        else:  # Woodbury's identity
            others = _JUST_OVER_ONE * np.eye(width) - part.mT @ part
            held_out[rows] = left + part @ np.linalg.solve(others, part.mT @ left)
    return held_out
