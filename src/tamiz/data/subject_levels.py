"""Find the column whose levels are subjects, such as patients or firms, with several rows each.

Rows of one subject are alike in the target and in most columns, or there is one for each time. Rows
that share a real predictor's level, such as a postcode, are alike only in part of the target.
"""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from tamiz.data.dates import has_time_name, holds_date, name_words
from tamiz.data.identifiers import ID_WORDS, may_be_whole
from tamiz.data.table import Table
from tamiz.utils.arrays import Array, Floats, Ints, centred_ranks, means_by, spread_over

_SUBJECT_NAME = re.compile(
    "(patient|subject|subj|participant|person|individual|respondent|donor|customer|client|user"
    "|student|child|speaker|animal|mouse|rat)(id|no|nr|num|number|code|name|key)?"
    "|(p|pt|pat|sub|usubj|case|cust|member|employee|pupil|player|household|hh|family)?id|mrn"
)
_FEWEST_ROWS = 20
_FEWEST_SUBJECTS, _FEWEST_NAMED_SUBJECTS = 10, 5
_FEWEST_ROWS_PER_SUBJECT = 1.3
_MOST_SUSPECTS, _MOST_WITNESSES, _MOST_CLOCKS, _MOST_ROWS = 20, 24, 6, 10_000
_LARGEST_SUBJECT, _MOST_MISSING = 0.15, 0.1  # of the rows
_BY_CHANCE = 1e-4
# In a panel, hardly any two rows share both subject and time, where chance would give many.
_EXPECTED_CLASHES, _MOST_CLASHES = 15, 0.03
# Numbers are codes if they fill this share of their range, or lie evenly in one so much wider.
_DENSE, _WIDE, _UNEVEN = 0.9, 10, 0.01


@dataclass(frozen=True)
class Subjects:
    """`column` tells the subjects apart. `labels` are the columns that do nothing else.

    A measurement that is taken once for each subject tells them apart too, and is no label.
    """

    column: int
    labels: list[int]


def find_subjects(table: Table) -> Subjects | None:
    """By the columns' names if they say so, and else by the column with the most subjects."""
    if table.n_rows < _FEWEST_ROWS or table.is_sparse:
        return None
    could = (table.nominal | may_be_whole(table)) & table.is_candidate
    suspects = np.flatnonzero(could & (table.high - table.low + 1 >= _FEWEST_NAMED_SUBJECTS))
    if not len(suspects):
        return None
    is_named = np.array([_has_subject_name(name) for name in table.names[suspects]])
    sample = _Sample(table, spread_over(table.n_rows, _MOST_ROWS, n_runs=20))
    named = [_Levels(sample, at) for at in suspects[is_named][:_MOST_SUSPECTS].tolist()]
    if found := [own for own in named if own.bear_out_the_name()]:
        return Subjects(min(found, key=len).column, [own.column for own in found])
    others = suspects[~is_named & (table.high - table.low + 1 >= _FEWEST_SUBJECTS)[suspects]]
    others = others[np.argsort(~table.nominal[others], kind="stable")[:_MOST_SUSPECTS]]
    unnamed = [_Levels(sample, at) for at in others.tolist()]
    if not (found := [own for own in unnamed if own.are_subjects()]):
        return None
    # What describes a subject, such as an age or a town, has no more levels than its label.
    best = max(found, key=lambda own: (len(own), own.are_plain_codes, own.are_codes))
    alike = [own for own in found if own.are_plain_codes and len(own) == len(best)]
    return Subjects(best.column, [own.column for own in alike or [best] if own.are_codes])


def group_numbers(values: Floats) -> Floats:
    """A column of subjects as groups. A row whose subject is missing is a group of its own."""
    return np.where(np.isnan(values), np.nanmax(values) + 1 + np.arange(len(values)), values)


@dataclass(frozen=True, eq=False)
class _Sample:
    """Some rows of a table, with what the checks of all suspects share."""

    table: Table
    rows: Ints

    @cached_property
    def target(self) -> Floats:
        return centred_ranks(self.table.target.values[None, self.rows].astype(np.float64))

    @cached_property
    def witnesses(self) -> Ints:
        columns = np.flatnonzero(self.table.is_candidate)
        return columns[spread_over(len(columns), _MOST_WITNESSES)]

    @cached_property
    def ranks(self) -> Floats:
        return centred_ranks(self.table.sample(self.rows, self.witnesses))

    @cached_property
    def clocks(self) -> list[Ints]:
        """The level codes of the columns that are named as times."""
        table = self.table
        columns = np.flatnonzero(~table.constant & ~table.has_missing & table.has_names)
        timed = [at for at in columns.tolist() if has_time_name(table.names[at])][:_MOST_CLOCKS]
        return [pd.factorize(table.sample(self.rows, [at])[0])[0] for at in timed]


class _Levels:
    """The levels of one column in a sample of the rows. Its length is their number."""

    def __init__(self, sample: _Sample, column: int) -> None:
        self.sample, self.column, self.table = sample, column, sample.table
        self.values = self.table.sample(sample.rows, [column])[0]
        self.codes, self.levels = pd.factorize(group_numbers(self.values), sort=True)
        self.counts = np.bincount(self.codes)
        self.is_number = not self.table.nominal[column]

    def __len__(self) -> int:
        return len(self.levels)

    def bear_out_the_name(self) -> bool:
        """A school's subjects, or a child's number in its family, are few or of unlike sizes."""
        if not self._repeat or len(self) < _FEWEST_NAMED_SUBJECTS:
            return False
        if len(self) < _FEWEST_SUBJECTS:
            return self._are_small and (self._fix_the_target or self._fix_most_columns())
        counts_rows = (np.diff(self.counts) <= 0).all() and not self._are_small
        return not (self.is_number and counts_rows)

    def are_subjects(self) -> bool:
        if len(self) < _FEWEST_SUBJECTS or not self._repeat or not self._are_small:
            return False
        [share], [is_rough] = _clustering(self.sample.target, self.codes)
        is_text = not self.is_number
        if share == 0:
            is_found = False
        elif share > 0.99 and len(self) >= 2 * _FEWEST_SUBJECTS and (is_rough or is_text):
            is_found = True
        else:
            is_found = self._fix_most_columns()
        return (is_found or self._are_a_panel()) and not self._are_dates_in_order()

    @cached_property
    def are_plain_codes(self) -> bool:
        """Whether they are text, are named as an ID, rise in even steps, or order the file."""
        if not self.is_number or name_words(self.table.names[self.column]) & ID_WORDS:
            return True
        steps = np.diff(self.levels)
        span = steps.sum() / steps.min() + 1
        return bool(len(self) >= _DENSE * span or (np.diff(self.values) >= 0).all())

    @cached_property
    def are_codes(self) -> bool:
        """Also numbers that were drawn at random: a measurement thins out towards its extremes."""
        span = self.levels[-1] - self.levels[0]
        if self.are_plain_codes or span < _WIDE * len(self):
            return self.are_plain_codes
        distance = np.abs((self.levels - self.levels[0]) / span - np.linspace(0, 1, len(self)))
        return bool(special.kolmogorov(distance.max() * np.sqrt(len(self))) > _UNEVEN)

    @cached_property
    def _repeat(self) -> bool:
        n_repeats = (len(self.codes) - len(self)) * self.table.n_rows / len(self.codes)
        return bool(
            n_repeats >= (_FEWEST_ROWS_PER_SUBJECT - 1) * len(self)
            and np.isnan(self.values).mean() <= _MOST_MISSING
            and not (self.levels % 1).any()
        )

    @property
    def _are_small(self) -> bool:
        return bool(self.counts.max() <= max(_LARGEST_SUBJECT, 1.5 / len(self)) * len(self.codes))

    @property
    def _fix_the_target(self) -> bool:
        return bool(_clustering(self.sample.target, self.codes)[0][0] > 0.99)

    @cached_property
    def _witnessed(self) -> tuple[Floats, Array]:
        others = self.sample.witnesses != self.column
        return _clustering(self.sample.ranks[others], self.codes)

    def _fix_most_columns(self) -> bool:
        shares, are_rough = self._witnessed
        # A column that follows a number smoothly is merely correlated with it.
        alike = (shares > 0.5) & (are_rough | (not self.is_number))
        # Columns that never vary within a level may just describe it, as coordinates do a postcode.
        return bool(2 * alike.sum() > len(alike) and (alike & (shares < 0.999)).sum() >= 2)

    def _are_a_panel(self) -> bool:
        """Whether each level has one row for each time, and a level of the target of its own."""
        if not self.are_codes or has_time_name(self.table.names[self.column]):
            return False
        for clock in self.sample.clocks:
            sizes = np.bincount(clock)
            chance = sizes @ (sizes - 1.0) / len(clock) ** 2
            expected = chance * (self.counts @ (self.counts - 1.0)) / 2
            if expected < _EXPECTED_CLASHES:
                continue
            cells = np.unique(self.codes * len(sizes) + clock, return_counts=True)[1]
            if cells @ (cells - 1.0) / 2 > _MOST_CLASHES * expected:
                continue
            target = self.sample.target
            [share], [is_rough] = _clustering(
                target - means_by(target, clock)[:, clock], self.codes
            )
            # In a grid of doses by times, the target follows the dose, and no other column does.
            shares = self._witnessed[0]
            has_traits = ((shares > 0.5) & (shares < 0.999)).sum() >= 2
            if share > 0 and (is_rough or has_traits or not self.is_number):
                return True
        return False

    def _are_dates_in_order(self) -> bool:
        steps = np.diff(self.values)
        is_ordered = (steps >= 0).all() or (steps <= 0).all()
        return bool(is_ordered and holds_date(self.table, self.column))


def _clustering(ranks: Floats, codes: Ints) -> tuple[Floats, Array]:
    """For each row of `ranks`: the share of its variance that lies between the levels (0 unless
    beyond chance), and whether neighbouring levels have unrelated means."""
    counts, means = np.bincount(codes), means_by(ranks, codes)
    total, between = (ranks**2).sum(axis=1), means**2 @ counts
    freedom = len(counts) - 1, len(codes) - len(counts)
    with np.errstate(all="ignore"):
        within = np.maximum(total - between, 0) / freedom[1]
        is_real = special.fdtrc(*freedom, between / freedom[0] / within) < _BY_CHANCE
        shares = np.where(is_real, 1 - within / (total / (len(codes) - 1)), 0.0)
    return shares, (np.diff(means) ** 2).mean(axis=1) > means.var(axis=1)


def named_subjects(table: Table) -> Array:
    """For each column, whether it holds many labels under a name such as ``patient``."""
    found = table.nominal & (table.n_levels >= _FEWEST_SUBJECTS)
    found[found] = [_has_subject_name(name) for name in table.names[found]]
    return np.asarray(found)


def _has_subject_name(name: object) -> bool:
    return bool(_SUBJECT_NAME.fullmatch(re.sub(r"[\W_]", "", str(name).lower())))
