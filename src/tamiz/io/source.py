"""A file that has been read."""

import os
from collections.abc import Collection, Sequence
from functools import cached_property

import pandas as pd

from tamiz.io.base import Contents, Output, ReadOptions, match, tidy
from tamiz.io.infer import are_truth_values
from tamiz.io.write import check_output, write
from tamiz.utils.errors import InputError

# A leading zero or a sixteenth digit would be lost in a number.
_CODE = r"0[0-9]+|[0-9]{16,}"
_WHOLE = r"-?[0-9]{1,15}"


class Source:
    """A file's table, which remembers how the file spelled its values.

    Attributes
    ----------
    frame : DataFrame
        Numbers, dates, text, and categories for declared labels. Every name is a string.
    weights : ndarray or None
        The row weights of an ARFF file that has any.
    notes : list of str
        What was skipped or converted.
    """

    def __init__(
        self, path: str, frame: pd.DataFrame, contents: Contents, options: ReadOptions
    ) -> None:
        self._contents = contents
        self._columns = {contents.names[column]: column for column in frame.columns}
        self.path = path
        self.options = options
        self.frame = frame.set_axis(list(self._columns), axis=1)
        self.weights = contents.weights
        self.notes = contents.notes

    @cached_property
    def names(self) -> Collection[str]:
        """All of the file's columns, ignored ones too."""
        return dict.fromkeys(self._contents.names.values())

    def find(self, name: object) -> str:
        """The column that a user means by a name."""
        found = match(name, self.names)
        if found not in self._columns:
            raise InputError(f"Column {found!r} is needed, but `ignore` leaves it out.")
        return found

    def target(self, name: object = None) -> str:
        """The column to predict: the last, unless one is named."""
        if len(self._columns) < 2:
            raise InputError(
                f"The table has the one column {next(iter(self._columns))[:60]!r}, and needs a "
                "target and a feature. Check `sep` (such as `sep='space'`) and `ignore`."
            )
        return str(self.frame.columns[-1]) if name is None else self.find(name)

    def write(self, columns: Sequence[str], path: str | os.PathLike[str]) -> None:
        """Write all rows of some columns, with their values as the file had them."""
        check_output(path, self.path)
        names = list(dict.fromkeys(map(self.find, columns)))
        if not names:
            raise InputError(f"There is no column to write to {path}.")
        write(self.output(names), path)

    def output(self, names: Sequence[str]) -> Output:
        """All rows of some columns, ready for any format."""
        contents = self._contents
        original = contents.original([self._columns[name] for name in names])
        original = original.set_axis(names, axis=1)
        if contents.typed:
            return Output(original)
        values = {n: _storable(self.frame[n], original[n], contents.literal) for n in names}
        return Output(pd.DataFrame(values), original, self.weights, contents.sep)


def _storable(values: pd.Series, spelled: pd.Series, literal: bool) -> pd.Series:
    """A column for a format that has types: as it was read, unless that loses something."""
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
    # Gaps do not make decimals of whole numbers.
    is_whole = len(words) and words.str.fullmatch(_WHOLE).all()
    return values.astype("Int64") if is_whole and values.hasnans else values
