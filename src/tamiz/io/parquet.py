"""Read a Parquet file or a folder of them, whole or in blocks, and write one."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tamiz.data.frames import without_views
from tamiz.io.arrow import typed_contents
from tamiz.io.base import Contents, Output, block_bytes, check_bytes, check_cells, row_place, tidy
from tamiz.io.numbers import leading_zero
from tamiz.io.parquet_folder import Keys, folder_files
from tamiz.utils.errors import InputError, listing

MARK = b"PAR1\x15"
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
_BUFFER_BYTES = 1 << 16


@contextmanager
def _reporting(what: object = "the file") -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"Cannot read {what} as Parquet ({cause}). Save it again.") from error


class _Part:
    """One file. `added` has the columns that its metadata or its folder's name stands for."""

    def __init__(self, source: str | bytes, keys: Keys) -> None:
        self._source = source
        self.name = source if isinstance(source, str) else "the file"
        with _reporting(self.name), self._open() as file:
            about, schema = file.metadata, file.schema_arrow
            self.n_rows = about.num_rows
            groups = map(about.row_group, range(about.num_row_groups))
            self.n_bytes = sum(group.total_byte_size for group in groups)
            self.described = schema.pandas_metadata or {}
        self.added: dict[str, Callable[[int, int], Any]] = {}
        for index in self.described.get("index_columns", []):
            if isinstance(index, dict) and index.get("name") is not None:
                self.added[str(index["name"])] = partial(_counted, index["start"], index["step"])
        self.added |= {name: partial(_repeated, value) for name, value in keys.items()}
        self.added = {name: make for name, make in self.added.items() if name not in schema.names}
        self.fields = [pa.field(name, make(0, 0).type) for name, make in self.added.items()]
        self.fields += [without_views(field) for field in schema]

    def _open(self) -> pq.ParquetFile:
        source = self._source if isinstance(self._source, str) else pa.BufferReader(self._source)
        # In nanoseconds, the INT96 times of Spark and Hive wrap around outside 1677 to 2262.
        return pq.ParquetFile(
            source, coerce_int96_timestamp_unit="us", buffer_size=_BUFFER_BYTES, pre_buffer=False
        )

    def tables(self, names: Sequence[str] | None, n_rows: int | None) -> Iterator[pa.Table]:
        """All columns or some, in one table or in blocks of rows."""
        stored = names and [name for name in names if name not in self.added]
        with _reporting(self.name), self._open() as file:
            start = 0
            for rows in (
                file.iter_batches(n_rows, columns=stored) if n_rows else [file.read(stored)]
            ):
                rows.validate(full=True)
                added = [make(start, rows.num_rows) for make in self.added.values()]
                yield pa.table([*added, *rows.columns], [*self.added, *rows.schema.names])
                start += rows.num_rows


def _counted(first: int, step: int, start: int, n_rows: int) -> pa.Array:
    return pa.array(first + step * np.arange(start, start + n_rows))


def _repeated(value: Any, start: int, n_rows: int) -> pa.Array:
    return pa.repeat(value, n_rows)


class ParquetStream:
    """A file, by its path or bytes, or a folder of files with the same columns."""

    def __init__(self, source: str | bytes) -> None:
        is_folder = isinstance(source, str) and os.path.isdir(source)
        with _reporting("the folder"):
            files: Mapping[Any, Keys] = folder_files(str(source)) if is_folder else {source: {}}
        parts = [_Part(file, keys) for file, keys in files.items()]
        self._parts = [part for part in parts if part.n_rows]
        if not self._parts:
            raise InputError("The file has no rows of data.")
        self._fields, described = _common_fields(self._parts), self._parts[0].described
        stored = [field.name for field in self._fields]
        # pandas stores its row labels after the columns, where they would pass for the target.
        index = described.get("index_columns", [])
        order = [entry if isinstance(entry, str) else str(entry.get("name")) for entry in index]
        order += [entry.get("field_name") for entry in described.get("columns", [])]
        turns = {name: turn for turn, name in reversed(list(enumerate(order)))}
        if not turns.keys() >= set(stored):
            turns = dict.fromkeys(order[: len(index)], -1)
        named = [at for at, name in enumerate(stored) if not _UNNAMED_INDEX.fullmatch(name)]
        self.names = {
            at: stored[at] for at in sorted(named, key=lambda at: turns.get(stored[at], 0))
        }
        self._notes = ["Skipped the row labels that pandas stored."] * (len(named) < len(stored))
        # Parquet itself remembers categories only where they are text.
        labelled = {
            entry.get("field_name")
            for entry in described.get("columns", [])
            if entry.get("pandas_type") == "categorical"
        }
        self._categorical = {at for at, name in self.names.items() if name in labelled}
        padded = {
            name
            for keys in files.values()
            for name, key in keys.items()
            if leading_zero([str(key)])
        }
        self._codes = {
            at
            for at, field in enumerate(self._fields)
            if field.name in padded and field.type in (pa.string(), pa.large_string())
        }

    def whole(self) -> Contents:
        check_cells(sum(part.n_rows for part in self._parts), len(self._fields))
        check_bytes(sum(part.n_bytes for part in self._parts))
        contents = self._contents(pa.concat_tables(self._tables(list(self.names), None)), row_place)
        pa.default_memory_pool().release_unused()  # NumPy cannot use what Arrow has freed.
        return contents

    @cached_property
    def first(self) -> Contents:
        return next(self.blocks(list(self.names)))

    def blocks(self, columns: Sequence[int], whole_rows: bool = False) -> Iterator[Contents]:
        widest = max(part.n_bytes // part.n_rows for part in self._parts)
        n_rows = max(block_bytes() // max(8 * len(self._fields), widest), 1)
        start = 0
        for table in self._tables(list(self.names if whole_rows else columns), n_rows):
            numbers = np.arange(start, start + table.num_rows)
            contents = self._contents(
                table.select(list(map(str, columns))), partial(_place_among, numbers)
            )
            contents.unparsed = partial(table.append_column, "row", pa.array(numbers))
            yield contents
            start += table.num_rows

    def parsed(self, unparsed: pa.Table) -> Contents:
        place = partial(_place_among, unparsed["row"].to_numpy())
        return self._contents(unparsed.drop_columns("row"), place)

    def _tables(self, columns: list[int], n_rows: int | None) -> Iterator[pa.Table]:
        """Tables of the same types, whose columns are named by position."""
        fields = [self._fields[at] for at in columns]
        # A repeated name is in a single file, whose columns are then found by position.
        is_unique = len({field.name for field in self._fields}) == len(self._fields)
        for part in self._parts:
            names = [field.name for field in fields] if is_unique else None
            for table in part.tables(names, n_rows):
                found = table.select(names or columns).columns
                with _reporting(part.name):
                    typed = [
                        column if column.type == field.type else column.cast(field.type)
                        for column, field in zip(found, fields, strict=True)
                    ]
                yield pa.table(typed, list(map(str, columns)))

    def _contents(self, table: pa.Table, place: Any) -> Contents:
        columns = dict(zip(map(int, table.column_names), table.columns, strict=True))
        with _reporting():
            contents = typed_contents(
                columns, dict(self.names), self._notes, self._categorical, place
            )
        return replace(contents, codes=self._codes)


def _place_among(numbers: Any, row: int) -> Any:
    return row_place(int(numbers[row]))


def _common_fields(parts: list[_Part]) -> list[pa.Field]:
    first, *others = parts
    if not others:
        return first.fields
    names = {field.name for field in first.fields}
    for part in others:
        if odd := listing(sorted(names ^ {field.name for field in part.fields})):
            raise InputError(
                f"{first.name} and {part.name} are not parts of one table: only one has the "
                f"column {odd}. Name one file, or move the other out of the folder."
            )
    with _reporting("the folder's files"):
        schemas = [pa.schema(part.fields) for part in parts]
        return list(pa.unify_schemas(schemas, promote_options="permissive"))


def write_parquet(outputs: Callable[[], Iterable[Output]], path: Path) -> None:
    """Write the blocks, and start again if one needs a wider type, such as text for ``007``."""
    schema = None
    while True:
        writer, fits = None, True
        with ExitStack() as stack:
            for output in outputs():
                table = pa.Table.from_pandas(output.values, preserve_index=False)
                wider = _widened(schema, table)
                fits, schema = fits and (writer is None or wider == schema), wider
                if fits:
                    writer = writer or stack.enter_context(pq.ParquetWriter(path, schema))
                    writer.write_table(_in_types(table, output, schema))
        if fits:
            return


def _widened(schema: pa.Schema | None, table: pa.Table) -> pa.Schema:
    fields = []
    for at, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type):
            field = field.with_type(pa.dictionary(pa.int32(), field.type.value_type))
        if schema is not None and table[at].null_count == len(table):
            field = schema.field(at)
        elif schema is not None and field != schema.field(at):
            pair = [pa.schema([schema.field(at)]), pa.schema([field])]
            try:
                field = pa.unify_schemas(pair, promote_options="permissive").field(0)
            except pa.ArrowTypeError:
                field = field.with_type(pa.large_string())
        fields.append(field)
    # Of pandas' description only the categories stay, so that other columns get the usual types.
    described = table.schema.pandas_metadata
    labelled = [entry for entry in described["columns"] if entry["pandas_type"] == "categorical"]
    about = json.dumps(described | {"columns": labelled})
    return pa.schema(fields, {"pandas": about} if labelled else None)


def _in_types(table: pa.Table, output: Output, schema: pa.Schema) -> pa.Table:
    columns = []
    for column, field in zip(table.columns, schema, strict=True):
        is_respelled = column.type != field.type == pa.large_string()
        if column.null_count == len(column):
            column = pa.nulls(len(column), field.type)
        elif is_respelled and field.name in output.spelled:
            words = output.spelled[field.name].map(tidy).where(pd.notna(output.values[field.name]))
            column = pa.array(words, from_pandas=True)
        columns.append(column.cast(field.type))
    return pa.table(columns, schema=schema)
