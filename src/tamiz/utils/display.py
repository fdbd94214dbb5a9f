"""Show a result in a terminal and in a notebook."""

from abc import ABC, abstractmethod
from html import escape

# The classes that keep MathJax 2 and 3 from reading a name with a $ as a formula.
NO_FORMULAS = "tex2jax_ignore mathjax_ignore"
_CELL = 'style="text-align: left; vertical-align: top; white-space: pre-wrap"'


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
