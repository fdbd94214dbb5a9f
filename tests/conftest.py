import os
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of outside reference results, which is no part of the repository."""
    if not (SHARED / "reference").is_dir():
        if os.environ.get("TAMIZ_REQUIRE_REFERENCE"):
            pytest.fail("The reference tests must run, and ../shared/reference is missing.")
        pytest.skip("../shared/reference is not here")
    return SHARED
