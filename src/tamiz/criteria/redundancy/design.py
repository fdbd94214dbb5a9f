"""Columns as vectors whose squared length is their variance, and least squares among them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import linalg

from tamiz.data.preprocessing import commonest_levels
from tamiz.data.standardise import standardise
from tamiz.data.table import Table
from tamiz.stats.principal_axes import principal_axes
from tamiz.utils.arrays import Bools, Floats, Ints, spans_of
from tamiz.utils.memory import require_memory
from tamiz.utils.parallel import Context

RIDGE = 1e-9
"""Added to every variance in a fit, so that columns may depend on each other exactly."""

NEGLIGIBLE = 10 * RIDGE
"""A smaller variance is rounding noise."""

DIGITS = 6
"""Shares of a variance that agree to so many decimals tie, and the order of the columns decides."""

_MOST_LEVELS = 256
_NEIGHBOURS, _BATCH = 512, 64


@dataclass(frozen=True, eq=False)
class Design:
    """A number is one vector. A category is the principal axes of all its levels' indicators.

    Each column has a total variance of 1, so its R2 is Goodman and Kruskal's tau if it is a
    category. A missing value has the column's mean.

    Attributes
    ----------
    vectors : ndarray
        Vectors by rows: centred, and multiplied by `constant`.
    starts : ndarray
        Column ``j`` has the vectors from ``starts[j]`` up to ``starts[j + 1]``.
    constant : ndarray
        The intercept's vector: the square root of each row's share of the weight.
    known_rows : list
        By column, the rows in which it has a value; None for all.
    unseen : ndarray
        By column, the variance of the levels that are too rare to get an indicator.
    """

    vectors: Floats
    starts: Ints
    constant: Floats
    known_rows: list[Bools | None]
    unseen: Floats

    @classmethod
    def of(cls, table: Table, context: Context) -> Self:
        most = int((table.n_levels - 1).clip(1, _MOST_LEVELS).sum())
        require_memory(32 * most * table.n_rows, "A dense copy of the table, for covariances,")
        weights = table.row_weights
        constant = np.sqrt(weights / weights.sum())
        parts, known_rows = list[Floats](), list[Bools | None]()
        unseen = np.zeros(table.n_columns)
        for columns in table.block_slices():
            context.poll()
            for column, values in enumerate(table.block(columns), columns.start):
                is_known = ~np.isnan(values)
                if not table.low[column] < table.high[column]:  # it varies only by being missing
                    values, is_known = is_known * 1.0, np.ones_like(is_known)
                if table.n_levels[column] > 2 and table.low[column] < table.high[column]:
                    part, unseen[column] = _axes_of_levels(values, constant)
                else:
                    standardise(part := values[None], weights)
                    part *= constant
                parts.append(part)
                known_rows.append(None if is_known.all() else is_known)
        starts = np.cumsum([0, *map(len, parts)])
        return cls(np.concatenate(parts), starts, constant, known_rows, unseen)

    @property
    def n_columns(self) -> int:
        return len(self.unseen)

    @cached_property
    def widths(self) -> Ints:
        return np.diff(self.starts)

    @cached_property
    def compact(self) -> Floats:
        return compacted(self.vectors)

    @cached_property
    def variances(self) -> Floats:
        """Of each vector, with the ridge."""
        return squares(self.vectors) + RIDGE

    def spans(self, columns: Ints | list[int]) -> Ints:
        """The positions of some columns' vectors."""
        return spans_of(self.starts, np.asarray(columns, np.int64))

    def by_column(self, by_vector: Floats) -> Floats:
        """The sums over each column's vectors."""
        return sums_of_runs(by_vector, self.widths)

    def take(self, columns: Ints) -> Self:
        """Some columns, in the order given."""
        return type(self)(
            self.vectors[self.spans(columns)],
            np.cumsum([0, *self.widths[columns]]),
            self.constant,
            [self.known_rows[column] for column in columns],
            self.unseen[columns],
        )

    def on_rows(self, columns: Ints | list[int], rows: Bools | None) -> Floats:
        """Some columns' vectors centred in some rows, and zero in the others. None is all."""
        vectors = self.vectors[self.spans(columns)]
        if rows is not None:
            constant = self.constant * rows
            for vector, mean in zip(
                vectors, vectors @ constant / (constant @ constant), strict=True
            ):
                vector -= mean * constant
                vector *= rows
        return vectors

    def most_alike(self, column: int, among: Ints, count: int) -> Ints:
        """So many of some ascending columns, from the one that alone explains most of another."""
        if len(among) > _NEIGHBOURS:
            batch, at = divmod(column, _BATCH)
            if batch not in self._neighbours:
                outputs = np.arange(self.n_columns)[batch * _BATCH :][:_BATCH]
                self._neighbours[batch] = self._ranked(outputs, slice(None))[:, :_NEIGHBOURS].copy()
            nearest = self._neighbours[batch][at]
            if len(nearest := nearest[np.isin(nearest, among)]) >= count:
                return np.asarray(nearest[:count])
        return np.asarray(among[self._ranked([column], among)[0, :count]])

    @cached_property
    def _neighbours(self) -> dict[int, Ints]:
        """By batch of columns, each one's most alike: one product of matrices is far quicker."""
        return {}

    def _ranked(self, outputs: Ints | list[int], inputs: Ints | slice) -> Ints:
        spans = inputs if isinstance(inputs, slice) else self.spans(inputs)
        products = self.compact[self.spans(outputs)] @ self.compact[spans].T
        explained = products**2 / self.variances[spans]
        for axis, widths in enumerate((self.widths[outputs], self.widths[inputs])):
            explained = sums_of_runs(explained, widths, axis)
        return np.argsort(-explained.round(DIGITS), kind="stable")

    def inflation_factors(self, columns: Ints) -> Floats:
        """``1 / (1 - R2)`` of each column from the others; NaN if they are as many as the rows."""
        spans = self.spans(columns)
        if not 0 < len(spans) < len(self.constant) - 1:
            return np.full(len(columns), np.nan)
        inverse, ends = linalg.inv(gram(self.compact[spans])), np.cumsum(self.widths[columns])
        blocks = map(slice, ends - self.widths[columns], ends)
        left = np.array([np.linalg.inv(inverse[block, block]).trace() for block in blocks])
        totals = self.by_column(squares(self.compact))[columns] + self.unseen[columns]
        return np.asarray(np.maximum(totals / (left + self.unseen[columns]), 1))


def _axes_of_levels(values: Floats, constant: Floats) -> tuple[Floats, float]:
    """A category's vectors, and the share of its variance that they leave out."""
    codes = pd.factorize(values)[0]  # by first appearance, so that the labels change nothing
    is_known, weights = codes >= 0, constant**2
    totals = np.bincount(codes[is_known], weights[is_known])
    shares = totals / totals.sum()
    levels = commonest_levels(np.where(is_known, codes, np.nan), weights, _MOST_LEVELS)
    indicators = ((codes == levels[:, None]) - shares[levels, None]) * (constant * is_known)
    indicators /= np.sqrt(totals @ (1 - shares))
    variances, axes = principal_axes(indicators.T)
    return axes.T @ indicators, max(1 - float(variances.sum()), 0.0)


def squares(vectors: Floats) -> Floats:
    """Each vector's squared length."""
    return np.asarray(np.einsum("ij,ij->i", vectors, vectors))


def sums_of_runs(values: Floats, lengths: Ints, axis: int = 0) -> Floats:
    if len(lengths) == values.shape[axis]:
        return values
    return np.add.reduceat(values, np.cumsum(lengths) - lengths, axis)


def gram(vectors: Floats) -> Floats:
    """The vectors' products, with the ridge."""
    products = vectors @ vectors.T
    products.flat[:: len(products) + 1] += RIDGE
    return products


def whitener(vectors: Floats) -> Floats:
    """The triangular matrix that makes the vectors orthonormal, but for the ridge."""
    factor = np.linalg.cholesky(gram(vectors))
    return np.asarray(linalg.solve_triangular(factor, np.eye(len(factor)), lower=True))


def compacted(vectors: Floats) -> Floats:
    """Vectors with the same products, and no more entries than there are vectors."""
    if vectors.shape[1] <= len(vectors):
        return vectors
    variances, axes = np.linalg.eigh(vectors @ vectors.T)
    return np.asarray(axes * np.sqrt(variances.clip(0)))


class Basis:
    """Orthonormal directions that span the vectors added so far."""

    def __init__(self, length: int) -> None:
        self._directions, self._count = np.empty((8, length)), 0

    def residuals(self, vectors: Floats) -> Floats:
        directions = self._directions[: self._count]
        return np.asarray(vectors - (vectors @ directions.T) @ directions)

    def new_direction(self, vector: Floats) -> Floats | None:
        """The direction that a vector would add, if any."""
        left = self.residuals(vector)
        variance = left @ left
        return self.residuals(left) / np.sqrt(variance) if variance > NEGLIGIBLE else None

    def add(self, direction: Floats) -> None:
        if self._count == len(self._directions):
            self._directions = np.concatenate([self._directions, self._directions])
        self._directions[self._count] = direction
        self._count += 1
