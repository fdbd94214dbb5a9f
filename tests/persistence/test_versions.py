"""Files that released versions wrote. They are never written again, and must always load."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tamiz
from tamiz.persistence.format import VERSION

FOLDER = Path(__file__).with_name("versions")
ROWS = pd.DataFrame({7: ["red", "añil", None], ("depth", 1): [2, 5, 9], "size": [1, np.nan, 4]})


@pytest.mark.parametrize("kind", ["selection", "extraction"])
def test_every_version_has_a_file(kind):
    files = sorted(FOLDER.glob(f"{kind}-*.json"))
    assert {json.loads(file.read_bytes())["version"] for file in files} == {*range(1, VERSION + 1)}


def test_a_selection_of_version_1():
    selector = tamiz.load(FOLDER / "selection-1.json")
    assert list(selector.transform(ROWS)) == ["size", ("depth", 1), 7]
    assert selector.score_ == 32.07129540011252
    assert selector.result_.best_by_size[2].features == (1, 2)
    assert (selector.n_features, selector.costs) == ((2, 3), {"size": 2, 7: 0.5})
    assert selector.search.floating


def test_an_extraction_of_version_1_follows_the_manuals_formula():
    content = json.loads((FOLDER / "extraction-1.json").read_bytes())
    fill, centre, scale = (np.array(content["inputs"][key]) for key in ("fill", "centre", "scale"))
    inputs = np.array([[1, 2, 0, 1], [fill[0], 5, 0, 0], [4, 9, fill[2], fill[3]]])
    expected = (inputs - centre) / scale @ np.transpose(content["components"])
    np.testing.assert_allclose(tamiz.load(FOLDER / "extraction-1.json").transform(ROWS), expected)
