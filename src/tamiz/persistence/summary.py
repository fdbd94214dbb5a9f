"""The optional part of a saved selection that summarises the kept columns, for `tamiz apply`."""

from collections.abc import Collection
from typing import Any

import numpy as np

from tamiz.data.distribution import N_BINS, Distribution
from tamiz.data.summary import Summary
from tamiz.persistence.format import (
    Columns,
    DamageError,
    Fields,
    as_table,
    count,
    finite,
    list_of,
    optional,
    text,
)


def as_summary(summary: Summary) -> dict[str, Any]:
    rows = [
        (column, bins.counts.astype(np.int64), bins.deciles, bins.labels)
        for column, bins in summary.items()
    ]
    return as_table(rows, "column", "counts", "deciles", "labels")


def read_summary(document: Fields) -> Summary:
    """Empty for a file that has none."""
    if "summary" not in document.content:
        return {}
    summary = {}
    for column, counts, deciles, labels in document.rows(
        "summary",
        column=Columns.read(document).read_position,
        counts=list_of(count),
        deciles=optional(list_of(finite, N_BINS - 1)),
        labels=list_of(text),
    ):
        n_bins = len(set(labels)) + 1 if deciles is None else N_BINS
        if len(counts) != n_bins + 1 or not any(counts) or len(set(labels)) < len(labels):
            raise DamageError("the counts in summary do not fit their bins")
        cuts = None if deciles is None else np.array(deciles)
        summary[column] = Distribution(np.array(counts, np.float64), cuts, tuple(labels))
    return summary


def without_labels(document: Fields, names: Collection[str]) -> dict[str, Any]:
    """The file's content, with a summary that lists no label of the named columns."""
    if not (summary := dict(read_summary(document))):
        return document.content
    all_names = Columns.read(document).names
    for column, distribution in summary.items():
        if distribution.labels and all_names[column] in names:
            counts = distribution.counts
            summary[column] = Distribution(np.array([counts[:-1].sum(), counts[-1]]))
    return document.content | {"summary": as_summary(summary)}
