"""Spreads batches over threads, in order and in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from leaklab.errors import check_range

Task = TypeVar("Task")
Result = TypeVar("Result")

MAX_JOBS = 256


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
    pending: deque[Future[Result]] = deque()
    try:
        for task in tasks:
            pending.append(pool.submit(work, task))
            if len(pending) > 2 * jobs:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
