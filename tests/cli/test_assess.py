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
