"""`tamiz select --output` on tables several times larger than the memory that it may use."""

import io
import json
import resource
import shutil
import sys
import tempfile
import time
from contextlib import redirect_stdout, suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.harness import Report, duration, in_fresh_process

CAP_MB = 800
N_COLUMNS, PLANTED = 50, ["x3", "x17", "x42"]
ROWS_PER_PART = 50_000
# The fewer parts are a tenth of the more, and already too large to read whole.
PARTS = {"CSV": (5, 50), "Parquet folder": (12, 120)}


def make_part(seed):
    rng = np.random.default_rng(seed)
    columns = {f"x{at}": rng.normal(size=ROWS_PER_PART) for at in range(N_COLUMNS)}
    merit = sum(columns[name] for name in PLANTED) + rng.normal(size=ROWS_PER_PART)
    return pa.table(columns | {"y": np.where(merit > 0, "yes", "no")})


def save_csv(folder, n_parts):
    path = folder / "table.csv"
    with pyarrow.csv.CSVWriter(path, make_part(0).schema) as writer:
        for seed in range(n_parts):
            writer.write_table(make_part(seed))
    return path, folder / "out.csv"


def save_parquet(folder, n_parts):
    (path := folder / "table").mkdir()
    for seed in range(n_parts):
        pq.write_table(make_part(seed), path / f"{seed}.parquet", use_dictionary=False)
    return path, folder / "out.parquet"


def select(path, output):
    """The answer of the command, in a process that declares its cap as `ulimit -m` does."""
    from tamiz.cli import main

    resource.setrlimit(resource.RLIMIT_RSS, (CAP_MB * 10**6, resource.RLIM_INFINITY))
    sys.argv = ["tamiz", "select", str(path), "--output", str(output), "--json", "--quiet"]
    with redirect_stdout(answer := io.StringIO()), suppress(SystemExit):
        main()
    return json.loads(answer.getvalue())


def count_rows(path):
    if path.suffix == ".parquet":
        return pq.read_metadata(path).num_rows
    with path.open("rb") as file:
        return sum(1 for _ in file) - 1


def run():
    report = Report(
        "Tables larger than memory",
        f"`tamiz select --output` on {N_COLUMNS} columns, of which {len(PLANTED)} decide the "
        f"class, under a cap of {CAP_MB} MB. Linux does not enforce `ulimit -m`, so the peak is "
        "what tamiz kept itself to. It counts the interpreter and the libraries.",
        ("Input", "Rows", "Size", "Peak memory", "Time", "Rows written", "Kept"),
    )
    for (kind, counts), save in zip(PARTS.items(), (save_csv, save_parquet), strict=True):
        for n_parts in counts:
            folder = Path(tempfile.mkdtemp())
            try:
                path, output = save(folder, n_parts)
                size = sum(own.stat().st_size for own in folder.rglob("*")) / 1e6
                if not report.rows:
                    in_fresh_process(select, path, output)  # compiles the kernels
                start = time.perf_counter()
                answer, peak = in_fresh_process(select, path, output)
                seconds, n_written = time.perf_counter() - start, count_rows(output)
            finally:
                shutil.rmtree(folder)
            n_rows, kept = n_parts * ROWS_PER_PART, answer["selected"]
            if peak > CAP_MB or n_written != n_rows or set(kept) != set(PLANTED):
                report.disagreements.append(f"{kind} of {n_rows:,} rows")
            figures = (f"{n_rows:,}", f"{size:,.0f} MB", f"{peak:,.0f} MB", duration(seconds))
            report.rows.append((kind, *figures, f"{n_written:,}", ", ".join(kept)))
    yield report
