import errno
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

from tamiz.io import ReadOptions, check_output, read_file
from tamiz.io.base import Output
from tamiz.io.write import write
from tamiz.utils.errors import InputError, TamizWarning
from tests.writing import write_columns, write_frame

SUFFIXES = ["csv", "tsv", "csv.gz", "arff", "arff.gz", "parquet", "XLSX"]
SPELLED = "code,price,=sum,skip\n007,1.50,=1+1,a\n012,NA,http://x.example,b\n"


@pytest.mark.parametrize("first", SUFFIXES)
@pytest.mark.parametrize("second", ["tsv", "arff", "parquet", "xlsx"])
def test_any_format_converts_to_any_other(tmp_path, mixed, first, second):
    write_frame(mixed, tmp_path / f"a.{first}")
    write_columns(read_file(tmp_path / f"a.{first}"), list(mixed), tmp_path / f"b.{second}")
    frame = read_file(tmp_path / f"b.{second}").frame
    assert_frame_equal(frame.astype(mixed.dtypes), mixed)
    assert frame["visit"].dtype.kind == "M"


def test_values_stay_as_they_were(read, tmp_path):
    source, chosen = read(SPELLED), ["price", "code", "=sum"]
    for suffix in ("csv", "arff", "parquet", "xlsx"):
        write_columns(source, chosen, tmp_path / f"out.{suffix}")
    text = "price,code,=sum\n1.50,007,=1+1\nNA,012,http://x.example\n"
    assert (tmp_path / "out.csv").read_text() == text
    assert "\n1.50,007,=1+1\n?,012," in (tmp_path / "out.arff").read_text()
    assert pd.read_parquet(tmp_path / "out.parquet").iloc[0].tolist() == [1.5, "007", "=1+1"]
    header, first, second = openpyxl.load_workbook(tmp_path / "out.xlsx").active.rows
    assert [(c.value, c.data_type) for c in first] == [(1.5, "n"), ("007", "s"), ("=1+1", "s")]
    assert first[0].number_format == "0.00"
    assert header[2].data_type == "s"
    assert second[2].hyperlink is None


def test_skipped_rows_and_row_names_do_not_shift_the_output(read, tmp_path):
    source = read("Title\n\n;a;b\nr1;1,50;Yes\n\nr2;2.000;yes\n", ignore_case=True, thousands=".")
    write_columns(source, ["a", "b"], tmp_path / "out.csv")
    write_columns(source, ["a", "b"], tmp_path / "out.arff")
    assert (tmp_path / "out.csv").read_text() == "a;b\n1,50;Yes\n2.000;yes\n"
    assert (tmp_path / "out.arff").read_text().endswith("1.5,Yes\n2000.0,yes\n")


def test_row_weights_are_not_dropped_in_silence(read, tmp_path):
    source = read("@relation r\n@attribute x numeric\n@data\n1,{2}\n")
    with pytest.warns(TamizWarning, match="row weights"):
        write_columns(source, ["x"], tmp_path / "out.csv")


def test_the_input_is_never_overwritten(read, tmp_path):
    source = read(SPELLED)
    (tmp_path / "soft.csv").symlink_to(source.path)
    (tmp_path / "hard.csv").hardlink_to(source.path)
    for name in ("table.csv", "soft.csv", "hard.csv"):
        with pytest.raises(InputError, match="would overwrite"):
            write_columns(source, ["code"], tmp_path / name)
    assert Path(source.path).read_text() == SPELLED


def test_paths_are_checked_up_front(tmp_path):
    check_output(tmp_path / "report.html", "-", table=False)
    with pytest.raises(InputError, match=r"End it in \.csv"):
        check_output(tmp_path / "report.html")
    with pytest.raises(InputError, match="no folder"):
        check_output(tmp_path / "absent" / "out.csv")
    with pytest.raises(InputError, match="is a folder"):
        check_output(tmp_path, table=False)
    with pytest.raises(InputError, match="would overwrite"):
        check_output(tmp_path / "new.csv", tmp_path / "new.csv")


def test_a_failed_write_keeps_the_old_file(tmp_path, mixed):
    def fill_the_disk():
        yield Output(mixed)
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(InputError, match="No space"):
        write(fill_the_disk, tmp_path / "out.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("cells", [np.zeros((1, 16_385)), [["x" * 32_768]]], ids=["wide", "long"])
def test_what_a_sheet_cannot_hold_is_refused(tmp_path, cells):
    with pytest.raises(InputError, match=r"Write a \.csv"):
        write_frame(pd.DataFrame(cells), tmp_path / "out.xlsx")


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "arff"])
def test_signed_codes_keep_their_digits(read, tmp_path, suffix):
    write_columns(read("a,b\n-007,-9007199254740993\n5,\n"), ["a", "b"], tmp_path / f"out.{suffix}")
    copy = read_file(tmp_path / f"out.{suffix}", ReadOptions(nominal=["a", "b"])).frame
    assert copy.iloc[0].tolist() == ["-007", "-9007199254740993"]


def test_the_first_days_of_1900_stay_dates_in_excel(tmp_path):
    days = pd.to_datetime(["1900-01-01", "1900-02-28", "1900-03-01", "2024-01-02"]).tolist()
    write_frame(pd.DataFrame({"day": days}), tmp_path / "out.xlsx")
    assert [row[0] for row in openpyxl.load_workbook(tmp_path / "out.xlsx").active.values][
        1:
    ] == days
    assert read_file(tmp_path / "out.xlsx").frame["day"].tolist() == days


@pytest.mark.parametrize("kind", [pa.date32(), pa.timestamp("ms"), pa.timestamp("us", "CET")])
def test_a_date_that_stands_for_never_is_written(tmp_path, kind):
    days = np.array(["9999-12-30", "NaT", "2024-01-02"], "datetime64[us]")
    table = pa.table({"until": pa.array(days).cast(kind), "n": [1, 2, 3]})
    pq.write_table(table, tmp_path / "in.parquet")
    for name in "out.xlsx", "out.arff":
        write_columns(read_file(tmp_path / "in.parquet"), ["until", "n"], tmp_path / name)
    np.testing.assert_array_equal(read_file(tmp_path / "out.xlsx").frame["until"], days)
    rows = (tmp_path / "out.arff").read_text().split()[-3:]
    assert rows == ["9999-12-30T00:00:00,1", "?,2", "2024-01-02T00:00:00,3"]


def test_a_name_may_be_as_long_as_the_file_system_allows(tmp_path, mixed):
    write_frame(mixed, tmp_path / f"{'n' * 248}.csv")
    assert len(read_file(tmp_path / f"{'n' * 248}.csv").frame) == len(mixed)
    with pytest.raises(InputError, match="too long"):
        check_output(tmp_path / f"{'n' * 300}.csv")


def test_the_file_on_standard_input_is_never_overwritten(tmp_path, monkeypatch):
    (tmp_path / "in.csv").write_text(SPELLED)
    with open(tmp_path / "in.csv") as file:
        monkeypatch.setattr(sys, "stdin", file)
        check_output(tmp_path / "out.csv", "-")
        with pytest.raises(InputError, match="would overwrite the file on standard input"):
            check_output(tmp_path / "in.csv", "-")


def test_a_folder_that_is_the_input_gets_no_new_part(tmp_path):
    check_output(tmp_path / "out.csv", tmp_path)
    with pytest.raises(InputError, match="would change the table"):
        check_output(tmp_path / "out.parquet", tmp_path)
