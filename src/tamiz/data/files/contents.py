"""What the reader of each format hands over."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray


@dataclass
class Contents:
    """A file's table before its text is interpreted.

    Columns are labelled by their position in the file, since names may repeat, and rows by a key
    that `place` understands.
    """

    frame: pd.DataFrame
    """Numbers, dates and categories where the format made them plain; else text."""
    names: dict[int, str]
    original: Callable[[Sequence[int]], pd.DataFrame]
    """Some columns as the file has them: text, unless the format is `typed`."""
    place: Callable[[int], str]
    """Where a user finds a row, such as ``line 7``."""
    notes: list[str] = field(default_factory=list)
    faults: dict[int, str] = field(default_factory=dict)
    """Why a column cannot be read. It is an error only if the column is wanted."""
    weights: NDArray[np.float64] | None = None
    typed: bool = False
    literal: bool = False
    """The file declares its types and gaps, so that text is only ever text."""
    decimal: str = "."
    sep: str = ","
