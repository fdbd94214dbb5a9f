"""`tamiz apply`."""

from dataclasses import replace

import tamiz
from tamiz.cli.dataset import read_options
from tamiz.cli.options import Reading, Running
from tamiz.cli.surroundings import command_screen
from tamiz.cli.writing import write_reduced
from tamiz.data.files import check_output, read_file
from tamiz.support.errors import InputError


def run(saved: str, file: str, reading: Reading, output: str, as_json: bool) -> None:
    check_output(output, file, saved)
    with command_screen(Running(json=as_json)) as screen:
        fitted = tamiz.load(saved)
        needed, labelled = fitted._needed_names(), fitted._nominal_names()
        if needed is None or not all(isinstance(name, str) for name in needed):
            raise InputError(
                f"{saved} was fitted without column names that a file could have. Apply it in "
                "Python, with tamiz.load(path).transform(X)."
            )
        options = read_options(replace(reading, nominal=[*(reading.nominal or ()), *labelled]))
        target = fitted._target
        source = read_file(file, options, needed, if_present=[target] if target else ())
        columns = write_reduced(fitted, source, target if target in source.frame else None, output)
        n_rows = len(source.frame)
        facts = [("Wrote", f"{output}: {n_rows:,} rows, {len(columns):,} columns")]
        screen.facts([*facts, *(("Note", note) for note in source.notes)])
        screen.data |= {"columns": columns, "n_rows": n_rows, "notes": source.notes}
