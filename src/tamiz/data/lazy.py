"""Sample the rows of a Dask data frame or a polars lazy frame, with that library's own engine."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import pandas as pd

from tamiz.data.frames import column_names
from tamiz.data.readings.subjects import split_subjects
from tamiz.data.sampling import Block, Pool, Rule, draw, gather, merge, pool_of, usual_size
from tamiz.data.targets.base import Task
from tamiz.utils.errors import InputError, check_count, unknown
from tamiz.utils.parallel import seed_from, slices

# A partition's length is unknown until it is read, so each gets more positions than it can have.
_POSITIONS_PER_PARTITION = 1 << 40
_POOLS_PER_MERGE = 4
_CELLS_PER_BATCH = 1 << 21


class Collected(NamedTuple):
    X: Any
    """An eager frame, without the columns that have a role."""
    roles: dict[str, Any]
    notes: list[str]


def collect_sample(
    X: Any,
    roles: dict[str, Any],
    task: Task | None,
    random_state: Any,
    size: int | None = None,
    *,
    takes_weights: bool = False,
    independent_rows: bool = False,
) -> Collected:
    """Read a lazy frame into memory: all of it if it is small, and else a sample of its rows.

    `roles` maps ``"y"``, ``"groups"`` and the other keywords of `fit` to a column's name, a lazy
    series or None. A series is paired with the rows by position, whatever its index.
    For a method that `takes_weights`, rare classes get more rows, and weights.
    """
    if size is not None:
        check_count("sample", size, least=2)
    is_dask = nw.dependencies.is_dask_dataframe(X)
    features, columns = column_names(X) or [], dict[str, Any]()
    for role, given in roles.items():
        if isinstance(given, str) and role == "time":
            continue  # It stays among the columns, as in an eager frame.
        if isinstance(given, str | int):
            if given not in features:
                raise unknown(f"column for `{role}`", given, features)
            columns[role] = given
        elif given is not None:
            columns[role] = f"__{role}__"
            X = (_with_dask_series if is_dask else _with_polars_series)(X, columns[role], given)
    features = [name for name in features if name not in columns.values()]
    y, groups = columns.get("y"), columns.get("groups")
    if task is None and y is not None and is_dask and X.dtypes[y] == "category":
        task = "classification"
    seed = 0 if random_state is None else seed_from(random_state)
    weighted = takes_weights and "sample_weight" not in columns
    rule = Rule(size or usual_size(len(features) or 1), seed, task, groups is not None, weighted)
    read = partial(_read_dask if is_dask else _read_polars, X, y)
    sample = draw(partial(read, groups), rule)
    if sample.n_unlabelled:
        raise InputError(
            f"The target y has {sample.n_unlabelled:,} missing value(s). Drop those rows, or fill "
            "them in."
        )
    if groups is None and y is not None and not independent_rows:
        subjects = split_subjects(sample.rows[features], _series(sample.rows, y), sample.share)
        if subjects is not None:
            sample = draw(partial(read, subjects), replace(rule, whole_groups=True))
    rows = sample.rows
    if is_dask:  # Partitions with different categories are joined as plain values.
        rows = rows.astype(
            {name: "category" for name, kind in X.dtypes.items() if kind == "category"}
        )
    series = {role: _series(rows, name) for role, name in columns.items()}
    for role, values in series.items():
        values.name = _name(roles[role])
    if sample.weights is not None:
        series["sample_weight"] = sample.weights
    return Collected(rows[features], roles | series, sample.notes)


def _name(given: Any) -> Hashable:
    if isinstance(given, str | int):
        return given
    if nw.dependencies.is_polars_lazyframe(given):
        return str(given.collect_schema().names()[0])
    name = getattr(given, "name", None)
    return name if isinstance(name, str | int) else None


def _series(rows: Any, name: Any) -> Any:
    if name is None:
        return None
    return rows[name] if isinstance(rows, pd.DataFrame) else rows[name].to_pandas()


def _block(rows: Any, y: Any, groups: Any) -> Block:
    return Block(rows, _series(rows, y), _series(rows, groups))


def _with_dask_series(X: Any, name: str, given: Any) -> Any:
    import dask
    import dask.dataframe as dd

    if not isinstance(given, dd.Series):
        raise InputError(
            f"Beside a Dask data frame, `{name.strip('_')}` must be the name of one of its "
            f"columns or a Dask series, not a {type(given).__name__}."
        )
    # `assign` would align them by an index, which starts again in each file of a folder.
    compute: Any = dask.compute  # type: ignore[attr-defined]
    both = X[X.columns[0]], given
    lengths, given_lengths = map(list, compute(*(series.map_partitions(len) for series in both)))
    _check_length(name, sum(given_lengths), sum(lengths))
    if given_lengths != lengths:
        given = _cut_again(given, given_lengths, lengths)
    return X.map_partitions(_with_values, given, name, align_dataframes=False)


def _with_values(rows: pd.DataFrame, values: pd.Series, name: str) -> pd.DataFrame:
    return rows.assign(**{name: values.set_axis(rows.index)})


def _cut_again(series: Any, lengths: list[int], new_lengths: list[int]) -> Any:
    """A Dask series whose partitions have these lengths, in partitions of the new ones."""
    import dask
    import dask.dataframe as dd

    join: Any = dask.delayed(pd.concat)  # type: ignore[attr-defined]
    old = list(zip(series.to_delayed(), pairwise([0, *accumulate(lengths)]), strict=True))
    parts = []
    for start, stop in pairwise([0, *accumulate(new_lengths)]):
        pieces = [
            part.iloc[max(start - first, 0) : stop - first]
            for part, (first, last) in old
            if first <= stop and start <= last
        ]
        parts.append(join(pieces))
    return dd.from_delayed(parts, meta=series.head(0, compute=False), verify_meta=False)


def _check_length(name: str, length: int, n_rows: int) -> None:
    if length != n_rows:
        raise InputError(
            f"`{name.strip('_')}` has {length:,} rows, and X has {n_rows:,}. They are paired by "
            "position, so give one value for each row of X."
        )


def _with_polars_series(X: Any, name: str, given: Any) -> Any:
    polars = nw.dependencies.get_polars()
    if isinstance(given, polars.Expr | polars.Series):
        return X.with_columns(given.alias(name))
    if not isinstance(given, polars.LazyFrame) or given.collect_schema().len() != 1:
        raise InputError(
            f"Beside a lazy frame, `{name.strip('_')}` must be the name of one of its columns, "
            f"an expression, a series or a lazy frame of one column, not a {type(given).__name__}."
        )
    _check_length(name, *(frame.select(polars.len()).collect().item() for frame in (given, X)))
    return polars.concat([X, given.select(polars.first().alias(name))], how="horizontal")


def _read_dask(X: Any, y: Any, groups: Any, rule: Rule) -> Pool:
    """Each partition is reduced where it lies, so only the last pool leaves a cluster."""
    import dask

    delayed: Any = dask.delayed  # type: ignore[attr-defined]
    reduce = delayed(partial(_partition_pool, y, groups, rule))
    pools = [reduce(part, number) for number, part in enumerate(X.to_delayed())]
    while True:
        some = slices(len(pools), _POOLS_PER_MERGE)
        pools = [delayed(partial(merge, rule))(*pools[span]) for span in some]
        if len(pools) == 1:
            pool: Pool = pools[0].compute()
            return pool


def _partition_pool(y: Any, groups: Any, rule: Rule, rows: pd.DataFrame, number: int) -> Pool:
    return pool_of(_block(rows, y, groups), number * _POSITIONS_PER_PARTITION, rule)


def _read_polars(X: Any, y: Any, groups: Any, rule: Rule) -> Pool:
    if not hasattr(X, "collect_batches"):
        raise InputError("A lazy frame needs polars 1.34 or later. Upgrade it, or call collect().")
    n_rows = max(_CELLS_PER_BATCH // X.collect_schema().len(), 1)
    batches: Iterator[Any] = X.collect_batches(chunk_size=n_rows)
    return gather((_block(rows, y, groups) for rows in batches), rule)
