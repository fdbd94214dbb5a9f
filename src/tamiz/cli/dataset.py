"""A file's columns in their roles (features, target, groups, weights), and their costs."""

import json
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import pandas as pd

from tamiz.cli.options import Limits, Method, Model, Reading, Roles
from tamiz.data.annotated import with_columns
from tamiz.data.readings.units import annotated_subjects
from tamiz.data.targets.base import Target, Task
from tamiz.data.targets.kinds import read_target
from tamiz.data.targets.whole_numbers import could_be_quantity
from tamiz.data.validation import make_table
from tamiz.io import ReadOptions, Source, read_file
from tamiz.io.base import Sampling, match, match_each
from tamiz.utils.errors import InputError, counted, listing, warn

_MOST_NAMED = 6
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")


@dataclass(frozen=True, eq=False)
class Dataset:
    """The rows that have a target. `task` is the one that the user gave, if any.

    `X` is a frame, or a sparse matrix with `columns`. `carry` names the columns to pass through.
    """

    source: Source
    X: Any
    y: Any
    groups: Any
    weights: Any
    nominal: list[str] | None
    task: Task | None
    notes: list[str]
    carry: list[str]
    roles: Roles = field(default_factory=Roles)
    emptied: list[str] = field(default_factory=list)
    """The columns that are filled only in the rows that have no target."""
    targets: list[str] = field(default_factory=list)
    """The columns of `y`."""

    @cached_property
    def target(self) -> Target:
        """As `fit` will read it, unless the model or the criterion needs classes."""
        target = read_target(self.y, self.task)
        if not any(could_be_quantity(part) for part, _ in target.parts()):
            return target
        return make_table(self.X, self.y, **self.rows, **self.settings).target

    @property
    def settings(self) -> dict[str, Any]:
        """The keywords of a selector, and of `compare`, that say how the table is read."""
        roles = self.roles
        return {
            "nominal": self.nominal,
            "task": self.task,
            "adjust_for": self.features(roles.adjust_for, "--adjust-for") or None,
            "weight_type": roles.weight_type and roles.weight_type.lower(),
            "independent_rows": roles.independent_rows,
            "gap": roles.gap,
        }

    @property
    def rows(self) -> dict[str, Any]:
        """The keywords of `fit` that describe the rows."""
        # The time stays among the columns, where `keep` can force it.
        time = None
        if self.roles.time:
            name = self.source.find(self.roles.time)
            if name not in self.source.annotations:
                self.features([name], "--time")
            time = self.source.frame[name]
            time = time.loc[self.y.index] if hasattr(self.y, "index") else time
        return {"groups": self.groups, "sample_weight": self.weights, "time": time}

    def features(self, names: Iterable[str] | None, flag: str) -> list[str]:
        """The features that a flag names."""
        found = match_each(names or (), self.source.names)
        if others := listing(name for name in found if name not in self.X.columns):
            raise InputError(
                f"{flag} names {others}, which is not a feature: it is ignored, or is the target, "
                "the groups, the weights or an annotation."
            )
        return found

    def facts(self, task: str | None = None) -> list[tuple[str, str]]:
        """What was read. `task` is the one that the method settled on."""
        n_rows, n_columns = self.X.shape
        dtypes = self.X.dtypes if self.source.matrix is None else ()
        n_labelled = sum(kind.kind not in "iufMm" for kind in dtypes)
        kinds = f"{n_columns - n_labelled:,} numeric, {n_labelled:,} nominal"
        name = "standard input" if self.source.path == "-" else self.source.path
        shape = f"{counted(n_rows, 'row')}, {counted(n_columns, 'column')}"
        facts = [("Read", f"{name}: {shape} ({kinds})")]
        if self.y is not None:
            target = self.target
            if task not in (None, target.task):
                target = read_target(self.y, cast(Task, task))
            facts.append(("Target", f"{_named(self.targets)} ({target.summary})"))
        return facts + [("Note", note) for note in self.notes]


def _named(targets: list[str]) -> str:
    return ", ".join(targets) if len(targets) <= _MOST_NAMED else f"{targets[0]} to {targets[-1]}"


def takes_sample_weights(choice: Method, model: Model, limits: Limits) -> bool:
    """Whether only the default method runs, which is sure to take a sample's row weights."""
    is_default = (choice.criterion or "auto").lower() == "auto" and model.model is None
    return is_default and limits.shortlist_by is None


def read_options(reading: Reading) -> ReadOptions:
    """The reader's options. The columns of `--carry` are ignored, since they are no features."""
    options = asdict(reading)
    options["ignore"] = [*(reading.ignore or ()), *(options.pop("carry") or ())]
    return ReadOptions(header=not options.pop("no_header"), **options)


def _check_last_column(y: pd.Series) -> None:
    """Refuse the last column as the default target if it is an identifier or a constant."""
    n_values = y.nunique()
    is_identifier = y.dtype.kind == "O" and n_values == y.count() >= 10
    if is_identifier or n_values == 1:
        fact = "is different on every row" if is_identifier else "has only one class or value"
        raise InputError(
            f"The target is the last column, {y.name!r}, which {fact}. Name another with --target."
        )


def read_dataset(
    path: str,
    roles: Roles,
    reading: Reading,
    has_target: bool = True,
    seed: int = 0,
    takes_weights: bool = False,
) -> Dataset:
    """Read a file and give its columns their roles.

    If the file must be sampled and the method `takes_weights`, rare classes are oversampled, and
    weights restore their shares.
    """
    task: Any = roles.task and roles.task.lower()
    sampling = Sampling(
        roles.target, roles.groups, task, seed, has_target, when_needed=True,
        weighted=takes_weights and not (roles.weights or roles.no_weights),
        independent_rows=roles.independent_rows, event=roles.event,
    )  # fmt: skip
    source = read_file(path, read_options(reading), sampling=sampling)
    targets, y = source.outcome(roles.target, roles.event, task) if has_target else ([], None)
    frame, notes = source.frame, list(source.notes)
    if not (roles.groups or roles.independent_rows):
        others = {*targets, *match_each(roles.adjust_for or (), source.names)}
        annotations = frame[[name for name in source.annotations if name not in others]]
        subjects, found = annotated_subjects(annotations)
        roles, notes = replace(roles, groups=subjects), notes + found
    named = {
        "--groups": roles.groups and source.find(roles.groups),
        "--weights": roles.weights and source.find(roles.weights),
    }
    taken = [*targets, *filter(None, named.values())]
    if len(set(taken)) < len(taken):
        both = [flag for flag, name in named.items() if name and taken.count(name) > 1]
        name, both = named[both[0]], ["--target", *both][named[both[0]] not in targets :]
        raise InputError(
            f"Column {name!r} cannot serve as both {' and '.join(both)}. The target is "
            "the last column, unless --target names another."
        )
    X = source.features(taken)
    if not X.shape[1]:
        raise InputError("No column is left as a feature. Check --ignore, --groups and --weights.")
    covariates = match_each(roles.adjust_for or (), source.names) if source.annotations else []
    added = [name for name in source.annotations if name in covariates and name not in taken]
    X, labelled = with_columns(X, frame[added])
    groups, weights = (frame[name] if name else None for name in named.values())
    if weights is not None and weights.dtype.kind not in "iuf":
        raise InputError(f"--weights needs a column of numbers, and {weights.name!r} is not one.")
    if weights is None and source.weights is not None and not roles.no_weights:
        weights = pd.Series(source.weights, frame.index)
        notes.append("The file's row weights are used; --no-weights disregards them.")
    if source.class_weights is not None:
        weights = pd.Series(source.class_weights, frame.index)
        roles = replace(roles, weight_type="sampling")
    if y is not None and not roles.target:
        _check_last_column(y)
        if reading.transpose and reading.labels is None and y.dtype.kind in "iuf":
            warn(
                f"The target is the file's last row, {y.name!r}. If that is one more feature, give "
                "the samples' classes with --labels FILE, or name their row with --target."
            )
    emptied: list[str] = []
    known = frame[targets].notna().any(axis=1)
    if y is not None and (n_missing := int((~known).sum())):
        if n_missing == len(y):
            raise InputError(f"The target {listing(targets)} is empty. Name another with --target.")
        notes.append(f"Dropped {n_missing:,} row(s) in which the target is missing.")
        if source.matrix is None:
            emptied, X = _filled_only_without_target(X, known), X[known]
        else:
            X = X.take_rows(known.to_numpy())
        y, groups, weights = (
            role if role is None else role[known] for role in (y, groups, weights)
        )
    nominal = [
        name for name in match_each(reading.nominal or (), source.names) if name in X.columns
    ] + labelled
    carry = match_each(reading.carry or (), source.names)
    return Dataset(
        source, X, y, groups, weights, nominal or None, task, notes, carry, roles, emptied, targets
    )


def _filled_only_without_target(X: pd.DataFrame, has_target: pd.Series) -> list[str]:
    """Warn of such columns. An export of visits may keep a subject's details on a separate row."""
    is_filled = X.notna()
    names = list(X.columns[is_filled.any() & ~is_filled[has_target].any()])
    if names:
        warn(
            f"Column {listing(names)} is filled only in rows with no target, so it cannot be used. "
            "If those rows describe subjects, copy their values to each subject's other rows."
        )
    return names


def read_costs(path: str, dataset: Dataset) -> dict[str, Any]:
    """The cost of each feature that the file names. It may also price an ignored column."""
    costs = {}
    try:
        is_json = path.lower().endswith(".json")
        for name, cost in _from_json(path) if is_json else _from_table(path, dataset):
            if (found := match(name, dataset.source.names)) in costs:
                raise InputError(f"Column {found!r} is listed twice.")
            costs[found] = cost
    except InputError as error:
        raise InputError(f"In the costs file {path}: {error}") from error
    return {name: cost for name, cost in costs.items() if name in dataset.X.columns}


def _from_json(path: str) -> list[tuple[str, Any]]:
    try:
        costs = json.loads(Path(path).expanduser().read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read it: {getattr(error, 'strerror', error)}.") from error
    except RecursionError as error:
        raise InputError("Cannot read it: its values are nested too deeply.") from error
    if not isinstance(costs, dict):
        raise InputError('Expected an object of names and costs, such as {"age": 0, "scan": 90}.')
    if nested := listing(name for name, cost in costs.items() if isinstance(cost, list | dict)):
        raise InputError(f"The cost of {nested} must be a number, not a list or an object.")
    return list(costs.items())


def _from_table(path: str, dataset: Dataset) -> list[tuple[str, Any]]:
    """The names are the first column and the costs the second. A header is optional."""
    first_two = ["column1", "column2"]
    try:
        cells = read_file(path, ReadOptions(header=False, nominal=first_two), first_two).frame
    except InputError as error:
        raise InputError(f"Expected a column of names and one of costs. {error}") from error
    name, cost = map(str, cells.iloc[0, :2])
    is_column = name.casefold() in {known.casefold() for known in dataset.source.names}
    has_header = not re.search(r"\d", cost) or (not is_column and not _NUMBER.fullmatch(cost))
    for name, cost in cells.iloc[int(has_header) :, :2].itertuples(index=False):
        if not _NUMBER.fullmatch(str(cost)):
            raise InputError(f"The cost of {name!r} must be a number, not {cost!r}.")
    names = cells["column1"].iloc[int(has_header) :]
    costs = str(cells.iloc[0, 1]) if has_header else "column2"
    values = read_file(path, ReadOptions(header=has_header), [costs]).frame[costs]
    return list(zip(names, values.tolist(), strict=True))
