"""The public face of the embedded criterion."""

from typing import Any, ClassVar

from tamiz.criteria.base import Criterion, Kind
from tamiz.criteria.embedded.objective import EmbeddedObjective
from tamiz.criteria.models.folds import HoldsFolds, check_cv
from tamiz.criteria.models.training import Trainer
from tamiz.data.table import Table
from tamiz.engine.objective import Objective
from tamiz.support.context import Context


class Embedded(HoldsFolds, Criterion):
    """The rise in a trained model's cost when a column goes, estimated without retraining.

    The estimate suits the model: squared weights for a linear SVM, the change in the kernel
    objective for other SVMs, Wald's estimate for least squares and logistic regression,
    importances for trees, and permutation on held-out rows for any other model.

    Parameters
    ----------
    estimator : scikit-learn estimator
        A classifier, a regressor, or a pipeline that ends in one. It is copied, never changed.
    scoring : str, scorer or None
        For choosing a size, and for permutation. None is accuracy, or R2 for a numeric target.
    cv : int, splitter or iterable
        The folds in which ``"eliminate"`` chooses a size, when it is not given one.

    Examples
    --------
    >>> from sklearn.svm import SVC
    >>> from tamiz import FeatureSelector, criteria, datasets
    >>> X, y = datasets.make_xor(200, n_noise=6)
    >>> selector = FeatureSelector(criteria.Embedded(SVC()), n_features=2).fit(X, y)
    >>> selector.get_feature_names_out().tolist()
    ['first', 'second']
    """

    name: ClassVar[str] = "embedded"
    kind: ClassVar[Kind] = "embedded"
    default_search: ClassVar[str] = "eliminate"

    def __init__(self, estimator: Any, scoring: Any = None, cv: Any = 5) -> None:
        self.estimator = estimator
        self.scoring = scoring
        self.cv = cv

    def _bind(self, table: Table, context: Context) -> Objective:
        check_cv(self.cv)
        trainer = Trainer(self.estimator, table, self.scoring, context.seed)
        return EmbeddedObjective(trainer, self.cv, context)
