import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

from tamiz.data.validation import make_table
from tamiz.io import ReadOptions, read_file
from tamiz.utils.errors import InputError
from tests.writing import write_columns

TYPES = pa.table(
    {
        "id": [2**60 + 1, None],
        "price": [Decimal("1.50"), Decimal("2.25")],
        "day": [datetime.date(2024, 1, 2), None],
        "moment": pa.array([0, 3600], pa.timestamp("ms", "Europe/Madrid")),
        "flag": [True, None],
        "kind": pa.array(["b", "a"]).dictionary_encode(),
        "code": ["007", "012"],
    }
)


def test_row_labels_never_become_the_target(read, mixed):
    labelled = mixed.set_axis([9, 3, 5, 1, 2])
    source = read(labelled.to_parquet())
    assert_frame_equal(source.frame, mixed)
    assert "row labels" in source.notes[0]
    assert_frame_equal(read(mixed.set_index("name").to_parquet()).frame, mixed)


def test_types_are_read_and_written_back_unchanged(tmp_path):
    pq.write_table(TYPES, tmp_path / "in.parquet")
    source = read_file(tmp_path / "in.parquet")
    assert source.frame["price"].tolist() == [1.5, 2.25]
    assert source.frame["day"][0] == pd.Timestamp("2024-01-02")
    assert source.frame["moment"][0] == pd.Timestamp("1970-01-01")
    assert list(source.frame["kind"].cat.categories) == ["b", "a"]
    write_columns(source, TYPES.column_names, tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet").to_pydict() == TYPES.to_pydict()


@pytest.mark.parametrize("suffix", ["csv", "arff", "xlsx"])
def test_types_reach_the_other_formats(tmp_path, suffix):
    pq.write_table(TYPES, tmp_path / "in.parquet")
    source = read_file(tmp_path / "in.parquet")
    write_columns(source, TYPES.column_names, tmp_path / f"out.{suffix}")
    copy = read_file(tmp_path / f"out.{suffix}", ReadOptions(nominal=["id", "code"])).frame
    assert (copy["id"][0], copy["code"][0]) == (str(2**60 + 1), "007")
    for name in ("price", "day", "moment"):
        assert copy[name].dropna().tolist() == source.frame[name].dropna().tolist()


def test_lists_must_be_left_out(read):
    data = pd.DataFrame({"tags": [[1], [2, 3]], "x": [1, 2]}).to_parquet()
    with pytest.raises(InputError, match=r"'tags' holds list.*`ignore`"):
        read(data)
    assert read(data, ignore="tags").frame["x"].tolist() == [1, 2]


def test_int96_times_do_not_wrap_around(tmp_path):
    moments = [datetime.datetime(9999, 12, 31), datetime.datetime(1500, 1, 1)]
    table = pa.table({"t": moments})
    pq.write_table(table, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True)
    assert read_file(tmp_path / "t.parquet").frame["t"].tolist() == moments


def test_a_named_range_index_is_a_column_and_dasks_is_not(read):
    frame = pd.DataFrame({"x": [1.5, 2.5]}, pd.RangeIndex(2000, 2010, 5, name="year"))
    assert read(frame.to_parquet()).frame.to_dict("list") == {"year": [2000, 2005], "x": [1.5, 2.5]}
    assert list(read(frame.rename_axis("__null_dask_index__").to_parquet(index=True)).frame) == [
        "x"
    ]
    assert list(read(frame.rename_axis("__null_dask_index__").to_parquet()).frame) == ["x"]


def test_integer_categories_stay_labels(read, tmp_path):
    source = read(
        pd.DataFrame({"zone": pd.Categorical([10, 2, None]), "x": [1, 2, 3]}).to_parquet()
    )
    write_columns(source, ["zone", "x"], tmp_path / "out.parquet")
    for own in (source, read_file(tmp_path / "out.parquet")):
        assert list(own.frame["zone"].cat.categories) == ["2", "10"]
        assert own.frame["zone"].cat.codes.tolist() == [1, 0, -1]
    assert pd.read_parquet(tmp_path / "out.parquet")["x"].tolist() == [1, 2, 3]


def test_a_folder_is_one_table_in_the_order_of_its_parts(tmp_path):
    for number in range(12):
        part = pa.table({"x": [number + 0.5 if number == 11 else number], "y": ["a"]})
        pq.write_table(part, tmp_path / f"part.{number}.parquet")
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "README.txt").write_text("Twelve parts")
    assert read_file(tmp_path).frame["x"].tolist() == [*range(11), 11.5]
    pq.write_table(pa.table({"x": [1], "z": [2]}), tmp_path / "other.parquet")
    with pytest.raises(InputError, match=r"not parts of one table.*'y', 'z'"):
        read_file(tmp_path)


def test_the_keys_of_a_partitioned_folder_are_columns(tmp_path):
    frame = pd.DataFrame({"x": [1.5, 2.5, 3.5], "year": [2023, 2023, 2024], "y": list("aab")})
    frame.to_parquet(tmp_path / "table", partition_cols=["year", "y"])
    found = read_file(tmp_path / "table").frame
    assert list(found.to_dict("list").items()) == list(frame.to_dict("list").items())


def test_keys_with_leading_zeros_are_labels_as_spelt(tmp_path):
    frame = pd.DataFrame({"x": [1.5, 2.5, 3.5], "zip": ["01", "1", "00501"], "town": "a/b c"})
    frame.to_parquet(tmp_path / "table", partition_cols=["zip", "town"])
    source = read_file(tmp_path / "table")
    assert source.frame.to_dict("list") == frame.to_dict("list")
    write_columns(source, ["zip"], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "zip\n01\n1\n00501\n"


def test_so_are_those_that_the_files_hold_too(tmp_path):
    pl.DataFrame({"zip": ["01", "1"], "x": [1, 2]}).write_parquet(tmp_path, partition_by="zip")
    assert read_file(tmp_path).frame["zip"].tolist() == ["01", "1"]


def test_a_folder_that_polars_partitioned_by_a_whole_number(tmp_path):
    columns = {"x": [1.5, 2.5, 3.5], "year": [2023, 2024, None]}
    pl.DataFrame(columns).write_parquet(tmp_path / "table", partition_by="year")
    assert_frame_equal(read_file(tmp_path / "table").frame, pd.DataFrame(columns))


@pytest.mark.parametrize("named", [".", "table", "table/year=2024"])
@pytest.mark.parametrize(
    ("program", "log"),
    [
        ("Delta Lake", "_delta_log/0.json"),
        ("Iceberg", "metadata/v1.metadata.json"),
        ("Hudi", ".hoodie/hoodie.properties"),
    ],
)
def test_a_table_that_keeps_its_deleted_rows_is_refused(tmp_path, program, log, named):
    pd.DataFrame({"x": [1], "year": [2024]}).to_parquet(tmp_path / "table", partition_cols=["year"])
    (tmp_path / "table" / log).parent.mkdir()
    (tmp_path / "table" / log).touch()
    with pytest.raises(InputError, match=f"table is an? {program} table"):
        read_file(tmp_path / named)


def test_numbers_are_written_back_with_their_types_and_missing_values(tmp_path):
    columns = {
        "single": pa.array([0.1, None], pa.float32()),
        "nan": pa.array([float("nan"), None]),
        "no null": pa.array([float("nan"), 1]),
        "small": pa.array([1, 2], pa.uint8()),
    }
    pq.write_table(pa.table(columns), tmp_path / "in.parquet")
    write_columns(read_file(tmp_path / "in.parquet"), list(columns), tmp_path / "out.parquet")
    written = pq.read_table(tmp_path / "out.parquet")
    assert written.schema.types == [column.type for column in columns.values()]
    assert [column.null_count for column in written.columns] == [1, 1, 0, 0]


def test_a_table_of_numbers_is_held_once_from_the_file_to_the_fit(tmp_path):
    values = np.random.default_rng(0).random((20_000, 10), np.float32)
    pd.DataFrame(values).add_prefix("x").assign(y=values[:, 0] > 0.5).to_parquet(tmp_path / "t")
    before = pa.total_allocated_bytes()
    source = read_file(tmp_path / "t")
    assert pa.total_allocated_bytes() - before < 1.5 * values.nbytes
    X = source.features(["y"])
    assert np.shares_memory(make_table(X, source.frame["y"]).matrix, X["x0"].to_numpy())
