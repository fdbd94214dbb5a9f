"""The kept columns' distributions, as a selection saves them, and the check of later rows."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from tamiz.data.distribution import (
    LARGE_SHIFT,
    Distribution,
    count_by_deciles,
    count_codes,
    deciles_of,
    divergence,
    label_text,
)
from tamiz.data.table import Table
from tamiz.data.validation import as_numbers
from tamiz.utils.arrays import Floats, Ints

Summary = Mapping[int, Distribution]
"""By a kept column's position."""

# Chance gives a stability index of about 0.005 in so many rows.
_MOST_ROWS, _MOST_COLUMNS = 2000, 1000
# A rarer label may name a person, and has too small a share to matter.
_FEWEST_OF_A_LABEL, _MOST_LABELS = 5, 50
_LEVEL = 0.01


def summarise(table: Table, columns: Ints) -> Summary:
    """Of the first columns, from a sample of the rows.

    Of identifiers, subjects and the time, it holds only how many are known.
    """
    summary, columns = {}, columns[:_MOST_COLUMNS]
    block = np.ascontiguousarray(table.sample(_sample(table), columns))
    deciles = deciles_of(block)
    counts = count_by_deciles(block, deciles)
    for at, column in enumerate(columns.tolist()):
        if table.role[column] in ("identifier", "subject", "time"):
            summary[column] = Distribution(np.array([counts[at, :-1].sum(), counts[at, -1]]))
        elif table.nominal[column]:
            summary[column] = _of_labels(block[at], table.levels[column])
        else:
            summary[column] = Distribution(counts[at], deciles[at])
    return summary


def _sample(table: Table) -> Ints:
    """Sampling weights describe the rows to come, so rows are then drawn by their weights."""
    rows, random = table.rows, np.random.default_rng(0)
    count = min(_MOST_ROWS, rows.count)
    if not rows.are_sampled:
        return np.sort(random.choice(rows.count, count, replace=False))
    chances = rows.row_weights / rows.row_weights.sum()
    return random.choice(rows.count, min(count, int(rows.effective_size)), p=chances)


def _of_labels(codes: Floats, levels: tuple[Any, ...]) -> Distribution:
    counts, by_label = count_codes(codes, len(levels)), Counter[str]()
    for level in np.flatnonzero(counts[:-1]).tolist():
        by_label[label_text(levels[level])] += int(counts[level])
    listed = {
        label: count
        for label, count in by_label.most_common(_MOST_LABELS)
        if count >= _FEWEST_OF_A_LABEL
    }
    others = counts[:-1].sum() - sum(listed.values())
    return Distribution(np.array([*listed.values(), others, counts[-1]]), labels=tuple(listed))


class SummaryCheck:
    """Counts later rows, a block at a time, into the bins of each named column's distribution."""

    def __init__(self, distributions: Mapping[str, Distribution]) -> None:
        self._distributions = distributions
        self._counts = {name: np.zeros_like(old.counts) for name, old in distributions.items()}

    def add(self, name: str, values: pd.Series) -> None:
        old = self._distributions[name]
        if old.deciles is None:
            self._counts[name] += old.count_labels(values)
        elif (numbers := as_numbers(values)) is not None:
            self._counts[name] += old.count_numbers(numbers)
        else:  # labels in place of numbers, which the last bin stands for
            self._counts[name][-2:] += values.count(), values.isna().sum()

    def warnings(self, with_new_labels: Collection[str] = ()) -> Iterator[str]:
        """For each column that is empty, or whose shift is both large and beyond chance.

        The user knows of the columns `with_new_labels`, so a shift that those make is passed over.
        """
        for name, new in self._counts.items():
            old = self._distributions[name]
            counts = np.array([old.counts, new])
            if not new.any() or (name in with_new_labels and _is_by_new_labels(counts)):
                continue
            if old.counts[:-1].any() and not new[:-1].any():
                yield f"Column {name!r} is empty, and had values in training."
            elif divergence(counts) >= LARGE_SHIFT and _g_test(counts) <= _LEVEL / len(
                self._counts
            ):
                yield (
                    f"Column {name!r} has moved since training (population stability index "
                    f"{divergence(counts):.2f}): {_largest_change(old, counts)}. Check its units "
                    "and its source; tamiz drift compares two files in full."
                )


def moved_columns(first: Table, later: Table, columns: Ints) -> Iterator[str]:
    """`SummaryCheck.warnings` for later rows of one table; also of a target of numbers."""
    summary = summarise(first, columns[first.role[columns] == ""])
    block = later.sample(_sample(later), np.array(list(summary), np.int64))
    compared: dict[str, tuple[Distribution, Any]] = {}
    for column, values in zip(summary, block, strict=True):
        if first.nominal[column]:
            codes = np.nan_to_num(values, nan=-1).astype(np.int64)
            values = np.array([*first.levels[column], None], object)[codes]
        compared[str(first.names[column])] = summary[column], values
    if first.target.is_plain and not first.target.is_classification:
        known = first.target.values[None]
        deciles = deciles_of(known)
        of_target = Distribution(count_by_deciles(known, deciles)[0], deciles[0])
        compared[str(first.target.name or "target")] = of_target, later.target.values
    check = SummaryCheck({name: old for name, (old, _) in compared.items()})
    for name, (_, values) in compared.items():
        check.add(name, pd.Series(values))
    return check.warnings()


def _is_by_new_labels(counts: Floats) -> bool:
    others = counts[:, -2]
    return divergence(np.column_stack([others, counts.sum(axis=1) - others])) >= LARGE_SHIFT


def _g_test(counts: Floats) -> float:
    """The likelihood-ratio test that two rows of counts have the same shares."""
    counts = counts[:, counts.any(axis=0)]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    deviance = 2 * special.rel_entr(counts, expected).sum()
    return float(special.chdtrc(counts.shape[1] - 1, deviance))


def _largest_change(old: Distribution, counts: Floats) -> str:
    """The set of values whose share has changed most."""
    shares = counts / counts.sum(axis=1, keepdims=True)
    sets = {"are missing": shares[:, -1]}
    if old.deciles is None:
        sets |= {f"are {label!r}": shares[:, at] for at, label in enumerate(old.labels)}
        sets["have rare or new labels"] = shares[:, -2]
    else:
        # By the deciles that have a bin's top to themselves.
        ends = np.flatnonzero(np.diff(old.deciles, append=np.inf))
        below, known = shares[:, :-1].cumsum(axis=1)[:, ends], 1 - shares[:, -1]
        for at, end in enumerate(ends):
            value = f"{old.deciles[end]:,.6g}"
            side, inside = (
                ("at most", below[:, at])
                if below[1, at] > below[0, at]
                else ("above", known - below[:, at])
            )
            sets[f"are {side} {value}"] = inside
    what = max(sets, key=lambda what: abs(sets[what][1] - sets[what][0]))
    return f"{sets[what][1]:.0%} of its values {what}, against {sets[what][0]:.0%}"
