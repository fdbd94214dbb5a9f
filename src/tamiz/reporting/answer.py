"""The first screen: what to keep, what that costs or gains, and how sure it is."""

import math
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any

from tamiz.assessment.comparison import Comparison
from tamiz.assessment.reasons.questions import ALPHA
from tamiz.reporting.cards import Card, Estimate
from tamiz.reporting.findings import Findings
from tamiz.reporting.wording import number, quoted, score_name
from tamiz.support.errors import counted

# The names that fit a phone's first screen.
_MOST_LETTERS, _LETTERS_AROUND_A_NAME = 280, 4


@dataclass
class Answer:
    headline: str
    lead: str = ""
    cards: list[Card] = field(default_factory=list)
    names: list[Any] = field(default_factory=list)
    n_more_names: int = 0
    cost: str = ""
    alerts: list[str] = field(default_factory=list)


def make_answer(found: Findings) -> Answer:
    if found.method is None and found.comparison is not None:
        return replace(_comparison_alone(found.comparison), alerts=found.doubts)
    estimate = _estimate(found)
    answer = _what_to_keep(found, is_loss=estimate is not None and estimate.is_loss)
    answer.alerts = _alerts(found)
    if estimate is not None:
        answer.cards = estimate.cards()
    if found.result is not None and not answer.names:
        answer.lead = "By this method, no column tells anything about the target."
    elif estimate is None:
        why = found.gaps.get("assessment", "The assessment was left out.")
        answer.lead = f"How well this predicts on new rows is not known. {why}"
    elif not estimate.is_guess:
        answer.lead = _against_all(estimate)
    elif _are_linked(found):
        name = score_name(estimate.scoring)
        answer.lead = (
            f"There is a link to the target, but the {name} does not clearly beat a guess."
        )
        if estimate.scoring == "accuracy":
            answer.lead += " If the classes are unequal, balanced accuracy is a fairer measure."
    else:
        answer.headline = f"This {found.kind} does not clearly beat a guess"
        answer.lead = "Its score could be chance, so do not rely on it."
    if found.is_recommended:
        answer.lead += " The method won a comparison, so its score is a little optimistic."
    return answer


def _what_to_keep(found: Findings, is_loss: bool) -> Answer:
    total = counted(found.table.n_columns, "column")
    if found.result is None:
        change = f"{total} to {counted(found.method.n_components_, 'component')}"
        return Answer(f"Reducing {change} has a cost" if is_loss else f"Reduce {change}")
    reasons = found.reasons
    names = list(found.result.best.names if reasons is None else reasons.index[reasons["kept"]])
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
    """Whether a test that allows for the number of columns confirms a kept one."""
    reasons = found.reasons
    return reasons is not None and bool((reasons["p_value"][reasons["kept"]] < ALPHA).any())


def _against_all(estimate: Estimate) -> str:
    if math.isnan(estimate.difference_low):
        return "On new rows, this predicts better than a guess."
    if estimate.is_gain:
        return "On new rows, this predicts better than all the columns do."
    if estimate.is_loss:
        return "On new rows, this predicts worse than all the columns do."
    return "On new rows, this shows no clear loss or gain against using all the columns."


def _alerts(found: Findings) -> list[str]:
    alerts = list(found.doubts)
    if found.result is not None and found.result.stop_reason != "completed":
        alerts.append("The search was stopped early, so these are the best columns so far.")
    if missed := found.missed_pairs:
        which = "a pair" if len(missed) == 1 else "several pairs. The strongest"
        alerts.append(
            f"The selection missed {which}: {quoted(missed[0])} tell more together than apart."
        )
    return alerts
