"""McCabe's criterion: the share of all columns' variance that a subset explains."""

import numpy as np
from scipy import linalg

from tamiz.criteria.redundancy.design import RIDGE, Design, gram, squares
from tamiz.engine.objective import Objective, QuadraticForm, Subset, minus, plus
from tamiz.utils.arrays import Floats, Ints

_MOST_WALKED_CELLS = 1 << 23


class ExplainedVariance(Objective):
    """``trace(A_S^-1 B_S)``, where ``A`` has the vectors' products and ``B = A A / total``."""

    empty_score = 0.0

    def __init__(self, design: Design) -> None:
        self.design, self._vectors = design, design.compact
        self._total = float(squares(self._vectors).sum() + design.unseen.sum()) or 1.0
        self._scatter = self._vectors.T @ self._vectors / self._total
        self._images = self._vectors @ self._scatter
        self._explained = np.einsum("ij,ij->i", self._vectors, self._images)

    def score(self, subset: Subset) -> float:
        spans = self.design.spans(list(subset))
        vectors, images = self._vectors[spans], self._images[spans]
        if len(spans) > vectors.shape[1]:  # the same trace, by the smaller matrix
            vectors, images = vectors.T, images.T
        return float(np.linalg.solve(gram(vectors), vectors @ images.T).trace())

    def additions(self, subset: Subset, candidates: Ints) -> Floats:
        spans, firsts = self.design.spans(list(subset)), self.design.starts[candidates]
        vectors, images = self._vectors[spans], self._images[spans]
        products, crossed = ((side @ self._vectors.T)[:, firsts] for side in (vectors, images))
        slopes = np.linalg.solve(gram(vectors), products)
        variances = self.design.variances[firsts] - (slopes * products).sum(axis=0)
        overlaps = (slopes * (2 * crossed - vectors @ images.T @ slopes)).sum(axis=0)
        gains = (self._explained[firsts] - overlaps) / variances.clip(RIDGE)
        scores = np.asarray(self.score(subset) + gains)
        for at in np.flatnonzero(self.design.widths[candidates] > 1):
            scores[at] = self.score(plus(subset, [candidates[at]]))
        return scores

    def removals(self, subset: Subset, candidates: Ints) -> Floats:
        spans = self.design.spans(list(subset))
        inverse = linalg.inv(gram(self._vectors[spans]))
        firsts = np.searchsorted(spans, self.design.starts[candidates])
        duals = inverse[firsts] @ self._vectors[spans]
        losses = np.einsum("ij,ij->i", duals @ self._scatter, duals) / inverse[firsts, firsts]
        scores = np.asarray(self.score(subset) - losses)
        for at in np.flatnonzero(self.design.widths[candidates] > 1):
            scores[at] = self.score(minus(subset, [candidates[at]]))
        return scores

    def quadratic_form(self) -> QuadraticForm | None:
        """One regression for each entry of the compact vectors, all with the same matrix."""
        width, n_terms = self._vectors.shape
        if n_terms * width**2 > _MOST_WALKED_CELLS:
            return None
        variances, axes = np.linalg.eigh(self._scatter)
        matrices = np.empty((n_terms, width, width + 1))
        matrices[:, :, :-1] = products = gram(self._vectors)
        matrices[:, :, -1] = (self._vectors @ axes * np.sqrt(variances.clip(0))).T
        return QuadraticForm(
            matrices,
            self.design.starts,
            np.ones(n_terms),
            np.zeros(n_terms),
            max(float(np.linalg.eigvalsh(products)[0]), RIDGE),
            to_score=lambda value, size, width: value,
            value_of_all=lambda: self.score(tuple(range(self.design.n_columns))),
        )
