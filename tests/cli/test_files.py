"""Files as people have them, through the commands."""

import gzip
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from tamiz import FeatureSelector, read_table, report
from tamiz.data import sampling
from tamiz.io import base
from tamiz.utils.errors import TamizWarning
from tests.writing import write_frame

WEKA = Path("/usr/share/doc/weka/examples")
# Every value of every column counts towards this score.
ALL_SIX = ("--criterion", "mahalanobis", "--search", "sfs", "-k", 6, "--no-reasons", "-j", 1)


@pytest.fixture
def cells():
    rng, n_rows = np.random.default_rng(0), 40
    income = rng.uniform(800, 9000, n_rows)
    return pd.DataFrame(
        {
            "visit": (np.datetime64("2024-01-01") + rng.integers(300, size=n_rows)).astype(str),
            "age": ["", *map(str, rng.integers(18, 80, n_rows - 1))],
            "income": [f"{amount:.2f}" for amount in income],
            "city": ["Málaga", *rng.choice(["Málaga", "None", "León, Gto"], n_rows - 1)],
            "smoker": rng.choice(["true", "false"], n_rows),
            "note": rng.choice(["=1+1", 'a "b"'], n_rows),
            "outcome": np.where(income + rng.normal(0, 2000, n_rows) > 5000, "yes", "no"),
        },
        dtype=object,
    )


@pytest.fixture
def save(tmp_path):
    def write(content, name="t.csv"):
        content = text(content) if isinstance(content, pd.DataFrame) else content
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write


@pytest.fixture
def select(tamiz, save):
    return lambda content, *flags: tamiz("select", save(content), *ALL_SIX, "--json", *flags)


@pytest.fixture
def clean(select, cells):
    return pytest.approx(select(cells).json["score"], rel=1e-12)


def text(cells, **settings):
    return cells.to_csv(**{"index": False, "lineterminator": "\n"} | settings)


def changed(cells, column, row, value):
    cells = cells.copy()
    cells.loc[row, column] = value
    return cells


def read_cells(path):
    return pd.read_csv(path, dtype=object, keep_default_na=False)


FORMS = {
    "tabs": lambda c: text(c, sep="\t"),
    "bars": lambda c: text(c, sep="|"),
    "decimal commas": lambda c: text(c.assign(income=c.income.str.replace(".", ",")), sep=";"),
    "windows": lambda c: "\ufeff" + text(c, lineterminator="\r\n"),
    "old mac": lambda c: text(c, lineterminator="\r"),
    "quotes": lambda c: text(c, quoting=1),
    "sep line": lambda c: "sep=;\n" + text(c, sep=";"),
    "spaces": lambda c: text(c.map(lambda cell: f" {cell} ").add_suffix(" ")),
    "gzip": lambda c: gzip.compress(text(c).encode()),
}
SKIPPED = {
    "empty row": lambda c: text(c).replace("\n", "\n,,,,,,\n", 3),
    "empty column": lambda c: text(c).replace("\n", ",\n"),
    "title": lambda c: "Visits in 2024\n\n" + text(c),
    "row names": lambda c: text(c, index=True),
    "share a name": lambda c: text(c.rename(columns={"income": "age"})),
}
REFUSED = {
    r"'income'.*line 5 has '<0.5'.*--na": lambda c: changed(c, "income", 3, "<0.5"),
    r"'age'.*line 2 has 'years'.*--skip-rows 2-2": lambda c: changed(c, "age", 0, "years"),
    r"'age'.*line 2 has '1,234'.*--thousands": lambda c: c.assign(age="1,234"),
    r"'visit'.*line 2 has '01/02/2024'.*--date-format": lambda c: c.assign(visit="01/02/2024"),
    r"Line 42 has 2 cell": lambda c: text(c) + "1,2\n",
    r"line 2.*--encoding": lambda c: text(c).encode("cp1252"),
    r"holds JSON": lambda c: c.to_json(orient="records"),
    r"holds HTML": lambda c: c.to_html(),
    r"last column, 'id', .*--target": lambda c: c.assign(id=[f"P{row}" for row in c.index]),
    r"last column, 'seen', .*--target": lambda c: c.assign(seen="x"),
}


@pytest.mark.parametrize("form", FORMS)
def test_an_ordinary_form_gives_the_clean_result(select, cells, clean, form):
    outcome = select(FORMS[form](cells))
    assert outcome.json["score"] == clean
    assert "Warning" not in outcome.err


@pytest.mark.parametrize("what", SKIPPED)
def test_what_is_skipped_is_noted(select, cells, clean, what):
    found = select(SKIPPED[what](cells)).json
    assert found["score"] == clean
    assert what in found["notes"][0]


@pytest.mark.parametrize("message", REFUSED)
def test_a_refusal_names_the_cause(select, cells, message):
    assert re.search(message, select(REFUSED[message](cells)).error)


def test_standard_input(tamiz, cells, clean):
    outcome = tamiz("select", "-", *ALL_SIX, "--json", stdin=text(cells).encode())
    assert outcome.json["score"] == clean


def test_a_target_is_matched_if_only_one_column_fits(select, cells, clean):
    for typed in ("OUTCOME", "outcom"):
        assert select(cells[cells.columns[::-1]], "--target", typed).json["score"] == clean
    assert "'income', 'outcome'" in select(cells, "--target", "come").error


@pytest.mark.parametrize("slip", ["NONE", "None.", "\uff2e\uff4f\uff4e\uff45"])
def test_labels_that_differ_by_a_slip_are_kept_apart_with_a_warning(select, cells, clean, slip):
    slipped = changed(cells, "city", cells.city.eq("None").idxmax(), slip)
    outcome = select(slipped)
    assert outcome.json["score"] != clean
    assert re.search(rf"Warning: .*'city'.*'{slip}'.*--ignore-case", outcome.err)
    assert select(slipped, "--ignore-case").json["score"] == clean


@pytest.mark.parametrize("first_age", ["30", "", "?"])
def test_a_missing_header_is_noticed_though_the_first_row_has_a_gap(select, cells, first_age):
    cells = changed(cells, "age", 0, first_age)
    assert "--no-header" in select(text(cells, header=False)).err
    assert select(text(cells, header=False), "--no-header").json["score"] == pytest.approx(
        select(cells).json["score"]
    )


def test_codes_with_leading_zeros_do_not_become_numbers_in_silence(tamiz, select, cells, tmp_path):
    cells = cells.assign(note=["007", "012"] * 20)
    cells.to_excel(tmp_path / "t.xlsx", index=False)
    for outcome in (select(cells), tamiz("select", "t.xlsx", *ALL_SIX, "--json")):
        assert re.search(r"leading zeros.*'007'.*'note'.*--nominal", outcome.json["notes"][0])
    assert "leading zeros" not in select(cells, "--nominal", "note").out


@pytest.mark.parametrize("suffix", ["csv", "tsv.gz", "arff", "parquet", "xlsx"])
def test_output_gives_the_same_result_again(tamiz, select, cells, clean, suffix):
    cells = changed(cells, "city", 0, "Málaga ")
    select(changed(cells, "smoker", 9, cells.smoker[9].upper()), "--output", f"out.{suffix}")
    assert tamiz("select", f"out.{suffix}", *ALL_SIX, "--json").json["score"] == clean


def test_arff_output_keeps_the_spelling_of_truth_values(select, cells):
    select(changed(cells, "smoker", 3, ""), "--output", "out.arff")
    assert "@attribute smoker {false,true}\n" in Path("out.arff").read_text(encoding="utf-8")


def test_select_and_apply_write_the_same_types(tamiz, select, save, cells):
    other = save(cells.iloc[::-1, ::-1], "next.csv")
    for suffix in ("arff", "parquet"):
        select(cells, "--save", "s.json", "--output", f"a.{suffix}")
        assert tamiz("apply", "s.json", other, "--output", f"b.{suffix}").status == 0
    first, second = (Path(f"{own}.arff").read_bytes().split(b"\n")[1:10] for own in "ab")
    assert first == second
    for own in "ab":
        schema = pq.read_schema(f"{own}.parquet")
        assert (schema.field("age").type, schema.field("smoker").type) == ("int64", "bool")


def test_apply_goes_by_name_and_keeps_the_spelling(tamiz, select, save, cells):
    select(cells, "--save", "s.json")
    tamiz("apply", "s.json", save(cells.iloc[:, ::-1].assign(more=1)), "--output", "out.csv")
    pd.testing.assert_frame_equal(read_cells("out.csv"), cells)
    missing = save(cells.drop(columns="city"))
    assert "no column 'city'" in tamiz("apply", "s.json", missing, "-o", "out.csv").error


@pytest.fixture
def extract(tamiz, save):
    """The components from `extract` on one table, and from `apply` on another."""

    def both(first, second, *flags, again=()):
        tamiz("extract", save(first), "--save", "x.json", "--output", "a.csv", *flags)
        applied = tamiz("apply", "x.json", save(second), "--output", "b.csv", *again)
        assert applied.status == 0, applied.err
        assert "Warning" not in applied.err
        pd.testing.assert_frame_equal(pd.read_csv("a.csv"), pd.read_csv("b.csv"))
        return applied

    return both


@pytest.mark.parametrize("spelling", [str.lower, str.upper])
def test_an_extraction_knows_its_truth_values_again(extract, cells, spelling):
    extract(cells, cells.assign(smoker=cells.smoker.map(spelling)))


def test_apply_reads_cells_as_the_saving_command_did(extract, cells):
    cells = changed(cells, "age", 3, "-999").assign(income=[f"{n}.250" for n in range(1, 41)])
    shouted = cells.assign(city=cells.city.str.upper())
    applied = extract(cells, shouted, "--na", "-999", "--thousands", ".", "--ignore-case")
    assert "Reading with --na -999 --thousands . --ignore-case" in applied.err


def test_flags_given_to_apply_replace_the_saved_ones(extract, cells):
    commas = cells.assign(income=cells.income.str.replace(".", ","))
    extract(text(commas, sep=";"), cells, "--thousands", ".", again=("--decimal", "."))


def test_damaged_reading_flags_are_refused(tamiz, select, cells):
    select(cells, "--save", "s.json", "--na", "none")
    content = json.loads(Path("s.json").read_bytes())
    assert content.pop("sha256")
    assert content["reading"]["na"] == ["none"]
    Path("s.json").write_text(json.dumps(content | {"reading": {"na": 1}}))
    assert "field reading.na" in tamiz("apply", "s.json", "t.csv", "-o", "out.csv").error


def test_an_extraction_keeps_the_targets_leading_zeros(tamiz, save, cells):
    tamiz("extract", save(cells.assign(outcome=["007", "012"] * 20)), "--output", "out.csv")
    assert read_cells("out.csv").outcome.tolist() == ["007", "012"] * 20


def test_columns_of_ticks_and_gaps_get_the_option_that_reads_them(tamiz, save):
    basket = save("milk,bread,total\n" + "t,t,high\nt,?,high\n?,t,low\n?,?,low\n" * 10)
    flag = ("--criterion-param", "missing=separate")
    assert " ".join(flag) in tamiz("select", basket, "--criterion", "cfs", "--no-reasons").err
    for words in (), flag:
        assert tamiz("select", basket, *words, "--no-reasons", "--json").json["selected"] == [
            "milk"
        ]


@pytest.mark.skipif(not WEKA.exists(), reason="needs Debian's weka package")
def test_all_of_wekas_examples_can_be_selected_from(tamiz):
    files = sorted(WEKA.glob("*.arff"))
    assert len(files) == 23
    for file in files:
        found = tamiz("select", file, "--no-reasons", "--json", "-j", 1).json
        assert found["stop_reason"] == "completed", file


QUICK = ("--criterion", "info-gain", "-k", 1, "--no-reasons", "--json", "-j", 1)


def test_class_labels_keep_their_spelling(tamiz, save, cells):
    codes = cells.assign(outcome=["1.1", "1.10", "2.10", "2.2"] * 10)
    flags = ("--task", "classification", "-o", "out.parquet", "--save", "s.json")
    assert "4 classes" in tamiz("select", save(codes), *ALL_SIX, *flags).out
    tamiz("apply", "s.json", "t.csv", "-o", "again.parquet")
    for name in ("out.parquet", "again.parquet"):
        assert pd.read_parquet(name).outcome.tolist() == codes.outcome.tolist()


@pytest.mark.parametrize("command", [("select", *ALL_SIX), ("extract",)])
def test_apply_refuses_a_column_whose_type_has_changed(tamiz, save, cells, command):
    assert tamiz(command[0], save(cells), *command[1:], "--save", "s.json").status == 0
    changes = {
        "'visit' held dates in training, but here it holds numbers": {"visit": "45376"},
        "'age' held numbers in training, but here it holds dates": {"age": "2024-01-02"},
        "'age' held numbers in training, but here it holds labels": {"age": "old"},
        "'city' held labels in training, but here it holds numbers": {"city": "3"},
    }
    for message, change in changes.items():
        assert (
            message in tamiz("apply", "s.json", save(cells.assign(**change)), "-o", "o.csv").error
        )
    assert not Path("o.csv").exists()
    assert tamiz("apply", "s.json", save(cells.assign(visit="")), "-o", "o.csv").status == 0


@pytest.mark.parametrize(("seen", "expected"), [("25/03", "2025-02-01"), ("03/25", "2025-01-02")])
def test_apply_reads_dates_in_the_order_of_training(tamiz, select, save, cells, seen, expected):
    select(cells.assign(visit=[f"{seen}/{1980 + row}" for row in cells.index]), "--save", "s.json")
    tamiz("apply", "s.json", save(cells.assign(visit="01/02/2025")), "-o", "out.parquet")
    assert pd.read_parquet("out.parquet").visit[0] == pd.Timestamp(expected)


def test_apply_warns_of_labels_never_seen_and_remembers_na(tamiz, select, save, cells):
    cells = cells.assign(note=["NA", "EU"] * 20)
    select(cells, "--save", "s.json")
    later = cells.assign(note="NA", city=["M", "None"] * 20, outcome="unknown")
    unseen, moved = tamiz("apply", "s.json", save(later), "-o", "out.parquet").err.splitlines()
    assert "'city' has labels that were never seen in training: 'M'." in unseen
    assert "'note' has moved" in moved
    assert pd.read_parquet("out.parquet").note.eq("NA").all()


def test_a_file_saved_with_no_kinds_is_applied(tamiz, select, cells):
    select(cells, "--save", "s.json")
    content = json.loads(Path("s.json").read_bytes())
    del content["sha256"], content["reading"]["columns"]
    Path("s.json").write_text(json.dumps(content))
    tamiz("apply", "s.json", "t.csv", "-o", "out.csv")
    pd.testing.assert_frame_equal(read_cells("out.csv"), cells)


@pytest.mark.parametrize("command", [("select", *ALL_SIX), ("extract",)])
def test_carried_columns_pass_through(tamiz, save, cells, command):
    cells.insert(2, "customer", [f"{row:04}" for row in cells.index])
    cells.insert(3, "branch", [str(row % 3) for row in cells.index])
    carry = ("--carry", "customer,branch")
    tamiz(command[0], save(cells), *command[1:], *carry, "--save", "s.json", "-o", "a.csv")
    assert "branch" not in Path("s.json").read_text(encoding="utf-8")
    tamiz("apply", "s.json", "t.csv", *carry, "-o", "b.parquet")
    assert read_cells("a.csv").iloc[:, :2].to_dict() == cells[["customer", "branch"]].to_dict()
    assert pd.read_parquet("b.parquet").iloc[4, :2].to_dict() == {"customer": "0004", "branch": 1}
    assert (
        "Unknown column 'id'"
        in tamiz("apply", "s.json", "t.csv", "--carry", "id", "-o", "c.csv").error
    )


def test_a_deeply_nested_costs_file_is_refused(tamiz, save, cells):
    for depth in (500, 100_000):
        costs = save('{"age": ' + "[" * depth + "]" * depth + "}", "costs.json")
        assert "costs.json" in tamiz("select", save(cells), "--costs", costs).error


def test_a_libsvm_file_stays_sparse_and_keeps_its_indexes(tamiz, save, monkeypatch):
    rows = [f"{row % 2} {row % 3 + 1}:2.5" + " 900:1" * (row % 2) for row in range(60)]
    monkeypatch.setattr(base, "memory", lambda: 4_000_000)  # too little for 60 by 900 cells
    flags = ("--save", "s.json", "-o", "out.libsvm")
    assert tamiz("select", save("\n".join(rows), "t.txt"), *QUICK, *flags).json["selected"] == [
        "x900"
    ]
    assert Path("out.libsvm").read_text().split() == ["0", "1", "900:1"] * 30
    tamiz("apply", "s.json", save("1 2:4\n0 3:1\n", "new.txt"), "-o", "out.csv")
    assert pd.read_csv("out.csv").to_dict("list") == {"x900": [0, 0], "target": [1, 0]}


def test_genes_in_rows_with_labels_in_a_second_file(tamiz, save):
    genes = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 30)).round(2)).add_prefix("S")
    genes.iloc[3] += np.arange(30) % 2 * 20
    table = save(genes.rename("G{}".format).to_csv(index_label="gene"))
    labels = save("id,kind\n" + "".join(f"S{n},{'ab'[n % 2]}\n" for n in range(30, 0, -1)), "l.csv")
    flags = ("--transpose", "--labels", labels, *QUICK)
    outcome = tamiz("select", table, *flags, "--carry", "sample", "-o", "out.csv")
    assert outcome.json["selected"] == ["G3"]
    assert re.search(r"not in l.csv.*'S0'.*\n.*not in the table: 'S30'", outcome.err)
    assert pd.read_csv("out.csv").iloc[1].to_dict() == {
        "sample": "S1",
        "G3": genes.S1[3],
        "kind": "b",
    }
    unlabelled = tamiz("select", table, "--transpose", "--criterion", "correlation", "-k", 1)
    assert "The target is the file's last row, 'G4'" in unlabelled.err
    assert "would overwrite l.csv" in tamiz("select", table, *flags, "-o", "l.csv").error


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_a_table_larger_than_memory_is_sampled_and_written_whole(tamiz, monkeypatch, name):
    frame = pd.DataFrame(
        np.random.default_rng(0).normal(size=(12_000, 4)).round(3), columns=list("abcd")
    )
    frame["y"] = np.where(frame.c > 0, "up", "down")
    write_frame(frame, name)
    for module in (base, sampling):
        monkeypatch.setattr(module, "memory", lambda: 12_000_000)
    found = tamiz("select", name, *QUICK, "-o", "out.csv", "--save", "s.json").json
    assert re.search(r"too large.*sample of 4,687 of the 12,000 rows", " ".join(found["notes"]))
    assert tamiz("apply", "s.json", name, "-o", "out.parquet", "--json").json["n_rows"] == 12_000
    for written in (pd.read_csv("out.csv"), pd.read_parquet("out.parquet")):
        assert written.to_dict("list") == frame[["c", "y"]].to_dict("list")
    assert "sample of 300 of" in tamiz("extract", name, "--sample", 300, "-o", "out.csv").out
    assert pd.read_csv("out.csv").y.tolist() == frame.y.tolist()


def test_the_seed_draws_the_sample(tamiz, loans):
    assert (
        "(seed 5)" in tamiz("select", loans, *QUICK, "--sample", 99, "--seed", 5).json["notes"][0]
    )


def test_a_saved_file_lists_no_identifier_subject_or_free_text(tamiz, loans):
    frame = pd.read_csv(loans)
    frame["patient"] = [f"Secret{row // 5}" for row in frame.index]
    frame["remark"] = ["Secret rang about her husband", *["none", "late"] * 149, "none"]
    frame["id"] = "Secret" + frame["id"]
    frame.to_csv(loans, index=False)
    kept = ("--keep", "id,patient,remark,region", "--nominal", "id", "--independent-rows")
    flags = ("-t", "repaid", "--criterion", "info-gain", "-k", 5, "--no-reasons")
    assert tamiz("select", loans, *kept, *flags, "--save", "s.json").status == 0
    saved = Path("s.json").read_text(encoding="utf-8")
    assert "north" in saved
    assert "Secret" not in saved
    assert tamiz("apply", "s.json", loans, "-o", "out.csv").err == ""
    warning = tamiz("extract", loans, "-t", "repaid", "--save", "e.json").err
    assert "'remark' is an input of the components" in warning


@pytest.fixture
def coded(loans):
    """The file of loans, with a code for a missing age that the reader warns of."""
    pd.read_csv(loans).fillna({"age": -999}).to_csv(loans, index=False)
    return loans


def test_a_readers_warning_is_printed_once_and_reaches_the_notes_and_the_report(tamiz, coded):
    ran = tamiz("rank", coded, "--report", "r.html")
    (warning,) = [line for line in (ran.out + ran.err).splitlines() if "--na" in line]
    assert warning.removeprefix("Warning: ") in tamiz("rank", coded, "--json").json["notes"]
    assert Path("r.html").read_text(encoding="utf-8").count("--na") == 1


def test_a_report_from_python_has_the_readers_warnings(coded, tmp_path):
    with pytest.warns(TamizWarning, match="-999") as caught:
        X, y = read_table(coded)
    assert X.attrs["notes"] == [str(own.message) for own in caught]
    page = report(FeatureSelector("anova-f"), X, y, tmp_path / "r.html", assessment=False)
    assert "-999" in page.read_text(encoding="utf-8").partition('class="points"')[2]


def test_several_codes_are_advised_as_flags(tamiz):
    content = "band,y\n" + "".join(f"{band},{at}.5\n" for at, band in enumerate([1, 4, 77, 99] * 3))
    assert "use --na 77 --na 99." in tamiz("rank", "-", stdin=content.encode()).err


def test_apply_reads_text_as_missing_as_in_training(tamiz, tmp_path):
    rows = "".join(f"{at % 7 or 'failed'},{at % 7}.5\n" for at in range(30))
    words = ["-k", 1, "--text-as-na", "--save", "kept.json"]
    assert tamiz("rank", "-", *words, stdin=f"x,y\n{rows}".encode()).status == 0
    for new in (b"x\nfailed\nlost\n", b"x\nfailed\nlost\n2\n"):
        assert tamiz("apply", "kept.json", "-", "-o", "out.parquet", stdin=new).status == 0
        written = pd.read_parquet(tmp_path / "out.parquet")["x"]
        assert (written.dtype.kind in "if", written.isna().sum()) == (True, 2)


def test_a_column_that_is_filled_only_beside_no_target_is_told_so(tamiz):
    content = "sex,dose,y\n" + "".join(
        f"{'fm'[at % 2]},,\n,{at % 7},{at % 7}.5\n" for at in range(20)
    )
    done = tamiz("select", "-", "--criterion", "bic", "--json", stdin=content.encode())
    assert "'sex' is filled only in rows with no target" in done.err
    assert done.json["reasons"]["sex"]["why"] == "It is filled only in rows with no target."


def test_long_codes_are_the_same_labels_in_training_and_in_apply(tamiz, tmp_path):
    rows = "".join(f"{2**60 + at % 3},{at % 7},{at % 2}\n" for at in range(30))
    (tmp_path / "t.csv").write_text(f"code,x,y\n{rows},1,1\n")
    assert tamiz("extract", "t.csv", "--save", "e.json", "-o", "first.csv").status == 0
    assert tamiz("apply", "e.json", "t.csv", "-o", "again.csv").status == 0
    assert (tmp_path / "first.csv").read_text() == (tmp_path / "again.csv").read_text()
