"""The loss that a user's regressor is trained on, where that is not the squared error.

A model of a quantile or of a rate can have a negative R2 and still do its job, so it is scored
by its own loss.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.dummy import DummyRegressor
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance

from tamiz.models.tags import innermost, is_a, parts_of, task_of
from tamiz.utils.arrays import Array, Floats


@dataclass(frozen=True)
class Pinball:
    """The loss of a quantile, as a scorer. At 0.5 it is half the absolute error."""

    level: float

    @property
    def name(self) -> str:
        return "neg_mean_pinball_loss"

    def constant_model(self) -> Any:
        return DummyRegressor(strategy="quantile", quantile=self.level)

    def __call__(self, model: Any, X: Any, y: Array, sample_weight: Floats | None = None) -> float:
        predicted = np.ravel(model.predict(X))
        return -float(
            mean_pinball_loss(y, predicted, sample_weight=sample_weight, alpha=self.level)
        )


@dataclass(frozen=True)
class Deviance:
    """The Tweedie deviance, as a scorer. A power of 1 is Poisson's, and 2 the gamma's."""

    power: float

    @property
    def name(self) -> str:
        return f"neg_mean_{ {1.0: 'poisson', 2.0: 'gamma'}.get(self.power, 'tweedie') }_deviance"

    def constant_model(self) -> Any:
        return DummyRegressor()

    def __call__(self, model: Any, X: Any, y: Array, sample_weight: Floats | None = None) -> float:
        # The deviance is defined for positive means, and a model's may underflow to zero.
        means = np.ravel(model.predict(X)).astype(np.float64).clip(np.finfo(np.float32).tiny)
        return -float(
            mean_tweedie_deviance(y, means, sample_weight=sample_weight, power=self.power)
        )


Loss = Pinball | Deviance

_MEDIAN, _POISSON, _GAMMA = Pinball(0.5), Deviance(1.0), Deviance(2.0)
# The objectives that have no parameter, by the libraries' names for them in lower case.
_FIXED: dict[str, Loss] = {
    **dict.fromkeys(("absolute_error", "reg:absoluteerror", "mae"), _MEDIAN),
    **dict.fromkeys(("regression_l1", "l1", "mean_absolute_error"), _MEDIAN),
    **dict.fromkeys(("poisson", "count:poisson"), _POISSON),
    **dict.fromkeys(("gamma", "reg:gamma"), _GAMMA),
}
# The parameters that name the objective. LightGBM reads the first that is set, in this order.
_NAMING = (
    "objective",
    "objective_type",
    "app",
    "application",
    "loss",
    "loss_function",
    "criterion",
)


def trained_loss(estimator: Any) -> Loss | None:
    """The quantile loss or the deviance that an estimator minimises; None for any other loss."""
    if task_of(estimator) != "regression":
        return None
    loss = _loss_of(innermost(estimator)[1])
    is_transformed = any(is_a(part, "TransformedTargetRegressor") for part in parts_of(estimator))
    # A quantile of the transformed target is one of the target, but a mean is not.
    return None if is_transformed and isinstance(loss, Deviance) else loss


def _loss_of(model: Any) -> Loss | None:
    if is_a(model, "QuantileRegressor"):
        return Pinball(model.quantile)
    if is_a(model, "TweedieRegressor"):
        return Deviance(model.power) if model.power else None
    if is_a(model, "PoissonRegressor", "GammaRegressor"):
        return _POISSON if is_a(model, "PoissonRegressor") else _GAMMA
    given = {name: value for name, value in model.get_params().items() if value is not None}
    objective = next((given[name] for name in _NAMING if name in given), None)
    if not isinstance(objective, str):
        return None
    if is_a(model, "CatBoost", library="catboost"):  # "Quantile:alpha=0.9;delta=0.01"
        objective, _, options = objective.partition(":")
        given = {"alpha": 0.5} | dict(
            option.split("=", 1) for option in options.split(";") if "=" in option
        )
    return _named_loss(objective.lower(), given)


def _named_loss(objective: str, given: Mapping[str, Any]) -> Loss | None:
    """The defaults are LightGBM's. XGBoost shares the power, and has no default quantile."""
    if objective in ("quantile", "reg:quantileerror"):
        level = given.get("quantile_alpha", given.get("quantile", given.get("alpha", 0.9)))
        return Pinball(float(np.ravel(level)[0])) if np.size(level) == 1 else None
    if objective in ("tweedie", "reg:tweedie"):
        return Deviance(
            float(given.get("tweedie_variance_power", given.get("variance_power", 1.5)))
        )
    return _FIXED.get(objective)
