"""The columns of the table that `fit` got."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from tamiz.storage.format.fields import DamageError, Fields, flag, list_of, one_of, require
from tamiz.storage.format.names import as_name, read_name
from tamiz.support.arrays import Array, Bools


@dataclass(frozen=True, eq=False)
class Columns:
    """The fields of `Table` that have the same names."""

    names: Array
    has_names: bool
    nominal: Bools
    identifier: Bools

    def as_json(self) -> dict[str, Any]:
        types = np.select([self.identifier, self.nominal], ["identifier", "nominal"], "numeric")
        return {
            "named": bool(self.has_names),
            "names": [as_name(name) for name in self.names],
            "types": types.tolist(),
        }

    @classmethod
    def read(cls, fields: Fields) -> Self:
        names = fields.get("names", list_of(read_name))
        if not names or len(set(names)) < len(names):
            raise DamageError("the columns have no names, or repeat one")
        a_type = one_of("numeric", "nominal", "identifier")
        types = np.array(fields.get("types", list_of(a_type, len(names))))
        array, has_names = np.fromiter(names, object, len(names)), fields.get("named", flag)
        return cls(array, has_names, types == "nominal", types == "identifier")

    @cached_property
    def position_of(self) -> dict[Any, int]:
        return {name: position for position, name in enumerate(self.names)}

    def read_position(self, value: Any) -> int:
        require(type(value) is int and 0 <= value < len(self.names), value, "a column's position")
        return int(value)

    def read_named(self, value: Any) -> int:
        """The position of a column that is given by its name."""
        name = read_name(value)
        require(name in self.position_of, value, "a column's name")
        return self.position_of[name]
