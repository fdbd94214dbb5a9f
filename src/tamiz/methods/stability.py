"""Stability selection on complementary halves of the rows (Shah and Samworth 2013)."""

import math
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from operator import call
from typing import Any, ClassVar

import numpy as np
from scipy import special
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from tamiz.criteria.base import Method
from tamiz.data.table import Table
from tamiz.data.value_order import in_order_of_values
from tamiz.engine.context import FitContext
from tamiz.engine.evaluations import Evaluations
from tamiz.engine.outcome import Outcome
from tamiz.engine.space import SearchSpace
from tamiz.engine.tags import ANY_TARGET, Tags
from tamiz.methods.discoveries import by_column, only_forced, unit_terms, verdicts_of, within_limits
from tamiz.models.fit import seeded
from tamiz.models.lasso_path import Lasso
from tamiz.stats.covariates import covariate_basis
from tamiz.stats.projection import orthonormal, residuals, unit_length
from tamiz.stats.responses import least_squares_responses
from tamiz.stats.shapes import TWIN
from tamiz.stats.terms import Terms
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.capture import capture_warnings
from tamiz.utils.cluster import cluster_for
from tamiz.utils.errors import InputError, check_count, check_number, counted
from tamiz.utils.parallel import Context, slices

Chooser = Callable[[Ints], Ints]
"""From some rows to the places in `space.units` that are chosen on them, the best first."""

_FEWEST_UNITS = 8
_MOST_PATH_STEPS = 20
_PENALTY_STEP, _SETTLED, _MOST_PENALTIES = 0.9, 0.98, 80
# The path ends here, so that among very few columns the best of noise is not always chosen.
_LEAST_Z_SCORE = 1.0
# Shrinking inflates the lasso's residuals, so it screens a little below the test that decides.
_SCREEN_SHARE = 0.9
# A low threshold suits correlated columns, which share their votes. It needs few choices on each
# half, so among few columns the threshold rises until there is room for the true ones.
_USUAL_THRESHOLD, _HIGHEST_THRESHOLD, _ENOUGH_CHOICES = 0.6, 0.9, 20
_ROWS_PER_CHOICE = 3
# The lasso favours the neighbours of a true column, which the bound does not allow for.
_LEAST_LASSO_THRESHOLD = 2 / 3


def expected_false(n_chosen: float, n_units: int, threshold: float, n_pairs: int) -> float:
    """A bound on the mean number of noise columns that reach a frequency above one half.

    It is Shah and Samworth's for a unimodal count of the pairs that agree on a column, where that
    applies (their section 3.2), or their bound without assumptions.
    """
    share = n_chosen / n_units
    factor = 1 / (2 * threshold - 1)
    least = 0.5 + min(share**2, 1 / (2 * n_pairs) + 0.75 * share**2)
    if share <= 1 / math.sqrt(3) and threshold > max(least, 0.5 + 0.75 / n_pairs):
        if threshold <= 0.75:
            factor = 1 / (2 * (2 * threshold - 1 - 1 / (2 * n_pairs)))
        else:
            factor = 4 * (1 - threshold + 1 / (2 * n_pairs)) / (1 + 1 / n_pairs)
    return factor * n_chosen * share


def lowest_threshold(n_chosen: float, n_units: int, max_false: float, n_pairs: int) -> int:
    """In how many halves a column must be chosen; in all, if even that misses `max_false`."""
    for count in range(n_pairs + 1, 2 * n_pairs):
        if expected_false(n_chosen, n_units, count / (2 * n_pairs), n_pairs) <= max_false:
            return count
    return 2 * n_pairs


class LassoChooser:
    """The first `n_chosen` units to enter the lasso path; with several classes, any of theirs.

    Given a `noise_rate`, it takes those in the lasso at the penalty that a noise unit passes with
    that chance, up to `n_chosen`. Then true units do not compete with each other for a place.
    They must pass again in a fit without the penalty, since what the lasso shrinks from the true
    units draws in the noise that is correlated with them.
    """

    def __init__(
        self,
        table: Table,
        space: SearchSpace,
        n_chosen: int,
        context: Context,
        noise_rate: float | None = None,
    ) -> None:
        self.terms, self.n_chosen = unit_terms(table, space, context), n_chosen
        self.noise_rate = noise_rate
        self.basis = covariate_basis(table, context, space.keep)
        self.targets = least_squares_responses(table, self.terms.values, self.basis)
        self.factors = self._fair_factors(table)

    def __call__(self, rows: Ints) -> Ints:
        basis = orthonormal(self.basis[:, rows])
        predictors = unit_length(residuals(self.terms.values.take(rows, axis=1), basis))
        regressions = [target.take(rows).regression(predictors, basis) for target in self.targets]
        targets = [target for _, target in regressions]
        paths = [Lasso(*regression, self.factors, tolerance=1e-3) for regression in regressions]
        penalty, entered = max(path.penalty for path in paths), dict[int, None]()
        least_z = needed_z = _LEAST_Z_SCORE
        if self.noise_rate is not None:
            needed_z = -special.ndtri(self.noise_rate / len(targets) / 2)
            least_z = _SCREEN_SHARE * needed_z
        for _ in range(_MOST_PENALTIES):
            n_active = max(int(np.count_nonzero(path.coefficients)) for path in paths)
            df = max(len(rows) - len(basis) - n_active, 1)
            least = [least_z * np.linalg.norm(path.residuals) / math.sqrt(df) for path in paths]
            if all(
                _SETTLED * path.penalty <= floor for path, floor in zip(paths, least, strict=True)
            ):
                break
            penalty *= _PENALTY_STEP
            for path, floor in zip(paths, least, strict=True):
                path.solve(max(penalty, floor))
            sizes = np.max([np.abs(path.coefficients) for path in paths], axis=0)
            active = np.flatnonzero(sizes)
            by_size = active[np.argsort(-sizes[active], kind="stable")]
            entered |= dict.fromkeys(self.terms.owners[by_size].tolist())
            if len(entered) >= self.n_chosen:
                break
        if self.noise_rate is not None:
            z_scores = [
                _refitted_z_scores(path, target, len(rows) - len(basis), self.terms)
                for path, target in zip(paths, targets, strict=True)
            ]
            passes = self.terms.highest(np.max(z_scores, axis=0) / self.factors) > needed_z
            entered = {unit: None for unit in entered if passes[unit]}
        return np.array(list(entered)[: self.n_chosen], np.int64)

    def _fair_factors(self, table: Table) -> Floats:
        """Penalties that give every noise column the same chance, as the bound assumes.

        A category has a try for each level, and a number's two scales are nearly one. A column that
        is alike within groups, or large where the weights are, has chance correlations that vary
        more.
        """
        terms, rows = self.terms, table.rows
        share = (self.noise_rate or min(self.n_chosen / len(terms.widths), 0.1)) / len(self.targets)
        n_tries = terms.widths - terms.total((terms.kinds == TWIN) * 1)
        factors = special.ndtri(share / 2 / n_tries) / special.ndtri(share / 2)
        if rows.are_independent and not rows.are_sampled:
            return np.asarray(factors[terms.owners])
        predictors = unit_length(residuals(terms.values, self.basis))
        variances = np.zeros(len(terms))
        for target in self.targets:
            products = np.multiply(*target.regression(predictors, self.basis))
            products -= products.mean(axis=1, keepdims=True)
            variances += rows.variances_of_sums(products) / len(self.targets)
        return np.asarray(factors[terms.owners] * np.sqrt(np.maximum(variances * rows.count, 1)))


def _refitted_z_scores(lasso: Lasso, target: Floats, df: int, every: Terms) -> Floats:
    """By term, the size of its z-score in least squares on the lasso's terms, or 0 outside them.

    Of a column's two scales only the stronger is fitted, since each would hide the other.
    """
    sizes, twins = np.abs(lasso.coefficients), np.flatnonzero(every.kinds == TWIN)
    sizes[twins - (sizes[twins] > sizes[twins - 1])] = 0
    z_scores, active = np.zeros(len(sizes)), np.flatnonzero(sizes)
    terms = lasso.predictors[active]
    inverse = np.linalg.pinv(terms @ terms.T, 1e-10, hermitian=True)
    slopes = inverse @ (terms @ target)
    noise = max(np.sum((target - slopes @ terms) ** 2), 1e-14) / max(df - len(active), 1)
    z_scores[active] = np.abs(slopes) / np.sqrt(noise * np.diag(inverse))
    return z_scores


@dataclass(frozen=True, eq=False)
class SelectorChooser:
    """The choice of a tamiz or scikit-learn selector. Its warnings about one half are dropped."""

    selector: Any
    table: Table
    space: SearchSpace

    def __call__(self, rows: Ints) -> Ints:
        half, selector, space = self.table.take_rows(rows), clone(self.selector), self.space
        with capture_warnings():
            if hasattr(selector, "fit_table"):
                columns = list(selector.fit_table(half).result_.entry_order)
            else:
                weights = {} if half.weights is None else {"sample_weight": half.weights}
                selector.fit(half.original(), half.target.labels, **weights)
                columns = np.flatnonzero(selector.get_support()).tolist()
        units = [unit for unit in space.unit_of[columns].tolist() if space.unit_sizes[unit]]
        return np.searchsorted(space.units, list(dict.fromkeys(units)))


class Stability(Method):
    """The columns that a selector keeps choosing on halves of the rows, with few false ones.

    The selector runs on both halves of many random splits. A column's score is the share of the
    halves in which it was chosen. The threshold is the lowest at which at most `max_false` noise
    columns are expected to pass, given how many columns the selector takes each time.

    The bound assumes that no noise column is likelier to be chosen than the average column; or,
    where the default selector goes by a penalty, than that is set to allow.
    A column that is only correlated with a true one can be stable too: `Knockoffs` tells those
    apart. Groups stay whole in the halves, and copies count once. A series is refused. Each half
    counts as one evaluation, and a checkpoint keeps the choices on it.

    Parameters
    ----------
    selector : FeatureSelector, criterion, str or scikit-learn selector, optional
        By default, the first columns to enter the lasso path, as many as suit `max_false`. Where
        the rows can show more true columns than that, all that pass a penalty set by `max_false`,
        and a test without it. It allows for covariates and for the columns in `keep`. Its
        threshold is at least two thirds.
    max_false : float, default=1
        The most false columns to be expected.
    n_pairs : int, default=50
        How many times the rows are split in two.

    See Also
    --------
    Knockoffs : Bounds the share of false columns instead of their number.
    AllRelevant : Also finds redundant columns and interactions.

    References
    ----------
    Meinshausen and Bühlmann (2010). Stability selection. Journal of the Royal Statistical
    Society B 72(4).

    Shah and Samworth (2013). Variable selection with error control: another look at stability
    selection. Journal of the Royal Statistical Society B 75(1).

    Examples
    --------
    >>> import numpy as np
    >>> from tamiz import FeatureSelector
    >>> from tamiz.criteria import Stability
    >>> random = np.random.default_rng(0)
    >>> X = random.normal(size=(200, 500))
    >>> y = X[:, 3] - X[:, 7] + random.normal(size=200)
    >>> selector = FeatureSelector(Stability(max_false=0.1), random_state=0).fit(X, y)
    >>> selector.get_support(indices=True), selector.feature_scores_[[3, 7]]
    (array([3, 7]), array([1., 1.]))
    """

    name: ClassVar[str] = "stability"

    def __init__(self, selector: Any = None, max_false: float = 1, n_pairs: int = 50) -> None:
        self.selector = selector
        self.max_false = max_false
        self.n_pairs = n_pairs

    @property
    def tags(self) -> Tags:
        is_users = not isinstance(self.selector, str | None)
        return Tags(ANY_TARGET, covariates="adjusts", trains_models=is_users, fills_cluster=True)

    def check(self, table: Table) -> None:
        super().check(table)
        check_number("max_false", self.max_false, finite=True)
        if self.max_false == 0:
            raise InputError("`max_false` must be above 0: no threshold rules out every fluke.")
        check_count("n_pairs", self.n_pairs, least=2)
        if table.rows.time is not None:
            found = (
                "The rows are a series" if table.rows.forecasts else "Neighbouring rows are alike"
            )
            no_time = "leave out `time` and " * ("time" in table.rows.arguments)
            raise InputError(
                f"{found}, so the halves would share their flukes, and 'stability' could bound no "
                "errors. Use 'all-relevant' or 'knockoffs'; or, if the rows are independent, "
                f"{no_time}set `independent_rows=True`."
            )

    def run(self, table: Table, space: SearchSpace, context: FitContext) -> Outcome:
        if not len(space.units):
            return only_forced(space)
        table = table.for_tests().written_out()
        if table.rows.n_units < _FEWEST_UNITS:
            raise InputError(
                f"'stability' splits the rows in halves, and needs at least {_FEWEST_UNITS} "
                f"independent samples, not {table.rows.n_units}. Use a filter such as 'cfs'."
            )
        chooser, choices = self._chooser(table, space, context), list[Ints]()
        n_halves = 2 * self.n_pairs
        context.show(lambda: (len(choices) / n_halves, f"{len(choices)} of {n_halves} halves"))
        halves = _halves(table, self.n_pairs, context.seed)
        with closing(_pairs_of_choices(chooser, halves, context)) as pairs:
            choices += next(pairs)
            with context.until_stopped():
                for pair in pairs:
                    choices += pair
        noise_rate = chooser.noise_rate if isinstance(chooser, LassoChooser) else None
        outcome = self._count(table, space, choices, noise_rate)
        return replace(outcome, stop_reason=context.stop_reason)

    def _chooser(self, table: Table, space: SearchSpace, context: FitContext) -> Chooser:
        selector = self.selector
        if selector is None:
            return self._lasso(table, space, context)
        if not hasattr(selector, "get_support"):
            assert context.make_selector is not None
            selector = context.make_selector(selector)
        elif isinstance(selector, type):
            raise InputError(f"`selector` needs an instance: {selector.__name__}(), with brackets.")
        if not hasattr(selector, "fit_table"):
            _check_foreign(selector, table)
        elif getattr(selector, "adjust_for", None) is not None and table.covariates is None:
            raise InputError("Give `adjust_for` to the selector around 'stability', not inside it.")
        return SelectorChooser(seeded(selector, context.seed), table, space)

    def _lasso(self, table: Table, space: SearchSpace, context: Context) -> LassoChooser:
        """The default selector, which lets in as much noise as `max_false` allows."""
        n_units, room = len(space.units), max(table.n_rows // 2 // _ROWS_PER_CHOICE, 1)

        def most_at(threshold: float) -> int:
            count = 1
            while count < n_units // 2 + 1:
                if expected_false(count + 1, n_units, threshold, self.n_pairs) > self.max_false:
                    break
                count += 1
            return count

        wanted = min(max(most_at(_USUAL_THRESHOLD), _ENOUGH_CHOICES), most_at(_HIGHEST_THRESHOLD))
        if wanted >= min(max(_ENOUGH_CHOICES, room / 2), room):
            return LassoChooser(table, space, min(wanted, room), context)
        # The rows can show more true columns than so few places hold, so those count noise only.
        highest = 2 * float(special.ndtr(-_LEAST_Z_SCORE))
        bound = expected_false(highest * n_units, n_units, _LEAST_LASSO_THRESHOLD, self.n_pairs)
        noise_rate = highest * min(math.sqrt(self.max_false / bound) - 1e-9, 1)
        return LassoChooser(table, space, room, context, noise_rate)

    def _count(
        self, table: Table, space: SearchSpace, choices: list[Ints], noise_rate: float | None
    ) -> Outcome:
        """Without a `noise_rate`, a noise unit is taken to be chosen as often as the average."""
        n_units, n_halves = len(space.units), len(choices)
        n_chosen = sum(map(len, choices)) / n_halves
        n_noise = n_chosen if noise_rate is None else noise_rate * n_units
        needed = lowest_threshold(n_noise, n_units, self.max_false, n_halves // 2)
        if self.selector is None:
            needed = max(needed, math.ceil(_LEAST_LASSO_THRESHOLD * n_halves))
        bound = expected_false(n_noise, n_units, needed / n_halves, n_halves // 2)
        is_ordered = not hasattr(self.selector, "get_support") or hasattr(
            self.selector, "fit_table"
        )
        counts = _path_counts(choices, n_units, _MOST_PATH_STEPS if is_ordered else 1)
        is_found = by_column(space, counts[:, -1] >= needed, False)
        paths = by_column(space, counts / n_halves, 1.0)
        warnings = []
        if bound > self.max_false:
            warnings.append(
                f"The selector takes {n_chosen:.3g} of {counted(n_units, 'column')} on each half, "
                f"so even those that it always takes may hold {bound:.2g} false ones, more than "
                "`max_false`. Use a selector that takes fewer, or more `n_pairs`."
            )
        assumption = (
            "no noise column is likelier to be chosen than the average column"
            if noise_rate is None
            else f"a noise column's chance on each half is at most {noise_rate:.2g}, as "
            "the lasso ensures for linear effects"
        )
        outcome = Outcome(
            (),
            verdicts=verdicts_of(space, is_found),
            paths=paths,
            guarantee=(
                f"The expected number of false columns is at most {max(bound, self.max_false):.3g}"
                f", if the {'rows' if table.rows.are_independent else 'groups'} are independent "
                f"and {assumption}."
            ),
            n_evaluations=n_halves,
            why_empty=(
                "No column was chosen often enough, so none is kept: the highest frequency is "
                f"{counts.max() / n_halves:.0%}. Columns that repeat each other share their votes. "
                "Put those in `feature_groups`, raise `max_false`, or use 'all-relevant'."
            ),
            notes=[
                f"A column is selected if it was chosen on at least {needed} of {n_halves} halves "
                f"of the rows. On average {n_chosen:.3g} were chosen on each."
            ],
            warnings=warnings,
        )
        # Among equal frequencies, the column that is chosen earlier comes first.
        scores = paths[:, -1]
        merits = scores + paths.mean(axis=1) / (2 * n_halves)
        return within_limits(
            table, space, is_found, scores, outcome, holds_for_fewer=True, merits=merits
        )


def _check_foreign(selector: Any, table: Table) -> None:
    name = type(selector).__name__
    if table.covariates is not None:
        raise InputError(f"{name} cannot allow for `adjust_for`. Leave out `selector`.")
    if table.weights is not None and not has_fit_parameter(selector, "sample_weight"):
        raise InputError(f"{name} takes no `sample_weight`. Leave out the weights, or `selector`.")
    if table.nominal.any() and not all(
        isinstance(levels[0], bool) for levels in table.levels[table.nominal]
    ):
        raise InputError(
            f"{name} cannot read categories. Encode them, or give a tamiz `selector` or none."
        )


def _halves(table: Table, n_pairs: int, seed: int) -> list[Ints]:
    seeds = np.random.default_rng(seed).integers(1, 2**31, n_pairs).tolist()
    order = in_order_of_values(table, np.arange(table.n_rows))
    rows, strata = table.rows.take(order), table.target.strata[order]
    return [np.sort(order[half]) for draw in seeds for half in rows.folds(2, strata, draw)[0]]


def _choices(chooser: Chooser, halves: list[Ints], context: Context) -> Generator[Ints]:
    """The choice on each half, in order, from the cluster or the threads."""
    if (cluster := cluster_for(context.n_jobs)) is not None:
        yield from cluster.map(call, ((chooser, rows) for rows in halves), context.poll)
        return
    for some in slices(len(halves), 2 * context.n_threads):
        yield from context.map(chooser, halves[some])


def _pairs_of_choices(
    chooser: Chooser, halves: list[Ints], context: FitContext
) -> Generator[list[Ints]]:
    """The choices on each two halves, from the checkpoint or at the cost of two evaluations."""
    evaluations = Evaluations(context.budget, context.checkpoint)
    names = {first: f"halves from {first}" for first in range(0, len(halves), 2)}
    stored = {} if context.checkpoint is None else context.checkpoint.values
    n_stored = 2 * sum(name in stored for name in names.values())
    with closing(_choices(chooser, halves[n_stored:], context)) as fresh:

        def choose(first: int) -> list[list[int]]:
            stream = map(chooser, halves[first:]) if first < n_stored else fresh
            return [next(stream).tolist(), next(stream).tolist()]

        for first, name in names.items():
            pair = evaluations.remember(name, partial(choose, first), 2)
            yield [np.array(units, np.int64) for units in pair]


def _path_counts(choices: list[Ints], n_units: int, most_steps: int) -> Ints:
    """By unit and step: in how many halves it is among the first few, for more and more."""
    longest = max(*map(len, choices), 1)
    n_steps = min(longest, most_steps)
    sizes = np.ceil(np.arange(1, n_steps + 1) * longest / n_steps)
    counts = np.zeros((n_units, n_steps), np.int64)
    for units in choices:
        counts[units, np.searchsorted(sizes, np.arange(1, len(units) + 1))] += 1
    return np.asarray(counts.cumsum(axis=1))
