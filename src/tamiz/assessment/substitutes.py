"""For each kept column, the dropped ones that could take its place."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from sklearn.base import clone

from tamiz.assessment.arguments import check_width, locate
from tamiz.assessment.default_models import DefaultModels
from tamiz.assessment.resampling import sample_of
from tamiz.assessment.resemblance import resemblances
from tamiz.data.table import Table
from tamiz.models.learners.pair import held_out_score
from tamiz.models.scoring import Scoring, for_learners
from tamiz.selection.selector import FeatureSelector
from tamiz.stats.column_tests import dependence_p_values
from tamiz.stats.corrections import adjusted
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.errors import InputError, check_count
from tamiz.utils.native_threads import one_blas_thread
from tamiz.utils.parallel import Context

_LEVEL, _MOST_ROWS = 0.05, 8_000
# Shares of variation that two columns have in common: enough to try a swap, and to be alike.
_WORTH_A_TRY, _ALIKE = 0.25, 0.5
_FIELDS = {"kept": object, "substitute": object, "loss": float, "loss_without": float, "r2": float}


def substitutes(
    selector: Any,
    X: Any,
    y: Any,
    *,
    top: int = 5,
    groups: Any = None,
    sample_weight: Any = None,
    time: Any = None,
) -> pd.DataFrame:
    """List the dropped columns that could take a kept one's place, and what each swap loses.

    For each kept column, the dropped ones that resemble it most are tried in its place, with the
    default models, on held-out rows. One is listed if a paired test at 5% shows that it wins back
    some of what the kept column is worth. So is one that shares half of that column's variation,
    tells about the target, and is not shown to do worse. Nothing is listed if no kept column can
    be told from noise.

    Parameters
    ----------
    selector : FeatureSelector
        If it is not fitted, a copy is.
    X, y : table and target
        The table that the selector was or will be fitted on.
    top : int, default=5
        How many columns to try for each kept one.
    groups, sample_weight, time : optional
        As for `FeatureSelector.fit`.

    Returns
    -------
    DataFrame
        A row for each pair, with each kept column's best substitute first.

        - ``kept``, ``substitute``: the names.
        - ``loss``: the held-out score of the kept columns, less that after the swap. The score is
          the default method's, and ``attrs["scoring"]`` names it. The kept column was chosen on
          these rows, so on new ones the loss tends to be smaller.
        - ``loss_without``: the same, if nothing takes the kept column's place.
        - ``r2``: the share of variation that the two have in common, by ranks or levels: alone, or
          given the other kept columns if that is more.

    See Also
    --------
    explain : A reason for every column.

    Examples
    --------
    >>> import tamiz
    >>> X, y = tamiz.datasets.make_copy(n_noise=3)
    >>> found = tamiz.substitutes(tamiz.FeatureSelector("cfs"), X, y)
    >>> found[["kept", "substitute", "loss"]].to_numpy().tolist()
    [['signal', 'copy', 0.0]]
    """
    if not isinstance(selector, FeatureSelector):
        raise InputError(f"substitutes needs a FeatureSelector(...), not {selector!r}.")
    check_count("top", top)
    if y is None:
        raise InputError("substitutes scores each swap on a target, so it needs `y`.")
    if not hasattr(selector, "result_"):
        selector = clone(selector).fit(X, y, groups, sample_weight, time)
    table = selector.table_of(X, y, groups, sample_weight, time)
    return find_substitutes(selector, table, top)


@one_blas_thread()
def find_substitutes(
    selector: FeatureSelector, table: Table, top: int, names: Sequence[Any] | None = None
) -> pd.DataFrame:
    """For the kept columns of these `names`, or for all."""
    result, n_columns = selector.result_, table.n_columns
    check_width(table, selector.n_features_in_, "selector")
    given = getattr(selector.criterion, "scoring", None) if result.scoring else None
    table, scoring = for_learners(table.written_out(), given)
    kept = locate(result.importances or result.best.names, table)
    used = np.concatenate([kept, np.setdiff1d(np.flatnonzero(table.is_covariate), kept)])
    pairs = _to_try(table, used, kept if names is None else locate(names, table), top)
    rows = []
    if len(pairs):
        # From here on, the columns are those that are used, and then those to try.
        columns = np.concatenate([used, tried := np.unique(pairs["substitute"])])
        pairs["substitute"] = len(used) + np.searchsorted(tried, pairs["substitute"])
        sample = sample_of(table, np.arange(table.n_rows), _MOST_ROWS)
        part = table.select(columns).take_rows(sample)
        rows = _confirmed(_Swaps(part, scoring, len(used), result.model), pairs, n_columns)
    found = pd.DataFrame(rows, columns=list(_FIELDS)).astype(_FIELDS)
    found.attrs["scoring"] = scoring.name
    return found


def _to_try(table: Table, used: Ints, wanted: Ints, top: int) -> pd.DataFrame:
    """The kept columns, by their places among those `used`, and the columns most like each."""
    dropped = np.setdiff1d(np.flatnonzero(table.is_candidate), used)
    pairs = []
    if len(dropped) and len(wanted):
        plain, partial = resemblances(table, used, dropped)
        for place in np.flatnonzero(np.isin(used, wanted)).tolist():
            shares = np.maximum(plain[place], partial[place])
            pairs += [
                (place, dropped[at], min(shares[at], 1.0))
                for at in np.argsort(-shares, kind="stable")[:top]
                if shares[at] >= _WORTH_A_TRY
            ]
    return pd.DataFrame(pairs, columns=["kept", "substitute", "r2"])


@dataclass(frozen=True, eq=False)
class _Trial:
    score: float
    errors: Floats


class _Swaps:
    """The held-out results of a table's first `n_used` columns, with one of them replaced."""

    def __init__(self, table: Table, scoring: Scoring, n_used: int, learner: str | None) -> None:
        self.table, self.used, self._scoring = table, np.arange(n_used), scoring
        self._models, self._loss = DefaultModels(table), table.target.loss(table.row_weights)
        everything = np.arange(table.n_rows)
        self._folds = [
            (train, test)
            for train, test in self._models.inner_folds(everything)
            if table.target.can_score(test)
        ]
        if not self._folds:
            raise InputError("These rows are too few to hold some out, so no swap can be scored.")
        self._tuned = self._models.choose(self.used, everything, learner)

    def trial(self, columns: Ints) -> _Trial:
        scores, errors = [], []
        for fold in self._folds:
            predictions = self._models.predict(self._tuned, columns, fold)
            scores.append(held_out_score(self.table, self._scoring, predictions, columns, fold[1]))
            loss = self._loss.take(fold[1])
            errors.append(loss.errors(loss.raw_of(predictions)))
        return _Trial(float(np.mean(scores)), np.concatenate(errors))

    def p_of_better(self, one: _Trial, other: _Trial) -> float:
        """The one-sided p-value of a paired test that `one` errs less."""
        tests, table = [test for _, test in self._folds], self.table
        gain, error, freedom = table.rows.held_out_mean(
            tests, other.errors - one.errors, table.target
        )
        if not (error and freedom) or math.isclose(one.errors.sum(), other.errors.sum()):
            return 1.0
        return float(special.stdtr(freedom, -gain / error))


def _confirmed(swaps: _Swaps, pairs: pd.DataFrame, n_columns: int) -> list[tuple[Any, ...]]:
    """Score each swap, and return the rows of the answer.

    There are none unless a kept column is significant, with Bonferroni's factor `n_columns`.
    """
    used, names = swaps.used, swaps.table.names
    alone = dependence_p_values(swaps.table, Context(), missing_tells=True)
    tells = adjusted(alone[len(used) :], "bh") <= _LEVEL
    least_p, whole, rows = alone[used].min(), swaps.trial(used), []
    for place, tried in pairs.groupby("kept"):
        without, found = swaps.trial(np.delete(used, place)), []
        least_p = min(least_p, swaps.p_of_better(whole, without))
        for substitute, r2 in zip(tried["substitute"], tried["r2"], strict=True):
            swapped = swaps.trial(np.where(used == place, substitute, used))
            is_alike = r2 >= _ALIKE and tells[substitute - len(used)]
            if swaps.p_of_better(swapped, without) <= _LEVEL or (
                is_alike and swaps.p_of_better(whole, swapped) > _LEVEL
            ):
                losses = whole.score - swapped.score, whole.score - without.score
                found.append((names[place], names[substitute], *losses, r2))
        rows += sorted(found, key=lambda row: row[2])
    return rows if least_p <= _LEVEL / n_columns else []
