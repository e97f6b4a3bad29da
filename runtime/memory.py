"""Python's memory management, where it gets in the way."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def no_cycle_collection() -> Iterator[None]:
    """A context without the cycle collector, which millions of small records would keep busy."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def collect_cycles_rarely() -> None:
    """Tune the cycle collector for a process that is ours alone, and spare it the work at exit."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def free_recent_cycles() -> None:
    """Free what a long loop has left in cycles, once that may be much. Older objects are spared."""
    if gc.get_count()[0] > 500_000:
        gc.collect(0)
