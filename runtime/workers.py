"""Worker processes on this machine, which join a command once it has many jobs left.

Most of a site's work is Python, which one process cannot spread over cores. The command does the
jobs from the first on, and the workers those from the last. A job that fails on a worker, for
whatever reason, is left to the command, so errors are the same as without workers.
"""

import logging
import os
import pickle
import re
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib import import_module
from subprocess import DEVNULL, PIPE, Popen
from time import monotonic
from typing import Any, Generic, TypeVar

from fourfold.runtime import progress
from fourfold.runtime.memory import collect_cycles_rarely
from fourfold.runtime.sizes import KEPT_BYTES
from fourfold.runtime.tasks import task, to_bytes
from fourfold.runtime.threads import thread_count

Job = TypeVar("Job")
Result = TypeVar("Result")

WORTH_SECONDS = 3.0
"""The work that must be left for each worker that is started: twice the time that it takes to
start."""
_MOST_WORKERS = 7
"""The command makes each task and reads its result, and could keep no more of them busy."""
_LOOK_SECONDS = 0.05
"""How often a waiting thread checks on the jobs: soon enough that no user notices the delay."""
_IMPORTED_AHEAD = r"fourfold\.(kb|miners|runtime)\..*|scipy\.[a-z]+"
"""The modules that tasks need and that are slow to import."""


class Worker:
    """A process that runs tasks in turn. It ends as soon as its standard input is closed."""

    def __init__(self) -> None:
        single = {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        self._process = Popen(
            [sys.executable, "-P", "-c", f"import {__name__} as x; x.serve()"],
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,
            env=os.environ | single | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            start_new_session=True,  # Ctrl-C is for the command, which then ends it.
        )
        self._sending, self._receiving = threading.Lock(), threading.Lock()
        self._last_data: Sequence[object] = ()
        self.is_ready = False
        threading.Thread(target=self._prepare, daemon=True).start()

    def call(self, function: Callable[..., Result], *data: object) -> Result:
        """Run one task. A second thread may send the next meanwhile.

        Data that the last task had too is not sent again, and so keeps what was derived from it.
        Large data is refused: a copy would double the memory, and its stages use threads.
        """
        sent, (requests, replies) = to_bytes(task(function), KEPT_BYTES), self._pipes
        with self._sending:
            places = {id(x): i for i, x in enumerate(self._last_data)}
            pieces = [places[id(x)] if id(x) in places else to_bytes(x, KEPT_BYTES) for x in data]
            self._last_data = data
            pickle.dump((sent, pieces), requests)
            requests.flush()
            self._receiving.acquire()
        try:
            reply = pickle.load(replies)
        finally:
            self._receiving.release()
        result: Result = pickle.loads(reply)
        if isinstance(result, Exception):
            raise result
        return result

    def kill(self) -> None:
        self._process.kill()
        with suppress(OSError), self._process:
            pass

    def _prepare(self) -> None:
        """Have it import what this process has, so that no job waits for it to start."""
        loaded = [x for x in list(sys.modules) if re.fullmatch(_IMPORTED_AHEAD, x)]
        with suppress(Exception):
            self.call(_import_all, loaded)
            self.is_ready = True

    @property
    def _pipes(self) -> tuple[Any, Any]:
        return self._process.stdin, self._process.stdout


def _import_all(names: Sequence[str]) -> None:
    for name in names:
        import_module(name)


def serve() -> None:
    """The life of a worker."""
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    collect_cycles_rarely()
    logging.getLogger().addHandler(logging.NullHandler())
    data: list[object] = []

    def answer(function: bytes, pieces: Sequence[bytes | int]) -> None:
        """A number stands for that piece of the last task's data."""
        nonlocal data
        last, data = data, []
        try:
            data = [last[x] if isinstance(x, int) else pickle.loads(x) for x in pieces]
            del last
            reply = pickle.dumps(pickle.loads(function)(*data))
        except BaseException as error:
            reply = pickle.dumps(ChildProcessError(repr(error)))
        pickle.dump(reply, replies)
        replies.flush()

    running = ThreadPoolExecutor(1)
    try:
        while True:
            running.submit(answer, *pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


class LocalWorkers:
    """The worker processes of one command, which are started only when they would save time."""

    def __init__(self, threads: int | None) -> None:
        self._most = min(_MOST_WORKERS, (threads or thread_count()) - 1)
        self._started: list[Worker] = []
        self._starting = threading.Lock()
        """A job may share out parts of its own while the other jobs are still being shared."""

    def each(
        self, description: str, work: Callable[[Job, Worker | None], Result], jobs: Sequence[Job]
    ) -> list[Result]:
        """The result of each job, in order. A job sends its heavy parts to its worker, if any."""
        if len(jobs) < 2 or not self._most:
            return progress.each(description, lambda job: work(job, None), jobs)
        with (
            progress.task(description, len(jobs)) as advance,
            ThreadPoolExecutor(1 + 2 * self._most) as pool,
        ):
            shared = _SharedJobs(work, jobs, advance)
            try:
                pool.submit(self._recruit, shared, pool)
                return shared.results()
            except BaseException:
                shared.end()
                self.kill()
                raise

    def kill(self) -> None:
        self._most = 0
        for worker in self._started:
            worker.kill()

    def _recruit(self, shared: "_SharedJobs[Any, Any]", pool: ThreadPoolExecutor) -> None:
        """Put the workers to some jobs, and start further ones for as long as that pays."""
        fed = 0
        while shared.left and fed < self._most:
            with self._starting:
                count = len(self._started)
                if count < self._most and shared.seconds_left > WORTH_SECONDS * (count + 1):
                    self._started.append(Worker())
            if fed < count and self._started[fed].is_ready:
                for is_spare in (False, True):
                    pool.submit(self._feed, self._started[fed], shared, is_spare)
                fed += 1
            else:
                shared.ended.wait(_LOOK_SECONDS)

    def _feed(self, worker: Worker, shared: "_SharedJobs[Any, Any]", is_spare: bool) -> None:
        """A spare thread keeps a worker's next task waiting, but takes none of the last jobs."""
        while shared.left > is_spare * 2 * (self._most + 1) and shared.do_last(worker):
            pass


class _SharedJobs(Generic[Job, Result]):
    """A queue of jobs, taken by the command from the front and by the workers from the back."""

    def __init__(
        self,
        work: Callable[[Job, Worker | None], Result],
        jobs: Sequence[Job],
        advance: progress.Advance,
    ) -> None:
        self._work, self._jobs, self._advance = work, jobs, advance
        self._open, self._start = deque(range(len(jobs))), monotonic()
        self._done: dict[int, Result] = {}
        self._tried = [threading.Event() for _ in jobs]
        self._done_here = 0
        self.ended = threading.Event()

    @property
    def left(self) -> int:
        """The jobs that nobody has taken."""
        return len(self._open)

    @property
    def seconds_left(self) -> float:
        """How long those would take the command alone, at its pace so far."""
        return self.left * (monotonic() - self._start) / (self._done_here + 1)

    def results(self) -> list[Result]:
        """Do the jobs from the first on, and then those that have failed elsewhere."""
        for i in iter(self._first, None):
            self._do(i)
            self._done_here += 1
        self.end()
        for i in range(self._done_here, len(self._jobs)):
            while not self._tried[i].wait(_LOOK_SECONDS):  # A long wait would not hear Ctrl-C.
                pass
            if i not in self._done:
                self._do(i)
        return [self._done[i] for i in range(len(self._jobs))]

    def do_last(self, worker: Worker) -> bool:
        """Do the last of the open jobs, and say whether that succeeded."""
        try:
            i = self._open.pop()
        except IndexError:
            return False
        try:
            self._do(i, worker)
        except Exception as error:
            progress.log.debug("A worker could not do its job: %r", error)
        finally:
            self._tried[i].set()
        return i in self._done

    def end(self) -> None:
        self._open.clear()
        self.ended.set()

    def _first(self) -> int | None:
        with suppress(IndexError):
            return self._open.popleft()
        return None

    def _do(self, i: int, worker: Worker | None = None) -> None:
        self._done[i] = self._work(self._jobs[i], worker)
        self._advance(1)


@contextmanager
def local_workers(threads: int | None) -> Iterator[LocalWorkers]:
    try:
        yield (workers := LocalWorkers(threads))
    finally:
        workers.kill()
