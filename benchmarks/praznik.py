"""Run R's praznik on discrete data, for the benchmark and for the test of the greedy order."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

SCRIPT = """
given <- commandArgs(trailingOnly = TRUE)
sizes <- as.integer(given[3:6])
cells <- matrix(readBin(given[1], "integer", file.size(given[1]), size = 1), nrow = sizes[1])
columns <- lapply(seq_len(ncol(cells)), function(j) factor(cells[, j]))
X <- as.data.frame(columns[-1], col.names = paste0("x", seq_along(columns[-1])))
method <- getExportedValue("praznik", given[2])
seconds <- Inf
for (attempt in seq_len(sizes[4])) {
    taken <- system.time(answer <- method(X, columns[[1]], k = sizes[2], threads = sizes[3]))
    seconds <- min(seconds, taken[["elapsed"]])
}
cat(seconds, answer$selection - 1)
"""


def installed():
    command = ["Rscript", "-e", "library(praznik)"]
    found = shutil.which("Rscript") is not None
    return found and subprocess.run(command, capture_output=True, check=False).returncode == 0


def select(method, X, y, count, *, threads=1, repeats=1):
    """The least time of the selection alone, and the columns in the order that it took them."""
    with tempfile.TemporaryDirectory() as folder:
        script, cells = Path(folder, "select.R"), Path(folder, "cells")
        script.write_text(SCRIPT)
        np.column_stack([y, X]).astype(np.int8).T.tofile(cells)
        arguments = map(str, (script, cells, method, len(y), count, threads, repeats))
        done = subprocess.run(["Rscript", *arguments], capture_output=True, text=True, check=True)
    seconds, *order = done.stdout.split()
    return float(seconds), [int(column) for column in order]
