"""The benchmarks are too slow to run here, but they must follow the names in the source."""

import importlib

import pytest

from benchmarks.__main__ import TOPICS


@pytest.mark.parametrize("topic", TOPICS)
def test_a_topic_loads(topic):
    assert callable(importlib.import_module(f"benchmarks.bench_{topic}").run)
