"""A method as a shell command, for `Comparison.command`.

That is public in Python, below `tamiz.cli`, so this is the one other module that spells flags.
"""

import shlex
from itertools import chain
from numbers import Real
from typing import Any

from tamiz.assessment.arguments import criterion_of
from tamiz.assessment.codegen import changed_parameters
from tamiz.data.table import Table
from tamiz.data.targets.base import Target
from tamiz.extraction.extractor import FeatureExtractor
from tamiz.models.registry import MODEL_NAMES, model_for
from tamiz.selection.fingerprint import describe
from tamiz.selection.registry import CRITERIA, SEARCHES, as_criterion, as_search
from tamiz.selection.selector import FeatureSelector
from tamiz.utils.errors import InputError
from tamiz.utils.parallel import seed_from

# `nominal` is among the flags that read the file, and the others change no result.
_NOT_SPELLED = ("nominal", "n_jobs", "verbose", "checkpoint")
_FLAGS = {
    "n_features": "-k",
    "n_components": "-k",
    "random_state": "--seed",
    **{
        name: "--" + name.replace("_", "-")
        for name in (
            "size_rule", "shortlist", "min_gain", "scoring", "cv", "gamma", "time_limit",
            "max_evaluations", "tolerance", "task", "weight_type", "gap",
        )
    },
}  # fmt: skip
_Plain = str | Real | None


class _Unspellable(Exception):
    """The command line has no way to say this."""


def command_line(method: Any, table: Table) -> str | None:
    """The command with the word FILE for the file, or None if it has no flags for the method."""
    try:
        if type(method) is FeatureExtractor:
            settings = changed_parameters(method) | {"n_components": method.n_components_}
            settings.pop("method", None)
            words = ["extract", "FILE", "--method", method.method, *_flags(settings)]
        elif type(method) is FeatureSelector:
            words = ["select", "FILE", *_selector_words(method, table), *_role_words(table)]
        else:
            return None
    except _Unspellable:
        return None
    return shlex.join(["tamiz", *words])


def _role_words(table: Table) -> list[str]:
    """The flags for the covariates, and for a time that the user gave and that is a column."""
    times = table.names[table.role == "time"][: int("time" in table.rows.arguments)]
    words = [("--adjust-for", str(name)) for name in table.names[table.is_covariate]]
    return list(chain(*words, *(("--time", str(name)) for name in times)))


def _selector_words(selector: FeatureSelector, table: Table) -> list[str]:
    settings = changed_parameters(selector)
    for name in ("criterion", "search", "shortlist_by", "adjust_for"):
        settings.pop(name, None)
    criterion = criterion_of(selector)
    parameters = changed_parameters(criterion)
    words = ["--criterion", _criterion_name(criterion)]
    if "estimator" in parameters:
        words += _model_words(
            parameters.pop("estimator"), table.target, seed_from(selector.random_state)
        )
    words += _flags(parameters, "--criterion-param")
    if selector.search is not None:
        words += _search_words(as_search(selector.search))
    if selector.shortlist_by is not None:
        ranking = as_criterion(selector.shortlist_by)
        if changed_parameters(ranking):
            raise _Unspellable
        words += ["--shortlist-by", _criterion_name(ranking)]
    if settings.pop("independent_rows", False):
        words.append("--independent-rows")
    if settings.get("random_state") == 0:
        del settings["random_state"]
    return words + _flags(settings)


def _criterion_name(criterion: Any) -> str:
    if CRITERIA.get(criterion.name) != type(criterion).__name__:
        raise _Unspellable
    return str(criterion.name)


def _search_words(search: Any) -> list[str]:
    parameters = changed_parameters(search)
    names = [
        name
        for name, (_, fixed) in SEARCHES.items()
        if type(as_search(name)) is type(search) and fixed.items() <= parameters.items()
    ]
    if not names:
        raise _Unspellable
    name = max(names, key=lambda name: len(SEARCHES[name][1]))
    rest = {key: value for key, value in parameters.items() if key not in SEARCHES[name][1]}
    return ["--search", name, *_flags(rest, "--search-param")]


def _model_words(model: Any, target: Target, seed: int) -> list[str]:
    """A named model, with those plain parameters in which this one differs."""
    given = model.get_params()
    for name in MODEL_NAMES:
        try:
            named = model_for(name, target, seed)
        except InputError:  # this model is for the other task
            continue
        usual = named.get_params()
        if usual.keys() != given.keys():
            continue
        keys = {path: path.rpartition("__")[2] for path in usual}
        changes = {
            path: given[path]
            for path, key in keys.items()
            if isinstance(given[path], _Plain)
            and given[path] != usual[path]
            and list(keys.values()).count(key) == 1
        }
        if describe(named.set_params(**changes)) == describe(model):
            pairs = (("--model-param", f"{keys[path]}={value}") for path, value in changes.items())
            return ["--model", name, *chain.from_iterable(pairs)]
    raise _Unspellable


def _flags(settings: dict[str, Any], any_other: str | None = None) -> list[str]:
    words = []
    for name, value in settings.items():
        if name in _NOT_SPELLED:
            continue
        if name == "n_features" and isinstance(value, tuple | list):
            value = "-".join(map(str, value))
        if not isinstance(value, _Plain) or not (any_other or name in _FLAGS):
            raise _Unspellable
        if name in _FLAGS:
            words += [_FLAGS[name], str(value)]
        else:
            words += [str(any_other), f"{name}={value}"]
    return words
