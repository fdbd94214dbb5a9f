"""A criterion bound to a table: the function `J` that a search maximises."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from tamiz.utils.arrays import Bools, Floats, Ints

Subset = tuple[int, ...]
"""Column numbers, ascending."""

Decision = Callable[[Floats], Bools]
"""Which columns are significant, given the p-values of all."""


@dataclass(frozen=True)
class QuadraticForm:
    """The *value* of a subset ``S`` is ``sum_m w_m b_S' A_S^-1 b_S + v_m ln det A_S`` over some
    positive definite matrices ``A`` and vectors ``b``. It never falls when a column is added.

    Attributes
    ----------
    matrices : ndarray
        One ``[A b]`` per term: coefficients by coefficients plus one.
    starts : ndarray
        Column ``j`` has the coefficients from ``starts[j]`` up to ``starts[j + 1]``.
    quadratic_weights, determinant_weights : ndarray
        ``w`` and ``v``.
    least_eigenvalue : float
        Of all the matrices. It bounds the rounding error.
    inflation : float
        The score rises with the *merit*. That is the value, if this is 1; else, for a subset of
        ``q`` coefficients, ``(value - 1) * inflation ** q``, which is how BIC penalises R2.
    size_penalties : ndarray or None
        By the number of columns, and never falling. Merits of different sizes compare once each
        is multiplied by the exponential of its own, which is how the extended BIC penalises R2.
    to_merit : callable
        The merit of a score, for a number of columns.
    to_score : callable
        The score of a value, for a number of columns and of their coefficients.
    value_of_all : callable
        The value of all columns.
    """

    matrices: Floats
    starts: Ints
    quadratic_weights: Floats
    determinant_weights: Floats
    least_eigenvalue: float
    to_score: Callable[[float, int, int], float]
    value_of_all: Callable[[], float]
    inflation: float = 1.0
    size_penalties: Floats | None = None
    to_merit: Callable[[float, int], float] = lambda score, size: score


def plus(subset: Subset, columns: Iterable[int]) -> Subset:
    return tuple(sorted((*subset, *map(int, columns))))


def minus(subset: Subset, columns: Iterable[int]) -> Subset:
    gone = set(columns)
    return tuple(column for column in subset if column not in gone)


class Objective(ABC):
    """Only `score` is required; a fast criterion overrides `additions` and `removals`.

    An objective is picklable. It may cache, but an answer never depends on earlier calls by more
    than rounding (well under 1e-12), nor on the number of threads. One thread calls it at a time.
    It is never asked for the empty subset, nor to remove a subset's only column.

    Attributes
    ----------
    empty_score : float
        The score of no column, which a subset must beat when the search decides the size.
    notes : sequence of str
        Sentences for the user about what was done, read after the search.
    """

    empty_score: float = -math.inf
    notes: Sequence[str] = ()

    @abstractmethod
    def score(self, subset: Subset) -> float:
        """`J` of a subset, computed afresh."""

    def score_each(self, subsets: Iterable[Subset]) -> Iterator[float]:
        """The scores of many subsets, in order. A slow criterion computes them in parallel.

        The caller may stop reading at any point, and then closes the iterator if it can be closed.
        """
        return (self.score(subset) for subset in subsets)

    def additions(self, subset: Subset, candidates: Ints) -> Floats | Iterator[float]:
        """The score of `subset` plus each candidate: an array if that is quick, else a stream."""
        return self.score_each(plus(subset, [column]) for column in candidates)

    def removals(self, subset: Subset, candidates: Ints) -> Floats | Iterator[float]:
        """The score of `subset` less each candidate: an array if that is quick, else a stream."""
        return self.score_each(minus(subset, [column]) for column in candidates)

    def contenders(self, subset: Subset, candidates: Ints) -> Ints:
        """The candidates, less any whose addition is known to score below another's."""
        return candidates

    def completed(self, subset: Subset) -> Ints:
        """Columns that the criterion asks to add to a finished search's subset, in order."""
        return np.empty(0, np.int64)

    def quadratic_form(self) -> QuadraticForm | None:
        """The criterion for the compiled tree walker, where its tags say `quadratic`."""
        return None

    def fold_scores(self, subset: Subset) -> Floats:
        """The score in each fold, where the tags say `cross_validated`."""
        raise NotImplementedError

    def fit_model(self, subset: Subset) -> Any:
        """A model trained on all rows, for the subset's columns as the user gave them; or None."""
        return None


@dataclass(frozen=True, eq=False)
class Dropping:
    """What a search is about to drop, on the strength of one set of column scores.

    Attributes
    ----------
    count : int
        The most columns that will go, unless the last is in a group.
    keep : tuple of int
        The columns that cannot go.
    units : ndarray or None
        For each column of the table, the first column of its group; None if there is no group.
    """

    count: int = 1
    keep: Subset = ()
    units: Ints | None = None

    @property
    def is_single(self) -> bool:
        """Whether no two columns go together."""
        return self.count <= 1 and self.units is None


@dataclass(frozen=True)
class DeferredFormula:
    """Call it for p-values that were put off, but are quick enough to compute for a saved file."""

    compute: Callable[[], Floats]

    def __call__(self) -> Floats:
        return self.compute()


class Ranking(Objective):
    """One score per column, and `J` is their sum.

    Attributes
    ----------
    exact_p_values : bool
        Whether `p_values` come from a formula, and not from permutations.
    defers_test : bool
        Whether even a formula should wait until it is wanted, as on a large table.
    """

    empty_score = 0.0
    exact_p_values: bool = False
    defers_test: bool = False

    @abstractmethod
    def feature_scores(self, subset: Subset) -> Floats:
        """The score of each column of a subset. Only an embedded one depends on the others."""

    def scores_and_merits(self, columns: Ints, dropping: Dropping) -> tuple[Floats, Floats]:
        """`feature_scores` of some ascending columns, and the merits by which to drop them.

        The merits are the scores, unless each score assumes that the other columns stay: two
        columns that replace each other then both score low, and one of them has a high merit.
        """
        scores = self.feature_scores(tuple(columns.tolist()))
        return scores, scores

    def p_values(self, decide: Decision | None = None) -> Floats | None:
        """For each column of the table, the chance of a score as high if it told nothing.

        Given how they will be used, a test makes them fine enough for that, or warns.
        """
        return None

    def test(self) -> Floats | Callable[[], Floats]:
        """The p-values of a ranking that has them, or a function for them if they are costly."""
        compute = cast(Callable[[], Floats], self.p_values)
        if not self.exact_p_values:
            return compute
        return DeferredFormula(compute) if self.defers_test else compute()

    def score(self, subset: Subset) -> float:
        return float(self.feature_scores(subset).sum())


class Retraining(Ranking):
    """An embedded criterion: `feature_scores` trains one model on the subset."""

    @property
    @abstractmethod
    def n_folds(self) -> int:
        """The number of folds in which `eliminate` can choose a size."""

    @abstractmethod
    def train_folds(
        self, subsets: Sequence[Subset | Ints], dropping: Dropping | None = None
    ) -> list[tuple[float, Floats]]:
        """Train once in each fold, on its own subset: the held-out score, and the merits."""
