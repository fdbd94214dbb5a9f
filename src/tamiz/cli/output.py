"""The files that a command writes: the reduced table, the saved result and the report."""

import shlex
import sys
from typing import Any

import pandas as pd

import tamiz
from tamiz.cli.dataset import Dataset
from tamiz.cli.options import Files, Model, Running
from tamiz.cli.screen import Screen, say
from tamiz.cli.selector import judging
from tamiz.io import Source, check_output, write_frame
from tamiz.io.infer import respelled
from tamiz.persistence.format import remember_reading
from tamiz.utils.errors import InputError, listing, warn


def check_files(files: Files, *inputs: str | None, checkpoint: str | None = None) -> None:
    """Refuse, before any work, a path that cannot be written or is another of the command's."""
    taken = [path for path in inputs if path is not None]
    for path in (checkpoint, files.output, files.save, files.report):
        if path is not None:
            check_output(path, *taken, table=path is files.output)
            taken.append(path)


def write_files(fitted: Any, dataset: Dataset, files: Files) -> None:
    if files.output is not None:
        target = None if dataset.y is None else str(dataset.y.name)
        write_reduced(fitted, dataset.source, target, files.output)
        say(f"Wrote {files.output}.")
    if files.save is not None:
        fitted.save(files.save)
        remember_reading(files.save, dataset.source.options)
        say(f"Wrote {files.save}.")


def write_reduced(fitted: Any, source: Source, target: str | None, path: str) -> list[str]:
    """Write every row of the kept, or the new, columns; and of the target, last."""
    names = [str(name) for name in fitted.get_feature_names_out()]
    last = [] if target is None else [target]
    if hasattr(fitted, "get_support"):
        source.write([*names, *last], path)
    else:
        if target in names:
            raise InputError(
                f"The target has the name of a new column, {listing(last)}. Rename it."
            )
        frame = source.frame.copy(deep=False)
        for name, known in fitted.known_labels().items():
            frame[name] = respelled(frame[name], known, source.options.ignore_case)
        made = pd.DataFrame(fitted.transform(frame), frame.index, names)
        write_frame(made.join(source.output(last).values) if last else made, path)
    return [*names, *last]


def assess_and_report(
    screen: Screen, fitted: Any, dataset: Dataset, model: Model, running: Running, path: str | None
) -> None:
    """A report needs an honest score. Where none can be had, it is written without one."""
    if path is None:
        return
    assessment: Any = False
    try:
        assessment = tamiz.assess(fitted, dataset.X, dataset.y, **judging(dataset, model, running))
    except InputError as error:
        warn(f"The report has no honest score. {error}")
    else:
        screen.facts(assessment.facts(), "On new rows")
    write_report(fitted, dataset, path, assessment=assessment)


def write_report(fitted: Any, dataset: Dataset, path: str, **findings: Any) -> None:
    command = shlex.join(["tamiz", *sys.argv[1:]])
    tamiz.report(fitted, dataset.X, dataset.y, path, command=command, **dataset.rows, **findings)
    say(f"Wrote {path}.")
