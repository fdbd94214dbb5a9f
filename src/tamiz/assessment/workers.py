"""Spread folds, permutations and methods over a cluster's workers, or joblib's."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from sklearn.utils.parallel import Parallel, delayed

from tamiz.assessment.arguments import criterion_of, uses_learners
from tamiz.selection.selector import FeatureSelector
from tamiz.utils.cluster import cluster_for, count_workers
from tamiz.utils.progress import showing

Answer = TypeVar("Answer")


def can_split(method: Any, n_jobs: int | None) -> bool:
    """Whether one fit can fill the workers. Only wrappers fill a cluster.

    The learners keep no more local threads busy than they have folds.
    """
    if cluster_for(n_jobs) is None:
        return not uses_learners(method)
    return isinstance(method, FeatureSelector) and criterion_of(method).tags.fills_cluster


def n_at_once(n_tasks: int, n_jobs: int | None) -> int:
    """How many tasks to run at once. Fewer tasks than workers run in turn, each on all workers."""
    n_workers = count_workers(n_jobs)
    return n_workers if n_tasks >= n_workers else 1


def spread(
    work: Callable[..., Answer],
    shared: Any,
    tasks: Sequence[tuple[Any, ...]],
    n_jobs: int | None,
    counted: str,
    verbose: bool,
    splittable: bool = True,
) -> list[Answer]:
    """``work(shared, *task, n_jobs)`` for each task, with the workers that are left for it.

    Tasks that are not `splittable` go to the workers however few they are. Those of the last
    round share the idle workers' cores as threads.
    """
    answers: list[Answer] = []
    stream: Iterable[Answer]
    cluster, n_workers = cluster_for(n_jobs), count_workers(n_jobs)

    def status() -> tuple[float, str]:
        return len(answers) / len(tasks), f"{len(answers):,} of {len(tasks):,} {counted}"

    with showing(status, verbose):
        if cluster is not None and (len(tasks) >= cluster.n_workers() or not splittable):
            stream = cluster.map(work, ((shared, *task, 1) for task in tasks))
        elif n_workers == 1 or (splittable and n_at_once(len(tasks), n_jobs) == 1):
            stream = (work(shared, *task, n_jobs) for task in tasks)
        else:
            threads = [1] * len(tasks)
            if not splittable and (n_last := len(tasks) % n_workers):
                threads[-n_last:] = [n_workers // n_last] * n_last
            stream = _parallel(min(n_workers, len(tasks)))(
                delayed(work)(shared, *task, n_threads)
                for task, n_threads in zip(tasks, threads, strict=True)
            )
        for answer in stream:
            answers.append(answer)
    return answers


def _parallel(n_jobs: int | None) -> Any:
    try:
        return Parallel(n_jobs, batch_size=1, return_as="generator")
    except ValueError:  # this backend answers only once all of its tasks have ended
        return Parallel(n_jobs, batch_size=1)
