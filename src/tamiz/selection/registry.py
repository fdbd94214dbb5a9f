"""From the names and shorthands that users give to criterion and search objects."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, cast

from tamiz import criteria, searches
from tamiz.criteria.base import BaseCriterion, Criterion, Method
from tamiz.engine.tags import Tags
from tamiz.methods.maximise import Maximise
from tamiz.models.tags import task_of
from tamiz.searches.base import BaseSearch
from tamiz.utils.errors import InputError, listing, unknown

CRITERIA = {
    "auto": "Auto",
    "info-gain": "InfoGain",
    "gain-ratio": "GainRatio",
    "symmetric-uncertainty": "SymmetricUncertainty",
    "chi-squared": "ChiSquared",
    "information-value": "InformationValue",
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
    "redundancy": "Redundancy",
    "wrapper": "Wrapper",
    "embedded": "Embedded",
    "all-relevant": "AllRelevant",
    "knockoffs": "Knockoffs",
    "stability": "Stability",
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


def known_name(what: str, name: str, known: Any) -> str:
    spelled = name.strip().lower().replace("_", "-")
    if spelled not in known:
        raise unknown(what, name, known)
    return spelled


def as_criterion(given: Any, search: Any = None) -> BaseCriterion:
    """A name, a criterion, a scikit-learn estimator (a wrapper around it) or a function.

    None is the default method; or CFS, if a `search` is given.
    """
    if given is None:
        given = "auto" if search is None else "cfs"
    if isinstance(given, BaseCriterion):
        return given
    if isinstance(given, str):
        name = known_name("criterion", given, CRITERIA)
        if name in NEED_A_MODEL:
            raise InputError(
                f"The criterion {name!r} needs a model: criteria.{CRITERIA[name]}(estimator)."
            )
        found: BaseCriterion = getattr(criteria, CRITERIA[name])()
        return found
    if isinstance(given, type):
        raise InputError(f"criterion needs an instance: {given.__name__}(), with the brackets.")
    if hasattr(given, "fit"):
        return criteria.Wrapper(given)
    if callable(given):
        return criteria.Function(given)
    raise InputError(
        f"`criterion` must be a name, a tamiz criterion, an estimator or a function, not {given!r}."
    )


def task_hints(given: Iterable[Any]) -> dict[str, Any]:
    """What some criteria say of a target that could be classes or numbers, for `make_table`."""
    leanings, takes_quantity = set(), True
    for criterion in given:
        with suppress(InputError):  # its fit will report that
            chosen = as_criterion(criterion)
            takes_quantity &= chosen.tags.takes("regression")
            model = getattr(chosen, "estimator", None)
            if hasattr(model, "fit") and not isinstance(model, type):
                leanings.add(task_of(model))
    leanings.discard(None)
    return {
        "leaning": leanings.pop() if len(leanings) == 1 else None,
        "takes_quantity": takes_quantity,
    }


def needs_target(criterion: Any) -> bool:
    try:
        return as_criterion(criterion).tags.needs_target
    except InputError:  # its fit will report that
        return True


def as_search(given: Any) -> BaseSearch:
    if isinstance(given, BaseSearch):
        return given
    if not isinstance(given, str):
        raise InputError(
            f"`search` must be a name or an instance of searches.Search, not {given!r}."
        )
    class_name, parameters = SEARCHES[known_name("search", given, SEARCHES)]
    found: BaseSearch = getattr(searches, class_name)(**parameters)
    return found


def as_method(criterion: Any, search: Any = None) -> Method:
    """The method that a selector's `criterion` and `search` stand for."""
    chosen = as_criterion(criterion, search)
    if isinstance(chosen, Criterion):
        return Maximise(chosen, None if search is None else as_search(search), as_search)
    if search is not None:
        raise InputError(
            f"The criterion {chosen.name!r} chooses columns in its own way. Leave out `search`, or "
            "use a criterion such as 'cfs' or a wrapper."
        )
    return cast(Method, chosen)


def check_covariates(method: Method) -> None:
    """Refuse `adjust_for` with a method that cannot allow for covariates."""
    if method.tags.covariates == "refuses":
        able = (name for name, kind in CRITERIA.items() if tags_of(kind).covariates != "refuses")
        raise InputError(
            f"The criterion {method.name!r} cannot allow for covariates (`adjust_for`). These can: "
            f"{listing(able, most=len(CRITERIA))}."
        )


def tags_of(class_name: str) -> Tags:
    """The tags of a named criterion, which need no instance."""
    kind = getattr(criteria, class_name)
    return cast(Tags, kind.tags if isinstance(kind.tags, Tags) else kind().tags)
