"""Spread folds, permutations and methods over joblib's workers."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import joblib
from sklearn.utils.parallel import Parallel, delayed

from tamiz.selection.progress import showing
from tamiz.support.errors import check_count

Answer = TypeVar("Answer")


def check_jobs(n_jobs: Any) -> None:
    if n_jobs is not None:
        is_negative = isinstance(n_jobs, int) and n_jobs < 0
        check_count("n_jobs (--jobs), or minus it,", -n_jobs if is_negative else n_jobs)


def n_at_once(n_tasks: int, n_jobs: int | None) -> int:
    """Tasks that cannot fill the workers take turns, and each has all of the workers."""
    n_workers = int(joblib.effective_n_jobs(n_jobs))
    return n_workers if n_tasks >= n_workers else 1


def spread(
    work: Callable[..., Answer],
    shared: Any,
    tasks: Sequence[tuple[Any, ...]],
    n_jobs: int | None,
    counted: str,
    verbose: bool,
) -> list[Answer]:
    """``work(shared, *task, n_jobs)`` for each task, with the workers that are left for it."""
    answers: list[Answer] = []

    def status() -> tuple[float, str]:
        return len(answers) / len(tasks), f"{len(answers):,} of {len(tasks):,} {counted}"

    with showing(status, verbose):
        if n_at_once(len(tasks), n_jobs) == 1:
            stream = (work(shared, *task, n_jobs) for task in tasks)
        else:
            stream = _parallel(n_jobs)(delayed(work)(shared, *task, 1) for task in tasks)
        for answer in stream:
            answers.append(answer)
    return answers


def _parallel(n_jobs: int | None) -> Any:
    try:
        return Parallel(n_jobs, batch_size=1, return_as="generator")
    except ValueError:  # this backend answers only once all of its tasks have ended
        return Parallel(n_jobs, batch_size=1)
