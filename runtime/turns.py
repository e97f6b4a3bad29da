"""Round-robin merging of lists, so that no one list fills the first places."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from itertools import zip_longest
from typing import TypeVar

Member = TypeVar("Member")


def in_turns(lists: Iterable[Iterable[Member]]) -> list[Member]:
    """The first of each list, then the second of each, and so on."""
    return [x for row in zip_longest(*lists) for x in row if x is not None]


def in_turns_by(members: Iterable[Member], key: Callable[[Member], Hashable]) -> list[Member]:
    """The first with each key, then the second with each, and so on."""
    by_key = defaultdict(list)
    for x in members:
        by_key[key(x)].append(x)
    return in_turns(by_key.values())
