"""`tamiz compare`."""

import shlex
from dataclasses import replace

import pandas as pd

import tamiz
from tamiz.cli.choosing import judging
from tamiz.cli.dataset import read_dataset
from tamiz.cli.grouping import as_flags
from tamiz.cli.options import Files, Model, Reading, Roles, Running
from tamiz.cli.screen import number
from tamiz.cli.surroundings import command_screen
from tamiz.cli.writing import check_files, write_report

_HEADS = (
    "Method", ">Score", ">95% interval", ">Against all", ">Size", ">Stability", ">Subsets",
    ">Seconds",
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
    check_files(Files(report=report), file)
    with command_screen(running) as screen:
        dataset = read_dataset(file, roles, reading)
        found = tamiz.compare(
            dataset.X,
            dataset.y,
            methods=methods and [name for names in methods for name in names.split(",")],
            nominal=dataset.nominal,
            task=dataset.task,
            time_limit=time_limit,
            **judging(dataset, model, running),
        )
        if found.command is not None:
            given = shlex.join([file, *as_flags(roles), *as_flags(reading)])
            found = replace(found, command=found.command.replace("FILE", given, 1))
        screen.facts(dataset.facts())
        screen.table("Held-out scores on the same folds", _HEADS, map(_row, found.table.iterrows()))
        screen.facts(found.facts())
        table = found.table.astype(object)
        screen.data |= {
            "methods": table.where(table.notna(), None).to_dict("index"),
            "recommended": found.recommended,
            "command": found.command,
            "python": found.python,
            "notes": [*dataset.notes, *found.notes],
        }
        if report is not None:
            write_report(found.selector, dataset, report, comparison=found)


def _row(method: tuple[str, pd.Series]) -> tuple[str, ...]:
    name, own = method
    if pd.isna(own["score"]):
        return name, "no score"
    return (
        name,
        number(own["score"]),
        f"{number(own['low'], '.3g')} to {number(own['high'], '.3g')}",
        number(own["difference"], "+.3f"),
        number(own["size"], ",.0f"),
        number(own["stability"], ".2f"),
        number(own["n_evaluations"], ",.0f"),
        number(own["seconds"], ".1f"),
    )
