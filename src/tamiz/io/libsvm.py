"""Read and write LIBSVM's sparse text format. The feature with the index 7 is named ``x7``."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from tamiz.data.frames import NamedSparse
from tamiz.io.base import Contents, Output, block_bytes, check_cells, columns_of, row_place
from tamiz.utils.errors import InputError, listing

SUFFIXES = (".libsvm", ".svm", ".svmlight")
TARGET = "target"

# Comments and rows with no feature may come before the first row that shows the format.
_START = re.compile(
    rb"(?:(?:#.*|[-+0-9.eE]+)?[ \t]*\n)*+"
    rb"[-+0-9.,eE]+(?:[ \t]+qid:[0-9]+)?(?:[ \t]+[0-9]+:[-+0-9.eE]+)++[ \t]*(?:[\n#]|[0-9:]*\Z)"
)
_FEATURE = re.compile(r"x(0|[1-9][0-9]{0,8})")
# A name and its place in several look-up tables take about as much memory as this many cells.
_CELLS_PER_NAME = 16


def is_libsvm(opening: bytes) -> bool:
    return bool(_START.match(opening))


def read_libsvm(text: bytes) -> Contents:
    """The features are `Contents.matrix`, and have the first positions."""
    from sklearn.datasets import load_svmlight_file  # Here, since it is slow to import.

    try:
        matrix, y, queries = load_svmlight_file(io.BytesIO(text), zero_based=True, query_id=True)
    except (ValueError, OverflowError, IndexError) as error:
        raise InputError(
            f"Cannot read the file as LIBSVM ({str(error)[:200]}). Each line must have one "
            "numeric label, and then pairs such as 3:0.5 in rising order."
        ) from error
    if not len(y):
        raise InputError("The file has no rows of data.")
    check_cells(_CELLS_PER_NAME, matrix.shape[1])
    first = int(matrix.shape[1] > 1 and 0 not in matrix.indices)
    names = [f"x{index}" for index in range(first, matrix.shape[1])]
    dense = {"qid": queries} if len(queries) == len(y) else {}
    dense[TARGET] = y.astype(np.int64) if (y % 1 == 0).all() else y
    frame = pd.DataFrame(dict(enumerate(dense.values(), len(names))))
    return Contents(
        frame,
        dict(enumerate([*names, *dense])),
        columns_of(frame),
        row_place,
        typed=True,
        matrix=NamedSparse.of(matrix[:, first:], names),
    )


def with_features(contents: Contents, names: Sequence[str]) -> Contents:
    """Add missing features as zeros, since a LIBSVM file ends at its largest index."""
    known = set(contents.names.values())
    absent = [name for name in names if name not in known and _FEATURE.fullmatch(name)]
    return replace(contents, names=contents.names | dict(enumerate(absent, len(contents.names))))


def dense_blocks(contents: Contents, columns: Sequence[int]) -> Iterator[Contents]:
    """Some columns as ordinary ones, in blocks of rows."""
    stored = [at for at in columns if at < contents.matrix.shape[1]]
    others = [at for at in columns if at >= contents.matrix.shape[1]]
    chosen = contents.matrix[:, stored]
    n_rows = max(block_bytes() // (8 * len(columns)), 1)
    for start in range(0, chosen.shape[0], n_rows):
        rows = slice(start, start + n_rows)
        rest = contents.frame.iloc[rows].reindex(columns=others, fill_value=0)
        features = pd.DataFrame(chosen[rows].toarray(), columns=stored)
        frame = pd.concat([features, rest.reset_index(drop=True)], axis=1)
        yield replace(contents, frame=frame, original=columns_of(frame), matrix=None)


def libsvm_bytes(output: Output) -> bytes:
    """Features that came from such a file keep their indexes. Others are counted from 1."""
    from sklearn.datasets import dump_svmlight_file

    values = output.values
    unfit = [
        name for name, column in values.items() if column.dtype.kind not in "biuf" or column.hasnans
    ]
    if unfit or output.target is None:
        lack = (
            f"{listing(unfit)} has text or missing values"
            if unfit
            else "there is no target, or several"
        )
        raise InputError(
            f"A LIBSVM file holds a numeric target and numbers, but {lack}. Write a .csv or "
            ".parquet file instead."
        )
    features = values.drop(columns=[output.target, "qid"], errors="ignore")
    is_indexed = all(map(_FEATURE.fullmatch, features))
    indexes = np.array([int(n[1:]) if is_indexed else at for at, n in enumerate(features, 1)], int)
    found = sparse.coo_array(features.to_numpy(np.float64))
    places = (found.row.astype(np.int32), indexes[found.col].astype(np.int32))
    matrix = sparse.csr_array((found.data, places), (len(values), indexes.max(initial=0) + 1))
    stream = io.BytesIO()
    queries = values["qid"].to_numpy(np.int64) if "qid" in values else None
    dump_svmlight_file(matrix, values[output.target].to_numpy(np.float64), stream, query_id=queries)
    return stream.getvalue()
