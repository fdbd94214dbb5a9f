"""`tamiz apply`."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import tamiz
from tamiz.cli.dataset import read_options
from tamiz.cli.flags import flag_of
from tamiz.cli.options import Reading, Running
from tamiz.cli.output import write_reduced
from tamiz.cli.runtime import command_screen
from tamiz.cli.screen import say
from tamiz.data.summary import SummaryCheck
from tamiz.data.targets.base import NAME_SEPARATOR
from tamiz.io import Source, check_output
from tamiz.io.base import match_each
from tamiz.io.infer import respelled
from tamiz.io.kinds import Kind, warn_of_new_labels
from tamiz.io.read import Reader, first_rows
from tamiz.persistence.reading import recalled_reading
from tamiz.selection.selector import FeatureSelector
from tamiz.utils.errors import InputError, warn


def run(saved: str, file: str, reading: Reading, output: str, as_json: bool) -> None:
    check_output(output, file, saved, *([] if reading.labels is None else [reading.labels]))
    if reading.sample is not None:
        raise InputError("apply writes every row, so it takes no --sample.")
    with command_screen(Running(json=as_json)) as screen:
        fitted = tamiz.load(saved)
        needed = fitted.needed_names()
        if needed is None or not all(isinstance(name, str) for name in needed):
            raise InputError(
                f"{saved} was fitted without column names that a file could have. Apply it in "
                "Python, with tamiz.load(path).transform(X)."
            )
        options, kinds = recalled_reading(saved)
        reading = _as_when_saved(reading, options)
        # The fit takes a panel's numbered units as labels, and the file still holds numbers.
        numbers = {name for name, kind in kinds.items() if kind.held == "numbers"}
        labelled = [name for name in fitted.nominal_names() if name not in numbers]
        nominal = [*(reading.nominal or ()), *labelled]
        reader = Reader(file, read_options(replace(reading, nominal=nominal, carry=None)))
        table = reader.whole_or_stream()
        present = set(first_rows(table).names.values())
        carry = match_each(reading.carry or (), present)
        usable = present.difference(match_each(reading.ignore or (), present))
        targets = _target_columns(fitted.schema.target, usable, needed)
        for target in filter(kinds.__contains__, targets):
            # The target is only passed through, so whatever it holds now will do.
            kind = kinds.pop(target)
            kinds |= {} if kind.held == "numbers" else {target: replace(kind, labels=None)}
        names = [*needed, *targets]
        is_selection = isinstance(fitted, FeatureSelector)
        distributions = fitted.kept_distributions() if is_selection else {}
        n_rows, notes, check = 0, list[str](), SummaryCheck(distributions)
        with_new_labels = set[str]()

        def blocks() -> Iterator[Source]:
            nonlocal n_rows, check
            n_rows, check = 0, SummaryCheck(distributions)  # a writer may ask for them twice
            for block in reader.blocks(table, names, carry, kinds, "in training"):
                if is_selection:  # An extraction warns by itself.
                    with_new_labels.update(_warn_of_new_labels(block, kinds))
                for name, distribution in distributions.items():
                    values = block.frame[name]
                    if distribution.labels:
                        values = respelled(values, distribution.labels, block.options.ignore_case)
                    check.add(name, values)
                notes.extend(() if notes else block.notes)
                n_rows += len(block.frame)
                yield block

        columns = write_reduced(fitted, blocks, carry, targets, output)
        for message in check.warnings(with_new_labels):
            warn(message)
        facts = [("Wrote", f"{output}: {n_rows:,} rows, {len(columns):,} columns")]
        screen.facts([*facts, *(("Note", note) for note in notes)])
        screen.data |= {"columns": columns, "n_rows": n_rows, "notes": notes}


def _target_columns(target: str | None, usable: set[str], needed: list[str]) -> list[str]:
    """The saved target's columns that this file has."""
    if target is None or target in usable:
        return [] if target is None else [target]
    return [name for name in target.split(NAME_SEPARATOR) if name in usable and name not in needed]


def _warn_of_new_labels(block: Source, kinds: dict[str, Kind]) -> list[str]:
    """Warn of labels that training never saw, and return the columns that have some."""
    found = []
    for name, values in block.frame.items():
        if name in kinds and (labels := kinds[name].labels) is not None:
            spelled = respelled(values, labels, block.options.ignore_case)
            warn_of_new_labels(name, spelled, labels)
            found += [name] * (not set(map(str, spelled.dropna().unique())) <= set(labels))
    return found


def _as_when_saved(reading: Reading, saved: dict[str, Any]) -> Reading:
    """Add the saved reading options, such as ``--na -999``, that the new flags do not replace."""
    given = {name for name in saved if getattr(reading, name)}
    if reading.decimal or reading.thousands:  # each implies the other
        given |= {"decimal", "thousands"}
    carried = {name: value for name, value in saved.items() if name not in given}
    words = []
    for name, value in carried.items():
        for item in value if isinstance(value, list) else [value]:
            words += [flag_of(name), *([] if item is True else [item])]
    if words:
        say(f"Reading with {shlex.join(words)}, as when it was saved.")
    return replace(reading, **carried)
