"""Refuse weights that were scaled to shares where their sum is the amount of evidence."""

from tamiz.data.table import Table
from tamiz.support.errors import InputError


def check_frequencies(table: Table, purpose: str) -> None:
    total = table.row_weights.sum()
    if total <= max(table.target.n_classes, 2) < table.n_rows:
        raise InputError(
            f"sample_weight (--weights) holds frequencies, and these add up to only {total:.3g} "
            f"rows, too few for {purpose}. Scale them to add up to the number of rows."
        )
