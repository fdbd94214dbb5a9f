import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tamiz import FeatureSelector

EXAMPLE = Path(__file__).parents[2] / "examples" / "breast_cancer.csv"


def test_the_result_says_what_was_read_kept_and_why(tamiz, loans):
    done = tamiz("select", loans, "--criterion", "bic", "--all-columns")
    assert done.status == 0
    head, kept, dropped = done.out.replace("\nDropped\n", "\nKept\n").split("\nKept\n")
    for fact in "300 rows, 8 columns", "repaid (classification, 2 classes)", "Best score by size":
        assert fact in head
    assert {line.split()[0] for line in kept.splitlines()[1:]} >= {"income", "region"}
    reasons = dict(line.split()[:2] for line in dropped.splitlines())
    assert (reasons["id"], reasons["currency"]) == ("identifier", "constant")
    assert reasons["noise"] == "irrelevant"


def test_the_default_answer_fits_a_screen_and_lists_a_kept_column_once(tamiz, tmp_path):
    costs = tmp_path / "costs.csv"
    costs.write_text("column,cost\nmean radius,3\nworst area,2\n")
    out = tamiz("select", EXAMPLE, "--costs", costs).out
    result = tamiz("select", EXAMPLE, "--costs", costs, "--json").json
    names = result["selected"]
    assert len(out.splitlines()) < 30 + len(names)
    assert [out.count(f"\n  {name}  ") for name in names] == [1] * len(names)
    assert all(word in out for word in ("Accuracy", "Importance", "Cost", "--all-columns"))
    assert result["best_by_size"][str(len(names))]["cost"] == result["cost"] == 0


def test_the_default_takes_a_scoring(tamiz, loans):
    result = tamiz("select", loans, "--scoring", "neg_log_loss", "--no-reasons", "--json").json
    assert (result["criterion"], result["scoring"]) == ("auto", "neg_log_loss")


def test_a_proven_optimum_as_json(tamiz):
    result = tamiz("select", EXAMPLE, "--criterion", "mahalanobis", "-k", 5, "--json").json
    assert result["score"] == pytest.approx(11.276878018, abs=1e-9)
    assert (result["proven_optimal"], result["stop_reason"]) == (True, "completed")
    assert result["best_by_size"]["5"] == {"score": result["score"], "names": result["selected"]}
    columns = list(pd.read_csv(EXAMPLE, nrows=0))[:-1]
    assert result["selected"] == [name for name in columns if name in result["selected"]]
    assert list(result["reasons"]) == columns
    assert 0 < result["n_evaluations"] < 142_506


def test_output_keeps_every_row_as_it_was_spelled(tamiz, tmp_path):
    rows = [f"00{row % 2},{row % 3}.50,{'ab'[row % 2]}" for row in range(30)]
    Path("codes.csv").write_text("\n".join(["code,other,class", *rows, "001,1.50,"]))
    done = tamiz("select", "codes.csv", "--output", "small.csv")
    assert "Dropped 1 row" in done.out
    lines = Path("small.csv").read_text().splitlines()
    assert (lines[:3], len(lines)) == (["code,class", "000,a", "001,b"], 32)


def test_standard_input(tamiz, loans):
    piped = tamiz("select", "-", "--json", stdin=loans.read_bytes()).json
    assert piped == tamiz("select", loans, "--json").json


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("nowhere.csv", "nowhere.csv"),
        ("loans.csv --target wealth", "wealth"),
        ("loans.csv --criterion mahalonobis", "mahalanobis"),
        ("loans.csv --search sideways", "sideways"),
        ("loans.csv --model perceptron", "perceptron"),
        ("loans.csv --target currency", "one class"),
        ("loans.csv -k 99", "only 8"),
        ("loans.csv -k few", "'few'"),
        ("loans.csv -k 0", "-k"),
        ("loans.csv --criterion mahalanobis", "-k"),
        ("loans.csv --criterion mahalanobis -k 2 --target noise", "--task"),
        ("loans.csv --search branch-and-bound", "monotone"),
        ("loans.csv --criterion wrapper", "--model"),
        ("loans.csv --criterion cfs --model lda", "trains no model"),
        ("loans.csv --model lda --scoring beauty", "beauty"),
        ("loans.csv --model lda --cv 1", "cv"),
        ("loans.csv --keep repaid", "not a feature"),
        ("loans.csv --max-cost 3", "--costs"),
        ("loans.csv --search-param depth=3", "depth"),
        ("loans.csv --search-param patience=-1", "patience"),
        ("loans.csv --criterion-param missing=guess", "guess"),
        ("loans.csv --search-param patience={[1]}", "patience"),
        ("loans.csv --search sfs --search-param direction=", "direction"),
        ("loans.csv --time-limit -1", "time"),
        ("loans.csv --jobs 0", "--jobs"),
        ("loans.csv --seed -1", "seed"),
        ("loans.csv --task sorting", "sorting"),
        ("loans.csv --weights region", "numbers"),
        ("loans.csv --groups repaid", "both"),
        ("loans.csv --output loans.csv", "loans.csv"),
        ("loans.csv --save missing/folder.json", "missing"),
        ("loans.csv --checkpoint loans.csv", "loans.csv"),
        ("loans.csv --sideways", "--help"),
        ("", "FILE"),
    ],
)
def test_bad_input_gets_one_line_and_loses_nothing(tamiz, loans, words, cause):
    before = loans.read_bytes()
    done = tamiz("select", *words.split())
    assert cause in done.error
    assert (done.out, loans.read_bytes()) == ("", before)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("costs.csv", "column,cost\nincome,9\nsalary,2.5\nregion,1\n"),
        ("costs.csv", "Income;9\r\nsalary;2,5\r\nregion;1\r\n"),
        ("costs.csv", "test,price in 2024\nincome,9\nsalary,2.5\nregion,1\n"),
        ("costs.json", json.dumps({"income": 9, "salary": 2.5, "region": 1})),
    ],
)
def test_a_file_of_costs(tamiz, loans, name, text):
    Path(name).write_text(text)
    result = tamiz(
        "select", loans, "--criterion=r2", "--costs", name, "--max-cost=4", "--json"
    ).json
    assert {"income", "salary", "region"} & set(result["selected"]) == {"salary", "region"}
    assert result["cost"] == 3.5


def test_a_cost_that_is_no_number_is_named(tamiz, loans):
    Path("costs.csv").write_text("column,cost\nincome,9\nsalary,ask\n")
    assert (
        "'salary' must be a number, not 'ask'" in tamiz("select", loans, "--costs=costs.csv").error
    )


def test_forced_columns_groups_and_a_range(tamiz, loans):
    limits = "--keep", "noise", "--feature-group", "income,age", "-k", "3-4", "--ignore", "salary"
    result = tamiz("select", loans, *limits, "--criterion", "bic", "--json").json
    assert result["selected"] == ["age", "income", "region", "noise"]
    assert list(result["best_by_size"]) == ["3", "4"]
    assert result["reasons"]["noise"]["reason"] == "forced"


def test_parameters_reach_the_search_and_the_criterion(tamiz, loans):
    def select(*words):
        return tamiz("select", loans, "--json", "--no-reasons", *words).json

    assert select("--search-param", "patience=none")["n_evaluations"] == 2**6 - 1
    coarse, fine = (
        select("--criterion", "jmi", "-k", 2, "--criterion-param", f"bins={bins}")["score"]
        for bins in (2, 8)
    )
    assert coarse < fine
    assert len(select("--criterion", "r2", "--min-gain", 0.05)["selected"]) == 2


def test_a_stopped_search_resumes_from_its_checkpoint(tamiz):
    words = "select", EXAMPLE, "--json", "--no-reasons"
    stopped = tamiz(*words, "--checkpoint", "work", "--max-evaluations", 70).json
    assert stopped["stop_reason"] == "max_evaluations"
    resumed, whole = tamiz(*words, "--checkpoint", "work").json, tamiz(*words).json
    assert resumed | {"notes": []} == whole | {"notes": []}
    assert "checkpoint" in tamiz(*words, "--checkpoint", "work", "-k", 3).error


def test_names_are_shown_and_never_obeyed(tamiz, loans):
    names = {"income": "[bold]income[/bold] :smile:", "region": "re\x1b[2Jgion"}
    pd.read_csv(loans).rename(columns=names).to_csv(loans, index=False)
    printed = tamiz("select", loans).out
    assert names["income"] in printed
    assert "re\\x1b[2Jgion" in printed
    assert "\x1b" not in printed


@pytest.mark.skipif(os.name == "nt", reason="there is no SIGINT to send")
def test_ctrl_c_prints_the_best_so_far(tmp_path):
    words = f"--search annealing --search-param n_steps=1000000000 -k 5 --json -o {tmp_path}/x.csv"
    with subprocess.Popen(
        [sys.executable, "-m", "tamiz", "select", EXAMPLE, *words.split()],
        stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:  # fmt: skip
        assert any("subsets, best" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        printed, said = process.communicate()
    result = json.loads(printed)
    assert (process.returncode, result["stop_reason"]) == (130, "interrupted")
    assert len(result["selected"]) == 5
    assert "Traceback" not in said
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(os.name == "nt", reason="a closed pipe raises another error")
def test_a_reader_that_leaves_early_loses_no_file(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    words = [
        "select",
        EXAMPLE,
        "-k",
        "9",
        "-o",
        tmp_path / "kept.csv",
        "--report",
        tmp_path / "report.html",
    ]
    done = subprocess.run([sys.executable, "-m", "tamiz", *words], stdout=writing, stderr=writing)
    os.close(writing)
    assert done.returncode == 0
    assert pd.read_csv(tmp_path / "kept.csv").shape == (569, 10)
    assert "</html>" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(("model", "n_fits"), [("knn", 1), ("lda", 2)])
def test_a_report_repeats_the_whole_fit_only_for_another_task(
    tamiz, tmp_path, monkeypatch, model, n_fits
):
    """The counts are a quantity, but for a model that only classifies."""
    X = np.random.default_rng(0).normal(size=(300, 3))
    counts = (3 + 1.5 * X[:, 0]).round().clip(0, 6).astype(int)
    pd.DataFrame(X).add_prefix("x").assign(y=counts).to_csv(tmp_path / "counts.csv", index=False)
    sizes, fit_table = [], FeatureSelector.fit_table

    def counting(self, table, *arguments):
        sizes.append(table.n_rows)
        return fit_table(self, table, *arguments)

    monkeypatch.setattr(FeatureSelector, "fit_table", counting)
    words = f"--criterion correlation -k 1 --model {model} --cv 2 --report r.html -j 1"
    tamiz("select", "counts.csv", *words.split())
    assert (sizes.count(300), sizes.count(150)) == (n_fits, 2)


def test_a_parameter_of_the_default_method_keeps_that_method(tamiz, loans):
    words = "select", loans, "--no-reasons", "--json"
    result = tamiz(*words, "--criterion-param", "tolerance=0.5").json
    assert (result["criterion"], len(result["selected"])) == ("auto", 1)
    assert tamiz(*words, "--criterion-param", "locally_predictive=false").json["criterion"] == "cfs"


def test_the_default_method_is_not_said_to_train_no_model(tamiz, loans):
    done = tamiz("select", loans, "--cv", 3)
    assert (done.status, "in its own way" in done.err) == (2, True)


def test_a_stopped_run_says_so_beside_its_answer(tamiz, loans):
    answer, _ = tamiz("select", loans, "--max-evaluations", 25, "--no-reasons").out.split("Details")
    assert "Stopped by the limit on evaluations" in " ".join(answer.split())


def test_the_reasons_for_a_large_table_do_not_outlast_the_time_limit(tamiz, loans, monkeypatch):
    words = "select", loans, "--time-limit", 1e-6, "--json"
    assert "reasons" in tamiz(*words).json
    monkeypatch.setattr("tamiz.cli.commands.select._MOST_CELLS_PAST_LIMIT", 100)
    result = tamiz(*words).json
    assert "reasons" not in result
    assert "left no time" in result["notes"][-1]


def test_verdicts_are_shown_with_their_p_values(tamiz, loans):
    words = "select", loans, "--criterion", "all-relevant"
    out, found = tamiz(*words).out, tamiz(*words, "--json").json
    title, _, *lines, _ = out.split("\nVerdicts: ")[1].split("\n\n")[0].splitlines()
    rows = {name: (verdict, float(p)) for name, verdict, p in map(str.split, lines)}
    assert title == "3 confirmed, 3 rejected"
    assert {name: verdict for name, (verdict, _) in rows.items()} == found["verdicts"]
    assert [p for _, p in rows.values()] == pytest.approx(sorted(found["p_values"].values()), 0.05)


def test_a_wide_table_shows_the_frequencies_of_the_kept_and_the_runners_up(tamiz):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 80))).add_prefix("x")
    frame.assign(y=frame.pop("x0") + 2 * frame["x7"]).to_csv("wide.csv", index=False)
    settings = "--criterion-param", "n_pairs=5", "--criterion-param", "max_false=0.1"
    out = tamiz("select", "wide.csv", "--criterion", "stability", *settings).out
    title, head, *lines, footer = out.split("\nVerdicts: ")[1].split("\n\n")[0].splitlines()
    assert (title, head.split()[-1]) == ("1 selected, 78 not selected", "Frequency")
    assert (lines[0].split(), len(lines)) == (["x7", "selected", "100%"], 11)
    assert footer.endswith("68 more columns are in --json.")


def test_a_leak_heads_a_redirected_answer_and_shows_once_on_a_terminal(tamiz, loans):
    frame = pd.read_csv(loans)
    frame.assign(closed=frame["repaid"] == "yes").to_csv(loans, index=False)
    words = ["select", str(loans), "-t", "repaid", "--criterion", "anova-f", "--no-reasons"]
    apart = tamiz(*words)
    assert "likely leak" in apart.out.splitlines()[0]
    assert apart.err.count("likely leak") == 1
    command = [sys.executable, "-m", "tamiz", *words]
    joined = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert joined.stdout.count("likely leak") == 1


def test_no_target_names_stand_ins_and_its_selection_applies(tamiz, tmp_path):
    random, path = np.random.default_rng(0), tmp_path / "table.csv"
    table = pd.DataFrame(random.normal(size=(80, 2)), columns=["a", "b"])
    table.assign(last=table["a"] + random.normal(scale=0.05, size=80)).to_csv(path, index=False)
    saved, reduced = tmp_path / "saved.json", tmp_path / "reduced.csv"
    out = tamiz("select", path, "--no-target", "--keep", "last", "--save", saved).out
    assert "It is rebuilt from 'last', with an R2 of 0.99" in " ".join(out.split())
    assert tamiz("apply", saved, path, "--output", reduced).status == 0
    assert list(pd.read_csv(reduced)) == ["b", "last"]
    reasons = json.loads(tamiz("select", path, "--no-target", "--keep", "a", "--json").out)[
        "reasons"
    ]
    assert (reasons["last"]["stand_ins"], round(reasons["b"]["vif"])) == (["a"], 1)
    for flags in (["--criterion", "cfs"], ["--target", "a"]):
        assert tamiz("select", path, "--no-target", *flags).status == 2


def test_a_kept_column_has_its_substitute_beside_it(tamiz, loans):
    words = ["select", loans, "--ignore", "id", "-k", 2]
    (pair,) = tamiz(*words, "--json").json["substitutes"]
    assert {pair["kept"], pair["substitute"]} == {"income", "salary"}
    assert f"{pair['substitute']} ({-pair['loss']:+z.3f})" in tamiz(*words).out


def test_a_score_has_one_name_and_few_digits(tamiz, loans):
    text = tamiz("assess", loans, "-t", "repaid", "--cv", 2, "--jobs", 1).out
    assert "ROC AUC 0." in text
    assert "roc_auc" not in text
    text = tamiz("select", loans, "--no-target").out
    assert re.search(r"^Score +(1|0\.\d{1,6})$", text, re.MULTILINE)
