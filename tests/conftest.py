import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def reference():
    """The folder of outside reference results, which is no part of the repository."""
    folder = os.environ.get("TAMIZ_REFERENCE")
    if not folder:
        pytest.skip("TAMIZ_REFERENCE names no folder of reference results")
    assert Path(folder).is_dir(), f"TAMIZ_REFERENCE is {folder}, which is not a folder"
    return Path(folder)
