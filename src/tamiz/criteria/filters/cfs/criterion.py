"""Correlation-based feature selection (Hall 1999, 2000)."""

from typing import get_args

from tamiz.criteria.base import Criterion
from tamiz.criteria.filters.cfs.correlations import Correlations
from tamiz.criteria.filters.cfs.merit import Associations, Merit
from tamiz.criteria.filters.cfs.uncertainty import Uncertainties
from tamiz.criteria.filters.gaps import Missing, distributes
from tamiz.data.mdl import CutCost
from tamiz.data.table import Table
from tamiz.support.context import Context
from tamiz.support.errors import check_choice


class CFS(Criterion):
    """Correlation-based selection: columns that go with the target, but not with each other.

    The merit of a subset is ``sum_j U(x_j, C) / sqrt(sum_i sum_j U(x_i, x_j))``. For classes, `U`
    is the symmetric uncertainty after MDL discretisation; for a numeric target, the absolute
    correlation. It chooses the number of columns by itself.

    Parameters
    ----------
    missing : {"distribute", "separate"}, default="distribute"
        Share a column's gaps among its values in proportion, or count them as one more value.
        With a numeric target, gaps take the column's mean or commonest level instead of being
        shared, and only a nominal column can keep them separate.
    cut_cost : {"candidates", "rows"}, default="candidates"
        What naming a cut costs in the MDL rule; see `tamiz.MDLDiscretizer`.
    weka_zero_rule : bool, default=False
        As Weka does, count a `U` below 1e-6 between two columns as 1.
    locally_predictive : bool, default=False
        After the search, also take each column that goes with the target at least as much as with
        any chosen column, most relevant first. Weka does so by default.

    Examples
    --------
    >>> import tamiz
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> tamiz.FeatureSelector(tamiz.criteria.CFS()).fit(X, y).get_support(indices=True).tolist()
    [0, 4, 5, 6, 9, 10, 11, 12]
    """

    name = "cfs"
    default_search = "best-first"

    def __init__(
        self,
        *,
        missing: Missing = "distribute",
        cut_cost: CutCost = "candidates",
        weka_zero_rule: bool = False,
        locally_predictive: bool = False,
    ) -> None:
        self.missing = missing
        self.cut_cost = cut_cost
        self.weka_zero_rule = weka_zero_rule
        self.locally_predictive = locally_predictive

    def _bind(self, table: Table, context: Context) -> Merit:
        check_choice("cut_cost", self.cut_cost, get_args(CutCost))
        check_choice("weka_zero_rule", self.weka_zero_rule, (False, True))
        check_choice("locally_predictive", self.locally_predictive, (False, True))
        associations: Associations
        if table.target.is_classification:
            associations = Uncertainties(table, self.missing, self.cut_cost, context)
        else:
            associations = Correlations(table, distributes(self.missing), context)
        return Merit(associations, self.weka_zero_rule, self.locally_predictive)
