"""Walk delimited text one record at a time: to see how it begins, and to say where a fault is."""

import csv
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from tamiz.data.files.layout import SAMPLE_ROWS
from tamiz.support.errors import InputError

# On a tie the comma loses, because it also occurs inside numbers and sentences.
_SEPARATORS = "\t;|,"
_SAMPLE_BYTES = 1 << 18


class Record(NamedTuple):
    cells: list[str]
    line: int
    start: int
    end: int

    @property
    def is_empty(self) -> bool:
        return not any(map(str.strip, self.cells))


def records(text: bytes, sep: str, start: int = 0) -> Iterator[Record]:
    """The records from an offset on. One spans several lines where a quoted cell does."""
    end = start

    def lines() -> Iterator[str]:
        nonlocal end
        while end < len(text):
            begin, end = end, text.find(b"\n", end) + 1 or len(text)
            yield text[begin:end].decode()

    csv.field_size_limit(2**31 - 1)
    reader = csv.reader(lines(), delimiter=sep, skipinitialspace=True)
    line = first_line = text.count(b"\n", 0, start) + 1
    for cells in reader:
        yield Record(cells, line, start, end)
        line, start = first_line + reader.line_num, end


def first_records(text: bytes, sep: str) -> list[Record]:
    """Enough non-empty records to judge the file by: fewer where they are very long."""
    sample: list[Record] = []
    for record in islice((r for r in records(text, sep) if not r.is_empty), SAMPLE_ROWS):
        sample.append(record)
        if len(sample) > 4 and record.end - sample[-4].start > _SAMPLE_BYTES:
            break
    return sample


def usual_width(sample: list[Record]) -> tuple[int, int]:
    """The commonest number of cells, and how many records have it. Titles are outvoted."""
    widths = Counter(len(record.cells) for record in sample if len(record.cells) > 1)
    return widths.most_common(1)[0] if widths else (1, 0)


def find_separator(text: bytes) -> str:
    """The separator that cuts the largest share of the first records into equally many cells."""

    def agreement(sep: str) -> float:
        sample = first_records(text, sep)
        return usual_width(sample)[1] / max(len(sample), 1)

    present = [sep for sep in _SEPARATORS if sep.encode() in text[:_SAMPLE_BYTES]]
    return present[0] if len(present) == 1 else max(present, key=agreement, default=",")


def check_quotes(text: bytes, sep: str, record: Record) -> None:
    """Refuse a stray quote, which swallows the lines up to the next quote or the file's end."""
    span = text[record.start : record.end].decode()
    if span.count("\n") <= 1 and (record.end < len(text) or span.count('"') % 2 == 0):
        return
    try:
        list(csv.reader([span], delimiter=sep, skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise InputError(
            f"Line {record.line} opens a quote that is not closed where its cell ends. "
            'Close it, and write a quote inside a quoted cell as "".'
        ) from error
