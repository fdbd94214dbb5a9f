"""Find the column whose levels are units, such as patients or engines, with several rows each.

Rows that share a real predictor's level, such as a postcode, are alike in the target only. That
leaves open whether new rows will have known levels, unless the column's name settles it.
"""

import re
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from tamiz.data.identifiers import ID_WORDS, may_be_whole
from tamiz.data.probe import Sample, at_the_ends, level_codes
from tamiz.data.readings.dates import has_time_name, holds_date, name_words
from tamiz.data.readings.reading import Reading
from tamiz.data.readings.row_tests import (
    BY_CHANCE,
    Correlation,
    are_crossed,
    intraclass_correlation,
    lack_of_fit,
)
from tamiz.data.table import Table
from tamiz.utils.arrays import Bools, Floats, Ints, means_by

_NUMBERED = "(id|no|nr|num|number|code|name|key)?"
_SUBJECT_NAME = re.compile(
    "(patient|subject|subj|participant|person|individual|respondent|donor|customer|client|user"
    f"|student|child|speaker|animal|mouse|rat|litter|replicate){_NUMBERED}"
    "|(p|pt|pat|sub|usubj|case|cust|member|employee|pupil|player|household|hh|fam|family)?id|mrn"
)
_SAMPLE_NAME = re.compile(f"(sample|specimen){_NUMBERED}|origident")
_UNIT_NAME = re.compile(
    "(site|center|centre|clinic|hospital|school|lab|batch|lot|run|block|plot|plate|cluster|unit"
    "|family|pair|team|worker|operator|rater|machine|device|tree|plant|herd|farm|cage|tank|nest"
    "|observer|teacher|classroom|specimen|dog|cow|pig|rabbit)"
    f"{_NUMBERED}|{_SUBJECT_NAME.pattern}"
)
_FEWEST_ROWS, _FEWEST_LEVELS, _MANY_LEVELS = 20, 5, 10
_FEW_SUSPECTS, _MOST_SUSPECTS, _MOST_NAMES = 6, 20, 200
_FEWEST_MATES = 0.4  # the other rows of a row's level, on average
_LARGEST_LEVEL, _MOST_MISSING = 0.25, 0.1  # of the rows
# Intraclass correlations: one that could move a score, one of rows that are alike, and all but 1.
_SLIGHT, _ALIKE, FIXED = 0.05, 0.5, 0.99
_ROUGH = 0.2  # the lack of fit of something that jumps from one number to the next
_SUGGESTIVE = 0.01  # the level of a test that only makes a reading plausible


class Units(NamedTuple):
    """The units that were `found`, whether those `fix_target`, and others that are `possible`."""

    found: Reading | None
    fix_target: bool
    possible: list[Reading]


def find_units(table: Table) -> Units:
    """Of several columns that qualify, a name chooses; and else the one with the most levels."""
    suspects = level_columns(table, _FEWEST_LEVELS).tolist()
    if table.n_rows < _FEWEST_ROWS or not suspects:
        return Units(None, False, [])
    sample = Sample(table)
    columns = [levels for at in suspects if (levels := _Levels(sample, at)).deserve_a_look()]
    possible = [levels for levels in columns if levels.may_be_units()]
    possible.sort(key=lambda levels: -levels.in_target.size.max())
    if labels := [levels for levels in columns if levels.are_named_subjects()]:
        best = min(labels, key=len)
    elif found := [levels for levels in columns if levels.are_many and levels.look_like_units()]:
        # What describes a unit, such as an age or a town, has no more levels than its label.
        best = max(found, key=lambda levels: (len(levels), levels.are_labels, levels.are_text))
        labels = [levels for levels in found if len(levels) == len(best) and levels.are_labels]
    else:
        return Units(None, False, [levels.reading() for levels in possible])
    reading = Reading("units", (best.column,), tuple(levels.column for levels in labels))
    coarser = [levels.reading() for levels in possible if len(levels) < len(best)]
    return Units(reading, best.fix_target, coarser)


def level_columns(table: Table, fewest_levels: int) -> Ints:
    """Some candidates that hold labels or whole numbers: first those named as units, then text."""
    has_levels = (table.nominal | may_be_whole(table)) & table.is_candidate
    if table.is_sparse:
        has_levels &= 2 * table.n_stored > table.n_rows
    columns = np.flatnonzero(has_levels & (table.high - table.low + 1 >= fewest_levels))
    named = [at for at in at_the_ends(columns, _MOST_NAMES).tolist() if _has_unit_name(table, at)]
    text, numbers = (columns[table.nominal[columns] == is_text] for is_text in (True, False))
    # Hundreds of such columns are counts or pixels, with at most a few labels beside them.
    numbers = at_the_ends(numbers, _MOST_SUSPECTS if len(numbers) < _MOST_NAMES else _FEW_SUSPECTS)
    return np.asarray(pd.unique(np.r_[named, at_the_ends(text, _MOST_SUSPECTS), numbers]), np.int64)


def named_subjects(table: Table) -> Bools:
    """For each column, whether it holds many labels under a name such as ``patient``."""
    found = table.nominal & (table.n_levels >= _MANY_LEVELS)
    found[found] = [has_subject_name(table, column) for column in np.flatnonzero(found).tolist()]
    return np.asarray(found)


def annotated_subjects(annotations: pd.DataFrame) -> tuple[str | None, list[str]]:
    """Among columns that describe the rows and are no features, the one that names their subjects,
    and a note on that. Only a name can tell: cells of one cluster are as alike as those of a donor.
    """
    n_levels = {
        name: annotations[name].nunique()
        for name in annotations
        if _SUBJECT_NAME.fullmatch(_plain(name)) or _SAMPLE_NAME.fullmatch(_plain(name))
        if annotations[name].notna().all()
    }
    most = len(annotations) // 2
    if not (names := [name for name, count in n_levels.items() if _FEWEST_LEVELS <= count <= most]):
        return None, []
    name = min(names, key=n_levels.__getitem__)
    return name, [
        f"Column {name!r} of obs names subjects with several rows each, so each of the "
        f"{n_levels[name]:,} stays in one fold. If the rows are independent, set "
        "`independent_rows=True`."
    ]


def has_subject_name(table: Table, column: int) -> bool:
    return table.has_names and bool(_SUBJECT_NAME.fullmatch(_plain(table.names[column])))


def _has_unit_name(table: Table, column: int) -> bool:
    return table.has_names and bool(_UNIT_NAME.fullmatch(_plain(table.names[column])))


def _plain(name: object) -> str:
    return re.sub(r"[\W_]", "", str(name).lower())


class _Levels:
    """The levels of one column in a sample of the rows. Its length is their number."""

    def __init__(self, sample: Sample, column: int) -> None:
        self.sample, self.table, self.column = sample, sample.table, column
        self.values = sample.values(column)
        self.is_known, self.codes = ~np.isnan(self.values), level_codes(self.values)
        self.sizes = np.bincount(self.codes[self.is_known])
        self.are_many = len(self) >= _MANY_LEVELS
        self.are_text = bool(self.table.nominal[column])
        self.are_named = _has_unit_name(self.table, column)
        self.stand_together = bool(np.count_nonzero(np.diff(self.codes)) < 1.1 * self.codes.max())

    def __len__(self) -> int:
        return len(self.sizes)

    def reading(self) -> Reading:
        is_label = self._are_numbered or not self._are_measured
        return Reading("units", (self.column,), (self.column,) * is_label)

    def deserve_a_look(self) -> bool:
        """Quick checks, which clear nearly all measurements and categories."""
        return bool(
            len(self) >= _FEWEST_LEVELS
            and self.sizes.max() <= max(_LARGEST_LEVEL, 2 / len(self)) * len(self.codes)
            and self.sample.mates(self.codes) >= _FEWEST_MATES
            and self.is_known.mean() >= 1 - _MOST_MISSING
            and not (self.values[self.is_known] % 1).any()
            and (self._stand_out or (self._share_target and not self._follow_target()))
            and not holds_date(self.table, self.column)
        )

    def are_named_subjects(self) -> bool:
        """A school has few subjects, so few levels need evidence beside their name."""
        is_named = has_subject_name(self.table, self.column)
        return is_named and (self.are_many or self.look_like_units())

    def look_like_units(self) -> bool:
        """They follow a design, or fix the target, or their rows are alike in most columns."""
        if self._are_measured:
            return False
        if self._are_matched or len(self._occasions):
            return True
        if self.fix_target and self._set_target and len(self) >= 2 * _MANY_LEVELS:
            return True
        likeness = self._likeness(self._others)
        alike = likeness.exceeds(_ALIKE) & self._jump(self._others)
        # Columns that never vary within a level may just describe it, as coordinates do a postcode.
        n_varying = np.count_nonzero(alike & (likeness.size < FIXED))
        return bool(self._share_target and 2 * alike.sum() > len(alike) and n_varying >= 2)

    def may_be_units(self) -> bool:
        is_listed = self.stand_together and len(self._occasions) > 0
        if not (self._share_target or is_listed) or has_time_name(self.table.names[self.column]):
            return False
        if not self.are_many:
            return self.are_named or is_listed or self._are_blocks
        is_rough = (self._stand_out or self._set_target) and not self._are_measured
        return self.are_labels and (is_listed or self._are_numbered or is_rough)

    @cached_property
    def in_target(self) -> Correlation:
        return self._likeness(self.sample.target)

    @cached_property
    def fix_target(self) -> bool:
        """Whether most levels have one target. A product's price that varies a little is none."""
        if not all(self.in_target.exceeds(FIXED)):
            return False
        target = self.sample.target
        varies = ~np.isclose(target, means_by(target, self.codes)[:, self.codes]).all(axis=0)
        return bool(2 * varies.mean() < 1)

    @cached_property
    def are_labels(self) -> bool:
        """Whether the values are text, named as an ID, in the file's order, or evenly spread, as
        codes are: a measurement thins out towards its extremes (Kolmogorov's test)."""
        is_id = self.are_named or name_words(self.table.names[self.column]) & ID_WORDS
        if self.are_text or is_id or (np.diff(self.codes) >= 0).all():
            return True
        levels = np.unique(self.values[self.is_known])
        distance = np.abs((levels - levels[0]) / np.ptp(levels) - np.linspace(0, 1, len(levels)))
        return bool(special.kolmogorov(distance.max() * np.sqrt(len(levels))) > _SUGGESTIVE)

    @cached_property
    def _are_measured(self) -> bool:
        """Whether they are times, or numbers with which other things change only gradually."""
        if has_time_name(self.table.names[self.column]):
            return True
        if self.are_text or self.are_named:
            return False
        values = np.vstack([self.sample.target, self._others])
        for occasions in map(level_codes, self._occasions[:1]):
            values = values - means_by(values, occasions)[:, occasions]
        likeness = self._likeness(values)
        bends = self._bends(values[likeness.exceeds(_SLIGHT) & (likeness.size < FIXED)])
        return any(bends.size < _ROUGH) and not any(bends.exceeds(_ROUGH))

    @property
    def _share_target(self) -> bool:
        return any(self.in_target.exceeds(_SLIGHT, _SUGGESTIVE))

    @property
    def _are_numbered(self) -> bool:
        """Whether they count up from the start of the file, perhaps in the order of their means."""
        is_dense = self.table.high[self.column] <= len(self) and self.table.low[self.column] >= 0
        return bool(is_dense and self.stand_together and self.are_many)

    @property
    def _are_blocks(self) -> bool:
        """Whether they follow each other in the file, and each holds the same treatments."""
        return self.stand_together and any(self._likeness(self._others).p_value > 1 - BY_CHANCE)

    @property
    def _stand_out(self) -> bool:
        return self.are_named or self.stand_together or self._are_matched

    def _follow_target(self) -> bool:
        return not self.are_text and all(self._bends(self.sample.target).size < _ROUGH)

    @property
    def _set_target(self) -> bool:
        """Whether the levels differ in the target, in a way that their order does not explain."""
        return self._share_target and any(self._jump(self.sample.target))

    @property
    def _are_matched(self) -> bool:
        """Whether each level has its share of each class, as a case and its controls do."""
        return all(self.in_target.p_value > 1 - BY_CHANCE)

    @cached_property
    def _others(self) -> Floats:
        return np.asarray(self.sample.ranks[self.sample.columns != self.column])

    @cached_property
    def _occasions(self) -> Floats:
        """The columns, such as a visit's number, with one row for each value in each level."""
        return self._others[are_crossed(self.codes, self._others)]

    def _likeness(self, values: Floats) -> Correlation:
        is_repeated = np.bincount(self.codes)[self.codes] > 1
        return intraclass_correlation(values[:, is_repeated], self.codes[is_repeated])

    def _jump(self, values: Floats) -> Bools:
        return self.are_text | self._bends(values).exceeds(_ROUGH)

    def _bends(self, values: Floats) -> Correlation:
        return lack_of_fit(values[:, self.is_known], self.codes[self.is_known])
