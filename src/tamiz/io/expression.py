"""Expression tables: features in the rows, and the samples' labels in a second file."""

import csv
import io
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from tamiz.io.base import Contents, Place, ReadOptions, tidy
from tamiz.io.header import is_invented, tell_apart
from tamiz.io.rows import Rows
from tamiz.utils.errors import InputError, listing, warn

_SAMPLE = "sample"


def _words(contents: Contents, columns: Sequence[int]) -> pd.DataFrame:
    """Some columns as text, with a missing value as an empty cell."""
    found = contents.original(columns)
    if (found.dtypes == np.dtype(object)).all():
        return found
    return found.astype(object).map(str, na_action="ignore").where(found.notna(), "").astype(object)


def _names_in(contents: Contents, column: int) -> pd.Index:
    return pd.Index([tidy(word) for word in _words(contents, [column])[column]], dtype=object)


def without_annotations(contents: Contents, labels: Contents) -> Contents:
    """Before `transposed`, drop the columns that describe the features, such as their chromosome.

    They show by holding text and having no label. A numeric one, such as a gene's length, cannot
    be told from a sample with no label, so all columns without one then go.
    """
    samples = {name for at in labels.names for name in _names_in(labels, at)}
    _, *columns = contents.names
    has_text = {at: kind.kind == "O" for at, kind in contents.frame.dtypes[columns].items()}
    labelled = [at for at in columns if contents.names[at] in samples]
    others = [at for at in columns if contents.names[at] not in samples]
    if not any(map(has_text.get, others)) or all(map(has_text.get, labelled)):
        return contents
    note = (
        "Skipped the columns that have no label, as annotations of the features: "
        f"{listing((contents.names[at] for at in others), 10)}."
    )
    names = {at: name for at, name in contents.names.items() if at not in others}
    return replace(contents, names=names, notes=[*contents.notes, note])


def transposed(contents: Contents, options: ReadOptions) -> Contents:
    """The first column names the features. The header becomes the hidden column ``sample``."""
    first, *others = contents.names
    if not others:
        raise InputError("With `transpose=True`, the names need a column of values beside them.")
    for column in others:
        if column in contents.faults:
            raise InputError(contents.faults[column])
    samples = [contents.names[column] for column in others]
    given = [name or f"column{at}" for at, name in enumerate(_names_in(contents, first), 2)]
    title = _SAMPLE
    while title in given:
        title += "_"
    values = contents.frame[others]

    def original(columns: Sequence[int]) -> pd.DataFrame:
        found = [pd.Series(samples, dtype=object, name=0)]
        if features := [column for column in columns if column]:
            cells = contents.original(others).iloc[[column - 1 for column in features]].T
            cells = cells.infer_objects() if contents.typed else cells
            found.append(cells.set_axis(features, axis=1).reset_index(drop=True))
        return pd.concat(found, axis=1)[list(columns)]

    if all(dtype.kind in "iuf" for dtype in values.dtypes):
        numbers = pd.DataFrame(values.to_numpy().T, columns=range(1, len(given) + 1))
        frame = pd.concat([pd.Series(samples, name=0), numbers], axis=1)
    else:  # A row of labels has made text of every column, so the cells are parsed again.
        text = io.StringIO()
        cells = np.column_stack([np.array(samples, object), _words(contents, others).to_numpy().T])
        csv.writer(text, delimiter="\t", lineterminator="\n").writerows(cells.tolist())
        rows = Rows.of_lines(text.getvalue().encode(), "\t", len(given) + 1, 1, options)
        frame, original = rows.read(contents.decimal), rows.spelled
    turned = Contents(
        frame,
        dict(enumerate([title, *given])),
        original,
        lambda row: Place("column", others[row] + 1),
        [note for note in contents.notes if "row names" not in note],
        decimal=contents.decimal,
        sep=contents.sep,
        hidden={0},
    )
    return tell_apart(turned)


def with_labels(contents: Contents, labels: Contents, path: str) -> Contents:
    """Add the columns of a second file, whose rows are found by the samples' names."""
    our_key, their_key = _keys(contents, labels)
    ours, theirs = _names_in(contents, our_key), _names_in(labels, their_key)
    if not theirs.is_unique:
        raise InputError(
            f"{path} has more than one row for the sample {listing(theirs[theirs.duplicated()])}. "
            "Keep one row for each."
        )
    rows = theirs.get_indexer(ours)
    if (rows < 0).all():
        raise InputError(
            f"No sample of the table ({listing(ours, 3)}) is in {path} ({listing(theirs, 3)}). "
            "Both need a column of the same names. If the samples are the table's columns, use "
            "`transpose=True`."
        )
    if unlabelled := listing(ours[rows < 0].unique(), 10):
        warn(f"These samples are not in {path}, and so have no labels: {unlabelled}.")
    if unused := listing(theirs[~theirs.isin(ours)], 10):
        warn(f"These samples are in {path}, but not in the table: {unused}.")
    offset = max(contents.names) + 1
    added = [column for column in labels.names if column not in {their_key, *labels.hidden}]
    if not added:
        raise InputError(f"{path} has no column of labels beside the samples' names.")

    def aligned(frame: pd.DataFrame) -> pd.DataFrame:
        return frame.reindex(rows).reset_index(drop=True).rename(columns=lambda at: at + offset)

    def original(columns: Sequence[int]) -> pd.DataFrame:
        early = [at for at in columns if at < offset]
        other = [at for at in columns if at >= offset]
        found = [contents.original(early)] if early else []
        if other:
            words = aligned(labels.original([at - offset for at in other]))
            found.append(words if labels.typed else words.where(words.notna(), ""))
        return pd.concat(found, axis=1)[list(columns)]

    def place(row: int) -> Place:
        return Place(f"{path}'s {labels.place(rows[row]).unit}", labels.place(rows[row]).number)

    joined = replace(
        contents,
        frame=pd.concat([contents.frame, aligned(labels.frame[added])], axis=1),
        names=contents.names | {at + offset: labels.names[at] for at in added},
        original=original,
        notes=[*contents.notes, f"Joined {listing(labels.names[at] for at in added)} from {path}."],
        faults=contents.faults | {at + offset: why for at, why in labels.faults.items()},
        padded=contents.padded | {at + offset: cell for at, cell in labels.padded.items()},
        hidden=contents.hidden | ({our_key} if ours.is_unique else set()),
        places=dict.fromkeys((at + offset for at in added), place),
    )
    return tell_apart(joined)


def _keys(contents: Contents, labels: Contents) -> tuple[int, int]:
    """The columns with the samples' names: the first ones, unless others match better."""
    first, theirs = next(iter(contents.names)), {name: at for at, name in labels.names.items()}
    pairs = [(first, at) for at in labels.names]
    pairs[1:1] = [
        (at, theirs[name])
        for at, name in contents.names.items()
        if name in theirs and not is_invented(name)
    ]
    names = {at: _names_in(contents, at) for at in dict(pairs)}

    def n_matched(pair: tuple[int, int]) -> int:
        found = _names_in(labels, pair[1])
        return int(found[~found.duplicated(keep=False)].isin(names[pair[0]]).sum())

    return max(pairs, key=n_matched)
