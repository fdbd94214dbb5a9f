"""What a search sees of a criterion."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from tamiz.engine.archive import Archive, Scored, Trace
from tamiz.engine.cache import WIDE_STEP, column_keys
from tamiz.engine.checkpoint import Checkpoint
from tamiz.engine.context import FitContext
from tamiz.engine.evaluations import Evaluations
from tamiz.engine.objective import Objective, Subset, minus, plus
from tamiz.engine.one_se import smallest_within_one_error
from tamiz.engine.outcome import Outcome
from tamiz.engine.space import SearchSpace
from tamiz.engine.tags import SUBSETS, Tags
from tamiz.engine.ties import first_best
from tamiz.utils.arrays import Array, Floats, Ints
from tamiz.utils.errors import InputError, counted

ARBITRARY = "The search stopped too early to rank the columns, so those kept are arbitrary."
COMPLETED = (
    "The search stopped before it met the limits, so its last subset was brought within them by "
    "the scores of its last step."
)


def nan_warnings(count: int) -> tuple[str, ...]:
    return (f"{count:,} subset(s) scored NaN, and could not win.",) if count else ()


class Evaluator:
    """Scores subsets for a search, never one twice, and remembers the best.

    It ends the search by an exception when the budget is spent.

    See Also
    --------
    tamiz.searches.Search : Gets an evaluator in its `run`.
    """

    # Only the evaluator writes its state. A search tells it things through `moved`, `report`,
    # `note` and `prove`.

    def __init__(
        self,
        objective: Objective,
        space: SearchSpace,
        tags: Tags = SUBSETS,
        context: FitContext | None = None,
        *,
        min_gain: float = 0.0,
        sorts_ties: bool = False,
    ) -> None:
        self.objective = objective
        self.space = space
        self.tags = tags
        self.context = context or FitContext()
        self.archive = Archive(space, min_gain, sorts_ties)
        self.evaluations = Evaluations(
            self.context.budget, self.context.checkpoint, self._needs_completion
        )
        self._moves, self._improvements = Trace(space.keep), Trace(space.keep)
        self._notes: list[str] = []
        self._progress: float | None = None
        self._upper_bound: float | None = None
        self.is_proven = False
        # By column, how good the last step found it: this completes a search that was stopped.
        self._merits = np.full(space.n_columns, np.nan)
        self._position = space.keep
        self._keys = column_keys(space.n_columns)
        self._unit_keys = self._keys.copy()
        for group in space.groups:
            self._unit_keys[group[0]] = self._key(group)
        self.archive.offer((), objective.empty_score)
        if tags.quadratic and self.context.checkpoint is not None:
            with self.context.budget.paused():
                self._verify_tree(self.context.checkpoint)

    def score(self, subset: Iterable[int]) -> float:
        """Score one subset.

        Parameters
        ----------
        subset : iterable of int
            Column numbers, from 0 to ``space.n_columns - 1``.

        Returns
        -------
        float
            The criterion's score `J`.
        """
        return float(self.score_each([self._checked(subset)])[0])

    def additions(self, subset: Iterable[int], candidates: Iterable[int]) -> Floats:
        """Score a subset with each of some columns added. A group comes whole.

        Parameters
        ----------
        subset, candidates : iterable of int
            Column numbers. No candidate is in the subset.

        Returns
        -------
        ndarray
            One score for each candidate.
        """
        subset = self._checked(subset)
        return self.neighbours(subset, self._checked_moves(subset, candidates, True), True)

    def removals(self, subset: Iterable[int], candidates: Iterable[int]) -> Floats:
        """Score a subset with each of some columns removed. A group goes whole.

        Parameters
        ----------
        subset, candidates : iterable of int
            Column numbers. Every candidate is in the subset.

        Returns
        -------
        ndarray
            One score for each candidate.
        """
        subset = self._checked(subset)
        return self.neighbours(subset, self._checked_moves(subset, candidates, False), False)

    def score_each(self, subsets: Sequence[Subset]) -> Floats:
        """`J` of many subsets, in parallel where the criterion can."""
        distinct = [subset for subset in dict.fromkeys(subsets) if subset]
        scores = np.full(len(distinct), np.nan)
        self._fill(distinct, scores)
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

        scores, known = np.full(len(units), np.nan), np.zeros(len(units), bool)
        if (steps := None if space.groups else self.evaluations.steps) is not None:
            steps.look_up_moves(subset, units, forward, scores, known)
        is_wide = forward and len(units) >= WIDE_STEP and steps is not None

        def seen() -> None:
            for at in self._best_of_each_size(subset, units, scores, forward):
                self._offer(neighbour(at), float(scores[at]))

        keys = self._unit_keys.take(units, axis=0)
        for word, total in zip(keys.T, self._key(subset), strict=True):
            (np.add if forward else np.subtract)(total, word, out=word)
        is_whole = False
        try:
            self.evaluations.fill(keys, scores, known, compute, seen, cached=not is_wide)
            is_whole = True
        finally:
            self._rate(units, scores, forward, is_whole)
        if steps is not None and is_wide:
            steps.store(subset, units, scores, space.n_columns)
        return scores

    def long_moves(
        self, batches: Iterable[Sequence[tuple[Subset, Subset]]], forward: bool
    ) -> Iterator[tuple[list[Subset], Floats]]:
        """Score a step's moves of several units at once, and yield their subsets and scores.

        A move is the units that it adds, or removes, and the subset that results.
        """
        highest, is_whole = np.full(self.space.n_columns, np.nan), False
        try:
            for batch in batches:
                subsets, scores = [subset for _, subset in batch], np.full(len(batch), np.nan)
                try:
                    if all(subsets):
                        self._fill(subsets, scores)
                    else:
                        scores = self.score_each(subsets)
                finally:
                    np.fmax.at(highest, np.array([units for units, _ in batch]), scores[:, None])
                yield subsets, scores
            is_whole = True
        finally:
            scored = np.flatnonzero(~np.isnan(highest))
            self._rate(scored, highest[scored], forward, is_whole)

    def rescore(self, subset: Subset) -> None:
        """Score afresh a subset that a kernel found and has paid for, and let it compete."""
        self._offer(subset, self.objective.score(subset))

    def moved(self, to: Scored) -> None:
        """Add a step to the trace. A search that never does gets a trace of its improvements."""
        self._position = to.subset
        self._moves.go_to(to.subset, to.score, self.evaluations.n_evaluations)

    def restart(self, rescore: bool) -> None:
        """Forget the steps of a search that served only to find a good start.

        With `rescore`, the best subsets lose the rounding errors of the updates that scored them.
        """
        self._moves, self._progress = Trace(), None
        for size in self.archive.scores if rescore else ():
            if max(self.space.min_size, 1) <= size <= self.space.max_size:
                self.archive.scores[size] = self.objective.score(self.archive[size].subset)

    def report(self, progress: float) -> None:
        """Tell the share of the search's work that is done."""
        self._progress = min(progress, 1.0)

    def bound(self, score: float | None) -> None:
        """Tell a score that no subset within the limits beats, if one is known."""
        self._upper_bound = score if score is not None and score < math.inf else None

    def prove(self) -> None:
        """Tell that no subset within the limits beats the best one scored."""
        self.is_proven = True

    def note(self, sentence: str) -> None:
        """Tell the user something about the search."""
        self._notes.append(sentence)

    @property
    def n_improvements(self) -> int:
        """How often the best subset has changed."""
        return self._improvements.n_steps

    def status(self) -> tuple[float | None, str]:
        """The share of the work done, where that is known, and a line about it."""
        parts = [counted(self.evaluations.n_evaluations + self.evaluations.n_in_batch, "subset")]
        if size := self.archive.best_size:
            best = self.archive.scores[size]
            parts.append(f"best {best:.6g}" + " (optimistic)" * self.tags.cross_validated)
            if (bound := self._upper_bound) is not None:
                parts.append(f"bound {bound:.6g}, gap {max(bound - best, 0):.3g}")
        return self._progress, ", ".join(parts)

    def outcome(self, returned: Iterable[int] | None, sizes_shown: range) -> Outcome:
        """What the search found: the subset that it `returned`, or else the best one scored."""
        archive, objective, stop_reason = self.archive, self.objective, self.context.stop_reason
        self.evaluations.verify_last()
        found = self._found(returned)
        subset = self._within_one_error(found) if self.context.size_rule == "one-se" else found
        if stop_reason == "completed":
            for column in objective.completed(subset):
                if column not in subset and self.space.allows(grown := plus(subset, [column])):
                    subset = grown
        if len(subset) not in archive.scores or archive[len(subset)].subset != subset:
            archive.put(subset, self.score(subset))
        has_folds = self.tags.cross_validated and stop_reason == "completed"
        sizes = filter(None, archive.scores) if has_folds else ()
        return Outcome(
            subset,
            archive.scores[len(subset)],
            size_scores={
                size: score for size, score in archive.scores.items() if size in sizes_shown
            },
            size_columns=archive.columns,
            cv_scores={size: objective.fold_scores(archive[size].subset) for size in sizes},
            # A proof or a bound is of the highest score, which a size rule gives up.
            proven_optimal=self.is_proven and subset == found and stop_reason == "completed",
            upper_bound=self._upper_bound if subset == found else None,
            n_evaluations=self.evaluations.n_evaluations,
            stop_reason=stop_reason,
            trace=self._moves if self._moves.n_steps else self._improvements,
            notes=tuple(self._notes),
            warnings=nan_warnings(self.evaluations.n_nan),
        )

    def _verify_tree(self, checkpoint: Checkpoint) -> None:
        """Check that a checkpoint is of this criterion, by the scores of two fixed subsets.

        The exact search saves its open subtrees and no scores, so nothing else could be checked.
        """
        if "tree" in checkpoint.values and "ends" not in checkpoint.values:
            # A tree without them was pruned before BIC could be extended, or logistic.
            form = self.objective.quadratic_form()
            if form is None or form.size_penalties is not None:
                checkpoint.reject()
        ends = [(0,), self.space.everything[-2:]]
        checkpoint.reference("ends", lambda: [float(self.objective.score(end)) for end in ends])

    def _fill(self, subsets: Sequence[Subset], scores: Floats) -> None:
        """Score distinct, non-empty subsets. After a stop, `scores` has those that were made."""

        def seen() -> None:
            for subset, score in zip(subsets, scores.tolist(), strict=True):
                self._offer(subset, score)

        known = np.zeros(len(subsets), bool)
        if self.evaluations.steps is not None:
            self.evaluations.steps.look_up_each(subsets, scores, known)
        self.evaluations.fill(
            np.array([self._key(subset) for subset in subsets], np.uint64).reshape(-1, 2),
            scores,
            known,
            lambda wanted: self.objective.score_each([subsets[at] for at in wanted]),
            seen,
        )

    def _rate(self, units: Ints, scores: Floats, forward: bool, is_whole: bool) -> None:
        """Take the units' merits from the scores of adding, or removing, them."""
        # Part of a step says less than the whole step before it, and more than nothing.
        if is_whole or np.isnan(self._merits).all():
            self._merits[units] = scores if forward else -scores

    def _found(self, returned: Iterable[int] | None) -> Subset:
        """The subset returned, the best scored, or after an early stop the nearest allowed one."""
        is_stopped, best = self.context.stop_reason != "completed", self.archive.best
        if returned is not None:
            subset = tuple(sorted(set(map(int, returned))))
            if not self.space.allows(subset):
                raise InputError(f"The search returned {subset}, which breaks a limit.")
            return subset
        if best is not None and (best.subset or not is_stopped):
            return best.subset
        if is_stopped:
            subset = self.space.nearest_allowed(self._position, self._merits)
            if best is None and subset:
                self.note(ARBITRARY if np.isnan(self._merits).all() else COMPLETED)
            return subset
        if self.evaluations.n_nan:
            raise InputError("The criterion gave NaN for every subset within the limits.")
        raise InputError("The search scored no subset within the limits, and returned none.")

    def _within_one_error(self, best: Subset) -> Subset:
        if not best:
            return best
        allowed = range(self.space.min_size, len(best) + 1)
        means = {size: score for size, score in self.archive.scores.items() if size in allowed}
        size, notes = smallest_within_one_error(means, len(best), self.objective.fold_scores(best))
        self._notes += notes
        return self.archive[size].subset

    def _offer(self, subset: Subset, score: float) -> None:
        """Let a scored subset compete for the best of its size."""
        if self.archive.offer(subset, score):
            self._improvements.go_to(subset, score, self.evaluations.n_evaluations)

    def _needs_completion(self) -> bool:
        """Whether no allowed subset is scored yet, so that a stop now needs one more evaluation."""
        size = self.archive.best_size
        return size is None or (size == 0 and bool(self._position))

    def _best_of_each_size(
        self, subset: Subset, units: Ints, scores: Floats, forward: bool
    ) -> list[int]:
        """The position of the best affordable move to each size. Groups reach several sizes."""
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
    """Interleave two sources of scores by a mask. An objective serves one request at a time."""
    scores = np.full(len(from_first), math.nan)
    first, second = sources
    if from_first.any():
        scores[from_first] = list(first())
    rest = iter(second())
    for score, is_known in zip(scores, from_first, strict=True):
        yield score if is_known else next(rest)
