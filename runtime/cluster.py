"""Tasks on a Dask cluster. Dask is imported only when a scheduler is named.

A task is a function with its arguments, and knows nothing of where it runs. The scheduler keeps
what it was sent, so the work of a lost worker is simply done again.
"""

import logging
import operator
import pickle
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import pairwise
from threading import Event, Lock
from time import monotonic
from typing import Any, TypeVar, cast
from uuid import uuid4

from fourfold.grammar.errors import FourfoldError, at
from fourfold.runtime import progress, source_hash
from fourfold.runtime.tasks import require_same, task, to_bytes
from fourfold.runtime.threads import in_threads

Job = TypeVar("Job")
Result = TypeVar("Result")

SECONDS_TO_CONNECT = 10.0
"""For the scheduler to answer, and for a first worker to join. A wrong address fails soon."""
SECONDS_WITHOUT_WORKERS = 60.0
"""Once all workers are lost, this leaves time for them to be restarted."""
SLICE_SECONDS = 0.2
"""The least work in a slice. In a shorter one, sending the task would dominate."""

_SLICES_PER_THREAD = 8
"""Slices differ in cost, so each thread gets several to balance the load."""
_MOST_AT_ONCE = 256
"""Each job waits in a local thread, and a large cluster must not exhaust those."""


class _StoppedError(Exception):
    """Other work has failed, or the user has interrupted."""


class Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._place = client, _place(address)
        self._shared: dict[int, tuple[object, Any]] = {}
        self._lock = Lock()
        self._stop = Event()
        self.threads = max(1, sum(client.nthreads().values()))

    def call(self, function: Callable[..., Result], *data: object) -> Result:
        """Run one task. Each piece of data is sent once, however many tasks use it."""
        with self._lock:
            for piece in (x for x in data if id(x) not in self._shared):
                self._shared[id(piece)] = piece, self._send(piece)
        sent = self._send(task(function))
        shared = (self._shared[id(piece)][1] for piece in data)
        return cast(Result, self._result(self._submit("question", operator.call, sent, *shared)))

    def slices(
        self, description: str, work: Callable[[range], Result], jobs: int, seconds: float
    ) -> Iterator[Result]:
        """The work on runs of the numbers below ``jobs``, in order. ``seconds`` is an estimate."""
        count = int(min(jobs, _SLICES_PER_THREAD * self.threads, 1 + seconds / SLICE_SECONDS))
        edges = [jobs * i // count for i in range(count + 1)] if jobs else []
        sent = self._send(task(work))
        waiting = deque(
            self._submit("slice", operator.call, sent, range(*x)) for x in pairwise(edges)
        )
        with progress.task(description, count) as advance:
            while waiting:
                yield self._result(waiting.popleft())
                advance(1)

    def together(
        self, description: str, work: Callable[[Job], Result], jobs: Sequence[Job]
    ) -> Iterator[Result]:
        """The results, in order, of jobs that mostly wait for tasks and so can all run at once."""

        def stoppable(job: Job, stop: Event) -> Result:
            self._stop = stop
            return work(job)

        at_once = min(_MOST_AT_ONCE, 2 * self.threads)
        try:
            yield from in_threads(description, stoppable, jobs, at_once, first_alone=False)
        finally:
            self._stop = Event()

    def check_workers(self) -> None:
        """Refuse workers that could give other results than this machine."""
        for worker, theirs in sorted(
            self._client.run(source_hash.versions, on_error="return").items()
        ):
            if isinstance(theirs, Mapping):
                require_same(source_hash.versions(), theirs, f"the worker {worker}")
            elif not isinstance(theirs, OSError):  # With that one, it has just left.
                raise FourfoldError(
                    f"the worker {worker} cannot load fourfold: {theirs}. "
                    "Install the same version there as on this machine."
                )

    def _send(self, value: object) -> Any:
        """As bytes, which the scheduler keeps and need not understand."""
        return self._submit("load", pickle.loads, to_bytes(value))

    def _submit(self, name: str, function: Callable[..., Any], *arguments: object) -> Any:
        with self._failures():
            return self._client.submit(function, *arguments, key=f"fourfold_{name}-{uuid4().hex}")

    def _result(self, future: Any) -> Any:
        staffed = monotonic()
        with self._failures():
            while not future.done():
                if self._stop.is_set():
                    raise _StoppedError
                with suppress(TimeoutError):
                    future.exception(timeout=0.5)
                if future.done() or self._client.nthreads():
                    staffed = monotonic()
                elif monotonic() - staffed > SECONDS_WITHOUT_WORKERS:
                    raise FourfoldError(f"{self._place} has lost all its workers.")
            result = future.result()
        if isinstance(result, FourfoldError):
            raise result
        return result

    @contextmanager
    def _failures(self) -> Iterator[None]:
        from distributed import KilledWorker

        try:
            yield
        except (FourfoldError, _StoppedError):
            raise
        except KilledWorker:
            raise FourfoldError(
                f"{self._place}: several workers died on one task. They may need more memory."
            ) from None
        except Exception as error:
            if self._client.status != "running" or isinstance(error, OSError):
                raise FourfoldError(f"the connection to {self._place} was lost.") from None
            with at(self._place):  # A worker that joined late may not even read its task.
                self.check_workers()
            raise


@contextmanager
def connected(address: str | None) -> Iterator[Cluster | None]:
    """The cluster of the scheduler at an address, or None without an address."""
    if address is None:
        yield None
        return
    with warnings.catch_warnings(), _quiet("distributed"):
        warnings.filterwarnings("ignore", "Sending large graph|.*Mismatched versions")
        client = _client(address)
        try:
            with at(_place(address)):
                try:
                    client.wait_for_workers(1, timeout=SECONDS_TO_CONNECT)
                except TimeoutError:
                    raise FourfoldError(
                        f"it has no workers. Start some with: dask worker {address}"
                    ) from None
                cluster = Cluster(client, address)
                cluster.check_workers()
            yield cluster
        finally:
            with suppress(OSError):
                client.close()


def _client(address: str) -> Any:
    try:
        import distributed
    except ImportError:
        raise FourfoldError(
            'a scheduler needs Dask. In fourfold\'s folder, run: pip install ".[cluster]"'
        ) from None
    try:
        if not distributed.comm.addressing.get_address_host(address):
            raise ValueError
        return cast(Any, distributed.Client)(
            address, timeout=SECONDS_TO_CONNECT, set_as_default=False, name="fourfold"
        )
    except OSError:
        raise FourfoldError(
            f"{_place(address)} does not answer. Check the address, and that it is running."
        ) from None
    except (ValueError, TypeError) as error:
        cause = f" ({error})" if str(error) else ""
        raise FourfoldError(
            f"cannot use {address!r} as a scheduler{cause}. An address is like tcp://HOST:8786."
        ) from None


def _place(address: str) -> str:
    return f"the scheduler at {address}"


@contextmanager
def _quiet(name: str) -> Iterator[None]:
    """Dask logs tracebacks for what is told here in one message."""
    with suppress(ImportError):
        __import__(name)  # It sets its own levels on import.
    loggers = {x: x.level for x in map(logging.getLogger, (name, f"{name}.client"))}
    for x in loggers:
        x.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for x, level in loggers.items():
            x.setLevel(level)
