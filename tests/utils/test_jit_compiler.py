"""Kernels from the shortened compiler do what their Python does."""

import numba
import numpy as np
import pytest
from numba.core import types

from tamiz.utils.jit_compiler import InnerKernel, KernelCompiler


def compiled(function, **options):
    return numba.njit(function, pipeline_class=KernelCompiler, **options)


def shuffle(cube, line, i, j):
    cube[i, j, -1] = line[j] + cube[-1, 0, np.uint8(2)]
    line[i] += cube[1, j, i]
    cube[0, i] = 7
    return cube[i][j, 1] + line[-2]


@pytest.mark.parametrize(
    ("dtype", "arrange"),
    [("f8", np.array), ("i2", np.array), ("f4", np.asfortranarray), ("f8", np.flip)],
)
def test_arrays_are_indexed_as_in_numpy(dtype, arrange):
    kernel = compiled(shuffle)
    for i, j in [(0, 1), (2, -3), (-1, 3), (-3, -1)]:
        ours, numpys = (
            (arrange(np.arange(60, dtype=dtype).reshape(3, 4, 5)), np.arange(4.0) / 2)
            for _ in range(2)
        )
        assert kernel(*ours, i, j) == shuffle(*numpys, i, j)
        np.testing.assert_equal(ours, numpys)


def test_bounds_are_checked_on_request():
    with pytest.raises(IndexError):
        compiled(lambda line, i: line[i], boundscheck=True)(np.zeros(3), 3)


def test_an_inner_kernel_can_allocate_and_raise():
    def ones(n):
        if n > 5:
            raise ValueError("too many")
        return np.ones(n)

    inner = InnerKernel(ones, {"nopython": True, "no_cfunc_wrapper": True})
    outer = compiled(lambda n: inner(n))
    assert outer(2).tolist() == [1, 1]
    with pytest.raises(ValueError, match="too many"):
        outer(6)


def test_numba_is_left_as_it_was_even_by_a_failure():
    before = types.Function.get_call_type
    with pytest.raises(numba.TypingError):
        compiled(lambda x: x + "text")(1)
    assert types.Function.get_call_type is before
