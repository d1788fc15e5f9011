"""Spreads tasks over threads or a Dask cluster, in order and in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from importlib.metadata import version
from typing import Any, TypeVar

from leaklab.errors import LeaklabError, check_range

Task = TypeVar("Task")
Result = TypeVar("Result")

MAX_JOBS = 256
_MOST_ANALYSIS_JOBS = 4
_TIMEOUT_SECONDS = 10


def choose_jobs(jobs: int | None) -> int:
    if jobs is None:
        usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
        return min(len(usable) if usable else os.cpu_count() or 1, MAX_JOBS)
    check_range("The number of jobs", jobs, 1, MAX_JOBS)
    return jobs


def in_order(
    work: Callable[[Task], Result], tasks: Iterable[Task], jobs: int
) -> Generator[Result, None, None]:
    """Like `Executor.map`, which would queue every task at once. Close it to stop the threads."""
    pool = ThreadPoolExecutor(jobs)
    try:
        yield from _ahead(lambda task: pool.submit(work, task), tasks, 2 * jobs)
    finally:
        pool.shutdown(cancel_futures=True)


def each(
    work: Callable[[Task], Result], tasks: Sequence[Task], jobs: int
) -> Generator[Result, None, None]:
    """As `in_order`, but with no thread if one is enough."""
    return in_order(work, tasks, jobs) if min(jobs, len(tasks)) > 1 else (work(t) for t in tasks)


def analysis_jobs() -> int:
    """Analyses soon wait for memory, so more threads than this would only hold more of it."""
    return min(choose_jobs(None), _MOST_ANALYSIS_JOBS)


def on_cluster(
    work: Callable[[Task], Result], tasks: Iterable[Task], scheduler: str
) -> Generator[Result, None, None]:
    """As `in_order`. The scheduler gives a lost worker's tasks to another."""
    try:
        import distributed
    except ImportError:
        raise LeaklabError("A scheduler needs Dask: pip install 'leaklab[dask]'") from None
    try:
        client = distributed.Client(scheduler, timeout=_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise LeaklabError(f"No Dask scheduler answers at {scheduler}: {error}") from None
    with closing(client):
        try:
            client.wait_for_workers(1, timeout=_TIMEOUT_SECONDS)
        except TimeoutError:
            raise LeaklabError(f"The Dask scheduler at {scheduler} has no workers.") from None
        ours = version("leaklab")

        def same_version_work(work: Callable[[Task], Result], task: Task) -> Result:
            if (theirs := version("leaklab")) != ours:
                raise LeaklabError(
                    f"A worker has leaklab {theirs}, and this is {ours}. Upgrade it."
                )
            return work(task)

        threads = min(sum(client.nthreads().values()), MAX_JOBS)
        # Each worker gets it once, and so keeps what it has prepared from task to task.
        shared = client.submit(lambda: work, pure=False)
        submit = partial(client.submit, same_version_work, shared, pure=False)
        try:
            yield from _ahead(submit, tasks, 2 * threads)
        except (distributed.KilledWorker, distributed.CancelledError) as error:
            raise LeaklabError(f"The Dask cluster could not finish a task: {error}") from error


def _ahead(
    submit: Callable[[Task], Any], tasks: Iterable[Task], most: int
) -> Generator[Any, None, None]:
    pending: deque[Any] = deque()
    for task in tasks:
        pending.append(submit(task))
        if len(pending) > most:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
