"""Find the subjects that nobody named: in a table, and in a thin sample of its rows."""

import warnings
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from tamiz.data.frames import is_frame, to_pandas
from tamiz.data.validation import make_table
from tamiz.utils.errors import InputError, TamizWarning

_FEWEST_SUBJECTS = 50
_FEWEST_REPEATED = 20
_MOST_SUSPECTS = 5
_MOST_ROWS = 5000


def subject_names(X: Any, y: Any) -> list[Hashable]:
    """The columns that `fit` would take for units. It is left to `fit` to report bad input."""
    try:
        with warnings.catch_warnings(action="ignore", category=TamizWarning):
            table = make_table(X, y, takes_quantity=False)
    except InputError:
        return []
    is_named = table.role == "subject"
    is_named[list(table.rows.reading.units)] = True
    return list(table.names[is_named])


def split_subjects(X: Any, y: pd.Series, share: float) -> Hashable | None:
    """The column whose subjects a sample should keep whole. `X` is a `share` of the table's rows.

    Most subjects have one row in such a sample, or none, so `fit` would miss them. They show in
    the rows whose value repeats. Subjects so large that few would fit whole are better left
    thinned, and `fit` finds those by itself.
    """
    if share == 1 or not is_frame(X):
        return None
    frame, suspects = to_pandas(X), []
    for name, values in frame.items():
        if values.dtype.kind in "Mmb" or (values.dtype.kind == "f" and (values % 1).any()):
            continue
        try:
            codes, _ = pd.factorize(values)
        except (TypeError, NotImplementedError):  # lists and the like
            continue
        counts = np.bincount(codes[codes >= 0], minlength=1)
        n_repeated = np.count_nonzero(counts > 1)
        n_whole = np.count_nonzero(counts == 1) + share * n_repeated
        if n_repeated >= _FEWEST_REPEATED and n_whole >= _FEWEST_SUBJECTS:
            taken = (counts > 1) & (np.cumsum(counts * (counts > 1)) <= _MOST_ROWS)
            rows = np.flatnonzero(taken[codes] & (codes >= 0))
            suspects.append(((values.dtype.kind != "O", -len(counts)), name, rows))
    for _, name, rows in sorted(suspects, key=lambda suspect: suspect[0])[:_MOST_SUSPECTS]:
        if name in subject_names(frame.iloc[rows], y.iloc[rows]):
            return name  # type: ignore[no-any-return]
    return None
