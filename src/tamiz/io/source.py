"""A file that has been read."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tamiz.io.base import Contents, Output, ReadOptions, event_column, listed_targets, match, tidy
from tamiz.io.infer import are_truth_values, label_order
from tamiz.io.kinds import Kind, kind_of
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.errors import InputError, listing, warn

# A leading zero or a sixteenth digit would be lost in a number.
_CODE = r"[-+]?(?:0[0-9]+|[0-9]{16,})"
_WHOLE = r"-?[0-9]{1,15}"
_FEW_VALUES = 20


class Source:
    """A file's table, or a sample of its rows, which remembers how the file spelled its values.

    Attributes
    ----------
    frame : DataFrame
        Numbers, dates, durations, text, and categories for declared labels. Every name is a string.
    matrix : sparse matrix or None
        The features of a sparse file, with their names in `columns`. They are not in `frame`.
    annotations : list of str
        The columns of `frame` that come from AnnData's `obs`, and are no features.
    weights : ndarray or None
        The row weights of an ARFF file that has any.
    class_weights : ndarray or None
        For a sample with extra rows of rare classes, row weights that restore the table's mix.
    notes : list of str
        What was skipped or converted.
    read_again : callable or None
        For a table that is not all in `frame`: gives some columns of every row, block by block.
    """

    def __init__(
        self, path: str, frame: pd.DataFrame, contents: Contents, options: ReadOptions
    ) -> None:
        self._contents = contents
        self._columns = {contents.names[column]: column for column in frame.columns}
        self._rows: Any = slice(None)
        self.path = path
        self.options = options
        self.frame = frame.set_axis(list(self._columns), axis=1)
        self.matrix = contents.matrix
        self.annotations = [
            name for name, column in self._columns.items() if column in contents.annotations
        ]
        self.weights = contents.weights
        self.class_weights: Floats | None = None
        self.notes = contents.notes
        self.place = contents.place
        self.read_again: Callable[[Sequence[str], Sequence[str]], Iterator[Source]] | None = None

    @cached_property
    def names(self) -> dict[str, int]:
        """The position of each of the file's columns, ignored ones too."""
        return {name: column for column, name in self._contents.names.items()}

    def find(self, name: object) -> str:
        """The column that a user means by a name."""
        found = match(name, self.names)
        if self.matrix is not None and found in self.matrix.columns:
            raise InputError(f"Column {found!r} of a sparse file can only be a feature.")
        if found not in self._columns:
            is_hidden = self.names[found] in self._contents.hidden
            cause = "it holds the rows' names" if is_hidden else "`ignore` leaves it out"
            raise InputError(f"Column {found!r} is needed, but {cause}.")
        return found

    def target(self, name: object = None) -> str:
        """The column to predict: the last, unless one is named."""
        if len(self._columns) < 2 and self.matrix is None:
            raise InputError(
                f"The table has the one column {next(iter(self._columns))[:60]!r}, and needs a "
                "target and a feature. Check `sep` (such as `sep='space'`) and `ignore`."
            )
        if name is None and self._contents.annotations and len(self.annotations) != 1:
            raise InputError(
                "Name the column of obs to predict with `target`. It has "
                f"{listing(self.annotations, 20) or 'none'}."
            )
        if name is None:
            return str(self.frame.columns[-1])
        return self.find(name)

    def outcome(
        self, target: object, event: str | None, task: str | None = None
    ) -> tuple[list[str], Any]:
        """The columns to predict, and `y` of them: a series, a frame, or a survival array."""
        names = list(dict.fromkeys(map(self.target, listed_targets(target, self.names))))
        if event is not None:
            if len(names) != 1:
                raise InputError("With `event`, name the one column of the times as the `target`.")
            names.append(self.find(event_column(event, self.names)[0]))
        else:
            for name in (names := names or [self.target()]):
                self.keep_spelling(name, task)
        return names, self.y_in(self.frame, names, event)

    def y_in(self, frame: pd.DataFrame, names: list[str], event: str | None) -> Any:
        """`y` of the `outcome`'s columns, in this file's frame or in one like it."""
        if event is None:
            return frame[names if len(names) > 1 else names[0]]
        from tamiz.data.targets.survival import Survival  # It imports scikit-learn.

        value = event_column(event, self.names)[1]
        return Survival.of(frame[names[0]], frame[names[1]], value).labels

    def features(self, without: Collection[str]) -> Any:
        """A frame of the other columns, or a sparse file's matrix."""
        if self.matrix is not None:
            return self.matrix
        return self.frame.drop(columns=[*without, *self.annotations])

    def keep_spelling(self, target: str, task: str | None = None) -> None:
        """Make labels of a target's numbers if they are classes, such as ``1.1`` and ``1.10``."""
        values, column = self.frame[target], self._columns[target]
        if task == "regression" or values.dtype.kind not in "iuf":
            return
        is_whole = values.dtype.kind != "f" or not (values.dropna() % 1).any()
        if is_whole and column not in self._contents.padded:
            return
        n_values = values.nunique()
        if task is None and n_values > _FEW_VALUES:
            return
        spelled = self._contents.original([column])[column].iloc[self._rows]
        if spelled.dtype != object:
            return
        words = spelled.map(tidy).set_axis(values.index).where(values.notna())
        labels = sorted(words.dropna().unique(), key=label_order)
        if task == "classification" or len(labels) > n_values <= 2:
            self.frame[target] = words.astype(pd.CategoricalDtype(labels))
        elif len(labels) > n_values:
            first, second = max(words.groupby(values).unique(), key=len)[:2]
            warn(
                f"The target {target!r} is read as numbers, so {first!r} and {second!r} are one "
                f"value. If they are two classes, use `nominal={target!r}`."
            )

    def keep_rows(self, rows: Ints) -> None:
        """Reduce the table to a sample of its rows."""
        self._rows, self.frame = rows, self.frame.iloc[rows].reset_index(drop=True)
        self.weights = None if self.weights is None else self.weights[rows]
        self.matrix = None if self.matrix is None else self.matrix.take_rows(rows)

    def kinds(self, names: Iterable[str]) -> dict[str, Kind]:
        """What each of some columns holds, unless it is empty."""
        return {
            name: kind_of(self.frame[name], self._contents.day_first.get(self._columns[name]))
            for name in names
            if name in self._columns and self.frame[name].count()
        }

    def blocks(self, names: Sequence[str], carry: Sequence[str] = ()) -> Iterator["Source"]:
        """Every row of the file, with at least these columns."""
        return iter([self]) if self.read_again is None else self.read_again(names, carry)

    def output(self, names: Sequence[str], as_text: bool = False) -> Output:
        """Some columns of a block, ready for any format, or only for CSV if `as_text`."""
        contents = self._contents
        original = contents.original([self.names[name] for name in names]).set_axis(names, axis=1)
        spelled = original.loc[:, (original.dtypes == np.dtype(object)).to_numpy()]
        values = dict(original.items())
        for name in () if as_text else spelled:
            if name in self._columns:
                values[name] = _storable(self.frame[name], spelled[name], contents.literal)
            else:
                values[name] = _unread(spelled[name])
        return Output(pd.DataFrame(values), dict(spelled.items()), self.weights, contents.sep)


def _unread(spelled: pd.Series) -> pd.Series:
    """A column that is only passed through: as text, unless it is plain whole numbers."""
    words = spelled[spelled != ""].map(tidy).astype(str)
    if words.str.fullmatch(_WHOLE).all() and not words.str.fullmatch(_CODE).any():
        return words.astype(np.int64).astype("Int64").reindex(spelled.index)
    return words.reindex(spelled.index)


def _storable(values: pd.Series, spelled: pd.Series, literal: bool) -> pd.Series:
    """A column for a format that has types: as it was read, unless that loses something."""
    if values.dtype.kind in "Mm":
        return values
    text = (spelled if literal else spelled.map(tidy)).where(values.notna())
    words = text.dropna().astype(str)
    if not literal and are_truth_values(words.unique()):
        return (words.str.lower() == "true").astype("boolean").reindex(text.index)
    if isinstance(values.dtype, pd.CategoricalDtype):
        levels = dict.fromkeys([*values.cat.categories, *words])
        return text.astype(pd.CategoricalDtype(list(levels)))
    if values.dtype.kind not in "iuf":
        return text if values.dtype.kind == "O" else values
    if words.str.fullmatch(_CODE).any():
        return text
    # Missing values do not make decimals of whole numbers.
    is_whole = len(words) and words.str.fullmatch(_WHOLE).all()
    return values.astype("Int64") if is_whole and values.hasnans else values
