"""Turn a user's `cv` into fixed folds over a table's rows."""

import copy
import warnings
from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.base import is_regressor

from tamiz.data.table import Table
from tamiz.utils.arrays import Ints
from tamiz.utils.errors import InputError, check_count, listing, warn

Fold = tuple[Ints, Ints]
"""The rows to train on, and the rows held out."""


class HoldsFolds:
    """A mixin that stores a generator `cv` as a list, which can be cloned, pickled and reused."""

    def __setattr__(self, name: str, value: Any) -> None:
        once_only = name == "cv" and isinstance(value, Iterator)
        super().__setattr__(name, list(value) if once_only else value)


def make_folds(cv: Any, table: Table, estimator: Any = None, *, seed: int = 0) -> list[Fold]:
    """The folds that a count, a splitter, or a list or generator of (train, test) rows stands for.

    A count gives unshuffled folds, stratified for classes unless `estimator` is a regressor, and
    grouped if the table has groups. `seed` is for a splitter that shuffles and has none.
    """
    check_cv(cv)
    if cv is None or isinstance(cv, Integral):
        regressor = hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator)
        folds = _usual(int(cv or 5), table, table.target.is_classification and not regressor)
    elif isinstance(cv, model_selection.PredefinedSplit):
        folds = _listed(cv.split(), table)
    elif hasattr(cv, "split"):
        folds = _split(_seeded(cv, seed), table)
    else:
        folds = _listed(cv, table)
    if not folds:
        raise InputError("cv gives no fold. If it is a generator, it was used up: pass a list.")
    if not all(len(train) and len(test) for train, test in folds):
        raise InputError("Every fold of cv needs a row to train on and a row to hold out.")
    if table.target.is_classification:
        _check_training_classes(folds, table)
    return folds


def check_cv(cv: Any) -> None:
    """What can be checked without making the folds."""
    if isinstance(cv, Integral):
        check_count("cv", cv, least=2)
    elif isinstance(cv, str | type) or not (
        cv is None or hasattr(cv, "split") or isinstance(cv, Iterable)
    ):
        raise InputError(
            f"cv must be a number of folds, a splitter or a list of (train, test) rows, not {cv!r}."
        )


def _usual(count: int, table: Table, stratified: bool) -> list[Fold]:
    grouped = table.groups is not None
    most = table.n_rows if table.groups is None else len(set(table.groups.tolist()))
    if count > most:
        raise InputError(
            f"{count} folds need at least {count} {'groups' if grouped else 'rows'}, and there "
            f"are {most}. Ask for fewer with `cv`."
        )
    if not stratified:
        return _split(
            (model_selection.GroupKFold if grouped else model_selection.KFold)(count), table
        )
    kind = model_selection.StratifiedGroupKFold if grouped else model_selection.StratifiedKFold
    return _split(kind(count), table)


def _seeded(splitter: Any, seed: int) -> Any:
    # A copy, since splitting advances a generator that the user's splitter may hold.
    if not hasattr(splitter, "random_state"):
        return splitter
    splitter = copy.deepcopy(splitter)
    if splitter.random_state is None and getattr(splitter, "shuffle", True):
        splitter.random_state = seed
    return splitter


def _split(splitter: Any, table: Table) -> list[Fold]:
    name, target = type(splitter).__name__, table.target
    if "Group" in name and table.groups is None:
        raise InputError(f"cv={name} needs each row's group. Pass `groups`.")
    # scikit-learn's splitters only count the rows, and codes are quicker than labels.
    is_plain = type(splitter).__module__.startswith("sklearn.")
    X, y = (np.empty(table.n_rows), target.values) if is_plain else (table.source, target.labels)
    has_rare_class = "Stratified" in name and _check_rare_classes(splitter, table)
    try:
        if has_rare_class:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "The least populated class")
                pairs = list(splitter.split(X, y, table.groups))
        else:
            pairs = list(splitter.split(X, y, table.groups))
    except ValueError as error:
        raise InputError(f"cv={name} cannot split these rows: {error}") from error
    return [(np.asarray(train, np.int64), np.asarray(test, np.int64)) for train, test in pairs]


def _check_rare_classes(splitter: Any, table: Table) -> bool:
    """Warn of classes with fewer rows than a stratified splitter has folds; say if there is one."""
    if not table.target.is_classification:
        return False
    counts = np.bincount(table.target.values)
    is_k_fold = type(splitter).__name__.endswith("KFold")
    needed = getattr(splitter, "cvargs", vars(splitter)).get("n_splits", 2) if is_k_fold else 2
    rare = counts < needed
    if not rare.any():
        return False
    fact = f"Class {listing(table.target.classes[rare])} has fewer than {needed} rows"
    if rare.all() or not is_k_fold:
        raise InputError(f"{fact}, too few for these folds. Ask for fewer with `cv`.")
    warn(f"{fact}, so some of the {needed} folds cannot test it. Lower `cv`, or add rows.")
    return True


def _listed(pairs: Iterable[Any], table: Table) -> list[Fold]:
    folds = []
    for pair in pairs:
        if not hasattr(pair, "__len__") or len(pair) != 2:
            raise InputError("Each fold of cv must be a pair: the rows to train on, and to test.")
        folds.append((_rows(pair[0], table), _rows(pair[1], table)))
    return folds


def _rows(given: Any, table: Table) -> Ints:
    """The table's rows for positions (or a mask) among the rows that the user gave."""
    rows, kept = np.asarray(given), table.given_rows
    if rows.dtype.kind == "b" and rows.ndim == 1:
        if kept is None and len(rows) != table.n_rows:
            raise InputError(
                f"A fold of cv is a mask of {len(rows):,} rows, and X has {table.n_rows:,}."
            )
        rows = np.flatnonzero(rows)
    if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
        raise InputError("The folds of cv must be lists of row positions, which are whole numbers.")
    outside = (rows < 0) | ((rows >= table.n_rows) & (kept is None))
    if outside.any():
        raise InputError(
            f"A fold of cv holds row {rows[outside][0]}, and X has {table.n_rows:,} rows. Folds "
            "hold positions from 0 in the rows given to fit; a splitter fits any number of rows."
        )
    if kept is not None:
        rows = np.searchsorted(kept, rows[np.isin(rows, kept)])
    return rows.astype(np.int64)


def _check_training_classes(folds: list[Fold], table: Table) -> None:
    for train, _ in folds:
        codes = table.target.values[train]
        if codes.min() == codes.max():
            absent = np.delete(table.target.classes, codes[0])
            raise InputError(
                f"A fold holds out every row of class {listing(absent)}, which leaves one class "
                "to train on. Add rows of that class, or choose other folds with `cv`."
            )
