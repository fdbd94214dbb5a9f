"""The extended BIC of a logistic regression, for two classes on a wide table.

Least squares on 0 and 1 mistakes a skewed column's few large values for signal when a class is
rare. The binomial likelihood does not, and it cannot grow without limit as a fit becomes exact.
"""

import math

import numpy as np
from scipy.special import expit, xlogy

from tamiz.criteria.covariance_bic import Penalty
from tamiz.criteria.covariance_matrices import RIDGE, Design
from tamiz.engine.objective import Objective, Subset
from tamiz.utils.arrays import Floats, Ints, spans_of
from tamiz.utils.parallel import Context, slices

_CELLS_AT_ONCE = 1 << 18
_MOST_STEPS, _MOST_HALVINGS = 200, 40
# Of the deviance. A fit ends once Newton's next step promises less, and counts that as gained.
_NEGLIGIBLE = 1e-10
_FIRST_TRIED = 3


class LogisticBIC(Objective):
    """``-(deviance + penalty)``. `y` holds 0 and 1, and the `weights` add up to the penalty's rows.

    The deviance includes `RIDGE` times the squared standardised coefficients, so that columns which
    separate the classes still have one best fit.
    """

    def __init__(
        self, design: Design, y: Floats, weights: Floats, penalty: Penalty, context: Context
    ) -> None:
        self.values, self.starts, self.widths = design.values, design.starts, np.diff(design.starts)
        self.y, self.weights, self.penalty, self.context = y, weights, penalty, context
        self.notes = [*design.notes, *penalty.notes, "Its likelihood is a logistic regression's."]
        totals = np.array([weights @ y, weights @ (1 - y)])
        self.empty_score = float(2 * xlogy(totals, totals / totals.sum()).sum() - penalty(0, 1))
        self._peaks = np.maximum(self.values.max(axis=1), -self.values.min(axis=1))
        self._last: tuple[Subset, Floats, Floats, float] | None = None

    def score(self, subset: Subset) -> float:
        inputs, _, deviance = self._fitted(subset)
        return float(-deviance - self.penalty(len(subset), len(inputs)))

    def additions(self, subset: Subset, candidates: Ints) -> Floats:
        inputs, slopes, _ = self._fitted(subset)
        scores = np.empty(len(candidates))
        for some, width in self._batches(candidates, len(inputs)):
            added = self.values[self.starts[candidates[some], None] + np.arange(width)]
            designs = np.hstack([np.broadcast_to(inputs, (len(some), *inputs.shape)), added])
            first = np.tile(np.append(slopes, np.zeros(width)), (len(some), 1))
            penalty = self.penalty(len(subset) + 1, len(inputs) + width)
            scores[some] = -self._fit(designs, first)[0] - penalty
        return scores

    def removals(self, subset: Subset, candidates: Ints) -> Floats:
        inputs, slopes, _ = self._fitted(subset)
        columns = np.array(subset)
        owners = np.append(-1, np.repeat(columns, self.widths[columns]))
        scores = np.empty(len(candidates))
        for some, width in self._batches(candidates, len(inputs)):
            kept = np.nonzero(owners != candidates[some, None])[1].reshape(len(some), -1)
            penalty = self.penalty(len(subset) - 1, len(inputs) - width)
            scores[some] = -self._fit(inputs[kept], slopes[kept])[0] - penalty
        return scores

    def contenders(self, subset: Subset, candidates: Ints) -> Ints:
        """The candidates whose addition may score highest, or tie. The others need no fit.

        By duality, a column lowers the deviance by at most twice its score statistic, provided
        that the first Newton step, taken linearly, leaves every probability between 0 and 1.
        """
        inputs, slopes, deviance = self._fitted(subset)
        single = np.flatnonzero(self.widths[candidates] == 1)
        if len(single) <= _FIRST_TRIED:
            return candidates
        chances = expit(slopes @ inputs)
        curvatures, residuals = self.weights * chances * (1 - chances), self.y - chances
        hessian = (inputs * curvatures) @ inputs.T + RIDGE * np.eye(len(inputs))
        basis = np.linalg.solve(np.linalg.cholesky(hessian), inputs)
        probes = np.vstack([self.weights * residuals, basis * curvatures])
        coefficients = self.starts[candidates[single]]
        products = (self.values @ probes.T)[coefficients]
        gradients, projections = products[:, 0], products[:, 1:]
        explained = np.einsum("ij,ij->i", projections, projections)
        squares = np.einsum("ij,ij,j->i", self.values, self.values, curvatures)[coefficients]
        steps = gradients / np.maximum(squares - explained, RIDGE)
        statistics = gradients * steps

        tried = np.argpartition(-statistics, _FIRST_TRIED)[:_FIRST_TRIED]
        best = self.additions(subset, candidates[single[tried]]).max()
        best_gain = best + deviance + self.penalty(len(subset) + 1, len(inputs) + 1)
        may_win = 2 * statistics >= best_gain - 1e-6 * (1 + deviance)
        # First by a cheap bound on the change in any row's logit, and then row by row.
        reach = self._peaks[coefficients] + np.sqrt(explained * np.square(basis).sum(axis=0).max())
        doubtful = np.flatnonzero(~may_win & (np.abs(steps) * reach > 1))
        for some in slices(len(doubtful), _CELLS_AT_ONCE // len(chances)):
            at = doubtful[some]
            changes = (self.values[coefficients[at]] - projections[at] @ basis) * steps[at, None]
            may_win[at] = ((changes * chances > 1) | (changes * (chances - 1) > 1)).any(axis=1)
        return np.delete(candidates, single[~may_win])

    def _batches(self, candidates: Ints, n_inputs: int) -> list[tuple[Ints, int]]:
        """Positions of candidates that are fitted together, with their number of coefficients."""
        batches = []
        for width in np.unique(self.widths[candidates]).tolist():
            alike = np.flatnonzero(self.widths[candidates] == width)
            step = _CELLS_AT_ONCE // ((n_inputs + width) * max(len(self.y), n_inputs + width))
            batches += [(alike[some], width) for some in slices(len(alike), step)]
        return batches

    def _fitted(self, subset: Subset) -> tuple[Floats, Floats, float]:
        """A subset's inputs, with the intercept first; their coefficients; and the deviance."""
        if self._last is None or self._last[0] != subset:
            chosen = spans_of(self.starts, np.array(subset, np.int64))
            inputs = np.vstack([np.ones(len(self.y)), self.values[chosen]])
            deviances, slopes = self._fit(inputs[None], np.zeros((1, len(inputs))))
            self._last = subset, inputs, slopes[0], float(deviances[0])
        return self._last[1:]

    def _fit(self, designs: Floats, slopes: Floats) -> tuple[Floats, Floats]:
        """The deviances and coefficients of some designs, by Newton's method from `slopes`."""
        deviances, chances = self._deviances(designs, slopes)
        # Far from the optimum the curvature vanishes, so no fit starts worse than at zero.
        zero = 2 * math.log(2) * self.weights.sum()
        worse = deviances > zero
        deviances[worse], chances[worse], slopes[worse] = zero, 0.5, 0
        active, ridge = np.arange(len(designs)), RIDGE * np.eye(designs.shape[1])
        for _ in range(_MOST_STEPS):
            self.context.poll()
            gradients = designs @ (self.weights * (self.y - chances))[:, :, None]
            gradients -= RIDGE * slopes[active, :, None]
            hessians = designs * (self.weights * chances * (1 - chances))[:, None] @ designs.mT
            steps = np.linalg.solve(hessians + ridge, gradients)[:, :, 0]
            promised = np.einsum("ij,ij->i", steps, gradients[:, :, 0])
            if (done := promised < _NEGLIGIBLE).any():
                deviances[active[done]] -= promised[done]
                slopes[active[done]] += steps[done]
                active, designs, steps = active[~done], designs[~done], steps[~done]
            if not len(active):
                break
            for _ in range(_MOST_HALVINGS):
                after, chances = self._deviances(designs, slopes[active] + steps)
                if not (rose := after > deviances[active] * (1 + _NEGLIGIBLE)).any():
                    break
                steps[rose] /= 2
            deviances[active] = after
            slopes[active] += steps
        return deviances, slopes

    def _deviances(self, designs: Floats, slopes: Floats) -> tuple[Floats, Floats]:
        """Each design's deviance at these coefficients, and its probability for each row."""
        logits = (slopes[:, None] @ designs)[:, 0]
        odds = np.exp(-np.abs(logits))
        losses = np.log1p(odds) + np.maximum(logits * (1 - 2 * self.y), 0)
        deviances = 2 * losses @ self.weights + RIDGE * np.square(slopes).sum(axis=1)
        return deviances, np.where(logits > 0, 1, odds) / (1 + odds)
