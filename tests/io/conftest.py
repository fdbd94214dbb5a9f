import warnings

import numpy as np
import pandas as pd
import pytest

from tamiz.io import ReadOptions, read_file


@pytest.fixture(autouse=True)
def _no_unexpected_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        yield


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file, and read it."""

    def save_and_read(content, name="table.csv", columns=None, **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_file(path, ReadOptions(**options), columns)

    return save_and_read


@pytest.fixture
def mixed():
    return pd.DataFrame(
        {
            "name": ["José Núñez", 'Ann "Nan" Lee', "O'Brien; Pat", "Li Wei", "Kim | Min"],
            "age": [34, 51, 29, 62, 45],
            "balance": [1234.5, -20.25, np.nan, 0.125, 98765.75],
            "visit": np.array(
                ["2024-01-02", "2024-03-25", "2023-12-31", "NaT", "2024-02-29"], "datetime64[us]"
            ),
            "city": ["Cádiz", "Paris, TX", "None", np.nan, "Cádiz"],
            "outcome": ["yes", "no", "no", "yes", "no"],
        }
    )
