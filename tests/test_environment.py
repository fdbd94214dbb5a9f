"""Threads, forked processes and an install that cannot be written to."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import tamiz
from tests.selection.methods import NAMES, criterion, mixed


def test_several_threads_fit_at_once():
    def fit(name):
        selector = tamiz.FeatureSelector(criterion(name), n_features=3, n_jobs=2, random_state=0)
        return selector.fit(*mixed()).result_.best

    expected = list(map(fit, NAMES))
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(fit, NAMES * 3)) == expected * 3


def python(program, **environment):
    done = subprocess.run(
        [sys.executable, "-c", program], env=os.environ | environment, capture_output=True,
        text=True, timeout=300,
    )  # fmt: skip
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


FORKED = """
import multiprocessing, tamiz
from sklearn.datasets import load_breast_cancer
def fit(name):
    selector = tamiz.FeatureSelector(name, n_features=8, n_jobs=2)
    return selector.fit(*load_breast_cancer(return_X_y=True)).result_.best
names = ["cfs", "mahalanobis", "relieff", "jmi"]
expected = list(map(fit, names))
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(fit, names) == expected)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
def test_a_fit_after_a_fork():
    assert python(FORKED) == ["True"]


UNWRITABLE = """
import tamiz
from sklearn.datasets import load_iris
selector = tamiz.FeatureSelector("mahalanobis", "sfs", 1).fit(*load_iris(return_X_y=True))
print(tamiz.__file__, selector.result_.best.features[0])
"""


def test_an_install_with_nowhere_to_cache(tmp_path):
    package = tmp_path / "tamiz"
    shutil.copytree(Path(tamiz.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    # A file in each folder's place stops root too, as permissions would not.
    for folder in [package, *filter(Path.is_dir, package.rglob("*"))]:
        (folder / "__pycache__").touch()
    nowhere = str(package / "__pycache__")
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], nowhere)
    printed = python(UNWRITABLE, PYTHONPATH=str(tmp_path), **places)
    assert printed == [str(package / "__init__.py"), "2"]
    assert not list(tmp_path.rglob("*.nbi"))


def test_help_imports_nothing_heavy():
    program = """
import sys
from tamiz.cli import main
sys.argv = ["tamiz", "select", "--help"]
try:
    main()
finally:
    print(sorted({"numpy", "pandas", "sklearn", "numba", "matplotlib"} & set(sys.modules)))
"""
    printed = python(program)
    assert any("criterion" in word for word in printed)
    assert printed[-1] == "[]"
