"""The rows that the default method trains on, in an order of their own, and their folds."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tamiz.data.duplicates import row_copies
from tamiz.data.rows import Fold
from tamiz.data.table import Table
from tamiz.data.value_order import DIGITS, in_order_of_values, unit_blocks
from tamiz.models.learners.base import Split
from tamiz.models.learners.levels import has_many_levels, level_statistics
from tamiz.stats.arithmetic import quotient
from tamiz.utils.arrays import Ints

_MOST_CELLS, _FEWEST_ROWS, _MOST_ROWS = 4_000_000, 10_000, 50_000
# Below so many rows: the number of folds, and of repeats. Few rows give noisier scores.
_FOLDS = ((300, 5, 3), (800, 5, 2), (2500, 5, 1), (np.inf, 3, 1))


@dataclass(frozen=True, eq=False)
class Sample:
    """Some of the `whole` table's rows, weighted to stand for all of them.

    `order` has all the rows that count, by time and value, so that their order in the file changes
    nothing. Copies count once, with their total weight.
    """

    whole: Table
    order: Ints
    count: int

    @classmethod
    def of(cls, table: Table) -> "Sample":
        """With as many rows as are quick to train on."""
        table = replace(table, covariates=None)
        if (written := table.written_out()) is not table:
            table = replace(written, rows=replace(written.rows, copies=row_copies(written)))
        order = in_order_of_values(table, table.rows.originals)
        most = int(np.clip(_MOST_CELLS // table.n_columns, _FEWEST_ROWS, _MOST_ROWS))
        return cls(table, order, min(len(order), most))

    @property
    def is_whole(self) -> bool:
        return self.count == len(self.order)

    @property
    def notes(self) -> list[str]:
        if self.is_whole:
            return []
        how = "the latest" if self.whole.rows.is_forecast else "with rare classes whole"
        return [
            f"The models were trained on {self.count:,} of the rows, {how}. Half as many did "
            "about as well."
        ]

    def doubled(self) -> "Sample":
        return replace(self, count=min(2 * self.count, len(self.order)))

    @cached_property
    def picked(self) -> Ints:
        """Its rows in the whole table: a series' latest, or else evenly from the strata."""
        if self.is_whole or self.whole.rows.is_forecast:
            return self.order[-self.count :]
        strata = self.whole.target.strata[self.order]
        shuffled = np.random.default_rng(0).permutation(len(strata))
        shuffled = shuffled[np.argsort(strata[shuffled], kind="stable")]
        sizes = np.bincount(strata)
        places = np.arange(len(strata)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        return self.order[np.sort(shuffled[np.argsort(places, kind="stable")[: self.count]])]

    @cached_property
    def table(self) -> Table:
        whole, weights = self.whole, self.whole.row_weights
        if (copies := whole.rows.copies) is not None:
            weights = np.bincount(copies, weights).astype(np.float64)[copies]
        weights = weights[self.picked] / weights[self.picked].mean()
        if not whole.rows.is_forecast:
            strata = whole.target.strata
            factors = quotient(np.bincount(strata[self.order]), np.bincount(strata[self.picked]))
            weights *= factors[strata[self.picked]] / factors[strata[self.picked]].min()
        part = whole.take_rows(self.picked)
        kept = weights if np.ptp(weights) else None
        rows = replace(part.rows, weights=kept, copies=None, are_sampled=kept is not None)
        return replace(part, rows=rows)

    @cached_property
    def column_places(self) -> Ints:
        """By column, its place in an order that depends on neither the file's nor the target."""
        table, marks = self.table, np.random.default_rng(0).standard_normal(self.count)
        keys = np.concatenate([block @ (marks - marks.mean()) for block, _ in unit_blocks(table)])
        return np.argsort(np.argsort(keys.round(DIGITS), kind="stable"))

    @cached_property
    def splits(self) -> list[Split]:
        """Folds that each test more than one value of the target. None, if the rows are too few."""
        rows, target = self.table.rows, self.table.target
        count, n_repeats = next(plan for most, *plan in _FOLDS if rows.count < most)
        sizes = np.bincount(target.strata[rows.one_for_each_label(target)])
        count = min(count, rows.n_units, rows.count // 2, *np.sort(sizes)[-2:])
        seeds = range(0 if count < 2 else 1 if rows.is_forecast else n_repeats)
        folds = [fold for seed in seeds for fold in rows.folds(count, target.strata, seed)]
        return [self.split(fold) for fold in folds if target.can_score(fold[1])]

    def split(self, fold: Fold) -> Split:
        """With the levels' statistics from all rows of the whole table that the fold may know."""
        if not has_many_levels(self.whole).any():
            return Split(*fold)
        train, test = (self.picked[rows] for rows in fold)
        known = self.order[np.isin(self.order, self.whole.rows.known_before(test))]
        return Split(*fold, level_statistics(self.whole, known, train, test))
