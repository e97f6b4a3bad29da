"""The progress of long work and its time left, and the handling of Ctrl-C."""

import os
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from threading import Lock, Thread
from time import monotonic, sleep

from fourfold.grammar.errors import printable
from fourfold.runtime import progress

_TICK = 0.2
"""The seconds between redraws on a terminal: often enough to look alive."""
_PATIENCE = 1.0
"""The seconds that a stage lasts before it is shown. Quicker ones would only flicker."""
_EVERY = 10.0
"""The seconds between lines in a log file, which stays readable even after a long run."""
_LEAST_MARKS, _STEADY = 10, 1.5
"""The time left is told from a tenth of the work and ten steps on, if the pace of its two halves
differs by no more than this factor. Fewer or less even steps say little of the rest."""
_GRACE = 0.5
"""The seconds that work has to clean up after Ctrl-C, before the user would press it again."""


class Stage:
    def __init__(
        self, description: str, total: float, clock: Callable[[], float] = monotonic
    ) -> None:
        self._description, self._total, self._clock = description, total, clock
        self._start, self._done = clock(), 0.0
        self._marks = [(0.0, 0.0)]
        """The steps done and the seconds taken, at each whole percent."""

    @property
    def seconds(self) -> float:
        return self._clock() - self._start

    def advance(self, steps: float) -> None:
        self._done += steps
        if self._done >= self._marks[-1][0] + self._total / 100:
            self._marks.append((self._done, self.seconds))

    @property
    def _is_steady(self) -> bool:
        """Whether the first and the second half of the steps so far have gone at a like pace."""
        if len(self._marks) <= _LEAST_MARKS:
            return False
        done, seconds = self._marks[len(self._marks) // 2]
        paces = seconds / done, (self.seconds - seconds) / (self._done - done)
        return max(paces) <= _STEADY * min(paces)

    def __str__(self) -> str:
        if not 0 < self._done < self._total:
            return f"{self._description}: {_duration(self.seconds)} so far"
        share = self._done / self._total
        left = f"about {_duration(self.seconds * (1 - share) / share)} left"
        time = left if self._is_steady else f"{_duration(self.seconds)} so far"
        return f"{self._description}: {int(100 * share)}%, {time}"


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class StatusLine:
    """The innermost stage: on a terminal as one line that changes, and elsewhere now and then."""

    def __init__(self) -> None:
        self._stages: list[Stage] = []
        self._lock, self._said = Lock(), -inf
        self._eraser = ""
        """What takes the changing line off the terminal."""

    def start(self) -> None:
        """Take over the progress and Ctrl-C of a process that is ours alone."""
        progress.report_to(self.task)
        heard, told = socket.socketpair()
        told.setblocking(False)
        signal.set_wakeup_fd(told.detach(), warn_on_full_buffer=False)
        Thread(target=self._keep_showing, daemon=True).start()
        Thread(target=self._end_on_interrupt, args=[heard], daemon=True).start()

    @contextmanager
    def task(self, description: str, total: float) -> Iterator[progress.Advance]:
        self._stages.append(stage := Stage(printable(description), total))
        try:
            yield stage.advance
        finally:
            self._stages.remove(stage)
            if not self._stages:
                self.say()

    def say(self, text: str = "") -> None:
        """Write some text in the place of the changing line."""
        with self._lock:
            print(self._eraser + text, end="", file=sys.stderr, flush=True)
            self._eraser = ""

    def _keep_showing(self) -> None:
        while True:
            with self._lock:
                if lasting := [x for x in self._stages.copy() if x.seconds > _PATIENCE]:
                    self._show(str(lasting[-1]))
            sleep(_TICK)

    def _show(self, line: str) -> None:
        if sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
            from rich.cells import set_cell_size

            width = (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1
            print("\r" + set_cell_size(line, width), end="", file=sys.stderr, flush=True)
            self._eraser = f"\r{' ' * width}\r"
        elif monotonic() - self._said > _EVERY:
            print(line, file=sys.stderr, flush=True)
            self._said = monotonic()

    def _end_on_interrupt(self, signals: socket.socket) -> None:
        """Python handles Ctrl-C only between calls, and one into polars or NumPy may take long.

        So work that is still running is ended as if it were killed, which loses no earlier output.
        """
        while number := signals.recv(1):
            if number[0] == signal.SIGINT:
                sleep(_GRACE)
                if self._stages:
                    os.write(2, self._eraser.encode())
                    os._exit(128 + signal.SIGINT)


display = StatusLine()
