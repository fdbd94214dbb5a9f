"""A column of text, held as its distinct cells so that each is looked at once."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tamiz.io.base import Place, tidy

_PROBE = 200


@dataclass
class Cells:
    name: str
    distinct: list[str]
    codes: NDArray[np.intp]
    """For each row, the position of its cell in `distinct`, or -1 for a missing value."""
    place: Callable[[int], Place]
    is_intact: bool = False
    """The column that the cells came from is already this text, and need not be built again."""

    @classmethod
    def of(
        cls, name: str, values: Any, missing_markers: frozenset[str], place: Callable[[int], Place]
    ) -> "Cells":
        codes, uniques = values.array.factorize()
        found = list(map(str, np.asarray(uniques, dtype=object)))
        is_tidy = all(map(str.isascii, found)) and list(map(str.strip, found)) == found
        if is_tidy and values.dtype == "str" and missing_markers.isdisjoint(found):
            return cls(name, found, codes, place, is_intact=True)
        positions: dict[str, int] = {}
        recoded = [
            -1 if cell in missing_markers else positions.setdefault(cell, len(positions))
            for cell in map(tidy, found)
        ]
        return cls(name, list(positions), np.array([*recoded, -1])[codes], place)

    @property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes + 1, minlength=len(self.distinct) + 1)[1:]

    def with_label(self, label: str, rows: NDArray[np.bool_]) -> "Cells":
        """The column with a new label in some of its rows."""
        codes = np.where(rows, len(self.distinct), self.codes)
        return Cells(self.name, [*self.distinct, label], codes, self.place)

    def probe(self) -> list[str]:
        """A spread of the distinct cells, enough to rule out numbers or dates cheaply."""
        return self.distinct[:: max(len(self.distinct) // _PROBE, 1)]

    def spread(self, values: NDArray[Any], missing: object) -> NDArray[Any]:
        """The whole column, from one value for each distinct cell."""
        return np.append(values, np.array([missing], dtype=values.dtype))[self.codes]

    def first_place(self, position: int) -> Place:
        return self.place(int(np.argmax(self.codes == position)))

    def cite(self, position: int) -> str:
        return f"{self.first_place(position)} has {self.distinct[position][:60]!r}"

    def only(self, kept: NDArray[np.bool_]) -> "Cells":
        """The column with missing values in place of its other distinct cells."""
        codes = self.spread(np.where(kept, np.cumsum(kept) - 1, -1), -1)
        return Cells(self.name, list(compress(self.distinct, kept)), codes, self.place)
