"""Read the user's test rows as more rows of their table, and find what the two tables share."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tamiz.data.annotated import from_obs, with_obs_covariates
from tamiz.data.distribution import label_text
from tamiz.data.duplicates import row_copies, shared_rows
from tamiz.data.frames import (
    NamedSparse,
    as_source,
    column_names,
    holds_dates,
    is_anndata,
    is_frame,
    take_columns,
    take_rows,
    to_pandas,
)
from tamiz.data.readings.dependence import read_as, with_dependence
from tamiz.data.readings.panels import unit_codes
from tamiz.data.readings.units import annotated_subjects, has_subject_name
from tamiz.data.rows import Rows
from tamiz.data.table import Table
from tamiz.data.validation import as_numbers, make_table, row_arguments
from tamiz.utils.arrays import Array, Ints, as_dense
from tamiz.utils.errors import InputError, counted, listing, warn

_ABOUT_ROWS = ("groups", "sample_weight", "time")
_TOO_GOOD = "so the score on the test rows is too good. Keep each on one side."


@dataclass(frozen=True, eq=False)
class Appended:
    """A table, and after its own rows the `test` ones.

    `table.rows` relates the first rows only, and `test_rows` the others among themselves.
    """

    table: Table
    test: Ints
    test_rows: Rows
    alerts: list[str]

    @property
    def fold(self) -> tuple[Ints, Ints]:
        return np.arange(self.test[0]), self.test


def append_test_rows(
    first: Table, test: Any, arguments: Mapping[str, Any], independent_rows: bool
) -> Appended:
    """`test` is as `tamiz.assess` takes it, and `arguments` describe the `first` table's rows."""
    X, y, of_test = _unpacked(test)
    try:
        return _appended(first, X, y, of_test, arguments, independent_rows)
    except InputError as error:
        raise InputError(f"In `test`: {error}") from error


def _unpacked(test: Any) -> tuple[Any, Any, dict[str, Any]]:
    if isinstance(test, tuple | list) and len(test) in (2, 3):
        X, y, of_test = test if len(test) == 3 else [*test, dict[str, Any]()]
        if y is not None and isinstance(of_test, Mapping) and set(of_test) <= set(_ABOUT_ROWS):
            return X, y, {name: given for name, given in of_test.items() if given is not None}
    raise InputError(
        "`test` must be a pair (X, y). A third item may be a dict of those rows' "
        f"{listing(_ABOUT_ROWS)}."
    )


def _appended(
    first: Table,
    X: Any,
    y: Any,
    of_test: dict[str, Any],
    arguments: Mapping[str, Any],
    independent_rows: bool,
) -> Appended:
    of_test = _by_the_same_columns(X, arguments) | of_test
    if is_anndata(X):
        y = from_obs(X, y, "y")
        if "groups" in first.rows.arguments and (subjects := annotated_subjects(X.obs)[0]):
            of_test.setdefault("groups", subjects)
        of_test = {name: from_obs(X, given, name) for name, given in of_test.items()}
        X = with_obs_covariates(X, first.names[first.is_covariate], None)[0]
    source = as_source(X)
    described = row_arguments(source, y, **of_test)
    target, has_target = first.target.followed_by(y)
    alerts = []
    if not has_target.all():
        alerts.append(
            f"The score leaves out {counted(int((~has_target).sum()), 'test row')} of a class "
            f"that the first table lacks: {listing(pd.unique(np.ravel(y)[~has_target]))}."
        )
    if not (is_scored := has_target & (described.get("sample_weight", 1) > 0)).any():
        raise InputError(f"No row is left to score. {''.join(alerts)}".strip())
    known, test = np.split(np.arange(first.n_rows + is_scored.sum()), [first.n_rows])
    target = target.take(np.append(known, first.n_rows + np.flatnonzero(is_scored[has_target])))
    described = {name: values[is_scored] for name, values in described.items()}
    source = take_rows(_same_columns(first, source), np.flatnonzero(is_scored))
    table = make_table(
        _stacked(first, source), target, nominal=first.nominal | first.identifier,
        task=target.task, independent_rows=True,  # type: ignore[arg-type]
    )  # fmt: skip
    table = replace(table, names=first.names, has_names=first.has_names, role=first.role)
    test_rows = _related(first, table.take_rows(test), described, independent_rows)
    alerts += _overlaps(first, table, test_rows)
    _check_order(first, test_rows)
    rows = first.rows.take(np.append(known, np.zeros_like(test)))
    if first.weights is not None or test_rows.weights is not None:
        rows = replace(rows, weights=np.append(first.row_weights, test_rows.row_weights))
    return Appended(replace(table, rows=rows), test, test_rows, alerts)


def _by_the_same_columns(X: Any, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The test rows' groups, weights and time, where a column has the first table's."""
    names, found = column_names(X) or [], {}
    for parameter, given in arguments.items():
        name = given if isinstance(given, str) else getattr(given, "name", None)
        if is_anndata(X) and name in X.obs.columns:
            found[parameter] = name
        elif given is not None and name in names:
            column = take_columns(as_source(X), np.array([names.index(name)]))
            found[parameter] = _as_frame(column).iloc[:, 0].to_numpy()
    return found


def _same_columns(first: Table, source: Any) -> Any:
    """By name, or else by position."""
    names = column_names(source)
    if names is None or not first.has_names:
        if source.shape[1] != first.n_columns:
            raise InputError(
                f"X has {source.shape[1]:,} columns, and the first table {first.n_columns:,}. "
                "Without names they are matched by position, so give both the same."
            )
        return source
    places = {name: place for place, name in enumerate(names)}
    if missing := listing(name for name in first.names if name not in places):
        raise InputError(f"X lacks the column {missing}. Add it, or `drop` it from both tables.")
    return take_columns(source, np.array([places[name] for name in first.names]))


def _stacked(first: Table, second: Any) -> Any:
    """The rows of both, with the first table's types and its spelling of labels."""
    source = first.source
    if sparse.issparse(source):
        both = sparse.vstack([source, sparse.csr_array(second)], "csr")
        return NamedSparse.of(both, first.names) if first.has_names else both
    old, new = (
        _as_frame(part).set_axis(range(first.n_columns), axis=1).reset_index(drop=True)
        for part in (source, second)
    )
    frame = pd.concat([old, new], ignore_index=True)
    are_numbers = [
        np.array([isinstance(kind, np.dtype) and kind.kind in "iuf" for kind in part.dtypes])
        for part in (old, new)
    ]
    is_labels = first.nominal | first.identifier
    for column in np.flatnonzero(is_labels | ~np.logical_and(*are_numbers)).tolist():
        if is_labels[column]:
            frame[column] = _labels(old[column], new[column])
        else:
            frame[column] = _numbers(old[column], new[column].rename(first.names[column]))
    if not is_frame(source):
        return frame.to_numpy()
    return frame.set_axis(pd.Index(first.names.tolist(), tupleize_cols=False), axis=1)


def _as_frame(source: Any) -> pd.DataFrame:
    return to_pandas(as_dense(source) if sparse.issparse(source) else source)


def _labels(old: pd.Series, new: pd.Series) -> pd.Series:
    known = {label_text(label): label for label in old.dropna().unique().tolist()}
    codes, levels = pd.factorize(new)
    spelled = [known.get(label_text(label), label) for label in levels.tolist()]
    new = pd.Series(np.array([*spelled, np.nan], object)[codes])
    both = pd.concat([old.astype(object), new], ignore_index=True)
    if not isinstance(old.dtype, pd.CategoricalDtype):
        return both.infer_objects()
    levels = pd.Index(list(dict.fromkeys([*old.cat.categories, *spelled])))
    return both.astype(pd.CategoricalDtype(levels, old.cat.ordered))


def _numbers(old: pd.Series, new: pd.Series) -> pd.Series:
    """Either part may be empty, and is then of any type."""
    was_dated, is_dated = (holds_dates(part.to_frame())[0] for part in (old, new))
    if not old.count():
        return pd.Series(np.nan, range(len(old) + len(new)))
    if not new.count():
        return old.reindex(range(len(old) + len(new)))
    if as_numbers(new) is None or was_dated != is_dated:
        raise InputError(
            f"Column {new.name!r} holds {'dates' if was_dated else 'numbers'} in the first table, "
            f"and here values such as {new.dropna().tolist()[0]!r}. Give it one type in both."
        )
    return pd.concat([old, new], ignore_index=True)


def _related(first: Table, second: Table, described: dict[str, Array], independent: bool) -> Rows:
    """The test rows are read as the first table's were. If those are independent, these may not."""
    for parameter, role in (("groups", "subject"), ("time", "time")):
        columns = np.flatnonzero(first.role == role)
        if len(columns) and parameter in first.rows.arguments and parameter not in described:
            values = _as_frame(second.original(columns[:1])).iloc[:, 0].to_numpy()
            described |= row_arguments(second.source, None, **{parameter: values})
    weights = described.get("sample_weight")
    are_sampled = first.rows.are_sampled or (weights is not None and bool((weights % 1).any()))
    rows = Rows(
        second.n_rows, weights, are_sampled, described.get("groups"), time=described.get("time"),
        arguments=described,
    )  # fmt: skip
    second = replace(second, rows=rows)
    if unknown := [name for name in first.rows.arguments if name not in described]:
        warn(
            f"The first table's rows have {listing(unknown)}, and the test rows do not. Give "
            f"theirs too, as test=(X, y, {{{unknown[0]!r}: ...}})."
        )
    if independent:
        return rows
    if first.rows.reading.kind == "independent" and second.target.can_score(np.arange(rows.count)):
        return with_dependence(second, False).rows
    return replace(read_as(second, first.rows.reading).rows, copies=row_copies(second))


def _overlaps(first: Table, table: Table, test_rows: Rows) -> Iterator[str]:
    """A panel's units are meant to be in both tables."""
    count, reading = test_rows.count, first.rows.reading
    if n_shared := shared_rows(table, first.n_rows, first.rows.copies is not None):
        yield f"{n_shared:,} of the {count:,} test rows are also in the first table, {_TOO_GOOD}"
    if "groups" in first.rows.arguments and "groups" in test_rows.arguments:
        labels = [rows.arguments["groups"] for rows in (first.rows, test_rows)]
        old, new = (pd.Index(list(map(label_text, pd.unique(part)))) for part in labels)
        what = "groups"
    elif reading.kind != "panel" and (columns := reading.units or _subject_numbers(first, table)):
        keys = table.block(columns)
        codes = np.where(np.isnan(keys).any(axis=0), np.nan, unit_codes(keys))
        old, new = (pd.Index(part).dropna().unique() for part in np.split(codes, [first.n_rows]))
        what = f"values of {listing(table.names[list(columns)])}"
    else:
        return
    if n_shared := int(new.isin(old).sum()):
        yield (
            f"{n_shared:,} of the {len(new):,} {what} in the test rows are also in the first "
            f"table. If new rows will be of other subjects, the score on the test rows is too good."
        )


def _subject_numbers(first: Table, table: Table) -> tuple[int, ...]:
    """A column that names each row's subject, unless both files just count their rows."""
    for column in np.flatnonzero(first.role == "identifier").tolist():
        old, new = np.split(table.block([column])[0], [first.n_rows])
        if has_subject_name(table, column) and not np.array_equal(old[:2], new[:2]):
            return (column,)
    return ()


def _check_order(first: Table, test_rows: Rows) -> None:
    """Places in a file, and the codes of dates that are text, do not compare between tables."""
    before, after, columns = first.rows.time, test_rows.time, list(first.rows.reading.times)
    is_numeric = columns and not (first.nominal | first.identifier)[columns[0]]
    if before is None or after is None or not (is_numeric or "time" in test_rows.arguments):
        return
    if n_early := np.count_nonzero(after < before.max()):
        warn(
            f"{n_early:,} of the {test_rows.count:,} test rows are earlier than the first table's "
            "last, so their score is no forecast."
        )
