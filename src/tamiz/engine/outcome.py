"""What a method returns."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tamiz.engine.archive import Trace
from tamiz.engine.objective import Subset
from tamiz.utils.arrays import Floats, Ints


class StandIns(NamedTuple):
    """The kept columns that rebuild a dropped one, the chief first, and their held-out R2."""

    columns: tuple[int, ...]
    r2: float

    def reaches(self, r2: float) -> bool:
        """Whether the R2 is so high, but for rounding."""
        return round(self.r2, 5) >= round(r2, 5)

    def renumbered(self, positions: Ints) -> "StandIns":
        return StandIns(tuple(positions[list(self.columns)].tolist()), self.r2)


@dataclass(frozen=True, eq=False)
class Outcome:
    """The columns that a method chose, numbered as in the table that it got.

    Only `subset` is required. The other fields become those of `Result` with the same names.

    Attributes
    ----------
    subset : tuple of int
    score : float
        NaN for a method that has none.
    search : str
        The name of the search that ran, if one did.
    size_scores, size_columns : mapping
        By size, the best score seen and its columns, in any order.
    cv_scores : mapping
        By size, the score in each fold.
    feature_scores : ndarray, optional
        One for each column; higher is better.
    p_values : ndarray or callable, optional
        One for each column, or a function that computes them, if that is costly.
    verdicts : sequence of str, optional
        One word for each column, such as ``"confirmed"``.
    paths : ndarray, optional
        One row for each column: how its score grows as the method lets more columns in.
    order : sequence of int, optional
        The chosen columns, the most important first. By default, as they entered the `trace`.
    guarantee : str, optional
        One sentence on the errors that the method controls, and what that assumes.
    model, scoring : str, optional
        What a held-out `score` is of.
    all_features_score, chance_score : float, optional
        The same score with all columns, and with none.
    scores_beside : mapping
        By name, another score with the subset and with all columns.
    stand_ins, inflation_factors : mapping
        By dropped column, its `StandIns`; and by kept column, its variance inflation factor.
    proven_optimal, upper_bound, n_evaluations, stop_reason, trace, notes
    warnings : sequence of str
        Notes that are also given as warnings.
    why_empty : str, optional
        The warning for an empty subset, in place of the usual one.
    fit_model : callable, optional
        Trains the model that becomes ``estimator_``.
    """

    subset: Subset
    score: float = math.nan
    search: str = ""
    size_scores: Mapping[int, float] = field(default_factory=dict)
    size_columns: Mapping[int, Sequence[int] | Ints] = field(default_factory=dict)
    cv_scores: Mapping[int, Floats] = field(default_factory=dict)
    feature_scores: Floats | None = None
    p_values: Floats | Callable[[], Floats] | None = None
    verdicts: Sequence[str] | None = None
    paths: Floats | None = None
    order: Sequence[int] | None = None
    guarantee: str | None = None
    model: str | None = None
    scoring: str | None = None
    all_features_score: float | None = None
    chance_score: float | None = None
    scores_beside: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    proven_optimal: bool = False
    upper_bound: float | None = None
    n_evaluations: int = 0
    stop_reason: str = "completed"
    trace: Trace = field(default_factory=Trace)
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    why_empty: str | None = None
    fit_model: Callable[[], Any] | None = None
    stand_ins: Mapping[int, StandIns] = field(default_factory=dict)
    inflation_factors: Mapping[int, float] = field(default_factory=dict)
