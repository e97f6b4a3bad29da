"""Standard error: notes, and progress bars where a person is watching."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from fourfold.grammar.errors import printable
from fourfold.runtime import progress


def say(text: str) -> None:
    print(printable(text), file=sys.stderr)


class _Notes(logging.Handler):
    """Says each warning once, however many sites it applies to."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.levelno < logging.WARNING or message not in self._said:
            self._said.add(message)
            say(message)


def listen() -> None:
    progress.log.handlers[:] = [_Notes()]
    progress.log.setLevel(logging.INFO)
    progress.log.propagate = False
    progress.report_to(_Bars().task if sys.stderr.isatty() else _lines)


class _Bars:
    """A bar for the outermost piece of work."""

    def __init__(self) -> None:
        self._busy = False

    @contextmanager
    def task(self, description: str, total: float) -> Iterator[progress.Advance]:
        from rich.console import Console
        from rich.progress import Progress

        if self._busy:
            yield lambda steps: None
            return
        self._busy = True
        try:
            with Progress(
                console=Console(stderr=True), transient=True, redirect_stdout=False
            ) as bars:
                bar = bars.add_task(description, total=total)
                yield lambda steps: bars.advance(bar, steps)
        finally:
            self._busy = False


@contextmanager
def _lines(description: str, total: float) -> Iterator[progress.Advance]:
    """For a log file: a line every ten seconds."""
    done, last = 0.0, monotonic()

    def advance(steps: float) -> None:
        nonlocal done, last
        done += steps
        if monotonic() - last > 10:
            last = monotonic()
            say(f"{description}: {done / total:.0%}")

    yield advance
