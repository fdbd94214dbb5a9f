"""What the writer of each format is given."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_PLAIN_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


@dataclass(frozen=True)
class Output:
    values: pd.DataFrame
    spelled: pd.DataFrame | None = None
    """The same cells as the input file wrote them, if it wrote them as text."""
    weights: NDArray[np.float64] | None = None
    sep: str = ","
    """The input file's separator."""


def in_utc(moments: pd.Series) -> pd.Series:
    """For the formats that know no time zones."""
    return pd.to_datetime(moments, utc=True).dt.tz_localize(None).astype("datetime64[us]")


def spells(word: str, value: float) -> bool:
    """Whether a word is this number in the plain notation that every program reads."""
    return bool(_PLAIN_NUMBER.fullmatch(word)) and float(word) == value
