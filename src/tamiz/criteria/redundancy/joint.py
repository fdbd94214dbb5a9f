"""Find a small core of columns that, in one regression, rebuild many others.

The search reads covariances only, and expects held-out errors by generalised cross-validation. Its
proposals are then judged on the rows.
"""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import linalg

from tamiz.criteria.redundancy.design import DIGITS, NEGLIGIBLE, Basis, compacted, squares, whitener
from tamiz.criteria.redundancy.held_out import Judge
from tamiz.criteria.redundancy.stand_ins import completed
from tamiz.engine.space import SearchSpace
from tamiz.utils.arrays import Bools, Floats, Ints

_MOST_ROUNDS = 5


class Proposal(NamedTuple):
    """The `core` rebuilds the `dropped` columns with these held-out `errors`. The rest stay."""

    core: Ints
    dropped: Ints
    errors: Floats


class JointSearch:
    """The search for a core. Of two nearly equal columns, it keeps the one lower in `ranks`."""

    def __init__(self, judge: Judge, space: SearchSpace, ranks: Ints) -> None:
        self.judge, self.design, self.space, self.ranks = judge, judge.design, space, ranks
        self.inputs = self.outputs = self.design.compact
        self.floors = self.design.unseen.copy()
        self._n_rows = int(judge.n_known.max())
        if partial := [at for at, rows in enumerate(self.design.known_rows) if rows is not None]:
            filled, floors = zip(*(completed(judge, column) for column in partial), strict=True)
            both = compacted(np.vstack([self.design.vectors, *filled]))
            self.inputs, self.outputs = both[: len(self.inputs)], both[: len(self.inputs)].copy()
            self.outputs[self.design.spans(partial)] = both[len(self.inputs) :]
            self.floors[partial] += floors

    def proposals(self) -> Iterator[Proposal]:
        """Search forward from no column, and backward as Harrell does if the rows allow."""
        everything = np.ones(self.design.n_columns, bool)
        if self._fits(everything):
            yield from self._confirmed(everything, ~everything)
        in_core, is_dropped = self._grow()
        if is_dropped.any():
            yield from self._confirmed(in_core, is_dropped)

    def _fits(self, in_core: Bools) -> bool:
        return bool(self.design.widths[in_core].sum() < self._n_rows - 1)

    def _confirmed(self, in_core: Bools, is_dropped: Bools) -> Iterator[Proposal]:
        """Prune the core. Columns that fail on held-out rows rejoin it, with a stricter bound."""
        optimism = np.ones(self.design.n_columns)
        for _ in range(_MOST_ROUNDS):
            in_core, is_dropped, expected = self._prune(in_core, is_dropped, optimism)
            core, dropped = np.flatnonzero(in_core), np.flatnonzero(is_dropped)
            errors = np.zeros(self.design.n_columns)
            errors[dropped] = self.judge.errors(core, dropped)
            tolerances = self._tolerances(int(self.design.widths[core].sum()))
            fails = is_dropped & (errors >= tolerances)
            optimism[fails] = errors[fails] / expected[fails]
            fails = self._whole_units(fails)
            in_core, is_dropped = in_core | fails, is_dropped & ~fails
            yield Proposal(core, np.flatnonzero(is_dropped), errors[is_dropped])
            if not fails.any() or not self._fits(in_core):
                return

    def _tolerances(self, width: int) -> Floats:
        return self.judge.tolerances(slice(None), width)

    def _expected(self, errors: Floats, width: int) -> Floats:
        """The held-out errors that go with those of the training rows."""
        freedom = (1 - (width + 1) / self.judge.n_known.clip(1)).clip(NEGLIGIBLE)
        return np.asarray((errors + self.floors).clip(NEGLIGIBLE) / freedom**2)

    def _whole_units(self, is_member: Bools) -> Bools:
        return np.isin(self.space.unit_of, self.space.unit_of[is_member])

    def _twins(self, column: int, among: Bools) -> Ints:
        """Those of some free, single columns that this one alone rebuilds, by their ranks."""
        among = among & (self.space.unit_sizes == 1)
        if self.space.unit_sizes[column] != 1 or not among.any():
            return np.empty(0, np.int64)
        spans = self.design.spans([column])
        directions = self.outputs[spans] / np.sqrt(self.design.variances[spans, None])
        explained = self.design.by_column(squares(self.outputs @ directions.T))
        twins = np.flatnonzero(among & (explained >= self.judge.r2))
        return twins[np.argsort(self.ranks[twins], kind="stable")]

    def _grow(self) -> tuple[Bools, Bools]:
        """Greedy set cover: add what explains most, for its cost, of what is not yet rebuilt.

        It stops at half as many vectors as rows, and returns the step that dropped most.
        """
        design, space = self.design, self.space
        fit, width = _Growing(self.inputs, self.outputs), 0
        in_core, is_open = np.zeros(design.n_columns, bool), np.ones(design.n_columns, bool)
        unit_widths = np.bincount(space.unit_of, design.widths, design.n_columns)
        prices = space.unit_costs + NEGLIGIBLE * (space.unit_costs.max() or 1) * space.unit_sizes
        best, most_saved, added = (in_core.copy(), in_core.copy()), (0.0, 0), list(space.keep)
        while 2 * (width := width + int(design.widths[added].sum())) <= self._n_rows:
            self.judge.context.poll()
            in_core[added] = True
            fit.add(design.spans(added))
            expected = self._expected(design.by_column(fit.errors), width)
            is_dropped = ~self._whole_units(in_core | (expected > self._tolerances(width)))
            saved = space.cost(tuple(np.flatnonzero(is_dropped))), int(is_dropped.sum())
            if saved >= most_saved:
                best, most_saved = (in_core.copy(), is_dropped), saved
            fit.close(design.spans(np.flatnonzero(is_open & (in_core | is_dropped))))
            is_open &= ~(in_core | is_dropped)
            is_free = (space.unit_sizes > 0) & ~in_core
            is_free &= 2 * (width + unit_widths) <= self._n_rows
            if not is_open.any() or not len(units := np.flatnonzero(is_free)):
                break
            gains = np.bincount(space.unit_of, design.by_column(fit.gains()), design.n_columns)
            merits = gains[units] / prices[units]
            unit = int(units[np.argmax(merits >= merits.max() * (1 - 10.0**-DIGITS))])
            better = self._twins(unit, is_free & is_open & (self.ranks < self.ranks[unit]))
            added = space.columns([*better.tolist(), unit][:1])
        return best

    def _prune(
        self, in_core: Bools, is_dropped: Bools, optimism: Floats
    ) -> tuple[Bools, Bools, Floats]:
        """Drop the dearest, then the best rebuilt, unless it or a dropped column would fail.

        Returns the core, the dropped columns, and the errors to expect.
        """
        design, space = self.design, self.space
        in_core, is_dropped = in_core.copy(), is_dropped.copy()
        spans = design.spans(np.flatnonzero(in_core))
        fit, width = _Shrinking(self.inputs[spans], self.outputs), len(spans)

        def without(unit: int) -> tuple[list[int], Ints, Floats]:
            columns = space.columns([unit])
            places = np.searchsorted(spans, design.spans(columns))
            return columns, places, design.by_column(fit.errors_without(places))

        def priority(unit: int) -> tuple[float, float, int]:
            columns, _, errors = without(unit)
            error = round(float((errors + self.floors)[columns].max()), DIGITS)
            return -space.unit_costs[unit], error, -unit

        def drop(unit: int) -> bool:
            nonlocal width
            columns, places, errors = without(unit)
            left = width - len(places)
            passes = optimism * self._expected(errors, left) <= self._tolerances(left)
            if not (passes[columns].all() and passes[is_dropped].all()):
                return False
            fit.remove(places)
            in_core[columns], is_dropped[columns], width = False, True, left
            return True

        # Fewer columns expect less of an error from their number, so a second pass may drop more.
        width_before = -1
        while width != width_before:
            width_before = width
            queue = sorted(map(priority, space.units[in_core[space.units]].tolist()))
            while queue:
                self.judge.context.poll()
                if not in_core[unit := -(queued := heapq.heappop(queue))[-1]]:
                    continue
                if (current := priority(unit)) > queued:  # errors only rise, so the rest can wait
                    heapq.heappush(queue, current)
                    continue
                for twin in self._twins(unit, in_core & (self.ranks > self.ranks[unit]))[::-1]:
                    if drop(int(twin)):
                        heapq.heappush(queue, current)
                        break
                else:
                    drop(unit)
        return in_core, is_dropped, self._expected(design.by_column(fit.errors), width)


class _Growing:
    """The regression of all outputs on more and more inputs."""

    def __init__(self, inputs: Floats, outputs: Floats) -> None:
        self._inputs, self._outputs, self._basis = inputs, outputs, Basis(inputs.shape[1])
        self.errors, self._variances = squares(outputs), squares(inputs)
        self._is_open = np.ones(len(outputs), bool)
        # By input, the sum of its squared partial covariances with the open outputs.
        self._sums = np.einsum("ij,ij->i", inputs @ (outputs.T @ outputs), inputs)

    def gains(self) -> Floats:
        """By input, how much of the open outputs' errors it would explain."""
        is_new = self._variances > NEGLIGIBLE
        return np.asarray(is_new * self._sums.clip(0) / self._variances.clip(NEGLIGIBLE))

    def add(self, inputs: Ints) -> None:
        for vector in self._inputs[inputs]:
            if (direction := self._basis.new_direction(vector)) is None:
                continue
            of_inputs, of_outputs = self._inputs @ direction, self._outputs @ direction
            of_open = of_outputs * self._is_open
            crossed = self._inputs @ self._basis.residuals(of_open @ self._outputs)
            self._sums += of_inputs * (of_inputs * (of_open @ of_open) - 2 * crossed)
            self._variances -= of_inputs**2
            self.errors -= of_outputs**2
            self._basis.add(direction)

    def close(self, outputs: Ints) -> None:
        """Let these outputs count in no more gains."""
        residuals = compacted(self._basis.residuals(self._outputs[outputs]).T)
        self._sums -= squares(self._inputs @ residuals)
        self._is_open[outputs] = False


class _Shrinking:
    """The regression of all outputs on fewer and fewer inputs, by the reverse sweep."""

    def __init__(self, inputs: Floats, outputs: Floats) -> None:
        whiten = whitener(inputs)
        whitened = whiten @ inputs @ outputs.T
        self.errors = squares(outputs) - squares(whitened.T)
        self._n_inputs = len(inputs)
        # The inverse of the inputs' products, and beside it the slopes.
        self._swept = whiten.T @ np.hstack([whiten, whitened])

    def errors_without(self, places: Ints) -> Floats:
        return self.errors + squares(self._pivoted(places)[:, self._n_inputs :].T)

    def remove(self, places: Ints) -> None:
        self.errors, rows = self.errors_without(places), self._pivoted(places)
        self._swept = linalg.blas.dgemm(
            -1.0, rows.T, rows[:, : self._n_inputs], 1.0, self._swept.T, overwrite_c=True
        ).T

    def _pivoted(self, places: Ints) -> Floats:
        rows = self._swept[places]
        if len(places) == 1:
            return np.asarray(rows / np.sqrt(rows[0, places[0]]))
        return np.linalg.solve(np.linalg.cholesky(rows[:, places]), rows)
