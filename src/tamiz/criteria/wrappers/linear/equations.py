"""The normal equations of a fold, solved for every candidate of a step."""

import numpy as np

from tamiz.criteria.wrappers.fast import Declining, Job
from tamiz.criteria.wrappers.linear.factoring import OF_COLUMN, OF_TERMS, Factor, factor
from tamiz.criteria.wrappers.linear.scatter import Scatter
from tamiz.criteria.wrappers.linear.stepping import Step, Stepping
from tamiz.criteria.wrappers.linear.updating import Solutions, solve_additions, solve_removals
from tamiz.support.arrays import Floats, Ints

# Past this many columns and as many as the rows, scikit-learn is quicker at a single fit.
_MOST_FOR_ONE_FIT = 250
_MOST_DROPPED = 1e-6
_ROUNDING = 1e-13
_MOST_STRAYING = 1e-4


class Equations(Stepping[Factor]):
    """The coefficients are the pseudo-inverse of `scatter` times each row of `targets`."""

    scatter: Scatter
    targets: Floats
    test: Floats
    of_terms = OF_TERMS

    def jobs(self, subset: Ints, candidates: Ints, adding: bool, out: Floats) -> list[Job]:
        if len(candidates) == 1 and len(subset) > max(len(self.fold.y), _MOST_FOR_ONE_FIT):
            return Declining().jobs(subset, candidates, adding, out)
        return super().jobs(subset, candidates, adding, out)

    def solve(self, subset: Ints) -> Factor | None:
        base = factor(self.scatter, subset, len(self.fold.y), self.of_terms)
        if base is not None and base.dropped > _ROUNDING:
            # Each move turns the null vector of an inexact collinearity a little. The updates
            # ignore that, which is safe only for test rows that keep to the collinearity.
            test = self.test[subset]
            if np.linalg.norm(base.null @ test) > _MOST_STRAYING * np.linalg.norm(test):
                return None
        return base

    def seconds(self, subset: Ints) -> float:
        size, n_test = self.size(subset), int(self.fold.test.shape[1])
        products = len(self.fold.y) / 4 + (size + n_test) * (1 + len(self.targets))
        return 1e-6 + 2e-10 * size * products * self.mean_width

    def solutions(self, base: Factor, step: Step) -> Solutions:
        n_candidates, n_targets = len(step.candidates), len(self.targets)
        targets = self.targets.take(step.subset, axis=1)
        out = Solutions(
            shared=np.empty((n_candidates, n_targets, len(step.subset))),
            own=np.empty((n_targets, len(step.moved) if step.adding else 0)),
            explained=np.empty((n_candidates, n_targets, n_targets)),
            ranks=np.full(n_candidates, len(base.root)),
            inflations=np.full(n_candidates, base.inflation),
            dropped=np.full(n_candidates, base.dropped),
            traces=np.zeros(n_candidates),
        )
        if step.adding:
            solve_additions(
                base.root,
                base.variances,
                targets,
                self.scatter.between(step.moved, step.subset),
                self.scatter.blocks,
                self.scatter.block_starts[step.candidates],
                self.targets.take(step.moved, axis=1),
                step.bounds,
                OF_COLUMN,
                self.of_terms,
                out,
            )
        else:
            out.shared[:] = targets @ base.root.T @ base.root
            solve_removals(
                base.inverse, base.null, base.variances, targets, step.places, step.bounds, out
            )
        # A collinearity that is not quite exact matters if another direction is nearly as thin.
        out.inflations[out.dropped * out.inflations > _MOST_DROPPED] = np.inf
        return out
