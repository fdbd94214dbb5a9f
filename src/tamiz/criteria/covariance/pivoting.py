"""Cholesky's factorisation, one rank-one update at a time."""

import math

import numpy as np

from tamiz.support.arrays import Floats
from tamiz.support.kernels import kernel


@kernel
def value_of(squares: Floats, vectors: Floats, quadratic: Floats, determinant: Floats) -> float:
    """``sum_m w_m b' A^-1 b + v_m ln det A``. Overwrites the matrices and the vectors."""
    total = 0.0
    for term in range(len(squares)):
        matrix, vector = squares[term], vectors[term]
        for pivot in range(len(vector)):
            variance = matrix[pivot, pivot]
            total += quadratic[term] * vector[pivot] ** 2 / variance
            if determinant[term]:
                total += determinant[term] * math.log(variance)
            for row in range(pivot + 1, len(vector)):
                slope = matrix[pivot, row] / variance
                vector[row] -= slope * vector[pivot]
                source, target = matrix[pivot, row:], matrix[row, row:]
                for column in range(len(target)):
                    target[column] -= slope * source[column]
    return total


@kernel
def extend(factor: Floats, count: int, pivot: int) -> None:
    """Turn row `count`, a row of the matrix, into the next row of its Cholesky factor."""
    row = factor[count]
    for earlier in range(count):
        slope = factor[earlier, pivot]
        for column in range(len(row)):
            row[column] -= slope * factor[earlier, column]
    scale = 1 / math.sqrt(row[pivot])
    for column in range(len(row)):
        row[column] *= scale


def gains(variances: Floats, residuals: Floats, quadratic: Floats, determinant: Floats) -> Floats:
    """What single pivots add to the value, from their entries in each term."""
    total = quadratic @ (residuals**2 / variances)
    return total + determinant @ np.log(variances) if determinant.any() else total
