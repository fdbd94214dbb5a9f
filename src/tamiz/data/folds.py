"""Turn a user's `cv` into fixed folds over a table's rows."""

import copy
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.base import is_regressor

from tamiz.data.rows import Fold
from tamiz.data.table import Table
from tamiz.utils.arrays import Ints
from tamiz.utils.errors import InputError, check_count, listing, warn

_STRATIFIED_K_FOLDS = (
    model_selection.StratifiedKFold,
    model_selection.StratifiedGroupKFold,
    model_selection.RepeatedStratifiedKFold,
)


class HoldsFolds:
    """A mixin that stores a generator `cv` as a list, which can be cloned, pickled and reused."""

    def __setattr__(self, name: str, value: Any) -> None:
        once_only = name == "cv" and isinstance(value, Iterator)
        super().__setattr__(name, list(value) if once_only else value)


def make_folds(cv: Any, table: Table, estimator: Any = None, *, seed: int = 0) -> list[Fold]:
    """The folds that a count, a splitter, or a list or generator of (train, test) rows stands for.

    A count gives the folds that the table's `Rows` make, stratified for classes unless `estimator`
    is a regressor. `seed` is for a splitter that shuffles and has none.
    """
    check_cv(cv)
    if cv is None or isinstance(cv, Integral):
        regressor = hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator)
        folds = _by_count(int(cv or 5), table, not regressor)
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


def _by_count(count: int, table: Table, stratified: bool) -> list[Fold]:
    strata = table.target.strata * stratified
    has_classes = stratified and table.target.is_classification
    is_checked = has_classes and table.rows.time is None and count <= table.rows.n_units
    with _checking_rare_classes(table, count) if is_checked else nullcontext():
        return table.rows.folds(count, strata)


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
    is_plain = hasattr(splitter, "get_metadata_routing")
    needs_groups = is_plain and splitter.get_metadata_routing().consumes("split", ["groups"])
    if needs_groups and table.groups is None:
        raise InputError(f"cv={name} needs each row's group. Pass `groups`.")
    # scikit-learn's splitters only count the rows, and codes are quicker than labels.
    is_theirs = getattr(model_selection, name, None) is type(splitter)
    codes = target.values if target.is_plain else target.strata
    X, y = (np.empty(table.n_rows), codes) if is_theirs else (table.source, target.labels)
    with ExitStack() as stack:
        if target.is_classification and isinstance(splitter, _STRATIFIED_K_FOLDS):
            count = splitter.get_n_splits() // getattr(splitter, "n_repeats", 1)
            stack.enter_context(_checking_rare_classes(table, count))
        elif target.is_classification and isinstance(
            splitter, model_selection.StratifiedShuffleSplit
        ):
            stack.enter_context(_checking_rare_classes(table, 2, refuse=True))
        try:
            pairs = list(splitter.split(X, y, table.groups))
        except ValueError as error:
            raise InputError(f"cv={name} cannot split these rows: {error}") from error
    return [(np.asarray(train, np.int64), np.asarray(test, np.int64)) for train, test in pairs]


@contextmanager
def _checking_rare_classes(table: Table, needed: int, refuse: bool = False) -> Iterator[None]:
    """Name the classes with fewer rows than folds, in place of scikit-learn's own warning."""
    rare = np.bincount(table.target.values) < needed
    if not rare.any():
        yield
        return
    fact = f"Class {listing(table.target.classes[rare])} has fewer than {needed} rows"
    if rare.all() or refuse:
        raise InputError(f"{fact}, too few for these folds. Ask for fewer with `cv`.")
    warn(f"{fact}, so some of the {needed} folds cannot test it. Lower `cv`, or add rows.")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        yield


def _listed(pairs: Iterable[Any], table: Table) -> list[Fold]:
    folds = []
    for pair in pairs:
        if not hasattr(pair, "__len__") or len(pair) != 2:
            raise InputError("Each fold of cv must be a pair: the rows to train on, and to test.")
        folds.append((_rows(pair[0], table), _rows(pair[1], table)))
    return folds


def _rows(given: Any, table: Table) -> Ints:
    """The table's rows for positions (or a mask) among the rows that the user gave."""
    rows, kept = np.asarray(given), table.rows.given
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
