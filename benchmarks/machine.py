"""The hardware, and the versions of tamiz and of the peers that are installed."""

import os
import platform
import re
import shutil
import subprocess
import zipfile
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path

import psutil

PACKAGES = (
    "tamiz",
    "numpy",
    "numba",
    "scikit-learn",
    "pandas",
    "mlxtend",
    "fast-select",
    "dask",
    "lightgbm",
    "abess",
    "statsmodels",
)
R_VERSIONS = """
cat("R", format(getRversion()))
for (name in c("leaps", "praznik"))
    if (nzchar(system.file(package = name))) cat(",", name, format(packageVersion(name)))
"""


def describe():
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GB, {platform.system()}. "
        f"{', '.join(versions())}.\n"
    )


def versions():
    yield f"Python {platform.python_version()}"
    for name in PACKAGES:
        if found := next(iter(distributions(name=name)), None):
            yield f"{name} {found.version}"
    if (jars := weka_jars()) is not None:
        with zipfile.ZipFile(jars / "weka.jar") as jar:
            yield "Weka " + jar.read("weka/core/version.txt").decode().strip().replace("-", ".")
        yield "Java " + printed("javac", "--version").split()[-1]
    if shutil.which("Rscript"):
        yield printed("Rscript", "-e", R_VERSIONS)


def weka_jars():
    """The folder of the jars that come with ``python-weka-wrapper3``, if a JDK can run them."""
    package = find_spec("weka")
    return Path(package.origin).parent / "lib" if package and shutil.which("javac") else None


def printed(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
