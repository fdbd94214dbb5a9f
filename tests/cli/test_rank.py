import numpy as np
import pandas as pd
import pytest
from scipy import stats


def test_scores_come_best_first(tamiz, loans):
    result = tamiz("rank", loans, "--json").json
    assert (result["criterion"], len(result["scores"])) == ("info-gain", 8)
    assert list(result["scores"].values()) == sorted(result["scores"].values(), reverse=True)
    assert set(result["selected"]) == set(list(result["scores"])[:3])
    assert set(result["selected"]) == {"income", "salary", "region"}


def test_two_targets_can_be_listed_in_any_way(tamiz, loans):
    for words in (
        ["salary", "-t", "income"],
        ["salary,income"],
        ["salary, income", "--sample", 99],
    ):
        found = tamiz("rank", loans, "-t", *words, "--json").json
        assert found["task"] == "multi-output"
        assert not {"salary", "income"} & set(found["scores"])
    assert "Unknown column" in tamiz("rank", loans, "-t", "salary,bonus").error


def test_a_target_may_have_a_comma_in_its_name(tamiz, loans):
    pd.read_csv(loans).rename(columns={"repaid": "age,income"}).to_csv(loans, index=False)
    assert "income" in tamiz("rank", loans, "-t", "age,income", "--json").json["selected"]


def test_a_covariate_is_neither_ranked_nor_counted(tamiz, loans):
    words = "rank", loans, "--adjust-for", "region"
    assert " of 7 columns" in tamiz(*words).out
    assert "region" not in tamiz(*words, "--json").json["scores"]


def test_finding_no_column_is_said_once(tamiz, loans):
    ran = tamiz("rank", loans, "--threshold", 5)
    assert (ran.out + ran.err).count("no column worth keeping") == 1
    assert "no column worth keeping" in tamiz("rank", loans, "--threshold", 5, "--json").out


def test_a_numeric_target_gets_correlations_and_their_p_values(tamiz, loans):
    result = tamiz("rank", loans, "--target", "salary", "--correction", "holm", "--json").json
    frame = pd.read_csv(loans)
    expected = stats.pearsonr(frame["noise"], frame["salary"])
    assert result["scores"]["noise"] == pytest.approx(abs(expected.statistic))
    assert result["p_values"]["noise"] == pytest.approx(expected.pvalue)
    assert result["corrected_p_values"]["noise"] > result["p_values"]["noise"]


def test_the_table_shows_p_values_and_what_is_kept(tamiz, loans):
    printed = tamiz("rank", loans, "--criterion", "chi-squared", "-k", 1, "--top", 2).out
    heads, first, second, footer = printed.splitlines()[-4:]
    assert heads.split() == [
        "Rank",
        "Column",
        "Score",
        "p-value",
        "Corrected",
        "Effect",
        "95%",
        "interval",
        "Kept",
    ]
    assert (first.endswith("yes"), second.endswith("yes")) == (True, False)
    assert "6 more columns" in footer


def test_a_threshold(tamiz, loans):
    result = tamiz("rank", loans, "--threshold", 0.2, "--no-p-values", "--json").json
    assert set(result["selected"]) == {name for name, s in result["scores"].items() if s > 0.2}
    assert "p_values" not in result


def test_a_subset_criterion_is_refused(tamiz, loans):
    assert "tamiz select" in tamiz("rank", loans, "--criterion", "cfs").error


def test_effects_have_a_direction_a_size_and_an_interval(tamiz, tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"dose": random.normal(size=400), "ward": random.choice([*"abc"], 400)})
    frame["pain"] = 2.0 * (frame["ward"] == "b") - frame["dose"] + random.normal(size=400)
    frame.to_csv(path := tmp_path / "pain.csv", index=False)
    effects = tamiz("rank", path, "--json").json["effects"]
    expected = stats.pearsonr(frame["dose"], frame["pain"])
    assert effects["dose"]["correlation"] == pytest.approx(expected.statistic)
    assert effects["dose"]["interval"] == pytest.approx(expected.confidence_interval(), abs=0.01)
    assert (effects["ward"]["level"], effects["ward"]["correlation"] > 0.4) == ("b", True)
    assert f"{expected.statistic:+.2f}" in tamiz("rank", path).out
    adjusted = tamiz("rank", path, "--adjust-for", "ward", "--json").json["effects"]
    assert list(adjusted) == ["dose"]
    assert adjusted["dose"]["interval"][0] < -(0.5**0.5) < adjusted["dose"]["interval"][1]


def test_four_samples_against_four_are_ranked_by_a_test_that_can_pass(tamiz, tmp_path):
    genes = pd.DataFrame(np.random.default_rng(0).normal(size=(8, 30))).add_prefix("gene")
    genes.iloc[4:, :3] += 12
    genes.assign(group=list("aaaabbbb")).to_csv(path := tmp_path / "genes.csv", index=False)
    found = tamiz("rank", path, "--json").json
    assert found["criterion"] == "anova-f"
    assert {"gene0", "gene1", "gene2"} == set(list(found["scores"])[:3]) <= set(found["selected"])
