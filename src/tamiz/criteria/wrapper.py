"""The `Wrapper` criterion, which chooses between the fast path and the plain one."""

import math
from dataclasses import replace
from numbers import Real
from typing import Any

from tamiz.criteria.base import Criterion
from tamiz.data.folds import HoldsFolds, make_folds
from tamiz.data.rows import Fold
from tamiz.data.table import Table
from tamiz.engine.objective import Objective
from tamiz.engine.tags import ANY_TARGET, SUBSETS
from tamiz.models.cross_validation import PlainObjective
from tamiz.models.fit import Trainer, check_model
from tamiz.models.incremental.base import Unsupported
from tamiz.models.incremental.objective import FastObjective
from tamiz.models.objectives import trained_loss
from tamiz.models.scoring import require_defined, scorable_folds, scoring_for
from tamiz.models.tags import HoldsModel
from tamiz.utils.display import score_name
from tamiz.utils.errors import InputError, check_choice
from tamiz.utils.parallel import Context


class Wrapper(HoldsFolds, HoldsModel, Criterion):
    """The cross-validated score of a model on the subset.

    The score is the mean of `sklearn.model_selection.cross_val_score`, on folds that are fixed
    once. Categories are encoded and missing values filled in inside each fold, unless the
    model does that.
    The highest score that a search finds is optimistic; `tamiz.assess` gives an honest one.

    Parameters
    ----------
    estimator : scikit-learn estimator or pipeline
        It is never fitted itself. A ``random_state`` of None takes the selector's seed.
    scoring : str, callable or None, default=None
        A scikit-learn scoring. None is R2 for numbers, and accuracy for classes, or ROC AUC where
        one class has over two thirds of the rows. A model with a quantile, Poisson, gamma or
        Tweedie objective is scored by that loss.
    cv : int, splitter, or iterable of (train, test) rows, default=5
        A count gives scikit-learn's usual folds, unless the rows are related or sorted: then the
        folds keep subjects and copies together, and train on the past of a series.
    fast : bool, default=True
        Whether to use a compiled kernel in place of refitting, where one gives the same scores:
        for k-NN, naive Bayes, LDA, QDA, and linear, ridge and logistic regression, alone or behind
        a `StandardScaler`, and for histogram boosting. The result's notes say which path ran.
    error_score : "raise" or numpy.nan, default="raise"
        Whether a model that fails on a subset is an error, or a warning and a score of NaN.

    See Also
    --------
    Embedded : Reads each column's worth from one trained model, which is much quicker.

    References
    ----------
    Kohavi and John (1997). Wrappers for feature subset selection. Artificial Intelligence 97.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.naive_bayes import GaussianNB
    >>> import tamiz
    >>> X, y = load_wine(return_X_y=True)
    >>> round(tamiz.score(tamiz.criteria.Wrapper(GaussianNB()), X, y, [0, 6, 12]), 3)
    0.939
    """

    name = "wrapper"
    tags = replace(
        SUBSETS, tasks=ANY_TARGET, covariates="forces", trains_models=True, fills_cluster=True,
        cross_validated=True,
    )  # fmt: skip

    def __init__(
        self,
        estimator: Any,
        scoring: Any = None,
        cv: Any = 5,
        fast: bool = True,
        error_score: str | float = "raise",
    ) -> None:
        self.estimator = estimator
        self.scoring = scoring
        self.cv = cv
        self.fast = fast
        self.error_score = error_score

    def _bind(self, table: Table, context: Context) -> Objective:
        check_choice("fast", self.fast, (True, False))
        strict = _is_strict(self.error_score)
        check_model(self.estimator, table)
        folds = make_folds(self.cv, table, self.estimator, seed=context.seed)
        folds = scorable_folds(self.scoring, table, folds)
        scoring = scoring_for(self.scoring, self.estimator, table, folds)
        trainer = Trainer(self.estimator, table, scoring, context.seed)
        require_defined(trainer.scoring, table.target, folds)
        objective = self._objective(trainer, folds, context, strict)
        is_usual = trainer.scoring.name in ("accuracy", "r2") or not table.target.is_plain
        if self.scoring is None and not is_usual:
            is_trained_loss = trained_loss(self.estimator) is not None
            cause = (
                "the model minimises that loss"
                if is_trained_loss
                else "one class has most of the rows"
            )
            why = f"The score is {score_name(trainer.scoring.name)}, since {cause}."
            objective.notes = [*objective.notes, why]
        return objective

    def _objective(
        self, trainer: Trainer, folds: list[Fold], context: Context, strict: bool
    ) -> Objective:
        reason = "fast=False asks for it"
        if self.fast:
            try:
                return FastObjective(trainer, folds, context, strict)
            except Unsupported as refusal:
                reason = str(refusal)
        path = f"The plain path ran (a refit for every subset), because {reason}."
        return PlainObjective(trainer, folds, context, strict, path)


def _is_strict(error_score: object) -> bool:
    if isinstance(error_score, Real) and math.isnan(error_score):
        return False
    if isinstance(error_score, str) and error_score == "raise":
        return True
    raise InputError(f"error_score must be 'raise' or numpy.nan, not {error_score!r}.")
