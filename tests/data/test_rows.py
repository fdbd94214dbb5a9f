"""The folds, hold-outs and shuffles of a panel."""

import numpy as np
import pytest

from tamiz.data.rows import Rows
from tamiz.data.targets.plain import make_target


def panel(gap=0, n_rows=240):
    """Eight shops over thirty months, in no order."""
    shop, month = np.divmod(np.random.default_rng(0).permutation(240)[:n_rows], 30)
    return Rows(n_rows, time=month.astype(float), panel=shop, gap=gap)


@pytest.mark.parametrize("gap", [0, 3])
def test_a_panel_is_tested_on_later_times_of_the_same_units(gap):
    rows, strata = panel(gap), np.zeros(240, int)
    held_out = rows.hold_out(np.arange(240), strata, 5, np.random.default_rng(0))
    for train, test in [*rows.folds(5, strata), held_out]:
        assert rows.time[test].min() - rows.time[train].max() == gap + 1
        assert set(rows.panel[train]) == set(rows.panel[test]) == set(range(8))


def test_a_gap_that_leaves_no_past_is_named():
    with pytest.raises(ValueError, match="`gap`"):
        panel(30).folds(5, np.zeros(240, int))


def test_some_rows_of_a_panel_keep_their_units():
    rows, some = panel(2), np.arange(0, 240, 7)
    assert (rows.take(some).panel.tolist(), rows.take(some).gap) == (rows.panel[some].tolist(), 2)


def test_a_shuffle_swaps_whole_units_and_shifts_them_all_alike():
    rows, target = panel(), make_target(np.linspace(0, 1, 240))
    shuffles, shifts, partners = rows.shuffles(target, np.random.default_rng(0)), set(), set()
    for _ in range(20):
        donors, _ = next(shuffles)
        [shift] = set((rows.time[donors] - rows.time) % 30)
        pairs = set(zip(rows.panel, rows.panel[donors], strict=True))
        assert len(pairs) == 8
        shifts, partners = shifts | {shift}, partners | pairs
    assert len(shifts) > 10
    assert len(partners) > 40


def test_a_shuffle_of_a_panel_with_holes_uses_every_target_once():
    rows, target = panel(n_rows=200), make_target(np.linspace(0, 1, 200))
    donors, _ = next(rows.shuffles(target, np.random.default_rng(0)))
    assert sorted(donors) == list(range(200))
