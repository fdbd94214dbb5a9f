"""What a command costs before and beside its selection: imports, and the first compilation."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from benchmarks.harness import Report, duration, timed

ROOT = Path(__file__).resolve().parents[1]
EXAMPLE = ROOT / "examples" / "breast_cancer.csv"
DEPENDENCIES = "import numba, pandas, rich.table, sklearn.feature_selection, typer"
# Another checkout of tamiz, whose compile times are the peer.
BASELINE = os.environ.get("TAMIZ_BASELINE")
DEFAULT = "select FILE"
COMPILED = [
    "select FILE --criterion mahalanobis -k 10",
    "select FILE --model logistic",
    "compare FILE",
]
# Runs a command, and then prints the seconds that Numba spent compiling for it.
WATCHED = """
from numba.core import event
from tamiz.cli import main
timer = event.TimingListener()
event.register("numba:compile", timer)
try:
    main()
finally:
    print(timer.duration if timer.done else 0)
"""


def python(*words, **environment):
    return subprocess.run(
        [sys.executable, *words], env=os.environ | environment, capture_output=True, check=True
    ).stdout


def words_of(command):
    return [EXAMPLE if word == "FILE" else word for word in command.split()]


@contextmanager
def empty_cache():
    """The environment in which Numba has compiled nothing yet."""
    with tempfile.TemporaryDirectory() as folder:
        yield {"NUMBA_CACHE_DIR": folder, "NUMBA_CACHE_LOCATOR_CLASSES": ""}


def imports():
    report = Report("Starting", "Wall time of a fresh interpreter, best of five.")
    peer_seconds, _ = timed(partial(python, "-c", DEPENDENCIES), 5)
    for job, words in {
        "`tamiz --help`": ("-m", "tamiz", "--help"),
        "Importing for `tamiz select`": ("-c", "import tamiz.cli.commands.select"),
    }.items():
        seconds, _ = timed(partial(python, *words), 5)
        report.race(job, "importing its dependencies", peer_seconds, seconds, same="")
    return report


def first_run():
    report = Report(
        "The first run",
        "On the example table (569 rows, 30 columns), from start to exit. The first run compiles "
        "the kernels that it needs. Later runs (best of two) load them from disk.",
        ("Command", "First run", "Later runs", "Times as long"),
    )
    with empty_cache() as environment:
        work = partial(python, "-m", "tamiz", *words_of(DEFAULT), **environment)
        first, later = (timed(work, repeats, warm=False)[0] for repeats in (1, 2))
    report.rows.append(
        (f"`tamiz {DEFAULT}`", duration(first), duration(later), f"{first / later:.2f}")
    )
    return report


def compile_seconds(command, checkout):
    """One process does all the work, so that no worker compiles unseen."""
    with empty_cache() as environment:
        words = ("-c", WATCHED, *words_of(command), "--jobs", "1")
        return float(python(*words, PYTHONPATH=str(checkout / "src"), **environment).split()[-1])


def compiling():
    report = Report(
        "Compiling",
        "The time that a command's first run spends in Numba's compiler, against that in the "
        "checkout that `TAMIZ_BASELINE` names.",
    )
    for command in COMPILED:
        job, peer, seconds = f"`tamiz {command}`", "the baseline", compile_seconds(command, ROOT)
        if BASELINE:
            peer_seconds = compile_seconds(command, Path(BASELINE).resolve())
            report.race(job, peer, peer_seconds, seconds, same="")
        else:
            report.skip(job, peer, seconds)
    return report


def run():
    yield imports()
    yield first_run()
    yield compiling()
