"""Raw columns as standardised numbers, the same way in `fit` and ever after."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tamiz.criteria.models.encoding import AS_IS
from tamiz.criteria.models.preparer import Preparer
from tamiz.data.table import Table
from tamiz.support.arrays import Array, Floats, Ints
from tamiz.support.errors import InputError, listing, warn


@dataclass(frozen=True, eq=False)
class Inputs:
    """An input is a numeric column or a category's indicator, less `centres`, over `scales`.

    Only the table's columns that vary give inputs. `columns` are their positions.
    """

    columns: Ints
    preparer: Preparer
    centres: Floats
    scales: Floats

    @classmethod
    def learn(cls, table: Table) -> tuple[Self, Floats]:
        """The inputs of a table, and their values on its rows: mean 0 and variance 1."""
        columns = np.flatnonzero(table.low < table.high)
        if not len(columns):
            raise InputError(
                "No column varies, identifiers aside, so there is nothing to extract. Check that "
                "the table was read as you meant."
            )
        raw, shares = table.original(columns), table.row_weights / table.row_weights.sum()
        preparer = Preparer.of(table, columns).fit(raw, sample_weight=table.weights)
        values = preparer.transform(raw)
        # Measured from the lowest value and in spans, so that no offset or scale costs digits.
        lows, spans = values.min(axis=0), np.ptp(values, axis=0)
        values -= lows
        centres = lows + shares @ values
        values -= centres - lows
        values /= spans
        spreads = np.sqrt(np.einsum("i,ij,ij->j", shares, values, values))
        values /= spreads
        return cls(columns, preparer, centres, spans * spreads), values

    @property
    def owners(self) -> Ints:
        """The table's column that each input comes from."""
        return self.columns[self.preparer.encoding_.owners]

    @property
    def labels(self) -> list[str | None]:
        """The label that each input indicates; None for a number."""
        encoding, levels = self.preparer.encoding_, self.preparer.levels
        return [
            labels[-1 if code == AS_IS else code] if (labels := levels[owner]) else None
            for owner, code in zip(encoding.owners, encoding.codes, strict=True)
        ]

    def names(self, column_names: Array) -> list[Any]:
        """Each input's column name, with ``=label`` after it for a category."""
        return [
            name if label is None else f"{name}={label}"
            for name, label in zip(column_names[self.owners], self.labels, strict=True)
        ]

    def warn_of_new_labels(self, raw: Any, column_names: Array) -> None:
        """A label spelt otherwise than in `fit` would change the components in silence."""
        new = self.preparer.new_labels(raw)
        if new:
            warn(
                f"Labels that fit never saw are read as gaps in column(s) "
                f"{listing(column_names[self.columns[list(new)]])}, such as "
                f"{listing(next(iter(new.values())), most=3)}. Check their spelling."
            )

    def values(self, raw: Any) -> Floats:
        """The inputs for some rows of the `columns`."""
        values: Floats = self.preparer.transform(raw)
        values -= self.centres
        values /= self.scales
        return values
