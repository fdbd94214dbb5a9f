"""What the writer of each format is given."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray


@dataclass(frozen=True)
class Output:
    values: pd.DataFrame
    spelled: pd.DataFrame | None = None
    """The same cells as the input file wrote them, if it wrote them as text."""
    weights: NDArray[np.float64] | None = None
    sep: str = ","
    """The input file's separator."""
