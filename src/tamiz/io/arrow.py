"""The contents of a file whose columns have types, from an Arrow table."""

from collections.abc import Callable, Collection, Mapping, Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tamiz.io.base import Contents, Place, row_place
from tamiz.utils.errors import InputError


def typed_contents(
    columns: Mapping[int, pa.ChunkedArray],
    names: dict[int, str],
    notes: Sequence[str] = (),
    categorical: Collection[int] = (),
    place: Callable[[int], Place] = row_place,
) -> Contents:
    """`columns` may be only some of those in `names`. The `categorical` ones hold labels."""
    if not columns or not len(next(iter(columns.values()))):
        raise InputError("The file has no rows of data.")
    stored = {
        at: _as_labels(column) if at in categorical else column for at, column in columns.items()
    }
    faults = {
        at: f"Column {names[at]!r} holds {column.type}, not single numbers, dates or labels. Leave "
        "it out with `ignore`."
        for at, column in stored.items()
        if pa.types.is_nested(column.type) or _is_binary(column.type)
    }

    plain = pa.table({str(at): _plain(column) for at, column in stored.items()})
    frame = plain.to_pandas(date_as_object=False).set_axis(list(stored), axis=1)
    # Numbers are most of a large table, and are not held twice.
    apart = {at: column for at, column in stored.items() if not _is_intact_in_pandas(column)}
    with_nulls = {at for at, column in stored.items() if column.null_count}

    def original(chosen: Sequence[int]) -> pd.DataFrame:
        found = [
            apart[at] if at in apart else pa.array(frame[at], from_pandas=at in with_nulls)
            for at in chosen
        ]
        table = pa.table(found, list(map(str, chosen)))
        return table.to_pandas(types_mapper=_unless_categorical).set_axis(list(chosen), axis=1)

    return Contents(frame, names, original, place, list(notes), faults, typed=True)


def _is_intact_in_pandas(column: pa.ChunkedArray) -> bool:
    """pandas makes floats of integers beside a missing value, and has one mark for it and NaN."""
    if pa.types.is_float32(column.type) or pa.types.is_float64(column.type):
        return not column.null_count or not pc.any(pc.is_nan(column)).as_py()
    return pa.types.is_integer(column.type) and not column.null_count


def _as_labels(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        return column
    labels = column.unique().drop_null().sort()
    codes = pc.index_in(column, labels).combine_chunks()
    return pa.chunked_array([pa.DictionaryArray.from_arrays(codes, labels)])


def _is_binary(kind: pa.DataType) -> bool:
    checks = (pa.types.is_binary, pa.types.is_large_binary, pa.types.is_binary_view)
    return any(check(kind) for check in checks)


def _unless_categorical(kind: pa.DataType) -> pd.ArrowDtype | None:
    return None if pa.types.is_dictionary(kind) else pd.ArrowDtype(kind)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Decimals as floats, moments in UTC with no zone, and times of day as durations."""
    if pa.types.is_decimal(column.type):
        return column.cast(pa.float64())
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.timestamp(column.type.unit))
    if pa.types.is_time(column.type):
        return column.cast(pa.time64("ns")).cast(pa.int64()).cast(pa.duration("ns"))
    return column
