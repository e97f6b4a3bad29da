"""Notes and progress from long work, for whichever front end listens."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

log = logging.getLogger("fourfold")
"""Warnings say what was assumed or left out. Info says how the work goes."""

Advance = Callable[[float], None]
Reporter = Callable[[str, float], AbstractContextManager[Advance]]


@contextmanager
def _silent(description: str, total: float) -> Iterator[Advance]:
    yield lambda steps: None


reporter: ContextVar[Reporter] = ContextVar("reporter", default=_silent)


def task(description: str, total: float) -> AbstractContextManager[Advance]:
    """A piece of work of so many steps. The context gives the function that counts them."""
    return reporter.get()(description, total)
