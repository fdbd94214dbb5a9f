"""The parts of the report below its first screen."""

from tamiz.reporting.findings import Findings
from tamiz.reporting.sections import columns, extraction, honesty, repeating, search
from tamiz.reporting.sections.section import Section


def make_sections(found: Findings, command: str | None) -> list[Section]:
    sections = [
        honesty.compared(found),
        extraction.components(found),
        columns.reasons(found),
        honesty.assessed(found),
        search.searched(found),
        columns.together(found),
        repeating.notes(found),
        repeating.settings(found, command),
    ]
    return [section for section in sections if section is not None]
