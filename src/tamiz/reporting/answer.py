"""The first screen: what to keep, what that costs or gains, and how sure it is."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from tamiz.assessment.assessed import STABLE, UNSTABLE
from tamiz.assessment.comparison import BASELINE, Comparison
from tamiz.assessment.uncertainty import CONFIDENCE
from tamiz.reporting.findings import Findings
from tamiz.reporting.wording import (
    NO_VALUE,
    change_unit,
    counted,
    quoted,
    say_change,
    say_score,
    score_name,
)

_MOST_NAMES = 24


@dataclass(frozen=True)
class Card:
    label: str
    value: str
    text: str
    tone: str = ""


@dataclass(frozen=True)
class Estimate:
    """A held-out score and its difference from all columns, each with its interval."""

    scoring: str
    score: float
    low: float
    high: float
    difference: float
    difference_low: float
    difference_high: float
    stability: float
    chance: float

    @property
    def is_guess(self) -> bool:
        return (self.score if math.isnan(self.low) else self.low) <= self.chance


@dataclass
class Answer:
    headline: str
    lead: str
    cards: list[Card] = field(default_factory=list)
    names: list[Any] = field(default_factory=list)
    n_more_names: int = 0
    alerts: list[str] = field(default_factory=list)


def make_answer(found: Findings) -> Answer:
    if found.method is None and found.comparison is not None:
        return _comparison_alone(found.comparison, found.doubts)
    result, total = found.result, counted(found.table.n_columns, "column")
    names = [] if result is None else list(result.best.names)
    if result is None:
        headline = f"Reduce {total} to {counted(found.method.n_components_, 'component')}"
    else:
        headline = f"Keep {len(names):,} of {total}" if names else f"Keep none of the {total}"
    shown = names[:_MOST_NAMES]
    answer = Answer(headline, "", [], shown, len(names) - len(shown), _alerts(found))
    if (estimate := _estimate(found)) is None:
        why = found.gaps.get("assessment", "The assessment was left out.")
        answer.lead = f"How well this predicts on new rows is not known. {why}"
    elif result is not None and not names:
        answer.lead = "By this method, no column tells anything about the target."
        answer.cards = _cards(estimate)
    else:
        answer.lead = _lead(estimate, total, is_selection=result is not None)
        answer.cards = _cards(estimate)
        if found.is_recommended:
            answer.lead += " The method won a comparison, so its score is a little optimistic."
        if estimate.is_guess:
            what = "extraction" if result is None else "selection"
            answer.headline = f"This {what} is not clearly better than a guess"
    return answer


def _estimate(found: Findings) -> Estimate | None:
    if (own := found.assessment) is not None:
        return Estimate(
            own.scoring, own.score, *own.interval, own.difference, *own.difference_interval,
            own.stability, own.chance_score,
        )  # fmt: skip
    if found.comparison is not None and found.is_recommended:
        return _compared(found.comparison)
    return None


def _compared(comparison: Comparison) -> Estimate:
    """Of the recommended method, or else of all columns."""
    row = comparison.table.loc[comparison.recommended or BASELINE]
    scores = row[["score", "low", "high", "difference", "difference_low", "difference_high"]]
    return Estimate(
        comparison.scoring, **scores, stability=row["stability"], chance=comparison.chance_score
    )


def _comparison_alone(comparison: Comparison, alerts: list[str]) -> Answer:
    estimate = _compared(comparison)
    if comparison.recommended is not None:
        headline, cards = f"Use {comparison.recommended}", _cards(estimate)
    else:
        headline, cards = "No selection is recommended", []
        if not math.isnan(estimate.score):
            label = f"Expected {score_name(estimate.scoring)} with all columns"
            cards.append(replace(_score_card(estimate), label=label))
    return Answer(headline, comparison.reason, cards, alerts=alerts)


def _cards(estimate: Estimate) -> list[Card]:
    cards = [_score_card(estimate), _change_card(estimate)]
    return (
        cards if math.isnan(estimate.stability) else [*cards, _stability_card(estimate.stability)]
    )


def _lead(estimate: Estimate, total: str, is_selection: bool) -> str:
    subject = "The kept columns" if is_selection else "The components"
    if estimate.is_guess:
        return f"{subject} may owe their score to chance. Do not rely on them without more rows."
    if math.isnan(estimate.difference_low):
        return f"{subject} predict better than a guess on rows that had no part in the choice."
    if estimate.difference_low > 0:
        verdict = "better than"
    elif estimate.difference_high < 0:
        verdict = "worse than"
    else:
        return (
            f"On new rows, they predict neither clearly better nor clearly worse than all {total}."
        )
    return f"On new rows, they predict {verdict} all {total}."


def _score_card(estimate: Estimate) -> Card:
    scoring = estimate.scoring
    low, high, chance = (
        say_score(own, scoring) for own in (estimate.low, estimate.high, estimate.chance)
    )
    span = "" if low == NO_VALUE else f"{CONFIDENCE:.0%} interval: {low} to {high}. "
    return Card(
        f"Expected {score_name(scoring)}",
        say_score(estimate.score, scoring),
        f"{span}A guess gets {chance}.",
        "bad" if estimate.is_guess else "",
    )


def _change_card(estimate: Estimate) -> Card:
    scoring, label = estimate.scoring, "Against all columns"
    if math.isnan(estimate.difference):
        return Card(label, NO_VALUE, "The model cannot take all the columns.")
    low, high = estimate.difference_low, estimate.difference_high
    verdict, tone = ("A gain", "good") if low > 0 else ("No clear change", "")
    if high < 0:
        verdict, tone = "A loss", "bad"
    span = (
        "" if math.isnan(low) else f" ({say_change(low, scoring)} to {say_change(high, scoring)})"
    )
    everything = say_score(estimate.score - estimate.difference, scoring)
    value = say_change(estimate.difference, scoring) + change_unit(scoring)
    return Card(label, value, f"{verdict}{span}. All columns get {everything}.", tone)


def _stability_card(stability: float) -> Card:
    if stability > STABLE:
        value, text = "High", "Other rows would give much the same columns"
    elif stability < UNSTABLE:
        value, text = "Low", "Other rows would give other columns"
    else:
        value, text = "Moderate", "Other rows would change some of the columns"
    tone = "bad" if stability < UNSTABLE else ""
    return Card("Stability of the choice", value, f"{text} ({stability:z.2f}, of at most 1).", tone)


def _alerts(found: Findings) -> list[str]:
    alerts = list(found.doubts)
    if found.result is not None and found.result.stop_reason != "completed":
        alerts.append("The search was stopped early, so these are the best columns so far.")
    if missed := found.missed_pairs:
        first = "a pair" if len(missed) == 1 else "pairs, above all this one"
        alerts.append(
            f"The selection missed {first}: {quoted(missed[0])} tell more together than apart."
        )
    return alerts
