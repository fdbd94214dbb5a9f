"""MDL discretisation as a scikit-learn transformer."""

from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from tamiz.data.frames import ColumnsInMixin, is_frame, take_columns
from tamiz.data.mdl import CutCost, mdl_bins
from tamiz.data.table import survey
from tamiz.data.validation import code_columns, make_table
from tamiz.selection.containers import keeps_sparse_and_lazy
from tamiz.utils.arrays import Array, Floats
from tamiz.utils.errors import InputError, infinity_in, listing
from tamiz.utils.parallel import Context


@keeps_sparse_and_lazy
class MDLDiscretizer(ColumnsInMixin, OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Cut numeric columns into the bins that tell most about the class.

    Fayyad and Irani's (1993) rule splits a column where the information gain is largest, and both
    sides again, as long as the gain pays for describing the cut. So it chooses the number of bins
    itself, and leaves in one bin a column that is useless alone.

    Parameters
    ----------
    cut_cost : {"rows", "candidates"}, default="rows"
        Naming a cut costs ``log2(n - 1)`` bits for an interval of `n` rows, as in the paper; or
        ``log2`` of the number of places between distinct values, as in the criteria.
    nominal : names, positions or mask, optional
        Columns of numbers that are labels, and so are left as they are, like text and categories.
    weight_type : {"frequency", "sampling"}, optional
        As for `FeatureSelector`.

    Attributes
    ----------
    cut_points_ : list of ndarray
        Each column's cuts, ascending; empty for one bin and for a column that is not numeric.
        Dates are cut in seconds since 1970.
    n_features_in_ : int
        The number of columns in `fit`.
    feature_names_in_ : ndarray
        Present if `fit` got a frame whose column names are text.

    See Also
    --------
    tamiz.criteria.InfoGain : Ranks columns that it cuts by the same rule.
    sklearn.preprocessing.KBinsDiscretizer : Cuts without looking at a target.

    References
    ----------
    Fayyad and Irani (1993). Multi-interval discretization of continuous-valued attributes for
    classification learning.

    Examples
    --------
    >>> from tamiz import MDLDiscretizer
    >>> X, y = [[value] for value in range(20)], ["low"] * 8 + ["high"] * 12
    >>> discretizer = MDLDiscretizer().fit(X, y)
    >>> discretizer.cut_points_
    [array([7.5])]
    >>> discretizer.transform([[7.5], [100]]).tolist()
    [[0.0], [1.0]]
    """

    def __init__(
        self, *, cut_cost: CutCost = "rows", nominal: Any = None, weight_type: str | None = None
    ) -> None:
        self.cut_cost = cut_cost
        self.nominal = nominal
        self.weight_type = weight_type

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the cuts.

        Parameters
        ----------
        X : data frame, array or sparse matrix
            Rows by columns. It may have missing values, and columns that are not numeric.
        y : array-like
            Each row's class.
        sample_weight : array-like, optional
            Each row's weight: a frequency or a sampling weight, by `weight_type`.

        Returns
        -------
        MDLDiscretizer
            This one, fitted.
        """
        table = make_table(
            X,
            y,
            sample_weight=sample_weight,
            nominal=self.nominal,
            weight_type=self.weight_type,
            independent_rows=True,
            takes_quantity=False,
        )
        if not table.target.is_classification:
            raise InputError(
                "MDLDiscretizer needs classes, and y looks continuous. Use scikit-learn's "
                "KBinsDiscretizer; or, if these are classes, give them as text or a category."
            )
        self._numeric = np.flatnonzero(~(table.nominal | table.identifier))
        bins = mdl_bins(table.select(self._numeric), self.cut_cost, Context())
        cuts = {column: bins.cut_points(at) for at, column in enumerate(self._numeric.tolist())}
        self.cut_points_ = [cuts.get(column, np.empty(0)) for column in range(table.n_columns)]
        self._remember_columns(table.schema)
        return self

    def transform(self, X: Any) -> Any:
        """Replace each number by its bin, counted from 0, in the kind of table that was given.

        A value equal to a cut takes the lower bin, and a missing value stays missing.

        Parameters
        ----------
        X : data frame, array or sparse matrix
            With the columns of `fit`. A frame's are matched by name.

        Returns
        -------
        data frame, array or sparse matrix
            Of the same shape. The columns that are not numeric are unchanged.
        """
        check_is_fitted(self)
        source = self._take(X, np.arange(self.n_features_in_))
        numbers = self._numbers(source)
        cuts = [self.cut_points_[column] for column in self._numeric]
        if sparse.issparse(source):
            return _replace_sparse(source, self._numeric, _sparse_bins(numbers, cuts))
        bins = np.where(np.isnan(numbers), np.nan, 0.0)
        for column in np.flatnonzero([len(points) for points in cuts]):
            bins[:, column] += cuts[column].searchsorted(numbers[:, column])
        return _replace_dense(source, self._numeric, bins)

    def _numbers(self, source: Any) -> Any:
        """The columns that were numeric in `fit`, as a matrix of finite or missing numbers."""
        names = self.schema.names[self._numeric]
        if not len(names) or not source.shape[0]:
            nothing = np.empty((source.shape[0], len(names)))
            return sparse.csc_array(nothing) if sparse.issparse(source) else nothing
        coded = code_columns(take_columns(source, self._numeric), names, ())
        if (labels := coded.nominal | coded.identifier).any():
            raise InputError(
                f"Column {listing(names[labels])} held numbers in fit, and now does not. "
                "Convert it with pandas.to_numeric."
            )
        low, high, _ = survey(coded.matrix)
        if (infinite := np.isinf(low) | np.isinf(high)).any():
            raise infinity_in(names[infinite])
        return coded.matrix

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.target_tags.required = True
        return tags


def _sparse_bins(numbers: Any, cuts: list[Floats]) -> Any:
    """The bins of a sparse matrix. A column with a cut below zero becomes dense."""
    of_zero = np.zeros(len(cuts))
    bins = np.where(np.isnan(numbers.data), np.nan, 0.0)
    for column in np.flatnonzero([len(points) for points in cuts]):
        stored = slice(*numbers.indptr[column : column + 2])
        of_zero[column] = cuts[column].searchsorted(0.0)
        bins[stored] += cuts[column].searchsorted(numbers.data[stored]) - of_zero[column]
    offsets = sparse.csc_array(np.ones((numbers.shape[0], 1))) @ sparse.csc_array(of_zero[None])
    return sparse.csc_array((bins, numbers.indices, numbers.indptr), numbers.shape) + offsets


def _replace_sparse(source: Any, columns: Array, bins: Any) -> Any:
    others = np.setdiff1d(np.arange(source.shape[1]), columns)
    joined = sparse.hstack([bins, sparse.csc_array(source)[:, others]], format="csc")
    return type(source)(joined[:, np.argsort(np.concatenate([columns, others]))])


def _replace_dense(source: Any, columns: Array, bins: Floats) -> Any:
    if isinstance(source, pd.DataFrame):
        others = np.setdiff1d(np.arange(source.shape[1]), columns)
        binned = pd.DataFrame(bins, source.index, source.columns[columns])
        joined = pd.concat([binned, source.iloc[:, others]], axis=1)
        return joined.iloc[:, np.argsort(np.concatenate([columns, others]))]
    if is_frame(source):
        frame = nw.from_native(source, eager_only=True)
        names = frame.columns
        return frame.with_columns(
            nw.new_series(names[column], values, backend=frame.implementation).fill_nan(None)
            for column, values in zip(columns, bins.T, strict=True)
        ).to_native()
    result = source.astype(np.float64 if source.dtype.kind in "iuf" else object)
    result[:, columns] = bins
    return result
