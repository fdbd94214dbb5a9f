import pandas as pd
import pytest
from scipy import stats


def test_scores_come_best_first(tamiz, loans):
    result = tamiz("rank", loans, "--json").json
    assert (result["criterion"], len(result["scores"])) == ("info-gain", 8)
    assert list(result["scores"].values()) == sorted(result["scores"].values(), reverse=True)
    assert set(result["selected"]) == set(list(result["scores"])[:3])
    assert set(result["selected"]) == {"income", "salary", "region"}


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
    assert heads.split() == ["Rank", "Column", "Score", "p-value", "Corrected", "Kept"]
    assert (first.endswith("yes"), second.endswith("yes")) == (True, False)
    assert "6 more columns" in footer


def test_a_threshold(tamiz, loans):
    result = tamiz("rank", loans, "--threshold", 0.2, "--no-p-values", "--json").json
    assert set(result["selected"]) == {name for name, s in result["scores"].items() if s > 0.2}
    assert "p_values" not in result


def test_a_subset_criterion_is_refused(tamiz, loans):
    assert "tamiz select" in tamiz("rank", loans, "--criterion", "cfs").error
