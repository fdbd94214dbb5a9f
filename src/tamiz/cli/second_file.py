"""A second file, read as the first one was: later rows, or those set aside for a test."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tamiz.cli.dataset import Dataset, read_dataset, read_options
from tamiz.cli.options import Reading
from tamiz.data.frames import NamedSparse
from tamiz.data.sampling import usual_size
from tamiz.io import Source
from tamiz.io.base import Contents
from tamiz.io.read import Reader, first_rows
from tamiz.utils.errors import InputError, listing, warn

# Stands for an ARFF file's row weights among its columns, whose names are all text.
_FILE_WEIGHTS = 0


def read_test(path: str | None, dataset: Dataset, reading: Reading) -> Any:
    """The argument `test` of `tamiz.assess`: the file's rows that have a target."""
    if path is None:
        return None
    try:
        read = _dense_test if dataset.source.matrix is None else _sparse_test
        return read(path, dataset, reading)
    except InputError as error:
        raise InputError(f"In the test file {path}: {error}") from error


def _dense_test(path: str, dataset: Dataset, reading: Reading) -> tuple[Any, Any, dict[str, Any]]:
    frame, notes = read_like(dataset.source, path, reading, with_weights=True)
    assert dataset.y is not None
    target = dataset.targets
    columns = {
        parameter: given.name
        for parameter, given in dataset.rows.items()
        if given is not None and given.name is not None
    }
    needed = [*dataset.X.columns, *target, *columns.values()]
    if missing := listing(name for name in dict.fromkeys(needed) if name not in frame):
        raise InputError(f"It has no column {missing}, which {dataset.source.path} has.")
    if n_missing := int((is_missing := frame[target].isna().all(axis=1)).sum()):
        notes.append(f"Dropped {n_missing:,} row(s) in which the target is missing.")
        frame = frame[~is_missing]
    for note in notes:
        warn(f"In the test file: {note}")
    rows = {parameter: frame[name] for parameter, name in columns.items()}
    if _FILE_WEIGHTS in frame and not dataset.roles.no_weights:
        rows.setdefault("sample_weight", frame[_FILE_WEIGHTS])
    elif dataset.weights is not None:
        rows.setdefault("sample_weight", np.ones(len(frame)))
    return frame[dataset.X.columns], dataset.source.y_in(frame, target, dataset.roles.event), rows


def _sparse_test(path: str, dataset: Dataset, reading: Reading) -> tuple[Any, Any, dict[str, Any]]:
    """Read a sparse test file. A feature beyond a LIBSVM file's largest index is zero in every
    row."""
    test = read_dataset(path, dataset.roles, reading)
    X, names = test.X, dataset.X.columns
    if test.source.matrix is not None and not test.source.annotations:
        absent = names.difference(X.columns)
        zeros = sparse.csr_array((X.shape[0], len(absent)))
        X = NamedSparse.of(sparse.hstack([X, zeros], "csr"), [*X.columns, *absent])
    return X, test.y, test.rows


def read_like(
    old: Source, path: str, reading: Reading, with_weights: bool = False
) -> tuple[pd.DataFrame, list[str]]:
    """The columns that the new file shares with the old one, read as the same kinds; and notes."""
    reader = Reader(path, read_options(replace(reading, ignore=None, nominal=None)))
    table = reader.whole_or_stream()
    present = dict.fromkeys(first_rows(table).names.values())
    if not (names := [name for name in old.frame if name in present]):
        raise InputError(
            f"The files share no column. {old.path} has {listing(old.frame)}, and {path} has "
            f"{listing(present)}."
        )
    kinds = old.kinds(names)
    labelled = [name for name, kind in kinds.items() if kind.held == "labels"]
    reader.options = replace(reader.options, nominal=labelled)
    kinds = {name: replace(kind, labels=None) for name, kind in kinds.items()}
    most = reading.sample or (None if isinstance(table, Contents) else usual_size(len(names)))
    blocks = reader.blocks(table, names, [], kinds, f"in {old.path}")
    frame, notes = _sample(blocks, most)
    if not with_weights:
        frame = frame.drop(columns=[_FILE_WEIGHTS], errors="ignore")
    if added := listing(name for name in present if name not in old.names):
        notes.append(f"Only in the new table: {added}.")
    return frame, notes


def _sample(blocks: Iterable[Source], most: int | None) -> tuple[pd.DataFrame, list[str]]:
    """All rows, or so many at random, in their order: those that draw the least numbers."""
    random, draws, n_rows = np.random.default_rng(0), np.empty(0), 0
    frame, notes = None, list[str]()
    for block in blocks:
        notes, n_rows = notes or list(block.notes), n_rows + len(block.frame)
        if block.weights is not None:
            block.frame[_FILE_WEIGHTS] = block.weights
        frame = pd.concat([frame, block.frame], ignore_index=True)
        draws = np.append(draws, random.random(len(block.frame)))
        kept = np.sort(np.argsort(draws)[:most])
        frame, draws = frame.iloc[kept], draws[kept]
    if len(draws) < n_rows:
        notes.append(f"Used a sample of {len(draws):,} of the new file's {n_rows:,} rows.")
    return pd.DataFrame(frame), notes
