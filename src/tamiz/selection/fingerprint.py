"""What a checkpoint must share with the run that resumes it."""

import hashlib
import inspect
import re
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from tamiz.data.table import Table


def data_digest(table: Table) -> str:
    digest = hashlib.sha256(repr((table.n_rows, table.target.task, list(table.names))).encode())
    given = table.rows.arguments
    groups = np.unique(given["groups"], return_inverse=True)[1] if "groups" in given else None
    for values in (table.nominal, table.target.values, given.get("sample_weight"), groups):
        digest.update(b"none" if values is None else values.astype("<f8").tobytes())
    if "time" in given:
        digest.update(given["time"].astype("<f8").tobytes())
    if table.is_sparse:
        matrix = table.sparse_block()
        for values in (matrix.indptr, matrix.indices, matrix.data):
            digest.update(values.astype("<f8").tobytes())
    else:
        for columns in table.block_slices():
            digest.update(table.block(columns).astype("<f8").tobytes())
    return digest.hexdigest()


def describe(value: Any) -> str:
    """Text that is the same for the same setting in any process.

    An estimator shows only the parameters that differ from their defaults, so that a later release
    may add some. A function shows its name and a digest of its source.
    """
    if hasattr(value, "get_params") and not isinstance(value, type):
        defaults = inspect.signature(type(value)).parameters
        given = {name: describe(item) for name, item in value.get_params(deep=False).items()}
        changed = [
            f"{name}={text}"
            for name, text in sorted(given.items())
            if name not in defaults or text != describe(defaults[name].default)
        ]
        return f"{type(value).__name__}({', '.join(changed)})"
    if isinstance(value, partial):
        return f"partial({describe([value.func, value.args, value.keywords])})"
    if inspect.isroutine(value):
        return f"{value.__name__}#{_source_digest(value)}"
    if isinstance(value, Mapping):
        return describe(sorted(value.items(), key=repr))
    if isinstance(value, np.ndarray | np.generic):
        return describe(value.tolist())
    if isinstance(value, list | tuple):
        text = f"[{', '.join(map(describe, value))}]"
        return text if len(text) < 500 else f"[#{_digest(text)}]"
    return re.sub(r" at 0x[0-9A-Fa-f]+", "", repr(value))


def _source_digest(function: Any) -> str:
    try:
        return _digest(inspect.getsource(function).strip())
    except (OSError, TypeError):  # typed at a prompt, or built in
        code = getattr(function, "__code__", None)
        return _digest(describe(code and [code.co_code, code.co_consts, code.co_names]))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
