import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from pandas.testing import assert_frame_equal

from tamiz import FeatureExtractor
from tamiz.utils.errors import InputError


@pytest.mark.parametrize("method", ["pca", "fisher", "bhattacharyya"])
def test_a_loaded_extraction_is_as_saved_and_fits_again(method, mixed, reloaded):
    X, y = mixed
    extractor = FeatureExtractor(method, nominal=["code"]).fit(X, y)
    loaded = reloaded(extractor)
    assert loaded.get_params() == extractor.get_params()
    assert (loaded.score_, loaded.notes_) == (extractor.score_, extractor.notes_)
    assert_frame_equal(loaded.loadings_, extractor.loadings_, check_exact=True)
    assert_array_equal(loaded.feature_names_in_, X.columns)
    assert loaded.nominal_names() == ["colour", "flag", "code"]
    assert loaded.needed_names() == [name for name in X if name not in ("id", "same")]

    new = X[loaded.needed_names()[::-1]].astype(dict.fromkeys(loaded.nominal_names(), str))
    assert_allclose(loaded.transform(new), extractor.transform(X), rtol=0, atol=1e-12)
    assert_array_equal(loaded.fit(X, y).transform(X), extractor.transform(X))


def test_an_array_with_no_target(reloaded):
    X = np.random.default_rng(0).normal(size=(20, 4))
    extractor = FeatureExtractor().fit(X)
    loaded = reloaded(extractor)
    assert_allclose(loaded.transform(X), extractor.transform(X), rtol=0, atol=1e-12)
    assert_equal((loaded.score_, loaded.needed_names()), (np.nan, None))


@pytest.mark.parametrize("method", ["kernel-pca", "kernel-fisher"])
def test_a_kernel_extraction_is_refused(method, mixed, path):
    with pytest.raises(InputError, match=r"cannot be saved.*Use a linear method"):
        FeatureExtractor(method).fit(*mixed).save(path)
    assert not path.exists()
