"""What a column held in one reading, so that another file or block can be read alike."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from tamiz.io.numbers import is_number
from tamiz.utils.errors import InputError, listing, warn

Held = Literal["numbers", "dates", "durations", "labels"]

_MOST_LABELS = 1000
_WORDS_IN_FREE_TEXT = 4
_DTYPES = {"dates": "datetime64[us]", "durations": "timedelta64[us]"}


@dataclass(frozen=True)
class Kind:
    held: Held
    day_first: bool | None = None
    """The order of day and month, if the dates showed it."""
    labels: tuple[str, ...] | None = None
    """Those that were seen, unless there were very many, or they are not for a saved file."""


def _held(values: pd.Series) -> Held:
    kind = values.dtype.kind
    if kind in "Mm":
        return "dates" if kind == "M" else "durations"
    return "numbers" if kind in "iuf" else "labels"


def kind_of(values: pd.Series, day_first: bool | None) -> Kind:
    if _held(values) != "labels":
        return Kind(_held(values), day_first)
    labels = values.dropna().unique()
    return Kind(
        "labels", None, tuple(sorted(map(str, labels))) if len(labels) <= _MOST_LABELS else None
    )


def are_categories(values: pd.Series) -> bool:
    """Whether labels are shared by rows. Names and remarks mostly occur once."""
    counts = values.value_counts()
    once = counts.index[counts == 1].astype(str)
    if any("@" in label or len(label.split()) >= _WORDS_IN_FREE_TEXT for label in once):
        return False
    return len(once) <= max(int(np.count_nonzero(counts)) // 2, 2)


def as_known(frame: pd.DataFrame, known: Mapping[str, Kind], when: str) -> pd.DataFrame:
    """Refuse a column whose kind has changed. One with no values takes the known kind."""
    for name, values in frame.items():
        if (kind := known.get(name)) is None:
            continue
        if not values.count():
            if kind.held in _DTYPES:
                frame[name] = pd.Series(pd.NaT, frame.index, _DTYPES[kind.held])
            continue
        held = _held(values)
        if held == kind.held == "labels" and kind.labels and not any(map(is_number, kind.labels)):
            held = (
                "numbers"
                if all(is_number(str(value)) for value in values.dropna().unique())
                else held
            )
        if held != kind.held:
            raise InputError(
                f"Column {name!r} held {kind.held} {when}, but here it holds {held}, such as "
                f"{str(values.dropna().iloc[0])[:60]!r}. Write it as {kind.held}"
                + (", or give `date_format`." if kind.held == "dates" else ".")
            )
    return frame


def warn_of_new_labels(name: str, values: pd.Series, labels: tuple[str, ...]) -> None:
    if new := sorted(set(map(str, values.dropna().unique())).difference(labels)):
        warn(
            f"Column {name!r} has labels that were never seen in training: {listing(new)}. "
            f"It had {listing(labels)}."
        )
