"""Cut CSV text into records, and find the separator that does so evenly."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from tamiz.io.header import SAMPLE_ROWS
from tamiz.io.numbers import is_number
from tamiz.utils.errors import InputError

# On a tie the comma loses, because it also occurs inside numbers and sentences.
_SEPARATORS = "\t;|,"
_SAMPLE_BYTES = 1 << 18
_QUOTED_OR_TAB = re.compile(rb'("[^"\n]*")|\t')
_RUN_OF_NUMBERS = re.compile(r" *[-+.0-9eE]+(  +[-+.0-9eE]+| [-+.0-9eE]+ [-+.0-9eE]+).*")


class Record(NamedTuple):
    cells: list[str]
    line: int
    start: int
    end: int

    @property
    def is_empty(self) -> bool:
        return not any(map(str.strip, self.cells))


def records(text: bytes, sep: str, start: int = 0, first_line: int = 1) -> Iterator[Record]:
    """The records from an offset on. One spans several lines where a quoted cell does."""
    end = start

    def lines() -> Iterator[str]:
        nonlocal end
        while end < len(text):
            begin, end = end, text.find(b"\n", end) + 1 or len(text)
            yield text[begin:end].decode()

    csv.field_size_limit(2**31 - 1)
    reader = csv.reader(lines(), delimiter=sep, skipinitialspace=True)
    line = first_line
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


def _agreement(sample: list[Record]) -> float:
    return usual_width(sample)[1] / max(len(sample), 1)


def find_separator(text: bytes) -> str:
    """The separator that cuts the largest share of the first records into equally many cells."""
    opening = text[: text.find(b"\n", 4 * _SAMPLE_BYTES) + 1 or len(text)]
    present = [sep for sep in _SEPARATORS if sep.encode() in opening] or [","]
    if len(present) == 1 and b" " not in opening:
        return present[0]
    samples = {sep: first_records(text, sep) for sep in present}
    best = max(samples, key=lambda sep: _agreement(samples[sep]))
    by_blanks = first_records(blanks_as_spaces(opening), " ")
    return " " if _is_cut_by_blanks(by_blanks, samples[best], best) else best


def _is_cut_by_blanks(sample: list[Record], rival: list[Record], sep: str) -> bool:
    """Whether spaces separate the cells. They occur inside cells too, so the test is strict."""
    width, agreement = usual_width(sample)[0], _agreement(sample)
    if agreement < max(_agreement(rival), 0.5):
        return False
    cells = [cell for record in sample[1:] for cell in record.cells]
    n_numbers = sum(is_number(cell) and cell[-1] != "," for cell in cells)
    if _agreement(rival) < 0.5:
        # R writes no name over the row names.
        has_header = len(sample[0].cells) == width or 2 <= len(sample[0].cells) == width - 1
        return has_header or (width > 2 and n_numbers >= len(sample) - 1)
    if sep not in "\t," or 2 * n_numbers <= len(cells) or width <= usual_width(rival)[0]:
        return False
    has_runs = any(map(_RUN_OF_NUMBERS.fullmatch, rival[-1].cells))
    return (sep == "\t" and has_runs) or len(rival[0].cells) == 1 < width == len(sample[0].cells)


def blanks_as_spaces(text: bytes) -> bytes:
    """Text that is cut at runs of spaces and tabs, with spaces alone and none at a line's ends."""
    if b"\t" in text and b'"' in text:
        text = _QUOTED_OR_TAB.sub(lambda found: found[1] or b" ", text)
    else:
        text = text.replace(b"\t", b" ")
    return b"\n".join(line.strip(b" ") for line in text.split(b"\n"))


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


def end_of_whole_records(text: bytes, sep: str) -> int:
    """Where a block of whole lines can be cut, so that no quoted cell is cut with it."""
    if b'"' not in text or text.count(b'"') % 2 == 0:
        return len(text)
    # The odd quote may be an inch mark, which opens nothing.
    return max(record.start for record in records(text, sep))
