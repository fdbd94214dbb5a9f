import io
import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress

import pytest
from joblib.parallel import LokyBackend, get_active_backend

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


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no full device here")
@pytest.mark.parametrize("form", [(), ("--json",)])
def test_a_full_standard_output_is_reported_after_the_files_are_written(
    tamiz, loans, form, monkeypatch
):
    with open("/dev/full", "wb", buffering=0) as device, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", io.TextIOWrapper(device, write_through=True))
        done = tamiz("rank", loans, "-k", 2, "--save", "kept.json", *form)
    assert "standard output: No space left" in done.error
    assert package.load("kept.json").get_support().sum() == 2


def test_an_early_end_of_file_is_not_taken_for_ctrl_c(tamiz, monkeypatch):
    monkeypatch.setattr("tamiz.cli.commands.methods.run", lambda _: pickle.loads(b""))
    with pytest.raises(EOFError):
        tamiz("methods")


def test_a_command_leaves_joblib_as_it_was(tamiz, loans):
    tamiz("rank", loans)
    assert type(get_active_backend()[0]) is LokyBackend


WORKING = """
import os, signal, time
from joblib import Parallel, delayed
from tamiz.cli.options import Running
from tamiz.cli.runtime import command_screen
def work():
    os.write(1, f"{os.getpid()} {signal.getsignal(signal.SIGINT) == signal.SIG_IGN}\\n".encode())
    time.sleep(100)
with command_screen(Running()):
    try:
        Parallel(2)(delayed(work)() for _ in range(2))
    except KeyboardInterrupt:
        pass
"""


@pytest.mark.skipif(os.name != "posix", reason="it sends signals to a process group")
@pytest.mark.parametrize("end", ["ctrl-c", "kill"])
def test_workers_end_quietly_with_their_command(end):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", WORKING], start_new_session=True, **pipes) as run:
        try:
            assert [run.stdout.readline().split()[1] for _ in range(2)] == ["True", "True"]
            if end == "kill":
                run.kill()
            else:
                os.killpg(run.pid, signal.SIGINT)
            # The pipes close only when every worker has ended.
            assert "Traceback" not in run.communicate(timeout=30)[1]
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(run.pid, signal.SIGKILL)
