"""Compiled kernels, and the threads that run them."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from threading import Event
from typing import Any, TypeVar, cast

from numba import njit, types
from numba.extending import intrinsic, register_jitable

from fourfold.grammar.errors import FourfoldError
from fourfold.runtime import progress

Function = TypeVar("Function", bound=Callable[..., Any])
Job = TypeVar("Job")
Result = TypeVar("Result")


_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def inner(function: Function) -> Function:
    """A part of a kernel, which Python never calls. It compiles faster for having no way in."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and release the interpreter's lock.

    Kernels allocate nothing: callers hand them their buffers. That lets them go without
    reference counting, which would otherwise cost more than the counting of rows.
    """
    try:
        return cast(Function, njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # Neither the package's folder nor the user's cache can be written.
        return cast(Function, njit(**_OPTIONS)(function))


def _popcount(context: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), emit


popcount = cast(Callable[[Any], int], intrinsic(_popcount))


def thread_count(threads: int | None) -> int:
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
    The others see the caller's context variables too.
    """
    stop, count = Event(), thread_count(threads)
    here = len(jobs) if count == 1 else int(first_alone)
    with progress.task(description, len(jobs)) as advance, ThreadPoolExecutor(count) as pool:
        try:
            for job in jobs[:here]:
                yield work(job, stop)
                advance(1)
            waiting = deque(pool.submit(copy_context().run, work, x, stop) for x in jobs[here:])
            while waiting:
                # polars makes the system resume a wait after Ctrl-C, so no wait may be long.
                if not wait([waiting[0]], timeout=0.1).done:
                    continue
                yield waiting.popleft().result()
                advance(1)
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
