"""What all benchmarks share."""

import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from time import perf_counter

SHARED = Path(__file__).parent.parent.parent / "shared"


def timed(job, repeats=3):
    """The shortest time of a job in seconds, and its result."""
    times = []
    for _ in range(repeats):
        start = perf_counter()
        result = job()
        times.append(perf_counter() - start)
    return min(times), result


def _with_peak(function, arguments):
    result = function(*arguments)
    status = Path("/proc/self/status")
    if status.exists():  # On Linux, ru_maxrss starts from the parent's peak.
        return result, int(status.read_text().split("VmHWM:")[1].split()[0]) / 2**10
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return result, peak / 2 ** (20 if sys.platform == "darwin" else 10)


def alone(function, *arguments):
    """A function's result in a fresh process, and that process's peak memory in MB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, function, arguments).result()


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names):
    row(*names)
    row(*["---"] * len(names))
