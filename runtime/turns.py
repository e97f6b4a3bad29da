"""Round-robin merging of lists, so that no one list fills the first places."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

Member = TypeVar("Member")


def in_turns(lists: Iterable[Iterable[Member]]) -> Iterator[Member]:
    """The first of each list, then the second of each, and so on. None is read before its turn."""
    queues = list(map(iter, lists))
    while queues:
        waiting, queues = queues, []
        for queue in waiting:
            for x in islice(queue, 1):
                queues.append(queue)
                yield x
