"""Test a straight-line link with the target, given covariates, sampling weights, units or time.

The rows are first turned into parts whose entries are independent where a column tells nothing:

- Units give two: their means, and each row's difference from its unit's mean. Fisher's method
  joins their p-values, so a column may tell between units, within them, or both.
- A series is filtered by the target's own autoregression, which leaves the target's innovations.
  What dependence is left, such as a shared trend or season, lies in a few frequencies. So the test
  is also made on the cosine transform, whose terms are nearly independent for any spectrum.
  Filtering drowns a slow signal in a column's quick noise, so the series is also tested without.
- A panel is both, and is also tested less its means at each time.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft, sparse, special

from tamiz.data.rows import FEWEST_SAMPLED_UNITS, Rows
from tamiz.stats import contrasts
from tamiz.stats.arithmetic import quotient
from tamiz.stats.contrasts import ALARM_LEVEL, ORDER, UNITS, VARIANCE, Contrasts
from tamiz.stats.projection import orthonormal, residuals, with_intercept
from tamiz.stats.saddlepoint import Histogram
from tamiz.stats.series import autoregression, innovations, interpolated, serial_errors
from tamiz.utils.arrays import Bools, Floats, Ints
from tamiz.utils.parallel import Context

# Neighbours are alike if their correlations raise the variance of a sum of products by this share.
_SERIAL_INFLATION = 0.1


@dataclass(frozen=True, eq=False)
class Piece:
    """Some rows of numbers, the column that each stands for, and its share of that column's
    degrees of freedom. The columns ascend, and each has equally many rows. `levels` are the codes
    of rows that are indicators."""

    columns: Ints
    values: Floats
    shares: Floats | float = 1.0
    levels: Ints | None = None


class LinearTest:
    """The test against one target, on one set of rows without copies.

    `targets` and `covariates` have one row for each variable, and `shares` are the targets' parts
    of their degrees of freedom. Where the targets `are_classes`, a column is compared between
    them; else the target is fitted to the column.
    """

    def __init__(
        self, rows: Rows, targets: Floats, shares: Floats, covariates: Floats, are_classes: bool
    ) -> None:
        is_panel, rows = rows.panel is not None, rows.with_units_as_groups()
        self._shares, self._are_classes, self._counts = shares, are_classes, rows.counts
        self._shapes = [Histogram.of(target[None], rows.counts) for target in targets]
        has_units = 1 < rows.n_units < rows.count
        kinds: list[type[_Plain]] = [_Between] if has_units else []
        self._n_between = len(kinds)
        if rows.time is not None:
            kinds += [Innovations, _Levels, *([_TwoWay] if is_panel else [])]
        else:
            kinds += [_Within if has_units else _Plain]
        self._parts = [[kind(rows, target, covariates) for target in targets] for kind in kinds]

    def p_values(
        self, pieces: Iterable[Callable[[], Piece]], n_columns: int, context: Context
    ) -> Floats:
        """For each column; 1 if it cannot be tested. Each piece is made when its turn comes."""
        found = context.map(lambda make: self._contrasts(make()), pieces)
        each = np.array(
            [
                contrasts.pooled([one for parts in found for one in parts[at]], n_columns)[0]
                for at in range(len(self._parts))
            ]
        )
        # The tests of one series are not independent, so Bonferroni's method joins them.
        between, within = np.split(each, [self._n_between])
        each = np.vstack([between, np.minimum(np.fmin.reduce(within) * len(within), 1)])
        n_parts = (~np.isnan(each)).sum(axis=0)
        return np.asarray(
            special.chdtrc(2 * n_parts.clip(1), -2 * np.nansum(np.log(each.clip(1e-300)), axis=0))
        )

    def _contrasts(self, piece: Piece) -> list[list[Contrasts]]:
        shape = Histogram.of(piece.values, self._counts)
        bounds = [
            contrasts.shared_bounds(shape, other, self._are_classes) for other in self._shapes
        ]
        n_columns = len(np.unique(piece.columns))
        answers = []
        for views in self._parts:
            found, terms = [], []
            for view, share, bound in zip(views, self._shares, bounds, strict=True):
                if view.target.any():
                    tested, products = view.test(piece, self._are_classes, bound)
                    found.append(replace(tested, shares=tested.shares * share * piece.shares))
                    if len(views) * len(piece.columns) > n_columns:
                        terms.append(products)
            if terms:
                overlaps = _overlaps(terms, [tested.shares for tested in found], n_columns)
                for tested in found:
                    tested.overlaps[:] = overlaps.repeat(len(piece.columns) // n_columns)
            answers.append(found)
        return answers


def _overlaps(terms: list[Floats], shares: list[Floats], n_columns: int) -> Floats:
    """`Contrasts.overlaps`, from the independent terms that each contrast is the sum of."""
    length = min(block.shape[1] for block in terms)
    stacked = np.stack([block[:, -length:] for block in terms], 1).reshape(n_columns, -1, length)
    weights = np.stack(shares, 1).reshape(n_columns, -1)
    stacked *= np.sqrt(quotient(weights, np.vecdot(stacked, stacked)))[:, :, None]
    if stacked.shape[1] > length:
        stacked = stacked.swapaxes(1, 2)
    squares = np.square(stacked @ stacked.swapaxes(1, 2)).sum(axis=(1, 2))
    return quotient(squares, weights.sum(axis=1))


class _Plain:
    """Independent rows. `target` is what the covariates leave of one target."""

    def __init__(self, rows: Rows, target: Floats, covariates: Floats) -> None:
        self.weights = rows.row_weights
        self.counts = rows.counts
        self._fit(target, covariates)

    def _fit(self, target: Floats, covariates: Floats) -> None:
        self.basis = with_intercept(self._entries(covariates), self.weights)
        self.n_fitted = len(self.basis)
        self.target: Floats = self.left(target[None])[0]

    def _entries(self, block: Floats) -> Floats:
        return block

    def left(self, block: Floats) -> Floats:
        """What the covariates leave of each row of `block`, as this part sees it."""
        return residuals(self._entries(block), self.basis, self.weights)

    def test(self, piece: Piece, responds: bool, bounds: Floats) -> tuple[Contrasts, Floats]:
        """The contrasts, and the independent terms that each is the sum of."""
        values, sampling = self.left(piece.values), self.weights / self.counts
        values = quotient(values, np.abs(values).max(axis=1, keepdims=True))
        target = self.target * sampling
        found = contrasts.along_line(
            piece.columns, values, target, self.counts,
            n_fitted=self.n_fitted, responds=responds, bounds=bounds,
        )  # fmt: skip
        found.alarms[VARIANCE] |= np.ptp(sampling) > 0
        return found, self._check(found, values, target)

    def _check(self, found: Contrasts, values: Floats, target: Floats) -> Floats:
        return values * (target * np.sqrt(self.counts))


class _Between(_Plain):
    """The units' means."""

    def __init__(self, rows: Rows, target: Floats, covariates: Floats) -> None:
        self._members = _members(rows)
        self.counts = np.ones(rows.n_units)
        means = self._members.sum(axis=0) / np.bincount(rows.units)
        self.weights = means if rows.are_sampled else self.counts
        self._fit(target, covariates)

    def _entries(self, block: Floats) -> Floats:
        return _unit_means(block, self._members)


class _Within(_Plain):
    """The rows less their unit's mean, unit after unit."""

    def __init__(self, rows: Rows, target: Floats, covariates: Floats) -> None:
        if rows.n_units == rows.count:
            rows = replace(rows, groups=np.zeros(rows.count))
        self._members, self._units = _members(rows), rows.units
        self._order, self._places = rows.sequence
        self._rows = rows.take(self._order)
        self.counts = np.ones(rows.count)
        self.weights = self.counts if rows.weights is None else rows.weights[self._order]
        self._fit(target, covariates)
        self.n_fitted += rows.n_units - 1

    def _entries(self, block: Floats) -> Floats:
        return _less_means(block, self._members, self._units)[:, self._order]

    def _errors(self, target: Floats, covariates: Floats) -> Floats:
        if not len(covariates):
            return self.target
        entries = self._entries(np.vstack([target, covariates]))
        return serial_errors(entries[0], entries[1:], self._places)

    def _by_frequency(self, values: Floats, target: Floats, basis: Floats) -> Floats:
        return np.asarray(fft.dct(values, norm="ortho") * fft.dct(target, norm="ortho"))

    def _check(self, found: Contrasts, values: Floats, target: Floats) -> Floats:
        rows = self._rows
        if rows.n_units >= FEWEST_SAMPLED_UNITS:
            terms = _check_units(found, values, target, _members(replace(rows, weights=None)))
            found.alarms[UNITS] |= rows.time is not None
        else:
            # Unit by unit, since a jump from one to the next would enter every frequency.
            cuts = np.flatnonzero(np.diff(rows.units) * (rows.n_units < rows.count)) + 1
            parts = (np.split(whole, cuts, axis=-1) for whole in (values, target, self.basis))
            terms = np.hstack(list(map(self._by_frequency, *parts)))
            found.checked[ORDER] = contrasts.sign_flip_p_values(terms)
            found.alarms[ORDER] = _are_serial(values, target)
        if rows.time is not None:
            found.alarms[ORDER] = True
            for across in self._across_units(values, target, rows.time):
                found.checked[ORDER] = contrasts.sign_flip_p_values(across).clip(
                    found.checked[ORDER]
                )
        return terms

    def _across_units(self, values: Floats, target: Floats, time: Floats) -> Iterator[Floats]:
        """Terms that stay independent where what happens at one time reaches all its rows."""
        if self._rows.n_units > 1:
            by_time = np.argsort(time, kind="stable")
            yield self._by_frequency(values[:, by_time], target[by_time], self.basis[:, by_time])
        moments = Rows(len(time), groups=time)
        if FEWEST_SAMPLED_UNITS <= moments.n_units < len(time):
            yield (values * target) @ _members(moments)


class Innovations(_Within):
    """A series, filtered by the target's autoregression."""

    def __init__(self, rows: Rows, target: Floats, covariates: Floats) -> None:
        self._filter = np.empty(0)
        super().__init__(rows, target, covariates)
        self._filter = autoregression(self._errors(target, covariates), self._places)
        kept = np.flatnonzero(self._places >= len(self._filter))
        self._rows = self._rows.take(kept)
        self.weights, self.counts = self.weights[kept], self.counts[kept]
        self._fit(target, covariates)
        self.n_fitted += len(self._filter) + self._rows.n_units - 1

    def _entries(self, block: Floats) -> Floats:
        within = super()._entries(block)
        if not len(self._filter):
            return within
        return innovations(interpolated(within), self._filter, self._places)


class _TwoWay(Innovations):
    """A panel less its means at each time, where the shocks that all units share hide nothing."""

    def __init__(self, rows: Rows, target: Floats, covariates: Floats) -> None:
        moments = replace(rows, groups=rows.time, copies=None)
        self._moments, self._moment_of = _members(moments), moments.units
        super().__init__(rows, target, covariates)

    def _entries(self, block: Floats) -> Floats:
        return super()._entries(_less_means(block, self._moments, self._moment_of))


class _Levels(_Within):
    """A series as it is. Its slowest frequencies are damped, lest a few terms outweigh the rest."""

    def __init__(self, rows: Rows, target: Floats, covariates: Floats) -> None:
        super().__init__(rows, target, covariates)
        self._memory = _neighbours_correlation(self._errors(target, covariates))

    def _by_frequency(self, values: Floats, target: Floats, basis: Floats) -> Floats:
        turns = np.exp(1j * np.pi * np.arange(len(target)) / len(target))
        memory = np.maximum(self._memory, _neighbours_correlation(target))
        gains = np.abs(1 - memory * turns)
        values, targets, basis = (
            fft.dct(block, norm="ortho") for block in (values, target[None], basis)
        )
        # A covariate that fits two walks by chance leaves its own quick steps in both of them.
        covariates = orthonormal(basis[1:], gains**2)
        values, targets = (residuals(side, covariates, gains**2) for side in (values, targets))
        return np.asarray(values * targets * gains)


def _check_units(
    found: Contrasts, values: Floats, target: Floats, members: sparse.csr_array
) -> Floats:
    """Test the units' sums of products, which it returns. Alarm if they vary more than rows do."""
    terms = np.asarray((values * target) @ members)
    found.checked[UNITS] = contrasts.sign_flip_p_values(terms)
    slopes = quotient(values @ target, np.vecdot(values, values))
    products = values * (target - slopes[:, None] * values)
    variances = np.square(products) @ members
    total = variances.sum(axis=1)
    freedom = quotient(total**2, np.vecdot(variances, variances)).clip(1)
    inflation = quotient(np.square(products @ members).sum(axis=1), total)
    found.alarms[UNITS] = special.chdtrc(freedom, freedom * inflation) < ALARM_LEVEL
    return terms


def _are_serial(values: Floats, target: Floats) -> Bools:
    """Whether neighbouring rows are alike both in the target and in what it leaves of a column."""
    left = values - quotient(values @ target, target @ target)[:, None] * target
    of_left, of_target = _neighbours_correlation(left), _neighbours_correlation(target)
    is_real = special.ndtr(-of_left * np.sqrt(len(target))) < ALARM_LEVEL
    return np.asarray(is_real & (2 * of_left * of_target > _SERIAL_INFLATION))


def _members(rows: Rows) -> sparse.csr_array:
    """Rows by units, with each row's weight."""
    return sparse.csr_array((rows.row_weights, (np.arange(rows.count), rows.units)))


def _unit_means(block: Floats, members: sparse.csr_array) -> Floats:
    is_known = ~np.isnan(block)
    sizes = is_known @ members
    return np.where(sizes > 0, quotient(np.where(is_known, block, 0) @ members, sizes), np.nan)


def _less_means(block: Floats, members: sparse.csr_array, units: Ints) -> Floats:
    within = block - _unit_means(block, members)[:, units]
    within[np.abs(within) <= 1e-12 * np.abs(block)] = 0
    return np.asarray(within)


def _neighbours_correlation(values: Floats) -> Floats:
    return quotient(np.vecdot(values[..., 1:], values[..., :-1]), np.vecdot(values, values))
