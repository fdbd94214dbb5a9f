"""MkDocs hooks that fill the two references from the code."""

import importlib
import os
import re
import subprocess
import sys

import typer

from tamiz.cli.app import app


def on_page_markdown(markdown, **_):
    markdown = re.sub(r"<!-- api (\S+) -->", lambda mark: public_names(mark[1]), markdown)
    return re.sub("<!-- commands -->", lambda _: help_texts(), markdown)


def public_names(module):
    """Of their members, only the one that a user writes for a search of their own is public."""
    return "\n".join(
        f"::: {module}.{name}\n    options:\n      members: [{'run' * (name == 'Search')}]"
        for name in importlib.import_module(module).__all__
    )


def help_texts():
    sections = []
    for name in typer.main.get_command(app).commands:
        command = [sys.executable, "-m", "tamiz", name, "--help"]
        text = subprocess.check_output(command, text=True, env=os.environ | {"COLUMNS": "88"})
        sections.append(f"## tamiz {name}\n\n```text\n{text.strip()}\n```\n")
    return "\n".join(sections)
