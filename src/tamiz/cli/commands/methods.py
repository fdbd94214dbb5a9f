"""`tamiz methods`."""

import inspect
from typing import Any

from tamiz import criteria
from tamiz.cli.screen import Screen
from tamiz.data.targets.kinds import KINDS
from tamiz.extraction.registry import METHODS
from tamiz.models.registry import MODEL_NAMES, model_classes
from tamiz.selection.registry import CRITERIA, SEARCHES, as_search, tags_of

# One class serves these four names.
_SEQUENTIAL = {
    "sfs": "Add the column that leaves the score highest, again and again.",
    "sbs": "Start from all columns, and remove the one that leaves the score highest.",
    "sffs": "Like sfs, but step back as often as that helps.",
    "sbfs": "Like sbs, but step back as often as that helps.",
}
_WIDTH_FOR_COLUMNS = 140
_TITLES = {
    "criteria": "Criteria (--criterion, --criterion-param): what a subset is worth",
    "searches": "Searches (--search, --search-param): which subsets to try",
    "models": "Models (--model, --model-param): scikit-learn's, on standardised columns",
    "extractions": "Extractions (tamiz extract --method): new columns from all of the old ones",
}


def run(as_json: bool) -> None:
    screen = Screen(as_json)
    screen.data = {
        "criteria": {name: _criterion(kind) for name, kind in CRITERIA.items()},
        "searches": {name: _search(name) for name in SEARCHES},
        "models": {name: model_classes(name) for name in MODEL_NAMES},
        "extractions": {name: {"summary": method.summary} for name, method in METHODS.items()},
    }
    for family, entries in screen.data.items():
        heads = ["Name", *(key.capitalize() for key in next(iter(entries.values())))]
        rows = [
            [
                name,
                *(
                    ", ".join(cell) if isinstance(cell, list) else cell or ""
                    for cell in entry.values()
                ),
            ]
            for name, entry in entries.items()
        ]
        if screen.width < _WIDTH_FOR_COLUMNS and "Parameters" in heads:
            heads, rows = ["Name", "Summary"], [_as_paragraph(heads, row) for row in rows]
        screen.table(_TITLES[family], heads, rows)
    screen.finish()


def _as_paragraph(heads: list[str], row: list[str]) -> list[str]:
    cells = dict(zip(heads, row, strict=True))
    name, summary = cells.pop("Name"), cells.pop("Summary")
    return [
        name,
        " ".join([summary, *(f"{head}: {cell}." for head, cell in cells.items() if cell)]),
    ]


def _criterion(class_name: str) -> dict[str, Any]:
    kind, tags = getattr(criteria, class_name), tags_of(class_name)
    return {
        "target": [kind.holds for kind in KINDS if tags.takes(kind.task)],
        "search": tags.default_search,
        "summary": _summary(kind),
        "parameters": [name for name in inspect.signature(kind).parameters if name != "estimator"],
    }


def _search(name: str) -> dict[str, Any]:
    kind = type(as_search(name))
    return {
        "summary": _SEQUENTIAL.get(name) or _summary(kind),
        "parameters": list(inspect.signature(kind).parameters),
    }


def _summary(kind: type) -> str:
    return (kind.__doc__ or "").partition("\n")[0]
