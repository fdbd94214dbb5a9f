"""Show a result in a terminal and in a notebook."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from html import escape

# The classes that keep MathJax 2 and 3 from reading a name with a $ as a formula.
NO_FORMULAS = "tex2jax_ignore mathjax_ignore"
_CELL = 'style="text-align: left; vertical-align: top; white-space: pre-wrap"'
_MOST_BARS = 40
SCORE_NAMES = {
    "r2": "R²",
    "roc_auc": "ROC AUC",
    "roc_auc_ovr": "ROC AUC",
    "concordance": "Harrell's C",
    "f1": "F1",
    "d2_tweedie": "D² (Tweedie)",
}


def score_name(scoring: str) -> str:
    """A scoring as all output names it. It may be one target's of several: ``R2 of price``."""
    name, of, target = scoring.partition(" of ")
    if name.startswith("mean_"):
        return f"mean {score_name(name.removeprefix('mean_'))}"
    in_words = name.replace("neg_", "negative ").replace("_", " ")
    return SCORE_NAMES.get(name.lower(), in_words) + of + target


def score_title(scoring: str) -> str:
    """The `score_name`, to start a line."""
    name = score_name(scoring)
    return name[:1].upper() + name[1:]


class ShowsFacts(ABC):
    """A mixin that displays a result by its `facts`. A dataclass needs ``repr=False``."""

    @abstractmethod
    def facts(self) -> list[tuple[str, str]]:
        """The result in a few labelled lines of plain text."""

    def __repr__(self) -> str:
        facts = self.facts()
        width = max(len(label) for label, _ in facts) + 2
        return "\n".join(f"{label + ':':<{width}}{text}" for label, text in facts)

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<tr><th {_CELL}>{escape(label)}</th><td {_CELL}>{escape(text)}</td></tr>"
            for label, text in self.facts()
        )
        return f'<table class="{NO_FORMULAS}">{rows}</table>'


def bars(heads: tuple[str, str], rows: Sequence[tuple[object, str, float]]) -> str:
    """An HTML table of labels and values, each with a bar of a length from 0 to 1."""
    lines = [f"<tr>{''.join(f'<th {_CELL}>{escape(head)}</th>' for head in heads)}<th></th></tr>"]
    for label, value, length in rows[:_MOST_BARS]:
        bar = f"background: #4c78a8; height: 0.8em; width: {12 * min(max(length, 0), 1):.2f}em"
        cells = escape(str(label)), escape(value), f'<div style="{bar}"></div>'
        lines.append(f"<tr>{''.join(f'<td {_CELL}>{cell}</td>' for cell in cells)}</tr>")
    if len(rows) > _MOST_BARS:
        lines.append(f'<tr><td {_CELL} colspan="3">and {len(rows) - _MOST_BARS:,} more</td></tr>')
    return f'<table class="{NO_FORMULAS}">{"".join(lines)}</table>'
