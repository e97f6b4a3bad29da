"""A call's arguments as a cache key, and its result as bytes that hold no rows."""

import io
import pickle
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from enum import Enum
from fractions import Fraction
from functools import cached_property, lru_cache
from hashlib import sha256
from typing import Any, TypeVar, cast

import numpy as np
from pydantic import BaseModel

from fourfold.grammar.formulas import Item
from fourfold.grammar.schema import Schema

Derived = TypeVar("Derived")

_Seen = dict[int, tuple[object, bytes]]
"""The parts that have been hashed, by identity. A site is a part of each of its results."""


class RowData:
    """A dataclass with a value for each row or event. It is hashed once, and never stored.

    A result may refer to the ones among its call's arguments, and gets those back when unpacked.
    """

    @cached_property
    def fingerprint(self) -> bytes:
        return _hashed(self, {})

    def derived(self, make: Callable[..., Derived], *arguments: Hashable) -> Derived:
        """What a function makes of these rows and any further arguments. It is made only once."""
        if (key := (make, *arguments)) not in self._derived:
            self._derived[key] = make(self, *arguments)
        return cast(Derived, self._derived[key])

    @cached_property
    def _derived(self) -> dict[object, object]:
        return {}

    def __getstate__(self) -> dict[str, object]:
        """Without what is derived from the rows."""
        return {x.name: getattr(self, x.name) for x in fields(cast(Any, self))}


def fingerprint(value: object) -> bytes:
    """A hash of all that a value holds, which is the same in any process.

    It leaves out a dataclass's fields with ``compare=False`` and a model's with ``exclude=True``.
    """
    return _of_part(value, {})


def _of_part(value: object, seen: _Seen) -> bytes:
    if isinstance(value, RowData):
        return value.fingerprint
    if isinstance(value, Schema):
        return _of_schema(value)
    if isinstance(value, Item):
        return _of_item(value)
    if id(value) not in seen:
        seen[id(value)] = value, _hashed(value, seen)
    return seen[id(value)][1]


@lru_cache(4)
def _of_schema(schema: Schema) -> bytes:
    return _hashed(schema, {})


@lru_cache(2**14)
def _of_item(item: Item) -> bytes:
    """Every stage's key has all the items of the knowledge."""
    return _hashed(item, {})


def _hashed(value: Any, seen: _Seen) -> bytes:
    summary = sha256(f"{type(value).__module__}.{type(value).__qualname__}\n".encode())
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        summary.update(repr((value.dtype, value.shape)).encode())
        summary.update(np.ascontiguousarray(value).data)
    elif value is None or isinstance(
        value, str | bytes | int | float | Fraction | Enum | np.generic
    ):
        summary.update(ascii(value).encode())
    elif isinstance(value, list | tuple) and all(type(x) is str for x in value):
        summary.update(ascii(list(value)).encode())  # A log may name millions of sequences.
    else:
        for part in _parts(value):
            summary.update(_of_part(part, seen))
    return summary.digest()


def _parts(value: Any) -> Iterable[object]:
    if isinstance(value, BaseModel):
        return [(name, x) for name, x in value if not type(value).model_fields[name].exclude]
    if is_dataclass(value):
        return [getattr(value, x.name) for x in fields(value) if x.compare]
    if isinstance(value, Mapping):
        return value.items()
    if isinstance(value, Iterable) and not isinstance(value, set | frozenset | np.ndarray):
        return value
    raise TypeError(f"no fingerprint is defined for {type(value)}")


def pack(result: object, arguments: Sequence[object]) -> bytes:
    """A pickle of a result, in which the arguments' rows are only referred to."""
    _Packer(file := io.BytesIO(), arguments).dump(result)
    return file.getvalue()


def unpack(packed: bytes, arguments: Sequence[object]) -> Any:
    """The result that ``pack`` was given. Like any pickle, the bytes must be trusted."""
    return _Unpacker(io.BytesIO(packed), arguments).load()


def _argument(position: int) -> object:
    """Stands in a pickle for one of the call's arguments."""
    raise pickle.UnpicklingError("only unpack() can read this")


class _Packer(pickle.Pickler):
    def __init__(self, file: io.BytesIO, arguments: Sequence[object]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._positions = {id(x): i for i, x in enumerate(arguments)}

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, RowData):
            return NotImplemented
        if id(value) not in self._positions:
            raise TypeError("a result holds rows that are not among its arguments")
        return _argument, (self._positions[id(value)],)


class _Unpacker(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, arguments: Sequence[object]) -> None:
        super().__init__(file)
        self._arguments = arguments

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (__name__, _argument.__name__):
            return self._arguments.__getitem__
        return super().find_class(module, name)
