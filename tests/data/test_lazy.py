from itertools import pairwise

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, get_worker
from scipy import sparse
from sklearn import config_context

from tamiz import FeatureSelector, MDLDiscretizer
from tamiz.data import lazy, sampling
from tamiz.utils.errors import InputError

RANDOM, N_ROWS = np.random.default_rng(0), 6000
FRAME = pd.DataFrame(RANDOM.normal(size=(N_ROWS, 3)), columns=["a", "b", "c"]).assign(
    who=np.arange(N_ROWS) % 600,
    y=lambda frame: np.where(frame["b"] + RANDOM.normal(size=N_ROWS) > 0, "up", "down"),
)
LAZY = {
    "dask": lambda frame: dd.from_pandas(frame, npartitions=9),
    "polars": lambda frame: pl.from_pandas(frame).lazy(),
}


@pytest.fixture(autouse=True)
def _small_samples(monkeypatch):
    monkeypatch.setattr(sampling, "_USUAL_ROWS", 500)
    monkeypatch.setattr(lazy, "_CELLS_PER_BATCH", 4000)


def selector():
    return FeatureSelector("anova-f", n_features=1)


@pytest.mark.parametrize("engine", LAZY)
def test_fit_samples_and_transform_stays_lazy(engine):
    X = LAZY[engine](FRAME)
    fitted = selector().fit(X, "y", groups="who")
    assert list(fitted.feature_names_in_) == ["a", "b", "c"]
    assert "sample of 500 of the 6,000 rows" in fitted.result_.notes[0]
    reduced = fitted.transform(X)
    assert type(reduced) is type(X)
    reduced = reduced.compute() if engine == "dask" else reduced.collect().to_pandas()
    pd.testing.assert_frame_equal(reduced, FRAME[["b"]], check_column_type=False)


@pytest.mark.parametrize("engine", LAZY)
def test_a_small_table_and_lazy_series_give_the_eager_result(engine):
    frame = FRAME.head(300).assign(weight=np.arange(300) % 3 + 1)
    whole = LAZY[engine](frame)
    if engine == "dask":
        X, y, weights = whole[["a", "b"]], whole["y"], whole["weight"]
    else:
        X, y, weights = whole.select("a", "b"), whole.select("y"), whole.collect()["weight"]
    found = selector().fit(X, y, sample_weight=weights)
    eager = selector().fit(frame[["a", "b"]], frame["y"], sample_weight=frame["weight"])
    np.testing.assert_allclose(found.feature_scores_, eager.feature_scores_)
    assert (found.result_.notes, found.schema.target) == (eager.result_.notes, "y")


@pytest.mark.parametrize("engine", LAZY)
def test_the_sample_has_a_rare_class_in_its_whole_group(engine):
    frame = FRAME.assign(y=FRAME["y"].mask(FRAME.index == 5999, "rare"))
    _, roles, _ = lazy.collect_sample(LAZY[engine](frame), {"y": "y", "groups": "who"}, None, 0)
    assert roles["groups"].value_counts().tolist() == [10] * 50
    assert roles["y"].eq("rare").sum() == 1


@pytest.mark.parametrize("engine", LAZY)
def test_bad_targets_are_named(engine):
    X = LAZY[engine](FRAME.assign(y=FRAME["y"].mask(FRAME.index > 5996)))
    for y, message in [("y", "3 missing"), ("z", "Unknown column"), ([1], "`y` must be the name")]:
        with pytest.raises(InputError, match=message):
            selector().fit(X, y)


def in_files(table, cuts):
    """As from a folder of files, in each of which the index starts again."""
    parts = [table.iloc[start:stop].reset_index(drop=True) for start, stop in pairwise(cuts)]
    return dd.from_delayed(list(map(dask.delayed, parts)), meta=table.iloc[:0]).persist()


@pytest.mark.parametrize(
    "cuts", [(0, 100, 200, 300), (0, 7, 290, 300), (0, 300), (0, 100, 100, 150, 151, 300)]
)
def test_separate_dask_series_are_paired_by_position(cuts):
    frame = FRAME.head(300).assign(y=FRAME["y"].astype("category"), weight=np.arange(300) + 1)
    columns = {"y": "y", "groups": "who", "sample_weight": "weight"}
    given = {role: in_files(frame[name], cuts) for role, name in columns.items()}
    X = in_files(
        frame[["a", "b"]], (0, 100, 200, 200, 300) if len(cuts) == 2 else (0, 100, 200, 300)
    )
    rows, roles, _ = lazy.collect_sample(X, given, None, 0)
    assert rows["a"].tolist() == frame["a"].tolist()
    for role, name in columns.items():
        assert roles[role].tolist() == frame[name].tolist()
    assert roles["y"].dtype == "category"


def test_series_of_one_shuffled_frame_stay_with_their_rows():
    shuffled = LAZY["dask"](FRAME.head(300).assign(y=FRAME["a"])).shuffle("who")
    rows, roles, _ = lazy.collect_sample(shuffled[["a", "b"]], {"y": shuffled["y"]}, None, 0)
    assert roles["y"].tolist() == rows["a"].tolist()


@pytest.mark.parametrize("engine", LAZY)
def test_a_lazy_series_of_another_length_is_refused(engine):
    X, y = LAZY[engine](FRAME[["a", "b"]].head(200)), LAZY[engine](FRAME[["y"]].head(300))
    with pytest.raises(InputError, match="`y` has 300 rows, and X has 200"):
        selector().fit(X, y["y"] if engine == "dask" else y)


def on_a_worker(partition):
    get_worker()  # raises anywhere else
    return partition


def test_partitions_are_read_on_the_cluster():
    X = LAZY["dask"](FRAME)
    with dask.config.set(scheduler="synchronous"):
        local = selector().fit(X, "y")
    with Client(processes=False, n_workers=1, dashboard_address=None):
        found = selector().fit(X.map_partitions(on_a_worker, meta=X.dtypes.to_dict()), "y")
    np.testing.assert_array_equal(found.feature_scores_, local.feature_scores_)


@pytest.mark.parametrize("engine", LAZY)
def test_subjects_that_nobody_named_are_kept_whole(engine):
    X = LAZY[engine](FRAME.rename(columns={"who": "patient"}))
    whole, thinned = (
        lazy.collect_sample(X, {"y": "y"}, None, 0, 800, independent_rows=own).X["patient"]
        for own in (False, True)
    )
    assert np.unique(whole, return_counts=True)[1].tolist() == [10] * 80
    assert len(np.unique(thinned)) > 400


@pytest.mark.parametrize("engine", LAZY)
def test_the_samples_size_can_be_set(engine):
    fitted = selector().set_params(sample=900).fit(LAZY[engine](FRAME), "y")
    assert "sample of 900 of" in fitted.result_.notes[0]
    with pytest.raises(InputError, match="`sample` must be"):
        selector().set_params(sample=0.1).fit(LAZY[engine](FRAME), "y")


@pytest.mark.parametrize(("criterion", "is_weighted"), [(None, True), ("relieff", False)])
def test_a_rare_class_gets_weights_only_where_they_are_taken(criterion, is_weighted):
    X = LAZY["polars"](FRAME.assign(y=FRAME["b"] > 2.3))
    result = FeatureSelector(criterion, n_features=1).fit(X, "y").result_
    assert list(result.best.names) == ["b"]
    assert ("Weights restore" in " ".join(result.notes)) == is_weighted


@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_a_global_transform_output_leaves_sparse_and_lazy_tables_as_they_are(output):
    dense = FRAME[["a", "b"]].to_numpy()
    with config_context(transform_output=output):
        reduced = selector().fit_transform(sparse.csr_array(dense), FRAME["y"])
        np.testing.assert_array_equal(reduced.toarray(), dense[:, 1:])
        assert sparse.issparse(MDLDiscretizer().fit_transform(sparse.csr_array(dense), FRAME["y"]))
        for X in (make(FRAME) for make in LAZY.values()):
            assert type(selector().fit_transform(X, "y")) is type(X)
        assert type(selector().fit_transform(dense, FRAME["y"])).__module__.startswith(output)
