"""A file, or standard input, as bytes or text that can be read more than once."""

import gzip
import io
import os
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

from tamiz.io.base import check_bytes
from tamiz.utils.errors import InputError

_GZIP_MARK = b"\x1f\x8b"
_BLOCK = 1 << 24
_OPENING = 1 << 16


class InputFile:
    """What cannot be read twice, such as a pipe, is copied: to a temporary file, if it is large.

    Attributes
    ----------
    plain_path : str or None
        The path by which a library can open the same bytes, if there is one.
    opening : bytes
        The first bytes, by which the format is known.
    """

    def __init__(self, path: str) -> None:
        self.path, self._local = path, os.path.abspath(os.path.expanduser(path))
        self._copy: IO[bytes] | None = None
        self._is_gzip = False
        if path == "-" or not os.path.isfile(self._local):
            with self._reporting(), ExitStack() as stack:
                pipe = sys.stdin.buffer if path == "-" else stack.enter_context(self._raw())
                copy = tempfile.SpooledTemporaryFile(_BLOCK)  # noqa: SIM115
                weakref.finalize(self, copy.close)
                shutil.copyfileobj(pipe, copy)
                self._copy = copy
        with self.open() as stream:
            self._is_gzip = stream.read(2) == _GZIP_MARK
        self.plain_path = None if self._is_gzip or self._copy is not None else self._local
        with self.open() as stream:
            self.opening = stream.read(_OPENING)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(
                f"Cannot read {self.path}: its gzip data is damaged or cut short."
            ) from error
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror or error}.") from error

    @contextmanager
    def _raw(self) -> Iterator[IO[bytes]]:
        if self._copy is None:
            with open(self._local, "rb") as stream:
                yield stream
        else:
            self._copy.seek(0)
            yield self._copy

    @contextmanager
    def open(self) -> Iterator[Any]:
        """The bytes from the start, with any gzip undone."""
        with self._reporting(), self._raw() as stream:
            yield gzip.GzipFile(fileobj=stream, mode="rb") if self._is_gzip else stream

    def read(self) -> bytes:
        """All of the bytes. Reading stops as soon as they pass the limit for the memory."""
        with self.open() as stream:
            if self.plain_path is not None:
                check_bytes(os.fstat(stream.fileno()).st_size)
                return bytes(stream.read())
            gathered = io.BytesIO()
            while block := stream.read(_BLOCK):
                gathered.write(block)
                check_bytes(gathered.tell())
            return gathered.getvalue()

    def text_blocks(self, encoding: str | None, size: int, n_lines: int = 1) -> Iterator[bytes]:
        """The text as `as_utf8` gives it, in blocks of `size` bytes and `n_lines` lines more."""
        with self.open() as stream, _decoding(encoding):
            reader: Any = io.TextIOWrapper(stream, encoding, newline="") if encoding else stream
            try:
                while block := reader.read(size):
                    block += block[:0].join(_line(reader) for _ in range(n_lines))
                    yield as_utf8(block.encode() if encoding else block, None, cite_line=False)
            finally:
                if encoding:
                    reader.detach()  # or it would close the copy of a pipe


def _line(reader: Any) -> Any:
    line = reader.readline(_BLOCK)
    while len(line) % _BLOCK == 0 and line[-1:] not in ("", b"", "\n", b"\n"):
        check_bytes(len(line))
        if not (more := reader.readline(_BLOCK)):
            break
        line += more
    return line


def _not_text(encoding: str | None, where: str = "") -> InputError:
    return InputError(
        f"The file is not {encoding or 'UTF-8'} text{where}. Name its encoding with `encoding` "
        "(cp1252 for Western Windows, utf-16 for Excel's Unicode Text), or save it as UTF-8."
    )


@contextmanager
def _decoding(encoding: str | None, data: bytes | None = None) -> Iterator[None]:
    try:
        yield
    except LookupError as error:
        raise InputError(f"Unknown `encoding` {encoding!r}. Try cp1252 or utf-16.") from error
    except UnicodeError as error:
        line = data and data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise _not_text(encoding, f" (line {line})" if line else "") from error


def as_utf8(data: bytes, encoding: str | None, cite_line: bool = True) -> bytes:
    """The text in UTF-8, without a byte-order mark and with every line end as a line feed."""
    if encoding or not data.isascii():
        with _decoding(encoding, data if cite_line else None):
            data = data.decode(encoding or "utf-8").removeprefix("\ufeff").encode()
    if b"\0" in data:
        raise _not_text(encoding, ": it holds NUL characters")
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data
