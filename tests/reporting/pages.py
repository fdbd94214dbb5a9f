"""Read a report without a browser, and the table that the tests share."""

import base64
import gzip
import json
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd

AWKWARD = ["<b>bold</b> &amp;", r"$\frac{a$ {{ b }}", '"></script><!--', "_年齢  ñ"]
CLASSES = ["_no $1$", "<i>yes</i>"]


def awkward_table():
    """Four awkward columns that tell the class, and forty of noise."""
    rng = np.random.default_rng(0)
    y = np.arange(600) % 2
    X = pd.DataFrame(rng.normal(size=(600, 44)), columns=[*AWKWARD, *(f"n{i}" for i in range(40))])
    X[AWKWARD] += np.outer(y, [1.4, 1.2, 1.1, 1.0])
    return X, pd.Series(np.array(CLASSES)[y], name="<u>class</u>")


class Page(HTMLParser):
    """`text` by the id of its part, `pictures` by title, and `listings` by their part."""

    def __init__(self, path):
        super().__init__()
        self.text, self.pictures, self.listings, self._part = {}, {}, {}, None
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        if tag in ("header", "section"):
            self._part = attrs["id"]
            self.text[self._part] = ""
        elif tag == "img":
            svg = ElementTree.fromstring(base64.b64decode(attrs["src"].partition(",")[2]))
            self.pictures[attrs["alt"]] = [own.text for own in svg.iterfind(".//{*}text")]
        elif "data-packed" in attrs:
            columns = json.loads(gzip.decompress(base64.b64decode(attrs["data-packed"])))
            self.listings[self._part] = list(zip(*columns, strict=True))

    def handle_endtag(self, tag):
        if tag in ("header", "section"):
            self._part = None

    def handle_data(self, data):
        if self._part:
            self.text[self._part] += data
