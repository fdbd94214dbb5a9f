"""A file's columns in their roles: features, target, groups and weights."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from tamiz.cli.options import Reading, Roles
from tamiz.data.files import ReadOptions, Source, read_file
from tamiz.data.files.names import match_each
from tamiz.data.target import Target, Task, make_target
from tamiz.support.errors import InputError, counted, listing


@dataclass(frozen=True, eq=False)
class Dataset:
    """The rows that have a target. `task` is the one that the user gave, if any."""

    source: Source
    X: pd.DataFrame
    y: pd.Series | None
    groups: Any
    weights: Any
    nominal: list[str] | None
    task: Task | None
    notes: list[str]

    @cached_property
    def target(self) -> Target:
        return make_target(self.y, self.task)

    @property
    def rows(self) -> dict[str, Any]:
        """The keywords of `fit` that describe the rows."""
        return {"groups": self.groups, "sample_weight": self.weights}

    def features(self, names: Iterable[str] | None, flag: str) -> list[str]:
        """The features that a flag names."""
        found = match_each(names or (), self.source.names)
        if others := listing(name for name in found if name not in self.X):
            raise InputError(
                f"{flag} names {others}, which is not a feature: it is ignored, or is the target, "
                "the groups or the weights."
            )
        return found

    def facts(self, task: str | None = None) -> list[tuple[str, str]]:
        """What was read. `task` is the one that the method settled on."""
        n_rows, n_columns = self.X.shape
        n_labelled = sum(kind.kind not in "iufMm" for kind in self.X.dtypes)
        kinds = f"{n_columns - n_labelled:,} numeric, {n_labelled:,} nominal"
        name = "standard input" if self.source.path == "-" else self.source.path
        shape = f"{counted(n_rows, 'row')}, {counted(n_columns, 'column')}"
        facts = [("Read", f"{name}: {shape} ({kinds})")]
        if self.y is not None:
            is_classification = (task or self.target.task) == "classification"
            what = f"classification, {self.y.nunique():,} classes"
            facts.append(
                ("Target", f"{self.y.name} ({what if is_classification else 'regression'})")
            )
        return facts + [("Note", note) for note in self.notes]


def read_options(reading: Reading) -> ReadOptions:
    options = asdict(reading)
    return ReadOptions(header=not options.pop("no_header"), **options)


def _check_last_column(y: pd.Series) -> None:
    """A file in another order may end in an identifier or a constant."""
    n_values = y.nunique()
    is_identifier = y.dtype.kind == "O" and n_values == y.count() >= 10
    if is_identifier or n_values == 1:
        fact = "is different on every row" if is_identifier else "has only one class or value"
        raise InputError(
            f"The target is the last column, {y.name!r}, which {fact}. Name another with --target."
        )


def read_dataset(path: str, roles: Roles, reading: Reading, has_target: bool = True) -> Dataset:
    source = read_file(path, read_options(reading))
    frame, notes = source.frame, list(source.notes)
    named = {
        "--target": source.target(roles.target) if has_target else None,
        "--groups": roles.groups and source.find(roles.groups),
        "--weights": roles.weights and source.find(roles.weights),
    }
    taken = [name for name in named.values() if name]
    if len(set(taken)) < len(taken):
        both = [flag for flag, name in named.items() if name and taken.count(name) > 1]
        raise InputError(
            f"Column {named[both[0]]!r} cannot serve as both {' and '.join(both)}. The target is "
            "the last column, unless --target names another."
        )
    if len(taken) == frame.shape[1]:
        raise InputError("No column is left as a feature. Check --ignore, --groups and --weights.")
    y, groups, weights = (frame[name] if name else None for name in named.values())
    if weights is not None and weights.dtype.kind not in "iuf":
        raise InputError(f"--weights needs a column of numbers, and {weights.name!r} is not one.")
    if weights is None and source.weights is not None and not roles.no_weights:
        weights = pd.Series(source.weights, frame.index)
        notes.append("The file's row weights are used; --no-weights disregards them.")
    if y is not None and roles.target is None:
        _check_last_column(y)
    X = frame.drop(columns=taken)
    if y is not None and (n_gaps := int(y.isna().sum())):
        if n_gaps == len(y):
            raise InputError(f"The target {y.name!r} is empty. Name another with --target.")
        notes.append(f"Dropped {n_gaps:,} row(s) in which the target is missing.")
        known = y.notna()
        X, y, groups, weights = (
            own if own is None else own[known] for own in (X, y, groups, weights)
        )
    nominal = [name for name in match_each(reading.nominal or (), source.names) if name in X]
    task: Any = roles.task and roles.task.lower()
    return Dataset(source, X, y, groups, weights, nominal or None, task, notes)
