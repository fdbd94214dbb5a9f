"""The five extraction methods by name, and what each needs of a table."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tamiz.data.table import Table
from tamiz.extraction.base import (
    KernelProjection,
    Projection,
    Sample,
)
from tamiz.extraction.bhattacharyya import bhattacharyya
from tamiz.extraction.kernel import MOST_LANDMARKS, kernel_fisher, kernel_pca
from tamiz.extraction.linear import fisher, pca
from tamiz.selection.registry import known_name
from tamiz.utils.arrays import Floats
from tamiz.utils.errors import InputError, check_count, check_number, listing

_USUAL_COMPONENTS = 2


@dataclass(frozen=True)
class Extractor:
    name: str
    summary: str
    function: Callable[..., Projection | KernelProjection]
    supervised: bool = False
    linear: bool = True

    def check(self, table: Table, n_components: Any, gamma: Any) -> None:
        if n_components is not None:
            check_count("n_components", n_components)
        if gamma is not None:
            check_number("gamma", gamma, 1e-300, 1e300)
            if self.linear:
                raise InputError(
                    f"`gamma` is for the kernel methods, and {self.name!r} is linear. Leave it out."
                )
        if self.supervised and not table.target.is_classification:
            misread = "; or, if that reading is wrong, `task='classification'`"
            raise InputError(
                f"The method {self.name!r} needs classes, and the target is read as "
                f"{table.target.holds}. Use 'pca' or 'kernel-pca'{misread * table.target.is_plain}."
            )
        if self.function is bhattacharyya and (lone := lone_classes(table)):
            raise InputError(
                f"Class {lone} has a single row, and the Bhattacharyya distance needs each class's "
                "spread. Drop or merge that class, or use 'fisher'."
            )

    def learn(
        self, sample: Sample, n_components: int | None, gamma: float | None
    ) -> tuple[Projection | KernelProjection, Floats]:
        """The projection, and the sample's components."""
        count = self._count(sample, n_components)
        options = {} if self.linear else {"gamma": float(gamma or 1 / sample.values.shape[1])}
        projection = self.function(sample, count, **options)
        components = projection(sample.values)
        signs = _signs(projection.directions if self.linear else components)
        return replace(projection, directions=projection.directions * signs), components * signs

    def _count(self, sample: Sample, asked: int | None) -> int:
        (n_rows, width), n_classes = sample.values.shape, len(sample.class_weights)
        limits = [(n_rows, f"the table has only {n_rows:,} rows. Ask for fewer")]
        if self.linear:
            limits.append((width, f"only {width:,} feature(s) vary. Ask for fewer"))
        else:
            limits.append((MOST_LANDMARKS, f"a kernel gives {MOST_LANDMARKS:,}. Ask for fewer"))
        if self.function in (fisher, kernel_fisher):
            reason = f"{self.name!r} gives only {n_classes - 1} for {n_classes} classes"
            limits.append((n_classes - 1, f"{reason}. Ask for fewer, or use 'bhattacharyya'"))
        most, reason = min(limits)
        if asked is not None and asked > most:
            raise InputError(f"`n_components` asks for {asked:,}, but {reason}.")
        return min(_USUAL_COMPONENTS, most) if asked is None else int(asked)


METHODS = {
    method.name: method
    for method in (
        Extractor("pca", "The directions of most variance.", pca),
        Extractor("fisher", "The directions that part the class means.", fisher, True),
        Extractor("bhattacharyya", "The same for class means and spreads.", bhattacharyya, True),
        Extractor("kernel-pca", "Curved directions of most variance.", kernel_pca, linear=False),
        Extractor(
            "kernel-fisher", "Curves that part the classes.", kernel_fisher, True, linear=False
        ),
    )
}


def as_method(name: Any) -> Extractor:
    return METHODS[known_name("method", str(name), METHODS)]


def lone_classes(table: Table) -> str:
    return listing(table.target.classes[np.bincount(table.target.values, table.row_weights) <= 1])


def _signs(columns: Floats) -> Floats:
    """What makes each column's largest entry positive; of two as large, the first."""
    sizes = np.abs(columns)
    largest = np.argmax(sizes >= sizes.max(axis=0) * (1 - 1e-6), axis=0)
    return np.where(columns[largest, np.arange(columns.shape[1])] < 0, -1.0, 1.0)
