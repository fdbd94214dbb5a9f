"""Find the few columns that rebuild one other, by forward regression."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tamiz.criteria.redundancy.design import (
    DIGITS,
    NEGLIGIBLE,
    Basis,
    Design,
    compacted,
    gram,
    squares,
    sums_of_runs,
)
from tamiz.criteria.redundancy.held_out import Judge, luck
from tamiz.engine.outcome import StandIns
from tamiz.utils.arrays import Floats, Ints

_MOST_SCREENED = 64
# A difference of two similar columns shows only once both are in.
_STEPS_WITHOUT_GAIN = 2


class Step(NamedTuple):
    """The columns chosen so far, and their training error, raw and corrected for selection."""

    columns: list[int]
    error: float
    charged_error: float


def find_stand_ins(judge: Judge, column: int, among: Ints) -> StandIns | None:
    """The first columns of a forward regression whose held-out error is within tolerance.

    Their R2 allows for the luck of choosing them.
    """
    optimism = 1.0
    for step in forward_steps(judge, column, among):
        width = int(judge.design.widths[step.columns].sum())
        n_sets = math.comb(len(among), len(step.columns))
        tolerance = judge.tolerances([column], width, n_sets)[0]
        if step.error * optimism <= tolerance:
            error = float(judge.errors(step.columns, [column])[0])
            if error < tolerance:
                charged = error / luck(n_sets, judge.n_known[column] - width - 1)
                return StandIns(tuple(step.columns), 1 - float(charged))
            optimism = error / step.error
    return None


def all_as_stand_ins(design: Design, column: int, among: Ints, error: float) -> StandIns:
    """All of some columns, the most correlated first."""
    return StandIns(tuple(design.most_alike(column, among, len(among)).tolist()), 1 - error)


def forward_steps(judge: Judge, column: int, among: Ints) -> Iterator[Step]:
    """Add the column that lowers the error most, for as long as that beats luck."""
    design, known = judge.design, judge.design.known_rows[column]
    judge.context.poll()
    candidates = np.sort(design.most_alike(column, among, _MOST_SCREENED))
    columns = np.append(candidates, column)
    vectors = (
        design.compact[design.spans(columns)]
        if known is None
        else compacted(design.on_rows(columns, known))
    )
    inputs, outputs = np.split(vectors, [-design.widths[column]])
    widths, basis = design.widths[candidates], Basis(inputs.shape[1])
    starts, variances, products = np.cumsum(widths) - widths, squares(inputs), inputs @ outputs.T
    error = float(squares(outputs).sum() + design.unseen[column])
    freedom, is_free = judge.n_known[column] - 1, np.ones(len(candidates), bool)
    chosen, least_charged, n_without_gain = list[int](), error, 0
    while n_without_gain < _STEPS_WITHOUT_GAIN and (fits := is_free & (widths < freedom)).any():
        gains = sums_of_runs(squares(products) / variances.clip(NEGLIGIBLE), widths)
        gains = np.minimum(gains, error) - widths * error / freedom
        best = int(np.argmax(np.where(fits, (gains / error).round(DIGITS), -np.inf)))
        for vector in inputs[starts[best] : starts[best] + widths[best]]:
            if (direction := basis.new_direction(vector)) is not None:
                basis.add(direction)
                of_inputs, of_outputs = inputs @ direction, outputs @ direction
                variances -= of_inputs**2
                products -= np.outer(of_inputs, of_outputs)
                error = max(error - float(of_outputs @ of_outputs), NEGLIGIBLE)
        chosen, freedom = [*chosen, int(candidates[best])], freedom - widths[best]
        is_free[best] = False
        unbiased = error * (judge.n_known[column] - 1) / freedom
        charged = float(unbiased / luck(math.comb(len(among), len(chosen)), freedom))
        yield Step(chosen, error, charged)
        n_without_gain = 0 if charged < least_charged else n_without_gain + 1
        least_charged = min(least_charged, charged)


def completed(judge: Judge, column: int) -> tuple[Floats, float]:
    """A column's vectors with its missing values predicted from its best stand-ins.

    As in a step of EM, the error of a fit to them on all rows, plus the number that comes second,
    estimates that on the known rows.
    """
    design, known = judge.design, judge.design.known_rows[column]
    vectors = design.on_rows([column], None)
    steps = list(forward_steps(judge, column, np.delete(np.arange(design.n_columns), column)))
    if known is None or not steps:
        return vectors, 0.0
    best = min(steps, key=lambda step: step.charged_error)
    inputs = np.vstack([design.constant, design.on_rows(best.columns, None)])
    slopes = np.linalg.solve(gram(inputs * known), inputs @ vectors.T)  # those are 0 where missing
    vectors[:, ~known] = slopes.T @ inputs[:, ~known]
    vectors -= np.outer(vectors @ design.constant, design.constant)
    known_share = float(design.constant**2 @ known)
    return vectors * math.sqrt(known_share), (1 - known_share) * best.error
