import os
from pathlib import Path

import numpy as np
import pytest


def pytest_runtest_call():
    """Whatever a test or a fixture leaves without a seed is the same in each run."""
    np.random.seed(0)


pytest_fixture_setup = pytest_runtest_call


@pytest.fixture(scope="session")
def reference():
    """The folder of outside reference results, which is no part of the repository."""
    folder = os.environ.get("TAMIZ_REFERENCE")
    if not folder:
        pytest.skip("TAMIZ_REFERENCE names no folder of reference results")
    assert Path(folder).is_dir(), f"TAMIZ_REFERENCE is {folder}, which is not a folder"
    return Path(folder)
