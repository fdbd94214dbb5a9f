import numpy as np
import pandas as pd
import pytest

import tamiz


@pytest.fixture
def mixed():
    """Numbers, gaps, categories, a date, an identifier, a constant and a copy; three classes."""
    rng = np.random.default_rng(0)
    y = np.arange(90) % 3
    X = pd.DataFrame(
        {
            "id": [f"row {row}" for row in range(90)],
            "size": y + rng.normal(size=90),
            "año": np.where(rng.random(90) < 0.1, np.nan, (y == 1) + rng.normal(size=90)),
            "colour": np.array(["red", "green", "blue"])[(y + (rng.random(90) < 0.4)) % 3],
            "flag": rng.random(90) < 0.3 + 0.2 * y,
            "code": rng.choice([7, 10, 12], 90),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(300, size=90), "D"),
            "same": 1.0,
            "noise": rng.normal(size=90),
        }
    )
    return X.assign(twin=X["size"]), y


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.json"


@pytest.fixture
def reloaded(path):
    """Save and load; what was loaded must save as the same bytes."""

    def reload(estimator):
        estimator.save(path)
        loaded, again = tamiz.load(path), path.with_name("again.json")
        loaded.save(again)
        assert again.read_bytes() == path.read_bytes()
        return loaded

    return reload
