"""The section on what the search did."""

from functools import partial

from tamiz.reporting import curves
from tamiz.reporting.figures import picture
from tamiz.reporting.findings import Findings
from tamiz.reporting.sections.section import Section

_SAID_ELSEWHERE = ("Kept", "Note")
_ONE_SIZE = ("mrmr", "jmi")


def searched(found: Findings) -> Section | None:
    if (result := found.result) is None:
        return None
    meaning = "It ranks subsets on these rows, and is no forecast for new ones."
    if result.optimistic:
        meaning = "It is optimistic: do not quote it."
    section = Section("search", "How the columns were chosen")
    section.paragraphs.append(f"The search looked for the highest score J. {meaning}")
    section.facts = [fact for fact in result.facts() if fact[0] not in _SAID_ELSEWHERE]
    if len(curves.scores_by_size(result)) > 1:
        caveat = " This score compares subsets of one size only." * (result.criterion in _ONE_SIZE)
        section.pictures.append(picture(
            "Score by size",
            f"The best subset that the search saw of each size.{caveat}",
            partial(curves.score_by_size, found.method),
        ))  # fmt: skip
    # A ranking's steps are its sizes over again.
    if len(result.trace) > 1 and result.search != "rank":
        section.pictures.append(picture(
            "The search's path",
            "The score after each move, or each improvement.",
            partial(curves.search_path, found.method),
        ))  # fmt: skip
    return section
