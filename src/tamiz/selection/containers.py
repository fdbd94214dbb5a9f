"""Keep sparse and lazy tables out of the reach of scikit-learn's global `transform_output`."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from scipy import sparse
from sklearn import config_context

from tamiz.data.frames import is_anndata, is_lazy

T = TypeVar("T")


def keeps_sparse_and_lazy(selector: type[T]) -> type[T]:
    """That setting would refuse a sparse matrix, and load a lazy frame into memory.

    It is a class decorator because scikit-learn wraps the methods once the class is made.
    """
    for name in ("transform", "fit_transform"):
        setattr(selector, name, _unwrapped_output(getattr(selector, name)))
    return selector


def _unwrapped_output(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def call(self: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
        is_kept = sparse.issparse(X) or is_lazy(X) or is_anndata(X)
        with config_context(transform_output="default" if is_kept else None):
            return method(self, X, *args, **kwargs)

    return call
