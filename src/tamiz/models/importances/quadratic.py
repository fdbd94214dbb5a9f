"""A quadratic cost in a linear model's weights, out of which columns can be taken one by one.

With the curvature ``H = A'A + penalty I`` and its inverse `V`, forcing one column's weights `w` to
zero while the others adapt raises the cost by ``w' inv(V_ww) w``. Taking a weight out changes `V`
and the other weights by a term of rank one (Hassibi and Stork 1993).
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy import linalg

from tamiz.utils.arrays import Floats, Ints

# The least penalty, as a share of H's diagonal, so that a column that others can replace scores
# next to nothing. With no more rows than weights all are such, and need more to stay out of ties.
_RIDGE, _WIDE_RIDGE = 1e-8, 1e-4


def least_penalties(squares: Floats, n_rows: int) -> Floats:
    """For inputs with these sums of squares, the penalties that take the place of smaller ones."""
    return (_WIDE_RIDGE if len(squares) >= n_rows else _RIDGE) * squares


def make_quadratic(
    design: Floats, penalty: float, owners: Ints, n_owners: int, scale: float = 1.0
) -> "Quadratic":
    """For `A`, rows by inputs. `owners` gives each input's column; `scale` multiplies the rises."""
    kind = _Wide if design.shape[1] >= design.shape[0] else _Tall
    return kind(design, penalty, owners, n_owners, scale)


class Quadratic(ABC):
    """Inside, each weight is multiplied by its `_scales`, so that `V` is well conditioned."""

    _scales: Floats
    _diagonal: Floats
    _weights: Floats

    def __init__(
        self, design: Floats, penalty: float, owners: Ints, n_owners: int, scale: float
    ) -> None:
        self._owners, self._n_owners, self._scale = owners, n_owners, scale
        self._penalty = penalty
        squares = np.einsum("ij,ij->j", design, design)
        squares[squares == 0] = np.finfo(float).tiny ** 0.5
        self._factorise(design, squares, np.maximum(penalty, least_penalties(squares, len(design))))
        self._by_owner = np.argsort(owners, kind="stable")
        widths = np.bincount(owners, minlength=n_owners)
        self._starts = np.append(0, widths.cumsum())
        # The columns of several inputs, by their width: the columns, their inputs, their blocks.
        self._blocks: list[tuple[Ints, Ints, Floats]] = []
        for width in np.unique(widths[widths > 1]):
            columns = np.flatnonzero(widths == width)
            places = self._by_owner[self._starts[columns, None] + np.arange(width)]
            self._blocks.append((columns, places, self._first_blocks(places)))

    def start(self, weights: Floats) -> None:
        """Set the weights at which the cost is least, with a row for each output."""
        self._weights = weights * self._scales

    @property
    def weights(self) -> Floats:
        return self._weights / self._scales

    def rises(self) -> Floats:
        """By column; 0 for one that has no input, or has been removed."""
        singly = np.einsum("ij,ij->j", self._weights, self._weights) / self._diagonal
        rises = np.bincount(self._owners, singly, self._n_owners)
        for columns, places, blocks in self._blocks:
            weights = self._weights.T[places]
            rises[columns] = np.einsum("ijk,ijk->i", weights, np.linalg.solve(blocks, weights))
        return np.asarray(rises * self._scale)

    def remove(self, column: int) -> None:
        """Force a column's weights to zero, and let the others adapt."""
        for place in self._by_owner[self._starts[column] : self._starts[column + 1]].tolist():
            along = self._take_out(place)
            shares = along / along[place]
            self._weights -= self._weights[:, place, None] * shares
            self._diagonal -= along * shares
            self._weights[:, place], self._diagonal[place] = 0.0, np.inf
            for _, places, blocks in self._blocks:
                blocks -= along[places][:, :, None] * shares[places][:, None, :]
        for columns, _, blocks in self._blocks:
            blocks[columns == column] = np.eye(blocks.shape[1])

    @abstractmethod
    def fitted(self, targets: Floats) -> Floats:
        """``V A' targets``, before any removal, with a row for each column of `targets`."""

    @abstractmethod
    def _factorise(self, design: Floats, squares: Floats, penalties: Floats) -> None:
        """Set `_scales`, and `_diagonal` to that of `V`."""

    @abstractmethod
    def _first_blocks(self, places: Ints) -> Floats:
        """For each row of `places`, the block of `V` of those inputs."""

    @abstractmethod
    def _take_out(self, place: int) -> Floats:
        """An input's column of `V`, after which `V` is that of the other inputs."""


class _Tall(Quadratic):
    """``V = F F'``, less the outer products of the `_removed` vectors."""

    def _factorise(self, design: Floats, squares: Floats, penalties: Floats) -> None:
        self._design, self._scales = design, np.sqrt(squares + penalties)
        curvature = (design.T @ design + np.diag(penalties)) / np.outer(self._scales, self._scales)
        self._factor = linalg.lapack.dtrtri(np.linalg.cholesky(curvature).T)[0]
        self._diagonal = np.einsum("ij,ij->i", self._factor, self._factor)
        self._n_removed, self._is_floored = 0, bool((penalties > self._penalty).any())

    def start(self, weights: Floats) -> None:
        if self._is_floored:
            # Least squares gives near copies huge weights of opposite signs, which the least
            # penalty would not. These are the weights under that penalty.
            slopes = (weights @ self._design.T) @ self._design + self._penalty * weights
            weights = (slopes / self._scales) @ self._factor @ self._factor.T / self._scales
        super().start(weights)

    @cached_property
    def _inverse(self) -> Floats:
        return np.asarray(self._factor @ self._factor.T)

    @cached_property
    def _removed(self) -> Floats:
        return np.empty(self._factor.shape)

    def fitted(self, targets: Floats) -> Floats:
        return np.asarray((targets.T @ self._design / self._scales) @ self._inverse / self._scales)

    def _first_blocks(self, places: Ints) -> Floats:
        return _products(self._factor[places])

    def _take_out(self, place: int) -> Floats:
        removed = self._removed[: self._n_removed]
        along: Floats = self._inverse[place] - removed[:, place] @ removed
        self._removed[self._n_removed] = along / np.sqrt(along[place])
        self._n_removed += 1
        return along


class _Wide(Quadratic):
    """``V = I - F M F'`` (Woodbury's identity), so that no matrix is inputs by inputs."""

    def _factorise(self, design: Floats, squares: Floats, penalties: Floats) -> None:
        self._scales, self._middle = np.sqrt(penalties), np.eye(len(design), order="F")
        scaled = design / self._scales
        self._root = np.linalg.cholesky(scaled @ scaled.T + self._middle)
        self._factor = linalg.solve_triangular(self._root, scaled, lower=True).T
        self._diagonal = 1 - np.einsum("ij,ij->i", self._factor, self._factor)

    def fitted(self, targets: Floats) -> Floats:
        whitened = linalg.solve_triangular(self._root, targets, lower=True)
        return np.asarray((self._factor @ whitened).T / self._scales)

    def _first_blocks(self, places: Ints) -> Floats:
        return np.eye(places.shape[1]) - _products(self._factor[places])

    def _take_out(self, place: int) -> Floats:
        direction = self._middle @ self._factor[place]
        along: Floats = self._factor @ -direction
        along[place] += 1
        self._middle = linalg.blas.dger(
            1 / along[place], direction, direction, a=self._middle, overwrite_a=True
        )
        self._factor[place] = 0.0
        return along


def _products(stack: Floats) -> Floats:
    return stack @ stack.transpose(0, 2, 1)
