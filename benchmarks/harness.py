"""What the benchmarks share: timing side by side, peak memory, data, and the result tables.

A benchmark is a module `bench_TOPIC.py` whose `run()` yields `Report`s. `python -m benchmarks`
runs them all.
"""

import multiprocessing
import os
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

REFERENCE = Path(os.environ.get("TAMIZ_REFERENCE", "reference"))
# For the method of a table whose rows name published data sets.
IF_GENERATED = "" if REFERENCE.is_dir() else " Generated data stands in for the published sets."
SPEED_COLUMNS = ("Job", "Peer", "Peer's time", "tamiz", "Times faster", "Answers")


@dataclass
class Report:
    """One table of results. `method` says how it was measured."""

    title: str
    method: str
    columns: tuple = SPEED_COLUMNS
    rows: list = field(default_factory=list)
    disagreements: list = field(default_factory=list)

    def race(self, job, peer, peer_seconds, seconds, *, same):
        """Add a row of `SPEED_COLUMNS`. `same` is a bool, or text where answers may differ."""
        ratio = peer_seconds / seconds
        if not isinstance(same, str):
            if not same:
                self.disagreements.append(job)
            same = "same" if same else "DIFFERENT"
        times = f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:.3g}"
        self.rows.append((job, peer, duration(peer_seconds), duration(seconds), times, same))

    def skip(self, job, peer, seconds):
        """Add a row for a peer that is not installed."""
        self.rows.append((job, peer, "not installed", duration(seconds), "", ""))

    def markdown(self):
        lines = [self.columns, ["---"] * len(self.columns), *self.rows]
        table = "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
        return f"## {self.title}\n\n{self.method}\n\n{table}\n"


def duration(seconds):
    if seconds >= 100:
        return f"{seconds:,.0f} s"
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def timed(work, repeats=3, warm=True):
    """The least wall time of some calls of `work`, and its answer. `warm` adds an untimed call."""
    if warm:
        work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
    return min(times), answer


def runs_in_turns(*works, repeats):
    """For each work, the time and answer of every run. In turns, so that a slow spell hits all."""
    rounds = [[timed(work, 1, warm=False) for work in works] for _ in range(repeats)]
    return list(zip(*rounds, strict=True))


def timed_in_turns(*works, repeats=5):
    """`timed` for each of the sides of a close race."""
    return [min(runs, key=lambda run: run[0]) for runs in runs_in_turns(*works, repeats=repeats)]


def in_fresh_process(work, *args):
    """The answer of a module-level function, and the peak memory of its process in MB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, work, args).result()


def _with_peak(work, args):
    return work(*args), peak_memory()


def peak_memory():
    """The most memory that this process has held so far, in MB."""
    if sys.platform == "linux":  # there, getrusage also counts the parent's peak
        peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
        return int(peak) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def literature(name):
    """`X` and `y` of a published data set, or None where the reference folder is absent."""
    path = REFERENCE / "literature" / f"{name}.npz"
    if not path.exists():
        return None
    with np.load(path) as data:
        return data["X"].astype(float), data["y"]
