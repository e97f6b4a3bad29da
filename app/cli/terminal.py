"""Standard error: notes and warnings."""

import logging

from fourfold.cli.status import display
from fourfold.grammar.errors import printable
from fourfold.runtime import progress


def say(text: str) -> None:
    display.say(printable(text) + "\n")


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
