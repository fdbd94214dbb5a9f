import signal

import pytest
from joblib import Parallel, delayed
from joblib.externals.loky import get_reusable_executor
from joblib.parallel import LokyBackend

import tamiz as package
from tamiz.cli import screen
from tamiz.selection.registry import CRITERIA, SEARCHES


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


def test_methods_keeps_its_names_whole_in_a_narrow_terminal(tamiz, monkeypatch):
    monkeypatch.setattr(screen, "_UNWRAPPED", 80)
    printed = tamiz("methods").out
    assert all(f"\n  {name} " in printed for name in [*CRITERIA, *SEARCHES])
    assert "locally_predictive" in printed


@pytest.mark.skipif(not hasattr(LokyBackend, "submit"), reason="joblib before 1.5")
def test_a_commands_workers_do_not_hear_ctrl_c(tamiz, loans):
    tamiz("rank", loans)
    get_reusable_executor().shutdown()  # of earlier tests
    masks = Parallel(2)(delayed(signal.pthread_sigmask)(signal.SIG_BLOCK, ()) for _ in range(4))
    assert all(signal.SIGINT in mask for mask in masks)
    assert signal.SIGINT not in signal.pthread_sigmask(signal.SIG_BLOCK, ())
