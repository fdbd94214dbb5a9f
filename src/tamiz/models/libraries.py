"""What each library of boosted trees needs and offers, declared once.

None of them is imported here: a model is recognised by its class.
"""

import inspect
import io
import re
import warnings
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from importlib import import_module
from itertools import chain
from typing import Any, ClassVar

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import has_fit_parameter

from tamiz.models.tags import is_a
from tamiz.utils.arrays import Array, Bools, Floats

# LightGBM refuses JSON's punctuation in a column's name, and XGBoost "[", "]" and "<".
_SAFE_NAME = re.compile(r'[^\[\]{}":,<\n\r\t]+')


@dataclass(frozen=True)
class Validation:
    """The held-out rows on which a model stops early."""

    X: Any
    y: Array
    weights: Floats | None


class Library:
    """One library's rules. The defaults are those of a model that needs nothing special.

    Attributes
    ----------
    is_outside : bool
        Whether it is not scikit-learn, and so takes only plain pandas or NumPy numbers safely.
    per_column : mapping
        The parameters with a value for each column, and the value that means "nothing special".
    column_sets : tuple
        The parameters that list sets of columns which may interact.
    described : tuple
        The parameters that list texts of the form ``"position:description"``.
    immovable : tuple
        The parameters that name columns in a way that cannot follow a subset, as in a file.
    categorical : tuple
        The parameters that list the categorical columns.
    pads : bool
        Whether a `per_column` list may stop short of the last column.
    needs_a_known_value : bool
        Whether it fails on a column that is missing in every training row.
    labels_missing_category : bool
        Whether a category may have no missing value, which must then be a level of its own.
    """

    is_outside: ClassVar[bool] = True
    per_column: ClassVar[Mapping[str, Any]] = {}
    column_sets: ClassVar[tuple[str, ...]] = ()
    described: ClassVar[tuple[str, ...]] = ()
    immovable: ClassVar[tuple[str, ...]] = ()
    categorical: ClassVar[tuple[str, ...]] = ()
    pads: ClassVar[bool] = False
    needs_a_known_value: ClassVar[bool] = False
    labels_missing_category: ClassVar[bool] = False

    @property
    def column_parameters(self) -> tuple[str, ...]:
        """All the parameters that name columns."""
        lists = self.column_sets, self.described, self.immovable, self.categorical
        return (*self.per_column, *chain.from_iterable(lists))

    def most_levels(self, model: Any) -> int:
        """How many levels a native category may have; 0 if the model takes indicators instead."""
        return np.iinfo(np.int32).max

    def needs_class_codes(self, model: Any) -> bool:
        """Whether the classes must be 0, 1, ..."""
        return False

    def for_categories(self, positions: list[int]) -> dict[str, Any]:
        """The parameters under which it reads these inputs, pandas categoricals, as categories."""
        return {}

    def for_codes(self, is_category: Bools) -> dict[str, Any]:
        """The parameters under which it reads these inputs, which are numbers, as categories."""
        return {self.categorical[0]: tuple(np.flatnonzero(is_category).tolist())}

    def change(self, model: Any, parameters: Mapping[str, Any]) -> None:
        """Set an unfitted model's parameters, where None unsets one."""
        model.set_params(**parameters)

    def reads(self, model: Any, name: str) -> bool:
        """Whether it reads a parameter, also one that `get_params` lists only once it is set."""
        return name in model.get_params()

    def quiet(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """Parameters that stop it from logging and writing files, unless the user set them."""
        return {}

    def per_column_value(self, values: list[Any]) -> Any:
        return values

    def for_interactions(self, sets: list[list[int]], is_category: Bools) -> dict[str, Any]:
        """The parameters that allow only these sets of inputs to interact.

        There may be no set, where the user's name none of the inputs.
        """
        raise NotImplementedError

    def stops_early(self, parameters: Mapping[str, Any]) -> bool:
        """Whether `fit` needs `validation_keywords`."""
        return False

    def validation_keywords(self, model: Any, held: Validation) -> dict[str, Any]:
        raise NotImplementedError

    def total_gains(self, model: Any) -> Floats:
        """For each input of a fitted model, the sum of the gains of its splits."""
        raise NotImplementedError


class _Trees(Library):
    is_outside = False
    per_column: ClassVar = {"monotonic_cst": 0}

    def most_levels(self, model: Any) -> int:
        return 0

    def total_gains(self, model: Any) -> Floats:
        return np.asarray(model.feature_importances_)


class _HistGradientBoosting(Library):
    is_outside = False
    per_column: ClassVar = {"monotonic_cst": 0}
    column_sets = ("interaction_cst",)
    categorical = ("categorical_features",)
    needs_a_known_value = True

    def most_levels(self, model: Any) -> int:
        return 0 if model.categorical_features is None else int(model.max_bins)

    def for_categories(self, positions: list[int]) -> dict[str, Any]:
        return {"categorical_features": "from_dtype"}

    def for_interactions(self, sets: list[list[int]], is_category: Bools) -> dict[str, Any]:
        # scikit-learn moves the categories to the front, and reads the sets in that order.
        places = np.argsort(np.argsort(~is_category, kind="stable"))
        return {"interaction_cst": [places[inputs].tolist() for inputs in sets] or None}

    def total_gains(self, model: Any) -> Floats:
        # scikit-learn offers no importances for this model, and no public way to its trees.
        nodes = np.concatenate([tree.nodes for trees in model._predictors for tree in trees])
        splits = nodes[nodes["is_leaf"] == 0]
        gains = np.bincount(splits["feature_idx"], splits["gain"], model.n_features_in_)
        if model.is_categorical_ is not None:  # the trees number the categories first
            gains[np.argsort(~model.is_categorical_, kind="stable")] = gains.copy()
        return gains.astype(np.float64)


class _LightGBM(Library):
    per_column: ClassVar = {
        **dict.fromkeys(("monotone_constraints", "monotone_constraint", "monotonic_cst", "mc"), 0),
        **dict.fromkeys(("feature_contri", "feature_contrib", "feature_penalty", "fc", "fp"), 1.0),
        **dict.fromkeys(("cegb_penalty_feature_lazy", "cegb_penalty_feature_coupled"), 0.0),
        "max_bin_by_feature": 255,
    }
    column_sets = ("interaction_constraints",)
    immovable = (
        "forcedbins_filename", "forcedsplits_filename", "forced_splits_filename",
        "forced_splits_file", "forced_splits", "fs",
    )  # fmt: skip
    categorical = (
        "categorical_feature", "categorical_features", "categorical_column", "cat_feature",
        "cat_column",
    )  # fmt: skip

    def change(self, model: Any, parameters: Mapping[str, Any]) -> None:
        # It warns of a categorical parameter that is present, even as None.
        _construct_again(model, parameters)

    def reads(self, model: Any, name: str) -> bool:
        # Its constructor takes any keyword, and only its log tells which of them it ignores.
        with redirect_stdout(io.StringIO()) as log, warnings.catch_warnings(action="ignore"):
            empty = {name: ""} | {"verbosity": 0}  # an empty value stands for the default
            import_module("lightgbm").Dataset(np.eye(2), params=empty).construct()
        return "Unknown parameter" not in log.getvalue()

    def for_codes(self, is_category: Bools) -> dict[str, Any]:
        return {"categorical_feature": np.flatnonzero(is_category).tolist()}

    def for_interactions(self, sets: list[list[int]], is_category: Bools) -> dict[str, Any]:
        # It never splits on a column that is in no set, but takes no sets for no constraint.
        no_gain = {} if sets else {"feature_contri": [0.0] * len(is_category)}
        return {"interaction_constraints": sets or None, **no_gain}

    def quiet(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        return {} if {"verbose", "verbosity"} & parameters.keys() else {"verbose": -1}

    def stops_early(self, parameters: Mapping[str, Any]) -> bool:
        names = "early_stopping_round", "early_stopping_rounds", "early_stopping"
        return any((parameters.get(name) or 0) > 0 for name in (*names, "n_iter_no_change"))

    def validation_keywords(self, model: Any, held: Validation) -> dict[str, Any]:
        weights = {} if held.weights is None else {"eval_sample_weight": [held.weights]}
        if not has_fit_parameter(model, "eval_X"):  # before LightGBM 4.7
            return {"eval_set": [(held.X, held.y)], **weights}
        return {"eval_X": held.X, "eval_y": held.y, **weights}

    def needs_class_codes(self, model: Any) -> bool:
        # It encodes the labels of `eval_set`, but not those of `eval_y`.
        return bool(is_classifier(model)) and self.stops_early(model.get_params())

    def total_gains(self, model: Any) -> Floats:
        return np.asarray(model.booster_.feature_importance("gain"), np.float64)


class _XGBoost(Library):
    per_column: ClassVar = {"monotone_constraints": 0, "feature_weights": 1.0}
    column_sets = ("interaction_constraints",)
    categorical = ("feature_types",)
    pads = True

    def most_levels(self, model: Any) -> int:
        has_none = model.booster == "gblinear" or model.tree_method == "exact"
        return 0 if has_none else super().most_levels(model)

    def needs_class_codes(self, model: Any) -> bool:
        return bool(is_classifier(model))

    def for_categories(self, positions: list[int]) -> dict[str, Any]:
        return {"enable_categorical": True}

    def for_codes(self, is_category: Bools) -> dict[str, Any]:
        return {"feature_types": np.where(is_category, "c", "q").tolist()}

    def per_column_value(self, values: list[Any]) -> Any:
        return tuple(values)

    def for_interactions(self, sets: list[list[int]], is_category: Bools) -> dict[str, Any]:
        # Positions go as text. A column in no set interacts with none, which no set would undo.
        return {"interaction_constraints": str(sets or [[0]])}

    def stops_early(self, parameters: Mapping[str, Any]) -> bool:
        callbacks = parameters.get("callbacks") or ()
        return bool(parameters.get("early_stopping_rounds")) or any(
            is_a(callback, "EarlyStopping", library="xgboost") for callback in callbacks
        )

    def validation_keywords(self, model: Any, held: Validation) -> dict[str, Any]:
        weights = {} if held.weights is None else {"sample_weight_eval_set": [held.weights]}
        return {"eval_set": [(held.X, held.y)], "verbose": False, **weights}

    def total_gains(self, model: Any) -> Floats:
        booster = model.get_booster()
        names = booster.feature_names or [f"f{place}" for place in range(model.n_features_in_)]
        if hasattr(model, "best_iteration"):  # the later trees take no part in predictions
            booster = booster[: model.best_iteration + 1]
        gains = booster.get_score(importance_type="total_gain")
        return np.array([gains.get(name, 0.0) for name in names], np.float64)


class _CatBoost(Library):
    per_column: ClassVar = {
        "monotone_constraints": 0,
        "feature_weights": 1.0,
        "first_feature_use_penalties": 0.0,
        "per_object_feature_penalties": 0.0,
    }
    described = ("per_float_feature_quantization", "per_feature_ctr")
    immovable = ("ignored_features", "embedding_features", "input_borders", "fixed_binary_splits")
    categorical = ("cat_features", "text_features")
    pads = labels_missing_category = True

    def change(self, model: Any, parameters: Mapping[str, Any]) -> None:
        # `set_params` would keep a None, which the constructor drops, and so break `clone`.
        _construct_again(model, parameters)

    def reads(self, model: Any, name: str) -> bool:
        return name in inspect.signature(type(model)).parameters

    def for_categories(self, positions: list[int]) -> dict[str, Any]:
        return {"cat_features": tuple(positions)}  # `clone` would refuse a list

    def quiet(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        logs = {"verbose", "silent", "logging_level"} & parameters.keys()
        writes = {"allow_writing_files", "train_dir"} & parameters.keys()
        return ({} if logs else {"verbose": False}) | (
            {} if writes else {"allow_writing_files": False}
        )

    def per_column_value(self, values: list[Any]) -> Any:
        return f"({','.join(map(str, values))})"

    def stops_early(self, parameters: Mapping[str, Any]) -> bool:
        names = "early_stopping_rounds", "od_type", "od_wait", "od_pval", "use_best_model"
        splits_by_itself = parameters.get("eval_fraction")
        return any(parameters.get(name) for name in names) and not splits_by_itself

    def validation_keywords(self, model: Any, held: Validation) -> dict[str, Any]:
        categories = list(model.get_params().get("cat_features", ()))
        pool = import_module("catboost").Pool
        return {"eval_set": pool(held.X, held.y, cat_features=categories, weight=held.weights)}

    def total_gains(self, model: Any) -> Floats:
        # CatBoost keeps no gains. This sums the weighted squared change in the leaves' values over
        # the splits, which is their gain under squared error.
        return np.asarray(model.get_feature_importance(type="PredictionValuesChange"), np.float64)


def _construct_again(model: Any, changes: Mapping[str, Any]) -> None:
    given = model.get_params() | dict(changes)
    vars(model).clear()
    model.__init__(**{name: value for name, value in given.items() if value is not None})


_LIBRARIES: list[tuple[str, tuple[str, ...], Library]] = [
    ("lightgbm", ("LGBMModel",), _LightGBM()),
    ("xgboost", ("XGBModel",), _XGBoost()),
    ("catboost", ("CatBoost",), _CatBoost()),
    ("sklearn", ("BaseHistGradientBoosting",), _HistGradientBoosting()),
    ("sklearn", ("BaseDecisionTree", "BaseForest", "BaseGradientBoosting"), _Trees()),
]


def library_of(model: Any) -> Library | None:
    """The rules for a model of trees; None for any other estimator."""
    found = (rules for name, classes, rules in _LIBRARIES if is_a(model, *classes, library=name))
    return next(found, None)


def are_safe_names(names: Sequence[Any] | Array) -> bool:
    """Whether every library takes these as the names of a frame's columns."""
    is_safe = all(isinstance(name, str) and _SAFE_NAME.fullmatch(name) for name in names)
    # LightGBM reads a space as an underscore, and then refuses a repeated name.
    return is_safe and len({name.replace(" ", "_") for name in names}) == len(names)
