"""Refuse work that the available memory cannot hold, before it starts."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

import psutil

from tamiz.utils.errors import InputError

SHORTLIST = "Search among fewer columns with `shortlist`."


@cache
def memory() -> int:
    """The bytes that this process may use: the machine's, its container's or its own limit."""
    return int(min([psutil.virtual_memory().total, *_cgroup_limits(), *_process_limits()]))


def _cgroup_limits(root: Path = Path("/")) -> Iterator[int]:
    """The limits of this process's control group and of those above it, in versions 1 and 2."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for membership in memberships:
        _, controllers, group = membership.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        innermost = PurePosixPath(group.lstrip("/"))
        for folder in (innermost, *innermost.parents):
            # A container sees its own group as the root, and no limit is written as "max".
            with suppress(OSError, ValueError):
                yield int((root / "sys/fs/cgroup" / controllers / folder / name).read_text())


def _process_limits() -> Iterator[int]:
    """The limits of `ulimit`. Address space that libraries reserved and left unused is lost."""
    if sys.platform != "linux":
        return
    process = psutil.Process()
    used = process.memory_info()
    reserved = {
        psutil.RLIMIT_AS: used.vms - used.rss,
        psutil.RLIMIT_DATA: max(used.data - used.rss, 0),
        psutil.RLIMIT_RSS: 0,
    }
    for resource, lost in reserved.items():
        if (limit := process.rlimit(resource)[0]) != psutil.RLIM_INFINITY:
            yield max(limit - lost, used.rss)


def require_memory(n_bytes: float, what: str, way_out: str = SHORTLIST) -> None:
    """One structure may take half of the memory; the rest is for the table and for copies."""
    most = memory() / 2
    if n_bytes > most:
        raise InputError(
            f"{what} would need {n_bytes / 1e9:,.1f} GB, and the limit on this machine is "
            f"{most / 1e9:,.1f} GB. {way_out}"
        )
