"""Whole numbers that name rows or subjects, however long, and with a few missing."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tamiz import read_table
from tamiz.data.alerts.diagnostics import diagnose
from tamiz.data.identifiers import rounded_integers
from tamiz.data.validation import make_table

N_ROWS = 300
RANDOM = np.random.default_rng(0)
X, NOISE = RANDOM.normal(size=(2, N_ROWS))


def through(suffix):
    def read(frame, folder):
        getattr(pl.from_pandas(frame.assign(y=NOISE)), f"write_{suffix}")(folder / "table")
        return read_table(folder / "table")[0]

    return read


FORMS = {
    "pandas": lambda frame, _: frame,
    "objects": lambda frame, _: frame.astype({"id": object}),
    "polars": lambda frame, _: pl.from_pandas(frame),
    "Arrow": lambda frame, _: pl.from_pandas(frame).to_arrow(),
    "CSV": through("csv"),
    "Parquet": through("parquet"),
}


def with_ids(ids, n_missing):
    frame = pd.DataFrame({"id": pd.array(ids, "Int64") if n_missing else ids, "x": X})
    if n_missing:
        frame.iloc[:n_missing, 0] = pd.NA
    return frame


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("n_missing", [0, 1])
@pytest.mark.parametrize("first", [1, 2**60, -(2**60)])
def test_distinct_ids_stay_distinct(tmp_path, form, n_missing, first):
    ids = first + 40 * np.argsort(np.argsort(NOISE))
    table = make_table(FORMS[form](with_ids(ids, n_missing), tmp_path), X + NOISE)
    assert (table.role.tolist(), table.rows.n_units) == (["identifier", ""], N_ROWS)


@pytest.mark.parametrize("form", FORMS)
def test_long_codes_that_repeat_keep_their_levels(tmp_path, form):
    ids = 2**60 + RANDOM.integers(3, size=N_ROWS)
    table = make_table(FORMS[form](with_ids(ids, 1), tmp_path), X + NOISE)
    assert tuple(map(int, table.levels[0])) == (2**60, 2**60 + 1, 2**60 + 2)


def test_long_ids_in_an_array():
    columns = np.column_stack([2**60 + np.arange(N_ROWS), (10 * X).astype(np.int64)])
    assert make_table(columns, X + NOISE).role.tolist() == ["identifier", ""]


def test_nanoseconds_stay_numbers_though_floats_merge_a_few():
    moments = 2**60 + RANDOM.integers(10**15, size=N_ROWS)
    moments[1] = moments[0] + 1
    table = make_table(pd.DataFrame({"moment": moments, "x": X}), X + NOISE)
    assert not (table.nominal | table.identifier).any()
    assert rounded_integers(table) == []


def test_ids_that_lost_their_digits_before_they_were_given_are_named():
    ids = 2**60 + 40 * RANDOM.permutation(N_ROWS)
    with pytest.warns(UserWarning, match="'id' holds floats too long"):
        diagnose(make_table(with_ids(ids, 1).astype(float), X + NOISE))


@pytest.mark.parametrize("first", [2**63, 10**22])
def test_ids_too_long_for_a_signed_integer_are_read_exactly(tmp_path, first):
    (tmp_path / "t.csv").write_text(f"id,y\n{first},a\n,b\n{first + 1},a\n")
    ids = read_table(tmp_path / "t.csv")[0]["id"]
    assert list(map(int, ids.dropna())) == [first, first + 1]
