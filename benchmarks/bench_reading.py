"""Reading and checking a CSV file, as a ratio to `pandas.read_csv`, which checks nothing."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from tamiz import read_table

SHAPES = [(100, 20_000), (500_000, 30)]
MOST_RATIO = 2.0


def save_table(path, n_rows, n_columns):
    """Measurements to four decimals, one in a hundred missing, and a class label."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(n_rows, n_columns - 1)).round(4)
    values[rng.random(values.shape) < 0.01] = np.nan
    frame = pd.DataFrame(values).add_prefix("x")
    frame["label"] = rng.choice(["benign", "malignant"], n_rows)
    frame.to_csv(path, index=False)


def seconds(read, path):
    start = time.process_time()
    read(path)
    return time.process_time() - start


def main():
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for n_rows, n_columns in SHAPES:
            save_table(path, n_rows, n_columns)
            # Alternate the two, so that a busy moment does not fall on one alone.
            runs = [(seconds(read_table, path), seconds(pd.read_csv, path)) for _ in range(3)]
            ours, peer = np.min(runs, axis=0)
            ratios.append(ours / peer)
            print(
                f"{n_rows:,} x {n_columns:,}: read_table {ours:.2f} s, "
                f"pandas.read_csv {peer:.2f} s, ratio {ours / peer:.2f} (at most {MOST_RATIO})"
            )
    return int(max(ratios) > MOST_RATIO)


if __name__ == "__main__":
    raise SystemExit(main())
