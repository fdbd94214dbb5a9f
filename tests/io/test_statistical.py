import numpy as np
import pandas as pd
import pyreadstat
import pytest

from tamiz.io import ReadOptions, read_file
from tamiz.utils.errors import InputError, TamizWarning
from tests.writing import write_columns

SURVEY = pd.DataFrame(
    {
        "age": [30.0, 45.0, 99.0, 0.0],
        "sex": [1.0, 2.0, 1.0, None],
        "town": ["Lima", "Quito", "", "Lima"],
        "seen": pd.to_datetime(["2024-01-02"] * 4),
    }
)
LABELS = {"sex": {1: "woman", 2: "man"}, "age": {99: "refused"}}
WRITERS = {
    "Stata 114": lambda path: SURVEY.to_stata(path, write_index=False, value_labels=LABELS),
    "Stata 118": lambda path: SURVEY.to_stata(
        path, write_index=False, value_labels=LABELS, version=118
    ),
    "SPSS": lambda path: pyreadstat.write_sav(SURVEY, path, variable_value_labels=LABELS),
    "SAS 5": lambda path: pyreadstat.write_xport(SURVEY, path, file_format_version=5),
    "SAS 8": lambda path: pyreadstat.write_xport(SURVEY, path, file_format_version=8),
}


@pytest.mark.parametrize("program", WRITERS)
def test_values_and_their_labels_are_read(tmp_path, program):
    WRITERS[program](str(tmp_path / "survey"))
    source = read_file(tmp_path / "survey")
    assert source.frame["age"].tolist() == [30, 45, 99, 0]
    assert source.frame["town"].dropna().tolist() == ["Lima", "Quito", "Lima"]
    assert source.frame["seen"][0] == pd.Timestamp("2024-01-02")
    if "SAS" not in program:
        assert source.frame["sex"].dropna().tolist() == ["woman", "man", "woman"]
        assert "Only some values have labels in 'age'" in source.notes[0]


@pytest.mark.parametrize("program", WRITERS)
def test_a_file_cut_short_is_refused(read, tmp_path, program):
    WRITERS[program](str(tmp_path / "survey"))
    with pytest.raises(InputError, match=f"as {program.split()[0]} data"):
        read((tmp_path / "survey").read_bytes()[:200])


def test_a_file_that_lost_only_its_end_does_not_pass_in_silence(read, tmp_path):
    WRITERS["Stata 118"](tmp_path / "t")
    data = (tmp_path / "t").read_bytes()
    with pytest.raises(InputError, match="as Stata data"):
        read(data[: data.index(b"refused")])
    WRITERS["SAS 5"](tmp_path / "t")
    with pytest.warns(TamizWarning, match="cut short"):
        read((tmp_path / "t").read_bytes()[:-70])


@pytest.mark.parametrize("write", [pyreadstat.write_dta, pyreadstat.write_sav])
def test_codes_may_share_a_label(tmp_path, write):
    table = pd.DataFrame({"age": [30, 45, 98, 99], "smokes": [1, 2, 8, 9]})
    labels = {
        "age": {98: "missing", 99: "missing"},
        "smokes": {1: "yes", 2: "no", 8: "missing", 9: "missing"},
    }
    write(table, tmp_path / "t", variable_value_labels=labels)
    source = read_file(tmp_path / "t")
    assert source.frame.to_dict("list") == {
        "age": [30, 45, 98, 99],
        "smokes": ["yes", "no", "missing (8)", "missing (9)"],
    }
    assert "'98: missing', '99: missing'" in source.notes[0]
    frame = read_file(tmp_path / "t", ReadOptions(na=["98", "99", "missing"])).frame
    assert frame.dropna(how="all").to_dict("list") == {"age": [30, 45], "smokes": ["yes", "no"]}


def test_the_encoding_of_an_old_stata_file_can_be_named(read, tmp_path):
    as_bytes = "Łódź".encode("iso8859_2").decode("latin-1")
    table = pd.DataFrame({"town": [as_bytes], "code": [1]})
    table.to_stata(tmp_path / "t", write_index=False, value_labels={"code": {1: as_bytes}})
    frame = read_file(tmp_path / "t", ReadOptions(encoding="iso8859_2")).frame
    assert frame.iloc[0].tolist() == ["Łódź", "Łódź"]
    for wrong in ("utf-8", "klingon"):
        with pytest.raises(InputError, match="`encoding`"):
            read_file(tmp_path / "t", ReadOptions(encoding=wrong))


def test_mostly_blank_records_at_the_end_of_a_transport_file_are_rows(tmp_path):
    table = pd.DataFrame({"x": np.arange(10.0), "remark": ["sixteen  letters", *[""] * 9]})
    pyreadstat.write_xport(table, tmp_path / "t", file_format_version=5)
    assert read_file(tmp_path / "t").frame["x"].tolist() == list(range(10))


def test_a_transport_file_with_several_tables_is_refused(read, tmp_path):
    WRITERS["SAS 5"](tmp_path / "t")
    data = (tmp_path / "t").read_bytes()
    with pytest.raises(InputError, match="several tables"):
        read(data + data[240:])


@pytest.mark.parametrize("unit", ["tc", "td", "tw", "tm", "tq", "th", "ty"])
def test_stata_dates_in_every_unit_are_those_that_pandas_reads(tmp_path, unit):
    days = pd.Series([*pd.date_range("1955-01-01", "2030-01-01", freq="997h"), pd.NaT])
    days.to_frame("t").to_stata(tmp_path / "t", write_index=False, convert_dates={"t": unit})
    assert (
        read_file(tmp_path / "t").frame["t"].tolist() == pd.read_stata(tmp_path / "t")["t"].tolist()
    )


@pytest.mark.parametrize(
    ("write", "shown", "count", "meaning"),
    [
        (pyreadstat.write_dta, "%tdDD/NN/CCYY", 366, pd.Timestamp("1961-01-01")),
        (pyreadstat.write_xport, "MONYY7.", 366, pd.Timestamp("1961-01-01")),
        (pyreadstat.write_xport, "DTDATE9.", 86_400.5, pd.Timestamp("1960-01-02 00:00:00.5")),
        (pyreadstat.write_xport, "TIME8.", 93_600, pd.Timedelta(hours=26)),
        (pyreadstat.write_xport, "DATE9.", 2e9, 2e9),
        (pyreadstat.write_sav, "ADATE10", 86_400, pd.Timestamp("1582-10-15")),
        (pyreadstat.write_sav, "DTIME11", 93_600, pd.Timedelta(hours=26)),
    ],
)
def test_the_display_format_tells_what_a_count_means(tmp_path, write, shown, count, meaning):
    write(pd.DataFrame({"t": [float(count)]}), tmp_path / "t", variable_format={"t": shown})
    assert read_file(tmp_path / "t").frame["t"].tolist() == [meaning]


def test_stata_values_are_written_as_they_were(tmp_path):
    table = pd.DataFrame({"x": np.float32([0.1, 2.5]), "n": pd.array([3, None], "Int16")})
    table.to_stata(tmp_path / "t", write_index=False)
    write_columns(read_file(tmp_path / "t"), ["x", "n"], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "x,n\n0.1,3\n2.5,\n"
