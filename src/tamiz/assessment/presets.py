"""The methods that a comparison runs: those that a user names, or a set that suits the table."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from tamiz import criteria, searches
from tamiz.assessment.arguments import check_method, criterion_of
from tamiz.criteria.base import BaseCriterion
from tamiz.data.rows import Fold
from tamiz.data.table import Table
from tamiz.extraction.extractor import FeatureExtractor
from tamiz.extraction.registry import METHODS
from tamiz.models.fit import Trainer, is_fragile, model_name
from tamiz.models.incremental.base import Unsupported
from tamiz.models.incremental.registry import recognise
from tamiz.models.registry import model_for
from tamiz.models.tags import task_of
from tamiz.selection.registry import CRITERIA, as_criterion, as_search, known_name
from tamiz.selection.selector import FeatureSelector
from tamiz.utils.errors import InputError, warn

_MOST_SEARCHED = 30
_CFS_SHORTLIST, _EMBEDDED_SHORTLIST, _EMBEDDED_STEP = 500, 100, 0.1
_RELIEF_ROWS, _MOST_NEIGHBOUR_ROWS = 2000, 5000
_MOST_EXTRACTED_CELLS, _MOST_FISHER_WORK = 5e7, 2e9
_MOST_WRAPPED_CELLS, _MANY_CLASSES = 3e5, 10
_INNER_FOLDS, _FEW_INNER_FOLDS, _ROWS_PER_INNER_FOLD = 5, 3, 10
# A wrapper's shortlist and its largest size, with a kernel and with a refit for every subset.
_QUICK_WRAPPER, _SLOW_WRAPPER = (30, 15), (10, 5)

BASELINE = "all columns"

Entry = tuple[str, Any]


@dataclass(frozen=True, eq=False)
class Lineup:
    """Makes methods for a table. They depend on its shape and types, and on no score.

    `models` has the user's model by its name, or nothing. `whole` is the table that the
    recommended method will be fitted on. `table` may be a sample of it, or have its counts written
    out as rows.
    """

    table: Table
    folds: list[Fold]
    models: dict[str, Any]
    scoring: Any
    whole: Table

    def defaults(self) -> dict[str, Any]:
        ranking = self.table.default_screen
        if self.table.covariates is not None:
            ranking = self.table.target.quick_ranking
        methods = {
            "auto": FeatureSelector(
                "auto" if self.scoring is None else criteria.Auto(scoring=self.scoring)
            )
        }
        for size in map(self._size, (0.25, 0.5, 0.75)):
            methods[f"{ranking} top {size}"] = FeatureSelector(ranking, n_features=size)
        if not self.table.target.is_plain:
            return methods | self._with_linear_model() | self._extractions()
        methods["cfs"] = FeatureSelector("cfs", shortlist=self._shortlist(_CFS_SHORTLIST))
        if self.whole.weights is None:
            size = self._size(0.5)
            methods[f"relieff top {size}"] = FeatureSelector(self._relief(), n_features=size)
        methods[f"jmi {self.searched_size}"] = FeatureSelector("jmi", n_features=self.searched_size)
        methods |= self.embedded()
        if self.table.n_rows * self.table.target.n_classes <= _MOST_WRAPPED_CELLS:
            methods |= self.wrapper()
        else:
            warn("No wrapper was tried: the rows and classes are too many. Name it in `methods`.")
        if self.table.covariates is not None:
            methods = {
                name: method
                for name, method in methods.items()
                if criterion_of(method).tags.covariates != "refuses"
            }
        return methods | self._extractions()

    def _with_linear_model(self) -> dict[str, FeatureSelector]:
        """For a target that few filters take: a wrapper, if a linear model can learn it."""
        [model] = self._linear().values()
        return {} if self.table.target.why_unsuited(model, task_of(model)) else self.wrapper()

    @property
    def searched_size(self) -> int:
        """The size for a method that cannot choose one."""
        return min(self._size(0.5), _MOST_SEARCHED)

    def embedded(self) -> dict[str, FeatureSelector]:
        """Elimination with a linear model, or one fit of the user's model, which may be slow."""
        shortlist = self._shortlist(_EMBEDDED_SHORTLIST)
        # Logistic regression has slopes for each class, and their Hessian grows by the square.
        has_many = self.table.target.n_classes > _MANY_CLASSES
        linear = self._named("ridge") if has_many else self._linear()
        [(name, model)] = (self.models or linear).items()
        if self.models:
            criterion = criteria.Embedded(model, self.scoring)
            selector = FeatureSelector(criterion, "rank", self.searched_size, shortlist=shortlist)
        else:
            scoring = "balanced_accuracy" if has_many else self.scoring  # ridge gives no shares
            criterion = criteria.Embedded(model, scoring, self._inner(_FEW_INNER_FOLDS))
            search = searches.Eliminate(_EMBEDDED_STEP)
            selector = FeatureSelector(criterion, search, size_rule="one-se", shortlist=shortlist)
        return {f"embedded {name}": selector}

    def wrapper(self, models: dict[str, Any] | None = None) -> dict[str, FeatureSelector]:
        """Around the model given; else the user's if it has a fast path, or a linear one."""
        quick = {name: model for name, model in self.models.items() if self._has_kernel(model)}
        # Logistic regression is slower to compile and to run, and LDA takes no weights.
        takes_lda = self._has_classes and self.whole.weights is None
        models = models or quick or (self._named("lda") if takes_lda else self._linear())
        [(name, model)] = models.items()
        is_quick = self._has_kernel(model)
        count, most = _QUICK_WRAPPER if is_quick else _SLOW_WRAPPER
        cv = self._inner(_INNER_FOLDS if is_quick else _FEW_INNER_FOLDS)
        shortlist = self._shortlist(count)
        error_score: str | float = math.nan if is_fragile(model) else "raise"
        selector = FeatureSelector(
            criteria.Wrapper(model, self.scoring, cv, error_score=error_score),
            n_features=(1, min(most, self._n_varying)),
            size_rule="one-se",
            shortlist=shortlist,
        )
        return {f"wrapper {name}": selector}

    def _extractions(self) -> dict[str, FeatureExtractor]:
        n_inputs = int((self.table.n_levels - 1).clip(1).sum())
        if self.whole.n_rows * n_inputs > _MOST_EXTRACTED_CELLS:
            warn("No extraction was tried: it needs a dense copy, and the table is too large.")
            return {}
        size = min(self.searched_size, min(len(train) for train, _ in self.folds))
        methods = {f"pca {size}": FeatureExtractor("pca", size)}
        work = self.whole.n_rows * n_inputs * min(self.whole.n_rows, n_inputs)
        if self._has_classes and work <= _MOST_FISHER_WORK:
            codes = self.table.target.values
            n_classes = min(len(np.unique(codes[train])) for train, _ in self.folds)
            size = min(n_classes - 1, self._n_varying, max(size, _MANY_CLASSES))
            methods[f"fisher {size}"] = FeatureExtractor("fisher", size)
        return methods

    @property
    def _has_classes(self) -> bool:
        return self.table.target.is_classification

    @property
    def _n_varying(self) -> int:
        return max(int(self.table.is_candidate.sum()), 1)

    def _size(self, power: float) -> int:
        return round(math.pow(self._n_varying, power))

    def _shortlist(self, count: int) -> int | None:
        return count if count < self._n_varying else None

    def _relief(self) -> Any:
        is_tall = self.whole.n_rows > _MOST_NEIGHBOUR_ROWS
        return criteria.ReliefF(sample_size=_RELIEF_ROWS) if is_tall else "relieff"

    def _named(self, name: str) -> dict[str, Any]:
        return {name: model_for(name, self.table.target)}

    def _linear(self) -> dict[str, Any]:
        return self._named(self.table.target.linear_model)

    def _inner(self, wanted: int) -> int:
        """As many of the folds wanted as every outer fold's training rows and groups allow."""
        codes = self.table.rows.units
        n_groups = min(len(np.unique(codes[train])) for train, _ in self.folds)
        n_rows = min(len(train) for train, _ in self.folds)
        return max(min(wanted, n_groups, n_rows // _ROWS_PER_INNER_FOLD), 2)

    def _has_kernel(self, model: Any) -> bool:
        try:
            recognise(Trainer(model, self.table, self.scoring))
        except Unsupported:
            return False
        return True


def checked_entries(methods: Any) -> list[Entry]:
    """Each method with its name. One that was given as a name is still that name."""
    if isinstance(methods, Mapping):
        entries = [(str(name), _checked(method)) for name, method in methods.items()]
    else:
        is_one = isinstance(methods, str) or hasattr(methods, "fit")
        given = methods if isinstance(methods, Iterable) and not is_one else [methods]
        entries = [(_name(method), method) for method in map(_checked, given)]
    if not entries:
        raise InputError("`methods` is empty. Leave it out for a set that suits the table.")
    return entries


def by_name(entries: list[Entry], lineup: Lineup) -> dict[str, Any]:
    """The estimators. A name that is taken gets a number."""
    methods: dict[str, Any] = {}
    for name, method in entries:
        free, count = name, 1
        while free == BASELINE or free in methods:
            count += 1
            free = f"{name} ({count})"
        methods[free] = _make(method, lineup) if isinstance(method, str) else method
    return methods


def _checked(method: Any) -> Any:
    if isinstance(method, str):
        return known_name("method", method, {**CRITERIA, **METHODS})
    if isinstance(method, BaseCriterion):
        return FeatureSelector(method)
    check_method(method, "Each of methods")
    return method


def _make(name: str, lineup: Lineup) -> Any:
    if name == "wrapper":
        return lineup.wrapper(lineup.models).popitem()[1]
    if name == "embedded":
        return lineup.embedded().popitem()[1]
    if name in CRITERIA:
        tags = as_criterion(name).tags
        is_ranking = tags.scores_columns and tags.default_search is not None
        chooses_size = tags.sizing in ("free", "saturates") and not is_ranking
        size = None if chooses_size else lineup.searched_size
        return FeatureSelector(name, n_features=size)
    return FeatureExtractor(name, None if METHODS[name].supervised else lineup.searched_size)


def _name(method: Any) -> str:
    """What tells a method from its likely rivals: ``wrapper GaussianNB sffs 1-5``."""
    if isinstance(method, str):
        return method
    words: list[Any] = [type(method).__name__]
    if isinstance(method, FeatureExtractor):
        words = [method.method, method.n_components]
    elif isinstance(method, FeatureSelector):
        with suppress(InputError):  # its trial will report that
            criterion, size = criterion_of(method), method.n_features
            words = [
                criterion.name,
                model_name(criterion.estimator) if hasattr(criterion, "estimator") else None,
                None if method.search is None else as_search(method.search).name,
                "-".join(map(str, size)) if isinstance(size, tuple | list) else size,
            ]
    return " ".join(str(word) for word in words if word is not None)
