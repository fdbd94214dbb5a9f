import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.datasets import load_wine

import tamiz
from tamiz import FeatureExtractor, FeatureSelector
from tamiz.cli.flags import with_flags
from tamiz.reporting import findings
from tamiz.utils.errors import InputError, TamizWarning
from tests.reporting.pages import AWKWARD, CLASSES, Page


@pytest.fixture
def write(tmp_path):
    def write(selector, X, y, **options):
        return Page(tamiz.report(selector, X, y, tmp_path / "report.html", **options))

    return write


def test_the_first_screen_has_the_assessments_numbers(awkward):
    answer, found = Page(awkward.path).text["answer"], awkward.assessment
    assert "Keep 4 of 44 columns" in answer
    assert f"Expected accuracy{found.score:.1%}" in answer
    assert "{:.1%} to {:.1%}".format(*found.interval) in answer
    assert f"All columns get {found.all_features_score:.1%}" in answer
    assert f"{100 * found.difference:+.1f} points" in answer


def test_a_wrappers_own_score_is_called_optimistic(awkward):
    page = Page(awkward.path)
    assert "It is optimistic" in page.text["search"]
    for title in ("Score by size", "The search's path"):
        assert "Score J (wrapper, optimistic)" in page.pictures[title]


def test_every_column_has_the_reason_that_explain_gives(awkward):
    reasons = tamiz.explain(awkward.selector, awkward.X, awkward.y)
    rows = Page(awkward.path).listings["reasons"]
    assert {row[0]: row[2] for row in rows} == reasons["reason"].to_dict()
    assert [row[1] for row in rows] == ["kept"] * 4 + ["dropped"] * 40


def test_pictures_hold_names_as_typed(awkward):
    pictures = Page(awkward.path).pictures
    assert set(AWKWARD) <= set(pictures["Stability"])
    assert set(AWKWARD) <= set(pictures["Redundancy among the kept columns"])
    assert {*AWKWARD[:1], *CLASSES} <= set(pictures["The best pair"])


def test_the_python_line_repeats_the_run(awkward):
    line = Page(awkward.path).text["settings"].rpartition("Python")[2].strip()
    names = {"X": awkward.X, "y": awkward.y}
    exec(line, names)
    assert names["selector"].result_.best == awkward.selector.result_.best


@pytest.mark.parametrize("named", [True, False])
def test_a_missed_pair_is_named_and_drawn(write, named):
    X, y = tamiz.datasets.make_xor(300, n_noise=2)
    X["hint"] = y + np.random.default_rng(0).normal(size=300)
    first, second = X.columns[:2] if named else ("x0", "x1")
    page = write(FeatureSelector("cfs"), X if named else X.to_numpy(), y, assessment=False)
    assert f"missed a pair: “{first}” and “{second}”" in page.text["answer"]
    assert {first, second} <= set(page.pictures["A pair that was missed"])
    assert "not known" in page.text["answer"]
    assert "assessment" not in page.text


def test_a_pair_that_adds_nothing_to_the_kept_columns_is_not_raised(write):
    X, y = tamiz.datasets.make_xor(400, n_noise=2)
    X["answer"] = X["first"] * X["second"]
    y = y ^ (np.random.default_rng(0).random(400) < 0.1)
    page = write(FeatureSelector("info-gain", n_features=1), X, y, assessment=False)
    assert "answer" in page.text["answer"]
    assert "missed" not in page.text["answer"]
    assert ("first", "second", "dropped") in [row[:3] for row in page.listings["pairs"]]


def test_the_default_method_says_what_fewer_columns_would_cost(write):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 5)), columns=["weak", "strong", "fair", "u", "v"])
    y = X["weak"] + 3 * X["strong"] + 2 * X["fair"] + rng.normal(size=400)
    selector = FeatureSelector().fit(X, y)
    page, scores = write(selector, X, y), selector.result_.best_by_size.scores
    assert "with ridge regression" in page.text["answer"]
    assert [row[0] for row in page.listings["reasons"][:3]] == ["strong", "fair", "weak"]
    assert [(row[0], row[1], row[3]) for row in page.listings["fewer"][1:]] == [
        ("2", f"{scores[2]:.3f}", "'weak'"),
        ("1", f"{scores[1]:.3f}", "'fair'"),
    ]
    text = "".join(page.text.values())
    assert " J" not in text
    assert "`" not in text
    spelled = write(selector, X, y, assessment=False, spelling=with_flags)
    assert "give a size with -k" in spelled.text["fewer"]


def test_stability_selection_shows_its_guarantee_verdicts_and_paths(write):
    X, y = tamiz.datasets.make_trunk(200, 40)
    selector = FeatureSelector("stability", random_state=0).fit(X, y)
    page, result = write(selector, X, y, assessment=False), selector.result_
    assert result.guarantee[:30] in page.text["answer"]
    verdicts = {row[0]: row[3] for row in page.listings["reasons"]}
    assert verdicts == {X.columns[at]: own for at, own in result.verdicts.items()}
    first = result.entry_order[0]
    assert {X.columns[first], "Dropped"} <= set(page.pictures["Stability paths"])
    line = tamiz.plot.stability_paths(selector, ax=Figure().subplots()).lines[0]
    assert tuple(line.get_ydata()[:-1]) == result.paths[first]
    with pytest.raises(InputError, match="gives no paths"):
        tamiz.plot.stability_paths(FeatureSelector("cfs").fit(X, y))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_empty_selection_does_not_deny_a_link_and_the_rows_are_noted_once(write):
    X, y = tamiz.datasets.make_xor(200, n_noise=2)
    page = write(FeatureSelector("cfs"), pd.concat([X, X]).to_numpy(), np.tile(y, 2))
    assert "keeps no column, but a test links" in page.text["answer"]
    assert "".join(page.text.values()).count("rows are copies of others") == 1


def test_the_first_screen_has_the_cost_only_if_there_is_one(write, awkward):
    X, y = tamiz.datasets.make_useless_alone(100)
    selector = FeatureSelector("mahalanobis", costs={"signal": 1200, "background": 34.5})
    page = write(selector.set_params(n_features=2), X, y, assessment=False)
    assert "which cost 1234.5 in all" in page.text["answer"]
    assert "cost" not in Page(awkward.path).text["answer"]


def test_a_comparisons_choice_is_scored_as_the_comparison_scored_it(write, comparison):
    found, X, y = comparison
    page = write(found.selector, X, y, comparison=found)
    assert f"Expected accuracy{found.table.loc['relief', 'score']:.1%}" in page.text["answer"]
    assert "a little optimistic" in page.text["answer"]
    outcomes = {row[0]: row[1] for row in page.listings["comparison"]}
    assert (outcomes["relief"], outcomes["unfit"]) == ("recommended", "failed")
    assert "_<b>$blind$" in page.pictures["Score against size"]
    assert "missed none" in page.text["pairs"]
    assert set(X.columns[:2]) <= set(page.pictures["A complementary pair"])


def test_a_comparison_may_recommend_nothing(write):
    X, y = np.random.default_rng(0).normal(size=(60, 5)), np.arange(60) % 2
    found = tamiz.compare(X, y, methods=["pca"], model="lda", cv=3, random_state=0)
    page = write(None, X, y, comparison=found)
    assert "No selection is recommended" in page.text["answer"]
    assert found.reason in page.text["answer"]
    assert "Outcome" not in page.text["comparison"]


def test_an_extraction_shows_its_score_loadings_and_classes(write):
    X, y = load_wine(return_X_y=True, as_frame=True)
    extractor = FeatureExtractor("fisher").fit(X, y)
    page = write(extractor, X, y)
    assert "13 columns to 2 components" in page.text["answer"]
    assert f"{extractor.score_:.4g}" in page.text["components"]
    assert {"fisher1", "fisher2"} <= set(page.pictures["The classes in the new space"])
    loadings = {
        row[0]: row[1].replace("\N{MINUS SIGN}", "-") for row in page.listings["components"]
    }
    assert loadings == extractor.loadings_["fisher1"].map("{:.3g}".format).to_dict()
    assert "repeated in each of 5 folds" in page.text["assessment"]


def test_a_kernel_extraction_of_a_numeric_target_has_neither_score_nor_loadings(write):
    X = sparse.random(60, 5, density=0.5, random_state=0, format="csr")
    page = write(FeatureExtractor("kernel-pca", 1), X, X.sum(axis=1).A1, assessment=False)
    assert "no loadings" in page.text["components"]
    assert "Bhattacharyya" not in page.text["components"]


def test_a_mixed_table_with_weights_and_groups(write):
    rng = np.random.default_rng(0)
    days, kinds = rng.integers(0, 900, 120), rng.choice(["a\x01$x$", "b", None], 120)
    X = pl.DataFrame(
        {
            "when": np.datetime64("2020-01-01") + days,
            "kind": kinds.tolist(),
            "gappy": np.where(rng.random(120) < 0.3, np.nan, rng.normal(size=120)),
            "id": [f"row {number}" for number in range(120)],
        }
    )
    y = days / 300 + (kinds == "b") + rng.normal(size=120) / 4
    selector = FeatureSelector("r2", n_features=2)
    rows = {"groups": np.arange(120) // 4, "sample_weight": np.arange(120) % 3}
    assessment = tamiz.assess(selector, X, y, model="ridge", cv=3, **rows)
    page = write(selector, X, y, assessment=assessment, **rows)
    assert not hasattr(selector, "result_")
    assert "Expected R²" in page.text["answer"]
    assert "30 groups, weights that sum to 120" in page.text["settings"]
    labels = page.pictures["The kept columns"]
    assert {"a $x$", "(missing)"} <= set(labels)
    assert any(text.startswith("2021") for text in labels)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_assessment_that_cannot_run_is_omitted_with_its_cause(write):
    X = pd.DataFrame({0: [1.0, 2, 4], 7: [2.0, 1, 2]})
    with pytest.warns(TamizWarning, match="The report has no assessment"):
        page = write(FeatureSelector("correlation", n_features=1), X, [1.5, 2.5, 3.1])
    assert "The assessment could not run." in page.text["assessment"]
    assert "not known" in page.text["answer"]


def test_a_selection_of_nothing(write):
    X, y = np.random.default_rng(0).normal(size=(60, 3)), np.arange(60) % 2
    with pytest.warns(TamizWarning, match="none is kept"):
        page = write(FeatureSelector("cfs", random_state=0), X, y)
    assert "Keep none of the 3 columns" in page.text["answer"]
    assert "none is kept" in page.text["notes"]


def test_twenty_thousand_columns_stay_small_and_say_what_was_not_scanned(tmp_path):
    rng = np.random.default_rng(0)
    names = [rng.bytes(20).hex() for _ in range(20_000)]
    X, y = pd.DataFrame(rng.normal(size=(100, 20_000)), columns=names), np.arange(100) % 2
    selector = FeatureSelector("anova-f", n_features=300)
    path = tamiz.report(selector, X, y, tmp_path / "wide.html", assessment=False)
    page = Page(path)
    assert path.stat().st_size < 5_000_000
    assert {row[0] for row in page.listings["reasons"]} == set(names)
    assert "were not scanned" in page.text["pairs"]
    assert "and 294 more" in page.text["answer"]


def test_matplotlibs_settings_neither_matter_nor_change(write, awkward):
    with matplotlib.rc_context({"text.usetex": True, "svg.fonttype": "path"}):
        before = matplotlib.rcParams.copy()
        page = write(
            FeatureSelector("anova-f", n_features=1), awkward.X, awkward.y, assessment=False
        )
        assert dict(dict.items(matplotlib.rcParams)) == dict(dict.items(before))
    assert {AWKWARD[0], "<u>class</u>", *CLASSES} <= set(page.pictures["The kept column"])


def test_a_failure_leaves_the_old_report(awkward, tmp_path):
    (path := tmp_path / "report.html").write_text("old")
    with pytest.raises(InputError, match="n_features"):
        tamiz.report(FeatureSelector(n_features=99), awkward.X, awkward.y, path)
    assert [own.read_text() for own in tmp_path.iterdir()] == ["old"]


def test_a_path_that_cannot_be_written_fails_before_the_work(awkward, tmp_path, monkeypatch):
    monkeypatch.delattr(findings, "assess")
    with pytest.raises(InputError, match="Cannot write"):
        tamiz.report(FeatureSelector(), awkward.X, awkward.y, tmp_path / "absent" / "report.html")


def test_bad_arguments_are_named(write, awkward):
    selector, X, y = awkward.selector, awkward.X, awkward.y
    for message, arguments, options in [
        ("selector must be", ("cfs", X, y), {}),
        ("selector must be", (None, X, y), {}),
        ("assessment must be", (selector, X, y), {"assessment": "yes"}),
        ("comparison must be", (selector, X, y), {"comparison": X}),
        ("selector is of a table of 44", (selector, X.iloc[:, :9], y), {}),
        ("no column 'n3'", (selector, X.rename(columns={"n3": "new"}), y), {}),
        (
            "assessment is of a table of 44",
            (FeatureSelector(), X.iloc[:, :9], y),
            {"assessment": awkward.assessment},
        ),
    ]:
        with pytest.raises(InputError, match=message):
            write(*arguments, **options)
