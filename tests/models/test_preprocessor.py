import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from tamiz.data.frames import take_rows
from tamiz.data.preprocessing import MOST_LEVELS, Encoding
from tamiz.data.table import ALL
from tamiz.data.validation import make_table
from tamiz.models import preprocessor as module
from tamiz.models.preparation import Preparation, behind
from tamiz.models.preprocessor import Preparer
from tamiz.utils.errors import InputError

Y = np.arange(12) % 2
RAW = pd.DataFrame(
    {
        "number": [1.0, np.nan, *range(10)],
        "text": ["b", "c", None, "b", "d", "c", "c", "b", "a", "d", "e", "a"],
        "code": [7, 3, 5] * 4,
        "flag": [True, False, False] * 4,
        "day": pd.to_datetime([None, *(f"2020-01-{day:02}" for day in range(1, 12))]),
        "name": [f"row {row}" for row in range(12)],
        "count": range(12),
    }
)
TABLE = make_table(RAW, Y, nominal="code")


def prepared(estimator, table, columns=ALL):
    return behind(Preparation(estimator, table.select(columns)).preparer(ALL), estimator)


def test_the_definition_on_a_small_table():
    preparer = Preparer.of(TABLE, [0, 1, 3, 5]).fit(RAW[:5], sample_weight=[2, 1, 1, 1, 1])
    names = ["number", "text=c", "text=d", "flag=True", "name"]
    assert preparer.get_feature_names_out().tolist() == names
    assert preparer.encoding_.owners.tolist() == [0, 1, 1, 2, 3]
    expected = [[1, 1, 0, 0, 0], [0, 0.2, 0.2, 0, 0], [2, 0, 1, 0, 0], [8, 0, 0, 0, 0]]
    assert_allclose(preparer.transform(RAW.iloc[[1, 2, 4, 10]]), expected)


def test_it_is_scikit_learns_imputer_and_one_hot_encoder():
    X = RAW[["number", "code"]]
    usual = make_column_transformer((SimpleImputer(), [0]), (OneHotEncoder(drop="first"), [1]))
    assert_allclose(Preparer.of(TABLE, [0, 2]).fit_transform(X), usual.fit_transform(X))


def other_kinds():
    yield RAW, "code"
    yield RAW.convert_dtypes(), "code"
    yield RAW.astype({"text": pd.CategoricalDtype(list("ezdcba")), "code": "category"}), None
    yield RAW.set_axis([3, 2, 1, 0, "a", "b", "c"], axis=1), 1
    yield RAW.drop(columns="day").to_numpy(), 2
    yield pytest.importorskip("polars").from_pandas(RAW), "code"
    yield pytest.importorskip("pyarrow").Table.from_pandas(RAW), "code"
    yield sparse.csr_array(RAW[["number", "code", "count"]].to_numpy() % 5), 1


@pytest.mark.parametrize("cells", [20, 1 << 20])
def test_any_kind_of_table_is_prepared_as_its_block_is_encoded(cells, monkeypatch):
    monkeypatch.setattr(module, "_CELLS_PER_PIECE", cells)
    train = np.arange(8)
    for X, nominal in other_kinds():
        table = make_table(X, Y, nominal=nominal)
        block = table.block()
        expected = Encoding.learn(block[:, train], table.n_levels).apply(block).T
        assert_allclose(Preparer.of(table).fit(take_rows(X, train)).transform(X), expected)


def test_only_the_commonest_levels_get_an_indicator():
    block = np.array([[*range(200), *range(100, 100 + MOST_LEVELS)]], float)
    codes = Encoding.learn(block, np.array([200])).codes
    assert codes.tolist() == list(range(101, 100 + MOST_LEVELS))


def test_the_gaps_of_a_constant_get_exactly_that_constant():
    block = np.array([[0.1, 0.1, np.nan, 0.1], [np.nan] * 4])
    assert Encoding.learn(block, np.zeros(2, int)).apply(block).tolist() == [[0.1] * 4, [0] * 4]


def test_it_meets_new_rows():
    fitted = Preparer.of(TABLE).fit(RAW)
    reordered = RAW.iloc[:, ::-1].astype({"code": float}).assign(extra=1)
    assert_array_equal(fitted.transform(reordered), fitted.transform(RAW))
    unseen, gap = (fitted.transform(RAW.assign(text=value)) for value in ("new", None))
    assert_array_equal(unseen, gap)
    assert fitted.new_labels(reordered) == {}
    assert fitted.new_labels(RAW.assign(text="new")) == {RAW.columns.get_loc("text"): ["new"]}


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (RAW.drop(columns="flag"), "lacks the column 'flag'"),
        (RAW.assign(count="many"), "'count' held numbers"),
        (RAW.assign(count=np.inf), "Infinity in column 'count'"),
        (np.zeros((2, 3)), "has 3 columns"),
    ],
)
def test_unfit_rows_are_refused(X, message):
    with pytest.raises(InputError, match=message):
        Preparer.of(TABLE).fit(RAW).transform(X)


class TakesAnything(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        return self


class TakesNumbers(GaussianNB):
    def fit(self, X, y):
        return super().fit(X, y)


def own_encoder():
    encoder = OneHotEncoder(), make_column_selector(dtype_exclude="number")
    return make_pipeline(make_column_transformer(encoder), LogisticRegression())


@pytest.mark.parametrize(
    ("model", "needing"),
    [
        (GaussianNB(), "number text code day name"),
        (TakesNumbers(), "number text code day name"),
        (make_pipeline(StandardScaler(), GaussianNB()), "number text code day name"),
        (DecisionTreeClassifier(), "text code day name"),
        (GridSearchCV(DecisionTreeClassifier(), {}), "text code day name"),
        (make_pipeline(StandardScaler(), KNNImputer(), GaussianNB()), "text code day name"),
        (own_encoder(), ""),
        (TakesAnything(), "code"),
    ],
)
def test_a_preparer_comes_only_where_it_is_needed(model, needing):
    found = [name for at, name in enumerate(RAW) if prepared(model, TABLE, [at]) is not model]
    assert found == needing.split()


def test_a_model_that_declares_text_is_not_tried():
    class TakesText(TakesAnything):
        def __sklearn_tags__(self):
            tags = super().__sklearn_tags__()
            tags.input_tags.string = True
            return tags

        def fit(self, X, y):
            raise RuntimeError

    assert not Preparation(TakesText(), TABLE).needed.any()


def test_gaps_reach_a_model_that_takes_them():
    preparer = prepared(DecisionTreeClassifier(), TABLE, [0, 1])[0]
    assert np.isnan(preparer.fit_transform(RAW)).any(axis=0).all()


def test_sparse_stays_sparse_where_the_model_takes_it():
    values = np.eye(12)
    model = LogisticRegression()
    assert prepared(model, make_table(sparse.csr_array(values), Y)) is model
    values[0, 1] = np.nan
    X = sparse.csr_array(values)
    kept, made_dense = (
        prepared(each, make_table(X, Y))[0].fit_transform(X) for each in (model, GaussianNB())
    )
    assert kept.nnz == 13
    assert_array_equal(kept.toarray(), made_dense)
