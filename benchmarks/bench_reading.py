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
        "`read_table` and the checks that `fit` makes, on numbers with 1% gaps and a class label. "
        "Best of five. Both parse on threads (pandas since 3.1). A target of 0.5 means at most "
        "twice the time of pandas.",
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for n_rows, n_columns in SHAPES:
            save_table(path, n_rows, n_columns)
            (seconds, table), (peer_seconds, frame) = timed_in_turns(
                partial(read_and_check, path), partial(pd.read_csv, path)
            )
            same = np.allclose(table.block().T, frame.iloc[:, :-1], rtol=1e-15, equal_nan=True)
            job = f"{n_rows:,} rows by {n_columns:,} columns"
            report.race(job, "`pandas.read_csv`", peer_seconds, seconds, same=same, target=0.5)
    yield report
