import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from tamiz import FeatureExtractor, score
from tamiz.extraction import base
from tamiz.extraction.registry import METHODS
from tamiz.utils.errors import InputError, TamizWarning

WINE, KINDS = load_wine(return_X_y=True, as_frame=True)
every_method = pytest.mark.parametrize("method", METHODS)


def raw_table():
    rng = np.random.default_rng(0)
    y = np.arange(120) % 3
    colours = np.array(["blue", "green", "red"], object)[(y + rng.integers(2, size=120) * y) % 3]
    colours = np.where(rng.random(120) < 0.5, rng.permutation(colours), colours)
    X = pd.DataFrame(
        {
            "id": [f"row {row}" for row in range(120)],
            "size": np.where(rng.random(120) < 0.1, np.nan, y + rng.normal(size=120)),
            "colour": np.where(rng.random(120) < 0.1, None, colours),
            "same": 2.5,
            "flag": rng.random(120) < 0.3 + 0.2 * y,
            "code": rng.choice([7, 10, 12], 120),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(300, size=120), "D"),
        }
    )
    return X, y


RAW, LABELS = raw_table()


def assert_close(ours, theirs):
    # The Bhattacharyya climb stops at 1e-14 of J, which settles the directions to its square root.
    assert_allclose(ours, theirs, rtol=0, atol=1e-5)


@pytest.mark.filterwarnings("ignore::tamiz.utils.errors.TamizWarning")
@parametrize_with_checks([FeatureExtractor(method) for method in METHODS])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@every_method
def test_a_raw_table_gives_what_its_numbers_give(method):
    indicators = {
        f"{name}={label}": RAW[name].eq(label).astype(float).where(RAW[name].notna())
        for name, label in [("colour", "green"), ("colour", "red"), ("code", 10), ("code", 12)]
    }
    days = (RAW["day"] - RAW["day"].min()).dt.days
    numbers = pd.DataFrame({"size": RAW["size"], **indicators, "flag": RAW["flag"] * 1, "d": days})
    before = RAW.copy()
    ours = FeatureExtractor(method, nominal=["code"]).fit_transform(RAW, LABELS)
    assert_close(
        ours, FeatureExtractor(method).fit_transform(numbers.fillna(numbers.mean()), LABELS)
    )
    assert_frame_equal(RAW, before)


def test_loadings_and_notes_name_the_columns():
    extractor = FeatureExtractor("fisher").fit(RAW, LABELS)
    names = ["id", "size", "colour=green", "colour=red", "same", "flag=True", "code", "day"]
    assert list(extractor.loadings_.index) == names
    assert list(extractor.loadings_) == ["fisher1", "fisher2"]
    assert not extractor.loadings_.loc[["id", "same"]].to_numpy().any()
    assert [note.split()[-1] for note in extractor.notes_] == ["'id'.", "'same'.", "'colour'."]
    assert not hasattr(FeatureExtractor("kernel-pca").fit(RAW), "loadings_")


@pytest.mark.parametrize("method", ["pca", "fisher", "bhattacharyya"])
def test_the_loadings_make_the_components(method):
    extractor = FeatureExtractor(method).fit(WINE, KINDS)
    standardised = (WINE - WINE.mean()) / WINE.std(ddof=0)
    assert_allclose(standardised @ extractor.loadings_, extractor.transform(WINE), atol=1e-10)


@pytest.mark.parametrize("kind", [pl.from_pandas, pa.table, pd.DataFrame.convert_dtypes])
def test_every_kind_of_frame_gives_the_same(kind):
    expected = FeatureExtractor("fisher").fit_transform(RAW, LABELS)
    extractor = FeatureExtractor("fisher").fit(kind(RAW), LABELS)
    assert_close(extractor.transform(kind(RAW)), expected)
    assert_close(extractor.transform(RAW), expected)


def test_a_sparse_table_gives_the_same():
    X = np.random.default_rng(0).poisson(0.5, size=(120, 5))
    extractor = FeatureExtractor("pca", nominal=[1])
    assert_close(extractor.fit_transform(sparse.coo_array(X)), extractor.fit_transform(X))


@every_method
def test_offsets_and_scales_do_not_matter(method):
    X = (WINE * 128).round() / 128
    moved = X.assign(alcohol=X["alcohol"] + 1e9, hue=X["hue"] * 1e-9)
    extractor = FeatureExtractor(method)
    assert_close(extractor.fit_transform(moved, KINDS), extractor.fit_transform(X, KINDS))


@every_method
def test_weights_are_frequencies(method):
    weights = np.random.default_rng(0).integers(4, size=len(RAW))
    rows = np.repeat(np.arange(len(RAW)), weights)
    X = RAW.drop(columns="id")
    weighted = FeatureExtractor(method).fit(X, LABELS, sample_weight=weights)
    repeated = FeatureExtractor(method).fit(X.iloc[rows], LABELS[rows])
    assert_close(weighted.transform(X), repeated.transform(X))
    assert weighted.score_ == pytest.approx(repeated.score_)


@every_method
def test_small_blocks_give_the_same(method, monkeypatch):
    expected = FeatureExtractor(method).fit_transform(RAW, LABELS)
    monkeypatch.setattr(base, "_CELLS_PER_BLOCK", 300)
    assert_close(FeatureExtractor(method).fit_transform(RAW, LABELS), expected)


def test_columns_are_found_by_name():
    extractor = FeatureExtractor().fit(RAW)
    shuffled = RAW.drop(columns=["id", "same"]).iloc[:, ::-1].assign(extra=1)
    assert_array_equal(extractor.transform(shuffled), extractor.transform(RAW))
    with pytest.raises(InputError, match="lacks the column 'size'"):
        extractor.transform(RAW.drop(columns="size"))


def test_a_new_label_reads_as_a_gap_with_a_warning():
    extractor = FeatureExtractor().fit(RAW)
    with pytest.warns(TamizWarning, match=r"never saw .* 'colour', such as 'Red'"):
        misspelt = extractor.transform(RAW.assign(colour="Red"))
    assert_array_equal(misspelt, extractor.transform(RAW.assign(colour=None)))


def test_the_default_is_two_components_where_there_can_be_two():
    assert FeatureExtractor("fisher").fit(WINE, KINDS).n_components_ == 2
    assert FeatureExtractor("fisher").fit(WINE, KINDS == 0).n_components_ == 1
    assert FeatureExtractor("pca").fit(WINE[["hue"]]).n_components_ == 1


def test_j_needs_classes_with_a_spread():
    assert FeatureExtractor().fit(WINE, KINDS).score_ > 0
    for y in (None, WINE["hue"], WINE[["hue", "ash"]], KINDS.mask(KINDS.index == 0, 3)):
        assert np.isnan(FeatureExtractor().fit(WINE, y).score_)


@pytest.mark.parametrize(
    ("extractor", "X", "y", "message"),
    [
        (FeatureExtractor("fischer"), WINE, KINDS, "Did you mean 'fisher'"),
        (FeatureExtractor("fisher"), WINE, None, "requires y"),
        (FeatureExtractor("fisher"), WINE, WINE["hue"], "needs classes"),
        (FeatureExtractor("fisher", 3), WINE, KINDS, "only 2 for 3 classes"),
        (FeatureExtractor("kernel-fisher", 3), WINE, KINDS, "only 2 for 3 classes"),
        (FeatureExtractor("pca", 14), WINE, None, "only 13 feature"),
        (FeatureExtractor("pca", 0.9), WINE, None, "whole number"),
        (FeatureExtractor("pca", gamma=1), WINE, None, "for the kernel methods"),
        (FeatureExtractor("kernel-pca", gamma=0), WINE, None, "gamma"),
        (FeatureExtractor(), RAW[["id", "same"]], None, "No column varies"),
        (FeatureExtractor(), WINE.assign(hue=np.inf), None, "Infinity in column 'hue'"),
        (FeatureExtractor("bhattacharyya"), WINE[:60], KINDS[:60], "'1' has a single row"),
        (FeatureExtractor("bhattacharyya", 2), WINE.values[:, [0, 0]], KINDS, "only 1 dimension"),
    ],
)
@pytest.mark.filterwarnings("ignore::tamiz.utils.errors.TamizWarning")
def test_bad_input_is_refused(extractor, X, y, message):
    with pytest.raises(InputError, match=message):
        extractor.fit(X, y)


def test_it_works_in_a_grid_search_and_a_column_transformer():
    grid = {"featureextractor__method": ["pca", "fisher"]}
    search = GridSearchCV(make_pipeline(FeatureExtractor(), GaussianNB()), grid).fit(WINE, KINDS)
    assert search.best_params_ == {"featureextractor__method": "fisher"}
    X = RAW.set_axis(RAW.index + 5)
    columns = make_column_transformer((FeatureExtractor("kernel-pca"), ["size", "colour"]))
    made = columns.set_output(transform="pandas").fit_transform(X)
    assert list(made) == ["featureextractor__kernel_pca1", "featureextractor__kernel_pca2"]
    assert made.index.equals(X.index)


@pytest.mark.parametrize("method", ["pca", "fisher", "kernel-pca"])
@pytest.mark.parametrize("least_weight", [0, 1])
def test_fit_transform_gives_what_transform_does(method, least_weight):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"a": random.random(90), "b": random.choice([*"pqr", None], 90)})
    X = X.assign(c=X["a"].where(X["a"] > 0.2) ** 2, d=random.choice(["no", "yes"], 90))
    y, weights = np.arange(90) % 3, random.integers(least_weight, 4, 90)
    extractor = FeatureExtractor(method)
    components = extractor.fit_transform(X, y, sample_weight=weights)
    assert_allclose(components, extractor.transform(X), atol=1e-10)


def test_messages_call_a_missing_value_missing():
    X = pd.DataFrame({"size": [1.0, np.nan, 3.0, 4.0] * 3, "colour": [*"aabb"] * 3})
    extractor = FeatureExtractor("pca", 1).fit(X)
    assert "Missing values were filled with the column's mean in 'size'." in extractor.notes_
    with pytest.warns(TamizWarning, match="read as missing"):
        extractor.transform(X.assign(colour="c"))


@pytest.mark.parametrize("rows_per_class", [3, 30])
def test_the_score_is_the_criterion_on_the_components(rows_per_class):
    y = np.arange(6 * rows_per_class) % 6
    X = np.random.default_rng(0).normal(size=(len(y), 5)) + np.eye(6, 5)[y]
    extractor = FeatureExtractor("fisher", 4, task="classification").fit(X, y)
    expected = score("bhattacharyya", extractor.transform(X), y, range(4), task="classification")
    assert extractor.score_ == pytest.approx(expected, rel=1e-6)


def test_many_classes_do_not_need_the_matrices_of_all_pairs_at_once():
    y = np.arange(6000) % 200
    X = np.random.default_rng(0).normal(size=(len(y), 20))
    extractor = FeatureExtractor("fisher", 20, task="classification").fit(X, y)
    tracemalloc.start()
    extractor.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 19_900 * 20**2 / 4


def test_a_serial_number_is_left_out():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3))).add_prefix("x")
    found = FeatureExtractor().fit(X.assign(id=np.arange(50)))
    assert found.needed_names() == list(X)
