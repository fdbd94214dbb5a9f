"""Remake the pictures in this folder: ``python docs/images/remake.py``. It needs Chromium."""

import contextlib
import os
import re
import subprocess
import tempfile
from pathlib import Path

from PIL import Image

import tamiz

HERE = Path(__file__).resolve().parent
CHROMIUM = [
    *("chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--hide-scrollbars", "--window-size=1000,560", "--force-device-scale-factor=1.6"),
    *["--no-sandbox"] * (os.geteuid() == 0),
]


def run_the_course() -> None:
    """Its blocks save their plots in ``images``."""
    page = (HERE.parent / "course.md").read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE)), {})


def photograph_the_report() -> None:
    X, y = tamiz.read_table("examples/breast_cancer.csv")
    page = tamiz.report(tamiz.FeatureSelector(random_state=0), X, y).resolve()
    paths = ["--user-data-dir=profile", "--screenshot=images/report.png", page.as_uri()]
    subprocess.run([*CHROMIUM, *paths], check=True, capture_output=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("examples").symlink_to(HERE.parents[1] / "examples")
        run_the_course()
        photograph_the_report()
        for path in Path("images").iterdir():
            # A palette takes a third of the space.
            Image.open(path).convert("RGB").quantize().save(HERE / path.name, optimize=True)
