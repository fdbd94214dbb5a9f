"""A model's settings that name columns, rewritten for each subset.

The user writes categorical columns and monotone or interaction constraints for the whole table, by
name or by position. A model that is trained on some of the columns needs them by its own positions.
"""

import ast
from collections.abc import Iterable, Iterator, Mapping, Sized
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin

from tamiz.data.frames import column_names
from tamiz.data.table import Table
from tamiz.models.libraries import Library, library_of
from tamiz.models.tags import innermost, search_grids, steps_of, wrapped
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
            if _names_columns(library, name, value)
        }
        for name in library.immovable:
            if name in given:
                raise InputError(
                    f"The model's `{name}` cannot follow a subset of the columns. Leave it out, "
                    "and leave out of X any columns that the model must not use."
                )
        self._values = {
            name: self._per_column(name, given[name], usual)
            for name, usual in library.per_column.items()
            if name in given
        }
        self._sets = [
            self._positions(name, columns)
            for name in library.column_sets
            for columns in _parsed(given.get(name, ()), nested=True)
            if len(columns)
        ]
        self._descriptions = {
            name: self._described(name, given[name]) for name in library.described if name in given
        }
        self._declarations = [name for name in library.categorical if name in given]
        self.categorical: Bools = np.zeros(self._width, bool)
        for name in self._declarations:
            self.categorical[self._listed(name, given[name])] = True
        self.ordered: Bools = np.zeros(self._width, bool)
        for name, values in self._values.items():
            if name == "mc" or name.startswith("monoton"):
                self.ordered |= np.array(values, bool)

    def for_inputs(self, positions: Ints, is_category: Bools) -> dict[str, Any]:
        """The parameters for a model whose inputs come from these columns. None unsets one.

        `is_category` marks the inputs that the model reads as categories.
        """
        columns, library = positions.tolist(), self._library
        changes: dict[str, Any] = dict.fromkeys(self._declarations)
        for name, values in self._values.items():
            changes[name] = library.per_column_value([values[column] for column in columns])
        for name, texts in self._descriptions.items():
            moved = [
                f"{at}:{texts[column]}" for at, column in enumerate(columns) if column in texts
            ]
            changes[name] = moved or None
        if self._sets:
            inside = (
                np.flatnonzero(np.isin(positions, allowed)).tolist() for allowed in self._sets
            )
            changes |= library.for_interactions(list(filter(None, inside)), is_category)
        return changes

    def _described(self, name: str, value: Any) -> dict[int, str]:
        items = [item.partition(":") for item in ([value] if isinstance(value, str) else value)]
        columns = self._positions(name, [self._key(key.strip()) for key, _, _ in items])
        return dict(zip(columns, (text for _, _, text in items), strict=True))

    def _per_column(self, name: str, value: Any, usual: Any) -> list[Any]:
        if isinstance(value, str) and ":" in value:  # CatBoost's "age:1,3:-1"
            pairs = (item.rpartition(":") for item in value.split(","))
            value = {
                self._key(key.strip()): ast.literal_eval(text.strip()) for key, _, text in pairs
            }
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


def refuse_unfollowed(estimator: Any, followed: Any) -> None:
    """Refuse settings by position in any part but the model that `ColumnSettings` rewrites.

    In a subset, they would fall on other columns. A name finds its column, or fails.
    """
    for part in _reading_columns(estimator):
        if part is followed or not (library := library_of(innermost(part)[1])):
            continue
        given = [
            (path.rpartition("__")[2], value)
            for grid in search_grids(part)
            for path, values in grid.items()
            if isinstance(values, Iterable)
            for value in values
        ]
        for name, value in [*given, *part.get_params(deep=False).items()]:
            takes_names = name not in ("feature_types", *library.described)
            if _names_columns(library, name, value) and not (takes_names and _are_names(value)):
                raise InputError(
                    f"The model's `{name}` cannot follow a subset of the columns from a parameter "
                    "grid, inside an ensemble, or behind a step that moves columns. Set it on a "
                    "model that gets the columns as they are, or leave it out."
                )


def _reading_columns(estimator: Any) -> Iterator[Any]:
    """The parts whose inputs vary with the subset: not those behind PCA and its like."""
    for step in steps_of(estimator):
        if isinstance(step, ClassNamePrefixFeaturesOutMixin):
            return
        yield step
        for inner in wrapped(step):
            yield from _reading_columns(inner)


def _names_columns(library: Library, name: str, value: Any) -> bool:
    """Whether a parameter with this value singles out some columns."""
    if name not in library.column_parameters or value is None:
        return False
    if isinstance(value, str):
        return value not in _FOR_ANY_COLUMNS
    return not isinstance(value, Sized) or len(value) > 0


def _are_names(value: Any) -> bool:
    """Whether a list, a list of lists or a mapping's keys hold only names."""
    is_list = isinstance(value, Iterable) and not isinstance(value, str)
    return is_list and all(isinstance(item, str) or _are_names(item) for item in value)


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
    if is_wrapped and (not nested or all(isinstance(item, list) for item in items[0])):
        return list(items[0])
    return items
