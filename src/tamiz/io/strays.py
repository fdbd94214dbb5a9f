"""Text in a column of numbers or dates, such as ``<0.5`` or a row of units."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tamiz.io.base import ReadOptions
from tamiz.io.cells import Cells
from tamiz.utils.arrays import Bools
from tamiz.utils.errors import InputError, listing, warn

_IF_MISREAD = {
    "numbers": "`decimal` or `thousands` if it is a number",
    "dates": "`date_format` if it is a date",
    "durations": "h:mm:ss if it is a duration",
}
_MOST_NAMED, _MOST_ROWS_TO_SKIP = 20, 5


@dataclass
class Strays:
    """`fits` says which of the column's distinct cells are of the `kind`."""

    cells: Cells
    fits: Bools
    kind: str

    @property
    def count(self) -> int:
        return int(self.cells.counts[~self.fits].sum())

    @property
    def _n_fitting(self) -> int:
        return int(self.cells.counts[self.fits].sum())

    @property
    def are_few(self) -> bool:
        """Whether the text fills few cells or is a few repeated markers, unlike labels."""
        in_few_cells = self._n_fitting >= 4 * self.count or self.count == 1 < self._n_fitting
        return in_few_cells or bool(self.fits.sum() >= 10 and (~self.fits).sum() <= 3)

    @property
    def are_doubtful(self) -> bool:
        """Whether the column may be of the `kind`. A single number among words is a label."""
        return self.are_few or (2 * self._n_fitting >= self.count and bool(self.fits.sum() > 1))

    @property
    def rows(self) -> list[int]:
        return np.flatnonzero(self.cells.spread(~self.fits, False)).tolist()

    def __str__(self) -> str:
        example = self.cells.cite(int(np.argmin(self.fits)))
        count = f" ({self.count:,} such cells)" if self.count > 1 else ""
        return f"Column {self.cells.name!r} holds {self.kind}, but {example}{count}"


def report_strays(found: Sequence[Strays], options: ReadOptions) -> None:
    """Stop if a few cells keep columns from being numbers or dates; warn if many do."""
    if few := [strays for strays in found if strays.are_few]:
        raise InputError(
            f"{few[0]}.{_others(few)} Use `na` if that marks a missing value, `text_as_na=True` if "
            f"all such text does, {_IF_MISREAD[few[0].kind]}, {_skipping(few[0], options)}"
            "`nominal` if the column holds labels, or `ignore`."
        )
    if found:
        warn(
            f"{found[0]}, so it is read as labels.{_others(found)} Use `nominal` to agree, `na` if "
            "that marks a missing value, or `text_as_na=True` if all such text does."
        )


def _others(found: Sequence[Strays]) -> str:
    names = listing((strays.cells.name for strays in found[1:]), _MOST_NAMED)
    return names and f" The same goes for {names}."


def _skipping(strays: Strays, options: ReadOptions) -> str:
    if strays.count > _MOST_ROWS_TO_SKIP:
        return ""
    places = list(map(strays.cells.place, strays.rows))
    if places[0].unit not in ("line", "row"):
        return ""
    rows = "that row is" if len(places) == 1 else "those rows are"
    return f"{options.also_skipping(places)} if {rows} not data, "
