"""The pair of learners on one table, and how their held-out predictions are scored."""

from tamiz.data.frames import take_rows
from tamiz.data.table import Table
from tamiz.data.targets.losses import Loss
from tamiz.models.learners.base import Learner, Poll, never_stop
from tamiz.models.learners.linear import Linear
from tamiz.models.learners.trees import Trees
from tamiz.models.predicted import as_estimator
from tamiz.models.scoring import Scoring
from tamiz.utils.arrays import Floats, Ints

_MOST_BOOSTED_OUTPUTS = 50  # since each round grows a tree for each


def make_learners(
    table: Table, poll: Poll = never_stop, loss: Loss | None = None
) -> dict[str, Learner]:
    """By name: the linear model, and the trees unless the target has too many outputs.

    The `loss` is for a part of a larger table, whose outputs and units it keeps.
    """
    loss = loss or table.target.loss(table.row_weights)
    kinds = (Linear, Trees) if len(loss.constant()) <= _MOST_BOOSTED_OUTPUTS else (Linear,)
    return {learner.name: learner for learner in (kind(table, loss, poll) for kind in kinds)}


def held_out_score(
    table: Table, scoring: Scoring, predictions: Floats, columns: Ints, test: Ints
) -> float:
    """The score of a learner's `predictions` for the `test` rows, from some columns."""
    target, weights = table.target, table.weights
    if scoring.is_targets:
        return target.score(predictions, test, table.row_weights, table.rows.reference(test))
    # scikit-learn's own scorers only hand the rows on, and a user's may read them.
    X = test if scoring.standard else take_rows(table.original(columns), test)
    model = as_estimator(X, predictions, target.classes)
    return scoring(model, X, target.labels[test], None if weights is None else weights[test])
