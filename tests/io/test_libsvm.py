import numpy as np
import pytest
from scipy import sparse

from tamiz import FeatureSelector, read_table
from tamiz.utils.errors import InputError


@pytest.mark.parametrize(("first", "names"), [(1, ["x1", "x2", "x3"]), (0, ["x0", "x1", "x2"])])
def test_features_are_sparse_and_named_by_their_index(tmp_path, first, names):
    (tmp_path / "t").write_text(f"# made by hand\n-1\n+1 {first}:0.5 {first + 2}:1e2 # a comment\n")
    X, y = read_table(tmp_path / "t")
    assert sparse.issparse(X)
    np.testing.assert_array_equal(X.toarray(), [[0, 0, 0], [0.5, 0, 100]])
    assert (list(X.columns), y.tolist(), X.attrs["notes"]) == (names, [-1, 1], [])


@pytest.mark.filterwarnings("ignore:.*leak")
def test_a_selection_names_the_features_as_the_file_does(tmp_path):
    (tmp_path / "t").write_text("0 1:1 2:1\n1 1:1 3:2\n0 2:1\n1 2:1 3:2\n" * 5 + "1 1:1\n0 3:2\n")
    X, y = read_table(tmp_path / "t", ignore="x2")
    selector = FeatureSelector("info-gain", n_features=1).fit(X, y)
    assert list(selector.get_feature_names_out()) == ["x3"]
    np.testing.assert_array_equal(selector.transform(X).toarray().ravel(), [0, 2] * 11)


@pytest.mark.parametrize("content", ["1 1:1\n0 3:1 2:1\n", "1,2 1:1\n", "1 1:1\n0 2:x\n"])
def test_a_fault_is_reported_as_one_of_this_format(read, content):
    with pytest.raises(InputError, match="as LIBSVM"):
        read(content)
