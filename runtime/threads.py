"""Jobs on a pool of threads, which Ctrl-C can stop."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event
from typing import TypeVar

from fourfold.grammar.errors import FourfoldError
from fourfold.runtime import progress

Job = TypeVar("Job")
Result = TypeVar("Result")


def thread_count(threads: int | None) -> int:
    """How many threads to use: those asked for, or one for each core."""
    if threads is None:
        usable = getattr(os, "sched_getaffinity", None)
        return len(usable(0)) if usable else os.cpu_count() or 1
    if threads < 1:
        raise FourfoldError("threads must be at least 1.")
    return threads


def in_threads(
    description: str,
    work: Callable[[Job, Event], Result],
    jobs: Sequence[Job],
    threads: int | None,
    first_alone: bool = True,
) -> Iterator[Result]:
    """The result of each job, in order. Long work must return soon after its event is set.

    The first job runs alone in the calling thread, where Ctrl-C can also interrupt the compiler.
    """
    stop, count = Event(), thread_count(threads)
    here = len(jobs) if count == 1 else int(first_alone)
    with progress.task(description, len(jobs)) as advance, ThreadPoolExecutor(count) as pool:
        try:
            for job in jobs[:here]:
                yield work(job, stop)
                advance(1)
            waiting = deque(pool.submit(work, x, stop) for x in jobs[here:])
            while waiting:
                # polars makes the system resume a wait after Ctrl-C, so no wait may be long.
                if not wait([waiting[0]], timeout=0.1).done:
                    continue
                yield waiting.popleft().result()
                advance(1)
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


def ahead(results: Iterator[Result]) -> Iterator[Result]:
    """The same results, none of which is None. Each is made while the one before is in use."""
    with ThreadPoolExecutor(1) as pool:
        result = next(results, None)
        while result is not None:
            coming = pool.submit(next, results, None)
            yield result
            result = coming.result()
