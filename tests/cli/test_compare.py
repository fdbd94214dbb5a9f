import shlex

import numpy as np
import pandas as pd
import pytest

from tamiz import compare, read_table
from tamiz.cli import screen

QUICK = ("--model", "lda", "--cv", 3, "-j", 1, "-q")
pytestmark = pytest.mark.filterwarnings("ignore::tamiz.utils.errors.TamizWarning")


def repeated(tamiz, answer):
    """What the printed command answers, and what the Python line leaves behind."""
    program, *words = shlex.split(answer["command"])
    assert program == "tamiz"
    scope = {}
    exec(answer["python"], scope)
    return tamiz(*words, "--json", "-j", 1).json, scope


def test_the_json_is_the_comparison_of_the_file(tamiz, loans):
    answer = tamiz("compare", loans, "--methods", "cfs, mrmr", "--methods=pca", *QUICK, "--json")
    found = compare(*read_table(loans), methods=["cfs", "mrmr", "pca"], model="lda", cv=3)
    answer = answer.json
    scores = {name: row["score"] for name, row in answer["methods"].items()}
    assert scores == pytest.approx(found.table["score"].to_dict())
    assert (answer["recommended"], answer["reason"]) == (found.recommended, found.reason)
    assert answer["selected"] == list(found.selector.get_feature_names_out())
    assert answer["methods"]["pca"]["stability"] is None
    assert "optimistic" in answer["notes"][0]


def test_the_defaults_lead_to_a_selection_that_can_be_saved_and_applied(tamiz, loans):
    answer = tamiz("compare", loans, *QUICK, "--json").json
    assert all(row["error"] is None for row in answer["methods"].values())
    assert answer["selected"] == ["income", "region"]
    assert tamiz(*shlex.split(answer["command"])[1:], "--save", "kept.json", "-j", 1).status == 0
    assert tamiz("apply", "kept.json", loans, "-o", "kept.csv").status == 0
    assert list(pd.read_csv("kept.csv")) == ["income", "region", "repaid"]


def test_both_lines_repeat_the_fit_on_an_awkward_file(tamiz, loans):
    frame = pd.read_csv(loans).assign(times=1 + np.arange(300) % 3, FILE=np.arange(300) % 30)
    frame.loc[::17, "repaid"] = None
    frame.to_csv("it's a FILE.csv", sep=";", decimal=",", na_rep="-", index=False)
    reading = ["--na=-", "--ignore", "salary,id", "--nominal", "branch", "--target", "Repaid"]
    roles = ["--groups", "FILE", "--weights", "times", "--seed", 5]
    model = ["--model", "logistic", "--model-param", "C=0.1", "--scoring", "roc_auc", "--cv", 3]
    words = ["it's a FILE.csv", "--methods", "wrapper", *reading, *roles, *model, "-j", 1]
    answer = tamiz("compare", *words, "--json").json
    command, scope = repeated(tamiz, answer)
    assert command["selected"] == answer["selected"] == ["income", "region"]
    assert list(scope["selector"].get_feature_names_out()) == answer["selected"]
    assert scope["selector"].score_ == pytest.approx(command["score"], rel=1e-12)
    assert list(scope["X"]) == ["age", "income", "region", "branch", "noise", "currency"]
    assert len(scope["groups"]) == len(scope["sample_weight"]) == 282


def test_both_lines_use_an_arff_files_own_weights(tamiz, tmp_path):
    rng = np.random.default_rng(0)
    rows = [
        f"{rng.normal(2 * (row % 2))},{rng.normal()},{'ab'[row % 2]},{{{1 + row % 5}}}"
        for row in range(90)
    ]
    head = "@relation r\n@attribute weight real\n@attribute z real\n@attribute c {a,b}\n@data\n"
    (tmp_path / "w.arff").write_text(head + "\n".join(rows))
    words = ["w.arff", "--methods", "anova-f", "--model", "naive-bayes", "-j", 1, "--json"]
    command, scope = repeated(tamiz, tamiz("compare", *words).json)
    assert (command["selected"], scope["sample_weight"].sum()) == (["weight"], 270)
    assert scope["selector"].score_ == pytest.approx(command["score"], rel=1e-12)


def test_both_lines_repeat_an_extraction(tamiz):
    rng, y = np.random.default_rng(0), np.arange(300) % 2
    X = pd.DataFrame(rng.normal(size=(300, 10)) + 0.8 * y[:, None]).add_prefix("x")
    X.assign(y=y).to_csv("all.csv", index=False)
    words = ["all.csv", "--methods", "anova-f,fisher", "--model", "tree", "-j", 1, "--json"]
    answer = tamiz("compare", *words).json
    assert (answer["recommended"], answer["selected"]) == ("fisher", None)
    command, scope = repeated(tamiz, answer)
    assert scope["selector"].score_ == pytest.approx(command["score"], rel=1e-12)


def test_a_narrow_terminal_breaks_neither_line(tamiz, loans, monkeypatch):
    words = ["compare", loans, "--methods", "mrmr", *QUICK]
    answer = tamiz(*words, "--json").json
    monkeypatch.setattr(screen, "_UNWRAPPED", 60)
    lines = [line.strip() for line in tamiz(*words).out.splitlines()]
    assert {answer["command"], answer["python"]} <= set(lines)


def test_a_failure_is_shown_beside_the_others_and_in_the_report(tamiz, loans, tmp_path):
    words = ["--target", "income", "--methods", "fisher,correlation", "--report", "r.html"]
    ran = tamiz("compare", loans, *words, "--model", "ridge", "-j", 1, "-q")
    rows = [line.split() for line in ran.out.splitlines()]
    assert ran.status == 0
    assert ["fisher", "none"] in rows
    assert ["Recommended", "correlation"] in rows
    assert "Warning: fisher failed: The method 'fisher' needs classes" in ran.err
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "Score against size" in page
    assert "needs classes" in page


def test_noise_gets_no_command_but_a_report(tamiz, loans, tmp_path):
    words = ["--ignore", "income,salary,region", "--methods", "cfs,mrmr", "--report", "r.html"]
    answer = tamiz("compare", loans, *words, *QUICK, "--json").json
    assert [answer[key] for key in ("recommended", "command", "python", "selected")] == [None] * 4
    assert answer["reason"].startswith("No method beats chance")
    assert "No selection is recommended" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_reading_the_file_counts_against_the_time_limit(tamiz, loans):
    ran = tamiz("compare", loans, "--time-limit", 1e-6, *QUICK)
    assert ran.status == 0
    assert "No method ended in time" in ran.out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--methods", "releif"], "Did you mean 'relieff'"),
        (["--methods", ""], "--methods"),
        (["--time-limit", -1], "--time-limit"),
        (["--model", "forrest"], "Did you mean 'forest'"),
        (["--scoring", "acuracy"], "accuracy"),
        (["--report", "loans.csv"], "loans.csv"),
    ],
)
def test_bad_flags_are_refused(tamiz, loans, words, message):
    assert message in tamiz("compare", loans, *words).error
