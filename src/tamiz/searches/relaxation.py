"""An upper bound on ``b' A^-1 b`` for few columns of many, by the perspective relaxation.

The walker bounds a subset by a superset, and while few are chosen of many that is nearly the value
of all columns. Instead, split ``A = Q + D``, with ``D`` diagonal and ``Q`` positive semidefinite.
For **any** vector ``g``, and ``r = b - Q g``, the value of a subset ``S`` is at most::

    g' Q g + sum of r[j] ** 2 / D[j] over j in S

So the `k` largest terms bound all subsets of size `k` (Liu, Rosen, Zhong and Rudin 2023). The bound
holds whatever ``g`` is: solving for a good one only makes it tighter. So does a ``D`` that is large
where the relaxed solution is furthest from a subset (Zheng, Sun and Li 2014).
"""

import heapq
import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg

from tamiz.searches.tree import FREE, IN, OUT, ROUNDING, Tree
from tamiz.utils.arrays import Array, Floats
from tamiz.utils.jit import kernel
from tamiz.utils.parallel import Context, slices

# Below this, no diagonal is large enough to be of use.
LEAST_EIGENVALUE = 1e-6
_N_DIAGONALS = 5
_BARRIERS, _MOST_NEWTON_STEPS = (0.1, 0.01), 20
_STEPS_AT_ROOT, _STEPS_AT_NODE = 100, 25
_OVERSHOOT = 1.6  # ADMM's over-relaxation
_HANDS, _NODES_PER_HAND = 4, 32
_MOST_BYTES, _BYTES_PER_NODE = 1 << 27, 200

MOST_EVALUATED = _HANDS * _NODES_PER_HAND


class Step(NamedTuple):
    """`candidates` are rows of status, to be scored. `work` is in the walker's units."""

    candidates: list[Array]
    n_evaluated: int
    work: float


class _Relaxed(NamedTuple):
    """The relaxed problems of some nodes, one to a row, and by coefficient."""

    bounds: Floats
    shares: Floats  # from 0 for a coefficient that is out to 1 for one that is in
    slopes: Floats
    duals: Floats


class _Split(NamedTuple):
    """``Q`` and ``D``, and for ADMM a step size with the inverse of ``Q + step * I``."""

    rest: Floats
    diagonal: Floats
    step: float
    inverse: Floats

    @classmethod
    def of(cls, matrix: Floats, diagonal: Floats) -> Self:
        rest, step = (
            matrix - np.diag(diagonal),
            math.sqrt(diagonal.mean() * matrix.diagonal().mean()),
        )
        return cls(rest, diagonal, step, linalg.inv(rest + step * np.eye(len(rest))))


class Relaxation:
    """A branch and bound of its own on a tree with one matrix, for subsets of up to `max_size`.

    It splits the open nodes with the highest bounds, each on one unit. Costs only close nodes.
    """

    def __init__(self, tree: Tree, root: Array, max_size: int, least_eigenvalue: float) -> None:
        self.tree, self.max_size, self._root = tree, max_size, root
        self._matrix, self._vector = tree.matrices[0, :, :-1], tree.matrices[0, :, -1]
        self._widths = np.diff(tree.starts)
        self._least = least_eigenvalue
        self._margin = 1 + ROUNDING * len(self._vector) ** 2 / least_eigenvalue
        self._split: _Split | None = None
        self._importance, self._n_diagonals = np.ones(len(self._vector)), 0
        self._start = np.zeros((2, 1, len(self._vector)))
        # Minus the bound, the status, and the unit to split on.
        self._open: list[tuple[float, bytes, int]] = [(-math.inf, root.tobytes(), -1)]

    @property
    def bound(self) -> float:
        """On the value of any subset that has not been scored or ruled out."""
        return -self._open[0][0] if self._open else -math.inf

    @property
    def can_go_on(self) -> bool:
        return 0 < len(self._open) * (len(self._root) + _BYTES_PER_NODE) < _MOST_BYTES

    def step(self, needed: float, context: Context) -> Step:
        """Tighten the bound. A node that cannot reach the `needed` value is closed."""
        if self.bound < needed:
            self._open = []
            return Step([], 0, 0)
        if self._n_diagonals < _N_DIAGONALS:
            return self._improve_diagonal(context.poll)
        parents = [
            heapq.heappop(self._open) for _ in range(min(len(self._open), MOST_EVALUATED // 2))
        ]
        return self._branch([node for node in parents if -node[0] >= needed], needed, context)

    def _branch(
        self, parents: list[tuple[float, bytes, int]], needed: float, context: Context
    ) -> Step:
        tree, width = self.tree, len(self._vector)
        status = np.array([np.frombuffer(node[1], np.int8) for node in parents]).repeat(2, axis=0)
        units = np.repeat([node[2] for node in parents], 2)
        status[np.arange(len(status)), units] = np.tile([IN, OUT], len(parents))
        inherited = -np.repeat([node[0] for node in parents], 2)
        room = self.max_size - (status == IN) @ tree.sizes
        money = tree.cost_limit - (status == IN) @ tree.costs
        status[
            (status == FREE) & ((tree.sizes > room[:, None]) | (tree.costs > money[:, None]))
        ] = OUT
        is_allowed, is_leaf = (room >= 0) & (money >= 0), (status != FREE).all(axis=1)
        candidates = list(status[is_allowed & is_leaf])
        status, inherited = status[is_allowed & ~is_leaf], inherited[is_allowed & ~is_leaf]
        split, pieces = self._split, slices(len(status), _NODES_PER_HAND)
        assert split is not None
        solved = context.map(lambda some: self._solve(split, status[some], _STEPS_AT_NODE), pieces)
        for some, relaxed in zip(pieces, solved, strict=True):
            bounds = np.minimum(relaxed.bounds, inherited[some])
            units = self._to_split(status[some], relaxed)
            for bound, child, unit in zip(
                bounds.tolist(), status[some], units.tolist(), strict=True
            ):
                if bound >= needed:
                    heapq.heappush(self._open, (-bound, child.tobytes(), unit))
            best = int(bounds.argmax())
            candidates.append(self._rounded(status[some][best], relaxed.shares[best]))
        work = _STEPS_AT_NODE * len(status) * width * (width / 12 + 25)
        return Step(candidates, 2 * len(parents), work + 1e6)

    def _improve_diagonal(self, poll: Callable[[], None]) -> Step:
        """Bound the root by a new diagonal, which favours where the earlier ones were loose."""
        last = (
            np.full(len(self._vector), self._least) if self._split is None else self._split.diagonal
        )
        split = _Split.of(self._matrix, _diagonal(self._matrix, self._importance, 0.8 * last, poll))
        relaxed = self._solve(split, self._root[None], _STEPS_AT_ROOT)
        shares, bound = relaxed.shares[0], float(relaxed.bounds[0])
        # The rate at which the relaxed value falls as each entry of the diagonal grows.
        rates = relaxed.slopes[0] ** 2 * (1 / np.where(shares > 0, shares, 1) - 1)
        self._importance = (self._importance + rates / (rates.mean() or 1)) / 2
        self._n_diagonals += 1
        if bound < self.bound:
            self._split, self._start = split, np.array([relaxed.slopes, relaxed.duals])
            unit = int(self._to_split(self._root[None], relaxed)[0])
            self._open = [(-bound, self._root.tobytes(), unit)]
        return Step([self._rounded(self._root, shares)], 1, len(shares) ** 2 * (len(shares) + 800))

    def _solve(self, split: _Split, status: Array, n_steps: int) -> _Relaxed:
        """Minimise ``x' Q x - 2 b' x + sum(D x**2 / shares)`` by ADMM, for each row of status."""
        sizes, widths = self.tree.sizes, self._widths
        by_coefficient, burdens = status.repeat(widths, axis=1), (sizes / widths).repeat(widths)
        room = self.max_size - (status == IN) @ sizes
        stiffness, shares = split.diagonal / split.step, np.empty(by_coefficient.shape)
        slopes, duals = self._start.repeat(len(status), axis=1)
        for _ in range(n_steps):
            vectors = (self._vector + split.step * (slopes - duals)) @ split.inverse
            duals += _OVERSHOOT * vectors + (1 - _OVERSHOOT) * slopes
            _share_out(duals, by_coefficient, stiffness, burdens, room, shares)
            slopes = duals * shares / (shares + stiffness)
            duals -= slopes
        return _Relaxed(self._bounds(split, status, vectors), shares, slopes, duals)

    def _bounds(self, split: _Split, status: Array, vectors: Floats) -> Floats:
        """The module's bound for each row of status, with its own ``g``."""
        tree, products = self.tree, vectors @ split.rest
        terms = (self._vector - products) ** 2 / split.diagonal
        by_unit = np.add.reduceat(terms, tree.starts[:-1], axis=1)
        # The columns of a group share its term, and may be taken singly.
        free = np.sort((by_unit * (status == FREE) / tree.sizes).repeat(tree.sizes, axis=1))[
            :, ::-1
        ]
        room = self.max_size - (status == IN) @ tree.sizes
        best = (free * (np.arange(free.shape[1]) < room[:, None])).sum(axis=1)
        values = (vectors * products).sum(axis=1) + (by_unit * (status == IN)).sum(axis=1) + best
        return np.asarray(tree.quadratic[0] * values * self._margin)

    def _to_split(self, status: Array, relaxed: _Relaxed) -> Array:
        """For each node, the free unit with the largest coefficients, which the bound leans on."""
        weights = np.add.reduceat(relaxed.slopes**2, self.tree.starts[:-1], axis=1)
        return np.asarray(np.where(status == FREE, weights, -1).argmax(axis=1))

    def _rounded(self, status: Array, shares: Floats) -> Array:
        """A node's subset that is nearest to its relaxed solution."""
        means = np.add.reduceat(shares, self.tree.starts[:-1]) / self._widths
        order = np.lexsort((-means, -status))
        rounded = np.full(len(status), OUT, np.int8)
        rounded[order[np.cumsum(self.tree.sizes[order]) <= self.max_size]] = IN
        return rounded


def _diagonal(matrix: Floats, weights: Floats, start: Floats, poll: Callable[[], None]) -> Floats:
    """A `d` that nearly maximises ``weights @ log(d)`` and leaves ``matrix - diag(d)`` definite.

    Newton's method with a barrier, from a `start` that does so. No step goes all the way to the
    boundary, so rounding cannot take the answer across it.
    """
    diagonal = start
    for barrier in _BARRIERS:
        for _ in range(_MOST_NEWTON_STEPS):
            poll()
            inverse = np.linalg.inv(matrix - np.diag(diagonal))
            # In units of the present diagonal, which keeps the Hessian well conditioned.
            gradient = weights - barrier * inverse.diagonal() * diagonal
            hessian = barrier * inverse**2 * np.outer(diagonal, diagonal) + np.diag(weights)
            direction = np.linalg.solve(hessian, gradient)
            change = diagonal * direction
            while not _fits(matrix, diagonal + change / 0.9) and np.abs(change).max() > ROUNDING:
                change /= 2
            if np.abs(change).max() > ROUNDING:
                diagonal = diagonal + change
            if gradient @ direction < barrier:
                break
    return diagonal


def _fits(matrix: Floats, diagonal: Floats) -> bool:
    return diagonal.min() > 0 and not linalg.lapack.dpotrf(matrix - np.diag(diagonal))[1]


@kernel(fastmath=True)
def _share_out(
    points: Floats, status: Array, stiffness: Floats, burdens: Floats, room: Array, shares: Floats
) -> None:
    """For each row, the `shares` that minimise ``sum(c * points**2 / (shares + c))``.

    `c` is the `stiffness`. The free shares, times their `burdens`, add up to at most the `room`.
    Each is ``t * pull - c``, clipped to 0 and 1, for one level `t` that bisection finds.
    """
    width, scales = len(stiffness), np.sqrt(stiffness / burdens)
    pulls = np.empty(width)
    for row in range(len(points)):
        low = 1e30
        for at in range(width):
            pulls[at] = abs(points[row, at]) * scales[at] * (status[row, at] == FREE)
            low = min(low, stiffness[at] / (pulls[at] + 1e-30))
        high = low * 1e12
        for _ in range(22):
            level, total = math.sqrt(low * high), 0.0
            for at in range(width):
                total += burdens[at] * min(max(level * pulls[at] - stiffness[at], 0.0), 1.0)
            low, high = (low, level) if total > room[row] else (level, high)
        for at in range(width):
            share = min(max(low * pulls[at] - stiffness[at], 0.0), 1.0)
            shares[row, at] = 1.0 if status[row, at] == IN else share
