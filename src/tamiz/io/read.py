"""Open a file of any supported format as a table."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import pandas as pd

from tamiz.data.frames import NamedSparse
from tamiz.io import h5ad, libsvm, parquet
from tamiz.io.arff import read_arff
from tamiz.io.base import (
    Contents,
    ReadOptions,
    Sampling,
    Stream,
    TooLargeError,
    check_unique,
    match_each,
    namesakes,
    split_names,
)
from tamiz.io.csv import CsvStream, read_delimited, without_skipped
from tamiz.io.excel import read_excel
from tamiz.io.expression import transposed, with_labels, without_annotations
from tamiz.io.header import tell_apart, warn_of_odd_rows
from tamiz.io.infer import interpret
from tamiz.io.input import InputFile, as_utf8
from tamiz.io.kinds import Kind, as_known
from tamiz.io.sentinels import warn_of_sentinels
from tamiz.io.source import Source
from tamiz.io.statistical import read_statistical, statistical_format
from tamiz.utils.capture import as_notes, recording_warnings
from tamiz.utils.errors import InputError, check_count, listing, warn

_SPARSE_FORMATS = ("LIBSVM", "AnnData")
_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ARFF_START = re.compile(rb"(?:\s|%.*\n)*+(?:@(?:relation|attribute)\s|%.*\Z)", re.IGNORECASE)
_OTHER_FORMATS = {
    "JSON": re.compile(rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:'),
    "HTML or XML": re.compile(rb"\s*<(\?xml|!doctype|html|table)[\s>]", re.IGNORECASE),
}


class Reader:
    """A file or a folder, whose format is known by what it holds: standard input has no suffix."""

    def __init__(self, path: str | os.PathLike[str], options: ReadOptions) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"Expected the path of a file, not a {type(path).__name__}.")
        self.path, self.options = os.fspath(path), options
        self._folder = os.path.abspath(os.path.expanduser(self.path))
        is_folder = self.path != "-" and os.path.isdir(self._folder)
        self._file: Any = None if is_folder else InputFile(self.path)
        self.format = "Parquet" if is_folder else self._format()
        if options.sheet is not None and self.format != "Excel":
            raise InputError(f"`sheet` is for Excel workbooks, and {self.path} is not one.")
        is_typed = self.format in ("Parquet", "Stata", "SAS", "SPSS", "AnnData")
        if is_typed and (any(options.skipped) or not options.header):
            raise InputError(f"`skip_rows` and `header=False` do not apply to {self.format} files.")
        if self.format in _SPARSE_FORMATS and (options.transpose or options.labels):
            raise InputError(f"`transpose` and `labels` do not apply to {self.format} files.")

    def _format(self) -> str:
        opening, options = self._file.opening, self.options
        if opening.startswith(_WORKBOOK_MARKS):
            return "Excel"
        if opening.startswith(parquet.MARK):
            return "Parquet"
        if opening.startswith(h5ad.MARK):
            return "AnnData"
        if program := statistical_format(opening):
            return program
        with suppress(LookupError, UnicodeError):  # The reader names an unknown encoding.
            opening = opening.decode(options.encoding or "utf-8", "replace").encode()
        text = without_skipped(as_utf8(opening.replace(b"\0", b""), None), options)
        for name, start in _OTHER_FORMATS.items():
            if start.match(text):
                raise InputError(
                    f"{self.path} holds {name}. Save it as CSV, ARFF, Parquet or .xlsx."
                )
        name = self.path.lower().removesuffix(".gz")
        if name.endswith(".arff") or _ARFF_START.match(text):
            return "ARFF"
        is_libsvm = name.endswith(libsvm.SUFFIXES) or (not options.sep and libsvm.is_libsvm(text))
        return "LIBSVM" if is_libsvm else "CSV"

    def _parquet(self) -> parquet.ParquetStream:
        file = self._file
        return parquet.ParquetStream(
            self._folder if file is None else file.plain_path or file.read()
        )

    def _file_contents(self) -> Contents:
        file, options = self._file, self.options
        if self.format == "CSV":
            return read_delimited(file, options)
        if self.format == "Parquet":
            return self._parquet().whole()
        if self.format == "Excel":
            return read_excel(file.read(), options)
        if self.format == "AnnData":
            return h5ad.read_h5ad(file)
        if self.format in ("Stata", "SAS", "SPSS"):
            return read_statistical(file.read(), self.format, options)
        text = without_skipped(as_utf8(file.read(), options.encoding), options)
        return (
            read_arff(text.decode(), options) if self.format == "ARFF" else libsvm.read_libsvm(text)
        )

    def whole(self) -> Contents:
        contents, options = tell_apart(self._file_contents()), self.options
        if options.labels is None:
            return transposed(contents, options) if options.transpose else contents
        labels = self._labels(options.labels)
        if options.transpose:
            contents = transposed(without_annotations(contents, labels), options)
        return with_labels(contents, labels, options.labels)

    def _labels(self, path: str) -> Contents:
        options = self.options
        alike = ReadOptions(encoding=options.encoding, na=options.na, not_na=options.not_na)
        try:
            reader = Reader(path, alike)
            if reader.format in _SPARSE_FORMATS:
                raise InputError(f"The labels cannot come from {reader.format} files.")
            return reader.whole()
        except InputError as error:
            raise InputError(f"In the labels file {path}: {error}") from error

    @property
    def can_stream(self) -> bool:
        is_reshaped = self.options.transpose or self.options.labels is not None
        return self.format in ("CSV", "Parquet") and not is_reshaped

    def stream(self) -> Stream:
        return CsvStream(self._file, self.options) if self.format == "CSV" else self._parquet()

    def whole_or_stream(self) -> Contents | Stream:
        """The whole table if it fits in memory."""
        try:
            return self.whole()
        except TooLargeError:
            if not self.can_stream:
                raise
        return self.stream()

    def source(
        self, contents: Contents, wanted: list[int], known: Mapping[str, Kind] | None = None
    ) -> Source:
        names = contents.names
        marked = set(match_each(self.options.nominal, set(names.values())))
        matrix = contents.matrix
        if matrix is not None:
            features = [at for at in wanted if at < matrix.shape[1]]
            wanted = wanted[len(features) :]
            taken = matrix if len(features) == matrix.shape[1] else matrix[:, features]
            named = NamedSparse.of(taken, [names[at] for at in features])
            contents = replace(contents, matrix=named)
        nominal = {column for column in wanted if names[column] in marked}
        kinds = {at: known[names[at]] for at in wanted if names[at] in known} if known else {}
        frame = interpret(contents, wanted, nominal, self.options, kinds)
        return Source(self.path, frame, contents, self.options)

    def blocks(
        self,
        table: Contents | Stream,
        names: Sequence[str],
        carry: Sequence[str],
        known: Mapping[str, Kind],
        when: str,
    ) -> Iterator[Source]:
        """Every row, with the `names` read as the kinds that they had `when` they were `known`."""
        if isinstance(table, Contents) and self.format == "LIBSVM":
            table = libsvm.with_features(table, names)
        first = first_rows(table)
        wanted = wanted_columns(first, self.options, names)
        columns = [at for at, name in first.names.items() if name in carry]
        columns = list(dict.fromkeys(wanted + columns))
        if not isinstance(table, Contents):
            blocks: Iterable[Contents] = table.blocks(columns)
        else:
            blocks = [table] if table.matrix is None else libsvm.dense_blocks(table, columns)
        known = dict(known)
        for contents in blocks:
            source = self.source(replace(contents, notes=list(contents.notes)), wanted, known)
            source.frame = as_known(source.frame, known, when)
            yield source
            for name, kind in source.kinds(source.frame).items():
                if name not in known or kind.day_first is not None:
                    known[name] = kind


def first_rows(table: Contents | Stream) -> Contents:
    return table if isinstance(table, Contents) else table.first


def read_file(
    path: str | os.PathLike[str],
    options: ReadOptions | None = None,
    columns: Collection[str] | None = None,
    sampling: Sampling | None = None,
) -> Source:
    """Read a file, a folder of Parquet files, or standard input for ``-``.

    With `columns`, only those are read, by their exact names, and the others are not checked.
    """
    reader = Reader(path, options or ReadOptions())
    options, sampling = reader.options, sampling or Sampling()
    table: Contents | Stream
    if options.sample is not None and reader.can_stream:
        table = reader.stream()
    else:
        table = reader.whole_or_stream() if sampling.when_needed else reader.whole()
    first = first_rows(table)
    wanted = wanted_columns(first, options, columns)
    sampling = sampling.among(set(first.names.values()))
    if isinstance(table, Contents) and options.sample is None:
        source = reader.source(table, wanted)
    else:
        from tamiz.io.sample import sample_source, sample_stream  # They import scikit-learn.

        if isinstance(table, Contents):
            source = reader.source(table, wanted)
            sample_source(source, sampling)
        else:
            positions = {first.names[column]: column for column in wanted}
            read = partial(reader.source, wanted=wanted)
            source = sample_stream(table, positions, options, sampling, read)
    if not isinstance(table, Contents) or table.matrix is not None or options.sample is not None:
        source.read_again = partial(_read_again, reader, table, source)
    if columns is None:
        warn_of_sentinels(source.frame)
        if not (first.typed or first.literal or options.transpose or options.labels):
            warn_of_odd_rows(source.frame, options, source.place)
    return source


def _read_again(
    reader: Reader,
    table: Contents | Stream,
    sample: Source,
    names: Sequence[str],
    carry: Sequence[str],
) -> Iterator[Source]:
    return reader.blocks(table, names, carry, sample.kinds(names), "in the sample")


def wanted_columns(
    contents: Contents, options: ReadOptions, columns: Collection[str] | None
) -> list[int]:
    known = dict.fromkeys(contents.names.values())
    if missing := [name for name in columns or () if name not in known]:
        check_unique(missing[0], known)
        raise InputError(f"The file has no column {listing(missing)}. It has {listing(known)}.")
    if columns is None:
        columns = [name for at, name in contents.names.items() if at not in contents.hidden]
    listed = split_names(options.ignore, known)
    ignored = [found for name in listed for found in namesakes(name, known) or [name]]
    asked = set(columns).difference(match_each(ignored, known))
    wanted = [column for column, name in contents.names.items() if name in asked]
    if not wanted:
        raise InputError("No column is left to read. Check `ignore`.")
    for column in wanted:
        if column in contents.faults:
            raise InputError(contents.faults[column])
    return wanted


def read_table(
    path: str | os.PathLike[str],
    target: str | Sequence[str] | Literal[False] | None = None,
    *,
    sheet: str | int | None = None,
    encoding: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    na: Sequence[str] = (),
    skip_rows: int | str = 0,
    header: bool = True,
    nominal: Sequence[str] = (),
    ignore: Sequence[str] = (),
    ignore_case: bool = False,
    date_format: str | None = None,
    weight_column: str | None = None,
    not_na: Sequence[str] = (),
    transpose: bool = False,
    labels: str | os.PathLike[str] | None = None,
    sample: int | None = None,
    groups: str | None = None,
    random_state: int = 0,
    text_as_na: bool = False,
    event: str | None = None,
) -> tuple[Any, Any]:
    """Read a file as features and a target.

    The formats are CSV, TSV, ARFF, Parquet, Excel, LIBSVM, Stata, SAS, SPSS and AnnData. The last
    needs the package anndata; its `target` is a column of ``obs``.

    Parameters
    ----------
    path : str or path
        The file, which may be gzipped; a folder of Parquet files; or ``"-"`` for standard input.
    target : str, list of str or False, optional
        The column to predict, or several. The last one, unless named. With False, `X` has all, and
        `y` is None.
    sheet : str or int, optional
        A workbook's sheet, by name or counted from 1. The first with data, unless given.
    encoding : str, optional
        The encoding of a text file that is not UTF-8.
    sep : str, optional
        The separator, ``"tab"`` or ``"space"`` (runs of spaces and tabs). Those two, commas,
        semicolons and bars need none.
    decimal, thousands : str, optional
        The marks in numbers. Either settles what ``1,234`` means.
    na : list of str
        What marks a missing value, besides an empty cell, NA, N/A, NaN, #N/A and ``?``.
    skip_rows : int or str
        How many lines, or rows of a sheet, to skip at the top. Or which to skip, counted from 1,
        as ranges: ``"2-2,40-42"``.
    header : bool
        If false, the first row is data, and the columns are ``column1``, ``column2`` and so on.
    nominal : list of str
        Columns to read as labels, whatever they look like.
    ignore : list of str
        Columns to leave out, unchecked.
    ignore_case : bool
        Merge labels that differ only in letter case.
    date_format : str, optional
        How dates are written, such as ``"%d/%m/%Y"``.
    weight_column : str, optional
        Put an ARFF file's row weights in `X` under this name. Take them out again with
        ``sample_weight=X.pop(name)``. A file without weights gives ones. A `sample` of such a file
        then has more rows of its rare classes, and weights that restore their shares.
    not_na : list of str
        Which of those usual markers are labels. NA is one anyway beside other two-letter codes.
    transpose : bool
        The file's rows are the features, named by its first column, and its columns the samples.
    labels : str or path, optional
        A second file, with the target and other columns. Its rows are matched to the table's by
        the samples' names.
    sample : int, optional
        Read only a sample of this many rows, with some of every class and none that lacks
        a target. A CSV or Parquet table may then be larger than memory.
    groups : str, optional
        A column whose groups the sample keeps whole. It stays in `X`. By default, one that plainly
        names subjects.
    random_state : int
        The seed of the sample.
    text_as_na : bool
        In columns of numbers or dates, read any other text as a missing value.
    event : str, optional
        For survival: the column that says whether the `target`, a time, ended in the event.
        ``"status=2"`` also says which value does.

    Returns
    -------
    X : DataFrame or sparse matrix
        ``X.attrs["notes"]`` lists what was skipped or converted, and the warnings; `report` shows
        them. A LIBSVM file gives a SciPy sparse matrix, whose feature with the index 7 is named
        ``x7`` in ``X.columns``. So does a sparse AnnData file, with its ``var_names``.
    y : Series, DataFrame or structured array
        Missing values in the target are kept. Several targets give a frame, and an `event` an array
        of the event and the time, as scikit-survival takes it.

    Examples
    --------
    >>> import pathlib, tempfile, tamiz
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "wine.csv")
    ...     _ = path.write_text("acid;colour;good\\n3,25;red;yes\\n2,9;white;no\\n")
    ...     X, y = tamiz.read_table(path)
    >>> X["acid"].tolist(), y.name
    ([3.25, 2.9], 'good')
    """
    options = ReadOptions(
        sheet=sheet,
        encoding=encoding,
        sep=sep,
        decimal=decimal,
        thousands=thousands,
        na=na,
        skip_rows=skip_rows,
        header=header,
        nominal=nominal,
        ignore=ignore,
        ignore_case=ignore_case,
        date_format=date_format,
        not_na=not_na,
        transpose=transpose,
        labels=None if labels is None else os.fspath(labels),
        sample=sample,
        text_as_na=text_as_na,
    )
    check_count("random_state", random_state, least=0)
    sampling = Sampling(
        target or None, groups, None, random_state, target is not False,
        weighted=weight_column is not None, event=event,
    )  # fmt: skip
    with recording_warnings() as warned:
        source = read_file(path, options, sampling=sampling)
        names, y = ([], None) if target is False else source.outcome(target, event)
    X = source.features(names)
    if source.matrix is not None and weight_column is not None:
        raise InputError("A sparse file has no row weights. Leave out `weight_column`.")
    if weight_column is not None:
        if weight_column in source.frame:
            raise InputError(f"weight_column={weight_column!r} is taken. Choose a new name.")
        weights = source.class_weights if source.weights is None else source.weights
        column = pd.Series(1.0 if weights is None else weights, X.index, name=weight_column)
        X = pd.concat([X, column], axis=1)
    elif source.weights is not None:
        warn(
            "The file has row weights, which X and y do not hold. Read it with "
            "weight_column='weight', and fit with sample_weight=X.pop('weight')."
        )
    X.attrs = {"notes": [*source.notes, *dict.fromkeys(as_notes(warned))]}
    return X, y
