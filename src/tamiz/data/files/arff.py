"""Read Weka's ARFF format: dense and sparse rows, row weights, dates and strings."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tamiz.data.files.arff_header import Attribute, parse_attribute
from tamiz.data.files.arff_syntax import (
    ArffSyntaxError,
    pieces,
    split_at_commas,
    split_at_spaces,
    unquote,
)
from tamiz.data.files.contents import Contents, Place
from tamiz.data.files.dates import parse_dates
from tamiz.data.files.limits import check_cells
from tamiz.data.files.options import ReadOptions
from tamiz.support.errors import InputError

_NEEDS_CARE = re.compile(r"""['"%{}\s]""")
_SPARSE_ENTRY = re.compile(r"([0-9]{1,12})\s+(.+)")


def read_arff(text: str, options: ReadOptions) -> Contents:
    numbered = enumerate(map(str.strip, text.split("\n")), 1)
    lines = ((n, line) for n, line in numbered if line and line[0] != "%")
    attributes = _read_header(lines)
    rows = list(lines)
    if not rows or not attributes:
        raise InputError("The ARFF file needs @attribute lines, then @data, then rows of data.")
    check_cells(len(rows), len(attributes))
    words, weights = _read_rows(rows, attributes)

    def original(columns: Sequence[int]) -> pd.DataFrame:
        return pd.DataFrame({c: _unquoted(words[:, c]) for c in columns}, dtype=object).fillna("")

    contents = Contents(
        frame=None,
        names=dict(enumerate(attribute.name for attribute in attributes)),
        original=original,
        place=lambda row: Place("line", rows[row][0]),
        weights=weights if (weights != 1).any() else None,
        literal=True,
    )
    contents.frame = _typed(words, attributes, contents, options.na)
    return contents


@contextmanager
def _on_line(number: int) -> Iterator[None]:
    try:
        yield
    except ArffSyntaxError as error:
        raise InputError(f"Line {number} is not valid ARFF: {error}. Mend that line.") from error


def _read_header(lines: Iterator[tuple[int, str]]) -> list[Attribute]:
    attributes = []
    for number, line in lines:
        if re.match(r"@data\s*(%|$)", line, re.IGNORECASE):
            break
        if not line.lower().startswith("@relation"):
            with _on_line(number):
                attributes.append(parse_attribute(line))
    return attributes


def _read_rows(
    rows: list[tuple[int, str]], attributes: list[Attribute]
) -> tuple[NDArray[Any], NDArray[np.float64]]:
    """Each row's words, still quoted so that ``'?'`` differs from a gap, and its weight."""
    width = len(attributes)
    omitted = np.array([attribute.omitted for attribute in attributes], dtype=object)
    words = np.empty((len(rows), width), dtype=object)
    weights = np.ones(len(rows))
    for row, (number, line) in enumerate(rows):
        if not _NEEDS_CARE.search(line) and len(plain := line.split(",")) == width:
            words[row] = plain
            continue
        with _on_line(number):
            found, weights[row] = _without_weight(pieces(line))
            words[row] = _sparse(found, omitted) if found[:1] == ["{"] else _dense(found, width)
    return words, weights


def _without_weight(found: list[str]) -> tuple[list[str], float]:
    if found[-1] != "}" or "{" not in found[1:]:
        return found, 1.0
    brace = found.index("{", 1)
    written = "".join(found[brace + 1 : -1])
    weight = _number(written)
    if not 0 <= weight < np.inf:
        raise ArffSyntaxError(f"the row weight {written[:40]!r} is not a number of at least 0")
    return pieces("".join(found[:brace]).rstrip().removesuffix(",")), weight


def _dense(found: list[str], width: int) -> list[str]:
    values = split_at_commas(found)
    if len(values) == width + 1 and not values[-1]:
        values.pop()
    if len(values) < width and len(spaced := split_at_spaces(found)) == width:
        values = spaced
    if len(values) != width:
        raise ArffSyntaxError(f"it has {len(values):,} value(s) for {width:,} attributes")
    return values


def _sparse(found: list[str], omitted: NDArray[Any]) -> NDArray[Any]:
    if found[-1] != "}":
        raise ArffSyntaxError("the sparse row has no closing brace")
    values = omitted.copy()
    seen = set()
    for entry in filter(None, split_at_commas(found[1:-1])):
        pair = _SPARSE_ENTRY.fullmatch(entry)
        if not pair or (position := int(pair[1])) >= len(values) or position in seen:
            raise ArffSyntaxError(
                f"{entry[:40]!r} is not a new position from 0 to {len(values) - 1} and a value"
            )
        seen.add(position)
        values[position] = pair[2]
    return values


def _number(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        return np.nan


def _unquoted(words: NDArray[Any]) -> NDArray[Any]:
    """A column's values, with None for its gaps."""
    codes, distinct = pd.factorize(words)
    values = [None if word in ("?", "") else unquote(word) for word in distinct]
    column: NDArray[Any] = np.array(values, dtype=object)[codes]
    return column


def _typed(
    words: NDArray[Any], attributes: list[Attribute], contents: Contents, markers: Sequence[str]
) -> pd.DataFrame:
    columns = {}
    for column, attribute in enumerate(attributes):
        columns[column], bad = _column(words[:, column], attribute, markers)
        if bad is not None:
            expected = {"nominal": "one of its declared labels", "numeric": "a number"}
            contents.faults[column] = (
                f"Column {attribute.name!r} has {words[bad, column][:60]!r} on "
                f"{contents.place(bad)}, which is not "
                f"{expected.get(attribute.kind, f'a {attribute.kind} as declared')}. "
                "Mend the value or the declaration, or use --na if it marks a gap, or --ignore."
            )
    return pd.DataFrame(columns)


def _column(
    words: NDArray[Any], attribute: Attribute, markers: Sequence[str]
) -> tuple[Any, int | None]:
    """A column's values, and the first row whose word is not of the declared type."""
    if attribute.kind == "numeric":
        try:
            # Sparse rows are nearly all zeros, which need no parsing.
            numbers, written = np.zeros(len(words)), words != "0"
            numbers[written] = np.where(words[written] == "?", "nan", words[written])
            return numbers, None
        except ValueError:
            pass
    codes, distinct = pd.factorize(words)
    texts: list[str | None] = []
    for position, word in enumerate(distinct):
        try:
            text = unquote(word)
        except ArffSyntaxError:
            return words, int(np.argmax(codes == position))
        texts.append(None if word in ("?", "") or text in markers else text)
    values: Any = np.array(texts, dtype=object)
    if attribute.kind == "numeric":
        values = np.array([_number(text or "") for text in texts])
    elif attribute.kind == "date":
        values = parse_dates(texts, attribute.date_format)
    elif attribute.kind == "nominal":
        levels = pd.Index(attribute.levels, dtype=object)
        values = pd.Categorical.from_codes(levels.get_indexer(values), levels)
    is_bad = (pd.isna(values) & pd.notna(np.array(texts, dtype=object)))[codes]
    return values[codes], int(np.argmax(is_bad)) if is_bad.any() else None
