"""Read an AnnData file. Its matrix has the features, and `obs` the annotations of the rows."""

import io
import os
import warnings
from typing import Any

import pandas as pd

from tamiz.data.frames import as_source
from tamiz.io.base import Contents, check_bytes, columns_of, row_place
from tamiz.io.input import InputFile
from tamiz.utils.errors import InputError, listing

MARK = b"\x89HDF\r\n\x1a\n"
_ROW_NAMES = "obs_names"


def read_h5ad(file: InputFile) -> Contents:
    """The features have the first positions. Sparse ones are `Contents.matrix`."""
    data = _load(file)
    features = as_source(data)
    if not all(data.shape):
        raise InputError("The file has no rows of data, or no features.")
    obs = data.obs.reset_index(drop=True)
    names = [*data.var_names, data.obs_names.name or _ROW_NAMES, *obs.columns]
    if names[data.n_vars] in obs.columns:
        names[data.n_vars] = _ROW_NAMES
    obs.insert(0, None, data.obs_names.to_numpy(object))
    frame = obs.set_axis(range(data.n_vars, len(names)), axis=1)
    is_dense = isinstance(features, pd.DataFrame)
    if is_dense:
        frame = pd.concat([pd.DataFrame(features.to_numpy(), copy=False), frame], axis=1)

    unread = [name for name in data.layers if name is not None] + ["raw"] * (data.raw is not None)
    return Contents(
        frame,
        dict(enumerate(map(str, names))),
        columns_of(frame),
        row_place,
        [f"The features are the matrix X, and not {listing(unread)}."] if unread else [],
        typed=True,
        literal=True,
        hidden={data.n_vars},
        annotations=set(range(data.n_vars, len(names))),
        matrix=None if is_dense else features,
    )


def _load(file: InputFile) -> Any:
    try:
        import anndata
    except ImportError as error:
        raise InputError(
            f"{file.path} is an HDF5 file, and reading it as AnnData needs the package anndata. "
            "Install it with: pip install anndata (or, in a clone of tamiz: pip install "
            "'.[anndata]')."
        ) from error
    if file.plain_path is not None:
        check_bytes(os.path.getsize(file.plain_path))
    source = file.plain_path or io.BytesIO(file.read())
    try:
        # Its warnings are of old layouts and of repeated names, which are told apart later.
        with warnings.catch_warnings(action="ignore"):
            return anndata.read_h5ad(source)
    except MemoryError:
        raise
    except Exception as error:  # Some of its errors have no other base.
        cause = " ".join(str(error).split())[:200]
        raise InputError(
            f"Cannot read the file as AnnData ({cause}). Save it again with write_h5ad."
        ) from error
