import os
import subprocess
import sys

import pytest

from tamiz.utils.files import replacing

KILLED = """
import os, sys
from tamiz.utils.files import replacing
with replacing(sys.argv[1]) as draft:
    draft.write_text("half")
    os._exit(1)
"""


@pytest.fixture(params=["nameless", "named"])
def path(request, tmp_path, monkeypatch):
    if request.param == "named":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    (tmp_path / "out.csv").write_text("old")
    return tmp_path / "out.csv"


def test_a_file_is_replaced_whole_and_keeps_its_mode(path):
    path.chmod(0o640)
    mode = path.stat().st_mode
    with replacing(path) as draft:
        draft.write_text("new")
        assert path.read_text() == "old"
    assert (list(path.parent.iterdir()), path.read_text()) == ([path], "new")
    assert path.stat().st_mode == mode


def test_an_interrupted_write_leaves_the_old_file_alone(path):
    with pytest.raises(KeyboardInterrupt), replacing(path):
        raise KeyboardInterrupt
    assert (list(path.parent.iterdir()), path.read_text()) == ([path], "old")


def test_a_killed_write_leaves_nothing(tmp_path):
    try:
        os.close(os.open(tmp_path, os.O_TMPFILE | os.O_RDWR))
    except (AttributeError, OSError):
        pytest.skip("this system has no nameless files")
    done = subprocess.run([sys.executable, "-c", KILLED, tmp_path / "out.csv"], capture_output=True)
    assert (done.returncode, done.stderr, list(tmp_path.iterdir())) == (1, b"", [])
