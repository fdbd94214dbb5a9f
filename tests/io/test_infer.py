import numpy as np
import pandas as pd
import pytest

from tamiz.utils.errors import InputError, TamizWarning


@pytest.fixture
def column(read):
    """Read cells as the column `x` of a file."""

    def read_cells(cells, between=",", **options):
        rows = "".join(f'"{cell}"{between}k\n' for cell in cells)
        return read(f"x{between}y\n{rows}", **options).frame["x"]

    return read_cells


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1,234.5", "12"], {}, [1234.5, 12]),
        (["1.234,5", "12"], {}, [1234.5, 12]),
        (["1,234,567", "1,234"], {}, [1234567, 1234]),
        (["12,34,567", "5"], {}, [1234567, 5]),
        (["1\xa0234,5", "2\u202f000"], {}, [1234.5, 2000]),
        (["1'234.5", "7"], {}, [1234.5, 7]),
        (["1,234", "950"], {"thousands": ","}, [1234, 950]),
        (["1,234", "950"], {"decimal": ","}, [1.234, 950]),
        (["1.234", "950"], {"thousands": "."}, [1234, 950]),
        (["1.234", "950"], {}, [1.234, 950]),
        (["1,234", "950"], {"between": ";"}, [1.234, 950]),
        (["1.234", "950"], {"between": ";", "decimal": "."}, [1.234, 950]),
        (["$1,200.50", "-$3", "($4.25)"], {}, [1200.5, -3, -4.25]),
        (["12,5 €", "3 €"], {"between": ";"}, [12.5, 3]),
        (["12.5%", "0", "7 %"], {}, [0.125, 0, 0.07]),
        (["\u22121.5", "2.5-", "\uff13"], {}, [-1.5, -2.5, 3]),
        (["1.5", "nan", "n/a", "-Inf", "NA "], {}, [1.5, np.nan, np.nan, -np.inf, np.nan]),
        (["1", "<0.5", "3"], {"na": ["<0.5"]}, [1, np.nan, 3]),
        (["1.5", "-999.0", "-999"], {"na": -999}, [1.5, np.nan, np.nan]),
        (["1", "123456789012345678901234"], {}, [1, 1.2345678901234568e23]),
    ],
)
def test_numbers(column, cells, options, expected):
    np.testing.assert_allclose(column(cells, **options).to_numpy(), expected, rtol=1e-15)


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["2024-01-02T03:04:05+01:00", "2024-01-02"], {}, ["2024-01-02 02:04:05", "2024-01-02"]),
        (["20190412T000000", "20190413T1030Z"], {}, ["2019-04-12", "2019-04-13 10:30"]),
        (["20190412T103005", "13 Apr 2019"], {}, ["2019-04-12 10:30:05", "2019-04-13"]),
        (["12APR2019", "13APR2019:10:30:00"], {}, ["2019-04-12", "2019-04-13 10:30"]),
        (["Friday, April 12, 2019"], {}, ["2019-04-12"]),
        (["Fri, 12 Apr 2019 10:30:00 GMT"], {}, ["2019-04-12 10:30"]),
        (["1/2/2024 3:04 PM", "1/25/2024"], {}, ["2024-01-02 15:04", "2024-01-25"]),
        (["2 Jan 2024", "25-MAR-2024", "2024/3/1"], {}, ["2024-01-02", "2024-03-25", "2024-03-01"]),
        (["01/02/2024", "03/04/2024"], {"date_format": "%d/%m/%Y"}, ["2024-02-01", "2024-04-03"]),
        (["24-01-15", "24-02-16"], {"date_format": "%y-%m-%d"}, ["2024-01-15", "2024-02-16"]),
        (["2024-01", "2023-11"], {}, ["2024-01-01", "2023-11-01"]),
    ],
)
def test_dates(column, cells, options, expected):
    assert column(cells, **options).tolist() == list(map(pd.Timestamp, expected))


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["1", "<0.5", "3"], {}, "'x'.*line 3 has '<0.5'.*`na`.*`skip_rows='3-3'`.*`nominal`"),
        ([*map(str, range(12)), *["null"] * 30], {}, "line 14 has 'null'"),
        (["950", "1,234"], {}, "line 3 has '1,234'.*`thousands.*`decimal"),
        (["950", "1.234"], {"between": ";"}, "line 3 has '1.234'.*`thousands"),
        (["1.5", "2,5", "3.5"], {}, "line 3 has '2,5'"),
        (["1.5", "2.5"], {"decimal": ","}, "line 2 has '1.5'.*`decimal"),
        (["$1", "€2"], {}, "mixes amounts"),
        (["5%", "7"], {}, "mixes amounts"),
        (["01/01/2024", "03/04/2024"], {}, "line 3 has '03/04/2024'.*`date_format`"),
        (["2024-01-02", "2024-02-30", "2024-01-03"], {}, "dates, but line 3"),
        (["2024-01-02", "today", "2024-01-03"], {}, "dates, but line 3"),
        (["13/01/2024", "01/14/2024", "15/01/2024"], {}, "dates, but line 3"),
        (["a", "b"], {"date_format": "%Q"}, "not a date format"),
    ],
)
def test_doubtful_cells_stop_the_reading(column, cells, options, message):
    with pytest.raises(InputError, match=message):
        column(cells, **options)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["2", "3", "4", "5more"] * 3, "line 5 has '5more'.*read as labels"),
        ([f"{n} kg" for n in range(12)], "Remove the unit"),
        ([f"08:{n}" for n in range(10, 22)], "`date_format`"),
        (["Aa", "aa", "AA"], "'x'.*'Aa', 'aa', 'AA'.*`ignore_case=True`"),
    ],
)
def test_doubtful_labels_are_kept_with_a_warning(column, cells, message):
    with pytest.warns(TamizWarning, match=message):
        assert column(cells).tolist() == cells


def test_two_digit_years_say_how_they_were_read(column):
    with pytest.warns(TamizWarning, match="'25/03/55', read as 2055-03-25"):
        column(["25/03/55", "26/03/70"])


@pytest.mark.parametrize("cells", [["10-19", "20-29"], ["None", "null"], ["A1", "1st", "1.2.3"]])
def test_labels_stay_labels(column, cells):
    assert column(cells).tolist() == cells


def test_ignore_case_keeps_the_commonest_spelling(column):
    assert column(["yes", "Yes", "no", "Yes"], ignore_case=True).tolist() == [
        "Yes",
        "Yes",
        "no",
        "Yes",
    ]


def test_nominal_columns_keep_their_spelling(column):
    codes = column(["10", "007", "2", "7", "", "-9"], nominal="x", na=["-9"])
    assert list(codes.cat.categories) == ["2", "7", "10", "007"]
    assert codes.cat.codes.tolist() == [2, 3, 0, 1, -1, -1]


def test_trouble_in_other_columns_does_not_matter(read):
    content = "bad,twice,twice,good\n1,1,1,a\n<2,2,2,b\n3,3,3,c\n"
    assert list(read(content, columns=["good"]).frame) == ["good"]
    assert list(read(content, ignore=["bad", "twice"]).frame) == ["good"]
    with pytest.raises(InputError, match="no column 'Good'"):
        read(content, columns=["Good"])


@pytest.mark.parametrize(
    ("others", "options", "is_label"),
    [
        (["EU", "AS"], {}, True),
        (["eu", "AS.", "AF"], {}, True),
        (["EU", "AS", "Other"], {}, True),
        (["no", "si"], {}, False),
        (["EU", "AS"], {"nominal": "x"}, True),
        (["EU", "AS"], {"na": "NA"}, False),
        (["red", "green"], {}, False),
        (["M", "F"], {}, False),
        (["AG", "GG"], {}, False),
        (["EMEA", "APAC"], {}, False),
        (["EMEA", "APAC"], {"not_na": "NA"}, True),
    ],
)
def test_na_is_a_label_beside_two_letter_codes(column, others, options, is_label):
    values = column(["NA", "", *others], **options)
    assert values.dropna().tolist() == ["NA"] * is_label + others


def test_na_among_longer_codes_gets_a_note(read):
    assert "`not_na='NA'`" in read("x,y\nEMEA,1\nNA,2\nAPAC,3\n").notes[0]


@pytest.mark.parametrize("code", ["-200", "-999", "9999", "999.9"])
def test_a_code_far_outside_the_other_values_is_named(column, code):
    cells = [code, "8.5", "11", code, "9.25"]
    with pytest.warns(TamizWarning, match=f"{code} repeats.*'x'.*`na='{code}'`"):
        column(cells)
    assert column(cells, na=code).count() == 3


@pytest.mark.parametrize(
    "cells",
    [
        [-999, 1, 2],
        [-1, -1, 0, 1],
        [99, 99, 20, 70],
        [0, 0, 80, 90],
        [-9, -9, 1, 1],
        [77, 99, 1, 2],
        [77, 77, 99, 99, 30, 60],
        [-3, -3, -2, -2, -1, 0, 9],
    ],
)
def test_ordinary_extremes_are_no_codes(column, cells):
    assert column(cells).tolist() == cells


@pytest.mark.parametrize("codes", [[77, 99], [97, 98, 99], [-9, 99], [-99, -88, 999]])
def test_several_codes_do_not_hide_each_other(read, codes):
    rows = "".join(f"{value},{95 + at}\n" for at, value in enumerate([1, 2, 3, 4, *codes * 2]))
    with pytest.warns(TamizWarning) as caught:
        read(f"x,age\n{rows}")
    message = str(caught[0].message)
    assert "other values of 'x'. " in message
    assert f"`na={list(map(str, codes))}`" in message
    assert ("would also empty cells in 'age'" in message) == (99 in codes)


def test_all_columns_with_text_among_numbers_are_named_and_one_option_reads_them(read):
    content = "a,b,c,y\n1,2,2024-01-02,u\nno a,4,2024-01-03,v\n5,no b,soon,u\n7,8,2024-01-05,v\n"
    with pytest.raises(InputError, match=r"'a' holds.*same goes for 'b', 'c'.*`text_as_na=True`"):
        read(content)
    source = read(content, text_as_na=True)
    assert source.frame.count().tolist() == [3, 3, 3, 4]
    assert source.frame.iloc[3].tolist() == [7, 8, pd.Timestamp("2024-01-05"), "v"]
    assert source.notes == ["Text is read as missing in 3 cells of 'a', 'b', 'c', such as 'no a'."]


def test_digits_after_a_day_are_no_time(column):
    cells = ["20190412 0001", "20190412 0002", "20190412 9999"]
    assert column(cells).tolist() == cells


def test_durations(column):
    seconds = column(["26:30:00", "0:00:01.5", "", "-1:00:00"]).dt.total_seconds()
    np.testing.assert_array_equal(seconds, [95400, 1.5, np.nan, -3600])
