"""From a path to bytes, and from bytes to UTF-8."""

import gzip
import io
import sys
import zlib
from pathlib import Path

from tamiz.data.files.limits import check_bytes
from tamiz.support.errors import InputError

_GZIP_MARK = b"\x1f\x8b"
_BLOCK = 1 << 24


def load(path: str) -> bytes:
    """The bytes of a file or, for ``-``, of standard input, with any gzip undone."""
    try:
        if path == "-":
            data = _drain(sys.stdin.buffer)  # type: ignore[arg-type]
        else:
            file = Path(path).expanduser()
            check_bytes(file.stat().st_size)
            data = file.read_bytes()
        return _drain(gzip.GzipFile(fileobj=io.BytesIO(data))) if data[:2] == _GZIP_MARK else data
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: its gzip data is damaged or cut short.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


def _drain(stream: io.BufferedIOBase) -> bytes:
    """Read a stream of unknown length, and stop as soon as it passes the limit."""
    gathered = io.BytesIO()
    while block := stream.read(_BLOCK):
        gathered.write(block)
        check_bytes(gathered.tell())
    return gathered.getvalue()


def as_utf8(data: bytes, encoding: str | None) -> bytes:
    """The text in UTF-8, without a byte-order mark and with every line end as a line feed."""
    problem = (
        f"The file is not {encoding or 'UTF-8'} text{{}}. Name its encoding with --encoding "
        "(cp1252 for Western Windows, utf-16 for Excel's Unicode Text), or save it as UTF-8."
    )
    try:
        if encoding or not data.isascii():
            data = data.decode(encoding or "utf-8").removeprefix("\ufeff").encode()
    except LookupError as error:
        raise InputError(f"Unknown --encoding {encoding!r}. Try cp1252 or utf-16.") from error
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(problem.format(f" (line {line})")) from error
    if b"\0" in data:
        raise InputError(problem.format(": it holds NUL characters"))
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data
