"""`tamiz assess` prints what `tamiz.assess` finds."""

import json
import re
import sys

import numpy as np
import pandas as pd
import pytest

from tamiz import FeatureSelector, assess, datasets
from tamiz.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    X, y = datasets.make_complementary(120, n_noise=3)
    groups = np.arange(120) // 2
    X.assign(patient=groups, outcome=y).to_csv(path := tmp_path / "table.csv", index=False)
    flags = "--groups patient --criterion anova-f -k 3 --model lda --cv 3 --permutations 3 -j 1"
    selector = FeatureSelector("anova-f", n_features=3)

    def command(*more):
        monkeypatch.setattr(sys, "argv", ["tamiz", "assess", str(path), *flags.split(), *more])
        with pytest.raises(SystemExit) as ended:
            main()
        assert not ended.value.code
        found = assess(selector, X, y, model="lda", cv=3, groups=groups, permutations=3)
        return capsys.readouterr().out, found

    return command


def test_json(run):
    text, found = run("--json")
    printed = json.loads(text)
    for name in ("score", "interval", "optimistic_score", "stability", "p_value"):
        assert printed[name] == pytest.approx(getattr(found, name))
    assert printed["selected"] == list(found.selected)
    assert printed["frequencies"] == found.frequencies.to_dict()
    assert printed["by_size"]["1"] == pytest.approx(found.by_size.loc[1].to_dict())


def test_text(run):
    text, found = run()
    lines = [line.split() for line in text.splitlines()]
    assert f"accuracy {found.score:.3f} (95% interval" in text
    assert ["1", *(f"{value:.3f}" for value in found.by_size.loc[1])] in lines
    assert ["first", "100%"] in lines


def test_the_default_method_scores_a_sample_as_the_table(tamiz):
    x = np.random.default_rng(0).normal(size=(20_000, 2))
    pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": x[:, 0] > 2.7}).to_csv("t.csv", index=False)
    found = tamiz("assess", "t.csv", "--sample", 500, "--scoring", "accuracy", "-j", 1).out
    assert "10% of the sample" in found
    assert re.search(r"No column +0\.99\d", found)


@pytest.fixture
def halves(loans):
    """The second has its columns in another order, one more, and a row with no target."""
    frame = pd.read_csv(loans)
    frame[:200].to_csv("first.csv", index=False)
    second = frame[200:].iloc[:, ::-1].assign(extra=1)
    second.assign(repaid=second["repaid"].mask(second.index == 200)).to_csv("test.csv", index=False)
    return frame[:200], frame[201:]


def test_a_test_file(tamiz, halves, tmp_path):
    (X, y), test = ((part.drop(columns="repaid"), part["repaid"]) for part in halves)
    found = assess(FeatureSelector(n_features=2, random_state=0), X, y, cv=2, test=test)
    printed = tamiz("assess", "first.csv", "--test", "test.csv", "-k", 2, "--cv", 2, "--json").json
    assert (printed["score"], printed["n_test_rows"]) == (pytest.approx(found.score), 99)
    assert printed["cross_validation"]["score"] == pytest.approx(found.cross_validation.score)
    words = "select first.csv --test test.csv -k 2 --cv 2 --report page.html --json"
    assert tamiz(*words.split()).json["test"]["interval"] == pytest.approx(found.interval)
    page = (tmp_path / "page.html").read_text("utf-8")
    assert f'ROC AUC on 99 test rows</dt><dd class="value">{found.score:.3f}<' in page
    assert f"Accuracy: {found.scores_beside['accuracy'][0]:.1%}." in page
    assert re.search(r'Best substitute.*"income".*"salary"', page, re.DOTALL)


def test_a_test_file_that_lacks_a_column_or_would_be_overwritten(tamiz, halves):
    halves[1].drop(columns="age").to_csv("short.csv", index=False)
    assert "no column 'age'" in tamiz("assess", "first.csv", "--test", "short.csv").error
    assert "test.csv" in tamiz("select", "first.csv", "--test", "test.csv", "-o", "test.csv").error
