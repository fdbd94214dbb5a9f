"""The derivatives of the log losses, in loops that the compiler turns into vector instructions."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from tamiz.utils.arrays import Array, Floats, Ints
from tamiz.utils.jit import kernel


def _reinterpret(_: Any, bits: Any) -> Any:
    return types.float64(types.int64), lambda c, b, s, args: b.bitcast(args[0], ir.DoubleType())


_float_of_bits = intrinsic(_reinterpret)
_kernel = kernel(_nrt=False)


@_kernel
def _exp(x: float) -> float:
    """``exp(x)`` for x <= 0, to rounding, without the library call that keeps a loop scalar."""
    x = x if x > -700.0 else -700.0
    k = np.floor(x * 1.4426950408889634 + 0.5)
    r = x - k * 0.6931471803691238 - k * 1.9082149292705877e-10
    # The Pade approximant of order 6, which is exact to rounding for |r| < log(2) / 2.
    s = r * r
    even = 665280.0 + s * (75600.0 + s * (840.0 + s))
    odd = r * (332640.0 + s * (10080.0 + s * 42.0))
    scale = _float_of_bits((np.int64(np.int32(k)) + 1023) << 52)
    return (1.0 + 2.0 * odd / (even - odd)) * scale  # type: ignore[no-any-return]


@_kernel
def differentiate_binomial(y: Ints, weights: Floats, raw: Floats, g: Array, h: Array) -> None:
    for i in range(len(y)):
        odds = _exp(-abs(raw[i]))
        likelier = 1.0 / (1.0 + odds)
        rarer = odds * likelier
        is_positive = y[i] > 0
        error = rarer if (raw[i] > 0) == is_positive else likelier
        g[i], h[i] = (-error if is_positive else error) * weights[i], rarer * likelier * weights[i]


@_kernel
def differentiate_multinomial(
    y: Ints, weights: Floats, raw: Floats, g: Array, h: Array, work: Floats
) -> None:
    """`work` has two more rows than there are classes."""
    n_classes, n_rows = raw.shape
    top, total = work[n_classes], work[n_classes + 1]
    for i in range(n_rows):
        top[i], total[i] = -np.inf, 0.0
    for k in range(n_classes):
        for i in range(n_rows):
            top[i] = raw[k, i] if raw[k, i] > top[i] else top[i]
    for k in range(n_classes):
        for i in range(n_rows):
            odds = work[k, i] = _exp(raw[k, i] - top[i])
            total[i] += odds
    for k in range(n_classes):
        for i in range(n_rows):
            p = work[k, i] / total[i]
            g[k, i], h[k, i] = (p - (y[i] == k)) * weights[i], p * (1.0 - p) * weights[i]
