"""What `assess` found."""

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd

from tamiz.assessment.uncertainty import CONFIDENCE
from tamiz.support.display import ShowsFacts
from tamiz.support.errors import listing

# The bands that Nogueira (2018) proposes.
STABLE, UNSTABLE = 0.75, 0.4


@dataclass(frozen=True, eq=False, repr=False)
class Assessment(ShowsFacts):
    """The outcome of `tamiz.assess`. Every score is a mean over the same outer folds.

    Attributes
    ----------
    score : float
        The honest score: each fold chose its own columns, without its held-out rows.
    interval : (float, float)
        A 95% interval for it.
    all_features_score : float
        The model's score with all columns; NaN if it cannot take them.
    difference : float
        `score` less `all_features_score`.
    difference_interval : (float, float)
        A 95% interval for that, from the paired folds.
    optimistic_score : float
        The score of the columns chosen on all rows, held-out ones too.
    chance_score : float
        The score of a constant prediction.
    stability : float
        1 if all folds chose alike, about 0 if as by chance; NaN if they kept none or all.
    frequencies : Series
        By column, in the table's order, the share of the folds that chose it.
    p_value : float or None
        How often a shuffled target scores as well, if permutations were asked for.
    permutation_scores : tuple of float
    by_size : DataFrame
        Indexed by the sizes that the search passed in every fold: the held-out `score`, and its
        interval's `low` and `high`.
    folds : DataFrame
        One row per fold: `score`, `all_features_score`, `optimistic_score`, `chance_score`,
        `size`, `model` and the names `selected`.
    selector : estimator
        A copy of the selector, fitted on all rows.
    selected : tuple
        The names of the columns that it keeps. An extraction reads all columns.
    scoring, model : str
    seed : int
        The `random_state` that repeats the assessment.
    seconds : float
    notes : list of str
    """

    score: float
    interval: tuple[float, float]
    all_features_score: float
    difference: float
    difference_interval: tuple[float, float]
    optimistic_score: float
    chance_score: float
    stability: float
    frequencies: pd.Series
    p_value: float | None
    permutation_scores: tuple[float, ...]
    by_size: pd.DataFrame
    folds: pd.DataFrame
    selector: Any
    selected: tuple[Any, ...]
    scoring: str
    model: str
    seed: int
    seconds: float
    notes: list[str]

    def facts(self) -> list[tuple[str, str]]:
        """The assessment in a few labelled lines of plain text."""
        selects = hasattr(self.selector, "get_support")
        doing, made = ("selecting", "a selection") if selects else ("extracting", "an extraction")
        style = self._style
        honest = f"{self.score:{style}}{say_interval(self.interval, style)}"
        optimistic = f"{self.optimistic_score:{style}}, by {doing} before the rows are split"
        facts = [
            ("Honest score", f"{self.scoring} {honest}"),
            ("All columns", self._against_all(doing)),
            ("No column", f"{self.chance_score:{style}}, by a constant prediction"),
            ("Optimistic", f"{optimistic}; do not quote it"),
        ]
        if selects:
            kept = f"{len(self.selected):,} of {len(self.frequencies):,} columns"
            named = f": {listing(self.selected, most=12)}" if self.selected else ""
            facts += [("Kept", kept + named), ("Stability", self._stability())]
        if self.p_value is not None:
            count = len(self.permutation_scores)
            facts.append(("p-value", f"{self.p_value:.3g}, against {count:,} shuffled targets"))
        if len(self.by_size) > 1:
            scores = self.by_size["score"]
            span = f"among sizes {scores.index[0]:,} to {scores.index[-1]:,}"
            facts.append(("Best size", f"{scores.idxmax():,} ({scores.max():{style}}), {span}"))
        facts.append(("Model", self.model))
        facts.append(("Folds", f"{len(self.folds):,}, each with {made} of its own"))
        return facts + [("Note", note) for note in self.notes]

    @property
    def _style(self) -> str:
        """The same decimals for all scores, unless they are very large or small."""
        return ".3f" if 0.01 <= max(abs(self.score), abs(self.chance_score)) < 10 else ".4g"

    def _against_all(self, doing: str) -> str:
        if math.isnan(self.all_features_score):
            return "no score: the model cannot take them"
        (low, high), style = self.difference_interval, self._style
        verdict = "a gain" if low > 0 else "a loss" if high < 0 else "no clear change"
        return (
            f"{self.all_features_score:{style}}; {doing} makes {verdict}: "
            f"{self.difference:+{style}}{say_interval(self.difference_interval, '+' + style)}"
        )

    def _stability(self) -> str:
        if math.isnan(self.stability):
            return "undefined: it needs two folds that keep some columns, but not all"
        if self.stability > STABLE:
            return f"{self.stability:.2f}: the folds chose much the same columns"
        if self.stability < UNSTABLE:
            return f"{self.stability:.2f}: other rows would give other columns"
        return f"{self.stability:.2f}: the folds agree on some of the columns"


def say_interval(interval: tuple[float, float], style: str = ".4g") -> str:
    low, high = interval
    return (
        "" if math.isnan(low) else f" ({CONFIDENCE:.0%} interval {low:{style}} to {high:{style}})"
    )
