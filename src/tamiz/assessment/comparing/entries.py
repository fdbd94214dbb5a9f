"""The methods that a user gave, as estimators with distinct names."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from tamiz.assessment.comparing.lineup import Lineup
from tamiz.assessment.trials import check_method
from tamiz.criteria.base import Criterion
from tamiz.criteria.models.training import model_name
from tamiz.extraction.extractor import FeatureExtractor
from tamiz.extraction.methods import METHODS
from tamiz.selection.methods import CRITERIA, as_criterion, as_search, known_name
from tamiz.selection.selector import FeatureSelector
from tamiz.support.errors import InputError

BASELINE = "all columns"
_CHOOSE_A_SIZE = ("cfs", "consistency", "bic")

Entry = tuple[str, Any]


def checked_entries(methods: Any) -> list[Entry]:
    """Each method with its name. One that was given as a name is still that name."""
    if isinstance(methods, Mapping):
        entries = [(str(name), _checked(method)) for name, method in methods.items()]
    else:
        is_one = isinstance(methods, str) or hasattr(methods, "fit")
        given = methods if isinstance(methods, Iterable) and not is_one else [methods]
        entries = [(_name(method), method) for method in map(_checked, given)]
    if not entries:
        raise InputError(
            "methods (--methods) is empty. Leave it out for a set that suits the table."
        )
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
    if isinstance(method, Criterion):
        return FeatureSelector(method)
    check_method(method, "Each of methods")
    return method


def _make(name: str, lineup: Lineup) -> Any:
    if name == "wrapper":
        return lineup.wrapper(lineup.models).popitem()[1]
    if name == "embedded":
        return lineup.embedded().popitem()[1]
    if name in CRITERIA:
        size = None if name in _CHOOSE_A_SIZE else lineup.searched_size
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
            criterion, size = as_criterion(method.criterion), method.n_features
            words = [
                criterion.name,
                model_name(criterion.estimator) if hasattr(criterion, "estimator") else None,
                None if method.search is None else as_search(method.search)._name,
                "-".join(map(str, size)) if isinstance(size, tuple | list) else size,
            ]
    return " ".join(str(word) for word in words if word is not None)
