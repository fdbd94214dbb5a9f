"""The evaluation cache: bounded, and asked for a whole step's subsets at once.

A subset's key is the sum of its columns' keys, 128 bits wide, so the keys of all its neighbours
cost one addition each. Checkpoints store these keys: their formula is part of that format.

Hashing costs more than a fast criterion does, so a forward step over thousands of columns is kept
whole instead, in a `StepCache`.
"""

from collections.abc import Sequence

import numpy as np

from tamiz.engine.objective import Subset
from tamiz.utils.arrays import Array, Bools, Floats, Ints
from tamiz.utils.jit import kernel

MOST_SLOTS = 1 << 21
WIDE_STEP = 2048
_MOST_STEPS, _MOST_STEP_SCORES = 512, 1 << 23


def column_keys(n_columns: int) -> Array:
    """Two words per column, from the SplitMix64 generator."""
    words = np.arange(1, 2 * n_columns + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    words = (words ^ (words >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.reshape(words ^ (words >> np.uint64(31)), (n_columns, 2))


class ScoreCache:
    """An open-addressing table. Once it has `most_slots`, it forgets its older half."""

    def __init__(self, most_slots: float = MOST_SLOTS) -> None:
        self._most_slots = most_slots
        self._slots = _empty(1 << 10)
        self._older: Array | None = None
        self._count = 0

    def look_up(self, keys: Array, scores: Floats, known: Bools) -> None:
        """Fill in `scores` and `known` for the keys that are here."""
        _look_up(self._slots, keys, scores.view(np.uint64), known)
        if self._older is not None:
            _look_up(self._older, keys, scores.view(np.uint64), known)

    def store(self, keys: Array, scores: Floats) -> None:
        if 2 * (self._count + len(keys)) > len(self._slots):
            self._make_room(len(keys))
        entries = np.empty((len(keys), 3), np.uint64)
        entries[:, :2], entries[:, 2] = keys, scores.view(np.uint64)
        self._count += _store(self._slots, entries)

    def _make_room(self, n_new: int) -> None:
        old = self._slots
        if len(old) >= self._most_slots:
            self._older, self._count = old, 0
        needed = 1 << (2 * (self._count + n_new)).bit_length()
        self._slots = _empty(max(needed, int(min(8 * len(old), self._most_slots))))
        if self._count:
            _store(self._slots, old)


class StepCache:
    """The scores of a subset plus each column, by subset. It forgets the oldest step when full.

    A look-up fills in `scores` and `known` for the subsets that some stored step reached.
    """

    def __init__(self) -> None:
        # By the step's starting subset: each column's score, and whether it has one.
        self._steps: dict[frozenset[int], tuple[Floats, Bools]] = {}

    def store(self, subset: Subset, columns: Ints, scores: Floats, n_columns: int) -> None:
        start = frozenset(subset)
        stored, has = self._steps.pop(start, (np.empty(n_columns), np.zeros(n_columns, bool)))
        stored[columns], has[columns] = scores, True
        self._steps[start] = stored, has
        if len(self._steps) > min(_MOST_STEPS, max(_MOST_STEP_SCORES // n_columns, 2)):
            del self._steps[next(iter(self._steps))]

    def look_up_each(self, subsets: Sequence[Subset], scores: Floats, known: Bools) -> None:
        for start, (stored, has) in self._steps.items():
            for at, subset in enumerate(subsets):
                if len(subset) == len(start) + 1 and start.issubset(subset):
                    (added,) = set(subset) - start
                    if has[added]:
                        scores[at], known[at] = stored[added], True

    def look_up_moves(
        self, subset: Subset, columns: Ints, forward: bool, scores: Floats, known: Bools
    ) -> None:
        """Look up a subset with each of some columns added, or removed."""
        ours = frozenset(subset)
        for start, (stored, has) in self._steps.items():
            if len(start) != len(ours) - (0 if forward else 2):
                continue
            only_ours, only_theirs = list(ours - start), list(start - ours)
            if not only_ours:
                np.copyto(scores, stored[columns], where=(found := has[columns]))
                known |= found
            elif len(only_theirs) == (1 if forward else 0):
                # Each pair is a move from our subset, and the addition to theirs that meets it.
                moves = only_theirs if forward else only_ours[::-1]
                for move, added in zip(moves, only_ours, strict=True):
                    if has[added]:
                        at = np.flatnonzero(columns == move)
                        scores[at], known[at] = stored[added], True


def _empty(n_slots: int) -> Array:
    """Rows of two key words and a score's bits. Only the empty subset has the key zero."""
    return np.zeros((n_slots, 3), np.uint64)


@kernel
def _slot(slots: Array, first: int, second: int) -> int:
    mask = len(slots) - 1
    slot = int(np.int64(first)) & mask
    while (slots[slot, 0] | slots[slot, 1]) and (
        slots[slot, 0] != first or slots[slot, 1] != second
    ):
        slot = (slot + 1) & mask
    return slot


@kernel
def _look_up(slots: Array, keys: Array, scores: Array, known: Bools) -> None:
    for at in range(len(keys)):
        slot = _slot(slots, keys[at, 0], keys[at, 1])
        if slots[slot, 0] | slots[slot, 1]:
            scores[at], known[at] = slots[slot, 2], True


@kernel
def _store(slots: Array, entries: Array) -> int:
    n_new = 0
    for at in range(len(entries)):
        if entries[at, 0] | entries[at, 1]:
            slot = _slot(slots, entries[at, 0], entries[at, 1])
            n_new += (slots[slot, 0] | slots[slot, 1]) == 0
            for word in range(3):
                slots[slot, word] = entries[at, word]
    return n_new
