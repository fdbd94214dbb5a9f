"""Column types that few libraries take."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from tamiz import FeatureExtractor, FeatureSelector, load
from tamiz.data.frames import take_columns
from tamiz.utils.errors import InputError

RANDOM = np.random.default_rng(0)
PLAIN = pd.DataFrame({"n": RANDOM.integers(3, size=60), "word": RANDOM.choice(["u", "v"], 60)})
Y = (PLAIN["n"] + (PLAIN["word"] == "u") > 1).to_numpy()
VIEWS = pa.schema({"n": pa.int64(), "word": pa.string_view()})
ODD = {
    "sparse": lambda: PLAIN.astype({"n": pd.SparseDtype(int, 0)}),
    "string view": lambda: pa.table(PLAIN.to_dict("list"), VIEWS),
    "string view in pandas": lambda: ODD["string view"]().to_pandas(types_mapper=pd.ArrowDtype),
    "Int128": lambda: pl.DataFrame(PLAIN.to_dict("list"), {"n": pl.Int128, "word": pl.String}),
}


@pytest.mark.parametrize("kind", ODD)
def test_an_odd_type_gives_the_plain_result_and_is_handed_back(kind):
    X = ODD[kind]()
    for criterion in (DecisionTreeClassifier(), LogisticRegression()):
        found, plain = (
            FeatureSelector(criterion, "sfs", 2, random_state=0).fit(own, Y) for own in (X, PLAIN)
        )
        assert found.score_ == pytest.approx(plain.score_)
    assert found.transform(X).equals(X)
    np.testing.assert_allclose(*(FeatureExtractor().fit_transform(own) for own in (X, PLAIN)))


def test_an_empty_selection_keeps_its_rows():
    X, none = pl.DataFrame(PLAIN.to_dict("list")), np.empty(0, int)
    assert take_columns(X.to_arrow(), none).shape == take_columns(PLAIN, none).shape == (60, 0)
    # Before its version 2, polars gives no rows to a frame with no columns.
    assert take_columns(X, none).shape == X.drop(X.columns).shape
    assert take_columns(X, none).height == 60 or pl.__version__.startswith("1.")


@pytest.mark.parametrize("as_kind", [pd.DataFrame, pl.from_pandas])
def test_an_extraction_takes_neither_numbers_for_dates_nor_dates_for_numbers(tmp_path, as_kind):
    X = PLAIN.assign(day=pd.date_range("2024-01-01", periods=60)[RANDOM.permutation(60)])
    fitted = FeatureExtractor().fit(X)
    fitted.save(tmp_path / "x.json")
    for extractor in (fitted, load(tmp_path / "x.json")):
        with pytest.raises(InputError, match="'day' held dates when fitting"):
            extractor.transform(as_kind(X.assign(day=45376)))
        with pytest.raises(InputError, match="'n' held no dates when fitting"):
            extractor.transform(as_kind(X.assign(n=X["day"])))
        same = extractor.transform(as_kind(X.assign(day=X["day"].dt.date)))
        np.testing.assert_allclose(same, fitted.transform(X))
        assert np.isfinite(extractor.transform(as_kind(X.assign(day=np.nan)))).all()


def test_a_lazy_frame_is_not_loaded_whole_in_silence():
    lazy = {
        "compute": dd.from_pandas(PLAIN, npartitions=2),
        "collect": pl.from_pandas(PLAIN).lazy(),
    }
    for method, X in lazy.items():
        with pytest.raises(InputError, match=f"Call its {method}"):
            FeatureExtractor().fit(X)
