"""`tamiz drift`, and what `tamiz apply` checks against the saved summary."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tamiz import FeatureSelector, load
from tamiz.data.summary import SummaryCheck
from tamiz.io.read import Reader
from tamiz.utils.errors import InputError

SELECT = "--criterion", "anova-f", "--keep", "income,region", "-k", 2, "--no-reasons"


def changed(loans, **columns):
    pd.read_csv(loans).assign(**columns).to_csv("new.csv", index=False)
    return "new.csv"


@pytest.mark.parametrize("streams", [False, True])
def test_drift_between_two_files(tamiz, loans, streams, monkeypatch):
    if streams:
        monkeypatch.setattr(Reader, "whole_or_stream", Reader.stream)
    new = changed(loans, income=lambda frame: frame["income"] * 12, extra=1)
    found = tamiz("drift", loans, new, "--ignore", "noise", "--json").json
    assert found["drifted"] == ["income"]
    assert found["columns"]["income"]["change"].startswith("place: median")
    assert not {"id", "noise", "extra"} & set(found["columns"])
    assert "Only in the new table: 'extra'." in found["notes"]


def test_drift_prints_plots_and_samples(tamiz, loans):
    done = tamiz("drift", loans, changed(loans, age=np.nan), "--plot", "plot.svg", "--sample", 200)
    assert "1 of 8 columns" in done.out
    assert "to 100%" in done.out
    assert "sample of 200 of the new file's 300 rows" in done.out
    assert "<svg" in Path("plot.svg").read_text()
    assert ".png, .svg or .pdf" in tamiz("drift", loans, loans, "--plot", "plot.txt").error


def test_the_new_file_is_read_as_the_old_one(tamiz):
    Path("old.csv").write_text("code,day\n" + "01,25/01/2024\n02,03/02/2024\nA3,03/02/2024\n" * 20)
    Path("new.csv").write_text("code,day\n" + "01,01/02/2024\n02,03/02/2024\n" * 30)
    found = tamiz("drift", "old.csv", "new.csv", "--independent-rows", "--json").json
    assert found["columns"]["code"]["change"].startswith("levels: 'A3' 33% to 0%")


@pytest.mark.parametrize("from_python", [False, True])
@pytest.mark.parametrize(
    ("columns", "warning"),
    [
        ({}, None),
        ({"noise": np.nan, "income": lambda frame: frame["income"] + 1}, None),
        ({"income": lambda frame: frame["income"] * 1000}, "100% of its values are above"),
        ({"income": lambda frame: frame["income"] / 1000}, "100% of its values are at most"),
        ({"income": lambda frame: frame["income"][::2]}, "50% of its values are missing"),
        ({"income": np.nan}, "'income' is empty"),
        ({"region": np.nan}, "'region' is empty"),
        ({"region": "north"}, "100% of its values are 'north'"),
    ],
)
def test_apply_checks_the_kept_columns(tamiz, loans, columns, warning, from_python):
    if from_python:
        frame = pd.read_csv(loans)
        selector = FeatureSelector("anova-f", n_features=2, keep=["income", "region"])
        selector.fit(frame.drop(columns="repaid"), frame["repaid"]).save("saved.json")
    else:
        tamiz("select", loans, *SELECT, "--save", "saved.json")
    done = tamiz("apply", "saved.json", changed(loans, **columns), "-o", "out.parquet", "--json")
    assert done.json["n_rows"] == len(pd.read_parquet("out.parquet")) == 300
    assert [warning in note for note in done.json["notes"]] == ([True] if warning else [])


def test_blocks_add_up_and_a_few_rows_seldom_warn():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"a": random.lognormal(size=5000), "b": random.choice([0.1, 0.7], 5000)})
    selector = FeatureSelector("correlation", n_features=2).fit(X.astype("float32"), X.sum(axis=1))

    def warnings(*blocks):
        check = SummaryCheck(selector.kept_distributions())
        for block in blocks:
            for name, values in block.items():
                check.add(name, values)
        return list(check.warnings())

    assert warnings(X[:2500], X[2500:] * 100) == warnings(pd.concat([X[:2500], X[2500:] * 100]))
    assert len(warnings(X[:2500], X[2500:] * 100)) == 2
    assert not warnings(X)
    assert np.mean([bool(warnings(X[start : start + 10])) for start in range(0, 3000, 10)]) <= 0.05


def test_a_file_with_no_summary_applies_as_before(tamiz, loans):
    tamiz("select", loans, *SELECT, "--save", "saved.json")
    content = json.loads(Path("saved.json").read_text())
    del content["sha256"]
    summary = content.pop("summary")
    Path("saved.json").write_text(json.dumps(content))
    done = tamiz("apply", "saved.json", changed(loans, income=np.nan), "-o", "out.csv")
    assert (done.status, done.err) == (0, "")
    summary["counts"][0].pop()
    Path("saved.json").write_text(json.dumps(content | {"summary": summary}))
    with pytest.raises(InputError, match="damaged: the counts in summary"):
        load("saved.json")


def test_the_summary_lists_no_rare_label_and_no_subject(tamiz):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"patient": [f"Ann{n // 10}" for n in range(200)], "y": random.normal(size=200)}
    )
    frame.insert(0, "town", ["Tiny"] * 4 + ["Big"] * 196)
    FeatureSelector("correlation", n_features=2, keep=["patient", "town"]).fit(
        frame.iloc[:, :2], frame["y"]
    ).save("python.json")
    assert json.loads(Path("python.json").read_text())["summary"]["labels"] == [["Big"], []]
    frame.to_csv("visits.csv", index=False)
    words = "--criterion", "correlation", "-k", 2, "--keep", "patient,town", "--independent-rows"
    assert tamiz("select", "visits.csv", *words, "--save", "saved.json").status == 0
    assert "Ann" not in Path("saved.json").read_text()


def test_rank_shows_the_weights_of_evidence(tamiz, loans):
    words = "rank", loans, "--criterion", "information-value", "-k", 1
    found = tamiz(*words, "--json").json
    parts = [row["information_value"] for row in found["bins"] if row["column"] == "income"]
    assert sum(parts) == pytest.approx(found["scores"]["income"])
    assert "Share of 'yes'" in tamiz(*words).out
