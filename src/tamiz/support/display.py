"""Show a result in a terminal and in a notebook."""

from abc import ABC, abstractmethod

import pandas as pd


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
        table = pd.DataFrame(self.facts()).set_index(0)
        with pd.option_context("display.max_colwidth", None):
            return str(table.to_html(header=False, index_names=False, classes="tex2jax_ignore"))
