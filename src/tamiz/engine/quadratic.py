"""The form in which a criterion opens itself to the compiled tree walker."""

from collections.abc import Callable
from dataclasses import dataclass

from tamiz.support.arrays import Floats, Ints


@dataclass(frozen=True)
class QuadraticForm:
    """The *value* of a subset ``S`` is ``sum_m w_m b_S' A_S^-1 b_S + v_m ln det A_S`` over some
    positive definite matrices ``A`` and vectors ``b``. It never falls when a column is added.

    Attributes
    ----------
    matrices : ndarray
        One ``[A b]`` per term: coefficients by coefficients plus one.
    starts : ndarray
        Column ``j`` has the coefficients from ``starts[j]`` up to ``starts[j + 1]``.
    quadratic_weights, determinant_weights : ndarray
        ``w`` and ``v``.
    least_eigenvalue : float
        Of all the matrices. It bounds the rounding error.
    inflation : float
        The score rises with the *merit*. That is the value, if this is 1; else, for a subset of
        ``q`` coefficients, ``(value - 1) * inflation ** q``, which is how BIC penalises R2.
    to_merit : callable
        The merit of a score.
    to_score : callable
        The score of a value with a number of coefficients.
    value_of_all : callable
        The value of all columns.
    """

    matrices: Floats
    starts: Ints
    quadratic_weights: Floats
    determinant_weights: Floats
    least_eigenvalue: float
    to_score: Callable[[float, int], float]
    value_of_all: Callable[[], float]
    inflation: float = 1.0
    to_merit: Callable[[float], float] = float
