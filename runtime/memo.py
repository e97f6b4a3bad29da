"""Small results that are kept in memory, so that other knowledge need not work them out again."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from itertools import count
from threading import Lock
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary, ref

import numpy as np
import polars as pl

from fourfold.runtime.sizes import KEPT_BYTES

Value = TypeVar("Value")

_OBJECT_BYTES = 256
"""About what a small object takes with its fields, and without those that it shares."""


class Memo:
    """Values by their owners and keys. When they outgrow the room, the least recently used go."""

    def __init__(self, room: int) -> None:
        self._room, self._used = room, 0
        self._lock, self._numbers = Lock(), count()
        self._values = WeakKeyDictionary[object, dict[Hashable, tuple[int, Any]]]()
        self._uses = OrderedDict[int, tuple[ref[object], Hashable, int]]()

    def __call__(self, owner: object, key: Hashable, make: Callable[[], Value]) -> Value:
        """``make()``, which must follow from the owner and the key alone.

        The value goes when its owner does, so neither it nor the key may refer to that.
        """
        with self._lock:
            if found := (values := self._values.setdefault(owner, {})).get(key):
                self._uses.move_to_end(found[0])
                return cast(Value, found[1])
        size = _size((key, value := make()))
        with self._lock:
            entry = next(self._numbers), value
            if size <= self._room and values.setdefault(key, entry) is entry:
                self._uses[entry[0]], self._used = (ref(owner), key, size), self._used + size
            while self._used > self._room:
                self._forget_oldest()
        return value

    def clear(self) -> None:
        with self._lock:
            while self._uses:
                self._forget_oldest()

    def _forget_oldest(self) -> None:
        _, (weak, key, size) = self._uses.popitem(last=False)
        self._used -= size
        if (owner := weak()) is not None:
            del self._values[owner][key]


def _size(value: object) -> int:
    """Roughly, the bytes of a value."""
    if value is None or isinstance(value, int | float | str):
        return 8
    if isinstance(value, dict):
        return _size(list(value.items()))
    if isinstance(value, list | tuple):
        return _OBJECT_BYTES + sum(map(_size, value))
    if isinstance(value, pl.DataFrame | pl.Series):
        return int(value.estimated_size())
    if isinstance(value, np.ndarray):
        return _OBJECT_BYTES + value.nbytes
    return _OBJECT_BYTES + (len(value) if isinstance(value, bytes) else 0)


remember = Memo(KEPT_BYTES)
