"""A table that is read in blocks gives what it gives when it is read whole."""

import gzip
import io
import sys

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from tamiz import read_table
from tamiz.io import ReadOptions, base, read_file
from tamiz.utils.errors import InputError
from tests.writing import write_columns, write_frame


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(base, "_LARGEST_BLOCK", 4000)


@pytest.fixture
def tall(mixed):
    return pd.concat([mixed] * 80, ignore_index=True).assign(age=range(400))


def text(frame, **settings):
    return frame.to_csv(**{"index": False, "lineterminator": "\n"} | settings)


WAYS = {
    "clean": (text, {}),
    "windows": (lambda f: "\ufeff" + text(f, sep=";", decimal=",", lineterminator="\r\n"), {}),
    "gzip": (lambda f: gzip.compress(text(f).rstrip().encode()), {}),
    "utf-16": (lambda f: text(f).encode("utf-16"), {"encoding": "utf-16"}),
    "title and row names": (lambda f: "Survey\n\n" + text(f, index=True) + "\n\n", {}),
    "empty rows": (lambda f: text(f).replace("\nLi", "\n\n,,,,,\nLi"), {}),
    "line breaks in cells": (lambda f: text(f.assign(city="a\n" * 7 + "b")), {}),
    "inch marks": (lambda f: text(f).replace("Li Wei", 'Li 5"'), {}),
    "spaces": (lambda f: text(f, sep=" ", na_rep="?"), {}),
    "skipped rows": (text, {"skip_rows": "2-3,300-301"}),
    "parquet": (lambda f: f.to_parquet(row_group_size=150), {}),
}


@pytest.mark.parametrize("way", WAYS)
def test_the_sample_has_the_tables_rows_and_the_output_has_all(read, tall, tmp_path, way):
    save, options = WAYS[way]
    whole, sampled = (read(save(tall), **options, sample=size) for size in (None, 40))
    drawn = whole.frame[whole.frame["age"].isin(sampled.frame["age"])].reset_index(drop=True)
    assert len(drawn) == 40
    assert_frame_equal(sampled.frame, drawn)
    for name, source in {"a": whole, "b": sampled}.items():
        write_columns(source, list(tall), tmp_path / f"{name}.csv")
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()


@pytest.mark.parametrize("suffix", ["parquet", "arff", "xlsx", "tsv.gz"])
def test_types_that_a_late_block_widens_are_written_for_every_row(read, tmp_path, suffix):
    rows = "1,7,,25/03/2024,a\n" * 300 + "2,8,,01/02/2024,b\n" * 500 + "2.5,007,x,01/02/2024,b\n"
    source = read("n,code,late,day,y\n" + rows, sample=20)
    write_columns(source, list(source.frame), tmp_path / f"out.{suffix}")
    copy = read_file(tmp_path / f"out.{suffix}", ReadOptions(nominal="code")).frame
    assert copy.iloc[-1].tolist() == [2.5, "007", "x", pd.Timestamp("2024-02-01"), "b"]
    assert (len(copy), copy["n"][0], copy["code"][0], copy["late"].count()) == (801, 1, "7", 1)


def test_a_late_fault_is_named_by_its_line(read, tmp_path):
    rows = "x,y\n" + "1,a\n2,b\n" * 2000
    with pytest.raises(InputError, match="Line 4002 has 1 cell"):
        read(rows + "3\n", sample=10)
    with pytest.raises(InputError, match="line 4002 has '<3'"):
        write_columns(read(rows + "<3,a\n", sample=10), ["x"], tmp_path / "out.csv")
    assert not (tmp_path / "out.csv").exists()


def test_standard_input_is_read_twice(monkeypatch, tall, tmp_path):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text(tall).encode())))
    write_columns(read_file("-", ReadOptions(sample=20)), list(tall), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text(encoding="utf-8") == text(tall)


def test_every_format_gives_the_same_sample_with_a_rare_class_and_whole_groups(tmp_path):
    rows = np.arange(1500)
    frame = pd.DataFrame({"row": rows, "who": rows % 500, "y": np.where(rows % 2, "EU", "AS")})
    frame.loc[1490, "y"], frame.loc[7, "y"] = "NA", None
    samples = []
    for suffix in ("csv", "parquet", "xlsx"):
        write_frame(frame, tmp_path / f"t.{suffix}")
        X, y = read_table(tmp_path / f"t.{suffix}", sample=150, groups="who", random_state=3)
        assert X["row"][X["who"] == 490].tolist() == [490, 990, 1490]
        assert y.eq("NA").sum() == 1
        assert "Dropped 1 row(s)" in X.attrs["notes"][-1] + X.attrs["notes"][-2]
        samples.append(X["row"].tolist())
    assert samples[0] == samples[1] == samples[2]
    assert read_table(tmp_path / "t.csv", sample=150, groups="who")[0]["row"].tolist() != samples[0]


@pytest.mark.parametrize("suffix", ["csv", "parquet", "arff"])
def test_subjects_are_found_and_kept_whole_but_a_predictor_of_many_levels_is_not(tmp_path, suffix):
    random, path = np.random.default_rng(0), tmp_path / f"t.{suffix}"
    who = random.permutation(np.arange(4000) // 4)
    traits = random.normal(size=(1000, 3))[who]
    frame = pd.DataFrame((traits + random.normal(0, 0.2, (4000, 3))).round(2), columns=list("aby"))
    frame.insert(0, "code", [f"k{own}" for own in who])
    write_frame(frame, path)
    assert read_table(path, sample=600)[0]["code"].astype(str).value_counts().tolist() == [4] * 150
    write_frame(frame.assign(a=random.normal(size=4000), b=random.normal(size=4000)), path)
    assert read_table(path, sample=600)[0]["code"].nunique() > 400


def test_a_sample_has_the_tables_mix_of_classes_with_or_without_weights(tmp_path):
    y = np.where(np.arange(8000) % 100, "no", "yes")
    write_frame(pd.DataFrame({"x": np.arange(8000) / 7, "y": y}), tmp_path / "t.csv")
    assert read_table(tmp_path / "t.csv", sample=1000)[1].eq("yes").mean() < 0.02
    X, drawn = read_table(tmp_path / "t.csv", sample=1000, weight_column="w")
    assert drawn.eq("yes").sum() == 50
    assert np.average(drawn == "yes", weights=X["w"]) == pytest.approx(0.01)
