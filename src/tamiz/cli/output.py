"""The files that a command writes: the reduced table, the saved result and the report."""

import shlex
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

import tamiz
from tamiz.assessment.nested_cv import JustFitted
from tamiz.cli.dataset import Dataset
from tamiz.cli.flags import with_flags
from tamiz.cli.options import Files, Model, Running
from tamiz.cli.screen import Screen, say
from tamiz.cli.selector import assessment_settings
from tamiz.data.readings.subjects import subject_names
from tamiz.io import Source, check_output
from tamiz.io.base import Output
from tamiz.io.infer import respelled
from tamiz.io.kinds import are_categories
from tamiz.io.write import is_delimited, write
from tamiz.persistence.reading import remember_reading
from tamiz.utils.errors import InputError, listing, warn

_OF_TEST_ROWS = (
    "score", "interval", "all_features_score", "difference", "difference_interval", "chance_score",
    "scoring", "scores_beside", "model", "n_test_rows", "alerts",
)  # fmt: skip


def check_files(files: Files, *inputs: str | None, checkpoint: str | None = None) -> None:
    """Refuse, before any work, a path that cannot be written or is another of the command's."""
    taken = [path for path in inputs if path is not None]
    for path in (checkpoint, files.output, files.save, files.report):
        if path is not None:
            check_output(path, *taken, table=path is files.output)
            taken.append(path)


def write_files(fitted: Any, dataset: Dataset, files: Files) -> None:
    """Write `--save` before `--output`, so that a bad row cannot lose the result."""
    source = dataset.source
    needed = [*fitted.needed_names(), *dataset.targets]
    if files.save is not None:
        fitted.save(files.save)
        kinds, private = source.kinds(needed), _private_columns(dataset, needed)
        remember_reading(files.save, source.options, kinds, private)
        if private and not hasattr(fitted, "get_support"):
            warn(
                f"Each label of {listing(private)} is an input of the components, so {files.save} "
                "lists them. If they are names or free text, leave the column out with --ignore."
            )
        say(f"Wrote {files.save}.")
    if files.output is not None:
        blocks = partial(source.blocks, needed, dataset.carry)
        write_reduced(fitted, blocks, dataset.carry, dataset.targets, files.output)
        say(f"Wrote {files.output}.")


def _private_columns(dataset: Dataset, names: Sequence[str]) -> list[str]:
    """The columns with identifiers, subjects or free text, which a saved file should not list."""
    kinds = dataset.source.kinds(name for name in names if name in dataset.X.columns)
    labelled = [name for name, kind in kinds.items() if kind.held == "labels"]
    subjects = []
    if dataset.y is not None and any(dataset.X[name].nunique() > 2 for name in labelled):
        subjects = subject_names(dataset.X, dataset.y)
    return [name for name in labelled if name in subjects or not are_categories(dataset.X[name])]


def write_reduced(
    fitted: Any,
    blocks: Callable[[], Iterable[Source]],
    carry: Sequence[str],
    targets: Sequence[str],
    path: str,
) -> list[str]:
    """Write every row of the carried columns, of the kept or the new ones, and of the targets."""
    names = [str(name) for name in fitted.get_feature_names_out()]
    passed = [*carry, *targets]
    is_selection = hasattr(fitted, "get_support")
    if not is_selection and (taken := listing(name for name in passed if name in names)):
        raise InputError(f"Column {taken} has the name of a new column. Rename it.")
    first = [name for name in dict.fromkeys(carry) if name not in (*targets, *names)]
    columns = [*first, *names, *passed[len(carry) :]]
    if not columns:
        raise InputError(f"There is no column to write to {path}.")

    def reduced(block: Source) -> Output:
        if is_selection:
            return block.output(columns, is_delimited(path))
        frame = block.frame.copy(deep=False)
        for name, known in fitted.known_labels().items():
            frame[name] = respelled(frame[name], known, block.options.ignore_case)
        made = pd.DataFrame(fitted.transform(frame), frame.index, names)
        if not passed:
            return Output(made)
        beside = block.output(list(dict.fromkeys(passed)))
        # As spelled, a target could have decimal commas beside the new columns' points.
        spelled = {} if is_delimited(path) else beside.spelled
        return Output(made.join(beside.values)[columns], spelled)

    target = targets[0] if len(targets) == 1 else None
    write(lambda: (replace(reduced(block), target=target) for block in blocks()), path)
    return columns


def assess_and_report(
    screen: Screen,
    fitted: Any,
    dataset: Dataset,
    model: Model,
    running: Running,
    path: str | None,
    test: Any = None,
) -> None:
    """Assess the fitted method if there is a report or a test file, and write the report.

    If the assessment fails, the report is written without its score.
    """
    if path is None and test is None:
        return
    assessment: Any = False
    try:
        settings = assessment_settings(dataset, model, running)
        method = JustFitted(fitted, screen.warnings) if hasattr(fitted, "result_") else fitted
        assessment = tamiz.assess(method, dataset.X, dataset.y, test=test, **settings)
    except InputError as error:
        if test is not None:
            raise
        warn(f"The report has no honest score. {error}")
    else:
        said = fitted.result_.facts() if hasattr(fitted, "result_") else []
        screen.facts([fact for fact in assessment.facts() if fact not in said], "On new rows")
        if test is not None:
            screen.data["test"] = {name: getattr(assessment, name) for name in _OF_TEST_ROWS}
    if path is not None:
        write_report(screen, fitted, dataset, path, assessment=assessment)


def write_report(screen: Screen, fitted: Any, dataset: Dataset, path: str, **findings: Any) -> None:
    command = shlex.join(["tamiz", *sys.argv[1:]])
    dataset.X.attrs = {"notes": [*dataset.notes, *screen.warnings]}
    tamiz.report(
        fitted,
        dataset.X,
        dataset.y,
        path,
        command=command,
        spelling=with_flags,
        **dataset.rows,
        **findings,
    )
    say(f"Wrote {path}.")
