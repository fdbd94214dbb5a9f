"""Refuse work that this machine's memory cannot hold, before it starts."""

from functools import cache

import psutil

from tamiz.utils.errors import InputError

SHORTLIST = "Search among fewer columns with `shortlist`."


@cache
def memory() -> int:
    return int(psutil.virtual_memory().total)


def require_memory(n_bytes: float, what: str, way_out: str = SHORTLIST) -> None:
    """One structure may take half of the memory; the rest is for the table and for copies."""
    most = memory() / 2
    if n_bytes > most:
        raise InputError(
            f"{what} would need {n_bytes / 1e9:,.1f} GB, and the limit on this machine is "
            f"{most / 1e9:,.1f} GB. {way_out}"
        )
