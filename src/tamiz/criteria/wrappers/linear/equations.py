"""The normal equations of a fold, solved for every candidate of a step."""

import numpy as np

from tamiz.criteria.wrappers.linear.factoring import OF_COLUMN, OF_TERMS, Factor, factor
from tamiz.criteria.wrappers.linear.scatter import Scatter
from tamiz.criteria.wrappers.linear.stepping import Step, Stepping
from tamiz.criteria.wrappers.linear.updating import Solutions, solve_additions, solve_removals
from tamiz.support.arrays import Floats, Ints


class Equations(Stepping[Factor]):
    """The coefficients are the pseudo-inverse of `scatter` times each row of `targets`."""

    scatter: Scatter
    targets: Floats

    def solve(self, subset: Ints) -> Factor | None:
        return factor(self.scatter, subset, len(self.fold.y))

    def seconds(self, subset: Ints) -> float:
        size, (n_encoded, n_test) = self.size(subset), self.fold.test.shape
        products = len(self.fold.y) / 4 + (size + n_test) * (1 + len(self.targets))
        return 1e-6 + 2e-10 * size * products * n_encoded / len(self.widths)

    def solutions(self, base: Factor, step: Step) -> Solutions:
        n_candidates, n_targets = len(step.candidates), len(self.targets)
        targets = self.targets.take(step.subset, axis=1)
        out = Solutions(
            shared=np.empty((n_candidates, n_targets, len(step.subset))),
            own=np.empty((n_targets, len(step.moved) if step.adding else 0)),
            explained=np.empty((n_candidates, n_targets, n_targets)),
            ranks=np.full(n_candidates, len(base.root)),
            inflations=np.full(n_candidates, base.inflation),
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
                (OF_COLUMN, OF_TERMS),
                out,
            )
        else:
            out.shared[:] = targets @ base.root.T @ base.root
            solve_removals(
                base.inverse, base.null, base.variances, targets, step.places, step.bounds, out
            )
        return out
