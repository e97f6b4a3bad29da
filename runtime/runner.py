"""Where work is done: it is taken from the cache, sent to a cluster, or done here and now."""

import logging
import operator
import platform
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar, cast

from fourfold.runtime import progress, source_hash
from fourfold.runtime.cache import Cache
from fourfold.runtime.cluster import Cluster, connected
from fourfold.runtime.progress import log
from fourfold.runtime.result_cache import fingerprint, pack, unpack
from fourfold.runtime.threads import limited_to
from fourfold.runtime.workers import LocalWorkers, Worker, local_workers

Job = TypeVar("Job")
Result = TypeVar("Result")

_SEARCHES, _STAGES = Cache("mined"), Cache("stages")


class Runner:
    """Runs the searches and stages of one command. No choice made here changes a result."""

    def __init__(
        self,
        threads: int | None = None,
        cluster: Cluster | None = None,
        cache: bool = False,
        workers: LocalWorkers | None = None,
    ) -> None:
        self.threads, self._cluster = threads, cluster
        self._workers = workers or LocalWorkers(1)
        self._worker: Cluster | Worker | None = cluster
        """Where it sends its tasks."""
        self._original: Runner | None = None
        """The runner of which it is a copy for one job."""
        self._cache = cache and not source_hash.is_edited()
        self._brought: dict[bytes, bytes] = {}
        """By what they read, the results of stages that a worker ran within another."""
        self.reused: dict[bytes, bool] = {}
        """For each search so far, whether the cache had it when it was first asked for."""

    def search(
        self, miner: Callable[..., Result], *arguments: object, sliced: bool = False
    ) -> Result:
        """``miner(*arguments)``, whose result must depend on the arguments alone.

        A ``sliced`` miner also takes ``cluster``, and sends its own slices there.
        """
        options = {"cluster": self._cluster} if sliced else {}

        def mine() -> Result:
            if self._worker and not (sliced and self._cluster):
                return self._call(self._worker, miner, *arguments)
            with limited_to(self.threads):
                return miner(*arguments, **options)

        key = [miner.__module__, miner.__qualname__, arguments]
        result, reused = self._cached(_SEARCHES, key, mine, arguments)
        if self._cache:
            self.reused.setdefault(fingerprint(key), reused)
        return result

    def run_cached(self, reads: Sequence[object], stage: Callable[[], Result]) -> Result:
        """The result of a stage, from the cache if it has run before on what it ``reads``."""
        if self._brought and (packed := self._brought.pop(fingerprint(reads), None)):
            stage = partial(_unpacked, packed, ())
        with limited_to(self.threads):
            return self._cached(_STAGES, reads, stage, ())[0]

    def run_anywhere(self, reads: Sequence[object], stage: Callable[[], Result]) -> Result:
        """As ``run_cached``, but on a worker if there is one, which gets all the stage holds."""

        def on_worker() -> Result:
            assert self._worker
            packed, within = self._worker.call(partial(_stage_on_worker, stage, self))
            self._brought.update(within)
            return cast(Result, _unpacked(packed, ()))

        return self.run_cached(reads, on_worker if self._worker else stage)

    def __reduce__(self) -> tuple[Any, ...]:
        """On a worker, all results have one runner. Only on this machine can it use the cache."""
        if self._original:
            return _itself, (self._original,)
        return _WorkerRunner, (self._worker_threads, self._cache and not self._cluster)

    def each(
        self, description: str, work: Callable[[Job, "Runner"], Result], jobs: Sequence[Job]
    ) -> list[Result]:
        """The result of each job, which gets the runner that it is to use.

        Workers share the jobs: a cluster's, or those of this machine.
        """
        if self._cluster:
            return list(self._cluster.together(description, lambda job: work(job, self), jobs))

        def on(job: Job, worker: Worker | None) -> Result:
            if not worker:
                return work(job, self)
            own = object.__new__(type(self))
            vars(own).update(vars(self), _worker=worker, _original=self)
            try:
                return work(job, own)
            finally:
                own._worker = None  # Results keep their runner for later stages.

        return self._workers.each(description, on, jobs)

    def in_parts(
        self, description: str, work: Callable[[Job], Result], parts: Sequence[Job]
    ) -> list[Result]:
        """The work on each part of one job. The data that ``work`` holds is sent only once.

        A job that has a worker goes there whole. Otherwise this machine's workers share the parts.
        """
        if self._worker:
            return self._call(self._worker, partial(progress.each, description, work, parts))

        def on(part: Job, worker: Worker | None) -> Result:
            return self._call(worker, operator.call, work, part) if worker else work(part)

        return self._workers.each(description, on, parts)

    def _call(
        self, worker: Cluster | Worker, function: Callable[..., Result], *arguments: object
    ) -> Result:
        packed = worker.call(partial(_on_worker, function, self._worker_threads), *arguments)
        return cast(Result, _unpacked(packed, arguments))

    @property
    def _worker_threads(self) -> int:
        """On this machine, each core has a process of its own."""
        return (self._cluster and self.threads) or 1

    def _cached(
        self, cache: Cache, reads: object, work: Callable[[], Result], arguments: Sequence[object]
    ) -> tuple[Result, bool]:
        if not self._cache:
            return work(), False
        key = fingerprint([source_hash.versions(), platform.machine(), reads])
        if (packed := cache.get(key)) is not None:
            with suppress(Exception):  # Whatever is wrong with an entry, it is only a miss.
                return _unpacked(packed, arguments), True
        with _noting_warnings() as warnings:
            result = work()
        # A logger that is silenced drops warnings before they can be noted for the next run.
        if log.isEnabledFor(logging.WARNING) and not source_hash.may_have_run_edits():
            cache.put(key, pack((result, warnings), arguments))
        return result, False


class _WorkerRunner(Runner):
    """Notes the result of each stage, so that the command's own runner need not run it again."""

    def __init__(self, threads: int, cache: bool) -> None:
        super().__init__(threads, cache=cache)
        self.results: dict[bytes, bytes] = {}

    def run_cached(self, reads: Sequence[object], stage: Callable[[], Result]) -> Result:
        with _noting_warnings() as warnings:
            result = super().run_cached(reads, stage)
        self.results[fingerprint(reads)] = pack((result, warnings), ())
        return result


@contextmanager
def open_runner(threads: int | None, scheduler: str | None, cache: bool) -> Iterator[Runner]:
    """A runner that is connected to a Dask scheduler, if one is named."""
    with connected(scheduler) as cluster, local_workers(threads) as workers, limited_to(None):
        yield (runner := Runner(threads, cluster, cache, workers))
    if reused := sum(runner.reused.values()):
        log.info("Reused %d of %d searches from earlier runs.", reused, len(runner.reused))


def _itself(runner: Runner) -> Runner:
    return runner


def _on_worker(miner: Callable[..., Any], threads: int, *arguments: object) -> bytes:
    with _noting_warnings() as warnings, limited_to(threads):
        return pack((miner(*arguments), warnings), arguments)


def _stage_on_worker(stage: Callable[[], Any], runner: Runner) -> tuple[bytes, dict[bytes, bytes]]:
    assert isinstance(runner, _WorkerRunner)
    return _on_worker(stage, 1), runner.results


def _unpacked(packed: bytes, arguments: Sequence[object]) -> Any:
    """A packed result. The warnings that were given on the way to it are given again."""
    result, warnings = unpack(packed, arguments)
    for warning in warnings:
        log.warning("%s", warning)
    return result


_listeners: dict[object, tuple[int, list[str]]] = {}
"""For each open ``_noting_warnings``, its thread and its list."""


@contextmanager
def _noting_warnings() -> Iterator[list[str]]:
    """A list that collects the warnings of this thread."""
    token, warnings = object(), list[str]()
    _listeners[token] = threading.get_ident(), warnings
    log.addFilter(_note)
    try:
        yield warnings
    finally:
        del _listeners[token]


def _note(record: logging.LogRecord) -> bool:
    for thread, warnings in list(_listeners.values()):
        if record.levelno >= logging.WARNING and thread == threading.get_ident():
            warnings.append(record.getMessage())
    return True
