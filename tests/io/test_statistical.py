import sys

import pandas as pd
import pyreadstat
import pytest

from tamiz.io import read_file
from tamiz.utils.errors import InputError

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
    "SAS": lambda path: pyreadstat.write_xport(SURVEY.iloc[:, :3], path, file_format_version=5),
}


@pytest.mark.parametrize("program", WRITERS)
def test_values_and_their_labels_are_read(tmp_path, program):
    WRITERS[program](str(tmp_path / "survey"))
    source = read_file(tmp_path / "survey")
    assert source.frame["age"].tolist() == [30, 45, 99, 0]
    assert source.frame["town"].dropna().tolist() == ["Lima", "Quito", "Lima"]
    if program != "SAS":
        assert source.frame["sex"].dropna().tolist() == ["woman", "man", "woman"]
        assert source.frame["seen"][0] == pd.Timestamp("2024-01-02")
        assert "Only some values have labels in 'age'" in source.notes[0]


@pytest.mark.parametrize("program", WRITERS)
def test_a_file_cut_short_is_refused(read, tmp_path, program):
    WRITERS[program](str(tmp_path / "survey"))
    with pytest.raises(InputError, match=f"as {program.split()[0]} data"):
        read((tmp_path / "survey").read_bytes()[:200])


def test_spss_names_its_extra(tmp_path, monkeypatch):
    WRITERS["SPSS"](str(tmp_path / "survey"))
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(InputError, match="pip install pyreadstat"):
        read_file(tmp_path / "survey")


def test_a_transport_file_of_version_8_is_told_which_version_to_use(read):
    with pytest.raises(InputError, match="Save it as version 5"):
        read(b"HEADER RECORD*******LIBV8   HEADER RECORD!!!!!!!" + b"0" * 32)
