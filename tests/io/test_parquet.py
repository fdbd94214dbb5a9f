import datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

from tamiz.io import ReadOptions, read_file
from tamiz.utils.errors import InputError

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
    source.write(TYPES.column_names, tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet").to_pydict() == TYPES.to_pydict()


@pytest.mark.parametrize("suffix", ["csv", "arff", "xlsx"])
def test_types_reach_the_other_formats(tmp_path, suffix):
    pq.write_table(TYPES, tmp_path / "in.parquet")
    source = read_file(tmp_path / "in.parquet")
    source.write(TYPES.column_names, tmp_path / f"out.{suffix}")
    copy = read_file(tmp_path / f"out.{suffix}", ReadOptions(nominal=["id", "code"])).frame
    assert (copy["id"][0], copy["code"][0]) == (str(2**60 + 1), "007")
    for name in ("price", "day", "moment"):
        assert copy[name].dropna().tolist() == source.frame[name].dropna().tolist()


def test_lists_must_be_left_out(read):
    data = pd.DataFrame({"tags": [[1], [2, 3]], "x": [1, 2]}).to_parquet()
    with pytest.raises(InputError, match=r"'tags' holds list.*`ignore`"):
        read(data)
    assert read(data, ignore="tags").frame["x"].tolist() == [1, 2]
