"""`Reading`: one answer to the question of what a new row is."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["independent", "units", "neighbours", "series", "panel"]


@dataclass(frozen=True)
class Reading:
    """A reading of the rows, by the columns of the whole table.

    Attributes
    ----------
    units : tuple of int
        The columns that together tell the units apart.
    labels : tuple of int
        The columns that only name new units. A measurement that is taken once for each unit tells
        them apart too, and is no label.
    times : tuple of int
        The columns that hold the time. With none, it is the given `time`, or the file's order.
    """

    kind: Kind = "independent"
    units: tuple[int, ...] = ()
    labels: tuple[int, ...] = ()
    times: tuple[int, ...] = ()
