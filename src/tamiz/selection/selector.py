"""The scikit-learn selector, and the score of one subset."""

import copy
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from tamiz.criteria.base import Criterion
from tamiz.data.alerts.diagnostics import diagnose
from tamiz.data.distribution import Distribution
from tamiz.data.frames import ColumnsInMixin, Schema, is_lazy
from tamiz.data.lazy import collect_sample
from tamiz.data.summary import summarise
from tamiz.data.table import Table
from tamiz.data.targets.base import Task
from tamiz.data.validation import make_table
from tamiz.engine.budget import Budget, Stop
from tamiz.engine.result import PValues, Result
from tamiz.engine.space import SearchSpace
from tamiz.methods.auto.second_reading import compare_readings
from tamiz.models.tags import HoldsModel
from tamiz.persistence.format import Fields, write_document
from tamiz.persistence.selection import as_selection, read_selection
from tamiz.persistence.settings import as_settings, check_complete
from tamiz.persistence.summary import as_summary, read_summary
from tamiz.selection.containers import keeps_sparse_and_lazy
from tamiz.selection.registry import as_criterion, needs_target, task_hints
from tamiz.selection.run import select
from tamiz.selection.shortlist import set_aside
from tamiz.utils.arrays import Array, Bools, Floats
from tamiz.utils.cluster import using_cluster
from tamiz.utils.errors import InputError
from tamiz.utils.parallel import Context, seed_from

TABLE_SETTINGS = ("nominal", "task", "adjust_for", "weight_type", "independent_rows", "gap")
"""The selector's parameters that say how a table is read."""


@keeps_sparse_and_lazy
class FeatureSelector(HoldsModel, ColumnsInMixin, SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Choose columns: by default, the fewest that predict about as well as all of them.

    Columns are given by name for a frame, and by position for an array.

    Parameters
    ----------
    criterion : str, criterion, estimator or callable, optional
        What a subset is worth: a name from ``tamiz methods``, an object of `tamiz.criteria`, a
        scikit-learn estimator (for its cross-validated score), or ``f(X, y) -> float``. By default
        ``"auto"``; ``"cfs"`` if a `search` is given.
    search : str or search, optional
        A name, or an object of `tamiz.searches`. By default, one that suits the criterion.
    n_features : int or (int, int), optional
        An exact size, or a range of sizes. By default the search decides.
    size_rule : {"best", "one-se"}
        ``"one-se"`` takes the smallest size within one standard error of the best score.
    keep : list of columns, optional
        Columns that every subset must have.
    feature_groups : list of lists of columns, optional
        Columns that are kept or dropped together.
    costs : mapping of column to float, optional
        A column that is not named costs nothing.
    max_cost : float, optional
        The most that the chosen columns may cost together.
    shortlist : int, optional
        Rank the columns first, and search only among this many, beside the forced ones.
    shortlist_by : str or criterion, optional
        The ranking for that: by default ``"anova-f"``; ``"info-gain"`` if a column is nominal;
        ``"correlation"`` for regression.
    nominal : list of columns, optional
        Columns to treat as categories, whatever they hold.
    task : str, optional
        ``"classification"`` or ``"regression"``. By default it follows from the target.
    time_limit : float, optional
        Stop after this many seconds, with the best subset so far.
    max_evaluations : int, optional
        Stop after scoring this many subsets, likewise.
    checkpoint : path, optional
        A file in which the search keeps its work, and from which it resumes.
    n_jobs : int, optional
        Threads for compiled criteria, and joblib workers for models. -1 means all cores.
    random_state : int, optional
        The seed for stochastic searches, sampling, permutations and unseeded models.
    verbose : bool
        Show progress on standard error.
    adjust_for : list of columns, optional
        Covariates, such as age or batch, that are allowed for and are not candidates.
    weight_type : {"frequency", "sampling"}, optional
        Whether `sample_weight` counts repeated rows. By default it does only if it holds whole
        numbers that include 1.
    independent_rows : bool
        Take the rows as independent and in no order: look for no subjects, copies or series.
    sample : int, optional
        The most rows to read of a Dask data frame or a polars lazy frame. By default 100,000, or
        fewer if the memory needs it. Other tables are used whole.
    gap : int, optional
        For a series or a panel: how many times (days, months) lie between the last one that a fold
        trains on and the first that it tests. To forecast `h` steps ahead, give ``h - 1``.

    Attributes
    ----------
    result_ : Result
        The best subset of each size, the trace, the proof or the gap, and notes.
    score_ : float
        The criterion's score for the chosen subset. A cross-validated one is optimistic.
    feature_scores_ : ndarray
        One score per column, for ranking and embedded criteria and the error-controlled methods.
        For the default, each kept column's share of the model's importance.
    p_values_ : ndarray
        One uncorrected p-value per column, for ranking criteria. Those that need permutations are
        computed when first read, from the data that `fit` got.
    estimator_ : estimator
        The model trained on the chosen columns, for wrappers and embedded criteria.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    See Also
    --------
    assess : The score to expect on new rows.
    explain : A reason for every column.
    compare : Try several methods under the same folds.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from tamiz import FeatureSelector
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> selector = FeatureSelector("mahalanobis", n_features=2).fit(X, y)
    >>> selector.result_.proven_optimal, selector.transform(X).shape
    (True, (178, 2))
    """

    result_: Result

    def __init__(
        self,
        criterion: Any = None,
        search: Any = None,
        n_features: int | tuple[int, int] | None = None,
        *,
        size_rule: str = "best",
        keep: Any = None,
        feature_groups: Any = None,
        costs: Any = None,
        max_cost: float | None = None,
        shortlist: int | None = None,
        shortlist_by: Any = None,
        nominal: Any = None,
        task: Task | None = None,
        time_limit: float | None = None,
        max_evaluations: int | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool | int = False,
        adjust_for: Any = None,
        weight_type: str | None = None,
        independent_rows: bool = False,
        sample: int | None = None,
        gap: int | None = None,
    ) -> None:
        self.criterion = criterion
        self.search = search
        self.n_features = n_features
        self.size_rule = size_rule
        self.keep = keep
        self.feature_groups = feature_groups
        self.costs = costs
        self.max_cost = max_cost
        self.shortlist = shortlist
        self.shortlist_by = shortlist_by
        self.nominal = nominal
        self.task = task
        self.time_limit = time_limit
        self.max_evaluations = max_evaluations
        self.checkpoint = checkpoint
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.adjust_for = adjust_for
        self.weight_type = weight_type
        self.independent_rows = independent_rows
        self.sample = sample
        self.gap = gap

    def fit(
        self, X: Any, y: Any = None, groups: Any = None, sample_weight: Any = None, time: Any = None
    ) -> Self:
        """Choose the columns.

        After Ctrl-C the selector holds the best subset so far, and KeyboardInterrupt is raised.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix
            From pandas, polars, Arrow, NumPy or SciPy. It may hold text, dates and missing values.
            Of a Dask data frame or a polars lazy frame, a `sample` of the rows is used,
            which keeps rare classes and whole groups. The other arguments are then names of its
            columns, or lazy series. Beside an AnnData they, and `adjust_for`, may name columns
            of its `obs`.
        y : array-like
            The target: classes or numbers; a frame of several targets; or, for survival, a
            structured array of the event and the time.
            Only the criterion ``"redundancy"`` needs none.
        groups : array-like or str, optional
            A label for each row, or the name of that column. Rows that share one, such as a
            patient's, stay in one fold.
        sample_weight : array-like, optional
            Frequencies or sampling weights: see `weight_type`.
        time : array-like or str, optional
            Each row's date or time, or the name of that column. Folds then train on the past only.

        Returns
        -------
        FeatureSelector
            Itself.
        """
        budget = Budget(self.time_limit, self.max_evaluations)
        given, notes = (
            {"y": y, "groups": groups, "sample_weight": sample_weight, "time": time},
            list[str](),
        )
        if is_lazy(X):
            X, given, notes = collect_sample(
                X, given, self.task, self.random_state, self.sample,
                takes_weights=as_criterion(self.criterion, self.search).tags.uses_learners
                and self.shortlist_by is None and self.weight_type != "frequency",
                independent_rows=self.independent_rows,
            )  # fmt: skip
        table = self.table_of(X, **given)
        uses_learners = as_criterion(self.criterion, self.search).tags.uses_learners
        self.fit_with_alerts(table, budget, compares_readings=uses_learners)
        self.result_ = replace(self.result_, notes=[*notes, *self.result_.notes])
        return self

    def fit_with_alerts(self, table: Table, budget: Budget, compares_readings: bool) -> None:
        """Fit on the user's whole table. Its readings are compared last, in the time left."""
        time_left = copy.copy(budget)
        self.fit_table(table, budget, diagnose(table))
        if compares_readings and self.result_.stop_reason == "completed":
            with suppress(Stop), Context(self.n_jobs, poll=time_left.poll) as context:
                alerts = [*self.result_.alerts, *compare_readings(table, context)]
                self.result_ = replace(self.result_, alerts=alerts)

    def table_of(
        self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None, time: Any = None
    ) -> Table:
        """The arguments of `fit` as a `Table`, read as this selector's settings say."""
        check_complete(self)
        return make_table(
            X, y, sample_weight=sample_weight, groups=groups, time=time, needs_target=False,
            **{name: getattr(self, name) for name in TABLE_SETTINGS},
            **task_hints([self.criterion]),
        )  # fmt: skip

    @using_cluster()
    def fit_table(
        self, table: Table, budget: Budget | None = None, alerts: Sequence[str] = ()
    ) -> Self:
        """Fit on a table whose task and column types are settled, such as a training fold."""
        for name in ("result_", "score_", "feature_scores_", "_p_values", "estimator_"):
            self.__dict__.pop(name, None)
        found = select(self, table, budget or Budget(self.time_limit, self.max_evaluations))
        result = replace(found.result, alerts=list(alerts))
        self._remember(result, table.schema, found.feature_scores, found.p_values)
        self._summary = summarise(table, np.array(result.best.features, np.int64))
        if result.stop_reason == "interrupted":
            raise KeyboardInterrupt
        if found.fit_model is not None and (model := found.fit_model()) is not None:
            self.estimator_ = model
        return self

    def restore(self, document: Fields) -> None:
        """Take on what `fit` gave the selector that was saved as `document`."""
        result, schema, scores, p_values = read_selection(document)
        self._remember(result, schema, scores, None if p_values is None else PValues(p_values))
        self._summary = read_summary(document)

    def _remember(
        self, result: Result, schema: Schema, scores: Floats | None, p_values: PValues | None
    ) -> None:
        self._remember_columns(schema)
        if scores is not None and result.model is not None:
            shares = {schema.names[column]: float(scores[column]) for column in result.entry_order}
            result = replace(result, importances=shares)
        self.result_, self.score_ = result, result.best.score
        if scores is not None:
            self.feature_scores_ = scores
        if p_values is not None:
            self._p_values = p_values

    @property
    def p_values_(self) -> Array:
        if not hasattr(self, "_p_values"):
            raise AttributeError(
                "Only a selector fitted with a ranking criterion has p_values_. A loaded one has "
                "those that need permutations only if they were read before saving."
            )
        return self._p_values.get()

    def ready_p_values(self) -> Floats | None:
        """`p_values_`, if it has them and they need no long test that nobody has asked for."""
        is_ready = hasattr(self, "_p_values") and self._p_values.is_ready
        return self._p_values.get() if is_ready else None

    def transform(self, X: Any) -> Any:
        """The chosen columns, in the kind of table given. A frame's are found by name."""
        check_is_fitted(self)
        return self._take(X, np.array(self.result_.best.features, np.int64), as_given=True)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the chosen columns."""
        check_is_fitted(self)
        return self._names_in(input_features)[self._get_support_mask()]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the selection as JSON, with its settings and scores, for `tamiz.load`."""
        check_is_fitted(self)
        body = as_selection(
            self.result_,
            self.schema,
            as_settings(self),
            getattr(self, "feature_scores_", None),
            self.ready_p_values(),
        )
        write_document(path, "selection", body | {"summary": as_summary(self._summary)})

    def kept_distributions(self) -> dict[Any, Distribution]:
        """By name, the kept columns as they were in `fit`. An older saved file has none."""
        return {self.schema.names[column]: found for column, found in self._summary.items()}

    def needed_names(self) -> list[Any] | None:
        """The columns that `transform` needs. None after a fit on an array: all, by position."""
        return list(self.result_.best.names) if self.schema.has_names else None

    def nominal_names(self) -> list[Any]:
        """The needed columns that hold labels, which a file's reader must leave as text."""
        schema = self.schema
        return list(schema.names[self._get_support_mask() & (schema.nominal | schema.identifier)])

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        mask = np.zeros(self.n_features_in_, bool)
        mask[list(self.result_.best.features)] = True
        return mask

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "result_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.target_tags.required = needs_target(self.criterion)
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def score(
    criterion: Any,
    X: Any,
    y: Any,
    features: Any,
    *,
    groups: Any = None,
    sample_weight: Any = None,
    nominal: Any = None,
    task: Task | None = None,
    random_state: Any = None,
    time: Any = None,
    weight_type: str | None = None,
    independent_rows: bool = False,
) -> float:
    """The criterion's score `J` for one subset, as a search over this table would see it.

    Parameters
    ----------
    criterion : str, criterion, estimator or callable
    X, y
    features : list of columns, or boolean mask
        Names for a frame, and positions for an array.
    groups, sample_weight, nominal, task, random_state, time, weight_type, independent_rows
        As for `FeatureSelector` and its `fit`.

    Returns
    -------
    float

    See Also
    --------
    FeatureSelector : Search for the subset with the highest score.

    Examples
    --------
    >>> import tamiz
    >>> from sklearn.datasets import load_iris
    >>> round(tamiz.score("cfs", *load_iris(return_X_y=True), [2, 3]), 3)
    0.887
    """
    chosen = as_criterion(criterion)
    if not isinstance(chosen, Criterion):
        raise InputError(
            f"The criterion {chosen.name!r} gives no score to a subset. Use 'cfs' or a wrapper."
        )
    table = make_table(
        X, y, sample_weight=sample_weight, groups=groups, nominal=nominal, task=task,
        time=time, weight_type=weight_type, independent_rows=independent_rows,
        needs_target=False, **task_hints([chosen]),
    )  # fmt: skip
    wanted = tuple(sorted(set(table.find(features, "features"))))
    space = SearchSpace(table.n_columns, len(wanted), table.n_columns, keep=wanted)
    columns = set_aside(table, space, chosen.tags).columns
    objective = chosen.bind(
        table.select(columns) if len(columns) else table, Context(seed=seed_from(random_state))
    )
    subset = tuple(np.searchsorted(columns, wanted).tolist())
    with using_cluster():
        return float(objective.score(subset) if subset else objective.empty_score)
