"""Every column that tells about the target, with a bound on the chance of a false one."""

import math
from typing import ClassVar

import numpy as np

from tamiz.criteria.base import Method
from tamiz.data.table import Table
from tamiz.engine.context import FitContext
from tamiz.engine.outcome import Outcome
from tamiz.engine.space import SearchSpace
from tamiz.engine.tags import ANY_TARGET, Tags
from tamiz.methods.discoveries import check_rate, unused_options, within_limits
from tamiz.stats.corrections import adjusted
from tamiz.stats.relevance import RelevanceTests, screen
from tamiz.stats.score_test import too_few_units
from tamiz.utils.errors import counted, listing


class AllRelevant(Method):
    """Every column that tells about the target, alone or with others, redundant ones included.

    It answers Boruta's question by tests instead of forests, so no column masks another and no
    seed changes the result. Each column is tested

    - alone, for a trend, a curve, a difference between levels, or telling missing values;
    - beside the confirmed columns, which finds weak effects and columns that cancel noise;
    - in products with the confirmed columns, with every other column, and in a small table with
      every two to four others, which finds XOR, chessboards and parity.

    A column's p-value allows for all of its tests, and its score is ``-log10`` of that. It is
    ``"confirmed"``, and kept, if it passes Holm's correction over the columns; ``"tentative"`` if
    it passes only Benjamini and Hochberg's; and else ``"rejected"``, which means that no evidence
    was found. The tests allow for covariates, weights, groups and time.

    Parameters
    ----------
    alpha : float, default=0.05
        The greatest chance of confirming any column that is independent of the target and of the
        relevant columns.

    See Also
    --------
    Knockoffs : Only the columns that add something to all the others.
    Stability : The columns that a selector keeps choosing.

    References
    ----------
    Kursa and Rudnicki (2010). Feature selection with the Boruta package. Journal of Statistical
    Software 36(11).

    Shah and Peters (2020). The hardness of conditional independence testing and the generalised
    covariance measure. Annals of Statistics 48(3).

    Examples
    --------
    Two columns that are useless alone decide the class together, and a third repeats one of them.

    >>> import numpy as np
    >>> from tamiz import FeatureSelector
    >>> X = np.random.default_rng(0).normal(size=(300, 30))
    >>> X[:, 9] = X[:, 2]
    >>> selector = FeatureSelector("all-relevant").fit(X, X[:, 2] * X[:, 5] > 0)
    >>> selector.get_support(indices=True)
    array([2, 5, 9])
    >>> selector.result_.verdicts[0]
    'rejected'
    """

    name: ClassVar[str] = "all-relevant"
    tags = Tags(ANY_TARGET, covariates="adjusts", keeps_copies=True, has_p_values=True)

    def __init__(self, alpha: float = 0.05) -> None:
        self.alpha = alpha

    def check(self, table: Table) -> None:
        super().check(table)
        check_rate("alpha", self.alpha)

    def run(self, table: Table, space: SearchSpace, context: FitContext) -> Outcome:
        notes = unused_options(self.name, context)
        context.show(lambda: (None, "testing each column"))
        tested = table.for_tests()
        closely, log_p_values = screen(tested, context)
        tests = RelevanceTests(tested.select(closely), self.alpha, context, table.n_columns)
        tests.test_alone()
        context.budget.has_result = True
        context.show(lambda: (None, f"{tests.is_confirmed.sum():,} confirmed; testing products"))
        with context.until_stopped():
            tests.test_given_confirmed()
            tests.test_pairs()
            tests.test_products()
            tests.test_given_confirmed()
        log_p_values[closely] = tests.log_p_values
        p_values = np.exp(np.minimum(log_p_values, 0))
        is_confirmed = adjusted(p_values, "holm") <= self.alpha
        is_tentative = (adjusted(p_values, "bh") <= self.alpha) & ~is_confirmed
        if is_tentative.any():
            notes.append(f"Tentative, and not confirmed: {listing(table.names[is_tentative])}.")
        if len(closely) < table.n_columns:
            notes.append(
                f"All but the strongest {len(closely):,} columns were tested for a trend alone."
            )
        if tests.n_paired < table.n_columns:
            notes.append(
                f"Only the strongest {counted(tests.n_paired, 'column')} were tried in every pair, "
                "so two others that tell nothing alone may have been missed."
            )
        adjusts = "" if table.covariates is None else " and the covariates act smoothly"
        outcome = Outcome(
            (),
            p_values=p_values,
            verdicts=np.select(
                [is_confirmed, is_tentative], ["confirmed", "tentative"], "rejected"
            ).tolist(),
            guarantee=(
                f"The chance that any confirmed column is unrelated to the target and to the "
                f"relevant columns is at most {self.alpha:g}, by large-sample tests, if "
                f"{tests.test.assumption}{adjusts}."
            ),
            n_evaluations=table.n_columns,
            stop_reason=context.stop_reason,
            notes=notes,
            warnings=[]
            if is_confirmed.any()
            else too_few_units(tests.test, self.alpha / table.n_columns),
        )
        scores = -log_p_values / math.log(10)
        return within_limits(table, space, is_confirmed, scores, outcome, holds_for_fewer=True)
