"""The last sections: the notes, and what it takes to repeat the run."""

import datetime
import platform
from importlib.metadata import version

from tamiz import __version__
from tamiz.assessment.comparing.spelling import python_line
from tamiz.reporting.findings import Findings
from tamiz.reporting.sections.section import Section
from tamiz.reporting.wording import number
from tamiz.selection.fingerprint import data_digest
from tamiz.support.errors import counted

_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "numba", "matplotlib")


def notes(found: Findings) -> Section | None:
    return Section("notes", "Notes", points=found.notes) if found.notes else None


def settings(found: Findings, command: str | None) -> Section:
    section, comparison = Section("settings", "Repeat this run"), found.comparison
    code = {"Command": command}
    if found.method is not None:
        code["Python"] = _as_script(python_line(found.method, found.table))
    if comparison is not None:
        code["The recommended method, as a command"] = comparison.command
        if comparison.python is not None and not found.is_recommended:
            code["The recommended method, in Python"] = _as_script(comparison.python)
    section.code = [(label, text) for label, text in code.items() if text]
    section.facts.append(("Data", _data(found)))
    for label, own in (("Assessment", found.assessment), ("Comparison", comparison)):
        if own is not None:
            used = f"scoring {own.scoring}; seed {own.seed}; model {own.model}"
            section.facts.append((label, used))
    versions = [f"tamiz {__version__}", f"Python {platform.python_version()}"]
    versions += [f"{name} {version(name)}" for name in _LIBRARIES]
    section.facts.append(("Versions", ", ".join(versions)))
    section.facts.append(("Written", f"{datetime.datetime.now(datetime.UTC):%Y-%m-%d %H:%M} UTC"))
    return section


def _as_script(line: str) -> str:
    """With each import on a line of its own."""
    imports, start, rest = line.partition("selector = ")
    return imports.replace("; ", "\n") + start + rest


def _data(found: Findings) -> str:
    table = found.table
    parts = [counted(table.n_rows, "row"), counted(table.n_columns, "column"), table.target.task]
    if table.groups is not None:
        parts.append(counted(len(set(table.groups.tolist())), "group"))
    if table.weights is not None:
        parts.append(f"weights that sum to {number(table.weights.sum(), 6)}")
    return f"{', '.join(parts)}; fingerprint {data_digest(table)[:12]}"
