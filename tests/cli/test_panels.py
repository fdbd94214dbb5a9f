"""A panel from a file: selected, saved and applied."""

import json

import numpy as np
import pandas as pd


def test_numbered_shops_are_known_labels_and_their_selection_applies(tamiz):
    random = np.random.default_rng(0)
    shop, week = np.divmod(np.arange(15 * 30), 30)
    offer, rain, noise = random.normal(size=(3, len(shop)))
    dates = pd.date_range("2024", periods=30, freq="W")[week]
    sales = 3 * random.normal(size=15)[shop] + 2 * offer + noise
    frame = pd.DataFrame({"shop": shop, "date": dates, "offer": offer, "rain": rain, "y": sales})
    frame.to_csv("sales.csv", index=False)
    done = tamiz("select", "sales.csv", "--gap", 1, "--save", "kept.json", "--json")
    head = json.loads(done.out)["notes"][0]
    assert "known values of 'shop' at later times" in head
    assert "--groups shop" in head
    applied = tamiz("apply", "kept.json", "sales.csv", "-o", "kept.csv")
    assert (applied.status, "Warning" in applied.err) == (0, False)
    pd.testing.assert_frame_equal(pd.read_csv("kept.csv"), frame[["shop", "offer", "y"]])
