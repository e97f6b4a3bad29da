"""The limit on threads, and jobs on a pool of them, which Ctrl-C can stop."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import lru_cache
from threading import Event
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from fourfold.grammar.errors import FourfoldError
from fourfold.runtime import progress

Job = TypeVar("Job")
Result = TypeVar("Result")

_ROWS_FOR_THREADS = 500_000
"""With fewer, NumPy's calls are so short that threads mostly wait for the interpreter's lock."""

_limits: list[int | None] = []
"""Those in force. As with BLAS and polars, a limit holds for the whole process."""


@contextmanager
def limited_to(threads: int | None) -> Iterator[None]:
    """A context in which all work keeps to so many threads. None sets no limit of its own.

    BLAS always gets one: most matrices are small, and its idle threads would spin.
    """
    if threads is not None and threads < 1:
        raise FourfoldError("threads must be at least 1.")
    _limits.append(threads)
    try:
        with _libraries(len(sys.modules)).limit(limits=1, user_api="blas"):
            yield
    finally:
        _limits.remove(threads)


def thread_count() -> int:
    """How many threads to use: those asked for, or one for each core."""
    usable = getattr(os, "sched_getaffinity", None)
    asked = min(filter(None, _limits), default=0)
    return asked or (len(usable(0)) if usable else os.cpu_count() or 1)


@lru_cache(1)
def _libraries(modules: int) -> ThreadpoolController:
    """The loaded libraries that have threads. They take long to find, and come with modules."""
    return ThreadpoolController()


def in_threads(
    description: str,
    work: Callable[[Job, Event], Result],
    jobs: Sequence[Job],
    threads: int | None = None,
    first_alone: bool = True,
) -> Iterator[Result]:
    """The result of each job, in order. Long work must return soon after its event is set.

    The first job runs alone in the calling thread, where Ctrl-C can also interrupt the compiler.
    """
    stop, count = Event(), threads or thread_count()
    here = len(jobs) if count == 1 else int(first_alone)
    with progress.task(description, len(jobs)) as advance:
        for job in jobs[:here]:
            yield work(job, stop)
            advance(1)
        if here >= len(jobs):
            return
        with limited_to(1), ThreadPoolExecutor(count) as pool:  # No job starts further threads.
            try:
                waiting = deque(pool.submit(work, x, stop) for x in jobs[here:])
                while waiting:
                    # polars makes the system resume a wait after Ctrl-C, so no wait may be long.
                    if wait([waiting[0]], timeout=0.1).done:
                        yield waiting.popleft().result()
                        advance(1)
            finally:
                stop.set()
                pool.shutdown(cancel_futures=True)


def on_long_rows(
    description: str, work: Callable[[Job], Result], jobs: Sequence[Job], rows: int
) -> list[Result]:
    """The result of each job, from threads if each passes over very many rows."""
    if rows < _ROWS_FOR_THREADS:
        return list(map(work, jobs))
    return list(in_threads(description, lambda job, _: work(job), jobs))


def ahead(results: Iterator[Result]) -> Iterator[Result]:
    """The same results, none of which is None. Each is made while the one before is in use."""
    if thread_count() == 1:
        yield from results
        return
    with ThreadPoolExecutor(1) as pool:
        result = next(results, None)
        while result is not None:
            coming = pool.submit(next, results, None)
            yield result
            result = coming.result()
