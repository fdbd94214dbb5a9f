"""`tamiz apply`."""

import shlex
from dataclasses import replace
from typing import Any

import tamiz
from tamiz.cli.dataset import read_options
from tamiz.cli.options import Reading, Running
from tamiz.cli.output import write_reduced
from tamiz.cli.runtime import command_screen
from tamiz.cli.screen import say
from tamiz.io import check_output, read_file
from tamiz.persistence.format import recalled_reading
from tamiz.utils.errors import InputError


def run(saved: str, file: str, reading: Reading, output: str, as_json: bool) -> None:
    check_output(output, file, saved)
    with command_screen(Running(json=as_json)) as screen:
        fitted = tamiz.load(saved)
        needed, labelled = fitted.needed_names(), fitted.nominal_names()
        if needed is None or not all(isinstance(name, str) for name in needed):
            raise InputError(
                f"{saved} was fitted without column names that a file could have. Apply it in "
                "Python, with tamiz.load(path).transform(X)."
            )
        reading = _as_when_saved(reading, recalled_reading(saved))
        options = read_options(replace(reading, nominal=[*(reading.nominal or ()), *labelled]))
        target = fitted.schema.target
        source = read_file(file, options, needed, if_present=[target] if target else ())
        columns = write_reduced(fitted, source, target if target in source.frame else None, output)
        n_rows = len(source.frame)
        facts = [("Wrote", f"{output}: {n_rows:,} rows, {len(columns):,} columns")]
        screen.facts([*facts, *(("Note", note) for note in source.notes)])
        screen.data |= {"columns": columns, "n_rows": n_rows, "notes": source.notes}


def _as_when_saved(reading: Reading, saved: dict[str, Any]) -> Reading:
    """Else a forgotten ``--na -999`` would make numbers of gaps. Flags given now come first."""
    given = {name for name in saved if getattr(reading, name)}
    if reading.decimal or reading.thousands:  # each implies the other
        given |= {"decimal", "thousands"}
    carried = {name: value for name, value in saved.items() if name not in given}
    words = []
    for name, value in carried.items():
        for own in value if isinstance(value, list) else [value]:
            words += [f"--{name.replace('_', '-')}", *([] if own is True else [own])]
    if words:
        say(f"Reading with {shlex.join(words)}, as when it was saved.")
    return replace(reading, **carried)
