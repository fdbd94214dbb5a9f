"""Reading and checking a CSV file, beside `pandas.read_csv`, which checks nothing."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Report, timed_in_turns
from tamiz import read_table
from tamiz.data.validation import make_table

SHAPES = [(100, 20_000), (500_000, 30)]


def save_table(path, n_rows, n_columns):
    """Measurements to four decimals, one in a hundred missing, and a class label."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(n_rows, n_columns - 1)).round(4)
    values[rng.random(values.shape) < 0.01] = np.nan
    frame = pd.DataFrame(values).add_prefix("x")
    frame["label"] = rng.choice(["benign", "malignant"], n_rows)
    frame.to_csv(path, index=False)


def read_and_check(path):
    return make_table(*read_table(path))


def run():
    report = Report(
        "Reading a CSV file",
        "`read_table`, alone and with the checks that `fit` makes, on numbers with 1% missing "
        "values and a class label. Best of five. pandas parses a tall file on threads, for both "
        "sides.",
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for n_rows, n_columns in SHAPES:
            save_table(path, n_rows, n_columns)
            works = (partial(work, path) for work in (read_table, read_and_check, pd.read_csv))
            (seconds, (X, _)), (with_checks, table), (peer_seconds, frame) = timed_in_turns(*works)
            job, peer = f"{n_rows:,} rows by {n_columns:,} columns", "`pandas.read_csv`"
            numbers = frame.iloc[:, :-1]
            report.race(job, peer, peer_seconds, seconds, same=X.equals(numbers))
            same = np.allclose(table.block().T, numbers, rtol=1e-15, equal_nan=True)
            report.race(f"{job}, with `fit`'s checks", peer, peer_seconds, with_checks, same=same)
    yield report
