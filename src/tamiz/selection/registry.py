"""From the names and shorthands that users give to criterion and search objects."""

import math
from typing import Any

from tamiz import criteria, searches
from tamiz.criteria.base import Criterion
from tamiz.criteria.covariance import CovarianceCriterion
from tamiz.data.table import Table
from tamiz.data.target import Task
from tamiz.engine.space import SearchSpace, log10_subsets
from tamiz.models.tags import task_of
from tamiz.searches.base import Search
from tamiz.utils.errors import InputError, unknown

CRITERIA = {
    "info-gain": "InfoGain",
    "gain-ratio": "GainRatio",
    "symmetric-uncertainty": "SymmetricUncertainty",
    "chi-squared": "ChiSquared",
    "anova-f": "AnovaF",
    "correlation": "Correlation",
    "relieff": "ReliefF",
    "cfs": "CFS",
    "mrmr": "MRMR",
    "jmi": "JMI",
    "consistency": "Consistency",
    "mahalanobis": "Mahalanobis",
    "bhattacharyya": "Bhattacharyya",
    "r2": "R2",
    "bic": "BIC",
    "wrapper": "Wrapper",
    "embedded": "Embedded",
}
NEED_A_MODEL = ("wrapper", "embedded")
SEARCHES: dict[str, tuple[str, dict[str, Any]]] = {
    "rank": ("Rank", {}),
    "eliminate": ("Eliminate", {}),
    "sfs": ("Sequential", {}),
    "sbs": ("Sequential", {"direction": "backward"}),
    "sffs": ("Sequential", {"floating": True}),
    "sbfs": ("Sequential", {"direction": "backward", "floating": True}),
    "plus-l-minus-r": ("PlusMinus", {}),
    "best-first": ("BestFirst", {}),
    "exhaustive": ("Exhaustive", {}),
    "branch-and-bound": ("BranchAndBound", {}),
    "annealing": ("Annealing", {}),
    "genetic": ("Genetic", {}),
}

# With one matrix in the score, these take some seconds, and under a minute of one core.
_QUICK_LOG10_SUBSETS, _MOST_UNASKED_EVALUATIONS = 9, 1.5e9


def known_name(what: str, name: str, known: Any) -> str:
    spelled = name.strip().lower().replace("_", "-")
    if spelled not in known:
        raise unknown(what, name, known)
    return spelled


def as_criterion(given: Any) -> Criterion:
    """A name, a criterion, a scikit-learn estimator (a wrapper around it) or a function."""
    if isinstance(given, Criterion):
        return given
    if isinstance(given, str):
        name = known_name("criterion", given, CRITERIA)
        if name in NEED_A_MODEL:
            raise InputError(
                f"The criterion {name!r} needs a model: criteria.{CRITERIA[name]}(estimator)."
            )
        found: Criterion = getattr(criteria, CRITERIA[name])()
        return found
    if isinstance(given, type):
        raise InputError(f"criterion needs an instance: {given.__name__}(), with the brackets.")
    if hasattr(given, "fit"):
        return criteria.Wrapper(given)
    if callable(given):
        return criteria.Function(given)
    raise InputError(
        f"criterion must be a name, a tamiz criterion, an estimator or a function, not {given!r}."
    )


def model_task(criterion: Any) -> Task | None:
    """What the model of a wrapper or an embedded criterion is for, if there is one."""
    is_ours = isinstance(criterion, Criterion)
    model = getattr(criterion, "estimator", None) if is_ours else criterion
    return task_of(model) if hasattr(model, "fit") and not isinstance(model, type) else None


def as_search(given: Any) -> Search:
    if isinstance(given, Search):
        return given
    if not isinstance(given, str):
        raise InputError(f"search must be a name or an instance of searches.Search, not {given!r}.")
    class_name, parameters = SEARCHES[known_name("search", given, SEARCHES)]
    found: Search = getattr(searches, class_name)(**parameters)
    return found


def default_search(criterion: Criterion, table: Table, space: SearchSpace) -> Search:
    if not isinstance(criterion, CovarianceCriterion):
        return as_search(criterion.default_search)
    if not table.n_columns:
        return searches.BranchAndBound()
    n_terms = criterion.n_terms(table)
    n_coefficients = int((table.n_levels - 1).clip(1).sum())
    most = criterion.quick_columns[space.min_size < space.max_size]
    # Bounds are loose when the full set all but fits the rows.
    prunes = 2 * n_coefficients <= table.n_rows / max(table.target.n_classes / 2, 1)
    is_small = prunes and len(space.units) <= most - 4 * math.log2(
        n_terms * n_coefficients / table.n_columns
    )
    is_few = log10_subsets(space) + math.log10(n_terms) <= _QUICK_LOG10_SUBSETS
    if not (is_small or is_few):
        return as_search("sffs")
    search = searches.BranchAndBound()
    search._patience = _MOST_UNASKED_EVALUATIONS / n_terms
    return search


def check_pair(criterion: Criterion, search: Search) -> None:
    """Refuse a criterion and a search that cannot work together."""
    name, kind = search._name, criterion.kind
    if name == "eliminate" and kind != "embedded":
        raise InputError(
            f"The search 'eliminate' needs a model's own scores, and {criterion.name!r} has none. "
            "Use `criteria.Embedded`, or the search "
            f"{'sbs' if kind == 'subset' else 'rank'!r}."
        )
    if name == "rank" and kind == "subset":
        raise InputError(
            f"The search 'rank' needs a score per column, and {criterion.name!r} scores subsets. "
            "Use the search 'sfs', or a ranking criterion such as 'info-gain' or 'correlation'."
        )
    if name not in ("rank", "eliminate") and kind != "subset":
        raise InputError(
            f"The criterion {criterion.name!r} only adds up the columns' own scores, so the search "
            f"{name!r} would find nothing that {criterion.default_search!r} does not. To judge "
            "subsets, use the criterion 'cfs' or a wrapper."
        )
