"""From the flags that describe a method to its selector and its model."""

import ast
import re
from dataclasses import replace
from typing import Any

from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut

from tamiz import criteria
from tamiz.cli.dataset import Dataset, read_costs
from tamiz.cli.options import Limits, Method, Model, Running
from tamiz.criteria.base import BaseCriterion, Criterion
from tamiz.data.targets.kinds import read_target
from tamiz.models.fit import is_fragile
from tamiz.models.libraries import library_of
from tamiz.models.registry import MODEL_NAMES, model_classes, model_for
from tamiz.searches.base import BaseSearch
from tamiz.selection.registry import CRITERIA, NEED_A_MODEL, as_criterion, as_search, known_name
from tamiz.selection.selector import FeatureSelector
from tamiz.stats.permutation import can_confirm_one
from tamiz.utils.errors import InputError, unknown

_SPARSE_MODELS = ("lasso", "elastic-net")
_WORDS = {"true": True, "false": False, "none": None, "nan": float("nan")}


def make_selector(
    dataset: Dataset,
    choice: Method,
    model: Model,
    limits: Limits,
    running: Running,
    is_assessed: bool,
) -> FeatureSelector:
    """The selector that the flags describe.

    A filter uses no model, so a model's flags are refused unless the selection `is_assessed`.
    """
    if (model.model or "").lower() in _SPARSE_MODELS and not (choice.criterion or choice.search):
        choice = replace(choice, search="rank")  # such a model selects as it is trained
    criterion = _criterion(dataset, choice, model, running.seed)
    unused = replace(model, scoring=None) if criterion.tags.uses_learners else model
    if not criterion.tags.trains_models and unused != Model() and not is_assessed:
        is_method = not isinstance(criterion, Criterion)
        why = "chooses columns in its own way" if is_method else "trains no model"
        flags = (
            "--model and --cv" if criterion.tags.uses_learners else "--model, --scoring and --cv"
        )
        raise InputError(
            f"The criterion {criterion.name!r} {why}, so {flags} would do "
            "nothing. Leave them out; or use --criterion wrapper with --model, or tamiz assess."
        )
    groups = [dataset.features([names], "--feature-group") for names in limits.feature_group or ()]
    return FeatureSelector(
        criterion,
        _search(choice, criterion),
        _size(choice.n_features),
        size_rule=choice.size_rule.lower(),
        keep=dataset.features(limits.keep, "--keep") or None,
        feature_groups=groups or None,
        costs=None if limits.costs is None else read_costs(limits.costs, dataset),
        max_cost=limits.max_cost,
        shortlist=limits.shortlist,
        shortlist_by=limits.shortlist_by,
        **dataset.settings,
        time_limit=limits.time_limit,
        max_evaluations=limits.max_evaluations,
        n_jobs=running.jobs,
        random_state=running.seed,
        verbose=not running.quiet,
    )


def assessment_settings(dataset: Dataset, model: Model, running: Running) -> dict[str, Any]:
    """The keywords that `assess` and `compare` share."""
    return {
        "model": _model(dataset, model, running.seed) if model.model_param else model.model,
        "cv": _folds(model.cv, dataset),
        "scoring": model.scoring,
        "n_jobs": running.jobs,
        "random_state": running.seed,
        "verbose": not running.quiet,
        **{name: dataset.settings[name] for name in ("weight_type", "independent_rows")},
        **dataset.rows,
    }


def _criterion(dataset: Dataset, choice: Method, model: Model, seed: int) -> BaseCriterion:
    if choice.criterion is not None:
        name = known_name("criterion", choice.criterion, CRITERIA)
    elif model.model is not None:
        name = "embedded" if (choice.search or "").lower() in ("rank", "eliminate") else "wrapper"
    elif (choice.search or "").lower() == "rank":
        target = dataset.target
        needs_f = dataset.roles.adjust_for or not can_confirm_one(target, dataset.X.shape[1])
        name = target.quick_ranking if needs_f else target.default_ranking
    else:
        names_a_search = choice.search or choice.search_param or choice.min_gain is not None
        keys = {setting.partition("=")[0].strip() for setting in choice.criterion_param or ()}
        name = (
            "cfs"
            if names_a_search or keys - criteria.Auto().get_params().keys()
            else criteria.Auto.name
        )
    if name in NEED_A_MODEL:
        estimator = _model(dataset, model, seed)
        criterion = getattr(criteria, CRITERIA[name])(
            estimator, model.scoring, _folds(model.cv, dataset)
        )
        if name == "wrapper" and is_fragile(estimator) and not model.model_param:
            criterion.set_params(error_score=_WORDS["nan"])
    else:
        criterion = as_criterion(name)
        if criterion.tags.uses_learners:
            criterion.set_params(scoring=model.scoring)
    if choice.tolerance is not None:
        if "tolerance" not in criterion.get_params(deep=False):
            raise InputError(f"--tolerance is for the default method, not for {name!r}.")
        criterion.set_params(tolerance=choice.tolerance)
    _set(criterion, choice.criterion_param, "--criterion-param", name)
    return as_criterion(criterion)


def _model(dataset: Dataset, model: Model, seed: int) -> Any:
    if model.model is None:
        raise InputError(f"This needs a model. Give --model, one of {', '.join(MODEL_NAMES)}.")
    name = known_name("model", model.model, MODEL_NAMES)
    only_classifies = model_classes(name)["regression"] is None
    target = read_target(dataset.y, dataset.task) if only_classifies else dataset.target
    estimator = model_for(name, target, seed)
    _set(estimator, model.model_param, "--model-param", name)
    return estimator


def _search(choice: Method, criterion: BaseCriterion) -> BaseSearch | None:
    settings = list(choice.search_param or ())
    if choice.search is None and not settings and choice.min_gain is None:
        return None
    # A proof has no parameters to set, and floating search has.
    usual = "sffs" if criterion.tags.quadratic else criterion.tags.default_search or "sfs"
    search = as_search(choice.search or usual)
    if choice.min_gain is not None:
        if "min_gain" not in search.get_params():
            raise InputError(
                f"The search {search.name!r} has no --min-gain. Use -k, or --search sfs or sffs."
            )
        search.set_params(min_gain=choice.min_gain)
    _set(search, settings, "--search-param", search.name)
    return search


def _set(estimator: Any, settings: list[str] | None, flag: str, name: str) -> None:
    """A key may leave out the path to a nested model: n_neighbors for estimator__n_neighbors."""
    for setting in settings or ():
        key, equals, text = (part.strip() for part in setting.partition("="))
        if not equals:
            raise InputError(f"{flag} takes KEY=VALUE, not {setting!r}.")
        paths = sorted(estimator.get_params(), key=lambda path: -path.count("__"))
        known = {path.rpartition("__")[2]: path for path in paths}
        if not known:
            raise InputError(f"{name!r} has no parameters. Leave out {flag}.")
        key = key.replace("-", "_").rpartition("__")[2]
        library = library_of(estimator)
        if key not in known and library and library.reads(estimator, key):
            known[key] = key
        if key not in known:
            raise unknown(f"parameter of {name} in {flag}:", key, known)
        estimator.set_params(**{known[key]: _value(text)})


def _value(text: str) -> Any:
    try:
        return _WORDS[text.lower()] if text.lower() in _WORDS else ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return text


def _size(text: str | None) -> int | tuple[int, int] | None:
    if text is None:
        return None
    if not (
        sizes := re.fullmatch(r"\s*([0-9]{1,9})\s*(?:(?:[-:,]|\.\.)\s*([0-9]{1,9})\s*)?", text)
    ):
        raise InputError(f"-k takes a count such as 10, or a range such as 5-20, not {text!r}.")
    return int(sizes[1]) if sizes[2] is None else (int(sizes[1]), int(sizes[2]))


def _folds(text: str | None, dataset: Dataset) -> Any:
    if text is None:
        return 5
    if text.lower() in ("loo", "leave-one-out"):
        return LeaveOneOut() if dataset.groups is None else LeaveOneGroupOut()
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise InputError(f"--cv takes a number of folds, or loo, not {text!r}.")
    return int(text)
