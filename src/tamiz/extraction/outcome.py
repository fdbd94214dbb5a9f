"""All that an extractor's `fit` learns."""

from dataclasses import dataclass

from tamiz.extraction.inputs import Inputs
from tamiz.extraction.sample import KernelProjection, Projection
from tamiz.storage.format.columns import Columns


@dataclass(frozen=True, eq=False)
class Extraction:
    """`method` and `target` are names. `columns` are all of the table's, used or not."""

    method: str
    target: str | None
    columns: Columns
    inputs: Inputs
    projection: Projection | KernelProjection
    score: float
    notes: list[str]
