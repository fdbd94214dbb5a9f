import pytest

import tamiz as package
from tamiz.selection.methods import CRITERIA, SEARCHES


def test_methods_lists_every_name(tamiz):
    printed, listed = tamiz("methods").out, tamiz("methods", "--json").json
    assert (list(listed["criteria"]), list(listed["searches"])) == (list(CRITERIA), list(SEARCHES))
    assert all(f"  {name} " in printed for name in [*CRITERIA, *SEARCHES])


def test_the_version(tamiz):
    assert tamiz("--version").out == f"tamiz {package.__version__}\n"


@pytest.mark.parametrize("words", [(), ("--help",), ("select", "-h")])
def test_help(tamiz, words):
    done = tamiz(*words)
    assert (done.status, "Usage" in done.out) == (0, True)


def test_an_unknown_command(tamiz):
    assert "choose" in tamiz("choose").error
