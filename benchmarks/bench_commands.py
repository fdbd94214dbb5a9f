"""Whole `tamiz` processes, from start to exit: against one fit of LightGBM, and on two cores."""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import psutil

from benchmarks.harness import SPEED_COLUMNS, Report, duration

ROOT = Path(__file__).resolve().parents[1]
TRUE = [f"x{column}" for column in range(5)]
TABLES = {
    "tall.parquet": (1_000_000, 50),
    "wide.csv": (200, 50_000),
    "middling.csv": (50_000, 30),
    "small.csv": (4000, 30),
}
# The process ends its standard error with its own peak memory.
WATCHED = """
import sys
try:
    {}
finally:
    from benchmarks.harness import peak_memory
    print(peak_memory(), file=sys.stderr)
"""
TAMIZ = WATCHED.format("from tamiz.cli import main; main()")
LIGHTGBM = WATCHED.format("""import lightgbm, pandas
    read = pandas.read_csv if sys.argv[1].endswith(".csv") else pandas.read_parquet
    X = read(sys.argv[1])
    y = X.pop("y")
    lightgbm.LGBMClassifier(verbose=-1).fit(X, y)""")
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class Process(NamedTuple):
    seconds: float
    megabytes: float
    printed: str


def save_table(path, n_rows, n_columns):
    """Single-precision noise. The class comes from three lines, a curve and an interaction."""
    random = np.random.default_rng(0)
    X = random.standard_normal((n_columns, n_rows), np.float32).T
    merit = 2 * X[:, :3].sum(axis=1) + X[:, 3] ** 2 - 1 + 2 * X[:, 4] * (X[:, 0] > 0)
    merit += random.logistic(size=n_rows)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=(merit > 0).astype(int))
    if path.suffix == ".csv":
        frame.to_csv(path, index=False, float_format="%.4f")
    else:
        frame.to_parquet(path)


def run_process(folder, n_cores, program, *words):
    """A new process inherits the cores that this one may use, and sizes its pools by them."""
    environment = {name: text for name, text in os.environ.items() if name not in THREAD_LIMITS}
    environment["PYTHONPATH"] = os.pathsep.join([str(ROOT / "src"), str(ROOT)])
    this = psutil.Process()
    cores = this.cpu_affinity()
    this.cpu_affinity(cores[:n_cores])
    try:
        start = time.perf_counter()
        command = [sys.executable, "-c", program, *words]
        done = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, check=True
        )
        seconds = time.perf_counter() - start
    finally:
        this.cpu_affinity(cores)
    return Process(seconds, float(done.stderr.split()[-1]), done.stdout)


@cache
def run_tamiz(folder, n_cores, command):
    return run_process(folder, n_cores, TAMIZ, *command.split(), "--json", "--quiet")


def job_of(command):
    file = command.split()[1]
    n_rows, n_columns = TABLES[file]
    return f"`{command.replace(file, f'FILE{Path(file).suffix}')}`, {n_rows:,} by {n_columns:,}"


def against_lightgbm(folder):
    report = Report(
        "Whole commands against one fit of LightGBM",
        "Wall time of one process on one core, with the kernels compiled before. The peer reads "
        "the file with pandas and fits `LGBMClassifier` once, with its defaults. Five columns "
        "decide the class, not all by straight lines. The tall table takes 200 MB.",
        (*SPEED_COLUMNS, "Peer's peak memory", "tamiz's"),
    )
    for command in "select tall.parquet", "select wide.csv", "select middling.csv --report r.html":
        process = run_tamiz(folder, 1, command)
        is_true = np.isin(json.loads(process.printed)["selected"], TRUE)
        if find_spec("lightgbm"):
            peer = run_process(folder, 1, LIGHTGBM, command.split()[1])
            kept = f"{is_true.sum()} true, {(~is_true).sum()} false"
            report.race(job_of(command), "LightGBM", peer.seconds, process.seconds, same=kept)
            report.rows[-1] += (f"{peer.megabytes:,.0f} MB",)
        else:
            report.skip(job_of(command), "LightGBM", process.seconds)
            report.rows[-1] += ("",)
        report.rows[-1] += (f"{process.megabytes:,.0f} MB",)
    return report


def on_two_cores(folder):
    report = Report(
        "Two cores against one",
        "Wall time of one process, on the same tables. Starting Python and importing take one "
        "core, however many there are.",
        ("Job", "One core", "Two cores", "Times faster"),
    )
    for command in (
        "select tall.parquet",
        "select wide.csv",
        "select middling.csv",
        "assess middling.csv",
        "select middling.csv --report r.html",
    ):
        one, two = (run_tamiz(folder, n_cores, command).seconds for n_cores in (1, 2))
        report.rows.append((job_of(command), duration(one), duration(two), f"{one / two:.2f}"))
    return report


def run():
    if not hasattr(psutil.Process, "cpu_affinity"):
        yield Report("Whole commands", "Skipped: this system cannot hold a process to one core.")
        return
    with tempfile.TemporaryDirectory() as folder:
        for name, shape in TABLES.items():
            save_table(Path(folder, name), *shape)
        run_tamiz(folder, 2, "select small.csv --report r.html")  # compiles the kernels
        yield against_lightgbm(folder)
        yield on_two_cores(folder)
