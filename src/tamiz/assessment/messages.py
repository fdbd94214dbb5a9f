"""The warnings and errors of many folds, as a user should read them: once, and on one line."""

import re
from collections import Counter
from collections.abc import Sequence

from tamiz.support.errors import InputError, TamizWarning
from tamiz.support.listening import Heard


def once_each(overall: Heard, by_fold: Sequence[Heard] = ()) -> Heard:
    """One warning of each kind; one that only folds gave says in how many of them."""
    kinds = {_kind(text): (category, text) for category, text in overall}
    folds = [{_kind(text): (category, text) for category, text in own} for own in by_fold]
    counts = Counter(kind for fold in folds for kind in fold)
    for kind, (category, text) in (pair for fold in folds for pair in fold.items()):
        where = f"In {counts[kind]} of {len(folds)} folds: "
        kinds.setdefault(kind, (category, where + text))
    return list(kinds.values())


def _kind(text: str) -> str:
    """Folds differ in the counts and the names that a warning quotes."""
    return re.sub(r"'[^']*'(, )?|\d[\d,.]*", "", text)


def as_notes(heard: Heard) -> list[str]:
    """The texts of tamiz's own warnings."""
    return [text for category, text in heard if category is TamizWarning]


def one_line(error: Exception) -> str:
    """An error on one line, without its full stop."""
    kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
    return kind + " ".join(str(error).split()).rstrip(".")
