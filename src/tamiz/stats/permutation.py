"""The permutation test of a ranking criterion: how often does a shuffled target score as high?"""

from collections.abc import Callable

import numpy as np

from tamiz.data.table import Table
from tamiz.engine.objective import Decision
from tamiz.engine.ties import TOLERANCE
from tamiz.utils.arrays import Bools, Floats, Ints
from tamiz.utils.errors import warn
from tamiz.utils.parallel import Context

Scorer = Callable[[Table, Ints], Floats]
"""The scores of some columns of a table, learning afresh all that depends on the target."""

_ENOUGH_LOSSES = 10
_SHUFFLES_PER_COLUMN = 100
_OVERTIME = 10
_CELLS_TO_SHUFFLE = 1 << 26


def permutation_p_values(
    table: Table,
    score: Scorer,
    context: Context,
    decide: Decision | None = None,
    *,
    least: int = 999,
    most: int = 9999,
) -> Floats:
    """Each column's p-value, uniform or conservative where the column tells nothing.

    A column leaves the test once ten shuffles have matched its score (Besag and Clifford 1991),
    so noise costs a few dozen shuffles. The rest go on for at least `least` shuffles, and then
    until the smallest p-value possible would pass Benjamini-Hochberg at a rate of 0.01, or for
    `most`. That is long only when few columns are left. If `decide` would then reject a column
    that no shuffle has matched, the test goes on, for up to ten times `most`.

    `score` is given ``table.written_out()``, with other targets and perhaps other weights.
    It may call `context.map`.
    """
    test = _SequentialTest(table.written_out(), score, context)
    test.run_to(min(least, most))
    while len(test.running) and test.done < most:
        if test.done * len(test.running) >= _SHUFFLES_PER_COLUMN * table.n_columns:
            break
        test.run_to(test.done + 1)
    if decide is not None:
        _run_overtime(test, decide, _OVERTIME * (most + 1) - 1)
    return test.p_values


def affordable_shuffles(table: Table) -> int:
    """How often all columns can be scored in a second or two."""
    if table.is_sparse:
        entries = np.diff(table.matrix.indptr)[table.positions].sum()
    else:
        entries = table.n_rows * table.n_columns
    repeats = max(table.row_weights.mean(), 1)
    return int(_CELLS_TO_SHUFFLE / repeats / (entries + table.n_rows))


class _SequentialTest:
    def __init__(self, table: Table, score: Scorer, context: Context) -> None:
        self.running, self.done = np.arange(table.n_columns), 0
        self.losses = np.zeros(table.n_columns, np.int64)
        self.p_values = np.ones(table.n_columns)
        self._score, self._context = score, context
        self._shuffles = table.shuffles(np.random.default_rng(context.seed))
        observed = score(table, self.running)
        self._to_match = observed - TOLERANCE * np.maximum(np.abs(observed), 1)

    def run_to(self, n_shuffles: int) -> None:
        while len(running := self.running) and self.done < n_shuffles:
            self._context.poll()
            self.done += 1
            # Written so that a NaN counts as a loss.
            scores = self._score(next(self._shuffles), running)
            self.losses[running] += ~(scores < self._to_match[running])
            settled = self.losses[running] == _ENOUGH_LOSSES
            self.p_values[running] = np.where(
                settled, _ENOUGH_LOSSES / self.done, (self.losses[running] + 1) / (self.done + 1)
            )
            self.running = running[~settled]

    def held_back(self, decide: Decision, n_shuffles: int) -> Bools:
        """The unmatched columns that would not be significant even after this many shuffles."""
        unmatched: Bools = self.losses == 0
        return unmatched & ~decide(np.where(unmatched, 1 / (n_shuffles + 1), self.p_values))


def _run_overtime(test: _SequentialTest, decide: Decision, most: int) -> None:
    while (held_back := test.held_back(decide, test.done)).any():
        if test.held_back(decide, most)[held_back].all():
            warn(
                f"{held_back.sum():,} column(s) beat all {test.done:,} shuffles, but a permutation "
                f"test cannot give a p-value small enough for {len(held_back):,} columns at this "
                "level. Raise `alpha`, or give `n_features`."
            )
            return
        test.run_to(min(test.done + test.done // 8 + 1, most))
