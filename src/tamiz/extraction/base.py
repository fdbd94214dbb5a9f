"""What an extraction learns from (standardised numbers), and what it learns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel

from tamiz.criteria.covariance import bhattacharyya_distance
from tamiz.criteria.covariance_matrices import Design
from tamiz.data.frames import Schema
from tamiz.data.preprocessing import AS_IS, Encoding
from tamiz.data.standardise import standardise
from tamiz.data.table import Table
from tamiz.data.validation import make_table
from tamiz.models.preprocessor import Preparer
from tamiz.utils.arrays import Array, Floats, Ints
from tamiz.utils.errors import InputError, listing, warn
from tamiz.utils.memory import require_memory
from tamiz.utils.parallel import Context, slices

_CELLS_PER_BLOCK = 1 << 22


@dataclass(frozen=True, eq=False)
class Sample:
    """Standardised `values`, rows by inputs, with the rows' frequencies and class codes.

    Without classes, every code is 0. A method adds to `notes` what the user should know.
    """

    values: Floats
    weights: Floats
    classes: Ints
    names: list[object]
    seed: int = 0
    poll: Callable[[], None] = lambda: None
    notes: list[str] = field(default_factory=list)

    @property
    def is_weighted(self) -> bool:
        return bool((self.weights != 1).any())

    @property
    def class_weights(self) -> Floats:
        return np.bincount(self.classes, self.weights).astype(np.float64)

    def table(self, values: Floats) -> Table:
        """Other columns for the same rows, as a criterion takes them."""
        weights = self.weights if self.is_weighted else None
        return make_table(
            values,
            self.classes,
            sample_weight=weights,
            task="classification",
            weight_type="frequency",
            independent_rows=True,
        )

    def distance(self, components: Floats) -> float:
        """J: the Bhattacharyya criterion, on all of some new columns."""
        values = np.array(components.T, order="C")
        blank = standardise(values, self.weights).scales == 0
        design = Design(values, np.arange(len(values) + 1), blank, [])
        return bhattacharyya_distance(design, self.classes, self.weights, Context())


@dataclass(frozen=True, eq=False)
class Projection:
    """Components are ``inputs @ directions``."""

    directions: Floats

    def __call__(self, values: Floats) -> Floats:
        return (self.directions.T @ values.T).T  # one long row for each component is quicker


@dataclass(frozen=True, eq=False)
class KernelProjection:
    """Components are ``(k(inputs, landmarks) - means) @ directions``, for a Gaussian kernel."""

    directions: Floats
    means: Floats
    landmarks: Floats
    gamma: float

    def __call__(self, values: Floats) -> Floats:
        components = np.empty((len(values), self.directions.shape[1]))
        for rows in row_blocks(len(values), len(self.landmarks)):
            similarities = rbf_kernel(values[rows], self.landmarks, gamma=self.gamma)
            components[rows] = (similarities - self.means) @ self.directions
        return components


def row_blocks(n_rows: int, width: int) -> list[slice]:
    """All rows, in pieces of some 30 MB."""
    return slices(n_rows, _CELLS_PER_BLOCK // width)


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
        columns = np.flatnonzero((table.low < table.high) & ~table.identifier)
        if not len(columns):
            raise InputError(
                "No column varies, identifiers aside, so there is nothing to extract. Check that "
                "the table was read as you meant."
            )
        block, n_levels = table.block(columns), table.n_levels[columns]
        owners, codes = np.arange(len(columns)), np.full(len(columns), AS_IS)
        if (n_levels > 2).any():
            encoding = Encoding.learn(block, n_levels, table.weights, keep_missing=True)
            require_memory(9 * table.n_rows * len(encoding.owners), "The categories' indicators")
            block, owners, codes = encoding.apply(block), encoding.owners, encoding.codes
        centres, scales = standardise(block, table.row_weights)
        preparer = Preparer.of(table, columns)
        preparer.encoding_ = Encoding(owners, codes, fills=centres)
        return cls(columns, preparer, centres, scales), block.T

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
                f"Labels that fit never saw are read as missing in column(s) "
                f"{listing(column_names[self.columns[list(new)]])}, such as "
                f"{listing(next(iter(new.values())), most=3)}. Check their spelling."
            )

    def values(self, raw: Any) -> Floats:
        """The inputs for some rows of the `columns`."""
        is_numbers = isinstance(raw, np.ndarray) and raw.dtype.kind in "iuf"
        is_ready = is_numbers and not any(self.preparer.levels) and np.isfinite(raw).all()
        values: Floats = np.array(raw, np.float64) if is_ready else self.preparer.transform(raw)
        values -= self.centres
        values /= self.scales
        return values


@dataclass(frozen=True, eq=False)
class Extraction:
    """`method` is a name. `columns` are all of the table's, used or not."""

    method: str
    columns: Schema
    inputs: Inputs
    projection: Projection | KernelProjection
    score: float
    notes: list[str]
