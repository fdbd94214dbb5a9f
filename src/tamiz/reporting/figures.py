"""What a section of the report is made of: its text, and its plots as pictures inside the page."""

import base64
import io
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from tamiz.reporting import style
from tamiz.reporting.tables import Listing
from tamiz.utils.capture import capture_warnings

_WIDTH, HEIGHT = 4.3, 3.0  # inches: at this width the text is still legible on a phone
_SETTINGS = {
    "svg.fonttype": "none",
    "svg.hashsalt": "tamiz",
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "text.color": style.INK,
    "axes.edgecolor": style.FAINT,
    "axes.labelcolor": style.INK,
    "xtick.color": style.FAINT,
    "ytick.color": style.FAINT,
    "xtick.labelcolor": "#3f4a56",
    "ytick.labelcolor": "#3f4a56",
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
}
# matplotlib's settings are one for all threads.
_DRAWING = threading.Lock()


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    address: str


def picture(title: str, caption: str, draw: Callable[..., Any], height: float = HEIGHT) -> Picture:
    """Call ``draw(ax=...)``, whatever the user's matplotlib settings, and leave those alone.

    The text stays text, so the browser draws the letters for which matplotlib warns of no glyph.
    """
    svg = io.BytesIO()
    with _DRAWING, matplotlib.style.context(["default", _SETTINGS]), capture_warnings():
        figure = Figure((_WIDTH, height), layout="constrained")
        draw(ax=figure.subplots())
        figure.savefig(svg, format="svg", dpi=200, metadata={"Date": None})
    encoded = base64.b64encode(svg.getvalue()).decode()
    return Picture(title, caption, f"data:image/svg+xml;base64,{encoded}")


def height_for(n_rows: int) -> float:
    return max(0.85 + 0.2 * n_rows, 1.6)


@dataclass
class Section:
    """The fields are in the order of the page. `omission` says what is absent, and why."""

    id: str
    title: str
    paragraphs: list[str] = field(default_factory=list)
    omission: str = ""
    points: list[str] = field(default_factory=list)
    facts: list[tuple[str, str]] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    listing: Listing | None = None
    footnote: str = ""
    code: list[tuple[str, str]] = field(default_factory=list)
