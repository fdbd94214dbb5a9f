"""A model's settings that name columns, rewritten for each subset.

The user writes categorical columns and monotone or interaction constraints for the whole table, by
name or by position. A model that is trained on some of the columns needs them by its own positions.
"""

import ast
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from tamiz.data.frames import column_names
from tamiz.data.table import Table
from tamiz.models.libraries import Library
from tamiz.utils.arrays import Bools, Ints
from tamiz.utils.errors import InputError, unknown

# scikit-learn's values that suit any columns.
_FOR_ANY_COLUMNS = ("from_dtype", "auto", "pairwise", "no_interactions", "")


class ColumnSettings:
    """One model's settings, by position in the table that the user gave.

    Attributes
    ----------
    categorical : ndarray
        The columns that the model was told to read as categories.
    ordered : ndarray
        The columns with a monotone constraint, which cannot be native categories.
    """

    def __init__(self, model: Any, library: Library, table: Table) -> None:
        self._library, self._width = library, table.source.shape[1]
        self._places = {name: at for at, name in enumerate(column_names(table.source) or ())}
        given = {
            name: value
            for name, value in model.get_params(deep=False).items()
            if value is not None and not (isinstance(value, str) and value in _FOR_ANY_COLUMNS)
        }
        self._values = {
            name: self._per_column(name, given[name], usual)
            for name, usual in library.per_column.items()
            if name in given
        }
        self._sets = {
            name: [self._positions(name, own) for own in _parsed(given[name], nested=True)]
            for name in library.column_sets
            if name in given
        }
        self._declarations = [name for name in library.categorical if name in given]
        self.categorical: Bools = np.zeros(self._width, bool)
        for name in self._declarations:
            self.categorical[self._listed(name, given[name])] = True
        self.ordered: Bools = np.zeros(self._width, bool)
        for name, values in self._values.items():
            if name == "mc" or name.startswith("monoton"):
                self.ordered |= np.array(values, bool)

    def for_inputs(self, positions: Ints) -> dict[str, Any]:
        """The parameters for a model whose inputs come from these columns. None unsets one."""
        columns, library = positions.tolist(), self._library
        changes: dict[str, Any] = dict.fromkeys(self._declarations)
        for name, values in self._values.items():
            changes[name] = library.per_column_value([values[column] for column in columns])
        for name, sets in self._sets.items():
            inside = (np.flatnonzero(np.isin(positions, own)).tolist() for own in sets)
            changes[name] = library.column_sets_value([own for own in inside if own])
        return changes

    def _per_column(self, name: str, value: Any, usual: Any) -> list[Any]:
        if isinstance(value, str) and ":" in value:  # CatBoost's "age:1,3:-1"
            pairs = (item.rpartition(":") for item in value.split(","))
            value = {self._key(key.strip()): ast.literal_eval(own.strip()) for key, _, own in pairs}
        if isinstance(value, Mapping):
            by_position = dict(zip(self._positions(name, value), value.values(), strict=True))
            return [by_position.get(column, usual) for column in range(self._width)]
        values: list[Any] = np.asarray(_parsed(value)).tolist()
        if len(values) > self._width or (len(values) < self._width and not self._library.pads):
            raise InputError(
                f"The model's `{name}` has {len(values):,} entries, and X has {self._width:,} "
                "columns. Give one for each column of X; tamiz picks those of each subset."
            )
        return values + [usual] * (self._width - len(values))

    def _listed(self, name: str, value: Any) -> list[int]:
        if isinstance(value, str) and value.startswith("name:"):  # LightGBM's "name:a,b"
            return self._positions(name, value.removeprefix("name:").split(","))
        items = _parsed(value)
        if name == "feature_types":
            items = [kind == "c" for kind in items]
        if items and all(isinstance(item, bool | np.bool_) for item in items):
            return list(np.flatnonzero(self._per_column(name, items, False)).tolist())
        return self._positions(name, items)

    def _key(self, text: str) -> str | int:
        return int(text) if text.isdigit() and text not in self._places else text

    def _positions(self, name: str, columns: Any) -> list[int]:
        positions = []
        for column in columns:
            if isinstance(column, Integral) and 0 <= int(column) < self._width:
                positions.append(int(column))
            elif column in self._places:
                positions.append(self._places[column])
            else:
                raise unknown(f"column in the model's `{name}`:", column, self._places)
        return positions


def _parsed(value: Any, nested: bool = False) -> list[Any]:
    """A list, which the libraries also take as text: "(1,0)", "1,0", "[0,1],[2]" or "[[0,1]]"."""
    if not isinstance(value, str):
        return list(value)
    inner = value.strip().strip("()")
    try:
        items = list(ast.literal_eval(f"[{inner}]"))
    except (SyntaxError, ValueError):
        raise InputError(f"Cannot read the model's setting {value!r}. Give a list.") from None
    is_wrapped = len(items) == 1 and isinstance(items[0], list)
    if is_wrapped and (not nested or all(isinstance(own, list) for own in items[0])):
        return list(items[0])
    return items
