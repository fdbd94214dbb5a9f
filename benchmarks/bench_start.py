"""What a command costs before and beside its selection: imports, and the first compilation."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import Report, duration, timed

EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "breast_cancer.csv"
DEPENDENCIES = "import numba, pandas, rich.table, sklearn.feature_selection, typer"
COMMANDS = [
    "select FILE",
    "rank FILE",
    "select FILE --criterion mahalanobis -k 10",
    "select FILE --criterion relieff -k 10",
    "select FILE --model knn",
    "select FILE --model logistic",
    "assess FILE",
    "select FILE --report REPORT",
    "compare FILE",
]


def python(*words, **environment):
    subprocess.run(
        [sys.executable, *words], env=os.environ | environment, capture_output=True, check=True
    )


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


def commands():
    report = Report(
        "Whole commands, cold and warm",
        "On the example table (569 rows, 30 columns), from start to exit. A first run compiles "
        "the kernels that it needs; each here starts with none. Later runs load them from disk.",
        ("Command", "First run", "Later runs"),
    )
    for command in COMMANDS:
        with tempfile.TemporaryDirectory() as cache:
            paths = {"FILE": EXAMPLE, "REPORT": Path(cache, "report.html")}
            words = [paths.get(word, word) for word in command.split()]
            work = partial(python, "-m", "tamiz", *words, NUMBA_CACHE_DIR=cache)
            times = [duration(timed(work, 1, warm=False)[0]) for _ in ("cold", "warm")]
        report.rows.append((f"`tamiz {command}`", *times))
    return report


def run():
    yield imports()
    yield commands()
