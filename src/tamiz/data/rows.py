"""`Rows`: how a table's rows depend on each other, and the folds and shuffles that respect it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn import model_selection

from tamiz.data.readings.reading import Reading
from tamiz.data.targets.base import Target
from tamiz.utils.arrays import Array, Bools, Floats, Ints
from tamiz.utils.errors import InputError

Fold = tuple[Ints, Ints]
"""The rows to train on, and the rows held out."""

FEWEST_SAMPLED_UNITS = 10
"""Fewer units than this are no sample of their kind."""

_RUNS_PER_FOLD, _SPANS_PER_FOLD = 10, 3
_FEWEST_BLOCKS = 4
_BY_ROW = ("weights", "groups", "copies", "time", "panel")


@dataclass(frozen=True, eq=False)
class Rows:
    """The only maker of folds and shuffles, and the only source of an effective sample size.

    Attributes
    ----------
    count : int
    weights : ndarray or None
        Positive. Rows of weight 0 are gone.
    are_sampled : bool
        Whether those are sampling weights, scaled to a mean of 1, and not frequencies.
    groups : ndarray or None
        A label for each row. Rows that share one are related, like a patient's visits.
    copies : ndarray or None
        A number for each row, shared by the rows that are copies of one record.
    time : ndarray or None
        Each row's time, if the rows are a series.
    panel : ndarray or None
        By row, the code of its unit, if the rows are a panel: the same units, such as shops, at
        later and later times. `time` is then set and `groups` is not: a unit is on both sides of
        a fold. After `take`, some codes may have no row.
    gap : int
        How many of the times just before the held-out rows are not trained on.
    forecasts : bool
        Whether folds train on the past only. They do not where `time` is just the order of a file
        whose neighbouring rows are somewhat alike, as those of one place or batch are.
    is_sorted : bool
        Whether the rows are independent, but stand in an order that folds must not follow.
    given : ndarray or None
        Where the rows stood in what the user gave, if some are gone: a list of folds counts those.
    arguments : mapping
        The `groups`, `time` and `sample_weight` that the user gave, without what was inferred.
    reading : Reading
        What was found about the rows, beside what the user gave.
    second_readings : tuple of Reading
        Other readings that the data leaves plausible.
    notes : tuple of str
        What was found about the rows, and how to overrule it.
    """

    count: int
    weights: Floats | None = None
    are_sampled: bool = False
    groups: Array | None = None
    copies: Ints | None = None
    time: Floats | None = None
    panel: Ints | None = None
    gap: int = 0
    forecasts: bool = True
    is_sorted: bool = False
    given: Ints | None = None
    arguments: Mapping[str, Array] = field(default_factory=dict)
    reading: Reading = field(default_factory=Reading)
    second_readings: tuple[Reading, ...] = ()
    notes: tuple[str, ...] = ()

    def take(self, rows: Ints) -> Self:
        """The same relations among some of the rows."""
        by_row = {name: getattr(self, name) for name in _BY_ROW}
        taken: dict[str, Any] = {
            name: None if values is None else values[rows] for name, values in by_row.items()
        }
        arguments = {name: values[rows] for name, values in self.arguments.items()}
        return replace(
            self, count=len(rows), given=None, arguments=arguments, second_readings=(), **taken
        )

    @property
    def row_weights(self) -> Floats:
        """`weights`, or ones."""
        return np.ones(self.count) if self.weights is None else self.weights

    @property
    def counts(self) -> Floats:
        """By row, how many observed rows it stands for: its frequency, or 1."""
        return np.ones(self.count) if self.are_sampled else self.row_weights

    @cached_property
    def units(self) -> Ints:
        """By row, the number of the unit that must not be split: its group, copies, or itself."""
        links = [pd.factorize(link)[0] for link in (self.groups, self.copies) if link is not None]
        if len(links) < 2:
            return np.asarray(links[0] if links else np.arange(self.count), np.int64)
        groups, copies = links
        shared = sparse.csr_array((np.ones(self.count), (groups, copies)))
        return np.asarray(connected_components(shared @ shared.T)[1][groups], np.int64)

    @property
    def n_units(self) -> int:
        return int(self.units.max()) + 1

    @property
    def are_independent(self) -> bool:
        """Whether a formula for a p-value or an interval may take the rows one by one."""
        is_plain = self.groups is None and self.copies is None
        return self.time is None and (is_plain or self.n_units == self.count)

    @property
    def are_simple(self) -> bool:
        """Whether the rows are independent, and any weights count them: the textbook's sample."""
        return self.are_independent and not self.are_sampled

    @cached_property
    def sequence(self) -> tuple[Ints, Ints]:
        """The rows unit by unit, in time or file order; and how many of its unit precede each.

        A panel's units count as such. Rows that are all on their own form one sequence.
        """
        units = self.units if self.n_units < self.count else np.zeros(self.count, np.int64)
        units = units if self.panel is None else self.panel
        order = np.lexsort((units,) if self.time is None else (self.time, units))
        return order, np.arange(self.count) - np.searchsorted(units[order], units[order])

    @cached_property
    def originals(self) -> Ints:
        """The rows that are not a later copy of another."""
        if self.copies is None:
            return np.arange(self.count)
        return np.flatnonzero(~pd.Index(self.copies).duplicated())

    @cached_property
    def effective_size(self) -> float:
        """As how many rows these count in a test: copies once, and sampling weights by Kish (1965).

        Groups and time take away more, by how alike the values tested are among related rows.
        """
        if self.weights is None:
            return float(len(self.originals))
        weights = self.weights[self.originals]
        return float(
            weights.sum() ** 2 / (weights @ weights) if self.are_sampled else weights.sum()
        )

    def has_one_label_per_unit(self, target: Target) -> bool:
        """Whether some rows are related, and the target is constant within each unit."""
        if self.n_units == self.count:
            return False
        cells = target.cells
        return np.array_equal(cells, cells[:, self._firsts[self.units]], equal_nan=True)

    def folds(self, count: int, strata: Ints, seed: int | None = None) -> list[Fold]:
        """Folds that keep units whole, train on the past only, and share out each stratum.

        They are scikit-learn's usual ones where that is right. With a `seed` they are drawn at
        random, in runs of neighbours if those are alike.
        """
        if self.time is not None and self.forecasts:
            return self._forward_folds(count, strata)
        if self.time is not None and (seed is not None or self.copies is not None):
            places = np.argsort(np.argsort(self.time[self._firsts]))[self.units]
            runs = places * _RUNS_PER_FOLD * count // self.n_units
            return replace(self, time=None, groups=runs, copies=None).folds(
                count, strata, seed or 0
            )
        if self.groups is not None and "groups" not in self.arguments:
            count = min(count, max(self.n_units, 2))  # The user did not know how few they are.
        if count > self.n_units:
            what = "rows" if self.groups is None else "groups"
            raise InputError(
                f"{count} folds need at least {count} {what}, and there are {self.n_units}. Ask "
                "for fewer with `cv`."
            )
        if seed is None and not self.is_sorted and self.copies is None:
            return self._usual_folds(count, strata)
        places = self._dealt(strata, np.random.default_rng(seed or 0)) % count
        return [(np.flatnonzero(places != at), np.flatnonzero(places == at)) for at in range(count)]

    def hold_out(self, rows: Ints, strata: Ints, one_in: int, random: np.random.Generator) -> Fold:
        """Split some rows once: one unit in so many of each stratum, or the latest, is held out.

        Every stratum keeps a unit to train on, so too few rows leave none held out.
        """
        part = self.take(rows)
        if part.time is not None:
            is_held = part.time > np.quantile(part.time, 1 - 1 / one_in)
            if (is_past := part._before_gap(~is_held)).any():
                return rows[is_past], rows[is_held]
            return rows, rows[:0]
        of_units, held = strata[rows][part._firsts], np.zeros(part.n_units, bool)
        for stratum in np.unique(of_units):
            held[random.permutation(np.flatnonzero(of_units == stratum))[1::one_in]] = True
        is_held = held[part.units]
        return rows[~is_held], rows[is_held]

    def shuffles(self, target: Target, random: np.random.Generator) -> Iterator[tuple[Ints, Self]]:
        """Endless shuffles that part the target from the columns, and keep the rows' relations.

        Each gives, by row, the row whose target it gets. A series is shifted in time, as on a ring.
        A panel's units swap their whole series, which are all shifted alike. Other units swap
        targets if each has one, and else rows swap within their unit, or freely. A weight goes
        with a row's target, since it may depend on it.
        """
        units, swaps_units = self.units, self.has_one_label_per_unit(target)
        by_unit = np.argsort(units, kind="stable")
        by_time = None if self.time is None else np.argsort(self.time, kind="stable")
        while True:
            if self.panel is not None:
                donors = self._panel_donors(random)
            elif swaps_units:
                donors = random.permutation(self._firsts)[units]
            elif by_time is not None:
                donors = np.empty(self.count, np.int64)
                donors[by_time] = np.roll(by_time, random.integers(self.count))
            else:
                donors = random.permutation(self.count)
                if 1 < self.n_units < self.count:
                    donors[by_unit] = donors[np.argsort(units[donors], kind="stable")]
            stays = self.weights is None or (swaps_units and self.groups is not None)
            yield donors, self if stays else replace(self, weights=self.take(donors).weights)

    @property
    def is_forecast(self) -> bool:
        """Whether a new row is a later one."""
        return self.time is not None and self.forecasts

    def are_exchangeable(self, target: Target) -> bool:
        """Whether the rows, or whole units with one target each, could have had any other's."""
        is_whole = self.n_units == self.count or self.has_one_label_per_unit(target)
        return self.time is None and self.weights is None and is_whole

    def one_for_each_label(self, target: Target) -> Ints:
        """A row of each unit, if the target is constant within them; or else all rows."""
        return self._firsts if self.has_one_label_per_unit(target) else np.arange(self.count)

    @cached_property
    def partitions(self) -> list[Ints]:
        """Each way in which the rows fall into blocks, whose sums are about independent.

        Those are the units, or stretches of a series. A panel has both. Independent rows have none.
        """
        if self.time is None or self.n_units < self.count:
            return [] if self.are_independent else [self.units]
        moments, places = np.unique(self.time, return_inverse=True)
        stretches = (places // math.ceil(len(moments) ** (1 / 3))).astype(np.int64)
        is_sample = self.panel is not None and len(np.unique(self.panel)) >= FEWEST_SAMPLED_UNITS
        return [stretches, *([np.asarray(self.panel)] if is_sample else [])]

    def variances_of_sums(self, products: Array) -> Floats:
        """By row of `products`, the sandwich variance of its sum over these rows, about 0."""
        if not self._members:
            return np.asarray(np.square(products) @ (1 / self.counts).astype(products.dtype))
        each = [np.square(products @ members).sum(axis=1) for members in self._members]
        return np.asarray(np.max(each, axis=0))

    @cached_property
    def _members(self) -> list[Any]:
        ones, rows = np.ones(self.count, np.float32), np.arange(self.count)
        return [sparse.csr_array((ones, (rows, blocks))) for blocks in self.partitions]

    def with_units_as_groups(self) -> Self:
        """For a test that takes both the units and the time of a panel."""
        return self if self.panel is None else replace(self, groups=self.panel, panel=None)

    def known_before(self, test: Ints) -> Ints:
        """The rows that a model may learn from, if it is to predict the `test` rows as new ones."""
        is_known = ~np.isin(self.units, self.units[test])
        if self.time is not None and self.forecasts and len(test):
            is_known &= self._before_gap(self.time < self.time[test].min())
        return np.flatnonzero(is_known)

    def reference(self, test: Ints) -> Ints | slice:
        """The rows of whose variation a score on the `test` rows is a share.

        All of them, since that of a few is erratic; but a trend would swell that of a whole series.
        """
        return slice(None) if self.time is None else test

    def peers(self, test: Ints, target: Target) -> Ints:
        """By `test` row, a number shared by the rows whose targets luck could have swapped."""
        if self._compares_within_groups(target):
            return np.unique(self.units[test], return_inverse=True)[1]
        return np.zeros(len(test), np.int64)

    def _compares_within_groups(self, target: Target) -> bool:
        """A few groups can prove next to nothing. They are taken as given, as a study's sites."""
        are_few = self.groups is not None and self.n_units < FEWEST_SAMPLED_UNITS
        return are_few and not self.has_one_label_per_unit(target)

    def held_out_mean(
        self, tests: Sequence[Ints], values: Floats, target: Target
    ) -> tuple[float, float, int]:
        """The mean of a value of each row that some folds held out, in the folds' order; its
        standard error; and the degrees of freedom of that.

        Related rows are summed first: a unit's, or those of a span of a series. So are the values
        of a row that repeated folds hold out again.
        """
        rows = np.concatenate(tests)
        if self.time is None:
            blocks = rows if self._compares_within_groups(target) else self.units[rows]
        else:
            times = np.sort(self.time[rows])
            n_spans = _SPANS_PER_FOLD * len(tests)
            blocks = np.searchsorted(times, self.time[rows]) * n_spans // len(rows)
        weights = self.row_weights[rows] / self.row_weights[rows].sum()
        mean, n_blocks = float(weights @ values), np.count_nonzero(np.bincount(blocks))
        sums = np.bincount(blocks, weights * (values - mean))
        error = float(np.sqrt(sums @ sums * n_blocks / max(n_blocks - 1, 1)))
        return mean, error, int(n_blocks) - 1

    def blocks(self, n_units: int, n_spans: int) -> list[Ints]:
        """For each way in which the rows are related, a division into nearly independent blocks.

        Each numbers the rows' blocks from 0: so many random sets of whole units, or spans of time.
        A panel has both. Too few units or times to vary are taken as given.
        """
        units = self.units if self.panel is None else np.unique(self.panel, return_inverse=True)[1]
        units = units if units.max() + 1 >= _FEWEST_BLOCKS else np.arange(self.count)
        divisions = [np.random.default_rng(0).permutation(units.max() + 1)[units] % n_units]
        if self.time is not None and (spans := self.spans(n_spans)).max() + 1 >= _FEWEST_BLOCKS:
            divisions.append(spans)
        return divisions

    def spans(self, most: int) -> Ints:
        """By row, its span of time, from 0. They have about equally many rows, and whole times."""
        _, places, counts = np.unique(
            np.asarray(self.time), return_inverse=True, return_counts=True
        )
        if len(counts) <= most:
            return places
        middles = np.cumsum(counts) - counts / 2
        return np.unique(middles * most // self.count, return_inverse=True)[1][places]

    @cached_property
    def _firsts(self) -> Ints:
        """By unit, its first row."""
        return np.unique(self.units, return_index=True)[1]

    def _panel_donors(self, random: np.random.Generator) -> Ints:
        """Units swap only with those that have as many rows, so every target is used once."""
        order, places = self.sequence
        starts = np.flatnonzero(places == 0)
        sizes = np.diff(starts, append=self.count)
        partners = np.empty(len(starts), np.int64)
        partners[np.argsort(sizes, kind="stable")] = np.lexsort((random.random(len(sizes)), sizes))
        shifted = (places + random.integers(self.count)) % np.repeat(sizes, sizes)
        donors = np.empty(self.count, np.int64)
        donors[order] = order[np.repeat(starts[partners], sizes) + shifted]
        return donors

    def _before_gap(self, is_past: Bools) -> Bools:
        """Some rows, less those at their last `gap` times."""
        if not self.gap or is_past.all():
            return is_past
        time = np.asarray(self.time)
        return is_past & np.isin(time, np.unique(time[is_past])[: -self.gap])

    def _usual_folds(self, count: int, strata: Ints) -> list[Fold]:
        if self.groups is None:
            kind = model_selection.StratifiedKFold if strata.any() else model_selection.KFold
        else:
            kind = (
                model_selection.StratifiedGroupKFold if strata.any() else model_selection.GroupKFold
            )
        return list(kind(count).split(strata, strata, self.groups))

    def _dealt(self, strata: Ints, random: np.random.Generator) -> Ints:
        """By row, its unit's place in a random order in which each stratum's units are together."""
        rarity = np.argsort(np.argsort(np.bincount(strata), kind="stable"))
        rarest = np.full(self.n_units, len(rarity))
        np.minimum.at(rarest, self.units, rarity[strata])
        return np.argsort(np.lexsort((random.random(self.n_units), rarest)))[self.units]

    def _forward_folds(self, count: int, strata: Ints) -> list[Fold]:
        """Cut time into one more span than folds. Each fold tests a span, after those before it."""
        time = np.asarray(self.time)
        starts = np.unique(np.sort(time)[np.arange(1, count + 1) * self.count // (count + 1)])
        spans = np.searchsorted(starts, time, side="right")
        folds = []
        for span in range(1, len(starts) + 1):
            past = np.flatnonzero(self._before_gap(spans < span))
            train, test = self._apart(past, np.flatnonzero(spans == span))
            has_classes = not strata.any() or len(np.unique(strata[train])) > 1
            if len(train) and len(test) and has_classes:
                folds.append((train, test))
        if not folds:
            raise InputError(
                "No fold can train on the past: the rows have too few different times, or the "
                f"early ones have one class. Check `time`{' and `gap`' * bool(self.gap)}, or give "
                "`cv` folds of your own."
            )
        return folds

    def _apart(self, train: Ints, test: Ints) -> Fold:
        """Leave no unit on both sides. Those that are go by turns to one side and the other."""
        both = np.intersect1d(self.units[train], self.units[test])
        return (
            train[~np.isin(self.units[train], both[::2])],
            test[~np.isin(self.units[test], both[1::2])],
        )
