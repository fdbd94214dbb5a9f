"""What a checkpoint must share with the run that resumes it."""

import hashlib
import inspect
import re
from collections.abc import Mapping
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from tamiz.criteria.base import BaseCriterion
from tamiz.data.table import Table


def data_digest(table: Table) -> str:
    """A SHA-256 of the data as the user gave it, without what tamiz has found out about it."""
    digest = hashlib.sha256(repr((table.n_rows, table.target.task, list(table.names))).encode())
    given = table.rows.arguments
    groups = np.unique(given["groups"], return_inverse=True)[1] if "groups" in given else None
    for values in (table.nominal, table.target.cells, given.get("sample_weight"), groups):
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


def findings(table: Table, criterion: BaseCriterion) -> dict[str, Any]:
    """What was found about the data, where it changes this criterion's stored work.

    Verifying a few scores could miss these: columns that are set aside renumber the later ones
    only, other folds may give the same accuracy, and an exact search stores no scores.
    """
    rows, tags = table.rows, criterion.tags
    kinds = ("groups", "copies", "time", "panel")
    relations = [name for name in kinds if getattr(rows, name) is not None]
    if tags.monotone or not tags.quadratic:  # BIC counts rows by their relations, given or found
        relations = [name for name in relations if name not in rows.arguments]
    has_own_folds = tags.cross_validated and isinstance(getattr(criterion, "cv", None), Integral)
    found = {
        "columns set aside": np.flatnonzero(
            (table.role != "") & ~table.identifier & ~table.constant
        ).tolist(),
        "weight_type": rows.are_sampled,
        "related rows": (has_own_folds or tags.quadratic) and relations,
        "gap": has_own_folds and rows.gap,
        "sorted rows": has_own_folds and rows.is_sorted,
    }
    return {name: value for name, value in found.items() if value}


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
