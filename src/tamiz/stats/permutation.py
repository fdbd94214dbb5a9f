"""The permutation test of a ranking criterion: how often does a shuffled target score as high?"""

from collections.abc import Callable

import numpy as np
from scipy.special import gammaln

from tamiz.data.rows import Rows
from tamiz.data.table import Table
from tamiz.data.targets.base import Target
from tamiz.engine.ties import TOLERANCE
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.errors import warn
from tamiz.utils.memory import require_memory
from tamiz.utils.parallel import Context

Scorer = Callable[[Table, Ints], Floats]
"""The scores of some columns of a table, learning afresh all that depends on the target."""

_ENOUGH_LOSSES, _LEAST_SHUFFLES = 10, 999
_SHUFFLES_PER_COLUMN, _LEVEL = 100, 0.05
_POOLED_SCORES, _POOLED_SHUFFLES, _FEW_LOSSES = 20_000, (99, 999), 3
# The smallest p-value possible should pass the level with this much to spare.
_MARGIN, _MOST_SHUFFLES = 4, 20_000
_CELLS_TO_SHUFFLE = 1 << 26


def permutation_p_values(
    table: Table,
    score: Scorer,
    context: Context,
    *,
    most: int = 9999,
) -> Floats:
    """Each column's p-value, uniform or conservative where the column tells nothing.

    A column leaves the test once ten shuffles have matched its score (Besag and Clifford 1991),
    so noise costs a few dozen shuffles. The rest go on for at least 999 shuffles, and then
    until the smallest p-value possible would pass Benjamini-Hochberg at a rate of 0.01, or for
    `most`. That is long only when few columns are left.

    `score` is given ``table.written_out()``, with other targets and perhaps other weights.
    It may call `context.map`.
    """
    test = _SequentialTest(table.written_out(), score, context)
    test.run_to(min(_LEAST_SHUFFLES, most))
    while len(test.running) and test.done < most:
        if test.done * len(test.running) >= _SHUFFLES_PER_COLUMN * table.n_columns:
            break
        test.run_to(test.done + 1)
    return test.p_values


def pooled_p_values(
    score: Callable[[Ints], Floats],
    rows: Rows,
    target: Target,
    context: Context,
    passes: Callable[[float], bool] = lambda _: True,
) -> Floats:
    """Each column's p-value from a fixed number of shuffles. `score` gets each row's donor.

    A column that hardly any of its own shuffles match is set against those of all columns, each in
    its own standard units (Storey and Tibshirani 2003). So a hundred shuffles give p-values as
    small as a false discovery rate needs, however many columns there are. There are more shuffles
    if it takes more for a lone column's p-value to be one that `passes`.
    """
    observed = score(np.arange(rows.count))
    count = int(np.clip(_POOLED_SCORES // len(observed), *_POOLED_SHUFFLES))
    can_pass = passes(_MARGIN / (_MOST_SHUFFLES * len(observed)))
    if not can_pass:
        warn(
            "A permutation test cannot give a p-value small enough for this level. Raise `alpha`, "
            "or give `n_features`."
        )
    while can_pass and not passes(_MARGIN / (count * len(observed))):
        count *= 2
    require_memory(5 * count * len(observed), "A permutation test", "Give `n_features`.")
    shuffles = rows.shuffles(target, np.random.default_rng(context.seed))
    drawn = np.empty((count, len(observed)), np.float32)
    for excess, (donors, _) in zip(drawn, shuffles, strict=False):
        context.poll()
        excess[:] = score(donors) - observed
    losses = (drawn >= -TOLERANCE * np.maximum(np.abs(observed), 1)).sum(axis=0)
    leads = -drawn.mean(axis=0, dtype=np.float64)
    drawn += leads
    squares = np.einsum("ij,ij->j", drawn, drawn, dtype=np.float64) + TOLERANCE**2
    best = np.flatnonzero(losses < _FEW_LOSSES)
    wanted = leads[best] / np.sqrt(squares[best] / (count - 1))
    n_higher = np.zeros(len(best))
    for excess in drawn:
        # Like the observed score, a shuffle is measured against the other shuffles only.
        lead = excess.astype(np.float64) * (count / (count - 1))
        rest = np.maximum(squares - lead * excess, 1e-6 * squares)
        n_higher += len(excess) - np.searchsorted(
            np.sort(lead / np.sqrt(rest / (count - 2))), wanted
        )
    p_values = np.asarray((losses + 1) / (count + 1))
    p_values[best] = np.minimum((n_higher + 1) / (drawn.size + 1), _FEW_LOSSES / (count + 1))
    return p_values


def can_confirm_one(target: Target, n_columns: int) -> bool:
    """Whether the rows are enough for a test of their order alone to pass one column among so many.

    By luck a column sorts the rows by class once in as many tries as the classes have arrangements.
    """
    sizes = np.bincount(target.strata)
    log_luck = gammaln(len(sizes) + 1) + gammaln(sizes + 1).sum() - gammaln(sizes.sum() + 1)
    return bool(log_luck + np.log(n_columns) <= np.log(_LEVEL))


def affordable_shuffles(table: Table) -> int:
    """How often all columns can be scored in a second or two."""
    entries = table.n_stored.sum() if table.is_sparse else table.n_rows * table.n_columns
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
