"""The report's first screen: what to keep, what that costs or gains, and how sure it is."""

import math
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any, Self

from tamiz.assessment.compare import Comparison
from tamiz.assessment.nested_cv import MOST_KEPT, STABLE, UNSTABLE, Assessment, beats_chance
from tamiz.assessment.presets import BASELINE
from tamiz.reporting.findings import Findings
from tamiz.reporting.periods_section import changed_links
from tamiz.reporting.wording import (
    INTERVAL,
    NO_VALUE,
    is_share,
    number,
    quoted,
    say_change,
    say_score,
)
from tamiz.stats.partial_correlation import ALPHA
from tamiz.utils.display import score_name, score_title
from tamiz.utils.errors import counted

# The names that fit a phone's first screen.
_MOST_LETTERS, _LETTERS_AROUND_A_NAME = 280, 4
_MOST_BESIDE = 4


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
    model: str
    has_covariates: bool
    beside: dict[str, tuple[float, float]] = field(default_factory=dict)
    n_test_rows: int = 0
    share_kept: float = 0.0

    @classmethod
    def of_assessment(cls, found: Assessment) -> Self:
        return cls(
            found.scoring, found.chance_score, found.score, *found.interval, found.difference,
            *found.difference_interval, found.stability, found.model, bool(found.covariates),
            found.scores_beside, found.n_test_rows, found.frequencies.mean(),
        )  # fmt: skip

    @classmethod
    def of_comparison(cls, found: Comparison) -> Self:
        """Of the recommended method, or else of all columns."""
        row = found.table.loc[found.recommended or BASELINE]
        return cls(
            found.scoring,
            found.chance_score,
            model=found.model,
            has_covariates=bool(found.covariates),
            **row.filter(cls.__dataclass_fields__),
        )

    @property
    def is_guess(self) -> bool:
        return not beats_chance(self.score, self.low, self.chance, self.scoring)

    @property
    def baseline(self) -> str:
        return "the covariates alone" if self.has_covariates else "a guess"

    @property
    def is_gain(self) -> bool:
        return self.difference_low > 0 and not self.is_guess

    @property
    def is_loss(self) -> bool:
        return self.difference_high < 0

    def cards(self) -> list[Card]:
        cards = [self.score_card(), self._change_card()]
        return cards if math.isnan(self.stability) else [*cards, self._stability_card()]

    def score_card(self, condition: str = "") -> Card:
        scores = (self.score, self.low, self.high, self.chance)
        score, low, high, chance = (say_score(value, self.scoring) for value in scores)
        span = [] if low == NO_VALUE else [f"{INTERVAL}: {low} to {high}."]
        label = f"Expected {score_name(self.scoring)}{condition}"
        if self.n_test_rows:
            label = f"{score_title(self.scoring)} on {counted(self.n_test_rows, 'test row')}"
        beside = [
            f"{score_title(other)}: {say_score(kept, other)}."
            for other, (kept, _) in self.beside.items()
            if len(self.beside) <= _MOST_BESIDE
        ]
        tone = "bad" if self.is_guess else ""
        baseline = "The covariates alone get" if self.has_covariates else "A guess gets"
        return Card(label, score, [*span, f"{baseline} {chance}.", *beside], tone)

    def _change_card(self) -> Card:
        label = "Against all columns"
        if math.isnan(self.difference):
            return Card(label, NO_VALUE, ["The model cannot take all the columns."])
        changes = (self.difference, self.difference_low, self.difference_high)
        change, low, high = (say_change(value, self.scoring) for value in changes)
        verdict, tone = "No clear change", ""
        if self.is_gain:
            verdict, tone = "A gain", "good"
        elif self.is_loss:
            verdict, tone = "A loss", "bad"
        elif self.difference_low > 0:
            verdict = f"All columns do worse than {self.baseline}"
        lines = [] if low == NO_VALUE else [f"{verdict}: {low} to {high}."]
        lines.append(f"All columns get {say_score(self.score - self.difference, self.scoring)}.")
        return Card(label, change + " points" * is_share(self.scoring), lines, tone)

    def _stability_card(self) -> Card:
        value, text, tone = "Moderate", "Other rows would change some columns.", ""
        if self.stability > STABLE:
            value, text = "High", "Other rows would give much the same."
        elif self.stability < UNSTABLE and self.share_kept > MOST_KEPT:
            text = "Other rows would keep most of these, and drop different ones."
        elif self.stability < UNSTABLE:
            value, text, tone = "Low", "Other rows would give other columns.", "bad"
        lines = [text, f"The index is {self.stability:z.2f}, of at most 1."]
        return Card("Stability of the choice", value, lines, tone)


@dataclass
class Answer:
    headline: str
    lead: str = ""
    cards: list[Card] = field(default_factory=list)
    names: list[Any] = field(default_factory=list)
    n_more_names: int = 0
    cost: str = ""
    guarantee: str | None = None
    alerts: list[str] = field(default_factory=list)


def make_answer(found: Findings) -> Answer:
    if found.method is None and found.comparison is not None:
        return replace(_comparison_alone(found.comparison), alerts=found.alerts)
    estimate = _estimate(found)
    answer = _what_to_keep(found, is_loss=estimate is not None and estimate.is_loss)
    answer.alerts = _alerts(found)
    answer.guarantee = None if found.result is None else found.result.guarantee
    if estimate is not None:
        answer.cards = estimate.cards()
    if found.result is not None and not answer.names:
        answer.lead = _why_none(found)
    elif estimate is None:
        why = found.omitted.get("assessment", "The assessment was left out.")
        answer.lead = f"How well this predicts on new rows is not known. {why}"
    elif not estimate.is_guess:
        answer.lead = _against_all(estimate)
    elif _are_linked(found):
        name = score_name(estimate.scoring)
        answer.lead = (
            f"There is a link to the target, but the {name} with {estimate.model} does not clearly "
            f"beat {estimate.baseline}."
        )
        if estimate.scoring == "accuracy":
            answer.lead += " If the classes are unequal, balanced accuracy is a fairer measure."
    else:
        answer.headline = f"This {found.kind} does not clearly beat {estimate.baseline}"
        answer.lead = f"Its score with {estimate.model} could be chance, so do not rely on it."
    if found.is_recommended:
        answer.lead += " The method won a comparison, so its score is a little optimistic."
    return answer


def _what_to_keep(found: Findings, is_loss: bool) -> Answer:
    total = counted(found.table.n_columns, "column")
    if found.result is None:
        change = f"{total} to {counted(found.method.n_components_, 'component')}"
        return Answer(f"Reducing {change} has a cost" if is_loss else f"Reduce {change}")
    names = found.kept
    used = accumulate(len(str(name)) + _LETTERS_AROUND_A_NAME for name in names)
    shown = max(sum(letters <= _MOST_LETTERS for letters in used), 1)
    part = f"{len(names):,} of {total}" if names else f"none of the {total}"
    headline = f"Keeping {part} has a cost" if is_loss else f"Keep {part}"
    cost = "" if found.result.cost is None else number(found.result.cost, 6)
    return Answer(headline, names=names[:shown], n_more_names=len(names[shown:]), cost=cost)


def _estimate(found: Findings) -> Estimate | None:
    if found.assessment is not None:
        return Estimate.of_assessment(found.assessment)
    if found.comparison is not None and found.is_recommended:
        return Estimate.of_comparison(found.comparison)
    return None


def _comparison_alone(comparison: Comparison) -> Answer:
    estimate = Estimate.of_comparison(comparison)
    if comparison.recommended is not None:
        return Answer(f"Use {comparison.recommended}", comparison.reason, estimate.cards())
    cards = [] if math.isnan(estimate.score) else [estimate.score_card(" with all columns")]
    return Answer("No selection is recommended", comparison.reason, cards)


def _are_linked(found: Findings) -> bool:
    """Whether some kept column is significant, after correcting for the number of columns."""
    if (reasons := found.reasons) is None:
        return False
    is_confirmed = reasons["reason"].isin(["relevant", "complementary"])
    return bool((reasons["kept"] & (is_confirmed | (reasons["p_value"] < ALPHA))).any())


def _why_none(found: Findings) -> str:
    reasons = found.reasons
    if reasons is None or not len(linked := reasons.index[reasons["reason"] == "left-out"]):
        return "By this method, no column tells anything about the target."
    more = f" and {len(linked) - 1:,} more" * (len(linked) > 1)
    return (
        f"This method keeps no column, but a test links {quoted(linked[:1])}{more} to the target."
    )


def _against_all(estimate: Estimate) -> str:
    outcome = "shows no clear loss or gain against using all the columns"
    if math.isnan(estimate.difference_low):
        outcome = f"predicts better than {estimate.baseline}"
    elif estimate.is_gain or estimate.is_loss:
        outcome = f"predicts {'better' if estimate.is_gain else 'worse'} than all the columns do"
    rows = "the test rows" if estimate.n_test_rows else "new rows"
    return f"On {rows}, with {estimate.model}, this {outcome}."


def _alerts(found: Findings) -> list[str]:
    alerts = [*found.alerts, *changed_links(found.periods)]
    if found.result is not None and found.result.stop_reason != "completed":
        alerts.append("The search was stopped early, so these are the best columns so far.")
    if missed := found.missed_pairs:
        which = "a pair" if len(missed) == 1 else "several pairs. The strongest"
        alerts.append(
            f"The selection missed {which}: {quoted(missed[0])} tell more together than apart, "
            "and would add to the kept columns."
        )
    return alerts
