"""Keep every digit of whole numbers, such as IDs, that are too long for floats."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from tamiz.data.long_integers import are_merged, long_columns
from tamiz.io.base import Contents

_INTEGER = re.compile(r" *[-+]?[0-9]+ *")


def long_integers(
    frame: pd.DataFrame, contents: Contents, known: Collection[int]
) -> dict[int, Any]:
    """Such columns as labels if floats would merge them, and else as integers where they fit.

    The `known` ones held numbers in another reading, and stay so.
    """
    positions = long_columns(frame, np.int64, np.uint64, np.float64)
    suspects = [
        at
        for at in frame.columns[positions]
        if frame[at].dtype.kind == "f" or are_merged(frame[at])
    ]
    found = {}
    for at, spelled in contents.original(suspects).items() if suspects else ():
        is_filled = frame[at].notna().to_numpy()
        if not all(_INTEGER.fullmatch(str(word)) for word in spelled[is_filled]):
            continue
        integers = pd.Series(list(map(int, spelled[is_filled])), frame.index[is_filled])
        if at not in known and are_merged(integers):
            found[at] = integers.astype(str).astype("category").reindex(frame.index)
        elif integers.dtype.kind in "iu":
            found[at] = integers.convert_dtypes().reindex(frame.index)
    return found
