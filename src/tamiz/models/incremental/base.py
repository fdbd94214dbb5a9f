"""What a fast model implements: it predicts for all the candidates of a step without refitting.

A `FastModel` stands for one scikit-learn estimator. It trains on an `EncodedFold` once, for all
columns, and the `Trained` model then writes predictions for subsets of them. Folds, encoding,
scaling, scoring, threads and the bounds on memory are the caller's work.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np

from tamiz.data.table import Table
from tamiz.models.preparation import Preparation
from tamiz.utils.arrays import Array, Bools, Floats, Ints, spans_of
from tamiz.utils.parallel import slices

Output = Literal["value", "probability", "likelihood", "decision"]
"""What a model writes for each test row.

``"value"``: one output, the predicted number. The others have one output for each class of the
training rows, and the first highest is the predicted class. ``"probability"``: `predict_proba`.
``"likelihood"``: its logarithm plus any constant per row. ``"decision"``: the same, for an
estimator with a `decision_function`, which for two classes is output 1 less output 0.
"""

Job = Callable[[], None]
SECONDS_PER_JOB = 0.02


class Unsupported(Exception):
    """The fast path does not apply. The message completes "The plain path ran because ..."."""


@dataclass(frozen=True, eq=False)
class EncodedFold:
    """One fold as the estimator would see it: encoded, filled and scaled from its training rows.

    All arrays are contiguous and writeable, so that a kernel has one signature. None is changed.

    Attributes
    ----------
    train, test : ndarray of float64
        One **row** per encoded column. Finite; centred only where a `StandardScaler` did that.
    starts : ndarray of int64
        Column ``j`` is the encoded columns from ``starts[j]`` up to ``starts[j + 1]``: one for a
        number, its indicators for a category (they may sum to one). Any of them may be constant.
    y : ndarray
        For the training rows: numbers (float64), or class codes (int64) below `n_outputs`.
    weights : ndarray of float64
        For the training rows; ones unless the estimator's `fit` gets `sample_weight`.
    n_outputs : int
        The classes among the training rows, at least two; 1 for a regression.
    categories : ndarray of bool
        Only for a model that has `FastModel.categories`: which columns are categories. Its fold
        holds the table's own values, with codes for levels and NaN for missing values.
    """

    train: Floats
    test: Floats
    starts: Ints
    y: Array
    weights: Floats
    n_outputs: int
    categories: Bools = field(default_factory=lambda: np.empty(0, bool))

    def by_class(self) -> tuple[Ints, Ints]:
        """The training rows in order of class, and the bounds of each class among them."""
        return np.argsort(self.y, kind="stable"), np.append(0, np.bincount(self.y).cumsum())

    def encoded(self, columns: Ints) -> Ints:
        """The encoded columns of some columns, in their order."""
        if len(self.train) == len(self.starts) - 1:
            return columns
        return spans_of(self.starts, columns)


class Trained(ABC):
    """A model's statistics on one fold. Several threads may call it at once.

    It may be dropped and trained again at any time, on an `EncodedFold` of fewer columns.
    """

    @abstractmethod
    def jobs(self, subset: Ints, candidates: Ints, adding: bool, out: Floats) -> list[Job]:
        """Short, independent calls that predict from `subset` plus, or less, each candidate.

        `subset` (ascending) and `candidates` number the fold's columns, as int64 arrays. The subset
        may be empty when adding, and has two or more columns otherwise. A single subset is scored
        as its last column added to the others.

        The calls fill `out`, which is contiguous, uninitialised and of shape (candidates, outputs,
        test rows). To decline a candidate (a singular one, say) set ``out[candidate, 0, 0]`` to
        NaN: scikit-learn then fits that one.
        """

    @abstractmethod
    def seconds(self, subset: Ints) -> float:
        """Roughly the time that one candidate takes, by which long work is cut into jobs."""

    def pieces(self, subset: Ints, candidates: Ints) -> list[slice]:
        """The candidates, in runs that are short enough for one job."""
        return slices(len(candidates), int(SECONDS_PER_JOB / self.seconds(subset)))


class Declining(Trained):
    """Stands for a fold that scikit-learn refuses. It declines all, so the user gets the error."""

    def jobs(self, subset: Ints, candidates: Ints, adding: bool, out: Floats) -> list[Job]:
        return [partial(out.fill, np.nan)]

    def seconds(self, subset: Ints) -> float:
        return 1e-9


class FastModel(ABC):
    """One estimator's kernel. It is picklable, and listed in `registry.MODELS` by its class's name.

    Attributes
    ----------
    has_exact_ties : bool
        Whether unequal rows get equal predictions by design, as in one leaf of a tree.
    categories : ndarray or None
        For a model that takes categories and missing values as they are: the columns of the table
        that it reads as categories.
    """

    output: Output
    has_exact_ties: ClassVar[bool] = False
    categories: Bools | None = None

    @abstractmethod
    def __init__(self, estimator: Any, table: Table) -> None:
        """Read the bare estimator's parameters. Raise `Unsupported` for any not reproduced."""

    @abstractmethod
    def train(self, fold: EncodedFold) -> Trained:
        """The statistics of one fold. This runs on a thread."""

    def solver_may_fall_short(self, is_standardised: bool) -> bool:
        """Whether the estimator's own solver may stop far from the kernel's optimum."""
        return False

    def n_bytes(self, n_encoded: int, n_train: int, n_test: int, n_outputs: int) -> int:
        """The most that a `Trained` holds beside its fold, by which the caller bounds its cache."""
        return 0


def native_categories(estimator: Any, table: Table) -> Bools:
    """The columns that the plain path hands over as categories. No other may become indicators."""
    native = Preparation(estimator, table).native
    if (table.n_levels[~native] > 2).any():
        raise Unsupported(f"{type(estimator).__name__} gets its categories as indicators")
    return native


def require(estimator: Any, **allowed: tuple[Any, ...]) -> None:
    """Raise `Unsupported` unless each named parameter, where it exists, has an allowed value."""
    for name, options in allowed.items():
        value = getattr(estimator, name, options[0])
        if not ((value is None or np.isscalar(value)) and value in options):
            raise unsupported_parameter(estimator, name)


def unsupported_parameter(estimator: Any, name: str) -> Unsupported:
    value = getattr(estimator, name)
    shown = repr(value) if value is None or np.isscalar(value) else "..."
    return Unsupported(f"no kernel reproduces {type(estimator).__name__}({name}={shown})")
