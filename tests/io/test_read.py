import gzip
import subprocess
import sys

import pytest

from tamiz import read_table
from tamiz.io import base
from tamiz.utils.errors import InputError, TamizWarning


@pytest.fixture
def path(tmp_path):
    file = tmp_path / "t.csv"
    file.write_text("Title\ngene12,Diagnosis,dose,Dose,y\n1,a,1,2,0\n2,,3,4,1\n")
    return file


def test_the_last_column_is_the_target_unless_named(path):
    X, y = read_table(path)
    assert (list(X), y.name) == (["gene12", "Diagnosis", "dose", "Dose"], "y")
    assert X.attrs["notes"] == ["Skipped the title above the header: 'Title'."]
    assert read_table(path, "Diagnosis")[1].isna().tolist() == [False, True]
    assert read_table(path, ignore=["y"])[1].name == "Dose"


@pytest.mark.parametrize("typed", ["diagnosis", "diagnossis", "Diangosis"])
def test_a_slip_is_matched_with_a_warning(path, typed):
    with pytest.warns(TamizWarning, match="'Diagnosis' is used"):
        assert read_table(path, typed)[1].name == "Diagnosis"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "DOSE"}, "Unknown column 'DOSE'"),
        ({"target": "gene13"}, "Did you mean 'gene12'"),
        ({"target": "y", "ignore": "y"}, "`ignore` leaves it out"),
        ({"nominal": ["colour"]}, "Unknown column 'colour'"),
        ({"sep": ";"}, "one column.*`sep`"),
        ({"sep": "::"}, "`sep` must be one character"),
        ({"decimal": ",", "thousands": ","}, "cannot both"),
        ({"skip_rows": -1}, "`skip_rows` must"),
        ({"skip_rows": "3-2"}, "`skip_rows` must"),
        ({"skip_rows": 10**9}, "no rows"),
        ({"header": 0}, "True or False"),
        ({"encoding": "klingon"}, "Unknown `encoding`"),
        ({"weight_column": "y"}, "is taken"),
    ],
)
def test_bad_options_are_named(path, options, message):
    with pytest.raises(InputError, match=message):
        read_table(path, **options)


def test_what_is_not_a_file(tmp_path):
    for wrong in (tmp_path, tmp_path / "absent.csv", 3):
        with pytest.raises(InputError, match=r"Cannot read|Expected the path"):
            read_table(wrong)


def test_row_weights_are_handed_over_or_warned_of(path):
    path.write_text("@relation r\n@attribute x real\n@attribute y {a}\n@data\n1,a,{2}\n3,a\n")
    with pytest.warns(TamizWarning, match="weight_column"):
        read_table(path)
    X, _ = read_table(path, weight_column="w")
    assert X.to_dict("list") == {"x": [1, 3], "w": [2, 1]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a,b\n" + b"1,2\n" * 40_000, "MB, the limit"),
        (gzip.compress(b"a,b\n" + b"1,2\n" * 40_000), "MB, the limit"),
        (b"a,b\n" + b"1,2\n" * 9_000, "9,000 rows by 2 columns"),
        (b"@attribute x real\n" * 200 + b"@data\n" + b"{}\n" * 200, "200 rows by 200 columns"),
    ],
    ids=["bytes", "gzip", "cells", "sparse"],
)
def test_files_past_the_memory_limit_are_refused(read, monkeypatch, content, message):
    monkeypatch.setattr(base, "memory", lambda: 4_000_000)
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_clean_file_has_an_empty_list_of_notes(path):
    path.write_text("x,y\n1,a\n2,b\n")
    assert read_table(path)[0].attrs["notes"] == []


def test_classes_that_are_one_number_keep_their_spelling(path):
    path.write_text("x,y\n1,1.1\n2,1.10\n3,2.1\n")
    assert read_table(path)[1].tolist() == ["1.1", "1.10", "2.1"]
    path.write_text("x,y\n1,1.1\n2,1.10\n3,2.1\n4,2.2\n")
    with pytest.warns(TamizWarning, match="'1.1' and '1.10' are one value.*`nominal='y'`"):
        assert read_table(path)[1].tolist() == [1.1, 1.1, 2.1, 2.2]


def test_reading_does_not_import_the_slow_libraries():
    code = "import sys, tamiz.io; sys.exit(bool({'sklearn', 'numba'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
