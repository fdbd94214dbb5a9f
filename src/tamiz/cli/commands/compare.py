"""`tamiz compare`."""

import shlex
import time
from collections.abc import Iterator
from dataclasses import asdict, replace

import pandas as pd

import tamiz
from tamiz.assessment.compare import Comparison
from tamiz.assessment.presets import BASELINE
from tamiz.cli.dataset import Dataset, read_dataset, read_options
from tamiz.cli.options import Files, Model, Reading, Roles, Running, as_flags
from tamiz.cli.output import check_files, write_report
from tamiz.cli.runtime import command_screen
from tamiz.cli.screen import Screen, number
from tamiz.cli.selector import assessment_settings
from tamiz.utils.display import score_name

_HEADS = (
    "Method", ">Score", ">95% interval", ">Change", ">Size", ">Stability", ">Subsets", ">Seconds",
)  # fmt: skip
_IN_JSON = (
    "recommended", "reason", "command", "python", "chance_score", "scoring", "model", "seconds",
    "alerts",
)  # fmt: skip


def run(
    file: str,
    roles: Roles,
    reading: Reading,
    methods: list[str] | None,
    model: Model,
    time_limit: float | None,
    report: str | None,
    running: Running,
) -> None:
    started = time.monotonic()
    check_files(Files(report=report), file, reading.labels)
    with command_screen(running) as screen:
        dataset = read_dataset(file, roles, reading, seed=running.seed)
        if time_limit is not None and time_limit > 0:
            time_limit = max(time_limit - (time.monotonic() - started), 0)
        found = tamiz.compare(
            dataset.X,
            dataset.y,
            methods=methods and [name for listed in methods for name in listed.split(",") if name],
            time_limit=time_limit,
            **(dataset.settings | assessment_settings(dataset, model, running)),
        )
        if found.command is not None:
            spelled = shlex.split(found.command)
            others = [flag for flag in as_flags(roles) if flag.partition("=")[0] not in spelled]
            given = shlex.join([file, *others, *as_flags(reading)])
            found = replace(found, command=found.command.replace("FILE", given, 1))
        if found.python is not None:
            statements = [
                *_python_that_reads(file, roles, reading, dataset, running.seed),
                found.python,
            ]
            found = replace(found, python="; ".join(statements))
        _show(screen, dataset, found)
        if report is not None:
            write_report(screen, found.selector, dataset, report, comparison=found)


def _python_that_reads(
    file: str, roles: Roles, reading: Reading, dataset: Dataset, seed: int
) -> Iterator[str]:
    """Statements that leave X, y, groups and sample_weight as the command had them."""
    source, usual = dataset.source, asdict(read_options(Reading()))
    given = {
        key: value for key, value in asdict(read_options(reading)).items() if value != usual[key]
    }
    taken = {name: column.name for name, column in dataset.rows.items() if column is not None}
    if "sample_weight" in taken and roles.weights is None:
        # The weights are an ARFF file's own, so they need a name that no column has.
        name = "weight"
        while name in source.names:
            name += "_"
        taken["sample_weight"] = given["weight_column"] = name
    if reading.sample is not None:
        given |= {"groups": roles.groups, "random_state": seed}
    target: object = dataset.targets
    if roles.event is not None or len(dataset.targets) == 1:
        target, given = dataset.targets[0], given | ({"event": roles.event} if roles.event else {})
    settings = "".join(f", {key}={value!r}" for key, value in given.items())
    yield "import tamiz"
    yield f"X, y = tamiz.read_table({file!r}, {target!r}{settings})"
    if dataset.X.shape[0] < len(source.frame):
        is_one = len(dataset.targets) == 1
        yield (
            "X, y = X[y.notna()], y.dropna()"
            if is_one
            else "X, y = X[y.notna().any(axis=1)], y.dropna(how='all')"
        )
    for variable, column in taken.items():
        yield f"{variable} = " + (f"X[{column!r}]" if variable == "time" else f"X.pop({column!r})")


def _show(screen: Screen, dataset: Dataset, found: Comparison) -> None:
    screen.facts(dataset.facts())
    screen.table(
        f"Held-out {score_name(found.scoring)} on the same folds",
        _HEADS,
        [_row(name, row) for name, row in found.table.iterrows()],
        "Change is the paired difference from all columns. Size is a mean over the folds.",
    )
    screen.facts(replace(found, command=None, python=None).facts())
    for title, line in (("Repeat it by this command", found.command), ("In Python", found.python)):
        if line is not None:
            screen.code(title, line)
    table, selects = found.table.astype(object), hasattr(found.selector, "get_support")
    screen.data |= {
        "methods": table.where(table.notna(), None).to_dict("index"),
        **{name: getattr(found, name) for name in _IN_JSON},
        "selected": found.selector.get_feature_names_out() if selects else None,
        "notes": [*dataset.notes, *found.notes],
    }


def _row(name: str, row: pd.Series) -> tuple[str, ...]:
    if pd.isna(row["score"]):
        return name, "none"
    return (
        name,
        number(row["score"]),
        f"{number(row['low'], '.3g')} to {number(row['high'], '.3g')}",
        "" if name == BASELINE else number(row["difference"], "+.2g"),
        number(row["size"], ",.1f").removesuffix(".0"),
        number(row["stability"], ".2f"),
        number(row["n_evaluations"], ",.0f"),
        number(row["seconds"], ".1f"),
    )
