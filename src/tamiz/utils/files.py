"""Write a file whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tamiz.utils.errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft path with the same suffixes, which replaces `path` if the block ends well."""
    final = Path(path).expanduser().resolve()
    if os.path.exists(final) and not os.path.isfile(final):
        raise InputError(f"Cannot write {path}: it is not an ordinary file. Name a file.")
    # Only the end of the name, since the whole may be as long as the file system allows.
    draft = final.with_name(f".{uuid.uuid4().hex[:8]}-{final.name[-30:]}")
    try:
        draft.touch()
        yield draft
        if os.path.exists(final):
            shutil.copymode(final, draft)
        draft.replace(final)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if os.path.exists(draft):
            draft.unlink()
