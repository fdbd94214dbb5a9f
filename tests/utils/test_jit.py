"""Kernels survive a damaged cache, and can be called from Python and from each other."""

import gc
import runpy
import sys
from types import ModuleType

import numba
import pytest

from tamiz.utils.jit import compile_seconds

SOURCE = """
from tamiz.utils.jit import kernel
@kernel
def inner(x):
    return x + 1
@kernel
def outer(x):
    return 2 * inner(x)
"""


@pytest.fixture
def kernels(tmp_path, monkeypatch):
    """Each call makes the kernels anew, as another process would."""
    (path := tmp_path / "kernels.py").write_text(SOURCE)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(numba.config, "CACHE_LOCATOR_CLASSES", "", raising=False)
    monkeypatch.setitem(sys.modules, "kernels", ModuleType("kernels"))
    return lambda: runpy.run_path(str(path), run_name="kernels")


def compiles(kernel):
    before = compile_seconds()
    assert kernel(3) == 8
    return compile_seconds() > before


def test_a_kernel_that_another_has_called_can_be_called_from_python(kernels):
    made = kernels()
    assert (made["outer"](3), made["inner"](3), gc.isenabled()) == (8, 4, True)


def test_other_compiled_code_is_left_alone():
    before = compile_seconds()
    assert numba.njit(lambda x: x + 1)(1) == 2
    assert compile_seconds() == before


def zeroed_code(data):
    start = len(data) // 4
    return data[:start] + bytes(200) + data[start + 200 :]


@pytest.mark.parametrize(
    ("suffix", "damage"),
    [
        ("nbi", lambda data: b""),
        ("nbi", lambda data: data[:50]),
        ("nbc", lambda data: b""),
        ("nbc", lambda data: data[::-1]),
        ("nbc", zeroed_code),
    ],
)
def test_a_damaged_cache_is_compiled_again_and_mended(kernels, suffix, damage, tmp_path):
    assert compiles(kernels()["outer"])
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    assert compiles(kernels()["outer"])
    assert not compiles(kernels()["outer"])


def test_a_cache_that_cannot_be_read_or_written_is_done_without(kernels, tmp_path):
    assert compiles(kernels()["outer"])
    (path,) = tmp_path.rglob("*.nbi")
    path.unlink()
    path.mkdir()
    assert compiles(kernels()["outer"])
