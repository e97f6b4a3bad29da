"""Notes and progress from long work, for whichever front end listens."""

import logging
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TypeVar

log = logging.getLogger("fourfold")
"""Warnings say what was assumed or left out. Info says how the work goes."""

Job = TypeVar("Job")
Result = TypeVar("Result")
Advance = Callable[[float], None]
Reporter = Callable[[str, float], AbstractContextManager[Advance]]


@contextmanager
def _silent(description: str, total: float) -> Iterator[Advance]:
    yield lambda steps: None


_reporter: Reporter = _silent


def report_to(reporter: Reporter) -> None:
    """Choose who shows progress. Like a logging handler, this holds for the whole process."""
    global _reporter
    _reporter = reporter


def task(description: str, total: float) -> AbstractContextManager[Advance]:
    """A context for a piece of work of so many steps. It gives the function that counts them."""
    return _reporter(description, total)


def each(description: str, work: Callable[[Job], Result], jobs: Collection[Job]) -> list[Result]:
    """The result of each job, as the steps of one piece of work."""
    found = []
    with task(description, len(jobs)) as advance:
        for job in jobs:
            found.append(work(job))
            advance(1)
    return found
