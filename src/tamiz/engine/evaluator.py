"""What a search sees of a criterion."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from tamiz.engine.archive import Archive, Scored, Trace
from tamiz.engine.budget import Budget
from tamiz.engine.cache import column_keys
from tamiz.engine.checkpoint import Checkpoint
from tamiz.engine.evaluations import Evaluations
from tamiz.engine.objective import Objective, Subset, minus, plus
from tamiz.engine.space import SearchSpace
from tamiz.engine.ties import descending, first_best
from tamiz.utils.arrays import Array, Floats, Ints
from tamiz.utils.errors import InputError
from tamiz.utils.parallel import Context


class Evaluator:
    """Scores subsets, never one twice, and remembers the best. It ends the search by an exception
    when the budget is spent.
    """

    # Only `score`, `additions` and `removals` are public. tamiz's own searches also report their
    # moves (`moved`), the share of their work that is done (`progress`), a score that no subset
    # beats (`upper_bound`), and sentences for the user (`notes`).

    def __init__(
        self,
        objective: Objective,
        space: SearchSpace,
        *,
        budget: Budget | None = None,
        checkpoint: Checkpoint | None = None,
        context: Context | None = None,
        min_gain: float = 0.0,
    ) -> None:
        self.objective = objective
        self.space = space
        self.context = context or Context()
        self.archive = Archive(space, min_gain)
        self.ledger = Evaluations(budget or Budget(), checkpoint, self._needs_completion)
        self.moves, self.improvements = Trace(space.keep), Trace(space.keep)
        self.notes: list[str] = []
        self.progress: float | None = None
        self.upper_bound: float | None = None
        self.proven = False
        self.cv_scores: dict[int, Floats] = {}
        self.feature_scores: Floats | None = None
        # What is known of each column's use, to complete a search that was stopped short.
        self.promise = np.full(space.n_columns, np.nan)
        self.position = space.keep
        self._keys = column_keys(space.n_columns)
        self._unit_keys = self._keys.copy()
        for group in space.groups:
            self._unit_keys[group[0]] = self._key(group)
        self.archive.offer((), objective.empty_score)

    def score(self, subset: Iterable[int]) -> float:
        """`J` of some columns, given by their numbers."""
        return float(self.score_each([self._checked(subset)])[0])

    def additions(self, subset: Iterable[int], candidates: Iterable[int]) -> Floats:
        """For each candidate column, `J` of the subset with it added. A group comes whole."""
        subset = self._checked(subset)
        return self.neighbours(subset, self._checked_moves(subset, candidates, True), True)

    def removals(self, subset: Iterable[int], candidates: Iterable[int]) -> Floats:
        """For each candidate column, `J` of the subset without it. A group goes whole."""
        subset = self._checked(subset)
        return self.neighbours(subset, self._checked_moves(subset, candidates, False), False)

    def score_each(self, subsets: Sequence[Subset]) -> Floats:
        """`J` of many subsets, in parallel where the criterion can."""
        distinct = [subset for subset in dict.fromkeys(subsets) if subset]
        scores = np.full(len(distinct), np.nan)

        def seen() -> None:
            for subset, score in zip(distinct, scores.tolist(), strict=True):
                self.offer(subset, score)

        self.ledger.settle(
            np.array([self._key(subset) for subset in distinct], np.uint64).reshape(-1, 2),
            scores,
            lambda wanted: self.objective.score_each([distinct[at] for at in wanted]),
            seen,
        )
        if len(distinct) == len(subsets):
            return scores
        by_subset = dict(zip(distinct, scores, strict=True))
        return np.array([by_subset.get(subset, self.objective.empty_score) for subset in subsets])

    def neighbours(self, subset: Subset, units: Ints, forward: bool) -> Floats:
        """`J` of the subset with each of some distinct units added, or removed."""
        space, move = self.space, plus if forward else minus

        def neighbour(at: int) -> Subset:
            return move(subset, space.columns([int(units[at])]))

        if len(units) <= 1:
            return self.score_each([neighbour(at) for at in range(len(units))])
        sizes = space.unit_sizes[units] if space.groups else None

        def compute(wanted: Ints) -> Floats | Iterator[float]:
            fast = self.objective.additions if forward else self.objective.removals
            if sizes is None or (alone := sizes[wanted] == 1).all():
                return fast(subset, units[wanted])
            return _merged(
                alone,
                lambda: fast(subset, units[wanted[alone]]),
                lambda: self.objective.score_each([neighbour(at) for at in wanted[~alone]]),
            )

        scores = np.full(len(units), np.nan)

        def seen() -> None:
            for at in self._best_of_each_size(subset, units, scores, forward):
                self.offer(neighbour(at), float(scores[at]))

        key, steps = self._key(subset), self._unit_keys.take(units, axis=0)
        is_whole = False
        try:
            self.ledger.settle(key + steps if forward else key - steps, scores, compute, seen)
            is_whole = True
        finally:
            # Part of a step says less than the whole step before it, and more than nothing.
            if is_whole or np.isnan(self.promise).all():
                self.promise[units] = scores if forward else -scores
        return scores

    def offer(self, subset: Subset, score: float) -> None:
        """Let a scored subset compete for the result."""
        if self.archive.offer(subset, score):
            self.improvements.go_to(subset, score, self.ledger.n_evaluations)

    def moved(self, to: Scored) -> None:
        """Add a step to the trace. A search that never does gets a trace of its improvements."""
        self.position = to.subset
        self.moves.go_to(to.subset, to.score, self.ledger.n_evaluations)

    def completion(self) -> Subset:
        """An allowed subset near where the search stands, made of the most promising units."""
        inside, outside = self.space.inside(self.position), self.space.outside(self.position)
        order = [units[descending(self.promise[units])] for units in (inside, outside)]
        return self.space.subset(self.space.fill(np.concatenate(order), len(self.position)))

    def _needs_completion(self) -> bool:
        """Whether a stop now would leave the `completion` to be scored."""
        size = self.archive.best_size
        return size is None or (size == 0 and bool(self.position))

    def _best_of_each_size(
        self, subset: Subset, units: Ints, scores: Floats, forward: bool
    ) -> list[int]:
        space = self.space
        # Of tied removals, that of the last unit leaves the subset that sorts first.
        way = -1 if self.archive.sorts_ties and not forward else 1
        if space.is_plain and way == 1:
            return [first_best(scores)]
        costs = space.cost(subset) + (1 if forward else -1) * space.unit_costs[units]
        sizes = np.where(costs <= space.cost_limit, space.unit_sizes[units], 0)
        alike = [np.flatnonzero(sizes == size)[::way] for size in sorted({*sizes.tolist()} - {0})]
        return [int(among[first_best(scores[among])]) for among in alike]

    def _key(self, subset: Subset) -> Array:
        return np.asarray(np.add.reduce(self._keys.take(np.array(subset, np.int64), axis=0)))

    def _checked(self, columns: Iterable[int]) -> Subset:
        subset = tuple(sorted(set(map(int, columns))))
        if subset and not 0 <= subset[0] <= subset[-1] < self.space.n_columns:
            raise InputError(
                f"The search asked for {subset}, but the columns are numbered from 0 to "
                f"{self.space.n_columns - 1} (space.n_columns)."
            )
        return subset

    def _checked_moves(self, subset: Subset, candidates: Iterable[int], forward: bool) -> Ints:
        columns = [int(column) for column in candidates]
        self._checked(columns)
        units = self.space.unit_of[np.array(columns, np.int64)]
        if (np.isin(units, subset) == forward).any() or len(set(units.tolist())) < len(units):
            raise InputError(
                f"The candidates must be {'outside' if forward else 'in'} the subset {subset}, "
                "and name each column or group once."
            )
        return units


def _merged(from_first: Array, *sources: Callable[[], Floats | Iterator[float]]) -> Iterator[float]:
    """Two lists of answers as one. Each is read to its end in turn, as an objective expects."""
    scores = np.full(len(from_first), math.nan)
    first, second = sources
    if from_first.any():
        scores[from_first] = list(first())
    rest = iter(second())
    for score, is_known in zip(scores, from_first, strict=True):
        yield score if is_known else next(rest)
