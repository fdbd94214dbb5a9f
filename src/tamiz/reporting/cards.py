"""The three figures of the first screen."""

import math
from dataclasses import dataclass
from typing import Self

from tamiz.assessment.assessed import STABLE, UNSTABLE, Assessment
from tamiz.assessment.comparison import BASELINE, Comparison
from tamiz.reporting.wording import INTERVAL, NO_VALUE, is_share, say_change, say_score, score_name


@dataclass(frozen=True)
class Card:
    label: str
    value: str
    lines: list[str]
    tone: str = ""


@dataclass(frozen=True)
class Estimate:
    """A held-out score and its difference from all columns, each with its interval."""

    scoring: str
    chance: float
    score: float
    low: float
    high: float
    difference: float
    difference_low: float
    difference_high: float
    stability: float

    @classmethod
    def of_assessment(cls, found: Assessment) -> Self:
        return cls(
            found.scoring, found.chance_score, found.score, *found.interval, found.difference,
            *found.difference_interval, found.stability,
        )  # fmt: skip

    @classmethod
    def of_comparison(cls, found: Comparison) -> Self:
        """Of the recommended method, or else of all columns."""
        row = found.table.loc[found.recommended or BASELINE]
        return cls(found.scoring, found.chance_score, **row.filter(cls.__dataclass_fields__))

    @property
    def is_guess(self) -> bool:
        return (self.score if math.isnan(self.low) else self.low) <= self.chance

    @property
    def is_gain(self) -> bool:
        return self.difference_low > 0

    @property
    def is_loss(self) -> bool:
        return self.difference_high < 0

    def cards(self) -> list[Card]:
        cards = [self.score_card(), self._change_card()]
        return cards if math.isnan(self.stability) else [*cards, self._stability_card()]

    def score_card(self, condition: str = "") -> Card:
        scores = (self.score, self.low, self.high, self.chance)
        score, low, high, chance = (say_score(own, self.scoring) for own in scores)
        span = [] if low == NO_VALUE else [f"{INTERVAL}: {low} to {high}."]
        label = f"Expected {score_name(self.scoring)}{condition}"
        tone = "bad" if self.is_guess else ""
        return Card(label, score, [*span, f"A guess gets {chance}."], tone)

    def _change_card(self) -> Card:
        label = "Against all columns"
        if math.isnan(self.difference):
            return Card(label, NO_VALUE, ["The model cannot take all the columns."])
        changes = (self.difference, self.difference_low, self.difference_high)
        change, low, high = (say_change(own, self.scoring) for own in changes)
        verdict, tone = "No clear change", ""
        if self.is_gain:
            verdict, tone = "A gain", "good"
        elif self.is_loss:
            verdict, tone = "A loss", "bad"
        lines = [] if low == NO_VALUE else [f"{verdict}: {low} to {high}."]
        lines.append(f"All columns get {say_score(self.score - self.difference, self.scoring)}.")
        return Card(label, change + " points" * is_share(self.scoring), lines, tone)

    def _stability_card(self) -> Card:
        value, text, tone = "Moderate", "Other rows would change some columns.", ""
        if self.stability > STABLE:
            value, text = "High", "Other rows would give much the same."
        elif self.stability < UNSTABLE:
            value, text, tone = "Low", "Other rows would give other columns.", "bad"
        lines = [text, f"The index is {self.stability:z.2f}, of at most 1."]
        return Card("Stability of the choice", value, lines, tone)
