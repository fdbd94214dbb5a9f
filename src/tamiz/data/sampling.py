"""A seeded sample of a table's rows, drawn a block at a time, with rare classes and whole groups.

Each row gets a random key: a hash of its position, or of its group. The sample is the rows with
the smallest keys, in their order in the table. Blocks can therefore be reduced apart and merged.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from tamiz.data.frames import take_rows
from tamiz.data.targets.base import Task
from tamiz.data.targets.plain import make_target
from tamiz.utils.arrays import Array, Bools, Floats, Ints
from tamiz.utils.errors import InputError
from tamiz.utils.memory import memory

_USUAL_ROWS, _FEWEST_ROWS = 100_000, 100
_MEMORY_PER_CELL = 512
_MOST_CLASSES = 1000
_FEWEST_OF_A_CLASS, _FEWEST_GROUPS = 50, 5


def usual_size(n_columns: int) -> int:
    """The rows of a sample whose size is not given. It leaves most of the memory to the search."""
    return max(min(_USUAL_ROWS, memory() // (_MEMORY_PER_CELL * n_columns)), _FEWEST_ROWS)


@dataclass(frozen=True, eq=False)
class Rule:
    """How to draw. Rows whose keys are in `first` are taken before all others, in that order.

    A `weighted` sample has many rows of each rare class, and weights that give the classes their
    shares of the table back. Any other adds so few rows that the shares hardly move.
    """

    size: int
    seed: int = 0
    task: Task | None = None
    whole_groups: bool = False
    weighted: bool = False
    first: Ints | None = None

    def keys(self, values: Array) -> Ints:
        salt = pd.util.hash_array(np.array([self.seed + 1], np.uint64))
        hashes = pd.util.hash_array(pd.util.hash_array(values) ^ salt)
        # The small keys are left free for `first`.
        return self.promoted((hashes >> 2).astype(np.int64) + 2**62)

    def promoted(self, keys: Ints) -> Ints:
        if self.first is None:
            return keys
        turns = pd.Index(self.first).get_indexer(keys)
        return np.where(turns < 0, keys, turns)

    def floor(self, n_classes: int) -> int:
        """The rows that each class should have, and at least one.

        Together they take at most a quarter of a weighted sample. Of another they take a
        thousandth, or up to a fiftieth if that is needed for a row in each of five folds.
        """
        each = self.size // n_classes
        if self.weighted:
            return max(min(max(self.size // 100, _FEWEST_OF_A_CLASS), each // 4), 1)
        return max(each // 1000, min(_FEWEST_GROUPS, each // 50), 1)


class Block(NamedTuple):
    """Consecutive rows, in any kind of frame, with their targets and groups."""

    rows: Any
    y: pd.Series | None = None
    groups: pd.Series | None = None


@dataclass(frozen=True, eq=False)
class Pool:
    """The rows of part of a table that may still be in the sample, and counts of that part."""

    rows: Any
    marks: pd.DataFrame
    """For each row, its `position` in the table, its `key`, and a hash of its `label`."""
    counts: pd.Series | None
    """The rows with each value of the target, unless there are too many values for classes."""
    n_rows: int
    n_unlabelled: int


class Sample(NamedTuple):
    rows: Any
    positions: Ints
    n_unlabelled: int
    """The table's rows with no target. They are never drawn."""
    notes: list[str]
    share: float = 1.0
    """Of the table's rows that have a target."""
    weights: Floats | None = None
    """By row, if rare classes are over-sampled: what gives each class its share of the table."""


def pool_of(block: Block, start: int, rule: Rule) -> Pool:
    """The pool of a block whose first row is at the position `start`."""
    n_rows = len(block.rows)
    positions = np.arange(start, start + n_rows)
    if block.groups is not None and rule.whole_groups:
        codes, groups = pd.factorize(block.groups, use_na_sentinel=False)
        keys = rule.keys(_as_text(groups))[codes]
    else:
        keys = rule.keys(positions)
    marks = pd.DataFrame({"position": positions, "key": keys, "label": 0})
    counts, has_target = None, np.ones(n_rows, bool)
    if block.y is not None:
        codes, values = pd.factorize(block.y)
        has_target = codes >= 0
        if len(values) <= _MOST_CLASSES:
            labels = _as_text(values)
            counts = pd.Series(np.bincount(codes[has_target], minlength=len(labels)), labels)
            marks["label"] = np.append(_hashes(counts), 0)[codes]
    pool = Pool(block.rows, marks, counts, n_rows, int(n_rows - has_target.sum()))
    return _pruned(_subset(pool, has_target), rule)


def _as_text(values: Any) -> Array:
    # Whole numbers are floats in the blocks that have a missing value, and only in those.
    texts = [str(key).removesuffix(".0") if isinstance(key, float) else str(key) for key in values]
    return np.array(texts, object)


def merge(rule: Rule, *pools: Pool) -> Pool:
    """One pool from those of consecutive parts of a table."""
    counts = None
    if all(pool.counts is not None for pool in pools):
        counts = pd.concat([pool.counts for pool in pools]).groupby(level=0).sum()
    whole = Pool(
        _stacked([pool.rows for pool in pools]),
        pd.concat([pool.marks for pool in pools], ignore_index=True),
        counts if counts is not None and len(counts) <= _MOST_CLASSES else None,
        sum(pool.n_rows for pool in pools),
        sum(pool.n_unlabelled for pool in pools),
    )
    return _pruned(whole, rule)


def _stacked(frames: Sequence[Any]) -> Any:
    if isinstance(frames[0], pd.DataFrame):
        return pd.concat([frame for frame in frames if len(frame)] or frames, ignore_index=True)
    return nw.concat([nw.from_native(frame, eager_only=True) for frame in frames]).to_native()


def gather(blocks: Iterable[Block], rule: Rule) -> Pool:
    """The pool of a table that is read in order. It holds about two samples and one block."""
    pools: list[Pool] = []
    start = 0
    for block in blocks:
        pools.append(pool_of(block, start, rule))
        start += len(block.rows)
        if sum(len(pool.marks) for pool in pools) > 2 * rule.size:
            pools = [merge(rule, *pools)]
    if not pools:
        raise InputError("The table has no rows.")
    return merge(rule, *pools)


def _subset(pool: Pool, kept: Bools) -> Pool:
    if kept.all():
        return pool
    return replace(pool, rows=take_rows(pool.rows, np.flatnonzero(kept)), marks=pool.marks[kept])


def _pruned(pool: Pool, rule: Rule) -> Pool:
    """Keep one row more than the sample's, to tell whether its last group is whole."""
    if len(pool.marks) <= rule.size + 1:
        return pool
    order = np.argsort(pool.marks["key"].to_numpy(), kind="stable")
    kept = np.arange(len(order)) <= rule.size
    if pool.counts is not None:
        kept |= _leads_its_class(pool.marks.iloc[order], rule.floor(len(pool.counts)))
    return _subset(pool, kept[np.argsort(order)])


def _leads_its_class(by_key: pd.DataFrame, floor: int) -> Bools:
    """Whether each row is among the first rows of its class, or opens one of its first groups."""
    opens = ~by_key.duplicated(["label", "key"])
    in_class = opens.groupby(by_key["label"])
    leads = (in_class.cumcount() < floor) | (
        opens & (in_class.cumsum() <= min(floor, _FEWEST_GROUPS))
    )
    return np.asarray(leads)


def _drawn(pool: Pool, size: int) -> Bools:
    keys = pool.marks["key"].to_numpy()
    if len(keys) <= size:
        return np.ones(len(keys), bool)
    return np.asarray(keys < np.partition(keys, size)[size])


def draw(read: Callable[[Rule], Pool], rule: Rule) -> Sample:
    """Draw a sample. `read` makes one pass over the table, and is called once without groups.

    With groups it is called again if they are too large to keep whole, or to fetch the groups of
    a rare class, whose earlier rows have been dropped by the time that the class is seen.
    """
    pool, notes = read(rule), []
    drawn = _drawn(pool, rule.size)
    n_labelled = pool.n_rows - pool.n_unlabelled
    if n_labelled <= rule.size:
        return Sample(pool.rows, pool.marks["position"].to_numpy(), pool.n_unlabelled, [])
    n_groups = pool.marks["key"][drawn].nunique()
    if rule.whole_groups and (n_groups < _FEWEST_GROUPS or 2 * drawn.sum() < rule.size):
        notes.append("The groups are too large for the sample, so it has some rows of each.")
        rule = replace(rule, whole_groups=False)
        pool = read(rule)
        drawn = _drawn(pool, rule.size)
    rare, first = _rare_classes(pool, drawn, rule)
    if rare:
        rule = replace(rule, first=first)
        promoted = pool.marks.assign(key=rule.promoted(pool.marks["key"].to_numpy()))
        pool = read(rule) if rule.whole_groups else replace(pool, marks=promoted)
        drawn = _drawn(pool, rule.size)
    pool = _subset(pool, drawn)
    how = f"seed {rule.seed}" + ", in whole groups" * rule.whole_groups
    notes.insert(0, f"A sample of {drawn.sum():,} of the {n_labelled:,} rows is used ({how}).")
    weights = _class_weights(pool) if rare and rule.weighted else None
    if rare:
        notes.append(_shares_note(pool, rare, rule.weighted))
    positions = pool.marks["position"].to_numpy()
    return Sample(
        pool.rows, positions, pool.n_unlabelled, notes, len(positions) / n_labelled, weights
    )


def _class_weights(pool: Pool) -> Floats:
    assert pool.counts is not None
    labels = pool.marks["label"]
    in_table = pool.counts.set_axis(_hashes(pool.counts))
    weights = labels.map(in_table / labels.value_counts()).to_numpy(np.float64)
    return np.asarray(weights / weights.mean())


def _rare_classes(pool: Pool, drawn: Bools, rule: Rule) -> tuple[list[str], Ints]:
    """The classes of which too few rows were drawn, and the keys that would mend that."""
    if pool.counts is None or not _are_classes(pool, rule.task):
        return [], np.empty(0, np.int64)
    floor = rule.floor(len(pool.counts))
    by_key = pool.marks.assign(drawn=drawn).sort_values("key", kind="stable")
    leaders = by_key[_leads_its_class(by_key, floor)].drop_duplicates(["label", "key"])
    leaders = leaders[~leaders.groupby("label")["drawn"].transform("all")]
    # The classes take turns, and leave the plain sample at least half of its keys.
    turns = np.argsort(leaders.groupby("label").cumcount().to_numpy(), kind="stable")
    most = max(by_key["key"][by_key["drawn"]].nunique() // 2, 1)
    is_rare = np.isin(_hashes(pool.counts), leaders["label"].to_numpy())
    return list(pool.counts.index[is_rare]), pd.unique(leaders["key"].to_numpy()[turns])[:most]


def _hashes(counts: pd.Series) -> Array:
    return np.asarray(pd.util.hash_array(counts.index.to_numpy(object)).view(np.int64))


def _are_classes(pool: Pool, task: Task | None) -> bool:
    if task is not None:
        return task == "classification"
    assert pool.counts is not None
    numbers = pd.to_numeric(pool.counts.index.str.replace(",", "."), errors="coerce").to_numpy()
    is_number = np.isfinite(numbers)
    if 2 * is_number.sum() <= len(numbers):
        return True
    repeats = np.ceil(pool.counts * len(pool.marks) / pool.n_rows).astype(int).to_numpy()
    repeats = np.maximum(repeats, np.minimum(pool.counts.to_numpy(), _FEWEST_OF_A_CLASS))
    return make_target(np.repeat(numbers[is_number], repeats[is_number])).is_classification


def _shares_note(pool: Pool, rare: list[str], is_weighted: bool) -> str:
    assert pool.counts is not None
    label = pool.counts[rare].idxmin()
    in_sample = (pool.marks["label"] == _hashes(pool.counts[[label]])[0]).mean()
    in_table = pool.counts[label] / pool.counts.sum()
    effect = (
        "Weights restore the table's mix of classes."
        if is_weighted
        else "Scores describe the sample's mix of classes."
    )
    return (
        f"Rare classes are over-sampled: {label!r} is {100 * in_sample:.3g}% of the sample and "
        f"{100 * in_table:.3g}% of the table. {effect}"
    )
