"""AnnData as `X`: its matrix has the features, and the other arguments may name columns of obs."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tamiz.data.frames import NamedSparse, as_source
from tamiz.utils.errors import InputError, unknown


def from_obs(data: Any, given: Any, parameter: str) -> Any:
    """The column of `obs` that an argument names, or the argument itself, to pair by position."""
    if isinstance(given, str):
        if given not in data.obs.columns:
            raise unknown(f"column of obs in `{parameter}`:", given, data.obs.columns)
        given = data.obs[given]
    if not isinstance(given, pd.Series | pd.DataFrame):
        return given
    if not (given.index.equals(data.obs_names) or given.index.equals(pd.RangeIndex(len(given)))):
        raise InputError(
            f"The index of `{parameter}` differs from X.obs_names, so their rows may not match. "
            "Align them with .loc[X.obs_names]."
        )
    return given.reset_index(drop=True)


def with_obs_covariates(data: Any, adjust_for: Any, nominal: Any) -> tuple[Any, Any]:
    """The features and then the covariates that are in `obs`; and `nominal` for that table."""
    in_obs = [name for name in _as_list(adjust_for) if name in data.obs.columns]
    names = [name for name in dict.fromkeys(in_obs) if name not in data.var_names]
    X, labelled = with_columns(as_source(data), data.obs[names].reset_index(drop=True))
    return X, [*_as_list(nominal), *labelled] if labelled else nominal


def with_columns(X: Any, added: pd.DataFrame) -> tuple[Any, list[str]]:
    """A frame or a `NamedSparse` with more columns, and which of those hold codes for labels."""
    if not added.shape[1]:
        return X, []
    if isinstance(X, pd.DataFrame):
        return pd.concat([X, added], axis=1), []
    labelled = [name for name, dtype in added.dtypes.items() if dtype.kind not in "iuf"]
    codes = {name: pd.factorize(added[name], sort=True)[0] for name in labelled}
    numbers = added.assign(**{name: np.where(at < 0, np.nan, at) for name, at in codes.items()})
    block = sparse.csr_array(numbers.to_numpy(np.float64, na_value=np.nan))
    return NamedSparse.of(sparse.hstack([X, block], "csr"), [*X.columns, *added]), labelled


def _as_list(names: Any) -> list[Any]:
    if names is None:
        return []
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
