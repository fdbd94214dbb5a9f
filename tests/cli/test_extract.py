import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from tamiz import FeatureExtractor, read_table
from tamiz.extraction.registry import METHODS


@pytest.mark.parametrize("method", METHODS)
def test_it_gives_what_the_extractor_gives(tamiz, loans, method):
    answer = tamiz("extract", loans, "--method", method, "-o", "new.csv", "--json").json
    X, y = read_table(loans)
    extractor, written = FeatureExtractor(method).fit(X, y), pd.read_csv("new.csv")
    assert answer["score"] == pytest.approx(extractor.score_)
    assert list(written) == [*answer["components"], "repaid"]
    assert written["repaid"].tolist() == y.tolist()
    assert_allclose(written[answer["components"]], extractor.transform(X), atol=1e-9)
    if METHODS[method].linear:
        assert_frame_equal(pd.DataFrame(answer["loadings"]).T, extractor.loadings_)
    else:
        assert answer["loadings"] is None


def test_the_loadings_are_listed_heaviest_first(tamiz, loans):
    out = tamiz("extract", loans, "--method", "fisher").out
    head, *rows = (line.split() for line in out.partition("heaviest first\n")[2].splitlines())
    assert (head, rows[0][0], rows[1][0]) == (["Column", "fisher1"], "income", "region=north")
    assert (np.diff([abs(float(weight)) for _, weight in rows]) <= 0).all()


def test_a_saved_extraction_applies_to_a_file_in_another_order(tamiz, loans):
    words = ["--method", "bhattacharyya", "--nominal", "branch", "--save", "saved.json"]
    assert tamiz("extract", loans, *words, "-o", "fitted.csv").status == 0
    new = pd.read_csv(loans).drop(columns=["id", "currency", "repaid"])
    new.iloc[:7, ::-1].to_csv("new.csv", index=False)
    assert tamiz("apply", "saved.json", "new.csv", "-o", "applied.csv").status == 0
    assert_frame_equal(pd.read_csv("applied.csv"), pd.read_csv("fitted.csv").iloc[:7, :2])


def test_without_a_target_every_column_is_an_input(tamiz, loans):
    answer = tamiz("extract", loans, "--no-target", "-k", 3, "-o", "new.csv", "--json").json
    assert answer["score"] is None
    assert "repaid=yes" in answer["loadings"]
    assert list(pd.read_csv("new.csv")) == ["pca1", "pca2", "pca3"]


def test_rows_without_a_target_do_not_train_but_are_written(tamiz, loans):
    frame = pd.read_csv(loans)
    frame.assign(repaid=frame["repaid"].where(frame.index >= 10)).to_csv("gaps.csv", index=False)
    answer = tamiz("extract", "gaps.csv", "--method", "fisher", "-o", "new.csv", "--json").json
    X, y = read_table(loans)
    assert answer["score"] == pytest.approx(FeatureExtractor("fisher").fit(X[10:], y[10:]).score_)
    assert pd.read_csv("new.csv").notna().sum().tolist() == [300, 290]


def test_the_report_plots_the_classes_and_scores_new_rows(tamiz, loans, tmp_path):
    ran = tamiz("extract", loans, "--method", "fisher", "--report", "r.html", "-j", 1, "-q")
    assert "extracting makes" in ran.out
    assert "select" not in ran.out
    assert "The classes in the new space" in (tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--method", "fischer"], "Did you mean 'fisher'"),
        (["--method", "fisher", "-k", 2], "only 1 for 2 classes"),
        (["--method", "fisher", "--target", "noise"], "needs classes"),
        (["--method", "fisher", "--no-target"], "--no-target is for pca"),
        (["--method", "kernel-pca", "--save", "saved.json"], "Only a linear extraction"),
        (["--gamma", 1], "--gamma"),
        (["-k", 0], "-k"),
        (["--output", "loans.csv"], "loans.csv"),
    ],
)
def test_bad_flags_are_refused(tamiz, loans, words, message):
    assert message in tamiz("extract", loans, *words).error


def test_subjects_are_no_input_and_are_not_saved(tamiz, loans):
    frame = pd.read_csv(loans)
    frame.insert(0, "patient", [f"Secret{row // 5}" for row in frame.index])
    frame.to_csv(loans, index=False)
    assert "'patient'" in tamiz("extract", loans, "--save", "e.json").out
    assert "Secret" not in loans.with_name("e.json").read_text(encoding="utf-8")
    assert "patient=Secret" in tamiz("extract", loans, "--nominal", "patient").out
