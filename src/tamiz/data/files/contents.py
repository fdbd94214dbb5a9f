"""What the reader of each format hands over."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray


class Place(NamedTuple):
    """Where a user finds a row, such as line 7."""

    unit: str
    number: int

    def __str__(self) -> str:
        return f"{self.unit} {self.number}"

    @property
    def skip(self) -> str:
        return f"--skip-rows {self.number}-{self.number}"


@dataclass
class Contents:
    """A file's table before its text is interpreted.

    Columns are labelled by their position in the file, since names may repeat.
    """

    frame: pd.DataFrame
    """Numbers, dates and categories where the format made them plain; else text."""
    names: dict[int, str]
    original: Callable[[Sequence[int]], pd.DataFrame]
    """Some columns as the file has them: text, unless the format is `typed`."""
    place: Callable[[int], Place]
    notes: list[str] = field(default_factory=list)
    faults: dict[int, str] = field(default_factory=dict)
    """Why a column cannot be read. It is an error only if the column is wanted."""
    padded: dict[int, str] = field(default_factory=dict)
    """For the columns in which one was seen, a cell with a leading zero."""
    weights: NDArray[np.float64] | None = None
    typed: bool = False
    literal: bool = False
    """The file declares its types and gaps, so that text is only ever text."""
    decimal: str = "."
    sep: str = ","
