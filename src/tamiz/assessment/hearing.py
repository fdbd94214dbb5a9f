"""Collect the warnings of each fold, so that one that repeats is shown once."""

import re
from collections import Counter
from collections.abc import Sequence

from tamiz.support.listening import Heard, listening, repeat

__all__ = ["Heard", "listening", "once_each", "repeat"]


def once_each(overall: Heard, by_fold: Sequence[Heard] = (), prefix: str = "") -> Heard:
    """One warning of each kind; one that only folds gave says in how many of them."""
    kinds = {_kind(text): (category, prefix + text) for category, text in overall}
    folds = [{_kind(text): (category, text) for category, text in own} for own in by_fold]
    counts = Counter(kind for fold in folds for kind in fold)
    for kind, (category, text) in (pair for fold in folds for pair in fold.items()):
        where = f"In {counts[kind]} of {len(folds)} folds: "
        kinds.setdefault(kind, (category, prefix + where + text))
    return list(kinds.values())


def _kind(text: str) -> str:
    """Folds differ in the counts and the names that a warning quotes."""
    return re.sub(r"'[^']*'(, )?|\d[\d,.]*", "", text)
