"""A new method is one class and one line, and all the rest works on it."""

import numpy as np
import pytest

import tamiz
from tamiz import FeatureSelector, criteria
from tamiz.criteria.base import Method
from tamiz.engine.outcome import Outcome
from tamiz.selection.registry import CRITERIA
from tests.reporting.pages import Page


class Widest(Method):
    """The columns that spread at least twice as widely as the narrowest. It has no score."""

    name = "widest"

    def __init__(self, ratio=2.0):
        self.ratio = ratio

    def run(self, table, space, context):
        spreads = table.block().std(axis=1)
        is_wide = spreads > self.ratio * spreads.min()
        return Outcome(
            tuple(np.flatnonzero(is_wide).tolist()),
            verdicts=["wide" if own else "narrow" for own in is_wide],
            guarantee="No narrow column is kept, whatever the `ratio`.",
        )


@pytest.fixture
def table(monkeypatch):
    # The first two do what its line in `criteria/__init__.pyi` does, and the last names it.
    monkeypatch.setattr(criteria, "__all__", [*criteria.__all__, "Widest"])
    monkeypatch.setattr(criteria, "Widest", Widest, raising=False)
    monkeypatch.setitem(CRITERIA, "widest", "Widest")
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    return rng.normal(size=(200, 4)) * [3, 3, 1, 1] + np.outer(y, [6, 0, 0, 0]), y


def test_it_is_saved_and_loaded(table, tmp_path):
    fitted = FeatureSelector(Widest(2.5)).fit(*table)
    fitted.save(tmp_path / "saved.json")
    loaded = tamiz.load(tmp_path / "saved.json")
    assert loaded.criterion.ratio == 2.5
    assert loaded.get_support(indices=True).tolist() == [0, 1]
    assert loaded.result_.verdicts == fitted.result_.verdicts
    assert loaded.result_.guarantee == fitted.result_.guarantee
    assert tamiz.explain(loaded, *table).equals(tamiz.explain(fitted, *table))


def test_it_is_assessed_compared_and_explained(table):
    found = tamiz.assess(FeatureSelector("widest"), *table, model="lda")
    assert (found.selected, found.stability, found.score > 0.8) == (("x0", "x1"), 1, True)
    compared = tamiz.compare(*table, methods=["widest"], model="lda", random_state=0)
    assert compared.table.loc["widest", "score"] == found.score
    assert compared.command == "tamiz select FILE --criterion widest"
    reasons = tamiz.explain(FeatureSelector("widest"), *table)
    assert reasons["reason"].tolist() == ["relevant", "unconfirmed", "irrelevant", "irrelevant"]
    assert reasons["change"].isna().all()


def test_it_is_reported(table, tmp_path):
    page = Page(tamiz.report(FeatureSelector("widest"), *table, tmp_path / "report.html"))
    assert "Keep 2 of 4 columns" in page.text["answer"]
    assert "No narrow column is kept, whatever the ratio." in page.text["answer"]
    assert [row[3] for row in page.listings["reasons"]] == ["wide"] * 2 + ["narrow"] * 2
    assert "2 wide, 2 narrow" in page.text["search"]
    assert "nan" not in "".join(page.text.values()).split()


@pytest.mark.parametrize(
    ("subset", "settings", "problem"),
    [
        ((0, 0), {}, "not distinct positions"),
        ((0, 4), {}, "not distinct positions"),
        ((0, 1), {"n_features": 1}, "break a limit"),
        ((0, 1), {"keep": [3]}, "break a limit"),
        ((0, 1), {"costs": [1, 1, 1, 1], "max_cost": 1}, "break a limit"),
    ],
)
def test_a_subset_that_is_not_allowed_is_refused(table, monkeypatch, subset, settings, problem):
    monkeypatch.setattr(Widest, "run", lambda *_: Outcome(subset))
    with pytest.raises(ValueError, match=problem):
        FeatureSelector(Widest(), **settings).fit(*table)
