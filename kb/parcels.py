"""A miner's call as a key, and its result as bytes that hold no rows.

A result may refer to the table or log that it came from, and to what was derived from those row by
row. The bytes hold only how to get such things from the call's arguments again.
"""

import io
import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from enum import Enum
from fractions import Fraction
from hashlib import sha256
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from fourfold.grammar.schema import Schema
from fourfold.inputs.logs.log import Log
from fourfold.inputs.settings import Settings
from fourfold.inputs.tables.discretize import bin_codes
from fourfold.inputs.tables.table import Table
from fourfold.miners.episodes.chance import Chance
from fourfold.miners.episodes.mining import EpisodeSearch, RuleSearch
from fourfold.miners.episodes.timeline import Timeline
from fourfold.miners.signatures.mining import held_out
from fourfold.miners.signatures.rates import Rater
from fourfold.miners.signatures.tracks import Tracks

_THREADS = object()
"""Stands for the number of threads, which belongs to the run that unpacks a result."""

_of_data: WeakKeyDictionary[Table | Log, bytes] = WeakKeyDictionary()


def fingerprint(value: object) -> bytes:
    """A hash of all that a value holds, in any process. A kind that it cannot see into is a bug."""
    if not isinstance(value, Table | Log):
        return _hashed(value)
    if value not in _of_data:
        _of_data[value] = _hashed(value)
    return _of_data[value]


def _hashed(value: Any) -> bytes:
    summary = sha256(f"{type(value).__module__}.{type(value).__qualname__}\n".encode())
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        summary.update(repr((value.dtype, value.shape)).encode())
        summary.update(np.ascontiguousarray(value).data)
    elif value is None or isinstance(value, str | int | float | Fraction | Enum | np.generic):
        summary.update(ascii(value).encode())
    elif isinstance(value, list | tuple) and all(type(x) is str for x in value):
        summary.update(ascii(list(value)).encode())  # A log may name millions of sequences.
    else:
        for part in _parts(value):
            summary.update(fingerprint(part))
    return summary.digest()


def _parts(value: Any) -> Sequence[object]:
    if isinstance(value, Settings):
        return [(name, x) for name, x in value if name != "title"]
    if isinstance(value, Table):  # The columns that were left out are no part of any search.
        return [getattr(value, x.name) for x in fields(value) if x.name != "left_out"]
    if is_dataclass(value):
        return [getattr(value, x.name) for x in fields(value)]
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, list | tuple | Schema):
        return list(value)
    raise TypeError(f"no fingerprint is defined for {type(value)}")


def pack(result: object, arguments: Sequence[object]) -> bytes:
    _Packer(file := io.BytesIO(), arguments).dump(result)
    return file.getvalue()


def unpack(parcel: bytes, arguments: Sequence[object], threads: int | None) -> Any:
    """Only for bytes that can be trusted: like any pickle, they can run code."""
    return _Unpacker(io.BytesIO(parcel), [threads, *_known(arguments)]).load()


def _known(arguments: Sequence[object]) -> list[object]:
    """What both sides have, and a parcel only refers to."""
    schemas = [x.schema for x in arguments if isinstance(x, Table)]
    given = [x for x in arguments if isinstance(x, Table | Log | Settings)]
    return [*given, *schemas, *(attribute for schema in schemas for attribute in schema)]


class _Packer(pickle.Pickler):
    def __init__(self, file: io.BytesIO, arguments: Sequence[object]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._data: Any = next((x for x in arguments if isinstance(x, Table | Log)), None)
        self._positions = {id(x): i for i, x in enumerate([_THREADS, *_known(arguments)])}

    def persistent_id(self, value: object) -> int | None:
        return self._positions.get(id(value))

    def reducer_override(self, value: Any) -> Any:
        match value:
            case Table():
                return _checked(value, _rebinned, self._data, value.schema)
            case Log():
                return _checked(value, _last_third, self._data)
            case Tracks():
                return Tracks, (value.log,)
            case Rater():
                return Rater, (value.tracks,)
            case Timeline():
                return Timeline.of, (self._data,)
            case EpisodeSearch() | RuleSearch():
                # Every report asks for the tests against chance, which are most of the work.
                state = {"evidence": value.evidence} | vars(value) | {"threads": _THREADS}
                del state["chance"]
                return _search, (type(value), state)
        return NotImplemented


class _Unpacker(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, known: Sequence[object]) -> None:
        super().__init__(file)
        self._known = known

    def persistent_load(self, position: int) -> object:
        return self._known[position]


def _checked(value: object, derive: Callable[..., object], *arguments: object) -> object:
    if fingerprint(derive(*arguments)) != fingerprint(value):
        raise TypeError("a miner's result holds rows that cannot be derived from its arguments")
    return derive, arguments


def _rebinned(table: Table, schema: Schema) -> Table:
    finer = (x for x in schema if x is not table.schema[x.name])
    codes = {x.name: bin_codes(table.numbers[x.name], x.cuts) for x in finer}
    return replace(table, schema=schema, codes={**table.codes, **codes})


def _last_third(log: Log) -> Log:
    return held_out(log)[1]


def _search(kind: type, state: dict[str, Any]) -> object:
    search: object = object.__new__(kind)
    vars(search).update(state, chance=Chance(state["log"], state["timeline"], state["threads"]))
    return search
