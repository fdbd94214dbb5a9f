"""Read the file of `--costs`."""

import json
import re
from pathlib import Path
from typing import Any

from tamiz.cli.dataset import Dataset
from tamiz.data.files import ReadOptions, read_file
from tamiz.data.files.names import match
from tamiz.support.errors import InputError

_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")


def read_costs(path: str, dataset: Dataset) -> dict[str, Any]:
    """The cost of each feature that the file names. It may also price an ignored column."""
    costs = {}
    try:
        is_json = path.lower().endswith(".json")
        for name, cost in _from_json(path) if is_json else _from_table(path, dataset):
            if (found := match(name, dataset.source.names)) in costs:
                raise InputError(f"Column {found!r} is listed twice.")
            costs[found] = cost
    except InputError as error:
        raise InputError(f"In the costs file {path}: {error}") from error
    return {name: cost for name, cost in costs.items() if name in dataset.X}


def _from_json(path: str) -> list[tuple[str, Any]]:
    try:
        costs = json.loads(Path(path).expanduser().read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read it: {getattr(error, 'strerror', error)}.") from error
    if not isinstance(costs, dict):
        raise InputError('Expected an object of names and costs, such as {"age": 0, "scan": 90}.')
    return list(costs.items())


def _from_table(path: str, dataset: Dataset) -> list[tuple[str, Any]]:
    """The names are the first column and the costs the second. A header is optional."""
    first_two = ["column1", "column2"]
    try:
        cells = read_file(path, ReadOptions(header=False, nominal=first_two), first_two).frame
    except InputError as error:
        raise InputError(f"Expected a column of names and one of costs. {error}") from error
    name, cost = map(str, cells.iloc[0, :2])
    is_column = name.casefold() in {known.casefold() for known in dataset.source.names}
    has_header = not re.search(r"\d", cost) or (not is_column and not _NUMBER.fullmatch(cost))
    for name, cost in cells.iloc[int(has_header) :, :2].itertuples(index=False):
        if not _NUMBER.fullmatch(str(cost)):
            raise InputError(f"The cost of {name!r} must be a number, not {cost!r}.")
    names = cells["column1"].iloc[int(has_header) :]
    costs = str(cells.iloc[0, 1]) if has_header else "column2"
    values = read_file(path, ReadOptions(header=has_header), [costs]).frame[costs]
    return list(zip(names, values.tolist(), strict=True))
