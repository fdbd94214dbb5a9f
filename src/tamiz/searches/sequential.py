"""Sequential searches (plain, generalised, floating, plus l take away r) and their steps."""

import math
from dataclasses import replace
from itertools import combinations, islice

import numpy as np

from tamiz.engine.archive import Scored
from tamiz.engine.evaluator import Evaluator
from tamiz.engine.objective import Subset, minus, plus
from tamiz.engine.space import SearchSpace
from tamiz.engine.ties import beats, first_best
from tamiz.searches.base import Search, check_backward, check_step
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.errors import InputError, check_choice, check_count, check_number

_BATCH = 1024


def start(evaluator: Evaluator, space: SearchSpace, forward: bool) -> Scored:
    """The forced columns, or all of them."""
    subset = space.keep if forward else space.everything
    first = Scored(subset, evaluator.score(subset))
    if subset:
        evaluator.moved(first)
    return first


def moves(space: SearchSpace, subset: Subset, forward: bool) -> Ints:
    """The units whose addition, or removal, leads on towards the limits."""
    return space.addable(subset) if forward else space.removable(subset)


def move(space: SearchSpace, subset: Subset, units: Ints, forward: bool) -> Subset:
    return (plus if forward else minus)(subset, space.columns(units))


def best_step(evaluator: Evaluator, subset: Subset, units: Ints, forward: bool) -> Scored | None:
    """The best subset that adding, or removing, one of the units gives."""
    if not len(units):
        return None
    scores = evaluator.neighbours(subset, units, forward)
    return best_of(evaluator, subset, units, scores, forward)[1]


def best_of(
    evaluator: Evaluator, subset: Subset, units: Ints, scores: Floats, forward: bool
) -> tuple[int, Scored]:
    """The position of the best of some scored moves, and where it leads."""
    space = evaluator.space
    at = _best(evaluator, scores, space.unit_sizes[units] * (1 if forward else -1))
    return at, Scored(move(space, subset, units[at : at + 1], forward), float(scores[at]))


def best_long_step(
    evaluator: Evaluator, space: SearchSpace, subset: Subset, forward: bool, length: int
) -> Scored | None:
    """The best subset that `length` units at once give, or fewer where the limits leave no room."""
    units = moves(space, subset, forward)
    room = space.max_size - len(subset) if forward else len(subset) - space.min_size
    for count in range(min(length, room), 1, -1):
        options = (
            move(space, subset, np.array(some), forward) for some in combinations(units, count)
        )
        leading = (option for option in options if _leads_on(evaluator, option, forward))
        best = None
        while batch := list(islice(leading, _BATCH)):
            scores = evaluator.score_each(batch)
            at = _best(evaluator, scores, np.array([len(option) for option in batch]))
            found = Scored(batch[at], float(scores[at]))
            best = found if best is None or evaluator.archive.prefers(found, best) else best
        if best is not None:
            return best
    return best_step(evaluator, subset, units, forward)


def _best(evaluator: Evaluator, scores: Floats, sizes: Ints) -> int:
    """A tie goes to the smaller subset, then to the earlier move."""
    if not evaluator.space.groups:
        return first_best(scores)
    order = np.argsort(sizes, kind="stable")
    return int(order[first_best((scores - evaluator.archive.min_gain * sizes)[order])])


def _leads_on(evaluator: Evaluator, subset: Subset, forward: bool) -> bool:
    evaluator.context.poll()
    space = evaluator.space
    if space.is_plain:
        return True
    if forward:
        return space.can_complete(len(subset), space.cost(subset), space.outside(subset))
    return space.can_complete(len(space.keep), space.cost(space.keep), space.inside(subset))


def ends_here(evaluator: Evaluator, current: Scored, following: Scored) -> bool:
    """With no size given, a search ends at an allowed subset that its best move does not beat."""
    space = evaluator.space
    may_end = not space.sized and space.allows(current.subset) and not math.isnan(current.score)
    return may_end and not evaluator.archive.prefers(following, current)


def beyond(space: SearchSpace, subset: Subset, forward: bool, extra: int) -> Ints:
    """Like `moves`; once there are none, those that go up to `extra` columns past the sizes."""
    units = moves(space, subset, forward)
    if len(units) or not extra:
        return units
    if forward:
        return replace(space, max_size=space.max_size + extra).addable(subset)
    return replace(space, min_size=max(space.min_size - extra, 1)).removable(subset)


def saturate(evaluator: Evaluator, space: SearchSpace) -> None:
    """Cross plateaus until the best subset ties with the full set, then drop what can go."""
    current = evaluator.archive.best or start(evaluator, space, forward=True)
    full = evaluator.score(space.everything)
    if not beats(full, current.score):
        return
    while beats(full, current.score):
        following = best_step(evaluator, current.subset, space.addable(current.subset), True)
        if following is None:
            break
        evaluator.moved(current := following)
    while smaller := best_step(evaluator, current.subset, space.removable(current.subset), False):
        if beats(current.score, smaller.score):
            break
        evaluator.moved(current := smaller)


def check_min_gain(min_gain: float | None) -> None:
    if min_gain is not None:
        check_number("min_gain", min_gain, finite=True)


def sizes_passed(space: SearchSpace, forward: bool) -> range:
    return range(space.max_size + 1) if forward else range(space.min_size, space.n_columns + 1)


def report_progress(evaluator: Evaluator, subset: Subset, forward: bool) -> None:
    space = evaluator.space
    if space.sized:
        done = len(subset) if forward else space.n_columns - len(subset)
        total = space.max_size if forward else space.n_columns - space.min_size
        evaluator.progress = min(done / max(total, 1), 1.0)


class Sequential(Search):
    """Add, or remove, the column that leaves the score highest, again and again.

    Parameters
    ----------
    direction : {"forward", "backward"}
    floating : bool
        After each step, step back as often as that beats the best subset known of its size.
    step : int
        Move the best set of this many columns at a time (generalised search).
    min_gain : float, optional
        What a column must add to the score to be worth keeping.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from tamiz import FeatureSelector, searches
    >>> search = searches.Sequential(floating=True)
    >>> FeatureSelector("mahalanobis", search, 3).fit(*load_wine(return_X_y=True)).result_.search
    'sffs'
    """

    def __init__(
        self,
        direction: str = "forward",
        floating: bool = False,
        step: int = 1,
        min_gain: float | None = None,
    ) -> None:
        self.direction = direction
        self.floating = floating
        self.step = step
        self.min_gain = min_gain

    def run(self, evaluator: Evaluator, space: SearchSpace) -> None:
        forward = self.direction == "forward"
        if not self.floating and evaluator.objective.sizing != "saturates":
            evaluator.ledger.stop_caching()
        current = start(evaluator, space, forward)
        known = {len(current.subset): current}
        while following := self._step(evaluator, space, current):
            if ends_here(evaluator, current, following):
                break
            current = following
            if self.floating and not _is_record(known, current):
                # Somol's correction: never go on from worse than the best known of this size.
                current = known[len(current.subset)]
            evaluator.moved(current)
            while self.floating and (back := _step_back(evaluator, space, current, forward)):
                # Each step back raises a record, and there are only so many: the search ends.
                if not _is_record(known, back):
                    break
                evaluator.moved(current := back)
            report_progress(evaluator, current.subset, forward)

    def _step(self, evaluator: Evaluator, space: SearchSpace, current: Scored) -> Scored | None:
        forward = self.direction == "forward"
        found = best_long_step(evaluator, space, current.subset, forward, self.step)
        if found is not None or not (self.floating and space.sized):
            return found
        units = beyond(space, current.subset, forward, overshoot(space, forward))
        return best_step(evaluator, current.subset, units, forward)

    @property
    def _name(self) -> str:
        return f"s{str(self.direction)[:1]}{'f' if self.floating else ''}s"

    def _check(self, space: SearchSpace, has_budget: bool) -> None:
        check_choice("direction", self.direction, ("forward", "backward"))
        check_choice("floating", self.floating, (False, True))
        check_count("step", self.step)
        check_min_gain(self.min_gain)
        if self.direction == "backward":
            check_backward(space, has_budget)
        room = space.max_size if self.direction == "forward" else space.n_columns - space.min_size
        if not has_budget:
            check_step(math.comb(len(space.units), min(self.step, room)), self.step)

    def _sizes_shown(self, space: SearchSpace) -> range:
        return sizes_passed(space, self.direction == "forward")


def overshoot(space: SearchSpace, forward: bool) -> int:
    """How far a floating search goes past the last size, to float back to it."""
    return min(max((space.max_size if forward else space.min_size) // 2, 3), 15)


def _is_record(known: dict[int, Scored], found: Scored) -> bool:
    """Whether a subset beats the best known of its size. If so, it takes that place."""
    size = len(found.subset)
    if size in known and not beats(found.score, known[size].score):
        return False
    known[size] = found
    return True


def _step_back(
    evaluator: Evaluator, space: SearchSpace, current: Scored, forward: bool
) -> Scored | None:
    subset = current.subset
    units = space.inside(subset) if forward else space.outside(subset)
    return best_step(evaluator, subset, units, not forward) if len(units) > 1 else None


class PlusMinus(Search):
    """Take some steps forward and some back, again and again.

    Parameters
    ----------
    add, remove : int
        The steps of each kind in a round. With more removals, the search starts from all columns.
    min_gain : float, optional
        What a column must add to the score to be worth keeping.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from tamiz import FeatureSelector, searches
    >>> selector = FeatureSelector("mahalanobis", searches.PlusMinus(3, 1), n_features=4)
    >>> selector.fit_transform(*load_wine(return_X_y=True)).shape
    (178, 4)
    """

    _name = "plus-l-minus-r"

    def __init__(self, add: int = 2, remove: int = 1, *, min_gain: float | None = None) -> None:
        self.add = add
        self.remove = remove
        self.min_gain = min_gain

    def run(self, evaluator: Evaluator, space: SearchSpace) -> None:
        forward = self.add > self.remove
        n_on, n_back = max(self.add, self.remove), min(self.add, self.remove)
        current = start(evaluator, space, forward)
        round_starts = set()
        while len(moves(space, current.subset, forward)):
            # Where costs or groups cut a round short, it can come back to its start.
            is_repeat = current.subset in round_starts
            round_starts.add(current.subset)
            before, n_taken = current, 0
            while n_taken < n_on:
                units = beyond(space, current.subset, forward, 0 if is_repeat else n_back)
                if (found := best_step(evaluator, current.subset, units, forward)) is None:
                    break
                evaluator.moved(current := found)
                n_taken += 1
            for _ in range(0 if is_repeat else min(n_back, n_taken - 1)):
                units = (space.inside if forward else space.outside)(current.subset)
                current = best_step(evaluator, current.subset, units, not forward) or current
                evaluator.moved(current)
            if ends_here(evaluator, before, current):
                break
            report_progress(evaluator, current.subset, forward)

    def _check(self, space: SearchSpace, has_budget: bool) -> None:
        check_count("add", self.add, least=0)
        check_count("remove", self.remove, least=0)
        check_min_gain(self.min_gain)
        if self.add == self.remove:
            raise InputError(
                f"add and remove must differ, or the size stays put; both are {self.add}."
            )
        if self.remove > self.add:
            check_backward(space, has_budget)

    def _sizes_shown(self, space: SearchSpace) -> range:
        return sizes_passed(space, self.add > self.remove)
