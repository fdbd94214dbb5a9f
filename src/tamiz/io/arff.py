"""Read and write Weka's ARFF format: dense and sparse rows, row weights, dates and strings."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tamiz.io.base import Contents, Output, Place, ReadOptions, check_cells, in_utc, spells
from tamiz.io.dates import parse_dates
from tamiz.io.infer import label_order
from tamiz.io.java_dates import parse_java_dates, unsupported_field
from tamiz.utils.errors import InputError

QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_PIECE = re.compile(rf"""{QUOTED}|[,{{}}%]|\s+|[^\s,{{}}%]+""")
_UNESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_ESCAPES = str.maketrans({"\\": r"\\", "'": r"\'", "\n": r"\n", "\r": r"\r", "\t": r"\t"})
_PLAIN = re.compile(r"""[^\s,{}%'"\\@]+""")

_ATTRIBUTE = re.compile(rf"@attribute\s+({QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)

_NEEDS_CARE = re.compile(r"""['"%{}\s]""")
_SPARSE_ENTRY = re.compile(r"([0-9]{1,12})\s+(.+)")


class ArffSyntaxError(Exception):
    """What is wrong with a line. The reader adds which line it is."""


def pieces(line: str) -> list[str]:
    """Cut a line into words, quoted words, spaces, commas and braces, up to any comment."""
    found = _PIECE.findall(line)
    if "%" in found:
        del found[found.index("%") :]
    while found and found[-1].isspace():
        found.pop()
    return found


def split_at_commas(found: list[str]) -> list[str]:
    values = [""]
    for piece in found:
        if piece == ",":
            values.append("")
        else:
            values[-1] += piece
    return [value.strip() for value in values]


def split_at_spaces(found: list[str]) -> list[str]:
    """Weka parts values at spaces as well as at commas."""
    return [piece for piece in found if piece != "," and not piece.isspace()]


def unquote(word: str) -> str:
    if not word.startswith(("'", '"')):
        return word
    if not re.fullmatch(QUOTED, word):
        raise ArffSyntaxError(f"the quotes of {word[:40]!r} do not match")
    return re.sub(r"\\(.)", lambda escape: _UNESCAPED.get(escape[1], escape[1]), word[1:-1])


def quote(text: str) -> str:
    is_plain = _PLAIN.fullmatch(text) and text != "?"
    return text if is_plain else f"'{text.translate(_ESCAPES)}'"


class Attribute(NamedTuple):
    name: str
    kind: str
    levels: tuple[str, ...] = ()
    date_pattern: str | None = None

    @property
    def omitted(self) -> str:
        """The value that a sparse row leaves out. A string or a date has none."""
        if self.kind == "numeric":
            return "0"
        return quote(self.levels[0]) if self.levels else "?"


def parse_attribute(line: str) -> Attribute:
    declared = _ATTRIBUTE.fullmatch(line)
    if not declared or not (found := pieces(declared[2])):
        raise ArffSyntaxError("expected '@attribute NAME TYPE' or '@data'")
    name, kind = unquote(declared[1]), found[0].lower()
    if kind == "{":
        return Attribute(name, "nominal", _levels(found))
    if kind in ("numeric", "real", "integer"):
        return Attribute(name, "numeric")
    if kind == "date" and (pattern := "".join(found[1:]).strip()):
        if field := unsupported_field(unquote(pattern)):
            raise ArffSyntaxError(f"{field!r} in the date pattern is not supported")
        return Attribute(name, kind, date_pattern=unquote(pattern))
    if kind in ("date", "string"):
        return Attribute(name, kind)
    raise ArffSyntaxError(
        f"the type {found[0][:40]!r} of {name!r} is not numeric, string, date or a list of "
        "labels in braces (a name with spaces needs quotes)"
    )


def _levels(found: list[str]) -> tuple[str, ...]:
    if "}" not in found:
        raise ArffSyntaxError("the list of labels has no closing brace")
    inside = found[1 : found.index("}")]
    words = split_at_commas(inside) if "," in inside else split_at_spaces(inside)
    return tuple(dict.fromkeys(unquote(word) for word in words if word))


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
    """Each row's words, and its weight. Quotes stay, so that ``'?'`` is no missing value."""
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
    """A column's values, with None for its missing values."""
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
                "Mend the value or the declaration, or use `na` if it marks a missing value, or "
                "`ignore`."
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
    elif attribute.date_pattern is not None:
        values = parse_java_dates(texts, attribute.date_pattern)
    elif attribute.kind == "date":
        values = parse_dates(texts, "ISO8601")
    elif attribute.kind == "nominal":
        levels = pd.Index(attribute.levels, dtype=object)
        values = pd.Categorical.from_codes(levels.get_indexer(values), levels)
    is_bad = (pd.isna(values) & pd.notna(np.array(texts, dtype=object)))[codes]
    return values[codes], int(np.argmax(is_bad)) if is_bad.any() else None


def arff_text(output: Output, relation: str) -> str:
    lines = [f"@relation {quote(relation)}", ""]
    columns = []
    for name, values in output.values.items():
        kind, words = _attribute(values, output.spelled.get(name))
        lines.append(f"@attribute {quote(str(name))} {kind}")
        columns.append(np.where(values.isna(), "?", np.array(words, object)).tolist())
    if output.weights is not None:
        columns.append([f"{{{weight}}}" for weight in output.weights.tolist()])
    return "\n".join([*lines, "", "@data", *map(",".join, zip(*columns, strict=True)), ""])


def _attribute(values: pd.Series, spelled: pd.Series | None) -> tuple[str, list[str]]:
    """A column's declared type, and its words. Those for missing values are of no account."""
    if values.dtype.kind == "M":
        moments = in_utc(values)
        stamps = np.datetime_as_string(moments.to_numpy()).tolist()
        if (moments.dt.microsecond > 0).any():
            return "date \"yyyy-MM-dd'T'HH:mm:ss.SSS\"", [stamp[:-3] for stamp in stamps]
        return "date", [stamp[:-7] for stamp in stamps]
    if values.dtype.kind == "m":
        values, spelled = values.dt.total_seconds(), None
    if values.dtype.kind == "b" and spelled is not None:
        first_spellings = spelled.str.strip().groupby(values).first()
        values = values.astype(object).map(first_spellings)
    texts = list(map(str, values.astype(object)))
    is_number = pd.api.types.is_numeric_dtype(values) and values.dtype.kind != "b"
    if spelled is not None and is_number:
        pairs = zip(map(str.strip, spelled), texts, strict=True)
        texts = [w if text != str(pd.NA) and spells(w, float(text)) else text for w, text in pairs]
    if is_number:
        return "numeric", [text.replace("inf", "Infinity") for text in texts]
    is_declared = isinstance(values.dtype, pd.CategoricalDtype)
    # In one order whatever the rows', since Weka wants the same header for training and testing.
    found = sorted(map(str, values.dropna().unique()), key=label_order)
    levels = values.cat.categories if is_declared else found
    words = list(map(quote, texts))
    if not is_declared and len(levels) == values.count():
        return "string", words
    return "{" + ",".join(quote(str(level)) for level in levels) + "}", words
