"""Check what a user gave to `fit`, settle each column's type, and make the `Table` of it."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from string import digits
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tamiz.data.annotated import from_obs, with_obs_covariates
from tamiz.data.frames import (
    as_source,
    column_names,
    is_anndata,
    is_frame,
    take_columns,
    to_pandas,
    with_usual_types,
)
from tamiz.data.long_integers import are_long, are_merged, long_columns
from tamiz.data.readings.dependence import with_dependence, with_gap, with_weight_type
from tamiz.data.readings.units import annotated_subjects
from tamiz.data.rows import Rows
from tamiz.data.table import Table, find_columns, survey
from tamiz.data.targets.base import Target, Task
from tamiz.data.targets.kinds import read_target
from tamiz.data.targets.none import NoTarget, missing_target
from tamiz.data.targets.plain import as_quantity, as_seconds, make_target
from tamiz.data.targets.whole_numbers import are_class_codes, is_quantity
from tamiz.utils.arrays import Array, Bools, Floats
from tamiz.utils.errors import InputError, infinity_in, listing, warn
from tamiz.utils.memory import require_memory

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_DATES = {"date", "datetime", "datetime64"}
# Names and references repeat now and then, and are identifiers all the same.
_NEARLY_ALL, _ENOUGH_ROWS = 0.9, 20
_WORDS_IN_FREE_TEXT = 4
_TALL = 20_000


@dataclass
class Coded:
    """The fields of `Table` that have the same names."""

    matrix: Any
    nominal: Bools
    levels: Array
    identifier: Bools


def code_columns(source: Any, names: Array, declared: Collection[int]) -> Coded:
    """`declared` are the positions that the user calls nominal, whatever they hold."""
    count = len(names)
    coded = Coded(source, np.zeros(count, bool), np.full(count, None), np.zeros(count, bool))
    if not is_frame(source) and source.dtype.kind == "c":
        raise InputError("Complex data not supported: X must be real.")
    if sparse.issparse(source):
        _code_sparse(coded, declared)
        return coded
    is_numeric = not is_frame(source) and source.dtype.kind in "iuf"
    if is_numeric and not declared and not (source.dtype.kind != "f" and are_long(source)):
        if source.dtype not in (np.float32, np.float64) and source.dtype.kind == "f":
            coded.matrix = source.astype(np.float64)
        return coded
    frame = to_pandas(source)
    plain = np.array([isinstance(kind, np.dtype) and kind.kind in "iuf" for kind in frame.dtypes])
    plain[[*declared, *long_columns(frame, np.int64, np.uint64)]] = False
    require_memory(8 * frame.size, "The table", "Use a sample of its rows, or a sparse matrix.")
    if plain.all():
        is_single = (frame.dtypes == np.dtype(np.float32)).all()
        coded.matrix = frame.to_numpy(np.float32 if is_single else np.float64)
        return coded
    coded.matrix = np.empty(frame.shape, order="F")
    if len(frame) < _TALL:
        coded.matrix[:, plain] = frame.iloc[:, plain].to_numpy(np.float64)
    else:  # One copy in place of two.
        for position in np.flatnonzero(plain):
            coded.matrix[:, position] = frame.iloc[:, position].to_numpy()
    for position in np.flatnonzero(~plain):
        column = frame.iloc[:, position].rename(names[position])
        numbers = None if position in declared else as_numbers(column)
        if numbers is None or are_merged(column, numbers):
            _code_labels(coded, int(position), column, position in declared)
        else:
            coded.matrix[:, position] = numbers
    return coded


def as_numbers(column: pd.Series) -> Array | None:
    """A column of numbers or dates as float64, NaN where missing; None if it holds labels."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return None
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind == "c":
        raise InputError(f"Complex data not supported: column {column.name!r} must be real.")
    if column.dtype.kind in "OMm" or isinstance(column.dtype, pd.ArrowDtype):
        kind = pd.api.types.infer_dtype(column, skipna=True)
        if kind in _DATES:
            column = as_seconds(pd.to_datetime(column, utc=True))
        elif kind in ("timedelta", "timedelta64"):
            column = as_seconds(pd.to_timedelta(column))
        elif kind == "time":
            column = as_seconds(pd.to_timedelta(column.map(str, na_action="ignore")))
        elif kind not in _NUMBERS and column.notna().any():
            return None
    elif column.dtype.kind not in "iuf":
        return None
    return np.asarray(column.to_numpy(np.float64, na_value=np.nan))


def _code_labels(coded: Coded, position: int, column: pd.Series, declared: bool) -> None:
    is_text = column.dtype.kind in "OSU" and not isinstance(column.dtype, pd.CategoricalDtype)
    if is_text and pd.api.types.infer_dtype(column, skipna=True).startswith(("mixed", "unknown")):
        column = column.map(str, na_action="ignore")
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, levels = column.cat.codes.to_numpy(), column.cat.categories
    else:
        codes, levels = pd.factorize(column, sort=True)
    if not declared:
        if is_text and levels.inferred_type != "integer":
            _warn_of_numbers_as_text(column.name, levels)
        if _is_identifier(codes[codes >= 0], levels):
            coded.matrix[:, position] = 0
            coded.identifier[position] = True
            return
    coded.matrix[:, position] = np.where(codes < 0, np.nan, codes)
    coded.nominal[position] = True
    coded.levels[position] = tuple(levels.tolist())


def _is_identifier(codes: Array, levels: pd.Index) -> bool:
    n_distinct = np.count_nonzero(np.bincount(codes))
    if n_distinct <= 2:
        return False
    share = n_distinct / len(codes)
    if share == 1 or (share >= _NEARLY_ALL and len(codes) >= _ENOUGH_ROWS):
        return True
    words = [len(str(level).split()) for level in levels[:1000]]
    return bool(share > 0.5 and np.mean(words) >= _WORDS_IN_FREE_TEXT)


def _warn_of_numbers_as_text(name: object, levels: pd.Index) -> None:
    sample = levels[:: len(levels) // 1000 + 1].append(levels[-3:]).unique().astype(str)
    is_number = pd.to_numeric(sample, errors="coerce").notna()
    if is_number.sum() > max(len(sample) / 2, 10):
        other = "" if is_number.all() else f", beside values such as {sample[~is_number][0]!r}"
        warn(
            f"Column {name!r} holds numbers as text{other}, so it is not read as numeric. "
            "Convert it to numbers, or name it in `nominal` if these are labels."
        )


def _code_sparse(coded: Coded, declared: Collection[int]) -> None:
    is_boolean = coded.matrix.dtype.kind == "b"
    matrix = coded.matrix = sparse.csc_array(coded.matrix, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    if not matrix.data.all():
        matrix.eliminate_zeros()
    if is_boolean:
        coded.nominal[:] = True
        coded.levels.fill((False, True))
        return
    for position in declared:
        values = matrix.data[matrix.indptr[position] : matrix.indptr[position + 1]]
        known = ~np.isnan(values)
        levels, codes = np.unique(values[known], return_inverse=True)
        # The zeros that are not stored keep the code 0, as a level of their own if there are any.
        zero = [0.0] if len(values) < matrix.shape[0] else []
        values[known] = codes + len(zero)
        coded.nominal[position] = True
        coded.levels[position] = (*zero, *levels.tolist())
    if declared:
        matrix.eliminate_zeros()


def make_table(
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    nominal: Any = None,
    task: Task | None = None,
    adjust_for: Any = None,
    weight_type: str | None = None,
    independent_rows: bool = False,
    gap: int | None = None,
    leaning: Task | None = None,
    takes_quantity: bool = True,
    needs_target: bool = True,
) -> Table:
    """Most arguments are those of `FeatureSelector` and its `fit`. Nothing given is changed.

    `leaning` is the task of the user's model, and `takes_quantity` whether the method has a
    regression. They settle a target of whole numbers that could be either.
    """
    notes: list[str] = []
    if is_anndata(X):
        if groups is None and not independent_rows:
            taken = [getattr(y, "name", y), *([] if adjust_for is None else np.ravel(adjust_for))]
            taken = [name for name in taken if isinstance(name, str)]
            groups, notes = annotated_subjects(X.obs.drop(columns=taken, errors="ignore"))
        y, groups, time = (
            from_obs(X, y, "y"),
            from_obs(X, groups, "groups"),
            from_obs(X, time, "time"),
        )
        sample_weight = from_obs(X, sample_weight, "sample_weight")
        X, nominal = with_obs_covariates(X, adjust_for, nominal)
    source = with_usual_types(as_source(X))
    n_rows, n_columns = source.shape
    for count, what in ((n_rows, "sample"), (n_columns, "feature")):
        if count == 0:
            raise InputError(
                f"X has 0 {what}(s) (shape={source.shape}) while a minimum of 1 is required."
            )
    if y is None:
        if needs_target:
            raise missing_target()
        y = NoTarget.of(n_rows)
    target = read_target(y, task, leaning)
    weights = None if sample_weight is None else _as_weights(sample_weight)
    names, has_names = _names(source)
    groups = _or_named_column(groups, source, names, has_names, "groups")
    labels = None if groups is None else _as_groups(groups)
    _check_rows(source, "y", y, target.values)
    _check_rows(source, "sample_weight", sample_weight, weights)
    _check_rows(source, "groups", groups, labels)

    time = _or_named_column(time, source, names, has_names, "time")
    times = None if time is None else _as_times(time)
    _check_rows(source, "time", time, times)
    coded = code_columns(source, names, set(find_columns(nominal, names, has_names, "nominal")))
    low, high, has_missing = survey(coded.matrix)
    if (infinite := np.isinf(low) | np.isinf(high)).any():
        raise infinity_in(names[infinite])
    if (vast := high / 2 - low / 2 > np.finfo(float).max / 2).any():
        raise InputError(
            f"The values in column {listing(names[vast])} lie too far apart to subtract. If the "
            "extreme ones stand for missing values, make them missing."
        )
    role = np.where(coded.identifier, "identifier", "").astype(object)
    covariates = sorted(set(find_columns(adjust_for, names, has_names, "adjust_for")))
    if unusable := listing(names[covariates][coded.identifier[covariates]]):
        raise InputError(
            f"Column {unusable} differs on nearly every row, so `adjust_for` cannot allow for it."
        )
    role[covariates] = "covariate"
    given = {"groups": labels, "time": times, "sample_weight": weights}
    arguments = {name: values for name, values in given.items() if values is not None}
    table = Table(
        coded.matrix, np.arange(n_columns), names, has_names, coded.nominal, coded.levels,
        coded.identifier, low, high, has_missing, source, target,
        Rows(n_rows, weights, groups=labels, time=times, arguments=arguments, notes=tuple(notes)),
        role,
    )  # fmt: skip
    if weights is not None and not weights.all():
        rows = np.flatnonzero(weights)
        table = table.take_rows(rows)
        table = replace(table, rows=replace(table.rows, given=rows))
    table.target.check_varies()
    plain = with_weight_type(table, weight_type)
    table = _with_rows_read(plain, independent_rows, gap)
    # The rows' reading rests on the kind of target, so it is made again once that is settled.
    if takes_quantity and task is None and leaning is None and is_quantity(table):
        numbers = as_quantity(plain.target.labels, plain.target.name)
        plain = _with_target(plain, numbers, "a quantity", "classification")
        table = _with_rows_read(plain, independent_rows, gap)
    elif task is None and leaning is None and are_class_codes(table):
        codes = pd.Series(plain.target.values.astype(np.int64), name=target.name)
        plain = _with_target(plain, make_target(codes, "classification"), "classes", "regression")
        table = _with_rows_read(plain, independent_rows, gap)
    if task is None and leaning is None and target is not y:
        settled = table.target.with_quantities(
            lambda part: is_quantity(replace(table, target=part))
        )
        table = replace(table, target=settled)
    return replace(table, covariates=table.select(covariates)) if covariates else table


def _with_rows_read(table: Table, independent_rows: bool, gap: int | None) -> Table:
    table = with_gap(with_dependence(table, independent_rows), gap)
    return table if table.rows.panel is None else _as_nominal(table, table.rows.reading.units)


def _as_nominal(table: Table, columns: Collection[int]) -> Table:
    """With some columns as labels. A shop's number is one, and its order means nothing."""
    numeric = [column for column in columns if not table.nominal[column]]
    if table.is_sparse or not numeric:
        return table
    matrix = np.array(table.matrix, np.float64, order="F")
    coded = Coded(matrix, table.nominal.copy(), table.levels.copy(), table.identifier)
    for column in numeric:
        _code_labels(coded, column, to_pandas(table.original([column])).iloc[:, 0], True)
    low, high, _ = survey(matrix)
    return replace(table, low=low, high=high, **vars(coded))


def _with_target(table: Table, target: Target, reading: str, other: Task) -> Table:
    note = (
        f"The target's whole numbers are read as {reading}. If they are not, set `task={other!r}`."
    )
    return replace(table, target=target, rows=replace(table.rows, notes=(*table.rows.notes, note)))


def _or_named_column(given: Any, source: Any, names: Array, has_names: bool, option: str) -> Any:
    if not isinstance(given, str):
        return given
    column = take_columns(source, np.array(find_columns(given, names, has_names, option)))
    return to_pandas(column).iloc[:, 0]


def row_arguments(
    source: Any, y: Any, groups: Any = None, sample_weight: Any = None, time: Any = None
) -> dict[str, Array]:
    """Check what describes the rows of a further table, which gets no `Table` of its own."""
    if not source.shape[0]:
        raise InputError("X has no rows.")
    _check_rows(source, "y", y, None if y is None else np.atleast_1d(y))
    found = {}
    for name, given, read in (
        ("groups", groups, _as_groups),
        ("sample_weight", sample_weight, _as_weights),
        ("time", time, _as_times),
    ):
        if given is not None:
            if name != "sample_weight":
                given = _or_named_column(given, source, *_names(source), name)
            found[name] = read(given)
            _check_rows(source, name, given, found[name])
    return found


def _as_times(time: Any) -> Floats:
    if np.ndim(time) != 1:
        raise InputError("`time` needs one date or number per row, or the name of a column of X.")
    column = time if isinstance(time, pd.Series) else pd.Series(np.asarray(time)).infer_objects()
    if (times := as_numbers(column)) is None:
        try:
            times = as_numbers(pd.to_datetime(column.astype(object), format="ISO8601", utc=True))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"`time` must hold dates or numbers, not labels such as {column.iloc[0]!r}."
            ) from error
    times = np.asarray(times, np.float64)
    if n_missing := int((~np.isfinite(times)).sum()):
        raise InputError(f"`time` has {n_missing:,} missing value(s). Give every row a time.")
    return times


def _names(source: Any) -> tuple[Array, bool]:
    given = column_names(source)
    count = source.shape[1]
    if given is None:
        return _default_names(count), False
    if len(set(given)) < count:
        repeated = [name for name, times in Counter(given).items() if times > 1]
        raise InputError(f"X repeats the column name {listing(repeated)}. Rename one of each.")
    return np.fromiter(given, object, count), True


def _default_names(count: int) -> Array:
    """``x0, x1, ...``. Adding a digit to a name is four times as quick as writing a number."""
    names = [f"x{digit}" for digit in digits]
    while len(names) < count:
        stems = names[len(names) // 10 : count // 10 + 1]
        names += [stem + digit for stem in stems for digit in digits]
    return np.fromiter(names, object, count)


def _check_rows(source: Any, name: str, given: Any, values: Array | None) -> None:
    if values is None:
        return
    if len(values) != source.shape[0]:
        raise InputError(
            f"X and {name} have inconsistent numbers of samples: X has {source.shape[0]:,} rows "
            f"and {name} has {len(values):,}."
        )
    indexed = isinstance(source, pd.DataFrame) and isinstance(given, pd.Series | pd.DataFrame)
    if indexed and not source.index.equals(given.index):
        raise InputError(
            f"X and {name} have different indexes, so their rows may not match. Align them with "
            f"{name}.loc[X.index], or pass {name}.to_numpy() if they are in the same order."
        )


def _as_weights(sample_weight: Any) -> Floats:
    try:
        weights = np.array(np.asarray(sample_weight), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight needs one number per row: {error}.") from error
    if weights.ndim != 1:
        raise InputError(f"sample_weight needs one number per row; its shape is {weights.shape}.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("No `sample_weight` can be negative, missing or inf.")
    if not weights.any():
        raise InputError("Every sample_weight is zero. At least one weight must be non-zero.")
    return weights


def _as_groups(groups: Any) -> Array:
    labels = np.asarray(groups)
    if labels.ndim != 1:
        raise InputError(f"groups needs one label per row; its shape is {labels.shape}.")
    # In a list of text, NumPy turns a NaN into the label "nan".
    given = np.array(groups, object) if labels.dtype.kind == "U" else labels
    if n_missing := int(pd.isna(given).sum()):
        raise InputError(f"groups has {n_missing:,} missing value(s). Give every row a group.")
    is_mixed = labels.dtype == object and pd.api.types.infer_dtype(labels).startswith("mixed")
    return pd.factorize(labels)[0] if is_mixed else labels  # splitters sort the labels


def check_frequencies(table: Table, purpose: str) -> None:
    """Refuse frequencies that were scaled to shares, where their sum is the amount of evidence."""
    total = table.rows.counts.sum()
    if total <= max(table.target.n_classes, 2) < table.n_rows:
        raise InputError(
            f"`sample_weight` holds frequencies, and these add up to only {total:.3g} "
            f"rows, too few for {purpose}. Scale them up, or leave out `weight_type`."
        )
