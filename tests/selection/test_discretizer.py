import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks

from tamiz import MDLDiscretizer
from tests.naive import entropy


@parametrize_with_checks([MDLDiscretizer()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.fixture
def frame():
    return pd.DataFrame(
        {
            "size": [np.nan, *range(1, 20)],
            "colour": ["red", "blue"] * 10,
            "day": pd.date_range("2020-01-01", periods=20),
        },
        index=range(100, 120),
    )


CLASSES = [0] * 8 + [1] * 12


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_matrix, sparse.coo_array])
def test_numbers_become_bins_and_labels_stay(kind):
    X, y, nominal = entropy.awkward_table(0)
    given = kind(X.copy())
    result = MDLDiscretizer(nominal=nominal).fit_transform(given, y)
    assert type(result) is type(given)
    if sparse.issparse(given):
        given, result = given.toarray(), result.toarray()
    np.testing.assert_array_equal(result, entropy.discretised(X, y, nominal, "rows").T)
    np.testing.assert_array_equal(given, X)


def test_frames_are_matched_by_name(frame):
    discretizer = MDLDiscretizer().fit(frame, CLASSES)
    assert [len(cuts) for cuts in discretizer.cut_points_] == [1, 0, 1]
    assert list(discretizer.get_feature_names_out()) == list(frame)
    expected = frame.assign(size=[np.nan, *CLASSES[1:]], day=np.array(CLASSES, float))
    reordered = frame.assign(extra=1).iloc[:, ::-1]
    pd.testing.assert_frame_equal(discretizer.transform(reordered), expected)
    assert discretizer.transform(frame[:0]).shape == (0, 3)


def test_integer_names_are_names(frame):
    frame.columns = [2, 0, 1]
    result = MDLDiscretizer().fit(frame, CLASSES).transform(frame[[0, 1, 2]])
    assert result[1].tolist() == CLASSES


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table])
def test_other_frames_keep_their_kind(frame, convert):
    given = convert(frame.reset_index(drop=True))
    result = MDLDiscretizer().fit_transform(given, CLASSES)
    assert type(result) is type(given)
    assert pl.DataFrame(result).to_dict(as_series=False) == {
        "size": [None, *CLASSES[1:]],
        "colour": ["red", "blue"] * 10,
        "day": CLASSES,
    }


def test_a_table_of_labels_passes_through(frame):
    labels = frame[["colour"]]
    pd.testing.assert_frame_equal(MDLDiscretizer().fit_transform(labels, CLASSES), labels)


def test_bad_input_is_named(frame):
    with pytest.raises(ValueError, match="looks continuous"):
        MDLDiscretizer().fit(frame, np.linspace(0, 1, 20))
    with pytest.raises(ValueError, match="`cut_cost` must be one of"):
        MDLDiscretizer(cut_cost="free").fit(frame, CLASSES)
    discretizer = MDLDiscretizer().fit(frame, CLASSES)
    for damaged, message in [
        (frame.drop(columns="day"), "lacks the column 'day'"),
        (frame[["size", *frame]], "repeats the column name 'size'"),
        (frame.assign(size="big"), "'size' held numbers"),
        (frame.assign(size=np.inf), "Infinity in column 'size'"),
    ]:
        with pytest.raises(ValueError, match=message):
            discretizer.transform(damaged)


def test_weights_that_are_declared_frequencies_repeat_rows():
    X, y = np.arange(4.0)[:, None], np.array([0, 1, 1, 0])
    weighted = MDLDiscretizer(weight_type="frequency").fit(X, y, sample_weight=[30] * 4)
    assert weighted.cut_points_[0].tolist() == [0.5, 2.5]
    assert not len(MDLDiscretizer().fit(X, y, sample_weight=[30] * 4).cut_points_[0])
