"""The evaluation cache: bounded, and asked for a whole step's subsets at once.

A subset's key is the sum of its columns' keys, 128 bits wide, so the keys of all its neighbours
cost one addition each. Checkpoints store these keys: their formula is part of that format.
"""

import numpy as np

from tamiz.utils.arrays import Array, Bools, Floats
from tamiz.utils.jit import kernel

MOST_SLOTS = 1 << 21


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
