"""Write a file whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tamiz.utils.errors import InputError

_OPEN_FILES = Path("/proc/self/fd")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield the path of a draft, which replaces `path` if the block ends well.

    On Linux the draft has no name until it is complete, so a killed process leaves nothing.
    Elsewhere it leaves a file in plain sight, whose name ends in ``.partial``.
    """
    final = Path(path).expanduser().resolve()
    if os.path.exists(final) and not os.path.isfile(final):
        raise InputError(f"Cannot write {path}: it is not an ordinary file. Name a file.")
    # Only the start of the name, since the whole may be as long as the file system allows.
    named = final.with_name(f"{final.name[:30]}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with ExitStack() as stack:
            if nameless := _nameless_file(final.parent, stack):
                yield nameless
                _give_name(nameless, named)
            else:
                named.touch()
                yield named
        if os.path.exists(final):
            shutil.copymode(final, named)
        named.replace(final)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if os.path.exists(named):
            named.unlink()


def _nameless_file(folder: Path, stack: ExitStack) -> Path | None:
    """A path to a new file that vanishes with the process, if the system has such files."""
    if not hasattr(os, "O_TMPFILE") or not _OPEN_FILES.is_dir():
        return None
    try:
        descriptor = os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666)
    except OSError:
        return None
    stack.callback(os.close, descriptor)
    return _OPEN_FILES / str(descriptor)


def _give_name(nameless: Path, named: Path) -> None:
    # Before Python 3.13, `os.link` follows a link only if it is given a folder's descriptor.
    folder = os.open(nameless.parent, os.O_RDONLY)
    try:
        os.link(nameless.name, named, src_dir_fd=folder)
    except OSError:  # Some file systems have no links.
        shutil.copyfile(nameless, named)
    finally:
        os.close(folder)
