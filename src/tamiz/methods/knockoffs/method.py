"""The columns that add something to all the others, at a false discovery rate."""

import math
from dataclasses import replace
from typing import ClassVar, NamedTuple

import numpy as np

from tamiz.criteria.base import Method
from tamiz.data.rows import FEWEST_SAMPLED_UNITS
from tamiz.data.table import Table
from tamiz.engine.context import FitContext
from tamiz.engine.outcome import Outcome
from tamiz.engine.space import SearchSpace
from tamiz.engine.tags import ANY_TARGET, Tags
from tamiz.methods.discoveries import (
    by_column,
    check_rate,
    only_forced,
    unit_terms,
    unused_options,
    verdicts_of,
    within_limits,
)
from tamiz.methods.knockoffs.model_x import KnockoffModel, e_discoveries, e_values
from tamiz.methods.knockoffs.regression_tests import is_logistic, regression_tests
from tamiz.methods.knockoffs.weighted_tests import NEARLY_DETERMINED, WeightedTests
from tamiz.stats.covariates import covariate_basis
from tamiz.stats.projection import orthonormal
from tamiz.stats.responses import least_squares_responses
from tamiz.stats.score_test import ScoreTest, too_few_units
from tamiz.stats.shapes import TWIN
from tamiz.stats.terms import Terms, require_terms
from tamiz.utils.arrays import Bools, Floats
from tamiz.utils.errors import InputError, check_choice, check_count, counted, listing

_ROWS_PER_TERM, _FEWEST_ROWS_PER_TERM = 2, 1.25
_TESTS_SHARE = 0.5
_MOST_CELLS_AT_ONCE = 1 << 26
_BYTES_PER_CELL = 56


class Found(NamedTuple):
    """By unit, whether it was found, its score and its test; and an outcome with the wording."""

    is_found: Bools
    scores: Floats
    tests: WeightedTests
    outcome: Outcome


class Knockoffs(Method):
    """The columns that add something to all the others, with a bounded share of false ones.

    Each column competes in a lasso with a *knockoff*: a synthetic twin with its correlations and
    no link to the target. Several draws of the twins are merged by their e-values, which steadies
    the result and keeps the guarantee. Knockoffs cannot report fewer than about ``1 / fdr``
    columns, so half of the evidence is from a test of each column, which can. A column's score
    is then the mean size of its coefficients less its twin's.

    With at least two rows for each coefficient, tests in a regression on all columns have more
    power and need no draws, so they are used instead, under Benjamini and Hochberg's correction.
    A column's score is then ``-log10`` of its weighted p-value.

    Effects are sought as trends, differences between levels and telling missing values, and not
    as interactions. Of columns that nearly repeat each other none adds anything: put them in one
    of the `feature_groups`, which are tested as a whole. The columns in `keep` are allowed for.

    Parameters
    ----------
    fdr : float, default=0.1
        The greatest expected share of the selected columns that add nothing.
    method : {"auto", "knockoffs", "tests"}, default="auto"
        Overrules the choice between the two. A series needs the tests. For knockoffs, one random
        row stands for each group of rows.
    n_draws : int, default=10
        How many times the knockoffs are drawn.

    See Also
    --------
    AllRelevant : Also keeps the redundant columns, and finds interactions.
    Stability : Bounds the number of false columns instead of their share.

    References
    ----------
    Candès, Fan, Janson and Lv (2018). Panning for gold: model-X knockoffs for high dimensional
    controlled variable selection. Journal of the Royal Statistical Society B 80(3).

    Ren and Barber (2024). Derandomised knockoffs: leveraging e-values for false discovery rate
    control. Journal of the Royal Statistical Society B 86(1).

    Liu, Katsevich, Janson and Ramdas (2022). Fast and powerful conditional randomization testing
    via distillation. Biometrika 109(2).

    Examples
    --------
    The second column follows the target only because it follows the first.

    >>> import numpy as np
    >>> from tamiz import FeatureSelector
    >>> random = np.random.default_rng(0)
    >>> X = random.normal(size=(300, 20))
    >>> X[:, 1] += X[:, 0]
    >>> y = X[:, 0] + X[:, 5] + random.normal(size=300)
    >>> FeatureSelector("knockoffs").fit(X, y).get_support(indices=True)
    array([0, 5])
    """

    name: ClassVar[str] = "knockoffs"
    tags = Tags(ANY_TARGET, covariates="adjusts", has_p_values=True)

    def __init__(self, fdr: float = 0.1, method: str = "auto", n_draws: int = 10) -> None:
        self.fdr = fdr
        self.method = method
        self.n_draws = n_draws

    def check(self, table: Table) -> None:
        super().check(table)
        check_rate("fdr", self.fdr)
        check_choice("method", self.method, ("auto", "knockoffs", "tests"))
        check_count("n_draws", self.n_draws)

    def run(self, table: Table, space: SearchSpace, context: FitContext) -> Outcome:
        if not len(space.units):
            return only_forced(space)
        notes = unused_options(self.name, context)
        found = self._find(table.for_tests(), space, context)
        is_found = by_column(space, found.is_found, False)
        notes += found.outcome.notes
        is_hidden = by_column(space, found.tests.own_shares < NEARLY_DETERMINED, False) & ~is_found
        if is_hidden.any():
            notes.append(
                f"The other columns all but determine {listing(table.names[is_hidden])}. Such a "
                "column adds little to them even if it matters: test alike columns together, in "
                "`feature_groups`."
            )
        outcome = replace(
            found.outcome,
            p_values=by_column(space, np.exp(np.minimum(found.tests.log_p_values, 0)), np.nan),
            verdicts=verdicts_of(space, is_found),
            n_evaluations=len(space.units),
            stop_reason=context.stop_reason,
            notes=notes,
            why_empty=_why_empty(table, is_hidden) if context.stop_reason == "completed" else None,
        )
        scores = by_column(space, found.scores, np.nan)
        return within_limits(table, space, is_found, scores, outcome, holds_for_fewer=False)

    def _find(self, table: Table, space: SearchSpace, context: FitContext) -> Found:
        rows = table.rows
        by_levels = rows.time is None and rows.n_units < min(rows.count // 2, FEWEST_SAMPLED_UNITS)
        by_levels = by_levels and not rows.has_one_label_per_unit(table.target)

        def design(table: Table) -> tuple[Terms, Floats]:
            terms = unit_terms(table, space, context)
            require_terms(table, len(terms), _BYTES_PER_CELL)
            basis = covariate_basis(table, context, space.keep)
            if not by_levels:
                return terms, basis
            levels = rows.units == np.arange(rows.n_units)[:, None]
            return terms, orthonormal(np.concatenate([basis, levels * np.sqrt(table.row_weights)]))

        notes = []
        if by_levels:
            table = replace(table, rows=replace(rows, groups=None))
            notes.append(
                f"{rows.n_units} groups are too few to compare, so each got a level of its own, "
                "and the rows within it count as independent."
            )
        terms, basis = design(table)
        n_terms = int((terms.kinds != TWIN).sum()) + len(basis)
        if self._uses_tests(table, n_terms, len(space.units)):
            # The target may be linear in a skewed column as given, or on another scale.
            if table.rows.counts.sum() < _ROWS_PER_TERM * (len(terms) + len(basis)):
                terms = terms.take(terms.kinds != TWIN)
            found = self._by_tests(table, terms, basis, context)
        else:
            if not by_levels and (sample := _independent_rows(table, context.seed)) is not table:
                if not rows.are_independent:
                    notes.append(f"One random row stood for each of {sample.n_rows:,} groups.")
                table, (terms, basis) = sample, design(sample)
            terms = terms.take(terms.kinds != TWIN)
            found = self._by_knockoffs(table, terms, basis, context)
        return found._replace(outcome=replace(found.outcome, notes=[*found.outcome.notes, *notes]))

    def _uses_tests(self, table: Table, n_terms: int, n_units: int) -> bool:
        n_rows, is_series = table.rows.counts.sum(), table.rows.time is not None
        if self.method == "tests" and n_rows <= n_terms + 1:
            raise InputError(
                f"`method='tests'` needs more rows than the {n_terms:,} coefficients, and there "
                f"are {n_rows:,.0f}. Leave out `method`."
            )
        if self.method == "auto":
            if not is_series and table.rows.has_one_label_per_unit(table.target):
                n_rows = table.rows.n_units
            prefers_tests = is_series or n_units * self.fdr < 1
            is_tested = (
                n_rows >= (_FEWEST_ROWS_PER_TERM if prefers_tests else _ROWS_PER_TERM) * n_terms
            )
        else:
            is_tested = self.method == "tests"
        if is_series and not is_tested:
            raise InputError(
                "The rows are a series, for which no knockoffs can be drawn. The tests that stand "
                f"in need `method='auto'` and {math.ceil(_FEWEST_ROWS_PER_TERM * n_terms):,} rows. "
                "Use 'all-relevant'; or, if the rows are independent, leave out `time` and set "
                "`independent_rows=True`."
            )
        return bool(is_tested)

    def _by_tests(self, table: Table, terms: Terms, basis: Floats, context: FitContext) -> Found:
        context.show(lambda: (None, "testing each column beside the others"))
        test = ScoreTest(table.rows)
        found = regression_tests(table, terms, basis, test, context)
        is_found = found.discoveries(self.fdr)
        link = "the log odds are" if is_logistic(table) else "the target is"
        outcome = Outcome(
            (),
            guarantee=self._guarantee(
                f"by large-sample tests, if {test.assumption} and either {link} linear in the "
                "columns or their normal scores, or each column's are linear in the others'"
            ),
            notes=[
                "Each column was tested in a regression on all the others. With this many rows "
                "for the columns, that finds more than drawing knockoffs. Separate evidence may "
                "weight the tests, so the smallest p-values are not always the ones selected."
            ]
            * (self.method == "auto"),
            warnings=[] if is_found.any() else too_few_units(test, self.fdr / len(is_found)),
        )
        return Found(is_found, -found.log_weighted / math.log(10), found, outcome)

    def _by_knockoffs(
        self, table: Table, terms: Terms, basis: Floats, context: FitContext
    ) -> Found:
        roots, draws = np.sqrt(table.row_weights), list[Floats]()
        context.show(lambda: (len(draws) / self.n_draws, f"{len(draws)} of {self.n_draws} draws"))
        model = KnockoffModel(terms, basis, roots, context)
        targets = least_squares_responses(table, terms.values, basis)
        tests = model.tests(targets, ScoreTest(table.rows))

        def draw(number: int) -> Floats:
            return model.contrasts(targets, np.random.default_rng([context.seed, number]))

        at_once = int(np.clip(_MOST_CELLS_AT_ONCE // terms.values.size, 1, context.n_threads))
        context.budget.has_result = True
        with context.until_stopped():
            while len(draws) < self.n_draws:
                draws += context.map(draw, range(len(draws), self.n_draws)[:at_once])
        # Each side's e-values add up, over the null units, to its share of the units at most.
        n_units, count = len(terms.widths), max(len(draws), 1)
        by_tests = tests.discoveries(_TESTS_SHARE * self.fdr)
        evidence = by_tests * n_units / (self.fdr * max(by_tests.sum(), 1))
        for contrasts in draws:
            evidence += (1 - _TESTS_SHARE) * e_values(contrasts, self.fdr / 2) / count
        outcome = Outcome(
            (),
            guarantee=self._guarantee(
                "if the rows are independent and each column is, but for independent noise, linear "
                "in a few common factors and in the columns most correlated with it"
            ),
            notes=[
                f"The evidence is from {counted(len(draws), 'draw')} of knockoffs, and from a test "
                "of each column that can report fewer columns than knockoffs can."
            ],
        )
        scores = sum(draws, np.zeros(n_units)) / count
        return Found(e_discoveries(evidence, self.fdr), scores, tests, outcome)

    def _guarantee(self, assumptions: str) -> str:
        return (
            "The expected share of the selected columns that add nothing to all the others is at "
            f"most {self.fdr:g}, {assumptions}."
        )


def _why_empty(table: Table, is_hidden: Bools) -> str:
    """The likeliest reason why no column was found, and what to try."""
    rows, cause = table.rows, ""
    if rows.time is not None and "time" not in rows.arguments:
        cause = (
            " Neighbouring rows are alike, so they were tested as a series, which holds far less "
            "evidence. If the file is only sorted, set `independent_rows=True`."
        )
    elif is_hidden.mean() > 0.5:
        cause = " Most columns nearly repeat others, so none of those can add much."
    elif table.n_columns > rows.n_units:
        samples = counted(rows.n_units, "row" if rows.are_independent else "group")
        cause = f" With {samples} for {table.n_columns:,} columns, only a strong effect can show."
    others = "'all-relevant' finds the columns that tell about the target, repeats included"
    if rows.time is None:
        others += ", and 'stability' those that a sparse model keeps choosing"
    return f"No column was shown to add to all the others, so none is kept.{cause} {others}."


def _independent_rows(table: Table, seed: int) -> Table:
    """Frequencies written out as rows, or one random row of each group."""
    if table.rows.are_independent:
        return table.written_out()
    shuffled = np.random.default_rng(seed).permutation(table.n_rows)
    firsts = np.unique(table.rows.units[shuffled], return_index=True)[1]
    sample = table.take_rows(np.sort(shuffled[firsts]))
    return replace(sample, rows=replace(sample.rows, are_sampled=sample.weights is not None))
