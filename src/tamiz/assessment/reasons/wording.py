"""The reasons in plain words."""

from typing import Any

import pandas as pd

from tamiz.assessment.reasons.questions import ALPHA
from tamiz.support.errors import listing

# Each case's reason, and its sentence.
CASES = {
    "tells": ("relevant", "It tells about the target on its own."),
    "better together": ("relevant", "It tells about the target, and far more beside {partner}."),
    "overlaps": ("relevant", "It tells about the target, but much the same as {partner} does."),
    "tells faintly": ("relevant", "Its effect shows once the other kept columns are allowed for."),
    "unproven": ("relevant", "The method chose it, but that could be chance: no test confirms it."),
    "cancels": ("complementary", "It is of no use alone, but it cancels noise in {partner}."),
    "interacts": ("complementary", "It is of no use alone, but it tells together with {partner}."),
    "asked for": ("forced", "You asked to keep it, or a column of its group."),
    "in a group": ("forced", "It comes in one group with {partner}; no test shows that it helps."),
    "fills": ("forced", "It makes up the size that you asked for; no test shows that it helps."),
    "would add": ("left-out", "It would add to what is kept, but {obstacle}."),
    "would tell": ("left-out", "It tells about the target on its own, but {obstacle}."),
    "would cancel": ("left-out", "It would help beside {partner}, but {obstacle}."),
    "would interact": ("left-out", "It would help together with {partner}, but {obstacle}."),
    "repeats": ("redundant", "It repeats {partner}, which is kept."),
    "covered": ("redundant", "The kept columns, chiefly {partner}, tell most of what it does."),
    "echoes": ("redundant", "It is much like {partner}, which is kept, and adds nothing to it."),
    "nothing": (
        "irrelevant",
        "It shows no clear link to the target, alone or beside the kept ones.",
    ),
    "constant": ("constant", "It is the same, or empty, in every row."),
    "identifier": ("identifier", "It names the rows, or is free text, so it cannot predict."),
}
OBSTACLES = {
    "cost": "it does not fit within the cost limit",
    "size": "the size limit leaves no room",
    "shortlist": "it did not make the shortlist",
    "stop": "the search was stopped early",
    "method": "this method passed it over",
}
_SUMMARIES = {
    "relevant": "Kept for telling about the target",
    "complementary": "Kept for helping another column, though of no use alone",
    "forced": "Kept because of your settings",
    "left-out": "Dropped, though likely to help",
    "redundant": "Dropped as covered by the kept columns",
    "irrelevant": "Dropped for showing no clear link to the target",
    "constant": "Dropped as constant or empty",
    "identifier": "Dropped as an identifier or free text",
}
_EXAMPLES = 3


def sentence(case: str, partner: Any, obstacle: str) -> str:
    return CASES[case][1].format(partner=f"'{partner}'", obstacle=OBSTACLES[obstacle])


def summarise(reasons: pd.DataFrame) -> list[tuple[str, int, str]]:
    """For each reason that occurs: its name, its count, and a sentence with the best examples."""
    lines = []
    for reason, opening in _SUMMARIES.items():
        own = reasons[reasons["reason"] == reason]
        if len(own):
            best = own.sort_values("alone", ascending=False, kind="stable")
            text = f"{opening}: {listing(best.index, _EXAMPLES)}."
            if reason == "relevant" and (doubtful := int((own["p_value"] >= ALPHA).sum())):
                text += f" For {doubtful:,} of them, that could be chance."
            lines.append((reason, len(own), text))
    return lines
