"""Read and write Parquet files."""

from collections.abc import Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tamiz.io.base import Contents, Place, check_bytes, check_cells
from tamiz.utils.errors import InputError


def read_parquet(data: bytes) -> Contents:
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        about = file.metadata
        check_cells(about.num_rows, about.num_columns)
        check_bytes(sum(about.row_group(g).total_byte_size for g in range(about.num_row_groups)))
        table = file.read()
        table.validate(full=True)
        return _contents(table)
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"Cannot read the file as Parquet ({cause}). Save it again.") from error


def _contents(table: pa.Table) -> Contents:
    # pandas stores its row labels after the columns, where they would pass for the target.
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    names = {at: name for at, name in enumerate(table.column_names) if name in index}
    notes = ["Skipped the row labels that pandas stored."] if any(map(_is_unnamed, index)) else []
    names |= dict(enumerate(table.column_names))
    names = {column: name for column, name in names.items() if not _is_unnamed(name)}
    if not table.num_rows or not names:
        raise InputError("The file has no rows of data.")
    faults = {
        column: f"Column {name!r} holds {table.field(column).type}, not single numbers, dates or "
        "labels. Leave it out with `ignore`."
        for column, name in names.items()
        if pa.types.is_nested(table.field(column).type) or _is_binary(table.field(column).type)
    }

    def original(columns: Sequence[int]) -> pd.DataFrame:
        chosen = table.select(list(columns))
        frame = chosen.to_pandas(ignore_metadata=True, types_mapper=_unless_categorical)
        return frame.set_axis(list(columns), axis=1)

    plain = pa.table({str(column): _plain(table.column(column)) for column in names})
    frame = plain.to_pandas(date_as_object=False).set_axis(list(names), axis=1)
    return Contents(
        frame, names, original, lambda row: Place("row", row + 1), notes, faults, typed=True
    )


def parquet_bytes(frame: pd.DataFrame) -> bytes:
    # Without pandas' own description, other programs read the columns in their usual types.
    table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
    stream = pa.BufferOutputStream()
    pq.write_table(table, stream)
    return bytes(stream.getvalue())


def _is_unnamed(index: object) -> bool:
    return isinstance(index, str) and index.startswith("__index_level_")


def _is_binary(kind: pa.DataType) -> bool:
    return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind))


def _unless_categorical(kind: pa.DataType) -> pd.ArrowDtype | None:
    return None if pa.types.is_dictionary(kind) else pd.ArrowDtype(kind)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Decimals as floats, and moments in UTC with no zone, as the other formats give them."""
    if pa.types.is_decimal(column.type):
        return column.cast(pa.float64())
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.timestamp(column.type.unit))
    return column
