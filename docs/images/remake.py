"""Remake the pictures in this folder: ``python docs/images/remake.py``. It needs Chromium."""

import os
import subprocess
import tempfile
from pathlib import Path

import tamiz

HERE = Path(__file__).resolve().parent
CHROMIUM = [
    *("chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--hide-scrollbars", "--window-size=1000,560", "--force-device-scale-factor=1.6"),
    *["--no-sandbox"] * (os.geteuid() == 0),
]


def photograph_the_report(scratch: Path) -> None:
    X, y = tamiz.read_table(HERE.parents[1] / "examples" / "breast_cancer.csv")
    page = tamiz.report(tamiz.FeatureSelector(random_state=0), X, y, scratch / "report.html")
    paths = [f"--user-data-dir={scratch}", f"--screenshot={HERE / 'report.png'}", page.as_uri()]
    subprocess.run([*CHROMIUM, *paths], check=True, capture_output=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        photograph_the_report(Path(folder))
