"""Test each column alone, beside the kept ones and in pairs, within a bounded amount of work."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tamiz.assessment.resampling import sample_of
from tamiz.data.standardise import standardise
from tamiz.data.table import Table
from tamiz.stats.column_tests import association_p_values
from tamiz.stats.corrections import adjusted
from tamiz.stats.covariates import covariate_terms
from tamiz.stats.design_effect import independent_counts
from tamiz.stats.partial_correlation import NOBODY, Alone, Evidence, Question, ask
from tamiz.stats.projection import ROUNDING, Baseline
from tamiz.stats.shapes import BEND, CORE, Shape, in_quarters, with_curves
from tamiz.stats.terms import Terms, gathered, term_blocks
from tamiz.utils.arrays import Bools, Floats, Ints
from tamiz.utils.parallel import Context

FALSE_DISCOVERY_RATE = 0.05
"""That at which a ranking filter keeps a column."""

_CURVES = (CORE, BEND)
_ROWS_PER_TERM = 4
# These bound the time and the memory.
_MOST_ROWS, _MOST_TERMS, _MOST_LEVELS, _MOST_PROBES = 20_000, 150, 32, 128
_MOST_ROWS_ALONE, _MOST_TERMS_IF_RELATED, _MOST_RESPONSES = 100_000, 40, 32
_MOST_CELLS, _MOST_PRODUCTS, _PRODUCTS_PER_TEST = 10**7, 3 * 10**9, 200


class ColumnTests:
    """The `Evidence` on each column. Every test allows for the table's `Rows` and covariates.

    Attributes
    ----------
    alone
        That the target depends on it. `worth` is the share of the target that it explains.
    by_filter
        The F test's p-values, at a false discovery rate, as the ranking filter gives them.
    beside
        That it tells something that the (other) kept columns do not.
    paired
        That its effect turns on a kept column, as in XOR; or, once `pair_up` has run, on any.
    akin
        That it goes with a kept column, once `relate` has run.
    """

    def __init__(self, table: Table, kept: Bools) -> None:
        table = table.for_tests()
        self._is_tested = table.is_candidate | (kept & ~table.constant)
        self.n_asked, self._kept = int(self._is_tested.sum()), kept
        self.alone, self.beside, self.paired, self.akin = (
            Evidence.none(table.n_columns) for _ in range(4)
        )
        self.by_filter = _filter_p_values(table)
        # Rare levels and the values of a sparse table need every row, and cost little.
        is_dense = ~table.nominal & (not table.is_sparse)
        self.worth = self._test_alone(table, ~is_dense)
        self.worth += self._test_alone(_thinned(table, _MOST_ROWS_ALONE), is_dense)
        self.alone.p_values[self._is_tested] = adjusted(self.alone.p_values[self._is_tested], "bh")
        self._table = table = _thinned(table, _MOST_ROWS)
        self._leaders = self._best_first(kept)
        self._room = _room_for_terms(table)
        self._terms = _standard(table, self._leaders, self._room, curved=True)
        self._target, self._precisions = _responses(table, self._terms)
        self._baseline = _allowing_for(table, self._precisions, self._terms)
        self._nothing = _allowing_for(table, self._precisions)
        straight = self._terms.take(~np.isin(self._terms.kinds, _CURVES))
        self._factors = straight.take(slice(max(_MOST_PROBES // len(self._target), 1)))
        if len(self._terms):
            self._test_beside()

    def _test_alone(self, table: Table, wanted: Bools) -> Floats:
        if not len(columns := np.flatnonzero(wanted & self._is_tested & ~table.constant)):
            return np.zeros(table.n_columns)
        whole, precisions = _responses(table)
        baseline = _allowing_for(table, precisions)
        target = baseline.left_of(whole)
        target = target[np.square(target).sum(axis=1) > ROUNDING * np.square(whole).sum(axis=1)]
        if not len(target):
            return np.zeros(table.n_columns)
        alone = Alone(baseline, target, table.n_columns, table.rows)
        ask(_blocks(table, columns), [(alone, self.alone)])
        return alone.explained.clip(0, 1)

    def relate(self, columns: Bools) -> None:
        """Find `akin` for some columns."""
        self.akin = self._nearest(columns, self._kept, n_asked=1)

    def nearest(self, columns: Bools, among: Bools) -> Evidence:
        """Each column's nearest of some others, by a test that allows for all columns."""
        return self._nearest(columns, among, self.n_asked)

    def beside_only(self, columns: Bools, others: Bools) -> Evidence:
        """`beside`, with some other columns as the baseline."""
        evidence = Evidence.none(len(columns))
        if columns.any():
            terms = _standard(self._table, self._best_first(others), self._room, curved=True)
            question = self._about_the_rest(_allowing_for(self._table, self._precisions, terms))
            ask(self._blocks(columns), [(question, evidence)])
        return evidence

    def beside_partners(self, columns: Bools, partners: Ints) -> Evidence:
        """`beside`, with each column's own partner as the baseline."""
        evidence = Evidence.none(len(columns))
        for partner in np.unique(partners[columns]):
            some = columns & (partners == partner)
            found = self.beside_only(some, np.arange(len(columns)) == partner)
            evidence.p_values[some], evidence.shares[some] = (
                found.p_values[some],
                found.shares[some],
            )
        return evidence

    def retest_beside_kin(self, columns: Bools) -> None:
        """Also condition on the most correlated kept column, if the baseline left it out."""
        missed = columns & self.akin.holds & ~np.isin(self.akin.partners, self._terms.owners)
        again = self.beside_partners(missed, self.akin.partners)
        for known in (self.beside, self.paired):
            known.p_values[missed] = np.maximum(known.p_values, again.p_values)[missed]
            known.shares[missed] = np.minimum(known.shares, again.shares)[missed]

    def pair_up(self, columns: Bools) -> None:
        """Try some dropped columns with every other dropped one, if that is quick."""
        others = self._best_first(~self._kept)
        most = self._affordable(columns, 0) // len(self._target)
        n_terms = self._table.n_levels[others].clip(1, _MOST_LEVELS).sum()
        if columns.any() and n_terms <= most:
            terms = _standard(self._table, others, most)
            ask(self._blocks(columns), [(self._about_the_rest(self._baseline, terms), self.paired)])

    def pair_plainly(self, columns: Bools) -> Evidence:
        """`paired` with no baseline, in which a near twin would hide the column."""
        evidence = Evidence.none(len(columns))
        if columns.any():
            most = max(self._affordable(columns, _MOST_PROBES) // len(self._target), 1)
            factors = _standard(self._table, self._leaders, most)
            question = self._about_the_rest(self._nothing, factors, self._n_if_chosen(factors))
            ask(self._blocks(columns), [(question, evidence)])
        return evidence

    def pair_with_two(self, columns: Bools) -> Evidence:
        """That a kept column's effect turns on two others at once, as in a parity."""
        evidence, factors = Evidence.none(len(columns)), self._factors
        first, second = np.nonzero(factors.owners[:, None] < factors.owners)
        if 0 < len(first) * len(self._target) <= _MOST_PROBES:
            n_asked = max(self.n_asked**3 // (2 * len(first)), self.n_asked)
            for column in np.flatnonzero(columns).tolist():
                of_others = (factors.owners[first] != column) & (factors.owners[second] != column)
                one, two = factors.take(first[of_others]), factors.take(second[of_others])
                both = Terms(one.values * two.values, one.owners, one.kinds)
                question = self._about_the_rest(self._baseline.without(column), both, n_asked)
                ask(self._blocks(np.arange(len(columns)) == column), [(question, evidence)])
        return evidence

    def pair_by_quarters(self, columns: Bools) -> Evidence:
        """`paired` for kept columns whose joint effect turns more than once, as on a chessboard."""
        evidence, most = Evidence.none(len(columns)), _MOST_PROBES // (4 * len(self._target))
        if columns.any() and len(self._leaders) <= most:
            numbers = self._leaders[~self._table.nominal[self._leaders]]
            quarters = _standard(self._table, numbers, 4 * most, shape=in_quarters)
            question = self._about_the_rest(self._baseline, quarters, self._n_if_chosen(quarters))
            ask([quarters.take(columns[quarters.owners])], [(question, evidence)])
        return evidence

    def _nearest(self, columns: Bools, among: Bools, n_asked: int) -> Evidence:
        """Columns that are missing in the same rows are compared where they are known."""
        table = self._table
        evidence = self._most_alike(table, self._nothing, columns, among, n_asked)
        both_miss = table.has_missing & table.has_missing[evidence.partners]
        suspects = evidence.holds & both_miss & (evidence.shares > 0.5)
        partners = evidence.partners.copy()
        for partner in np.unique(partners[suspects]).tolist():
            known = table.take_rows(np.flatnonzero(~np.isnan(table.block([partner])[0])))
            if not known.constant[partner]:  # or else its presence is all that it has
                alike, varies = suspects & (partners == partner), ~known.constant
                again = self._most_alike(
                    known, _allowing_for(known, None), alike & varies, among & varies, n_asked
                )
                evidence.shares[alike] = again.shares[alike]
                evidence.partners[again.holds] = again.partners[again.holds]
        return evidence

    def _most_alike(
        self, table: Table, baseline: Baseline, columns: Bools, among: Bools, n_asked: int
    ) -> Evidence:
        evidence, kin = Evidence.none(len(columns)), self._best_first(among)
        if len(kin) and columns.any():
            terms = _standard(table, kin, self._affordable(columns, _MOST_TERMS))
            probes = baseline.residuals(terms.values)
            is_left = np.square(probes).mean(axis=1) > ROUNDING
            question = Question(
                baseline, probes[is_left], terms.owners[is_left], n_asked, table.rows
            )
            ask(_blocks(table, self._testable(columns), _MOST_LEVELS), [(question, evidence)])
        return evidence

    def _test_beside(self) -> None:
        def test(columns: Bools, baseline: Baseline, factors: Terms, n_asked: int) -> None:
            pairs = self._about_the_rest(baseline, factors, n_asked)
            questions = [(self._about_the_rest(baseline), self.beside), (pairs, self.paired)]
            ask(self._blocks(columns), questions)

        numbers = np.arange(len(self._kept))
        inside = np.isin(numbers, self._terms.owners)
        test(~inside, self._baseline, self._factors, self.n_asked)
        most = _MOST_CELLS // (self._target.size * int(inside.sum()))
        few = self._factors.take(slice(max(most, 1)))
        for column in np.flatnonzero(inside).tolist():
            test(numbers == column, self._baseline.without(column), few, self._n_if_chosen(few))

    def _n_if_chosen(self, factors: Terms) -> int:
        """The search may have chosen both columns of a pair for their luck together."""
        return self.n_asked * max(self.n_asked // max(len(factors), 1), 1)

    def _about_the_rest(
        self, baseline: Baseline, times: Terms | None = None, n_asked: int | None = None
    ) -> Question:
        """Against what the baseline leaves of the target, or its product with each term."""
        weights, probes = baseline.weights, baseline.left_of(self._target)
        if times is not None and self._precisions is not None:
            # Or else a kept column would seem to interact with whatever sets the precisions.
            probes = baseline.residuals(self._baseline.left_of(self._target))
        is_left = np.square(probes) @ weights > ROUNDING * (np.square(self._target) @ weights)
        probes = probes[is_left]
        owners = np.full(len(probes), NOBODY)
        if times is not None:
            owners = np.repeat(times.owners, len(probes))
            probes = (times.values[:, None] * probes).reshape(-1, len(weights))
            probes -= (probes @ weights / weights.sum())[:, None]
            varies = np.square(probes) @ weights > ROUNDING * (self._target[0] ** 2 @ weights)
            probes, owners = probes[varies], owners[varies]
        return Question(baseline, probes, owners, n_asked or self.n_asked, self._table.rows)

    def _affordable(self, columns: Bools, least: int) -> int:
        """How many probes these columns can meet."""
        table = self._table
        cells = table.n_rows * columns.sum()
        if table.is_sparse:
            cells = 10 * (table.n_stored[columns] + 1).sum()
        cells += _PRODUCTS_PER_TEST * columns.sum()
        return max(min(_MOST_PRODUCTS // max(int(cells), 1), _MOST_CELLS // table.n_rows), least)

    def _testable(self, columns: Bools) -> Ints:
        return np.flatnonzero(columns & self._is_tested & ~self._table.constant)

    def _best_first(self, columns: Bools) -> Ints:
        tested = self._testable(columns)
        return tested[np.argsort(-self.worth[tested].round(12), kind="stable")]

    def _blocks(self, columns: Bools) -> Iterator[Terms]:
        return _blocks(self._table, self._testable(columns), _MOST_LEVELS)


def _blocks(
    table: Table, columns: Ints, most_levels: int | None = None, shape: Shape = with_curves
) -> Iterator[Terms]:
    return (make() for make in term_blocks(table, columns, shape, most_levels))


def _standard(
    table: Table, columns: Ints, most: int, curved: bool = False, shape: Shape = with_curves
) -> Terms:
    """The first `most` terms that vary, dense, with mean 0 and variance 1.

    They come in the order of `columns`, and then come their curves, if wanted.
    """
    columns, places = columns[:most], np.zeros(table.n_columns, np.int64)
    if not len(columns):
        return Terms(np.empty((0, table.n_rows)), columns, columns)
    places[columns] = np.arange(len(columns))

    def first(owners: Ints, kinds: Ints) -> Ints:
        is_curve = np.isin(kinds, _CURVES)
        order = np.lexsort((places[owners], is_curve))
        return order[curved | ~is_curve[order]][:most]

    terms = gathered(list(_blocks(table, columns, _MOST_LEVELS, shape)), first)
    return terms.take(standardise(terms.values, table.row_weights).scales > 0)


def _thinned(table: Table, most: int) -> Table:
    rows = sample_of(table, np.arange(table.n_rows), most)
    return table.take_rows(rows) if len(rows) < table.n_rows else table


def _responses(table: Table, terms: Terms | None = None) -> tuple[Floats, Floats | None]:
    """The centred working responses, given the covariates and some terms; and their precisions.

    Of very many, those that vary most.
    """
    given, weights = covariate_terms(table), table.row_weights
    given = given if terms is None else np.vstack([given, terms.values])
    responses, precisions = table.target.working_responses(given, weights)
    widest = np.sort(np.argsort(-responses.var(axis=1), kind="stable")[:_MOST_RESPONSES])
    centred = responses[widest] - (responses[widest] @ weights / weights.sum())[:, None]
    return centred, None if precisions is None else precisions[widest]


def _allowing_for(table: Table, precisions: Floats | None, terms: Terms | None = None) -> Baseline:
    """The baseline of the covariates, and of some more terms."""
    values = covariate_terms(table)
    owners = np.full(len(values), NOBODY)
    if terms is not None:
        values, owners = np.vstack([values, terms.values]), np.append(owners, terms.owners)
    return Baseline(table.row_weights, values, owners, precisions)


def _room_for_terms(table: Table) -> int:
    """How many terms of the kept columns a test can allow for."""
    if table.rows.are_independent:
        return min(int(table.row_weights.sum()) // _ROWS_PER_TERM, _MOST_TERMS)
    # A series is tested by its changes, of which each row has one.
    count = independent_counts(replace(table.rows, time=None), table.target).sum()
    return min(int(count) // _ROWS_PER_TERM, _MOST_TERMS_IF_RELATED)


def _filter_p_values(table: Table) -> Floats:
    p_values, columns = np.ones(table.n_columns), np.flatnonzero(table.is_candidate)
    if len(columns):
        found = association_p_values(table.select(columns).for_trend(), Context())
        p_values[columns] = adjusted(found, "bh")
    return p_values


def linked_columns(table: Table) -> Ints:
    """The columns that a test links to the target on their own, the strongest first."""
    tests = ColumnTests(table, np.zeros(table.n_columns, bool))
    linked = np.flatnonzero(tests.alone.holds | (tests.by_filter < FALSE_DISCOVERY_RATE))
    return linked[np.argsort(-tests.worth[linked], kind="stable")]
