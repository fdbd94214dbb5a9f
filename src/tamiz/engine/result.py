"""What a search found."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tamiz.engine.objective import DeferredFormula
from tamiz.engine.outcome import StandIns
from tamiz.engine.space import say_count
from tamiz.utils.arrays import Array, Floats, Ints
from tamiz.utils.display import ShowsFacts, bars, score_name, score_title
from tamiz.utils.errors import counted, listing

_STOPPED_BY = {
    "time_limit": "stopped by the time limit",
    "max_evaluations": "stopped by the limit on evaluations",
    "interrupted": "interrupted",
}


@dataclass(frozen=True)
class Choice:
    """A subset: its positions in the user's table, ascending, their names, and its score."""

    features: tuple[int, ...]
    names: tuple[Any, ...]
    score: float


class BestBySize(Mapping[int, Choice]):
    """Size to `Choice`, made on demand: the sizes of a long elimination share one array.

    The `hidden` columns are in all of `columns`, and count in no size.
    """

    def __init__(
        self,
        scores: Mapping[int, float],
        columns: Mapping[int, Sequence[int] | Ints],
        positions: Ints,
        names: Array,
        hidden: Sequence[int] = (),
    ) -> None:
        extra, self._hidden = len(hidden), hidden
        self.scores = {size - extra: scores[size] for size in sorted(scores) if size > extra}
        self._columns, self._positions, self._names = columns, positions, names

    def __getitem__(self, size: int) -> Choice:
        score, columns = self.scores[size], np.sort(self._shown(size))
        return Choice(tuple(self._positions[columns].tolist()), tuple(self._names[columns]), score)

    def unsorted(self, size: int) -> Ints:
        """A size's `features` in no set order, far quicker than its `Choice`."""
        return self._positions[self._shown(size)]

    def _shown(self, size: int) -> Ints:
        columns = np.asarray(self._columns[size + len(self._hidden)], np.int64)
        return columns[~np.isin(columns, self._hidden)] if self._hidden else columns

    def __iter__(self) -> Iterator[int]:
        return iter(self.scores)

    def __len__(self) -> int:
        return len(self.scores)

    def __repr__(self) -> str:
        return f"<best scores by size: {self.scores}>" if len(self) < 30 else f"<{len(self)} sizes>"


class PValues:
    """P-values computed on first use, since a permutation test costs far more than a ranking.

    Until then it holds the data. A pickle must not, so pickling runs the test. `expand` turns the
    test's values into one for each of the user's columns.
    """

    def __init__(
        self, test: Floats | Callable[[], Floats], expand: Callable[[Floats], Floats] = np.asarray
    ) -> None:
        self._is_formula = isinstance(test, DeferredFormula)
        self._values: Floats | Callable[[], Floats] = (
            (lambda: expand(test())) if callable(test) else expand(test)
        )

    @property
    def is_ready(self) -> bool:
        """Whether `get` needs no permutation."""
        return self._is_formula or not callable(self._values)

    def get(self) -> Floats:
        if callable(self._values):
            self._values = self._values()
        return self._values

    def __reduce__(self) -> tuple[Any, ...]:
        return PValues, (self.get(),)


@dataclass(frozen=True, eq=False, repr=False)
class Result(ShowsFacts):
    """The outcome of `FeatureSelector.fit`. Positions and names are those of the user's table.

    Attributes
    ----------
    best : Choice
        The chosen subset, with `features`, `names` and `score`.
    best_by_size : mapping of int to Choice
        The best subset seen of each size, also of the sizes that a search passed on its way.
    criterion, search, task : str
        What ran (`search` is empty for a method that takes none), and whether the target was read
        for ``"classification"`` or ``"regression"``.
    optimistic : bool
        Whether the score is a cross-validated one that the search maximised. `tamiz.assess` gives
        an honest one.
    stop_reason : str
        ``"completed"``, ``"time_limit"``, ``"max_evaluations"`` or ``"interrupted"``.
    proven_optimal : bool
        Whether no subset of the searched columns, within the limits, scores higher.
    upper_bound : float or None
        A score that no such subset beats, where one is known. `gap` is its distance from the score.
    n_evaluations : int
        The subsets scored.
    log10_subsets : float
        The common logarithm of the number of subsets within the limits; an upper bound under
        `max_cost`.
    trace : DataFrame
        One row per step: `step`, `move`, `added`, `removed`, `size`, `score`, `n_evaluations`.
    entry_order : tuple of int
        The chosen columns in the order in which they first entered; by importance, where the
        method knows that.
    cv_scores : dict of int to tuple of float
        By size, the score in each fold: for a wrapper's finished search, and for an elimination
        that chose its size.
    set_aside : dict of int to str
        The columns that were not searched: ``"constant"``, ``"identifier"``, ``"copy"``,
        ``"subject"``, ``"time"`` or ``"covariate"``.
    copy_of : dict of int to int
        For each copy, the column that stood for it.
    shortlisted : tuple of int or None
        The columns that the shortlist let through.
    cost : float or None
        The chosen columns' cost, if there were costs.
    seconds : float
    notes : list of str
    alerts : list of str
        The warnings that put the whole answer in doubt, such as a likely leak.
    verdicts : dict of int to str
        By column, what an error-controlled method concluded, such as ``"confirmed"``.
    paths : dict of int to tuple of float
        By column, its stability path.
    guarantee : str or None
        The errors that the method controls, and what that assumes.
    model, scoring : str or None
        For the default method, what the held-out score is of.
    all_features_score, chance_score : float or None
        For the default method, that score with all columns, and of a constant prediction.
    scores_beside : dict of str to (float, float)
        For the default method, other scores, such as accuracy: with the kept columns and with all.
    importances : dict
        For the default method, each kept column's share of the model's importance, by name.
    stand_ins : dict of int to (tuple of int, float)
        For ``"redundancy"``, by dropped column: the `columns` that rebuild it, and their `r2`.
    inflation_factors : dict of int to float
        For ``"redundancy"``, each kept column's variance inflation factor.

    See Also
    --------
    tamiz.assess : The score to expect on new rows.
    tamiz.explain : A reason for every column.
    """

    best: Choice
    best_by_size: BestBySize
    criterion: str
    search: str
    task: str
    optimistic: bool
    stop_reason: str
    proven_optimal: bool
    upper_bound: float | None
    n_evaluations: int
    log10_subsets: float
    _make_trace: Callable[[], pd.DataFrame]
    entry_order: tuple[int, ...]
    cv_scores: dict[int, tuple[float, ...]] = field(default_factory=dict)
    set_aside: dict[int, str] = field(default_factory=dict)
    copy_of: dict[int, int] = field(default_factory=dict)
    shortlisted: tuple[int, ...] | None = None
    cost: float | None = None
    seconds: float = math.nan
    notes: list[str] = field(default_factory=list)
    alerts: list[str] = field(default_factory=list)
    verdicts: dict[int, str] = field(default_factory=dict)
    paths: dict[int, tuple[float, ...]] = field(default_factory=dict)
    guarantee: str | None = None
    model: str | None = None
    scoring: str | None = None
    all_features_score: float | None = None
    chance_score: float | None = None
    scores_beside: dict[str, tuple[float, float]] = field(default_factory=dict)
    importances: dict[Any, float] = field(default_factory=dict)
    stand_ins: dict[int, StandIns] = field(default_factory=dict)
    inflation_factors: dict[int, float] = field(default_factory=dict)

    @cached_property
    def trace(self) -> pd.DataFrame:
        return self._make_trace()

    @property
    def gap(self) -> float | None:
        return None if self.upper_bound is None else self.upper_bound - self.best.score

    def facts(self) -> list[tuple[str, str]]:
        """The result in a few labelled lines of plain text."""
        search = f", {self.search} search" if self.search else ""
        stopped = _STOPPED_BY.get(self.stop_reason, "").removeprefix("stopped ")
        facts = [
            *(("Warning", alert) for alert in self.alerts),
            ("Method", f"{self.criterion} criterion{search}"),
            ("Kept", listing(self.best.names, most=12) or "no column"),
            ("Score", self._score()),
            *(
                (score_title(name), self.say_scores(*scores))
                for name, scores in self.scores_beside.items()
            ),
            ("Guarantee", self.guarantee),
            ("Cost", None if self.cost is None else f"{self.cost:g}"),
            ("Evaluated", self.search and self._effort()),
            ("Optimal", self.search and self._proof()),
            ("Stopped", None if self.search else stopped),
            *(("Note", note) for note in self.notes),
        ]
        return [(label, text) for label, text in facts if text]

    def candidates_name(self) -> str:
        """What `all_features_score` is of, for a sentence."""
        return "all columns" if self.shortlisted is None else "the whole shortlist"

    def say_scores(self, kept: float, whole: float) -> str:
        return f"{kept:.3f} with these, {whole:.3f} with {self.candidates_name()}"

    def _repr_html_(self) -> str:
        """For the default method, also the importances and the scores by size."""
        if not self.importances:
            return super()._repr_html_()
        sizes = sorted(self.best_by_size.scores.items(), reverse=True)
        lead = max(score for _, score in sizes) - (self.chance_score or 0) if sizes else 0
        chosen = len(self.best.features)
        columns = [(name, f"{share:.1%}", share) for name, share in self.importances.items()]
        curve = [
            (
                f"{size:,}" + " (kept)" * (size == chosen),
                f"{score:.3f}",
                (score - (self.chance_score or 0)) / (lead or 1),
            )
            for size, score in sizes
        ]
        tables = (
            bars(("Column", "Importance"), columns),
            bars(("Columns", score_title(str(self.scoring))), curve),
        )
        return super()._repr_html_() + "".join(tables)

    def _score(self) -> str | None:
        if math.isnan(self.best.score) and not self.search:
            return None
        if (
            self.scoring is None
            and not self.optimistic
            and len(self.best.features) in self.cv_scores
        ):
            held_out = np.mean(self.cv_scores[len(self.best.features)])
            return f"{held_out:.6g} held out (optimistic: these folds chose the size)"
        if self.search in ("eliminate", "rank"):
            return f"{self.best.score:.6g}, the sum of the kept columns' own scores"
        if self.scoring is None:
            caveat = " (optimistic: the search chose by these same folds)" * self.optimistic
            return f"{self.best.score:.6g}{caveat}"
        return (
            f"{score_name(self.scoring)} {self.best.score:.3f} with {self.model}; "
            f"{self.all_features_score:.3f} with {self.candidates_name()}, "
            f"{self.chance_score:.3f} with none "
            "(cross-validated, and a little optimistic: these folds also chose the size)"
        )

    def _effort(self) -> str:
        if self.search == "rank":
            return f"{counted(self.n_evaluations, 'column')} in {self.seconds:.2f} s"
        # Under a cost limit, the count is of all subsets of an affordable size.
        possible = ("" if self.cost is None else "at most ") + say_count(self.log10_subsets)
        return (
            f"{counted(self.n_evaluations, 'subset')} in {self.seconds:.2f} s; {possible} possible"
        )

    def _proof(self) -> str:
        if self.proven_optimal:
            among = " of the shortlist" if self.shortlisted is not None else ""
            return f"proven: no subset{among} within the limits scores higher"
        text = "not proven"
        if self.stop_reason != "completed":
            text += f": this is the best so far, {_STOPPED_BY[self.stop_reason]}"
        if self.upper_bound is not None:
            text += f"; no subset scores above {self.upper_bound:.6g} (a gap of {self.gap:.3g})"
        return text
