"""The examples of the README, the manual and the docstrings."""

import doctest
import importlib
import re
import shlex
import shutil
import sys
from pathlib import Path

import matplotlib
import pytest

from tamiz.cli import main

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    str(page.relative_to(ROOT))
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if EXAMPLE.search(page.read_text("utf-8"))
]
MODULES = [
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts)
    for path in sorted(ROOT.glob("src/**/*.py"))
    if ">>> " in path.read_text("utf-8")
]


@pytest.fixture(autouse=True)
def _in_a_clone(tmp_path, monkeypatch):
    matplotlib.use("agg")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    yield
    importlib.import_module("matplotlib.pyplot").close("all")


@pytest.mark.parametrize("page", PAGES)
def test_a_page(page, monkeypatch):
    """Its Python shares one namespace. Of its shell lines, those on the example table run."""
    names = {"__name__": "__main__"}
    for language, code in EXAMPLE.findall((ROOT / page).read_text("utf-8")):
        if language == "python":
            exec(compile(code, page, "exec"), names)
            continue
        for line in code.replace("\\\n", "").splitlines():
            if line.startswith("tamiz ") and "examples/" in line and "--scheduler" not in line:
                monkeypatch.setattr(sys, "argv", shlex.split(line, comments=True))
                with pytest.raises(SystemExit, match=r"^0$"):
                    main()


@pytest.mark.parametrize("module", MODULES)
def test_the_docstrings(module):
    outcome = doctest.testmod(importlib.import_module(module))
    assert outcome.attempted > outcome.failed == 0
