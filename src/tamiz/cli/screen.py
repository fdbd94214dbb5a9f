"""Standard output, as tables or as one JSON object; and single lines on standard error."""

import io
import json
import math
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from tamiz.cli.flags import with_flags
from tamiz.utils.errors import InputError

# A file or a pipe has no edge at which to wrap.
_UNWRAPPED = 100_000
_MESSAGES = ("Note", "Warning", "Why")


class Screen:
    """Standard output: a command's tables, or with `--json` its `data`."""

    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self.data: dict[str, Any] = {}
        self.warnings: list[str] = []
        # Rich only lays the text out, since any write of its own could fail.
        terminal = Console()
        self._encoding = terminal.encoding
        self._console = Console(
            file=io.StringIO(),
            force_terminal=terminal.is_terminal,
            width=terminal.width if sys.stdout.isatty() else _UNWRAPPED,
            highlight=False,
        )
        self._is_blank = True
        self._failure: OSError | None = None

    @property
    def width(self) -> int:
        return self._console.width

    def warn(self, message: str) -> None:
        """Print a warning on standard error, once. The JSON's notes will have it too."""
        if message not in self.warnings:
            self.warnings.append(message)
            say(f"Warning: {message}")

    def facts(self, facts: Iterable[tuple[str, str]], title: str = "") -> None:
        """Print labelled lines. Those already seen as warnings on the same stream are left out."""
        table = Table.grid(Column(style="bold"), Column(overflow="fold"), padding=(0, 2))
        for label, text in facts:
            if text in self.warnings and (label == "Note" or _streams_are_one()):
                continue
            table.add_row(_text(label), _text(with_flags(text) if label in _MESSAGES else text))
        if table.row_count:
            self._print(title, table)

    def table(
        self, title: str, heads: Sequence[str], rows: Iterable[Sequence[object]], footer: str = ""
    ) -> None:
        """A head that starts with ``>`` marks a column of numbers."""
        cells = [list(map(_text, row)) for row in rows]
        columns = [
            Column(
                head.lstrip(">"),
                justify="right" if head[:1] == ">" else "left",
                overflow="fold",
                # Sentences give way first, so that a name stays whole and can be copied.
                no_wrap=at == 0 and all(row[0].cell_len < self.width / 3 for row in cells),
            )
            for at, head in enumerate(heads)
        ]
        table = Table(*columns, box=None, header_style="dim", padding=(0, 0, 0, 2))
        for row in cells:
            table.add_row(*row)
        self._print(title, table, footer)

    def code(self, title: str, line: str) -> None:
        """A line to be copied, which only the terminal may wrap."""
        self._print(title, _text(f"  {line}"))

    def finish(self) -> None:
        """Print the JSON. A failure to print is reported only now, when the files are written."""
        if self.as_json and self.data:
            if "notes" in self.data:
                notes = dict.fromkeys([*self.data["notes"], *self.warnings])
                self.data["notes"] = list(map(with_flags, notes))
            self._send(json.dumps(_as_json(self.data), indent=2, allow_nan=False))
        if self._failure is not None and not isinstance(self._failure, BrokenPipeError):
            raise InputError(f"Cannot write to standard output: {self._failure.strerror}.")

    def _send(self, text: str) -> None:
        self._failure = self._failure or _write(text, sys.stdout)

    def _print(self, title: str, body: Table | Text, footer: str = "") -> None:
        if self.as_json:
            return
        with self._console.capture() as captured:
            if not self._is_blank:
                self._console.line()
            if title:
                self._console.print(_text(title), style="bold")
            self._console.print(body, soft_wrap=isinstance(body, Text))
            if footer:
                self._console.print(_text(f"  {footer}"))
        self._is_blank = False
        text = "\n".join(line.rstrip() for line in captured.get().splitlines())
        self._send(text.encode(self._encoding, "backslashreplace").decode(self._encoding))


def say(line: str) -> None:
    """Print a message on standard error, with flags in place of parameters."""
    _write(_printable(with_flags(" ".join(line.splitlines()))), sys.stderr)


def number(value: float, style: str = ".4g") -> str:
    return "" if math.isnan(value) else format(value, style)


def discard(stream: TextIO) -> None:
    """Send what a broken stream still holds or gets nowhere, so that Python can exit quietly."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _streams_are_one() -> bool:
    """Whether standard output and standard error go to the same terminal, pipe or file."""
    try:
        return os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
    except (OSError, ValueError):
        return False


def _write(text: str, stream: TextIO) -> OSError | None:
    """Print, and return any error: a full disk or `head` must not stop the command's files."""
    try:
        print(text, file=stream, flush=True)
    except OSError as error:
        discard(stream)
        return error
    return None


def _text(value: object) -> Text:
    return Text(_printable(str(value)))


def _printable(text: str) -> str:
    """A name may hold a line break or a terminal's escape code. Both are shown, not obeyed."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _as_json(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_as_json, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
