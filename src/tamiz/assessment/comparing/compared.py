"""What `compare` found."""

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd
from sklearn.feature_selection import SelectorMixin

from tamiz.assessment.assessed import say_interval
from tamiz.assessment.comparing.entries import BASELINE
from tamiz.support.display import NO_FORMULAS, ShowsFacts
from tamiz.support.errors import listing

_SHOWN = ["score", "low", "high", "difference", "size", "stability", "n_evaluations", "seconds"]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(ShowsFacts):
    """The outcome of `tamiz.compare`. Every score is a mean over the same outer folds.

    Attributes
    ----------
    table : DataFrame
        Indexed by method, with ``"all columns"`` first. It has the honest `score` and its 95%
        interval (`low`, `high`); the paired `difference` from all columns and its interval
        (`difference_low`, `difference_high`); the mean `size`; the `stability`; `n_evaluations`
        and `seconds`, summed over the folds; and `error`, which is None unless the method failed.
    recommended : str or None
        None when nothing beats chance, or when selection does not help.
    reason : str
        Why that method, or why none.
    selector : estimator or None
        A copy of the recommended method, fitted on all rows.
    command : str or None
        The shell line that fits it, with ``FILE`` for the file and the flags that read it. None
        for a method that the command line cannot spell.
    python : str or None
        The Python line that fits it on `X` and `y`.
    chance_score : float
        The score of a constant prediction.
    scoring, model : str
    seed : int
        The `random_state` that repeats the comparison.
    seconds : float
    notes : list of str
    """

    table: pd.DataFrame
    recommended: str | None
    reason: str
    selector: Any
    command: str | None
    python: str | None
    chance_score: float
    scoring: str
    model: str
    seed: int
    seconds: float
    notes: list[str]

    def facts(self) -> list[tuple[str, str]]:
        """The recommendation in a few labelled lines of plain text. The table is not in them."""
        facts = [("Recommended", self.recommended or "nothing"), ("Why", self.reason)]
        if self.recommended is not None:
            row = self.table.loc[self.recommended]
            interval = say_interval((row["low"], row["high"]))
            facts.append(("Honest score", f"{self.scoring} {row['score']:.4g}{interval}"))
            facts += self._kept()
        everything = self.table.loc[BASELINE, "score"]
        score = "no score" if math.isnan(everything) else f"{self.scoring} {everything:.4g}"
        facts.append(("All columns", score + self._difference()))
        facts.append(("No column", f"{self.chance_score:.4g}, by a constant prediction"))
        facts.append(("Model", self.model))
        lines = {"Command": self.command, "Python": self.python}
        facts += [(label, line) for label, line in lines.items() if line is not None]
        return facts + [("Note", note) for note in self.notes]

    def _difference(self) -> str:
        row = self.table.loc[self.recommended or BASELINE]
        if self.recommended is None or math.isnan(row["difference"]):
            return ""
        interval = say_interval((row["difference_low"], row["difference_high"]), "+.3g")
        return f"; the recommendation changes it by {row['difference']:+.3g}{interval}"

    def _kept(self) -> list[tuple[str, str]]:
        if not isinstance(self.selector, SelectorMixin):
            return []
        kept = self.selector.get_support()
        names = self.selector.get_feature_names_out()
        return [("Kept", f"{len(names):,} of {len(kept):,} columns: {listing(names, most=12)}")]

    def __repr__(self) -> str:
        shown = self.table[_SHOWN].to_string(na_rep="", float_format="{:.4g}".format)
        return f"{shown}\n\n{super().__repr__()}"

    def _repr_html_(self) -> str:
        shown = self.table[_SHOWN].to_html(
            na_rep="", float_format="{:.4g}".format, classes=NO_FORMULAS
        )
        return f"{shown}\n{super()._repr_html_()}"
