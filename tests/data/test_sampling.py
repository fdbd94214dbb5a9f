import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tamiz.data.sampling import Block, Rule, draw, gather
from tamiz.data.targets.plain import make_target


def sample(n_rows, size, y=None, groups=None, n_blocks=7, **rule):
    """The sample, and the number of passes that it took."""
    frame, passes = pd.DataFrame({"row": range(n_rows), "y": y, "groups": groups}), []

    def read(rule):
        passes.append(rule)
        parts = (frame.iloc[rows] for rows in np.array_split(np.arange(n_rows), n_blocks))
        blocks = (Block(own, None if y is None else own["y"], own["groups"]) for own in parts)
        return gather(blocks, rule)

    return draw(read, Rule(size, whole_groups=groups is not None, **rule)), len(passes)


def test_the_sample_is_the_rows_with_the_smallest_keys_whatever_the_blocks():
    expected = np.sort(np.argsort(Rule(100, seed=4).keys(np.arange(3000)))[:100])
    for n_blocks in (1, 40):
        found, n_passes = sample(3000, 100, n_blocks=n_blocks, seed=4)
        np.testing.assert_array_equal(found.rows["row"], expected)
        assert (n_passes, found.notes) == (
            1,
            ["A sample of 100 of the 3,000 rows is used (seed 4)."],
        )


def test_every_row_is_as_likely_as_any_other():
    drawn = [np.argsort(Rule(10, seed).keys(np.arange(50)))[:10] for seed in range(1000)]
    assert stats.chisquare(np.bincount(np.concatenate(drawn))).pvalue > 0.001


def test_a_small_table_is_kept_whole_with_no_note():
    found, _ = sample(50, 50)
    assert (len(found.rows), found.notes) == (50, [])


def test_rare_classes_are_kept_in_one_pass_and_said_to_be():
    y = np.repeat(["common", "scarce", "rare"], [19_800, 197, 3])
    found, n_passes = sample(20_000, 1000, y, weighted=True)
    assert found.rows["y"].value_counts().to_dict() == {"common": 947, "scarce": 50, "rare": 3}
    assert "'rare' is 0.3% of the sample and 0.015% of the table" in found.notes[1]
    assert n_passes == 1
    shares = pd.Series(found.weights).groupby(found.rows["y"].to_numpy()).sum() / 1000
    assert shares.to_dict() == pytest.approx(pd.Series(y).value_counts(normalize=True).to_dict())


@pytest.mark.parametrize("weighted", [False, True])
def test_many_rare_classes_do_not_unseat_the_dominant_one(weighted):
    y = np.repeat(np.arange(42), [29_000, 10_800, *[5] * 40]).astype(str).astype(object) + "c"
    found, _ = sample(40_000, 4000, y, weighted=weighted)
    drawn = found.rows["y"]
    assert drawn.nunique() == 42
    assert np.average(drawn == "0c", weights=found.weights) == pytest.approx(0.725, abs=0.025)
    assert make_target(drawn).default_scoring(found.weights) == make_target(y).default_scoring()


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (np.arange(20_000) % 3, None),
        (np.random.default_rng(0).geometric(0.2, 20_000), "regression"),
        (np.random.default_rng(0).normal(size=20_000).round(1), None),
    ],
    ids=["balanced classes", "counts", "measurements"],
)
def test_other_targets_get_the_plain_sample(y, task):
    found, _ = sample(20_000, 1000, y, task=task)
    np.testing.assert_array_equal(found.positions, sample(20_000, 1000)[0].positions)
    assert len(found.notes) == 1


@pytest.mark.parametrize("has_rare_class", [False, True])
def test_scattered_groups_stay_whole(has_rare_class):
    groups, y = np.arange(20_000) % 2000, np.arange(20_000) // 7 % 2
    y[-3:] += 2 * has_rare_class
    found, n_passes = sample(20_000, 1005, y, groups, weighted=True)
    assert found.rows["groups"].value_counts().tolist() == [10] * 100
    assert (found.rows["y"] > 1).sum() == 3 * has_rare_class
    assert n_passes == 1 + has_rare_class


def test_groups_larger_than_the_sample_are_thinned_with_a_note():
    found, _ = sample(20_000, 1000, groups=np.arange(20_000) // 4000)
    assert (len(found.rows), found.rows["groups"].nunique()) == (1000, 5)
    assert "too large" in found.notes[1]
