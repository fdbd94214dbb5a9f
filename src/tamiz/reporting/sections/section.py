"""What the template shows of one section. Every string is plain text."""

from dataclasses import dataclass, field

from tamiz.reporting.figures import Picture
from tamiz.reporting.tables import Listing


@dataclass
class Section:
    """The fields are in the order of the page. `gap` says what is absent, and why."""

    id: str
    title: str
    paragraphs: list[str] = field(default_factory=list)
    gap: str = ""
    points: list[str] = field(default_factory=list)
    facts: list[tuple[str, str]] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    listing: Listing | None = None
    footnote: str = ""
    code: list[tuple[str, str]] = field(default_factory=list)
